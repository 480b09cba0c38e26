//! A claim's support, by logistic regressions that are fitted as `docs/measurements.md` says.

use super::self_check::SelfVerdict;

/// Models differ in how far their logits go, and beyond these their verdicts say no more.
const MOST_FOR_QUOTES: f32 = 12.0;
const MOST_FOR_ANSWER: f32 = 6.0;
const MOST_FOR_CLAIM: f32 = 12.0;
/// The right passage must not carry a wrong answer through.
const MOST_RELEVANCE: f32 = 4.0;

/// Of anyone's claim, from the log-odds of the checker and of the self-check.
pub fn claim_support(entailment: f32, self_verdict: Option<f32>) -> f32 {
    chance(match self_verdict {
        Some(verdict) => 0.1 + 0.13 * entailment + 0.4 * verdict.clamp(-MOST_FOR_CLAIM, MOST_FOR_CLAIM),
        None => 0.21 + 0.17 * entailment,
    })
}

/// What is known of an answer's claim. Its numbers but the lag are log-odds.
#[derive(Clone, Copy, Debug)]
pub struct Features {
    pub entailment: f32,
    /// Of the best quote, in long documents: those hold near misses for any question. In short ones, a poor match is as
    /// often a rewording, so it is weighed only for a trained model's quotes that have no word of the question.
    pub relevance: Option<f32>,
    /// How far the best passage that is quoted from scores below the best of all.
    pub lag: f32,
    /// Such a model has itself declined most questions that the text does not answer.
    pub was_shown_examples: bool,
    pub self_verdict: Option<SelfVerdict>,
    /// Code got its figure from quoted ones. The models cannot follow that, and so doubt right results.
    pub is_computed: bool,
    /// It has no word to hold against the quotes, and so fits any that are on the subject.
    pub is_yes_or_no: bool,
}

impl Features {
    pub fn support(self) -> f32 {
        let Self { entailment, relevance, lag, was_shown_examples, self_verdict, is_computed, is_yes_or_no } = self;
        chance(match self_verdict {
            Some(SelfVerdict { quotes_hold_it, answer_is_right }) => {
                let within = |log_odds: f32, most: f32| log_odds.clamp(-most, most);
                -1.96
                    + 0.22 * within(quotes_hold_it, MOST_FOR_QUOTES)
                    + 0.11 * within(answer_is_right, MOST_FOR_ANSWER)
                    + 0.18 * entailment
                    + 0.17 * within(relevance.unwrap_or(0.0), MOST_RELEVANCE)
                    + 1.45 * f32::from(is_computed)
                    - 0.75 * f32::from(is_yes_or_no)
            }
            None => {
                let bias = if was_shown_examples { 1.45 } else { 0.25 };
                bias + relevance.map_or(0.0, |relevance| 0.26 * relevance - 1.25) + 0.38 * entailment - 0.3 * lag
            }
        })
    }
}

fn chance(log_odds: f32) -> f32 {
    1.0 / (1.0 + (-log_odds).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn support([quotes_hold_it, answer_is_right]: [f32; 2], entailment: f32, relevance: f32) -> f32 {
        let self_verdict = Some(SelfVerdict { quotes_hold_it, answer_is_right });
        Features {
            entailment,
            relevance: Some(relevance),
            lag: 0.0,
            was_shown_examples: true,
            self_verdict,
            is_computed: false,
            is_yes_or_no: false,
        }
        .support()
    }

    #[test]
    fn no_one_feature_outweighs_the_others() {
        assert!(support([16.0, -6.0], -4.0, 30.0) < 0.5, "the right passage, and a wrong answer");
        assert!(support([30.0, 30.0], -4.0, -4.0) < 0.5, "a model that is sure of everything");
        assert!(support([12.0, 8.0], -4.0, 4.0) > 0.5, "a bare name, which entails nothing");
    }
}
