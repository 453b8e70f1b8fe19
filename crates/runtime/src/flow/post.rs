use super::link::Link;
use super::mailbox::{Event, LinkLoss, Mailbox};
use super::message::Letter;
use pampero_topology::TaskId;
use parking_lot::Mutex;
use std::cell::Cell;

thread_local! {
    static GATHERS: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Thread(usize),
    Share(usize),
}

/// Carries a message to any task: to its thread's mailbox, or to the link to its share.
pub struct Post {
    /// By task id, less one.
    addresses: Vec<Address>,
    pub mailboxes: Vec<Mailbox>,
    /// By share; `None` for this one.
    pub links: Vec<Option<Link>>,
    link_losses: Mutex<u64>,
}

impl Post {
    pub fn new(addresses: Vec<Address>, threads: usize, links: Vec<Option<Link>>) -> Self {
        let mailboxes = (0..threads).map(|_| Mailbox::default()).collect();
        Self { addresses, mailboxes, links, link_losses: Mutex::new(0) }
    }

    fn address(&self, task: TaskId) -> Option<Address> {
        self.addresses.get((task as usize).checked_sub(1)?).copied()
    }

    /// The thread that runs `task`, if it is local.
    pub fn thread_of(&self, task: TaskId) -> Option<usize> {
        match self.address(task)? {
            Address::Thread(thread) => Some(thread),
            Address::Share(_) => None,
        }
    }

    fn mailbox(&self, task: TaskId) -> Option<&Mailbox> {
        self.mailboxes.get(self.thread_of(task)?)
    }

    pub fn is_local(&self, task: TaskId) -> bool {
        self.mailbox(task).is_some()
    }

    /// The other share that runs `task`, if it is not local.
    pub fn share_of(&self, task: TaskId) -> Option<usize> {
        match self.address(task)? {
            Address::Share(share) => Some(share),
            Address::Thread(_) => None,
        }
    }

    pub fn send(&self, letter: Letter) {
        let Some(to) = letter.recipient() else { return };
        match self.share_of(to).and_then(|share| self.links[share].as_ref()) {
            Some(link) => {
                link.push(letter);
                if !GATHERS.get() {
                    link.dispatch();
                }
            }
            None => self.tell(to, Event::Letter(letter)),
        }
    }

    pub fn results_waiting_for(&self, task: TaskId) -> usize {
        self.share_of(task).and_then(|share| self.links[share].as_ref()).map_or(0, Link::result_bytes)
    }

    /// From now on, what this thread sends to other shares waits for [`dispatch`](Self::dispatch).
    /// Waking the transport costs two switches of context and a system call in each share.
    pub fn gather_on_this_thread(&self) {
        GATHERS.set(true);
    }

    pub fn dispatch(&self) {
        self.links.iter().flatten().for_each(Link::dispatch);
    }

    pub fn tell(&self, task: TaskId, event: Event) {
        if let Some(mailbox) = self.mailbox(task) {
            mailbox.push(event);
        }
    }

    pub fn tell_all(&self, event: impl Fn() -> Event) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.push(event()));
    }

    pub fn await_credit(&self, task: TaskId, last_link_loss: u64) -> Vec<Event> {
        self.mailbox(task)
            .map_or_else(|| vec![Event::Stop], |mailbox| mailbox.await_credit(task, last_link_loss))
    }

    /// Restarts the channels to `share`, then fails the trees here and on every other share.
    /// In that order, no replay is written to a channel that is about to be restarted.
    pub fn link_lost(&self, share: usize) {
        let mut losses = self.link_losses.lock();
        *losses += 1;
        let loss = LinkLoss { share, serial: *losses };
        self.tell_all(|| Event::LinkLost(loss));
        self.tell_all(|| Event::TreesLost);
        // `share` hears of it too, on the next link. It may have given this one up earlier, and sent
        // its replays by way of a third share, whose acks were then lost here.
        self.links.iter().flatten().for_each(|link| link.push(Letter::PeerLost));
        self.dispatch();
    }
}
