//! What a caller may add to free text: a grammar for the answer, and a calculator for the reasoning.

use std::borrow::Cow;
use std::sync::Arc;

use super::{AllowedTokens, Decoder, Prose, State};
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

/// Given text that ends in an equals sign, the value of the expression before that. None for any other text.
pub type Calculator = fn(&str) -> Option<String>;

impl<'a> Decoder<'a> {
    /// Has a new decoder write only an answer that `grammar` takes.
    #[must_use]
    pub fn answering_by(self, grammar: Option<Arc<dyn AnswerGrammar>>) -> Self {
        Self { grammar, ..self }
    }

    /// Has a new decoder write the result of each expression itself, as models guess at arithmetic.
    #[must_use]
    pub fn calculating(self, calculator: Option<Calculator>) -> Self {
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
            self.accept_prose(prose, token);
            return self.calculate();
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

    fn calculate(&mut self) {
        let (Some(calculator), State::Prose(prose)) = (self.calculator, &self.state) else { return };
        let Some(result) = calculator(prose.text()).filter(|_| self.stage >= Stage::Reasoning) else { return };
        let tokens = spell(self.tokenizer, format!(" {result}").as_bytes());
        // A part of a number would be another number.
        if self.reply.tokens + tokens.len() < self.deadline {
            tokens.into_iter().for_each(|token| self.force_prose(token));
        }
    }

    fn force_prose(&mut self, token: TokenId) {
        match std::mem::replace(&mut self.state, State::Done) {
            State::Prose(prose) => self.accept_prose(prose, token),
            other => self.state = other,
        }
    }
}
