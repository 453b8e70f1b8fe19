//! What `scripts/fuzz` does with each input. A seeded sample of it is among the tests.

use super::batch::{Batch, Reader};
use pampero_topology::{Row, Stream, ValueRef};

/// Takes bytes as a peer's batch and, if they are accepted, reads all of it. Returns how many
/// tuples that was.
pub fn read_batch(bytes: &[u8]) -> usize {
    let stream = |fields| Stream { name: String::new(), fields: vec![String::new(); fields], direct: false };
    let streams = [1, 2, 0].map(stream);
    let Ok(batch) = Batch::from_outside(bytes.to_vec(), &streams) else { return 0 };
    let tuples = batch.records().count();
    let (mut reader, mut read) = (Reader::new(batch), 0);
    while reader.read_run(|record| {
        assert_eq!(read_row(&record.values), streams[record.stream].fields.len());
        std::hint::black_box(record.anchors());
        read += 1;
        true
    }) {}
    assert!(reader.is_done() && read == tuples);
    tuples
}

/// Values are read unchecked, so this checks again what the reader takes on trust.
fn read_row(row: &Row<'_>) -> usize {
    let read = |(at, value): (usize, ValueRef<'_>)| {
        assert!(
            row.get(at).is_some() && std::str::from_utf8(format!("{value:?} {value}").as_bytes()).is_ok()
        );
    };
    row.clone().enumerate().map(read).count()
}

#[cfg(test)]
mod tests {
    use super::super::batch::{OpenBatch, anchor};
    use crate::api::tuple::sealed::{AnyParents, Lineage};
    use pampero_topology::{Value, values};

    #[test]
    fn a_damaged_batch_is_refused_or_read_whole() {
        let rng = &mut fastrand::Rng::with_seed(4);
        let list = Value::List(values![1, -2.5, true, "text", u64::MAX, Value::Null]);
        let nested = Value::Map([("é".to_owned(), list)].into());
        let mut batch = OpenBatch::new(Vec::new(), 7);
        for anchors in [&[][..], &[anchor(1, 2)], &[anchor(1, 3)], &[anchor(4, 5), anchor(6, 7)]] {
            let children = 0.into();
            let parent = AnyParents::One(Lineage { anchors, children: &children });
            batch.push(0, parent, rng, &["ñandú".repeat(anchors.len() * 30)]);
            batch.push(1, parent, rng, &values![nested.clone(), -70_000]);
        }
        let whole = batch.close().into_buffer();
        assert_eq!(super::read_batch(&whole), 8);

        let damage = |_: &u32| {
            let mut bytes = whole.clone();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len());
                match rng.u8(..4) {
                    0 => bytes.truncate(at + 1),
                    1 => bytes.insert(at, rng.u8(..)),
                    2 => bytes[at] ^= 1 << rng.u8(..8),
                    _ => bytes[at] = rng.u8(..),
                }
            }
            super::read_batch(&bytes) > 0
        };
        let accepted = (0..20_000).filter(damage).count();
        assert!((1000..19_000).contains(&accepted), "{accepted}");
    }
}
