//! What each supervisor offers: its free slots and resources.

use pampero_store::{Share, Slot};
use pampero_topology::Resources;
use std::collections::BTreeSet;

/// What a supervisor may be given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Welcome {
    /// Its workers are to leave.
    Drained,
    /// It is not reporting, so it keeps what it has and gets no more.
    Closed,
    /// It has only just connected, so it gets only what has nowhere else to run.
    Fresh,
    Open,
}

#[derive(Debug, Clone)]
pub struct Offer {
    pub supervisor: String,
    pub host: String,
    pub welcome: Welcome,
    /// Whether workers have kept failing there, and not elsewhere.
    pub avoided: bool,
    pub free_ports: BTreeSet<u16>,
    /// Where any worker has kept crashing, perhaps because another process holds the port.
    pub suspect_ports: BTreeSet<u16>,
    pub capacity: Resources,
    pub reserved: Resources,
}

impl Offer {
    pub fn has_room(&self, needs: Resources) -> bool {
        needs.fits_in(self.capacity - self.reserved)
    }

    pub fn sound_port(&self) -> Option<u16> {
        self.free_ports.difference(&self.suspect_ports).next().copied()
    }

    pub fn has_slot(&self, needs: Resources) -> bool {
        !self.free_ports.is_empty() && self.has_room(needs)
    }
}

/// In the order of their supervisors' ids.
#[derive(Debug, Clone)]
pub struct Offers(pub Vec<Offer>);

impl Offers {
    pub fn position(&self, slot: &Slot) -> Option<usize> {
        self.0.binary_search_by(|offer| offer.supervisor.cmp(&slot.supervisor)).ok()
    }

    fn of(&mut self, slot: &Slot) -> Option<&mut Offer> {
        self.position(slot).map(|at| &mut self.0[at])
    }

    /// Counts a share that runs in `slot`, in its own worker or as a guest.
    pub fn reserve(&mut self, share: &Share, slot: &Slot) {
        if let Some(offer) = self.of(slot) {
            offer.reserved = offer.reserved + share.needs;
            share.home.own().map(|slot| offer.free_ports.remove(&slot.port));
        }
    }

    pub fn release(&mut self, share: &Share, slot: &Slot) {
        if let Some(offer) = self.of(slot) {
            offer.reserved = offer.reserved - share.needs;
            offer.free_ports.extend(share.home.own().map(|slot| slot.port));
        }
    }

    /// Keeps as free only what is also free in `other`.
    pub fn narrow_to(&mut self, other: &Self) {
        for (offer, other) in self.0.iter_mut().zip(&other.0) {
            offer.free_ports.retain(|port| other.free_ports.contains(port));
            offer.reserved = offer.reserved + (other.reserved - offer.reserved);
        }
    }
}
