//! One question's searches of its documents, whoever asks for them: the plan, or a reader in turns.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ear_core::{Document, SearchCorpus, SearchHit, Span, one_line};
use ear_retrieval::{Corpus, RankedPassage, RetrievalError};

/// A reader in turns can list this many passages by repeating a search.
const LISTABLE: usize = 100;

pub struct Searches {
    pub corpus: Corpus,
    question: String,
    /// By query. Samples, rollouts and a resumed reply all search for the same words again.
    rankings: Mutex<HashMap<String, Vec<RankedPassage>>>,
    warnings: Mutex<Vec<String>>,
}

impl Searches {
    pub fn new(corpus: Corpus, question: &str) -> Self {
        Self { corpus, question: one_line(question), rankings: Mutex::default(), warnings: Mutex::default() }
    }

    pub fn rank(
        &self,
        documents: &[Document],
        query: &str,
        limit: usize,
    ) -> Result<Vec<RankedPassage>, RetrievalError> {
        let ranking = self.corpus.search(documents, query, limit)?;
        ranking.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(ranking.passages)
    }

    pub fn warn(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.warnings).clone()
    }

    /// `span`, grown to whole sentences.
    pub fn widened(&self, documents: &[Document], span: Span) -> Span {
        let sentences = self.corpus.sentences(documents, span);
        sentences.first().zip(sentences.last()).map_or(span, |(&first, last)| Span { end: last.end, ..first })
    }

    fn hits(
        &self,
        documents: &[Document],
        query: &str,
        passed: &[Span],
        limit: usize,
    ) -> Result<Vec<SearchHit>, RetrievalError> {
        let known = lock(&self.rankings).get(query).cloned();
        let ranked = known.map_or_else(|| self.rank(documents, query, LISTABLE), Ok)?;
        lock(&self.rankings).insert(query.to_owned(), ranked.clone());
        // The question helps to pick each passage's sentence.
        let wanted = if query == self.question { query.to_owned() } else { format!("{} {query}", self.question) };
        let mut hits: Vec<SearchHit> = Vec::new();
        for ranked in ranked {
            if hits.len() == limit {
                break;
            }
            let passage = self.widened(documents, ranked.span);
            let mut listed = passed.iter().chain(hits.iter().map(|hit| &hit.passage));
            if !listed.any(|other| other.holds(passage)) {
                let best = self.corpus.rank_sentences(documents, &wanted, &[ranked])?;
                hits.push(SearchHit { passage, sentence: best.first().copied().unwrap_or(passage) });
            }
        }
        Ok(hits)
    }
}

impl SearchCorpus for Searches {
    fn question(&self) -> &str {
        &self.question
    }

    fn search(&self, documents: &[Document], query: &str, passed: &[Span], limit: usize) -> Vec<SearchHit> {
        let failed = |error| self.warn(format!("A search listed nothing, because {error}."));
        self.hits(documents, query, passed, limit).map_err(failed).unwrap_or_default()
    }

    fn headings(&self, documents: &[Document], hit: SearchHit) -> Vec<Span> {
        self.corpus.headings(documents, hit.sentence)
    }

    fn sentences(&self, documents: &[Document], span: Span) -> Vec<Span> {
        self.corpus.sentences(documents, span)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
