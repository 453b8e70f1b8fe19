//! One catalogued source. It is a topology of its own in this process, its connector and a bolt that hands the
//! tuples over, so any spout works here with its acks, positions and back-off.

use super::AddSource;
use pampero_proto::v1::{Candidate, SourceReading};
use pampero_runtime::{
    Bolt, BoltOutput, Context, Engine, Handle, Placement, Provisions, Result, TopologyBuilder, Tuple, Waker,
};
use pampero_topology::status::{SavedPositions, Stage};
use pampero_topology::{Guarantee, Mode, Value};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::xxh3_64;

/// The bolt's name. The connector has that of the `discover` spout, and so its leave to read streams.
const HANDOVER: &str = "handover-to-discover";

/// A tuple on its way to the spout.
pub struct Parcel {
    pub values: Vec<Value>,
    pub receipt: Receipt,
}

pub struct Receipt(Arc<Desk>, u64);

/// What a source's bolt and the spout share.
#[derive(Default)]
struct Desk {
    acked: Mutex<(Vec<u64>, Option<Waker>)>,
    handed_over: AtomicU64,
}

impl Receipt {
    pub fn ack(self) {
        let (acked, waker) = &mut *self.0.acked.lock();
        acked.push(self.1);
        waker.iter().for_each(Waker::wake);
    }
}

/// What all of a spout's sources are started with.
#[derive(Clone)]
pub struct Mooring {
    pub context: Context,
    pub fields: Vec<String>,
    pub add: AddSource,
    pub parcels: mpsc::SyncSender<Parcel>,
}

struct Handover {
    mooring: Mooring,
    /// The IRI, and for each field its value in the query's row.
    given: Vec<Value>,
    desk: Arc<Desk>,
    held: HashMap<u64, Handle>,
}

impl Bolt for Handover {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.desk.acked.lock().1 = Some(context.waker());
        Ok(())
    }

    fn execute(&mut self, input: Tuple<'_>, out: &mut BoltOutput) -> Result<()> {
        let mut values = self.given.clone();
        for (value, field) in values[1..].iter_mut().zip(&self.mooring.fields) {
            input
                .fields()
                .iter()
                .position(|it| it == field)
                .and_then(|at| input.values().get(at))
                .into_iter()
                .for_each(|own| *value = own.into());
        }
        let ticket = self.desk.handed_over.fetch_add(1, Ordering::Relaxed);
        self.held.insert(ticket, out.hold(input));
        if self.mooring.parcels.send(Parcel { values, receipt: Receipt(self.desk.clone(), ticket) }).is_ok() {
            self.mooring.context.waker().wake();
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        let acked = std::mem::take(&mut self.desk.acked.lock().0);
        acked.iter().filter_map(|ticket| self.held.remove(ticket)).for_each(|handle| out.ack(handle));
        Ok(())
    }

    /// The waker holds the engine, which holds this.
    fn close(&mut self) -> Result<()> {
        self.desk.acked.lock().1 = None;
        Ok(())
    }
}

pub struct Source {
    pub candidate: Candidate,
    pub engine: Engine,
    positions: SavedPositions,
    desk: Arc<Desk>,
    /// The tuples and the losses that have been reported.
    reported: (u64, u64),
    quiet: Duration,
    looked: Instant,
}

pub enum Health {
    Delivering,
    /// At the end of its input, or of a drain, with everything acked.
    Ended,
    Quiet(Duration),
    Failed(String),
}

/// What its positions are kept under. Other settings make another source.
pub fn key_of(Candidate { iri, connector, settings, .. }: &Candidate) -> String {
    format!("{:016x}", xxh3_64([iri.as_str(), connector, settings].join("\0").as_bytes()))
}

impl Source {
    pub fn start(candidate: &Candidate, mooring: &Mooring, positions: SavedPositions) -> Result<Self> {
        let (context, desk) = (&mooring.context, Arc::<Desk>::default());
        // Brokers know a client by its topology's name, so each source needs one of its own.
        let name = format!(
            "{:.80}-{:016x}",
            context.topology(),
            xxh3_64([context.component(), &candidate.iri].join(" ").as_bytes())
        );
        let mut builder = TopologyBuilder::new(name);
        builder.guarantee(context.guarantee().min(Guarantee::AtLeastOnce)).timeout(None);
        (mooring.add)(&mut builder, context.component(), &candidate.connector, &candidate.settings)?;
        let bound = |field: &String| {
            candidate.bindings.get(field).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
        };
        let given = Vec::from_iter(
            [candidate.iri.as_str().into()].into_iter().chain(mooring.fields.iter().map(bound)),
        );
        let (own, shared) = (mooring.clone(), desk.clone());
        let handover = move || Handover {
            mooring: own.clone(),
            given: given.clone(),
            desk: shared.clone(),
            held: HashMap::new(),
        };
        builder.bolt(HANDOVER, handover).global(context.component());
        let mut topology = builder.build()?;
        topology.provide(Provisions { resources: None, ..context.provisions().clone() });
        let placement = Placement { positions: positions.clone(), ..Placement::alone(&topology) };
        let engine = Engine::start(topology, &placement, || {})?;
        engine.set_mode(Mode::Active);
        Ok(Self {
            candidate: candidate.clone(),
            engine,
            positions,
            desk,
            reported: (0, 0),
            quiet: Duration::ZERO,
            looked: Instant::now(),
        })
    }

    /// Its positions, if it has any, with their key.
    pub fn saved(&self) -> Option<(String, SavedPositions)> {
        (!self.positions.is_empty()).then(|| (key_of(&self.candidate), self.positions.clone()))
    }

    /// Adds what it has done since the last look to `reading`. Time for which the spout was held up is no silence.
    pub fn look(&mut self, reading: &mut SourceReading, most_quiet: Duration) -> Health {
        let (progress, elapsed) =
            (self.engine.progress(), std::mem::replace(&mut self.looked, Instant::now()).elapsed());
        let missed = progress.metrics.iter().filter(|it| it.name == "missed").map(|it| it.sum as u64);
        let lost = progress.figures.iter().map(|it| it.set_aside).chain(missed).sum::<u64>();
        let (tuples, was) = (self.desk.handed_over.load(Ordering::Relaxed), self.reported);
        (self.reported, reading.records, reading.lost) =
            ((tuples, lost), reading.records + tuples - was.0, reading.lost + lost.saturating_sub(was.1));
        if progress.positions.values().any(|it| !it.is_empty()) {
            self.positions = progress.positions;
        }
        let is_excused = progress.figures.iter().any(|it| it.pending > 0);
        self.quiet =
            if tuples > was.0 || is_excused { Duration::ZERO } else { self.quiet + elapsed.min(most_quiet) };
        match progress.fault {
            Some(fault) => Health::Failed(fault.message),
            None if progress.stage >= Stage::Drained => Health::Ended,
            None if tuples > was.0 => Health::Delivering,
            None => Health::Quiet(self.quiet),
        }
    }
}
