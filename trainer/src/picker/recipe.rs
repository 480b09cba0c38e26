//! The keys of a picker's recipe.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use toml::Table;

const NAME: &str = "picker";
const BUILT_IN: &str = include_str!("../../recipes/picker.toml");

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PickerRecipe {
    pub role: Role,
    pub model: String,
    /// The folder of an adapter to train further, whose rank and alpha are then kept.
    pub start_from: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
    #[serde(default)]
    pub seed: u64,
    #[serde(default = "five_minutes")]
    pub checkpoint_seconds: u64,
    pub steps: usize,
    /// Groups in a step.
    pub batch: usize,
    pub learning_rate: f64,
    pub lora: Lora,
    /// How often each set is drawn from. One of weight 0 is only validated on.
    pub mix: BTreeMap<String, f64>,
    /// For the sets of `mix` that are not found by their names.
    #[serde(default)]
    pub data: BTreeMap<String, Data>,
    pub groups: Groups,
    pub loss: Loss,
    pub validation: Validation,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Picker,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Lora {
    pub rank: usize,
    pub alpha: f32,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    pub source: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Groups {
    pub hard_negatives: usize,
    pub easy_negatives: usize,
    /// The share of groups that are of sentences.
    pub sentences: f64,
    /// How often one wording is asked in a pass over its set.
    pub most_repeats: usize,
    /// The share of words that are left out of a wording that many questions have.
    pub word_dropout: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub temperature: f64,
    pub pointwise: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Validation {
    /// The share of each set's documents that is held out.
    pub documents: f64,
    /// The most for each set.
    pub questions: usize,
    pub candidates: usize,
}

fn five_minutes() -> u64 {
    300
}

/// The table of the built-in recipe, or of a file that has `role = "picker"`; None for any other recipe.
pub fn table_of(name: &str) -> Option<Table> {
    let built_in = || (name == NAME).then(|| BUILT_IN.to_owned());
    let table: Table = crate::data::read_text(name.as_ref()).ok().or_else(built_in)?.parse().ok()?;
    table.contains_key("role").then_some(table)
}

impl PickerRecipe {
    /// Each setting is `key=value`.
    pub fn new(mut table: Table, settings: &[String]) -> anyhow::Result<Self> {
        for setting in settings {
            crate::recipe::set(&mut table, setting).with_context(|| format!("--set {setting}"))?;
        }
        let recipe: Self = serde_path_to_error::deserialize(table)
            .map_err(|error| anyhow!("`{}`: {}", error.path(), error.inner().message()))?;
        recipe.check().map(|()| recipe)
    }

    pub fn source_of<'a>(&'a self, set: &'a str) -> &'a str {
        self.data.get(set).map_or(set, |data| &data.source)
    }

    fn check(&self) -> anyhow::Result<()> {
        let Self { groups, loss, validation, lora, .. } = self;
        for (key, value, least, most) in [
            ("steps", self.steps as f64, 1.0, 1e5),
            ("batch", self.batch as f64, 1.0, 256.0),
            ("learning_rate", self.learning_rate, 1e-9, 1.0),
            ("lora.rank", lora.rank as f64, 1.0, 256.0),
            ("lora.alpha", lora.alpha.into(), 0.01, 4096.0),
            ("groups.hard_negatives", groups.hard_negatives as f64, 1.0, 64.0),
            ("groups.easy_negatives", groups.easy_negatives as f64, 0.0, 64.0),
            ("groups.sentences", groups.sentences, 0.0, 1.0),
            ("groups.most_repeats", groups.most_repeats as f64, 1.0, 1e9),
            ("groups.word_dropout", groups.word_dropout, 0.0, 0.9),
            ("loss.temperature", loss.temperature, 0.01, 100.0),
            ("loss.pointwise", loss.pointwise, 0.0, 100.0),
            ("validation.documents", validation.documents, 0.0, 0.9),
            ("validation.candidates", validation.candidates as f64, 2.0, 1000.0),
        ] {
            ensure!((least..=most).contains(&value), "`{key}` is {value}, and must be from {least} to {most}");
        }
        for (set, weight) in &self.mix {
            ensure!((0.0..=1e9).contains(weight), "`mix.{set}` is {weight}, and must be a number from 0 up");
        }
        ensure!(self.mix.values().any(|&weight| weight > 0.0), "`mix` gives no set a weight");
        if let Some(set) = self.data.keys().find(|set| !self.mix.contains_key(*set)) {
            anyhow::bail!("`data.{set}` is not in `mix`; add --set 'mix={{{set}=1}}' to train on it alone");
        }
        Ok(())
    }
}
