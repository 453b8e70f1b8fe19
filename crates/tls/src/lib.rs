//! Certificates: who they name, how they are checked, and how they are issued.
//!
//! A peer is known by the role in its certificate, not by a host name, so addresses may change.
//! Users' and workers' certificates have key usages of Pampero's own and not TLS's usual two. So
//! nothing else that trusts the CA, such as etcd, accepts them.

mod authority;
mod credentials;
mod identity;
mod revoked;
mod security;
mod sign;
mod verify;

pub use authority::Authority;
pub use credentials::{CA_FILE, CERTIFICATE_FILE, Credentials, KEY_FILE, Pem, read_optional, read_text};
pub use identity::{Identity, Role, check_name, date};
pub use security::Security;
pub use verify::explain;
