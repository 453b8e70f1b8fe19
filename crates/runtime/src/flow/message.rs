use super::batch::Batch;
use pampero_topology::TaskId;

/// What tasks send each other. Between two tasks, messages arrive in order.
///
/// `B` is a checked batch inside a worker, and plain bytes on a link.
#[derive(Debug, Clone, PartialEq)]
pub enum Message<B = Vec<u8>> {
    /// Tuples, and how much the channel has carried once they are included.
    Tuples {
        from: TaskId,
        to: TaskId,
        position: u64,
        batch: B,
    },
    /// A statement about all the tuples before it on the channel. It needs no credit.
    Mark {
        from: TaskId,
        to: TaskId,
        mark: Mark,
    },
    /// The receiver has consumed the channel up to `position`, and takes `allowance` more.
    Credit {
        from: TaskId,
        to: TaskId,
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
    /// The sending worker lost one of its links, so any tree may have lost a tuple.
    PeerLost,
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
            | Self::Credit { to, .. }
            | Self::Acks { to, .. }
            | Self::Fails { to, .. }
            | Self::Outage { to, .. }
            | Self::ResetTimeouts { to, .. } => Some(*to),
            Self::PeerLost => None,
        }
    }

    /// The sender, for the messages that belong to a channel.
    pub(crate) fn sender(&self) -> Option<TaskId> {
        match self {
            Self::Tuples { from, .. } | Self::Mark { from, .. } | Self::Credit { from, .. } => Some(*from),
            _ => None,
        }
    }

    /// Whether losing it costs no more than a timeout.
    pub(crate) fn is_expendable(&self) -> bool {
        self.sender().is_none() && !matches!(self, Self::Outage { ongoing: false, .. })
    }

    pub(crate) fn convert<C, E>(self, convert: impl FnOnce(B) -> Result<C, E>) -> Result<Message<C>, E> {
        Ok(match self {
            Self::Tuples { from, to, position, batch } => {
                Message::Tuples { from, to, position, batch: convert(batch)? }
            }
            Self::Mark { from, to, mark } => Message::Mark { from, to, mark },
            Self::Credit { from, to, position, allowance } => {
                Message::Credit { from, to, position, allowance }
            }
            Self::Acks { to, acks } => Message::Acks { to, acks },
            Self::Fails { to, roots, rejection } => Message::Fails { to, roots, rejection },
            Self::Outage { to, of, ongoing } => Message::Outage { to, of, ongoing },
            Self::ResetTimeouts { to, roots } => Message::ResetTimeouts { to, roots },
            Self::PeerLost => Message::PeerLost,
        })
    }
}
