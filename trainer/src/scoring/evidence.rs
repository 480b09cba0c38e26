//! How much of the quoted text is gold, and how much of the gold was quoted.

use ear_core::Span;

/// Both from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overlap {
    pub precision: f64,
    pub recall: f64,
}

impl Overlap {
    pub fn f1(&self) -> f64 {
        let sum = self.precision + self.recall;
        if sum == 0.0 { 0.0 } else { 2.0 * self.precision * self.recall / sum }
    }
}

/// By bytes, each counted once. Nothing quoted of no gold is perfect; either one alone empty scores 0.
pub fn overlap(quoted: &[Span], gold: &[Span]) -> Overlap {
    let either = covered([quoted, gold].concat());
    if either == 0 {
        return Overlap { precision: 1.0, recall: 1.0 };
    }
    let (quoted, gold) = (covered(quoted.to_vec()), covered(gold.to_vec()));
    let both = (quoted + gold - either) as f64;
    Overlap { precision: both / quoted.max(1) as f64, recall: both / gold.max(1) as f64 }
}

fn covered(mut spans: Vec<Span>) -> usize {
    spans.sort_unstable();
    let mut bytes = 0;
    for spans in spans.chunk_by(|a, b| a.document == b.document) {
        let mut reached = 0;
        for span in spans {
            bytes += span.end.saturating_sub(span.start.max(reached));
            reached = reached.max(span.end);
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_count_once_and_only_in_their_own_document() {
        let span = |document, start, end| Span { document, start, end };
        let found = overlap(&[span(0, 0, 10), span(0, 5, 20), span(1, 10, 30)], &[span(0, 10, 30)]);
        assert_eq!(found, Overlap { precision: 0.25, recall: 0.5 });
        assert_eq!(found.f1(), 1.0 / 3.0);
        assert_eq!(overlap(&[], &[]).f1(), 1.0);
        assert_eq!(overlap(&[], &[span(0, 0, 1)]).f1(), 0.0);
        assert_eq!(overlap(&[span(0, 0, 1)], &[]).f1(), 0.0);
    }
}
