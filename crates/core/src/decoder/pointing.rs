//! The evidence stage of a model that only points at sentences, by typing some of their words.

use std::sync::Arc;

use super::{Cut, Decoder, FinishReason, Prose, Reply, ReplyQuote, State};
use crate::quoting::SentenceFinder;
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
        let Pointing { finder, documents, most_characters, .. } = *pointing;
        let closing = prose.accept(token).or_else(|| {
            self.write(&[token]);
            (prose.tokens() >= MOST_TYPED_TOKENS).then(|| prose.closing_tokens())
        });
        let ((sentence, rest), closing) = if let Some(closing) = closing {
            ((finder.nearest(documents, prose.text()), ""), closing)
        } else if let Some((sentence, rest)) = prose.unspaced_text().and_then(|own| finder.only_one(documents, own)) {
            ((Some(sentence), rest), prose.closing_tokens())
        } else {
            self.state = State::Prose(prose);
            return;
        };
        match sentence.map(|sentence| (sentence, sentence.text(documents))) {
            None => self.cut(Cut::InventedQuote),
            Some((_, text)) if self.quoted(documents).any(|quote| quote.contains(text)) => {}
            Some((sentence, text)) => {
                let (is_first, tokens) =
                    (self.reply.quotes.is_empty(), [self.tokenizer.encode(rest), closing.clone()].concat());
                // The first quote is worth the later stages' tokens: without it there is no reply.
                if self.reply.tokens + tokens.len() > if is_first { self.settings.max_tokens } else { self.deadline } {
                    return self.abandon_quote(&closing);
                }
                if is_first || self.quoted(documents).chain([text]).flat_map(str::chars).count() <= most_characters {
                    self.write(&tokens);
                    return self.add_sentence(documents, sentence);
                }
                self.cut(Cut::LongEvidence);
            }
        }
        // Left to go on, the model would type the same again.
        self.write(&[closing, self.tags.common.clone()].concat());
        self.finish_evidence();
    }

    /// The model has given all of its own quotes.
    pub(super) fn finish_evidence(&mut self) {
        let has_tried = !self.reply.quotes.is_empty() || self.reply.cuts.contains(&Cut::InventedQuote);
        if let Some(Pointing { documents, completion, .. }) = self.pointing.clone().filter(|_| has_tried) {
            for sentence in completion(&self.reply) {
                let tokens = self.tags.around(self.tokenizer.encode(sentence.text(documents)));
                let fits = self.reply.quotes.len() < self.settings.max_evidence
                    && self.reply.tokens + tokens.len() + self.tags.common.len() <= self.deadline;
                if fits && !self.quoted(documents).any(|quote| quote.contains(sentence.text(documents))) {
                    self.write(&tokens);
                    self.add_sentence(documents, sentence);
                }
            }
        }
        if self.reply.quotes.is_empty() {
            self.reply.finish_reason = FinishReason::NoEvidence;
        }
        self.state = State::Done;
        self.close_evidence();
    }

    fn quoted<'s>(&'s self, documents: &'s [Document<'s>]) -> impl Iterator<Item = &'s str> {
        self.reply.quotes.iter().map(|quote| quote.claim(documents).0)
    }

    fn add_sentence(&mut self, documents: &[Document], sentence: Span) {
        self.quoted_angle |= sentence.text(documents).contains('<');
        self.add_quote(ReplyQuote::Placed(sentence));
    }
}
