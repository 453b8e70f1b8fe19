use pampero_topology::unknown;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use x509_parser::certificate::X509Certificate;

/// The subject's UID attribute, which in a worker's certificate is its topology's owner.
pub const OWNER_ATTRIBUTE: [u64; 7] = [0, 9, 2342, 19200300, 100, 1, 1];
/// The longest common name that X.509 allows.
const NAME_CHARS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Viewer,
    User,
    Admin,
    Nimbus,
    Supervisor,
    Etcd,
    Worker,
}

impl Role {
    const ALL: [Self; 7] =
        [Self::Viewer, Self::User, Self::Admin, Self::Nimbus, Self::Supervisor, Self::Etcd, Self::Worker];

    pub fn is_person(self) -> bool {
        matches!(self, Self::Viewer | Self::User | Self::Admin)
    }

    pub fn is_daemon(self) -> bool {
        matches!(self, Self::Nimbus | Self::Supervisor)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Viewer => "viewer",
            Self::User => "user",
            Self::Admin => "admin",
            Self::Nimbus => "nimbus",
            Self::Supervisor => "supervisor",
            Self::Etcd => "etcd",
            Self::Worker => "worker",
        })
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let issued_by_hand = Self::ALL.iter().filter(|role| **role != Self::Worker).map(Self::to_string);
        Self::ALL
            .into_iter()
            .find(|role| role.to_string() == text)
            .ok_or_else(|| unknown("role", text, issued_by_hand))
    }
}

/// Whom a certificate names: the subject's CN is the name, and its OU the role.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// A person or a host; for a worker, its topology's id.
    pub name: String,
    pub role: Role,
    /// For a worker, who submitted its topology.
    pub owner: Option<String>,
    pub expires: SystemTime,
}

impl Identity {
    /// Reads a certificate without checking it. `None` if it has no name or role.
    pub(crate) fn claimed_by(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let subject = certificate.subject();
        let owner = subject
            .iter_attributes()
            .find(|it| it.attr_type().iter().is_some_and(|arcs| arcs.eq(OWNER_ATTRIBUTE)));
        Some(Self {
            name: subject.iter_common_name().next()?.as_str().ok()?.to_owned(),
            role: subject.iter_organizational_unit().next()?.as_str().ok()?.parse().ok()?,
            owner: owner.and_then(|owner| Some(owner.as_str().ok()?.to_owned())),
            expires: expiry(&certificate),
        })
    }

    pub fn is_worker_of(&self, topology_id: &str) -> bool {
        self.role == Role::Worker && self.name == topology_id
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.role {
            Role::Worker => write!(f, "a worker of {}", self.name),
            role => write!(f, "the {role} `{}`", self.name),
        }
    }
}

/// A name is safe in a file's name and in a line of a log.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-@".contains(c);
    if name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_plain)
        && name.len() <= NAME_CHARS
    {
        return Ok(());
    }
    Err(format!(
        "`{name}` cannot be a certificate's name; use up to {NAME_CHARS} letters, digits and `._-@`, beginning with a letter or digit"
    ))
}

pub fn expiry(certificate: &X509Certificate<'_>) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(certificate.validity().not_after.timestamp().try_into().unwrap_or(0))
}

/// In RFC 3339, to the second.
pub fn date(time: SystemTime) -> String {
    // The formatter fails outside the years 1970 to 9999.
    humantime::format_rfc3339_seconds(
        time.clamp(UNIX_EPOCH, UNIX_EPOCH + Duration::from_secs(253_402_300_799)),
    )
    .to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_from_the_first_release_names_its_holder() {
        let stored = crate::credentials::certificates(include_str!("../stored/admin-1.crt"), "").unwrap();
        let holder = Identity::claimed_by(&stored[0]).unwrap();
        assert_eq!(
            (holder.to_string(), date(holder.expires)),
            ("the admin `ana`".into(), "2028-01-02T04:11:58Z".into())
        );
    }
}
