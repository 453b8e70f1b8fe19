//! Which faults strike, and a tally of what has really happened.

use crate::post::Env;
use std::collections::BTreeSet;

/// Fewer runs than this may well miss something.
const ENOUGH_RUNS: usize = 300;

macro_rules! listed {
    ($(#[$doc:meta])* $name:ident: $($variant:ident),+ $(,)?) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant),+ }

        impl $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
        }
    };
}

listed! {
    Fault: LinkBreaks, MemberRestarts, CoordinatorRestarts, ZombieMember, ZombieCoordinator, ZombieSet,
    TaskPanics, StoreDown, SnapshotFails, SnapshotStalls, SnapshotVanishes, RegistryDown,
    CallLost, AnswerLost, CallLate,
    CrashAfterSnapshots, CrashAfterManifest, CrashAfterRegistry, CrashAfterMarker, CrashAfterAnnouncement,
    CrashInSweep, DrainAbandoned,
}

listed! {
    /// What the faults and the operator are meant to bring about.
    Feat: LateCommitApplied, LateCommitRefused, CommitFenced, CommitUnsure, BeginRefused, ZombieCommitted,
    Unchanged, FullCheckpoint, FileReused, PublishedAgain, SpoutHeld, Drained, SavepointWritten,
    SavepointFailed, TrialEnded,
}

#[derive(Default)]
pub struct Tally {
    faults: BTreeSet<Fault>,
    feats: BTreeSet<Feat>,
}

pub struct Chaos {
    pub env: Env,
    /// Each run goes without some kinds, so that the others get far enough to meet.
    is_enabled: Vec<bool>,
    pub tally: Tally,
}

impl Chaos {
    pub fn new(seed: u64) -> Self {
        let mut env = Env::new(seed);
        let is_enabled = Fault::ALL.iter().map(|_| env.rng.bool()).collect();
        Self { env, is_enabled, tally: Tally::default() }
    }

    pub fn strikes(&mut self, fault: Fault, one_in: u32) -> bool {
        let strikes = self.is_enabled[fault as usize] && self.env.fault(one_in);
        if strikes {
            self.tally.faults.insert(fault);
        }
        strikes
    }

    pub fn note(&mut self, feat: Feat) {
        self.tally.feats.insert(feat);
    }

    /// When a fault that begins now ends: from within one checkpoint to after several.
    pub fn a_while(&mut self) -> u64 {
        self.env.now + self.env.rng.u64(..1_000)
    }
}

pub fn assert_all_occurred(runs: &[Tally]) {
    if runs.len() < ENOUGH_RUNS {
        return;
    }
    for fault in Fault::ALL {
        assert!(runs.iter().any(|run| run.faults.contains(fault)), "{fault:?} never struck");
    }
    for feat in Feat::ALL {
        assert!(runs.iter().any(|run| run.feats.contains(feat)), "{feat:?} never came about");
    }
}
