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
pub struct Vacancy {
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

impl Vacancy {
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
pub struct Vacancies(pub Vec<Vacancy>);

impl Vacancies {
    pub fn position(&self, slot: &Slot) -> Option<usize> {
        self.0.binary_search_by(|vacancy| vacancy.supervisor.cmp(&slot.supervisor)).ok()
    }

    fn of(&mut self, slot: &Slot) -> Option<&mut Vacancy> {
        self.position(slot).map(|at| &mut self.0[at])
    }

    /// Counts a share that runs in `slot`, in its own worker or as a guest.
    pub fn reserve(&mut self, share: &Share, slot: &Slot) {
        if let Some(vacancy) = self.of(slot) {
            vacancy.reserved = vacancy.reserved + share.needs;
            share.home.own().map(|slot| vacancy.free_ports.remove(&slot.port));
        }
    }

    pub fn release(&mut self, share: &Share, slot: &Slot) {
        if let Some(vacancy) = self.of(slot) {
            vacancy.reserved = vacancy.reserved - share.needs;
            vacancy.free_ports.extend(share.home.own().map(|slot| slot.port));
        }
    }

    /// Keeps as free only what is also free in `other`.
    pub fn narrow_to(&mut self, other: &Self) {
        for (vacancy, other) in self.0.iter_mut().zip(&other.0) {
            vacancy.free_ports.retain(|port| other.free_ports.contains(port));
            vacancy.reserved = vacancy.reserved + (other.reserved - vacancy.reserved);
        }
    }
}
