//! Judges whether a quote stands in the documents. It shares no index with the decoder.

use std::cell::OnceCell;
use std::iter::successors;

use memchr::memmem::Finder;

use crate::source::{Document, Span};
use crate::text::normalize::Normalized;
use crate::text::{is_blank, is_boundary};

/// How many further places a verdict lists; all of them are counted.
pub const MAX_OTHER_PLACES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Exact,
    /// Equal under the typographic folds.
    Normalized,
    NotFound,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuoteCheck {
    /// How the quote matches at `span`.
    pub kind: Match,
    pub span: Option<Span>,
    /// All places that hold the quote, exactly or folded, overlapping ones included.
    pub occurrences: usize,
    pub also_at: Vec<Span>,
}

pub struct Verifier<'a> {
    documents: &'a [Document<'a>],
    folded: OnceCell<Vec<Normalized>>,
}

impl<'a> Verifier<'a> {
    pub fn new(documents: &'a [Document<'a>]) -> Self {
        Self { documents, folded: OnceCell::new() }
    }

    /// Finds `quote`, less the blanks around it. The verdict's place is `claimed` if the search
    /// finds the quote there too; otherwise the first exact match, or else the first folded one.
    pub fn verify(&self, quote: &str, claimed: Option<Span>) -> QuoteCheck {
        let quote = quote.trim_matches(is_blank);
        let mut collector = MatchCollector::default();
        if !quote.is_empty() {
            let folded_quote = Normalized::new(quote);
            let folded = self
                .folded
                .get_or_init(|| self.documents.iter().map(|document| Normalized::new(document.text)).collect());
            let (literal, key) = (Finder::new(quote), Finder::new(folded_quote.key()));
            for (index, (document, folded)) in self.documents.iter().zip(folded).enumerate() {
                let text = document.text;
                let exact = find_all(&literal, text).map(|at| (at..at + quote.len(), Match::Exact));
                let folded_text = if folded.is_plain() && folded_quote.is_plain() { "" } else { folded.key() };
                let normalized = find_all(&key, folded_text).filter_map(|at| {
                    let range = folded.source_range(at..at + folded_quote.key().len())?;
                    let is_new = text.get(range.clone())? != quote;
                    (is_new && folded.joints_agree(at, &folded_quote)).then_some((range, Match::Normalized))
                });
                for (range, kind) in exact.chain(normalized) {
                    if is_boundary(text, range.start) && is_boundary(text, range.end) {
                        collector.add(Span::new(index, range), kind, claimed);
                    }
                }
            }
        }
        collector.into_verdict()
    }
}

/// Counts every place, and keeps the best and the earliest few.
#[derive(Default)]
struct MatchCollector {
    count: usize,
    best: Option<(Span, Match)>,
    earliest: Vec<Span>,
}

impl MatchCollector {
    fn add(&mut self, span: Span, kind: Match, claimed: Option<Span>) {
        self.count += 1;
        let is_better = self.best.is_none_or(|(best, best_kind)| {
            Some(span) == claimed || (Some(best) != claimed && kind == Match::Exact && best_kind != Match::Exact)
        });
        if is_better {
            self.best = Some((span, kind));
        }
        if self.earliest.get(MAX_OTHER_PLACES).is_none_or(|&latest| span < latest) {
            self.earliest.insert(self.earliest.partition_point(|&other| other < span), span);
            self.earliest.truncate(MAX_OTHER_PLACES + 1);
        }
    }

    fn into_verdict(self) -> QuoteCheck {
        let span = self.best.map(|(span, _)| span);
        let others = self.earliest.into_iter().filter(|&other| Some(other) != span);
        QuoteCheck {
            kind: self.best.map_or(Match::NotFound, |(_, kind)| kind),
            span,
            occurrences: self.count,
            also_at: others.take(MAX_OTHER_PLACES).collect(),
        }
    }
}

/// Every match, overlapping ones too, in time that stays linear on repetitive text.
fn find_all(finder: &Finder, text: &str) -> impl Iterator<Item = usize> {
    let (text, length) = (text.as_bytes(), finder.needle().len());
    let matches = successors(finder.find(text).map(|at| (at, 0)), move |&(at, gap)| {
        // If the text goes on as it did after the last match, the next is as far away again.
        let (before, after) = text.split_at(at + length);
        if gap > 0 && after.starts_with(&before[before.len() - gap..]) {
            return Some((at + gap, gap));
        }
        finder.find(&text[at + 1..]).map(|found| (at + 1 + found, 1 + found))
    });
    matches.map(|(at, _)| at)
}
