//! Estimates a recipe's memory from its model's sizes alone.

use std::fmt;

use anyhow::Context;
use ear_model::ModelConfig;

use crate::recipe::{DataSource, Precision, Recipe, Weights};

/// For data with no length of its own.
const USUAL_DOCUMENT: usize = 2048;
const INSTRUCTIONS_AND_QUESTION: usize = 256;
/// The program, its data and tokenizers; on a GPU, the runtime.
const OVERHEAD: f64 = 0.4 * GIB;
const GIB: f64 = (1 << 30) as f64;

/// Layers, hidden size, heads, KV heads, head size, an MLP's width, experts, experts a token, and table rows.
type Sizes = [usize; 9];

/// The built-in recipes' models, so that planning for them needs no network. Untied tables count twice.
const KNOWN: [(&str, Sizes); 6] = [
    ("HuggingFaceTB/SmolLM2-135M-Instruct", [30, 576, 9, 3, 64, 1536, 1, 1, 49_152]),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", [32, 960, 15, 5, 64, 2560, 1, 1, 49_152]),
    ("Qwen/Qwen2.5-1.5B-Instruct", [28, 1536, 12, 2, 128, 8960, 1, 1, 151_936]),
    ("Qwen/Qwen3-4B-Instruct-2507", [36, 2560, 32, 8, 128, 9728, 1, 1, 151_936]),
    ("Qwen/Qwen3-14B", [40, 5120, 40, 8, 128, 17_408, 1, 1, 2 * 151_936]),
    ("Qwen/Qwen3-30B-A3B-Thinking-2507", [48, 2048, 32, 4, 128, 768, 128, 8, 2 * 151_936]),
];

fn sizes(model: &str) -> anyhow::Result<Sizes> {
    if let Some((_, sizes)) = KNOWN.iter().find(|(name, _)| *name == model) {
        return Ok(*sizes);
    }
    let config = ModelConfig::of(model).with_context(|| format!("cannot read the configuration of {model}"))?;
    let number = |keys: &[&str]| keys.iter().find_map(|&key| config.json.get(key)?.as_u64()).unwrap_or(1) as usize;
    let tables = if config.json.get("tie_word_embeddings") == Some(&true.into()) { 1 } else { 2 };
    let (inner, experts) =
        (number(&["moe_intermediate_size", "intermediate_size"]), number(&["num_local_experts", "num_experts"]));
    let ModelConfig { layers, hidden_size, heads, kv_heads, head_size, vocabulary_size, .. } = config;
    Ok([
        layers,
        hidden_size,
        heads,
        kv_heads,
        head_size,
        inner,
        experts,
        number(&["num_experts_per_tok"]),
        tables * vocabulary_size,
    ])
}

pub struct MemoryEstimate {
    weights: f64,
    trained: f64,
    /// The tokens of a prompt with its replies.
    group: usize,
    /// In bytes: without a GPU; on one; and of main memory beside it.
    cpu: f64,
    gpu: f64,
    beside_gpu: f64,
}

impl MemoryEstimate {
    pub fn of(recipe: &Recipe) -> anyhow::Result<Self> {
        let [layers, hidden, heads, kv_heads, size, inner, experts, chosen, rows] =
            sizes(&recipe.model)?.map(|size| size as f64);
        let (queries, keys, rl) = (heads * size, kv_heads * size, &recipe.rl);
        let weights = layers * hidden * (2.0 * (queries + keys) + 3.0 * inner * experts) + rows * hidden;
        let in_mlp = if experts > 1.0 { 0.0 } else { 3.0 * (hidden + inner) };
        let lora = layers * recipe.lora.rank as f64 * (4.0 * hidden + 2.0 * (queries + keys) + in_mlp);
        let trained = if recipe.weights == Weights::All { weights } else { lora };
        // Values, two moments and a gradient, in f32.
        let optimiser = 16.0 * (trained + if recipe.has_local_judge() { lora } else { 0.0 })
            + if rl.kl > 0.0 { 4.0 * trained } else { 0.0 };

        let used = recipe.sft.mix.keys().chain(rl.mix.keys()).map(|name| &recipe.data[name]);
        let longest = used
            .map(|source| source.most_read().or(source.tokens.map(|[_, most]| most)).unwrap_or(USUAL_DOCUMENT))
            .max();
        // In turns, each rollout is shown text of its own.
        let shown = rl
            .mix
            .keys()
            .map(|name| &recipe.data[name])
            .filter(|source| source.agent)
            .filter_map(DataSource::most_read);
        let reply = match recipe.has_environment() {
            true => recipe.environment.context_tokens,
            false => rl.max_tokens + shown.max().unwrap_or(0),
        };
        let replies = if rl.steps > 0 { rl.rollouts * reply } else { 0 };
        let group = longest.unwrap_or(0) + INSTRUCTIONS_AND_QUESTION + replies;
        let stored = if recipe.precision == Precision::F32 { 4.0 } else { 2.0 };
        let sampled = if rl.steps > 0 { (rl.batch * group).min(recipe.memory.rollout_tokens).max(group) } else { 0 };
        let kv = sampled as f64 * layers * 2.0 * keys * stored;

        // What a backward pass holds, and the part of it that can be offloaded.
        let pass = |on_gpu: bool| {
            let (tokens, value) =
                (group.max(recipe.memory.pass_tokens(on_gpu)) as f64, if on_gpu { stored } else { 4.0 });
            let whole_layers = tokens * layers * (hidden + 3.0 * (queries + keys) + 2.0 * inner * chosen) * value;
            let one_layer = tokens * (8.0 * hidden + 7.0 * (queries + keys))
                + tokens.min(8192.0) * chosen * (8.0 * inner + 3.0 * hidden);
            let logits = if on_gpu { 2048.0 } else { 192.0 } * 4.0 * rows.min(160_000.0);
            let inputs = tokens * layers * hidden * value;
            [
                whole_layers.min(recipe.memory.activation_bytes(on_gpu) as f64)
                    + one_layer.max(logits) * value
                    + inputs,
                inputs,
            ]
        };
        // A CPU keeps the weights twice, once transposed.
        let cpu = OVERHEAD + 2.0 * weights * stored + optimiser + kv.max(pass(false)[0]);
        let offloaded = if recipe.memory.offload { pass(true)[1] } else { 0.0 };
        let gpu = OVERHEAD + weights * stored + 4.0 * trained + kv.max(pass(true)[0] - offloaded);
        Ok(Self { weights, trained, group, cpu, gpu, beside_gpu: OVERHEAD + optimiser + offloaded })
    }

    /// Whether this machine has that much.
    pub fn verdict(&self) -> String {
        let gpu = ear_model::gpu().map(|gpu| ear_model::free_memory(&gpu) as f64);
        self.verdict_with(ear_model::total_main_memory() as f64, gpu)
    }

    fn verdict_with(&self, main: f64, gpu: Option<f64>) -> String {
        let needs = match gpu {
            Some(free) => vec![("free GPU memory", self.gpu, free), ("main memory", self.beside_gpu, main)],
            None => vec![("main memory, with no GPU", self.cpu, main)],
        };
        match needs.into_iter().find(|(_, needed, there)| needed > there) {
            Some((kind, needed, there)) => format!(
                "warning: the run does not fit: it needs {:.1} GiB of {kind}, and this machine has {:.1}",
                needed / GIB,
                there / GIB
            ),
            None => format!("the run fits this machine's {}", if gpu.is_some() { "GPU" } else { "main memory" }),
        }
    }
}

/// As TOML comments.
impl fmt::Display for MemoryEstimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "# Memory, estimated for {:.0} million weights, {:.1} million of them trained, and a prompt with its replies of {} tokens:\n\
             #   on a CPU: {:.1} GiB\n\
             #   on a GPU: {:.1} GiB, and {:.1} GiB of main memory\n",
            self.weights / 1e6,
            self.trained / 1e6,
            self.group,
            self.cpu / GIB,
            self.gpu / GIB,
            self.beside_gpu / GIB
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_recipe_for_one_gpu_fits_a_large_card_and_no_small_one() {
        let estimate = MemoryEstimate::of(&crate::recipe::load("qwen3-4b", &[]).unwrap()).unwrap();
        let verdict = |main: f64, gpu: Option<f64>| estimate.verdict_with(main * GIB, gpu.map(|gpu| gpu * GIB));
        assert!(verdict(64.0, Some(78.0)).starts_with("the run fits"));
        assert!(verdict(64.0, Some(23.0)).contains("of free GPU memory, and this machine has 23.0"));
        assert!(verdict(1.0, Some(78.0)).contains("of main memory") && verdict(16.0, None).contains("no GPU"));
    }
}
