//! A step of EAPO or GRPO: sample groups, judge them, update the policy, and now and then the judge.

use anyhow::{Context, ensure};
use ear_core::Verifier;
use ear_model::Differentiable;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::curriculum::{Problem, Purpose};
use super::judge::{Case, Judgement, Probe, Verdict, gold_score, picks_best};
use super::rewards::{Marks, Reward, rewards};
use super::rollouts::{self, Rollout};
use super::surrogate::{Sampled, term};
use super::{Adam, Metrics, State, Trainer, advantages, mean, metrics, runs_within};
use crate::recipe::{Algorithm, JudgeKind, Source};

struct Group {
    problem: Problem,
    rollouts: Vec<Rollout>,
    marks: Vec<Marks>,
    /// The rollouts that the judge sees, and their evidence.
    judged: Vec<usize>,
    case: Case,
    /// Each rollout's score from the judge, and its reward unless it is left out.
    scores: Vec<Option<u8>>,
    rewards: Vec<Option<Reward>>,
    advantages: Vec<f64>,
}

impl Group {
    fn recalls(&self) -> Vec<f64> {
        self.judged.iter().map(|&member| self.marks[member].overlap.recall).collect()
    }

    fn as_json(&self) -> Value {
        let rollout = |member: usize| {
            let (draft, marks) = (&self.rollouts[member].draft, &self.marks[member]);
            json!({
                "analysis": draft.analysis, "quotes": marks.quotes, "reasoning": draft.reasoning, "answer": draft.answer,
                "verbatim": marks.verbatim, "well_formed": marks.is_well_formed, "right": marks.is_right,
                "judge": self.scores[member], "advantage": self.advantages[member],
            })
        };
        let (sample, rollouts): (_, Vec<_>) = (&self.problem.sample, (0..self.rollouts.len()).map(rollout).collect());
        json!({"id": sample.id, "question": sample.question, "answers": sample.answers, "rollouts": rollouts})
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    pub(super) fn reinforcement_step(&mut self, state: &mut State) -> anyhow::Result<(Metrics, Option<Value>)> {
        let (rl, mut line) = (&self.recipe.rl, Metrics::new());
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
            "reward": mean(rewards().map(|reward| reward.total(rl))),
            "format_reward": mean(rewards().map(|reward| reward.format)),
            "evidence_reward": mean(rewards().map(|reward| reward.evidence)).filter(|_| rl.algorithm == Algorithm::Eapo),
            "outcome_reward": mean(rewards().map(|reward| reward.outcome)),
            "evidence_recall": mean(with_gold.flat_map(|group| &group.marks).map(|marks| marks.overlap.recall)),
            "verbatim_rate": mean(marks().flat_map(|own| (0..own.quotes.len()).map(|quote| f64::from(u8::from(quote < own.verbatim))))),
            "prompt_tokens": mean(groups.iter().map(|group| group.problem.reading.prompt.tokens.len() as f64)),
            "reply_tokens": mean(groups.iter().flat_map(|group| &group.rollouts).map(|one| one.draft.tokens as f64)),
            "rollouts_left_out": marks().count() - rewards().count(), "questions_left_out": left_out,
        })));
        let shown = groups.iter().find(|group| group.advantages.iter().any(|&own| own != 0.0)).or(groups.first());
        Ok((line, shown.map(Group::as_json)))
    }

    fn begin_reinforcement(&mut self, state: &mut State) -> anyhow::Result<Metrics> {
        // The supervised stage's moments are of another loss.
        state.policy.adam = Adam::default();
        state.judge.iter_mut().for_each(|judge| judge.adam = Adam::default());
        state.reference = (self.recipe.rl.kl > 0.0).then(|| state.policy.parameters.clone());
        let wanted = self.recipe.validation.judge_groups;
        if wanted == 0 || state.judge.is_none() {
            return Ok(Metrics::new());
        }
        let mut samples = self.curriculum.validation();
        samples.retain(|sample| !sample.evidence.is_empty());
        fastrand::Rng::with_seed(0).shuffle(&mut samples);
        let posed = samples
            .into_iter()
            .filter_map(|sample| self.curriculum.pose(sample, &Source::default(), Purpose::Rollout).ok());
        let groups = self.roll_out(state, posed.take(wanted).collect())?;
        let probes = groups.into_iter().map(|group| Probe { recalls: group.recalls(), case: group.case });
        state.progress.probes =
            probes.filter(|probe| probe.recalls.iter().any(|&recall| recall != probe.recalls[0])).collect();
        let probes = &state.progress.probes;
        let accuracy = state.judge.as_ref().map(|judge| self.probe_judge(judge, probes)).transpose()?;
        let by_chance =
            mean(probes.iter().filter_map(|probe| picks_best(&vec![1.0.into(); probe.recalls.len()], &probe.recalls)));
        Ok(metrics(
            json!({"held_out_judge_accuracy": accuracy, "held_out_groups": probes.len(), "held_out_chance": by_chance}),
        ))
    }

    fn roll_out(&mut self, state: &mut State, problems: Vec<Problem>) -> anyhow::Result<Vec<Group>> {
        let (recipe, model, random) =
            (self.recipe, self.base.model(&state.policy.parameters)?, &mut state.progress.fork_random());
        let sizes = problems
            .iter()
            .map(|problem| problem.reading.prompt.tokens.len() + recipe.rl.rollouts * recipe.rl.max_tokens);
        let mut sampled = Vec::new();
        for wave in runs_within(sizes, recipe.memory.rollout_tokens) {
            sampled.extend(rollouts::sample(&model, self.voice, &recipe.rl, &problems[wave], random)?);
        }
        let (seeds, outcome_judge): (Vec<u64>, _) =
            (problems.iter().map(|_| random.u64(..)).collect(), self.outcome_judge.as_ref());
        let mark = |((problem, rollouts), seed): ((Problem, Vec<Rollout>), u64)| {
            let (sample, documents) = (&problem.sample, problem.sample.sources());
            let verifier = Verifier::new(&documents);
            let marks: Vec<_> = rollouts
                .iter()
                .map(|one| Marks::new(sample, (&documents, &verifier), &one.draft, outcome_judge))
                .collect();
            let is_judged = |&member: &usize| {
                sample.is_answerable() && marks[member].is_well_formed && marks[member].is_right.is_some()
            };
            let judged: Vec<_> = (0..marks.len()).filter(is_judged).collect();
            let sets = judged.iter().map(|&member| marks[member].quotes.clone()).collect();
            let (case, scores) = (Case { question: sample.question.clone(), sets, seed }, vec![None; marks.len()]);
            drop(verifier);
            Group { problem, rollouts, marks, judged, case, scores, rewards: Vec::new(), advantages: Vec::new() }
        };
        Ok(problems.into_par_iter().zip(sampled).zip(seeds).map(mark).collect())
    }

    /// The judge's scores for each group; None where a remote judge failed.
    fn judge(&mut self, state: &State, groups: &[&mut Group]) -> anyhow::Result<Vec<Option<Vec<Verdict>>>> {
        if let Some(remote) = &self.remote_judge {
            let ask = |group: &&mut Group| {
                let ballot = group.case.ballot();
                let scores =
                    remote.scores(&ballot).inspect_err(|error| eprintln!("warning: a group is left out: {error}"));
                scores.ok().map(|scores| ballot.set_of().iter().map(|&set| scores[set].into()).collect())
            };
            return Ok(groups.par_iter().map(ask).collect());
        }
        if self.recipe.judge.kind == JudgeKind::Gold {
            let by_gold = |group: &&mut Group| {
                ensure!(
                    !group.problem.sample.evidence.is_empty(),
                    "the judge is `gold`, and {} has no evidence",
                    group.problem.sample.id
                );
                Ok(Some(group.judged.iter().map(|&member| gold_score(&group.marks[member].overlap).into()).collect()))
            };
            return groups.iter().map(by_gold).collect();
        }
        let cases: Vec<_> = groups.iter().map(|group| &group.case).collect();
        Ok(self
            .ask_judge(state.judge.as_ref().context("the run has no judge")?, &cases)?
            .into_iter()
            .map(Some)
            .collect())
    }

    fn reward(&mut self, state: &mut State, groups: &mut [Group]) -> anyhow::Result<Metrics> {
        let (recipe, mut picks) = (self.recipe, Vec::new());
        let mut asked: Vec<_> = groups
            .iter_mut()
            .filter(|group| recipe.rl.algorithm == Algorithm::Eapo && !group.judged.is_empty())
            .collect();
        let found = if asked.is_empty() { Vec::new() } else { self.judge(state, &asked)? };
        for (group, found) in asked.iter_mut().zip(found) {
            let Some(found) = found else {
                group.marks.iter_mut().for_each(|marks| marks.is_right = None);
                continue;
            };
            picks.extend(picks_best(&found, &group.recalls()));
            group.judged.iter().zip(found).for_each(|(&member, verdict)| group.scores[member] = Some(verdict.score));
            if recipe.judge.kind == JudgeKind::Evolving {
                let outcomes =
                    group.judged.iter().filter_map(|&member| group.scores[member].zip(group.marks[member].is_right));
                state.progress.judgements.extend(Judgement::consistent(group.case.clone(), outcomes));
            }
        }
        for group in &mut *groups {
            group.rewards = rewards(&group.marks, &group.scores, group.problem.sample.is_answerable());
            let totals: Vec<f64> = group.rewards.iter().flatten().map(|reward| reward.total(&recipe.rl)).collect();
            let mut found = advantages::grpo(&totals).into_iter();
            group.advantages =
                group.rewards.iter().map(|reward| reward.and_then(|_| found.next()).unwrap_or(0.0)).collect();
        }
        ensure!(
            groups.iter().flat_map(|group| &group.rewards).any(Option::is_some),
            "a remote judge failed for every rollout"
        );
        Ok(metrics(json!({"judge_accuracy": mean(picks)})))
    }

    /// The loss is the mean over all of a mini-batch's choices, however it is split into passes.
    fn update_policy(&mut self, state: &mut State, groups: &[Group]) -> anyhow::Result<Metrics> {
        let rl = &self.recipe.rl;
        let teaches = |group: &&Group| group.advantages.iter().any(|&advantage| advantage != 0.0);
        let members = |group: &Group| {
            (0..group.rollouts.len()).filter(|&member| group.rewards[member].is_some()).collect::<Vec<_>>()
        };
        let (mut steps, mut gaps, mut clips) = (Vec::new(), Vec::new(), Vec::new());
        for all in groups.chunks(rl.mini_batch) {
            let choices = all
                .iter()
                .flat_map(|group| members(group).into_iter().map(|member| group.rollouts[member].scores.len()));
            let share = (choices.sum::<usize>() as f32).recip();
            let used: Vec<_> = all.iter().filter(teaches).map(|group| (group, members(group))).collect();
            if used.is_empty() {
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
            "sampler_gap": mean(gaps), "clipped_share": mean(clips),
            "groups_skipped": groups.len() - groups.iter().filter(teaches).count(),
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
