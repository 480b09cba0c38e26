//! What is trained is what is served. A run writes an adapter with its manifest; its rollouts are then replayed to the
//! server's answerer and to the evaluator, which know only that folder.

#[allow(dead_code, reason = "the server's tests use the rest")]
#[path = "../../../tests/support/tiny.rs"]
mod tiny;

use std::path::Path;
use std::sync::{Arc, Mutex};

use clap::Parser;
use ear_core::{Document, TokenId};
use ear_engine::{Driver, Engine, EngineError, EngineInfo, GenerationRequest};
use ear_model::training::TokenSet;
use ear_model::{BackendUser, Differentiable, ModelFiles};
use ear_pipeline::{Answerer, AnswererSetup, CacheScope, Question, ReadingMode};
use serde_json::json;

use super::prompted_sample::Purpose;
use super::{Curriculum, PromptFormat, Trainer, TrainingSequence};
use crate::recipe::{self, Recipe};
use crate::{Command, eval, ranks, run};
use tiny::Tiny;

const QUESTION: &str = "What does the key of the boathouse cost?";
const MAX_TOKENS: usize = 400;

/// A prompt with all that was added to it, and at each choice, its position and the tokens allowed.
#[derive(Default)]
struct Transcript {
    tokens: Vec<TokenId>,
    allowed: Vec<(usize, Option<TokenSet>)>,
}

/// Makes a rollout's choices in place of the model, and notes what it is given.
struct Replay {
    info: EngineInfo,
    choices: Vec<TokenId>,
    noted: Arc<Mutex<Transcript>>,
}

impl Engine for Replay {
    fn info(&self) -> EngineInfo {
        self.info
    }

    fn run(&self, request: GenerationRequest, driver: &mut dyn Driver) -> Result<usize, EngineError> {
        let (mut noted, mut choices) = (self.noted.lock().unwrap(), self.choices.iter());
        noted.tokens.clone_from(&request.prompt.tokens);
        while let Some(allowed) = driver.allowed() {
            let mut logits = vec![0.0; self.info.vocabulary_size];
            if allowed.len() > 1 {
                let position = noted.tokens.len();
                noted.allowed.push((position, Some(allowed.into_iter().collect())));
                let Some(&choice) = choices.next() else { break };
                logits[choice as usize] = 1.0;
            }
            noted.tokens.extend(driver.next_tokens(&logits));
        }
        Ok(0)
    }

    fn forget(&self, _: &str, _: &str) {}
}

/// The trainer's own rollouts of one question, with how it was read.
struct Rollouts<'a>(&'a Recipe, &'a ModelFiles, &'a ranks::Ranks);

impl BackendUser for Rollouts<'_> {
    type Output = anyhow::Result<(ReadingMode, Vec<TrainingSequence>)>;

    fn run<B: Differentiable>(self, backend: B) -> Self::Output {
        let Self(recipe, files, ranks) = self;
        let prompt_format = PromptFormat::new(files, recipe)?;
        let curriculum = Curriculum::new(recipe, &prompt_format, true)?;
        let mut trainer = Trainer::new(backend, files, recipe, &prompt_format, &curriculum, ranks)?;
        let mut state = trainer.first_state(None)?;
        let (mut drawn, _) = curriculum.draw(Purpose::Rollout, 1, &mut state.progress)?;
        let mut group = trainer.roll_out(&mut state, drawn.remove(0))?.remove(0);
        let sequences = group.take_search_episodes().sequences().into_iter().cloned().collect();
        Ok((group.prompted.plan.prompt_plan.mode, sequences))
    }
}

fn command(arguments: &[&str]) -> Command {
    Command::parse_from([&["ear-trainer"], arguments].concat())
}

fn setup(model: &Tiny, adapter: &Path) -> AnswererSetup {
    let mut setup = AnswererSetup::default();
    (setup.model, setup.adapter) = (Some(model.name().into()), Some(adapter.into()));
    (setup.embedder, setup.picker) = (Some("none".into()), Some("none".into()));
    setup
}

/// `source` is the keys of the recipe's one source. Neither the server nor the evaluator is told how to read.
fn assert_all_three_agree(source: &str, best_sentences: usize, mode: ReadingMode) {
    let (model, path) = (Tiny::dense(), |model: &Tiny, name| model.folder().join(name).display().to_string());
    let shed = |number| {
        format!("Shed {number} is painted red. Its roof was mended in the spring. {}\n\n", "It is dry. ".repeat(15))
    };
    let gold = "The key of the boathouse costs nine pounds.";
    let text =
        [shed(1), shed(2), format!("{gold} A second key is free.\n\n"), shed(3), shed(4), shed(5), shed(6)].concat();
    let asked =
        json!({"id": "q", "document": "d", "question": QUESTION, "answers": ["nine pounds"], "evidence": [gold]});
    model.write("own.documents.jsonl", json!({"id": "d", "title": "Sheds", "text": text}).to_string());
    model.write("own.questions.jsonl", asked.to_string());
    let [data, recipe_file, out] = ["own.questions.jsonl", "recipe.toml", "run"].map(|name| path(&model, name));
    let recipe = format!(
        "model = {:?}\nembedder = 'none'\npicker = 'none'\nbest_sentences = {best_sentences}\nprecision = 'f32'\n\
         sft = {{ steps = 1, batch = 1, mix = {{ own = 1 }} }}\n\
         rl = {{ rollouts = 4, quoting = 'constrained', max_tokens = {MAX_TOKENS}, mix = {{ own = 1 }} }}\n\
         data.own = {{ source = {data:?}{source} }}",
        model.name()
    );
    model.write("recipe.toml", recipe);
    let Command::Run(options) = command(&["run", &recipe_file, "--out", &out]) else { unreachable!() };
    run::run(&options).unwrap();
    let adapter = format!("{out}/adapter");

    let (recipe, files) = (recipe::load(&recipe_file, &[]).unwrap(), ModelFiles::open(model.name()).unwrap());
    let mut sampled = None;
    let sample = |ranks: &ranks::Ranks| {
        sampled = Some(ear_model::on_best_backend(
            &files.config,
            recipe.precision.into(),
            Rollouts(&recipe, &files, ranks),
        )??);
        Ok(())
    };
    ranks::on_each(sample).unwrap();
    let (trained_mode, rollouts) = sampled.unwrap();
    assert_eq!((trained_mode, rollouts.len()), (mode, 4));

    for TrainingSequence { tokens, choices } in rollouts {
        let trained =
            Transcript { tokens, allowed: choices.iter().map(|own| (own.after, own.among.clone())).collect() };
        let replaying = |setup: &AnswererSetup, noted: &Arc<Mutex<Transcript>>| {
            let mut answerer = Answerer::load(setup).unwrap();
            let (info, choices) = (answerer.engine.info(), choices.iter().map(|own| own.token).collect());
            answerer.engine = Box::new(Replay { info, choices, noted: noted.clone() });
            answerer
        };
        let [served, evaluated] = [(); 2].map(|()| Arc::default());

        let (answerer, mut question) = (replaying(&setup(&model, adapter.as_ref()), &served), Question::new(QUESTION));
        question.max_tokens = MAX_TOKENS;
        let documents = [Document { title: Some("Sheds"), text: &text }];
        let plan = answerer.plan(&question, &documents, &[], answerer.planner.tokenizer.count(&text)).unwrap();
        answerer.write(&plan, &documents, CacheScope::default(), &mut ()).unwrap();

        let flags = ["eval", "--data", &data, "--model", model.name(), "--adapter", &adapter, "--embedder", "none"];
        let more = ["--picker", "none", "--max-tokens", &MAX_TOKENS.to_string(), "--json"];
        let Command::Eval(options) = command(&[&flags[..], &more].concat()) else { unreachable!() };
        eval::run_answers(&options, || Ok(replaying(&options.model.setup(), &evaluated))).unwrap();

        assert!(trained.allowed.len() > 2);
        for (name, other) in [("the server", served), ("the evaluator", evaluated)] {
            let other = other.lock().unwrap();
            assert!(other.allowed == trained.allowed, "{name} allows other tokens");
            // An engine is not given the tokens that end a reply.
            let last_choice = trained.allowed[trained.allowed.len() - 1].0;
            assert_eq!(other.tokens[..last_choice], trained.tokens[..last_choice], "{name}");
        }
    }
}

#[test]
fn when_read_whole() {
    assert_all_three_agree("", 0, ReadingMode::Whole);
}

#[test]
fn when_read_whole_with_the_best_sentences_repeated() {
    assert_all_three_agree("", 2, ReadingMode::Whole);
}

#[test]
fn when_passages_are_selected() {
    assert_all_three_agree(", read_budget = 700", 2, ReadingMode::Select);
}

#[test]
fn when_read_in_turns() {
    assert_all_three_agree(", agent = true, read_budget = 700", 0, ReadingMode::Agent);
}

#[test]
fn a_thinking_model_is_taught_in_its_own_frame_and_not_to_think_less() {
    let model = Tiny::dense();
    let asked = json!({"question": "What is due?", "document": "Rent is due. Pets are banned.", "answer": "Rent"});
    model.write("own.jsonl", asked.to_string());
    let [data, recipe_file] = ["own.jsonl", "recipe.toml"].map(|name| model.folder().join(name).display().to_string());
    for source in ["", ", agent = true"] {
        let recipe = format!(
            "model = {:?}\nembedder = 'none'\npicker = 'none'\nsft = {{ steps = 1, mix = {{ own = 1 }} }}\n\
             rl.thinking = true\ndata.own = {{ source = {data:?}{source} }}",
            model.name()
        );
        model.write("recipe.toml", recipe);
        let (recipe, files) = (recipe::load(&recipe_file, &[]).unwrap(), ModelFiles::open(model.name()).unwrap());
        let format = PromptFormat::new(&files, &recipe).unwrap();
        let curriculum = Curriculum::new(&recipe, &format, true).unwrap();
        let prompted = curriculum.draw(Purpose::Supervised, 1, &mut Default::default()).unwrap().0.remove(0).remove(0);
        let (prompt, example) = (&prompted.plan.prompt_plan.prompt.tokens, prompted.example.as_ref().unwrap());
        let tag = |name| ear_core::Tokenizer::vocabulary(&format.planner.tokenizer).control(name).unwrap();
        assert!(!prompt.contains(&tag("</think>")) && example.tokens.contains(&tag("</think>")));
        assert_eq!(example.choices[0].token, tag("<analysis>"));
    }
}
