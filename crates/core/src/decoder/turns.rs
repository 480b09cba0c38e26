//! The moves of a reader in turns, all within the evidence stage.
//!
//! ```text
//! Search: words
//! [1] Title: The sentence of that passage which matches best.
//! Open: 1
//! <passage>…</passage>
//! <quote>…</quote>
//! ```
//!
//! The actions are plain words, so that one token tells them from each other and from the tags in any vocabulary.

use std::borrow::Cow;

use super::{AgentAction, AllowedTokens, Cut, Decoder, Event, Prose, State};
use crate::corpus::{self, LISTED, SearchCorpus, SearchHit, TurnRules};
use crate::source::{Document, Span};
use crate::tags::Stage;
use crate::vocabulary::{TokenId, Tokenizer, spell};

const SEARCH: &[u8] = b"Search:";
const OPEN: &[u8] = b"Open: ";
const NO_MORE: &[u8] = b"No more searching.\n";
/// Twenty Chinese characters, even where each is spelled in three bytes.
const QUERY_TOKENS: usize = 64;

/// A turn, as a teacher dictates it.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    Search(&'a str),
    /// The position of a hit of the latest search, from 0.
    Open(usize),
}

#[derive(Clone)]
pub struct AgentState<'a> {
    corpus: &'a dyn SearchCorpus,
    rules: TurnRules,
    documents: &'a [Document<'a>],
    search: Vec<TokenId>,
    open: Vec<TokenId>,
}

impl<'a> AgentState<'a> {
    pub fn new(
        tokenizer: &dyn Tokenizer,
        corpus: &'a dyn SearchCorpus,
        rules: TurnRules,
        documents: &'a [Document<'a>],
    ) -> Self {
        Self { corpus, rules, documents, search: spell(tokenizer, SEARCH), open: spell(tokenizer, OPEN) }
    }
}

impl<'a> Decoder<'a> {
    /// The tokens that a model would choose to take `lookup` from here, for [`Self::accept`].
    pub fn choices_for(&self, lookup: Lookup) -> Vec<TokenId> {
        let Some(AgentState { search, open, .. }) = &self.agent else { return Vec::new() };
        match lookup {
            Lookup::Open(position) => vec![open[0], self.digit(position)],
            Lookup::Search(query) => {
                let opening = matches!(self.state, State::BetweenTurns).then_some(search[0]);
                let words = [format!(" {query}").as_bytes(), b"\n"].map(|text| spell(self.tokenizer, text));
                opening.into_iter().chain(words.concat()).collect()
            }
        }
    }

    /// A reader cannot say that the documents hold nothing before it has searched them.
    pub(super) fn offer_turn(&mut self) {
        match &self.agent {
            Some(_) if self.reply.cuts.iter().any(|cut| matches!(cut, Cut::MaxTurns | Cut::MaxShown)) => {
                self.offer_quote();
            }
            Some(_) if self.reply.steps.is_empty() => self.begin_search(),
            Some(_) => self.state = State::BetweenTurns,
            None => self.offer_quote(),
        }
    }

    pub(super) fn allowed_between_turns(&self) -> AllowedTokens<'a> {
        let mut allowed = match self.tags.common.first() {
            Some(&first) => AllowedTokens { structure: vec![first], ..AllowedTokens::default() },
            None => self.allowed_between_quotes(),
        };
        if let Some(AgentState { search, open, .. }) = &self.agent {
            allowed.structure.push(search[0]);
            allowed.structure.extend(self.openable().next().map(|_| open[0]));
        }
        allowed
    }

    pub(super) fn accept_between_turns(&mut self, token: TokenId) {
        let Some(AgentState { rules, search, open, .. }) = &self.agent else { return };
        let taken = self.reply.steps.len() - self.reply.quotes.len();
        if token != search[0] && token != open[0] {
            if self.tags.common.is_empty() { self.accept_between_quotes(token) } else { self.offer_quote() }
        } else if taken >= rules.max_turns {
            self.end_lookups(Cut::MaxTurns);
        } else if token == search[0] {
            self.begin_search();
        } else {
            self.write(&open.clone());
            self.state = State::Opening;
        }
    }

    pub(super) fn accept_query(&mut self, mut query: Prose<'a>, token: TokenId) {
        if let Some(closing) = query.accept(token) {
            self.write(&closing);
            return self.search(query.text());
        }
        self.write(&[token]);
        if query.tokens() < QUERY_TOKENS {
            self.state = State::Query(query);
        } else {
            self.cut(Cut::LongQuery);
            self.write(&query.closing_tokens());
            self.search(query.text());
        }
    }

    pub(super) fn abandon_turn(&mut self) {
        self.cut(Cut::Budget(Stage::Evidence));
        self.offer_quote();
    }

    pub(super) fn allowed_to_open(&self) -> AllowedTokens<'a> {
        AllowedTokens { structure: self.openable().map(|(digit, _)| digit).collect(), ..AllowedTokens::default() }
    }

    pub(super) fn accept_opened(&mut self, token: TokenId) {
        let chosen = self.openable().find(|&(digit, _)| digit == token);
        let (Some(agent), Some((_, passage))) = (&self.agent, chosen) else { return };
        let shown = format!("<passage>{}</passage>\n", passage.text(agent.documents));
        self.write(&[vec![token], spell(self.tokenizer, b"\n")].concat());
        self.show(&shown, AgentAction::Open(passage));
    }

    pub(super) fn add_step(&mut self, step: AgentAction) {
        self.events.push(Event::AgentAction(step.clone()));
        self.reply.steps.push(step);
    }

    fn begin_search(&mut self) {
        let Some(agent) = &self.agent else { return };
        self.write(&agent.search.clone());
        self.state = State::Query(Prose::line(self.tokenizer));
    }

    /// With no words, it is for the question. The same words again list the next passages, so a loop still gets on.
    fn search(&mut self, query: &str) {
        let Some(AgentState { corpus, documents, .. }) = self.agent else { return };
        let query = if query.is_empty() { corpus.question() } else { query };
        let mut passed = Vec::new();
        for step in &self.reply.steps {
            match step {
                AgentAction::Search { query: before, hits } if before == query => {
                    passed.extend(hits.iter().map(|hit| hit.passage));
                }
                AgentAction::Open(passage) => passed.push(*passage),
                _ => {}
            }
        }
        let hits = corpus.search(documents, query, &passed, LISTED);
        self.show(&corpus::listing(corpus, documents, &hits), AgentAction::Search { query: query.to_owned(), hits });
    }

    /// What is shown is not the model's own, and costs the reply none of its tokens.
    fn show(&mut self, text: &str, step: AgentAction) {
        let Some(AgentState { corpus, rules, documents, .. }) = self.agent else { return };
        let tokens = self.tokenizer.encode(text);
        if self.reply.tokens_shown + tokens.len() > rules.max_shown {
            return self.end_lookups(Cut::MaxShown);
        }
        self.reply.tokens_shown += tokens.len();
        self.untaken.extend(tokens);
        self.add_step(step);
        let index = rules
            .constraint
            .map(|unit| corpus::quotable(corpus, documents, self.reply.seen(), unit, self.tokenizer.vocabulary()));
        if let Some((quoter, index)) = self.quoter.as_mut().zip(index) {
            quoter.widen(Cow::Owned(index));
        }
        self.offer_turn();
    }

    /// What was seen can still be quoted.
    fn end_lookups(&mut self, cut: Cut) {
        self.cut(cut);
        self.write(&spell(self.tokenizer, NO_MORE));
        self.offer_quote();
    }

    /// The latest search's passages that have more to show, each with its number's token.
    fn openable(&self) -> impl Iterator<Item = (TokenId, Span)> {
        let has_more = |hit: &SearchHit| {
            hit.passage != hit.sentence && !self.reply.steps.contains(&AgentAction::Open(hit.passage))
        };
        let hits = self.reply.latest_hits().iter().enumerate();
        hits.filter(move |(_, hit)| has_more(hit)).map(|(position, hit)| (self.digit(position), hit.passage))
    }

    fn digit(&self, position: usize) -> TokenId {
        let digit = b'1' + position.min(8) as u8;
        self.tokenizer.vocabulary().token_of(&[digit]).expect("every vocabulary has all of ASCII")
    }
}
