//! One question's searches of its documents, whoever asks for them: the plan, or a reader in turns.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use ear_core::{Document, SearchCorpus, SearchHit, Span, one_line};
use ear_retrieval::{Corpus, RankedPassage, RetrievalError};

use crate::Question;

/// A reader in turns can list this many passages by repeating a search.
const LISTABLE: usize = 100;

pub struct Searches {
    pub corpus: Corpus,
    question: String,
    /// The same after the earlier questions, for a follow-up.
    with_earlier: Option<String>,
    /// Whether the question seemed to need those, once it has been searched for.
    leans_on_earlier: OnceLock<bool>,
    /// What the plan found, for the check of the answer.
    found: OnceLock<Vec<RankedPassage>>,
    /// By query. Samples, rollouts and a resumed reply all search for the same words again.
    rankings: Mutex<HashMap<String, Vec<RankedPassage>>>,
    warnings: Mutex<Vec<String>>,
}

impl Searches {
    pub fn new(corpus: Corpus, question: &Question) -> Self {
        Self {
            corpus,
            question: one_line(&question.text),
            with_earlier: question.with_earlier(),
            leans_on_earlier: OnceLock::new(),
            found: OnceLock::new(),
            rankings: Mutex::default(),
            warnings: Mutex::default(),
        }
    }

    /// The question's passages. It is searched for once, so the first `limit` holds.
    pub fn find(&self, documents: &[Document], limit: usize) -> Result<&[RankedPassage], RetrievalError> {
        if let Some(found) = self.found.get() {
            return Ok(found);
        }
        let found = self.find_both_ways(documents, limit)?;
        Ok(self.found.get_or_init(|| found))
    }

    /// A follow-up may stand alone or not, so the passages of both readings take turns.
    fn find_both_ways(&self, documents: &[Document], limit: usize) -> Result<Vec<RankedPassage>, RetrievalError> {
        let alone = self.rank(documents, &self.question, limit)?;
        let Some(with_earlier) = &self.with_earlier else { return Ok(alone) };
        let leans = *self.leans_on_earlier.get_or_init(|| alone.first().is_none_or(|best| best.logit < 0.0));
        let joined = self.rank(documents, with_earlier, limit)?;
        let both = if leans { [joined, alone] } else { [alone, joined] };
        let mut seen = HashSet::new();
        let in_turns = (0..limit).flat_map(|rank| both.iter().filter_map(move |ranked| ranked.get(rank)));
        Ok(in_turns.filter(|passage| seen.insert(passage.span)).copied().collect())
    }

    /// The words that [`Self::find`] went by first.
    pub fn query(&self) -> &str {
        self.with_earlier.as_ref().filter(|_| self.leans_on_earlier.get() != Some(&false)).unwrap_or(&self.question)
    }

    fn rank(&self, documents: &[Document], query: &str, limit: usize) -> Result<Vec<RankedPassage>, RetrievalError> {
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
        let wanted = if query == self.query() { query.to_owned() } else { format!("{} {query}", self.query()) };
        let mut hits: Vec<SearchHit> = Vec::new();
        for ranked in ranked {
            if hits.len() == limit {
                break;
            }
            let passage = self.widened(documents, ranked.span);
            let mut listed = passed.iter().chain(hits.iter().map(|hit| &hit.passage));
            if !listed.any(|other| other.holds(passage)) {
                let best = self.corpus.rank_sentences(documents, &wanted, &[ranked])?;
                hits.push(SearchHit { passage, sentence: best.first().map_or(passage, |best| best.span) });
            }
        }
        Ok(hits)
    }
}

impl SearchCorpus for Searches {
    fn question(&self) -> &str {
        self.query()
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
