//! How the command line says that converted components are run.

use super::draft::{Body, Draft, Warnings};
use crate::read_text;
use pampero_multilang::python::{self, Python};
use pampero_runtime::Secret;
use pampero_topology::InvalidInput;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Default)]
pub struct PythonOptions {
    /// Its paths are as they were typed, and the requirements are on this machine.
    pub python: Python,
    /// For shell components in any language.
    pub secrets: Vec<(String, Secret)>,
}

impl PythonOptions {
    /// The same for any host. What is among the resources travels with them.
    pub(super) fn placed(&self, draft: &mut Draft) -> Result<Python, InvalidInput> {
        let Python { interpreter, requirements, index, wheelhouse, virtualenv, .. } = self.python.clone();
        let travelling = |path: PathBuf| {
            let inside =
                draft.resources.as_ref().and_then(|it| it.canonicalize().ok()).zip(path.canonicalize().ok());
            let inside =
                inside.and_then(|(folder, path)| Some(Path::new(".").join(path.strip_prefix(folder).ok()?)));
            inside.unwrap_or_else(|| absolute(&path))
        };
        Ok(Python {
            interpreter: interpreter
                .map(|it| if it.contains('/') { absolute(it.as_ref()).display().to_string() } else { it }),
            wheelhouse: wheelhouse.map(travelling),
            virtualenv: virtualenv.as_deref().map(absolute),
            packages: requirements.map_or(Ok(Vec::new()), |file| packages(&file, 0, &mut draft.warnings))?,
            requirements: None,
            index,
        })
    }

    pub(super) fn give(&self, python: &Python, draft: &mut Draft) {
        for component in &mut draft.components {
            if let Body::Shell(shell) = &mut component.body {
                shell.secrets.clone_from(&self.secrets);
                shell.python = python::runs(&shell.command).then(|| python.clone());
            }
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The lines of a file of requirements, and of the files that it names.
pub fn packages(file: &Path, depth: usize, warnings: &mut Warnings) -> Result<Vec<String>, InvalidInput> {
    if depth > python::MOST_NESTING {
        return Err(InvalidInput::new(format!(
            "{} is named by the requirements that it names",
            file.display()
        )));
    }
    let (text, mut lines) = (read_text(file)?.replace("\\\n", " "), Vec::new());
    for line in text.lines() {
        let line =
            Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#'))).join(" ");
        if has_a_login(&line) {
            let advice = "write ${NAME} in its place, and give that with --secret";
            warnings.add(format!("a login in {} becomes part of the topology; {advice}", file.display()));
        }
        let beside = |name| file.parent().unwrap_or(file).join(name);
        match python::other_list(&line).filter(|(_, name)| !name.contains("://")) {
            Some(("-r" | "--requirement", name)) => {
                lines.extend(packages(&beside(name), depth + 1, warnings)?)
            }
            Some((flag, name)) => {
                let path = absolute(&beside(name));
                warnings.add(format!(
                    "the constraints in {} are not uploaded; each host needs that file",
                    path.display()
                ));
                lines.push(format!("{flag} {}", path.display()));
            }
            None => lines.extend(Some(line).filter(|line| !line.is_empty())),
        }
    }
    Ok(lines)
}

fn has_a_login(line: &str) -> bool {
    let mut hosts =
        ["http://", "https://"].into_iter().filter_map(|it| line.split_once(it)?.1.split(['/', ' ']).next());
    hosts.any(|host| host.contains('@') && !host.contains("${"))
}
