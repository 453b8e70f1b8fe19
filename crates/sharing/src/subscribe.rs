use crate::journal::end_of;
use crate::position::Position;
use crate::reader::{Piece, Reader};
use crate::{Commons, now_ms};
use anyhow::anyhow;
use pampero_runtime::{Context, Counter, Declarer, Next, Positions, Result, Spout, SpoutOutput, Tracking};
use pampero_topology::{Guarantee, InvalidInput, Rows, Sharing, Unavailable, ValueRef};
use schemars::JsonSchema;
use serde::Deserialize;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

const MISSED: &str = "missed";
const PIECES_WAITING: usize = 64;

/// Emits the tuples of a stream that another topology publishes, or will. What it has missed, it says on its stream
/// `missed`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SubscribeSettings {
    /// The stream's name.
    stream: String,
    /// Those of the stream's fields that it emits.
    fields: Vec<String>,
    /// Where it begins if it has no position: `now` (the default), `start`, or a time of publication.
    since: Option<Since>,
    /// Wait for the next publisher when one finishes, instead of ending.
    #[serde(default)]
    follow: bool,
}

/// `None` is now.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
struct Since(Option<i64>);

impl TryFrom<String> for Since {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A smaller number is a year, or is in seconds.
        let time = || {
            text.parse().map_or_else(
                |_| pampero_formats::millis_of(&ValueRef::Str(&text)),
                |millis: i64| (millis >= 100_000_000_000).then_some(millis),
            )
        };
        match text.as_str() {
            "now" => Ok(Self(None)),
            "start" => Ok(Self(Some(0))),
            _ => time().map(|time| Self(Some(time))).ok_or_else(|| {
                format!("expected `now`, `start`, a time such as `2026-01-31T09:00:00Z`, or milliseconds since 1970; found `{text}`")
            }),
        }
    }
}

pub struct Subscribe {
    settings: SubscribeSettings,
    open: Option<Open>,
}

struct Open {
    commons: Arc<Commons>,
    component: String,
    pieces: mpsc::Receiver<Piece>,
    position: Position,
    unread: Unread,
    head: Arc<AtomicU64>,
    missed: Counter,
    trouble: Option<String>,
    has_ended: bool,
    _reader: AbortOnDropHandle<()>,
}

/// What is left of a block.
#[derive(Default)]
struct Unread {
    rows: Rows,
    offsets: Range<u64>,
    run: u64,
    committed: u64,
    width: usize,
    /// Where each of the spout's fields is in a row. `None` if they are the row's own.
    columns: Option<Vec<Option<usize>>>,
}

impl From<SubscribeSettings> for Subscribe {
    fn from(settings: SubscribeSettings) -> Self {
        Self { settings, open: None }
    }
}

impl Open {
    fn take(
        &mut self,
        piece: Piece,
        SubscribeSettings { stream, fields: wanted, .. }: &SubscribeSettings,
        out: &mut SpoutOutput,
    ) -> Result<()> {
        match piece {
            Piece::Block { fields, block, mut before, committed } => {
                let (offsets, run, width) =
                    (before.first_new(&block)..end_of(&block), block.run, fields.len());
                let mut rows = match Rows::checked(block.values, u64::from(block.tuples) * width as u64) {
                    Ok(rows) => rows,
                    Err(why) => {
                        return self
                            .miss(stream, offsets.end - offsets.start, true, out)
                            .and(Err(why.into()));
                    }
                };
                rows.take((offsets.start - block.first) as usize * width);
                before.reach(run, offsets.start, committed);
                let columns = (*fields != **wanted)
                    .then(|| wanted.iter().map(|name| fields.iter().position(|it| it == name)).collect());
                (self.position.place, self.unread) =
                    (Some(before), Unread { rows, offsets, run, committed, width, columns });
            }
            Piece::Place(place) => self.position.place = Some(place),
            Piece::Missed(0, true) => {}
            Piece::Missed(count, is_exact) => self.miss(stream, count, is_exact, out)?,
            Piece::Trouble(trouble) => self.trouble = trouble,
            Piece::End => self.has_ended = true,
        }
        Ok(())
    }

    fn miss(&self, stream: &str, count: u64, is_exact: bool, out: &mut SpoutOutput) -> Result<()> {
        self.missed.add(count);
        out.report(match is_exact {
            true => anyhow!("it has missed {count} tuples of `{stream}`, which are no longer kept"),
            false => {
                anyhow!("it has missed {count} or more tuples of `{stream}`, whose publisher stopped before it had given them all")
            }
        });
        out.emit_to(MISSED, Tracking::Replay, (stream, count, is_exact))
    }
}

impl Spout for Subscribe {
    fn declare(&self, declarer: &mut Declarer) {
        let SubscribeSettings { stream, fields, .. } = self.settings.clone();
        declarer.fields(&fields).stream(MISSED, ["stream", "tuples", "exact"]).rewinds().never_blocks();
        if fields.is_empty() {
            declarer.refuse("it has no `fields`; name those that it should emit");
        }
        declarer.shares(Sharing::Subscribes { stream, fields });
        declarer.single_task("a stream has one order. Its bolts can have any parallelism and grouping");
    }

    fn open(&mut self, context: &Context) -> Result<()> {
        let (commons, SubscribeSettings { stream, since, follow, .. }) =
            (Commons::of(context)?, &self.settings);
        let fresh = || Position {
            since_ms: since
                .and_then(|it| it.0)
                .or(commons.submitted_ms(context.component()))
                .unwrap_or_else(now_ms),
            place: None,
        };
        let (position, component) =
            (context.position(stream)?.unwrap_or_else(fresh), context.component().to_owned());
        let ((sender, pieces), head) = (mpsc::channel(PIECES_WAITING), Arc::<AtomicU64>::default());
        let reader = Reader {
            commons: commons.clone(),
            component: component.clone(),
            stream: stream.clone(),
            committed_only: context.guarantee() == Guarantee::ExactlyOnce,
            follows: *follow,
            position,
            pieces: sender,
            waker: context.waker(),
            head: head.clone(),
        };
        let (_reader, missed) = (commons.spawn(reader.run()), context.counter(MISSED)?);
        self.open = Some(Open {
            commons,
            component,
            pieces,
            position,
            unread: Unread::default(),
            head,
            missed,
            trouble: None,
            has_ended: false,
            _reader,
        });
        Ok(())
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        let Some(open) = &mut self.open else { return Ok(Next::Done) };
        let Unread { rows, offsets, run, committed, width, columns } = &mut open.unread;
        if let Some(offset) = offsets.next() {
            open.position.place.iter_mut().for_each(|place| place.reach(*run, offset + 1, *committed));
            let row = rows.take(*width);
            match columns {
                Some(columns) => out.emit(Vec::from_iter(
                    columns.iter().map(|at| at.and_then(|at| row.get(at)).unwrap_or(ValueRef::Null)),
                )),
                None => out.emit(row),
            }?;
            return Ok(Next::More);
        }
        open.commons.refusal(&open.component).map_or(Ok(()), |why| Err(InvalidInput::new(why)))?;
        match (open.pieces.try_recv(), &open.trouble) {
            (Ok(piece), _) => open.take(piece, &self.settings, out).map(|()| Next::More),
            (Err(_), _) if open.has_ended => Ok(Next::Done),
            (Err(_), Some(trouble)) => Err(Unavailable::new(trouble).into()),
            (Err(_), None) => Ok(Next::After(Duration::MAX)),
        }
    }

    fn positions(&mut self, positions: &mut Positions) -> Result<()> {
        self.open.iter().try_for_each(|open| positions.set(&self.settings.stream, open.position))
    }

    fn lag(&self) -> u64 {
        let lag =
            |open: &Open| Some(open.head.load(Ordering::Relaxed).saturating_sub(open.position.place?.seen));
        self.open.as_ref().and_then(lag).unwrap_or(0)
    }

    fn close(&mut self) -> Result<()> {
        self.open = None;
        Ok(())
    }
}
