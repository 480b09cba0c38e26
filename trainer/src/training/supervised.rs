//! A step of the supervised stage: the policy learns the four stages, and the judge is warmed up beside it.

use ear_model::Differentiable;
use rayon::prelude::*;
use serde_json::json;

use super::adam::schedule;
use super::judge::Judgement;
use super::lessons::lesson;
use super::problem::Purpose;
use super::{Metrics, State, Trainer, mean, metrics};

impl<B: Differentiable> Trainer<'_, B> {
    pub(super) fn supervised_step(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        let (recipe, voice, step) = (self.recipe, self.voice, state.progress.sft_steps);
        let (problems, left_out) = self.curriculum.draw(Purpose::Lesson, recipe.sft.batch, &mut state.progress)?;
        let lessons: Vec<Vec<_>> =
            problems.par_iter().map(|bundle| bundle.iter().map(|problem| lesson(voice, problem)).collect()).collect();
        let bundles: Vec<Vec<_>> = lessons.iter().map(|bundle| bundle.iter().collect()).collect();
        let rate = recipe.sft.learning_rate * schedule(step, recipe.sft.steps);
        let [loss, norm] = self.imitate(&mut state.policy, &bundles, rate)?;

        let (mut judge_losses, all) = (Vec::new(), recipe.judge.warm_up_steps);
        if let Some(judge) = &mut state.judge {
            for own_step in step * all / recipe.sft.steps..(step + 1) * all / recipe.sft.steps {
                let (problems, _) = self.curriculum.draw(Purpose::Judging, recipe.judge.batch, &mut state.progress)?;
                let random = &mut state.progress.fork_random();
                let judgements: Vec<_> = problems
                    .iter()
                    .flatten()
                    .map(|problem| Judgement::from_gold(problem, recipe.rl.rollouts, random))
                    .collect();
                let rate = recipe.judge.warm_up_learning_rate * schedule(own_step, all);
                judge_losses.push(self.teach_judge(judge, &judgements, rate)?);
            }
        }
        state.progress.sft_steps += 1;
        Ok(metrics(json!({
            "stage": "sft", "step": step + 1, "loss": loss, "gradient_norm": norm, "judge_loss": mean(judge_losses),
            "prompt_tokens": mean(problems.iter().flatten().map(|problem| problem.reading.prompt.tokens.len() as f64)),
            "questions": bundles.iter().flatten().count(), "questions_left_out": left_out,
        })))
    }
}
