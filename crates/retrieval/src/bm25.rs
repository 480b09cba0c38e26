//! Word search: BM25 over the passages of all the documents as one collection.

use ear_core::Document;

use crate::index::DocumentIndex;
use crate::terms::{Analyzer, Kind, Term};

/// Below BM25's usual values: in a text this short, that a word is there says more than how often.
const K1: f32 = 0.7;
const B: f32 = 0.4;
/// A code that more passages hold, such as a year, points to none of them.
const RARE_CODE_HOLDERS: usize = 4;

/// How a text matches the query's words.
#[derive(Clone, Copy, Debug, Default)]
pub struct WordMatch {
    /// From 0 to about 1.
    pub score: f32,
    /// Whether it has any term but a single character.
    pub has_word: bool,
    /// Its share of the query's rare codes, from 0 to 1.
    pub codes: f32,
}

struct QueryTerm {
    term: Term,
    kind: Kind,
    rarity: f32,
    /// Its share of the rare codes.
    code_share: f32,
}

/// A query's terms, each weighed by how few passages have it.
pub struct WordQuery(Vec<QueryTerm>);

impl WordQuery {
    pub fn new(query: &str, indexes: &[&DocumentIndex]) -> Self {
        let total = indexes.iter().map(|index| index.passage_count()).sum::<usize>() as f32;
        let mut terms = Analyzer::new().query_terms(query);
        // A query of one character has no better word.
        if terms.iter().all(|&(_, kind)| kind == Kind::Character) {
            terms.iter_mut().for_each(|(_, kind)| *kind = Kind::Word);
        }
        let weighed = |(term, kind)| {
            let held: usize = indexes.iter().map(|index| index.holders(term).len()).sum();
            let rarity = ((total - held as f32 + 0.5) / (held as f32 + 0.5)).ln_1p();
            let is_rare_code = kind == Kind::Code && (1..=RARE_CODE_HOLDERS).contains(&held);
            QueryTerm { term, kind, rarity, code_share: if is_rare_code { rarity } else { 0.0 } }
        };
        let mut terms: Vec<_> = terms.into_iter().map(weighed).collect();
        let all_codes = terms.iter().map(|term| term.code_share).sum::<f32>().max(f32::MIN_POSITIVE);
        terms.iter_mut().for_each(|term| term.code_share /= all_codes);
        Self(terms)
    }

    /// For every passage, in the documents' order.
    pub fn match_passages(&self, documents: &[Document], indexes: &[&DocumentIndex]) -> Vec<WordMatch> {
        let lengths = || indexes.iter().flat_map(|index| index.lengths());
        let mean_length = lengths().map(|&length| u64::from(length)).sum::<u64>() as f32 / lengths().count() as f32;
        let (mut matches, mut analyzer) = (Vec::new(), Analyzer::new());
        for (document, index) in documents.iter().zip(indexes) {
            // A title helps only to tell documents apart.
            let title = document.title.filter(|_| documents.len() > 1).unwrap_or_default();
            let first = matches.len();
            matches.resize(first + index.passage_count(), self.match_text(&mut analyzer, title));
            for term in &self.0 {
                for (passage, count) in index.holders(term.term) {
                    matches[first + passage].add(term, count, index.lengths()[passage] as f32 / mean_length);
                }
            }
        }
        self.scaled(matches)
    }

    /// For texts that are not indexed, such as sentences.
    pub fn match_texts<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Vec<WordMatch> {
        let mut analyzer = Analyzer::new();
        self.scaled(texts.map(|text| self.match_text(&mut analyzer, text)).collect())
    }

    fn match_text(&self, analyzer: &mut Analyzer, text: &str) -> WordMatch {
        let (mut terms, mut found) = (Vec::new(), WordMatch::default());
        analyzer.for_each_term(text, |term, _| terms.push(term));
        self.0.iter().filter(|term| terms.contains(&term.term)).for_each(|term| found.add(term, 1, 1.0));
        found
    }

    /// Against the best text alone, one stray word would look like a full match. Against a text with every term,
    /// no match of a long question would count. So the scale is between the two.
    fn scaled(&self, mut matches: Vec<WordMatch>) -> Vec<WordMatch> {
        let best = matches.iter().fold(f32::MIN_POSITIVE, |best, found| best.max(found.score));
        let full = self.0.iter().map(|term| term.rarity).sum::<f32>().max(best);
        let scale = best.sqrt() * full.sqrt();
        matches.iter_mut().for_each(|found| found.score /= scale);
        matches
    }
}

impl WordMatch {
    /// `length` is the text's, over the mean.
    fn add(&mut self, term: &QueryTerm, count: u32, length: f32) {
        let count = count as f32;
        self.score += term.rarity * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length));
        self.has_word |= term.kind != Kind::Character;
        self.codes = (self.codes + term.code_share).min(1.0);
    }
}
