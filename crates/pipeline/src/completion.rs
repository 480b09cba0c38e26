//! Adds to an untrained model's quotes the sentences that it relies on but left out, and those that rival its own.

use ear_core::{Document, Reply, ReplyQuote, Span, findings};
use ear_retrieval::{RankedSentence, telling_terms};

use crate::AnswerPlan;
use crate::figures::{Figure, figures, holds_figure};

/// Left to itself, a model stops at the first sentence that will do. Where others match nearly as well as the best, that
/// is often not the one that matters.
const RIVAL_LOGITS: f32 = 5.0;
const MOST_RIVALS: usize = 3;
/// No rival takes the quotes beyond this, which is as much as a person will read for one answer.
const MOST_CHARACTERS: usize = 1000;
/// A finding's sentence is looked for in this many passages.
const PASSAGES: usize = 8;
/// A text states a finding without figures if it has this share of its words, and it takes this many to tell.
const SHARE_OF_WORDS: f32 = 0.66;
const LEAST_WORDS: usize = 2;

pub fn rivals(best: &[RankedSentence]) -> Vec<Span> {
    let near = best.iter().filter(|sentence| sentence.logit >= best[0].logit - RIVAL_LOGITS);
    near.take(MOST_RIVALS).map(|sentence| sentence.span).collect()
}

/// An [`ear_core::EvidenceCompletion`]. It keeps to the documents that the model quoted.
pub fn further_quotes(plan: &AnswerPlan, rivals: &[Span], documents: &[Document], reply: &Reply) -> Vec<Span> {
    let placed = |quote: &ReplyQuote| quote.claim(documents).1;
    let mut quotes: Vec<Span> = reply.quotes.iter().filter_map(placed).collect();
    let (own, is_quoted) = (quotes.len(), |span: &Span| quotes.iter().any(|quote| quote.document == span.document));
    let read: Vec<Span> = plan.prompt_plan.passages.iter().copied().filter(is_quoted).collect();
    let rivals: Vec<Span> = rivals.iter().copied().filter(is_quoted).collect();

    for finding in findings(&reply.analysis) {
        let with_context =
            quotes.iter().flat_map(|&quote| plan.table_context(documents, quote).into_iter().chain([quote]));
        let known: Vec<&str> = with_context.map(|part| part.text(documents)).chain([plan.searches.query()]).collect();
        quotes.extend(source_of(plan, documents, &read, finding, &known.join("\n")));
    }
    for rival in rivals {
        let characters: usize = quotes.iter().chain([&rival]).map(|quote| quote.text(documents).chars().count()).sum();
        if characters <= MOST_CHARACTERS && quotes.len() < MOST_RIVALS && !quotes.iter().any(|quote| quote.holds(rival))
        {
            quotes.push(rival);
        }
    }
    quotes.split_off(own)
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
