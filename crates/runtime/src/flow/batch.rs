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
//! | 2 | One | Its root id |
//!
//! Form 2 carries no edge id: both ends draw it from a generator that starts at the seed. It repeats a
//! root that its neighbour has too, since whether it does is a branch that the processor cannot predict.
#![allow(unsafe_code)]

use super::prefetch;
use crate::api::tuple::sealed::{AnyParents, Lineage, Parents};
use pampero_topology::{Malformed, Row, Stream, Values, limits};

pub type Anchor = [u8; 16];

const SEED: usize = 8;
const HEADER: usize = 4;
const SIZE_BITS: u32 = 25;
const STREAM_SHIFT: u32 = SIZE_BITS + 2;
/// Streams beyond these need the long form.
pub const SHORT_STREAMS: usize = 1 << (u32::BITS - STREAM_SHIFT);
const _: () = assert!(limits::ENCODED_TUPLE_BYTES < 1 << SIZE_BITS);

const FETCH_AHEAD: usize = 512;
/// The most that a short form adds to its values.
const SHORT_FRONT: usize = HEADER + size_of::<u64>();

pub const UNANCHORED: u32 = 0;
pub const LONG: u32 = 1;
pub const ROOTED: u32 = 2;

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

/// Gives the edge ids that form 2 leaves out. Both ends of a link have to agree on it.
#[derive(Debug, Clone, Copy, Default)]
struct Edges(u64);

impl Edges {
    fn from_seed(seed: u64) -> Self {
        Self(seed.max(1))
    }

    /// Each step is one to one, so no id is zero. Its carries keep a XOR of ids from cancelling.
    #[inline(always)]
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(0xd134_2543_de82_ef95).rotate_left(29);
        self.0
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
    edges: Edges,
    /// The length that [`try_push`](Self::try_push) stays under.
    room: usize,
}

pub struct Record<'a> {
    pub stream: usize,
    pub values: Row<'a>,
    /// The anchors, unless there is one and it is `rooted`.
    listed: Option<&'a [Anchor]>,
    rooted: [Anchor; 1],
}

impl Record<'_> {
    #[inline(always)]
    pub fn anchors(&self) -> &[Anchor] {
        self.listed.unwrap_or(&self.rooted)
    }
}

/// A record whose values may not have been checked.
struct Parts<'a> {
    stream: usize,
    root: u64,
    listed: Option<&'a [Anchor]>,
    values: &'a [u8],
    rest: &'a [u8],
}

#[inline(always)]
fn form_of(header: u32) -> u32 {
    header >> SIZE_BITS & 3
}

#[inline(always)]
fn size_of_values(header: u32) -> usize {
    header as usize & ((1 << SIZE_BITS) - 1)
}

#[inline(always)]
fn split_record(bytes: &[u8]) -> Option<Parts<'_>> {
    let (header, rest) = bytes.split_first_chunk()?;
    let header = u32::from_le_bytes(*header);
    let short_stream = (header >> STREAM_SHIFT) as usize;
    let (stream, root, listed, rest) = match form_of(header) {
        UNANCHORED => (short_stream, 0, Some(&[][..]), rest),
        ROOTED => {
            let (root, rest) = rest.split_first_chunk()?;
            (short_stream, u64::from_le_bytes(*root), None, rest)
        }
        LONG => {
            let (long, rest) = rest.split_first_chunk()?;
            let long = u64::from_le_bytes(*long);
            let (anchors, rest) = rest.split_at_checked((long >> 32) as usize * size_of::<Anchor>())?;
            (long as u32 as usize, 0, Some(anchors.as_chunks().0), rest)
        }
        _ => return None,
    };
    let (values, rest) = rest.split_at_checked(size_of_values(header))?;
    Some(Parts { stream, root, listed, values, rest })
}

impl Batch {
    /// Checks bytes that a task with these streams is said to have sent.
    pub fn from_outside(bytes: Vec<u8>, streams: &[Stream]) -> Result<Self, Malformed> {
        const CUT_SHORT: Malformed = Malformed("a tuple is cut short");
        let mut rest = bytes.get(SEED..).ok_or(CUT_SHORT)?;
        while !rest.is_empty() {
            let record = split_record(rest).ok_or(CUT_SHORT)?;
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
        Records { rest, edges: Edges::from_seed(u64::from_le_bytes(*seed)) }
    }
}

impl OpenBatch {
    /// Begins a batch in a buffer that may have been used before. `seed` has to be random.
    pub fn new(mut bytes: Vec<u8>, seed: u64) -> Self {
        bytes.clear();
        bytes.extend_from_slice(&seed.to_le_bytes());
        Self { bytes, edges: Edges::from_seed(seed), room: 0 }
    }

    /// Zero for the default, which has not begun and must not be pushed to.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn close(self) -> Batch {
        Batch(self.bytes)
    }

    /// Lets [`try_push`](Self::try_push) fill it up to that length, if it has begun.
    pub fn allow(&mut self, len: usize) {
        self.room = if self.bytes.is_empty() { 0 } else { len.min(limits::ENCODED_TUPLE_BYTES) };
    }

    /// Appends a tuple of a short stream, if its parent has one anchor at most and the batch stays within
    /// what is allowed. Returns its edge, which is 0 if it has no anchor.
    #[inline(always)]
    pub fn try_push(&mut self, stream: usize, anchors: &[Anchor], values: &impl Values) -> Option<u64> {
        if self.len() + SHORT_FRONT + values.row_len() >= self.room {
            return None;
        }
        self.push_short(stream, anchors, values)
    }

    #[inline(always)]
    fn push_short(&mut self, stream: usize, anchors: &[Anchor], values: &impl Values) -> Option<u64> {
        debug_assert!(stream < SHORT_STREAMS);
        prefetch::for_writing(self.bytes.as_ptr_range().end.wrapping_add(FETCH_AHEAD));
        match anchors {
            [only] => {
                let mut front = [0; SHORT_FRONT];
                front[..HEADER].copy_from_slice(&header(values.row_len(), ROOTED, stream));
                front[HEADER..].copy_from_slice(&root_and_edge(only).0.to_le_bytes());
                values.append_to(&mut self.bytes, front);
                Some(self.edges.next())
            }
            [] => {
                values.append_to(&mut self.bytes, header(values.row_len(), UNANCHORED, stream));
                Some(0)
            }
            _ => None,
        }
    }

    /// Appends a tuple with a fresh edge from each parent. The caller has checked that `stream`
    /// is declared and that `values` are within the limits.
    #[inline(always)]
    pub fn push(
        &mut self,
        stream: usize,
        parents: AnyParents<'_>,
        edges: &mut fastrand::Rng,
        values: &impl Values,
    ) {
        let size = values.row_len();
        assert!(size <= limits::ENCODED_TUPLE_BYTES && self.len() != 0);
        if let AnyParents::One(parent) = parents
            && stream < SHORT_STREAMS
            && let Some(edge) = self.push_short(stream, parent.anchors, values)
        {
            return parent.add_children(edge);
        }
        self.push_front(size, stream, parents, edges);
        values.append_to(&mut self.bytes, []);
    }

    /// A tree that is reached through several parents gets one anchor, or acking the tuple would
    /// XOR its children into that tree twice.
    #[inline(never)]
    fn push_front(&mut self, size: usize, stream: usize, parents: AnyParents<'_>, edges: &mut fastrand::Rng) {
        let mut anchors = smallvec::SmallVec::<[(u64, u64); 8]>::new();
        let mut add = |parent: Lineage<'_>| {
            let edge = edges.u64(..);
            parent.add_children(edge);
            anchors.extend(parent.anchors.iter().map(|anchor| (root_and_edge(anchor).0, edge)));
        };
        match parents {
            AnyParents::One(parent) => add(parent),
            AnyParents::Several(each) => each(&mut add),
        }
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
    edges: Edges,
}

impl<'a> Records<'a> {
    #[inline(always)]
    fn accept(&mut self, Parts { stream, root, listed, values, rest }: Parts<'a>) -> Record<'a> {
        self.rest = rest;
        let edge = if listed.is_none() { self.edges.next() } else { 0 };
        // SAFETY: this walks a `Batch` from a record's start, and a `Batch` is well-formed.
        let values = unsafe { Row::from_trusted(values) };
        Record { stream, values, listed, rooted: [anchor(root, edge)] }
    }

    #[inline(always)]
    fn place(&self) -> Place {
        Place { address: self.rest.as_ptr().addr(), edges: self.edges }
    }

    /// The next record, if it has that form and stream. In a short form, the compiler knows how many
    /// anchors it has.
    #[inline(always)]
    pub fn next_of<const FORM: u32>(&mut self, stream: usize) -> Option<Record<'a>> {
        let (header, rest) = self.rest.split_first_chunk()?;
        let header = u32::from_le_bytes(*header);
        if FORM == LONG {
            let parts = split_record(self.rest).filter(|it| form_of(header) == LONG && it.stream == stream);
            return parts.map(|parts| self.accept(parts));
        } else if header >> SIZE_BITS != FORM | (stream as u32) << 2 {
            return None;
        }
        // SAFETY: a `Batch` holds whole records, and this one has that form.
        let (root, (values, rest)) = unsafe {
            let (root, rest) = rest.split_at_unchecked(if FORM == ROOTED { size_of::<u64>() } else { 0 });
            (root, rest.split_at_unchecked(size_of_values(header)))
        };
        let root = root.first_chunk().map_or(0, |root| u64::from_le_bytes(*root));
        Some(self.accept(Parts { stream, root, listed: (FORM == UNANCHORED).then_some(&[]), values, rest }))
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        split_record(self.rest).map(|parts| self.accept(parts))
    }
}

/// The start of a record in some batch, or its end.
#[derive(Clone, Copy)]
struct Place {
    address: usize,
    edges: Edges,
}

/// A batch that is read over several turns.
pub struct Reader {
    batch: Batch,
    place: Place,
}

impl Reader {
    pub fn new(batch: Batch) -> Self {
        Self { place: batch.records().place(), batch }
    }

    #[inline(always)]
    pub fn unread(&self) -> Records<'_> {
        let bytes = &self.batch.0;
        let rest = bytes.get(self.place.address.wrapping_sub(bytes.as_ptr().addr())..).unwrap_or_default();
        Records { rest, edges: self.place.edges }
    }

    /// The stream and the form of the next record.
    pub fn peek(&self) -> Option<(usize, u32)> {
        let rest = self.unread().rest;
        Some((split_record(rest)?.stream, form_of(u32::from_le_bytes(*rest.first_chunk()?))))
    }

    /// Moves past the records that `read` takes, unless it gives false or an error.
    #[inline(always)]
    pub fn read<E>(&mut self, read: impl FnOnce(&mut Records<'_>) -> Result<bool, E>) -> Result<bool, E> {
        let mut records = self.unread();
        let is_done = read(&mut records)?;
        if is_done {
            self.place = records.place();
        }
        Ok(is_done)
    }

    pub fn skip(&mut self, count: u64) {
        let mut records = self.unread();
        records.by_ref().take(count as usize).count();
        self.place = records.place();
    }

    /// Reads as a bolt does, until `visit` returns false or the form or the stream changes. False at the end.
    #[cfg(any(test, fuzzing))]
    pub fn read_run(&mut self, mut visit: impl FnMut(&Record<'_>) -> bool) -> bool {
        let (Some((stream, form)), mut records) = (self.peek(), self.unread()) else { return false };
        let next = [Records::next_of::<UNANCHORED>, Records::next_of::<LONG>, Records::next_of::<ROOTED>];
        while next[form as usize](&mut records, stream).is_some_and(|record| visit(&record)) {}
        self.place = records.place();
        true
    }

    pub fn unread_bytes(&self) -> usize {
        self.unread().rest.len()
    }

    pub fn is_done(&self) -> bool {
        self.unread().rest.is_empty()
    }

    pub fn into_batch(self) -> Batch {
        self.batch
    }
}

#[cfg(test)]
mod tests {
    use super::*;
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
        batch.push(
            0,
            AnyParents::Several(&|visit| parents.each(visit)),
            &mut fastrand::Rng::with_seed(1),
            &("a", 1),
        );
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
                batch.push(
                    stream,
                    AnyParents::One(Lineage { anchors: &anchors, children: &children }),
                    rng,
                    &[n],
                );
                written.push((stream, Vec::from_iter(roots.iter().map(|&it| anchor(it, children.get()))), n));
            }
            let (mut reader, mut read) = (Reader::new(batch.close()), Vec::new());
            while reader.read_run(|record| {
                read.push((record.stream, record.anchors().to_vec(), record.values.read::<i32>(0).unwrap()));
                rng.bool()
            }) {}
            assert_eq!(read, written, "seed {seed}");
        }
    }

    #[test]
    fn the_edges_of_a_batch_are_as_independent_as_random_ones() {
        for seed in 0..200 {
            // 40 random words span fewer than 40 dimensions once in 16 million times.
            let (mut edges, mut basis) =
                (Edges::from_seed(fastrand::Rng::with_seed(seed).u64(..)), Vec::new());
            for _ in 0..40 {
                let rest = basis.iter().fold(edges.next(), |edge: u64, known| edge.min(edge ^ known));
                assert_ne!(rest, 0, "seed {seed}");
                basis.push(rest);
            }
        }
    }

    #[test]
    fn bytes_from_outside_must_be_whole_tuples_of_a_declared_stream() {
        let sent = |stream, values: Vec<&str>| {
            let mut batch = OpenBatch::new(Vec::new(), 1);
            batch.push(stream, AnyParents::Several(&|_| ()), &mut fastrand::Rng::with_seed(1), &values);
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
