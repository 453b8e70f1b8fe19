//! The stream to one task that serves a function.

use pampero_proto::v1::{Offer, TaskCall, TaskReply};
use pampero_store::Assignment;
use pampero_topology::{Reply, Trouble};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

/// Numbers the calls on all lines, so that it also tells which was used longest ago.
static LAST_ID: AtomicU64 = AtomicU64::new(0);

pub struct Line {
    offer: Offer,
    calls: mpsc::Sender<TaskCall>,
    is_open: AtomicBool,
    last_id: AtomicU64,
    /// `None` once the stream has broken.
    asked: Mutex<Option<HashMap<u64, oneshot::Sender<Reply>>>>,
}

/// Forgets a call whose caller has gone.
struct Asked<'a>(&'a Line, u64);

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        self.0.take(self.1);
    }
}

impl Line {
    pub fn new(offer: Offer, calls: mpsc::Sender<TaskCall>) -> Self {
        let asked = Mutex::new(Some(HashMap::new()));
        Self { offer, calls, is_open: AtomicBool::new(false), last_id: AtomicU64::new(0), asked }
    }

    pub fn serves(&self, assignment: &Assignment, name: &str) -> bool {
        let Offer { topology_id, function, share, epoch } = &self.offer;
        self.is_open.load(Ordering::Relaxed)
            && (function.as_str(), topology_id) == (name, &assignment.topology_id)
            && assignment.shares.get(*share as usize).is_some_and(|placed| placed.epoch == *epoch)
    }

    /// The least is the best for the next call.
    pub fn load(&self) -> (usize, u64) {
        (self.asked.lock().as_ref().map_or(usize::MAX, HashMap::len), self.last_id.load(Ordering::Relaxed))
    }

    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Ordering::Relaxed);
    }

    pub async fn ask(&self, args: &str, deadline: Instant) -> Reply {
        let (id, (sender, reply)) = (LAST_ID.fetch_add(1, Ordering::Relaxed) + 1, oneshot::channel());
        self.last_id.store(id, Ordering::Relaxed);
        let asked = self.asked.lock().as_mut().map(|asked| asked.insert(id, sender)).map(|_| Asked(self, id));
        let (Some(_), Ok(room)) = (&asked, self.calls.reserve().await) else {
            return Trouble::NotTaken.because("");
        };
        let patience_ms = deadline.saturating_duration_since(Instant::now()).as_millis() as u64 + 1;
        room.send(TaskCall { id, args: args.to_owned(), patience_ms });
        reply
            .await
            .unwrap_or_else(|_| Trouble::Unavailable.because("its worker was lost before it had answered"))
    }

    fn take(&self, id: u64) -> Option<oneshot::Sender<Reply>> {
        self.asked.lock().as_mut()?.remove(&id)
    }

    pub fn hear(&self, TaskReply { id, reply }: TaskReply) {
        if let Some(caller) = self.take(id) {
            caller.send(reply.unwrap_or_default().into()).ok();
        }
    }

    /// Fails the calls that it has.
    pub fn hang_up(&self) {
        *self.asked.lock() = None;
    }
}
