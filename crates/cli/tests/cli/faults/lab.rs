use crate::rig::*;
use rustix::process::Signal;
use serde_json::Value;
use std::collections::BTreeSet;

/// The spout's tasks take the lines in turn.
const TASKS: u64 = 4;

/// The fields are in the order in which they have to stop. A `None` has been killed.
pub struct Lab {
    pub supervisors: [Option<Process>; 3],
    pub nimbuses: [Option<Process>; 2],
    pub members: [Option<Process>; 3],
    pub etcd_urls: [String; 3],
    pub addresses: [String; 2],
    /// What the daemons are given as `--etcd`.
    pub etcd_flag: String,
    peer_urls: [String; 3],
    slots: [Vec<u16>; 3],
    pub bench: Bench,
}

impl Lab {
    /// Each supervisor has that many slots.
    pub fn start(slots: usize) -> Self {
        let mut bench = Bench::new();
        let [etcd_urls, peer_urls] =
            [(); 2].map(|()| [(); 3].map(|()| format!("http://127.0.0.1:{}", bench.port())));
        let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", bench.port()));
        let slots = [(); 3].map(|()| (0..slots).map(|_| bench.port()).collect());
        bench.nimbus = addresses.join(",");
        bench.write("input.txt", String::from_iter((0..500_000).map(|n| format!("{n}\n"))));
        std::fs::create_dir(bench.path("faults")).unwrap();
        let (supervisors, nimbuses, members) = Default::default();
        let etcd_flag = format!("--etcd={}", etcd_urls.join(","));
        let mut lab =
            Self { supervisors, nimbuses, members, etcd_urls, addresses, etcd_flag, peer_urls, slots, bench };
        (0..3).for_each(|number| lab.start_member(number));
        (0..2).for_each(|number| lab.start_nimbus(number, &[]));
        (0..3).for_each(|number| lab.start_supervisor(number, &[]));
        lab.wait_for_daemons();
        lab
    }

    /// The same, with the topology `chaos` flowing.
    pub fn running(slots: usize, flags: &[&str]) -> Self {
        let lab = Self::start(slots);
        lab.submit(flags);
        lab.wait_for_flow();
        lab
    }

    pub fn submit(&self, flags: &[&str]) {
        self.run(&[&["submit", &built("examples/chaos")], flags].concat()).ok();
    }

    pub fn start_member(&mut self, number: usize) {
        let (client, peer) = (&self.etcd_urls[number], &self.peer_urls[number]);
        let all = Vec::from_iter(self.peer_urls.iter().enumerate().map(|(at, url)| format!("m{at}={url}")))
            .join(",");
        let flags = format!(
            "--name=m{number} --data-dir=etcd-{number} --quota-backend-bytes=4000000 --initial-cluster={all} \
             --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
        );
        let mut command = self.command("etcd", &Vec::from_iter(flags.split(' ')));
        self.members[number] = Some(self.spawn(command.env("ETCD_UNSUPPORTED_ARCH", "arm64")));
    }

    /// `wrapper` is a command that the daemon is run through.
    fn daemon(&self, wrapper: &[&str], host: usize, args: &[&str]) -> Option<Process> {
        let words = [wrapper, &[PAMPERO], args, &[&self.etcd_flag, "--etcd-wait=90s"]].concat();
        Some(self.spawn(self.command(words[0], &words[1..]).env("CHAOS_HOST", host.to_string())))
    }

    pub fn start_nimbus(&mut self, number: usize, wrapper: &[&str]) {
        let args = ["nimbus", "--listen", &self.addresses[number], &format!("--dir=nimbus-{number}")];
        self.nimbuses[number] = self.daemon(wrapper, number, &args);
    }

    pub fn start_supervisor(&mut self, number: usize, wrapper: &[&str]) {
        let slots = Vec::from_iter(self.slots[number].iter().map(u16::to_string)).join(",");
        let args = [
            "supervisor",
            "--slots",
            &slots,
            &format!("--dir=supervisor-{number}"),
            "--cpu=2",
            "--memory=1GiB",
        ];
        self.supervisors[number] = self.daemon(wrapper, number, &args);
    }

    /// Until every daemon that has not been killed is in the cluster.
    pub fn wait_for_daemons(&self) {
        wait_for("the daemons", || {
            let cluster: Value = serde_json::from_str(&self.run(&["cluster", "--json"]).out).ok()?;
            let connected =
                cluster["supervisors"].as_array()?.iter().filter(|it| it["connected"] == true).count();
            let standbys = cluster["standbys"].as_array()?.len();
            (connected == self.supervisors.iter().flatten().count()
                && standbys + 1 >= self.nimbuses.iter().flatten().count())
            .then_some(())
        });
    }

    pub fn leader(&self) -> usize {
        let leader = self.json(&["cluster"])["leader"].clone();
        self.addresses.iter().position(|address| leader == *address).unwrap()
    }

    /// The number of the supervisor that has a worker.
    pub fn host_of(&self, worker: &Value) -> usize {
        self.slots.iter().position(|ports| ports.iter().any(|port| worker["port"] == *port)).unwrap()
    }

    pub fn fault(&self, name: &str, present: bool) {
        let path = self.path(&format!("faults/{name}"));
        if present { std::fs::write(path, "") } else { std::fs::remove_file(path) }.unwrap();
    }

    #[track_caller]
    pub fn active(&self, condition: impl Fn(&Value) -> bool) -> Value {
        self.until("chaos", |it| it["status"] == "active" && condition(it))
    }

    /// In order of arrival, with repeats.
    pub fn output(&self) -> Vec<u64> {
        self.read("output.txt")
            .split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n')?.parse().ok())
            .collect()
    }

    pub fn dead_letters(&self) -> Vec<Value> {
        self.read("dead.jsonl").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// For each of the spout's tasks, its first number that has not arrived and its last that has.
    fn frontiers(&self) -> Vec<(u64, u64)> {
        let dead = self
            .dead_letters()
            .into_iter()
            .map(|it| it["tuple"]["line"].as_str().unwrap().parse::<u64>().unwrap());
        let arrived: BTreeSet<u64> = self.output().into_iter().chain(dead).collect();
        let first_missing = |task| (task..).step_by(TASKS as usize).find(|n| !arrived.contains(n)).unwrap();
        let last = |task| arrived.iter().rev().copied().find(|n| n % TASKS == task).unwrap_or(0);
        (0..TASKS).map(|task| (first_missing(task), last(task))).collect()
    }

    /// Until every number so far has arrived, and hundreds more.
    #[track_caller]
    pub fn wait_for_flow(&self) {
        let before = self.frontiers();
        wait_for("every number to arrive", || {
            self.frontiers().iter().zip(&before).all(|(now, before)| now.0 > before.1 + 500).then_some(())
        });
    }

    /// Until more has arrived than is ever lost with a position.
    pub fn wait_for_saved_positions(&self) {
        wait_for("some seconds of flow", || (self.output().len() > 5000).then_some(()));
    }

    #[track_caller]
    pub fn assert_nothing_lost(&self) {
        self.wait_for_flow();
        let workers = pids(&self.active(|_| true));
        self.run(&["kill", "chaos"]).ok();
        assert!(self.frontiers().iter().all(|(missing, last)| missing > last), "{:?}", self.frontiers());
        assert!(!workers.into_iter().any(is_alive));
    }

    #[track_caller]
    pub fn assert_nothing_lost_or_repeated(&self) {
        self.assert_nothing_lost();
        assert_eq!(self.output().len(), BTreeSet::from_iter(self.output()).len());
    }

    #[track_caller]
    pub fn assert_resumed_with_nothing_lost(&self) {
        self.assert_nothing_lost();
        assert_eq!(
            self.output().iter().filter(|&&n| n < 100).count(),
            100,
            "a task began again from the top"
        );
    }
}

impl std::ops::Deref for Lab {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

pub fn kill(daemon: &mut Option<Process>) {
    daemon.take().unwrap().stop(Signal::KILL);
}

pub fn wait_until_dead(pid: u32) {
    wait_for("a process to end", || (!is_alive(pid)).then_some(()));
}
