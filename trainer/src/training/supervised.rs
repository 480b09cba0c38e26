//! A step of the supervised stage: the policy learns the four stages, and the judge is warmed up beside it.

use ear_model::Differentiable;
use serde_json::json;

use super::adam::schedule;
use super::judge::Judgement;
use super::prompted_sample::Purpose;
use super::{Metrics, State, Trainer, mean, metrics};

impl<B: Differentiable> Trainer<'_, B> {
    pub(super) fn supervised_step(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        let (recipe, step) = (self.recipe, state.progress.sft_steps);
        let (batch, left_out) = self.curriculum.draw(Purpose::Supervised, recipe.sft.batch, &mut state.progress)?;
        let bundles: Vec<Vec<_>> =
            batch.iter().map(|bundle| bundle.iter().flat_map(|one| &one.example).collect()).collect();
        let rate = recipe.sft.learning_rate * schedule(step, recipe.sft.steps);
        let [loss, norm] = self.imitate(&mut state.policy, &bundles, rate)?;

        let (mut judge_losses, all) = (Vec::new(), recipe.judge.warm_up_steps);
        if let Some(judge) = &mut state.judge {
            for own_step in step * all / recipe.sft.steps..(step + 1) * all / recipe.sft.steps {
                let (batch, _) = self.curriculum.draw(Purpose::Judging, recipe.judge.batch, &mut state.progress)?;
                let random = &mut state.progress.fork_random();
                let judgements: Vec<_> = batch
                    .iter()
                    .flatten()
                    .map(|prompted| Judgement::from_gold(prompted, recipe.rl.rollouts, recipe.rl.max_evidence, random))
                    .collect();
                let rate = recipe.judge.warm_up_learning_rate * schedule(own_step, all);
                judge_losses.push(self.teach_judge(judge, &judgements, rate)?);
            }
        }
        state.progress.sft_steps += 1;
        Ok(metrics(json!({
            "stage": "sft", "step": step + 1, "loss": loss, "gradient_norm": norm, "judge_loss": mean(judge_losses),
            "prompt_tokens": mean(batch.iter().flatten().map(|prompted| prompted.prompt_tokens() as f64)),
            "questions": bundles.iter().flatten().count(), "questions_left_out": left_out,
        })))
    }
}
