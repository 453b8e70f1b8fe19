//! Writes a small OpenStreetMap PBF.

use prost::encoding::{bytes, int64, sint64, uint32};

#[derive(Default)]
pub struct Pbf {
    strings: Vec<Vec<u8>>,
    elements: Vec<u8>,
}

fn deltas(numbers: impl Iterator<Item = i64>) -> Vec<i64> {
    numbers.scan(0, |last, next| Some(next - std::mem::replace(last, next))).collect()
}

fn nested(tag: u32, content: Vec<u8>) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &content, &mut out);
    out
}

impl Pbf {
    fn string(&mut self, text: &str) -> u32 {
        self.strings.push(text.into());
        self.strings.len() as u32
    }

    /// `tags` are `key=value|key=value`.
    fn add(&mut self, kind: u32, mut fields: Vec<u8>, tags: &str) {
        let pairs = tags.split('|').filter_map(|pair| pair.split_once('='));
        let (keys, values): (Vec<_>, Vec<_>) =
            pairs.map(|(key, value)| (self.string(key), self.string(value))).unzip();
        uint32::encode_packed(2, &keys, &mut fields);
        uint32::encode_packed(3, &values, &mut fields);
        self.elements.extend(nested(2, nested(kind, fields)));
    }

    /// So many thousandths of a degree east and north of 0, 0.
    pub fn node(&mut self, id: i64, [x, y]: [i64; 2], tags: &str) {
        let mut fields = Vec::new();
        [(1, id), (8, y * 10_000), (9, x * 10_000)]
            .iter()
            .for_each(|(tag, value)| sint64::encode(*tag, value, &mut fields));
        self.add(1, fields, tags);
    }

    pub fn way(&mut self, id: i64, nodes: &[i64], tags: &str) {
        let mut fields = Vec::new();
        int64::encode(1, &id, &mut fields);
        sint64::encode_packed(8, &deltas(nodes.iter().copied()), &mut fields);
        self.add(3, fields, tags);
    }

    /// By way of the node `via`, or if it is 0, of the ways in the middle.
    pub fn restriction(&mut self, ways: &[i64], via: i64, tags: &str) {
        let role = |at| {
            if at == 0 {
                "from"
            } else if at + 1 == ways.len() {
                "to"
            } else {
                "via"
            }
        };
        let members = Vec::from_iter(
            ways.iter()
                .enumerate()
                .map(|(at, &way)| (role(at), way, 1))
                .chain((via != 0).then_some(("via", via, 0))),
        );
        let mut fields = Vec::new();
        int64::encode(1, &1, &mut fields);
        uint32::encode_packed(8, &Vec::from_iter(members.iter().map(|it| self.string(it.0))), &mut fields);
        sint64::encode_packed(9, &deltas(members.iter().map(|it| it.1)), &mut fields);
        uint32::encode_packed(10, &Vec::from_iter(members.iter().map(|it| it.2)), &mut fields);
        self.add(4, fields, &format!("type=restriction|{tags}"));
    }

    pub fn bytes(&self) -> Vec<u8> {
        let strings = [Vec::new()].iter().chain(&self.strings).flat_map(|it| nested(1, it.clone())).collect();
        let blocks = [
            ("OSMHeader", nested(4, "OsmSchema-V0.6".into())),
            ("OSMData", [nested(1, strings), self.elements.clone()].concat()),
        ];
        let framed = blocks.map(|(kind, block)| {
            let (blob, mut header) = (nested(1, block), nested(1, kind.into()));
            uint32::encode(3, &(blob.len() as u32), &mut header);
            [&(header.len() as u32).to_be_bytes()[..], &header, &blob].concat()
        });
        framed.concat()
    }
}
