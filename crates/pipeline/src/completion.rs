//! Adds to an untrained model's quotes the sentences that it relies on but left out, and those that rival its own.

use ear_core::{Document, Reply, SentenceFinder, Span, findings, without_leads};
use ear_retrieval::{RetrievalError, telling_terms};

use crate::AnswerPlan;
use crate::definitions::{surest_definition, terms};
use crate::expiry::Expiry;
use crate::figures::{Figure, figures, holds_figure};

/// Left to itself, a model stops at the first sentence that will do. Where others match nearly as well as the best, that
/// is often not the one that matters.
const RIVAL_LOGITS: f32 = 5.0;
/// No rival takes the quotes beyond these, which is as much as a person will read for one answer.
const MOST_QUOTES: usize = 5;
pub const MOST_CHARACTERS: usize = 1000;
/// Rivals, and a finding's sentence, are looked for in this many passages.
pub const PASSAGES: usize = 10;
/// A text states a finding without figures if it has this share of its words, and it takes this many to tell.
const SHARE_OF_WORDS: f32 = 0.66;
const LEAST_WORDS: usize = 2;

/// An [`ear_core::EvidenceCompletion`]. It keeps to the documents that the model quoted, if it quoted any.
pub fn further_quotes(plan: &AnswerPlan, finder: &SentenceFinder, documents: &[Document], reply: &Reply) -> Vec<Span> {
    let mut quotes: Vec<Span> = reply.places();
    let is_of = |quotes: &[Span], span: &Span| quotes.iter().any(|quote| quote.document == span.document);
    let (own, mut read) = (quotes.len(), plan.prompt_plan.passages.clone());
    read.retain(|passage| own == 0 || is_of(&quotes, passage));

    for finding in findings(&reply.analysis) {
        let with_context =
            quotes.iter().flat_map(|&quote| plan.table_context(documents, quote).into_iter().chain([quote]));
        let known: Vec<&str> = with_context.map(|part| part.text(documents)).chain([plan.searches.query()]).collect();
        let source = source_of(plan, documents, &read, finding, &known.join("\n"));
        quotes.extend(source.and_then(|source| finder.holding(source)));
    }
    for place in definitions_needed(plan, documents, &quotes, &reply.analysis) {
        if !quotes.iter().any(|quote| quote.holds(place)) {
            quotes.push(plan.searches.widened(documents, place));
        }
    }
    let failed = |error| plan.searches.warn(format!("No close match was added to the quotes, because {error}."));
    let rivals = rivals(plan, documents, &reply.analysis).map_err(failed).unwrap_or_default();
    for rival in rivals.into_iter().filter_map(|rival| finder.holding(rival)) {
        let characters: usize = quotes.iter().chain([&rival]).map(|quote| quote.text(documents).chars().count()).sum();
        let fits = characters <= MOST_CHARACTERS && quotes.len() < MOST_QUOTES;
        if quotes.is_empty() || (fits && is_of(&quotes, &rival) && !quotes.iter().any(|own| own.holds(rival))) {
            quotes.push(rival);
        }
    }
    quotes.split_off(own)
}

/// Where the quoted documents give the start that an end is counted from, and define a name that the analysis found in
/// place of a value. The search seldom finds these, as they have few of the question's words.
fn definitions_needed(plan: &AnswerPlan, documents: &[Document], quotes: &[Span], analysis: &str) -> Vec<Span> {
    if let Some(expiry) = Expiry::asked(&plan.question.text, documents, quotes) {
        return vec![expiry.place_of_start];
    }
    let unvalued = findings(analysis).filter(|finding| figures(finding).next().is_none());
    let defined = |term: &str| {
        let quote = quotes.iter().find(|quote| terms(quote.text(documents)).any(|own| own.as_str() == term))?;
        Some(Span::new(quote.document, surest_definition(documents[quote.document].text, term)?))
    };
    unvalued.flat_map(terms).filter_map(|term| defined(term.as_str())).collect()
}

/// The sentences that match best, by the mean of two logits. The analysis has the document's own words for what is
/// asked, and the question keeps a wrong analysis from leading astray.
fn rivals(plan: &AnswerPlan, documents: &[Document], analysis: &str) -> Result<Vec<Span>, RetrievalError> {
    let found = plan.searches.find(documents, PASSAGES)?;
    let rank = |query: &str| plan.searches.corpus.rank_sentences(documents, query, &found[..found.len().min(PASSAGES)]);
    let (mut ranked, analysis) = (rank(plan.searches.query())?, without_leads(analysis));
    for other in rank(&analysis)? {
        let same = ranked.iter_mut().filter(|own| own.span == other.span);
        same.for_each(|own| own.logit = own.logit.midpoint(other.logit));
    }
    ranked.sort_by(|a, b| b.logit.total_cmp(&a.logit));
    Ok(ranked.iter().filter(|own| own.logit >= ranked[0].logit - RIVAL_LOGITS).map(|own| own.span).collect())
}

/// The sentence of what was `read` that states `finding`, unless the `known` text does.
fn source_of(plan: &AnswerPlan, documents: &[Document], read: &[Span], finding: &str, known: &str) -> Option<Span> {
    let is_new = |figure: &Figure| !figure.is_small() && !holds_figure(known, *figure);
    let new_figures: Vec<Figure> = figures(finding).map(|(_, figure)| figure).filter(is_new).collect();
    let [found, asked] = [finding, plan.searches.query()].map(|text| telling_terms([text]));
    let words = &found - &asked;
    let states = |text: &str| match new_figures[..] {
        [] => (&telling_terms([text]) & &words).len() as f32 >= SHARE_OF_WORDS * words.len() as f32,
        _ => new_figures.iter().all(|&figure| holds_figure(text, figure)),
    };
    if (new_figures.is_empty() && words.len() < LEAST_WORDS) || states(known) {
        return None;
    }
    let corpus = &plan.searches.corpus;
    let passages = corpus.search_by_words(documents, finding, read, PASSAGES);
    let sentences = passages.into_iter().flat_map(|passage| corpus.sentences(documents, passage));
    let wanted = &found | &asked;
    let is_source = |span: &Span| read.iter().any(|own| own.holds(*span)) && states(span.text(documents));
    sentences.filter(is_source).min_by_key(|span| (&wanted - &telling_terms([span.text(documents)])).len())
}
