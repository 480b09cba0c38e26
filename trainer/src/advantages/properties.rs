//! What PlanPO and BEACON promise, on seeded random groups.

use fastrand::Rng;

use super::beacon::{Shaping, beacon, discounts, drop_milestones, scatter_milestones};
use super::planpo::{NormalizeOver, planpo};
use super::*;
use crate::trajectory::{Trace, Turn};

const BOTH: TermWeights = TermWeights { rollout: 1.0, turn: 1.0 };
const ROLLOUT: TermWeights = TermWeights { rollout: 1.0, turn: 0.0 };
const TURN: TermWeights = TermWeights { rollout: 0.0, turn: 1.0 };

fn turns(random: &mut Rng) -> Vec<Turn> {
    let count = random.usize(1..12);
    let turn = |_| {
        let plain = Turn::new(0, String::new(), random.u32(1..60) as usize, 1);
        Turn { milestone: random.f64() < 0.3, ..plain }
    };
    (0..count).map(turn).collect()
}

fn for_groups(check: impl Fn(Vec<Trajectory>, Shaping, &mut Rng)) {
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let (count, shaping) =
            (random.usize(1..9), Shaping { gamma: random.f64(), milestone_reward: random.f64() * 20.0 });
        let rollout = |_| {
            let success = random.bool();
            Trajectory {
                trace: Trace::default(),
                reward: if success { 10.0 } else { 0.0 },
                success,
                turns: turns(random),
            }
        };
        check((0..count).map(rollout).collect(), shaping, random);
    }
}

fn milestones(one: &Trajectory) -> Vec<usize> {
    (0..one.turns.len()).filter(|&turn| one.turns[turn].milestone).collect()
}

#[test]
fn a_segment_of_five_turns_has_the_published_rewards_wherever_it_stands() {
    for_groups(|mut group, _, random| {
        let one = &mut group[0];
        let turn = one.turns[0].clone();
        one.turns.last_mut().unwrap().milestone = true;
        let segment = milestones(one).len();
        one.turns.extend([false, false, false, false, true].map(|milestone| Turn { milestone, ..turn.clone() }));
        one.turns.extend(turns(random));
        let found: Vec<_> = discounts(one, 0.95)[segment].iter().map(|share| (share * 1e4).round() / 1e4).collect();
        assert_eq!(found, [0.8145, 0.8574, 0.9025, 0.95, 1.0]);
    });
}

#[test]
fn beacon_with_a_gamma_of_one_or_no_milestones_is_exactly_grpo() {
    for_groups(|mut group, shaping, random| {
        assert_eq!(beacon(&group, BOTH, Shaping { gamma: 1.0, ..shaping }), grpo_by_turn(&group));
        group.iter_mut().for_each(|one| drop_milestones(one, 1.0, random));
        assert_eq!(beacon(&group, BOTH, shaping), grpo_by_turn(&group));
    });
}

#[test]
fn nothing_after_a_segment_changes_its_term() {
    for_groups(|mut group, shaping, random| {
        let (before, segment) = (beacon(&group, TURN, shaping), random.usize(..3));
        let mut kept = Vec::new();
        for one in &mut group {
            let end = milestones(one).get(segment).map(|turn| turn + 1);
            kept.push(end.unwrap_or(one.turns.len()));
            if let Some(end) = end {
                one.turns.splice(end.., turns(random));
            }
            one.reward = random.f64();
        }
        for ((before, after), kept) in before.iter().zip(beacon(&group, TURN, shaping)).zip(kept) {
            assert_eq!(before[..kept], after[..kept]);
        }
    });
}

#[test]
fn a_segments_means_cancel_among_those_who_reached_it_and_the_tail_gets_nothing() {
    for_groups(|group, shaping, _| {
        let mut sums = [0.0; 12];
        for (one, terms) in group.iter().zip(beacon(&group, TURN, shaping)) {
            let mut start = 0;
            for (sum, last) in sums.iter_mut().zip(milestones(one)) {
                *sum += terms[start..=last].iter().sum::<f64>() / (last + 1 - start) as f64;
                assert!(terms[start..=last].is_sorted());
                start = last + 1;
            }
            assert!(terms.len() == one.turns.len() && terms[start..].iter().all(|&term| term == 0.0));
        }
        assert!(sums.iter().all(|sum| sum.abs() < 1e-9), "{sums:?}");
    });
}

#[test]
fn scattering_keeps_the_number_of_milestones_and_no_dropping_keeps_them_all() {
    for_groups(|mut group, _, random| {
        let before = milestones(&group[0]);
        drop_milestones(&mut group[0], 0.0, random);
        assert_eq!(milestones(&group[0]), before);
        scatter_milestones(&mut group[0], random);
        assert_eq!(milestones(&group[0]).len(), before.len());
    });
}

#[test]
fn under_planpo_giving_up_early_never_pays() {
    for_groups(|mut group, _, random| {
        let before = planpo(&group, BOTH, NormalizeOver::All);
        group.iter_mut().filter(|one| !one.success).for_each(|one| one.turns = turns(random));
        for ((one, before), after) in group.iter().zip(before).zip(planpo(&group, BOTH, NormalizeOver::All)) {
            assert!(if one.success {
                after == before
            } else {
                after.iter().all(|&own| own == before[0] && own <= 0.0)
            });
        }
    });
}

#[test]
fn planpo_prefers_successes_then_fewer_turns_then_shorter_ones() {
    for_groups(|group, _, _| {
        let [episodes, by_turn] = [ROLLOUT, TURN].map(|weights| planpo(&group, weights, NormalizeOver::All));
        let cost = |one: &Trajectory| if one.success { one.turns.len() } else { usize::MAX };
        let episodes: Vec<_> = group.iter().zip(episodes).map(|(one, terms)| (cost(one), terms[0])).collect();
        let successes = group.iter().zip(by_turn).filter(|(one, _)| one.success);
        let by_turn =
            successes.flat_map(|(one, terms)| one.turns.iter().map(|turn| turn.tokens.get() as usize).zip(terms));
        for pairs in [episodes, by_turn.collect()] {
            assert!(pairs.iter().all(|a| pairs.iter().all(|b| a.0.cmp(&b.0) == b.1.total_cmp(&a.1))), "{pairs:?}");
            assert!(pairs.iter().map(|pair| pair.1).sum::<f64>().abs() < 1e-9);
        }
    });
}

#[test]
fn among_successes_failures_get_nothing_and_change_nothing() {
    for_groups(|group, _, _| {
        let successes: Vec<_> = group.iter().filter(|one| one.success).cloned().collect();
        let mut alone = planpo(&successes, BOTH, NormalizeOver::All).into_iter();
        for (one, terms) in group.iter().zip(planpo(&group, BOTH, NormalizeOver::Successes)) {
            assert_eq!(terms, if one.success { alone.next().unwrap() } else { vec![0.0; one.turns.len()] });
        }
    });
}

#[test]
fn planpo_refuses_exactly_the_groups_in_which_a_success_earns_nothing() {
    for_groups(|mut group, _, random| {
        group[0].reward = f64::from(random.i8(-2..3));
        let found = Estimator::Planpo { weights: BOTH, among: NormalizeOver::All }.advantages(&group, random);
        assert_eq!(found.is_err(), group[0].success && group[0].reward <= 0.0);
    });
}

#[test]
fn the_floor_shrinks_a_judges_noise_and_leaves_differing_outcomes_alone() {
    let floored = Estimator::FlooredGrpo { gap: 10.0 };
    for_groups(|mut group, _, random| {
        let pairs = floored.advantages(&group, random).unwrap().concat().into_iter().zip(grpo_by_turn(&group).concat());
        assert!(pairs.into_iter().all(|(own, plain)| (own - plain).abs() < 1e-9));
        group.iter_mut().for_each(|one| one.reward = random.f64());
        assert!(floored.advantages(&group, random).unwrap().concat().iter().all(|own| own.abs() < 0.3));
    });
}
