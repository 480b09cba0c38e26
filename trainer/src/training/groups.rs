//! Samples groups of replies and rewards them. A group stays on the rank that sampled it.

use anyhow::{Context, ensure};
use ear_core::Verifier;
use ear_model::Differentiable;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::judge::{Case, Judgement, Verdict, gold_score, picks_best};
use super::problem::Problem;
use super::rewards::{Marks, Reward, rewards};
use super::rollouts::{self, Rollout};
use super::update::Credited;
use super::{Metrics, State, Trainer, metrics, runs_within, tree_size};
use crate::advantages;
use crate::recipe::{Algorithm, JudgeKind};

pub struct Group {
    /// Its place in the step's batch, over all ranks.
    pub number: usize,
    pub problem: Problem,
    pub rollouts: Vec<Rollout>,
    pub marks: Vec<Marks>,
    /// The rollouts that the judge sees, and their evidence.
    judged: Vec<usize>,
    pub case: Case,
    /// Each rollout's score from the judge, and its reward unless it is left out.
    scores: Vec<Option<u8>>,
    pub rewards: Vec<Option<Reward>>,
    pub advantages: Vec<f64>,
}

impl Group {
    pub fn credited(&self) -> Credited<'_> {
        let counted =
            self.rollouts.iter().zip(&self.advantages).zip(&self.rewards).filter(|(_, reward)| reward.is_some());
        let members =
            counted.map(|((one, &advantage), _)| (&one.trace, vec![advantage as f32; one.trace.scores.len()]));
        Credited { number: self.number, members: members.collect() }
    }

    pub fn recalls(&self) -> Vec<f64> {
        self.judged.iter().map(|&member| self.marks[member].overlap.recall).collect()
    }

    pub fn as_json(&self) -> Value {
        let rollout = |member: usize| {
            let (draft, marks) = (&self.rollouts[member].draft, &self.marks[member]);
            json!({
                "analysis": draft.analysis, "quotes": marks.quotes, "reasoning": draft.reasoning, "answer": draft.answer,
                "verbatim": marks.verbatim(), "well_formed": marks.is_well_formed, "right": marks.is_right,
                "judge": self.scores[member], "advantage": self.advantages[member],
            })
        };
        let (sample, rollouts): (_, Vec<_>) = (&self.problem.sample, (0..self.rollouts.len()).map(rollout).collect());
        json!({"id": sample.id, "question": sample.question, "answers": sample.answers, "rollouts": rollouts})
    }
}

impl<B: Differentiable> Trainer<'_, B> {
    /// Every rank passes all the problems, and gets its own groups.
    pub(super) fn roll_out(&mut self, state: &mut State, problems: Vec<Problem>) -> anyhow::Result<Vec<Group>> {
        let (recipe, model, random) =
            (self.recipe, self.base.model(&state.policy.parameters)?, &mut state.progress.fork_random());
        let (rl, outcome_judge) = (&recipe.rl, self.outcome_judge.as_ref());
        let mut draw = |count| -> Vec<u64> { (0..count).map(|_| random.u64(..)).collect() };
        let reply_seeds: Vec<_> = problems.iter().map(|_| draw(rl.rollouts)).collect();
        let case_seeds = draw(problems.len());

        let size =
            |problem: &Problem| problem.reading.prompt.tokens.len() + rl.rollouts * (rl.max_tokens + problem.max_shown);
        let (numbers, problems): (Vec<_>, Vec<_>) = self.ranks.share(problems, rl.mini_batch, size).into_iter().unzip();
        let mut sampled = Vec::new();
        for wave in runs_within(problems.iter().map(size), recipe.memory.rollout_tokens) {
            let seeds: Vec<_> = numbers[wave.clone()].iter().map(|&number| reply_seeds[number].clone()).collect();
            sampled.extend(rollouts::sample(&model, self.voice, rl, &problems[wave], &seeds)?);
        }
        let written =
            |group: &Vec<Rollout>| tree_size(&group.iter().map(|one| &one.trace.sequence).collect::<Vec<_>>());
        self.tokens.update(|tokens| tokens + sampled.iter().map(written).sum::<usize>());

        let mark = |((problem, rollouts), number): ((Problem, Vec<Rollout>), usize)| {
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
            let (case, scores) =
                (Case { question: sample.question.clone(), sets, seed: case_seeds[number] }, vec![None; marks.len()]);
            drop(verifier);
            Group {
                number,
                problem,
                rollouts,
                marks,
                judged,
                case,
                scores,
                rewards: Vec::new(),
                advantages: Vec::new(),
            }
        };
        Ok(problems.into_par_iter().zip(sampled).zip(numbers).map(mark).collect())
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

    pub(super) fn reward(&mut self, state: &mut State, groups: &mut [Group]) -> anyhow::Result<Metrics> {
        let (recipe, mut picks, mut judgements) = (self.recipe, Vec::new(), Vec::new());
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
                judgements.extend(Judgement::consistent(group.case.clone(), outcomes).map(|kept| (group.number, kept)));
            }
        }
        state.progress.judgements.extend(self.ranks.collect(judgements)?);
        for group in &mut *groups {
            group.rewards = rewards(&group.marks, &group.scores, group.problem.sample.is_answerable());
            let totals: Vec<f64> = group.rewards.iter().flatten().map(|reward| reward.total(&recipe.rl)).collect();
            let mut found = advantages::grpo(&totals).into_iter();
            group.advantages =
                group.rewards.iter().map(|reward| reward.and_then(|_| found.next()).unwrap_or(0.0)).collect();
        }
        let rewarded = groups.iter().flat_map(|group| group.rewards.iter().flatten()).count();
        ensure!(self.ranks.total(rewarded)? > 0, "a remote judge failed for every rollout");
        Ok(metrics(json!({"judge_accuracy": self.ranks.mean(picks)?})))
    }
}
