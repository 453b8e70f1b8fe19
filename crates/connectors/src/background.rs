//! A task's own thread for I/O, which keeps its connections alive between calls.

use std::io;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// Dropping it ends whatever it runs.
pub struct Background {
    handle: Handle,
    _alive: oneshot::Sender<()>,
}

impl Background {
    pub fn start() -> io::Result<Self> {
        let (runtime, (alive, dropped)) =
            (Builder::new_current_thread().enable_all().build()?, oneshot::channel());
        let handle = runtime.handle().clone();
        std::thread::Builder::new().name("io".to_owned()).spawn(move || {
            runtime.block_on(dropped).ok();
            runtime.shutdown_background();
        })?;
        Ok(Self { handle, _alive: alive })
    }
}

impl std::ops::Deref for Background {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}
