//! Whether the judge can judge: how often it picks the best of the policy's own sets, beside rules that need no model.

use anyhow::ensure;
use ear_model::Differentiable;
use ear_retrieval::telling_terms;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::judge::JudgeInput;
use super::{Learner, Metrics, State, Trainer, mean, metrics};
use crate::recipe::{Algorithm, JudgeKind};

/// With fewer groups whose sets differ in worth, a good judge would often be refused.
const LEAST_GROUPS: usize = 16;

/// A held-out input, with each set's F1 against the gold evidence.
#[derive(Clone, Deserialize, Serialize)]
pub struct JudgeEvalCase {
    #[serde(rename = "case")]
    input: JudgeInput,
    #[serde(rename = "recalls")]
    f1s: Vec<f64>,
}

/// Whether the best-scored set has the highest F1, with ties shared out. None if all have the same.
pub fn picks_best(scores: impl Iterator<Item = f32>, f1s: &[f64]) -> Option<f64> {
    let scores: Vec<f32> = scores.collect();
    let (top, best) = (scores.iter().copied().fold(f32::MIN, f32::max), f1s.iter().copied().fold(0.0, f64::max));
    let picked = scores.iter().zip(f1s).filter(|&(&score, _)| score == top);
    mean(picked.map(|(_, &f1)| f64::from(u8::from(f1 == best)))).filter(|_| f1s.iter().any(|&f1| f1 < best))
}

impl JudgeEvalCase {
    /// [`picks_best`], for a rule that is given the question and a set.
    fn picked_by(&self, rule: fn(&str, &[String]) -> f32) -> Option<f64> {
        picks_best(self.input.sets.iter().map(|set| rule(&self.input.question, set)), &self.f1s)
    }
}

fn chance(_: &str, _: &[String]) -> f32 {
    0.0
}

fn length(_: &str, set: &[String]) -> f32 {
    set.iter().map(String::len).sum::<usize>() as f32
}

/// The Dice coefficient of the words that say something.
fn word_overlap(question: &str, set: &[String]) -> f32 {
    let (asked, quoted) = (telling_terms([question]), telling_terms(set.iter().map(String::as_str)));
    2.0 * asked.intersection(&quoted).count() as f32 / (asked.len() + quoted.len()).max(1) as f32
}

/// The mean, and its standard error.
fn with_error(values: &[f64]) -> [f64; 2] {
    let centre = mean(values.iter().copied()).unwrap_or(0.0);
    let variance = mean(values.iter().map(|value| (value - centre).powi(2))).unwrap_or(0.0);
    [centre, (variance / (values.len().max(2) - 1) as f64).sqrt()]
}

impl<B: Differentiable> Trainer<'_, B> {
    /// Samples the held-out groups, and refuses a judge that does not lead chance on them by a standard error.
    pub(super) fn check_judge(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        let (recipe, wanted) = (self.recipe, self.recipe.validation.judge_groups);
        if wanted == 0 || recipe.rl.algorithm != Algorithm::Eapo || recipe.judge.kind == JudgeKind::Gold {
            return Ok(Metrics::new());
        }
        let groups = self.roll_out(state, self.curriculum.held_out(wanted)?)?.into_iter();
        let cases = groups.map(|group| (group.number, JudgeEvalCase { f1s: group.f1s(), input: group.input }));
        let cases = self.ranks.collect(cases.filter(|(_, case)| case.picked_by(chance).is_some()).collect())?;
        let picks = self.judge_picks(state.judge.as_ref(), &cases)?;
        let judged = || cases.iter().zip(&picks).filter_map(|(case, &pick)| Some((case, pick?)));
        let [by_chance, by_length, by_words] =
            [chance, length, word_overlap].map(|rule| mean(judged().filter_map(|(case, _)| case.picked_by(rule))));
        let leads: Vec<f64> = judged().filter_map(|(case, pick)| Some(pick - case.picked_by(chance)?)).collect();
        let (accuracy, [lead, error], count) = (mean(judged().map(|(_, pick)| pick)), with_error(&leads), leads.len());

        let [own, chance, length, words] =
            [accuracy, by_chance, by_length, by_words].map(|own| 100.0 * own.unwrap_or(0.0));
        let finding = format!(
            "the judge picks the best set in {own:.1}% of {count} groups (chance: {chance:.1}%, the longest set: \
            {length:.1}%, word overlap: {words:.1}%)"
        );
        ensure!(
            count < LEAST_GROUPS || lead > error,
            "{finding}, which is no better than chance. Go on by `start_from` with another `judge.base` or `judge.kind`, \
            or add --resume --set validation.judge_groups=0 to use it anyway"
        );
        if self.ranks.is_first() && count < LEAST_GROUPS {
            eprintln!(
                "warning: the judge is unchecked: that takes {LEAST_GROUPS} groups whose sets differ in their overlap \
                with marked evidence, and {count} did. Raise `validation.judge_groups`"
            );
        } else if self.ranks.is_first() {
            eprintln!("{finding}");
        }
        state.progress.eval_cases = cases;
        Ok(metrics(json!({
            "held_out_groups": count, "held_out_judge_accuracy": accuracy, "held_out_chance": by_chance,
            "held_out_longest": by_length, "held_out_word_overlap": by_words, "held_out_lead_error": error,
        })))
    }

    /// [`picks_best`] for each case, on every rank; None where a remote judge failed.
    pub(super) fn judge_picks(
        &mut self,
        judge: Option<&Learner>,
        cases: &[JudgeEvalCase],
    ) -> anyhow::Result<Vec<Option<f64>>> {
        let own = self.ranks.share(cases.iter().collect(), usize::MAX, |case| case.input.bytes());
        let scores = self.ask_judge(judge, &own.iter().map(|(_, case)| &case.input).collect::<Vec<_>>())?;
        let picks = own.iter().zip(scores).map(|(&(number, case), scores)| {
            (number, scores.and_then(|scores| picks_best(scores.iter().map(|own| own.mean), &case.f1s)))
        });
        self.ranks.collect(picks.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accuracy_counts_only_groups_with_a_choice_and_shares_ties() {
        assert_eq!(picks_best([5.0, 1.0].into_iter(), &[0.5, 0.5]), None);
        assert_eq!(picks_best([4.0, 4.0, 1.0].into_iter(), &[1.0, 0.5, 1.0]), Some(0.5));
        assert_eq!(picks_best([2.0, 3.0].into_iter(), &[1.0, 0.0]), Some(0.0));
    }

    #[test]
    fn each_rule_picks_by_its_own_measure() {
        let sets =
            [vec!["Rent is due monthly."], vec!["Rent is due monthly.", "Pets are not allowed."], vec![], vec![]];
        let sets = sets.map(|set| set.into_iter().map(String::from).collect()).into();
        let input = JudgeInput { question: "When is the rent due?".into(), sets, seed: 0 };
        let case = JudgeEvalCase { input, f1s: vec![1.0, 0.7, 0.0, 0.0] };
        assert_eq!([chance, length, word_overlap].map(|rule| case.picked_by(rule)), [0.25, 0.0, 1.0].map(Some));
    }
}
