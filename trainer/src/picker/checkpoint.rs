//! A picker run's whole state in one safetensors file, which is replaced atomically.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use ear_model::training::{Array, Parameters};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::recipe::PickerRecipe;
use super::validation::Rankings;
use crate::run::checkpoint::{FILE, checksum, difference, replace_file};
use crate::training::{Adam, Learner};

const VERSION: &str = "picker 1";
const METADATA: &str = "notes";

pub struct PickerCheckpoint {
    pub metadata: Metadata,
    pub learner: Learner,
}

#[derive(Deserialize, Serialize)]
pub struct Metadata {
    pub recipe: PickerRecipe,
    pub model_checksum: u32,
    pub data_checksum: u32,
    /// How much of `metrics.jsonl` belongs to the steps taken.
    pub journal_bytes: u64,
    /// Of the model that the run started from.
    pub before: Rankings,
}

impl Metadata {
    pub fn check_same(&self, recipe: &PickerRecipe) -> anyhow::Result<()> {
        // Files may move; the checksums tell whether they are the same.
        let moved = PickerRecipe { data: self.recipe.data.clone(), ..recipe.clone() };
        if let Some(cause) = difference("", &serde_json::to_value(&self.recipe)?, &serde_json::to_value(moved)?) {
            bail!("cannot resume: {cause}; to go on with other settings, use `start_from` and another --out");
        }
        Ok(())
    }
}

impl PickerCheckpoint {
    pub fn steps(&self) -> usize {
        self.learner.adam.steps as usize
    }

    pub fn save(&self, folder: &Path) -> anyhow::Result<()> {
        let (Learner { parameters, adam }, mut tensors) = (&self.learner, BTreeMap::new());
        for ((name, Array { shape, values }), [mean, square]) in parameters.arrays.iter().zip(&adam.moments) {
            for (kind, values) in [("weight", values), ("mean", mean), ("square", square)] {
                let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?;
                tensors.insert(format!("{kind}/{name}"), view);
            }
        }
        // As TOML, since JSON's numbers are not read back to the last bit.
        let notes = toml::to_string(&Notes { scale: parameters.scale, steps: adam.steps, run: &self.metadata })?;
        tensors.insert(METADATA.into(), TensorView::new(Dtype::U8, vec![notes.len()], notes.as_bytes())?);

        replace_file(folder, VERSION, tensors)
    }

    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let file = folder.join(FILE);
        let bytes = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        Self::parse(&bytes).with_context(|| file.display().to_string())
    }

    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let header: HashMap<_, _> =
            SafeTensors::read_metadata(bytes).context("damaged")?.1.metadata().clone().unwrap_or_default();
        ensure!(
            header.get("version").is_some_and(|version| version == VERSION),
            "not the checkpoint of a picker's run"
        );
        let tensors: BTreeMap<_, _> = SafeTensors::deserialize(bytes)?.tensors().into_iter().collect();
        ensure!(header.get("checksum") == Some(&checksum(&tensors)), "damaged: its checksum is wrong");
        let Notes { scale, steps, run } = toml::from_slice(tensors.get(METADATA).context("it has no notes")?.data())?;

        let [arrays, means, squares] = ["weight/", "mean/", "square/"].map(|kind| {
            let array = |(name, view): (&String, &TensorView)| {
                let name = name.strip_prefix(kind)?.to_owned();
                let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
                Some((name, Array { shape: view.shape().into(), values }))
            };
            tensors.iter().filter_map(array).collect::<BTreeMap<_, _>>()
        });
        let moments = means.into_values().zip(squares.into_values()).map(|(mean, square)| [mean.values, square.values]);
        let (parameters, adam) =
            (Parameters { arrays, scale, tokens: Vec::new() }, Adam { steps, moments: moments.collect() });
        Ok(Self { metadata: run, learner: Learner { parameters, adam } })
    }
}

#[derive(Deserialize, Serialize)]
struct Notes<M> {
    scale: f32,
    steps: i32,
    run: M,
}
