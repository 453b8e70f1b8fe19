//! The dispatcher's page. One bolt hears the streams, serves what it knows, and publishes what is asked for.

mod board;
mod orders;
mod server;
mod views;

use crate::atlas::Atlas;
use crate::streams::{POSITIONS, PROBLEMS, REPORTS, REQUESTS, RIDES, ROUTES, SLOWDOWNS, STOPS};
use anyhow::Result;
use board::Board;
use orders::Orders;
use pampero::{BasicBolt, BasicOutput, Context, Declarer, States, TopologyBuilder, Tuple};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub port: u16,
}

/// What the bolt and the server share.
struct Desk {
    atlas: Arc<Atlas>,
    board: Mutex<Board>,
    orders: Mutex<Orders>,
}

struct Console {
    desk: Arc<Desk>,
    port: u16,
    server: Option<server::Server>,
}

pub fn topology(atlas: &Arc<Atlas>, settings: &Settings) -> Result<TopologyBuilder> {
    let mut topology = TopologyBuilder::new("fleet-console");
    let heard = [
        ("routes", ROUTES),
        ("positions", POSITIONS),
        ("slowdowns", SLOWDOWNS),
        ("reports", REPORTS),
        ("rides", RIDES),
        ("problems", PROBLEMS),
    ];
    heard.iter().try_for_each(|(spout, stream)| stream.read(&mut topology, spout))?;
    let (atlas, port) = (atlas.clone(), settings.port);
    let console = move || {
        let desk = Desk { atlas: atlas.clone(), board: Mutex::default(), orders: Mutex::default() };
        Console { desk: Arc::new(desk), port, server: None }
    };
    heard
        .iter()
        .fold(topology.bolt("console", console).tick(Duration::from_millis(25)), |bolt, (spout, _)| {
            bolt.global(*spout)
        });
    REPORTS.publish(&mut topology, "console")?.global(("console", "closures"));
    STOPS.publish(&mut topology, "console")?.global(("console", "stops"));
    REQUESTS.publish(&mut topology, "")?.global(("console", "requests"));
    Ok(topology)
}

impl BasicBolt for Console {
    fn declare(&self, declarer: &mut Declarer) {
        declarer
            .stream("closures", REPORTS.fields())
            .stream("stops", STOPS.fields())
            .stream("requests", REQUESTS.fields());
        declarer.single_task("it serves one port");
        declarer.state_setting("map", self.desk.atlas.edition.fingerprint).state_setting("format", 1);
    }

    fn state(&mut self, states: &mut States) {
        states.replicated("orders", &mut *self.desk.orders.lock());
    }

    fn open(&mut self, _: &Context) -> Result<()> {
        self.server = Some(server::Server::start(self.port, self.desk.clone())?);
        Ok(())
    }

    fn execute(&mut self, input: &Tuple, out: &mut BasicOutput) -> Result<()> {
        let (desk, now) = (&self.desk, out.now());
        match input.source() {
            "rides" => input.unpack().map(|ride| desk.orders.lock().hear_of_ride(ride, now)),
            _ => {
                let done = desk.board.lock().take(input, &desk.atlas, now)?;
                done.into_iter()
                    .for_each(|(vehicle, stops)| _ = desk.orders.lock().tick_off(&vehicle, &stops));
                Ok(())
            }
        }
    }

    fn tick(&mut self, out: &mut BasicOutput) -> Result<()> {
        self.desk.board.lock().forget(out.now());
        // Emitting may block, and the server must not wait for that.
        let due = self.desk.orders.lock().due(out.now());
        due.into_iter().try_for_each(|(stream, values)| out.emit_to(stream, values))
    }
}
