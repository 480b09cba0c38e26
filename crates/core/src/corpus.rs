//! The documents as a reader in turns meets them: searched, and opened a passage at a time.

use crate::prompt::one_line;
use crate::quoting::{QuoteIndex, QuoteUnit};
use crate::source::{Document, Span};
use crate::vocabulary::Vocabulary;

/// The passages that one search lists.
pub(crate) const LISTED: usize = 3;
/// A title or a heading is shown up to this length.
const LABEL_CHARACTERS: usize = 80;

/// How much a reader in turns may ask for, and how it quotes.
#[derive(Clone, Copy, Debug)]
pub struct TurnRules {
    /// Searches and opened passages together.
    pub max_turns: usize,
    /// The most tokens that they show.
    pub max_shown: usize,
    /// None for free quoting.
    pub constraint: Option<QuoteUnit>,
}

/// A passage that a search lists, and the one sentence of it that is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SearchHit {
    /// Whole sentences.
    pub passage: Span,
    pub sentence: Span,
}

/// What can be searched for one question. Any number of decoders can share it.
pub trait SearchCorpus: Send + Sync {
    /// What a search with no words is for.
    fn question(&self) -> &str;

    /// The best `limit` passages for `query` that are not among `passed`, best first.
    fn search(&self, documents: &[Document], query: &str, passed: &[Span], limit: usize) -> Vec<SearchHit>;

    /// The headings that the sentence of `hit` stands under, outermost first.
    fn headings(&self, documents: &[Document], hit: SearchHit) -> Vec<Span>;

    /// The sentences that `span` touches.
    fn sentences(&self, documents: &[Document], span: Span) -> Vec<Span>;
}

/// What the model is shown of a search.
pub(crate) fn listing(corpus: &dyn SearchCorpus, documents: &[Document], hits: &[SearchHit]) -> String {
    let line = |(&hit, number): (&SearchHit, usize)| {
        // A title helps only to tell documents apart.
        let title = documents[hit.passage.document].title.filter(|_| documents.len() > 1);
        let headings = corpus.headings(documents, hit).into_iter().map(|heading| heading.text(documents));
        let names = title.into_iter().chain(headings.filter(|&heading| Some(heading) != title));
        let short = |name| one_line(name).chars().take(LABEL_CHARACTERS).collect::<String>() + ": ";
        format!("[{number}] {}{}\n", names.map(short).collect::<String>(), hit.sentence.text(documents))
    };
    if hits.is_empty() { "No passage has these words.\n".into() } else { hits.iter().zip(1..).map(line).collect() }
}

/// What may be quoted of the `seen` stretches.
pub(crate) fn quotable(
    corpus: &dyn SearchCorpus,
    documents: &[Document],
    seen: Vec<Span>,
    unit: QuoteUnit,
    vocabulary: &Vocabulary,
) -> QuoteIndex {
    let segments = match unit {
        QuoteUnit::Sentence => seen.into_iter().flat_map(|span| corpus.sentences(documents, span)).collect(),
        QuoteUnit::Span => seen,
    };
    QuoteIndex::of_segments(documents, segments, unit, vocabulary)
}
