//! Checks a reply's answer against its own quotes and its question.

use ear_core::{Document, Reply, Span};
use ear_engine::Keep;
use ear_retrieval::{is_heading_among, telling_terms};
use serde_json::Value;

use super::calculations::{Calculation, calculations, counted};
use super::dates::{gives_no_date, gives_start_for_end};
use super::grounding::{
    asks_about_another, changes_subject, has_figures_of, has_names_of, only_echoes, only_names_term, says_nothing,
};
use super::regression::Features;
use super::self_check::{QuotedAnswer, SelfVerdict};
use super::{Checker, NEAREST, premise, surroundings};
use crate::answer_type::is_yes_or_no;
use crate::expiry::Expiry;
use crate::reading::PASSAGES_FOR_SENTENCES;
use crate::{AnswerPlan, AnswerType, Answerer, CacheScope, Observer, PipelineError, PromptPlan, Question, ReadingMode};

/// Documents of more tokens have their quotes' relevance weighed.
const LONG_TOKENS: usize = 1024;
/// A quote from no passage of the search lags by this much, and none by more.
const MOST_LAG: f32 = 6.0;
const MIN_SUPPORT: f32 = 0.5;
/// From this score of the best passage up, a model that found nothing may well have missed it.
const SCORE_TO_DOUBT_SILENCE: f32 = 0.2;
/// A claim is tried against all quotes together, and against this many of them alone.
const SINGLE_QUOTES: usize = 3;
const COUNTED: &str = "The date is not written in the quotes, but counted from the day after the start. If the first day \
                       counts too, the last day is one earlier.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Answered,
    Unsupported,
    /// The answer only says that the documents do not tell.
    NoEvidence,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub text: String,
    pub support: f32,
    /// Positions among the quotes.
    pub evidence: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct AnswerCheck {
    pub outcome: Outcome,
    /// That of the weakest claim. None without a checker, or an answer.
    pub support: Option<f32>,
    pub claims: Vec<Claim>,
    /// Null unless it is answered, and of a type.
    pub value: Value,
    pub calculations: Vec<Calculation>,
    /// The passages that match the question best, if it is unsupported.
    pub nearest: Vec<Span>,
}

impl Answerer {
    /// `quotes` are the places of all of the finished `reply`'s quotes.
    pub fn check(
        &self,
        plan: &AnswerPlan,
        documents: &[Document],
        reply: &Reply,
        quotes: &[Span],
        scope: CacheScope,
        observer: &dyn Observer,
    ) -> Result<AnswerCheck, PipelineError> {
        let (question, texts) = (&plan.question, quotes.iter().map(|quote| quote.text(documents)).collect::<Vec<_>>());
        let asked = question.with_earlier().unwrap_or_else(|| question.text.clone());
        let expiry = plan.expiry(documents, quotes).filter(|expiry| expiry.is_in(&reply.answer));
        let expiry = expiry.or_else(|| Expiry::implied(&reply.answer, documents, quotes));
        let calculations = match &expiry {
            Some(expiry) => vec![counted(expiry, quotes, question.is_chinese())],
            None => calculations(reply, &texts, &asked),
        };
        let value = question.answer_type.value_of(&reply.answer);
        let (mut outcome, mut claims) =
            (value.as_ref().map_or(Outcome::Unsupported, |_| Outcome::Answered), Vec::new());
        if let (Some(checker), Some(value)) = (&self.checker, &value) {
            let (said, source) = (question.answer_type.claims_of(&reply.answer, value), texts.join("\n"));
            if said.iter().all(|claim| says_nothing(claim, &source)) && value.is_null() {
                outcome = Outcome::NoEvidence;
            } else {
                let grounded = calculations.iter().filter(|own| own.is_grounded);
                let computed: String = grounded.map(|own| format!("\n{} = {}", own.expression, own.result)).collect();
                let restated = question.restated(self.planner.frames.has_examples(), &reply.analysis);
                let query = restated.as_deref().unwrap_or(plan.searches.query());
                let has_arithmetic = !computed.is_empty() && expiry.is_none();
                let case = Case {
                    answerer: self,
                    plan,
                    documents,
                    quotes,
                    asked: &asked,
                    query,
                    computed: &computed,
                    has_arithmetic,
                };
                claims = case.weigh(checker, case.self_verdict(&reply.answer, scope, observer)?, said)?;
            }
        }
        let support = claims.iter().map(|claim| claim.support).reduce(f32::min);
        if support.is_some_and(|support| support < question.min_support.unwrap_or(MIN_SUPPORT)) {
            outcome = Outcome::Unsupported;
        }
        if outcome == Outcome::Answered && expiry.is_some() {
            plan.searches.warn(COUNTED.into());
        }
        let nearest = if outcome == Outcome::Unsupported { nearest(plan, documents)? } else { Vec::new() };
        let value = value.filter(|_| outcome == Outcome::Answered).unwrap_or_default();
        Ok(AnswerCheck { outcome, support, claims, value, calculations, nearest })
    }

    /// For a reply that found nothing. That shows little where only a part was read and the search had a fair match,
    /// so it is then unsupported. None if it stands.
    pub fn doubt_silence(
        &self,
        plan: &AnswerPlan,
        documents: &[Document],
    ) -> Result<Option<AnswerCheck>, PipelineError> {
        let PromptPlan { mode, tokens_read, .. } = plan.prompt_plan;
        let is_checked = self.checker.is_some() && plan.question.min_support != Some(0.0);
        // What other questions add to its reading makes the model no surer.
        let has_read_all = tokens_read == plan.tokens_total && plan.question.shared_passages.is_empty();
        if !is_checked || mode != ReadingMode::Select || has_read_all {
            return Ok(None);
        }
        let found = plan.searches.find(documents, PASSAGES_FOR_SENTENCES)?;
        if found.iter().all(|passage| passage.score < SCORE_TO_DOUBT_SILENCE) {
            return Ok(None);
        }
        Ok(Some(AnswerCheck {
            outcome: Outcome::Unsupported,
            support: None,
            claims: Vec::new(),
            value: Value::Null,
            calculations: Vec::new(),
            nearest: nearest(plan, documents)?,
        }))
    }
}

fn nearest(plan: &AnswerPlan, documents: &[Document]) -> Result<Vec<Span>, PipelineError> {
    let found = plan.searches.find(documents, PASSAGES_FOR_SENTENCES)?;
    Ok(found.iter().take(NEAREST).map(|passage| passage.span).collect())
}

struct Case<'a> {
    answerer: &'a Answerer,
    plan: &'a AnswerPlan,
    documents: &'a [Document<'a>],
    quotes: &'a [Span],
    /// With the questions that it follows.
    asked: &'a str,
    /// What the models weigh the answer by. They doubt any answer to two questions in a row.
    query: &'a str,
    /// A line for each calculation that is grounded.
    computed: &'a str,
    /// A counted date is none: the models can follow it, and must be free to doubt that it is of the right thing.
    has_arithmetic: bool,
}

impl Case<'_> {
    fn self_verdict(
        &self,
        answer: &str,
        scope: CacheScope,
        observer: &dyn Observer,
    ) -> Result<Option<SelfVerdict>, PipelineError> {
        let Self { answerer, plan: AnswerPlan { searches, question, .. }, documents, quotes, computed, .. } = *self;
        let Some(self_check) = &answerer.self_check else { return Ok(None) };
        let quotes = premise(&searches.corpus, documents, quotes) + computed;
        let quoted = QuotedAnswer { question: self.query, quotes: &quotes, answer };
        let keep = if question.store { Keep::InMemory } else { Keep::Nowhere };
        Ok(self_check.of_answer(answerer.respondent(scope, keep, observer), quoted)?)
    }

    fn weigh(
        &self,
        checker: &Checker,
        self_verdict: Option<SelfVerdict>,
        claims: Vec<String>,
    ) -> Result<Vec<Claim>, PipelineError> {
        let Self {
            answerer,
            plan: AnswerPlan { searches, tokens_total, .. },
            documents,
            quotes,
            asked,
            query,
            computed,
            has_arithmetic,
        } = *self;
        let (corpus, lag) = (&searches.corpus, self.lag()?);
        let is_heading = |quote: Span| {
            // Whether a line is a heading depends on what follows it.
            let end = documents[quote.document].text.len().min(quote.end + 200);
            is_heading_among(documents, &corpus.sentences(documents, Span { end, ..quote }), quote)
        };
        let usable: Vec<usize> = (0..quotes.len()).filter(|&number| !is_heading(quotes[number])).collect();
        let text_of =
            |numbers: &[usize]| premise(corpus, documents, &numbers.iter().map(|&own| quotes[own]).collect::<Vec<_>>());
        let singles: Vec<String> = (0..quotes.len()).map(|number| text_of(&[number])).collect();
        let singles: Vec<&str> = singles.iter().map(String::as_str).collect();
        // A model that is shown examples is a larger one, and is trusted to bridge other words for the same thing.
        let was_shown_examples = answerer.planner.frames.has_examples();
        let shares_no_word = || telling_terms([asked]).is_disjoint(&telling_terms(singles.iter().copied()));
        let fits = (*tokens_total > LONG_TOKENS || (!was_shown_examples && shares_no_word()))
            .then(|| corpus.relevance(documents, query, &singles));
        let relevance = fits.transpose()?.and_then(|fits| fits.into_iter().reduce(f32::max));

        let all: Vec<usize> = (0..quotes.len()).collect();
        let given = format!("{}\n{asked}", text_of(&all));
        let figures_from = format!("{given}{computed}");
        let names_from = format!("{}\n{figures_from}", surroundings(corpus, documents, quotes));

        let is_of_another_document = asks_about_another(&self.plan.question.text, documents, quotes);
        let is_yes_or_no = matches!(&claims[..], [only] if is_yes_or_no(only));
        let lacks_date = self.plan.question.answer_type == AnswerType::Text
            && gives_no_date(&claims.join(" "), &self.plan.question.text);

        let weigh = |text: String| {
            let mut sets = vec![all.clone()];
            if quotes.len() > 1 {
                let mut best = usable.clone();
                if best.len() > SINGLE_QUOTES {
                    let fit = corpus.relevance(documents, &text, &singles)?;
                    best.sort_by(|&a, &b| fit[b].total_cmp(&fit[a]));
                }
                sets.extend(best.into_iter().take(SINGLE_QUOTES).map(|number| vec![number]));
            }
            let hypothesis = format!("{query} {text}");
            let premises: Vec<String> = sets.iter().map(|set| text_of(set) + computed).collect();
            let pairs: Vec<_> = premises.iter().map(|premise| [premise.as_str(), &hypothesis]).collect();
            let scored = checker.model.log_odds(&pairs)?.into_iter().zip(sets);
            let (entailment, evidence) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
            let (has_figures, has_names) = (has_figures_of(&text, &figures_from), has_names_of(&text, &names_from));
            let (has_prose, is_echo) = (!usable.is_empty(), self.is_echo(&text));
            let is_astray = is_of_another_document
                || lacks_date
                || gives_start_for_end(&text, query, &singles)
                || (!was_shown_examples && changes_subject(&text, asked, &singles));
            let is_computed = has_arithmetic && !has_figures_of(&text, &given);
            let features =
                Features { entailment, relevance, lag, was_shown_examples, self_verdict, is_computed, is_yes_or_no };
            tracing::debug!(?features, has_figures, has_names, has_prose, is_astray, is_echo, "answer's claim weighed");
            let is_grounded = has_figures && has_names && has_prose && !is_astray && !is_echo;
            let support = if is_grounded { features.support() } else { 0.0 };
            Ok(Claim { text, support, evidence })
        };
        claims.into_iter().map(weigh).collect()
    }

    /// A choice is the asker's own words, and a list may well be one of defined terms.
    fn is_echo(&self, claim: &str) -> bool {
        let Question { text, answer_type, .. } = &self.plan.question;
        match answer_type {
            AnswerType::Choices(_) => false,
            AnswerType::Text => only_echoes(claim, text) || only_names_term(claim, text),
            _ => only_echoes(claim, text),
        }
    }

    fn lag(&self) -> Result<f32, PipelineError> {
        let found = self.plan.searches.find(self.documents, PASSAGES_FOR_SENTENCES)?;
        let best = found.iter().map(|passage| passage.logit).fold(f32::MIN, f32::max);
        let quoted =
            found.iter().filter(|passage| self.quotes.iter().any(|quote| quote.within(passage.span).is_some()));
        Ok(quoted.map(|passage| best - passage.logit).fold(if found.is_empty() { 0.0 } else { MOST_LAG }, f32::min))
    }
}
