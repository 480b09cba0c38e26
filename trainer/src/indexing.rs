//! What a server keeps with a stored document, made once for each distinct text: its length, and its index.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use ear_model::ModelTokenizer;
use ear_pipeline::{Prompting, Question, ReadingMode};
use ear_retrieval::{DocumentIndex, Retriever};
use sha2::{Digest, Sha256};

use crate::sample::SampleDocument;

/// Beyond so many passages' vectors, those kept for documents still to come are forgotten.
const KEPT_VECTORS: usize = 1 << 18;

/// For one tokenizer and one retriever.
#[derive(Default)]
pub struct Indexer {
    texts: Mutex<HashMap<Arc<str>, Arc<Entry>>>,
    /// By a passage's digest. Documents that are joined anew at each draw are made of the same passages.
    vectors: Mutex<HashMap<[u8; 32], Vec<u8>>>,
}

#[derive(Default)]
struct Entry {
    tokens: OnceLock<usize>,
    index: Mutex<Option<Arc<DocumentIndex>>>,
}

/// Whether the planner may search documents of `tokens_total` tokens. Embedding any others would be wasted.
pub fn may_search(question: &Question, tokens_total: usize, prompting: Prompting, longest_request: usize) -> bool {
    match question.reading {
        _ if prompting.best_sentences > 0 => true,
        ReadingMode::Whole => false,
        ReadingMode::Agent => true,
        ReadingMode::Auto if prompting.in_turns => true,
        // The reply takes at most a quarter of a request.
        ReadingMode::Auto | ReadingMode::Select => tokens_total > prompting.read_budget.min(longest_request / 2),
    }
}

impl Indexer {
    pub fn tokens(&self, tokenizer: &ModelTokenizer, documents: &[SampleDocument]) -> usize {
        let tokens_of = |document: &SampleDocument| {
            let entry = self.entry(&document.text);
            // Counted outside the cell, so that none of rayon's tasks waits for another.
            let tokens = entry.tokens.get().copied().unwrap_or_else(|| tokenizer.count(&document.text));
            *entry.tokens.get_or_init(|| tokens)
        };
        documents.iter().map(tokens_of).sum()
    }

    /// With all their vectors. A caller waits while another indexes the same text, so two of rayon's tasks, which may
    /// share a thread, must not ask for the same one.
    pub fn indexes(
        &self,
        retriever: &Retriever,
        documents: &[SampleDocument],
    ) -> anyhow::Result<Vec<Option<Arc<DocumentIndex>>>> {
        let index_of = |document: &SampleDocument| {
            let entry = self.entry(&document.text);
            let mut index = lock(&entry.index);
            if index.is_none() {
                *index = Some(Arc::new(self.index(retriever, &document.text)?));
            }
            Ok(index.clone())
        };
        documents.iter().map(index_of).collect()
    }

    fn entry(&self, text: &Arc<str>) -> Arc<Entry> {
        let mut texts = lock(&self.texts);
        if texts.len() == texts.capacity() {
            // No sample holds these any more.
            texts.retain(|text, _| Arc::strong_count(text) > 1);
            let kept = texts.len();
            texts.reserve(kept.max(16));
        }
        texts.entry(text.clone()).or_default().clone()
    }

    fn index(&self, retriever: &Retriever, text: &str) -> anyhow::Result<DocumentIndex> {
        let index = DocumentIndex::new(text);
        if retriever.embedder_fingerprint().is_none() {
            return Ok(index);
        }
        let digest = |passage| Sha256::digest(index.passage_text(text, passage)).into();
        let digests: Vec<[u8; 32]> = (0..index.passage_count()).map(digest).collect();
        let mut vectors: Vec<_> = {
            let kept = lock(&self.vectors);
            digests.iter().map(|digest| kept.get(digest).cloned()).collect()
        };
        for run in missing_runs(&vectors) {
            let made = retriever.embed(text, &index, run.clone())?;
            let mut kept = lock(&self.vectors);
            if kept.len() >= KEPT_VECTORS {
                kept.clear();
            }
            for (vector, passage) in made.chunks(made.len() / run.len()).zip(run) {
                kept.insert(digests[passage], vector.to_vec());
                vectors[passage] = Some(vector.to_vec());
            }
        }
        Ok(index.with_vectors(vectors.into_iter().flatten().collect::<Vec<_>>().concat()))
    }
}

fn missing_runs<T>(items: &[Option<T>]) -> Vec<Range<usize>> {
    let missing: Vec<usize> = (0..items.len()).filter(|&at| items[at].is_none()).collect();
    missing.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn document(text: &str) -> [SampleDocument; 1] {
        [SampleDocument { title: None, text: text.into() }]
    }

    #[test]
    fn a_text_is_indexed_once_and_forgotten_with_its_last_sample() {
        let (indexer, retriever, held) = (Indexer::default(), Retriever::default(), document("Rent is due."));
        let index = |documents: &[SampleDocument]| indexer.indexes(&retriever, documents).unwrap().remove(0).unwrap();
        let (first, passing) = (index(&held), Arc::downgrade(&index(&document("It rained."))));
        (0..200).for_each(|number| drop(index(&document(&format!("Shed {number}.")))));
        assert!(Arc::ptr_eq(&first, &index(&document("Rent is due."))));
        assert!(passing.upgrade().is_none());
    }

    #[test]
    fn vectors_that_were_kept_rank_as_those_made_anew() {
        let embedder = ear_model::Embedder::load("../crates/model/tests/parity/fixtures/bert_embedder").unwrap();
        let (indexer, retriever) = (Indexer::default(), Retriever::default().with_embedder(embedder).unwrap());
        let paragraph = |subject| format!("The {subject} is in the house. ").repeat(16);
        for (subjects, kept) in [(["rent", "dog", "key"], 3), (["key", "roof", "rent"], 4)] {
            let own = document(&subjects.map(paragraph).join("\n\n"));
            let documents = [ear_core::Document { title: None, text: &own[0].text }];
            let rank = |indexes| retriever.corpus(&documents, indexes).search(&documents, "The house?", 9).unwrap();
            let indexes = indexer.indexes(&retriever, &own).unwrap();
            let (found, anew) = (rank(&indexes).passages, rank(&[]).passages);
            assert_eq!((found.len(), lock(&indexer.vectors).len()), (3, kept));
            assert_eq!(found, anew);
        }
    }

    #[test]
    fn only_the_passages_without_a_vector_are_embedded() {
        assert_eq!(missing_runs(&[None, None, Some(()), None, Some(())]), [0..2, 3..4]);
    }
}
