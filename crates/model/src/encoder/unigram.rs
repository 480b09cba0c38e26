//! SentencePiece's unigram model. The library's own takes seconds and most of a gigabyte to index XLM-R's pieces.

use std::collections::HashMap;

use serde_json::Value;

/// An unknown character scores this much below the rarest piece.
const UNKNOWN_PENALTY: f64 = 10.0;

pub struct Unigram {
    /// Each one's id and log-probability.
    pieces: HashMap<Box<str>, (u32, f64)>,
    longest_bytes: usize,
    unknown: (u32, f64),
}

impl Unigram {
    /// From the `model` of a `tokenizer.json`; None if that is of another kind, or falls back on bytes.
    pub fn new(model: &Value) -> Option<Self> {
        let listed = model["vocab"].as_array().filter(|_| model["byte_fallback"] != true)?;
        let (mut pieces, mut longest_bytes, mut lowest) = (HashMap::with_capacity(listed.len()), 0, f64::MAX);
        for (entry, id) in listed.iter().zip(0..) {
            let (piece, score) = (entry[0].as_str()?, entry[1].as_f64()?);
            pieces.insert(piece.into(), (id, score));
            (longest_bytes, lowest) = (longest_bytes.max(piece.len()), lowest.min(score));
        }
        let unknown = (model["unk_id"].as_u64()?.try_into().ok()?, lowest - UNKNOWN_PENALTY);
        Some(Self { pieces, longest_bytes, unknown })
    }

    /// The likeliest pieces that spell `word`. A run of unknown characters is one token.
    pub fn encode(&self, word: &str) -> Vec<u32> {
        // For each end: the best score up to it, and the start and the id of the last piece.
        let mut best = vec![(f64::NEG_INFINITY, 0, 0); word.len() + 1];
        best[0].0 = 0.0;
        for (start, first) in word.char_indices() {
            let ends = word[start..].char_indices().map(|(at, last)| start + at + last.len_utf8());
            for end in ends.take_while(|end| end - start <= self.longest_bytes.max(first.len_utf8())) {
                let unknown = (end - start == first.len_utf8()).then_some(&self.unknown);
                if let Some(&(id, score)) = self.pieces.get(&word[start..end]).or(unknown)
                    && best[start].0 + score > best[end].0
                {
                    best[end] = (best[start].0 + score, start, id);
                }
            }
        }
        let (mut ids, mut end) = (Vec::new(), word.len());
        while end > 0 {
            ids.push(best[end].2);
            end = best[end].1;
        }
        ids.dedup_by(|a, b| a == b && *a == self.unknown.0);
        ids.reverse();
        ids
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;
    use tokenizers::Model;

    use super::*;

    #[test]
    fn it_encodes_as_the_library_does() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text =
                |most| (0..random.usize(1..most)).map(|_| random.choice(['a', 'b', 'é', '租']).unwrap()).collect();
            // Few distinct scores, so that ties are common.
            let pieces: BTreeMap<String, f64> = (0..12).map(|number| (text(4), -f64::from(1 + number % 3))).collect();
            let vocabulary: Vec<_> = [("<unk>".to_owned(), 0.0)].into_iter().chain(pieces).collect();
            let ours = Unigram::new(&json!({"vocab": vocabulary, "unk_id": 0})).unwrap();
            let theirs = tokenizers::models::unigram::Unigram::from(vocabulary, Some(0), false).unwrap();
            for word in [2, 6, 30].map(text) {
                let expected: Vec<u32> = theirs.tokenize(&word).unwrap().iter().map(|token| token.id).collect();
                assert_eq!(ours.encode(&word), expected, "seed {seed}: {word}");
            }
        }
    }
}
