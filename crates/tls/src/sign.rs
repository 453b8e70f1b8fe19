//! What goes into each kind of certificate.

use crate::Role;
use crate::identity::OWNER_ATTRIBUTE;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose, SerialNumber,
};
use std::time::{Duration, SystemTime};

/// Made from a random UUID, under the arc that Microsoft keeps for that. The usual arc for UUIDs
/// has a number too large for Go, and so for etcd, to parse.
const ARC: [u64; 14] = [1, 2, 840, 113556, 1, 8000, 2554, 40624, 309, 47842, 20391, 43361, 11238653, 8612179];
/// A certificate is valid from this long ago, for hosts whose clocks are behind.
const CLOCK_MARGIN: Duration = Duration::from_secs(300);
/// The OU of the certificate with which a supervisor signs its workers'.
const ISSUER_UNIT: &str = "worker issuer";

/// The extended key usages of a role, as OIDs. A peer's chain has to allow the first.
pub fn usages(role: Role) -> Vec<Vec<u64>> {
    const CLIENT_AUTH: [u64; 9] = [1, 3, 6, 1, 5, 5, 7, 3, 2];
    const SERVER_AUTH: [u64; 9] = [1, 3, 6, 1, 5, 5, 7, 3, 1];
    match role {
        Role::Nimbus | Role::Supervisor | Role::Etcd => vec![CLIENT_AUTH.to_vec(), SERVER_AUTH.to_vec()],
        Role::Viewer | Role::User | Role::Admin => vec![[&ARC[..], &[1]].concat()],
        Role::Worker => vec![[&ARC[..], &[2]].concat()],
    }
}

fn template(name: &str, unit: &str, until: SystemTime) -> Result<CertificateParams, rcgen::Error> {
    let mut serial = [0; 16];
    rustls::crypto::aws_lc_rs::default_provider()
        .secure_random
        .fill(&mut serial)
        .map_err(|_| rcgen::Error::RingUnspecified)?;
    // Positive, and with no leading zero, so that it has one encoding.
    serial[0] = serial[0] & 0x3f | 0x40;
    let mut params = CertificateParams::default();
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    (params.not_before, params.not_after) = ((SystemTime::now() - CLOCK_MARGIN).into(), until.into());
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationalUnitName, unit);
    params.distinguished_name.push(DnType::CommonName, name);
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

/// The name is random, so that a certificate of another cluster's is seen to be that.
pub fn authority(until: SystemTime) -> Result<CertificateParams, rcgen::Error> {
    let mut params = template("", "CA", until)?;
    let tag =
        hex::encode(Vec::from_iter(params.serial_number.iter().flat_map(SerialNumber::to_bytes).take(6)));
    params.distinguished_name.push(DnType::CommonName, format!("Pampero {tag}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(1));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

pub fn holder(
    name: &str,
    role: Role,
    owner: Option<&str>,
    until: SystemTime,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = template(name, &role.to_string(), until)?;
    if let Some(owner) = owner {
        params.distinguished_name.push(DnType::CustomDnType(OWNER_ATTRIBUTE.to_vec()), owner);
    }
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = usages(role).into_iter().map(ExtendedKeyUsagePurpose::Other).collect();
    Ok(params)
}

/// A chain is good only for the usages that all its certificates have, so whatever a supervisor
/// signs with this is a worker's certificate or worthless.
pub fn worker_issuer(supervisor: &str, until: SystemTime) -> Result<CertificateParams, rcgen::Error> {
    let mut params = holder(supervisor, Role::Worker, None, until)?;
    params.distinguished_name.push(DnType::OrganizationalUnitName, ISSUER_UNIT);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(params)
}
