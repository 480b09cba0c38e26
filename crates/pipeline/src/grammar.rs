//! Holds an answer to its type, token by token, with llguidance.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ear_core::{AnswerGrammar, TokenId, Vocabulary};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};

use crate::PipelineError;

/// For one vocabulary, which is indexed when the first grammar is.
#[derive(Default)]
pub struct Grammars(OnceLock<Result<ParserFactory, String>>);

impl Grammars {
    pub(crate) fn start(
        &self,
        grammar: TopLevelGrammar,
        vocabulary: &Vocabulary,
    ) -> Result<Arc<dyn AnswerGrammar>, PipelineError> {
        let factory = self.0.get_or_init(|| {
            let size = vocabulary.tokens().len() as TokenId;
            let words: Vec<Vec<u8>> = (0..size).map(|token| vocabulary.bytes(token).to_vec()).collect();
            let trie = TokTrie::from(&TokRxInfo::new(size, vocabulary.end_tokens()[0]), &words);
            let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
            let mut factory = ParserFactory::new_simple(&environment).map_err(|error| error.to_string())?;
            // Its log would hold users' schemas.
            factory.quiet();
            Ok(factory)
        });
        let parser = factory.as_ref().map_err(|cause| PipelineError::Load(cause.clone()))?.create_parser(grammar);
        let start = Position::of(Matcher::new(parser));
        let error = start.matcher.lock().unwrap_or_else(PoisonError::into_inner).get_error();
        match error {
            Some(error) => Err(PipelineError::AnswerType(error.lines().next().unwrap_or_default().to_owned())),
            None => Ok(Arc::new(start)),
        }
    }
}

struct Position {
    matcher: Mutex<Matcher>,
    next_tokens: Vec<TokenId>,
    can_end: bool,
}

impl Position {
    /// A matcher that has failed allows nothing, so the answer ends, and then has no value.
    fn of(mut matcher: Matcher) -> Self {
        let (can_end, mut next_tokens) = (matcher.is_accepting().unwrap_or(false), Vec::new());
        if !matcher.is_stopped()
            && let (Ok(environment), Ok(mask)) = (matcher.tok_env(), matcher.compute_mask())
        {
            let is_text = |&token: &TokenId| !environment.tok_trie().token(token).is_empty();
            next_tokens.extend(mask.iter().filter(is_text));
        }
        Self { matcher: matcher.into(), next_tokens, can_end }
    }
}

impl AnswerGrammar for Position {
    fn next_tokens(&self) -> &[TokenId] {
        &self.next_tokens
    }

    fn can_end(&self) -> bool {
        self.can_end
    }

    fn after(&self, token: TokenId) -> Arc<dyn AnswerGrammar> {
        let mut matcher = self.matcher.lock().unwrap_or_else(PoisonError::into_inner).clone();
        _ = matcher.consume_token(token);
        Arc::new(Self::of(matcher))
    }
}
