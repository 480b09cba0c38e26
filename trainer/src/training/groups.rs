//! Samples groups of replies and rewards them. A group stays on the rank that sampled it.

use anyhow::ensure;
use ear_core::{Reply, Verifier};
use ear_model::Differentiable;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::judge::{JudgeInput, JudgeScore, Judgement, gold_score};
use super::judge_check::picks_best;
use super::prompted_sample::PromptedSample;
use super::rewards::{Reward, RolloutChecks, rewards};
use super::rollouts::{self, Rollout};
use super::{Metrics, State, Trainer, metrics, runs_within, search_episodes, tree_size};
use crate::recipe::{Algorithm, JudgeKind, Rl};
use crate::trajectory::{Trajectory, TrajectoryGroup};

pub struct Group {
    /// Its place in the step's batch, over all ranks.
    pub number: usize,
    pub prompted: PromptedSample,
    pub replies: Vec<Reply>,
    /// One a reply, until they are taken.
    trajectories: Vec<Trajectory>,
    pub checks: Vec<RolloutChecks>,
    /// The rollouts that the judge sees, and their evidence.
    judged: Vec<usize>,
    pub input: JudgeInput,
    /// Each rollout's score from the judge, and its reward unless it is left out.
    scores: Vec<Option<u8>>,
    pub rewards: Vec<Option<Reward>>,
}

impl Group {
    /// Each rewarded as a whole, by `rewards`.
    pub fn take_rewarded_replies(&mut self, rl: &Rl) -> TrajectoryGroup {
        self.take_trajectories(|group, member, trajectory| {
            let reward = group.rewards[member]?;
            Some(Trajectory { reward: reward.total(rl), success: reward.outcome > 0.0, ..trajectory })
        })
    }

    /// Each rewarded as a reader's episode. One that the judge of outcomes failed on is left out.
    pub fn take_search_episodes(&mut self) -> TrajectoryGroup {
        self.take_trajectories(|group, member, mut trajectory| {
            let checks = &group.checks[member];
            search_episodes::reward(&mut trajectory, &group.prompted.sample, &group.replies[member], checks);
            checks.is_right.map(|_| trajectory)
        })
    }

    fn take_trajectories(
        &mut self,
        rewarded: impl Fn(&Self, usize, Trajectory) -> Option<Trajectory>,
    ) -> TrajectoryGroup {
        let all = std::mem::take(&mut self.trajectories).into_iter().enumerate();
        let (trajectories, sample) =
            (all.filter_map(|(member, one)| rewarded(self, member, one)).collect(), &self.prompted.sample);
        TrajectoryGroup {
            number: self.number,
            task: sample.question.clone(),
            answers: Some(sample.answers.clone()),
            trajectories,
        }
    }

    /// Of each set that the judge sees, against the gold evidence.
    pub fn f1s(&self) -> Vec<f64> {
        self.judged.iter().map(|&member| self.checks[member].overlap.f1()).collect()
    }

    /// `credited` is what [`Self::take_rewarded_replies`] gave.
    pub fn as_json(&self, credited: &TrajectoryGroup) -> Value {
        let mut advantages = credited.trajectories.iter().map(|one| one.turns[0].advantage);
        let rollout = |member: usize| {
            let (reply, checks) = (&self.replies[member], &self.checks[member]);
            let advantage = self.rewards[member].and_then(|_| advantages.next()).unwrap_or(0.0);
            json!({
                "analysis": reply.analysis, "quotes": checks.quotes, "reasoning": reply.reasoning, "answer": reply.answer,
                "verbatim": checks.verbatim(), "well_formed": checks.is_well_formed, "right": checks.is_right,
                "judge": self.scores[member], "advantage": advantage,
            })
        };
        let (sample, rollouts): (_, Vec<_>) = (&self.prompted.sample, (0..self.replies.len()).map(rollout).collect());
        json!({"id": sample.id, "question": sample.question, "answers": sample.answers, "rollouts": rollouts})
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    /// Every rank passes the whole batch, and gets its own groups.
    pub(super) fn roll_out(&mut self, state: &mut State, batch: Vec<PromptedSample>) -> anyhow::Result<Vec<Group>> {
        let (recipe, model, random) =
            (self.recipe, self.base.model(&state.policy.parameters)?, &mut state.progress.fork_random());
        let (rl, outcome_judge) = (&recipe.rl, self.outcome_judge.as_ref());
        let mut draw = |count| -> Vec<u64> { (0..count).map(|_| random.u64(..)).collect() };
        let reply_seeds: Vec<_> = batch.iter().map(|_| draw(rl.rollouts)).collect();
        let judge_seeds = draw(batch.len());

        let size = |prompted: &PromptedSample| {
            prompted.prompt_tokens() + rl.rollouts * (prompted.plan.max_tokens + prompted.plan.max_shown)
        };
        let (numbers, batch): (Vec<_>, Vec<_>) = self.ranks.share(batch, rl.mini_batch, size).into_iter().unzip();
        let mut sampled = Vec::new();
        for wave in runs_within(batch.iter().map(size), recipe.memory.rollout_tokens) {
            let seeds: Vec<_> = numbers[wave.clone()].iter().map(|&number| reply_seeds[number].clone()).collect();
            sampled.extend(rollouts::sample(&model, self.prompt_format, rl, &batch[wave], &seeds)?);
        }
        let written = |group: &Vec<Rollout>| {
            tree_size(&group.iter().map(|one| &one.trajectory.trace.sequence).collect::<Vec<_>>())
        };
        self.tokens.update(|tokens| tokens + sampled.iter().map(written).sum::<usize>());

        let mark = |((prompted, rollouts), number): ((PromptedSample, Vec<Rollout>), usize)| {
            let (sample, documents) = (&prompted.sample, prompted.sample.sources());
            let verifier = Verifier::new(&documents);
            let checks: Vec<_> = rollouts
                .iter()
                .map(|one| RolloutChecks::new(sample, (&documents, &verifier), &one.reply, outcome_judge))
                .collect();
            let is_judged = |&member: &usize| sample.is_answerable() && checks[member].can_be_judged();
            let judged: Vec<_> = (0..checks.len()).filter(is_judged).collect();
            let sets = judged.iter().map(|&member| checks[member].quotes.clone()).collect();
            let (input, scores) = (
                JudgeInput { question: sample.question.clone(), sets, seed: judge_seeds[number] },
                vec![None; checks.len()],
            );
            drop(verifier);
            let (replies, trajectories) = rollouts.into_iter().map(|one| (one.reply, one.trajectory)).unzip();
            Group { number, prompted, replies, trajectories, checks, judged, input, scores, rewards: Vec::new() }
        };
        Ok(batch.into_par_iter().zip(sampled).zip(numbers).map(mark).collect())
    }

    /// The judge's scores for each group; None where a remote judge failed.
    fn judge(&mut self, state: &State, groups: &[&mut Group]) -> anyhow::Result<Vec<Option<Vec<JudgeScore>>>> {
        if self.recipe.judge.kind == JudgeKind::Gold {
            let by_gold = |group: &&mut Group| {
                ensure!(
                    !group.prompted.sample.evidence.is_empty(),
                    "the judge is `gold`, and {} has no evidence",
                    group.prompted.sample.id
                );
                Ok(Some(group.judged.iter().map(|&member| gold_score(&group.checks[member].overlap).into()).collect()))
            };
            return groups.iter().map(by_gold).collect();
        }
        let inputs: Vec<_> = groups.iter().map(|group| &group.input).collect();
        self.ask_judge(state.judge.as_ref(), &inputs)
    }

    pub(super) fn reward(&mut self, state: &mut State, groups: &mut [Group]) -> anyhow::Result<Metrics> {
        let (recipe, mut picks, mut judgements) = (self.recipe, Vec::new(), Vec::new());
        let mut asked: Vec<_> = groups
            .iter_mut()
            .filter(|group| recipe.rl.algorithm == Algorithm::Eapo && !group.judged.is_empty())
            .collect();
        let found = if asked.is_empty() { Vec::new() } else { self.judge(state, &asked)? };
        for (group, found) in asked.iter_mut().zip(found) {
            let Some(found) = found else {
                group.checks.iter_mut().for_each(|checks| checks.is_right = None);
                continue;
            };
            picks.extend(picks_best(found.iter().map(|own| own.mean), &group.f1s()));
            group
                .judged
                .iter()
                .zip(found)
                .for_each(|(&member, judge_score)| group.scores[member] = Some(judge_score.score));
            if recipe.judge.kind == JudgeKind::Evolving {
                let outcomes =
                    group.judged.iter().filter_map(|&member| group.scores[member].zip(group.checks[member].is_right));
                judgements
                    .extend(Judgement::consistent(group.input.clone(), outcomes).map(|kept| (group.number, kept)));
            }
        }
        state.progress.judgements.extend(self.ranks.collect(judgements)?);
        for group in &mut *groups {
            group.rewards =
                rewards(&group.checks, &group.scores, group.prompted.sample.is_answerable(), recipe.rl.evidence_scale);
        }
        let rewarded = groups.iter().flat_map(|group| group.rewards.iter().flatten()).count();
        ensure!(self.ranks.total(rewarded)? > 0, "a remote judge failed for every rollout");
        Ok(metrics(json!({"judge_accuracy": self.ranks.mean(picks)?})))
    }
}
