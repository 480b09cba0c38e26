//! A run's `report.html`: its curves and some of its rollouts, in one file that needs no network.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use minijinja::{Environment, context};
use serde_json::{Value, json};

use super::journal::FILES;
use crate::recipe::Recipe;

/// A metric, its title, and whether it is of the supervised stage.
const CURVES: [(&str, &str, bool); 23] = [
    ("loss", "Supervised loss", true),
    ("judge_loss", "The judge's loss in its warm-up", true),
    ("reward", "Reward", false),
    ("format_reward", "Format reward", false),
    ("evidence_reward", "Evidence reward", false),
    ("outcome_reward", "Outcome reward", false),
    ("evidence_recall", "Recall of the gold evidence", false),
    ("verbatim_rate", "Quotes that are verbatim", false),
    ("judge_accuracy", "The judge picks the best set", false),
    ("held_out_judge_accuracy", "The same, on held-out groups", false),
    ("reply_tokens", "Tokens a reply", false),
    ("success_share", "Success", false),
    ("partial_share", "A milestone, but no success", false),
    ("failure_share", "Neither", false),
    ("mean_milestones", "Milestones a rollout", false),
    ("mean_turns", "Turns a rollout", false),
    ("turn_tokens", "Tokens a turn", false),
    ("sample_utilisation", "Rollouts that earn any reward", false),
    ("contradictory_actions", "Contradictory action ratio", false),
    ("credit_concentration", "Credit concentration ratio", false),
    ("rollouts_left_out", "Rollouts left out", false),
    ("sampler_gap", "The sampler's gap, nats a token", false),
    ("groups_skipped", "Groups with nothing to teach", false),
];
const GROUPS_SHOWN: usize = 6;
const PLOT: [f64; 2] = [280.0, 120.0];

pub fn write(folder: &Path, recipe: &Recipe) -> anyhow::Result<PathBuf> {
    let [metrics, groups] = FILES.map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default());
    let steps: Vec<Value> = metrics.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let curves: Vec<Value> =
        CURVES.into_iter().filter_map(|(key, title, is_sft)| curve(&steps, key, title, is_sft)).collect();
    let groups: Vec<&str> = groups.lines().collect();
    let latest_first = groups.iter().rev().step_by(groups.len().div_ceil(GROUPS_SHOWN).max(1));
    let groups: Vec<Value> = latest_first.filter_map(|line| serde_json::from_str(line).ok()).collect();
    let minutes = steps.iter().filter_map(|step| step["seconds"].as_f64()).sum::<f64>() / 60.0;

    // The name's ending turns escaping on, so that what the model wrote stays text.
    let page = Environment::new().render_named_str(
        "report.html",
        include_str!("report.html"),
        context! {
            model => recipe.model, done => steps.len(), all => recipe.sft.steps + recipe.rl.steps,
            minutes => format!("{minutes:.1}"), curves, groups, recipe => toml::to_string(recipe)?,
        },
    )?;
    let file = folder.join("report.html");
    fs::write(&file, page).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

fn curve(steps: &[Value], key: &str, title: &str, is_sft: bool) -> Option<Value> {
    let own = steps.iter().filter(|step| (step["stage"] == "sft") == is_sft);
    let (xs, ys): (Vec<f64>, Vec<f64>) = own.filter_map(|step| step["step"].as_f64().zip(step[key].as_f64())).unzip();
    let (first, last, reach) = (*xs.first()?, *xs.last()?, ys.len() / 20);
    let (low, high) = ys.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (low.min(y), high.max(y)));
    let around = |index: usize| {
        let near = &ys[index.saturating_sub(reach)..ys.len().min(index + reach + 1)];
        near.iter().sum::<f64>() / near.len() as f64
    };
    let smooth: Vec<f64> = (0..ys.len()).map(around).collect();
    let share = |value: f64, from: f64, to: f64| if from == to { 0.5 } else { (value - from) / (to - from) };
    let points = |ys: &[f64]| {
        let point = |(&x, &y)| format!("{:.1},{:.1} ", share(x, first, last) * PLOT[0], share(y, high, low) * PLOT[1]);
        // A lone point shows only as a line to itself.
        xs.iter().zip(ys).map(point).collect::<String>().repeat(if ys.len() == 1 { 2 } else { 1 })
    };
    let short =
        |value: f64| if value != 0.0 && value.abs() < 0.01 { format!("{value:.1e}") } else { format!("{value:.2}") };
    Some(json!({
        "title": title, "raw": points(&ys), "smooth": points(&smooth), "low": short(low), "high": short(high),
        "first": first as u64, "last": last as u64, "latest": short(*smooth.last()?),
    }))
}
