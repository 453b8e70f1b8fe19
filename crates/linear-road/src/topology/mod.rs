//! Linear Road as a topology. Each bolt is one of the benchmark's definitions.
//!
//! ```text
//!                        ┌─▶ statistics ─┐
//!            ┌─▶ trips ──┼─▶ accidents ──┴─▶ tolls ─┐
//!            │           └──────────────────────────┴─▶ notifications ─┐      by expressway
//!            │                                               │ charges │
//!  records ──┼─▶ accounts ◀──────────────────────────────────┘         │      by vehicle
//!            │       └─────────────────────────────────────────────────┤
//!            ├─▶ history ──────────────────────────────────────────────┴─▶ answers ─▶ out
//!            └─▶ rejects
//! ```
//!
//! Event time is the records' Time, in seconds, and the spout's watermark is the second that it has
//! reached. A bolt that combines streams waits for the watermark before it answers. So the answers do not
//! depend on how tasks interleave, and they leave as soon as nothing can change them.
//!
//! Read [`accounts`] first, which has state and timers in forty lines. Then follow a report: [`trips`],
//! [`statistics`], [`accidents`], [`tolls`] and [`notifications`].

mod accidents;
mod accounts;
mod answers;
mod cohort;
mod history;
mod io;
mod notifications;
mod road;
mod statistics;
mod tolls;
mod trips;

use crate::endpoint::{Endpoint, Input};
use accidents::Accidents;
use accounts::Accounts;
use answers::Answers;
use history::History;
use io::{Records, Rejects, WriteSocket};
use notifications::Notifications;
use pampero::components::{Format, WriteFile};
use pampero::{Guarantee, Params, Result, TopologyBuilder};
use statistics::Statistics;
use std::path::PathBuf;
use tolls::Tolls;
use trips::Trips;

pub fn build(params: &Params) -> Result<TopologyBuilder> {
    let absolute = |endpoint| match endpoint {
        Endpoint::File(path) => Endpoint::File(params.absolute(path)),
        socket => socket,
    };
    let file = |key: &str| params.get::<PathBuf>(key).map(|path| path.map(|path| params.absolute(path)));
    let (input, output) = (params.require("input")?, absolute(params.require("output")?));
    let (tolls, segments) = (file("history")?, file("segments")?);
    let tasks = params.get_or("parallelism", 2)?;

    let mut topology = TopologyBuilder::new("linear-road");
    if let Some(interval) = params.get::<humantime::Duration>("checkpoint_interval")? {
        topology.checkpoint_interval(interval.into());
    }

    match input {
        Input::Lines(input) => {
            let input = absolute(input);
            if io::can_rewind(&input) {
                topology.guarantee(Guarantee::ExactlyOnce);
            }
            topology.spout("records", move || Records::new(input.clone()));
        }
        Input::Kafka(topic) => {
            pampero::components::spout(
                topology.guarantee(Guarantee::ExactlyOnce),
                "messages",
                "kafka",
                topic,
            )?;
            topology.bolt("records", io::Messages::default).global("messages");
        }
    }
    topology.bolt("trips", Trips::default).parallelism(tasks).fields("records", ["xway"]);
    topology.bolt("statistics", Statistics::default).parallelism(tasks).fields("trips", ["xway"]);
    topology.bolt("accidents", Accidents::default).parallelism(tasks).fields(("trips", "stops"), ["xway"]);
    topology
        .bolt("tolls", Tolls::default)
        .parallelism(tasks)
        .fields("statistics", ["xway"])
        .fields("accidents", ["xway"]);
    topology
        .bolt("notifications", Notifications::default)
        .parallelism(tasks)
        .fields("tolls", ["xway"])
        .fields(("trips", "crossings"), ["xway"]);
    topology
        .bolt("accounts", Accounts::default)
        .parallelism(tasks)
        .fields(("notifications", "charges"), ["vid"])
        .fields(("records", "balance-requests"), ["vid"]);
    topology
        .bolt("history", move || History::new(tolls.clone(), segments.clone()))
        .parallelism(tasks)
        .shuffle(("records", "expenditure-requests"))
        .shuffle(("records", "travel-requests"));
    topology
        .bolt("answers", Answers::default)
        .parallelism(tasks)
        .local_or_shuffle(("notifications", "notifications"))
        .local_or_shuffle(("notifications", "alerts"))
        .local_or_shuffle(("accounts", "balances"))
        .local_or_shuffle(("history", "expenditures"))
        .local_or_shuffle(("history", "travel-times"))
        .all(("records", "clock"));
    match output {
        Endpoint::File(path) => topology.bolt("out", move || WriteFile::new(&path, Format::Text)),
        Endpoint::Socket(address) => topology.bolt("out", move || WriteSocket::new(&address)),
    }
    .global("answers");
    topology.bolt("rejects", Rejects::default).global(("records", "rejected"));
    Ok(topology)
}
