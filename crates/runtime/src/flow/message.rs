use super::batch::Batch;
use crate::Watermark;
use pampero_topology::TaskId;
use serde::{Deserialize, Serialize};

/// What tasks send each other. Between two tasks, messages arrive in order.
///
/// `B` is a checked batch inside a share, and plain bytes on a link. What travels on a channel carries
/// its sender's attempt, and counts only for a receiver in the same one.
#[derive(Debug, Clone, PartialEq)]
pub enum Message<B = Vec<u8>> {
    /// Tuples, and how much the channel has carried once they are included.
    Tuples {
        from: TaskId,
        to: TaskId,
        attempt: u64,
        position: u64,
        batch: B,
    },
    /// A statement about all the tuples before it on the channel. It needs no credit.
    Mark {
        from: TaskId,
        to: TaskId,
        attempt: u64,
        mark: Mark,
    },
    /// These two need no credit either.
    Watermark {
        from: TaskId,
        to: TaskId,
        attempt: u64,
        watermark: Watermark,
    },
    Barrier {
        from: TaskId,
        to: TaskId,
        attempt: u64,
        barrier: Barrier,
    },
    /// The receiver has consumed the channel up to `position`, and takes `allowance` more.
    Credit {
        from: TaskId,
        to: TaskId,
        attempt: u64,
        position: u64,
        allowance: u32,
    },
    /// For the spout task `to`.
    Acks {
        to: TaskId,
        acks: Vec<Ack>,
    },
    /// With no rejection, something that the bolt needs is down.
    Fails {
        to: TaskId,
        roots: Vec<u64>,
        rejection: Option<Rejection>,
    },
    /// Whether the bolt task `of` is waiting for something that is down.
    Outage {
        to: TaskId,
        of: TaskId,
        ongoing: bool,
    },
    ResetTimeouts {
        to: TaskId,
        roots: Vec<u64>,
    },
    /// One result of a request that the spout task `to` has emitted, as an encoded value.
    Result {
        to: TaskId,
        request: u64,
        value: Vec<u8>,
    },
    /// The sending share lost one of its links, so any tree may have lost a tuple.
    PeerLost,
    /// Between a share and the coordinator of the checkpoints.
    Control(Vec<u8>),
}

/// All before it on a channel is in that checkpoint, and nothing after it is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub checkpoint: u64,
    /// Whether the checkpoint is to rely on no earlier file.
    pub full: bool,
}

pub(crate) type Letter = Message<Batch>;

/// Edge ids to XOR into a tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ack {
    pub root: u64,
    pub edges: u64,
}

/// Which task refused a tuple, and why.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    pub by: TaskId,
    pub error: String,
}

/// The state of a channel, until a later tuple or mark.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark {
    /// The spouts upstream have no more input. Replays may follow.
    pub ended: bool,
    /// The spouts upstream have stopped and have nothing in flight.
    pub drained: bool,
}

impl<B> Message<B> {
    pub(crate) fn recipient(&self) -> Option<TaskId> {
        match self {
            Self::Tuples { to, .. }
            | Self::Mark { to, .. }
            | Self::Watermark { to, .. }
            | Self::Barrier { to, .. }
            | Self::Credit { to, .. }
            | Self::Acks { to, .. }
            | Self::Fails { to, .. }
            | Self::Outage { to, .. }
            | Self::Result { to, .. }
            | Self::ResetTimeouts { to, .. } => Some(*to),
            Self::PeerLost | Self::Control(_) => None,
        }
    }

    /// The sender and its attempt, for the messages that belong to a channel.
    pub fn sender(&self) -> Option<(TaskId, u64)> {
        match *self {
            Self::Tuples { from, attempt, .. }
            | Self::Mark { from, attempt, .. }
            | Self::Watermark { from, attempt, .. }
            | Self::Barrier { from, attempt, .. }
            | Self::Credit { from, attempt, .. } => Some((from, attempt)),
            _ => None,
        }
    }

    /// Whether losing it costs no more than a timeout.
    pub(crate) fn is_expendable(&self) -> bool {
        self.sender().is_none() && !matches!(self, Self::Outage { ongoing: false, .. } | Self::Result { .. })
    }

    /// What it counts for against the limit on results that wait for a link.
    pub(crate) fn result_bytes(&self) -> usize {
        if let Self::Result { value, .. } = self { size_of::<Self>() + value.len() } else { 0 }
    }

    pub(crate) fn convert<C, E>(self, convert: impl FnOnce(B) -> Result<C, E>) -> Result<Message<C>, E> {
        Ok(match self {
            Self::Tuples { from, to, attempt, position, batch } => {
                Message::Tuples { from, to, attempt, position, batch: convert(batch)? }
            }
            Self::Mark { from, to, attempt, mark } => Message::Mark { from, to, attempt, mark },
            Self::Credit { from, to, attempt, position, allowance } => {
                Message::Credit { from, to, attempt, position, allowance }
            }
            Self::Acks { to, acks } => Message::Acks { to, acks },
            Self::Fails { to, roots, rejection } => Message::Fails { to, roots, rejection },
            Self::Outage { to, of, ongoing } => Message::Outage { to, of, ongoing },
            Self::ResetTimeouts { to, roots } => Message::ResetTimeouts { to, roots },
            Self::Result { to, request, value } => Message::Result { to, request, value },
            Self::PeerLost => Message::PeerLost,
            Self::Control(bytes) => Message::Control(bytes),
            Self::Watermark { from, to, attempt, watermark } => {
                Message::Watermark { from, to, attempt, watermark }
            }
            Self::Barrier { from, to, attempt, barrier } => Message::Barrier { from, to, attempt, barrier },
        })
    }
}
