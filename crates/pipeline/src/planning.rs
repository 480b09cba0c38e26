//! The one function that plans a question, for serving, for evaluation and for training.

use std::sync::Arc;

use ear_core::{
    AnswerGrammar, Calculator, Decoder, Document, Pointing, QuoteIndex, QuoteUnit, SentenceFinder, Settings, Span,
    Thinking, Tokenizer, TurnRules,
};
use ear_model::ModelTokenizer;
use ear_retrieval::{Corpus, DocumentIndex, Retriever, with_headings_joined};

use crate::arithmetic;
use crate::completion::{MOST_CHARACTERS, further_quotes};
use crate::expiry::Expiry;
use crate::grammar::Grammars;
use crate::reading::{Extent, PromptPlan, PromptSources, ReadingLimits};
use crate::searching::Searches;
use crate::{ChatFrames, PipelineError, Question, ReadingMode, ResumePoint};

/// The most tokens that a reader in turns is shown, for each turn that it may take.
const SHOWN_A_TURN: usize = 1024;

/// What planning needs of a model, which is none of its weights.
pub struct Planner {
    pub tokenizer: ModelTokenizer,
    pub frames: ChatFrames,
    pub retriever: Retriever,
    pub grammars: Grammars,
    /// The most tokens of prompt and reply together that the model takes.
    pub context: usize,
    /// The same, or less where the memory holds less.
    pub longest_request: usize,
}

/// How a model is prompted: as it is trained to be, which its manifest then records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prompting {
    /// The most document tokens that `Auto` and `Select` read, and that `Agent` is shown.
    pub read_budget: usize,
    /// How many of the best-matching sentences are said again before the question. A first quote is one of them,
    /// unless the model is shown examples.
    pub best_sentences: usize,
    /// Whether `Auto` reads in turns, for a model that was trained in no other way.
    pub in_turns: bool,
    /// Whether `Select` leaves out the passages that match far worse than the best, though the budget holds them.
    pub stops_early: bool,
}

/// A question that fits the model, with what will be read and what may be quoted.
pub struct AnswerPlan {
    pub question: Question,
    pub prompt_plan: PromptPlan,
    /// Those that the prompt says again, best first.
    pub best_sentences: Vec<Span>,
    pub tokens_total: usize,
    /// The reply's budget: what was asked for, or what the context leaves.
    pub max_tokens: usize,
    /// The most tokens that a reader in turns is shown; 0 for any other.
    pub max_shown: usize,
    thinking: Thinking,
    /// What may be quoted of the prompt; None for free quoting, for pointing, and in turns.
    quotable: Option<QuoteIndex>,
    /// What the first quote is taken from, if that is less.
    quotable_first: Option<QuoteIndex>,
    /// The sentences of the prompt, for a model that points at them.
    finder: Option<SentenceFinder>,
    grammar: Option<Arc<dyn AnswerGrammar>>,
    has_calculator: bool,
    pub(crate) searches: Searches,
    pub(crate) resumed: Option<ResumePoint>,
}

impl Planner {
    /// `indexes` are as in [`Retriever::corpus`]. `tokens_total` is the documents' own length in tokens.
    pub fn plan(
        &self,
        question: &Question,
        documents: &[Document],
        indexes: &[Option<Arc<DocumentIndex>>],
        tokens_total: usize,
        prompting: Prompting,
    ) -> Result<AnswerPlan, PipelineError> {
        self.plan_in(self.retriever.corpus(documents, indexes), question, documents, tokens_total, prompting)
    }

    pub(crate) fn plan_in(
        &self,
        corpus: Corpus,
        question: &Question,
        documents: &[Document],
        tokens_total: usize,
        prompting: Prompting,
    ) -> Result<AnswerPlan, PipelineError> {
        let Prompting { read_budget, best_sentences, in_turns, stops_early } = prompting;
        let grammar = question.answer_type.grammar(question.is_chinese());
        let grammar = grammar.map(|grammar| self.grammars.start(grammar, self.tokenizer.vocabulary())).transpose()?;
        let mode =
            if in_turns && question.reading == ReadingMode::Auto { ReadingMode::Agent } else { question.reading };
        // What must be read whole is refused for its true cause: the context, or else the memory.
        let context = if mode == ReadingMode::Whole { self.context } else { self.longest_request };
        let extent = match (question.answer_type.has_parts(), stops_early) {
            (true, _) => Extent::EveryDocument,
            (false, true) => Extent::NearBest,
            (false, false) => Extent::Best,
        };
        let limits = ReadingLimits {
            context,
            reply: self.kept_for_reply(question),
            budget: read_budget,
            best_sentences,
            extent,
        };
        let searches = Searches::new(corpus, question);
        let (tokenizer, frame) = (&self.tokenizer, self.frames.frame_for(question));
        let has_examples = self.frames.has_examples();
        let sources = PromptSources {
            tokenizer,
            frame,
            documents,
            tokens_total,
            question: &question.in_prompt(has_examples),
            searches: &searches,
            limits,
            shared_passages: &question.shared_passages,
            labels_hints: has_examples,
        };
        let (prompt_plan, best) = sources.plan(mode)?;
        let best_sentences: Vec<Span> = best.iter().map(|sentence| sentence.span).collect();

        let (prompt_tokens, passages) = (prompt_plan.prompt.tokens.len(), &prompt_plan.passages);
        let max_shown = match mode {
            ReadingMode::Agent => limits.room(prompt_tokens).min(question.max_turns.saturating_mul(SHOWN_A_TURN)),
            _ => 0,
        };
        let vocabulary = tokenizer.vocabulary();
        // The index spares splitting whole documents into sentences again.
        let sentences_of = |&passage: &Span| {
            let touched = searches.corpus.sentences(documents, passage);
            touched.into_iter().filter_map(|sentence| sentence.within(passage)).collect::<Vec<_>>()
        };
        let is_pointed_at = has_examples && question.constraint == Some(QuoteUnit::Sentence) && !passages.is_empty();
        let finder = is_pointed_at.then(|| {
            let passages = passages.iter().map(|own| with_headings_joined(documents, sentences_of(own)));
            SentenceFinder::new(documents, passages.collect(), best_sentences.clone())
        });
        let quotable = match question.constraint {
            _ if mode == ReadingMode::Agent || is_pointed_at => None,
            // With nothing read, a quote could only be made up.
            None if !passages.is_empty() => None,
            Some(unit @ QuoteUnit::Sentence) if prompt_plan.tokens_read < tokens_total => {
                let sentences = passages.iter().flat_map(sentences_of);
                Some(QuoteIndex::of_segments(documents, sentences.collect(), unit, vocabulary))
            }
            unit => Some(QuoteIndex::new(documents, passages, unit.unwrap_or(QuoteUnit::Span), vocabulary)),
        };
        // The picker finds the sentence far more often than a small model does. Whether to quote stays the model's choice.
        let is_bound = !best_sentences.is_empty() && !has_examples;
        let unit = question.constraint.filter(|&unit| unit == QuoteUnit::Sentence && is_bound);
        let quotable_first =
            unit.map(|unit| QuoteIndex::of_segments(documents, best_sentences.clone(), unit, vocabulary));
        Ok(AnswerPlan {
            question: question.clone(),
            prompt_plan,
            best_sentences,
            tokens_total,
            max_tokens: question.max_tokens.min(self.longest_request.saturating_sub(prompt_tokens + max_shown)),
            max_shown,
            thinking: frame.thinking,
            quotable,
            quotable_first,
            finder,
            grammar,
            // A model that was trained without one would not expect it.
            has_calculator: has_examples,
            searches,
            resumed: None,
        })
    }

    /// A generous `max_tokens` is a ceiling, and must not crowd the documents out.
    pub(crate) fn kept_for_reply(&self, question: &Question) -> usize {
        question.max_tokens.min(self.longest_request.div_ceil(4))
    }
}

impl AnswerPlan {
    /// The state machine that says which tokens may follow the prompt. `documents` are the plan's.
    pub fn decoder<'a>(&'a self, tokenizer: &'a dyn Tokenizer, documents: &'a [Document<'a>]) -> Decoder<'a> {
        let Question { constraint, max_turns, max_evidence, temperature, truncation, seed, .. } = self.question;
        let settings =
            Settings { max_tokens: self.max_tokens, max_evidence, temperature, seed, thinking: self.thinking };
        let decoder = if self.prompt_plan.mode == ReadingMode::Agent {
            let rules = TurnRules { max_turns, max_shown: self.max_shown, constraint };
            Decoder::in_turns(tokenizer, &self.searches, rules, documents, settings)
        } else {
            let mut decoder = Decoder::new(tokenizer, self.quotable.as_ref(), settings);
            if let Some(finder) = &self.finder {
                let completion = Arc::new(|reply: &_| further_quotes(self, finder, documents, reply));
                let most_characters = if self.question.answer_type.has_parts() { usize::MAX } else { MOST_CHARACTERS };
                decoder = decoder.pointing(Pointing { finder, documents, most_characters, completion });
            }
            self.quotable_first.iter().fold(decoder, Decoder::starting_from)
        };
        let calculator: Calculator = Arc::new(|reply, text, is_ending| {
            let count = || self.expiry(documents, &reply.places())?.conclusion(text, self.question.is_chinese());
            arithmetic::calculate(text, is_ending).or_else(|| is_ending.then(count)?)
        });
        let calculator = self.has_calculator.then_some(calculator);
        decoder.truncated(truncation).answering_by(self.grammar.clone()).calculating(calculator)
    }

    /// None unless the question asks for an end, and the `quotes` hold all that it is counted from.
    pub(crate) fn expiry(&self, documents: &[Document], quotes: &[Span]) -> Option<Expiry> {
        Expiry::asked(&self.question.text, documents, quotes).filter(|own| own.quote_of_start(quotes).is_some())
    }

    /// What a quoted row cannot be read without: its table's caption, which gives the unit, and its header.
    pub fn table_context(&self, documents: &[Document], quote: Span) -> Vec<Span> {
        self.searches.corpus.table_context(documents, quote)
    }

    /// For users, about the searches so far. A reader in turns searches while it writes.
    pub fn warnings(&self) -> Vec<String> {
        self.searches.warnings()
    }
}
