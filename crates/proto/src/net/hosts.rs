//! Keeps web pages from using a browser's way to the HTTP address.

use axum::http::uri::{Authority, Uri};
use axum::http::{HeaderMap, header};
use pampero_tls::Security;
use std::net::IpAddr;

/// What a request's `Host` may be. A page can have its own name resolve to this address, and its
/// requests would then pass for those of the same site.
pub struct Hosts {
    pub bound: IpAddr,
    pub names: Vec<String>,
    pub security: Security,
}

impl Hosts {
    /// Any site may link to a `page`, which holds no data and changes nothing.
    pub fn check(&self, headers: &HeaderMap, is_page: bool) -> Result<(), String> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let site: Authority = text(header::HOST.as_str())
            .and_then(|host| host.parse().ok())
            .ok_or("the request has no valid Host header")?;
        let host = site.host().trim_matches(['[', ']']);
        if !self.has(host) {
            return Err(format!(
                "`{host}` is not a name of this server; to make it one, add it to --http-hosts"
            ));
        }
        let is_foreign = |url: &str| url.parse::<Uri>().ok().is_none_or(|url| url.authority() != Some(&site));
        let is_from_elsewhere = text("sec-fetch-site")
            .is_some_and(|from| from != "same-origin" && from != "none")
            || [text("origin"), text("referer")].into_iter().flatten().any(is_foreign);
        if is_from_elsewhere && !is_page {
            return Err("a page of another site may not make requests here".to_owned());
        }
        Ok(())
    }

    fn has(&self, host: &str) -> bool {
        let is_own = |ip: IpAddr| ip.is_loopback() || ip == self.bound || self.bound.is_unspecified();
        host.parse().is_ok_and(is_own)
            || self
                .names
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|it| it.eq_ignore_ascii_case(host))
            || self.security.current().is_some_and(|own| own.names_host(host))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(bound: &str, headers: &[(&'static str, &str)]) -> bool {
        let names = vec!["storm.example".to_owned()];
        let hosts = Hosts { bound: bound.parse().unwrap(), names, security: Security::default() };
        let header = |&(name, value): &(&'static str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        hosts.check(&headers.iter().map(header).collect::<HeaderMap>(), false).is_ok()
    }

    #[test]
    fn only_its_own_names_and_addresses_are_hosts() {
        for own in ["localhost:8080", "127.0.0.1", "[::1]:9", "192.0.2.1:80", "Storm.Example"] {
            assert!(admits("192.0.2.1", &[("host", own)]), "{own}");
        }
        for foreign in ["evil.example", "localhost.evil.example", "localhost@evil.example", "192.0.2.2", ""] {
            assert!(!admits("192.0.2.1", &[("host", foreign)]), "{foreign}");
        }
        assert!(
            admits("0.0.0.0", &[("host", "192.0.2.2")]) && !admits("0.0.0.0", &[("host", "evil.example")])
        );
        assert!(!admits("0.0.0.0", &[]));
    }

    #[test]
    fn only_its_own_pages_make_requests() {
        let from = |name, value| admits("127.0.0.1", &[("host", "localhost:8080"), (name, value)]);
        assert!(from("origin", "http://localhost:8080") && from("referer", "http://localhost:8080/a?b"));
        assert!(from("sec-fetch-site", "none") && from("sec-fetch-site", "same-origin"));
        assert!(!from("origin", "http://localhost:3000") && !from("origin", "null"));
        assert!(!from("referer", "https://evil.example/localhost:8080"));
        assert!(!from("sec-fetch-site", "cross-site") && !from("sec-fetch-site", "same-site"));
    }
}
