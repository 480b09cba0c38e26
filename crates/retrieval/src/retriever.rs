//! The models that a search uses, if any.

use std::ops::Range;
use std::sync::Arc;

use ear_core::Document;
use ear_model::{CrossEncoder, Embedder, ModelError};

use crate::corpus::Corpus;
use crate::index::DocumentIndex;
use crate::language::is_in_languages;
use crate::picks::KeptPicks;
use crate::vectors;

/// Embedders differ in how alike they find texts that have nothing in common: some 0, others 0.7. These measure it.
const UNRELATED_QUERIES: [&str; 2] = ["How long should rice be boiled?", "Which planet has the most moons?"];
const UNRELATED_PASSAGES: [&str; 3] = [
    "The tenant shall give the landlord written notice at least three months before leaving.",
    "Net sales rose by four percent in the second quarter, mainly through higher prices.",
    "We train the network on two data sets, and report its accuracy on a third.",
];

#[derive(Debug, thiserror::Error)]
#[error("the search failed: {0}")]
pub struct RetrievalError(#[from] ModelError);

/// By default it goes by words alone. Clones share the models.
#[derive(Clone, Default)]
pub struct Retriever {
    embedder: Option<Arc<Embedder>>,
    /// The embedder's cosine for unrelated texts.
    unrelated: f32,
    picker: Option<Arc<CrossEncoder>>,
    picker_languages: Vec<String>,
    pub(crate) kept_picks: Arc<KeptPicks>,
    pub(crate) warnings: Vec<String>,
}

impl Retriever {
    pub fn with_embedder(self, embedder: Embedder) -> Result<Self, RetrievalError> {
        let (passages, mut sum) = (embedder.embed_passages(&UNRELATED_PASSAGES)?, 0.0);
        for query in UNRELATED_QUERIES {
            let query = embedder.embed_query(query)?;
            sum += passages.iter().flat_map(|passage| passage.iter().zip(&query)).map(|(a, b)| a * b).sum::<f32>();
        }
        let unrelated = sum / (UNRELATED_QUERIES.len() * passages.len()) as f32;
        Ok(Self { embedder: Some(Arc::new(embedder)), unrelated, ..self })
    }

    /// The picker is not asked about text in other `languages`; with none, it is asked about any.
    #[must_use]
    pub fn with_picker(self, picker: CrossEncoder, languages: Vec<String>) -> Self {
        Self { picker: Some(Arc::new(picker)), picker_languages: languages, kept_picks: Arc::default(), ..self }
    }

    /// Every ranking will carry `warning`.
    #[must_use]
    pub fn with_warning(mut self, warning: String) -> Self {
        self.warnings.push(warning);
        self
    }

    pub fn has_picker(&self) -> bool {
        self.picker.is_some()
    }

    /// None without an embedder. Vectors serve only the embedder that made them.
    pub fn embedder_fingerprint(&self) -> Option<&str> {
        self.embedder.as_ref().map(|embedder| embedder.fingerprint())
    }

    /// The vectors of some of a document's passages; nothing without an embedder.
    pub fn embed(&self, text: &str, index: &DocumentIndex, passages: Range<usize>) -> Result<Vec<u8>, RetrievalError> {
        let texts: Vec<String> = passages.map(|passage| index.passage_text(text, passage)).collect();
        self.embed_texts(&texts.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// `indexes` is empty, or has an item for each document. What is missing is made when it is first needed.
    pub fn corpus(&self, documents: &[Document], indexes: &[Option<Arc<DocumentIndex>>]) -> Corpus {
        Corpus::new(self.clone(), (0..documents.len()).map(|number| indexes.get(number).cloned().flatten()))
    }

    pub(crate) fn bytes_per_vector(&self) -> Option<usize> {
        self.embedder.as_ref().map(|embedder| vectors::bytes_per_vector(embedder.dimensions()))
    }

    pub(crate) fn embed_texts(&self, texts: &[&str]) -> Result<Vec<u8>, RetrievalError> {
        let Some(embedder) = &self.embedder else { return Ok(Vec::new()) };
        Ok(embedder.embed_passages(texts)?.iter().flat_map(|vector| vectors::quantize(vector)).collect())
    }

    pub(crate) fn embed_query(&self, query: &str) -> Result<Vec<u8>, RetrievalError> {
        let Some(embedder) = &self.embedder else { return Ok(Vec::new()) };
        Ok(vectors::quantize(&embedder.embed_query(query)?))
    }

    /// Of each of the joined `vectors` to `query`: about 0 for unrelated text, and 1 for the same.
    pub(crate) fn similarities<'a>(&self, query: &'a [u8], vectors: &'a [u8]) -> impl Iterator<Item = f32> + use<'a> {
        let (unrelated, range) = (self.unrelated, (1.0 - self.unrelated).max(1e-3));
        let similarity = move |vector| ((vectors::cosine(query, vector) - unrelated) / range).clamp(-1.0, 1.0);
        vectors.chunks_exact(query.len().max(1)).map(similarity)
    }

    /// The picker's logit for each of `texts` that it can read beside `query`.
    pub fn pick(&self, query: &str, texts: &[&str]) -> Result<Vec<Option<f32>>, RetrievalError> {
        let can_read = |text: &str| is_in_languages(text, &self.picker_languages);
        let Some(picker) = self.picker.as_ref().filter(|_| can_read(query)) else { return Ok(vec![None; texts.len()]) };
        let is_readable: Vec<bool> = texts.iter().map(|text| can_read(text)).collect();
        let readable: Vec<&str> =
            texts.iter().zip(&is_readable).filter(|(_, is)| **is).map(|(&text, _)| text).collect();
        let mut logits = picker.scores(query, &readable)?.into_iter();
        Ok(is_readable.into_iter().map(|is| is.then(|| logits.next()).flatten()).collect())
    }
}
