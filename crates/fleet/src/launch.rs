//! The commands that start topologies: all of them on this machine, or one on a cluster.

use crate::atlas::{Atlas, MapArgs};
use crate::conditions::{self, Kind};
use crate::parts::{self, PARAMETER, Part};
use crate::terminal::say;
use crate::{console, demo, routes};
use anyhow::Result;
use clap::ValueEnum;
use pampero::{InvalidInput, cli};
use pampero_embedded::Cluster;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

const USUAL_PORT: u16 = 8090;

#[derive(clap::Args)]
pub struct ServeArgs {
    #[command(flatten)]
    map: MapArgs,
    /// The page's port on this machine; 0 takes a free one [default: 8090, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    /// A catalogue of sensors, in Turtle
    #[arg(long, value_name = "FILE")]
    sensors: Vec<PathBuf>,
    #[command(flatten)]
    routes: routes::Settings,
    #[command(flatten, next_help_heading = "The cluster")]
    cluster: Cluster,
}

#[derive(clap::Args)]
pub struct DemoArgs {
    #[command(flatten)]
    simulation: demo::Settings,
    /// How many induction loops to simulate; the other sensors follow from that
    #[arg(long, value_name = "N", default_value_t = 160, value_parser = clap::value_parser!(u16).range(0..=1000))]
    loops: u16,
    #[command(flatten)]
    serve: ServeArgs,
}

#[derive(clap::Subcommand)]
pub enum SubmitArgs {
    /// Routes for the vehicles, from their positions and stops
    Routes {
        #[command(flatten)]
        settings: routes::Settings,
        #[command(flatten)]
        common: Common,
    },
    /// Road conditions, from one kind of sensor
    Conditions {
        #[command(flatten)]
        settings: conditions::Settings,
        #[command(flatten)]
        common: Common,
    },
    /// Shuttle dispatch, and the public congestion feed
    Dispatch(Common),
    /// The dispatcher's page
    Console {
        /// The page's port, on loopback on its worker's host
        #[arg(long, default_value_t = USUAL_PORT, value_parser = clap::value_parser!(u16).range(1..))]
        port: u16,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    map: MapArgs,
    #[command(flatten, next_help_heading = "The engine")]
    submit: cli::Submit,
}

fn routes_part(settings: routes::Settings) -> Result<Part> {
    Ok(Part::Routes(routes::Settings { feeds: settings.feeds.checked()?, ..settings }))
}

/// Only the routes topology needs the map cut up.
fn atlas_for(part: &Part, map: &MapArgs) -> Result<Arc<Atlas>> {
    map.load_with_coordinates(if let Part::Routes(settings) = part {
        settings.planning.regions
    } else {
        Some(1)
    })
}

impl SubmitArgs {
    pub fn run(self) -> Result<ExitCode> {
        let (part, common) = match self {
            Self::Routes { settings, common } => (routes_part(settings)?, common),
            Self::Conditions { settings, common } => (Part::Conditions(settings), common),
            Self::Dispatch(common) => (Part::Dispatch, common),
            Self::Console { port, common } => (Part::Console(console::Settings { port }), common),
        };
        let atlas = atlas_for(&part, &common.map)?;
        Ok(common.submit.set(PARAMETER, part.on(&atlas.edition)?).start(parts::build))
    }
}

impl DemoArgs {
    pub fn run(mut self) -> Result<ExitCode> {
        self.serve.map.map.get_or_insert("city".to_owned());
        self.serve.start(Some((self.simulation, self.loops)))
    }
}

impl ServeArgs {
    pub fn run(self) -> Result<ExitCode> {
        self.start(None)
    }

    fn start(self, simulation: Option<(demo::Settings, u16)>) -> Result<ExitCode> {
        let routes = routes_part(self.routes)?;
        let (atlas, port) = (atlas_for(&routes, &self.map)?, free_port(self.port)?);
        let mut cluster = self.cluster.sources("the ontology", conditions::ONTOLOGY);
        for path in &self.sensors {
            let turtle = std::fs::read(path)
                .map_err(|why| InvalidInput::new(format!("cannot read {}: {why}", path.display())))?;
            cluster = cluster.sources(path.to_string_lossy(), crate::input::decode(&turtle));
        }
        let mut others = vec![Part::Dispatch, Part::Console(console::Settings { port })];
        others.extend(
            Kind::value_variants()
                .iter()
                .map(|&kind| Part::Conditions(conditions::Settings { kind, lifetime: None })),
        );
        if let Some((settings, loops)) = simulation {
            cluster = cluster.sources("the simulated sensors", demo::catalogue(&atlas, loops.into()));
            others.push(Part::Simulation(settings));
        }
        cluster = cluster.topology([(PARAMETER, routes.on(&atlas.edition)?)]);
        for part in others {
            cluster = cluster.topology([(PARAMETER, part.on(&atlas.edition.whole())?)]);
        }
        Ok(cluster.start(parts::build, || say(format_args!("the map is at http://127.0.0.1:{port}/"))))
    }
}

fn free_port(asked: Option<u16>) -> Result<u16> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = match asked {
        Some(port) => bind(port)
            .map_err(|why| InvalidInput::new(format!("cannot listen on port {port}: {why} (see --port)")))?,
        None => bind(USUAL_PORT).or_else(|_| bind(0))?,
    };
    Ok(listener.local_addr()?.port())
}
