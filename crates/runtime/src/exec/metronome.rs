use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

/// A task's turn lasts at most this long, plus one call.
pub const PERIOD: Duration = Duration::from_millis(5);

/// Tells tasks that time has passed without their reading the clock for each tuple. Its thread
/// sleeps while no turn begins.
#[derive(Default)]
pub struct Metronome {
    beat: Arc<Beat>,
    thread: OnceLock<Thread>,
}

/// Every executor reads this for every tuple, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
struct Beat {
    count: AtomicU32,
    wanted: AtomicBool,
    stopped: AtomicBool,
}

/// The time allowed for one turn.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    count: &'a AtomicU32,
    began: u32,
}

impl Slice<'_> {
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.count.load(Ordering::Relaxed) != self.began
    }
}

impl Metronome {
    pub fn start(&self) -> std::io::Result<()> {
        let beat = self.beat.clone();
        let thread = thread::Builder::new().name("metronome".into()).spawn(move || {
            while !beat.stopped.load(Ordering::SeqCst) {
                if beat.wanted.swap(false, Ordering::SeqCst) {
                    thread::sleep(PERIOD);
                    beat.count.fetch_add(1, Ordering::SeqCst);
                } else {
                    thread::park();
                }
            }
        })?;
        self.thread.get_or_init(|| thread.thread().clone());
        Ok(())
    }

    pub fn slice(&self) -> Slice<'_> {
        // Reading the count before asking ensures that a beat follows.
        let slice = Slice { count: &self.beat.count, began: self.beat.count.load(Ordering::SeqCst) };
        if !self.beat.wanted.load(Ordering::SeqCst) {
            self.beat.wanted.store(true, Ordering::SeqCst);
            self.thread.get().into_iter().for_each(Thread::unpark);
        }
        slice
    }
}

impl Drop for Metronome {
    fn drop(&mut self) {
        self.beat.stopped.store(true, Ordering::SeqCst);
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}
