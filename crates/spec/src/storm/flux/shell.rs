//! `FluxShellSpout` and `FluxShellBolt`: their arguments and their methods.

use super::files::File;
use crate::storm::draft::Shell;
use crate::tree::Node;
use pampero_formats::Named;
use pampero_topology::conf::Conf;
use pampero_topology::{DEFAULT_STREAM, unknown};

/// Each with what it takes.
const METHODS: [(&str, &str); 5] = [
    ("setDefaultStream", "[[FIELD, …]]"),
    ("setNamedStream", "[NAME, [FIELD, …]]"),
    ("addComponentConfig", "[KEY, VALUE]"),
    ("setEnv", "[{NAME: VALUE}]"),
    ("changeChildCWD", "[false]"),
];

pub fn read(file: &File, node: &Node, conf: &mut Conf) -> Shell {
    let mut shell = Shell::default();
    match file.list(node, "constructorArgs") {
        [command, fields @ ..] if fields.len() <= 1 => {
            shell.command = file.value(command).unwrap_or_default();
            fields.iter().for_each(|fields| declare(&mut shell, DEFAULT_STREAM.to_owned(), file.value(fields)));
        }
        _ => file.mistakes.at(
            node.get("constructorArgs").unwrap_or(node).id,
            "`constructorArgs` has to be a command and, if it has any, the fields: [[python, split.py], [word]]",
        ),
    }
    for property in file.list(node, "properties").iter().filter(|it| file.has_keys(it, &["name", "value"])) {
        let Some(name) = file.required::<String>(property, "name") else { continue };
        let mut letters = name.chars();
        let setter = format!("set{}{}", letters.next().unwrap_or_default().to_uppercase(), letters.as_str());
        let arguments = property.get("value").map_or(&[][..], std::slice::from_ref);
        call(file, property, &setter, arguments, &mut shell, conf);
    }
    for method in file.list(node, "configMethods").iter().filter(|it| file.has_keys(it, &["name", "args"])) {
        if let Some(name) = file.required::<String>(method, "name") {
            call(file, method, &name, file.list(method, "args"), &mut shell, conf);
        }
    }
    shell
}

fn call(file: &File, at: &Node, method: &str, arguments: &[Node], shell: &mut Shell, conf: &mut Conf) {
    match (method, arguments) {
        ("setDefaultStream", [fields]) => declare(shell, DEFAULT_STREAM.to_owned(), file.value(fields)),
        ("setNamedStream", [name, fields]) => {
            declare(shell, file.value(name).unwrap_or_default(), file.value(fields))
        }
        ("addComponentConfig", [key, value]) => {
            conf.extend(file.value::<String>(key).map(|key| super::setting(file, &key, value)));
        }
        ("setEnv", [variables]) => shell.env = file.value::<Named<String>>(variables).unwrap_or_default().0,
        ("changeChildCWD", [changes]) => shell.keeps_folder = file.flag(Some(changes)) == Some(false),
        _ => match METHODS.iter().find(|(name, _)| *name == method) {
            Some((_, takes)) => file.mistakes.at(at.id, format!("`{method}` takes the args {takes}")),
            None => file.mistakes.at(at.id, unknown("method", method, METHODS.map(|(name, _)| name))),
        },
    }
}

fn declare(shell: &mut Shell, stream: String, fields: Option<Vec<String>>) {
    shell.streams.retain(|(name, _)| *name != stream);
    shell.streams.push((stream, fields.unwrap_or_default()));
}
