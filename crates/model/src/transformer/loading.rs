//! Builds a transformer from a checkpoint and an adapter. A tensor that finds no place is an error.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Result, Tensor, bail};
use sha2::{Digest, Sha256};

use super::{Adapter, EMBEDDING, HEAD, Transformer, WeightSource};
use crate::backend::Backend;
use crate::error::ModelError;
use crate::model_files::ModelFiles;
use crate::weights::StoredTensor;

pub(super) const TOKEN_ROWS: &str = "token_adapter.trainable_tokens_delta";

impl<B: Backend> Transformer<B> {
    pub fn load(
        backend: B,
        model_files: &ModelFiles,
        adapter: Option<&Adapter>,
    ) -> std::result::Result<Self, ModelError> {
        let mut config = model_files.config.clone();
        let mut files = Files::new(model_files, adapter);
        let settings = (backend.name(), &config.json, adapter.map(|adapter| &adapter.config));
        files.digest.update(serde_json::to_vec(&settings).unwrap_or_default());

        let (embedding, head) = (format!("{EMBEDDING}.weight"), format!("{HEAD}.weight"));
        let saved_rows = files.added.get(&embedding).and_then(|table| table.shape.first().copied());
        let new_tokens = adapter.into_iter().flat_map(|adapter| adapter.token_rows.values().flatten());
        let rows = saved_rows.unwrap_or(config.vocabulary_size);
        config.vocabulary_size = new_tokens.fold(rows, |rows, token| rows.max(token.saturating_add(1)));
        if config.vocabulary_size > 2 * rows {
            let cause = format!("`trainable_token_indices` reaches far past the model's {rows} tokens");
            return Err(ModelError::Failed(cause));
        }
        if config.json.get("tie_word_embeddings") == Some(&true.into()) {
            files.base.remove(&head);
            if files.added.contains_key(&head) || files.added.contains_key(&embedding) {
                // PEFT saves each table that it trained as a copy of its own, which unties them.
                files.base.extend(model_files.tensors.get(&embedding).map(|table| (head, table.clone())));
                config.json.insert("tie_word_embeddings".into(), false.into());
                files.tie_token_rows();
            } else {
                files.added.remove(&format!("{HEAD}.{TOKEN_ROWS}"));
            }
        }

        let transformer = Self::new(backend, config, &mut files)?;
        if let Some(name) = files.base.keys().chain(files.added.keys()).find(|name| !name.ends_with(".inv_freq")) {
            return Err(ModelError::Failed(format!("the tensor {name} has no place in this model")));
        }
        Ok(Self { fingerprint: format!("{:x}", files.digest.finalize()), ..transformer })
    }
}

/// The tensors not yet used.
pub(super) struct Files<'a> {
    base: BTreeMap<String, StoredTensor>,
    added: BTreeMap<String, StoredTensor>,
    adapter: Option<&'a Adapter>,
    base_rows: usize,
    digest: Sha256,
}

impl<'a> Files<'a> {
    pub(super) fn new(model_files: &ModelFiles, adapter: Option<&'a Adapter>) -> Self {
        Self {
            base: model_files.tensors.clone(),
            added: adapter.map(|adapter| adapter.tensors.clone()).unwrap_or_default(),
            adapter,
            base_rows: model_files.config.vocabulary_size,
            digest: Sha256::new(),
        }
    }

    fn tie_token_rows(&mut self) {
        if let Some(rows) = self.added.get(&format!("{EMBEDDING}.{TOKEN_ROWS}")).cloned() {
            self.added.entry(format!("{HEAD}.{TOKEN_ROWS}")).or_insert(rows);
        }
    }

    fn read(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let from_base = self.base.remove(name);
        let Some(stored) = self.added.remove(name).or(from_base) else { bail!("the tensor {name} is missing") };
        if stored.shape != shape {
            bail!("the tensor {name} has the shape {:?}, where the model needs {shape:?}", stored.shape);
        }
        let dtype = match stored.dtype {
            safetensors::Dtype::F32 => DType::F32,
            safetensors::Dtype::BF16 => DType::BF16,
            safetensors::Dtype::F16 => DType::F16,
            other => bail!("the tensor {name} is {other}; F32, BF16 and F16 are supported"),
        };
        let bytes = stored.read().map_err(candle_core::Error::msg)?;
        self.digest.update(format!("{name} {dtype:?} {}", crc32fast::hash(&bytes)));
        Tensor::from_raw_buffer(&bytes, dtype, shape, &Device::Cpu)
    }

    /// A table with a row for each token, grown to `rows`, with the adapter's rows in their places.
    fn table(&mut self, module: &str, rows: usize, width: usize) -> Result<Tensor> {
        let (name, rows_name) = (format!("{module}.weight"), format!("{module}.{TOKEN_ROWS}"));
        let saved = self.added.get(&name).and_then(|table| table.shape.first().copied()).unwrap_or(self.base_rows);
        let mut table = self.read(&name, &[saved, width])?;
        if saved > rows {
            bail!("the tensor {name} has {saved} rows, and the embedding has {rows}");
        }
        // The mean row is as unlikely as an untrained token can be made without a bias.
        if saved < rows {
            let mean = table.to_dtype(DType::F32)?.mean_keepdim(0)?.to_dtype(table.dtype())?;
            table = Tensor::cat(&[table, mean.repeat((rows - saved, 1))?], 0)?;
        }
        let tokens =
            self.adapter.and_then(|adapter| adapter.token_rows.get(module).or(adapter.token_rows.get(EMBEDDING)));
        if let Some(tokens) = tokens.filter(|_| module == EMBEDDING || self.added.contains_key(&rows_name)) {
            let new_rows = self.read(&rows_name, &[tokens.len(), width])?;
            table = table.to_dtype(DType::F32)?;
            for (row, &token) in tokens.iter().enumerate() {
                table.slice_set(&new_rows.narrow(0, row, 1)?.to_dtype(DType::F32)?.copy()?, 0, token)?;
            }
        }
        Ok(table)
    }
}

impl WeightSource for Files<'_> {
    fn tensor(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        match name.strip_suffix(".weight") {
            Some(module @ (EMBEDDING | HEAD)) => self.table(module, shape[0], shape[1]),
            _ => self.read(name, shape),
        }
    }

    fn update(&mut self, module: &str, [outputs, inputs]: [usize; 2]) -> Result<Option<[Tensor; 2]>> {
        let (down, up) = (format!("{module}.lora_A.weight"), format!("{module}.lora_B.weight"));
        let (Some(adapter), Some(stored)) = (self.adapter, self.added.get(&down)) else { return Ok(None) };
        let rank = stored.shape.first().map_or(1, |&rank| rank.max(1));
        let up = (self.read(&up, &[outputs, rank])?.to_dtype(DType::F32)? * adapter.scale(rank))?;
        Ok(Some([self.read(&down, &[rank, inputs])?, up]))
    }
}
