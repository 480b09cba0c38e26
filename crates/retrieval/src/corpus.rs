//! Searches some documents together.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ear_core::{Document, Span, under_title};

use crate::bm25::WordQuery;
use crate::fusion::{Signals, score_of};
use crate::index::DocumentIndex;
use crate::passages::has_data;
use crate::retriever::{RetrievalError, Retriever};

/// The passages that the picker reads.
const CANDIDATES: usize = 32;
/// The lowest place, from 0, of the passage that matches best in words. On a kind of document that they were not
/// trained on, both models can miss what any reader would look at first.
const WORD_MATCH_PLACE: usize = 3;
/// Passages that a search embeds itself, which takes some seconds on a CPU.
const EMBEDDED_AT_ONCE: usize = 256;
/// The same when no passage has any of the query's words, so that waiting is the only way to a result.
const EMBEDDED_AS_LAST_RESORT: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Ranking {
    /// Best first; empty when nothing matches.
    pub passages: Vec<RankedPassage>,
    /// For users.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankedPassage {
    pub span: Span,
    /// From 0 to 1.
    pub score: f32,
    /// Of the passage in its document.
    pub number: usize,
    /// What the score is made from.
    pub logit: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RankedSentence {
    pub span: Span,
    /// The sum of its own and its passage's.
    pub logit: f32,
}

/// The indexes of some documents. Every method takes those same documents.
pub struct Corpus {
    retriever: Retriever,
    members: Vec<Member>,
    is_ahead: bool,
}

struct Member {
    index: OnceLock<Arc<DocumentIndex>>,
    /// Those that a search made, where the index has none.
    vectors: OnceLock<Vec<u8>>,
}

struct Candidate {
    document: usize,
    number: usize,
    signals: Signals,
}

impl Corpus {
    pub(crate) fn new(retriever: Retriever, indexes: impl Iterator<Item = Option<Arc<DocumentIndex>>>) -> Self {
        let member = |index: Option<_>| Member {
            index: index.map_or_else(OnceLock::new, OnceLock::from),
            vectors: OnceLock::new(),
        };
        Self { retriever, members: indexes.map(member).collect(), is_ahead: false }
    }

    /// For searches that will be made again, by another corpus with the same index.
    #[must_use]
    pub fn searching_ahead(self) -> Self {
        Self { is_ahead: true, ..self }
    }

    /// The order of the passages does not depend on `limit`.
    pub fn search(&self, documents: &[Document], query: &str, limit: usize) -> Result<Ranking, RetrievalError> {
        let mut warnings = self.retriever.warnings.clone();
        let mut candidates = self.candidates(documents, query, &mut warnings)?;
        if !candidates.iter().any(|candidate| candidate.signals.matches()) {
            return Ok(Ranking { passages: Vec::new(), warnings });
        }
        keep_best(&mut candidates, limit.max(CANDIDATES));

        let count = candidates.len().min(CANDIDATES);
        let (picked, rest) = candidates.split_at_mut(count);
        let texts: Vec<_> = picked.iter().map(|candidate| self.text_to_pick(documents, candidate)).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        for (candidate, logit) in picked.iter_mut().zip(self.pick(documents, query, &texts)?) {
            candidate.signals.picker = logit;
        }
        picked.sort_by(|a, b| b.signals.logit().total_cmp(&a.signals.logit()));
        let raised = raise_best_word_match(picked);

        // What the picker has not read never scores above what it has.
        let mut logit = f32::INFINITY;
        let ranked = |(place, &Candidate { document, number, signals }): (usize, &Candidate)| {
            logit = logit.min(raised.filter(|_| place == WORD_MATCH_PLACE).unwrap_or(signals.logit()));
            let span = Span::new(document, self.index(documents, document).passage_range(number));
            RankedPassage { span, score: score_of(logit), number, logit }
        };
        Ok(Ranking { passages: picked.iter().chain(&*rest).enumerate().take(limit).map(ranked).collect(), warnings })
    }

    /// The sentences of `passages`, best first.
    pub fn rank_sentences(
        &self,
        documents: &[Document],
        query: &str,
        passages: &[RankedPassage],
    ) -> Result<Vec<RankedSentence>, RetrievalError> {
        let mut sentences: Vec<RankedSentence> = Vec::new();
        for passage in passages {
            let mut own = self.sentences(documents, passage.span);
            // A heading says where the answer is, and not what it is.
            let headings = own.last().map(|&last| self.headings(documents, last)).unwrap_or_default();
            own.retain(|&sentence| !headings.iter().any(|heading| heading.holds(sentence)));
            own.retain(|&sentence| sentences.iter().all(|other| other.span != sentence));
            sentences.extend(own.into_iter().map(|span| RankedSentence { span, logit: passage.logit }));
        }
        if sentences.len() > 1 {
            let titled = |&RankedSentence { span, .. }: &_| under_title(documents, span.document, span.text(documents));
            let texts: Vec<String> = sentences.iter().map(titled).collect();
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            let own = self.relevance(documents, query, &texts)?;
            sentences.iter_mut().zip(own).for_each(|(sentence, own)| sentence.logit += own);
            sentences.sort_by(|a, b| b.logit.total_cmp(&a.logit));
        }
        Ok(sentences)
    }

    /// The `limit` passages that match `query` best in words, of those that touch `among`, which are in order.
    pub fn search_by_words(&self, documents: &[Document], query: &str, among: &[Span], limit: usize) -> Vec<Span> {
        let indexes = self.indexes(documents);
        let spans = indexes.iter().enumerate().flat_map(|(document, index)| {
            (0..index.passage_count()).map(move |number| Span::new(document, index.passage_range(number)))
        });
        let is_among = |span: Span| {
            let first = among.partition_point(|own| (own.document, own.end) <= (span.document, span.start));
            among.get(first).is_some_and(|&own| span.within(own).is_some())
        };
        let matches = WordQuery::new(query, &indexes).match_passages(documents, &indexes).into_iter().zip(spans);
        let mut found: Vec<_> = matches.filter(|&(words, span)| words.has_word && is_among(span)).collect();
        found.sort_by(|a, b| b.0.score.total_cmp(&a.0.score));
        found.into_iter().take(limit).map(|(_, span)| span).collect()
    }

    /// The sentences that `span` touches.
    pub fn sentences(&self, documents: &[Document], span: Span) -> Vec<Span> {
        let sentences = self.index(documents, span.document).sentences(span.start..span.end);
        sentences.map(|sentence| Span::new(span.document, sentence)).collect()
    }

    /// What `passage` cannot be understood without, in the document's order, and last the passage itself.
    pub fn with_context(&self, documents: &[Document], passage: &RankedPassage) -> Vec<Span> {
        let parts = self.index(documents, passage.span.document).passage(passage.number).parts();
        parts.into_iter().map(|part| Span::new(passage.span.document, part)).collect()
    }

    /// The headings that `span` stands under, outermost first.
    pub fn headings(&self, documents: &[Document], span: Span) -> Vec<Span> {
        let index = self.index(documents, span.document);
        if index.passage_count() == 0 {
            return Vec::new();
        }
        let context = index.passage(index.passage_at(span.start)).context;
        let is_above = |heading: &Range<usize>| !heading.is_empty() && heading.end <= span.start;
        let headings = [context.heading, context.clause_heading].into_iter().filter(is_above);
        headings.map(|heading| Span::new(span.document, heading)).collect()
    }

    /// The caption and the header of the table that `span` begins in, as far as they stand before it.
    pub fn table_context(&self, documents: &[Document], span: Span) -> Vec<Span> {
        self.caption_and_header(documents, span).into_iter().flatten().collect()
    }

    /// That header, if `row` has figures and the header has names for them.
    pub fn column_names(&self, documents: &[Document], row: Span) -> Option<Span> {
        let [_, header] = self.caption_and_header(documents, row);
        header.filter(|header| has_data(row.text(documents)) && !header.text(documents).lines().any(has_data))
    }

    /// The passages that `span` touches, as the models read them.
    pub fn surroundings(&self, documents: &[Document], span: Span) -> Vec<String> {
        let (index, text) = (self.index(documents, span.document), documents[span.document].text);
        let touched = index.passage_at(span.start)..index.passage_at(span.end.saturating_sub(1)) + 1;
        touched.take(index.passage_count()).map(|passage| index.passage_text(text, passage)).collect()
    }

    /// A logit for how well each of `texts` matches `query`. Words count by comparison with the other texts.
    pub fn relevance(&self, documents: &[Document], query: &str, texts: &[&str]) -> Result<Vec<f32>, RetrievalError> {
        Ok(self.sentence_signals(documents, query, texts)?.iter().map(Signals::logit).collect())
    }

    fn caption_and_header(&self, documents: &[Document], span: Span) -> [Option<Span>; 2] {
        let index = self.index(documents, span.document);
        if index.passage_count() == 0 {
            return [None; 2];
        }
        let passage = index.passage(index.passage_at(span.start));
        let table = passage.table_at(documents[span.document].text, index.sentences(passage.range.clone()), span.start);
        let above = table.map(|part| part.start..part.end.min(span.start));
        above.map(|part| (!part.is_empty()).then(|| Span::new(span.document, part)))
    }

    fn index(&self, documents: &[Document], document: usize) -> &Arc<DocumentIndex> {
        self.members[document].index.get_or_init(|| Arc::new(DocumentIndex::new(documents[document].text)))
    }

    fn indexes(&self, documents: &[Document]) -> Vec<&DocumentIndex> {
        (0..documents.len()).map(|document| &**self.index(documents, document)).collect()
    }

    fn vectors(&self, documents: &[Document], document: usize) -> Option<&[u8]> {
        let index = self.index(documents, document);
        let is_whole = index.vectors.len() == index.passage_count() * self.retriever.bytes_per_vector()?;
        if is_whole { Some(&index.vectors) } else { self.members[document].vectors.get().map(Vec::as_slice) }
    }

    /// Every passage that has anything in common with the query.
    fn candidates(
        &self,
        documents: &[Document],
        query: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Candidate>, RetrievalError> {
        let indexes = self.indexes(documents);
        let words = WordQuery::new(query, &indexes).match_passages(documents, &indexes);
        let most = if words.iter().any(|found| found.has_word) { EMBEDDED_AT_ONCE } else { EMBEDDED_AS_LAST_RESORT };
        warnings.extend(self.embed_missing(documents, most)?);

        let (query_vector, mut words, mut candidates) = (self.retriever.embed_query(query)?, words.into_iter(), vec![]);
        for (document, index) in indexes.iter().enumerate() {
            let vectors = self.vectors(documents, document).unwrap_or_default();
            let mut similarities = self.retriever.similarities(&query_vector, vectors);
            for (number, words) in words.by_ref().take(index.passage_count()).enumerate() {
                let signals = Signals { words, similarity: similarities.next(), picker: None };
                if words.score > 0.0 || signals.similarity.is_some_and(|similarity| similarity > 0.0) {
                    candidates.push(Candidate { document, number, signals });
                }
            }
        }
        Ok(candidates)
    }

    /// Embeds the documents that have no vectors, unless they have over `most` passages; then it gives a warning.
    fn embed_missing(&self, documents: &[Document], most: usize) -> Result<Option<String>, RetrievalError> {
        if self.retriever.bytes_per_vector().is_none() {
            return Ok(None);
        }
        let missing: Vec<_> = (0..documents.len()).filter(|&own| self.vectors(documents, own).is_none()).collect();
        if missing.iter().map(|&own| self.index(documents, own).passage_count()).sum::<usize>() > most {
            let which = match missing[..] {
                [only] => format!("documents[{only}] is"),
                _ => format!("{} of the documents are", missing.len()),
            };
            return Ok(Some(format!(
                "The search went by words alone where {which} not indexed by meaning yet. A stored document is, \
                 once its `index` is `ready`."
            )));
        }
        for document in missing {
            let index = self.index(documents, document);
            let vectors = self.retriever.embed(documents[document].text, index, 0..index.passage_count())?;
            _ = self.members[document].vectors.set(vectors);
        }
        Ok(None)
    }

    /// The picker's logits for a search's passages.
    fn pick(&self, documents: &[Document], query: &str, texts: &[&str]) -> Result<Vec<Option<f32>>, RetrievalError> {
        let (kept, index) = (&self.retriever.kept_picks, self.index(documents, 0));
        if let Some(logits) = kept.get(index, query, texts) {
            return Ok(logits);
        }
        let logits = self.retriever.pick(query, texts)?;
        if self.is_ahead {
            kept.keep(index, query, texts, logits.clone());
        }
        Ok(logits)
    }

    fn text_to_pick(&self, documents: &[Document], &Candidate { document, number, .. }: &Candidate) -> String {
        let text = self.index(documents, document).passage_text(documents[document].text, number);
        under_title(documents, document, &text)
    }

    /// The embedder stands in where the picker cannot read.
    fn sentence_signals(
        &self,
        documents: &[Document],
        query: &str,
        texts: &[&str],
    ) -> Result<Vec<Signals>, RetrievalError> {
        let words = WordQuery::new(query, &self.indexes(documents)).match_texts(texts.iter().copied());
        let logits = self.retriever.pick(query, texts)?;
        let (query_vector, vectors) = match logits.contains(&None) {
            true => (self.retriever.embed_query(query)?, self.retriever.embed_texts(texts)?),
            false => Default::default(),
        };
        let mut similarities = self.retriever.similarities(&query_vector, &vectors);
        let signals = |(words, picker)| Signals { words, similarity: similarities.next(), picker };
        Ok(words.into_iter().zip(logits).map(signals).collect())
    }
}

/// Moves it up to its place among the `ranked`, if it is lower. It then takes the logit that stood there.
fn raise_best_word_match(ranked: &mut [Candidate]) -> Option<f32> {
    let matches = ranked.iter().map(|candidate| candidate.signals.words).enumerate().filter(|(_, own)| own.has_word);
    let (place, _) = matches.min_by(|(_, a), (_, b)| b.score.total_cmp(&a.score))?;
    let passed = ranked.get_mut(WORD_MATCH_PLACE..=place).filter(|passed| passed.len() > 1)?;
    let logit = passed[0].signals.logit();
    passed.rotate_right(1);
    Some(logit)
}

/// Best first; equal scores keep the documents' order.
fn keep_best(candidates: &mut Vec<Candidate>, count: usize) {
    let order = |a: &Candidate, b: &Candidate| {
        b.signals.logit().total_cmp(&a.signals.logit()).then((a.document, a.number).cmp(&(b.document, b.number)))
    };
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, order);
        candidates.truncate(count);
    }
    candidates.sort_unstable_by(order);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bm25::WordMatch;

    #[test]
    fn the_best_word_match_is_raised_to_fourth_and_never_lowered() {
        for (best, order) in [(5, [0, 1, 2, 5, 3, 4, 6]), (3, [0, 1, 2, 3, 4, 5, 6]), (0, [0, 1, 2, 3, 4, 5, 6])] {
            let candidate = |number| {
                let words = WordMatch { score: if number == best { 0.2 } else { 0.1 }, has_word: true, codes: 0.0 };
                let signals = Signals { words, similarity: Some(0.0), picker: Some(-2.0 * number as f32) };
                Candidate { document: 0, number, signals }
            };
            let mut ranked: [_; 7] = std::array::from_fn(candidate);
            assert_eq!(raise_best_word_match(&mut ranked), (best > 3).then(|| candidate(3).signals.logit()));
            assert_eq!(ranked.map(|candidate| candidate.number), order);
        }
    }
}
