//! The encoders' attention, in which a token sees all of its own text.

use std::ops::Range;

use super::dense::{Arithmetic, Dense, Right, View};

/// Queries whose scores are held at once.
const QUERY_ROWS: usize = 48;

/// One text's rows among the queries, and among the keys and values.
pub struct TextRows {
    pub queries: Range<usize>,
    pub keys: Range<usize>,
}

/// What DeBERTa's attention knows of how far a query stands after a key.
pub struct Distances {
    /// Of the two matrices, for each distance in rising order, with that of 0 in the middle.
    pub rows: Vec<usize>,
    pub queries: Dense,
    pub keys: Dense,
}

impl Arithmetic {
    /// [`Self::attend_both_ways`], in which the query and the key are each also compared with their distance.
    pub fn attend_by_distance(
        self,
        [q, k, v]: &[Dense; 3],
        heads: usize,
        texts: &[TextRows],
        distances: &Distances,
    ) -> Dense {
        let (mut mixed, middle) = (Dense::zeros(q.rows(), q.columns()), distances.rows.len() / 2);
        for (text, head) in each_head(texts, heads, q.columns()) {
            let rows = &distances.rows[middle + 1 - text.keys.len()..middle + text.queries.len()];
            let used = rows[0]..rows[rows.len() - 1] + 1;
            let (queries, keys) = (q.part(text.queries.clone(), head.clone()), k.part(text.keys.clone(), head.clone()));
            let compare = |left, right| self.product(&self.left(left), &self.right_transposed(right));
            let mut scores = compare(queries, keys);
            let of_queries = compare(queries, distances.keys.part(used.clone(), head.clone()));
            let of_keys = compare(keys, distances.queries.part(used.clone(), head.clone()));
            for query in 0..text.queries.len() {
                let own_rows = rows[query..query + text.keys.len()].iter().rev().map(|row| row - used.start);
                for (key, (score, row)) in scores.row_mut(query).iter_mut().zip(own_rows).enumerate() {
                    *score += of_queries.row(query)[row] + of_keys.row(key)[row];
                }
            }
            self.softmax(&mut scores, scale(3 * head.len()));
            let values = self.right(v.part(text.keys.clone(), head.clone()));
            mixed.paste(text.queries.start, head.start, &self.product(&self.left(scores.view()), &values));
        }
        mixed
    }

    /// Each matrix has its heads side by side.
    pub fn attend_both_ways(self, [q, k, v]: &[Dense; 3], heads: usize, texts: &[TextRows]) -> Dense {
        let mut mixed = Dense::zeros(q.rows(), q.columns());
        for (text, head) in each_head(texts, heads, q.columns()) {
            let keys = self.right_transposed(k.part(text.keys.clone(), head.clone()));
            let values = self.right(v.part(text.keys.clone(), head.clone()));
            for first in text.queries.clone().step_by(QUERY_ROWS) {
                let queries = q.part(first..text.queries.end.min(first + QUERY_ROWS), head.clone());
                let weights = self.attention_weights(queries, &keys, head.len());
                mixed.paste(first, head.start, &self.product(&self.left(weights.view()), &values));
            }
        }
        mixed
    }

    /// The gradients of the queries, the keys and the values. The weights are worked out again.
    pub fn attend_both_ways_backward(
        self,
        grad: &Dense,
        qkv: &[Dense; 3],
        heads: usize,
        texts: &[TextRows],
    ) -> [Dense; 3] {
        let [mut of_q, mut of_k, mut of_v] = qkv.each_ref().map(|x| Dense::zeros(x.rows(), x.columns()));
        for (text, head) in each_head(texts, heads, grad.columns()) {
            let [grad, q] = [grad, &qkv[0]].map(|x| x.part(text.queries.clone(), head.clone()));
            let [k, v] = [&qkv[1], &qkv[2]].map(|x| x.part(text.keys.clone(), head.clone()));
            let weights = self.attention_weights(q, &self.right_transposed(k), head.len());
            let mut of_scores = self.product(&self.left(grad), &self.right_transposed(v));
            self.softmax_backward(&mut of_scores, &weights, scale(head.len()));
            of_q.paste(text.queries.start, head.start, &self.product(&self.left(of_scores.view()), &self.right(k)));
            for (out, narrow, square) in [(&mut of_k, q, &of_scores), (&mut of_v, grad, &weights)] {
                let turned = self.transposed_product(narrow, square.view());
                out.paste(text.keys.start, head.start, &turned.view().transposed());
            }
        }
        [of_q, of_k, of_v]
    }

    fn attention_weights(self, queries: View, keys: &Right, head_size: usize) -> Dense {
        let mut scores = self.product(&self.left(queries), keys);
        self.softmax(&mut scores, scale(head_size));
        scores
    }
}

fn scale(head_size: usize) -> f32 {
    (head_size as f32).sqrt().recip()
}

/// Each text with each head's columns.
fn each_head(texts: &[TextRows], heads: usize, width: usize) -> impl Iterator<Item = (&TextRows, Range<usize>)> {
    let size = width / heads;
    texts.iter().flat_map(move |text| (0..heads).map(move |head| (text, head * size..(head + 1) * size)))
}
