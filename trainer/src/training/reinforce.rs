//! A step of reinforcement: sample groups, reward them, update the policy, and now and then the judge.

use ear_model::Differentiable;
use serde_json::{Value, json};

use super::groups::Group;
use super::prompted_sample::Purpose;
use super::{Adam, Metrics, State, Trainer, mean, metrics};
use crate::recipe::Algorithm;
use crate::trajectory::TrajectoryGroup;

impl<B: Differentiable> Trainer<'_, B> {
    /// Also gives one of its groups.
    pub(super) fn reinforcement_step(&mut self, state: &mut State) -> anyhow::Result<(Metrics, Option<Value>)> {
        let (recipe, mut line) = (self.recipe, Metrics::new());
        if state.progress.rl_steps == 0 {
            line.extend(self.begin_reinforcement(state)?);
        }
        let shown = if recipe.has_environment() {
            let groups = self.play(state, &mut line)?;
            self.learn_from_turns(state, groups, &mut line)?
        } else {
            let (batch, left_out) = self.curriculum.draw(Purpose::Rollout, recipe.rl.batch, &mut state.progress)?;
            let groups = self.roll_out(state, batch.into_iter().flatten().collect())?;
            line.insert("questions_left_out".into(), left_out.into());
            line.extend(self.describe(&groups)?);
            if recipe.credits_turns() {
                let episodes = groups.into_iter().map(|mut group| group.take_search_episodes());
                self.learn_from_turns(state, episodes.collect(), &mut line)?
            } else {
                self.learn_from_replies(state, groups, &mut line)?
            }
        };
        state.progress.rl_steps += 1;
        if recipe.rl.algorithm == Algorithm::Eapo {
            line.extend(self.evolve_judge(state)?);
        }
        let step = state.progress.sft_steps + state.progress.rl_steps;
        line.extend(metrics(json!({"stage": recipe.rl.algorithm, "step": step})));
        Ok((line, shown))
    }

    fn learn_from_replies(
        &mut self,
        state: &mut State,
        mut groups: Vec<Group>,
        line: &mut Metrics,
    ) -> anyhow::Result<Option<Value>> {
        let (rl, ranks) = (&self.recipe.rl, self.ranks);
        line.extend(self.reward(state, &mut groups)?);
        let mut credited: Vec<_> = groups.iter_mut().map(|group| group.take_rewarded_replies(rl)).collect();
        // The estimators of whole replies draw nothing.
        let estimator = self.recipe.estimator(state.progress.rl_steps);
        credited.iter_mut().try_for_each(|group| group.credit(estimator, 0))?;
        line.extend(self.update_policy(state, &credited)?);
        let rewards = || groups.iter().flat_map(|group| group.rewards.iter().flatten());
        line.extend(metrics(json!({
            "reward": ranks.mean(rewards().map(|reward| reward.total(rl)))?,
            "format_reward": ranks.mean(rewards().map(|reward| reward.format))?,
            "evidence_reward": ranks.mean(rewards().map(|reward| reward.evidence))?.filter(|_| rl.algorithm == Algorithm::Eapo),
            "outcome_reward": ranks.mean(rewards().map(|reward| reward.outcome))?,
            "rollouts_left_out": ranks.total(groups.len() * rl.rollouts - rewards().count())?,
        })));
        self.group_to_show(&credited, |own| groups[own].as_json(&credited[own]))
    }

    fn learn_from_turns(
        &mut self,
        state: &mut State,
        mut groups: Vec<TrajectoryGroup>,
        line: &mut Metrics,
    ) -> anyhow::Result<Option<Value>> {
        let (estimator, seed) = (self.recipe.estimator(state.progress.rl_steps), state.progress.fork_random().u64(..));
        groups.iter_mut().try_for_each(|group| group.credit(estimator, seed))?;
        line.extend(self.diagnose(&groups)?);
        line.extend(self.update_policy(state, &groups)?);
        self.group_to_show(&groups, |own| groups[own].as_json())
    }

    /// The first of all ranks' that teaches, or else the first.
    fn group_to_show(
        &self,
        groups: &[TrajectoryGroup],
        as_json: impl Fn(usize) -> Value,
    ) -> anyhow::Result<Option<Value>> {
        let order = |group: &TrajectoryGroup| group.number + if group.teaches() { 0 } else { self.recipe.rl.batch };
        let offered = groups.iter().map(order).zip(0..).min().map(|(order, own)| (order, as_json(own)));
        Ok(self.ranks.collect(offered.into_iter().collect())?.into_iter().next())
    }

    /// What replies are like, however they are rewarded.
    fn describe(&self, groups: &[Group]) -> anyhow::Result<Metrics> {
        let (ranks, checks) = (self.ranks, groups.iter().flat_map(|group| &group.checks));
        let with_gold = groups.iter().filter(|group| !group.prompted.sample.evidence.is_empty());
        Ok(metrics(json!({
            "evidence_recall": ranks.mean(with_gold.flat_map(|group| &group.checks).map(|checks| checks.overlap.recall))?,
            "verbatim_rate": ranks.mean(checks.flat_map(|own| &own.spans).map(|span| f64::from(span.is_some())))?,
            "prompt_tokens": ranks.mean(groups.iter().map(|group| group.prompted.prompt_tokens() as f64))?,
            "reply_tokens": ranks.mean(groups.iter().flat_map(|group| &group.replies).map(|reply| reply.tokens as f64))?,
        })))
    }

    fn begin_reinforcement(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        // The supervised stage's moments are of another loss.
        state.policy.adam = Adam::default();
        state.judge.iter_mut().for_each(|judge| judge.adam = Adam::default());
        state.reference = (self.recipe.rl.kl > 0.0).then(|| state.policy.parameters.clone());
        self.check_judge(state)
    }

    fn evolve_judge(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        let (settings, progress, mut line) = (&self.recipe.judge, &mut state.progress, Metrics::new());
        let is_due = progress.rl_steps.is_multiple_of(settings.every) && !progress.judgements.is_empty();
        if let Some(judge) = state.judge.as_mut().filter(|_| is_due) {
            let mut judgements = std::mem::take(&mut progress.judgements);
            progress.fork_random().shuffle(&mut judgements);
            let losses =
                judgements.chunks(settings.batch).map(|batch| self.teach_judge(judge, batch, settings.learning_rate));
            let loss = mean(losses.collect::<anyhow::Result<Vec<_>>>()?);
            progress.judge_updates += 1;
            let accuracy = mean(self.judge_picks(Some(judge), &progress.eval_cases)?.into_iter().flatten());
            line = metrics(
                json!({"judge_loss": loss, "judge_groups": judgements.len(), "held_out_judge_accuracy": accuracy}),
            );
        }
        line.insert("judge_updates".into(), progress.judge_updates.into());
        Ok(line)
    }
}
