//! A question with its documents and its gold labels: what every data set is read into.

use std::sync::Arc;

use ear_core::{AgentAction, Document, Reply, Span, need};

use crate::data::whole_sentences;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample {
    pub id: String,
    pub question: String,
    pub documents: Vec<SampleDocument>,
    /// The gold answer, then its aliases. None at all: the documents do not say.
    pub answers: Vec<String>,
    /// Whole sentences, in the order of the hops where that is known. Empty if the set marks none.
    pub evidence: Vec<Span>,
    /// Where the set gives its evidence as text alone: for each part, every place where it stands, to the byte.
    /// `evidence` is then the sentences of each part's first place.
    pub evidence_places: Vec<Vec<Span>>,
    /// Otherwise each sentence of the evidence is a hop that the answer needs.
    pub any_evidence_suffices: bool,
    /// What the question needs, where a model has said so.
    pub analysis: Option<String>,
    /// The steps from the evidence to the answer, where the set gives them.
    pub reasoning: Option<String>,
    /// The model that wrote the question and its labels, if one did.
    pub labelled_by_model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SampleDocument {
    pub title: Option<String>,
    /// Shared by the samples that ask about it.
    pub text: Arc<str>,
}

impl Sample {
    pub fn is_answerable(&self) -> bool {
        !self.answers.is_empty()
    }

    /// With the analysis and the reasoning of a model's reply to it. What the analysis found is left out: a small model
    /// would have to guess that before it has quoted.
    pub fn explained(self, analysis: &str, reasoning: &str) -> Self {
        let reasoning = (!reasoning.is_empty()).then(|| reasoning.into());
        Self { analysis: need(analysis).map(String::from), reasoning, ..self }
    }

    /// The gold evidence at every place where it stands, as exactly as the set marks it.
    pub fn gold_spans(&self) -> Vec<Span> {
        if self.evidence_places.is_empty() { self.evidence.clone() } else { self.evidence_places.concat() }
    }

    /// The evidence, with a part that stands at several places taken at the one that the earliest of `spans` meets.
    pub fn evidence_near(&self, spans: &[Span]) -> Vec<Span> {
        if self.evidence_places.iter().all(|places| places.len() == 1) {
            return self.evidence.clone();
        }
        let nearest = |places: &Vec<Span>| {
            let met = spans.iter().find_map(|&span| places.iter().find(|&&place| meet(span, place)));
            met.or(places.first()).copied()
        };
        whole_sentences(&self.documents, &self.evidence_places.iter().filter_map(nearest).collect::<Vec<_>>())
    }

    /// The same question on other `documents`. `moved` says where each span of its own now is.
    pub fn on_documents(&self, documents: Vec<SampleDocument>, moved: impl Fn(Span) -> Span) -> Self {
        let all_moved = |spans: &Vec<Span>| spans.iter().copied().map(&moved).collect();
        let (evidence, evidence_places) =
            (all_moved(&self.evidence), self.evidence_places.iter().map(all_moved).collect());
        Self { documents, evidence, evidence_places, ..self.clone() }
    }

    /// One of a `reply`'s steps on these documents, for people to read.
    pub fn describe(&self, step: &AgentAction, reply: &Reply) -> String {
        match step {
            AgentAction::Search { query, .. } => format!("Search: {query}"),
            AgentAction::Open(passage) => format!("Open: {}", passage.text(&self.sources())),
            AgentAction::Quote(quote) => format!("Quote: {}", reply.quotes[*quote].claim(&self.sources()).0),
        }
    }

    pub fn sources(&self) -> Vec<Document<'_>> {
        self.documents.iter().map(|own| Document { title: own.title.as_deref(), text: &own.text }).collect()
    }
}

pub fn meet(a: Span, b: Span) -> bool {
    a.document == b.document && a.start < b.end && b.start < a.end
}
