//! The decoder's moves within free text, and from the end of a stage to the next.

use super::{Cut, Decoder, Event, FinishReason, Prose, ReplyQuote, State};
use crate::tags::Stage;
use crate::vocabulary::TokenId;

impl<'a> Decoder<'a> {
    pub(super) fn accept_prose(&mut self, mut prose: Prose<'a>, token: TokenId) {
        if let Some(closing) = prose.accept(token) {
            // A closing tag that is spelled in pieces can end an answer that has not begun.
            if self.stage == Stage::Answer && !prose.text().is_empty() {
                self.reply.finish_reason = FinishReason::Answered;
            }
            return self.close_prose(prose, &closing);
        }
        self.write(&[token]);
        if prose.is_looping() {
            return self.cut_prose(prose, Cut::Repetition(self.stage));
        }
        self.release(&mut prose, false);
        self.state = State::Prose(prose);
    }

    pub(super) fn cut_prose(&mut self, prose: Prose<'a>, cut: Cut) {
        self.cut(cut);
        let closing = prose.closing_tokens();
        self.close_prose(prose, &closing);
    }

    fn close_prose(&mut self, mut prose: Prose<'a>, closing: &[TokenId]) {
        self.release(&mut prose, true);
        self.write(closing);
        let text = prose.text().to_owned();
        let (field, next) = match self.stage {
            Stage::Evidence => {
                self.quoted_angle |= text.contains('<');
                return self.add_quote(ReplyQuote::Typed(text));
            }
            Stage::Thinking => (&mut self.reply.thinking, Some(Stage::Analysis)),
            Stage::Analysis => (&mut self.reply.analysis, Some(Stage::Evidence)),
            Stage::Reasoning => (&mut self.reply.reasoning, Some(Stage::Answer)),
            Stage::Answer => (&mut self.reply.answer, None),
        };
        *field = text;
        if let Some(next) = next {
            self.enter(next);
        }
    }

    /// A quote is never streamed: nobody sees it before the verifier has.
    fn release(&mut self, prose: &mut Prose, ended: bool) {
        if self.stage != Stage::Evidence {
            self.events.extend(prose.release(ended).map(|text| Event::Delta(self.stage, text)));
        }
    }
}
