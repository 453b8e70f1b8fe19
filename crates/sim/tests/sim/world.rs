use crate::client::Client;
use crate::etcd::Etcd;
use crate::host::{Acked, HOSTS, Host};
use crate::invariants;
use crate::nimbus::Nimbus;
use crate::post::{Env, Post};
use pampero_nimbus::cluster::Report;

const STEP: u64 = 500;
const FAULTS_END: u64 = 50_000;
/// Enough for the last fault to end, and for a kill and a rebalance each to wait in vain.
const GIVE_UP: u64 = FAULTS_END + 150_000;
/// How long the store has to be still.
const CALM: u64 = 5_000;

pub struct World {
    pub env: Env,
    pub etcd: Etcd,
    pub nimbuses: [Nimbus; 2],
    pub hosts: Vec<Host>,
    pub client: Client,
    pub acked: Acked,
    /// To the leader of a term, from a supervisor.
    reports: Post<(u64, String, Vec<Report>)>,
}

impl World {
    fn step(&mut self) {
        let Self { env, etcd, nimbuses, hosts, client, acked, reports } = self;
        env.now += STEP;
        env.faulty = env.now < FAULTS_END;
        etcd.step(env);
        client.step(env, etcd);
        for host in hosts {
            if let Some(workers) = host.step(env, etcd, acked) {
                reports.send(env, (etcd.terms, host.id.clone(), workers));
            }
        }
        for (term, supervisor, workers) in reports.arrivals(env.now) {
            nimbuses.iter_mut().for_each(|nimbus| nimbus.hear(env, term, &supervisor, &workers));
        }
        nimbuses.iter_mut().for_each(|nimbus| nimbus.step(env, etcd, client));
    }
}

pub fn run(seed: u64) {
    let mut env = Env::new(seed);
    let (nimbuses, hosts) =
        ([(); 2].map(|()| Nimbus::new(&mut env)), (0..HOSTS).map(|id| Host::new(&mut env, id)).collect());
    let mut world = World {
        env,
        etcd: Etcd::default(),
        nimbuses,
        hosts,
        client: Client::default(),
        acked: Acked::new(),
        reports: Post::new(),
    };
    let (mut revision, mut changed) = (0, 0);
    loop {
        world.step();
        invariants::always(&mut world);
        if std::mem::replace(&mut revision, world.etcd.revision) != revision || world.env.faulty {
            changed = world.env.now;
        }
        let unsettled = match world.env.now >= changed + CALM {
            true => invariants::converged(&world).err(),
            false => Some("the store keeps changing".to_owned()),
        };
        let Some(why) = unsettled else { return };
        assert!(world.env.now < GIVE_UP, "no convergence: {why}\n{:#?}", world.etcd.topologies);
    }
}
