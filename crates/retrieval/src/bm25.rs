//! Word search: BM25 over the passages of all the documents as one collection.

use ear_core::Document;

use crate::index::{DocumentIndex, Holders};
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
pub struct WordQuery<'a> {
    terms: Vec<QueryTerm>,
    /// For each document, of the terms that it has, by their positions. Finding them is most of a large search's work.
    holders: Vec<Vec<(usize, Holders<'a>)>>,
}

impl<'a> WordQuery<'a> {
    pub fn new(query: &str, indexes: &[&'a DocumentIndex]) -> Self {
        let total = indexes.iter().map(|index| index.passage_count()).sum::<usize>() as f32;
        let mut terms = Analyzer::new().query_terms(query);
        // A query of one character has no better word.
        if terms.iter().all(|&(_, kind)| kind == Kind::Character) {
            terms.iter_mut().for_each(|(_, kind)| *kind = Kind::Word);
        }
        let holders_in = |index: &&'a DocumentIndex| {
            let all = terms.iter().map(|&(term, _)| index.holders(term)).enumerate();
            all.filter(|(_, holders)| holders.iter().len() > 0).collect()
        };
        let (holders, mut held): (Vec<Vec<_>>, _) = (indexes.iter().map(holders_in).collect(), vec![0; terms.len()]);
        holders.iter().flatten().for_each(|&(at, holders): &(usize, Holders)| held[at] += holders.iter().len());
        let weighed = |((term, kind), held): (_, usize)| {
            let rarity = ((total - held as f32 + 0.5) / (held as f32 + 0.5)).ln_1p();
            let is_rare_code = kind == Kind::Code && (1..=RARE_CODE_HOLDERS).contains(&held);
            QueryTerm { term, kind, rarity, code_share: if is_rare_code { rarity } else { 0.0 } }
        };
        let mut terms: Vec<_> = terms.into_iter().zip(held).map(weighed).collect();
        let all_codes = terms.iter().map(|term| term.code_share).sum::<f32>().max(f32::MIN_POSITIVE);
        terms.iter_mut().for_each(|term| term.code_share /= all_codes);
        Self { terms, holders }
    }

    /// For every passage, in the documents' order. `indexes` are those that the query was made with.
    pub fn match_passages(&self, documents: &[Document], indexes: &[&DocumentIndex]) -> Vec<WordMatch> {
        let lengths = || indexes.iter().flat_map(|index| index.lengths());
        let mean_length = lengths().map(|&length| u64::from(length)).sum::<u64>() as f32 / lengths().count() as f32;
        let (mut matches, mut analyzer) = (Vec::new(), Analyzer::new());
        for ((document, index), holders) in documents.iter().zip(indexes).zip(&self.holders) {
            // A title helps only to tell documents apart.
            let title = document.title.filter(|_| documents.len() > 1).unwrap_or_default();
            let first = matches.len();
            matches.resize(first + index.passage_count(), self.match_text(&mut analyzer, title));
            for &(at, holders) in holders {
                for (passage, count) in holders.iter() {
                    matches[first + passage].add(&self.terms[at], count, index.lengths()[passage] as f32 / mean_length);
                }
            }
        }
        self.scaled(matches)
    }

    /// For texts that are not indexed, such as sentences.
    pub fn match_texts<'t>(&self, texts: impl Iterator<Item = &'t str>) -> Vec<WordMatch> {
        let mut analyzer = Analyzer::new();
        self.scaled(texts.map(|text| self.match_text(&mut analyzer, text)).collect())
    }

    fn match_text(&self, analyzer: &mut Analyzer, text: &str) -> WordMatch {
        let (mut terms, mut found) = (Vec::new(), WordMatch::default());
        analyzer.for_each_term(text, |term, _| terms.push(term));
        self.terms.iter().filter(|term| terms.contains(&term.term)).for_each(|term| found.add(term, 1, 1.0));
        found
    }

    /// Against the best text alone, one stray word would look like a full match. Against a text with every term,
    /// no match of a long question would count. So the scale is between the two.
    fn scaled(&self, mut matches: Vec<WordMatch>) -> Vec<WordMatch> {
        let best = matches.iter().fold(f32::MIN_POSITIVE, |best, found| best.max(found.score));
        let full = self.terms.iter().map(|term| term.rarity).sum::<f32>().max(best);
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
