//! `ear-trainer advantages`: a group a line in, its advantages a line out.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::json;

use super::{Estimator, LARGEST, NormalizeOver, Shaping, TermWeights, alpha_at};
use crate::trajectory::Trajectory;

const LONGEST_LINE: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Algorithm {
    Grpo,
    Planpo,
    Beacon,
}

#[derive(Clone, Copy, ValueEnum)]
enum Term {
    /// PlanPO's, of the whole rollout
    Episode,
    /// PlanPO's, of a turn's length
    Turn,
    /// BEACON's, of the whole rollout
    Trajectory,
    /// BEACON's, of the way to a milestone
    Segment,
}

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A group a line: {"rollouts": [{"reward": 10, "success": true, "turns": [{"tokens": 12, "milestone": false}]}]}
    /// [default: standard input]
    file: Option<PathBuf>,
    /// Each ignores the others' settings
    #[arg(long, env = "EAR_ALGORITHM")]
    algorithm: Algorithm,
    /// Keep one of the algorithm's two terms
    #[arg(long, env = "EAR_ONLY", value_name = "TERM")]
    only: Option<Term>,

    /// The turn term's weight, at the start of a run
    #[arg(long, env = "EAR_ALPHA", default_value_t = 0.1, value_parser = amount, help_heading = "PlanPO")]
    alpha: f64,
    /// The same at its end
    #[arg(long, env = "EAR_LAST_ALPHA", default_value_t = 0.05, value_parser = amount, help_heading = "PlanPO")]
    last_alpha: f64,
    /// How much of the run is done, from 0 to 1
    #[arg(long, env = "EAR_PROGRESS", default_value_t = 0.0, value_parser = share, help_heading = "PlanPO")]
    progress: f64,
    /// The rollouts that the episode term is normalised over
    #[arg(long, env = "EAR_AMONG", default_value = "all", help_heading = "PlanPO")]
    among: NormalizeOver,

    /// The discount for each turn before a milestone, from 0 to 1
    #[arg(long, env = "EAR_GAMMA", default_value_t = 0.95, value_parser = share, help_heading = "BEACON")]
    gamma: f64,
    /// The segment term's weight
    #[arg(long, env = "EAR_LAMBDA", default_value_t = 1.0, value_parser = amount, help_heading = "BEACON")]
    lambda: f64,
    /// What the turn that reaches a milestone earns
    #[arg(long, env = "EAR_MILESTONE_REWARD", default_value_t = 10.0, value_parser = amount, help_heading = "BEACON")]
    milestone_reward: f64,
    /// The chance that a milestone is missed, from 0 to 1
    #[arg(long, env = "EAR_DROP_MILESTONES", default_value_t = 0.0, value_parser = share, help_heading = "BEACON")]
    drop_milestones: f64,
    /// Move each rollout's milestones to turns drawn by chance
    #[arg(long, env = "EAR_RANDOM_MILESTONES", value_parser = BoolishValueParser::new(), help_heading = "BEACON")]
    random_milestones: bool,
    /// Of those two
    #[arg(long, env = "EAR_SEED", default_value_t = 1, help_heading = "BEACON")]
    seed: u64,
}

fn up_to(most: f64, text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|value| (0.0..=most).contains(value)).ok_or(format!("it must be from 0 to {most}"))
}

fn share(text: &str) -> Result<f64, String> {
    up_to(1.0, text)
}

fn amount(text: &str) -> Result<f64, String> {
    up_to(LARGEST, text)
}

impl Options {
    fn estimator(&self) -> anyhow::Result<Estimator> {
        let turn_alone = match (self.algorithm, self.only) {
            (_, None) => None,
            (Algorithm::Planpo, Some(Term::Episode)) | (Algorithm::Beacon, Some(Term::Trajectory)) => Some(false),
            (Algorithm::Planpo, Some(Term::Turn)) | (Algorithm::Beacon, Some(Term::Segment)) => Some(true),
            _ => bail!("--only takes `episode` or `turn` under planpo, and `trajectory` or `segment` under beacon"),
        };
        let Self { among, gamma, milestone_reward, drop_milestones, random_milestones, .. } = *self;
        Ok(match self.algorithm {
            Algorithm::Grpo => Estimator::Grpo,
            Algorithm::Planpo => {
                let alpha = alpha_at(self.progress, [self.alpha, self.last_alpha]);
                Estimator::Planpo { weights: TermWeights::new(alpha, turn_alone), among }
            }
            Algorithm::Beacon => {
                let (weights, shaping) =
                    (TermWeights::new(self.lambda, turn_alone), Shaping { gamma, milestone_reward });
                Estimator::Beacon { weights, shaping, drop_milestones, random_milestones }
            }
        })
    }
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (estimator, mut random) = (options.estimator()?, Rng::with_seed(options.seed));
    let file = options.file.as_deref().filter(|&file| file != Path::new("-"));
    let name = file.map_or("standard input".into(), |file| file.display().to_string());
    let mut input: Box<dyn BufRead> = match file {
        Some(file) => Box::new(BufReader::new(File::open(file).with_context(|| format!("cannot read {name}"))?)),
        None => Box::new(io::stdin().lock()),
    };
    // Standard output is flushed at each line's end, so a caller can wait for a group's reply.
    let (mut output, mut line) = (io::stdout().lock(), Vec::new());
    for number in 1_u64.. {
        line.clear();
        let length = input.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line);
        if length.with_context(|| format!("cannot read {name}"))? == 0 {
            break;
        }
        let place = || format!("{name}, line {number}");
        let Some(group) = parse(&line).with_context(place)? else { continue };
        let advantages = estimator.advantages(&group, &mut random).with_context(place)?;
        let reply = format!("{}\n", json!({"advantages": advantages}));
        match output.write_all(reply.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written.context("cannot write to standard output")?,
        }
    }
    Ok(())
}

/// Other keys, such as a name, are the caller's own.
#[derive(Deserialize)]
struct Group {
    rollouts: Vec<Trajectory>,
}

/// None of a blank line.
fn parse(line: &[u8]) -> anyhow::Result<Option<Vec<Trajectory>>> {
    ensure!(line.len() <= LONGEST_LINE, "it is longer than {} MiB", LONGEST_LINE >> 20);
    let text = str::from_utf8(line).ok().context("it is not UTF-8")?.trim_start_matches('\u{FEFF}').trim_end();
    if text.is_empty() {
        return Ok(None);
    }
    ensure!(text.trim_start().starts_with('{'), "it is not a JSON object");
    // The parser sees one line, and would call it line 1.
    let plain = |error: &dyn std::fmt::Display| anyhow!(error.to_string().replace(" at line 1 column ", " at column "));
    let mut parser = serde_json::Deserializer::from_str(text);
    let Group { rollouts } = serde_path_to_error::deserialize(&mut parser).map_err(|error| plain(&error))?;
    parser.end().map_err(|error| plain(&error))?;

    ensure!(!rollouts.is_empty(), "rollouts: it is empty");
    for (index, Trajectory { reward, turns, .. }) in rollouts.iter().enumerate() {
        ensure!(reward.abs() <= LARGEST, "rollouts[{index}].reward: {reward:e} is beyond {LARGEST:e} in size");
        ensure!(!turns.is_empty(), "rollouts[{index}].turns: it is empty");
    }
    Ok(Some(rollouts))
}
