//! DeBERTa's positions: a learned row for each distance between two tokens, far ones sharing theirs.

use serde_json::{Value, json};

use super::layer::Linear;
use super::loader::Loader;
use crate::encoder::Result;
use crate::kernels::{Dense, Distances};

#[derive(Clone, Copy)]
pub struct RelativeConfig {
    /// The rows for each direction.
    buckets: usize,
}

impl RelativeConfig {
    /// Takes the settings of DeBERTa-v3 only.
    pub fn of(config: &Value) -> std::result::Result<Self, String> {
        let needed = [
            ("relative_attention", json!(true)),
            ("share_att_key", json!(true)),
            ("position_biased_input", json!(false)),
            ("type_vocab_size", json!(0)),
            ("norm_rel_ebd", json!("layer_norm")),
            ("max_relative_positions", json!(-1)),
        ];
        if let Some((key, value)) = needed.iter().find(|(key, value)| config[key] != *value) {
            return Err(format!("`{key}` is {}, and only {value} is supported", config[key]));
        }
        let kinds = config["pos_att_type"].to_string();
        if !(kinds.contains("p2c") && kinds.contains("c2p")) || config["conv_kernel_size"].as_u64() > Some(0) {
            return Err("`pos_att_type` must hold p2c and c2p, and there must be no `conv_kernel_size`".into());
        }
        let buckets = config["position_buckets"].as_u64().filter(|&buckets| buckets > 3);
        Ok(Self { buckets: buckets.ok_or("`position_buckets` must be 4 or more")? as usize })
    }

    /// As a layer with these maps sees them.
    pub fn distances(self, loader: &Loader, query: &Linear, key: &Linear) -> Result<Distances> {
        let (config, root) = (&loader.files.config, loader.files.root);
        let shape = [2 * self.buckets, config.hidden_size];
        let mut table: Dense = loader.matrix(&format!("{root}.encoder.rel_embeddings.weight"), &shape)?;
        loader.arithmetic.layer_norm(&mut table, &loader.norm(&format!("{root}.encoder.LayerNorm"))?);
        let farthest = config.positions() as isize - 1;
        let rows = (-farthest..=farthest).map(|distance| self.row(distance, farthest)).collect();
        Ok(Distances { rows, queries: query.forward(&table), keys: key.forward(&table) })
    }

    /// Half of the rows are for one distance each, and the others follow its logarithm.
    fn row(self, distance: isize, farthest: isize) -> usize {
        let (half, size) = ((self.buckets / 2) as f32, distance.unsigned_abs() as f32);
        let far = || ((size / half).ln() / (farthest as f32 / half).ln() * (half - 1.0)).ceil() + half;
        let bucket = if size <= half { size } else { far() } as isize * distance.signum();
        self.buckets.saturating_add_signed(bucket).min(2 * self.buckets - 1)
    }
}
