//! Qwen3-Embedding and Qwen3-Reranker, on the transformer that also answers.

use std::path::Path;

use candle_core::Tensor;

use super::Result;
use super::frame::{Frame, Input, tokens};
use super::sentence_config::SEARCH_TASK;
use crate::{
    Adapter, Backend, BackendUser, Differentiable, ModelError, ModelFiles, ModelTokenizer, Precision, Segment,
    Transformer, on_best_backend, weights,
};

/// As in the models' cards.
const LONGEST_INPUT: usize = 8192;
/// Inputs are run together up to this many tokens, which bounds their KV.
const BATCH_TOKENS: usize = 1024;
const EMBEDDING_END: &str = "<|endoftext|>";
const RERANKER_START: &str = "<|im_start|>system\nJudge whether the Document meets the requirements based on the \
    Query and the Instruct provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n";
const RERANKER_END: &str = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";

pub struct Decoder {
    transformer: Box<dyn LastRows>,
    tokenizer: ModelTokenizer,
    limit: usize,
    pub hidden_size: usize,
}

impl Decoder {
    /// Also gives checksums of its weights and its tokenizer.
    pub fn for_embedding(folder: &Path, precision: Precision) -> Result<(Self, String)> {
        let mut files = ModelFiles::in_folder(folder.into())?;
        // These are saved without the language model around them, and so need no head.
        let full_name = |name: String| match name.starts_with("model.") || name.starts_with("lm_head.") {
            true => name,
            false => format!("model.{name}"),
        };
        files.tensors = files.tensors.into_iter().map(|(name, tensor)| (full_name(name), tensor)).collect();
        files.config.json.insert("tie_word_embeddings".into(), true.into());
        let decoder = Self::load(&files, None, precision)?;
        let checksums = format!("{} {}", weights::checksum(&files.tensors)?, decoder.tokenizer.fingerprint());
        Ok((decoder, checksums))
    }

    pub fn embedding_frame(&self) -> Result<Frame> {
        let end = self.single_token(EMBEDDING_END)?;
        Ok(Frame { after: tokens(&[end], 0).collect(), limit: self.limit, ..Frame::default() })
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        ear_core::Tokenizer::encode(&self.tokenizer, text)
    }

    pub fn last_states(&self, inputs: &[Input]) -> Result<Vec<Vec<f32>>> {
        Ok(self.transformer.last_rows(inputs, None)?)
    }

    fn load(files: &ModelFiles, adapter: Option<&Adapter>, precision: Precision) -> Result<Self> {
        // Unlike BERT, it runs on a GPU, which has no integer kernels.
        let precision =
            if precision == Precision::Int8 && crate::gpu().is_some() { Precision::Bf16 } else { precision };
        Ok(Self {
            tokenizer: ModelTokenizer::of(files, adapter)?,
            transformer: on_best_backend(&files.config, precision, Load { files, adapter })??,
            limit: files.config.positions.min(LONGEST_INPUT),
            hidden_size: files.config.hidden_size,
        })
    }

    fn single_token(&self, markup: &str) -> Result<u32> {
        match self.tokenizer.encode_markup(markup)[..] {
            [token] => Ok(token),
            _ => Err(ModelError::Failed(format!("its tokenizer has no single token for {markup:?}"))),
        }
    }
}

pub struct Reranker {
    decoder: Decoder,
    yes_and_no: [u32; 2],
}

impl Reranker {
    pub fn load(folder: &Path, adapter: Option<&Adapter>, precision: Precision) -> Result<Self> {
        let decoder = Decoder::load(&ModelFiles::in_folder(folder.into())?, adapter, precision)?;
        Ok(Self { yes_and_no: [decoder.single_token("yes")?, decoder.single_token("no")?], decoder })
    }

    pub fn frame(&self) -> Result<Frame> {
        let markup = |text: &str| tokens(&self.decoder.tokenizer.encode_markup(text), 0).collect();
        let frame = Frame {
            before: markup(&format!("{RERANKER_START}<Instruct>: {SEARCH_TASK}\n<Query>:")),
            between: markup("<Document>:"),
            after: markup(RERANKER_END),
            segments: [0, 0],
            limit: self.decoder.limit,
        };
        frame.check_room(0).map(|()| frame)
    }

    /// With the prompt's spaces, which merge with a text's ends.
    pub fn encode_query(&self, query: &str) -> Vec<u32> {
        self.decoder.encode(&format!(" {query}\n"))
    }

    pub fn encode_passage(&self, passage: &str) -> Vec<u32> {
        self.decoder.encode(&format!(" {passage}"))
    }

    /// The log odds of "yes" against "no".
    pub fn logits(&self, inputs: &[Input]) -> Result<Vec<f32>> {
        let rows = self.decoder.transformer.last_rows(inputs, Some(&self.yes_and_no))?;
        Ok(rows.iter().map(|row| row[0] - row[1]).collect())
    }
}

/// A transformer on any backend.
trait LastRows: Send + Sync {
    /// After each input, the logits of some tokens; or else the hidden state.
    fn last_rows(&self, inputs: &[Input], logits_of: Option<&[u32]>) -> candle_core::Result<Vec<Vec<f32>>>;
}

impl<B: Backend> LastRows for Transformer<B> {
    fn last_rows(&self, inputs: &[Input], logits_of: Option<&[u32]>) -> candle_core::Result<Vec<Vec<f32>>> {
        let inputs: Vec<Vec<u32>> = inputs.iter().map(|input| input.iter().map(|token| token.id).collect()).collect();
        let Some(first) = inputs.first() else { return Ok(Vec::new()) };
        // The instruction and the query are read once.
        let in_common =
            |input: &Vec<u32>| input[..input.len() - 1].iter().zip(first).take_while(|(a, b)| a == b).count();
        let (shared, mut prefix) = (inputs.iter().map(in_common).min().unwrap_or(0), self.new_kv());
        if shared > 0 {
            self.forward(&mut [Segment { tokens: &first[..shared], kv: &mut prefix, logits: 0 }])?;
        }
        let longest = inputs.iter().map(|input| input.len() - shared).max().unwrap_or(1);
        let mut rows = Vec::new();
        for batch in inputs.chunks((BATCH_TOKENS / longest).max(1)) {
            let mut caches = vec![prefix.clone(); batch.len()];
            let segments = batch.iter().zip(&mut caches);
            let mut segments: Vec<_> =
                segments.map(|(input, kv)| Segment { tokens: &input[shared..], kv, logits: 1 }).collect();
            let found = match logits_of {
                Some(ids) => self.forward(&mut segments)?.index_select(&Tensor::new(ids, self.backend().device())?, 1),
                None => self.hidden_states(&mut segments),
            };
            rows.extend(found?.to_dtype(candle_core::DType::F32)?.to_vec2()?);
        }
        Ok(rows)
    }
}

struct Load<'a> {
    files: &'a ModelFiles,
    adapter: Option<&'a Adapter>,
}

impl BackendUser for Load<'_> {
    type Output = Result<Box<dyn LastRows>>;

    fn run<B: Differentiable>(self, backend: B) -> Self::Output {
        Ok(Box::new(Transformer::load(backend, self.files, self.adapter)?))
    }
}
