//! The engine's side of DRPC: how calls reach a spout's task, and results get back to it.
//!
//! A request is the root of a tuple tree under every guarantee. Its results travel to its task on the
//! lane that acks take, each ahead of its own ack. So when the tree is complete, they are all in.

use crate::flow::message::Message;
use crate::flow::router::within_limits;
use crate::state::key::Key;
use crate::{BasicOutput, Context, Result, Waker};
use anyhow::ensure;
use pampero_topology::{Function, Reply, TaskId, ToValue, Trouble, ValueRef, limits};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

/// What a spout that serves a function hears of a request, before its ack or fail.
pub enum News<'a> {
    /// With its size.
    Result(ValueRef<'a>, usize),
    Rejected {
        bolt: &'a str,
        error: &'a str,
    },
}

pub struct Request {
    pub args: String,
    pub deadline: Instant,
    pub caller: Caller,
}

/// The way back. It is used once, at the latest when it is dropped.
pub struct Caller(Option<Box<dyn FnOnce(Reply) + Send>>);

impl Caller {
    pub fn new(send: impl FnOnce(Reply) + Send + 'static) -> Self {
        Self(Some(Box::new(send)))
    }

    pub fn tell(mut self, reply: Reply) {
        self.0.take().into_iter().zip([reply]).for_each(|(send, reply)| send(reply));
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        if let Some(send) = self.0.take() {
            send(Trouble::Unavailable.because("the topology stopped or rolled back before it had answered"));
        }
    }
}

/// Where requests wait for one task.
pub struct Wicket {
    pub function: Function,
    /// The waker is there while the task takes requests.
    state: Mutex<(Option<Waker>, VecDeque<Request>)>,
}

impl Wicket {
    pub(crate) fn new(function: Function) -> Self {
        Self { function, state: Mutex::default() }
    }

    /// `None` unless the task's spout serves a function.
    pub fn of(context: &Context) -> Option<Arc<Self>> {
        context.shared.wickets.get(&context.task).cloned()
    }

    pub fn is_open(&self) -> bool {
        self.state.lock().0.is_some()
    }

    pub fn open(&self, context: &Context) {
        self.state.lock().0 = Some(context.waker());
        (context.shared.changed)();
    }

    /// Gives back the requests that are waiting.
    pub fn close(&self, context: &Context) {
        let (_, waiting) = std::mem::take(&mut *self.state.lock());
        (context.shared.changed)();
        waiting.into_iter().for_each(|request| request.caller.tell(Trouble::NotTaken.because("")));
    }

    pub fn offer(&self, request: Request) {
        let (waker, waiting) = &mut *self.state.lock();
        let now = Instant::now();
        while let Some(late) =
            waiting.front().is_some_and(|it| it.deadline <= now).then(|| waiting.pop_front())
        {
            late.into_iter().for_each(|late| late.caller.tell(Trouble::TimedOut.because("")));
        }
        match waker.as_ref().filter(|_| waiting.len() < self.function.queue as usize) {
            Some(waker) => {
                waiting.push_back(request);
                waker.wake();
            }
            None => request.caller.tell(Trouble::NotTaken.because("")),
        }
    }

    pub fn take(&self) -> Option<Request> {
        self.state.lock().1.pop_front()
    }
}

/// Sends one result of a request to the task that emitted it.
pub fn send_result(out: &mut BasicOutput<'_>, to: TaskId, request: u64, value: impl ToValue) -> Result<()> {
    let (shared, values) = (&out.context().shared, [value]);
    ensure!(shared.serves_a_function(to), "the return-info is not that of a `drpc` spout of this topology");
    ensure!(
        within_limits(&values),
        "the result is past the limit of {} MiB, or of {} levels",
        limits::TUPLE_BYTES >> 20,
        limits::NESTING
    );
    ensure!(
        shared.post.results_waiting_for(to) < limits::CALL_BYTES_IN_ALL,
        "{} MiB of results are waiting for the network, which is the limit",
        limits::CALL_BYTES_IN_ALL >> 20
    );
    shared.post.send(Message::Result { to, request, value: Key::of_row(&values).bytes().to_vec() });
    Ok(())
}
