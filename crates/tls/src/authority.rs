//! A cluster's CA, kept in a folder.
//!
//! | Path | Holds |
//! |---|---|
//! | `ca.crt`, `ca.key` | its certificate and key |
//! | `ca.crl` | what it has revoked |
//! | `issued/NAME.crt` | every certificate that it has issued under that name |

use crate::credentials::{
    CA_FILE, CERTIFICATE_FILE, ISSUER_FILE, KEY_FILE, REVOKED_FILE, certificates, read_optional, read_text,
};
use crate::identity::{check_name, expiry};
use crate::revoked::Revoked;
use crate::{Identity, Role, date, sign};
use anyhow::{Context, Result};
use pampero_topology::{InvalidInput, unknown};
use rcgen::{
    CertificateParams, CertificateRevocationListParams, Issuer, KeyIdMethod, KeyPair, PublicKeyData,
    RevokedCertParams, SerialNumber,
};
use rustls::pki_types::ServerName;
use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const CA_KEY_FILE: &str = "ca.key";
const PRIVATE: u32 = 0o600;
const PUBLIC: u32 = 0o644;

pub struct Authority {
    folder: PathBuf,
    certificate: String,
    name: Vec<u8>,
    signer: Issuer<'static, KeyPair>,
    pub expires: SystemTime,
    /// Two commands at once would lose one's record.
    _lock: File,
}

/// Replaces a file whole. It belongs to whoever owns the folder, so that root can renew a daemon's.
fn write(folder: &Path, name: &str, mode: u32, text: &str) -> Result<()> {
    let replace = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let (mut file, owner) = (tempfile::NamedTempFile::new_in(folder)?, fs::metadata(folder)?);
        file.write_all(text.as_bytes())?;
        fchown(&file, Some(owner.uid()), Some(owner.gid())).ok();
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(folder.join(name))?;
        File::open(folder)?.sync_all()
    };
    Ok(replace()
        .map_err(|why| InvalidInput::new(format!("cannot write {}: {why}", folder.join(name).display())))?)
}

impl Authority {
    pub fn create(folder: &Path, life: Duration) -> Result<Self> {
        if [CA_KEY_FILE, CA_FILE].iter().any(|file| folder.join(file).exists()) {
            let advice = "a new one would not accept its certificates, so choose another folder";
            return Err(
                InvalidInput::new(format!("{} already holds a CA; {advice}", folder.display())).into()
            );
        }
        let key = KeyPair::generate()?;
        let certificate = sign::authority(SystemTime::now() + life)?.self_signed(&key)?;
        write(folder, CA_KEY_FILE, PRIVATE, &key.serialize_pem())?;
        write(folder, CA_FILE, PUBLIC, &certificate.pem())?;
        Self::open(folder)
    }

    /// The first certificate in `ca.crt` is its own. Any others are handed out as trusted too.
    pub fn open(folder: &Path) -> Result<Self> {
        let open = || {
            let (key, certificate) =
                (read_text(&folder.join(CA_KEY_FILE))?, read_text(&folder.join(CA_FILE))?);
            let lock = File::open(folder)?;
            lock.lock().ok();
            let key = KeyPair::from_pem(&key)
                .with_context(|| format!("{CA_KEY_FILE} is not a private key in PEM"))?;
            let der = certificates(&certificate, CA_FILE).map_err(InvalidInput::new)?.swap_remove(0);
            let (_, parsed) =
                x509_parser::parse_x509_certificate(&der).with_context(|| format!("{CA_FILE} is damaged"))?;
            anyhow::ensure!(
                parsed.public_key().raw == key.subject_public_key_info(),
                "{CA_KEY_FILE} is not the key of {CA_FILE}"
            );
            let (expires, signer) = (expiry(&parsed), Issuer::from_ca_cert_der(&der, key)?);
            anyhow::ensure!(expires > SystemTime::now(), "it expired at {}", date(expires));
            let name = parsed.subject().as_raw().to_vec();
            Ok(Self { folder: folder.to_owned(), certificate, name, signer, expires, _lock: lock })
        };
        open().map_err(|why| {
            InvalidInput::new(format!(
                "cannot use {} as --ca: {why:#}; `pampero certs init` makes a CA",
                folder.display()
            ))
            .into()
        })
    }

    /// Writes a new key and certificate into `out`, in the place of any older ones of that holder's.
    /// `hosts` are for clients that check host names, such as etcd's.
    pub fn issue(
        &self,
        name: &str,
        role: Role,
        hosts: &[String],
        life: Duration,
        out: &Path,
    ) -> Result<Identity> {
        check_request(name, role, hosts, out).map_err(InvalidInput::new)?;
        let (key, until) = (KeyPair::generate()?, self.expires.min(SystemTime::now() + life));
        let mut params = sign::holder(name, role, None, until)?;
        params.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
        let certificate = params.signed_by(&key, &self.signer)?;
        // The holder may have the list of another CA that it trusts.
        let revoked = self.revoked_with(&read_optional(&out.join(REVOKED_FILE))?)?;
        let issuer = match role {
            Role::Supervisor => sign::worker_issuer(name, until)?.signed_by(&key, &self.signer)?.pem(),
            _ => String::new(),
        };
        // Recorded first, so that whatever is handed out can be revoked.
        let (issued, record) = (self.folder.join("issued"), format!("{name}.crt"));
        write(
            &issued,
            &record,
            PUBLIC,
            &(read_optional(&issued.join(&record))? + &certificate.pem() + &issuer),
        )?;
        let files = [
            (CA_FILE, PUBLIC, self.certificate.clone()),
            (REVOKED_FILE, PUBLIC, revoked.text()),
            (ISSUER_FILE, PUBLIC, issuer),
            (KEY_FILE, PRIVATE, key.serialize_pem()),
            (CERTIFICATE_FILE, PUBLIC, certificate.pem()),
        ];
        for (file, mode, text) in files.iter().filter(|(_, _, text)| !text.is_empty()) {
            write(out, file, *mode, text)?;
        }
        Identity::claimed_by(certificate.der()).context("the new certificate cannot be read")
    }

    pub fn revocation_list(&self) -> PathBuf {
        self.folder.join(REVOKED_FILE)
    }

    fn revoked_with(&self, more: &str) -> Result<Revoked> {
        Ok(Revoked::in_all(&[&read_optional(&self.revocation_list())?, more]).map_err(InvalidInput::new)?)
    }

    /// Revokes all that has been issued under a name so far.
    pub fn revoke(&self, name: &str) -> Result<()> {
        let issued = self.folder.join("issued");
        let named = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".crt")?.to_owned());
        let names = Vec::from_iter(fs::read_dir(&issued).into_iter().flatten().flatten().filter_map(named));
        if !names.iter().any(|known| known == name) {
            return Err(InvalidInput::new(unknown("certificate", name, names)).into());
        }
        let (now, mut serials) = (time::OffsetDateTime::now_utc(), BTreeMap::new());
        let record = format!("{name}.crt");
        for der in certificates(&read_text(&issued.join(&record))?, &record).map_err(InvalidInput::new)? {
            serials.insert(x509_parser::parse_x509_certificate(&der)?.1.raw_serial().to_vec(), now);
        }
        if let Some(own) = self.revoked_with("")?.0.get(&self.name) {
            let (_, list) = x509_parser::parse_x509_crl(&own.der)?;
            serials.extend(
                list.iter_revoked_certificates()
                    .map(|it| (it.raw_serial().to_vec(), it.revocation_date.to_datetime())),
            );
        }
        let revoked = |(serial, revocation_time): (&Vec<u8>, &_)| RevokedCertParams {
            serial_number: SerialNumber::from_slice(serial),
            revocation_time: *revocation_time,
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: now,
            next_update: self.expires.into(),
            crl_number: SerialNumber::from(serials.len() as u64),
            issuing_distribution_point: None,
            revoked_certs: serials.iter().map(revoked).collect(),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        write(
            &self.folder,
            REVOKED_FILE,
            PUBLIC,
            &self.revoked_with(&list.signed_by(&self.signer)?.pem()?)?.text(),
        )
    }
}

fn check_request(name: &str, role: Role, hosts: &[String], out: &Path) -> Result<(), String> {
    check_name(name)?;
    if let Some(host) = hosts.iter().find(|host| ServerName::try_from(host.trim_start_matches("*.")).is_err())
    {
        return Err(format!("--host {host}: expected a host's name or address, with no port"));
    }
    let there = read_optional(&out.join(CERTIFICATE_FILE)).map_err(|why| why.to_string())?;
    let holder =
        certificates(&there, CERTIFICATE_FILE).ok().and_then(|chain| Identity::claimed_by(&chain[0]));
    let is_renewal =
        holder.as_ref().is_some_and(|holder| (holder.name.as_str(), holder.role) == (name, role));
    let out_text = out.display();
    Err(match role {
        Role::Worker => "workers get their certificates from their supervisors".to_owned(),
        Role::Etcd if hosts.is_empty() => {
            "etcd's clients check its host name, so give each name and address with --host".to_owned()
        }
        _ if role.is_person() && !hosts.is_empty() => {
            format!("--host is for daemons, not for the role {role}")
        }
        _ if out.join(CA_KEY_FILE).exists() => {
            format!("{out_text} holds a CA's key, which must not be handed out; choose another --out")
        }
        _ if !there.is_empty() && !is_renewal => {
            let whose = holder
                .map_or("another certificate".to_owned(), |holder| format!("the certificate of {holder}"));
            format!("{out_text} holds {whose}; choose another --out, or remove it")
        }
        _ => return Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::credentials::{Credentials, Pem};

    const DAY: Duration = Duration::from_secs(86_400);

    fn issued(authority: &Authority, name: &str, role: Role) -> Credentials {
        let out = authority.folder.join(name);
        authority.issue(name, role, &[], DAY, &out).unwrap();
        Credentials::new(Pem::read(&out).unwrap()).unwrap()
    }

    fn verdict(judge: &Credentials, chain: &str) -> String {
        judge
            .verify(&certificates(chain, "").unwrap())
            .map_or_else(|why| crate::explain(&why), |it| it.to_string())
    }

    #[test]
    fn a_supervisor_can_sign_workers_and_nobody_else() {
        let folder = tempfile::tempdir().unwrap();
        let authority = Authority::create(folder.path(), DAY).unwrap();
        let (supervisor, nimbus) =
            (issued(&authority, "s", Role::Supervisor), issued(&authority, "n", Role::Nimbus));
        let worker = Credentials::new(supervisor.for_worker("t-1", Some("ana"), DAY).unwrap()).unwrap();
        assert_eq!(worker.identity.owner.as_deref(), Some("ana"));
        assert_eq!(verdict(&nimbus, &worker.pem.certificate), "a worker of t-1");

        let signed = |role, by: &str, key: &str, rest: &str| {
            let signer = Issuer::from_ca_cert_pem(by, KeyPair::from_pem(key).unwrap()).unwrap();
            let params = sign::holder("x", role, None, authority.expires).unwrap();
            verdict(
                &nimbus,
                &(params.signed_by(&KeyPair::generate().unwrap(), &signer).unwrap().pem() + rest),
            )
        };
        let Pem { issuer, certificate, key, .. } = &supervisor.pem;
        for role in [Role::Admin, Role::Viewer, Role::Nimbus, Role::Supervisor] {
            assert_eq!(
                signed(role, issuer, key, issuer),
                "its certificate claims a role that its issuer cannot give"
            );
            assert!(signed(role, certificate, key, certificate).starts_with("its certificate"));
        }
        let Pem { certificate, key, .. } = &worker.pem;
        assert!(signed(Role::Worker, certificate, key, certificate).starts_with("its certificate"));
    }

    #[test]
    fn revoking_a_supervisor_revokes_its_workers_and_keeps_earlier_revocations() {
        let folder = tempfile::tempdir().unwrap();
        let authority = Authority::create(folder.path(), DAY).unwrap();
        let (supervisor, user) =
            (issued(&authority, "s", Role::Supervisor), issued(&authority, "ana", Role::User));
        let worker = supervisor.for_worker("t-1", None, DAY).unwrap();
        authority.revoke("ana").unwrap();
        authority.revoke("s").unwrap();
        let judge = issued(&authority, "n", Role::Nimbus);
        for pem in [&user.pem, &supervisor.pem, &worker] {
            assert_eq!(verdict(&judge, &pem.certificate), "its certificate has been revoked");
        }
        assert_eq!(verdict(&judge, &issued(&authority, "ana", Role::User).pem.certificate), "the user `ana`");
        let pem_with = |revoked: &str| Pem { revoked: revoked.to_owned(), ..judge.pem.clone() };
        assert!(judge.successor(pem_with("")).unwrap().is_none());
        authority.revoke("n").unwrap();
        let newer = read_text(&authority.revocation_list()).unwrap();
        let next = judge.successor(pem_with(&(newer + &judge.pem.revoked))).unwrap().unwrap();
        assert_eq!(
            (next.revocations(), next.flaw().unwrap().as_str()),
            (4, "the certificate of the nimbus `n` has been revoked")
        );
        let damaged = Pem { revoked: "oops".into(), ..judge.pem };
        assert!(Credentials::new(damaged).err().unwrap().contains("ca.crl"));
    }
}
