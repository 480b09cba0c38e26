//! What a caller may add to a reply: a calculator for the reasoning, and a grammar for the answer.

use std::borrow::Cow;
use std::sync::Arc;

use super::{AllowedTokens, Decoder, Prose, Reply, State};
use crate::tags::Stage;
use crate::vocabulary::{TokenId, spell};

/// A place in the grammar of an answer.
pub trait AnswerGrammar: Send + Sync {
    /// Those of text that may come next.
    fn next_tokens(&self) -> &[TokenId];

    fn can_end(&self) -> bool;

    /// `token` is one of the next tokens.
    fn after(&self, token: TokenId) -> Arc<dyn AnswerGrammar>;
}

/// Given the reply so far and its open stage's text, what to write of a calculation. The flag says that the model adds
/// nothing to the text.
pub type Calculator<'a> = Arc<dyn Fn(&Reply, &str, bool) -> Option<String> + Send + Sync + 'a>;

impl<'a> Decoder<'a> {
    /// Has a new decoder write only an answer that `grammar` takes.
    #[must_use]
    pub fn answering_by(self, grammar: Option<Arc<dyn AnswerGrammar>>) -> Self {
        Self { grammar, ..self }
    }

    /// Has a new decoder write the result of each expression itself, as models guess at arithmetic.
    #[must_use]
    pub fn calculating(self, calculator: Option<Calculator<'a>>) -> Self {
        Self { calculator, ..self }
    }

    fn grammar(&self) -> Option<&Arc<dyn AnswerGrammar>> {
        self.grammar.as_ref().filter(|_| self.stage == Stage::Answer)
    }

    pub(super) fn allowed_in(&self, prose: &Prose<'a>) -> AllowedTokens<'a> {
        let Some(grammar) = self.grammar() else { return prose.allowed() };
        let mut allowed = AllowedTokens { text: Cow::Owned(grammar.next_tokens().into()), ..AllowedTokens::default() };
        if grammar.can_end() || allowed.text.is_empty() {
            allowed.structure.extend(self.tokenizer.vocabulary().end_tokens());
            allowed.structure.extend(prose.closing_tokens().first());
        }
        allowed
    }

    /// [`Self::accept_prose`], and then whatever the grammar or the calculator leaves no choice in.
    pub(super) fn accept_guided(&mut self, prose: Prose<'a>, token: TokenId) {
        let end = self.tokenizer.vocabulary().end_tokens()[0];
        let Some(grammar) = self.grammar() else {
            let vocabulary = self.tokenizer.vocabulary();
            let closes = || vocabulary.end_tokens().contains(&token) || vocabulary.bytes(token).ends_with(b"</");
            self.state = State::Prose(prose);
            if self.stage == Stage::Reasoning && closes() {
                self.calculate(true);
            }
            self.force_prose(token);
            return self.calculate(false);
        };
        if !grammar.next_tokens().contains(&token) {
            return self.accept_prose(prose, end);
        }
        let next = grammar.after(token);
        let is_whole = next.next_tokens().is_empty();
        self.grammar = Some(next);
        self.accept_prose(prose, token);
        if is_whole {
            self.force_prose(end);
        }
    }

    fn calculate(&mut self, is_ending: bool) {
        let calculator = self.calculator.as_ref().filter(|_| self.stage >= Stage::Reasoning);
        let (Some(calculator), State::Prose(prose)) = (calculator, &self.state) else { return };
        let Some(result) = calculator(&self.reply, prose.text(), is_ending) else { return };
        let tokens = spell(self.tokenizer, result.as_bytes());
        // A part of a number would be another number.
        if self.reply.tokens + tokens.len() < self.deadline {
            tokens.into_iter().for_each(|token| self.force_prose(token));
            if let State::Prose(prose) = &mut self.state {
                prose.end_result();
            }
        }
    }

    fn force_prose(&mut self, token: TokenId) {
        match std::mem::replace(&mut self.state, State::Done) {
            State::Prose(prose) => self.accept_prose(prose, token),
            other => self.state = other,
        }
    }
}
