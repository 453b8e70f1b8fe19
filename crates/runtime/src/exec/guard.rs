//! Turns a panic in a user's code into an error.

use crate::{Error, Result};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static QUIET: Cell<bool> = const { Cell::new(false) };
    static LOCATION: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps this thread's panics off stderr, where one for each tuple would drown the log. They are
/// logged as errors instead, at a bounded rate and with their location.
pub fn capture_panics_on_this_thread() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| match QUIET.get() {
            true => LOCATION.set(info.location().map(ToString::to_string)),
            false => usual(info),
        }));
    });
    QUIET.set(true);
}

#[inline(always)]
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| Err(describe(&*payload)))
}

/// Runs one of the engine's threads. One that stopped in silence would hang the topology, while a dead
/// worker is restarted.
pub fn or_abort(work: impl FnOnce()) {
    if let Err(bug) = panic::catch_unwind(AssertUnwindSafe(work)) {
        tracing::error!("a thread stopped because of a bug in Pampero: {}", describe(&*bug));
        std::process::abort();
    }
}

#[cold]
fn describe(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    let location = LOCATION.take().map(|location| format!(" at {location}")).unwrap_or_default();
    Panicked(format!("{location}: {text}")).into()
}

#[derive(Debug, thiserror::Error)]
#[error("panicked{0}")]
pub struct Panicked(String);
