//! A distributed stream processor with Apache Storm's model.
//!
//! A *topology* is a graph of [spouts](Spout), which emit tuples, and [bolts](BasicBolt), which
//! take them in and emit more. Wire them up with a [`TopologyBuilder`] and hand it to [`main`]. The
//! executable then runs by itself, or on a cluster with `pampero submit`.
//!
//! ```no_run
//! use pampero::components::{Count, Format, ReadFile, WriteFile};
//! use pampero::{BasicBolt, BasicOutput, Declarer, Params, Result, TopologyBuilder, Tuple};
//!
//! struct Words;
//!
//! impl BasicBolt for Words {
//!     fn declare(&self, declarer: &mut Declarer) {
//!         declarer.reads(["line"]).fields(["word"]).never_blocks();
//!     }
//!
//!     fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
//!         let line: &str = input.get("line")?;
//!         line.split_whitespace().try_for_each(|word| out.emit([word]))
//!     }
//! }
//!
//! fn topology(params: &Params) -> Result<TopologyBuilder> {
//!     let input = params.absolute(params.require::<String>("input")?);
//!     let mut topology = TopologyBuilder::new("word-count");
//!     topology.spout("lines", move || ReadFile::new(&input));
//!     topology.bolt("words", || Words).parallelism(2).shuffle("lines");
//!     topology.bolt("counts", || Count::by(["word"])).parallelism(2).fields("words", ["word"]);
//!     topology.bolt("out", || WriteFile::new("-", Format::Jsonl)).global("counts");
//!     Ok(topology)
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     pampero::main(topology)
//! }
//! ```

pub mod cli;
mod entry;

pub use anyhow::{anyhow, bail, ensure};
pub use entry::main;
pub use pampero_connectors::{Async, AsyncBolt, BadRecord, OwnedTuple};
pub use pampero_runtime::{
    Anchors, BasicBolt, BasicOutput, Bolt, BoltOutput, BoltSetup, Context, Declarer, Destination, Error,
    FailCause, Field, FromValues, Handle, InputDeclarer, KeyedState, ListState, MapState, Next, OnFail,
    Positions, Received, Result, Secret, Spout, SpoutOutput, SpoutSetup, Staged, StateValue, States,
    StreamRef, Time, Timer, Topology, TopologyBuilder, Tracking, Transaction, Tuple, Unanchored, Waker,
};
pub use pampero_topology::{
    Bytes, DEAD_LETTERS, DEFAULT_STREAM, Entries, FromValue, Guarantee, InvalidInput, LATE_STREAM, Params,
    Problems, Row, TaskId, ToValue, Unavailable, Value, ValueRef, Values, Watermarks, values,
};

/// The built-in spouts and bolts. Those that have no type here are added by name, with [`spout`](components::spout)
/// and [`bolt`](components::bolt).
pub mod components {
    pub use pampero_components::{
        Aggregate, Algorithm, Count, Drpc, Format, Histogram, HistogramJoin, HistogramQuery, Join, JoinSide,
        Level, Log, Parse, Pass, ReadFile, Return, Split, Window, WriteFile,
    };
    pub use pampero_spec::single::{bolt, spout};
}

/// A component's own figures, from [`Context::counter`] and [`Context::histogram`].
pub mod metrics {
    pub use pampero_runtime::{Counter, Histogram};
}

/// Tests for one bolt or a whole topology, with no cluster.
pub mod testing {
    pub use pampero_runtime::testing::{
        BoltTest, Emitted, Figures, InputId, Outcome, RecordedError, TestRun, TopologyTest,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct GuideExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/time.md")]
struct TimeExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/state.md")]
struct StateExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/windows.md")]
struct WindowExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/histograms.md")]
struct HistogramExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/sharing.md")]
struct SharingExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/drpc.md")]
struct DrpcExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/multilang.md")]
struct MultilangExamples;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/monitoring.md")]
struct MonitoringExamples;
