//! The topology that the fault tests and `scripts/chaos` run. It relays the numbers in `input.txt`
//! to `output.txt`, or as dead letters to `dead.jsonl`, and misbehaves while a file is in `faults/`:
//!
//! | File | What `work` does |
//! |---|---|
//! | `slow`, `hot` | Every task, or the first, takes 5 ms for a tuple |
//! | `poison-N` | Rejects the number N |
//! | `crash-HOST` | Aborts the worker, where the variable `CHAOS_HOST` is HOST |
//! | `hang`, `forget`, `late`, `lose` | Once: never returns, settles nothing, takes 3 s, or acks and emits nothing |
//! | `down` | Nothing, but `store` finds its database unavailable |

use pampero::components::{Format, ReadFile, WriteFile};
use pampero::{
    BasicBolt, BasicOutput, Bolt, BoltOutput, Context, DEAD_LETTERS, Declarer, Params, Result,
    TopologyBuilder, Tuple, Unavailable, ensure,
};
use std::collections::HashSet;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

#[derive(Clone)]
struct Faults {
    folder: PathBuf,
    present: HashSet<String>,
    listed: Option<Instant>,
}

impl Faults {
    fn has(&mut self, name: &str) -> bool {
        if self.listed.is_none_or(|at| at.elapsed() > Duration::from_millis(20)) {
            let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
            self.present = files.map(|file| file.file_name().to_string_lossy().into_owned()).collect();
            self.listed = Some(Instant::now());
        }
        self.present.contains(name)
    }

    /// True for one task, once.
    fn take(&mut self, name: &str) -> bool {
        self.has(name) && std::fs::remove_file(self.folder.join(name)).is_ok()
    }
}

struct Work {
    faults: Faults,
    crash: String,
    is_first: bool,
}

impl Work {
    fn crash_if_told(&mut self) {
        if self.faults.has(&self.crash) {
            eprintln!("this host is cursed");
            std::process::exit(70);
        }
    }
}

impl Bolt for Work {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["line"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        self.is_first = context.task_index() == 0;
        self.crash_if_told();
        Ok(())
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        self.crash_if_told();
        let (faults, number) = (&mut self.faults, input.get::<&str>(0)?);
        ensure!(!faults.has(&format!("poison-{number}")), "{number} is poison");
        if faults.take("forget") {
            return Ok(());
        } else if faults.take("hang") {
            sleep(Duration::MAX);
        } else if faults.take("late") {
            sleep(Duration::from_secs(3));
        } else if faults.has("slow") || (self.is_first && faults.has("hot")) {
            sleep(Duration::from_millis(5));
        }
        if !faults.take("lose") {
            out.emit(&input, [number])?;
        }
        out.ack(input);
        Ok(())
    }
}

struct Store(Faults);

impl BasicBolt for Store {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["line"]);
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        ensure!(!self.0.has("down"), Unavailable::new("the database is down"));
        out.emit(input.values())
    }
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    let [input, output, dead, folder] =
        ["input.txt", "output.txt", "dead.jsonl", "faults"].map(|it| params.absolute(it));
    let (faults, rate) =
        (Faults { folder, present: HashSet::new(), listed: None }, params.get_or("rate", 1000.0)?);
    let seconds =
        |name, default| params.get_or(name, default).map(|it| (it > 0).then(|| Duration::from_secs(it)));
    let (for_work, crash) =
        (faults.clone(), format!("crash-{}", std::env::var("CHAOS_HOST").unwrap_or_default()));
    let mut topology = TopologyBuilder::new("chaos");
    topology
        .workers(2)
        .max_tries(params.get_or("tries", 5)?)
        .timeout(seconds("timeout", 30)?)
        .hang_timeout(seconds("hang_timeout", 10)?);
    topology.spout("lines", move || ReadFile::new(&input).rate(rate)).parallelism(2).tasks(4);
    let work = move || Work { faults: for_work.clone(), crash: crash.clone(), is_first: false };
    topology.bolt("work", work).parallelism(3).shuffle("lines");
    topology.bolt("store", move || Store(faults.clone())).parallelism(3).fields("work", ["line"]);
    topology.bolt("out", move || WriteFile::new(&output, Format::Text).sync(false)).global("store");
    topology.bolt("dead", move || WriteFile::new(&dead, Format::Jsonl)).global(DEAD_LETTERS);
    Ok(topology)
}

fn main() -> std::process::ExitCode {
    pampero::main(topology)
}
