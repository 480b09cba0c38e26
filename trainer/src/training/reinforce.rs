//! A step of EAPO or GRPO: sample groups, judge them, update the policy, and now and then the judge.

use ear_model::Differentiable;
use serde_json::{Value, json};

use super::curriculum::Purpose;
use super::groups::Group;
use super::judge::{Probe, picks_best};
use super::surrogate::{Sampled, term};
use super::{Adam, Metrics, State, Trainer, mean, metrics};
use crate::recipe::{Algorithm, Source};

impl<B: Differentiable> Trainer<'_, B> {
    pub(super) fn reinforcement_step(&mut self, state: &mut State) -> anyhow::Result<(Metrics, Option<Value>)> {
        let (rl, ranks, mut line) = (&self.recipe.rl, self.ranks, Metrics::new());
        if state.progress.rl_steps == 0 {
            line.extend(self.begin_reinforcement(state)?);
        }
        let (problems, left_out) = self.curriculum.draw(Purpose::Rollout, rl.batch, &mut state.progress)?;
        let mut groups = self.roll_out(state, problems.into_iter().flatten().collect())?;
        line.extend(self.reward(state, &mut groups)?);
        line.extend(self.update_policy(state, &groups)?);
        state.progress.rl_steps += 1;
        if rl.algorithm == Algorithm::Eapo {
            line.extend(self.evolve_judge(state)?);
        }

        let (marks, rewards) = (
            || groups.iter().flat_map(|group| &group.marks),
            || groups.iter().flat_map(|group| group.rewards.iter().flatten()),
        );
        let with_gold = groups.iter().filter(|group| !group.problem.sample.evidence.is_empty());
        line.extend(metrics(json!({
            "stage": rl.algorithm, "step": state.progress.sft_steps + state.progress.rl_steps,
            "reward": ranks.mean(rewards().map(|reward| reward.total(rl)))?,
            "format_reward": ranks.mean(rewards().map(|reward| reward.format))?,
            "evidence_reward": ranks.mean(rewards().map(|reward| reward.evidence))?.filter(|_| rl.algorithm == Algorithm::Eapo),
            "outcome_reward": ranks.mean(rewards().map(|reward| reward.outcome))?,
            "evidence_recall": ranks.mean(with_gold.flat_map(|group| &group.marks).map(|marks| marks.overlap.recall))?,
            "verbatim_rate": ranks.mean(marks().flat_map(|own| (0..own.quotes.len()).map(|quote| f64::from(u8::from(quote < own.verbatim)))))?,
            "prompt_tokens": ranks.mean(groups.iter().map(|group| group.problem.reading.prompt.tokens.len() as f64))?,
            "reply_tokens": ranks.mean(groups.iter().flat_map(|group| &group.rollouts).map(|one| one.draft.tokens as f64))?,
            "rollouts_left_out": ranks.total(marks().count() - rewards().count())?, "questions_left_out": left_out,
        })));
        // The first group that teaches, or else the first.
        let order = |group: &&Group| group.number + if group.teaches() { 0 } else { rl.batch };
        let offered = groups.iter().min_by_key(order).map(|group| (order(&group), group.as_json()));
        Ok((line, ranks.collect(offered.into_iter().collect())?.into_iter().next()))
    }

    fn begin_reinforcement(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        // The supervised stage's moments are of another loss.
        state.policy.adam = Adam::default();
        state.judge.iter_mut().for_each(|judge| judge.adam = Adam::default());
        state.reference = (self.recipe.rl.kl > 0.0).then(|| state.policy.parameters.clone());
        let wanted = self.recipe.validation.judge_groups;
        if wanted == 0 || self.recipe.rl.algorithm == Algorithm::Grpo || state.judge.is_none() {
            return Ok(Metrics::new());
        }
        let mut samples = self.curriculum.validation();
        samples.retain(|sample| !sample.evidence.is_empty());
        fastrand::Rng::with_seed(0).shuffle(&mut samples);
        let posed = samples
            .into_iter()
            .filter_map(|sample| self.curriculum.pose(sample, &Source::default(), Purpose::Rollout).ok());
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

    /// The loss is the mean over all of a mini-batch's choices, however it is split among ranks and into passes.
    fn update_policy(&mut self, state: &mut State, groups: &[Group]) -> anyhow::Result<Metrics> {
        let (rl, ranks) = (&self.recipe.rl, self.ranks);
        let members = |group: &Group| {
            (0..group.rollouts.len()).filter(|&member| group.rewards[member].is_some()).collect::<Vec<_>>()
        };
        let (mut steps, mut gaps, mut clips) = (Vec::new(), Vec::new(), Vec::new());
        for mini_batch in 0..rl.batch.div_ceil(rl.mini_batch) {
            let own = || groups.iter().filter(|group| group.number / rl.mini_batch == mini_batch);
            let choices =
                own().flat_map(|group| members(group).into_iter().map(|member| group.rollouts[member].scores.len()));
            let share = (ranks.total(choices.sum())? as f32).recip();
            let used: Vec<_> = own().filter(|group| group.teaches()).map(|group| (group, members(group))).collect();
            if ranks.total(used.len())? == 0 {
                continue;
            }
            let bundles: Vec<Vec<_>> = used
                .iter()
                .map(|(group, members)| members.iter().map(|&member| &group.rollouts[member].sequence).collect())
                .collect();
            let mut references = Vec::new();
            if let Some(reference) = &state.reference {
                let model = self.base.model(reference)?;
                let mut scores = self.score(&model, &bundles, rl.temperature)?.into_iter();
                references =
                    bundles.iter().map(|bundle| scores.by_ref().take(bundle.len()).collect::<Vec<_>>()).collect();
            }
            let is_first = steps.is_empty();
            let mut part = |[bundle, sequence, choice]: [usize; 3], now: f32| {
                let (group, member) = (used[bundle].0, used[bundle].1[sequence]);
                let (advantage, then) = (group.advantages[member] as f32, group.rollouts[member].scores[choice]);
                let reference = references.get(bundle).map(|scores| scores[sequence][choice]);
                let term = term(rl, Sampled { advantage, then, reference }, now);
                // Later, the policy has moved as well.
                gaps.extend(is_first.then_some(f64::from((now - then).abs())));
                clips.push(f64::from(u8::from(term.is_clipped)));
                [term.loss * share, term.slope * share]
            };
            steps.push(self.descend(&mut state.policy, &bundles, [rl.learning_rate, rl.temperature], &mut part)?);
        }
        Ok(metrics(json!({
            "loss": mean(steps.iter().map(|step| step[0])).unwrap_or(0.0),
            "gradient_norm": mean(steps.iter().map(|step| step[1])),
            "sampler_gap": ranks.mean(gaps)?, "clipped_share": ranks.mean(clips)?,
            "groups_skipped": ranks.total(groups.iter().filter(|group| !group.teaches()).count())?,
        })))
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
