use super::batch::{Anchor, root_and_edge};
use super::message::{Ack, Letter, Message, Rejection};
use crate::api::tuple::sealed::Lineage;
use crate::exec::ledger::spout_of;
use crate::exec::shared::Shared;
use pampero_topology::TaskId;
use std::sync::Arc;

/// Keeps one message well under what a link accepts.
const MOST_PER_MESSAGE: usize = 8192;

/// Gathers a bolt task's acks and fails, and sends them in batches to the spouts' tasks.
pub struct Acker {
    shared: Arc<Shared>,
    task: TaskId,
    /// Neighbouring tuples often share a tree, and then their acks fold into one. Root 0 is none.
    latest: Ack,
    /// Those before it that are for the same spout.
    run: Vec<Ack>,
    by_spout: foldhash::HashMap<TaskId, Vec<Ack>>,
    /// Roots that have failed for one reason.
    fails: Vec<u64>,
    rejection: Option<Rejection>,
}

impl Acker {
    pub fn new(shared: Arc<Shared>, task: TaskId) -> Self {
        Self {
            shared,
            task,
            latest: Ack { root: 0, edges: 0 },
            run: Vec::new(),
            by_spout: Default::default(),
            fails: Vec::new(),
            rejection: None,
        }
    }

    #[inline(always)]
    pub fn ack(&mut self, input: Lineage<'_>) {
        match input.anchors {
            [only] => self.fold(only, input.children.get()),
            [] => {}
            several => self.fold_all(several, input.children.get()),
        }
    }

    #[inline(never)]
    fn fold_all(&mut self, anchors: &[Anchor], children: u64) {
        anchors.iter().for_each(|anchor| self.fold(anchor, children));
    }

    #[inline(always)]
    fn fold(&mut self, anchor: &Anchor, children: u64) {
        let (root, edge) = root_and_edge(anchor);
        if root != self.latest.root {
            self.begin(root);
        }
        self.latest.edges ^= edge ^ children;
    }

    #[inline(always)]
    fn begin(&mut self, root: u64) {
        let done = std::mem::replace(&mut self.latest, Ack { root, edges: 0 });
        self.run.push(done);
        if spout_of(root) != spout_of(done.root) {
            self.end_run(spout_of(done.root));
        }
    }

    #[inline(never)]
    fn end_run(&mut self, spout: TaskId) {
        match spout {
            0 => self.run.clear(),
            _ => self.by_spout.entry(spout).or_default().append(&mut self.run),
        }
    }

    /// With no `error` the tuple is not to blame.
    pub fn fail(&mut self, anchors: &[Anchor], error: Option<&str>) {
        if self.rejection.as_ref().map(|last| last.error.as_str()) != error {
            self.send_fails();
            self.rejection = error.map(|error| Rejection { by: self.task, error: error.to_owned() });
        }
        self.fails.extend(anchors.iter().map(|anchor| root_and_edge(anchor).0));
    }

    /// For a tuple that is set aside: its other trees go on, but an answer without it would be wrong.
    pub fn fail_requests(&mut self, anchors: &[Anchor], error: &str) {
        let is_request = |anchor: &&Anchor| self.shared.serves_a_function(spout_of(root_and_edge(anchor).0));
        let requests = Vec::from_iter(anchors.iter().filter(is_request).copied());
        if !requests.is_empty() {
            self.fail(&requests, Some(error));
        }
    }

    /// Goes at once, since the bolt is probably in the middle of a long call.
    pub fn reset_timeout(&self, anchors: &[Anchor]) {
        let mut roots = anchors.iter().map(|anchor| root_and_edge(anchor).0).collect();
        send(&self.shared, &mut roots, |to, roots| Message::ResetTimeouts { to, roots });
        self.shared.post.dispatch();
        self.shared.pulse_of(self.task).into_iter().for_each(|pulse| pulse.enter(self.task));
    }

    fn send_fails(&mut self) {
        let wrap = |to, roots| Message::Fails { to, roots, rejection: self.rejection.clone() };
        send(&self.shared, &mut self.fails, wrap);
    }

    pub fn flush(&mut self) {
        self.begin(0);
        self.run.clear();
        self.send_fails();
        for (to, mut acks) in self.by_spout.drain() {
            while acks.len() > MOST_PER_MESSAGE {
                self.shared
                    .post
                    .send(Message::Acks { to, acks: acks.split_off(acks.len() - MOST_PER_MESSAGE) });
            }
            self.shared.post.send(Message::Acks { to, acks });
        }
    }
}

fn send(shared: &Shared, roots: &mut Vec<u64>, wrap: impl Fn(TaskId, Vec<u64>) -> Letter) {
    roots.sort_by_key(|&root| spout_of(root));
    for run in
        roots.chunk_by(|&a, &b| spout_of(a) == spout_of(b)).flat_map(|run| run.chunks(MOST_PER_MESSAGE))
    {
        shared.post.send(wrap(spout_of(run[0]), run.to_vec()));
    }
    roots.clear();
}
