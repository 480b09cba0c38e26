//! Sequences as one tree of tokens, in which whatever they start with in common is there once.

/// The tokens are laid out depth first, so a token's descendants follow it without a gap.
#[derive(Default)]
pub struct PrefixTree {
    pub tokens: Vec<u32>,
    pub positions: Vec<usize>,
    /// For each token, the first later one that does not descend from it.
    pub until: Vec<u32>,
    /// For each sequence, where each of its tokens is.
    pub rows: Vec<Vec<u32>>,
}

impl PrefixTree {
    pub fn new(sequences: &[&[u32]]) -> Self {
        let mut order: Vec<usize> = (0..sequences.len()).collect();
        order.sort_by_key(|&index| sequences[index]);
        let mut tree = Self { rows: vec![Vec::new(); sequences.len()], ..Self::default() };
        let mut path: Vec<u32> = Vec::new();
        for index in order {
            let sequence = sequences[index];
            let shared = path.iter().zip(sequence).take_while(|&(&row, &token)| tree.tokens[row as usize] == token);
            let (shared, end) = (shared.count(), tree.tokens.len() as u32);
            path.drain(shared..).for_each(|row| tree.until[row as usize] = end);
            path.extend((end..).take(sequence.len() - shared));
            tree.tokens.extend(&sequence[shared..]);
            tree.positions.extend(shared..sequence.len());
            tree.until.resize(tree.tokens.len(), 0);
            tree.rows[index] = path.clone();
        }
        path.into_iter().for_each(|row| tree.until[row as usize] = tree.tokens.len() as u32);
        tree
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::PrefixTree;

    #[test]
    fn each_token_sees_its_own_sequence_and_each_start_is_there_once() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sequences: Vec<Vec<u32>> =
                (0..random.usize(1..8)).map(|_| (0..random.usize(1..7)).map(|_| random.u32(..2)).collect()).collect();
            let tree = PrefixTree::new(&sequences.iter().map(Vec::as_slice).collect::<Vec<_>>());
            let mut starts = HashSet::new();
            for (sequence, rows) in sequences.iter().zip(&tree.rows) {
                for (position, &row) in rows.iter().enumerate() {
                    let seen = (0..=row as usize).filter(|&other| row < tree.until[other]);
                    assert_eq!(seen.map(|other| tree.tokens[other]).collect::<Vec<_>>(), sequence[..=position]);
                    assert_eq!(tree.positions[row as usize], position);
                    starts.insert(&sequence[..=position]);
                }
            }
            assert_eq!(tree.tokens.len(), starts.len());
        }
    }
}
