//! A question with its documents and its gold labels: what every data set is read into.

use ear_core::{Document, Draft, Place, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub id: String,
    pub question: String,
    pub documents: Vec<Passage>,
    /// The gold answer, then its aliases. None at all: the documents do not say.
    pub answers: Vec<String>,
    /// In the order of the hops, where that is known. Empty if the set marks none.
    pub evidence: Vec<Place>,
    /// The steps from the evidence to the answer, where the set gives them.
    pub reasoning: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    pub title: Option<String>,
    pub text: String,
}

impl Sample {
    pub fn is_answerable(&self) -> bool {
        !self.answers.is_empty()
    }

    /// One of a `draft`'s steps on these documents, for people to read.
    pub fn describe(&self, step: &Step, draft: &Draft) -> String {
        match step {
            Step::Search { query, .. } => format!("Search: {query}"),
            Step::Open(passage) => format!("Open: {}", passage.text(&self.sources())),
            Step::Quote(quote) => format!("Quote: {}", draft.quotes[*quote].claim(&self.sources()).0),
        }
    }

    pub fn sources(&self) -> Vec<Document<'_>> {
        self.documents.iter().map(|passage| Document { title: passage.title.as_deref(), text: &passage.text }).collect()
    }
}
