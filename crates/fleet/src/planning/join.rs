//! The paper's Join Route: waits for every region of a query's corridors, and puts their roads together.

use super::{Answer, Part, Query};
use crate::streams::{ANSWERS, pack, unpack};
use pampero::{Bolt, BoltOutput, Bytes, Declarer, Handle, Result, Tuple};
use pampero_roads::{Corridor, Piece, Step};
use std::collections::HashMap;

/// Ticks after which a query whose other parts were lost is failed, and so replayed.
const PATIENCE: u32 = 6;

#[derive(Default)]
pub struct Join(HashMap<i64, Gathering>);

#[derive(Default)]
struct Gathering {
    outline: Option<(String, Query, Vec<Corridor>)>,
    pieces: HashMap<usize, Option<Piece>>,
    held: Vec<Handle>,
    ticks: u32,
}

impl Gathering {
    fn answer(&mut self) -> Option<(String, Answer)> {
        let links = |corridors: &[Corridor]| {
            corridors.iter().flatten().filter(|it| matches!(it, Step::Virtual(_))).count()
        };
        let (vehicle, query, corridors) =
            self.outline.take_if(|(.., corridors)| links(corridors) == self.pieces.len())?;
        let (has_corridors, mut places) = (!corridors.is_empty(), 0..);
        let mut routes = Vec::new();
        for corridor in corridors {
            let pieces = Vec::from_iter(corridor.into_iter().map(|step| match step {
                Step::Known(piece) => Some(piece),
                Step::Virtual(_) => self.pieces.remove(&places.next()?)?,
            }));
            routes.extend(pieces.into_iter().try_fold(Piece::default(), |mut route, piece| {
                let piece = piece?;
                route.cost += piece.cost;
                route.roads.extend(piece.roads);
                Some(route)
            }));
        }
        routes.sort_by_key(|route| route.cost);
        Some((vehicle, Answer { query, has_given_up: has_corridors && routes.is_empty(), routes }))
    }
}

impl Bolt for Join {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(ANSWERS.fields());
    }

    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        let (attempt, part) = (input.get("attempt")?, unpack(&input, "part")?);
        let gathering = self.0.entry(attempt).or_default();
        match part {
            Part::Outline { vehicle, query, corridors } => {
                gathering.outline = Some((vehicle, query, corridors))
            }
            Part::Unpacked(pieces) => gathering.pieces.extend(pieces),
        }
        gathering.held.push(out.hold(input));
        if let Some((vehicle, answer)) = gathering.answer() {
            out.emit(&gathering.held, (vehicle, Bytes(&pack(&answer)?)))?;
            self.0.remove(&attempt).into_iter().flat_map(|it| it.held).for_each(|part| out.ack(part));
        }
        Ok(())
    }

    fn tick(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.0.values_mut().for_each(|gathering| gathering.ticks += 1);
        let lost = self.0.extract_if(|_, gathering| gathering.ticks > PATIENCE);
        lost.flat_map(|(_, gathering)| gathering.held).for_each(|part| out.fail(part));
        Ok(())
    }
}
