//! Decides what the model reads: everything, the best passages that fit, or only what it will ask for.

use std::collections::BTreeSet;

use ear_core::{ChatFrame, Document, GAP, Hint, Prompt, Span, Tokenizer};
use ear_retrieval::{RankedPassage, RankedSentence};

use crate::searching::Searches;
use crate::{PipelineError, ReadingMode, completion};

/// Passages that may fail to fit before the budget counts as full.
const MAX_MISFITS: usize = 16;
/// Few passages are shorter, so this bounds how many can fit.
const LEAST_PASSAGE_TOKENS: usize = 8;
/// The best sentences are looked for in this many of the best passages.
pub const PASSAGES_FOR_SENTENCES: usize = 4;
/// Where reading may stop early, it does so at passages whose logit is this far below the best.
const LOGITS_BELOW_BEST: f32 = 8.0;
/// A warning names this many of the documents that were not read.
const NAMED_DOCUMENTS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct ReadingLimits {
    /// Prompt and reply together.
    pub context: usize,
    /// Kept free for the reply.
    pub reply: usize,
    /// The most document tokens that `Auto` and `Select` read, and that `Agent` is shown.
    pub budget: usize,
    pub best_sentences: usize,
    pub extent: Extent,
}

/// Which of the matching passages are read, of those that the budget holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Best,
    /// Not those that match far worse than the first.
    NearBest,
    /// Each document's best passage comes before any document's second.
    EveryDocument,
}

impl ReadingLimits {
    /// The tokens that are left for documents, beside the `overhead` of the instructions and the question.
    pub fn room(&self, overhead: usize) -> usize {
        self.context.saturating_sub(overhead + self.reply).min(self.budget)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadingError {
    #[error(
        "the documents have {documents} tokens; with the instructions, the question and {reply} tokens for the reply \
         that makes {needed}, but the context holds {context}"
    )]
    TooLong { documents: usize, reply: usize, needed: usize, context: usize },
    #[error(
        "no passage fits in the {room} tokens left for documents: the context holds {context}, the instructions and \
         the question take {overhead}, and {reply} are kept for the reply"
    )]
    NoRoom { room: usize, overhead: usize, reply: usize, context: usize },
}

#[derive(Clone, Debug)]
pub struct PromptPlan {
    /// Never `Auto`.
    pub mode: ReadingMode,
    /// What the prompt holds, in document order: whole documents, whole sentences, or parts of very long ones.
    pub passages: Vec<Span>,
    pub tokens_read: usize,
    pub prompt: Prompt,
}

/// What a prompt is made from.
pub struct PromptSources<'a> {
    pub tokenizer: &'a dyn Tokenizer,
    pub frame: &'a ChatFrame,
    pub documents: &'a [Document<'a>],
    /// The documents' own length in tokens.
    pub tokens_total: usize,
    /// As the model reads it.
    pub question: &'a str,
    pub searches: &'a Searches,
    pub limits: ReadingLimits,
    /// Read beside those that are selected, whatever the budget.
    pub shared_passages: &'a [Span],
    /// Whether the best sentences are said with their documents' names, and a row with its columns' names.
    pub labels_hints: bool,
}

impl PromptSources<'_> {
    /// With the sentences that the prompt says again, best first.
    pub fn plan(&self, mode: ReadingMode) -> Result<(PromptPlan, Vec<RankedSentence>), PipelineError> {
        let ReadingLimits { context, reply, budget, .. } = self.limits;
        if mode == ReadingMode::Agent {
            let prompt = Prompt::in_turns(self.tokenizer, self.frame, self.question);
            return match self.limits.room(prompt.tokens.len()) {
                0 => Err(self.no_room(prompt.tokens.len())),
                _ => Ok((PromptPlan { mode, passages: Vec::new(), tokens_read: 0, prompt }, Vec::new())),
            };
        }
        if mode == ReadingMode::Whole || self.tokens_total <= budget {
            let needed = if self.tokens_total + reply > context {
                let empty: Vec<_> = (0..self.documents.len()).map(|document| Span::new(document, 0..0)).collect();
                self.tokens_total + reply + self.prompt(&empty, &[]).tokens.len()
            } else {
                let passages = Span::all_of(self.documents);
                let prompt = self.prompt(&passages, &[]);
                if prompt.tokens.len() + reply <= context {
                    let mode = if mode == ReadingMode::Select { mode } else { ReadingMode::Whole };
                    return self.whole(PromptPlan { mode, passages, tokens_read: self.tokens_total, prompt });
                }
                prompt.tokens.len() + reply
            };
            if mode == ReadingMode::Whole {
                return Err(ReadingError::TooLong { documents: self.tokens_total, reply, needed, context }.into());
            }
        }
        self.select()
    }

    /// Adds the best sentences to a plan that reads everything, as far as the context has room for them.
    fn whole(&self, plan: PromptPlan) -> Result<(PromptPlan, Vec<RankedSentence>), PipelineError> {
        if self.limits.best_sentences == 0 {
            return Ok((plan, Vec::new()));
        }
        let mut best = self.best_sentences(self.searches.find(self.documents, completion::PASSAGES)?)?;
        while !best.is_empty() {
            let prompt =
                plan.prompt.with_hints(self.tokenizer, self.frame, self.documents, &self.hints(&best), self.question);
            if prompt.tokens.len() + self.limits.reply <= self.limits.context {
                return Ok((PromptPlan { prompt, ..plan }, best));
            }
            best.pop();
        }
        Ok((plan, best))
    }

    fn select(&self) -> Result<(PromptPlan, Vec<RankedSentence>), PipelineError> {
        let ReadingLimits { context, reply, budget, .. } = self.limits;
        let (mode, bare) = (ReadingMode::Select, self.prompt(&[], &[]));
        let (overhead, room) = (bare.tokens.len(), self.limits.room(bare.tokens.len()));
        if room == 0 {
            return Err(self.no_room(overhead));
        }
        let ranked =
            self.worth_reading(self.searches.find(self.documents, room / LEAST_PASSAGE_TOKENS + MAX_MISFITS)?.to_vec());
        if ranked.is_empty() {
            self.searches.warn("No passage matches the question, so none was read.".into());
            return Ok((PromptPlan { mode, passages: Vec::new(), tokens_read: 0, prompt: bare }, Vec::new()));
        }
        let mut chosen = self.best_that_fit(&ranked, room);
        let mut best = self.best_sentences(&chosen)?;
        // Titles, and tokens that merge at the seams, are counted only here, in the real prompt.
        while !chosen.is_empty() {
            let passages = self.joined(chosen.iter().flat_map(|passage| self.sentences_of(passage, room)).collect());
            let read_of = |&RankedSentence { span, logit }: &RankedSentence| {
                let matching = chosen.iter().find_map(|passage| span.within(passage.span))?;
                let span = span.within(*passages.iter().find(|passage| passage.holds(matching))?)?;
                Some(RankedSentence { span, logit })
            };
            best = best.iter().filter_map(read_of).collect();
            let prompt = self.prompt(&passages, &best);
            let tokens_read: usize = passages.iter().map(|&passage| self.count(passage)).sum();
            let excess = (prompt.tokens.len() + reply).saturating_sub(context).max(tokens_read.saturating_sub(budget));
            if excess == 0 {
                self.warn_of_unread(&passages);
                let plan =
                    self.with_shared(&passages, &best).unwrap_or(PromptPlan { mode, passages, tokens_read, prompt });
                return Ok((PromptPlan { tokens_read: plan.tokens_read.min(self.tokens_total), ..plan }, best));
            }
            if chosen.len() > 1 || best.pop().is_none() {
                chosen.truncate(chosen.len() - (chosen.len() * excess / prompt.tokens.len()).clamp(1, chosen.len()));
            }
        }
        Err(self.no_room(overhead))
    }

    /// None if nothing is shared, or the context has no room for it.
    fn with_shared(&self, own: &[Span], best: &[RankedSentence]) -> Option<PromptPlan> {
        let is_text = |span: &Span| {
            self.documents.get(span.document).and_then(|own| own.text.get(span.start..span.end)).is_some()
        };
        if self.shared_passages.is_empty() || !self.shared_passages.iter().all(is_text) {
            return None;
        }
        let passages = self.joined(own.iter().chain(self.shared_passages).copied().collect());
        let (prompt, tokens_read) = (self.prompt(&passages, best), passages.iter().map(|&own| self.count(own)).sum());
        let fits = prompt.tokens.len() + self.limits.reply <= self.limits.context;
        fits.then_some(PromptPlan { mode: ReadingMode::Select, passages, tokens_read, prompt })
    }

    fn worth_reading(&self, mut ranked: Vec<RankedPassage>) -> Vec<RankedPassage> {
        let mut rest = ranked.split_off(ranked.len().min(PASSAGES_FOR_SENTENCES));
        match self.limits.extent {
            Extent::Best => {}
            Extent::NearBest => {
                let best = ranked.iter().map(|passage| passage.logit).fold(f32::MIN, f32::max);
                rest.retain(|passage| passage.logit >= best - LOGITS_BELOW_BEST);
            }
            Extent::EveryDocument => {
                let mut read: BTreeSet<usize> = ranked.iter().map(|passage| passage.span.document).collect();
                ranked.extend(rest.extract_if(.., |passage| read.insert(passage.span.document)));
            }
        }
        [ranked, rest].concat()
    }

    fn warn_of_unread(&self, passages: &[Span]) {
        let read: BTreeSet<usize> = passages.iter().map(|passage| passage.document).collect();
        let mut unread = (0..self.documents.len()).filter(|document| !read.contains(document));
        let names: Vec<_> = unread.by_ref().take(NAMED_DOCUMENTS).map(|index| format!("documents[{index}]")).collect();
        let others = Some(unread.count()).filter(|&count| count > 0).map(|count| format!(" and {count} more"));
        if !names.is_empty() {
            self.searches.warn(format!("Nothing was read of {}{}.", names.join(", "), others.unwrap_or_default()));
        }
    }

    fn best_that_fit(&self, ranked: &[RankedPassage], whole_room: usize) -> Vec<RankedPassage> {
        let (gap, mut room) = (self.tokenizer.encode(GAP).len(), whole_room);
        let (mut chosen, mut read, mut misfits) = (Vec::new(), BTreeSet::new(), 0);
        for passage in ranked {
            let new = &self.sentences_of(passage, whole_room) - &read;
            match room.checked_sub(self.joined(new.clone()).into_iter().map(|run| self.count(run) + gap).sum()) {
                Some(left) => {
                    room = left;
                    read.extend(new);
                    chosen.push(*passage);
                }
                None if misfits == MAX_MISFITS => break,
                None => misfits += 1,
            }
        }
        chosen
    }

    fn best_sentences(&self, ranked: &[RankedPassage]) -> Result<Vec<RankedSentence>, PipelineError> {
        let count = if self.limits.best_sentences == 0 { 0 } else { ranked.len().min(PASSAGES_FOR_SENTENCES) };
        let mut best = self.searches.corpus.rank_sentences(self.documents, self.searches.query(), &ranked[..count])?;
        best.truncate(self.limits.best_sentences);
        Ok(best)
    }

    /// A passage is read with its headings, and a row with its table's caption and header.
    /// Of a sentence that would take over half of the `room`, only the passage's own part is.
    fn sentences_of(&self, passage: &RankedPassage, room: usize) -> BTreeSet<Span> {
        let of_part = |part: Span| {
            let cut = move |sentence: Span| {
                if part.holds(sentence) || self.count(sentence) <= room / 2 {
                    Some(sentence)
                } else {
                    sentence.within(part)
                }
            };
            self.searches.corpus.sentences(self.documents, part).into_iter().filter_map(cut)
        };
        self.searches.corpus.with_context(self.documents, passage).into_iter().flat_map(of_part).collect()
    }

    /// Neighbours are made one.
    fn joined(&self, sentences: BTreeSet<Span>) -> Vec<Span> {
        let mut runs: Vec<Span> = Vec::new();
        for sentence in sentences {
            let touches = |last: &&mut Span| {
                last.document == sentence.document
                    && self.documents[last.document].text[last.end.min(sentence.start)..sentence.start]
                        .chars()
                        .all(ear_core::is_blank)
            };
            match runs.last_mut().filter(touches) {
                Some(last) => last.end = last.end.max(sentence.end),
                None => runs.push(sentence),
            }
        }
        runs
    }

    fn count(&self, span: Span) -> usize {
        self.tokenizer.encode(span.text(self.documents)).len()
    }

    fn prompt(&self, passages: &[Span], best: &[RankedSentence]) -> Prompt {
        Prompt::new(self.tokenizer, self.frame, self.documents, passages, &self.hints(best), self.question)
    }

    fn hints(&self, best: &[RankedSentence]) -> Vec<Hint> {
        let header_of = |row| self.labels_hints.then(|| self.searches.corpus.column_names(self.documents, row))?;
        let is_attributed = self.labels_hints && self.documents.len() > 1;
        best.iter().map(|best| Hint { sentence: best.span, header: header_of(best.span), is_attributed }).collect()
    }

    fn no_room(&self, overhead: usize) -> PipelineError {
        let ReadingLimits { context, reply, .. } = self.limits;
        ReadingError::NoRoom { room: self.limits.room(overhead), overhead, reply, context }.into()
    }
}
