//! The components that a YAML file can name. Parsing, the reference and the schema all come from this list.

use crate::cases::Double;
use crate::report::Mistakes;
use crate::settings;
use crate::tree::{Node, NodeId};
use pampero_components::*;
use pampero_connectors::{self as connectors, Inlet, Outlet, tcp};
use pampero_multilang::{ShellBolt, ShellSettings, ShellSpout};
use pampero_runtime::{
    BasicBolt, BasicOutput, Bolt, BoltSetup, Declarer, Next, Result, Spout, SpoutOutput, SpoutSetup,
    TopologyBuilder, Tuple,
};
use pampero_sharing::*;
use pampero_topology::{Kind, Params};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

#[cfg_attr(not(feature = "reference"), allow(dead_code))]
pub struct Builtin {
    pub name: &'static str,
    pub kind: Kind,
    /// Its settings, as YAML.
    pub example: &'static str,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    read: Box<Read>,
}

type Read = dyn Fn(&mut Builtins<'_>, &Node) -> Option<(Add, Double)> + Send + Sync;
type AddSpout = Box<dyn for<'b> FnOnce(&'b mut TopologyBuilder, &str) -> SpoutSetup<'b>>;
type AddBolt = Box<dyn for<'b> FnOnce(&'b mut TopologyBuilder, &str) -> BoltSetup<'b>>;

pub enum Add {
    Spout(AddSpout),
    Bolt(AddBolt),
}

pub static BUILTINS: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
    let mut all = Vec::new();
    all.extend(local());
    all.extend(steps());
    all.extend(drpc());
    all.extend(sharing());
    all.extend(shell());
    all.extend(connectors());
    all.sort_by_key(|builtin| (builtin.kind == Kind::Bolt, builtin.name));
    all
});

pub fn names(kind: Kind) -> Vec<&'static str> {
    BUILTINS.iter().filter(|builtin| builtin.kind == kind).map(|builtin| builtin.name).collect()
}

fn local() -> [Builtin; 4] {
    let file = |builtins: &mut Builtins<'_>, settings: &mut FileSettings, node: &Node| {
        builtins.refuse_empty(settings.path(), node)?;
        settings.place_in(&builtins.params.absolute(""));
        builtins.files_read.push(settings.clone());
        Some(Double::File(settings.parse.clone()))
    };
    let write = |builtins: &mut Builtins<'_>, settings: &mut WriteSettings, node: &Node| {
        builtins.refuse_empty(settings.path(), node)?;
        settings.place_in(&builtins.params.absolute(""));
        builtins.files_written.push((settings.path().to_owned(), node.get("path").unwrap_or(node).id));
        Some(Double::Sink)
    };
    let table = "\n  path: readings/*.csv\n  parse:\n    fields: {device: string, ts: time, celsius: float}";
    let made_up =
        "\n  rate: 10\n  fields: {device: \"'d' + string(n % 3)\", ts: now, celsius: 15.0 + random * 10.0}";
    [
        spout("file", table, ReadFile::from, file),
        spout::<GenerateSettings, _>("generate", made_up, Generate::from, |_, _, _| {
            Some(Double::Messages(None))
        }),
        bolt("write", "{path: \"out/{device}/{ts:%Y-%m-%d}.csv\", format: csv}", WriteFile::from, write),
        bolt::<LogSettings, _>("log", "{level: warn}", Log::from, sink),
    ]
}

fn steps() -> [Builtin; 17] {
    let window = "\n  by: [device]\n  time: ts\n  tumbling: 1m\n  aggregates: {readings: count, celsius: {mean: celsius}}";
    let join = "\n  left: {from: orders, by: [id], fields: [item]}\n  right: {from: payments, by: [order], fields: [amount]}\n  interval: {after: 10m}";
    let histogram =
        "\n  field: celsius\n  resolution: 0.1\n  deviation: 10\n  sliding: {size: 20s, slide: 1s}";
    let alert = "{by: [device], when: celsius > 30, for: 1m, until: celsius < 28, silent: 5m}";
    let throttle = |_: &mut Builtins<'_>, settings: &mut ThrottleSettings, _: &Node| {
        Some(if settings.waits() { Double::Pass } else { Double::Itself })
    };
    [
        step::<AlertSettings, Alert>("alert", alert),
        step::<CountSettings, Count>("count", "{by: [device]}"),
        step::<DedupeSettings, Dedupe>("dedupe", "{by: [device, ts], within: 10m}"),
        step::<Filter, Filter>("filter", "celsius > 30 && device.startsWith('oven')"),
        step::<FlattenSettings, Flatten>("flatten", "{field: tags, into: tag}"),
        step::<HistogramSettings, Histogram>("histogram", histogram),
        step::<HistogramJoin, HistogramJoin>("histogram-join", "{left: ovens, right: kilns}"),
        step::<HistogramQuerySettings, HistogramQuery>(
            "histogram-query",
            "{queries: {hot: 80..100, exact: 75}}",
        ),
        step::<JoinSettings, Join>("join", join),
        step::<MapSettings, Map>("map", "{set: {fahrenheit: celsius * 1.8 + 32}, drop: [celsius]}"),
        step::<ParseSettings, Parse>(
            "parse",
            "{field: line, format: json, fields: {sensor: string, at: time}}",
        ),
        step::<PassSettings, Pass>("pass", "{}"),
        step::<Route, Route>("route", "{hot: celsius > 30, cold: celsius < 0}"),
        step::<SampleSettings, Sample>("sample", "{fraction: 0.1, by: [device]}"),
        step::<SplitSettings, Split>("split", "{field: line, into: word}"),
        bolt("throttle", "{limit: 5, per: 1m, excess: drop, by: [device]}", Throttle::from, throttle),
        step::<WindowSettings, Window>("window", window),
    ]
}

fn drpc() -> [Builtin; 2] {
    let example = "{function: words, gather: list, timeout: 5s}";
    [
        spout::<DrpcSettings, _>("drpc", example, Drpc::from, |_, _, _| Some(Double::Messages(None))),
        bolt::<ReturnSettings, _>("return", "{}", Return::from, sink),
    ]
}

fn sharing() -> [Builtin; 5] {
    let publish = |builtins: &mut Builtins<'_>, settings: &mut PublishSettings, _: &Node| {
        settings.place_in(builtins.params);
        Some(Double::Sink)
    };
    let discover =
        "\n  query: SELECT ?source { ?source a <urn:city:Thermometer> }\n  fields: [celsius]\n  limit: 3";
    let downgrade = "{remove: [privacy], drop: [driver], hash: [van], key: \"env:VAN_KEY\", coarsen: {lat: 0.01, lon: 0.01}}";
    [
        bolt("publish", "{stream: positions, buffer: 64MiB}", Publish::from, publish),
        spout::<SubscribeSettings, _>(
            "subscribe",
            "{stream: positions, fields: [van, lat, lon], since: start}",
            Subscribe::from,
            |_, _, _| Some(Double::Messages(None)),
        ),
        spout::<DiscoverSettings, _>(
            "discover",
            discover,
            |it| Discover::new(it, crate::single::source),
            |_, _, _| Some(Double::Messages(None)),
        ),
        bolt::<RefineSettings, _>("refine", "{spout: sensors, field: query}", Refine::from, sink),
        step::<DowngradeSettings, Downgrade>("downgrade", downgrade),
    ]
}

fn shell() -> [Builtin; 2] {
    let split = "\n  command: [python, split.py]\n  fields: [word]\n  python: {packages: [pystorm==3.1.4]}";
    [
        spout(
            "shell",
            "{command: [node, sentences.js], fields: [sentence]}",
            ShellSpout::from,
            |all, it, node| {
                all.note_shell(it, node);
                Some(Double::Messages(None))
            },
        ),
        bolt("shell", split, ShellBolt::from, |all, it, node| {
            all.note_shell(it, node);
            Some(Double::Itself)
        }),
    ]
}

macro_rules! source {
    ($name:literal, $example:expr, $settings:ty, $make:expr) => {
        spout::<$settings, _>($name, $example, $make, |_, settings, _| {
            Some(Double::Messages(settings.parse.clone()))
        })
    };
}

fn connectors() -> Vec<Builtin> {
    #[allow(unused_mut)]
    let mut all = vec![
        source!("tcp", "{listen: 5140, parse: {format: clf}}", tcp::TcpSource, Inlet::from),
        outlet::<tcp::TcpSinkSettings, tcp::TcpSink>("tcp", "{connect: \"collector:5170\"}"),
    ];
    #[cfg(feature = "http")]
    all.extend({
        use connectors::http::*;
        let hook = "{url: \"https://example.com/devices/{device}\", token: \"env:HOOK_TOKEN\"}";
        [
            source!("http", "{listen: 8081, parse: {fields: [device, celsius]}}", HttpSource, Inlet::from),
            bolt("http", hook, WebhookSettings::bolt, sink),
        ]
    });
    #[cfg(feature = "kafka")]
    all.extend({
        use connectors::kafka::*;
        let example = "\n  brokers: localhost:9092\n  topics: readings\n  parse: {fields: {device: string, ts: time, celsius: float}}\n  metadata: [partition]";
        [
            source!("kafka", example, KafkaSourceSettings, KafkaSource::from),
            outlet::<KafkaSinkSettings, KafkaSink>("kafka", "{brokers: \"localhost:9092\", topic: averages, key: device}"),
        ]
    });
    #[cfg(feature = "mqtt")]
    all.extend({
        use connectors::mqtt::*;
        let example = "\n  broker: localhost:1883\n  topics: sensors/+/celsius\n  parse: {format: text, fields: {celsius: float}}\n  metadata: [topic]";
        [
            source!("mqtt", example, MqttSource, Inlet::from),
            outlet::<MqttSinkSettings, MqttSink>("mqtt", "{broker: \"localhost:1883\", topic: \"alerts/{device}\"}"),
        ]
    });
    #[cfg(feature = "postgres")]
    all.extend({
        use connectors::postgres::*;
        let table = "\n  url: postgres://pampero@localhost/plant\n  password: env:PGPASSWORD\n  table: readings\n  upsert: [device, ts]";
        let query = "\n  url: postgres://pampero@localhost/plant\n  query: SELECT room FROM devices WHERE id = $1\n  by: [device]\n  into: [room]";
        [
            bolt::<PostgresSinkSettings, _>("postgres", table, PostgresSink::from, sink),
            bolt("lookup", query, LookupSettings::bolt, |_, settings, _| Some(Double::Lookup(settings.clone()))),
        ]
    });
    #[cfg(feature = "redis")]
    all.extend({
        use connectors::redis::*;
        let example = "{server: \"localhost:6379\", stream: readings, parse: {fields: {device: string, celsius: float}}}";
        [
            source!("redis", example, RedisSource, Inlet::from),
            outlet::<RedisSinkSettings, RedisSink>("redis", "{server: \"localhost:6379\", key: \"last:{device}\", expire: 1h}"),
        ]
    });
    all
}

trait Settings: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static {}
impl<T: DeserializeOwned + JsonSchema + Clone + Send + Sync + 'static> Settings for T {}

/// Completes settings, and says what stands in for the component in a test. `None` after reporting a mistake.
type Prepare<S> = fn(&mut Builtins<'_>, &mut S, &Node) -> Option<Double>;

fn builtin<S: Settings>(
    (name, kind, example): (&'static str, Kind, &'static str),
    prepare: Prepare<S>,
    add: impl Fn(S) -> Add + Send + Sync + 'static,
) -> Builtin {
    let read = move |builtins: &mut Builtins<'_>, node: &Node| {
        let mut settings = settings::read(node, builtins.mistakes)?;
        prepare(builtins, &mut settings, node).map(|double| (add(settings), double))
    };
    Builtin { name, kind, example, schema: S::json_schema, read: Box::new(read) }
}

fn spout<S: Settings, T: Spout>(
    name: &'static str,
    example: &'static str,
    make: fn(S) -> T,
    prepare: Prepare<S>,
) -> Builtin {
    let add = move |settings: S| {
        Add::Spout(Box::new(move |builder, name| builder.spout(name, move || make(settings.clone()))))
    };
    builtin((name, Kind::Spout, example), prepare, add)
}

fn bolt<S: Settings, T: Bolt>(
    name: &'static str,
    example: &'static str,
    make: fn(S) -> T,
    prepare: Prepare<S>,
) -> Builtin {
    let add = move |settings: S| {
        Add::Bolt(Box::new(move |builder, name| builder.bolt(name, move || make(settings.clone()))))
    };
    builtin((name, Kind::Bolt, example), prepare, add)
}

fn step<S: Settings, T: Bolt + From<S>>(name: &'static str, example: &'static str) -> Builtin {
    bolt(name, example, T::from, |_, _, _| Some(Double::Itself))
}

fn outlet<S: Settings, T: connectors::Sink + From<S>>(name: &'static str, example: &'static str) -> Builtin {
    bolt(name, example, |settings: S| Outlet::from(T::from(settings)), sink)
}

fn sink<S>(_: &mut Builtins<'_>, _: &mut S, _: &Node) -> Option<Double> {
    Some(Double::Sink)
}

/// Builds components, and notes the files they use.
pub struct Builtins<'a> {
    pub params: &'a Params,
    pub mistakes: &'a Mistakes,
    pub files_read: Vec<FileSettings>,
    pub files_written: Vec<(PathBuf, NodeId)>,
    pub shells: Vec<ShellSettings>,
}

impl<'a> Builtins<'a> {
    pub fn new(params: &'a Params, mistakes: &'a Mistakes) -> Self {
        Self { params, mistakes, files_read: Vec::new(), files_written: Vec::new(), shells: Vec::new() }
    }

    /// `None` after reporting why not.
    pub fn read(&mut self, kind: Kind, name: &str, node: &Node) -> Option<(Add, Double)> {
        let Some(builtin) = BUILTINS.iter().find(|builtin| (builtin.kind, builtin.name) == (kind, name))
        else {
            self.mistakes.anywhere(pampero_topology::unknown(&kind.to_string(), name, names(kind)));
            return None;
        };
        (builtin.read)(self, node)
    }

    fn note_shell(&mut self, settings: &mut ShellSettings, node: &Node) {
        // Read as a setting, each value has become text.
        let conf = node.get("conf").map_or(&[][..], Node::entries);
        settings.conf = conf.iter().map(|entry| (entry.key.clone(), entry.value.json())).collect();
        self.shells.push(settings.clone());
    }

    fn refuse_empty(&self, path: &Path, settings: &Node) -> Option<()> {
        if path.as_os_str().is_empty() {
            self.mistakes.at(settings.get("path").unwrap_or(settings).id, "the path is empty; name a file");
            return None;
        }
        Some(())
    }
}

/// Stands in for a component with a mistake, so that the rest can be checked. It never runs.
pub struct StandIn;

impl Spout for StandIn {
    fn declare(&self, _: &mut Declarer) {}

    fn next(&mut self, _: &mut SpoutOutput) -> Result<Next> {
        Ok(Next::Done)
    }
}

impl BasicBolt for StandIn {
    fn execute(&mut self, _: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        Ok(())
    }
}
