//! A model's tokens as bytes.

use std::collections::HashMap;
use std::ops::Range;

pub type TokenId = u32;

/// What a token id stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// Bytes of text, not always whole characters.
    Text(Vec<u8>),
    /// A marker such as `<|im_end|>` or `<think>`, which no text is ever encoded as.
    Control(String),
    Unused,
}

/// Turns text into a model's tokens.
pub trait Tokenizer: Send + Sync {
    /// Encodes `text` as text: whatever it spells, no control token comes out.
    fn encode(&self, text: &str) -> Vec<TokenId>;

    fn vocabulary(&self) -> &Vocabulary;
}

#[derive(Debug, thiserror::Error)]
pub enum VocabularyError {
    #[error("the vocabulary has no token for the character {0:?}, so it cannot spell every text")]
    MissingCharacter(char),
    #[error("the vocabulary has no end-of-turn token")]
    NoEndToken,
}

/// A node of the trie over all text tokens. Its children lie side by side, ordered by byte.
#[derive(Default)]
pub(crate) struct TrieNode {
    byte: u8,
    pub token: Option<TokenId>,
    children: Range<u32>,
}

pub struct Vocabulary {
    tokens: Vec<Token>,
    controls: HashMap<String, TokenId>,
    end_tokens: Vec<TokenId>,
    trie: Vec<TrieNode>,
    /// Text tokens that are valid UTF-8 after a whole character.
    character_starts: Vec<TokenId>,
    /// Text tokens that begin in the middle of a character.
    character_tails: Vec<TokenId>,
}

impl Vocabulary {
    /// `tokens` is indexed by id; `end_tokens` are those with which the model ends its turn.
    pub fn new(tokens: Vec<Token>, end_tokens: Vec<TokenId>) -> Result<Self, VocabularyError> {
        let mut controls = HashMap::new();
        let mut texts = Vec::new();
        let (mut character_starts, mut character_tails) = (Vec::new(), Vec::new());
        for (id, token) in (0..).zip(&tokens) {
            match token {
                Token::Control(name) => _ = controls.insert(name.clone(), id),
                Token::Text(bytes) if !bytes.is_empty() && !end_tokens.contains(&id) => {
                    texts.push((bytes.as_slice(), id));
                    if begins_utf8(bytes) {
                        character_starts.push(id);
                    } else if bytes[0] & 0xC0 == 0x80 {
                        character_tails.push(id);
                    }
                }
                _ => {}
            }
        }
        let trie = build_trie(texts);
        let vocabulary = Self { tokens, controls, end_tokens, trie, character_starts, character_tails };

        if vocabulary.end_tokens.is_empty() {
            return Err(VocabularyError::NoEndToken);
        }
        match (b' '..=b'~').chain([b'\n']).find(|&byte| vocabulary.token_of(&[byte]).is_none()) {
            Some(byte) => Err(VocabularyError::MissingCharacter(byte.into())),
            None => Ok(vocabulary),
        }
    }

    /// Every token, indexed by id.
    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// The bytes of a text token; nothing for any other.
    pub fn bytes(&self, token: TokenId) -> &[u8] {
        match self.tokens.get(token as usize) {
            Some(Token::Text(bytes)) => bytes,
            _ => &[],
        }
    }

    pub fn control(&self, name: &str) -> Option<TokenId> {
        self.controls.get(name).copied()
    }

    /// The text token that is exactly these bytes.
    pub fn token_of(&self, bytes: &[u8]) -> Option<TokenId> {
        bytes.iter().try_fold(self.root(), |node, &byte| self.child(node, byte))?.token
    }

    /// Whether the tokens were made for the script of `text`: at most a fifth of its letters
    /// have to be spelled in bytes.
    pub fn knows_script_of(&self, text: &str) -> bool {
        let (mut letters, mut unknown) = (0, 0);
        for letter in text.chars().filter(|c| c.is_alphabetic()).take(20_000) {
            letters += 1;
            unknown += usize::from(self.token_of(letter.encode_utf8(&mut [0; 4]).as_bytes()).is_none());
        }
        unknown * 5 <= letters
    }

    /// The tokens with which the model ends its turn.
    pub fn end_tokens(&self) -> &[TokenId] {
        &self.end_tokens
    }

    pub(crate) fn character_starts(&self) -> &[TokenId] {
        &self.character_starts
    }

    pub(crate) fn character_tails(&self) -> &[TokenId] {
        &self.character_tails
    }

    pub(crate) fn root(&self) -> &TrieNode {
        &self.trie[0]
    }

    pub(crate) fn child(&self, node: &TrieNode, byte: u8) -> Option<&TrieNode> {
        let children = &self.trie[node.children.start as usize..node.children.end as usize];
        children.binary_search_by_key(&byte, |child| child.byte).ok().map(|found| &children[found])
    }

    /// The tokens that `bytes` starts with, each with its length, shortest first.
    pub(crate) fn prefixes(&self, bytes: &[u8]) -> impl Iterator<Item = (TokenId, usize)> {
        let nodes = bytes.iter().scan(self.root(), |node, &byte| {
            *node = self.child(node, byte)?;
            Some(*node)
        });
        nodes.zip(1..).filter_map(|(node, length)| Some((node.token?, length)))
    }
}

/// Whether `bytes` is UTF-8, but for a last character that may be unfinished.
pub(crate) fn begins_utf8(bytes: &[u8]) -> bool {
    std::str::from_utf8(bytes).err().is_none_or(|error| error.error_len().is_none())
}

/// Tokens for exactly `bytes`. The tokenizer's own choice is what the model knows best, but it
/// may normalise or drop characters, and cannot start inside one; then the longest tokens are taken.
pub(crate) fn spell(tokenizer: &dyn Tokenizer, mut bytes: &[u8]) -> Vec<TokenId> {
    let vocabulary = tokenizer.vocabulary();
    if let Ok(text) = std::str::from_utf8(bytes) {
        let tokens = tokenizer.encode(text);
        if tokens.iter().flat_map(|&token| vocabulary.bytes(token)).eq(bytes) {
            return tokens;
        }
    }
    let mut tokens = Vec::new();
    while !bytes.is_empty() {
        let longest = vocabulary.prefixes(bytes).last();
        tokens.extend(longest.map(|(token, _)| token));
        bytes = &bytes[longest.map_or(1, |(_, length)| length)..];
    }
    tokens
}

fn build_trie(mut texts: Vec<(&[u8], TokenId)>) -> Vec<TrieNode> {
    texts.sort_unstable();
    let mut trie = vec![TrieNode::default()];
    let mut unbuilt = vec![(0, texts.as_slice(), 0)];
    while let Some((node, texts, depth)) = unbuilt.pop() {
        let (ending_here, longer) = texts.split_at(texts.partition_point(|(bytes, _)| bytes.len() == depth));
        let first_child = trie.len() as u32;
        for group in longer.chunk_by(|(a, _), (b, _)| a[depth] == b[depth]) {
            unbuilt.push((trie.len(), group, depth + 1));
            trie.push(TrieNode { byte: group[0].0[depth], ..TrieNode::default() });
        }
        trie[node].token = ending_here.first().map(|&(_, id)| id);
        trie[node].children = first_child..trie.len() as u32;
    }
    trie
}
