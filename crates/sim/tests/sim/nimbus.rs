//! The shell round the leader's `Cluster`.

use crate::client::Client;
use crate::etcd::{Etcd, LEADER_TTL};
use crate::post::{Clock, Env};
use pampero_nimbus::cluster::{Cluster, Event, Report};
use pampero_store::Change;
use std::collections::BTreeMap;

/// As long as the keep-alives take to find a stream dead.
const SILENCE: u64 = 8_000;

pub struct Nimbus {
    pub clock: Clock,
    paused_until: u64,
    pub term: Option<Term>,
}

pub struct Term {
    pub number: u64,
    pub cluster: Cluster,
    heard: BTreeMap<String, u64>,
}

impl Nimbus {
    pub fn new(env: &mut Env) -> Self {
        Self { clock: Clock::skewed(&mut env.rng), paused_until: 0, term: None }
    }

    pub fn hear(&mut self, env: &Env, term: u64, supervisor: &str, workers: &[Report]) {
        if let Some(term) = self.term.as_mut().filter(|it| it.number == term && self.paused_until <= env.now)
        {
            term.heard.insert(supervisor.to_owned(), env.now);
            term.cluster.observe(
                self.clock.read(env.now),
                Event::Reported { supervisor: supervisor.to_owned(), workers: workers.to_vec() },
            );
        }
    }

    pub fn step(&mut self, env: &mut Env, etcd: &mut Etcd, client: &mut Client) {
        if env.fault(100) {
            self.paused_until = env.a_while();
            self.term.take_if(|_| env.rng.bool());
        }
        let now = self.clock.read(env.now);
        if self.paused_until > env.now || !etcd.is_up(env) {
            return;
        } else if self.term.is_none() && etcd.leader.is_none() {
            etcd.terms += 1;
            etcd.leader = Some((etcd.terms, env.now + LEADER_TTL));
            let cluster = Cluster::new(now, etcd.topologies.clone(), etcd.drained.clone());
            self.term = Some(Term { number: etcd.terms, cluster, heard: BTreeMap::new() });
        }
        // A deposed leader acts before it has looked at its lease.
        self.term.take_if(|term| term.act(env, now, etcd, client).is_none() || !etcd.leads(term.number));
        self.term.iter().for_each(|term| etcd.leader = Some((term.number, env.now + LEADER_TTL)));
    }
}

impl Term {
    /// `None` ends the term.
    fn act(&mut self, env: &mut Env, now: u64, etcd: &mut Etcd, client: &mut Client) -> Option<()> {
        if !env.fault(3) {
            let registered = etcd.supervisors.iter().map(|(id, (record, _))| (id.clone(), record.clone()));
            self.cluster.observe(now, Event::Registered(registered.collect()));
        }
        for (supervisor, _) in self.heard.extract_if(.., |_, heard| *heard + SILENCE <= env.now) {
            self.cluster.observe(now, Event::Disconnected { supervisor });
        }
        if let Some(command) = client.pending().filter(|_| etcd.leads(self.number)) {
            let decision = self.cluster.decide(now, &command);
            if let Ok(Some(change)) = &decision {
                self.store(env, now, etcd, change.clone())?;
            }
            // An answer that is lost makes the client ask again.
            if !env.fault(4) {
                client.answer(decision.is_ok());
            }
        }
        for _ in 0..4 {
            let Some((change, _)) = self.cluster.reconcile(now) else { break };
            self.store(env, now, etcd, change)?;
        }
        Some(())
    }

    fn store(&mut self, env: &mut Env, now: u64, etcd: &mut Etcd, change: Change) -> Option<()> {
        if !env.fault(25) {
            return etcd
                .write(self.number, &change)
                .then(|| self.cluster.observe(now, Event::Stored(change)));
        }
        etcd.late.push((env.now + env.rng.u64(..8_000), self.number, change.clone()));
        let Change::Positions { topology_id, .. } = change else { return None };
        self.cluster.put_positions_off(now, &topology_id);
        Some(())
    }
}
