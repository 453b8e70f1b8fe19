//! Reads a streamparse project. Its topology is a Python class, so `describe.py` imports it, in a virtualenv like
//! the one that its components get.

mod project;

pub use project::is_a_project;

use super::draft::{Body, Component, Draft, Input, Shell, Warnings};
use super::java::Object;
use super::python::packages;
use super::{Options, Purpose};
use pampero_multilang::python::{Python, Surroundings};
use pampero_multilang::resources;
use pampero_topology::conf::Conf;
use pampero_topology::{Grouping, InvalidInput, Kind};
use project::Project;
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

const RUNNER: &str = "streamparse_run";
/// streamparse imports `pkg_resources`, which a virtualenv has lacked since Python 3.12.
const SETUPTOOLS: &str = "setuptools<81; python_version >= \"3.12\"";

#[derive(Deserialize)]
struct Described {
    config: Conf,
    components: Vec<Spec>,
}

#[derive(Deserialize)]
struct Spec {
    name: String,
    is_spout: bool,
    /// A number, or one for each environment.
    par: Value,
    config: Conf,
    /// The program, and its one argument.
    shell: Option<(String, String)>,
    java: Object,
    /// Each stream's name and fields, and whether it is direct.
    outputs: Vec<(String, Vec<String>, bool)>,
    inputs: Vec<Subscription>,
}

#[derive(Deserialize)]
struct Subscription {
    source: String,
    stream: String,
    grouping: String,
    fields: Vec<String>,
    custom: Object,
}

pub fn read(folder: &Path, options: &Options) -> Result<Draft, InvalidInput> {
    let project = Project::read(folder, options)?;
    let sources = resources::find(options.resources.as_deref().unwrap_or(&folder.join("src")))?;
    let mut draft =
        Draft { name: project.name.clone(), resources: Some(sources.clone()), ..Draft::default() };
    let python = python(&project, options, &mut draft)?;
    let refuse = |why: String| InvalidInput::new(format!("{}: {why}", project.file.display()));
    let described =
        describe(folder, &project, &sources, &python, options).map_err(|why| refuse(format!("{why:#}")))?;
    for key in described.config.keys().filter(|key| key.contains("virtualenv") && !key.contains('.')) {
        draft.warnings.add(format!(
            "`{key}` is needed before the topology is imported; give it in config.json, or with -c"
        ));
    }
    draft.conf = project.env.conf(options.purpose);
    draft.conf.extend(described.config.into_iter().chain(options.conf.clone()));
    if draft.conf.get("topology.debug") == Some(&Value::Bool(true)) {
        draft.conf.insert("pystorm.log.level".to_owned(), "debug".into());
    }
    for spec in described.components {
        let name = spec.name.clone();
        let component = spec.component(&project, &python, options.purpose, &mut draft.warnings);
        draft.components.push(component.map_err(|why| refuse(format!("`{name}`: {why}")))?);
    }
    if let Some(nimbus) =
        project.env.nimbus.as_ref().filter(|it| !it.is_empty() && options.purpose == Purpose::Submit)
    {
        draft.warnings.add(format!(
            "`{nimbus}` in config.json is Storm's nimbus, and is not used; --nimbus names ours"
        ));
    }
    options.python.give(&python, &mut draft);
    Ok(draft)
}

fn python(project: &Project, options: &Options, draft: &mut Draft) -> Result<Python, InvalidInput> {
    let (mut python, env) = (options.python.placed(draft)?, &project.env);
    let setting = |key: &str| options.conf.get(key).unwrap_or(env.setting(key));
    let is_off = |key| setting(key) == &Value::Bool(false);
    if python.virtualenv.is_some() || python.builds() || is_off("use_virtualenv") {
        // Nothing is left to work out.
    } else if is_off("install_virtualenv") {
        let root = Path::new(setting("virtualenv_root").as_str().unwrap_or_default());
        python.virtualenv = Some(root.join(setting("virtualenv_name").as_str().unwrap_or(&project.name)));
    } else {
        python.packages = requirements(project, &mut draft.warnings)?;
    }
    add_setuptools(&mut python);
    python.mistake().map_or(Ok(python), |why| Err(InvalidInput::new(why)))
}

fn requirements(project: &Project, warnings: &mut Warnings) -> Result<Vec<String>, InvalidInput> {
    if project.requirements.exists() {
        return packages(&project.requirements, 0, warnings);
    }
    warnings.add(format!("there is no {}, so only streamparse is installed", project.requirements.display()));
    Ok(vec!["streamparse".to_owned()])
}

fn add_setuptools(python: &mut Python) {
    let mentions = |word| python.packages.iter().any(|line| line.contains(word));
    if python.builds() && !mentions("setuptools") && !mentions("--hash") {
        python.packages.push(SETUPTOOLS.to_owned());
    }
}

/// What the workers have may be on their hosts alone. Then the project's requirements are installed here.
fn local_python(project: &Project, workers: &Python, place: &Surroundings) -> Result<Python, InvalidInput> {
    let mut python =
        Python { virtualenv: workers.virtualenv.clone().filter(|it| it.exists()), ..workers.clone() };
    let mut probe = place.command(Path::new(python.interpreter.as_deref().unwrap_or("python3")));
    probe.args(["-c", "import streamparse"]);
    if python.virtualenv.is_none() && !python.builds() && Surroundings::answer(probe, &mut || Ok(())).is_err()
    {
        python.packages = requirements(project, &mut Warnings::default())?;
        add_setuptools(&mut python);
    }
    Ok(python)
}

fn describe(
    folder: &Path,
    project: &Project,
    sources: &Path,
    python: &Python,
    options: &Options,
) -> anyhow::Result<Described> {
    // A secret may be on the workers' hosts alone.
    let secrets =
        options.python.secrets.iter().filter_map(|(name, it)| Some((name.clone(), it.reveal().ok()?)));
    let mut place = Surroundings::new(sources.to_owned(), secrets.collect());
    let interpreter = local_python(project, python, &place)?.set_up(&mut place, &mut || Ok(()))?;
    let mut command = place.command(&interpreter);
    command.current_dir(folder).args(["-B", "-c", include_str!("describe.py")]);
    command.arg(std::path::absolute(&project.file)?).arg(sources);
    let answer = Surroundings::answer(command, &mut || Ok(()))
        .map_err(|why| why.context(format!("{} cannot import it", interpreter.display())))?;
    Ok(serde_json::from_slice(&answer)?)
}

impl Spec {
    fn component(
        self,
        project: &Project,
        python: &Python,
        purpose: Purpose,
        warnings: &mut Warnings,
    ) -> Result<Component, String> {
        let kind = if self.is_spout { Kind::Spout } else { Kind::Bolt };
        let par = if self.par.is_object() { &self.par[&project.env_name] } else { &self.par };
        let parallelism = par.as_u64().and_then(|it| it.try_into().ok());
        let parallelism =
            parallelism.ok_or(format!("`par` has no number for the environment `{}`", project.env_name))?;
        let body = match self.shell {
            Some((program, script)) => Body::Shell(Box::new(Shell {
                command: command(program, script, python),
                direct: self
                    .outputs
                    .iter()
                    .filter(|(.., is_direct)| *is_direct)
                    .map(|(name, ..)| name.clone())
                    .collect(),
                streams: self.outputs.into_iter().map(|(name, fields, _)| (name, fields)).collect(),
                ..Shell::default()
            })),
            None => self.java.body(&self.name, kind, purpose, warnings)?,
        };
        let inputs = self.inputs.into_iter().map(Subscription::input).collect::<Result<_, _>>()?;
        Ok(Component { id: self.name, kind, parallelism, conf: self.config, body, inputs })
    }
}

fn command(program: String, script: String, python: &Python) -> Vec<String> {
    match program == RUNNER && python.interpreter.is_some() && !python.builds() {
        true => ["python", "-m", "streamparse.run", &script].map(str::to_owned).into(),
        false => [program, script].into_iter().filter(|word| !word.is_empty()).collect(),
    }
}

impl Subscription {
    fn input(self) -> Result<Input, String> {
        let grouping = match self.grouping.as_str() {
            "shuffle" => Grouping::Shuffle,
            "local_or_shuffle" => Grouping::LocalOrShuffle,
            "all" => Grouping::All,
            "none" => Grouping::None,
            "direct" => Grouping::Direct,
            "fields" if self.fields.is_empty() => Grouping::Global,
            "fields" => Grouping::Fields(self.fields),
            _ => self.custom.grouping()?,
        };
        Ok(Input { source: self.source, stream: self.stream, grouping })
    }
}
