//! What lets a browser sign in as the holder of a certificate. The leader keeps them, so that one is good
//! at any nimbus, and only once.

use pampero_proto::net::{Caller, Secrets};
use pampero_proto::v1::Holder;
use std::time::Duration;
use tonic::Status;

const TICKET_LIFE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Tickets(Secrets);

impl Tickets {
    /// Empty without TLS.
    pub fn issue(&self, caller: &Caller) -> Result<String, Status> {
        let issue = |_| self.0.issue(caller.chain(), TICKET_LIFE);
        caller
            .identity
            .as_ref()
            .map_or(Some(String::new()), issue)
            .ok_or_else(|| Status::internal("cannot get random numbers"))
    }

    pub fn redeem(&self, secret: &str) -> Result<Holder, Status> {
        let chain =
            self.0.take(secret).ok_or_else(|| Status::not_found("this link has been used, or is too old"))?;
        Ok(Holder { chain })
    }
}
