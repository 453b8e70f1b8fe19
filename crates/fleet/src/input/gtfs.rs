//! Vehicle positions in GTFS-realtime, from a file or a URL.

use super::{is_url, wait_for};
use crate::problems;
use crate::streams::GPS;
use anyhow::{Context, Result, ensure};
use pampero::{Declarer, Next, Spout, SpoutOutput, Tracking};
use prost::Message;
use std::time::Duration;

const LARGEST: usize = 64 << 20;

#[derive(Message)]
struct FeedMessage {
    #[prost(message, tag = 1)]
    header: Option<Header>,
    #[prost(message, repeated, tag = 2)]
    entities: Vec<Entity>,
}

#[derive(Message)]
struct Header {
    #[prost(uint64, optional, tag = 3)]
    timestamp: Option<u64>,
}

#[derive(Message)]
struct Entity {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(bool, tag = 2)]
    is_deleted: bool,
    #[prost(message, tag = 4)]
    vehicle: Option<VehiclePosition>,
}

#[derive(Message)]
struct VehiclePosition {
    #[prost(message, tag = 2)]
    position: Option<Position>,
    #[prost(uint64, optional, tag = 5)]
    timestamp: Option<u64>,
    #[prost(message, tag = 8)]
    vehicle: Option<Descriptor>,
}

#[derive(Message)]
struct Position {
    #[prost(float, tag = 1)]
    latitude: f32,
    #[prost(float, tag = 2)]
    longitude: f32,
}

#[derive(Message)]
struct Descriptor {
    #[prost(string, tag = 1)]
    id: String,
    #[prost(string, tag = 2)]
    label: String,
}

pub struct Feed {
    place: String,
    period: Duration,
    last: Vec<u8>,
}

impl Feed {
    pub fn new(place: &str, period: Duration) -> Self {
        Self { place: place.to_owned(), period, last: Vec::new() }
    }

    /// `None` if it is as it was.
    fn read(&mut self) -> Result<Option<FeedMessage>> {
        let bytes =
            if is_url(&self.place) { wait_for(download(&self.place))? } else { std::fs::read(&self.place)? };
        ensure!(!bytes.is_empty(), "it is empty");
        if bytes == self.last {
            return Ok(None);
        }
        let message = FeedMessage::decode(&bytes[..]).ok().filter(|it| it.header.is_some());
        let message = message.context("it is not GTFS-realtime in the binary form, or is cut short")?;
        self.last = bytes;
        Ok(Some(message))
    }
}

async fn download(url: &str) -> Result<Vec<u8>> {
    // A URL may have a key in it.
    let hide = reqwest::Error::without_url;
    let response = reqwest::Client::builder().build()?.get(url).send().await;
    let (mut response, mut bytes) =
        (response.and_then(|it| it.error_for_status()).map_err(hide)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(hide)? {
        bytes.extend(chunk);
        ensure!(bytes.len() <= LARGEST, "it is larger than 64 MiB");
    }
    Ok(bytes)
}

impl Spout for Feed {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.fields(GPS.fields()).stream("problems", problems::FIELDS);
    }

    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next> {
        match self.read() {
            Err(why) => {
                out.emit_to("problems", Tracking::Off, ("the GTFS feed", "unreadable", format!("{why:#}")))?
            }
            Ok(None) => {}
            Ok(Some(FeedMessage { header, entities })) => {
                let sent = header.and_then(|header| header.timestamp);
                for Entity { id, vehicle, .. } in entities.into_iter().filter(|it| !it.is_deleted) {
                    let Some(VehiclePosition { position: Some(at), timestamp, vehicle }) = vehicle else {
                        continue;
                    };
                    let name = vehicle.into_iter().flat_map(|it| [it.id, it.label]).find(|it| !it.is_empty());
                    let time = timestamp.filter(|&it| it > 0).or(sent);
                    out.emit((
                        name.unwrap_or(id),
                        None::<&str>,
                        time,
                        f64::from(at.latitude),
                        f64::from(at.longitude),
                    ))?;
                }
            }
        }
        Ok(Next::After(self.period))
    }
}
