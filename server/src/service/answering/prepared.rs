//! A question that fits the model, with all that can be worked out before its turn.

use std::time::Instant;

use ear_pipeline::{AnswerPlan, Answerer, Question, ResumePoint};

use crate::error::ApiError;
use crate::owner::Owner;
use crate::service::loaded_document::{LoadedDocument, file_warnings, take_indexes, texts_of};
use crate::store::records::ShortlistRecord;
use crate::store::{IndexKind, NewDocumentRow};

pub struct Prepared {
    pub documents: Vec<LoadedDocument>,
    pub plan: AnswerPlan,
    pub owner: Owner,
    pub arrived: Instant,
    /// About the request and its files; the reply repeats them.
    pub warnings: Vec<String>,
    pub shortlist: Option<ShortlistRecord>,
    pub(super) ready: Instant,
}

impl Prepared {
    pub fn new(
        answerer: &Answerer,
        owner: Owner,
        question: &Question,
        mut documents: Vec<LoadedDocument>,
        arrived: Instant,
    ) -> Result<Self, ApiError> {
        let mut tokens_total = 0;
        for document in &mut documents {
            tokens_total += document.count_tokens(&answerer.planner.tokenizer);
            if question.store {
                document.id = Some(document.id_for(&owner));
            }
        }
        let indexes = take_indexes(&mut documents);
        let plan = answerer.plan(question, &texts_of(&documents), &indexes, tokens_total)?;
        let warnings = file_warnings(&documents);
        Ok(Self { documents, plan, owner, arrived, warnings, shortlist: None, ready: Instant::now() })
    }

    /// Says how its documents were picked.
    pub fn shortlisted(mut self, shortlist: Option<ShortlistRecord>) -> Self {
        self.warnings.extend(shortlist.iter().flat_map(|shortlist| shortlist.warnings.clone()));
        Self { shortlist, ..self }
    }

    /// Returns whether the reply will go on from `point`, which another model's or prompt's would not.
    pub fn resume(&mut self, answerer: &Answerer, point: &ResumePoint) -> bool {
        answerer.resume(&mut self.plan, &texts_of(&self.documents), point)
    }

    /// Of the documents that are stored, or will be with the answer.
    pub fn document_ids(&self) -> Vec<String> {
        self.documents.iter().filter_map(|document| document.id.clone()).collect()
    }

    /// The documents that are to be stored with the answer.
    pub fn inline_rows<'a>(&'a self, index_kind: &'a IndexKind) -> Vec<NewDocumentRow<'a>> {
        self.documents.iter().filter_map(|document| document.new_row(index_kind)).collect()
    }
}
