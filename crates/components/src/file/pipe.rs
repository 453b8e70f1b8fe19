use super::is_stdin;
use super::unpack::unpack;
use pampero_formats::Encoding;
use pampero_runtime::Waker;
use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_WAITING: usize = 4;

/// A pipe or device that is opened and read on a thread of its own, so that its spout still takes
/// acks and can be stopped while it is quiet. Reading gives `WouldBlock` then, and the task is
/// woken when more has come.
pub struct Pipe {
    /// An empty chunk is the end of the input.
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    ended: bool,
}

impl Pipe {
    pub fn open(path: PathBuf, encoding: Option<Encoding>, waker: Waker) -> io::Result<Self> {
        let (sender, chunks) = sync_channel(CHUNKS_WAITING);
        let send = move |chunk| sender.send(chunk).is_ok().then(|| waker.wake());
        let copy = move || {
            let opened = match is_stdin(&path) {
                true => unpack(io::stdin(), encoding),
                false => File::open(path).and_then(|file| unpack(file, encoding)),
            };
            let (mut file, _) = opened.map_err(|why| send(Err(why))).ok()?;
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                match file.read(&mut buffer) {
                    Ok(0) => return send(Ok(Vec::new())),
                    Ok(read) => send(Ok(buffer[..read].to_vec()))?,
                    Err(why) if why.kind() == ErrorKind::Interrupted => {}
                    Err(why) => return send(Err(why)),
                }
            }
        };
        std::thread::Builder::new().name("pipe".to_owned()).spawn(copy)?;
        Ok(Self { chunks, current: Cursor::default(), ended: false })
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.current.position() == self.current.get_ref().len() as u64 {
            let chunk = self.chunks.try_recv().map_err(|why| match why {
                TryRecvError::Empty => io::Error::from(ErrorKind::WouldBlock),
                TryRecvError::Disconnected => io::Error::other("an earlier error ended the reading"),
            })??;
            (self.ended, self.current) = (chunk.is_empty(), Cursor::new(chunk));
        }
        self.current.read(buffer)
    }
}
