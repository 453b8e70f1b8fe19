use rustix::process::{Pid, Signal, kill_process};
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// A temporary folder in which commands run. It is their temporary folder too.
pub struct Folder(TempDir, AtomicUsize);

pub struct Outcome {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), AtomicUsize::new(0))
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.path().read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// The answers in a file, sorted, with `E` for Emit.
    pub fn answers(&self, name: &str) -> Vec<String> {
        let mut answers = Vec::from_iter(self.read(name).lines().map(|line| {
            let mut fields = Vec::from_iter(line.split(','));
            fields[if line.starts_with('0') { 3 } else { 2 }] = "E";
            fields.join(",")
        }));
        answers.sort();
        answers
    }

    pub fn start(&self, arguments: &str) -> Running<'_> {
        let number = self.1.fetch_add(1, Ordering::SeqCst);
        let [out, err] =
            ["out", "err"].map(|stream| File::create(self.path(&format!(".{number}.{stream}"))).unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_pampero-linear-road"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).env("TMPDIR", self.0.path());
        Running {
            child: command.stdin(Stdio::null()).stdout(out).stderr(err).spawn().unwrap(),
            folder: self,
            number,
        }
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.start(arguments).wait()
    }

    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Outcome {
        self.run(arguments).ends_with(0)
    }

    /// Its message.
    #[track_caller]
    pub fn refused(&self, arguments: &str) -> String {
        self.run(arguments).ends_with(2).err
    }
}

impl Outcome {
    #[track_caller]
    pub fn ends_with(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.out, self.err);
        self
    }
}

pub struct Running<'a> {
    child: Child,
    folder: &'a Folder,
    number: usize,
}

impl Running<'_> {
    pub fn err(&self) -> String {
        self.folder.read(&format!(".{}.err", self.number))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn wait(mut self) -> Outcome {
        let code = until("the command ends", || self.child.try_wait().unwrap()).code();
        Outcome { code, out: self.folder.read(&format!(".{}.out", self.number)), err: self.err() }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        while self.child.try_wait().unwrap().is_none() {
            self.signal(Signal::TERM);
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

/// The children of a process that have this among their arguments.
pub fn children(parent: u32, argument: &str) -> Vec<Pid> {
    let listing =
        Command::new("ps").args(["-ww", "-o", "pid=,args=", "--ppid", &parent.to_string()]).output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let lines = listing.lines().filter(|line| line.split_whitespace().any(|word| word == argument));
    lines.filter_map(|line| Pid::from_raw(line.split_whitespace().next()?.parse().ok()?)).collect()
}

#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// The cells of the Markdown row that begins with this one.
#[track_caller]
pub fn row<'a>(text: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = text.lines().map(|line| Vec::from_iter(line.trim_matches('|').split('|').map(str::trim)));
    rows.find(|row| row[0] == first).unwrap_or_else(|| panic!("no row {first:?} in:\n{text}")).split_off(1)
}
