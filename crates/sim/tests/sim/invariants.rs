use crate::client::SPOUT_TASKS;
use crate::host::{CAPACITY, HOSTS, PORTS, Process, input_length};
use crate::world::World;
use pampero_store::{Assignment, Home, Phase, Stored, topology_name};
use pampero_topology::status::Status;
use pampero_topology::{Mode, Resources};
use pampero_transport::{Peer, Refusal, Roster};
use std::collections::BTreeSet;

fn reserved(assignments: &[Assignment], host: &str) -> Resources {
    let here = |it: &Assignment, index| it.slot_of(index).is_some_and(|slot| slot.supervisor == host);
    assignments
        .iter()
        .flat_map(|it| (0..it.shares.len()).filter(move |&at| here(it, at)).map(|at| it.shares[at].needs))
        .sum()
}

pub fn after_a_write(before: Option<&Stored>, after: Option<&Stored>, all: &[Assignment]) {
    let mut slots = BTreeSet::new();
    for (_, _, slot) in all.iter().flat_map(Assignment::workers) {
        assert!(slots.insert((&slot.supervisor, slot.port)), "{slot:?} is assigned twice");
        assert!(reserved(all, &slot.supervisor).fits_in(CAPACITY), "{slot:?} is on an overbooked host");
    }
    let Some((record, new)) = after.and_then(|it| Some((&it.record, it.assignment.as_ref()?))) else {
        return;
    };
    let mut tasks =
        Vec::from_iter(new.shares.iter().flat_map(|share| &share.executors).flat_map(|it| it.ids()));
    tasks.sort_unstable();
    assert!(
        tasks.into_iter().eq(1..=record.components.iter().map(|it| it.tasks).sum()),
        "a task is not in just one share"
    );
    let old = before.and_then(|it| it.assignment.as_ref()).filter(|old| old.topology_id == new.topology_id);
    for (index, share) in new.shares.iter().enumerate() {
        assert!(share.home == Home::Nowhere || new.slot_of(index).is_some(), "a guest has no worker");
        let Some(old) = old else { continue };
        let stayed = old.shares.get(index) == Some(share) && old.slot_of(index) == new.slot_of(index);
        assert!(
            stayed || old.shares.iter().all(|old| old.epoch < share.epoch),
            "a share moved with no new epoch"
        );
    }
}

pub fn always(world: &mut World) {
    let processes = Vec::from_iter(world.hosts.iter().flat_map(|host| host.processes.values()));
    let (mut owned, mut shares) = (BTreeSet::new(), Vec::new());
    for (process, &(index, epoch)) in
        processes.iter().flat_map(|it| it.shares.keys().map(move |share| (*it, share)))
    {
        for executor in &process.orders.shares[index as usize].executors {
            assert!(
                owned.insert((&process.key.topology_id, executor.first, epoch)),
                "a task has two owners in one epoch"
            );
        }
        shares.push((process, index as usize, epoch));
    }
    if let Some(&(caller, from, epoch)) = world.env.rng.choice(&shares) {
        let current = world
            .etcd
            .topologies
            .get(topology_name(&caller.key.topology_id))
            .and_then(|it| it.assignment.as_ref());
        let is_current = current.is_some_and(|it| {
            it.topology_id == caller.key.topology_id
                && it.shares.get(from).is_some_and(|it| it.epoch == epoch)
        });
        shares
            .iter()
            .filter(|(_, to, _)| *to < caller.orders.shares.len())
            .for_each(|&(callee, to, _)| handshake(caller, from, is_current, callee, to));
    }
    for stored in
        world.etcd.topologies.values().filter(|it| matches!(it.record.phase, Phase::Finished { .. }))
    {
        let acked = |task| world.acked.get(&(stored.record.id.clone(), format!("spout/{task}"))).copied();
        assert!(
            (0..SPOUT_TASKS).all(|task| acked(task) == Some(input_length(&stored.record.id))),
            "finished with input unacked"
        );
    }
}

fn handshake(caller: &Process, from: usize, is_current: bool, callee: &Process, to: usize) {
    let roster = |process: &Process, this_share| Roster {
        topology_id: process.key.topology_id.clone(),
        this_share,
        shares: process
            .orders
            .shares
            .iter()
            .map(|it| Peer { address: String::new(), epoch: it.epoch })
            .collect(),
    };
    let layout =
        |process: &Process| Vec::from_iter(process.orders.shares.iter().map(|it| it.executors.clone()));
    let has_heard_of_move =
        callee.orders.shares.get(from).is_some_and(|it| it.epoch > caller.orders.shares[from].epoch);
    // Orders may have come that the process has not acted on yet.
    let is_as_ordered = caller.shares.contains_key(&(from as u32, caller.orders.shares[from].epoch));
    match roster(callee, to).refusal(&roster(caller, from).hello(to)) {
        None => {
            assert!(layout(caller) == layout(callee) && !has_heard_of_move, "a stale worker was accepted")
        }
        Some(Refusal::Replaced(_)) => {
            assert!(!(is_current && is_as_ordered), "a current worker was told to stop")
        }
        Some(Refusal::Other(_)) => {}
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

/// Whether everything that was asked for is done, and all that could run does.
pub fn converged(world: &World) -> Result<(), String> {
    let World { etcd, client, .. } = world;
    let leading = world
        .nimbuses
        .iter()
        .find_map(|it| Some((it.term.as_ref().filter(|term| etcd.leads(term.number))?, it.clock)));
    let (term, clock) = leading.ok_or("no leader")?;
    let now = clock.read(world.env.now);
    require(client.pending().is_none() && etcd.supervisors.len() == HOSTS, "not everyone is back")?;
    require(etcd.topologies.keys().eq(client.expected.keys()), "a submit or a kill was lost")?;
    for ((name, stored), expected) in etcd.topologies.iter().zip(client.expected.values()) {
        require(stored.record.id == expected.id, "another submission runs")?;
        let Some(assignment) = &stored.assignment else {
            require(matches!(stored.record.phase, Phase::Finished { .. }), "a kill has not ended")?;
            continue;
        };
        require(
            assignment.mode == if expected.active { Mode::Active } else { Mode::Inactive },
            "wrong mode",
        )?;
        require(expected.replace.is_none(), "a replacement has not ended")?;
        let version = (&expected.definition, expected.graph.priority);
        require((&assignment.definition, stored.record.priority) == version, "the wrong version runs")?;
        let sizes = (expected.bolt_executors, expected.workers.min(expected.bolt_executors + 2) as usize);
        require((assignment.executors[0], assignment.shares.len()) == sizes, "a rebalance was lost")?;
        let status = term.cluster.describe(now, name).unwrap().status;
        require(
            matches!(status, Status::Active | Status::Inactive | Status::Waiting),
            "a topology is not running",
        )?;
        require(
            status != Status::Active || input_length(&expected.id) == u64::MAX,
            "a topology has not finished",
        )?;
        is_well_placed(world, stored, assignment)?;
    }
    for host in &world.hosts {
        let assigned = etcd.assignments.iter().flat_map(|it| it.workers().map(move |worker| (it, worker)));
        let assigned = assigned.filter(|(_, (_, _, slot))| slot.supervisor == host.id);
        let assigned = BTreeSet::from_iter(
            assigned
                .map(|(it, (index, _, slot))| (slot.port, &it.topology_id, it.households()[&index].clone())),
        );
        let running = host
            .processes
            .iter()
            .map(|(&port, it)| (port, &it.key.topology_id, it.shares.keys().copied().collect()));
        require(running.collect::<BTreeSet<_>>() == assigned, "the processes are not those assigned")?;
        let may_stay =
            !etcd.drained.contains(&host.id) || term.cluster.check_can_empty(now, &host.id).is_err();
        require(may_stay || assigned.is_empty(), "a drained host has workers")?;
    }
    Ok(())
}

/// A share goes without a slot only if there is none for it, free or held by a lower priority.
fn is_well_placed(world: &World, stored: &Stored, assignment: &Assignment) -> Result<(), String> {
    let all = &world.etcd.assignments;
    for share in assignment.shares.iter().filter(|share| share.home.own().is_none()) {
        for host in world.hosts.iter().filter(|host| !world.etcd.drained.contains(&host.id)) {
            let here =
                |it: &Assignment| it.workers().filter(|(_, _, slot)| slot.supervisor == host.id).count();
            let has_room = share.needs.fits_in(CAPACITY - reserved(all, &host.id));
            require(
                !has_room || all.iter().map(here).sum::<usize>() == PORTS.len(),
                "a free slot is not used",
            )?;
            let lower =
                world.etcd.topologies.values().filter(|it| it.record.priority < stored.record.priority);
            let outranks = lower.filter_map(|it| it.assignment.as_ref()).any(|it| here(it) > 0);
            require(
                !(has_room && outranks && matches!(share.home, Home::With(_))),
                "a lower priority is served first",
            )?;
        }
    }
    Ok(())
}
