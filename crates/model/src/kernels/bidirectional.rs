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

impl Arithmetic {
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
