//! A picker as a judge. It gives each quote a chance of being evidence, and a set is worth the F1 that it then expects.

use ear_core::JudgePrompt;
use ear_retrieval::Retriever;

use crate::PipelineError;

/// That at which the built-in picker was trained to tell texts apart.
const TEMPERATURE: f32 = 2.5;

/// Of a set against the evidence among all the group's quotes.
pub struct ExpectedF1 {
    value: f32,
    /// Its derivative by each quote's logit.
    pub grads: Vec<f32>,
}

impl ExpectedF1 {
    /// One for each set shown. `logits` are the picker's, for the prompt's quotes. The best quote is taken to be
    /// evidence, since only the differences between logits mean the same for every question and picker.
    pub fn of_sets(prompt: &JudgePrompt, logits: &[f32]) -> Vec<Self> {
        let best = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(0);
        let chances: Vec<f32> = logits.iter().map(|logit| ((logit - logits[best]) / TEMPERATURE).exp()).collect();
        let of_set = |set: &Vec<usize>| {
            // A quote that a set repeats is evidence once, and costs each time.
            let found: f32 = (0..chances.len()).filter(|quote| set.contains(quote)).map(|quote| chances[quote]).sum();
            let both = (set.len() as f32 + chances.iter().sum::<f32>()).max(1.0);
            let value = 2.0 * found / both;
            let grad =
                |quote: usize| (2.0 * f32::from(set.contains(&quote)) - value) / both * chances[quote] / TEMPERATURE;
            let all: f32 = (0..chances.len()).map(grad).sum();
            let grads = (0..chances.len()).map(|quote| grad(quote) - if quote == best { all } else { 0.0 });
            Self { value, grads: grads.collect() }
        };
        prompt.sets().iter().map(of_set).collect()
    }

    /// From 1 to 5.
    pub fn score(&self) -> f32 {
        1.0 + 4.0 * self.value
    }
}

pub fn scores(picker: &Retriever, prompt: &JudgePrompt) -> Result<Vec<f32>, PipelineError> {
    let quotes: Vec<&str> = prompt.quotes().iter().map(String::as_str).collect();
    let logits: Option<Vec<f32>> = picker.pick(prompt.question(), &quotes)?.into_iter().collect();
    let logits = logits.ok_or_else(|| PipelineError::Judge("it was not trained for this language".into()))?;
    Ok(ExpectedF1::of_sets(prompt, &logits).iter().map(ExpectedF1::score).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a quote.
    fn prompt(sets: &[String]) -> JudgePrompt {
        JudgePrompt::new("?", &Vec::from_iter(sets.iter().map(|set| set.chars().map(String::from).collect())), 0)
    }

    #[test]
    fn a_set_gains_by_evidence_and_loses_by_padding_and_repeats() {
        let prompt = prompt(&["ab", "a", "abx", "aa", "x", ""].map(String::from));
        let logits = Vec::from_iter(prompt.quotes().iter().map(|quote| if quote == "x" { -99.0 } else { 3.0 }));
        let sets = ExpectedF1::of_sets(&prompt, &logits);
        let scores = prompt.set_of().iter().map(|&set| (10.0 * sets[set].score()).round());
        assert_eq!(Vec::from_iter(scores), [50.0, 37.0, 42.0, 30.0, 10.0, 10.0]);
        assert_eq!(ExpectedF1::of_sets(&self::prompt(&[String::new()]), &[])[0].score(), 1.0);
    }

    #[test]
    fn scores_are_from_1_to_5_and_the_derivatives_are_theirs() {
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sets = [(); 6].map(|()| (0..random.usize(..4)).map(|_| random.char('a'..='f')).collect());
            let (prompt, mut logits) = (prompt(&sets), [-9.0, -2.5, -1.0, 0.5, 2.0, 7.0]);
            random.shuffle(&mut logits);
            let logits = &logits[..prompt.quotes().len()];
            for (set, found) in ExpectedF1::of_sets(&prompt, logits).iter().enumerate() {
                assert!((1.0..=5.0).contains(&found.score()), "seed {seed}");
                for (quote, grad) in found.grads.iter().enumerate() {
                    let moved = |by: f32| {
                        let mut logits = logits.to_vec();
                        logits[quote] += by / 64.0;
                        ExpectedF1::of_sets(&prompt, &logits)[set].value
                    };
                    assert!(((moved(1.0) - moved(-1.0)) * 32.0 - grad).abs() < 1e-4, "seed {seed}");
                }
            }
        }
    }
}
