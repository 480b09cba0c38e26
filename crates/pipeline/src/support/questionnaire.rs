//! Puts questions about some quotes to the answering model, and reads its verdicts from the logits.

use ear_core::{ChatFrame, Prompt, Thinking, TokenId, Tokenizer};
use ear_engine::{Driver, Engine, EngineError, GenerationRequest, Keep};
use ear_model::{ChatTemplate, ModelError, ModelTokenizer};

use crate::{Answerer, CacheScope, ChatFrames, Observer};

const OPENING: &str = "<quotes>\n";

/// The model that is asked, and on whose behalf.
#[derive(Clone, Copy)]
pub struct Respondent<'a> {
    pub engine: &'a dyn Engine,
    pub tokenizer: &'a dyn Tokenizer,
    pub scope: CacheScope<'a>,
    pub keep: Keep,
    pub observer: &'a dyn Observer,
}

impl Answerer {
    pub(super) fn respondent<'a>(
        &'a self,
        scope: CacheScope<'a>,
        keep: Keep,
        observer: &'a dyn Observer,
    ) -> Respondent<'a> {
        Respondent { engine: &*self.engine, tokenizer: &self.planner.tokenizer, scope, keep, observer }
    }
}

/// A reply of `N` verdicts, each a word.
pub struct Questionnaire<const N: usize> {
    frame: ChatFrame,
    /// For each verdict, the word in favour and then those against.
    words: [Vec<TokenId>; N],
}

impl<const N: usize> Questionnaire<N> {
    /// An example is its quotes, what is asked about them, and the reply. None for a model that always thinks first, or
    /// that has no single token for one of the words.
    pub fn new(
        instructions: &str,
        examples: &[(&str, String, String)],
        words: [&[&str]; N],
        (template, tokenizer): (&ChatTemplate, &ModelTokenizer),
    ) -> Result<Option<Self>, ModelError> {
        let exchange = |(quotes, asked, reply): &(&str, String, String)| {
            [OPENING.to_owned() + &request(quotes, asked), reply.clone()]
        };
        let examples: Vec<_> = examples.iter().map(exchange).collect();
        let frame = ChatFrames::with_system(instructions, &examples, template, tokenizer)?.frame(false).clone();
        let token_of = |word: &&str| tokenizer.vocabulary().token_of(word.as_bytes());
        let is_usable = frame.thinking == Thinking::Off && words.concat().iter().all(|word| token_of(word).is_some());
        Ok(is_usable.then(|| Self { frame, words: words.map(|own| own.iter().filter_map(token_of).collect()) }))
    }

    /// The log-odds in favour after each of `leads`, which together make the reply. None if the engine has no room.
    pub fn ask(
        &self,
        Respondent { engine, tokenizer, scope: CacheScope { owner, ids }, keep, observer }: Respondent,
        quotes: &str,
        asked: &str,
        leads: [&str; N],
    ) -> Result<Option<[f32; N]>, EngineError> {
        let leads = leads.map(|lead| tokenizer.encode(lead));
        let shared = [self.frame.before.clone(), tokenizer.encode(OPENING)].concat();
        let own = [tokenizer.encode(&request(quotes, asked)), self.frame.after.clone(), leads[0].clone()];
        let prompt = &Prompt { shared: shared.len(), tokens: [shared, own.concat()].concat() };
        let (instructions, reply) = (self.frame.before.len(), leads[1..].concat().len() + 1);
        if prompt.tokens.len() + reply > engine.info().longest_request() {
            return Ok(None);
        }
        let mut driver = VerdictDriver { words: &self.words, leads: &leads, log_odds: Vec::new(), observer };
        engine.run(GenerationRequest { prompt, instructions, reply, owner, documents: ids, keep }, &mut driver)?;
        driver.log_odds.try_into().map(Some).map_err(|_| EngineError::Cancelled)
    }
}

fn request(quotes: &str, asked: &str) -> String {
    format!("{quotes}\n</quotes>\n{asked}")
}

/// Takes a verdict from the logits, and feeds the lead of the next.
struct VerdictDriver<'a> {
    words: &'a [Vec<TokenId>],
    leads: &'a [Vec<TokenId>],
    log_odds: Vec<f32>,
    observer: &'a dyn Observer,
}

impl Driver for VerdictDriver<'_> {
    fn is_cancelled(&self) -> bool {
        self.observer.is_cancelled()
    }

    fn is_background(&self) -> bool {
        self.observer.is_background()
    }

    fn on_read(&mut self, _: usize) {}

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        let words = &self.words[self.log_odds.len()];
        let odds_against = |&word: &TokenId| f64::from(logits[word as usize] - logits[words[0] as usize]).exp();
        self.log_odds.push(-words[1..].iter().map(odds_against).sum::<f64>().ln() as f32);
        self.leads.get(self.log_odds.len()).cloned().unwrap_or_default()
    }
}
