//! Between the engine's messages and the link's frames.

use pampero_proto::v1::envelope::Content;
use pampero_proto::v1::{self, Envelope};
use pampero_runtime::{Ack, Barrier, Mark, Message, Rejection, Watermark};
use pampero_topology::Malformed;

pub fn wrap(message: Message) -> Envelope {
    let attempt = message.sender().map_or(0, |(_, attempt)| attempt);
    let (from, to, content) = match message {
        Message::Watermark { from, to, watermark: Watermark { time, idle }, .. } => {
            (from, to, Content::Watermark(v1::Watermark { time, idle }))
        }
        Message::Barrier { from, to, barrier: Barrier { checkpoint, full }, .. } => {
            (from, to, Content::Barrier(v1::Barrier { checkpoint, full }))
        }
        Message::Control(bytes) => (0, 0, Content::Control(bytes)),
        Message::Tuples { from, to, position, batch, .. } => {
            (from, to, Content::Tuples(v1::Tuples { batch, position }))
        }
        Message::Mark { from, to, mark: Mark { ended, drained }, .. } => {
            (from, to, Content::Mark(v1::Mark { ended, drained }))
        }
        Message::Credit { from, to, position, allowance, .. } => {
            (from, to, Content::Credit(v1::Credit { position, allowance }))
        }
        Message::Acks { to, acks } => {
            let pack = |ack: Ack| (u128::from(ack.root) | u128::from(ack.edges) << 64).to_le_bytes();
            let roots_and_edges = acks.into_iter().map(pack).collect::<Vec<_>>().into_flattened();
            (0, to, Content::Acks(v1::Acks { roots_and_edges }))
        }
        Message::Fails { to, roots, rejection } => {
            let rejection = rejection.map(|Rejection { by, error }| v1::Rejection { by, error });
            (0, to, Content::Fails(v1::Fails { roots, rejection }))
        }
        Message::Outage { to, of, ongoing } => (0, to, Content::Outage(v1::Outage { of, ongoing })),
        Message::ResetTimeouts { to, roots } => (0, to, Content::ResetTimeouts(v1::Roots { roots })),
        Message::Result { to, request, value } => {
            (0, to, Content::Result(v1::RequestResult { request, value }))
        }
        Message::PeerLost => (0, 0, Content::PeerLost(v1::PeerLost {})),
    };
    Envelope { from, to, attempt, content: Some(content) }
}

pub fn unwrap(Envelope { from, to, attempt, content }: Envelope) -> Result<Message, Malformed> {
    Ok(match content.ok_or(Malformed("an envelope is empty"))? {
        Content::Tuples(v1::Tuples { batch, position }) => {
            Message::Tuples { from, to, attempt, position, batch }
        }
        Content::Watermark(v1::Watermark { time, idle }) => {
            Message::Watermark { from, to, attempt, watermark: Watermark { time, idle } }
        }
        Content::Barrier(v1::Barrier { checkpoint, full }) => {
            Message::Barrier { from, to, attempt, barrier: Barrier { checkpoint, full } }
        }
        Content::Control(bytes) => Message::Control(bytes),
        Content::Mark(v1::Mark { ended, drained }) => {
            Message::Mark { from, to, attempt, mark: Mark { ended, drained } }
        }
        Content::Credit(v1::Credit { position, allowance }) => {
            Message::Credit { from, to, attempt, position, allowance }
        }
        Content::Acks(acks) => match acks.roots_and_edges.as_chunks() {
            (pairs, []) => {
                let unpack = |both: u128| Ack { root: both as u64, edges: (both >> 64) as u64 };
                Message::Acks {
                    to,
                    acks: pairs.iter().copied().map(u128::from_le_bytes).map(unpack).collect(),
                }
            }
            _ => return Err(Malformed("acks are not in pairs")),
        },
        Content::Fails(v1::Fails { roots, rejection }) => Message::Fails {
            to,
            roots,
            rejection: rejection.map(|v1::Rejection { by, error }| Rejection { by, error }),
        },
        Content::Outage(v1::Outage { of, ongoing }) => Message::Outage { to, of, ongoing },
        Content::ResetTimeouts(v1::Roots { roots }) => Message::ResetTimeouts { to, roots },
        Content::Result(v1::RequestResult { request, value }) => Message::Result { to, request, value },
        Content::PeerLost(_) => Message::PeerLost,
    })
}
