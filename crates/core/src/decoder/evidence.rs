//! The decoder's moves within the evidence stage.

use super::copying::{Copied, Copying};
use super::{AgentAction, AllowedTokens, Cut, Decoder, Event, FinishReason, Prose, ReplyQuote, State};
use crate::quoting::{Cursor, QuoteUnit};
use crate::tags::{CLOSE_QUOTE, OPEN_QUOTE, Stage, spell_markup};
use crate::text::MAX_SENTENCE_BYTES;
use crate::vocabulary::{TokenId, Tokenizer, spell};

/// This close to the deadline a span ends at its next word, rather than be lost in the middle of one.
const SPAN_LANDING_TOKENS: usize = 8;

#[derive(Clone)]
pub struct EvidenceTags {
    /// The tokens that `<quote>` and `</evidence>` both start with; the next two hold the rest.
    pub common: Vec<TokenId>,
    pub open_quote: Vec<TokenId>,
    close_evidence: Vec<TokenId>,
    pub close_quote: Vec<TokenId>,
}

impl EvidenceTags {
    pub fn new(tokenizer: &dyn Tokenizer) -> Self {
        let mut common = spell_markup(tokenizer, &[], OPEN_QUOTE);
        let mut close_evidence = spell_markup(tokenizer, &[], Stage::Evidence.closing());
        let shared = common.iter().zip(&close_evidence).take_while(|(a, b)| a == b).count();
        Self {
            open_quote: common.split_off(shared),
            close_evidence: close_evidence.split_off(shared),
            common,
            close_quote: spell_markup(tokenizer, &[], CLOSE_QUOTE),
        }
    }
}

impl<'a> Decoder<'a> {
    pub(super) fn offer_quote(&mut self) {
        self.write(&self.tags.common.clone());
        self.state = State::BetweenQuotes;
    }

    pub(super) fn allowed_between_quotes(&self) -> AllowedTokens<'a> {
        let mut structure = vec![self.tags.close_evidence[0]];
        if self.quoter.as_ref().is_none_or(|quoter| quoter.can_go_on(quoter.index.root())) {
            structure.insert(0, self.tags.open_quote[0]);
        }
        // Only the closing tag itself may say that the documents hold nothing.
        if !self.reply.quotes.is_empty() {
            structure.extend(self.tokenizer.vocabulary().end_tokens());
        }
        AllowedTokens { structure, ..AllowedTokens::default() }
    }

    pub(super) fn accept_between_quotes(&mut self, token: TokenId) {
        if token != self.tags.open_quote[0] {
            return self.finish_evidence();
        }
        if self.reply.quotes.len() >= self.settings.max_evidence {
            self.cut(Cut::MaxEvidence);
            return self.close_evidence();
        }
        self.write(&self.tags.open_quote.clone());
        self.state = match &self.quoter {
            Some(quoter) => State::Copying(Copying::new(quoter.index.root())),
            None => State::Prose(Prose::new(self.tokenizer, Stage::Evidence, self.quoted_angle)),
        };
    }

    /// The model has given all of its own quotes.
    pub(super) fn finish_evidence(&mut self) {
        self.complete_evidence();
        if self.reply.quotes.is_empty() {
            self.reply.finish_reason = FinishReason::NoEvidence;
        }
        self.state = State::Done;
        self.close_evidence();
    }

    /// With no quote to reason from, the reply ends here.
    pub(super) fn close_evidence(&mut self) {
        if !self.reply.quotes.is_empty() {
            self.write(&self.tags.close_evidence.clone());
            self.enter(Stage::Reasoning);
        } else if self.reply.finish_reason == FinishReason::NoEvidence {
            let spelled = spell_markup(self.tokenizer, &[], &Stage::Evidence.closing()[..1]);
            self.write(&spelled[self.tags.common.len()..]);
        }
    }

    pub(super) fn accept_copied(&mut self, copying: Copying, token: TokenId) {
        let Some(quoter) = &self.quoter else { return };
        match copying.accept(token, quoter, self.tokenizer.vocabulary(), &self.tags.close_quote) {
            Copied::More(copying) => {
                self.write(&[token]);
                self.state = State::Copying(copying);
            }
            Copied::Closed(end, tag_written) => self.close_quote(end, tag_written),
        }
    }

    /// Ends the quote if nothing is left to choose or no tokens are left to choose with.
    pub(super) fn force_copy(&mut self, copying: Copying) -> bool {
        let Some(quoter) = &self.quoter else { return false };
        let cursor = copying.cursor;
        let room = self.deadline.saturating_sub(self.reply.tokens);
        let must_land = quoter.index.unit() == QuoteUnit::Span
            && (room < SPAN_LANDING_TOKENS || cursor.depth >= MAX_SENTENCE_BYTES);

        if !quoter.can_go_on(cursor) {
            self.close_quote(cursor, 0);
        } else if let Some(rest) = quoter.index.only_ending(cursor) {
            let tokens = spell(self.tokenizer, rest);
            // The first quote is worth the later stages' tokens: without it there is no reply.
            let room = if self.reply.quotes.is_empty() { self.settings.max_tokens - self.reply.tokens } else { room };
            match quoter.index.advance(cursor, rest).filter(|_| tokens.len() <= room) {
                Some(end) => {
                    self.write(&tokens);
                    self.close_quote(end, 0);
                }
                None => self.abandon_quote(&self.tags.close_quote.clone()),
            }
        } else if must_land && quoter.can_end(cursor) {
            self.cut(Cut::ShortenedQuote);
            self.close_quote(cursor, 0);
            if room < SPAN_LANDING_TOKENS {
                self.deadline = 0;
            }
        } else if room == 0 {
            self.abandon_quote(&self.tags.close_quote.clone());
        } else {
            return false;
        }
        true
    }

    pub(super) fn abandon_quote(&mut self, closing: &[TokenId]) {
        self.cut(Cut::UnfinishedQuote);
        if !self.reply.quotes.is_empty() {
            self.write(closing);
        }
        self.offer_quote();
        self.deadline = 0;
    }

    pub(super) fn add_quote(&mut self, quote: ReplyQuote) {
        self.events.push(Event::Quote(quote.clone()));
        if self.agent.is_some() {
            self.add_step(AgentAction::Quote(self.reply.quotes.len()));
        }
        self.reply.quotes.push(quote);
        self.offer_turn();
    }

    fn close_quote(&mut self, end: Cursor, tag_written: usize) {
        self.quoted_angle |= self.quoter.as_ref().is_some_and(|quoter| quoter.index.written(end).contains(&b'<'));
        let span = self.quoter.as_mut().and_then(|quoter| quoter.give(end));
        if let Some((quoter, index)) = self.quoter.as_mut().zip(self.after_first_quote.take()) {
            quoter.widen(index);
        }
        self.write(&self.tags.close_quote.clone()[tag_written..]);
        self.add_quote(ReplyQuote::Placed(span.expect("a quote is closed only where one can end")));
    }
}
