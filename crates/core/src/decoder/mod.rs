//! The state machine that turns a model's logits into a reply in four stages.
//!
//! Every engine drives it the same way: feed the model [`Decoder::take_tokens`], give the logits
//! after the last of them to [`Decoder::step`], and repeat until [`Decoder::is_done`].

mod allowed;
mod budget;
mod copying;
mod evidence;
mod guidance;
mod pointing;
mod prose;
mod reply;
mod stages;
mod turns;

pub use allowed::{AllowedTokens, Truncation};
pub use guidance::{AnswerGrammar, Calculator};
pub use pointing::{EvidenceCompletion, Pointing};
pub use reply::{AgentAction, Cut, Event, FinishReason, Reply, ReplyQuote, Status};
pub use turns::Lookup;

use std::borrow::Cow;
use std::sync::Arc;

use crate::corpus::{self, SearchCorpus, TurnRules};
use crate::prompt::Thinking;
use crate::quoting::{QuoteIndex, Quoter};
use crate::source::Document;
use crate::tags::{OPEN_ANALYSIS, OPEN_THINKING, Stage, spell_markup};
use crate::vocabulary::{TokenId, Tokenizer, spell};
use copying::Copying;
use evidence::EvidenceTags;
use prose::Prose;
use turns::AgentState;

const GUESSED_BYTES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The whole reply, tags included.
    pub max_tokens: usize,
    pub max_evidence: usize,
    pub temperature: f32,
    pub seed: u64,
    pub thinking: Thinking,
}

#[derive(Clone)]
enum State<'a> {
    /// Any stage but the evidence, or a quote within it that is typed.
    Prose(Prose<'a>),
    /// The model chooses between another quote and the end of the evidence.
    BetweenQuotes,
    Copying(Copying),
    /// A reader in turns may also search, or open a passage.
    BetweenTurns,
    Query(Prose<'a>),
    /// It chooses the passage's number.
    Opening,
    Done,
}

/// A clone goes on by itself from the same place.
#[derive(Clone)]
pub struct Decoder<'a> {
    tokenizer: &'a dyn Tokenizer,
    settings: Settings,
    truncation: Truncation,
    quoter: Option<Quoter<'a>>,
    /// What may be quoted once the first quote, which has fewer choices, is given.
    after_first_quote: Option<Cow<'a, QuoteIndex>>,
    pointing: Option<Pointing<'a>>,
    agent: Option<AgentState<'a>>,
    grammar: Option<Arc<dyn AnswerGrammar>>,
    calculator: Option<Calculator<'a>>,
    tags: EvidenceTags,
    random: fastrand::Rng,
    state: State<'a>,
    stage: Stage,
    /// The token count at which the current stage is closed.
    deadline: usize,
    /// Whether any quote holds a `<`.
    quoted_angle: bool,
    untaken: Vec<TokenId>,
    events: Vec<Event>,
    reply: Reply,
}

impl<'a> Decoder<'a> {
    /// With an index, quoting is constrained to it; without, the model types its quotes.
    pub fn new(tokenizer: &'a dyn Tokenizer, index: Option<&'a QuoteIndex>, settings: Settings) -> Self {
        Self::start(tokenizer, index.map(Cow::Borrowed), None, settings)
    }

    /// Has a new decoder take its first quote, if it gives any, from `first`, which holds a part of its index's text.
    #[must_use]
    pub fn starting_from(mut self, first: &'a QuoteIndex) -> Self {
        if let Some(quoter) = &mut self.quoter {
            self.after_first_quote = Some(std::mem::replace(quoter, Quoter::new(Cow::Borrowed(first))).index);
        }
        self
    }

    /// Has a new decoder draw only from the likeliest tokens.
    #[must_use]
    pub fn truncated(self, truncation: Truncation) -> Self {
        Self { truncation, ..self }
    }

    pub fn truncation(&self) -> Truncation {
        self.truncation
    }

    /// For a model that is shown only what it searches for and opens. `documents` are the corpus's.
    pub fn in_turns(
        tokenizer: &'a dyn Tokenizer,
        corpus: &'a dyn SearchCorpus,
        rules: TurnRules,
        documents: &'a [Document<'a>],
        settings: Settings,
    ) -> Self {
        let index =
            rules.constraint.map(|unit| corpus::quotable(corpus, documents, Vec::new(), unit, tokenizer.vocabulary()));
        Self::start(
            tokenizer,
            index.map(Cow::Owned),
            Some(AgentState::new(tokenizer, corpus, rules, documents)),
            settings,
        )
    }

    fn start(
        tokenizer: &'a dyn Tokenizer,
        index: Option<Cow<'a, QuoteIndex>>,
        agent: Option<AgentState<'a>>,
        settings: Settings,
    ) -> Self {
        let (stage, opening) = match settings.thinking {
            Thinking::Off => (Stage::Analysis, OPEN_ANALYSIS),
            Thinking::On => (Stage::Thinking, OPEN_THINKING),
            Thinking::OpenedByTemplate => (Stage::Thinking, &[][..]),
        };
        let mut decoder = Self {
            tokenizer,
            settings,
            truncation: Truncation::default(),
            quoter: index.map(Quoter::new),
            after_first_quote: None,
            pointing: None,
            agent,
            grammar: None,
            calculator: None,
            tags: EvidenceTags::new(tokenizer),
            random: fastrand::Rng::with_seed(settings.seed),
            state: State::Done,
            stage,
            deadline: 0,
            quoted_angle: false,
            untaken: Vec::new(),
            events: Vec::new(),
            reply: Reply::default(),
        };
        decoder.write(&spell_markup(tokenizer, &[], opening));
        decoder.enter(stage);
        decoder.settle();
        decoder
    }

    /// The tokens written since the last call: at most one chosen, then all that were forced or shown.
    pub fn take_tokens(&mut self) -> Vec<TokenId> {
        std::mem::take(&mut self.untaken)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }

    pub fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    /// The stage being written, or the one in which the reply ended.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Changes how the tokens still to come are drawn.
    pub fn set_sampling(&mut self, temperature: f32, seed: u64) {
        self.settings.temperature = temperature;
        self.random.seed(seed);
    }

    /// The temperature and the seed with which [`Self::set_sampling`] would go on from here.
    pub fn sampling(&self) -> (f32, u64) {
        (self.settings.temperature, self.random.get_seed())
    }

    pub fn allowed(&self) -> AllowedTokens<'a> {
        match (&self.state, &self.quoter) {
            (State::Prose(prose) | State::Query(prose), _) => self.allowed_in(prose),
            (State::BetweenTurns, _) => self.allowed_between_turns(),
            (State::Opening, _) => self.allowed_to_open(),
            (State::BetweenQuotes, _) => self.allowed_between_quotes(),
            (State::Copying(copying), Some(quoter)) => {
                copying.allowed(quoter, self.tokenizer.vocabulary(), &self.tags.close_quote)
            }
            _ => AllowedTokens::default(),
        }
    }

    /// Chooses an allowed token by `logits`, and writes it and whatever it forces. A token that
    /// ends the model's turn is written as the closing tag that it stands for.
    pub fn step(&mut self, logits: &[f32]) {
        self.choose(logits);
    }

    /// [`Self::step`], which also tells the token that was chosen.
    pub fn choose(&mut self, logits: &[f32]) -> Option<TokenId> {
        let token = self.allowed().sample(logits, self.settings.temperature, self.truncation, &mut self.random)?;
        self.accept_allowed(token);
        Some(token)
    }

    /// Goes on as if `token` had been chosen, and draws nothing. False, with nothing changed, if it is not allowed.
    pub fn accept(&mut self, token: TokenId) -> bool {
        let is_allowed = self.allowed().contains(token);
        if is_allowed {
            self.accept_allowed(token);
        }
        is_allowed
    }

    /// Closes the evidence, though the model has not. False, with nothing changed, except between quotes.
    pub fn end_evidence(&mut self) -> bool {
        let is_between_quotes = self.is_between_quotes();
        if is_between_quotes {
            if matches!(self.state, State::BetweenTurns) {
                self.offer_quote();
            }
            self.state = State::Done;
            self.close_evidence();
            self.settle();
        }
        is_between_quotes
    }

    /// Whether the next token opens a quote, closes the evidence, or begins another turn.
    pub fn is_between_quotes(&self) -> bool {
        matches!(self.state, State::BetweenQuotes | State::BetweenTurns)
    }

    /// The tokens that are likely to be chosen next: inside a span, the source's own.
    pub fn guess(&self) -> Vec<TokenId> {
        let (State::Copying(copying), Some(quoter)) = (&self.state, &self.quoter) else { return Vec::new() };
        quoter
            .index
            .only_continuation(copying.cursor, GUESSED_BYTES)
            .map_or_else(Vec::new, |rest| spell(self.tokenizer, rest))
    }

    /// The reply so far. A stage's text is in it once the stage is closed.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    pub fn into_reply(self) -> Reply {
        self.reply
    }

    fn accept_allowed(&mut self, token: TokenId) {
        match std::mem::replace(&mut self.state, State::Done) {
            State::Prose(prose) => match self.pointing.as_ref().filter(|_| self.stage == Stage::Evidence).cloned() {
                Some(pointing) => self.accept_pointed(&pointing, prose, token),
                None => self.accept_guided(prose, token),
            },
            State::BetweenQuotes => self.accept_between_quotes(token),
            State::Copying(copying) => self.accept_copied(copying, token),
            State::BetweenTurns => self.accept_between_turns(token),
            State::Query(query) => self.accept_query(query, token),
            State::Opening => self.accept_opened(token),
            State::Done => {}
        }
        self.settle();
    }

    fn write(&mut self, tokens: &[TokenId]) {
        let fitting = &tokens[..tokens.len().min(self.settings.max_tokens - self.reply.tokens)];
        self.untaken.extend(fitting);
        self.reply.tokens += fitting.len();
    }

    fn is_overdue(&self) -> bool {
        self.reply.tokens >= self.deadline
    }

    fn cut(&mut self, cut: Cut) {
        if !self.reply.cuts.contains(&cut) {
            self.reply.cuts.push(cut);
        }
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.deadline = budget::deadline(self.tokenizer, stage, self.reply.tokens, self.settings.max_tokens);
        self.events.push(Event::Stage(stage));
        match stage {
            Stage::Evidence => self.offer_turn(),
            _ => self.state = State::Prose(Prose::new(self.tokenizer, stage, self.quoted_angle)),
        }
    }

    /// Makes every move that needs no choice from the model.
    fn settle(&mut self) {
        loop {
            match std::mem::replace(&mut self.state, State::Done) {
                State::Prose(prose) if self.is_overdue() && self.stage == Stage::Evidence => {
                    self.abandon_quote(&prose.closing_tokens());
                }
                State::Prose(prose) if self.is_overdue() => self.cut_prose(prose, Cut::Budget(self.stage)),
                State::BetweenQuotes if self.is_overdue() => {
                    self.cut(Cut::Budget(Stage::Evidence));
                    self.close_evidence();
                }
                State::BetweenTurns | State::Query(_) | State::Opening if self.is_overdue() => self.abandon_turn(),
                State::Copying(copying) => {
                    if !self.force_copy(copying) {
                        self.state = State::Copying(copying);
                        return;
                    }
                }
                waiting => {
                    self.state = waiting;
                    return;
                }
            }
        }
    }
}
