//! The documents as a reader in turns meets them: searched, and opened a passage at a time.

use crate::prompt::one_line;
use crate::quoting::{QuoteIndex, QuoteUnit};
use crate::search;
use crate::source::{Document, Place};
use crate::vocabulary::Vocabulary;

/// The passages that one search lists.
const HITS: usize = 3;
/// Of the best passage's score, what another needs in a narrow listing. Half of a name gives over half.
const NARROW_SHARE: f32 = 0.75;
/// A title is shown up to this length, and a longer line is no heading.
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
    /// For a model that other text distracts: a search lists only what matches nearly as well as its best passage,
    /// and none that was quoted from.
    pub is_narrow: bool,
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
    headings: Vec<Place>,
    passages: Vec<Place>,
    /// What each passage stands under: its document's title and its heading, each with a colon after it.
    labels: Vec<String>,
}

impl Library {
    pub fn new(documents: &[Document], question: &str, rules: TurnRules) -> Self {
        let sentences = search::all_sentences(documents);
        let headings = headings(documents, &sentences);
        let (mut passages, mut labels) = (Vec::new(), Vec::new());
        for section in sentences.chunk_by(|last, next| last.document == next.document && !is_among(&headings, *next)) {
            // A title helps only to tell documents apart.
            let title = documents[section[0].document].title.filter(|_| documents.len() > 1);
            let heading = is_among(&headings, section[0]).then(|| section[0].text(documents));
            let names = title.into_iter().chain(heading.filter(|_| heading != title));
            let short = |name| one_line(name).chars().take(TITLE_CHARACTERS).collect::<String>() + ": ";
            passages.extend(search::passages(documents, section));
            labels.resize(passages.len(), names.map(short).collect());
        }
        Self { rules, question: one_line(question), sentences, headings, passages, labels }
    }

    /// The best passages for `query` that hold nothing of `passed`. The question helps to pick each one's sentence.
    pub(crate) fn search(&self, documents: &[Document], query: &str, passed: &[Place]) -> Vec<Hit> {
        // Scored apart, so that a long document's title does not make its words look common in the text.
        let by_label = search::text_scores(self.labels.iter().map(String::as_str), query);
        let by_text = search::scores(documents, &self.passages, query);
        let scores: Vec<f32> = by_text.into_iter().zip(by_label).map(|(text, label)| text + label).collect();
        let mut matching: Vec<usize> = (0..scores.len()).filter(|&index| scores[index] > 0.0).collect();
        matching.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let wanted = format!("{} {query}", self.question);
        let hit = |passage: Place| {
            let sentences = match self.sentences_in(passage) {
                [first, rest @ ..] if !rest.is_empty() && is_among(&self.headings, *first) => rest,
                all => all,
            };
            Hit { passage, sentence: sentences[search::rank(documents, sentences, &wanted, 0.0)[0]] }
        };
        let is_new = |&index: &usize| !passed.iter().any(|&place| self.passages[index].holds(place));
        let best: Vec<usize> = matching.into_iter().filter(is_new).take(HITS).collect();
        let is_near = |&&index: &&usize| !self.rules.is_narrow || scores[index] >= NARROW_SHARE * scores[best[0]];
        best.iter().filter(is_near).map(|&index| hit(self.passages[index])).collect()
    }

    /// What the model is shown of a search.
    pub(crate) fn listing(&self, documents: &[Document], hits: &[Hit]) -> String {
        let line = |(Hit { passage, sentence }, number): (&Hit, usize)| {
            let label = &self.labels[self.passages.partition_point(|own| order(own) < order(passage))];
            format!("[{number}] {label}{}\n", sentence.text(documents))
        };
        if hits.is_empty() { "No passage has these words.\n".into() } else { hits.iter().zip(1..).map(line).collect() }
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

/// Short lines that end with no punctuation, each with a blank line and then other text after it.
fn headings(documents: &[Document], sentences: &[Place]) -> Vec<Place> {
    let is_bare = |sentence: &Place| {
        let text = sentence.text(documents);
        text.chars().nth(TITLE_CHARACTERS).is_none() && text.ends_with(|c: char| c.is_alphanumeric() || c == ')')
    };
    let heading = |[line, next]: &[Place; 2]| {
        let text = documents[line.document].text;
        let starts_line =
            text[..line.start].trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n');
        let stands_alone = line.document == next.document && text[line.end..next.start].matches('\n').count() > 1;
        (starts_line && stands_alone && is_bare(line) && !is_bare(next)).then_some(*line)
    };
    sentences.array_windows().filter_map(heading).collect()
}

fn order(place: &Place) -> (usize, usize) {
    (place.document, place.start)
}

fn is_among(sorted: &[Place], place: Place) -> bool {
    sorted.binary_search_by_key(&order(&place), order).is_ok()
}
