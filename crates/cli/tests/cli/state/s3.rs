use super::*;
use rustix::process::Signal;
use std::io::{Read, Write};

const NAME: &str = "word-count";

/// SeaweedFS's ports: master, volume, filer and S3, each for HTTP and for gRPC.
fn seaweed(bench: &Bench, ports: &[u16; 8]) -> Process {
    let services = ["master", "volume", "filer", "s3"].iter().zip(ports.chunks(2));
    let ports =
        services.map(|(name, ports)| format!(" -{name}.port={} -{name}.port.grpc={}", ports[0], ports[1]));
    let flags = "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=weed -master.volumeSizeLimitMB=16 -volume.max=40 -volume.minFreeSpace=0 \
                 -master.telemetry=false -volume.preStopSeconds=0 -s3 -s3.port.iceberg=0";
    let flags = flags.to_owned() + &String::from_iter(ports);
    bench.spawn(&mut bench.command("weed", &Vec::from_iter(flags.split_whitespace())))
}

/// The filer keeps each bucket as a folder.
fn make_bucket(filer: u16) -> Option<()> {
    let (mut stream, mut answer) = (std::net::TcpStream::connect(("127.0.0.1", filer)).ok()?, String::new());
    stream.write_all(b"POST /buckets/pampero/ HTTP/1.0\r\nContent-Length: 0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    answer.starts_with("HTTP/1.0 20").then_some(())
}

/// With the bucket `pampero`, and the bench set to use it.
pub fn start(bench: &mut Bench) -> (Process, [u16; 8]) {
    let ports = [(); 8].map(|()| bench.port());
    let login = [
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_ENDPOINT", &format!("http://127.0.0.1:{}", ports[6])),
    ];
    bench.variables.extend(login.map(|(name, value)| (name, value.to_owned())));
    std::fs::create_dir(bench.path("weed")).unwrap();
    let store = seaweed(bench, &ports);
    wait_for("the bucket", || make_bucket(ports[4]));
    wait_for("S3", || std::net::TcpStream::connect(("127.0.0.1", ports[6])).ok());
    (store, ports)
}

#[test]
fn checkpoints_and_savepoints_go_to_s3_and_sit_out_its_outage() {
    let mut bench = Bench::new();
    let (counts, run) = (word_count(&bench), ["run", "wc.yaml", "--checkpoints=s3://pampero/tests"]);
    bench.run(&run).refused(2, &["set AWS_ACCESS_KEY_ID"]);
    let (store, ports) = start(&mut bench);

    let cluster = Cluster::with(bench);
    cluster.run(&["submit", "wc.yaml", run[2]]).ok();
    wait_for_output(&cluster);
    store.stop(Signal::TERM);
    cluster.until(NAME, |it| it["status"] == "failing");
    let _store = seaweed(&cluster, &ports);
    let before = cluster.until(NAME, |it| it["status"] == "active");
    wait_for_output(&cluster);
    signal(pids(&before)[0], Signal::KILL);
    cluster.until(NAME, |it| it["status"] == "active" && pids(it) != pids(&before));
    cluster.run(&["rebalance", NAME, "-ecounts=3"]).ok();
    let savepoint = cluster.json(&["savepoint", NAME])["location"].as_str().unwrap().to_owned();
    cluster.run(&["kill", NAME]).ok();

    cluster.run(&[&run[..], &["--from", &savepoint, "--for=1s"]].concat()).ok();
    cluster.run(&[&run[..], &["--set=rate=0"]].concat()).ok();
    assert!(savepoint.starts_with("s3://pampero/tests/word-count/savepoint-"));
    assert_exact(&cluster.read("out"), &counts);
}
