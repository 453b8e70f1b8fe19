//! A streamparse project's `config.json`, and the files that it leads to.

use crate::read_text;
use crate::storm::{Options, Purpose};
use pampero_topology::conf::{self, Conf};
use pampero_topology::{InvalidInput, choices, unknown};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Deserialize)]
struct Config {
    topology_specs: Option<PathBuf>,
    virtualenv_specs: Option<PathBuf>,
    serializer: Option<String>,
    #[serde(default)]
    envs: BTreeMap<String, Environment>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub nimbus: Option<String>,
    workers: Option<Vec<Value>>,
    options: Conf,
    log: Conf,
    serializer: Option<String>,
    #[serde(flatten)]
    rest: Conf,
}

/// One of its topologies, in one of its environments.
pub struct Project {
    pub name: String,
    pub file: PathBuf,
    pub requirements: PathBuf,
    pub env_name: String,
    pub env: Environment,
}

pub fn is_a_project(folder: &Path) -> bool {
    folder.join("config.json").is_file()
}

impl Project {
    pub fn read(folder: &Path, options: &Options) -> Result<Self, InvalidInput> {
        let path = folder.join("config.json");
        let refuse = |why: String| InvalidInput::new(format!("{}: {why}", path.display()));
        let mut config: Config =
            serde_json::from_str(&read_text(&path)?).map_err(|why| refuse(why.to_string()))?;
        let envs = Vec::from_iter(config.envs.keys().map(String::as_str));
        let env_name = match options.env.as_deref() {
            None if envs.is_empty() => String::new(),
            wanted => choose("environment", "--env", wanted, &envs).map_err(refuse)?,
        };
        let env = config.envs.remove(&env_name).unwrap_or_default();
        if let Some(other) = env.serializer.as_ref().or(config.serializer.as_ref()).filter(|it| *it != "json")
        {
            return Err(refuse(format!("Pampero has no `{other}` serializer; set `serializer` to `json`")));
        }
        let topologies = folder.join(config.topology_specs.unwrap_or("topologies".into()));
        let refuse = |why: String| InvalidInput::new(format!("{}: {why}", topologies.display()));
        let files = std::fs::read_dir(&topologies).map_err(|why| refuse(why.to_string()))?.flatten();
        let mut names = Vec::from_iter(
            files.filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".py")?.to_owned())),
        );
        names.retain(|name| name != "__init__" && !name.starts_with('.'));
        names.sort();
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let name = choose("topology", "--topology", options.topology.as_deref(), &names).map_err(refuse)?;
        let requirements =
            folder.join(config.virtualenv_specs.unwrap_or("virtualenvs".into())).join(format!("{name}.txt"));
        Ok(Self { file: topologies.join(format!("{name}.py")), name, requirements, env_name, env })
    }
}

fn choose(what: &str, flag: &str, wanted: Option<&str>, names: &[&str]) -> Result<String, String> {
    match (wanted, names) {
        (_, []) => Err(format!("there is no {what} here")),
        (Some(wanted), _) if names.contains(&wanted) => Ok(wanted.to_owned()),
        (Some(wanted), _) => Err(unknown(what, wanted, names)),
        (None, [only]) => Ok((*only).to_owned()),
        (None, _) => Err(format!("choose the {what} with {flag}: {}", choices(names))),
    }
}

impl Environment {
    /// One of `sparse`'s own settings, which may be among the options too.
    pub fn setting(&self, key: &str) -> &Value {
        self.rest.get(key).or(self.options.get(key)).unwrap_or(&Value::Null)
    }

    /// On a laptop there is neither a cluster's folder for logs, nor its hosts.
    pub fn conf(&self, purpose: Purpose) -> Conf {
        let mut conf = self.options.clone();
        for key in ["path", "file", "max_bytes", "backup_count", "level"] {
            let value = self.log.get(key).or(self.rest.get(&format!("log_{key}")));
            let value = match value.filter(|it| !it.is_null() && it.as_str() != Some("")) {
                Some(Value::String(level)) if key == "level" => level.to_lowercase().into(),
                Some(value) => value.clone(),
                None => continue,
            };
            conf.insert(format!("pystorm.log.{key}"), value);
        }
        let hosts = self.workers.as_ref().map_or(0, Vec::len);
        if purpose == Purpose::Run {
            conf.remove("pystorm.log.path");
        } else if hosts > 0 {
            conf.entry(conf::WORKERS.to_owned()).or_insert(hosts.into());
        }
        conf
    }
}
