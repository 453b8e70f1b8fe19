use super::tcp::{Received, Server, hold};
use super::*;
use std::io::{BufRead, BufReader, Read};

/// Answers with the status that `respond` gives for a request's head and body.
fn server(port: u16, respond: impl Fn(&str, &str) -> u16 + Clone + Send + 'static) -> Server {
    Server::start(port, move |stream| {
        let mut reader = BufReader::new(&stream);
        loop {
            let head = Vec::from_iter(
                (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")) else {
                return;
            };
            let mut body = vec![0; length.parse().unwrap()];
            let Ok(()) = reader.read_exact(&mut body) else { return };
            let status = respond(&head.join("\n"), std::str::from_utf8(&body).unwrap());
            (&stream).write_all(format!("HTTP/1.1 {status} X\r\ncontent-length: 0\r\n\r\n").as_bytes()).ok();
        }
    })
}

fn begin_post(port: u16, headers: &str, body: &str, pause: Duration) -> TcpStream {
    let mut stream = wait_for("the spout to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
    let head = format!(
        "POST /in HTTP/1.1\r\nhost: x\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(head.as_bytes()).unwrap();
    std::thread::sleep(pause);
    stream.write_all(body.as_bytes()).ok();
    stream
}

fn answer(mut stream: TcpStream) -> (u16, Value) {
    let mut text = String::new();
    stream.read_to_string(&mut text).ok();
    (text[9..12].parse().unwrap(), serde_json::from_str(text.split_once("\r\n\r\n").unwrap().1).unwrap())
}

fn post(port: u16, headers: &str, body: &str) -> (u16, Value) {
    answer(begin_post(port, headers, body, Duration::ZERO))
}

struct Hook(u16, Option<Server>, Received);

impl Peer for Hook {
    fn connector(&self) -> String {
        format!("http: {{url: \"http://127.0.0.1:{}/hook\"}}", self.0)
    }

    fn start(&mut self, _: &Bench) {
        let received = self.2.clone();
        self.1 = Some(server(self.0, move |_, body| match body.contains("bad") {
            true => 400,
            false => {
                *received.lock().unwrap() += &format!("{body}\n");
                204
            }
        }));
    }

    fn stop(&mut self) {
        self.1 = None;
    }

    fn slow_down(&mut self, _: &Bench) {
        hold(&self.2);
    }

    fn received(&mut self, _: &Bench) -> String {
        self.2.lock().unwrap().clone()
    }
}

#[test]
fn the_webhook_conforms() {
    let mut bench = Bench::new();
    let peer = Hook(bench.port(), None, Received::default());
    conforms(&bench, peer);
}

struct Poster(u16, Duration);

impl Peer for Poster {
    fn connector(&self) -> String {
        format!("http: {{listen: {}, PARSE}}", self.0)
    }

    fn is_a_source(&self) -> bool {
        true
    }

    fn is_missed(&self) -> bool {
        false
    }

    fn start(&mut self, _: &Bench) {}

    /// It dies in the middle of a request.
    fn stop(&mut self) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.0)).unwrap();
        stream.write_all(b"POST / HTTP/1.1\r\ncontent-length: 100\r\n\r\n{\"n\": -5}\n").unwrap();
    }

    fn slow_down(&mut self, _: &Bench) {
        self.1 = SLOW;
    }

    fn send(&mut self, bench: &Bench, lines: &str) {
        let (status, _) = answer(begin_post(self.0, "", lines, std::mem::take(&mut self.1)));
        assert_eq!(status, if lines.contains("bad") { 422 } else { 200 });
        let last = &json_lines(lines).pop().unwrap()["n"];
        assert!(
            json_lines(&bench.read("out")).iter().any(|it| it["n"] == *last),
            "it answered before it was done"
        );
    }
}

#[test]
fn the_spout_conforms() {
    let mut bench = Bench::new();
    let peer = Poster(bench.port(), Duration::ZERO);
    conforms(&bench, peer);
}

#[test]
fn a_request_gets_429_while_the_topology_is_behind_and_200_once_it_is_processed() {
    let mut bench = Bench::new();
    let (port, hook) = (bench.port(), bench.port());
    let yaml = format!(
        "name: t\nspouts: {{in: {{http: {{listen: {port}, in_flight: 2}}}}}}\n\
         bolts: {{out: {{from: in, http: {{url: \"http://127.0.0.1:{hook}/\"}}}}}}"
    );
    bench.write("t.yaml", yaml);
    let run = bench.start(&["run", "t.yaml"]);
    let waiting = begin_post(port, "", "a\nb\n", Duration::ZERO);
    wait_for("the sink's outage", || run.err().contains("trying again").then_some(()));
    assert_eq!((post(port, "", "c").0, post(port, "", "c\nd\ne").0), (429, 413));
    let _hook = server(hook, |_, _| 200);
    assert_eq!(answer(waiting), (200, json!({"processed": 2, "set_aside": 0})));
    assert_eq!(post(port, "", "c").0, 200);
}

#[test]
fn a_body_may_be_an_object_an_array_or_lines_and_needs_the_token() {
    let mut bench = Bench::new();
    let port = bench.port();
    bench.variables.push(("TOKEN", "sesame".to_owned()));
    let spout =
        format!("http: {{listen: {port}, token: \"env:TOKEN\", parse: {{fields: [n]}}, metadata: [path]}}");
    let _run = drain(&bench, &spout, &[]);
    assert_eq!([post(port, "", "").0, post(port, "authorization: Bearer sesam\r\n", "").0], [401; 2]);
    for body in ["{\n \"n\": 0\n}", "[{\"n\": 1},\n {\"n\": 2}]", "{\"n\": 3}\r\n\r\n{\"n\": 4}"] {
        assert_eq!(post(port, "authorization: Bearer sesame\r\n", body).0, 200);
    }
    assert_eq!(post(port, "authorization: Bearer sesame\r\n", "[{\"n\": 5},\n{\"n\": 6}\n").0, 400);
    assert_eq!(json_lines(&bench.read("out")), [0, 1, 2, 3, 4].map(|n| json!({"n": n, "path": "/in"})));
}

#[test]
fn a_value_stays_data_in_a_url_and_a_busy_server_is_asked_again() {
    let mut bench = Bench::new();
    let (port, heads) = (bench.port(), Received::default());
    let seen = heads.clone();
    let _server = server(port, move |head, _| {
        let mut seen = seen.lock().unwrap();
        *seen += &format!("{}\n", head.lines().next().unwrap());
        [503, 429, 500, 200][seen.lines().count().min(4) - 1]
    });
    let records = lines([json!({"id": "../a b?c=d#é"}), json!({"id": ".."})]);
    let hook = format!("http: {{url: \"http://127.0.0.1:{port}/things/{{id}}?of={{id}}\", method: PUT}}");
    let ended = feed(&bench, "[id]", &records, &hook, &[]).wait().ok();
    let id = "..%2Fa%20b%3Fc%3Dd%23%C3%A9";
    assert_eq!(*heads.lock().unwrap(), format!("PUT /things/{id}?of={id} HTTP/1.1\n").repeat(4));
    assert!(ended.err.contains("cannot be part of a path"), "{}", ended.err);
}

#[test]
fn a_webhook_reaches_a_spout_over_tls_with_its_token() {
    let mut bench = Bench::new();
    let (port, own) = (bench.port(), certificates(&bench, "own"));
    bench.variables.extend([("RIGHT", "sesame".to_owned()), ("WRONG", "barley".to_owned())]);
    let tls = format!("server_tls: {{cert: {own}.pem, key: {own}.key}}");
    let _spout = drain(
        &bench,
        &format!("http: {{listen: {port}, token: \"env:RIGHT\", {tls}, parse: {{fields: n}}}}"),
        &[],
    );
    let send = |token| {
        let hook = format!(
            "http: {{url: \"https://localhost:{port}\", token: \"env:{token}\", tls: {{ca: {own}-ca.pem}}}}"
        );
        feed(&bench, "[n]", "{\"n\": 1}", &hook, &[]).wait()
    };
    send("WRONG").refused(2, &["401 Unauthorized"]);
    send("RIGHT").ok();
    assert_eq!(bench.read("out"), "{\"n\":1}\n");
}
