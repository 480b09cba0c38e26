//! For an engine that draws its own tokens: takes back a quote that is not in the documents, before anyone is told
//! of it and before the reasoning can read it.

use ear_core::{Cut, Document, ReplyQuote, Stage, Verifier};

use super::branch::Branch;
use super::resume_point::Move;

/// Of one quote, the first included.
const ATTEMPTS: usize = 3;
/// At a temperature of 0 the same quote would come again.
const RETRY_TEMPERATURE: f32 = 0.7;

pub struct QuoteGuard<'a> {
    verifier: Verifier<'a>,
    /// Whether the model types its quotes, as opposed to copying them under the constraint.
    is_typed: bool,
    /// The reply just before the latest quote's tag, and just after it.
    before: Option<Branch<'a>>,
    opened: Option<Branch<'a>>,
    failures: usize,
}

impl<'a> QuoteGuard<'a> {
    pub fn new(documents: &'a [Document<'a>], is_typed: bool) -> Self {
        Self { verifier: Verifier::new(documents), is_typed, before: None, opened: None, failures: 0 }
    }

    /// Shown the reply before each of its tokens is chosen.
    pub fn watch(&mut self, branch: &Branch<'a>) {
        if branch.decoder.is_between_quotes() {
            (self.before, self.opened, self.failures) = (Some(branch.clone()), None, 0);
        } else if !branch.is_in(Stage::Evidence) {
            (self.before, self.opened, self.failures) = (None, None, 0);
        } else if self.opened.is_none() {
            self.opened = Some(branch.clone());
        }
    }

    pub fn least_temperature(&self, branch: &Branch) -> f32 {
        let is_in_quote = branch.is_in(Stage::Evidence) && !branch.decoder.is_between_quotes();
        if is_in_quote && self.failures > 0 { RETRY_TEMPERATURE } else { 0.0 }
    }

    /// Where to go on instead, if the token just chosen has ended a quote that does not verify.
    pub fn check(&mut self, branch: &Branch<'a>) -> Option<Branch<'a>> {
        let (before, reply) = (self.before.as_ref()?, branch.decoder.reply());
        match reply.quotes.get(before.decoder.reply().quotes.len()) {
            Some(ReplyQuote::Typed(text)) if self.verifier.verify(text, None).span.is_none() => self.take_back(),
            // What the budget broke off is no evidence, but the reasoning would read it.
            None if self.is_typed && !reply.quotes.is_empty() && reply.cuts.contains(&Cut::UnfinishedQuote) => {
                self.drop_quote()
            }
            _ => None,
        }
    }

    /// The start of the quote being written, or after its last attempt the end of the evidence. None outside a quote.
    pub fn take_back(&mut self) -> Option<Branch<'a>> {
        let again = self.opened.as_mut()?;
        self.failures += 1;
        if self.failures == ATTEMPTS {
            return self.drop_quote();
        }
        again.retried_quotes += usize::from(self.failures == 1);
        Some(again.clone())
    }

    /// Left to go on, the model would begin the same quote again.
    fn drop_quote(&mut self) -> Option<Branch<'a>> {
        let mut branch = self.before.take()?;
        (self.opened, self.failures) = (None, 0);
        branch.decoder.end_evidence();
        branch.moves.push(Move::EndEvidence);
        branch.tokens.extend(branch.decoder.take_tokens());
        Some(branch)
    }
}
