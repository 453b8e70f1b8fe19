//! `pampero certs`, and what a daemon asks of its certificate before it starts.

use super::*;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::os::unix::fs::PermissionsExt;

const NO_ETCD: [&str; 3] = ["--etcd=http://127.0.0.1:1", "--etcd-wait=0", "--dir=dir"];

#[test]
fn certs_overwrites_no_ca_and_nobody_elses_folder() {
    let bench = Bench::new();
    let issue_as = |name, role, out| bench.run(&["certs", "issue", name, "--role", role, "--out", out]);
    issue_as("uma", "user", "uma").refused(2, &["ca/ca.key", "pampero certs init"]);
    bench.run(&["certs", "init", "--valid-for=2days"]).ok();
    bench.run(&["certs", "init"]).refused(2, &["already holds a CA"]);
    issue_as("uma", "user", "uma").ok();
    let own = Security::in_folder(&bench.path("uma")).unwrap().current().unwrap();
    assert_eq!(own.identity.expires, own.authority_expires());
    for key in ["ca/ca.key", "uma/tls.key"] {
        assert_eq!(bench.path(key).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    issue_as("ulf", "user", "uma").refused(2, &["holds the certificate of the user `uma`"]);
    issue_as("ulf", "user", "ca").refused(2, &["holds a CA's key"]);
    issue_as("../ulf", "user", "x").refused(2, &["cannot be a certificate's name"]);
    issue_as("ulf", "admn", "x").refused(2, &["did you mean `admin`?"]);
    issue_as("ulf", "worker", "x").refused(2, &["from their supervisors"]);
    issue_as("etcd", "etcd", "x").refused(2, &["--host"]);
    bench.run(&["certs", "revoke", "umma"]).refused(2, &["did you mean `uma`?"]);
    assert!(!bench.path("x").exists());
}

#[test]
fn a_daemon_refuses_credentials_that_its_peers_would() {
    let bench = Bench::new();
    bench.run(&["certs", "init"]).ok();
    for (name, role, life) in
        [("old", "nimbus", "1s"), ("uma", "user", "1h"), ("n", "nimbus", "1h"), ("s", "supervisor", "1h")]
    {
        issue(&bench, name, role, &["--valid-for", life]);
    }
    let start =
        |daemon: &str, name| bench.run(&[&[daemon, &format!("--tls=tls/{name}")], &NO_ETCD[..]].concat());
    start("nimbus", "uma").refused(2, &["holds the certificate of the user `uma`", "--role nimbus"]);
    start("nimbus", "nobody").refused(2, &["cannot read tls/nobody/tls.crt"]);
    bench.write("tls/n/tls.key", bench.read("tls/uma/tls.key"));
    start("nimbus", "n").refused(2, &["tls.key is not the key of tls.crt"]);
    std::fs::remove_file(bench.path("tls/s/issuer.crt")).unwrap();
    start("supervisor", "s").refused(2, &["issuer.crt"]);
    wait_for("it to expire", || Security::in_folder(&bench.path("tls/old")).err());
    start("nimbus", "old").refused(2, &["the certificate of the nimbus `old` expired at"]);
    bench
        .run(&["nimbus", "--listen=127.0.0.1:0", "--dir=d", "--etcd=https://me:pw@127.0.0.1:1"])
        .refused(2, &["--etcd-password-file"]);
}

#[test]
fn a_daemon_goes_beyond_loopback_only_with_tls_or_when_told_to() {
    let bench = Bench::new();
    bench.run(&["certs", "init"]).ok();
    issue(&bench, "n", "nimbus", &[]);
    let nimbus =
        |flags: &[&str]| bench.run(&[&["nimbus", "--listen=0.0.0.0:0"], &NO_ETCD[..], flags].concat());
    nimbus(&[])
        .refused(2, &["refusing to listen on 0.0.0.0 without TLS", "pampero certs issue", "--insecure"]);
    bench.run(&["dev", "--listen=0.0.0.0:0"]).refused(2, &["refusing to listen", "--insecure"]);
    bench.write("cautious.yaml", "insecure: false");
    nimbus(&["--config=cautious.yaml"]).refused(2, &["refusing to listen"]);
    // These get as far as etcd, which is not there.
    bench.write("rash.yaml", "insecure: true");
    nimbus(&["--config=rash.yaml"]).refused(1, &["listening on 0.0.0.0 without TLS", "cannot use etcd"]);
    nimbus(&["--insecure"]).refused(1, &["listening on 0.0.0.0 without TLS", "cannot use etcd"]);
    nimbus(&["--tls=tls/n"]).refused(1, &["cannot use etcd"]);
}

#[test]
fn the_ca_is_replaced_with_everyone_accepted_at_each_step() {
    let bench = Bench::new();
    for ca in ["old", "new"] {
        bench.run(&["certs", "init", "--ca", ca]).ok();
    }
    let [old, new] = ["old/ca.crt", "new/ca.crt"].map(|file| bench.read(file));
    issue(&bench, "gone", "user", &["--ca=old"]);
    bench.run(&["certs", "revoke", "gone", "--ca=old"]).ok();
    issue(&bench, "other", "user", &["--ca=new"]);
    bench.run(&["certs", "revoke", "other", "--ca=new"]).ok();
    let renew = |name, ca| issue(&bench, name, name, &["--ca", ca]);
    let accepts = |judge, holder| {
        let chain = CertificateDer::pem_file_iter(bench.path(&format!("tls/{holder}/tls.crt"))).unwrap();
        security(&bench, judge).current().unwrap().verify(&Vec::from_iter(chain.map(Result::unwrap))).is_ok()
    };
    renew("admin", "old");
    for (ca, trusted) in
        [("old", old.clone()), ("old", old.clone() + &new), ("new", new.clone() + &old), ("new", new)]
    {
        bench.write(&format!("{ca}/ca.crt"), trusted);
        for name in ["supervisor", "admin"] {
            renew(name, ca);
            assert!(
                accepts("admin", "supervisor")
                    && accepts("supervisor", "admin")
                    && !accepts("supervisor", "gone")
            );
        }
    }
}

#[test]
fn an_etcd_that_asks_for_nothing_is_refused_where_workers_are_to_be_confined() {
    let mut bench = Bench::new();
    let (_etcd, url) = bench.etcd();
    bench.run(&["certs", "init"]).ok();
    issue(&bench, "s", "supervisor", &[]);
    let flags = ["--tls=tls/s", "--etcd", &url];
    let confining = ["supervisor", "--etcd-wait=90s", "--dir=dir", "--worker-user=64000:64000"];
    bench
        .run(&[&confining[..], &flags].concat())
        .refused(2, &["asks for no certificate or password", "--insecure"]);
    assert!(
        bench.run(&[&["doctor"], &flags[..]].concat()).out.contains("asks for no certificate or password")
    );
}
