//! The order in which a document's next pairs are started, so that those which share a reading run together.

use ear_pipeline::SharedReading;

use super::job_record::{question_of, ranges_of};
use super::loaded_document::{take_indexes, texts_of};
use super::planning::Planning;
use super::selection::RequestedDocument;
use crate::error::ApiError;
use crate::owner::Owner;
use crate::store::records::JobRecord;
use crate::store::{OpenPairs, Pair};

#[derive(Default)]
pub struct Agenda {
    batch: String,
    document: String,
    pairs: Vec<Pair>,
}

impl Agenda {
    /// If the document cannot be searched, each pair reads by itself, and its job tells of the fault.
    pub(super) async fn new(planning: &Planning, owner: &Owner, open: OpenPairs) -> Self {
        let OpenPairs { batch, document, pairs } = open;
        let Ok(readings) = shared_readings(planning, owner, &document, &pairs).await else {
            return Self { batch, document, pairs };
        };
        let mut ordered = Vec::new();
        for SharedReading { questions, passages } in readings {
            for Pair { question_index, request } in questions.into_iter().map(|at| pairs[at].clone()) {
                let request = JobRecord { shared_passages: ranges_of(&passages), ..request };
                ordered.push(Pair { question_index, request });
            }
        }
        Self { batch, document, pairs: ordered }
    }

    /// None if it was made for other pairs.
    pub(super) fn next(&self, open: &OpenPairs) -> Option<&Pair> {
        let is_open = |pair: &&Pair| open.pairs.iter().any(|own| own.question_index == pair.question_index);
        self.pairs.iter().find(is_open).filter(|_| self.batch == open.batch && self.document == open.document)
    }
}

async fn shared_readings(
    planning: &Planning,
    owner: &Owner,
    document: &str,
    pairs: &[Pair],
) -> Result<Vec<SharedReading>, ApiError> {
    let (answerer, busy) = (planning.model.answerer()?, planning.activity.begin());
    let questions: Vec<_> = pairs.iter().map(|pair| question_of(pair.request.clone()).0).collect();
    let (documents, _) =
        planning.loader.load(owner, vec![RequestedDocument::stored(document.into())], Vec::new()).await?;
    let mut documents = planning.indexes.attach(owner, documents).await?;
    let share = move || {
        let (_busy, planner) = (busy, &answerer.planner);
        let (tokens, index) = (documents[0].count_tokens(&planner.tokenizer), take_indexes(&mut documents).remove(0));
        Ok(planner.shared_readings(&questions, texts_of(&documents)[0], index, tokens, answerer.prompting))
    };
    planning.compute.run(share).await
}
