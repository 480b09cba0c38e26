//! A step of reinforcement: sample groups, reward them, update the policy, and now and then the judge.

use ear_model::Differentiable;
use serde_json::{Value, json};

use super::episodes::Played;
use super::groups::Group;
use super::judge::{Probe, picks_best};
use super::problem::{Problem, Purpose};
use super::update::Credited;
use super::{Adam, Metrics, State, Trainer, mean, metrics, reader};
use crate::recipe::{Algorithm, Source};

impl<B: Differentiable> Trainer<'_, B> {
    /// Also gives one of its groups.
    pub(super) fn reinforcement_step(&mut self, state: &mut State) -> anyhow::Result<(Metrics, Option<Value>)> {
        let (recipe, mut line) = (self.recipe, Metrics::new());
        if state.progress.rl_steps == 0 {
            line.extend(self.begin_reinforcement(state)?);
        }
        let shown = if recipe.has_environment() {
            let played = self.play(state, &mut line)?;
            self.learn_from_turns(state, &played, &mut line)?
        } else {
            let (problems, left_out) = self.curriculum.draw(Purpose::Rollout, recipe.rl.batch, &mut state.progress)?;
            let groups = self.roll_out(state, problems.into_iter().flatten().collect())?;
            line.insert("questions_left_out".into(), left_out.into());
            line.extend(self.describe(&groups)?);
            if recipe.credits_turns() {
                self.learn_from_turns(state, &groups.into_iter().map(reader::played).collect::<Vec<_>>(), &mut line)?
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
        let credited: Vec<_> = groups.iter().map(Group::credited).collect();
        line.extend(self.update_policy(state, &credited)?);
        let rewards = || groups.iter().flat_map(|group| group.rewards.iter().flatten());
        line.extend(metrics(json!({
            "reward": ranks.mean(rewards().map(|reward| reward.total(rl)))?,
            "format_reward": ranks.mean(rewards().map(|reward| reward.format))?,
            "evidence_reward": ranks.mean(rewards().map(|reward| reward.evidence))?.filter(|_| rl.algorithm == Algorithm::Eapo),
            "outcome_reward": ranks.mean(rewards().map(|reward| reward.outcome))?,
            "rollouts_left_out": ranks.total(groups.len() * rl.rollouts - rewards().count())?,
        })));
        self.group_to_show(&credited, |own| groups[own].as_json())
    }

    fn learn_from_turns(
        &mut self,
        state: &mut State,
        groups: &[Played],
        line: &mut Metrics,
    ) -> anyhow::Result<Option<Value>> {
        let (estimator, seed) = (self.recipe.estimator(state.progress.rl_steps), state.progress.fork_random().u64(..));
        let advantages: Vec<_> = groups.iter().map(|group| group.advantages(estimator, seed)).collect();
        line.extend(self.diagnose(groups, &advantages)?);
        let credited: Vec<_> = groups.iter().zip(&advantages).map(|(group, own)| group.credited(own)).collect();
        line.extend(self.update_policy(state, &credited)?);
        self.group_to_show(&credited, |own| groups[own].as_json(&advantages[own]))
    }

    /// The first of all ranks' that teaches, or else the first.
    fn group_to_show(&self, groups: &[Credited], as_json: impl Fn(usize) -> Value) -> anyhow::Result<Option<Value>> {
        let order = |group: &Credited| group.number + if group.teaches() { 0 } else { self.recipe.rl.batch };
        let offered = groups.iter().map(order).zip(0..).min().map(|(order, own)| (order, as_json(own)));
        Ok(self.ranks.collect(offered.into_iter().collect())?.into_iter().next())
    }

    /// What replies are like, however they are rewarded.
    fn describe(&self, groups: &[Group]) -> anyhow::Result<Metrics> {
        let (ranks, marks) = (self.ranks, groups.iter().flat_map(|group| &group.marks));
        let with_gold = groups.iter().filter(|group| !group.problem.sample.evidence.is_empty());
        Ok(metrics(json!({
            "evidence_recall": ranks.mean(with_gold.flat_map(|group| &group.marks).map(|marks| marks.overlap.recall))?,
            "verbatim_rate": ranks.mean(marks.flat_map(|own| &own.places).map(|place| f64::from(place.is_some())))?,
            "prompt_tokens": ranks.mean(groups.iter().map(|group| group.problem.reading.prompt.tokens.len() as f64))?,
            "reply_tokens": ranks.mean(groups.iter().flat_map(|group| &group.rollouts).map(|one| one.draft.tokens as f64))?,
        })))
    }

    fn begin_reinforcement(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        // The supervised stage's moments are of another loss.
        state.policy.adam = Adam::default();
        state.judge.iter_mut().for_each(|judge| judge.adam = Adam::default());
        state.reference = (self.recipe.rl.kl > 0.0).then(|| state.policy.parameters.clone());
        let wanted = self.recipe.validation.judge_groups;
        if wanted == 0 || self.recipe.rl.algorithm != Algorithm::Eapo || state.judge.is_none() {
            return Ok(Metrics::new());
        }
        let mut samples = self.curriculum.validation();
        samples.retain(|sample| !sample.evidence.is_empty());
        fastrand::Rng::with_seed(0).shuffle(&mut samples);
        let posed = samples.into_iter().filter_map(|sample| {
            Problem::pose(sample, &Source::default(), Purpose::Rollout, &self.recipe.rl, self.voice).ok()
        });
        let groups = self.roll_out(state, posed.take(wanted).collect())?;
        let probes =
            groups.into_iter().map(|group| (group.number, Probe { recalls: group.recalls(), case: group.case }));
        let probes = probes.filter(|(_, probe)| probe.recalls.iter().any(|&recall| recall != probe.recalls[0]));
        state.progress.probes = self.ranks.collect(probes.collect())?;
        let probes = &state.progress.probes;
        let accuracy = state.judge.as_ref().map(|judge| self.probe_judge(judge, probes)).transpose()?;
        let by_chance =
            mean(probes.iter().filter_map(|probe| picks_best(&vec![1.0.into(); probe.recalls.len()], &probe.recalls)));
        Ok(metrics(
            json!({"held_out_judge_accuracy": accuracy, "held_out_groups": probes.len(), "held_out_chance": by_chance}),
        ))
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
            let accuracy = self.probe_judge(judge, &progress.probes)?;
            line = metrics(
                json!({"judge_loss": loss, "judge_groups": judgements.len(), "held_out_judge_accuracy": accuracy}),
            );
        }
        line.insert("judge_updates".into(), progress.judge_updates.into());
        Ok(line)
    }
}
