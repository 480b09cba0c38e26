//! A reply's events as those of a message.

use std::mem::take;

use super::citations::{Citation, Citer};
use super::reply::{BlockDelta, Message, MessageEvent, MessageUsage, OutputBlock, Stop};
use crate::http::compatible::extension::{EarReply, RequestPart};
use crate::http::compatible::reply_stream::ReplyEvent;
use crate::http::compatible::wording;
use crate::http::wire::{Answer, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    Thinking,
    Answer,
    Notices,
}

pub struct AnthropicStream {
    model: String,
    documents: Vec<RequestPart>,
    /// Without one, the quotes are listed in the text.
    citer: Option<Citer>,
    shows_thinking: bool,
    /// They wait for the answer's block.
    citations: Vec<Citation>,
    open: Option<Block>,
    index: usize,
    events: Vec<MessageEvent>,
}

impl AnthropicStream {
    pub fn new(model: String, documents: Vec<RequestPart>, citer: Option<Citer>, shows_thinking: bool) -> Self {
        let (citations, events) = Default::default();
        Self { model, documents, citer, shows_thinking, citations, open: None, index: 0, events }
    }

    pub fn write(&mut self, event: ReplyEvent) -> Vec<MessageEvent> {
        match event {
            ReplyEvent::Start { prompt_tokens, cached_tokens } => {
                let mut message = Message::new(take(&mut self.model));
                message.usage = MessageUsage::new(prompt_tokens, cached_tokens, 0);
                self.events.push(MessageEvent::MessageStart { message });
            }
            ReplyEvent::Reasoning(thinking) if self.shows_thinking => {
                self.add(Block::Thinking, BlockDelta::Thinking { thinking });
            }
            ReplyEvent::Reasoning(_) => {}
            ReplyEvent::Quote(quote, at) => {
                let citation = self.citer.as_ref().and_then(|citer| citer.cite(quote, &at, &self.documents));
                // Two sentences of one custom block are one citation.
                let citation = citation.filter(|citation| !self.citations.contains(citation));
                self.citations.extend(citation);
            }
            ReplyEvent::Answer(text) => {
                for citation in take(&mut self.citations) {
                    self.add(Block::Answer, BlockDelta::Citations { citation });
                }
                self.add(Block::Answer, BlockDelta::Text { text });
            }
            ReplyEvent::End(answer) => self.end(*answer),
        }
        take(&mut self.events)
    }

    fn end(&mut self, answer: Answer) {
        let cited = self.citer.as_ref().map_or(0, |citer| citer.documents.len());
        let quotes = wording::quotes(&answer, &self.documents, cited);
        for (block, text) in [(Block::Answer, quotes), (Block::Notices, wording::notices(&answer))] {
            if !text.is_empty() {
                self.add(block, BlockDelta::Text { text });
            }
        }
        self.close();
        let reason = if matches!(answer.status, Status::Incomplete) { "max_tokens" } else { "end_turn" };
        let tokens = &answer.usage;
        self.events.push(MessageEvent::MessageDelta {
            delta: Stop { stop_reason: Some(reason), stop_sequence: None },
            usage: MessageUsage::new(tokens.prompt_tokens, tokens.cached_tokens, tokens.completion_tokens),
            ear: Box::new(EarReply { answer, documents: take(&mut self.documents) }),
        });
        self.events.push(MessageEvent::MessageStop);
    }

    fn add(&mut self, block: Block, delta: BlockDelta) {
        if self.open != Some(block) {
            self.close();
            let content_block = match delta {
                BlockDelta::Thinking { .. } => OutputBlock::Thinking { thinking: String::new(), signature: "" },
                BlockDelta::Citations { .. } => OutputBlock::Text { text: String::new(), citations: Some(Vec::new()) },
                BlockDelta::Text { .. } => OutputBlock::Text { text: String::new(), citations: None },
            };
            self.events.push(MessageEvent::ContentBlockStart { index: self.index, content_block });
            self.open = Some(block);
        }
        self.events.push(MessageEvent::ContentBlockDelta { index: self.index, delta });
    }

    fn close(&mut self) {
        if self.open.take().is_some() {
            self.events.push(MessageEvent::ContentBlockStop { index: self.index });
            self.index += 1;
        }
    }
}
