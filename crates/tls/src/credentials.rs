//! One holder's certificate and key, and whom it trusts.

use crate::identity::expiry;
use crate::revoked::{List, Revoked};
use crate::verify::{IfGiven, Trust, flaw};
use crate::{Identity, Role, date, sign};
use rcgen::{Issuer, KeyPair};
use rustls::Error::InvalidCertificate;
use rustls::client::Resumption;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, ClientConfig, ServerConfig};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub const CA_FILE: &str = "ca.crt";
pub const CERTIFICATE_FILE: &str = "tls.crt";
pub const KEY_FILE: &str = "tls.key";
pub const REVOKED_FILE: &str = "ca.crl";
pub const ISSUER_FILE: &str = "issuer.crt";
const MOST_FILE_BYTES: u64 = 4 << 20;

/// The text of a folder of credentials. It has no `Debug`, since it holds a key.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Pem {
    pub ca: String,
    pub certificate: String,
    pub key: String,
    /// Empty if nothing has been revoked.
    pub revoked: String,
    /// A supervisor's second certificate, with which the same key signs its workers'.
    pub issuer: String,
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(|why| io::Error::new(why.kind(), format!("cannot read {}: {why}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Empty if there is no such file.
pub fn read_optional(path: &Path) -> io::Result<String> {
    read_text(path)
        .or_else(|why| if why.kind() == ErrorKind::NotFound { Ok(String::new()) } else { Err(why) })
}

impl Pem {
    pub fn read(folder: &Path) -> io::Result<Self> {
        Ok(Self {
            certificate: read_text(&folder.join(CERTIFICATE_FILE))?,
            key: read_text(&folder.join(KEY_FILE))?,
            ca: read_text(&folder.join(CA_FILE))?,
            revoked: read_optional(&folder.join(REVOKED_FILE))?,
            issuer: read_optional(&folder.join(ISSUER_FILE))?,
        })
    }
}

/// At least one.
pub fn certificates(text: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| format!("{file} is not a certificate in PEM"))
}

fn trust(pem: &Pem, authorities: &[CertificateDer<'_>]) -> Result<Trust, String> {
    let anchor = |ca| webpki::anchor_from_trusted_cert(ca).map(|anchor| anchor.to_owned());
    let list = |list: &List| webpki::OwnedCertRevocationList::from_der(&list.der).map(Into::into);
    Ok(Trust {
        anchors: authorities
            .iter()
            .map(anchor)
            .collect::<Result<_, _>>()
            .map_err(|why| format!("{CA_FILE} is damaged ({why})"))?,
        revoked: Revoked::in_all(&[&pem.revoked])?
            .0
            .values()
            .map(list)
            .collect::<Result<_, _>>()
            .map_err(|why| format!("{REVOKED_FILE} is damaged ({why})"))?,
        algorithms: rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms,
    })
}

/// TLS 1.3 with no resumption, so that every connection has its certificates checked.
fn configure(
    trust: &Arc<Trust>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<(ClientConfig, ServerConfig, ServerConfig), rustls::Error> {
    let (provider, versions) =
        (Arc::new(rustls::crypto::aws_lc_rs::default_provider()), [&rustls::version::TLS13]);
    let mut client = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)?
        .dangerous()
        .with_custom_certificate_verifier(trust.clone())
        .with_client_auth_cert(chain.clone(), key.clone_key())?;
    (client.alpn_protocols, client.resumption) = (vec![b"h2".to_vec()], Resumption::disabled());
    let server = |verifier: Arc<dyn ClientCertVerifier>, protocols: &[&str]| {
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain.clone(), key.clone_key())?;
        server.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        (server.session_storage, server.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
        Ok::<_, rustls::Error>(server)
    };
    let web = server(Arc::new(IfGiven::new(trust.clone())), &["http/1.1", "http/1.0"])?;
    Ok((client, server(trust.clone(), &["h2"])?, web))
}

pub struct Credentials {
    pub identity: Identity,
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
    /// The same for HTTP/1.1, where a client may come with no certificate.
    pub web: Arc<ServerConfig>,
    pub(crate) pem: Pem,
    chain: Vec<CertificateDer<'static>>,
    trust: Arc<Trust>,
}

impl Credentials {
    /// Refuses credentials that a peer with the same CA would refuse.
    pub(crate) fn new(pem: Pem) -> Result<Self, String> {
        let credentials = Self::unchecked(pem)?;
        credentials.check().map_err(|why| credentials.describe(&why))?;
        if credentials.identity.role == Role::Supervisor {
            let trial = credentials.for_worker("trial", None, Duration::from_secs(60)).and_then(Self::new);
            trial.map_err(|why| format!("{ISSUER_FILE} cannot sign workers' certificates: {why}"))?;
        }
        Ok(credentials)
    }

    fn unchecked(pem: Pem) -> Result<Self, String> {
        let chain = certificates(&pem.certificate, CERTIFICATE_FILE)?;
        let key = PrivateKeyDer::from_pem_slice(pem.key.as_bytes())
            .map_err(|_| format!("{KEY_FILE} is not a private key in PEM"))?;
        let trust = Arc::new(trust(&pem, &certificates(&pem.ca, CA_FILE)?)?);
        let identity = Identity::claimed_by(&chain[0]).ok_or(format!("{CERTIFICATE_FILE} names no role"))?;
        let (client, server, web) = configure(&trust, chain.clone(), key)
            .map_err(|why| format!("{KEY_FILE} is not the key of {CERTIFICATE_FILE} ({why})"))?;

        Ok(Self {
            identity,
            client: Arc::new(client),
            server: Arc::new(server),
            web: Arc::new(web),
            pem,
            chain,
            trust,
        })
    }

    fn check(&self) -> Result<(), rustls::Error> {
        self.verify(&self.chain).map(drop)
    }

    fn describe(&self, why: &rustls::Error) -> String {
        match self.identity.expires < SystemTime::now() {
            true => {
                format!("the certificate of {} expired at {}", self.identity, date(self.identity.expires))
            }
            false => format!("the certificate of {} {}", self.identity, flaw(why)),
        }
    }

    /// Why its own certificate is no longer good, if it is not.
    pub fn flaw(&self) -> Option<String> {
        self.check().err().map(|why| self.describe(&why))
    }

    /// What takes the place of these, if `pem` is news. No revocation is ever forgotten, and a new
    /// list counts even if it names the holder's own certificate.
    pub(crate) fn successor(&self, mut pem: Pem) -> Result<Option<Self>, String> {
        if pem.revoked != self.pem.revoked {
            pem.revoked = Revoked::in_all(&[&self.pem.revoked, &pem.revoked])?.text();
        }
        if pem == self.pem {
            return Ok(None);
        }
        let is_same_holder = Pem { revoked: pem.revoked.clone(), ..self.pem.clone() } == pem;
        let next = Self::unchecked(pem)?;
        match next.check() {
            _ if next.identity.role != self.identity.role => {
                Err(format!("the new certificate is that of {}", next.identity))
            }
            Err(InvalidCertificate(CertificateError::Revoked | CertificateError::Expired))
                if is_same_holder =>
            {
                Ok(Some(next))
            }
            _ => Self::new(next.pem).map(Some),
        }
    }

    /// How many certificates it knows to be revoked.
    pub fn revocations(&self) -> usize {
        Revoked::in_all(&[&self.pem.revoked]).map_or(0, |revoked| revoked.entries())
    }

    /// Whom a peer's chain names, if it is valid now.
    pub fn verify(&self, chain: &[CertificateDer<'_>]) -> Result<Identity, rustls::Error> {
        let (leaf, issuers) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
        self.trust.verify(leaf, issuers, UnixTime::now())
    }

    /// Whether its own certificate was issued for that name or address.
    pub fn names_host(&self, host: &str) -> bool {
        let own = webpki::EndEntityCert::try_from(&self.chain[0]).ok();
        own.zip(ServerName::try_from(host).ok())
            .is_some_and(|(own, host)| own.verify_is_valid_for_subject_name(&host).is_ok())
    }

    /// When the last of the trusted CAs expires.
    pub fn authority_expires(&self) -> SystemTime {
        let all = certificates(&self.pem.ca, CA_FILE).unwrap_or_default();
        let expiries =
            all.iter().filter_map(|der| Some(expiry(&x509_parser::parse_x509_certificate(der).ok()?.1)));
        expiries.max().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// As a supervisor: a new key and certificate for one worker.
    pub fn for_worker(&self, topology_id: &str, owner: Option<&str>, life: Duration) -> Result<Pem, String> {
        let Pem { ca, key, revoked, issuer, .. } = &self.pem;
        let issuer_der = certificates(issuer, ISSUER_FILE)?.swap_remove(0);
        let issue = || {
            let (signer, key) =
                (Issuer::from_ca_cert_der(&issuer_der, KeyPair::from_pem(key)?)?, KeyPair::generate()?);
            let params = sign::holder(topology_id, Role::Worker, owner, SystemTime::now() + life)?;
            Ok((params.signed_by(&key, &signer)?.pem() + issuer, key.serialize_pem()))
        };
        let (certificate, key) = issue().map_err(|why: rcgen::Error| why.to_string())?;
        Ok(Pem { ca: ca.clone(), certificate, key, revoked: revoked.clone(), issuer: String::new() })
    }
}
