//! `pampero certs`.

use anyhow::Result;
use pampero_client::terminal::say;
use pampero_tls::{Authority, Role, date};
use std::path::PathBuf;
use std::time::Duration;

const LONGEST_LIFE: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

#[derive(clap::Args)]
pub struct CertsArgs {
    /// The CA's folder. Keep it off the cluster's hosts
    #[arg(long, global = true, env = "PAMPERO_CA", value_name = "DIR", default_value = "ca")]
    ca: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a cluster's CA
    Init {
        /// How long it lasts
        #[arg(long, value_name = "TIME", default_value = "10years", value_parser = parse_life)]
        valid_for: Duration,
    },
    /// Make or renew the key and certificate of a person or a daemon
    Issue {
        /// The person's name, or the host's
        name: String,
        /// viewer, user, admin, nimbus, supervisor or etcd
        #[arg(long)]
        role: Role,
        /// The folder to write, which its holder gives as --tls
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        /// The names and addresses of the host, for etcd and for other clients that check them
        #[arg(long = "host", value_name = "HOST[,HOST]", value_delimiter = ',')]
        hosts: Vec<String>,
        /// How long it lasts, but no longer than the CA
        #[arg(long, value_name = "TIME", default_value = "1year", value_parser = parse_life)]
        valid_for: Duration,
    },
    /// Revoke every certificate that has been issued under a name
    Revoke { name: String },
}

fn parse_life(text: &str) -> Result<Duration, &'static str> {
    let life = humantime::parse_duration(text)
        .ok()
        .filter(|life| (Duration::from_secs(1)..=LONGEST_LIFE).contains(life));
    life.ok_or("expected a time from a second to 100 years, such as 90days or 1year")
}

pub fn run(CertsArgs { ca, command }: CertsArgs) -> Result<()> {
    Ok(say(match command {
        Command::Init { valid_for } => {
            format!(
                "made a CA in {}, valid until {}",
                ca.display(),
                date(Authority::create(&ca, valid_for)?.expires)
            )
        }
        Command::Issue { name, role, out, hosts, valid_for } => {
            let issued = Authority::open(&ca)?.issue(&name, role, &hosts, valid_for, &out)?;
            format!(
                "wrote the certificate of {issued} to {}, valid until {}",
                out.display(),
                date(issued.expires)
            )
        }
        Command::Revoke { name } => {
            let authority = Authority::open(&ca)?;
            authority.revoke(&name)?;
            format!(
                "revoked `{name}`; that takes effect when {} is in each daemon's --tls folder",
                authority.revocation_list().display()
            )
        }
    })?)
}
