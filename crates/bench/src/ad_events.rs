//! Writes input in the shape of the Yahoo streaming benchmark's (Chintapalli et al., 2016), and its answers.

use pampero::Result;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

const CAMPAIGNS: usize = 100;
const ADS_IN_A_CAMPAIGN: usize = 10;
const FILES: u64 = 2;
const AD_TYPES: [&str; 5] = ["banner", "modal", "sponsored-search", "mail", "mobile"];
const EVENT_TYPES: [&str; 3] = ["view", "click", "purchase"];
const START_MS: u64 = 1_700_000_000_000;
const EVENTS_A_MS: u64 = 100;
const WINDOW_MS: u64 = 10_000;

#[derive(clap::Args)]
pub struct AdEventsArgs {
    /// It gets events/0.jsonl and events/1.jsonl, ads.csv, and expected.csv with each window's views
    folder: PathBuf,
    /// How many events to write
    #[arg(long)]
    events: u64,
}

fn uuids(rng: &mut fastrand::Rng, count: usize) -> Vec<String> {
    let mut uuid = |_| {
        let hex = format!("{:032x}", rng.u128(..));
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    };
    (0..count).map(&mut uuid).collect()
}

pub fn write(AdEventsArgs { folder, events }: &AdEventsArgs) -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(1);
    let [campaigns, ads, users, pages] =
        [CAMPAIGNS, CAMPAIGNS * ADS_IN_A_CAMPAIGN, 10_000, 10_000].map(|count| uuids(rng, count));
    fs::create_dir_all(folder.join("events"))?;
    let create = |nth| File::create(folder.join(format!("events/{nth}.jsonl"))).map(BufWriter::new);
    let mut files = (0..FILES).map(create).collect::<Result<Vec<_>, _>>()?;
    let mut views = BTreeMap::<(usize, u64), u64>::new();
    for event in 0..*events {
        let (ad, time) = (rng.usize(..ads.len()), START_MS + event / EVENTS_A_MS);
        let [user, page] = [&users, &pages].map(|ids| &ids[rng.usize(..ids.len())]);
        let [ad_type, event_type] = [&AD_TYPES[..], &EVENT_TYPES].map(|all| all[rng.usize(..all.len())]);
        writeln!(
            files[(event % FILES) as usize],
            "{{\"user_id\": \"{user}\", \"page_id\": \"{page}\", \"ad_id\": \"{}\", \"ad_type\": \"{ad_type}\", \
             \"event_type\": \"{event_type}\", \"event_time\": \"{time}\", \"ip_address\": \"192.0.2.4\"}}",
            ads[ad]
        )?;
        if event_type == "view" {
            *views.entry((ad / ADS_IN_A_CAMPAIGN, time - time % WINDOW_MS)).or_default() += 1;
        }
    }
    // Otherwise they would be written out while a benchmark runs.
    files.into_iter().try_for_each(|file| file.into_inner()?.sync_all())?;

    let (mut table, mut expected) = (String::new(), String::new());
    for (nth, ad) in ads.iter().enumerate() {
        writeln!(table, "{ad},{}", campaigns[nth / ADS_IN_A_CAMPAIGN])?;
    }
    for ((campaign, start), count) in views {
        writeln!(expected, "{},{start},{count}", campaigns[campaign])?;
    }
    fs::write(folder.join("ads.csv"), table)?;
    Ok(fs::write(folder.join("expected.csv"), expected)?)
}
