//! `pampero doctor`: looks at this machine's files, then at etcd, then at the daemons.

mod daemons;
mod findings;

use crate::DEFAULT_NIMBUS;
use crate::connection::{EtcdArgs, open_etcd, security};
use crate::inspect::Format;
use anyhow::{Result, ensure};
use findings::Findings;
use pampero_client::terminal::plural;
use pampero_store::ClusterState;
use pampero_store_etcd::{EtcdStore, MemberReport, advice};
use pampero_tls::Security;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const OLDEST_ETCD: (u32, u32) = (3, 4);

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The members of etcd, to check them too and to find the nimbuses there
    #[arg(long, env = "PAMPERO_ETCD", value_name = "URL[,URL]", value_delimiter = ',')]
    etcd: Vec<String>,
    #[command(flatten)]
    login: EtcdArgs,
    /// A daemon's --config, to check the set-up as that daemon finds it
    #[arg(long, env = "PAMPERO_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: DoctorArgs, mut nimbus: Vec<String>, tls: Option<&Path>) -> Result<()> {
    let mut findings = Findings::default();
    check_private_files(&mut findings, &args.login.private_files(tls));
    let security = check_certificate(&mut findings, tls);
    if !args.etcd.is_empty() {
        let registered = match args.login.store(&args.etcd, tls) {
            Ok(store) => check_etcd(&mut findings, store, &args.login.etcd_prefix, tls.is_some()).await,
            Err(why) => {
                findings.problem("etcd", why);
                None
            }
        };
        if nimbus == [DEFAULT_NIMBUS] {
            nimbus = registered.unwrap_or_default();
        }
    }
    if let Some(security) = security.filter(|_| !nimbus.is_empty()) {
        daemons::check(&mut findings, nimbus, security).await;
    }
    args.format.show(&findings, Findings::table)?;
    ensure!(findings.problems() == 0, "found {}", plural(findings.problems(), "problem"));
    Ok(())
}

fn check_private_files(findings: &mut Findings, files: &[PathBuf]) {
    let is_exposed = |path: &Path, bits| path.metadata().is_ok_and(|it| it.permissions().mode() & bits != 0);
    for file in files
        .iter()
        .filter(|file| is_exposed(file, 0o004) && file.parent().is_some_and(|it| is_exposed(it, 0o001)))
    {
        findings
            .warning(&file.display().to_string(), "every user of this host can read it; give it mode 600");
    }
}

/// `None` if nothing can be asked with it.
fn check_certificate(findings: &mut Findings, tls: Option<&Path>) -> Option<Security> {
    let security = security(tls).map_err(|why| findings.problem("certificate", why)).ok()?;
    if let Some(own) = security.current() {
        let subjects = [
            ("certificate", format!("that of {}", own.identity), own.identity.expires),
            ("CA", "its certificate".to_owned(), own.authority_expires()),
        ];
        for (subject, whose, expires) in subjects {
            if findings.expiry(subject, &whose, expires) {
                findings.ok(subject, format!("{whose} is valid until {}", pampero_tls::date(expires)));
            }
        }
    }
    Some(security)
}

/// Returns the nimbuses that are registered there.
async fn check_etcd(
    findings: &mut Findings,
    store: EtcdStore,
    prefix: &str,
    has_tls: bool,
) -> Option<Vec<String>> {
    let mut any_answers = false;
    for (url, report) in store.examine(prefix).await {
        any_answers |= report.is_ok();
        check_member(findings, &format!("etcd {url}"), report);
    }
    for url in store.unprotected() {
        findings.warning(
            &format!("etcd {url}"),
            "it has no TLS, and whoever can write to it can run code on the cluster",
        );
    }
    if has_tls && let Some(url) = store.open_member(prefix).await {
        findings.problem("etcd", open_etcd(url));
    }
    let read = async {
        let Some(state) = ClusterState::existing(Arc::new(store), prefix).await? else {
            return Ok(Vec::new());
        };
        state.read_nimbuses().await.map(|nimbuses| nimbuses.into_keys().collect())
    };
    let nimbuses = any_answers.then_some(read)?.await.map_err(|why| findings.problem("etcd", why)).ok()?;
    if nimbuses.is_empty() {
        findings.problem(
            "nimbus",
            format!("none is registered under {prefix} in etcd; start one, or correct --etcd-prefix"),
        );
    }
    Some(nimbuses)
}

fn check_member(findings: &mut Findings, subject: &str, report: Result<MemberReport, String>) {
    let is_too_old = |release: &str| {
        let mut numbers = release.split('.').map_while(|number| number.parse().ok());
        numbers.next().zip(numbers.next()).is_some_and(|found| found < OLDEST_ETCD)
    };
    match report {
        Err(why) => findings.problem(subject, format!("{why}; {}", advice(&why))),
        Ok(MemberReport { alarms, .. }) if !alarms.is_empty() => {
            let alarms = alarms.join(", ");
            findings.problem(subject, format!("{}; {}", alarms.trim(), advice(&alarms)));
        }
        Ok(MemberReport { release, .. }) if is_too_old(&release) => {
            findings.problem(
                subject,
                format!(
                    "it is release {release}; upgrade it to {}.{} or later",
                    OLDEST_ETCD.0, OLDEST_ETCD.1
                ),
            );
        }
        Ok(MemberReport { release, .. }) if release.is_empty() => findings.ok(subject, "it answers"),
        Ok(MemberReport { release, .. }) => findings.ok(subject, format!("release {release}")),
    }
}
