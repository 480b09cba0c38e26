//! A run's whole state in one safetensors file, which is replaced atomically.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use ear_model::ModelFiles;
use ear_model::training::{Array, Parameters};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::recipe::Recipe;
use crate::training::{Adam, Learner, Progress, State};

pub const FILE: &str = "checkpoint.safetensors";
const VERSION: &str = "1";
/// The tensor that holds `Metadata` as JSON, which may be larger than a header may be.
const METADATA: &str = "notes";
const ROLES: [&str; 3] = ["policy", "judge", "reference"];
/// Keys that may change when a run is resumed.
const FREE_KEYS: [&str; 10] = [
    "checkpoint_seconds",
    "data_dir",
    "memory",
    "model",
    "judge.base",
    "judge.url",
    "validation.judge_groups",
    "rl.outcome_judge_url",
    "environment.processes",
    "environment.timeout_seconds",
];

pub struct Checkpoint {
    pub recipe: Recipe,
    /// A hub name, or an absolute path.
    pub model: String,
    model_checksum: u32,
    /// How much of `metrics.jsonl` and of `rollouts.jsonl` belongs to the steps taken.
    pub journal_bytes: [u64; 2],
    /// Of the training data, for the manifest.
    pub languages: Vec<String>,
    pub state: State,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    recipe: Recipe,
    model: String,
    model_checksum: u32,
    journal_bytes: [u64; 2],
    #[serde(default)]
    languages: Vec<String>,
    #[serde(default)]
    cross_encoder: Option<String>,
    progress: Progress,
    roles: BTreeMap<String, RoleMetadata>,
}

#[derive(Deserialize, Serialize)]
struct RoleMetadata {
    scale: f32,
    tokens: Vec<(String, u32)>,
    adam_steps: i32,
}

impl Checkpoint {
    pub fn new(recipe: &Recipe, model: &ModelFiles, state: State) -> anyhow::Result<Self> {
        let name =
            if Path::new(&recipe.model).is_dir() { model.folder.display().to_string() } else { recipe.model.clone() };
        Ok(Self {
            recipe: recipe.clone(),
            model: name,
            model_checksum: checksum_of(model)?,
            journal_bytes: [0; 2],
            languages: Vec::new(),
            state,
        })
    }

    pub fn steps(&self) -> usize {
        self.state.progress.sft_steps + self.state.progress.rl_steps
    }

    /// Beside a policy whose weights were all trained, a judge on the same model is still for the original ones.
    pub fn has_servable_judge(&self) -> bool {
        let State { judge, cross_encoder, policy, .. } = &self.state;
        judge.is_some() && (cross_encoder.is_some() || policy.parameters.rank().is_some())
    }

    pub fn check_same(&self, recipe: &Recipe) -> anyhow::Result<()> {
        match difference("", &serde_json::to_value(&self.recipe)?, &serde_json::to_value(recipe)?) {
            Some(cause) => {
                bail!("cannot resume: {cause}; to go on with other settings, use `start_from` and another --out")
            }
            None => Ok(()),
        }
    }

    pub fn check_model(&self, model: &ModelFiles) -> anyhow::Result<()> {
        ensure!(
            checksum_of(model)? == self.model_checksum,
            "the run was trained on {}, and {} holds other weights",
            self.model,
            model.folder.display()
        );
        Ok(())
    }
}

/// Of a few tensors, which any training of the model would have changed.
pub fn checksum_of(model: &ModelFiles) -> anyhow::Result<u32> {
    let mut hasher = crc32fast::Hasher::new();
    for (_, tensor) in model.tensors.iter().filter(|(name, _)| name.starts_with("model.layers.0.")).take(12) {
        hasher.update(&tensor.read()?);
    }
    Ok(hasher.finalize())
}

pub fn difference(key: &str, then: &Value, now: &Value) -> Option<String> {
    match (then, now) {
        _ if then == now || FREE_KEYS.contains(&key) => None,
        (Value::Object(old), Value::Object(new)) => old
            .keys()
            .chain(new.keys())
            .find_map(|name| difference(format!("{key}.{name}").trim_start_matches('.'), &then[name], &now[name])),
        _ => Some(format!("`{key}` was {then}, and is now {now}")),
    }
}

pub fn save(folder: &Path, run: &Checkpoint) -> anyhow::Result<()> {
    let (State { policy, judge, cross_encoder, reference, progress }, no_adam) = (&run.state, Adam::default());
    let parts = [
        Some((&policy.parameters, &policy.adam)),
        judge.as_ref().map(|judge| (&judge.parameters, &judge.adam)),
        reference.as_ref().map(|reference| (reference, &no_adam)),
    ];
    let (mut tensors, mut roles) = (BTreeMap::new(), BTreeMap::new());
    for (role, (parameters, adam)) in ROLES.into_iter().zip(parts).filter_map(|(role, part)| Some((role, part?))) {
        roles.insert(
            role.into(),
            RoleMetadata { scale: parameters.scale, tokens: parameters.tokens.clone(), adam_steps: adam.steps },
        );
        for (index, (name, Array { shape, values })) in parameters.arrays.iter().enumerate() {
            ensure!(values.iter().all(|value| value.is_finite()), "the {role}'s {name} is not finite");
            let moments = adam.moments.get(index).into_iter().flatten();
            for (kind, values) in ["weight", "mean", "square"].into_iter().zip([values].into_iter().chain(moments)) {
                tensors.insert(
                    format!("{role}/{kind}/{name}"),
                    TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values))?,
                );
            }
        }
    }
    let (recipe, model, languages) = (run.recipe.clone(), run.model.clone(), run.languages.clone());
    let Checkpoint { model_checksum, journal_bytes, .. } = *run;
    let metadata = serde_json::to_vec(&Metadata {
        recipe,
        model,
        model_checksum,
        journal_bytes,
        languages,
        cross_encoder: cross_encoder.clone(),
        progress: progress.clone(),
        roles,
    })?;
    tensors.insert(METADATA.into(), TensorView::new(Dtype::U8, vec![metadata.len()], &metadata)?);
    replace_file(folder, VERSION, tensors)
}

/// Atomically, with the format's `version` and a checksum in the header.
pub fn replace_file(folder: &Path, version: &str, tensors: BTreeMap<String, TensorView>) -> anyhow::Result<()> {
    let header = [("version".to_owned(), version.to_owned()), ("checksum".into(), checksum(&tensors))];
    let partial = folder.join(format!("{FILE}.partial"));
    safetensors::serialize_to_file(tensors, Some(header.into()), &partial)
        .with_context(|| format!("cannot write {}", partial.display()))?;
    File::open(&partial)?.sync_all()?;
    fs::rename(partial, folder.join(FILE))?;
    Ok(File::open(folder)?.sync_all()?)
}

pub fn load(folder: &Path) -> anyhow::Result<Checkpoint> {
    let file = folder.join(FILE);
    let bytes =
        fs::read(&file).with_context(|| format!("{} holds no run: cannot read its {FILE}", folder.display()))?;
    parse(&bytes).with_context(|| file.display().to_string())
}

fn parse(bytes: &[u8]) -> anyhow::Result<Checkpoint> {
    let header = SafeTensors::read_metadata(bytes).context("damaged")?.1.metadata().clone().unwrap_or_default();
    let version = header.get("version").context("not a checkpoint of ear-trainer")?;
    ensure!(version == VERSION, "its format is version {version}, and this program reads version {VERSION}");
    let tensors: BTreeMap<_, _> = SafeTensors::deserialize(bytes)?.tensors().into_iter().collect();
    ensure!(header.get("checksum") == Some(&checksum(&tensors)), "damaged: its checksum is wrong");
    let Metadata { recipe, model, model_checksum, journal_bytes, languages, cross_encoder, progress, mut roles } =
        serde_json::from_slice(tensors.get(METADATA).context("it has no notes")?.data())?;

    let [policy, judge, reference] = ROLES.map(|role| {
        let RoleMetadata { scale, tokens, adam_steps } = roles.remove(role)?;
        let arrays = |kind: &str| -> BTreeMap<String, Array> {
            let array = |(name, view): (&String, &TensorView)| {
                let name = name.strip_prefix(&format!("{role}/{kind}/"))?.to_owned();
                let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
                Some((name, Array { shape: view.shape().into(), values }))
            };
            tensors.iter().filter_map(array).collect()
        };
        let moments = arrays("mean")
            .into_values()
            .zip(arrays("square").into_values())
            .map(|(mean, square)| [mean.values, square.values]);
        let adam = Adam { steps: adam_steps, moments: moments.collect() };
        Some(Learner { parameters: Parameters { arrays: arrays("weight"), scale, tokens }, adam })
    });
    let (policy, reference) = (policy.context("it has no policy")?, reference.map(|reference| reference.parameters));
    Ok(Checkpoint {
        recipe,
        model,
        model_checksum,
        journal_bytes,
        languages,
        state: State { policy, judge, cross_encoder, reference, progress },
    })
}

pub fn checksum(tensors: &BTreeMap<String, TensorView>) -> String {
    let mut hasher = crc32fast::Hasher::new();
    for (name, view) in tensors {
        hasher.update(name.as_bytes());
        hasher.update(view.data());
    }
    format!("{:08x}", hasher.finalize())
}
