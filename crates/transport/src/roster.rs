use pampero_proto::v1::Hello;

/// Raised when the batch encoding or the meaning of a frame changes.
const PROTOCOL: u32 = 1;

/// Where a topology's shares are, as far as this one has been told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Roster {
    pub topology_id: String,
    pub this_share: usize,
    pub shares: Vec<Peer>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer {
    pub address: String,
    pub epoch: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The caller's share has been placed anew, so it has to stop.
    Replaced(String),
    Other(String),
}

impl Roster {
    pub(crate) fn epoch(&self, share: usize) -> u64 {
        self.shares.get(share).map_or(u64::MAX, |peer| peer.epoch)
    }

    pub fn hello(&self, to: usize) -> Hello {
        Hello {
            protocol: PROTOCOL,
            topology_id: self.topology_id.clone(),
            from: self.this_share as u32,
            from_epoch: self.epoch(self.this_share),
            to: to as u32,
            to_epoch: self.epoch(to),
        }
    }

    /// Why a share that dials this one is refused, if it is. A newer epoch is accepted: the peer
    /// has merely heard of its move first.
    pub fn refusal(&self, hello: &Hello) -> Option<Refusal> {
        let (from, me) = (hello.from as usize, self.this_share);
        // A share beyond the last belongs to another layout, whose epochs all lie on one side of ours.
        let newest = self.shares.get(from).map_or(self.epoch(me), |peer| peer.epoch);
        let why = if hello.protocol != PROTOCOL {
            format!(
                "it speaks link protocol {PROTOCOL}, not {}; run one release on every host",
                hello.protocol
            )
        } else if hello.topology_id != self.topology_id {
            format!("it belongs to the topology {}", self.topology_id)
        } else if hello.from_epoch < newest {
            let old = hello.from_epoch;
            return Some(Refusal::Replaced(format!(
                "worker {from} of epoch {old} has been replaced by epoch {newest}"
            )));
        } else if (hello.to as usize, hello.to_epoch) != (me, self.epoch(me)) || from >= me {
            format!("it is worker {me} of epoch {}", self.epoch(me))
        } else {
            return None;
        };
        Some(Refusal::Other(why))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(this_share: usize, epochs: [u64; 2]) -> Roster {
        let shares = epochs.map(|epoch| Peer { address: String::new(), epoch }).to_vec();
        Roster { topology_id: "t-1".into(), this_share, shares }
    }

    #[test]
    fn only_a_current_peer_of_the_same_topology_is_accepted() {
        let refusal = |hello| roster(1, [2, 2]).refusal(&hello).map_or(String::new(), |it| format!("{it:?}"));
        let good = roster(0, [2, 2]).hello(1);
        assert_eq!(refusal(good.clone()), "");
        assert_eq!(refusal(roster(0, [3, 2]).hello(1)), "");
        assert!(refusal(roster(0, [1, 2]).hello(1)).starts_with("Replaced"));
        assert!(refusal(Hello { from: 5, from_epoch: 1, ..good.clone() }).starts_with("Replaced"));
        assert!(refusal(Hello { from: 5, from_epoch: 3, ..good.clone() }).starts_with("Other"));
        assert!(refusal(roster(0, [2, 3]).hello(1)).contains("is worker 1 of epoch 2"));
        assert!(refusal(Hello { topology_id: "t-2".into(), ..good.clone() }).contains("belongs to"));
        assert!(refusal(Hello { protocol: 9, ..good }).contains("protocol"));
    }
}
