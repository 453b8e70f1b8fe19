//! DRPC: hands each call to a task of the spout that serves its function, and waits for the reply.
//!
//! Tasks dial every nimbus, and the assignments say who serves what. So a standby takes calls as the
//! leader does, and neither needs etcd to.

mod grpc;
mod http;
mod line;

pub use http::routes;

use crate::access::confined_user;
use line::Line;
use pampero_proto::net::Caller;
use pampero_store::{Assignment, Mirror, topology_name};
use pampero_topology::{Function, Mode, Reply, Trouble, limits, unknown};
use parking_lot::Mutex;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

/// A call may come just after a submit or an activate, before the mirror has heard of that.
const MIRROR_LAG: Duration = Duration::from_millis(500);
const NOT_TAKEN_WAIT: Duration = Duration::from_millis(20);

pub struct Exchange {
    assignments: Mirror<Assignment>,
    /// It also changes when one opens or closes.
    lines: watch::Sender<Vec<Arc<Line>>>,
    load: Mutex<Load>,
    stopping: CancellationToken,
}

/// The calls that are unanswered.
#[derive(Default)]
struct Load {
    by_function: HashMap<String, u32>,
    bytes: usize,
}

/// One call's part of the load.
struct Place<'a> {
    load: &'a Mutex<Load>,
    function: &'a str,
    bytes: usize,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut load = self.load.lock();
        load.bytes -= self.bytes;
        load.by_function.get_mut(self.function).into_iter().for_each(|calls| *calls -= 1);
        load.by_function.retain(|_, calls| *calls > 0);
    }
}

type Assignments = Option<BTreeMap<String, Assignment>>;

fn server_of<'a>(all: &'a Assignments, name: &str) -> Option<(&'a Assignment, &'a Function)> {
    all.as_ref()?
        .values()
        .find_map(|it| Some((it, it.functions.iter().find(|function| function.name == name)?)))
}

fn unavailable(why: impl ToString) -> Reply {
    Trouble::Unavailable.because(why)
}

fn too_large() -> Reply {
    Trouble::TooLarge
        .because(format!("the arguments are larger than the limit of {} MiB", limits::ARGS_BYTES >> 20))
}

impl Exchange {
    pub fn new(assignments: Mirror<Assignment>, stopping: CancellationToken) -> Arc<Self> {
        Arc::new(Self { assignments, lines: watch::Sender::default(), load: Mutex::default(), stopping })
    }

    async fn call(&self, caller: &Caller, name: &str, args: &str) -> Reply {
        match self.stopping.run_until_cancelled(self.try_call(caller, name, args)).await {
            Some(Ok(reply) | Err(reply)) => reply,
            None => unavailable("this nimbus is stopping"),
        }
    }

    async fn try_call(&self, caller: &Caller, name: &str, args: &str) -> Result<Reply, Reply> {
        if args.len() > limits::ARGS_BYTES {
            return Err(too_large());
        }
        let (topology_id, function) = self.find(caller, name).await?;
        let _place = self.enter(&function, args.len())?;
        let (patience, topology) = (function.patience(), topology_name(&topology_id));
        let deadline = Instant::now() + patience;
        let late =
            |why: String| Trouble::TimedOut.because(format!("`{name}` timed out after {patience:?}: {why}"));
        loop {
            let line = timeout_at(deadline, self.open_line(&topology_id, name)).await.map_err(|_| {
                late(format!("no task was there to take the call; see `pampero describe {topology}`"))
            })??;
            match timeout_at(deadline, line.ask(args, deadline)).await {
                Ok(Reply::Trouble(Trouble::NotTaken, _)) => sleep(NOT_TAKEN_WAIT).await,
                Ok(Reply::Trouble(Trouble::TimedOut, _)) | Err(_) => {
                    return Err(late("its bolts are slow, or no result reached a `return` bolt".to_owned()));
                }
                Ok(reply) => return Ok(reply),
            }
        }
    }

    /// The function, and the id of its topology.
    async fn find(&self, caller: &Caller, name: &str) -> Result<(String, Function), Reply> {
        let mut assignments = self.assignments.clone();
        let is_served =
            |all: &Assignments| server_of(all, name).is_some_and(|(it, _)| it.mode != Mode::Inactive);
        timeout(MIRROR_LAG, assignments.wait_for(is_served)).await.ok();
        let all = assignments.borrow();
        let Some((assignment, function)) = server_of(&all, name) else {
            let all = all.as_ref().ok_or_else(|| unavailable("this nimbus has not read etcd yet"))?;
            let known = all.values().flat_map(|it| &it.functions).map(|it| &it.name);
            let name = &name[..name.floor_char_boundary(limits::NAME_CHARS + 1)];
            return Err(Trouble::UnknownFunction.because(unknown("function", name, known)));
        };
        if function.private
            && confined_user(caller).is_some_and(|user| assignment.owner.as_deref() != Some(user))
        {
            crate::access::audit_call(caller, topology_name(&assignment.topology_id), name);
            let why = format!("permission denied: `{name}` is private to its topology's owner");
            return Err(Trouble::Forbidden.because(why));
        }
        Ok((assignment.topology_id.clone(), function.clone()))
    }

    fn enter<'a>(
        &'a self,
        Function { name, queue, .. }: &'a Function,
        bytes: usize,
    ) -> Result<Place<'a>, Reply> {
        let mut load = self.load.lock();
        if load.by_function.get(name).is_some_and(|calls| calls >= queue) {
            return Err(unavailable(format!(
                "the queue of `{name}` is full, at {queue}; the call was not taken"
            )));
        } else if load.bytes + bytes > limits::CALL_BYTES_IN_ALL {
            let most = limits::CALL_BYTES_IN_ALL >> 20;
            return Err(unavailable(format!("{most} MiB of calls are waiting; this one was not taken")));
        }
        load.bytes += bytes;
        *load.by_function.entry(name.clone()).or_default() += 1;
        Ok(Place { load: &self.load, function: name, bytes })
    }

    /// Waits while the topology starts, recovers or moves.
    async fn open_line(&self, topology_id: &str, name: &str) -> Result<Arc<Line>, Reply> {
        let (mut assignments, mut lines) = (self.assignments.clone(), self.lines.subscribe());
        loop {
            let idlest = {
                let (all, topology) = (assignments.borrow_and_update(), topology_name(topology_id));
                let (assignment, _) =
                    server_of(&all, name).filter(|(it, _)| it.topology_id == topology_id).ok_or_else(
                        || unavailable(format!("`{topology}` has been killed, or no longer serves `{name}`")),
                    )?;
                if assignment.mode == Mode::Inactive {
                    return Err(unavailable(format!("`{topology}` is inactive; see `pampero activate`")));
                }
                let lines = lines.borrow_and_update();
                lines
                    .iter()
                    .filter(|line| line.serves(assignment, name))
                    .min_by_key(|line| line.load())
                    .cloned()
            };
            if let Some(line) = idlest {
                return Ok(line);
            }
            tokio::select! {
                Ok(()) = assignments.changed() => {}
                _ = lines.changed() => {}
            }
        }
    }
}
