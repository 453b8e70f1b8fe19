//! Which built-in stands for a Java class.

use super::Purpose;
use super::draft::{Body, Builtin, Warnings, map};
use crate::builtins;
use pampero_topology::{Grouping, Kind};
use serde::Deserialize;
use serde_json::Value;
use serde_yaml::Value as Yaml;

const TEST_WORDS: &str = "['nathan', 'mike', 'jackson', 'golda', 'bertels'][int(random * 5.0)]";

/// A word in a class's name, and the built-in that it suggests. The first that is of the right kind counts.
const HINTS: [(&str, &str); 27] = [
    ("kafka", "kafka"),
    ("mqtt", "mqtt"),
    ("redis", "redis"),
    ("jdbclookup", "lookup"),
    ("jdbc", "postgres"),
    ("postgres", "postgres"),
    ("drpc", "drpc"),
    ("return", "return"),
    ("hdfs", "write"),
    ("hdfs", "file"),
    ("file", "write"),
    ("file", "file"),
    ("http", "http"),
    ("socket", "tcp"),
    ("join", "join"),
    ("window", "window"),
    ("count", "count"),
    ("split", "split"),
    ("filter", "filter"),
    ("dedup", "dedupe"),
    ("pars", "parse"),
    ("print", "log"),
    ("log", "log"),
    ("random", "generate"),
    ("test", "generate"),
    ("identity", "pass"),
    ("hbase", "postgres"),
];

/// An object as Flux describes it, with each `ref` replaced by what it names.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub class_name: String,
    pub constructor_args: Vec<Value>,
    pub properties: Vec<Call>,
    pub config_methods: Vec<Call>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    name: String,
    args: Vec<Value>,
}

impl Object {
    pub fn of(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or_default()
    }

    /// Storm's classes were in `backtype.storm` before its version 1.
    pub fn storms_name(class: &str) -> Option<&str> {
        ["org.apache.storm.", "backtype.storm."].iter().find_map(|package| class.strip_prefix(package))
    }

    fn argument(&self, at: usize) -> &Value {
        self.constructor_args.get(at).unwrap_or(&Value::Null)
    }

    pub fn body(
        &self,
        id: &str,
        kind: Kind,
        purpose: Purpose,
        warnings: &mut Warnings,
    ) -> Result<Body, String> {
        let builtin = |name, settings, fields: &[&str]| {
            Body::Builtin(Builtin {
                name,
                settings,
                fields: fields.iter().map(|it| it.to_string()).collect(),
            })
        };
        let nothing = || map::<&str>([]);
        Ok(match (kind, Self::storms_name(&self.class_name).unwrap_or_default()) {
            (Kind::Spout, "testing.TestWordSpout") => {
                let settings = map([("rate", 10.into()), ("fields", map([("word", TEST_WORDS.into())]))]);
                builtin("generate", settings, &["word"])
            }
            (Kind::Spout, "drpc.DRPCSpout") => {
                let function = self.argument(0).as_str().ok_or("DRPCSpout takes the name of a function")?;
                builtin("drpc", map([("function", function.into())]), &["args", "return-info"])
            }
            (Kind::Bolt, "testing.TestWordCounter") => Body::WordCounter,
            (Kind::Bolt, "flux.wrappers.bolts.LogInfoBolt") => builtin("log", nothing(), &[]),
            (Kind::Bolt, "drpc.ReturnResults") => builtin("return", nothing(), &[]),
            _ if purpose != Purpose::Edit => {
                return Err(format!(
                    "{}; `pampero convert` prints this topology for you to edit",
                    self.refusal(kind)
                ));
            }
            (_, class) => {
                match (class == "kafka.spout.KafkaSpout").then(|| self.kafka(id, warnings)).flatten() {
                    Some(kafka) => Body::Reordered(kafka),
                    None => {
                        warnings.add(format!("replace `{id}`: {}", self.refusal(kind)));
                        Body::Unknown(self.class_name.clone())
                    }
                }
            }
        })
    }

    fn refusal(&self, kind: Kind) -> String {
        let (class, own) = (&self.class_name, builtins::names(kind));
        let simple = class.rsplit('.').next().unwrap_or_default().to_lowercase();
        let hint =
            |name: &str| HINTS.iter().find(|(word, builtin)| name.contains(word) && own.contains(builtin));
        let nearest =
            hint(&simple).or_else(|| hint(&class.to_lowercase())).map_or("shell", |(_, builtin)| builtin);
        format!(
            "`{class}` is a Java class, which Pampero cannot run; the nearest built-in {kind} is `{nearest}` \
             (see `pampero components {nearest}`)"
        )
    }

    fn kafka(&self, id: &str, warnings: &mut Warnings) -> Option<Builtin> {
        let builder = Self::of(Self::of(self.argument(0)).argument(0));
        let brokers = Vec::from_iter(builder.argument(0).as_str()?.split(',').map(str::trim));
        let topics = Vec::from_iter(builder.constructor_args.iter().skip(1).flat_map(texts));
        if topics.is_empty() {
            return None;
        }
        let mut settings = vec![("brokers", Yaml::from(brokers)), ("topics", topics.into())];
        let mut left_out = Vec::new();
        for Call { name, args } in builder.properties.iter().chain(&builder.config_methods) {
            let given = match (name.as_str(), args.as_slice()) {
                ("setProp", [Value::String(key), value]) => vec![(key.as_str(), value)],
                ("setProp", [Value::Object(all)]) => all.iter().map(|(key, it)| (key.as_str(), it)).collect(),
                ("setGroupId", [group]) => vec![("group.id", group)],
                _ => vec![(name.as_str(), &Value::Null)],
            };
            for (key, value) in given {
                match value.as_str() {
                    Some(group) if key == "group.id" => settings.push(("group", group.into())),
                    Some(class) if class.ends_with(".StringDeserializer") => {}
                    _ => left_out.push(key),
                }
            }
        }
        if !left_out.is_empty() {
            let keys = left_out.join(", ");
            warnings.add(format!(
                "these settings of `{id}` are not converted: {keys} (see `pampero components kafka`)"
            ));
        }
        let fields = ["topic", "partition", "offset", "key", "value"];
        settings.push(("metadata", fields[..4].into()));
        Some(Builtin { name: "kafka", settings: map(settings), fields: fields.map(str::to_owned).into() })
    }

    pub fn grouping(&self) -> Result<Grouping, String> {
        match Self::storms_name(&self.class_name) {
            Some("grouping.PartialKeyGrouping") => {
                let fields = Self::of(self.argument(0));
                let given = fields.constructor_args.iter().chain([self.argument(0)]);
                Ok(Grouping::PartialKey(given.flat_map(texts).map(str::to_owned).collect()))
            }
            Some("grouping.ShuffleGrouping" | "grouping.LoadAwareShuffleGrouping") => Ok(Grouping::Shuffle),
            _ => Err(format!(
                "`{}` is a Java class, which Pampero cannot run; the nearest grouping is a direct one, with which \
                 the sender names each tuple's task",
                self.class_name
            )),
        }
    }
}

/// One text, or a list of them.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}
