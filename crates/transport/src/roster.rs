use pampero_proto::v1::Hello;

/// Raised when the batch encoding or the meaning of a frame changes.
const PROTOCOL: u32 = 1;

/// Where a topology's workers are, as far as this one has been told.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Roster {
    pub topology_id: String,
    pub this_worker: usize,
    pub workers: Vec<Peer>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer {
    pub address: String,
    pub epoch: u64,
}

impl Roster {
    pub(crate) fn epoch(&self, worker: usize) -> u64 {
        self.workers.get(worker).map_or(u64::MAX, |peer| peer.epoch)
    }

    pub(crate) fn hello(&self, to: usize) -> Hello {
        Hello {
            protocol: PROTOCOL,
            topology_id: self.topology_id.clone(),
            from: self.this_worker as u32,
            from_epoch: self.epoch(self.this_worker),
            to: to as u32,
            to_epoch: self.epoch(to),
        }
    }

    /// Why a worker that dials this one is refused, if it is. A newer epoch is accepted: the peer
    /// has merely heard of its move first.
    pub(crate) fn refusal(&self, hello: &Hello) -> Option<String> {
        let (from, me) = (hello.from as usize, self.this_worker);
        if hello.protocol != PROTOCOL {
            Some(format!(
                "it speaks link protocol {PROTOCOL}, not {}; run one release on every host",
                hello.protocol
            ))
        } else if hello.topology_id != self.topology_id {
            Some(format!("it belongs to the topology {}", self.topology_id))
        } else if (hello.to as usize, hello.to_epoch) != (me, self.epoch(me)) || from >= me {
            Some(format!("it is worker {me} of epoch {}", self.epoch(me)))
        } else if hello.from_epoch < self.epoch(from) {
            Some(format!(
                "worker {from} of epoch {} has been replaced by epoch {}",
                hello.from_epoch,
                self.epoch(from)
            ))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roster(this_worker: usize, epochs: [u64; 2]) -> Roster {
        let workers = epochs.map(|epoch| Peer { address: String::new(), epoch }).to_vec();
        Roster { topology_id: "t-1".into(), this_worker, workers }
    }

    #[test]
    fn only_a_current_peer_of_the_same_topology_is_accepted() {
        let refusal = |hello| roster(1, [2, 2]).refusal(&hello).unwrap_or_default();
        let good = roster(0, [2, 2]).hello(1);
        assert_eq!(refusal(good.clone()), "");
        assert_eq!(refusal(roster(0, [3, 2]).hello(1)), "");
        assert!(refusal(roster(0, [1, 2]).hello(1)).contains("has been replaced by epoch 2"));
        assert!(refusal(roster(0, [2, 3]).hello(1)).contains("is worker 1 of epoch 2"));
        assert!(refusal(Hello { topology_id: "t-2".into(), ..good.clone() }).contains("belongs to"));
        assert!(refusal(Hello { protocol: 9, ..good }).contains("protocol"));
    }
}
