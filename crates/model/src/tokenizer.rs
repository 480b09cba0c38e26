//! A byte-level BPE tokenizer that keeps users' text apart from control tokens.

use std::collections::HashMap;
use std::iter::from_fn;
use std::path::Path;

use ear_core::{Token, TokenId, Vocabulary};
use rayon::prelude::*;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::{DecoderWrapper, Tokenizer};

use crate::chat_template::token_name;
use crate::error::{ModelError, read_json, read_optional_json};
use crate::{Adapter, ModelFiles, tokenizer_file};

/// The library needs about a hundred times a text's size, so long texts go through in chunks.
const CHUNK_BYTES: usize = 32 << 10;

pub struct ModelTokenizer {
    /// Has no added tokens at all. Qwen does not mark `<think>` as special, so the library's
    /// own switch for special tokens would still let a document spell it.
    plain: Tokenizer,
    controls: Vec<(String, TokenId)>,
    vocabulary: Vocabulary,
    fingerprint: String,
}

impl ModelTokenizer {
    pub fn read(folder: &Path) -> Result<Self, ModelError> {
        Self::read_with_settings(folder, folder, &[])
    }

    /// The adapter's tokenizer if it brings one, and else the checkpoint's.
    pub fn of(model_files: &ModelFiles, adapter: Option<&Adapter>) -> Result<Self, ModelError> {
        match adapter.and_then(Adapter::tokenizer_folder) {
            Some(folder) => Self::read_with_settings(folder, &model_files.folder, &[]),
            None => Self::with_added(model_files, adapter.map_or(&[], |adapter| &adapter.added_tokens)),
        }
    }

    /// The checkpoint's, with more control tokens, each a name and an id.
    pub fn with_added(model_files: &ModelFiles, added: &[(String, TokenId)]) -> Result<Self, ModelError> {
        Self::read_with_settings(&model_files.folder, &model_files.folder, added)
    }

    fn read_with_settings(folder: &Path, settings: &Path, more: &[(String, TokenId)]) -> Result<Self, ModelError> {
        let file = folder.join(tokenizer_file::FILE);
        let mut json = tokenizer_file::read(folder)?;
        let added = std::mem::replace(&mut json["added_tokens"], Value::Array(Vec::new()));
        let control =
            |token: &Value| Some((token_name(token)?.to_owned(), TokenId::try_from(token["id"].as_u64()?).ok()?));
        let controls: Vec<_> =
            added.as_array().into_iter().flatten().filter_map(control).chain(more.to_vec()).collect();
        // A saved limit would cut documents in silence.
        json["truncation"] = Value::Null;
        json["padding"] = Value::Null;
        json["post_processor"] = Value::Null;

        let source = json.to_string();
        let plain: Tokenizer = source.parse().map_err(|error| ModelError::in_file(&file, error))?;
        if !matches!(plain.get_decoder(), Some(DecoderWrapper::ByteLevel(_))) {
            return Err(ModelError::in_file(&file, "only byte-level BPE tokenizers are supported"));
        }
        let vocabulary = Vocabulary::new(token_table(&plain, &controls), end_tokens(settings, &controls)?)
            .map_err(|error| ModelError::in_file(&file, error))?;
        let fingerprint = format!("{:.16x}", Sha256::digest(source));
        Ok(Self { plain, controls, vocabulary, fingerprint })
    }

    /// Tells whether a stored token count came from this tokenizer.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The length of `text` in tokens, in constant memory.
    pub fn count(&self, text: &str) -> usize {
        chunks(text).map(|chunk| self.encode_chunk(chunk).len()).sum()
    }

    /// Encodes a chat template's own text, in which a control token's name is that token.
    /// Never pass it a user's text.
    pub fn encode_markup(&self, mut markup: &str) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        loop {
            let found = self.controls.iter().filter_map(|(name, id)| Some((markup.find(name)?, name.len(), *id)));
            let next =
                found.filter(|&(_, length, _)| length > 0).min_by_key(|&(at, length, _)| (at, usize::MAX - length));
            let Some((at, length, id)) = next else { break };
            tokens.extend(ear_core::Tokenizer::encode(self, &markup[..at]));
            tokens.push(id);
            markup = &markup[at + length..];
        }
        tokens.extend(ear_core::Tokenizer::encode(self, markup));
        tokens
    }

    fn encode_chunk(&self, chunk: &str) -> Vec<TokenId> {
        self.plain.encode_fast(chunk, false).expect("byte-level BPE encodes every text").get_ids().to_vec()
    }
}

impl ear_core::Tokenizer for ModelTokenizer {
    fn encode(&self, text: &str) -> Vec<TokenId> {
        // A document that is read whole is tokenised for each question, though its KV is cached.
        let parts: Vec<_> =
            chunks(text).collect::<Vec<_>>().into_par_iter().map(|chunk| self.encode_chunk(chunk)).collect();
        parts.concat()
    }

    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }
}

/// Cuts between a letter and a space or punctuation, where every pre-tokenizer cuts too, so the
/// tokens are those of the whole text. Text with no such place is cut anywhere.
pub(crate) fn chunks(mut text: &str) -> impl Iterator<Item = &str> {
    from_fn(move || {
        let window = &text[..text.floor_char_boundary(CHUNK_BYTES)];
        let is_letter = |c: char| c.is_ascii_alphabetic() || ('\u{4E00}'..='\u{9FFF}').contains(&c);
        let mut pauses = window.rmatch_indices([' ', '\r', '\n', ',', '.', '，', '。']).map(|(at, _)| at);
        let cut = pauses.find(|&at| window.len() < text.len() && window[..at].ends_with(is_letter));
        let (chunk, rest) = text.split_at(cut.unwrap_or(window.len()));
        text = rest;
        (!chunk.is_empty()).then_some(chunk)
    })
}

fn token_table(plain: &Tokenizer, controls: &[(String, TokenId)]) -> Vec<Token> {
    // Byte-level BPE writes printable bytes as themselves, and the others as U+0100 onward.
    let (printable, other): (Vec<u8>, Vec<u8>) =
        (0..=255).partition(|byte| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..));
    let byte_of: HashMap<char, u8> =
        printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(other)).collect();

    let texts = plain.get_vocab(false).into_iter().map(|(piece, id)| {
        (id, piece.chars().map(|c| byte_of.get(&c).copied()).collect::<Option<_>>().map_or(Token::Unused, Token::Text))
    });
    let mut table = Vec::new();
    for (id, token) in texts.chain(controls.iter().map(|(name, id)| (*id, Token::Control(name.clone())))) {
        table.resize(table.len().max(id as usize + 1), Token::Unused);
        table[id as usize] = token;
    }
    table
}

fn end_tokens(folder: &Path, controls: &[(String, TokenId)]) -> Result<Vec<TokenId>, ModelError> {
    let config = read_json(&folder.join("tokenizer_config.json"))?;
    let named = controls.iter().filter(|(name, _)| token_name(&config["eos_token"]) == Some(name));
    let mut ends: Vec<TokenId> = named.map(|&(_, id)| id).collect();
    for file in ["generation_config.json", "config.json"] {
        let json = read_optional_json(&folder.join(file))?;
        let listed = json["eos_token_id"].as_array().map_or(std::slice::from_ref(&json["eos_token_id"]), Vec::as_slice);
        ends.extend(controls.iter().map(|&(_, id)| id).filter(|&id| listed.contains(&id.into())));
    }
    ends.sort_unstable();
    ends.dedup();
    Ok(ends)
}
