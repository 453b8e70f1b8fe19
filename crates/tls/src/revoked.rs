//! `ca.crl`: a revocation list for each trusted CA that has revoked anything.

use crate::credentials::REVOKED_FILE;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use std::collections::BTreeMap;

const END: &str = "-----END X509 CRL-----";

pub struct List {
    pub der: CertificateRevocationListDer<'static>,
    text: String,
    entries: usize,
}

/// By the issuer's name. A CA's list only grows, so of two the longer is the newer.
#[derive(Default)]
pub struct Revoked(pub BTreeMap<Vec<u8>, List>);

impl Revoked {
    /// A damaged text is an error, since it must not pass for an empty list.
    pub fn in_all(texts: &[&str]) -> Result<Self, String> {
        let mut lists = BTreeMap::<_, List>::new();
        for block in
            texts.iter().flat_map(|text| text.split_inclusive(END)).map(str::trim).filter(|it| !it.is_empty())
        {
            let (issuer, list) =
                read(block).ok_or_else(|| format!("{REVOKED_FILE} is not a revocation list in PEM"))?;
            if lists.get(&issuer).is_none_or(|known| known.entries <= list.entries) {
                lists.insert(issuer, list);
            }
        }
        Ok(Self(lists))
    }

    pub fn entries(&self) -> usize {
        self.0.values().map(|list| list.entries).sum()
    }

    pub fn text(&self) -> String {
        self.0.values().flat_map(|list| [&list.text, "\n"]).collect()
    }
}

fn read(block: &str) -> Option<(Vec<u8>, List)> {
    let der = CertificateRevocationListDer::from_pem_slice(block.as_bytes()).ok()?;
    let (_, parsed) = x509_parser::parse_x509_crl(&der).ok()?;
    let (issuer, entries) = (parsed.issuer().as_raw().to_vec(), parsed.iter_revoked_certificates().count());
    Some((issuer, List { der: der.clone(), text: block.to_owned(), entries }))
}
