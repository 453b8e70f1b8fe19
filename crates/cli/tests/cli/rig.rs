//! Starts processes in a scratch folder, and leaves none behind.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tokio::net::TcpSocket;

pub const PAMPERO: &str = env!("CARGO_BIN_EXE_pampero");
pub const WORD_COUNT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/word-count.yaml");
pub const RELAY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/relay.yaml");

pub fn example(name: &str) -> String {
    format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// It leaves out a last line that is still being written.
pub fn json_lines(text: &str) -> Vec<Value> {
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Another executable of the workspace, by its path under the target folder.
pub fn built(path: &str) -> String {
    let path = Path::new(PAMPERO).with_file_name(path);
    assert!(path.exists(), "{} is missing; test the whole workspace, as scripts/test does", path.display());
    path.to_str().unwrap().to_owned()
}

pub fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        let asked = Instant::now();
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        // Many checks start a process, and would starve what they wait for.
        std::thread::sleep(
            (3 * asked.elapsed()).clamp(Duration::from_millis(20), Duration::from_millis(250)),
        );
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).ok();
}

pub fn is_alive(pid: u32) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ended {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\nIt had printed:\n{:.2000}", self.err, self.out);
        self
    }

    /// Checks the exit status, and that standard error has each of `words`.
    #[track_caller]
    pub fn refused(&self, code: i32, words: &[&str]) {
        assert!(self.code == Some(code) && words.iter().all(|words| self.err.contains(words)), "{self:#?}");
    }
}

pub struct Process {
    child: Child,
    out: PathBuf,
    err: PathBuf,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.out).unwrap()).into_owned()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.err).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ended {
        let status = wait_for("a process to end", || self.child.try_wait().unwrap());
        Ended { code: status.code(), out: self.out(), err: self.err() }
    }

    pub fn stop(self, with: Signal) -> Ended {
        signal(self.pid(), with);
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && self.err.exists() {
            eprintln!("--- {}\n{}", self.err.display(), self.err());
        }
        // A supervisor that is asked to stop takes its workers with it.
        let began = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            signal(
                self.pid(),
                if began.elapsed() < Duration::from_secs(20) { Signal::TERM } else { Signal::KILL },
            );
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// A scratch folder that commands run in, and ports that nothing else will be given.
pub struct Bench {
    pub nimbus: String,
    /// Set for every command.
    pub variables: Vec<(&'static str, String)>,
    ports: Vec<TcpSocket>,
    folder: tempfile::TempDir,
}

impl Bench {
    pub fn new() -> Self {
        let mut bench = Self {
            nimbus: String::new(),
            variables: Vec::new(),
            ports: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        bench.nimbus = format!("127.0.0.1:{}", bench.port());
        bench
    }

    /// It stays bound without listening, which on Linux lets another process listen on it.
    pub fn port(&mut self) -> u16 {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let port = socket.local_addr().unwrap().port();
        self.ports.extend(cfg!(target_os = "linux").then_some(socket));
        port
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        std::io::Write::write_all(&mut file, text.as_bytes()).unwrap();
    }

    /// Returns all the lines of a file of JSON, once it has that many.
    #[track_caller]
    pub fn wait_for_lines(&self, name: &str, count: usize) -> Vec<Value> {
        wait_for("lines", || Some(json_lines(&self.read(name))).filter(|lines| lines.len() >= count))
    }

    /// Empty if there is no such file yet.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("PAMPERO_") || name.starts_with("AWS_") || name == "RUST_LOG"
        }) {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(&self.folder)
            .env("PAMPERO_NIMBUS", &self.nimbus)
            .env("PAMPERO_HTTP", "127.0.0.1:0")
            .env("TMPDIR", self.folder.path())
            .envs(self.variables.clone());
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let name = Path::new(command.get_program()).file_name().unwrap().to_string_lossy().into_owned();
        let [out, err] =
            ["out", "err"].map(|end| self.path(&format!("{name}-{:08x}.{end}", fastrand::u32(..))));
        let child = command
            .stdin(Stdio::null())
            .stdout(File::create(&out).unwrap())
            .stderr(File::create(&err).unwrap())
            .spawn();
        Process {
            child: child.unwrap_or_else(|why| {
                panic!("cannot start {name}: {why}; scripts/test installs what tests need")
            }),
            out,
            err,
        }
    }

    pub fn start(&self, args: &[&str]) -> Process {
        self.spawn(&mut self.command(PAMPERO, args))
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ended {
        self.start(args).wait()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).ok().out).unwrap()
    }

    #[track_caller]
    pub fn until(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for("a topology to change", || Some(self.json(&["describe", name])).filter(&condition))
    }

    /// Starts a one-member etcd, and returns its URL.
    pub fn etcd(&mut self) -> (Process, String) {
        let client = format!("http://127.0.0.1:{}", self.port());
        (self.etcd_at(&client, &[]), client)
    }

    pub fn etcd_at(&mut self, client: &str, flags: &[&str]) -> Process {
        let peer = format!("http://127.0.0.1:{}", self.port());
        let args = [
            "--data-dir=etcd-data",
            "--listen-client-urls",
            client,
            "--advertise-client-urls",
            client,
            "--listen-peer-urls",
            &peer,
        ];
        let mut command = self.command("etcd", &[&args, flags].concat());
        // Older releases refuse to start on Arm without this.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        self.spawn(&mut command)
    }
}

impl Drop for Bench {
    /// Workers outlive a supervisor that a test has killed. Theirs is the socket in this folder.
    fn drop(&mut self) {
        let all = Command::new("ps").args(["-eww", "-o", "pid=,args="]).output().unwrap().stdout;
        let socket = format!(" worker --supervisor {}/", self.folder.path().display());
        for line in String::from_utf8_lossy(&all).lines().filter(|line| line.contains(&socket)) {
            signal(line.split_whitespace().next().unwrap().parse().unwrap(), Signal::KILL);
        }
    }
}

/// etcd, a nimbus and two supervisors with two slots each, all separate processes.
/// The fields are in the order in which they have to stop.
pub struct Cluster {
    pub supervisors: Vec<Process>,
    pub nimbus: Option<Process>,
    pub etcd: Process,
    pub etcd_url: String,
    pub slots: [[u16; 2]; 2],
    pub health_ports: [u16; 2],
    pub bench: Bench,
}

impl Cluster {
    pub fn start() -> Self {
        Self::with(Bench::new())
    }

    /// With the bench's variables as the daemons' flags.
    pub fn with(mut bench: Bench) -> Self {
        let (etcd, etcd_url) = bench.etcd();
        Self::on(bench, etcd, etcd_url)
    }

    /// A daemon's certificate is in `tls/ROLE`, if there is such a folder.
    pub fn on(mut bench: Bench, etcd: Process, etcd_url: String) -> Self {
        let (slots, health_ports) =
            ([(); 2].map(|()| [bench.port(), bench.port()]), [bench.port(), bench.port()]);
        let mut cluster =
            Self { supervisors: Vec::new(), nimbus: None, etcd, etcd_url, slots, health_ports, bench };
        cluster.supervisors = vec![cluster.supervisor(0), cluster.supervisor(1)];
        cluster.nimbus = Some(cluster.nimbus());
        cluster.wait_for_supervisors();
        cluster
    }

    pub fn wait_for_supervisors(&self) {
        wait_for("two supervisors", || {
            (self.run(&["cluster"]).out.matches(" connected").count() == 2).then_some(())
        });
    }

    pub fn nimbus(&self) -> Process {
        let args =
            ["--etcd", &self.etcd_url, "--etcd-wait=90s", "--listen", &self.bench.nimbus, "--dir=nimbus"];
        self.daemon("nimbus", &mut self.command(env!("CARGO_BIN_EXE_pampero-nimbus"), &args))
    }

    fn daemon(&self, role: &str, command: &mut Command) -> Process {
        let tls = Some(self.path(&format!("tls/{role}"))).filter(|folder| folder.exists());
        self.spawn(command.envs(tls.map(|folder| ("PAMPERO_TLS", folder))))
    }

    /// The first is `pampero-supervisor`. The second is `pampero supervisor`, in a folder whose
    /// path is too long for a Unix socket.
    pub fn supervisor(&self, number: usize) -> Process {
        let slots = self.slots[number].map(|port| port.to_string()).join(",");
        let dir = format!("supervisor-{number}{}", "-long".repeat(number * 25));
        let health = format!("--health-port={}", self.health_ports[number]);
        let args = [
            "supervisor",
            "--etcd",
            &self.etcd_url,
            "--etcd-wait=90s",
            "--slots",
            &slots,
            "--dir",
            &dir,
            &health,
        ];
        let mut command = match number {
            0 => self.command(env!("CARGO_BIN_EXE_pampero-supervisor"), &args[1..]),
            _ => self.command(PAMPERO, &args),
        };
        self.daemon("supervisor", &mut command)
    }

    /// Submits the fixture, and returns its description once tuples reach the sink.
    pub fn run_fixture(&self, flags: &[&str]) -> Value {
        self.run(&[&["submit", &built("examples/fixture")], flags].concat()).ok();
        self.wait_for_flow();
        self.until("fixture", |topology| topology["status"] == "active")
    }

    pub fn wait_for_flow(&self) {
        let written = || self.read("numbers").lines().count();
        let before = written();
        // More than can have been in flight.
        wait_for("tuples to flow", || (written() > before + 200).then_some(()));
    }

    /// Kills the fixture, and checks that every number it emitted was written.
    pub fn assert_fixture_lost_nothing(&self) {
        self.wait_for_flow();
        self.run(&["kill", "fixture"]).ok();
        let last = self
            .read("hooks")
            .lines()
            .find_map(|line| line.strip_prefix("spout close after ")?.parse::<u64>().ok());
        let written: std::collections::BTreeSet<u64> =
            self.read("numbers").lines().map(|n| n.parse().unwrap()).collect();
        assert_eq!(Vec::from_iter((1..=last.unwrap()).filter(|n| !written.contains(n))), [0; 0]);
    }
}

impl std::ops::Deref for Cluster {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

pub fn pids(topology: &Value) -> Vec<u32> {
    topology["workers"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|worker| Some(worker["pid"].as_u64()? as u32))
        .collect()
}
