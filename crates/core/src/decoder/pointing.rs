//! The evidence stage of a model that only points at sentences, by typing some of their words.

use std::sync::Arc;

use super::{Cut, Decoder, EvidenceTags, Prose, Reply, ReplyQuote, State};
use crate::quoting::{SentenceFinder, is_repeat};
use crate::source::{Document, Span};
use crate::vocabulary::TokenId;

/// Words that have told no sentence by then are made up, and such a quote can run on until the budget ends.
const MOST_TYPED_TOKENS: usize = 64;

/// Given a reply up to the model's last quote, the sentences that are to be quoted too.
pub type EvidenceCompletion<'a> = Arc<dyn Fn(&Reply) -> Vec<Span> + Send + Sync + 'a>;

#[derive(Clone)]
pub struct Pointing<'a> {
    pub finder: &'a SentenceFinder,
    /// The finder's.
    pub documents: &'a [Document<'a>],
    /// Of the model's own quotes together, unless the first is longer.
    pub most_characters: usize,
    /// Adds to the model's quotes, if it tried to give any, as far as the limits allow.
    pub completion: EvidenceCompletion<'a>,
}

impl<'a> Decoder<'a> {
    /// Has a new decoder without an index quote the sentence that is meant, in place of what is typed.
    #[must_use]
    pub fn pointing(self, pointing: Pointing<'a>) -> Self {
        Self { pointing: Some(pointing), ..self }
    }

    pub(super) fn accept_pointed(&mut self, pointing: &Pointing, mut prose: Prose<'a>, token: TokenId) {
        let closing = prose.accept(token).or_else(|| {
            self.write(&[token]);
            (prose.tokens() >= MOST_TYPED_TOKENS).then(|| prose.closing_tokens())
        });
        let (Pointing { finder, documents, .. }, quoted) = (pointing, self.reply.places());
        if let Some(closing) = closing {
            let meant = finder.nearest(documents, prose.text(), &quoted);
            self.close_pointed(pointing, meant.map(|sentence| (sentence, "")), &closing);
        } else if let Some(meant) = prose.unspaced_text().and_then(|own| finder.only_one(documents, own, &quoted)) {
            self.close_pointed(pointing, Some(meant), &prose.closing_tokens());
        } else {
            self.state = State::Prose(prose);
        }
    }

    /// `meant` is the sentence, and what is left to write of it.
    fn close_pointed(&mut self, pointing: &Pointing, meant: Option<(Span, &str)>, closing: &[TokenId]) {
        let (documents, quoted) = (pointing.documents, self.reply.places());
        match meant {
            None => self.cut(Cut::InventedQuote),
            Some((sentence, _)) if is_repeat(documents, &quoted, sentence) => {}
            Some((sentence, rest)) => {
                let tokens = [&self.tokenizer.encode(rest), closing].concat();
                // The first quote is worth the later stages' tokens: without it there is no reply.
                let limit = if quoted.is_empty() { self.settings.max_tokens } else { self.deadline };
                if self.reply.tokens + tokens.len() > limit {
                    return self.abandon_quote(closing);
                }
                let characters = quoted.iter().chain([&sentence]).flat_map(|own| own.text(documents).chars()).count();
                if quoted.is_empty() || characters <= pointing.most_characters {
                    return self.add_sentence(documents, sentence, &tokens);
                }
                self.cut(Cut::LongEvidence);
            }
        }
        // Left to go on, the model would type the same again.
        self.write(&[closing, &self.tags.common].concat());
        self.finish_evidence();
    }

    pub(super) fn complete_evidence(&mut self) {
        let has_tried = !self.reply.quotes.is_empty() || self.reply.cuts.contains(&Cut::InventedQuote);
        let Some(Pointing { documents, completion, .. }) = self.pointing.clone().filter(|_| has_tried) else { return };
        for sentence in completion(&self.reply) {
            let EvidenceTags { common, open_quote, close_quote, .. } = &self.tags;
            let tokens = [&open_quote[..], &self.tokenizer.encode(sentence.text(documents)), close_quote].concat();
            let fits = self.reply.quotes.len() < self.settings.max_evidence
                && self.reply.tokens + tokens.len() + common.len() <= self.deadline;
            if fits && !is_repeat(documents, &self.reply.places(), sentence) {
                self.add_sentence(documents, sentence, &tokens);
            }
        }
    }

    fn add_sentence(&mut self, documents: &[Document], sentence: Span, tokens: &[TokenId]) {
        self.write(tokens);
        self.quoted_angle |= sentence.text(documents).contains('<');
        self.add_quote(ReplyQuote::Placed(sentence));
    }
}
