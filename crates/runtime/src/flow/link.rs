//! The engine's side of its connections to other shares. A transport does the I/O.

use super::batch::Batch;
use super::mailbox::Event;
use super::message::{Letter, Message};
use crate::checkpoint::Note;
use crate::exec::shared::Shared;
use pampero_topology::Malformed;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// Credit bounds the tuples that wait for a link, but replays can go on producing acks. Past this
/// many messages those are dropped, and their trees time out.
const MOST_WAITING: usize = 16_384;

/// What is waiting to go to one other share, whether or not it is connected.
#[derive(Default)]
pub struct Link(Mutex<Outgoing>);

#[derive(Default)]
struct Outgoing {
    letters: VecDeque<Letter>,
    result_bytes: usize,
    waker: Option<Waker>,
    connections: u64,
    /// The connection that is allowed to take letters.
    current: Option<u64>,
}

impl Link {
    pub fn push(&self, letter: Letter) {
        let mut outgoing = self.0.lock();
        if letter.is_expendable() && outgoing.current.is_none() && outgoing.letters.len() >= MOST_WAITING {
            return;
        }
        outgoing.result_bytes += letter.result_bytes();
        outgoing.letters.push_back(letter);
    }

    /// Results need no credit, so their senders look here.
    pub fn result_bytes(&self) -> usize {
        self.0.lock().result_bytes
    }

    /// Has the transport send what was pushed.
    pub fn dispatch(&self) {
        let mut outgoing = self.0.lock();
        let waiting = !outgoing.letters.is_empty();
        if let Some(waker) = outgoing.waker.take_if(|_| waiting) {
            drop(outgoing);
            waker.wake();
        }
    }
}

/// An engine's links.
#[derive(Clone)]
pub struct Network(pub(crate) Arc<Shared>);

impl Network {
    /// Attaches a stream to the link to `share`. Any stream that was there counts as broken.
    /// `None` if the topology has no such other share.
    pub fn connect(&self, share: usize) -> Option<Connection> {
        let link = self.0.post.links.get(share)?.as_ref()?;
        let earlier = link.0.lock().current;
        if let Some(number) = earlier {
            Connection { shared: self.0.clone(), share, number }.close();
        }
        let mut outgoing = link.0.lock();
        outgoing.connections += 1;
        outgoing.current = Some(outgoing.connections);
        let number = outgoing.connections;
        drop(outgoing);
        self.0.tell_clerk(Note::Link { share, is_up: true });
        Some(Connection { shared: self.0.clone(), share, number })
    }
}

/// One stream to a peer. It never resumes: closing or dropping it counts as losing that share.
pub struct Connection {
    shared: Arc<Shared>,
    share: usize,
    number: u64,
}

impl Connection {
    fn outgoing(&self) -> Option<parking_lot::MutexGuard<'_, Outgoing>> {
        let outgoing = self.shared.post.links[self.share].as_ref()?.0.lock();
        (outgoing.current == Some(self.number)).then_some(outgoing)
    }

    /// The next messages to send, up to about `bytes` of them, or `None` once it is closed.
    pub fn poll_outgoing(&self, context: &Context<'_>, bytes: usize) -> Poll<Option<Vec<Message>>> {
        let Some(mut outgoing) = self.outgoing() else { return Poll::Ready(None) };
        let (mut messages, mut taken) = (Vec::new(), 0);
        while taken < bytes
            && let Some(letter) = outgoing.letters.pop_front()
        {
            outgoing.result_bytes -= letter.result_bytes();
            taken += 32
                + match &letter {
                    Message::Tuples { batch, .. } => batch.len(),
                    Message::Acks { acks, .. } => size_of_val(acks.as_slice()),
                    Message::ResetTimeouts { roots, .. } => size_of_val(roots.as_slice()),
                    Message::Fails { roots, rejection, .. } => {
                        size_of_val(roots.as_slice()) + rejection.as_ref().map_or(0, |it| it.error.len())
                    }
                    Message::Control(bytes) | Message::Result { value: bytes, .. } => bytes.len(),
                    _ => 0,
                };
            let Ok(message) = letter.convert(|batch| Ok::<_, Infallible>(batch.into_buffer()));
            messages.push(message);
        }
        if messages.is_empty() {
            outgoing.waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(Some(messages))
    }

    /// Checks a message from the peer, and hands it to its task without waiting. What comes on a
    /// closed connection is dropped.
    pub fn deliver(&self, message: Message) -> Result<(), Malformed> {
        let Shared { post, layout, .. } = &*self.shared;
        if self.outgoing().is_none() {
            return Ok(());
        }
        if let Message::Control(bytes) = &message {
            let control =
                serde_json::from_slice(bytes).map_err(|_| Malformed("a control message is unreadable"))?;
            self.shared.tell_clerk(Note::Control { share: self.share, control });
            return Ok(());
        }
        let Some(to) = message.recipient() else {
            post.tell_all(|| Event::TreesLost);
            return Ok(());
        };
        let from = message.sender().map(|(from, _)| from);
        if !post.is_local(to) || from.is_some_and(|from| post.share_of(from) != Some(self.share)) {
            return Err(Malformed("a message names a task that is placed elsewhere"));
        }
        let sender = from.and_then(|from| layout.component_of(from));
        let streams = sender.map_or(&[][..], |sender| &self.shared.graph().components[sender].streams);
        post.tell(to, Event::Letter(message.convert(|bytes| Batch::from_outside(bytes, streams))?));
        Ok(())
    }

    /// False if it was closed or replaced already.
    pub fn close(&self) -> bool {
        let Some(mut outgoing) = self.outgoing() else { return false };
        outgoing.current = None;
        outgoing.letters.clear();
        outgoing.result_bytes = 0;
        let waker = outgoing.waker.take();
        drop(outgoing);
        waker.into_iter().for_each(Waker::wake);
        match self.shared.graph().has_checkpoints() {
            true => {
                // A request that has lost a result must not complete before the rollback comes.
                self.shared.wickets.keys().for_each(|&task| self.shared.post.tell(task, Event::TreesLost));
                self.shared.tell_clerk(Note::Link { share: self.share, is_up: false })
            }
            false => self.shared.post.link_lost(self.share),
        }
        true
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::stubs::{Declared, Discard};
    use crate::{Placement, TopologyBuilder};

    #[test]
    fn a_peer_hears_on_its_next_link_that_the_last_was_lost() {
        let mut builder = TopologyBuilder::new("link");
        builder.spout("source", || Declared(vec![("default".into(), vec!["n".into()])]));
        builder.bolt("sink", || Discard).shuffle("source");
        let topology = builder.build().unwrap();
        let mut placement = Placement::alone(&topology);
        placement.shares = placement.shares[0].iter().map(|&executor| vec![executor]).collect();
        let network = Network(Shared::new(topology, &placement, Box::new(|| ())).unwrap());
        let first_words =
            || network.connect(1).unwrap().poll_outgoing(&Context::from_waker(Waker::noop()), 1000);
        assert_eq!(
            [first_words(), first_words()],
            [Poll::Pending, Poll::Ready(Some(vec![Message::PeerLost]))]
        );
    }
}
