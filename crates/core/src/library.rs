//! The documents as a reader in turns meets them: searched, and opened a passage at a time.

use crate::prompt::one_line;
use crate::quoting::{QuoteIndex, QuoteUnit};
use crate::search;
use crate::source::{Document, Place};
use crate::vocabulary::Vocabulary;

/// The passages that one search lists.
const HITS: usize = 3;
const TITLE_CHARACTERS: usize = 80;

/// How much a reader in turns may ask for, and how it quotes.
#[derive(Clone, Copy, Debug)]
pub struct TurnRules {
    /// Searches and opened passages together.
    pub max_turns: usize,
    /// The most tokens that they show.
    pub max_shown: usize,
    /// None for free quoting.
    pub constraint: Option<QuoteUnit>,
    /// The weight for [`QuoteIndex::with_prior`].
    pub prior: Option<f32>,
}

/// A passage that a search lists, and the one sentence of it that is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub passage: Place,
    pub sentence: Place,
}

/// What can be searched for one question. Any number of decoders can share it.
pub struct Library {
    pub(crate) rules: TurnRules,
    pub(crate) question: String,
    sentences: Vec<Place>,
    passages: Vec<Place>,
}

impl Library {
    pub fn new(documents: &[Document], question: &str, rules: TurnRules) -> Self {
        let sentences = search::all_sentences(documents);
        Self { rules, question: one_line(question), passages: search::passages(documents, &sentences), sentences }
    }

    /// The best passages for `query` that are not `passed` over. The question helps to pick each one's sentence.
    pub(crate) fn search(&self, documents: &[Document], query: &str, passed: &[Place]) -> Vec<Hit> {
        let scores = search::scores(documents, &self.passages, query);
        let mut matching: Vec<usize> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
        matching.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let wanted = format!("{} {query}", self.question);
        let hit = |passage: Place| {
            let sentences = self.sentences_in(passage);
            Hit { passage, sentence: sentences[search::rank(documents, sentences, &wanted, 0.0)[0]] }
        };
        let found = matching.into_iter().map(|index| self.passages[index]);
        found.filter(|passage| !passed.contains(passage)).take(HITS).map(hit).collect()
    }

    /// What may be quoted of the `seen` stretches; None for free quoting.
    pub(crate) fn index(
        &self,
        documents: &[Document],
        seen: Vec<Place>,
        vocabulary: &Vocabulary,
    ) -> Option<QuoteIndex> {
        let unit = self.rules.constraint?;
        let segments = match unit {
            QuoteUnit::Sentence => seen.into_iter().flat_map(|place| self.sentences_in(place)).copied().collect(),
            QuoteUnit::Span => seen,
        };
        let index = QuoteIndex::of_segments(documents, segments, unit, vocabulary);
        Some(match self.rules.prior {
            Some(weight) => index.with_prior(documents, &self.question, weight),
            None => index,
        })
    }

    fn sentences_in(&self, place: Place) -> &[Place] {
        let before = |at| self.sentences.partition_point(|own| (own.document, own.start) < (place.document, at));
        &self.sentences[before(place.start)..before(place.end)]
    }
}

/// What the model is shown of a search. A title helps only to tell documents apart.
pub(crate) fn listing(documents: &[Document], hits: &[Hit]) -> String {
    let line = |(Hit { sentence, .. }, number): (&Hit, usize)| {
        let title = documents[sentence.document].title.filter(|_| documents.len() > 1);
        let title = title.map(|title| one_line(title).chars().take(TITLE_CHARACTERS).collect::<String>() + ": ");
        format!("[{number}] {}{}\n", title.unwrap_or_default(), sentence.text(documents))
    };
    if hits.is_empty() { "No passage has these words.\n".into() } else { hits.iter().zip(1..).map(line).collect() }
}
