//! Cheapest insertion of a pick-up and its drop-off into one van's stops.

use pampero_roads::Cost;

/// A place for new stops: before one of the van's, or after the last.
pub struct Gap {
    /// From the place before it to the pick-up, and to the drop-off.
    pub there: [Option<Cost>; 2],
    /// From each of those to the stop after it.
    pub onwards: [Option<Cost>; 2],
    /// What crossing it costs now.
    pub cost: Cost,
    pub free_seats: i64,
}

/// The least added cost, and the gaps of the pick-up and the drop-off. `direct` is the cost from one to the other.
pub fn cheapest(gaps: &[Gap], direct: Cost, riders: u32) -> Option<(Cost, [usize; 2])> {
    let detour = |gap: &Gap, [first, last]: [usize; 2]| {
        Some((gap.there[first]? + gap.onwards[last]?).saturating_sub(gap.cost))
    };
    let choices = (0..gaps.len()).flat_map(|pickup| {
        let with_room = (pickup..gaps.len()).take_while(|&gap| gaps[gap].free_seats >= riders.into());
        with_room.map(move |dropoff| [pickup, dropoff])
    });
    let added = |[pickup, dropoff]: [usize; 2]| match &gaps[pickup] {
        gap if pickup == dropoff => Some((gap.there[0]? + direct + gap.onwards[1]?).saturating_sub(gap.cost)),
        gap => Some(detour(gap, [0, 0])? + detour(&gaps[dropoff], [1, 1])?),
    };
    choices.filter_map(|choice| Some((added(choice)?, choice))).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_the_best_of_all_the_orders_that_fit() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut found = 0;
        for _ in 0..500 {
            let places = Vec::from_iter((0..random.usize(1..6)).map(|_| random.u64(..100)));
            let free = Vec::from_iter(places.iter().map(|_| random.i64(0..4)));
            let (new, riders) = ([random.u64(..100), random.u64(..100)], random.u32(1..3));
            let gap = |at: usize| Gap {
                there: new.map(|it| Some(it.abs_diff(places[at]))),
                onwards: new.map(|it| Some(places.get(at + 1).map_or(0, |next| it.abs_diff(*next)))),
                cost: places.get(at + 1).map_or(0, |next| next.abs_diff(places[at])),
                free_seats: free[at],
            };
            let length = |tour: &[u64]| tour.windows(2).map(|it| it[0].abs_diff(it[1])).sum::<u64>();
            let mut best = None;
            for (first, last) in
                (0..places.len()).flat_map(|first| (first..places.len()).map(move |last| (first, last)))
            {
                let mut tour = places.clone();
                tour.insert(last + 1, new[1]);
                tour.insert(first + 1, new[0]);
                if free[first..=last].iter().all(|&seats| seats >= riders.into()) {
                    best = best.into_iter().chain([(length(&tour) - length(&places), [first, last])]).min();
                }
            }
            assert_eq!(
                cheapest(&Vec::from_iter((0..places.len()).map(gap)), new[0].abs_diff(new[1]), riders),
                best
            );
            found += usize::from(best.is_some());
        }
        assert!((300..500).contains(&found), "{found}");
    }
}
