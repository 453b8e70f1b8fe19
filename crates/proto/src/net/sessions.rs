//! Signing in from a browser, which has no certificate. Its user gets a ticket with theirs, and the page
//! trades that for a token. The token stands for the certificate, which is checked at every request. It
//! travels in a header and not in a cookie, which a browser would send to every port of the host.

use super::explain;
use super::gate::{Caller, Peer};
use super::relay::Relay;
use crate::v1::Ticket;
use crate::v1::standby_client::StandbyClient;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::json;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tonic::Code;

pub const PATH: &str = "/api/session";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);
/// Past these, a holder's oldest secret goes, and then anyone's.
const MOST_EACH: usize = 32;
const MOST_IN_ALL: usize = 10_000;
const HOW_TO_SIGN_IN: &str = "give a certificate, or in a browser open the link that `pampero ui` prints";

pub type Denial = (StatusCode, String);
/// In DER.
type Chain = Vec<Vec<u8>>;

/// Random secrets that each stand for a certificate, for a time.
#[derive(Default)]
pub struct Secrets(Mutex<HashMap<String, (Chain, Instant)>>);

impl Secrets {
    /// `None` if the system gives no random numbers.
    pub fn issue(&self, chain: Chain, life: Duration) -> Option<String> {
        let (mut random, mut all) = ([0; 24], self.0.lock());
        rustls::crypto::aws_lc_rs::default_provider().secure_random.fill(&mut random).ok()?;
        let secret = hex::encode(random);
        all.retain(|_, (_, until)| *until > Instant::now());
        let has_too_many = all.values().filter(|(held, _)| *held == chain).count() >= MOST_EACH;
        let may_go = all
            .iter()
            .filter(|(_, (held, _))| if has_too_many { *held == chain } else { all.len() >= MOST_IN_ALL });
        if let Some(oldest) = may_go.min_by_key(|(_, (_, until))| until).map(|(secret, _)| secret.clone()) {
            all.remove(&oldest);
        }
        all.insert(secret.clone(), (chain, Instant::now() + life));
        Some(secret)
    }

    fn get(&self, secret: &str) -> Option<Chain> {
        self.0.lock().get(secret).filter(|(_, until)| *until > Instant::now()).map(|(chain, _)| chain.clone())
    }

    /// Nobody else will get it.
    pub fn take(&self, secret: &str) -> Option<Chain> {
        self.0.lock().remove(secret).filter(|(_, until)| *until > Instant::now()).map(|(chain, _)| chain)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

fn unknown(why: &str) -> Denial {
    (StatusCode::UNAUTHORIZED, format!("{why}; {HOW_TO_SIGN_IN}"))
}

pub struct Sessions {
    relay: Relay,
    tokens: Secrets,
}

impl Sessions {
    pub fn new(relay: Relay) -> Self {
        Self { relay, tokens: Secrets::default() }
    }

    /// By the connection's certificate, or else by the token.
    pub fn identify(&self, headers: &HeaderMap, mut peer: Peer) -> Result<Caller, Denial> {
        let security = self.relay.security();
        let by_token = peer.chain.is_empty() && security.current().is_some();
        if by_token {
            let token = bearer(headers).ok_or_else(|| unknown("the caller is not known"))?;
            let chain = self.tokens.get(token).ok_or_else(|| unknown("this sign-in has ended"))?;
            peer.chain = chain.into_iter().map(Into::into).collect();
        }
        let refused = |why: String| if by_token { unknown(&why) } else { (StatusCode::FORBIDDEN, why) };
        let caller = Caller::at(peer, security).map_err(refused)?;
        match caller.identity.as_ref().filter(|identity| !identity.role.is_person()) {
            Some(identity) => Err((StatusCode::FORBIDDEN, caller.deny_role(identity, "http"))),
            None => Ok(caller),
        }
    }

    /// GET says who is signed in, POST trades the ticket that it bears for a token, and DELETE signs out.
    pub async fn answer(&self, method: &Method, headers: &HeaderMap, peer: Peer) -> Result<Response, Denial> {
        let body = match *method {
            Method::GET => {
                let identity = self.identify(headers, peer)?.identity;
                json!({"user": identity.as_ref().map(|it| &it.name), "role": identity.as_ref().map(|it| it.role.to_string())})
            }
            Method::POST => json!({"token": self.sign_in(bearer(headers).unwrap_or_default(), peer).await?}),
            Method::DELETE => {
                json!({"ended": bearer(headers).and_then(|token| self.tokens.take(token)).is_some()})
            }
            _ => return Err((StatusCode::METHOD_NOT_ALLOWED, format!("{PATH} takes GET, POST and DELETE"))),
        };
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
        Ok((headers, body.to_string()).into_response())
    }

    async fn sign_in(&self, secret: &str, Peer { address, .. }: Peer) -> Result<String, Denial> {
        let redeem = async {
            let ticket = Ticket { secret: secret.to_owned(), ..Ticket::default() };
            StandbyClient::new(self.relay.line().await?).redeem(ticket).await
        };
        let chain =
            redeem.await.map(|holder| holder.into_inner().chain).map_err(|status| match status.code() {
                Code::NotFound => unknown(status.message()),
                _ => (StatusCode::SERVICE_UNAVAILABLE, explain(&status)),
            })?;
        let peer = Peer { address, chain: chain.iter().cloned().map(Into::into).collect() };
        if let Some(identity) = Caller::at(peer, self.relay.security()).map_err(|why| unknown(&why))?.identity
        {
            tracing::info!(target: "audit", user = identity.name, role = %identity.role, from = %address, action = "sign-in", "changed");
        }
        let no_token = || (StatusCode::INTERNAL_SERVER_ERROR, "cannot get random numbers".to_owned());
        self.tokens.issue(chain, SESSION_LIFE).ok_or_else(no_token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_ends_with_its_life_its_use_or_its_holders_many_others() {
        let (secrets, hour) = (Secrets::default(), Duration::from_secs(3600));
        let issue = |holder: u8, life| secrets.issue(vec![vec![holder]], life).unwrap();
        let (lapsed, used, others) = (issue(1, Duration::ZERO), issue(1, hour), issue(2, hour));
        assert_eq!([&lapsed, &used, &used].map(|it| secrets.take(it)), [None, Some(vec![vec![1]]), None]);
        let many = Vec::from_iter((0..=MOST_EACH).map(|_| issue(1, hour)));
        assert_eq!([&many[0], &many[1], &others].map(|it| secrets.get(it).is_some()), [false, true, true]);
    }
}
