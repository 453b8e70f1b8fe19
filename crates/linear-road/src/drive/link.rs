//! The two connections: one thread sends records when they are due, and another times the answers.

use super::{Clock, Timings};
use crate::answer::{Answer, Kind};
use crate::text::Lines;
use anyhow::Context as _;
use pampero::{InvalidInput, Result, anyhow, ensure};
use std::io::{self, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How often a thread that waits looks whether it should stop.
const POLL: Duration = Duration::from_millis(20);
/// No answer for this long means that the topology has caught up.
const QUIET: Duration = Duration::from_secs(2);

/// Takes whole lines, and the second that they are due in.
pub type Send<'a> = &'a mut dyn FnMut(i64, &[u8]) -> Result<()>;

/// Shared with whoever watches a run.
#[derive(Default)]
pub struct Progress {
    /// The latest second of which anything has been sent.
    pub second: AtomicI64,
    pub records: AtomicU64,
    pub answers: AtomicU64,
    pub has_missed_a_deadline: AtomicBool,
    /// Makes the driver return what it has.
    pub should_stop: Arc<AtomicBool>,
    has_sent_all: AtomicBool,
}

pub struct Driver {
    records: TcpListener,
    answers: TcpListener,
}

impl Driver {
    pub fn listen(records: &str, answers: &str) -> Result<Self, InvalidInput> {
        let listen = |address: &str| {
            TcpListener::bind(address)
                .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
                .map_err(|why| InvalidInput::new(format!("cannot listen on {address}: {why}")))
        };
        Ok(Self { records: listen(records)?, answers: listen(answers)? })
    }

    /// Those with which a topology connects.
    pub fn flags(&self) -> io::Result<[String; 2]> {
        let (records, answers) = (self.records.local_addr()?, self.answers.local_addr()?);
        Ok([format!("--input=tcp://{records}"), format!("--output=tcp://{answers}")])
    }

    /// Runs until `feed` has ended and the topology has hung up. `keep` gets each answer with its true Emit.
    /// What has been measured is returned after an error too.
    pub fn drive(
        self,
        clock: &Clock,
        progress: &Progress,
        feed: impl FnOnce(Send) -> Result<()> + std::marker::Send,
        keep: impl FnMut(Answer) -> Result<()>,
    ) -> (Timings, Result<()>) {
        let stop_on_error =
            |outcome: Result<()>| outcome.inspect_err(|_| progress.should_stop.store(true, SeqCst));
        let (mut records_by_second, mut timings) = (Vec::new(), Timings::default());
        let outcome = std::thread::scope(|scope| {
            let sender =
                std::thread::Builder::new().name("records".to_owned()).spawn_scoped(scope, || {
                    stop_on_error(send_all(self.records, clock, progress, feed, &mut records_by_second))
                })?;
            let received = stop_on_error(receive_all(&self.answers, clock, progress, keep, &mut timings));
            received.and(sender.join().map_err(|_| anyhow!("the sender failed"))?)
        });
        timings.records_by_second = records_by_second;
        (timings, outcome)
    }
}

/// `None` if nobody is waiting to connect.
fn accept(listener: &TcpListener) -> io::Result<Option<TcpStream>> {
    match listener.accept() {
        Ok((stream, _)) => {
            stream.set_nonblocking(false)?;
            stream.set_nodelay(true)?;
            stream.set_read_timeout(Some(POLL))?;
            stream.set_write_timeout(Some(POLL))?;
            Ok(Some(stream))
        }
        Err(why) if is_a_wait(&why) => {
            sleep(POLL);
            Ok(None)
        }
        Err(why) => Err(why),
    }
}

fn is_a_wait(why: &io::Error) -> bool {
    matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}

fn send_all(
    listener: TcpListener,
    clock: &Clock,
    progress: &Progress,
    feed: impl FnOnce(Send) -> Result<()>,
    records_by_second: &mut Vec<u64>,
) -> Result<()> {
    let mut stream = loop {
        match accept(&listener)? {
            Some(stream) => break stream,
            None if progress.should_stop.load(SeqCst) => return Ok(()),
            None => {}
        }
    };
    let outcome = feed(&mut |time, mut lines| {
        if time >= clock.paced_from && !clock.has_started() {
            if clock.paced_from > 0 {
                wait_until_quiet(progress);
            }
            clock.start(time);
        }
        while let Some(wait) = clock.due(time).and_then(|due| due.checked_duration_since(Instant::now())) {
            ensure!(!progress.should_stop.load(SeqCst), "stopped");
            sleep(wait.min(POLL));
        }
        let records = memchr::memchr_iter(b'\n', lines).count() as u64;
        records_by_second.resize(records_by_second.len().max(time as usize + 1), 0);
        records_by_second[time as usize] += records;
        progress.second.store(time, SeqCst);
        while !lines.is_empty() {
            ensure!(!progress.should_stop.load(SeqCst), "stopped");
            match stream.write(lines) {
                Ok(sent) => lines = &lines[sent..],
                Err(why) if is_a_wait(&why) => {}
                Err(why) => {
                    return Err(why).context(format!("the topology stopped reading in second {time}"));
                }
            }
        }
        progress.records.fetch_add(records, Relaxed);
        Ok(())
    });
    progress.has_sent_all.store(outcome.is_ok(), SeqCst);
    if progress.should_stop.load(SeqCst) { Ok(()) } else { outcome }
}

/// A run in real time would not begin a second with a backlog of unpaced ones.
fn wait_until_quiet(progress: &Progress) {
    let mut seen = None;
    while seen != Some(progress.answers.load(Relaxed)) && !progress.should_stop.load(SeqCst) {
        seen = Some(progress.answers.load(Relaxed));
        sleep(QUIET);
    }
}

fn receive_all(
    listener: &TcpListener,
    clock: &Clock,
    progress: &Progress,
    mut keep: impl FnMut(Answer) -> Result<()>,
    timings: &mut Timings,
) -> Result<()> {
    let (mut connection, mut last_news) = (None, Instant::now());
    while !progress.should_stop.load(SeqCst) {
        let has_sent_all = progress.has_sent_all.load(SeqCst);
        match connection.as_mut().map(|lines: &mut Lines| (lines.fill(), lines)) {
            None => connection = accept(listener)?.map(|stream| Lines::new(Box::new(stream))),
            Some((Ok(true), lines)) => {
                last_news = Instant::now();
                time_answers(lines, last_news, clock, progress, &mut keep, timings)?;
            }
            Some((Err(why), _)) if is_a_wait(&why) => {}
            Some(_) if progress.has_sent_all.load(SeqCst) => break,
            // The sink's worker may be back.
            Some(_) => connection = None,
        }
        if !has_sent_all {
            last_news = Instant::now();
        } else if last_news.elapsed() > Kind::Travel.deadline() {
            break;
        }
    }
    Ok(())
}

fn time_answers(
    lines: &mut Lines,
    now: Instant,
    clock: &Clock,
    progress: &Progress,
    keep: &mut impl FnMut(Answer) -> Result<()>,
    timings: &mut Timings,
) -> Result<()> {
    let (sent, mut count) = (0..=progress.second.load(SeqCst), 0);
    let (mut time, mut response) = (-1, None);
    while let Some((_, line)) = lines.buffered() {
        let Some(answer) = Answer::parse(line).filter(|answer| sent.contains(&answer.time())) else {
            timings.add_stray(line);
            continue;
        };
        if answer.time() != time {
            (time, response) = (answer.time(), clock.due(answer.time()).map(|due| now.duration_since(due)));
        }
        if timings.add(answer.kind, time as usize, response) {
            progress.has_missed_a_deadline.store(true, Relaxed);
        }
        keep(answer.emitted_at(time + response.map_or(0, |it| it.as_secs() as i64)))?;
        count += 1;
    }
    progress.answers.fetch_add(count, Relaxed);
    Ok(())
}
