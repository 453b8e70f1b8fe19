//! The graph in which a map's rules on turning hold by themselves.
//!
//! Each node has a vertex for setting out from it. If the map has turns, each road has one too, for having come along
//! it; and so has each beginning of a ban on three roads or more.

use crate::Map;
use crate::network::Move;
use foldhash::HashMap;

pub struct Turns {
    pub node_of: Vec<u32>,
    pub moves: Vec<Vec<Move>>,
    /// The vertex at the end of each road.
    pub after: Vec<u32>,
}

pub fn of(map: &Map) -> Turns {
    let (nodes, leaving) = (map.node_count() as u32, map.leaving());
    let after = Vec::from_iter(
        (0..).zip(&map.roads).map(|(number, road)| if map.bans.is_some() { nodes + number } else { road.to }),
    );
    let free = |&road: &u32| Move { head: after[road as usize], road, banned: 0, is_u_turn: false };
    let moves = leaving.iter().map(|roads| roads.iter().map(free).collect()).collect();
    let mut turns = Turns { node_of: (0..nodes).collect(), moves, after: after.clone() };
    let Some(bans) = &map.bans else { return turns };

    let singles = Vec::from_iter(0..map.roads.len() as u32);
    let mut pasts = Vec::from_iter(singles.chunks(1));
    let (mut vertices, mut banned) = (HashMap::<&[u32], u32>::default(), HashMap::<&[u32], u8>::default());
    for ban in bans {
        *banned.entry(&ban.roads).or_default() |= ban.modes;
        for past in (2..ban.roads.len()).map(|length| &ban.roads[..length]) {
            vertices.entry(past).or_insert_with(|| {
                pasts.push(past);
                nodes + pasts.len() as u32 - 1
            });
        }
    }
    for past in pasts {
        let last = map.road(past[past.len() - 1]);
        let onwards = |&road: &u32| {
            let (next, path) = (map.road(road), [past, &[road]].concat());
            let is_u_turn = next.to == last.from && next.section == last.section;
            let ends = || (0..path.len()).map(|start| &path[start..]);
            (next.is_way_in || !is_u_turn).then(|| Move {
                head: ends().find_map(|end| vertices.get(end).copied()).unwrap_or(after[road as usize]),
                road,
                banned: ends().filter_map(|end| banned.get(end)).fold(0, |all, modes| all | modes),
                is_u_turn,
            })
        };
        turns.node_of.push(last.to);
        turns.moves.push(leaving[last.to as usize].iter().filter_map(onwards).collect());
    }
    turns
}
