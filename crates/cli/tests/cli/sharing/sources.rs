use super::*;
use crate::web::*;

fn load(bench: &Bench, turtle: &str) -> Ended {
    bench.write(
        "more.ttl",
        format!("@prefix : <urn:city:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n{turtle}"),
    );
    bench.run(&["sources", "load", "more.ttl"])
}

fn query(bench: &Bench, sparql: &str) -> Ended {
    bench.run(&["sources", "query", &format!("PREFIX : <urn:city:> {sparql}")])
}

fn found(bench: &Bench, pattern: &str) -> String {
    let table = query(bench, &format!("SELECT ?x {{ {pattern} }} ORDER BY ?x")).ok().out;
    Vec::from_iter(table.split_whitespace().skip(1)).join(" ").replace("urn:city:", "")
}

fn helpers(nimbus: &Process) -> Vec<u32> {
    let all = std::process::Command::new("ps")
        .args(["-o", "pid=,args=", "--ppid", &nimbus.pid().to_string()])
        .output()
        .unwrap()
        .stdout;
    let all = String::from_utf8(all).unwrap();
    all.lines()
        .filter(|it| it.contains("source-knowledge"))
        .map(|it| it.split_whitespace().next().unwrap().parse().unwrap())
        .collect()
}

#[test]
fn the_catalogue_is_loaded_queried_and_emptied_and_outlives_its_nimbus() {
    let mut cluster = Cluster::start();
    assert_eq!(helpers(cluster.nimbus.as_ref().unwrap()), [0; 0]);
    cluster.run(&["sources", "load", &example("sources/city.ttl")]).ok();
    assert_eq!(found(&cluster, "?x a :TrafficSensor ; :in :harbour"), "loop-1 radar-1");
    let standard = json!({"head": {"vars": ["x"]}, "results": {"bindings": [{"x": {"type": "uri", "value": "urn:city:roof"}}]}});
    assert_eq!(cluster.json(&["sources", "query", "SELECT ?x { ?x a <urn:city:Thermometer> }"]), standard);
    assert_eq!(cluster.json(&["sources", "query", "ASK { ?x a pampero:Source }"])["boolean"], true);
    load(&cluster, ":new a :Loop .\n:other a a .").refused(2, &["more.ttl", "line 3"]);
    load(&cluster, ":new a :Loop . :roof a :Radar .").refused(2, &["<urn:city:roof> would be both"]);
    query(&cluster, "SELECT nothing").refused(2, &["not a SPARQL query"]);

    // More edits than are stored apart.
    (0..70).for_each(|number| _ = load(&cluster, &format!(":camera-{number} a :Camera .")).ok());
    load(&cluster, ":Camera rdfs:subClassOf :TrafficSensor .").ok();
    cluster.run(&["sources", "remove", "radar-1", "urn:city:camera-7"]).ok();
    cluster.run(&["sources", "remove", "radar-1"]).refused(2, &["says nothing of `radar-1`"]);

    let address = format!("127.0.0.1:{}", cluster.bench.port());
    let _standby =
        cluster.start(&["nimbus", "--etcd", &cluster.etcd_url, "--listen", &address, "--dir=standby"]);
    wait_for("the standby", || cluster.run(&["cluster"]).out.contains(&address).then_some(()));
    submit(&cluster, "source", &publisher(100, "stream: s"), &[]).ok();
    let leader = cluster.nimbus.take().unwrap();
    let helper = helpers(&leader)[0];
    leader.stop(Signal::KILL);
    wait_for("its helper to end", || (!is_alive(helper)).then_some(()));
    cluster.bench.nimbus = address;
    assert_eq!(found(&cluster, "{ SELECT (COUNT(?s) AS ?x) { ?s a :TrafficSensor } }"), "71");
    let listed = wait_for("a rate", || {
        Some(cluster.json(&["sources", "list"])).filter(|it| it[3]["rate"].as_f64() > Some(0.0))
    });
    let iris = Vec::from_iter(listed.as_array().unwrap().iter().map(|it| it["iri"].as_str().unwrap()));
    assert_eq!(iris, ["urn:city:loop-1", "urn:city:loop-2", "urn:city:roof", "urn:pampero:stream:s"]);
    cluster.run(&["sources", "remove", "--file=more.ttl"]).ok();
    assert_eq!(found(&cluster, "?x a :TrafficSensor"), "loop-1 loop-2");
}

#[test]
fn no_query_reaches_the_network_or_takes_nimbus_with_it() {
    let bench = Bench::new();
    let _dev = dev(&bench, &[]);
    bench.run(&["sources", "load", &example("sources/city.ttl")]).ok();
    let mock = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("<http://{}/>", mock.local_addr().unwrap());
    query(&bench, &format!("SELECT * {{ SERVICE {url} {{ ?a ?b ?c }} }}"))
        .refused(2, &["cannot reach the network"]);
    query(&bench, &format!("SELECT * FROM {url} {{ ?a ?b ?c }}")).ok();
    query(&bench, &format!("LOAD {url}")).refused(2, &["not a SPARQL query"]);
    mock.set_nonblocking(true).unwrap();
    assert!(mock.accept().is_err());

    let product = String::from_iter((0..8).map(|it| format!("?a{it} ?b{it} ?c{it} . ")));
    let endless = bench.start(&["sources", "query", &format!("SELECT (COUNT(*) AS ?n) {{ {product} }}")]);
    submit(&bench, "meanwhile", &publisher(1, "stream: s"), &[]).ok();
    endless.wait().refused(2, &["limit of time"]);
    let doubled = |times| {
        String::from_iter((0..times).map(|it| format!("BIND(CONCAT(?s{it}, ?s{it}) AS ?s{}) ", it + 1)))
    };
    query(&bench, &format!("SELECT ?s19 {{ BIND('x' AS ?s0) {} ?a ?b ?c . ?d a :Loop }}", doubled(19)))
        .refused(2, &["limit of"]);
    let nested = format!("ASK {{ FILTER({}1) }}", "(".repeat(120_000));
    assert!(query(&bench, &nested).err.contains("limit of"));
    assert_eq!(found(&bench, "?x a :Radar"), "radar-1");
}
