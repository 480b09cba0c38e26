//! What a transformer remembers of one sequence.

use std::io::{Read, Write};

use candle_core::Result;

use crate::backend::LayerKv;

/// A clone is cheap, and shares memory with its source until one of them is written to.
#[derive(Clone)]
pub struct KvCache<K> {
    pub(super) layers: Vec<K>,
    pub(super) tokens: usize,
}

impl<K: LayerKv> KvCache<K> {
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    pub fn bytes_per_token(&self) -> usize {
        self.layers.iter().map(K::bytes_per_token).sum()
    }

    pub fn truncate(&mut self, tokens: usize) -> Result<()> {
        self.tokens = self.tokens.min(tokens);
        self.layers.iter_mut().try_for_each(|layer| layer.truncate(tokens))
    }

    /// The bytes mean something only to a transformer with the same fingerprint.
    pub fn write(&self, file: &mut dyn Write) -> Result<()> {
        self.layers.iter().try_for_each(|layer| layer.write(file))
    }

    pub fn read(mut self, file: &mut dyn Read, tokens: usize) -> Result<Self> {
        self.layers.iter_mut().try_for_each(|layer| layer.read(file, tokens))?;
        Ok(Self { tokens, ..self })
    }
}
