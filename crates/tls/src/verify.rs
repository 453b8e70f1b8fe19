//! Checks a peer's chain, at either end of a connection. What the peer may do is decided above.

use crate::{Identity, sign};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    AlertDescription, CertificateError, DigitallySignedStruct, DistinguishedName, Error, PeerIncompatible,
    SignatureScheme,
};
use std::ops::Deref;
use std::sync::Arc;
use webpki::{
    CertRevocationList, EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeId, KeyPurposeIdIter,
    RevocationOptionsBuilder, UnknownStatusPolicy,
};
use x509_parser::oid_registry::Oid;

#[derive(Debug)]
pub struct Trust {
    pub anchors: Vec<TrustAnchor<'static>>,
    pub revoked: Vec<CertRevocationList<'static>>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// An extended key usage that each certificate in a chain has, if it lists any.
struct Usage(Vec<u64>);

impl ExtendedKeyUsageValidator for Usage {
    fn validate(&self, listed: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        // Compared as bytes, since webpki decodes numbers above 127 wrongly.
        let wanted = Oid::from(&self.0).map_err(|_| webpki::Error::BadDer)?;
        let listed = listed.collect::<Result<Vec<_>, _>>()?;
        if listed.is_empty() || listed.contains(&KeyPurposeId::new(wanted.as_bytes())) {
            Ok(())
        } else {
            Err(webpki::Error::ExtensionValueInvalid)
        }
    }
}

impl Trust {
    pub fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<Identity, Error> {
        let identity = Identity::claimed_by(leaf).ok_or(CertificateError::UnknownIssuer)?;
        let usage = Usage(sign::usages(identity.role).swap_remove(0));
        let lists = Vec::from_iter(&self.revoked);
        // Supervisors publish no lists: their workers' certificates soon expire.
        let revocation = RevocationOptionsBuilder::new(&lists)
            .ok()
            .map(|options| options.with_status_policy(UnknownStatusPolicy::Allow).build());
        let verified = EndEntityCert::try_from(leaf).and_then(|leaf| {
            leaf.verify_for_usage(self.algorithms.all, &self.anchors, issuers, now, usage, revocation, None)
                .map(drop)
        });
        verified.map(|()| identity).map_err(|why| {
            Error::from(match why {
                webpki::Error::CertExpired { .. } => CertificateError::Expired,
                webpki::Error::CertNotValidYet { .. } => CertificateError::NotValidYet,
                webpki::Error::CertRevoked => CertificateError::Revoked,
                webpki::Error::ExtensionValueInvalid => CertificateError::InvalidPurpose,
                webpki::Error::InvalidCrlSignatureForPublicKey => CertificateError::UnknownRevocationStatus,
                _ => CertificateError::UnknownIssuer,
            })
        })
    }
}

/// The part that the two verifiers' traits have in common.
macro_rules! check_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, leaf, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.verify(leaf, issuers, now).map(|_| ServerCertVerified::assertion())
    }

    check_signatures!();
}

impl ClientCertVerifier for Trust {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(leaf, issuers, now).map(|_| ClientCertVerified::assertion())
    }

    check_signatures!();
}

/// Lets a browser, which has no certificate, through the handshake. Any that is given has to be good.
#[derive(Debug)]
pub struct IfGiven {
    trust: Arc<Trust>,
    /// Without them a browser would offer its user every certificate that it has.
    authorities: Vec<DistinguishedName>,
}

impl IfGiven {
    pub fn new(trust: Arc<Trust>) -> Self {
        let authorities =
            trust.anchors.iter().map(|ca| DistinguishedName::in_sequence(&ca.subject)).collect();
        Self { trust, authorities }
    }
}

impl ClientCertVerifier for IfGiven {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.authorities
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.trust.verify_client_cert(leaf, issuers, now)
    }

    check_signatures!();
}

impl Deref for IfGiven {
    type Target = Trust;

    fn deref(&self) -> &Trust {
        &self.trust
    }
}

/// Completes "the certificate …".
pub fn flaw(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(CertificateError::Expired) => "has expired",
        Error::InvalidCertificate(CertificateError::NotValidYet) => {
            "is not valid yet; check the hosts' clocks"
        }
        Error::InvalidCertificate(CertificateError::Revoked) => "has been revoked",
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => "is not from this cluster's CA",
        Error::InvalidCertificate(CertificateError::InvalidPurpose) => {
            "claims a role that its issuer cannot give"
        }
        Error::InvalidCertificate(CertificateError::UnknownRevocationStatus) => {
            "cannot be checked, since ca.crl is not signed by the CA"
        }
        Error::InvalidCertificate(other) => return format!("is not valid: {other}"),
        other => return format!("is not valid: {other}"),
    }
    .to_owned()
}

/// Why a handshake failed. "It" is the peer.
pub fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(_) => return format!("its certificate {}", flaw(error)),
        Error::NoCertificatesPresented => "it has no certificate",
        Error::InvalidMessage(_) => "it does not use TLS",
        Error::AlertReceived(AlertDescription::CertificateExpired) => {
            "it refuses this certificate as expired or not valid yet; renew it, or check the hosts' clocks"
        }
        Error::AlertReceived(AlertDescription::CertificateRevoked) => {
            "it refuses this certificate, which has been revoked"
        }
        Error::AlertReceived(AlertDescription::BadCertificate) => "it refuses this certificate",
        Error::AlertReceived(AlertDescription::UnknownCA) => {
            "it refuses this certificate, which is not from its CA"
        }
        other => return format!("TLS failed: {other}"),
    }
    .to_owned()
}
