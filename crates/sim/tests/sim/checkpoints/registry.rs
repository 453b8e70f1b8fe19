//! The real record and its fences, behind calls that may be lost, late or unanswered.

use super::audit::Audit;
use super::chaos::{Chaos, Fault, Feat};
use super::store::Store;
use pampero_store::{Assignment, CheckpointOrders, Home, Share};
use pampero_topology::{Begun, CheckpointRecord, Committed, Mode};

const TOPOLOGY: &str = "t-1";

#[derive(Clone)]
pub enum Call {
    Begin { epoch: u64, after: u64 },
    Commit { attempt: u64, number: u64, location: String, finished: bool },
}

pub enum Answer {
    Begun(Begun),
    Committed,
    Refused,
}

pub struct Registry {
    pub assignment: Assignment,
    pub record: CheckpointRecord,
    down_until: u64,
    /// Calls whose callers have given up, and when each lands.
    late: Vec<(u64, Call)>,
}

impl Registry {
    pub fn new(workers: usize) -> Self {
        let share = Share { home: Home::Nowhere, epoch: 1, executors: Vec::new(), needs: Default::default() };
        let assignment = Assignment {
            topology_id: TOPOLOGY.to_owned(),
            owner: None,
            definition: [0; 32].into(),
            attachments: Vec::new(),
            reserve: Vec::new(),
            mode: Mode::Active,
            executors: Vec::new(),
            shares: vec![share; workers],
            checkpoints: Some(CheckpointOrders::default()),
            functions: Vec::new(),
            dealings: Default::default(),
            log_levels: Default::default(),
            tasks_read_singly: None,
        };
        Self { assignment, record: CheckpointRecord::default(), down_until: 0, late: Vec::new() }
    }

    pub fn epochs(&self) -> Vec<u64> {
        self.assignment.shares.iter().map(|share| share.epoch).collect()
    }

    pub fn step(&mut self, chaos: &mut Chaos, store: &Store, audit: &mut Audit) {
        if chaos.strikes(Fault::RegistryDown, 300) {
            self.down_until = chaos.a_while();
        }
        while let Some(at) = self.late.iter().position(|(due, _)| *due <= chaos.env.now) {
            let (call, before) = (self.late.remove(at).1, self.record.latest.clone());
            let is_commit = matches!(call, Call::Commit { .. });
            match self.apply(call, store, audit) {
                Answer::Committed if self.record.latest != before => chaos.note(Feat::LateCommitApplied),
                Answer::Refused if is_commit => chaos.note(Feat::LateCommitRefused),
                _ => {}
            }
        }
    }

    pub fn call(
        &mut self,
        call: Call,
        chaos: &mut Chaos,
        store: &Store,
        audit: &mut Audit,
    ) -> Result<Answer, String> {
        if self.down_until > chaos.env.now || chaos.strikes(Fault::CallLost, 10) {
            return Err("the registry is out of reach".to_owned());
        } else if chaos.strikes(Fault::CallLate, 6) {
            let due = if chaos.env.rng.bool() { chaos.a_while() } else { chaos.env.now };
            self.late.push((due, call));
            return Err("the registry is slow".to_owned());
        }
        let answer = self.apply(call, store, audit);
        if chaos.strikes(Fault::AnswerLost, 6) { Err("the answer is lost".to_owned()) } else { Ok(answer) }
    }

    fn apply(&mut self, call: Call, store: &Store, audit: &mut Audit) -> Answer {
        match call {
            Call::Begin { epoch, after } => {
                let begun = self.assignment.begin_attempt(&mut self.record, TOPOLOGY, epoch, after);
                assert!(begun.is_none() || epoch == self.epochs()[0], "a zombie has begun an attempt");
                begun.map_or(Answer::Refused, Answer::Begun)
            }
            Call::Commit { attempt, number, location, finished } => {
                let topology_id = TOPOLOGY.to_owned();
                let checkpoint = Committed { topology_id, owner: None, number, location, finished };
                if !self.record.commit(attempt, checkpoint.clone()) {
                    return Answer::Refused;
                }
                audit.committed(&checkpoint, store);
                Answer::Committed
            }
        }
    }
}
