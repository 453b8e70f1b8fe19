//! Chooses slots for workers. Its goals, in order: spread a topology over hosts, then over
//! supervisors, then fill the emptiest supervisor first.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

/// One supervisor's free slots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Vacancies {
    pub supervisor: String,
    pub host: String,
    pub ports: VecDeque<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    pub supervisor: String,
    pub host: String,
    pub port: u16,
}

/// Up to `count` slots for a topology whose other workers are in `held`.
pub fn choose(mut vacancies: Vec<Vacancies>, held: &[Slot], count: usize) -> Vec<Slot> {
    let (mut by_host, mut by_supervisor) = (HashMap::<String, usize>::new(), HashMap::<String, usize>::new());
    let mut slots = held.to_vec();
    for next in 0..held.len() + count {
        if next == slots.len() {
            let crowding = |it: &&mut Vacancies| {
                (
                    by_host.get(&it.host).copied(),
                    by_supervisor.get(&it.supervisor).copied(),
                    Reverse(it.ports.len()),
                )
            };
            let Some(best) = vacancies.iter_mut().filter(|it| !it.ports.is_empty()).min_by_key(crowding)
            else {
                break;
            };
            slots.extend(best.ports.pop_front().map(|port| Slot {
                supervisor: best.supervisor.clone(),
                host: best.host.clone(),
                port,
            }));
        }
        *by_host.entry(slots[next].host.clone()).or_default() += 1;
        *by_supervisor.entry(slots[next].supervisor.clone()).or_default() += 1;
    }
    slots.split_off(held.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(held: &[Slot], count: usize) -> Vec<u16> {
        let vacancies = [("a1", "a", vec![1, 2, 3]), ("a2", "a", vec![4, 5]), ("b1", "b", vec![6])];
        let vacancies = vacancies.map(|(supervisor, host, ports)| Vacancies {
            supervisor: supervisor.into(),
            host: host.into(),
            ports: ports.into(),
        });
        choose(vacancies.to_vec(), held, count).iter().map(|slot| slot.port).collect()
    }

    #[test]
    fn workers_spread_over_hosts_then_supervisors() {
        assert_eq!(ports(&[], 9), [1, 6, 4, 2, 5, 3]);
    }

    #[test]
    fn a_moved_worker_avoids_its_peers() {
        assert_eq!(ports(&[Slot { supervisor: "a1".into(), host: "a".into(), port: 9 }], 1), [6]);
    }
}
