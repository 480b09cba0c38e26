//! An encoder's tokenizer, for which a special token's name in a text is plain text.

use std::path::Path;

use serde_json::{Value, json};
use tokenizers::{
    Encoding, NormalizedString, Normalizer, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer, Tokenizer,
};

use super::Result;
use super::frame::{Frame, Token};
use super::unigram::Unigram;
use crate::error::read_optional_json;
use crate::tokenizer::chunks;
use crate::{ModelError, tokenizer_file};

/// Stand for the two texts while the frame is found.
const PLACEHOLDERS: [u32; 2] = [u32::MAX - 1, u32::MAX];

pub struct TextTokenizer {
    inner: Tokenizer,
    /// Stands in for the model of `inner`.
    unigram: Option<Unigram>,
    limit: usize,
    pub checksum: u32,
}

impl TextTokenizer {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut json = tokenizer_file::read(folder)?;
        // A saved limit would cut texts in silence.
        json["truncation"] = Value::Null;
        json["padding"] = Value::Null;
        hide_special_pieces(&mut json);
        let has_added_words =
            json["added_tokens"].as_array().into_iter().flatten().any(|token| token["special"] != true);
        let unigram = Unigram::new(&json["model"]).filter(|_| !has_added_words);
        if unigram.is_some() {
            json["added_tokens"] = json!([]);
            json["model"] = json!({"type": "WordLevel", "vocab": {}, "unk_token": ""});
        }
        let file = folder.join(tokenizer_file::FILE);
        let mut inner: Tokenizer = json.to_string().parse().map_err(|error| ModelError::in_file(&file, error))?;
        inner.set_encode_special_tokens(true);
        let limit = read_optional_json(&folder.join("tokenizer_config.json"))?["model_max_length"].as_u64();
        let limit = limit.map_or(usize::MAX, |limit| limit as usize);
        let checksum = crc32fast::hash(&std::fs::read(&file).map_err(|error| ModelError::in_file(&file, error))?);
        Ok(Self { inner, unigram, limit, checksum })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let by_chunk = chunks(text).map(|chunk| self.encode_chunk(chunk).map_err(failed));
        Ok(by_chunk.collect::<Result<Vec<_>>>()?.concat())
    }

    fn encode_chunk(&self, chunk: &str) -> tokenizers::Result<Vec<u32>> {
        let Some(unigram) = &self.unigram else { return Ok(self.inner.encode_fast(chunk, false)?.get_ids().into()) };
        let mut text = NormalizedString::from(chunk);
        if let Some(normalizer) = self.inner.get_normalizer() {
            normalizer.normalize(&mut text)?;
        }
        let mut words = PreTokenizedString::from(text);
        if let Some(splitter) = self.inner.get_pre_tokenizer() {
            splitter.pre_tokenize(&mut words)?;
        }
        let words = words.get_splits(OffsetReferential::Normalized, OffsetType::Byte);
        Ok(words.iter().flat_map(|(word, ..)| unigram.encode(word)).collect())
    }

    /// What the tokenizer puts around one text or two, for a model of so many positions.
    pub fn frame(&self, is_pair: bool, positions: usize) -> Result<Frame> {
        let text = |segment: u32| {
            let token = tokenizers::Token::new(PLACEHOLDERS[segment as usize], String::new(), (0, 0));
            Encoding::from_tokens(vec![token], segment)
        };
        let framed = self.inner.post_process(text(0), is_pair.then(|| text(1)), true).map_err(failed)?;
        let all: Vec<_> =
            framed.get_ids().iter().zip(framed.get_type_ids()).map(|(&id, &segment)| Token { id, segment }).collect();
        let [first, second] = PLACEHOLDERS.map(|id| all.iter().position(|token| token.id == id));
        let places = first.zip(if is_pair { second } else { first });
        let Some((first, second)) = places.filter(|&(first, second)| 0 < first && first <= second) else {
            return Err(ModelError::Failed("its tokenizer's `post_processor` puts no token before a text".into()));
        };
        let frame = Frame {
            before: all[..first].into(),
            between: all.get(first + 1..second).unwrap_or_default().into(),
            after: all[second + 1..].into(),
            segments: [all[first].segment, all[second].segment],
            limit: self.limit.min(positions),
        };
        frame.check_room(0).map(|()| frame)
    }
}

/// A unigram vocabulary lists `<s>` and the like as pieces too. With a space before them they match no text.
fn hide_special_pieces(json: &mut Value) {
    let special = json["added_tokens"].as_array().into_iter().flatten().filter(|token| token["special"] == true);
    let ids: Vec<u64> = special.filter_map(|token| token["id"].as_u64()).collect();
    for id in ids {
        if let Some(Value::String(piece)) = json.pointer_mut(&format!("/model/vocab/{id}/0")) {
            piece.insert(0, ' ');
        }
    }
}

fn failed(error: tokenizers::Error) -> ModelError {
    ModelError::Failed(format!("the tokenizer failed: {error}"))
}
