//! A supervisor's flags for its workers.

use nix::unistd::{Group, Uid, User};
use pampero_local::parse_duration;
use pampero_supervisor::{Confinement, WorkerSettings, WorkerUser};
use pampero_topology::{InvalidInput, Resources};
use std::path::PathBuf;
use std::time::Duration;

/// Less leaves a worker no room for its threads' stacks and its buffers.
const LEAST_MEMORY_MIB: u64 = 64;
const SHORTEST_CERTIFICATE_LIFE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct WorkersArgs {
    /// Run workers as this user, who cannot read the daemons' keys. The supervisor has to be root
    #[arg(long, env = "PAMPERO_WORKER_USER", value_name = "USER[:GROUP]", value_parser = parse_user)]
    worker_user: Option<WorkerUser>,
    /// The most memory that one worker may allocate, such as 2GiB [default: no limit]
    #[arg(long, env = "PAMPERO_WORKER_MEMORY", value_name = "SIZE", value_parser = |text: &str| parse_bytes(text, LEAST_MEMORY_MIB))]
    worker_memory: Option<u64>,
    /// How long a worker's certificate lasts. It is renewed after a third of that
    #[arg(long, env = "PAMPERO_WORKER_CERTIFICATE_LIFE", value_name = "TIME", default_value = "1h", value_parser = parse_life)]
    worker_certificate_life: Duration,
    /// How much to keep of each worker's log, and of its output
    #[arg(long, env = "PAMPERO_LOG_LIMIT", value_name = "SIZE", default_value = "64MiB", value_parser = |text: &str| parse_bytes(text, 1))]
    log_limit: u64,
}

impl WorkersArgs {
    pub fn settings(
        &self,
        private_files: Vec<PathBuf>,
        variables: Vec<(String, String)>,
    ) -> Result<WorkerSettings, InvalidInput> {
        if self
            .worker_user
            .as_ref()
            .is_some_and(|user| user.uid == 0 || user.gid == 0 || user.uid == Uid::effective().as_raw())
        {
            return Err(InvalidInput::new(
                "--worker-user has to be neither root, nor in root's group, nor the supervisor's own user",
            ));
        }
        Ok(WorkerSettings {
            attached: false,
            confinement: Confinement {
                user: self.worker_user.clone(),
                memory_bytes: self.worker_memory,
                private_files,
            },
            log_bytes: Some(self.log_limit),
            certificate_life: self.worker_certificate_life,
            variables,
        })
    }
}

fn parse_bytes(text: &str, least_mib: u64) -> Result<u64, String> {
    let mib = Resources::parse_memory(text)?;
    if mib < least_mib { Err(format!("the least is {least_mib}MiB")) } else { Ok(mib << 20) }
}

fn parse_life(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|life| *life >= SHORTEST_CERTIFICATE_LIFE)
        .ok_or(format!("the least is {SHORTEST_CERTIFICATE_LIFE:?}"))
}

/// Names or numbers. A number that the system does not know needs a group.
fn parse_user(text: &str) -> Result<WorkerUser, String> {
    let (name, group) = text.split_once(':').map_or((text, None), |(name, group)| (name, Some(group)));
    let number = name.parse().ok();
    let known =
        number.map_or_else(|| User::from_name(name), |uid| User::from_uid(Uid::from_raw(uid))).ok().flatten();
    let no_user = || format!("there is no such user; make one with `useradd --system {name}`");
    let gid = match group {
        None => known.as_ref().ok_or_else(no_user)?.gid.as_raw(),
        Some(group) => {
            let named = || Some(Group::from_name(group).ok()??.gid.as_raw());
            group.parse().ok().or_else(named).ok_or(format!("there is no group `{group}`"))?
        }
    };
    let uid = number.or(known.map(|user| user.uid.as_raw())).ok_or_else(no_user)?;
    Ok(WorkerUser { name: name.to_owned(), uid, gid })
}
