//! Refuses a recipe that cannot be run, before anything is downloaded.

use std::fmt::Display;
use std::ops::RangeInclusive;

use anyhow::ensure;

use super::{Algorithm, DataSource, JudgeKind, Mix, Recipe};

const COUNT: RangeInclusive<usize> = 1..=1 << 24;
const SHARE: RangeInclusive<f64> = 0.0..=1.0;
const AMOUNT: RangeInclusive<f64> = 0.0..=1e9;

fn within<T: PartialOrd + Display>(key: &str, value: T, range: RangeInclusive<T>) -> anyhow::Result<()> {
    ensure!(range.contains(&value), "`{key}` is {value}, and must be from {} to {}", range.start(), range.end());
    Ok(())
}

macro_rules! check {
    ($recipe:ident: $($($key:ident).+ in $range:expr),*) => {
        $(within(&[$(stringify!($key)),+].join("."), $recipe.$($key).+, $range)?;)*
    };
}

impl Recipe {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.model.is_empty(), "`model` is missing");
        ensure!(self.sft.steps > 0 || self.rl.steps > 0, "`sft.steps` and `rl.steps` are both 0");
        for (key, name) in [("embedder", &self.embedder), ("picker", &self.picker)] {
            ensure!(name.as_deref() != Some(""), "`{key}` is empty; it takes a hub name, a folder, or `none`");
        }
        ensure!(
            self.weights == super::Weights::Lora || !ear_model::Precision::from(self.precision).is_quantized(),
            "a `precision` of int8 or int4 needs `weights = \"lora\"`, since it would round small updates away"
        );
        check!(self: best_sentences in 0..=16);
        within("yarn", self.yarn.unwrap_or(1.0), 1.0..=64.0)?;
        within("memory.activation_mib", self.memory.activation_mib.unwrap_or(0), 0..=1 << 24)?;
        check!(self: lora.rank in 1..=1024, lora.alpha in 1e-3..=1e6, sft.batch in COUNT, sft.learning_rate in AMOUNT);
        check!(self: sft.steps in 0..=1 << 24, rl.steps in 0..=1 << 24, judge.warm_up_steps in 0..=1 << 24);
        check!(self: rl.batch in COUNT, rl.mini_batch in COUNT, rl.rollouts in 2..=256, rl.learning_rate in AMOUNT);
        check!(self: rl.temperature in 0.05..=2.0, rl.max_tokens in 32..=1 << 20, rl.max_evidence in 1..=100);
        check!(self: rl.clip_below in SHARE, rl.clip_above in AMOUNT, rl.kl in AMOUNT, rl.format_weight in AMOUNT);
        check!(self: rl.evidence_weight in AMOUNT, rl.outcome_weight in AMOUNT, judge.batch in COUNT);
        check!(self: judge.every in COUNT, judge.learning_rate in AMOUNT, judge.warm_up_learning_rate in AMOUNT);
        ensure!(
            (self.judge.kind == JudgeKind::Remote) == self.judge.url.is_some(),
            "`judge.kind = \"remote\"` and `judge.url` go together"
        );
        self.check_mix("sft.mix", &self.sft.mix, self.sft.steps)?;
        self.check_mix("rl.mix", &self.rl.mix, if self.has_environment() { 0 } else { self.rl.steps })?;
        self.check_turns()?;
        self.check_names("validation.data", &self.validation.data)?;
        if self.validation.compare {
            check!(self: validation.questions in COUNT);
        }
        if self.validation.compare && !self.has_environment() {
            ensure!(!self.validation.data.is_empty(), "`validation.compare` needs questions in `validation.data`");
            ensure!(self.yarn.is_none(), "`validation.compare` cannot be used with `yarn`");
        }
        self.data.iter().try_for_each(|(name, source)| self.check_source(name, source))
    }

    fn check_turns(&self) -> anyhow::Result<()> {
        check!(self: rl.max_turns in 1..=1000, planpo.alpha in AMOUNT, planpo.last_alpha in AMOUNT);
        check!(self: beacon.gamma in SHARE, beacon.lambda in AMOUNT, beacon.milestone_reward in AMOUNT);
        check!(self: beacon.drop_milestones in SHARE, environment.tasks in 1..=u32::MAX);
        check!(self: environment.processes in 1..=1024, environment.timeout_seconds in 0.01..=1e6);
        check!(self: environment.context_tokens in COUNT);
        let rl = &self.rl;
        if self.has_environment() {
            ensure!(rl.algorithm != Algorithm::Eapo, "an environment needs `rl.algorithm` grpo, planpo or beacon");
            ensure!(
                rl.mix.values().all(|&weight| weight == 0.0),
                "`rl.mix` and `environment.command` exclude each other"
            );
            ensure!(!rl.thinking, "`rl.thinking` is not for an environment; ask for thought in its `instructions`");
        }
        ensure!(
            matches!(rl.algorithm, Algorithm::Eapo | Algorithm::Grpo) || self.credits_turns(),
            "planpo and beacon need turns: an `environment.command`, or `agent = true` for all of `rl.mix`"
        );
        Ok(())
    }

    fn check_mix(&self, key: &str, mix: &Mix, steps: usize) -> anyhow::Result<()> {
        mix.iter().try_for_each(|(name, &weight)| within(&format!("{key}.{name}"), weight, AMOUNT))?;
        ensure!(steps == 0 || mix.values().sum::<f64>() > 0.0, "`{key}` names no data");
        self.check_names(key, mix.keys())
    }

    fn check_names<'a>(&self, key: &str, names: impl IntoIterator<Item = &'a String>) -> anyhow::Result<()> {
        for name in names {
            ensure!(self.data.contains_key(name), "`{key}` names {name}, and there is no `data.{name}`");
        }
        Ok(())
    }

    fn check_source(&self, name: &str, source: &DataSource) -> anyhow::Result<()> {
        let key = |key: &str| format!("data.{name}.{key}");
        ensure!(!source.source.is_empty(), "`{}` is missing", key("source"));
        within(&key("count"), source.count, COUNT)?;
        within(&key("questions"), source.questions, COUNT)?;
        within(&key("read_budget"), source.read_budget.unwrap_or(1), COUNT)?;
        within(&key("unanswerable"), source.unanswerable, SHARE)?;
        within(&key("unrelated"), source.unrelated, SHARE)?;
        within(&key("joined"), source.joined, SHARE)?;
        let ([from, to], [least, most]) = (source.part, source.tokens.unwrap_or([1, 1]));
        ensure!(0.0 <= from && from < to && to <= 1.0, "`{}` must be a stretch of 0 to 1", key("part"));
        ensure!(
            COUNT.contains(&least) && COUNT.contains(&most) && least <= most,
            "`{}` must be [least, most]",
            key("tokens")
        );
        self.check_names(&key("from"), &source.from)?;
        let is_cloze = source.source == "cloze";
        ensure!(is_cloze != source.from.is_empty(), "`{}` and the source `cloze` go together", key("from"));
        ensure!(
            source.from.iter().all(|other| self.data[other].from.is_empty()),
            "`{}` names another cloze",
            key("from")
        );
        Ok(())
    }
}
