//! The order in which the runs of one redo are set going.

use std::collections::BTreeSet;

/// Puts each run after those that it read, which `firsts` lists for it by their places. Where runs
/// read each other in a circle, the one that was found first goes first.
pub(crate) fn start_order(firsts: &[Vec<usize>]) -> Vec<usize> {
    let mut unmet: Vec<_> = firsts.iter().map(Vec::len).collect();
    let mut followers = vec![Vec::new(); firsts.len()];
    for (place, firsts) in firsts.iter().enumerate() {
        for &first in firsts {
            followers[first].push(place);
        }
    }
    let mut left: BTreeSet<_> = (0..firsts.len()).collect();
    let mut ready: BTreeSet<_> = (0..firsts.len()).filter(|place| unmet[*place] == 0).collect();
    let mut order = Vec::new();
    while let Some(place) = ready.pop_first().or_else(|| left.first().copied()) {
        if !left.remove(&place) {
            continue;
        }
        order.push(place);
        for &follower in &followers[place] {
            unmet[follower] -= 1;
            if unmet[follower] == 0 {
                ready.insert(follower);
            }
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_follow_what_they_read_and_a_circle_starts_where_it_was_found() {
        assert_eq!(start_order(&[vec![], vec![2], vec![0]]), [0, 2, 1]);
        assert_eq!(start_order(&[vec![2], vec![0], vec![1], vec![]]), [3, 0, 1, 2]);
    }
}
