//! What every engine must do: neither its cache nor its steps may show in the logits.

use ear_core::{Prompt, TokenId, Tokenizer};
use ear_engine::{Driver, Engine, EngineError, Job, MistralEngine};
use ear_model::{Checkpoint, ModelTokenizer};

use crate::support::*;

/// Feeds fixed batches of tokens, and keeps the last logits.
#[derive(Default)]
struct Script {
    batches: Vec<Vec<TokenId>>,
    cancel_after_reading: Option<usize>,
    progress: Vec<usize>,
    logits: Vec<f32>,
}

impl Driver for Script {
    fn is_cancelled(&self) -> bool {
        self.cancel_after_reading.is_some_and(|limit| self.progress.last() >= Some(&limit))
    }

    fn on_read(&mut self, tokens: usize) {
        self.progress.push(tokens);
    }

    fn next_tokens(&mut self, logits: &[f32]) -> Vec<TokenId> {
        self.logits = logits.to_vec();
        if self.batches.is_empty() { Vec::new() } else { self.batches.remove(0) }
    }
}

fn load(model: &Tiny) -> impl Engine + use<> {
    let tokenizer = ModelTokenizer::read(model.folder()).unwrap();
    MistralEngine::load(&Checkpoint::open(model.name()).unwrap(), tokenizer.vocabulary(), Some(4096)).unwrap()
}

fn random_tokens(seed: u64, length: usize) -> Vec<TokenId> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u32(..256)).collect()
}

/// The logits after `tokens`, and how many of them were cached.
fn read(engine: &impl Engine, owner: &str, tokens: &[TokenId], shared: usize) -> (Vec<f32>, usize) {
    let (prompt, mut script) = (Prompt { tokens: tokens.to_vec(), shared }, Script::default());
    let cached = engine.run(Job { prompt: &prompt, owner, keep: true }, &mut script).unwrap();
    assert!(script.progress.is_sorted() && script.progress.last() == Some(&tokens.len()));
    (script.logits, cached)
}

/// The logits after `tokens`, written one by one with nothing cached.
fn stepwise(engine: &impl Engine, tokens: &[TokenId]) -> Vec<f32> {
    let prompt = Prompt { tokens: tokens[..2].to_vec(), shared: 0 };
    let mut script = Script { batches: tokens[2..].chunks(7).map(Vec::from).collect(), ..Script::default() };
    engine.run(Job { prompt: &prompt, owner: "reference", keep: false }, &mut script).unwrap();
    script.logits
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let gap = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    assert!(found.len() == expected.len() && !found.is_empty() && gap < 1e-3, "the logits differ by {gap}");
}

#[test]
fn any_order_of_overlapping_prompts_gives_each_its_own_logits() {
    for model in [Tiny::dense(), Tiny::mixture()] {
        let (engine, reference) = (load(&model), load(&model));
        let documents = [random_tokens(1, 1100), random_tokens(2, 1100)];
        let mut random = fastrand::Rng::with_seed(3);
        let mut cached_in_all = 0;
        for round in 0..30 {
            // Lengths on both sides of the cache's block, its unit of growth and the step of reading.
            let shared = random.choice([31, 33, 256, 257, 511, 512, 513, 700, 1025, 1100]).unwrap();
            let mut tokens = documents[random.usize(..2)][..shared].to_vec();
            tokens.extend(random_tokens(round % 3, random.choice([1, 2, 32, 300]).unwrap()));
            let (logits, cached) = read(&engine, "a", &tokens, shared);
            assert_close(&logits, &stepwise(&reference, &tokens));
            cached_in_all += cached;
        }
        assert!(cached_in_all > 5000);
    }
}

#[test]
fn nothing_cached_serves_another_owner_or_outlives_forgetting() {
    let (engine, tokens) = (load(&Tiny::dense()), random_tokens(1, 620));
    let cached = |owner| read(&engine, owner, &tokens, 600).1;
    assert_eq!([cached("a"), cached("a"), cached("b")], [0, 600, 0]);
    engine.forget("a");
    assert_eq!(cached("b"), 600);
    engine.forget("b");
    assert_eq!(cached("b"), 0);
}

#[test]
fn a_cancelled_job_stops_reading_and_leaves_the_engine_sound() {
    let engine = load(&Tiny::dense());
    let prompt = Prompt { tokens: random_tokens(1, 3000), shared: 2990 };
    let mut script = Script { cancel_after_reading: Some(1), ..Script::default() };
    let result = engine.run(Job { prompt: &prompt, owner: "a", keep: true }, &mut script);
    assert!(matches!(result, Err(EngineError::Cancelled)) && script.progress.last() < Some(&2990));

    let tokens = &prompt.tokens[..400];
    assert_close(&read(&engine, "a", tokens, 390).0, &stepwise(&engine, tokens));
}
