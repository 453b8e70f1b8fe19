//! The latest blocks of a stream, in its publisher's memory. Readers take from it at their own pace, and the
//! oldest go when it is full, whoever has read them.

use pampero_proto::v1::{Block, StreamEnd, StreamHeader, StreamNews};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use tokio::sync::watch;

const NEWS_BYTES: usize = 256 << 10;

pub struct Journal {
    pub header: StreamHeader,
    pub ring: watch::Sender<Ring>,
    /// How many are connected.
    pub readers: AtomicUsize,
}

#[derive(Default)]
pub struct Ring {
    blocks: VecDeque<Arc<Block>>,
    bytes: usize,
    most_bytes: usize,
    pub head: u64,
    /// `None` without an archive.
    pub committed: Option<u64>,
    pub end: Option<StreamEnd>,
}

pub fn size(block: &Block) -> usize {
    block.values.len() + 100
}

pub fn end_of(block: &Block) -> u64 {
    block.first.saturating_add(block.tuples.into())
}

impl Ring {
    pub fn new(most_bytes: usize, head: u64, committed: Option<u64>) -> Self {
        Self { most_bytes, head, committed, ..Self::default() }
    }

    pub fn push(&mut self, block: Arc<Block>) {
        (self.head, self.bytes) = (end_of(&block), self.bytes + size(&block));
        self.blocks.push_back(block);
        while self.bytes > self.most_bytes && self.blocks.len() > 1 {
            self.bytes -= self.blocks.pop_front().map_or(0, |oldest| size(&oldest));
        }
    }

    /// What there is for a reader at that offset.
    pub fn news(&self, offset: u64, committed_only: bool) -> StreamNews {
        let committed = self.committed.unwrap_or(self.head);
        let mut news = StreamNews { committed, head: self.head, ..StreamNews::default() };
        if self.committed.is_some() && offset < self.blocks.front().map_or(self.head, |oldest| oldest.first) {
            return StreamNews { end: Some(StreamEnd::Behind.into()), ..news };
        }
        let (first, mut bytes) = (self.blocks.partition_point(|it| end_of(it) <= offset), 0);
        for block in self.blocks.range(first..).take_while(|it| !committed_only || end_of(it) <= committed) {
            if bytes >= NEWS_BYTES {
                return news;
            }
            bytes += size(block);
            news.blocks.push(Block::clone(block));
        }
        StreamNews { end: self.end.map(Into::into), ..news }
    }
}
