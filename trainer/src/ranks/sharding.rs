//! Which rank takes which work, and how gradients are cut into messages.

use std::cmp::Reverse;

/// Values in one message: MPI counts in 32 bits, and a message is held twice beside the gradient.
pub const PIECE: usize = 1 << 22;

/// Each item's rank. Within each `round` of items, the largest goes to the rank that has least of that round, or
/// among equals least of all.
pub fn owners(sizes: &[usize], round: usize, ranks: usize) -> Vec<usize> {
    let (mut owners, mut loads) = (vec![0; sizes.len()], vec![[0_usize; 2]; ranks]);
    for items in (0..sizes.len()).collect::<Vec<_>>().chunks_mut(round) {
        items.sort_by_key(|&item| Reverse(sizes[item]));
        loads.iter_mut().for_each(|[in_round, _]| *in_round = 0);
        for &item in &*items {
            owners[item] = (0..ranks).min_by_key(|&rank| loads[rank]).unwrap_or(0);
            loads[owners[item]].iter_mut().for_each(|load| *load += sizes[item]);
        }
    }
    owners
}

/// Gives `work` all the values, at most `limit` at a time, and puts what it writes in their place.
pub fn in_pieces(arrays: &mut [Vec<f32>], limit: usize, mut work: impl FnMut(&[f32], &mut [f32])) {
    let mut parts = arrays.iter_mut().flat_map(|array| array.chunks_mut(limit)).peekable();
    let (mut given, mut written) = (Vec::new(), Vec::new());
    while parts.peek().is_some() {
        let mut spans = Vec::new();
        given.clear();
        while let Some(part) = parts.next_if(|part| given.len() + part.len() <= limit) {
            given.extend_from_slice(part);
            spans.push(part);
        }
        written.resize(given.len(), 0.0);
        work(&given, &mut written);
        let mut start = 0;
        for span in spans {
            span.copy_from_slice(&written[start..][..span.len()]);
            start += span.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_round_is_even_and_small_rounds_still_reach_every_rank() {
        assert_eq!(owners(&[3, 9, 3, 3], 4, 2), [1, 0, 1, 1]);
        assert_eq!(owners(&[9, 1, 2, 2], 2, 2), [0, 1, 1, 0]);
        assert_eq!(owners(&[5, 5, 5], 1, 4), [0, 1, 2]);
        assert_eq!(owners(&[1, 7], usize::MAX, 1), [0, 0]);
    }

    #[test]
    fn pieces_hold_every_value_once_within_their_limit() {
        let mut next = (0..).map(|value| value as f32);
        let arrays: Vec<Vec<f32>> = [2, 0, 11, 1, 1, 4].map(|length| next.by_ref().take(length).collect()).into();
        let negated: Vec<Vec<f32>> = arrays.iter().map(|array| array.iter().map(|value| -value).collect()).collect();
        for limit in 1..25 {
            let (mut arrays, mut pieces) = (arrays.clone(), 0);
            in_pieces(&mut arrays, limit, |given, written| {
                assert!(given.len() <= limit && given.len() == written.len());
                written.iter_mut().zip(given).for_each(|(written, given)| *written = -given);
                pieces += 1;
            });
            assert!(arrays == negated && (limit < 19 || pieces == 1), "{limit}");
        }
    }
}
