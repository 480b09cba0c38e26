//! Puts one question to the model, and has the reply verified and graded.

use std::time::Instant;

use ear_core::{FinishReason, Match, Span, Status, Verifier};
use ear_pipeline::{Answerer, CacheScope, Question, RemoteJudge};
use serde::Serialize;

use super::grading::{Attempt, Scores};
use crate::indexing::{Indexer, may_search};
use crate::sample::{Sample, meet};

/// Stands for an answer that was never reached, as an empty one says that the documents do not say.
const UNFINISHED: &str = "…";

pub struct Evaluator<'a> {
    pub answerer: &'a Answerer,
    pub indexer: Indexer,
    pub outcome_judge: Option<&'a RemoteJudge>,
}

/// A line of `--replies`.
#[derive(Serialize)]
pub struct GradedReply {
    data: String,
    pub id: String,
    question: String,
    gold: Vec<String>,
    status: &'static str,
    analysis: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<String>,
    evidence: Vec<Quote>,
    reasoning: String,
    pub answer: String,
    completion_tokens: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub judge_failure: Option<String>,
    pub outcome_judge_failure: Option<String>,
    pub scores: Scores,
}

#[derive(Serialize)]
pub struct Quote {
    /// The source's own characters; as typed when not found.
    pub text: String,
    pub verified: bool,
    /// Where it stands; on the gold evidence if any of its places is.
    #[serde(skip)]
    pub span: Option<Span>,
}

impl Evaluator<'_> {
    pub fn ask(&self, data: &str, sample: &Sample, question: &Question) -> anyhow::Result<GradedReply> {
        let (documents, Answerer { planner, prompting, .. }) = (sample.sources(), self.answerer);
        let tokens_total = self.indexer.tokens(&planner.tokenizer, &sample.documents);
        let indexes = match may_search(question, tokens_total, *prompting, planner.longest_request) {
            true => self.indexer.indexes(&planner.retriever, &sample.documents)?,
            false => Vec::new(),
        };
        // A server has counted and indexed a stored document already.
        let start = Instant::now();
        let plan = self.answerer.plan(question, &documents, &indexes, tokens_total)?;
        let generation = self.answerer.write(&plan, &documents, CacheScope::default(), &mut ())?;

        let (reply, verifier, gold) = (generation.reply, Verifier::new(&documents), sample.gold_spans());
        let is_gold = |&span: &Span| gold.iter().chain(&sample.evidence).any(|&gold| meet(span, gold));
        let (mut evidence, mut matches) = (Vec::new(), Vec::new());
        for (text, claimed) in reply.quotes.iter().map(|quote| quote.claim(&documents)) {
            let check = verifier.verify(text, claimed);
            let mut spans = check.span.iter().chain(&check.also_at).copied();
            let span = spans.find(is_gold).or(check.span);
            let text = check.span.map_or(text, |span| span.text(&documents)).to_owned();
            evidence.push(Quote { text, verified: check.kind != Match::NotFound, span });
            matches.push(check.kind);
        }
        let seconds = start.elapsed().as_secs_f64();
        let is_unfinished = reply.answer.is_empty() && reply.finish_reason != FinishReason::NoEvidence;
        let answer = if is_unfinished { UNFINISHED } else { &reply.answer };
        let verdict = self.outcome_judge.map(|judge| match sample.is_answerable() {
            true if !reply.answer.is_empty() => judge.agrees(&sample.question, &sample.answers, answer),
            true => Ok(false),
            false => Ok(reply.finish_reason == FinishReason::NoEvidence),
        });
        let attempt = Attempt {
            reply: &reply,
            answer,
            quotes: &evidence,
            is_partly_read: plan.prompt_plan.tokens_read < tokens_total,
            seconds,
            judged: verdict.as_ref().map(|verdict| verdict.as_ref().ok().copied()),
        };
        Ok(GradedReply {
            scores: attempt.grade(sample),
            steps: reply.steps.iter().map(|step| sample.describe(step, &reply)).collect(),
            data: data.to_owned(),
            id: sample.id.clone(),
            question: sample.question.clone(),
            gold: sample.answers.clone(),
            status: match reply.status(&matches) {
                Status::Answered => "answered",
                Status::NoEvidence => "no_evidence",
                Status::Unverified => "unverified",
                Status::Incomplete => "incomplete",
            },
            answer: answer.to_owned(),
            analysis: reply.analysis,
            evidence,
            reasoning: reply.reasoning,
            completion_tokens: generation.tokens,
            warnings: plan.warnings(),
            judge_failure: generation.judge_failure.map(|error| error.to_string()),
            outcome_judge_failure: verdict.and_then(Result::err).map(|error| error.to_string()),
        })
    }
}
