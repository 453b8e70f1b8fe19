//! OpenStreetMap's turn restrictions, by way of a node or of other ways.

use super::tags::{MODE_KEYS, Tags};
use crate::Map;
use crate::map::Ban;
use crate::vehicle::modes::ALL;
use foldhash::HashMap;
use osmpbf::{RelMemberType, Relation};
use std::ops::Range;

/// Ways that fork, as real ones do not, could otherwise make any number.
const MOST_PATHS: usize = 64;

#[derive(Clone, Default)]
pub struct Restriction {
    from: Vec<i64>,
    via_node: Option<i64>,
    via_ways: Vec<i64>,
    to: Vec<i64>,
    /// Every other turn is banned, instead of this one.
    is_only: bool,
    is_u_turn: bool,
    modes: u8,
}

impl Restriction {
    /// A relation may say something else for each kind of vehicle.
    pub fn all_in(relation: &Relation) -> Vec<Self> {
        let tags = Tags(relation.tags().collect());
        let Some(suffix) = tags.get("type").and_then(|it| it.strip_prefix("restriction")) else {
            return Vec::new();
        };
        let modes_of =
            |name: &str| MODE_KEYS.iter().find(|(key, _)| *key == name.trim()).map_or(0, |(_, modes)| *modes);
        let excepted =
            tags.get("except").unwrap_or_default().split(';').fold(0, |all, name| all | modes_of(name));
        let mut members = Self::default();
        for member in relation.members() {
            match (member.role().unwrap_or_default(), member.member_type) {
                ("from", RelMemberType::Way) => members.from.push(member.member_id),
                ("via", RelMemberType::Way) => members.via_ways.push(member.member_id),
                ("via", RelMemberType::Node) => members.via_node = Some(member.member_id),
                ("to", RelMemberType::Way) => members.to.push(member.member_id),
                _ => {}
            }
        }
        let one = |&(key, value): &(&str, &str)| {
            let modes = match key.strip_prefix("restriction")? {
                "" => suffix.strip_prefix(':').map_or(ALL, modes_of),
                particular => modes_of(particular.strip_prefix(':')?),
            } & !excepted;
            let (is_only, is_u_turn) = (value.starts_with("only_"), value.ends_with("u_turn"));
            let is_turn = (is_only || value.starts_with("no_")) && !value.ends_with("on_red");
            (modes != 0 && is_turn).then(|| Self { is_only, is_u_turn, modes, ..members.clone() })
        };
        tags.0.iter().filter_map(one).collect()
    }

    /// `None` if its members do not join up.
    pub fn bans(
        &self,
        map: &Map,
        roads_of: &HashMap<i64, Range<u32>>,
        leaving: &[Vec<u32>],
    ) -> Option<Vec<Ban>> {
        let paths = self.paths(map, roads_of, leaving);
        let ban = |roads: Vec<u32>| Ban { roads, modes: self.modes };
        if paths.is_empty() {
            return None;
        } else if !self.is_only {
            return Some(paths.into_iter().map(ban).collect());
        }
        let starts = paths.iter().flat_map(|path| (1..path.len()).map(|length| &path[..length]));
        let turns = starts.flat_map(|start| {
            let node = map.road(start[start.len() - 1]).to;
            leaving[node as usize].iter().map(move |&next| [start, &[next]].concat())
        });
        Some(turns.filter(|turn| !paths.iter().any(|path| path.starts_with(turn))).map(ban).collect())
    }

    /// From the last road of a `from` way to the first of a `to` way.
    fn paths(&self, map: &Map, roads_of: &HashMap<i64, Range<u32>>, leaving: &[Vec<u32>]) -> Vec<Vec<u32>> {
        let way_among = |ways: &[i64], road: u32| {
            ways.iter().position(|way| roads_of.get(way).is_some_and(|it| it.contains(&road)))
        };
        let firsts = self.from.iter().filter_map(|way| roads_of.get(way).cloned()).flatten();
        let firsts = firsts.filter(|&road| {
            self.via_node.map_or(!self.via_ways.is_empty(), |via| map.id(map.road(road).to) == via)
        });
        let (mut open, mut paths) = (Vec::from_iter(firsts.map(|road| vec![road])), Vec::new());
        let mut forks = 0;
        while let Some(path) = open.pop().filter(|_| forks < MOST_PATHS) {
            let (last, before) = (map.road(path[path.len() - 1]), open.len());
            let has_every_via = (0..self.via_ways.len())
                .all(|via| path.iter().any(|&road| way_among(&self.via_ways, road) == Some(via)));
            for &next in &leaving[last.to as usize] {
                let turns_back = map.road(next).to == last.from;
                let is_same_way = path.len() == 1 && way_among(&self.from, next).is_some();
                if has_every_via
                    && way_among(&self.to, next).is_some()
                    && (!is_same_way || turns_back == self.is_u_turn)
                {
                    paths.push([&path[..], &[next]].concat());
                } else if way_among(&self.via_ways, next).is_some() && !turns_back && !path.contains(&next) {
                    open.push([&path[..], &[next]].concat());
                }
            }
            forks += (open.len() - before).saturating_sub(1);
        }
        paths
    }
}
