//! All that it takes to start a task's child, worked out once.

use crate::message::Emit;
use crate::python::Surroundings;
use crate::{ShellSettings, handshake};
use pampero_runtime::{Context, Destination, Result};
use pampero_topology::conf::{self, Conf};
use pampero_topology::{DEFAULT_STREAM, InvalidInput};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// pystorm dies if this folder is not there.
const PYSTORM_LOGS: &str = "pystorm.log.path";

pub struct Launch {
    pub context: Context,
    /// The command, for messages.
    pub title: String,
    pub timeout: Duration,
    pub start_timeout: Duration,
    /// How long a tuple tree can last, a request's included.
    pub longest_hold: Duration,
    pub tick: Option<Duration>,
    /// The most tuples that its user lets wait for a bolt to read them.
    pub write_ahead: Option<u32>,
    direct: Vec<String>,
    conf: Conf,
    words: Vec<String>,
    place: Surroundings,
    python: Option<PathBuf>,
}

fn read<T>(conf: &Conf, key: &str, read: fn(&str, &Value) -> Result<T, String>) -> Result<Option<T>> {
    let value = conf.get(key).filter(|value| !value.is_null());
    Ok(value.map(|value| read(key, value)).transpose().map_err(InvalidInput::new)?)
}

impl Launch {
    /// Builds the virtualenv, if there is one to build. `wait` is called meanwhile, and its error ends that.
    pub fn prepare(
        settings: &ShellSettings,
        context: &Context,
        wait: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Self> {
        let mut conf = handshake::conf(context, &settings.conf);
        let mut variables = read(&conf, conf::ENVIRONMENT, conf::variables)?.unwrap_or_default();
        variables.extend(settings.env.0.iter().cloned());
        for (name, secret) in &settings.secrets.0 {
            variables.push((name.clone(), context.secret(secret)?));
        }
        let here = std::env::current_dir().unwrap_or_default();
        let mut place =
            Surroundings::new(context.provisions().resources.clone().unwrap_or(here.clone()), variables);
        let python = settings.python.as_ref().map(|python| python.set_up(&mut place, wait)).transpose()?;
        if !settings.in_resources {
            place.folder = here;
        }
        if let Some(logs) = conf.get(PYSTORM_LOGS).and_then(Value::as_str) {
            std::fs::create_dir_all(place.folder.join(logs)).map_err(|why| {
                InvalidInput::new(format!("cannot make {logs}, which {PYSTORM_LOGS} names: {why}"))
            })?;
        }
        let graph = context.graph();
        let of_rust = graph.position(context.component()).and_then(|at| graph.components[at].tick);
        let tick = settings.tick.map(|tick| tick.0).or(of_rust).or(read(&conf, conf::TICK, conf::seconds)?);
        conf.extend(tick.map(|tick| (conf::TICK.to_owned(), handshake::seconds(tick))));
        let timeout =
            settings.timeout.map(|it| it.0).or(read(&conf, conf::SUBPROCESS_TIMEOUT, conf::seconds)?);
        Ok(Self {
            context: context.clone(),
            title: format!("`{:.200}`", settings.command.join(" ")),
            timeout: timeout.unwrap_or(USUAL_TIMEOUT),
            start_timeout: settings.start_timeout.0,
            longest_hold: graph.functions().map(|it| it.patience()).fold(graph.drain_time(), Duration::max),
            tick,
            write_ahead: read(&conf, conf::WRITE_AHEAD, conf::count)?,
            direct: settings.direct.clone(),
            conf,
            words: settings.command.clone(),
            place,
            python,
        })
    }

    pub fn command(&self) -> Command {
        let program = self.words.first().map_or("", String::as_str);
        let python = self.python.as_deref().filter(|_| ["python", "python3"].contains(&program));
        let mut command = self.place.command(python.unwrap_or(Path::new(program)));
        command.args(self.words.iter().skip(1));
        command
    }

    /// Where an emit goes. Like Storm, it lets an emit name a task on any stream that nobody reads.
    pub fn destination<'a>(&self, emit: &'a Emit) -> Destination<'a> {
        let (stream, context) = (emit.stream.as_deref().unwrap_or(DEFAULT_STREAM), &self.context);
        let inputs = || context.graph().components.iter().flat_map(|reader| &reader.inputs);
        let is_read = || inputs().any(|it| it.stream == stream && it.component == context.component());
        let is_direct = || self.direct.iter().any(|direct| direct == stream);
        emit.task.filter(|_| is_direct() || is_read()).map_or(stream.into(), |task| (stream, task).into())
    }

    pub fn handshake(&self, pid_folder: &Path) -> Value {
        json!({"conf": self.conf, "pidDir": pid_folder.to_string_lossy(), "context": handshake::context(&self.context)})
    }
}
