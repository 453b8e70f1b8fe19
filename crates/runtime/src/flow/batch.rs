//! Tuples laid end to end, in the form that crosses both threads and the network.
//!
//! A batch is an 8-byte seed and then records. A record is a `u32` header (25 bits: the size of
//! the values; 2 bits: its form; 5 bits: the sender's stream), what the form adds, and the values.
//! Numbers are little-endian. An anchor is a tree's root id and this tuple's edge id in that tree.
//!
//! | Form | Anchors | Adds |
//! |---|---|---|
//! | 0 | None | |
//! | 1 | Any number | The stream and that number as `u32`s, and the anchors |
//! | 2 | One, in the tree of the last record of form 3 | |
//! | 3 | One | Its root id |
//!
//! Forms 2 and 3 carry no edge id: both ends draw it from a generator that starts at the seed.
#![allow(unsafe_code)]

use crate::api::tuple::sealed::{Lineage, Parents};
use pampero_topology::{Malformed, Row, Stream, Values, limits};

pub type Anchor = [u8; 16];

const SEED: usize = 8;
const HEADER: usize = 4;
const SIZE_BITS: u32 = 25;
const STREAM_SHIFT: u32 = SIZE_BITS + 2;
/// Streams beyond these need the long form.
const SHORT_STREAMS: usize = 1 << (u32::BITS - STREAM_SHIFT);
const _: () = assert!(limits::ENCODED_TUPLE_BYTES < 1 << SIZE_BITS);

const UNANCHORED: u32 = 0;
const LONG: u32 = 1;
const SAME_TREE: u32 = 2;
const NEW_TREE: u32 = 3;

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
fn header(size: usize, form: u32, stream: usize) -> [u8; HEADER] {
    (size as u32 | form << SIZE_BITS | (stream as u32) << STREAM_SHIFT).to_le_bytes()
}

/// What the short forms leave out, as of some record.
#[derive(Debug, Clone, Copy, Default)]
struct Implied {
    /// No tree has the root 0.
    root: u64,
    generator: u64,
}

impl Implied {
    /// A step of wyrand. It is spelled out because both ends of a link have to agree on it.
    #[inline(always)]
    fn next_edge(&mut self) -> u64 {
        self.generator = self.generator.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.generator) * u128::from(self.generator ^ 0x8bb8_4b93_962e_acc9);
        product as u64 ^ (product >> 64) as u64
    }
}

/// Holds whole, well-formed records only: it is either written here or checked on arrival.
/// The default has no seed, and stands for no batch.
#[derive(Debug, Default)]
pub struct Batch(Vec<u8>);

/// A batch that is being written.
#[derive(Default)]
pub struct OpenBatch {
    bytes: Vec<u8>,
    implied: Implied,
}

pub struct Record<'a> {
    pub stream: usize,
    pub values: Row<'a>,
    /// The anchors, unless there is one and it is `implied`.
    listed: Option<&'a [Anchor]>,
    implied: [Anchor; 1],
}

impl Record<'_> {
    #[inline(always)]
    pub fn anchors(&self) -> &[Anchor] {
        self.listed.unwrap_or(&self.implied)
    }
}

/// A record whose values may not have been checked.
struct Parts<'a> {
    stream: usize,
    listed: Option<&'a [Anchor]>,
    values: &'a [u8],
    rest: &'a [u8],
}

#[inline(always)]
fn split_record<'a>(bytes: &'a [u8], root: &mut u64) -> Option<Parts<'a>> {
    let (header, rest) = bytes.split_first_chunk()?;
    let header = u32::from_le_bytes(*header);
    let has = |form: u32| header & form << SIZE_BITS != 0;
    let (stream, listed, rest) = if has(SAME_TREE) {
        let rest = if has(NEW_TREE ^ SAME_TREE) {
            let (new_root, rest) = rest.split_first_chunk()?;
            *root = u64::from_le_bytes(*new_root);
            rest
        } else {
            rest
        };
        ((header >> STREAM_SHIFT) as usize, None, rest)
    } else if has(LONG) {
        let (long, rest) = rest.split_first_chunk()?;
        let long = u64::from_le_bytes(*long);
        let (anchors, rest) = rest.split_at_checked((long >> 32) as usize * size_of::<Anchor>())?;
        (long as u32 as usize, Some(anchors.as_chunks().0), rest)
    } else {
        ((header >> STREAM_SHIFT) as usize, Some(&[][..]), rest)
    };
    let (values, rest) = rest.split_at_checked(header as usize & ((1 << SIZE_BITS) - 1))?;
    Some(Parts { stream, listed, values, rest })
}

impl Batch {
    /// Checks bytes that a task with these streams is said to have sent.
    pub fn from_outside(bytes: Vec<u8>, streams: &[Stream]) -> Result<Self, Malformed> {
        const CUT_SHORT: Malformed = Malformed("a tuple is cut short");
        let mut rest = bytes.get(SEED..).ok_or(CUT_SHORT)?;
        while !rest.is_empty() {
            let record = split_record(rest, &mut 0).ok_or(CUT_SHORT)?;
            let stream = streams.get(record.stream).ok_or(Malformed("a tuple is on an undeclared stream"))?;
            if Row::check(record.values)? != stream.fields.len() {
                return Err(Malformed("a tuple does not match its stream's fields"));
            }
            rest = record.rest;
        }
        Ok(Self(bytes))
    }

    pub fn into_buffer(self) -> Vec<u8> {
        self.0
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    /// A copy that takes no more memory than it needs.
    pub fn compact(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn records(&self) -> Records<'_> {
        let (seed, rest) = self.0.split_first_chunk().unwrap_or((&[0; SEED], &[]));
        Records { rest, implied: Implied { root: 0, generator: u64::from_le_bytes(*seed) } }
    }
}

impl OpenBatch {
    /// Begins a batch in a buffer that may have been used before. `seed` has to be random.
    pub fn new(mut bytes: Vec<u8>, seed: u64) -> Self {
        bytes.clear();
        bytes.extend_from_slice(&seed.to_le_bytes());
        Self { bytes, implied: Implied { root: 0, generator: seed } }
    }

    /// Zero for the default, which has not begun and must not be pushed to.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn close(self) -> Batch {
        Batch(self.bytes)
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
        assert!(size <= limits::ENCODED_TUPLE_BYTES && self.len() != 0);
        match parents.only() {
            Some(Lineage { anchors: [only], children }) if stream < SHORT_STREAMS => {
                children.set(children.get() ^ self.implied.next_edge());
                let root = root_and_edge(only).0;
                if std::mem::replace(&mut self.implied.root, root) == root {
                    values.append_to(&mut self.bytes, header(size, SAME_TREE, stream));
                } else {
                    let mut front = [0; HEADER + size_of::<u64>()];
                    front[..HEADER].copy_from_slice(&header(size, NEW_TREE, stream));
                    front[HEADER..].copy_from_slice(&root.to_le_bytes());
                    values.append_to(&mut self.bytes, front);
                }
            }
            Some(Lineage { anchors: [], .. }) if stream < SHORT_STREAMS => {
                values.append_to(&mut self.bytes, header(size, UNANCHORED, stream))
            }
            only => {
                match only {
                    // A copy, so that the usual case need not keep its parent in memory.
                    Some(Lineage { anchors, children }) => {
                        self.push_front(size, stream, &Lineage { anchors, children }, edges)
                    }
                    None => self.push_front(size, stream, parents, edges),
                }
                values.append_to(&mut self.bytes, []);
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
        if anchors.is_empty() && stream < SHORT_STREAMS {
            return self.bytes.extend_from_slice(&header(size, UNANCHORED, stream));
        }
        assert!(u32::try_from(anchors.len()).is_ok());
        self.bytes.extend_from_slice(&header(size, LONG, 0));
        self.bytes.extend_from_slice(&(stream as u64 | (anchors.len() as u64) << 32).to_le_bytes());
        self.bytes.extend(anchors.into_iter().flat_map(|(root, edge)| anchor(root, edge)));
    }
}

#[derive(Clone)]
pub struct Records<'a> {
    rest: &'a [u8],
    implied: Implied,
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let Parts { stream, listed, values, rest } = split_record(self.rest, &mut self.implied.root)?;
        self.rest = rest;
        let edge = if listed.is_none() { self.implied.next_edge() } else { 0 };
        // SAFETY: this walks a `Batch` from a record's start, and a `Batch` is well-formed.
        let values = unsafe { Row::from_trusted(values) };
        Some(Record { stream, values, listed, implied: [anchor(self.implied.root, edge)] })
    }
}

/// A batch that is read over several turns.
pub struct Reader {
    batch: Batch,
    /// Always the start of a record, or the end.
    offset: usize,
    implied: Implied,
}

impl Reader {
    pub fn new(batch: Batch) -> Self {
        let Records { rest, implied } = batch.records();
        Self { offset: batch.len() - rest.len(), implied, batch }
    }

    fn unread(&self) -> Records<'_> {
        Records { rest: &self.batch.0[self.offset..], implied: self.implied }
    }

    /// The stream of the next record, and whether its form implies its one anchor.
    pub fn peek(&self) -> Option<(usize, bool)> {
        self.unread().next().map(|record| (record.stream, record.listed.is_none()))
    }

    /// Gives `visit` each unread record until it returns false, or the next one would
    /// [`peek`](Self::peek) otherwise. With `IMPLIED` the compiler knows that each has one anchor.
    #[inline(always)]
    pub fn read_while<const IMPLIED: bool>(
        &mut self,
        stream: usize,
        mut visit: impl FnMut(&Record<'_>) -> bool,
    ) {
        let mut records = self.unread();
        loop {
            let mut after = records.clone();
            let belongs = |record: &Record<'_>| record.listed.is_none() == IMPLIED && record.stream == stream;
            let Some(record) = after.next().filter(belongs) else { break };
            records = after;
            if !visit(&record) {
                break;
            }
        }
        (self.offset, self.implied) = (self.batch.len() - records.rest.len(), records.implied);
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// Goes back to an earlier offset, and then on by that many records.
    pub fn go_back(&mut self, offset: usize, records_after: u64) {
        let mut records = self.batch.records();
        while self.batch.len() - records.rest.len() < offset && records.next().is_some() {}
        records.by_ref().take(records_after as usize).count();
        (self.offset, self.implied) = (self.batch.len() - records.rest.len(), records.implied);
    }

    pub fn is_done(&self) -> bool {
        self.offset == self.batch.len()
    }

    pub fn into_batch(self) -> Batch {
        self.batch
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
        let mut batch = OpenBatch::new(Vec::new(), 1);
        batch.push(0, &parents, &mut fastrand::Rng::with_seed(1), &("a", 1));
        let anchors: Vec<_> =
            batch.close().records().next().unwrap().anchors().iter().map(root_and_edge).collect();
        assert_eq!(anchors, [(7, left.get() ^ right.get()), (9, left.get())]);
    }

    #[test]
    fn every_form_gives_the_reader_the_stream_trees_and_edges_that_were_written() {
        for seed in 0..200 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (mut batch, mut written) = (OpenBatch::new(vec![1; 9], rng.u64(..)), Vec::new());
            for n in 0..50 {
                let (stream, children) = ([0, 0, 0, 31, 32, 1023][rng.usize(..6)], Cell::new(0));
                let roots = [&[][..], &[7], &[7], &[u64::MAX], &[7, 9]][rng.usize(..5)];
                let anchors: Vec<_> = roots.iter().map(|&root| anchor(root, rng.u64(..))).collect();
                batch.push(stream, &Lineage { anchors: &anchors, children: &children }, rng, &[n]);
                written.push((stream, Vec::from_iter(roots.iter().map(|&it| anchor(it, children.get()))), n));
            }
            let (mut reader, mut read) = (Reader::new(batch.close()), Vec::new());
            while let Some((stream, implied)) = reader.peek() {
                let visit = |record: &Record<'_>| {
                    read.push((stream, record.anchors().to_vec(), record.values.read::<i32>(0).unwrap()));
                    rng.bool()
                };
                match implied {
                    true => reader.read_while::<true>(stream, visit),
                    false => reader.read_while::<false>(stream, visit),
                }
            }
            assert_eq!(read, written, "seed {seed}");
        }
    }

    #[test]
    fn bytes_from_outside_must_be_whole_tuples_of_a_declared_stream() {
        let sent = |stream, values: Vec<&str>| {
            let mut batch = OpenBatch::new(Vec::new(), 1);
            batch.push(stream, &Unanchored, &mut fastrand::Rng::with_seed(1), &values);
            batch.close().into_buffer()
        };
        let refusal = |bytes| Batch::from_outside(bytes, &streams()).err().map(|malformed| malformed.0);
        let good = sent(0, vec!["é", "b"]);
        assert_eq!(refusal(good.clone()), None);
        for cut in (0..good.len()).filter(|&cut| cut != SEED) {
            assert_eq!(refusal(good[..cut].to_vec()), Some("a tuple is cut short"));
        }
        assert_eq!(refusal(sent(1, vec!["a", "b"])), Some("a tuple is on an undeclared stream"));
        assert_eq!(refusal(sent(0, vec!["a"])), Some("a tuple does not match its stream's fields"));
        let mut broken = good;
        *broken.last_mut().unwrap() = 0xff;
        assert_eq!(refusal(broken), Some("a string is not UTF-8"));
    }
}
