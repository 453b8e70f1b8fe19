use super::AddSource;
use super::choice::Choice;
use super::line::{Line, News};
use super::source::{Health, Mooring, Parcel, Receipt, Source, key_of};
use crate::Commons;
use anyhow::anyhow;
use pampero_formats::Span;
use pampero_proto::v1::{Interest, SourceReading};
use pampero_runtime::{Context, Declarer, Error, Next, Positions, Result, Spout, SpoutOutput, Tracking};
use pampero_topology::status::SavedPositions;
use pampero_topology::{Guarantee, InvalidInput, Mode, Sharing, Unavailable, limits};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

const PARCELS_WAITING: usize = 256;
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const DRAIN_TIME: Duration = Duration::from_secs(30);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// A source that has failed, and has run for this long since without failing, counts as working again.
const PROBATION: Duration = Duration::from_secs(30);
/// Half of what one source may have pending at first.
const PENDING_BEFORE_A_CHECKPOINT: usize = 512;

/// Runs the catalogued sources that a SPARQL query finds, and emits their tuples, each with its `source`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscoverSettings {
    /// A `SELECT` with the variable `?source`.
    query: String,
    /// What it emits after `source`. Each is the source's field of that name, or else the query's variable, or else null.
    fields: Vec<String>,
    /// How many of the best sources to run. The default is all, up to 1,000.
    limit: Option<u32>,
    /// A source that gives nothing for this long has failed.
    silent: Option<Span>,
}

pub struct Discover {
    settings: DiscoverSettings,
    add: AddSource,
    open: Option<Open>,
}

struct Open {
    /// Before the sources, whose bolts it lets go.
    parcels: mpsc::Receiver<Parcel>,
    commons: Arc<Commons>,
    mooring: Mooring,
    choice: Choice,
    running: BTreeMap<String, Source>,
    /// Those that are no longer wanted, and since when. They hand over what they have read first.
    draining: BTreeMap<String, (Source, Instant)>,
    /// Of sources that have stopped too, for as many as there is room for.
    positions: BTreeMap<String, SavedPositions>,
    pending: HashMap<u64, Receipt>,
    emitted: u64,
    readings: BTreeMap<String, SourceReading>,
    reports: watch::Sender<Vec<SourceReading>>,
    news: Arc<Mutex<Option<News>>>,
    trouble: Option<News>,
    looked: Instant,
    reported: Instant,
    _line: AbortOnDropHandle<()>,
}

impl Discover {
    pub fn new(settings: DiscoverSettings, add: AddSource) -> Self {
        Self { settings, add, open: None }
    }

    fn set_mode(&self, mode: Mode) -> Result<()> {
        self.open.iter().flat_map(|it| it.running.values()).for_each(|source| source.engine.set_mode(mode));
        Ok(())
    }
}

impl Open {
    fn hear(&mut self, news: News, limit: Option<u32>, out: &mut SpoutOutput) {
        let News::Selection(mut selection) = news else { return self.trouble = Some(news) };
        // A source starts anew when its candidate changes, so only what it uses is kept.
        selection
            .candidates
            .iter_mut()
            .for_each(|it| it.bindings.retain(|name, _| self.mooring.fields.contains(name)));
        if limit.is_none() && selection.candidates.len() > limits::DISCOVERED_SOURCES {
            selection.warnings.push(format!(
                "its query finds more sources than the {} that it can run",
                limits::DISCOVERED_SOURCES
            ));
        }
        let fresh = selection.warnings.iter().filter(|it| !self.choice.selection.warnings.contains(it));
        fresh.for_each(|warning| out.report(anyhow!(warning.clone())));
        self.choice.select(selection);
        self.trouble = None;
    }

    fn fail(&mut self, iri: &str, why: Error, out: &mut SpoutOutput) {
        out.report(why.context(format!("the source <{iri}> has failed")));
        self.running.remove(iri);
        self.choice.fail(iri, Instant::now());
    }

    fn look(&mut self, silent: Option<Span>, out: &mut SpoutOutput) {
        let (elapsed_ms, mut failures) =
            (std::mem::replace(&mut self.looked, Instant::now()).elapsed().as_millis() as u64, Vec::new());
        for (iri, source) in &mut self.running {
            let reading = self.readings.entry(iri.clone()).or_default();
            match source.look(reading, 2 * LOOK_INTERVAL) {
                Health::Failed(why) => failures.push((iri.clone(), anyhow!(why))),
                Health::Quiet(time) if silent.is_some_and(|it| time >= it.0) => {
                    failures.push((iri.clone(), anyhow!("it has given nothing for {time:.1?}")))
                }
                Health::Quiet(time) if silent.is_some() || time < PROBATION => {}
                Health::Ended => {
                    self.choice.prove(iri);
                    self.choice.finished.insert(iri.clone());
                }
                Health::Quiet(_) | Health::Delivering => self.choice.prove(iri),
            }
            match self.choice.has_failed(iri) {
                true => reading.down_ms += elapsed_ms,
                false if self.choice.finished.contains(iri) => {}
                false => reading.up_ms += elapsed_ms,
            }
            self.positions.extend(source.saved());
        }
        self.draining.retain(|_, (source, since)| {
            let health = source.look(&mut SourceReading::default(), Duration::ZERO);
            self.positions.extend(source.saved());
            !matches!(health, Health::Ended | Health::Failed(_)) && since.elapsed() < DRAIN_TIME
        });
        failures.into_iter().for_each(|(iri, why)| self.fail(&iri, why, out));
        self.choice
            .resting(self.looked)
            .for_each(|iri| self.readings.entry(iri.clone()).or_default().down_ms += elapsed_ms);
        if self.reported.elapsed() >= REPORT_INTERVAL {
            let readings = std::mem::take(&mut self.readings).into_iter();
            self.reports.send_replace(readings.map(|(iri, it)| SourceReading { iri, ..it }).collect());
            self.reported = Instant::now();
        }
    }

    fn start_and_stop(&mut self, limit: usize, out: &mut SpoutOutput) {
        let wanted = self.choice.wanted(limit, Instant::now(), |iri| self.running.contains_key(iri));
        let (wanted, mut failures) =
            (BTreeMap::from_iter(wanted.into_iter().map(|it| (&it.iri, it))), Vec::new());
        for (iri, source) in
            self.running.extract_if(.., |iri, source| wanted.get(iri) != Some(&&source.candidate))
        {
            tracing::info!("stopping the source <{iri}>");
            source.engine.set_mode(Mode::Draining);
            self.draining.insert(iri, (source, Instant::now()));
        }
        for (iri, candidate) in wanted {
            if !self.running.contains_key(iri) && !self.draining.contains_key(iri) {
                tracing::info!("starting the source <{iri}>");
                let positions = self.positions.get(&key_of(candidate)).cloned().unwrap_or_default();
                match Source::start(candidate, &self.mooring, positions) {
                    Ok(source) => _ = self.running.insert(iri.clone(), source),
                    Err(why) => failures.push((iri.clone(), why)),
                }
            }
        }
        self.choice.finished.retain(|iri| self.running.contains_key(iri));
        failures.into_iter().for_each(|(iri, why)| self.fail(&iri, why, out));
    }

    /// Those of the sources that have stopped go first.
    fn fit_positions(&mut self) {
        let running = BTreeSet::from_iter(self.running.values().map(|it| key_of(&it.candidate)));
        let (mut keys, mut room) =
            (Vec::from_iter(self.positions.keys().cloned()), limits::POSITION_BYTES - 64);
        keys.sort_by_key(|key| !running.contains(key));
        for key in keys {
            let bytes =
                serde_json::to_string(&self.positions.get(&key)).map_or(0, |json| json.len()) + key.len() + 4;
            match room.checked_sub(bytes) {
                Some(left) => room = left,
                None => _ = self.positions.remove(&key),
            }
        }
    }
}

impl Spout for Discover {
    fn declare(&self, declarer: &mut Declarer) {
        let DiscoverSettings { query, fields, limit, silent } = &self.settings;
        declarer
            .fields(["source"].into_iter().chain(fields.iter().map(String::as_str)))
            .shares(Sharing::Discovers);
        declarer.single_task(
            "each would run every source. Use several spouts, with queries that share the sources out",
        );
        let most = limits::DISCOVERED_SOURCES;
        let mistakes = [
            limit
                .is_some_and(|it| !(1..=most).contains(&(it as usize)))
                .then(|| format!("the `limit` must be from 1 to {most}")),
            silent
                .is_some_and(|it| it.0 < Duration::from_secs(1))
                .then(|| "`silent` must be at least 1s".to_owned()),
            (!query.contains("?source") && !query.contains("$source"))
                .then(|| "its `query` has to select `?source`".to_owned()),
        ];
        mistakes.iter().flatten().for_each(|why| _ = declarer.refuse(why));
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (commons, news) = (Commons::of(context)?, Arc::<Mutex<_>>::default());
        let (topology_id, component) = (commons.topology_id.clone(), context.component().to_owned());
        let interest =
            Interest { topology_id, component, query: self.settings.query.clone(), ..Interest::default() };
        let ((reports, readings), (sender, parcels)) =
            (watch::channel(Vec::new()), mpsc::sync_channel(PARCELS_WAITING));
        let line =
            Line { commons: commons.clone(), interest, readings, news: news.clone(), waker: context.waker() };
        self.open = Some(Open {
            parcels,
            mooring: Mooring {
                context: context.clone(),
                fields: self.settings.fields.clone(),
                add: self.add,
                parcels: sender,
            },
            choice: Choice::default(),
            running: BTreeMap::new(),
            draining: BTreeMap::new(),
            positions: context.positions()?,
            pending: HashMap::new(),
            emitted: 0,
            readings: BTreeMap::new(),
            reports,
            news,
            trouble: None,
            looked: Instant::now(),
            reported: Instant::now(),
            _line: commons.spawn(line.run()),
            commons,
        });
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(open) = &mut self.open else { return Ok(Next::Done) };
        let news = open.news.lock().take();
        if news.is_some() || open.looked.elapsed() >= LOOK_INTERVAL {
            news.into_iter().for_each(|news| open.hear(news, self.settings.limit, out));
            if let Some(why) = open.commons.refusal(open.mooring.context.component()) {
                (open.running, open.draining) = Default::default();
                return Err(InvalidInput::new(why).into());
            }
            open.look(self.settings.silent, out);
            open.start_and_stop(
                self.settings.limit.map_or(limits::DISCOVERED_SOURCES, |it| it as usize),
                out,
            );
        }
        let Ok(Parcel { values, receipt }) = open.parcels.try_recv() else {
            return match &open.trouble {
                Some(News::Refused(why)) if open.running.is_empty() => Err(InvalidInput::new(why).into()),
                Some(News::Unreachable(why)) if open.running.is_empty() => {
                    Err(Unavailable::new(format!("cannot reach the source manager: {why}")).into())
                }
                _ => Ok(Next::After(LOOK_INTERVAL)),
            };
        };
        open.emitted += 1;
        let tracking = if open.mooring.context.guarantee() == Guarantee::AtMostOnce {
            Tracking::Off
        } else {
            Tracking::Id(open.emitted)
        };
        match out.emit_to(pampero_topology::DEFAULT_STREAM, tracking, values) {
            Ok(()) if tracking != Tracking::Off => _ = open.pending.insert(open.emitted, receipt),
            outcome => {
                receipt.ack();
                outcome?;
            }
        }
        if open.pending.len() == PENDING_BEFORE_A_CHECKPOINT {
            out.request_checkpoint();
        }
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) -> Result<()> {
        self.open.iter_mut().filter_map(|open| open.pending.remove(&id)).for_each(Receipt::ack);
        Ok(())
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.open.iter_mut().for_each(Open::fit_positions);
        self.open.iter().flat_map(|it| &it.positions).try_for_each(|(key, saved)| positions.set(key, saved))
    }

    fn activate(&mut self) -> Result<()> {
        self.set_mode(Mode::Active)
    }

    fn deactivate(&mut self) -> Result<()> {
        self.set_mode(Mode::Inactive)
    }

    fn close(&mut self) -> Result<()> {
        let Some(Open { parcels, running, .. }) = self.open.take() else { return Ok(()) };
        drop(parcels);
        running.values().try_for_each(|source| source.engine.stop())
    }
}
