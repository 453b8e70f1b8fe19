//! A sink that sends lines to a TCP server, and acks them once they are sent.

use crate::endpoint;
use anyhow::Context as _;
use pampero::{Bolt, BoltOutput, Declarer, Handle, Result, Tuple};
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::time::Duration;

/// A server that stops reading is then an outage, and not a hung call.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct WriteSocket {
    address: String,
    connection: Option<TcpStream>,
    lines: Vec<u8>,
    /// How much of them this connection has taken.
    sent: usize,
    held: Vec<Handle>,
}

impl WriteSocket {
    pub fn new(address: &str) -> Self {
        Self { address: address.to_owned(), ..Self::default() }
    }

    fn send(&mut self) -> io::Result<()> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => {
                let connection = endpoint::connect(&self.address)?;
                connection.set_write_timeout(Some(WRITE_TIMEOUT))?;
                self.connection.insert(connection)
            }
        };
        while self.sent < self.lines.len() {
            match connection.write(&self.lines[self.sent..]) {
                Ok(sent) => self.sent += sent,
                Err(why) if why.kind() == ErrorKind::Interrupted => {}
                Err(why) if why.kind() == ErrorKind::WouldBlock => {
                    return Err(io::Error::other("it reads nothing"));
                }
                Err(why) => {
                    (self.connection, self.sent) = (None, 0);
                    return Err(why);
                }
            }
        }
        Ok(())
    }
}

impl Bolt for WriteSocket {
    fn declare(&self, declarer: &mut Declarer) {
        declarer.reads(["line"]);
    }

    #[inline]
    fn execute(&mut self, input: Tuple, out: &mut BoltOutput) -> Result<()> {
        self.lines.extend_from_slice(input.get::<&str>(0)?.as_bytes());
        self.lines.push(b'\n');
        self.held.push(out.hold(input));
        Ok(())
    }

    /// After an error the engine calls this again, and holds the input back meanwhile.
    fn flush(&mut self, out: &mut BoltOutput) -> Result<()> {
        self.send().with_context(|| format!("cannot write to tcp://{}", self.address))?;
        self.lines.clear();
        self.sent = 0;
        self.held.drain(..).for_each(|line| out.ack(line));
        Ok(())
    }
}
