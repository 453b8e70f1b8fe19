//! Finds a request's two addresses on the map.

use crate::atlas::Atlas;
use crate::streams::{RIDES, pack};
use pampero::{BasicBolt, BasicOutput, Bytes, Declarer, Result, Tuple};
use pampero_roads::Point;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    /// With 0 it is cancelled.
    pub riders: u32,
    /// The pick-up and the drop-off.
    pub places: [(String, Point); 2],
}

pub struct Geocoder(pub Arc<Atlas>);

impl BasicBolt for Geocoder {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(["request"]).stream("rides", RIDES.fields());
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (id, pickup, dropoff, riders): (String, &str, &str, u32) = input.unpack()?;
        if riders == 0 {
            return out.emit([Bytes(&pack(&Request { id, riders, places: Default::default() })?)]);
        }
        let find = |address: &str| self.0.geocoder().find(address).map(|point| (address.to_owned(), point));
        match find(pickup).and_then(|pickup| Ok([pickup, find(dropoff)?])) {
            Ok(places) => out.emit([Bytes(&pack(&Request { id, riders, places })?)]),
            Err(why) => out.emit_to("rides", (id, "refused", None::<&str>, why)),
        }
    }
}
