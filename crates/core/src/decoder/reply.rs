//! What the decoder reports: events while it runs, and the reply at the end.

use crate::corpus::SearchHit;
use crate::source::{Document, Span};
use crate::tags::Stage;
use crate::verifier::Match;

/// A quote as the model gave it, not yet verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplyQuote {
    /// Written under the constraint, or pointed at.
    Placed(Span),
    /// Typed freely.
    Typed(String),
}

impl ReplyQuote {
    pub fn place(&self) -> Option<Span> {
        if let Self::Placed(span) = self { Some(*span) } else { None }
    }

    /// What the verifier is asked: the text, and the place that it claims.
    pub fn claim<'a>(&'a self, documents: &[Document<'a>]) -> (&'a str, Option<Span>) {
        match self {
            Self::Placed(span) => (span.text(documents), Some(*span)),
            Self::Typed(text) => (text, None),
        }
    }
}

/// What a reader in turns did in one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AgentAction {
    Search {
        query: String,
        hits: Vec<SearchHit>,
    },
    Open(Span),
    /// The quote's position in the reply.
    Quote(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Stage(Stage),
    /// More text of a stage, in whole characters. Joined, a stage's deltas are its text.
    Delta(Stage, String),
    Quote(ReplyQuote),
    AgentAction(AgentAction),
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
    /// The model pointed with words that no sentence has, and the evidence ended there.
    InventedQuote,
    /// A span was ended at a word, by its length or the budget.
    ShortenedQuote,
    /// The model began more quotes than allowed.
    MaxEvidence,
    /// It pointed at a sentence that would make the quotes too long.
    LongEvidence,
    /// It began more searches and openings than allowed.
    MaxTurns,
    /// What it asked for did not fit in the tokens that may be shown.
    MaxShown,
    /// A search's words were ended by their length.
    LongQuery,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishReason {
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
pub struct Reply {
    pub thinking: String,
    pub analysis: String,
    pub quotes: Vec<ReplyQuote>,
    pub reasoning: String,
    pub answer: String,
    pub finish_reason: FinishReason,
    pub cuts: Vec<Cut>,
    /// Tokens written, forced ones included.
    pub tokens: usize,
    /// Of a reader in turns.
    pub steps: Vec<AgentAction>,
    /// Tokens that its steps showed it.
    pub tokens_shown: usize,
}

impl Reply {
    /// Those of the quotes that were not typed freely.
    pub fn places(&self) -> Vec<Span> {
        self.quotes.iter().filter_map(ReplyQuote::place).collect()
    }

    /// What the steps showed of the documents, in order, and nothing twice.
    pub fn seen(&self) -> Vec<Span> {
        let mut seen = Vec::new();
        for step in &self.steps {
            match step {
                AgentAction::Search { hits, .. } => seen.extend(hits.iter().map(|hit| hit.sentence)),
                AgentAction::Open(passage) => seen.push(*passage),
                AgentAction::Quote(_) => {}
            }
        }
        seen.sort_unstable_by_key(|span| (span.document, span.start, std::cmp::Reverse(span.end)));
        seen.dedup_by(|next, kept| kept.holds(*next));
        seen
    }

    /// Those of the latest search.
    pub fn latest_hits(&self) -> &[SearchHit] {
        let mut searches = self.steps.iter().filter_map(|step| match step {
            AgentAction::Search { hits, .. } => Some(hits.as_slice()),
            _ => None,
        });
        searches.next_back().unwrap_or_default()
    }

    /// The reply's status, given how each of its quotes matched. A false quote outranks all else.
    pub fn status(&self, matches: &[Match]) -> Status {
        match self.finish_reason {
            _ if matches.contains(&Match::NotFound) => Status::Unverified,
            FinishReason::Answered if !matches.is_empty() => Status::Answered,
            FinishReason::NoEvidence => Status::NoEvidence,
            _ => Status::Incomplete,
        }
    }
}
