//! Tuples laid end to end, in the form that crosses both threads and the network.
//!
//! A record is a little-endian `u64` header (25 bits: the size of the values; 11 bits: the
//! sender's stream; 28 bits: the number of anchors), then the anchors, then the values. An anchor
//! is a tree's root id and this tuple's edge id in that tree.
#![allow(unsafe_code)]

use crate::api::tuple::sealed::{Lineage, Parents};
use pampero_topology::{Malformed, Row, Stream, Values, limits};

pub type Anchor = [u8; 16];

const HEADER: usize = 8;
const SIZE_BITS: u32 = 25;
const STREAM_BITS: u32 = 11;
const _: () = assert!(limits::ENCODED_TUPLE_BYTES < 1 << SIZE_BITS && limits::STREAMS <= 1 << STREAM_BITS);

#[inline(always)]
pub fn anchor(root: u64, edge: u64) -> Anchor {
    (u128::from(root) | u128::from(edge) << 64).to_le_bytes()
}

#[inline(always)]
pub fn root_and_edge(anchor: &Anchor) -> (u64, u64) {
    let both = u128::from_le_bytes(*anchor);
    (both as u64, (both >> 64) as u64)
}

#[inline(always)]
fn header(size: usize, stream: usize, anchors: usize) -> [u8; HEADER] {
    (size as u64 | (stream as u64) << SIZE_BITS | (anchors as u64) << (SIZE_BITS + STREAM_BITS)).to_le_bytes()
}

/// Holds whole, well-formed records only: it is either written here or checked on arrival.
#[derive(Debug, Default)]
pub struct Batch(Vec<u8>);

pub struct Record<'a> {
    pub stream: usize,
    pub anchors: &'a [Anchor],
    pub values: Row<'a>,
}

/// The stream, anchors and values of a record, and what follows it.
type Parts<'a> = (usize, &'a [Anchor], &'a [u8], &'a [u8]);

#[inline(always)]
fn split_record(bytes: &[u8]) -> Option<Parts<'_>> {
    let (header, rest) = bytes.split_first_chunk()?;
    let header = u64::from_le_bytes(*header);
    let (anchors, rest) =
        rest.split_at_checked((header >> (SIZE_BITS + STREAM_BITS)) as usize * size_of::<Anchor>())?;
    let (values, rest) = rest.split_at_checked(header as usize & ((1 << SIZE_BITS) - 1))?;
    Some(((header >> SIZE_BITS) as usize & ((1 << STREAM_BITS) - 1), anchors.as_chunks().0, values, rest))
}

impl Batch {
    /// An empty batch in a buffer that is being reused.
    pub fn in_buffer(mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        Self(buffer)
    }

    /// Checks bytes that a task with these streams is said to have sent.
    pub fn from_outside(bytes: Vec<u8>, streams: &[Stream]) -> Result<Self, Malformed> {
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let (stream, _, values, after) = split_record(rest).ok_or(Malformed("a tuple is cut short"))?;
            let stream = streams.get(stream).ok_or(Malformed("a tuple is on an undeclared stream"))?;
            if Row::check(values)? != stream.fields.len() {
                return Err(Malformed("a tuple does not match its stream's fields"));
            }
            rest = after;
        }
        Ok(Self(bytes))
    }

    pub fn into_buffer(self) -> Vec<u8> {
        self.0
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// A copy that takes no more memory than it needs.
    pub fn compact(&self) -> Self {
        Self(self.0.clone())
    }

    /// Appends a tuple with a fresh edge from each parent. The caller has checked that `stream`
    /// is declared and that `values` are within the limits.
    #[inline(always)]
    pub fn push(
        &mut self,
        stream: usize,
        parents: &impl Parents,
        edges: &mut fastrand::Rng,
        values: &impl Values,
    ) {
        let size = values.row_len();
        assert!(size <= limits::ENCODED_TUPLE_BYTES);
        match parents.only() {
            Some(Lineage { anchors: [only], children }) => {
                let edge = edges.u64(..);
                children.set(children.get() ^ edge);
                let mut front = [0; HEADER + size_of::<Anchor>()];
                front[..HEADER].copy_from_slice(&header(size, stream, 1));
                front[HEADER..].copy_from_slice(&anchor(root_and_edge(only).0, edge));
                values.append_to(&mut self.0, front);
            }
            Some(Lineage { anchors: [], .. }) => values.append_to(&mut self.0, header(size, stream, 0)),
            _ => {
                match parents.only() {
                    // A copy, so that the usual case need not keep its parent in memory.
                    Some(Lineage { anchors, children }) => {
                        self.push_front(size, stream, &Lineage { anchors, children }, edges)
                    }
                    None => self.push_front(size, stream, parents, edges),
                }
                values.append_to(&mut self.0, []);
            }
        }
    }

    /// A tree that is reached through several parents gets one anchor, or acking the tuple would
    /// XOR its children into that tree twice.
    #[inline(never)]
    fn push_front(&mut self, size: usize, stream: usize, parents: &dyn Parents, edges: &mut fastrand::Rng) {
        let mut anchors = smallvec::SmallVec::<[(u64, u64); 8]>::new();
        parents.each(&mut |parent| {
            let edge = edges.u64(..);
            parent.children.set(parent.children.get() ^ edge);
            anchors.extend(parent.anchors.iter().map(|anchor| (root_and_edge(anchor).0, edge)));
        });
        anchors.sort_unstable();
        anchors.dedup_by(|later, kept| {
            let same_tree = later.0 == kept.0;
            kept.1 ^= if same_tree { later.1 } else { 0 };
            same_tree
        });
        assert!(anchors.len() < 1 << (u64::BITS - SIZE_BITS - STREAM_BITS));
        self.0.extend_from_slice(&header(size, stream, anchors.len()));
        self.0.extend(anchors.into_iter().flat_map(|(root, edge)| anchor(root, edge)));
    }

    pub fn records(&self) -> Records<'_> {
        Records(&self.0)
    }
}

pub struct Records<'a>(&'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let (stream, anchors, values, rest) = split_record(self.0)?;
        self.0 = rest;
        // SAFETY: this walks a `Batch` from a record's start, and a `Batch` is well-formed.
        Some(Record { stream, anchors, values: unsafe { Row::from_trusted(values) } })
    }
}

/// A batch that is read over several turns.
pub struct Reader {
    batch: Batch,
    /// Always the start of a record, or the end.
    offset: usize,
}

impl Reader {
    pub fn new(batch: Batch) -> Self {
        Self { batch, offset: 0 }
    }

    /// The stream of the next record.
    pub fn stream(&self) -> Option<usize> {
        Some(Records(&self.batch.0[self.offset..]).next()?.stream)
    }

    /// Gives `visit` each unread record until it returns false or the next is not on `stream`.
    #[inline(always)]
    pub fn read_while(&mut self, stream: usize, mut visit: impl FnMut(Record<'_>) -> bool) {
        let mut records = Records(&self.batch.0[self.offset..]);
        loop {
            let mut after = Records(records.0);
            let Some(record) = after.next().filter(|record| record.stream == stream) else { break };
            records = after;
            if !visit(record) {
                break;
            }
        }
        self.offset = self.batch.len() - records.0.len();
    }

    pub fn is_done(&self) -> bool {
        self.offset == self.batch.len()
    }

    pub fn into_batch(self) -> Batch {
        self.batch
    }
}

/// One tuple's values, kept in a buffer that is reused.
#[derive(Default)]
pub struct KeptRow(Vec<u8>);

impl KeptRow {
    const MOST_IDLE_BYTES: usize = 1024;

    #[inline(always)]
    pub fn set(&mut self, values: &impl Values) {
        self.0.clear();
        values.append_to(&mut self.0, []);
    }

    #[inline(always)]
    pub fn row(&self) -> Row<'_> {
        // SAFETY: only `set` writes the buffer.
        unsafe { Row::from_trusted(&self.0) }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps one large tuple from holding its memory for good.
    #[inline(always)]
    pub fn release(&mut self) {
        if self.0.capacity() > Self::MOST_IDLE_BYTES {
            self.0 = Vec::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unanchored;
    use std::cell::Cell;

    fn streams() -> Vec<Stream> {
        vec![Stream { name: "default".into(), fields: vec!["word".into(), "count".into()], direct: false }]
    }

    #[test]
    fn parents_in_one_tree_give_one_anchor_with_both_edges() {
        let (left, right) = (Cell::new(0), Cell::new(0));
        let parents = [
            Lineage { anchors: &[anchor(7, 1), anchor(9, 1)], children: &left },
            Lineage { anchors: &[anchor(7, 2)], children: &right },
        ];
        let mut batch = Batch::default();
        batch.push(0, &parents, &mut fastrand::Rng::with_seed(1), &("a", 1));
        let anchors: Vec<_> = batch.records().next().unwrap().anchors.iter().map(root_and_edge).collect();
        assert_eq!(anchors, [(7, left.get() ^ right.get()), (9, left.get())]);
    }

    #[test]
    fn bytes_from_outside_must_be_whole_tuples_of_a_declared_stream() {
        let sent = |stream, values: Vec<&str>| {
            let mut batch = Batch::default();
            batch.push(stream, &Unanchored, &mut fastrand::Rng::with_seed(1), &values);
            batch.into_buffer()
        };
        let refusal = |bytes| Batch::from_outside(bytes, &streams()).err().map(|malformed| malformed.0);
        let good = sent(0, vec!["é", "b"]);
        assert_eq!(refusal(good.clone()), None);
        for cut in 1..good.len() {
            assert_eq!(refusal(good[..cut].to_vec()), Some("a tuple is cut short"));
        }
        assert_eq!(refusal(sent(1, vec!["a", "b"])), Some("a tuple is on an undeclared stream"));
        assert_eq!(refusal(sent(0, vec!["a"])), Some("a tuple does not match its stream's fields"));
        let mut broken = good;
        broken[HEADER + 2] = 0xff;
        assert_eq!(refusal(broken), Some("a string is not UTF-8"));
    }
}
