//! EAPO's three rewards.

use ear_core::{Document, Draft, Ending, Place, Verifier};
use ear_engine::RemoteJudge;

use crate::recipe::{Algorithm, Rl};
use crate::sample::Sample;
use crate::scoring::{self, Overlap};

/// What a rollout wrote, checked against its sample.
#[derive(Clone)]
pub struct Marks {
    /// It ended of itself, and nothing was cut. So a truncated rollout cannot look like a success.
    pub is_well_formed: bool,
    pub quotes: Vec<String>,
    /// Where each is in the documents, if it is.
    pub places: Vec<Option<Place>>,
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

impl Marks {
    pub fn new(
        sample: &Sample,
        (documents, verifier): (&[Document], &Verifier),
        draft: &Draft,
        judge: Option<&RemoteJudge>,
    ) -> Self {
        let (mut quotes, mut places) = (Vec::new(), Vec::new());
        for quote in &draft.quotes {
            let (text, claimed) = quote.claim(documents);
            places.push(verifier.verify(text, claimed).place);
            quotes.push(text.to_owned());
        }
        let is_well_formed = draft.cuts.is_empty() && draft.ending != Ending::Unfinished;
        let is_right = match (is_well_formed, sample.is_answerable(), draft.ending) {
            (true, false, ending) => Some(ending == Ending::NoEvidence),
            (true, true, Ending::Answered) if scoring::exact_match(&draft.answer, &sample.answers) => Some(true),
            (true, true, Ending::Answered) => judge.map_or(Some(false), |judge| {
                let verdict = judge.agrees(&sample.question, &sample.answers, &draft.answer);
                verdict.inspect_err(|error| eprintln!("warning: a rollout is left out: {error}")).ok()
            }),
            _ => Some(false),
        };
        let overlap = scoring::overlap(&places.iter().flatten().copied().collect::<Vec<_>>(), &sample.evidence);
        Self { is_well_formed, quotes, places, overlap, is_right }
    }

    pub fn verbatim(&self) -> usize {
        self.places.iter().flatten().count()
    }
}

impl Reward {
    pub fn total(&self, rl: &Rl) -> f64 {
        let evidence_weight = if rl.algorithm == Algorithm::Eapo { rl.evidence_weight } else { 0.0 };
        rl.format_weight * self.format + evidence_weight * self.evidence + rl.outcome_weight * self.outcome
    }
}

/// `scores` are the judge's, from 1 to 5, for the rollouts that it saw. None leaves a rollout out of its group.
pub fn rewards(group: &[Marks], scores: &[Option<u8>], is_answerable: bool) -> Vec<Option<Reward>> {
    let (lowest, highest) = (scores.iter().flatten().min(), scores.iter().flatten().max());
    let reward = |(marks, score): (&Marks, &Option<u8>)| {
        let outcome = f64::from(u8::from(marks.is_right?));
        let evidence =
            match (score, lowest.zip(highest)) {
                _ if !marks.is_well_formed => return Some(Reward::default()),
                _ if !is_answerable => outcome,
                (Some(score), Some((lowest, highest))) if marks.verbatim() == marks.quotes.len() => {
                    if lowest == highest { 0.5 } else { f64::from(score - lowest) / f64::from(highest - lowest) }
                }
                _ => 0.0,
            };
        Some(Reward { format: 1.0, evidence, outcome })
    };
    group.iter().zip(scores).map(reward).collect()
}

#[cfg(test)]
mod tests {
    use ear_core::DraftQuote;

    use super::*;

    fn marks(is_well_formed: bool, verbatim: usize, is_right: Option<bool>) -> Marks {
        let places = vec![(verbatim == 1).then_some(Place { document: 0, start: 0, end: 1 })];
        Marks { is_well_formed, quotes: vec!["a".into()], places, overlap: scoring::overlap(&[], &[]), is_right }
    }

    fn percent(rl: &Rl, group: &[Marks], scores: &[Option<u8>], is_answerable: bool) -> Vec<Option<i32>> {
        let rewards = rewards(group, scores, is_answerable).into_iter();
        rewards.map(|reward| Some((reward?.total(rl) * 100.0).round() as i32)).collect()
    }

    #[test]
    fn each_rule_of_the_reward_holds() {
        let (right, wrong, rl) = (marks(true, 1, Some(true)), marks(true, 1, Some(false)), Rl::default());
        let (false_quote, malformed, unjudged) =
            (marks(true, 0, Some(true)), marks(false, 1, Some(false)), marks(true, 1, None));
        let group = [right.clone(), wrong.clone(), wrong.clone(), false_quote, malformed, unjudged];
        let scores = [Some(5), Some(4), Some(3), Some(5), None, None];
        assert_eq!(percent(&rl, &group, &scores, true), [Some(100), Some(25), Some(10), Some(70), Some(0), None]);
        let grpo = Rl { algorithm: Algorithm::Grpo, ..Rl::default() };
        assert_eq!(percent(&grpo, &group, &scores, true)[..3], [Some(70), Some(10), Some(10)]);

        let pair = [right, wrong];
        assert_eq!(percent(&rl, &pair, &[Some(2), Some(2)], true), [Some(85), Some(25)]);
        assert_eq!(percent(&rl, &pair, &[None, None], false), [Some(100), Some(10)]);
    }

    #[test]
    fn a_right_answer_that_was_cut_is_no_success() {
        let documents = vec![crate::sample::Passage { title: None, text: "It is blue.".into() }];
        let (answers, evidence) = (vec!["blue".into()], Vec::new());
        let sample =
            Sample { id: "1".into(), question: "Colour?".into(), documents, answers, evidence, reasoning: None };
        let quotes = vec![DraftQuote::Typed("It is blue.".into()), DraftQuote::Typed("It is red.".into())];
        let mut draft = Draft { answer: "Blue.".into(), ending: Ending::Answered, quotes, ..Draft::default() };
        let sources = sample.sources();
        let mark = |draft: &Draft| Marks::new(&sample, (&sources, &Verifier::new(&sources)), draft, None);
        assert_eq!((mark(&draft).is_right, mark(&draft).verbatim()), (Some(true), 1));
        draft.cuts.push(ear_core::Cut::MaxEvidence);
        assert_eq!((mark(&draft).is_right, mark(&draft).is_well_formed), (Some(false), false));
    }
}
