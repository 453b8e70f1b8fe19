use super::*;
use std::io::{BufRead, BufReader};
use std::net::{Shutdown, TcpListener};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// Gives each connection to a function on a thread of its own. When dropped it stops as a careful server
/// does: it ends its side of each connection, and reads on.
pub struct Server {
    port: u16,
    connections: Arc<Mutex<Vec<TcpStream>>>,
    is_stopped: Arc<AtomicBool>,
    accepting: Option<std::thread::JoinHandle<()>>,
}

impl Server {
    pub fn start(port: u16, serve: impl Fn(TcpStream) + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        let mut server =
            Self { port, connections: Arc::default(), is_stopped: Arc::default(), accepting: None };
        let (connections, is_stopped) = (server.connections.clone(), server.is_stopped.clone());
        server.accepting = Some(std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                connections.lock().unwrap().push(stream.try_clone().unwrap());
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        }));
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        TcpStream::connect(("127.0.0.1", self.port)).ok();
        self.accepting.take().unwrap().join().unwrap();
        self.connections.lock().unwrap().iter().for_each(|stream| _ = stream.shutdown(Shutdown::Write));
    }
}

/// What a server has got. While it is locked, the server is slow.
pub type Received = Arc<Mutex<String>>;

pub fn hold(received: &Received) {
    let (received, (locked, is_locked)) = (received.clone(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        let _held = received.lock().unwrap();
        locked.send(()).unwrap();
        std::thread::sleep(SLOW);
    });
    is_locked.recv().unwrap();
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Collector,
    Feed,
    Client,
}

struct Tcp {
    role: Role,
    port: u16,
    server: Option<Server>,
    received: Received,
    is_slow: bool,
}

impl Peer for Tcp {
    fn connector(&self) -> String {
        match self.role {
            Role::Collector => format!("tcp: {{connect: \"127.0.0.1:{}\", format: text}}", self.port),
            Role::Feed => format!("tcp: {{connect: \"127.0.0.1:{}\", PARSE}}", self.port),
            Role::Client => format!("tcp: {{listen: {}, PARSE}}", self.port),
        }
    }

    fn is_a_source(&self) -> bool {
        self.role != Role::Collector
    }

    fn is_missed(&self) -> bool {
        self.role != Role::Client
    }

    fn start(&mut self, _: &Bench) {
        let received = self.received.clone();
        let collect = move |stream| {
            for line in BufReader::new(stream).lines().map_while(Result::ok) {
                *received.lock().unwrap() += &format!("{{\"n\": {}}}\n", line.split('\t').next().unwrap());
            }
        };
        self.server = self.is_missed().then(|| Server::start(self.port, collect));
    }

    fn stop(&mut self) {
        self.server = None;
    }

    fn slow_down(&mut self, _: &Bench) {
        hold(&self.received);
        self.is_slow = true;
    }

    fn send(&mut self, bench: &Bench, lines: &str) {
        let mut stream = match (self.role, &self.server) {
            (Role::Collector, _) => return bench.append("in", lines),
            (_, Some(server)) => {
                wait_for("a connection", || server.connections.lock().unwrap().last()?.try_clone().ok())
            }
            (_, None) => {
                wait_for("the spout to listen", || TcpStream::connect(("127.0.0.1", self.port)).ok())
            }
        };
        let (first, rest) = lines.split_at(5);
        stream.write_all(first.as_bytes()).unwrap();
        std::thread::sleep(if std::mem::take(&mut self.is_slow) { SLOW } else { Duration::ZERO });
        stream.write_all(rest.as_bytes()).unwrap();
    }

    fn received(&mut self, bench: &Bench) -> String {
        if self.is_a_source() { bench.read("out") } else { self.received.lock().unwrap().clone() }
    }
}

fn check(role: Role) {
    let mut bench = Bench::new();
    let peer = Tcp { role, port: bench.port(), server: None, received: Arc::default(), is_slow: false };
    conforms(&bench, peer);
}

#[test]
fn the_sink_conforms() {
    check(Role::Collector);
}

#[test]
fn the_connecting_spout_conforms() {
    check(Role::Feed);
}

#[test]
fn the_listening_spout_conforms() {
    check(Role::Client);
}

#[test]
fn a_listener_with_tls_lets_in_only_its_own_clients() {
    let mut bench = Bench::new();
    let (port, own, other) = (bench.port(), certificates(&bench, "own"), certificates(&bench, "other"));
    let tls = format!("{{cert: {own}.pem, key: {own}.key, client_ca: {own}-ca.pem}}");
    let _listener = drain(&bench, &format!("tcp: {{listen: {port}, server_tls: {tls}}}"), &[]);
    wait_for_port(port);
    let send = |text: &str, tls: String| {
        let sink = format!("tcp: {{connect: \"localhost:{port}\", format: text, tls: {{{tls}}}}}");
        feed(&bench, "[v]", &lines([json!({"v": text})]), &sink, &["--for=2s"])
    };
    send("wary", format!("ca: {other}-ca.pem")).wait().refused(1, &["TLS has failed", "UnknownIssuer"]);
    send("nameless", format!("ca: {own}-ca.pem")).wait();
    send("foreign", format!("ca: {own}-ca.pem, cert: {other}.pem, key: {other}.key")).wait();
    send("known", format!("ca: {own}-ca.pem, cert: {own}.pem, key: {own}.key")).wait().ok();
    assert_eq!(bench.wait_for_lines("out", 1), [json!({"value": "known"})]);
}
