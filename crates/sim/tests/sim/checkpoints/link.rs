//! One end of a link between two workers. A stream keeps its order, and once broken loses all that follows.

use super::chaos::{Chaos, Fault};
use super::seat::Letter;
use pampero_runtime::checkpoint::protocol::Control;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

pub enum Message {
    Letter(Letter),
    Control(Control),
}

#[derive(Default)]
struct Stream {
    /// What is on its way to each end.
    pipes: [RefCell<VecDeque<Message>>; 2],
    is_broken: Cell<bool>,
}

pub struct End {
    stream: Rc<Stream>,
    side: usize,
}

impl End {
    pub fn pair() -> [Self; 2] {
        let stream = Rc::<Stream>::default();
        [0, 1].map(|side| Self { stream: stream.clone(), side })
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.stream.is_broken.set(true);
    }
}

#[derive(Default)]
pub struct Link {
    /// It waits here while there is no stream.
    pub outgoing: Vec<Message>,
    pub end: Option<End>,
}

impl Link {
    /// False if there was no stream.
    pub fn close(&mut self) -> bool {
        self.end.take().inspect(|_| self.outgoing.clear()).is_some()
    }

    /// What has arrived, or `None` when this end notices that the stream is broken.
    pub fn exchange(&mut self, chaos: &mut Chaos) -> Option<Vec<Message>> {
        let Some(End { stream, side }) = &self.end else { return Some(Vec::new()) };
        if !stream.is_broken.get() && chaos.strikes(Fault::LinkBreaks, 600) {
            stream.is_broken.set(true);
        }
        if !stream.is_broken.get() {
            stream.pipes[1 - side].borrow_mut().extend(self.outgoing.drain(..));
        } else if chaos.env.one_in(8) {
            return None;
        }
        let mut incoming = stream.pipes[*side].borrow_mut();
        let arrived = incoming.len().min(chaos.env.rng.usize(..8));
        Some(incoming.drain(..arrived).collect())
    }
}
