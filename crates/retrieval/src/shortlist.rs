//! Ranks more documents than a search could load, by their indexes alone.

use ear_core::Document;

use crate::bm25::WordQuery;
use crate::fusion::Signals;
use crate::index::DocumentIndex;
use crate::retriever::{RetrievalError, Retriever};

impl Retriever {
    /// The positions of all the documents, by how well the best passage of each matches before the picker.
    pub fn rank_documents(
        &self,
        titles: &[Option<&str>],
        indexes: &[&DocumentIndex],
        query: &str,
    ) -> Result<Vec<usize>, RetrievalError> {
        let documents: Vec<_> = titles.iter().map(|&title| Document { title, text: "" }).collect();
        let mut words = WordQuery::new(query, indexes).match_passages(&documents, indexes).into_iter();
        let query_vector = self.embed_query(query)?;
        let best_of = |index: &&DocumentIndex| {
            let mut similarities = self.similarities(&query_vector, &index.vectors);
            let logit = |words| Signals { words, similarity: similarities.next(), picker: None }.logit();
            words.by_ref().take(index.passage_count()).map(logit).fold(f32::MIN, f32::max)
        };
        let best: Vec<f32> = indexes.iter().map(best_of).collect();
        let mut ranked: Vec<usize> = (0..best.len()).collect();
        ranked.sort_by(|&a, &b| best[b].total_cmp(&best[a]));
        Ok(ranked)
    }
}
