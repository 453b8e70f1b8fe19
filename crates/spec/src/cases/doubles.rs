//! What stands in for the components that reach outside the topology.

use super::compare::Fields;
use super::file::Written;
use anyhow::anyhow;
use pampero_formats::Parsing;
use pampero_runtime::{
    BasicBolt, BasicOutput, Context, Declarer, Next, Result, Spout, SpoutOutput, Topology, Tracking, Tuple,
    Waker,
};
use pampero_topology::{DEFAULT_STREAM, InvalidInput, Value};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub enum Double {
    Itself,
    /// For a bolt that only holds tuples back.
    Pass,
    Sink,
    File(Option<Parsing>),
    Messages(Option<Parsing>),
    #[cfg(feature = "postgres")]
    Lookup(pampero_connectors::postgres::LookupSettings),
}

impl Double {
    pub fn is_a_lookup(&self) -> bool {
        !matches!(self, Self::Itself | Self::Pass | Self::Sink | Self::File(_) | Self::Messages(_))
    }

    /// For a bolt that emits. `rows` are a look-up's table.
    #[cfg_attr(not(feature = "postgres"), allow(unused_variables))]
    pub fn replace(&self, topology: &mut Topology, at: usize, rows: &[Written]) {
        match self {
            Self::Pass => topology.replace_bolt(at, || pampero_components::Pass),
            #[cfg(feature = "postgres")]
            Self::Lookup(settings) => {
                let table = Table(settings.clone(), rows.iter().map(|row| row.fields().to_vec()).collect());
                topology.replace_bolt(at, move || table.clone())
            }
            _ => {}
        }
    }
}

fn member(fields: &[(String, Value)], name: &str) -> Value {
    fields.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone()).unwrap_or_default()
}

#[cfg(feature = "postgres")]
#[derive(Clone)]
struct Table(pampero_connectors::postgres::LookupSettings, Vec<Fields>);

#[cfg(feature = "postgres")]
impl BasicBolt for Table {
    fn execute(&mut self, input: &Tuple<'_>, out: &mut BasicOutput<'_>) -> Result<()> {
        let Self(settings, rows) = self;
        let has = |row: &Fields, field: &String| {
            input.get(field).is_ok_and(|it| super::compare::matches(&member(row, field), &it))
        };
        let row = rows.iter().find(|row| settings.by.iter().all(|field| has(row, field)));
        let found = row.map(|row| Vec::from_iter(settings.into.iter().map(|name| member(row, name))));
        settings
            .join(input.fields(), &input.to_vec(), found.as_deref())
            .map_or(Ok(()), |values| out.emit(values))
    }
}

#[derive(Clone, Default)]
pub struct Captured(Arc<Mutex<Vec<Fields>>>);

impl Captured {
    pub fn replace(topology: &mut Topology, at: usize) -> Self {
        let captured = Self::default();
        let own = captured.clone();
        topology.replace_bolt(at, move || own.clone());
        captured
    }

    pub fn tap(topology: &mut Topology, component: &str, stream: &str) -> Self {
        let captured = Self::default();
        let own = captured.clone();
        topology.tap(component, stream, move || own.clone());
        captured
    }

    pub fn tuples(&self) -> Vec<Fields> {
        self.0.lock().clone()
    }
}

impl BasicBolt for Captured {
    fn execute(&mut self, input: &Tuple<'_>, _: &mut BasicOutput<'_>) -> Result<()> {
        self.0.lock().push(input.fields().iter().cloned().zip(input.to_vec()).collect());
        Ok(())
    }
}

/// A spout that emits what it is sent: a map of fields, text for the real one's `parse`, or `None` for the end.
#[derive(Clone)]
pub struct Script {
    source: Double,
    fields: Vec<String>,
    line: Arc<Mutex<Line>>,
}

type Line = (VecDeque<Option<Value>>, Option<Waker>);

impl Script {
    pub fn replace(topology: &mut Topology, at: usize, source: &Double) -> Self {
        let script = Self { source: source.clone(), fields: Vec::new(), line: Arc::default() };
        let own = script.clone();
        topology.replace_spout(at, move || own.clone());
        script
    }

    pub fn send(&self, record: Option<Value>) {
        let (waiting, waker) = &mut *self.line.lock();
        waiting.push_back(record);
        waker.iter().for_each(Waker::wake);
    }

    fn read(&self, record: Value) -> Result<Vec<Result<Vec<Value>, String>>, String> {
        let (decoder, is_file) = match &self.source {
            Double::File(parse) => (parse.as_ref().map(Parsing::for_files).transpose()?, true),
            Double::Messages(Some(parse)) => (Some(parse.for_messages()?), false),
            _ => (None, false),
        };
        Ok(match (record, decoder) {
            (Value::Map(given), decoder) => {
                let typed = |name: &String| {
                    decoder
                        .as_ref()
                        .map_or(Ok(member(&given, name)), |it| it.typed(name, member(&given, name)))
                };
                vec![self.fields.iter().map(typed).collect()]
            }
            (Value::Str(text), Some(decoder)) if is_file => decoder.decode_file(&text)?,
            (Value::Str(text), Some(decoder)) => Vec::from_iter(decoder.decode(&text).transpose()),
            (Value::Str(text), None) if is_file => text.lines().map(|line| Ok(vec![line.into()])).collect(),
            (other, _) => vec![Ok(vec![other])],
        })
    }
}

impl Spout for Script {
    fn declare(&self, _: &mut Declarer) {}

    fn open(&mut self, context: &Context) -> Result<()> {
        self.fields = context.fields(DEFAULT_STREAM).unwrap_or_default().to_vec();
        self.line.lock().1 = Some(context.waker());
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(sent) = self.line.lock().0.pop_front() else { return Ok(Next::After(Duration::MAX)) };
        let Some(record) = sent else { return Ok(Next::Done) };
        for read in self.read(record.clone()).map_err(InvalidInput::new)? {
            match read {
                // Metadata is null.
                Ok(values) => out.emit(Vec::from_iter(
                    values.into_iter().chain(std::iter::repeat(Value::Null)).take(self.fields.len()),
                ))?,
                Err(why) => {
                    out.set_aside(Tracking::Off, vec![("text".to_owned(), record.clone())], anyhow!(why))
                }
            }
        }
        Ok(Next::More)
    }

    /// The waker holds the topology, which holds this.
    fn close(&mut self) -> Result<()> {
        self.line.lock().1 = None;
        Ok(())
    }
}
