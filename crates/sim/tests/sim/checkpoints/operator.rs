//! Stands for nimbus and its users: drains, savepoints and new versions on trial.

use super::chaos::{Fault, Feat};
use super::worker::Worker;
use super::world::Outside;
use pampero_topology::status::Stage;
use pampero_topology::{Mode, Wishes};
use std::rc::Rc;

#[derive(Clone)]
pub struct Orders {
    pub epochs: Vec<u64>,
    pub mode: Mode,
    pub wishes: Wishes,
}

/// The least stage among the workers, once all have heard the orders.
pub fn stage_of(workers: &[Worker], orders: &Rc<Orders>) -> Stage {
    let stage =
        |worker: &Worker| if Rc::ptr_eq(&worker.orders, orders) { worker.stage() } else { Stage::Opening };
    workers.iter().map(stage).min().unwrap()
}

/// Only a fault cuts a drain or a savepoint short, so one that hangs keeps the run from ending.
pub fn next_orders(orders: &Rc<Orders>, workers: &[Worker], outside: &mut Outside) -> Option<Orders> {
    let (Outside { chaos, audit, drains_one_in, .. }, stage) = (outside, stage_of(workers, orders));
    let with = |mode, wishes| Some(Orders { epochs: orders.epochs.clone(), mode, wishes });
    let savepoint = |now: u64| Some(format!("savepoint-{now}"));
    let status = workers[0].clerk.office.as_ref()?.coordinator.status();
    let is_saved = orders.wishes.savepoint.as_ref() == Some(&status.savepoint);
    if stage >= Stage::Drained {
        audit.all_claimed(stage);
    }
    match orders.mode {
        _ if orders.wishes.on_trial => {
            is_saved.then(|| chaos.note(Feat::TrialEnded))?;
            with(Mode::Active, Wishes::default())
        }
        mode if is_saved => with(mode, Wishes::default()),
        mode if orders.wishes.savepoint.is_none() && chaos.env.fault(200) => {
            with(mode, Wishes { savepoint: savepoint(chaos.env.now), on_trial: false })
        }
        Mode::Draining if stage >= Stage::Drained => {
            chaos.note(Feat::Drained);
            if !chaos.env.fault(3) {
                return with(Mode::Active, orders.wishes.clone());
            }
            let epochs = orders.epochs.iter().map(|epoch| epoch + 1).collect();
            let wishes = Wishes { savepoint: savepoint(chaos.env.now), on_trial: true };
            Some(Orders { epochs, mode: Mode::Draining, wishes })
        }
        Mode::Draining if chaos.strikes(Fault::DrainAbandoned, 20) => {
            with(Mode::Active, orders.wishes.clone())
        }
        Mode::Active if chaos.env.fault(*drains_one_in) => with(Mode::Draining, orders.wishes.clone()),
        _ => None,
    }
}
