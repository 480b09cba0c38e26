//! Plans questions, with their documents' stored indexes.

use std::time::Instant;

use ear_pipeline::Question;

use super::activity::{Activity, Busy};
use super::answering::Prepared;
use super::compute::Compute;
use super::follow_ups::follow;
use super::indexes::Indexes;
use super::loader::Loader;
use super::model_slot::ModelSlot;
use super::selection::RequestedDocument;
use crate::error::ApiError;
use crate::owner::Owner;

#[derive(Clone)]
pub struct Planning {
    pub model: ModelSlot,
    pub loader: Loader,
    pub indexes: Indexes,
    pub compute: Compute,
    pub activity: Activity,
}

impl Planning {
    pub async fn prepare(
        &self,
        owner: &Owner,
        mut question: Question,
        mut documents: Vec<RequestedDocument>,
        arrived: Instant,
    ) -> Result<Prepared, ApiError> {
        let (answerer, busy) = (self.model.answerer()?, self.activity.begin());
        follow(&self.loader.store, owner, &mut question, &mut documents).await?;
        let queries = [question.text.clone()].into_iter().chain(question.with_earlier()).collect();
        let (documents, shortlist) = self.loader.load(owner, documents, queries).await?;
        let documents = self.indexes.attach(owner, documents).await?;
        let owner = owner.clone();
        let plan = move || {
            let _busy = busy;
            Prepared::new(&answerer, owner, &question, documents, arrived).map(|own| own.shortlisted(shortlist))
        };
        self.compute.run(plan).await
    }

    /// To be held while a reply is written. Indexing need not give way to a GPU or to another machine.
    pub fn while_writing(&self) -> Option<Busy> {
        let info = self.model.answerer().ok()?.engine.info();
        (!info.on_gpu && info.name != "remote").then(|| self.activity.begin())
    }
}
