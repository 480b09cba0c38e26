//! What the decoder reports: events while it runs, and a draft at the end.

use crate::library::Hit;
use crate::source::{Document, Place};
use crate::tags::Stage;
use crate::verifier::Match;

/// A quote as the model gave it, not yet verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DraftQuote {
    /// Written under the constraint.
    Placed(Place),
    /// Typed freely.
    Typed(String),
}

impl DraftQuote {
    /// What the verifier is asked: the text, and the place that it claims.
    pub fn claim<'a>(&'a self, documents: &[Document<'a>]) -> (&'a str, Option<Place>) {
        match self {
            Self::Placed(place) => (place.text(documents), Some(*place)),
            Self::Typed(text) => (text, None),
        }
    }
}

/// What a reader in turns did in one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Search {
        query: String,
        hits: Vec<Hit>,
    },
    Open(Place),
    /// The quote's position in the draft.
    Quote(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Stage(Stage),
    /// More text of a stage, in whole characters. Joined, a stage's deltas are its text.
    Delta(Stage, String),
    Quote(DraftQuote),
    Step(Step),
}

/// Something that the decoder stopped, and the model had not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The stage used up its tokens.
    Budget(Stage),
    /// The stage went round in a loop.
    Repetition(Stage),
    /// The budget ended inside a quote, which was left out.
    UnfinishedQuote,
    /// A span was ended at a word, by its length or the budget.
    ShortenedQuote,
    /// The model began more quotes than allowed.
    MaxEvidence,
    /// It began more searches and openings than allowed.
    MaxTurns,
    /// What it asked for did not fit in the tokens that may be shown.
    MaxShown,
    /// A search's words were ended by their length.
    LongQuery,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The model ended its answer.
    Answered,
    /// The model closed an empty evidence stage.
    NoEvidence,
    #[default]
    Unfinished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Answered,
    NoEvidence,
    Unverified,
    Incomplete,
}

/// A reply before its quotes are verified.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Draft {
    pub thinking: String,
    pub analysis: String,
    pub quotes: Vec<DraftQuote>,
    pub reasoning: String,
    pub answer: String,
    pub ending: Ending,
    pub cuts: Vec<Cut>,
    /// Tokens written, forced ones included.
    pub tokens: usize,
    /// Of a reader in turns.
    pub steps: Vec<Step>,
    /// Tokens that its steps showed it.
    pub tokens_shown: usize,
}

impl Draft {
    /// What the steps showed of the documents, in order, and nothing twice.
    pub fn seen(&self) -> Vec<Place> {
        let mut seen = Vec::new();
        for step in &self.steps {
            match step {
                Step::Search { hits, .. } => seen.extend(hits.iter().map(|hit| hit.sentence)),
                Step::Open(passage) => seen.push(*passage),
                Step::Quote(_) => {}
            }
        }
        seen.sort_unstable_by_key(|place| (place.document, place.start, std::cmp::Reverse(place.end)));
        seen.dedup_by(|next, kept| kept.holds(*next));
        seen
    }

    /// Those of the latest search.
    pub fn latest_hits(&self) -> &[Hit] {
        let mut searches = self.steps.iter().filter_map(|step| match step {
            Step::Search { hits, .. } => Some(hits.as_slice()),
            _ => None,
        });
        searches.next_back().unwrap_or_default()
    }

    /// The reply's status, given how each of its quotes matched. A false quote outranks all else.
    pub fn status(&self, matches: &[Match]) -> Status {
        match self.ending {
            _ if matches.contains(&Match::NotFound) => Status::Unverified,
            Ending::Answered if !matches.is_empty() => Status::Answered,
            Ending::NoEvidence => Status::NoEvidence,
            _ => Status::Incomplete,
        }
    }
}
