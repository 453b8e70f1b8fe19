//! Which releases can work together. Every request says which protocols its sender speaks.

use std::ops::RangeInclusive;
use tonic::metadata::{MetadataMap, MetadataValue};
use tonic::service::Interceptor;
use tonic::{Request, Status};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// `OLDEST-NEWEST`. Raise the newest when a peer has to know of a change, and the oldest only when
/// no cluster that is being upgraded can still run it.
pub const SPOKEN: &str = "1-1";

const PROTOCOL_HEADER: &str = "pampero-protocol";
const RELEASE_HEADER: &str = "pampero-release";

fn parse(spoken: &str) -> Option<RangeInclusive<u32>> {
    let (oldest, newest) = spoken.split_once('-')?;
    Some(oldest.parse().ok()?..=newest.parse().ok()?)
}

pub fn is_compatible(spoken: &str) -> bool {
    parse(spoken)
        .zip(parse(SPOKEN))
        .is_some_and(|(theirs, ours)| theirs.start().max(ours.start()) <= theirs.end().min(ours.end()))
}

#[derive(Clone, Copy)]
pub struct Announce;

impl Interceptor for Announce {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(PROTOCOL_HEADER, MetadataValue::from_static(SPOKEN));
        request.metadata_mut().insert(RELEASE_HEADER, MetadataValue::from_static(RELEASE));
        Ok(request)
    }
}

/// A caller that does not say, such as a client generated from the protos, is taken as compatible.
pub fn check(metadata: &MetadataMap) -> Result<(), Status> {
    let said = |header| metadata.get(header).map(|value| value.to_str().unwrap_or("?"));
    let Some(spoken) = said(PROTOCOL_HEADER).filter(|spoken| !is_compatible(spoken)) else { return Ok(()) };
    let mut refusal = Status::failed_precondition(format!(
        "incompatible versions: the caller is release {} with protocols {spoken}, and the server is release {RELEASE} with protocols {SPOKEN}; upgrade the older one",
        said(RELEASE_HEADER).unwrap_or("?")
    ));
    refusal.metadata_mut().insert(PROTOCOL_HEADER, MetadataValue::from_static(SPOKEN));
    Err(refusal)
}

/// Whether a call failed [`check`].
pub fn is_refusal(status: &Status) -> bool {
    status.metadata().contains_key(PROTOCOL_HEADER)
}

#[cfg(test)]
mod tests {
    #[test]
    fn peers_need_one_protocol_in_common() {
        assert_eq!(
            ["1-1", "0-1", "1-9", "2-9", "0-0", "9-1", "1", ""].map(super::is_compatible),
            [true, true, true, false, false, false, false, false]
        );
    }
}
