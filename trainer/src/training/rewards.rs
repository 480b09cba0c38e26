//! EAPO's three rewards.

use ear_core::{Document, FinishReason, Reply, Span, Verifier};
use ear_pipeline::RemoteJudge;

use crate::recipe::{Algorithm, EvidenceScale, Rl};
use crate::sample::Sample;
use crate::scoring::{self, Overlap};

/// What a rollout wrote, checked against its sample.
#[derive(Clone)]
pub struct RolloutChecks {
    /// It ended of itself, and nothing was cut. So a truncated rollout cannot look like a success.
    pub is_well_formed: bool,
    pub quotes: Vec<String>,
    /// Where each is in the documents, if it is.
    pub spans: Vec<Option<Span>>,
    pub overlap: Overlap,
    /// None if the judge of outcomes failed.
    pub is_right: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reward {
    pub format: f64,
    pub evidence: f64,
    pub outcome: f64,
}

impl RolloutChecks {
    pub fn new(
        sample: &Sample,
        (documents, verifier): (&[Document], &Verifier),
        reply: &Reply,
        judge: Option<&RemoteJudge>,
    ) -> Self {
        let (mut quotes, mut spans) = (Vec::new(), Vec::new());
        for quote in &reply.quotes {
            let (text, claimed) = quote.claim(documents);
            spans.push(verifier.verify(text, claimed).span);
            quotes.push(text.to_owned());
        }
        let is_well_formed = reply.cuts.is_empty() && reply.finish_reason != FinishReason::Unfinished;
        let is_right = match (is_well_formed, sample.is_answerable(), reply.finish_reason) {
            (true, false, finish_reason) => Some(finish_reason == FinishReason::NoEvidence),
            (true, true, FinishReason::Answered) if scoring::exact_match(&reply.answer, &sample.answers) => Some(true),
            (true, true, FinishReason::Answered) => judge.map_or(Some(false), |judge| {
                let verdict = judge.agrees(&sample.question, &sample.answers, &reply.answer);
                verdict.inspect_err(|error| eprintln!("warning: a rollout is left out: {error}")).ok()
            }),
            _ => Some(false),
        };
        let found: Vec<_> = spans.iter().flatten().copied().collect();
        let overlap = scoring::overlap(&found, &sample.evidence_near(&found));
        Self { is_well_formed, quotes, spans, overlap, is_right }
    }

    /// A set with a false quote is not shown to the judge: it would shift the others' scores, and be learnt from.
    pub fn can_be_judged(&self) -> bool {
        self.is_well_formed && self.is_right.is_some() && !self.spans.contains(&None)
    }

    pub fn verbatim(&self) -> usize {
        self.spans.iter().flatten().count()
    }
}

impl Reward {
    pub fn total(&self, rl: &Rl) -> f64 {
        let evidence_weight = if rl.algorithm == Algorithm::Eapo { rl.evidence_weight } else { 0.0 };
        rl.format_weight * self.format + evidence_weight * self.evidence + rl.outcome_weight * self.outcome
    }
}

/// `scores` are the judge's, from 1 to 5, for the rollouts that it saw. None leaves a rollout out of its group.
pub fn rewards(
    group: &[RolloutChecks],
    scores: &[Option<u8>],
    is_answerable: bool,
    scale: EvidenceScale,
) -> Vec<Option<Reward>> {
    let ends = match scale {
        EvidenceScale::Absolute => Some((&1, &5)),
        EvidenceScale::MinMax => scores.iter().flatten().min().zip(scores.iter().flatten().max()),
    };
    let reward = |(checks, score): (&RolloutChecks, &Option<u8>)| {
        let outcome = f64::from(u8::from(checks.is_right?));
        let evidence = match (score, ends) {
            _ if !checks.is_well_formed => return Some(Reward::default()),
            _ if !is_answerable => outcome,
            (Some(score), Some((lowest, highest))) => {
                if lowest == highest {
                    0.5
                } else {
                    f64::from(score - lowest) / f64::from(highest - lowest)
                }
            }
            _ => 0.0,
        };
        Some(Reward { format: 1.0, evidence, outcome })
    };
    group.iter().zip(scores).map(reward).collect()
}

#[cfg(test)]
mod tests {
    use ear_core::ReplyQuote;

    use super::*;

    fn checks(is_well_formed: bool, verbatim: usize, is_right: Option<bool>) -> RolloutChecks {
        let spans = vec![(verbatim == 1).then_some(Span { document: 0, start: 0, end: 1 })];
        RolloutChecks { is_well_formed, quotes: vec!["a".into()], spans, overlap: scoring::overlap(&[], &[]), is_right }
    }

    fn percent(rl: &Rl, group: &[RolloutChecks], scores: &[Option<u8>], is_answerable: bool) -> Vec<Option<i32>> {
        let rewards = rewards(group, scores, is_answerable, rl.evidence_scale).into_iter();
        rewards.map(|reward| Some((reward?.total(rl) * 100.0 + 1e-6).round() as i32)).collect()
    }

    #[test]
    fn each_rule_of_the_reward_holds() {
        let (right, wrong, rl) = (checks(true, 1, Some(true)), checks(true, 1, Some(false)), Rl::default());
        let (false_quote, malformed, unjudged) =
            (checks(true, 0, Some(true)), checks(false, 1, Some(false)), checks(true, 1, None));
        let group = [right.clone(), wrong.clone(), wrong.clone(), false_quote, malformed, unjudged];
        let scores = [Some(5), Some(4), Some(3), None, None, None];
        assert_eq!(group.each_ref().map(RolloutChecks::can_be_judged), scores.map(|score| score.is_some()));
        assert_eq!(percent(&rl, &group, &scores, true), [Some(100), Some(33), Some(25), Some(70), Some(0), None]);
        let rl = Rl { evidence_scale: EvidenceScale::MinMax, ..rl };
        assert_eq!(percent(&rl, &group, &scores, true), [Some(100), Some(25), Some(10), Some(70), Some(0), None]);
        let grpo = Rl { algorithm: Algorithm::Grpo, ..Rl::default() };
        assert_eq!(percent(&grpo, &group, &scores, true)[..3], [Some(70), Some(10), Some(10)]);

        let pair = [right, wrong];
        assert_eq!(percent(&rl, &pair, &[Some(2), Some(2)], true), [Some(85), Some(25)]);
        assert_eq!(percent(&rl, &pair, &[None, None], false), [Some(100), Some(10)]);
    }

    #[test]
    fn a_right_answer_that_was_cut_is_no_success() {
        let documents = vec![crate::sample::SampleDocument { title: None, text: "It is blue.".into() }];
        let sample = Sample { documents, answers: vec!["blue".into()], ..Sample::default() };
        let quotes = vec![ReplyQuote::Typed("It is blue.".into()), ReplyQuote::Typed("It is red.".into())];
        let mut reply =
            Reply { answer: "Blue.".into(), finish_reason: FinishReason::Answered, quotes, ..Reply::default() };
        let sources = sample.sources();
        let mark = |reply: &Reply| RolloutChecks::new(&sample, (&sources, &Verifier::new(&sources)), reply, None);
        assert_eq!((mark(&reply).is_right, mark(&reply).verbatim()), (Some(true), 1));
        reply.cuts.push(ear_core::Cut::MaxEvidence);
        assert_eq!((mark(&reply).is_right, mark(&reply).is_well_formed), (Some(false), false));
    }
}
