use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const FLEET: &str = env!("CARGO_BIN_EXE_pampero-fleet");

/// Something else that `scripts/test` builds or installs.
pub fn built(path: &str) -> PathBuf {
    let path = Path::new(FLEET).with_file_name("").join(path);
    assert!(path.exists(), "{} is missing; run scripts/test", path.display());
    path
}

/// A temporary folder in which commands run.
pub struct Folder(TempDir, AtomicUsize);

pub struct Process {
    child: Child,
    streams: [PathBuf; 2],
    stop: Signal,
}

pub struct Outcome {
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), AtomicUsize::new(0))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// All at once, since it may be being read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(".new"), content).unwrap();
        std::fs::rename(self.path(".new"), self.path(name)).unwrap();
    }

    pub fn append(&self, name: &str, line: &str) {
        File::options()
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command.env("TMPDIR", self.0.path()).env("PAMPERO_HTTP", "off");
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let number = self.1.fetch_add(1, Ordering::SeqCst);
        let streams = ["out", "err"].map(|stream| self.path(&format!(".{number}.{stream}")));
        let [out, err] = streams.each_ref().map(|path| File::create(path).unwrap());
        Process { child: command.stdout(out).stderr(err).spawn().unwrap(), streams, stop: Signal::TERM }
    }

    pub fn fleet(&self, arguments: &str) -> Process {
        self.spawn(&mut self.command(FLEET, arguments))
    }

    pub fn pampero(&self, arguments: &str) -> Process {
        self.spawn(&mut self.command(built("pampero"), arguments))
    }

    /// Runs `serve` or `demo`.
    pub fn serve(&self, arguments: &str) -> (Process, Page) {
        let mut process = self.fleet(&format!("{arguments} --port 0"));
        let page = Page(process.says("the map is at "));
        (process, page)
    }
}

impl Process {
    /// For a program that handles the signal itself: in a background job, others inherit an order to ignore it.
    pub fn stopped_by_interrupt(mut self) -> Self {
        self.stop = Signal::INT;
        self
    }

    fn outcome(&self) -> Outcome {
        let [out, err] = self.streams.each_ref().map(|path| std::fs::read_to_string(path).unwrap());
        Outcome { out, err }
    }

    /// Waits for a line that begins so, and returns the rest of it.
    pub fn says(&mut self, start: &str) -> String {
        until(start, || {
            assert!(self.child.try_wait().unwrap().is_none(), "{}", self.outcome().err);
            self.outcome()
                .out
                .split_inclusive('\n')
                .find_map(|line| Some(line.strip_prefix(start)?.strip_suffix('\n')?.to_owned()))
        })
    }

    #[track_caller]
    pub fn ends_with(mut self, code: i32) -> Outcome {
        let status = until("the command ends", || self.child.try_wait().unwrap());
        assert_eq!(status.code(), Some(code), "{}", self.outcome().err);
        self.outcome()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ends_with(0).out).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.child), self.stop).unwrap();
            self.child.wait().unwrap();
        }
    }
}

/// The console, by its URL.
pub struct Page(pub String);

impl Page {
    /// The status and the body.
    pub fn ask(&self, path: &str, flags: &[&str]) -> (u16, String) {
        let mut curl = Command::new("curl");
        let out = curl
            .args(["-s", "--noproxy", "*", "-w", "\n%{http_code}", &format!("{}{path}", self.0)])
            .args(flags);
        let out = String::from_utf8(out.output().unwrap().stdout).unwrap();
        out.rsplit_once('\n').map(|(body, status)| (status.parse().unwrap(), body.to_owned())).unwrap()
    }

    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.ask(path, &[]).1).unwrap_or_default()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let (status, body) = self.ask(path, &["--json", &body.to_string()]);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Waits until a part of what a path serves is as expected.
    #[track_caller]
    pub fn shows(&self, path: &str, part: impl Fn(&Value) -> Value, expected: Value) {
        let began = Instant::now();
        while let whole = self.get(path)
            && part(&whole) != expected
        {
            assert!(began.elapsed() < PATIENCE, "expected {expected}, and found {} in {whole}", part(&whole));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn shows_route(&self, vehicle: &str, nodes: &[i64]) {
        self.shows(
            &format!("routes.geojson?vehicle={vehicle}"),
            |it| it["features"][0]["properties"]["nodes"].clone(),
            nodes.into(),
        );
    }

    /// One field of each item of one of the state's lists.
    #[track_caller]
    pub fn shows_each(&self, list: &str, field: &str, expected: Value) {
        self.shows("api/state", |state| each(&state[list], field), expected);
    }

    #[track_caller]
    pub fn shows_problem(&self, subject: &str, problem: &str, detail: &str) {
        let is_it = |it: &Value| {
            it["subject"] == subject
                && it["problem"] == problem
                && it["detail"].as_str().unwrap().contains(detail)
        };
        self.shows(
            "api/state",
            |state| state["problems"].as_array().is_some_and(|all| all.iter().any(is_it)).into(),
            true.into(),
        );
    }
}

pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().into_iter().flatten().map(|item| item[field].clone()).collect()
}

pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
