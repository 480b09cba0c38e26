//! Puts one question to the model, and has the reply verified and graded.

use std::time::Instant;

use ear_core::{Ending, Match, Place, Status, Verifier};
use ear_engine::{EngineError, Model, Question, RemoteJudge};
use serde::Serialize;

use super::grading::{Attempt, Scores, meet};
use crate::sample::Sample;

/// Stands for an answer that was never reached, as an empty one says that the documents do not say.
const UNFINISHED: &str = "…";

pub struct Examiner<'a> {
    pub model: &'a Model,
    pub outcome_judge: Option<&'a RemoteJudge>,
}

/// A line of `--replies`.
#[derive(Serialize)]
pub struct Reply {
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
    pub place: Option<Place>,
}

impl Examiner<'_> {
    pub fn ask(&self, data: &str, sample: &Sample, question: &Question) -> Result<Reply, EngineError> {
        let documents = sample.sources();
        let tokens_total = documents.iter().map(|document| self.model.tokenizer.count(document.text)).sum();
        // A server has counted a stored document already.
        let start = Instant::now();
        let plan = self.model.plan(question, &documents, tokens_total)?;
        let written = self.model.write(&plan, &documents, "", &[], &mut ())?;

        let (draft, verifier) = (written.draft, Verifier::new(&documents));
        let (mut evidence, mut matches) = (Vec::new(), Vec::new());
        for (text, claimed) in draft.quotes.iter().map(|quote| quote.claim(&documents)) {
            let verdict = verifier.verify(text, claimed);
            let mut places = verdict.place.iter().chain(&verdict.also_at).copied();
            let place = places.find(|&place| sample.evidence.iter().any(|&gold| meet(place, gold))).or(verdict.place);
            let text = verdict.place.map_or(text, |place| place.text(&documents)).to_owned();
            evidence.push(Quote { text, verified: verdict.kind != Match::NotFound, place });
            matches.push(verdict.kind);
        }
        let seconds = start.elapsed().as_secs_f64();
        let is_unfinished = draft.answer.is_empty() && draft.ending != Ending::NoEvidence;
        let answer = if is_unfinished { UNFINISHED } else { &draft.answer };
        let verdict = self.outcome_judge.map(|judge| match sample.is_answerable() {
            true if !draft.answer.is_empty() => judge.agrees(&sample.question, &sample.answers, answer),
            true => Ok(false),
            false => Ok(draft.ending == Ending::NoEvidence),
        });
        let attempt = Attempt {
            draft: &draft,
            answer,
            quotes: &evidence,
            is_partly_read: plan.reading.tokens_read < tokens_total,
            seconds,
            judged: verdict.as_ref().map(|verdict| verdict.as_ref().ok().copied()),
        };
        Ok(Reply {
            scores: attempt.grade(sample),
            steps: draft.steps.iter().map(|step| sample.describe(step, &draft)).collect(),
            data: data.to_owned(),
            id: sample.id.clone(),
            question: sample.question.clone(),
            gold: sample.answers.clone(),
            status: match draft.status(&matches) {
                Status::Answered => "answered",
                Status::NoEvidence => "no_evidence",
                Status::Unverified => "unverified",
                Status::Incomplete => "incomplete",
            },
            answer: answer.to_owned(),
            analysis: draft.analysis,
            evidence,
            reasoning: draft.reasoning,
            completion_tokens: written.tokens,
            judge_failure: written.judge_failure.map(|error| error.to_string()),
            outcome_judge_failure: verdict.and_then(Result::err).map(|error| error.to_string()),
        })
    }
}
