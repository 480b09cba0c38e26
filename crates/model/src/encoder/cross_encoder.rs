use rayon::prelude::*;

use super::bert::{BertFiles, Classifier, Loader, parameters_of};
use super::decoder::Reranker;
use super::frame::Frame;
use super::text_tokenizer::TextTokenizer;
use super::{Family, Result, check_finite};
use crate::model_files::locate;
use crate::{Adapter, Precision, hub};

/// Scores passages against a query. A passage's score does not depend on the others in its batch.
pub struct CrossEncoder {
    model: Model,
    frame: Frame,
}

enum Model {
    Bert(Box<Classifier>, Box<TextTokenizer>),
    Decoder(Box<Reranker>),
}

impl CrossEncoder {
    /// `name` is a folder or a hub name.
    pub fn load(name: &str, adapter: Option<&Adapter>) -> Result<Self> {
        Self::load_with_precision(name, adapter, super::served_precision())
    }

    pub fn load_with_precision(name: &str, adapter: Option<&Adapter>, precision: Precision) -> Result<Self> {
        let folder = locate(name, |name| hub::fetch(name, &super::check_config))?;
        let family = Family::of(&folder)?;
        if family == Family::Qwen3 {
            let reranker = Reranker::load(&folder, adapter, precision)?;
            return Ok(Self { frame: reranker.frame()?, model: Model::Decoder(reranker.into()) });
        }
        let (files, parameters) = (BertFiles::open(&folder, family)?, adapter.map(parameters_of).transpose()?);
        let loader = Loader::new(&files, precision)?.merging(parameters.as_ref());
        let (tokenizer, classifier) = rayon::join(|| TextTokenizer::read(&folder), || Classifier::load(&loader, 1));
        let (tokenizer, classifier) = (tokenizer?, classifier?);
        let frame = tokenizer.frame(true, files.config.positions())?;
        Ok(Self { model: Model::Bert(classifier.into(), tokenizer.into()), frame })
    }

    /// A logit for each passage: that of its best window, if it or the query is too long to read at once.
    pub fn scores(&self, query: &str, passages: &[&str]) -> Result<Vec<f32>> {
        let query = match &self.model {
            Model::Bert(_, tokenizer) => tokenizer.encode(query)?,
            Model::Decoder(reranker) => reranker.encode_query(query),
        };
        let windows = |passage: &&str| match &self.model {
            Model::Bert(_, tokenizer) => Ok(self.frame.pairs(&query, &tokenizer.encode(passage)?)),
            Model::Decoder(reranker) => Ok(self.frame.pairs(&query, &reranker.encode_passage(passage))),
        };
        let by_passage = passages.par_iter().map(windows).collect::<Result<Vec<_>>>()?;
        let logits = match &self.model {
            Model::Bert(classifier, _) => classifier.logits(&by_passage.concat())?,
            Model::Decoder(reranker) => reranker.logits(&by_passage.concat())?,
        };
        check_finite(&logits)?;
        let mut logits = logits.into_iter();
        Ok(by_passage.iter().map(|windows| logits.by_ref().take(windows.len()).fold(f32::MIN, f32::max)).collect())
    }
}
