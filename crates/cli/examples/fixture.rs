//! A topology for the cluster tests. It numbers tuples without end, relays them to a file, notes
//! its hooks in `hooks` beside it, and misbehaves as `--set trouble=…` says.

use pampero::components::{Format, Pass, WriteFile};
use pampero::{
    BasicBolt, BasicOutput, Context, Declarer, FailCause, Next, OnFail, Params, Result, Secret, Spout,
    SpoutOutput, TopologyBuilder, Tuple,
};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

#[derive(Clone)]
struct Hooks {
    file: PathBuf,
    trouble: String,
    secret: Option<Secret>,
    /// The secret's value, until it has been put in an error.
    password: Option<String>,
    next: u64,
}

impl Hooks {
    fn note(&self, line: &str) -> Result<()> {
        Ok(std::fs::File::options()
            .create(true)
            .append(true)
            .open(&self.file)?
            .write_all(format!("{line}\n").as_bytes())?)
    }
}

impl Spout for Hooks {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        if self.trouble == "abort" {
            eprintln!("the flux capacitor is missing");
            std::process::exit(3);
        }
        self.note("spout open")
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        self.next += 1;
        out.emit_with_id(self.next, [self.next])?;
        Ok(Next::After(Duration::from_millis(1)))
    }

    fn fail(&mut self, _: u64, cause: FailCause) -> Result<OnFail> {
        self.note(&format!("spout fail {cause:?}")).map(|()| OnFail::Replay)
    }

    fn activate(&mut self) -> Result<()> {
        self.note("spout activate")
    }

    fn deactivate(&mut self) -> Result<()> {
        self.note("spout deactivate")
    }

    fn close(&mut self) -> Result<()> {
        self.note(&format!("spout close after {}", self.next))
    }
}

impl BasicBolt for Hooks {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["n"]);
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        if let Some(secret) = &self.secret {
            let password = self.password.insert(context.secret(secret)?).clone();
            self.note(&format!("password {password}"))?;
            tracing::warn!(?password, "logging in with {password}");
            std::thread::spawn(move || panic!("a thread was refused with {password}")).join().ok();
        }
        if self.trouble == "greed" {
            self.note(&format!("took {} bytes", std::hint::black_box(vec![1_u8; 600 << 20]).len()))?;
        }
        if self.trouble == "child" {
            // In a process group of its own, where killing the worker's group does not reach it.
            self.note(&format!("child {}", Command::new("sleep").arg("600").process_group(0).spawn()?.id()))?;
        }
        self.note("bolt open")
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        if let Some(password) = self.password.take() {
            pampero::bail!("cannot reach db://user:{password}@host");
        }
        // Slower than the spout, so that tuples are always in flight.
        std::thread::sleep(Duration::from_millis(2));
        out.emit(input.values())
    }

    fn finish(&mut self, _: &mut BasicOutput) -> Result<()> {
        self.note("bolt finish")
    }

    fn close(&mut self) -> Result<()> {
        self.note("bolt close")
    }
}

fn topology(params: &Params) -> Result<TopologyBuilder> {
    let trouble = params.get_or("trouble", String::new())?;
    let out_tasks =
        if trouble == "other-graph" && std::env::args().any(|word| word == "worker") { 2 } else { 1 };
    let (spout, output) = (
        Hooks {
            file: params.absolute("hooks"),
            trouble,
            secret: params.get("secret")?,
            password: None,
            next: 0,
        },
        params.absolute("numbers"),
    );
    let bolt = spout.clone();
    let mut topology = TopologyBuilder::new("fixture");
    // With no timeout, only the loss of a worker can fail a tree.
    topology.workers(2).timeout(None).spout("numbers", move || spout.clone());
    topology.bolt("slow", move || bolt.clone()).shuffle("numbers");
    topology.bolt("pass", || Pass).shuffle("slow");
    topology
        .bolt("out", move || WriteFile::new(&output, Format::Text).sync(false))
        .tasks(out_tasks)
        .global("pass");
    Ok(topology)
}

fn main() -> std::process::ExitCode {
    pampero::main(topology)
}
