//! The peers: llguidance's substring grammar, and the standard library's exact search.

use std::sync::Arc;

use ear_core::{TokenId, Tokenizer, Vocabulary, is_boundary};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::json;

use crate::milliseconds;

pub struct Guidance(ParserFactory);

impl Guidance {
    pub fn new(vocabulary: &Vocabulary) -> anyhow::Result<Self> {
        let size = vocabulary.tokens().len() as TokenId;
        let words: Vec<Vec<u8>> = (0..size).map(|token| vocabulary.bytes(token).to_vec()).collect();
        let trie = TokTrie::from(&TokRxInfo::new(size, vocabulary.end_tokens()[0]), &words);
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new_simple(&environment)?;
        // Its default limits refuse a grammar of this size.
        let limits = factory.quiet().limits_mut();
        (limits.initial_lexer_fuel, limits.step_lexer_fuel) = (1 << 40, 1 << 40);
        (limits.max_lexer_states, limits.max_grammar_size) = (1 << 30, 1 << 30);
        Ok(Self(factory))
    }

    /// Any run of the text's words, ready for its first token.
    pub fn index(&self, text: &str) -> anyhow::Result<Matcher> {
        let cuts: Vec<usize> = (0..=text.len()).filter(|&at| is_boundary(text, at)).collect();
        let words: Vec<&str> = cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).collect();
        let grammar = TopLevelGrammar::from_lark(format!("start: %regex {}", json!({"substring_chunks": words})));
        let mut matcher = Matcher::new(self.0.create_parser(grammar));
        matcher.compute_mask()?;
        Ok(matcher)
    }
}

/// One pass only: llguidance remembers the states that it has been through.
pub fn mask_milliseconds(tokenizer: &dyn Tokenizer, mut matcher: Matcher, quotes: &[&str]) -> anyhow::Result<f64> {
    let (mut total, mut steps) = (0.0, 0);
    for quote in quotes {
        for token in tokenizer.encode(quote) {
            let mut outcome = Ok(());
            total += milliseconds(|| outcome = matcher.compute_mask().and_then(|_| matcher.consume_token(token)));
            outcome?;
            steps += 1;
        }
        matcher.reset()?;
    }
    Ok(total / f64::from(steps))
}

/// Does less than the verifier: no folds, no boundaries, no overlapping places.
pub fn count_exact(text: &str, claims: &[String]) -> Vec<usize> {
    claims.iter().map(|claim| text.matches(claim.as_str()).count()).collect()
}
