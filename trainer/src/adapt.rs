//! `ear-trainer adapt`: from a folder with no labels to a picker and an adapter, each scored against the built-in one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use ear_pipeline::{AnswererSetup, EngineChoice, load_retriever, write_built_in_adapters};
use serde_json::json;

use crate::eval::comparison::{self, is_loss};
use crate::questions::{self, Labelling};
use crate::run::export::shell_word;
use crate::sample::Sample;
use crate::{data, picker, recipe, run};

const RECIPE: &str = "adapt";
const REPORT: &str = "comparison.json";
/// The picker goes through the questions twice, in steps of 16.
const QUESTIONS_PER_PICKER_STEP: usize = 8;

#[derive(Args)]
pub struct Options {
    /// The folder for the questions, the picker and the adapter
    #[arg(long, env = "EAR_OUT", value_name = "DIR", default_value = "runs/adapt")]
    out: PathBuf,
    /// Go on with the questions and the checkpoints that the folder holds
    #[arg(long, env = "EAR_RESUME", value_parser = BoolishValueParser::new())]
    resume: bool,
    #[command(flatten)]
    labelling: Labelling,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    options.labelling.model.prepare_process()?;
    let (out, embedder) = (&options.out, &options.labelling.model.embedder);
    let _lock = run::claim(out)?;
    let files = questions::files_of(&out.join("questions.jsonl"));
    let [training, held_back] = label(options, &files)?;
    let [first_picker, first_policy] = write_built_in_adapters(&out.join("start")).context("cannot write the start")?;

    let source = path_setting("data.own.source", &files[0])?;
    let picker = train_picker(&out.join("picker"), &first_picker, &source, &training)?;
    let picker_name = picker.to_str();
    let [before, after] = [None, picker_name].map(|picker| load_retriever(embedder.as_deref(), picker));
    let search = comparison::compare_searches(&held_back, [&before?, &after?])?;
    // The adapter is trained and scored with the picker that it will be served with.
    let picker = picker_name.filter(|_| !is_loss(&search));

    let mut settings = vec![source, path_setting("start_from", &first_policy)?];
    settings.extend(picker.map(|picker| text_setting("picker", picker)));
    settings.extend(embedder.iter().map(|embedder| text_setting("embedder", embedder)));
    let recipe = recipe::load(RECIPE, &settings)?;
    settings.push(format!("sft.steps={}", training.len().div_ceil(recipe.sft.batch)));
    let adapter = run::train(&resumed(RECIPE, &out.join("policy"), settings))?.join("adapter");
    let setup = |adapter: &Path, picker: Option<&str>| {
        let mut setup = AnswererSetup::default();
        (setup.adapter, setup.engine) = (Some(adapter.to_owned()), EngineChoice::Native);
        (setup.embedder, setup.picker) = (embedder.clone(), picker.map(String::from));
        setup
    };
    let answers = comparison::compare(&held_back, [&setup(&first_policy, None), &setup(&adapter, picker)])?;

    fs::write(out.join(REPORT), format!("{:#}\n", json!({"search": search, "answers": answers}))).context(REPORT)?;
    eprintln!("\nThe search, on model-labelled questions:\n{}", comparison::table(&search));
    eprintln!("The answers of {}, on the same:\n{}", recipe.model, comparison::table(&answers));
    let picker_flag = picker.map(|picker| format!(" --picker {}", shell_word(picker))).unwrap_or_default();
    eprintln!("done: the picker serves any model, and the adapter that one");
    match picker {
        Some(_) => println!("ear-server{picker_flag}"),
        None => eprintln!("The new picker did worse, so keep the built-in one."),
    }
    match is_loss(&answers) {
        false => println!("ear-server{picker_flag} --adapter {}", shell_word(&adapter.to_string_lossy())),
        true => eprintln!("The new adapter did worse, so keep the built-in one."),
    }
    Ok(())
}

/// The samples to train on, and those held back.
fn label(options: &Options, files: &[PathBuf; 2]) -> anyhow::Result<[Vec<Sample>; 2]> {
    if files.iter().any(|file| file.exists()) {
        ensure!(options.resume, "{} holds questions; pass --resume, or another --out", options.out.display());
    } else {
        questions::label(&options.labelling, files)?;
    }
    let read = |file: &PathBuf| {
        let loaded = file.exists().then(|| data::read_in(None, &file.to_string_lossy())).transpose()?;
        loaded.map(|loaded| loaded.samples).filter(|samples| samples.iter().any(Sample::is_answerable)).context(
            "training and testing each need a question with an answer; that takes two documents or more, or a higher \
            --limit. Start again with another --out",
        )
    };
    Ok([read(&files[0])?, read(&files[1])?])
}

/// Returns the adapter's folder.
fn train_picker(out: &Path, start: &Path, source: &str, samples: &[Sample]) -> anyhow::Result<PathBuf> {
    let steps = samples.iter().filter(|sample| sample.is_answerable()).count().div_ceil(QUESTIONS_PER_PICKER_STEP);
    let fixed = ["mix={own=1}", "learning_rate=2e-4", "validation.documents=0", source].map(String::from);
    let settings = [&fixed[..], &[format!("steps={steps}"), path_setting("start_from", start)?]].concat();
    let table = picker::table_of("picker").context("a file named picker hides the built-in recipe")?;
    picker::train(&resumed("picker", out, settings), table)
}

fn resumed(recipe: &str, out: &Path, set: Vec<String>) -> run::Options {
    run::Options { recipe: recipe.into(), out: Some(out.to_owned()), set, resume: true, dry_run: false }
}

fn path_setting(key: &str, path: &Path) -> anyhow::Result<String> {
    Ok(text_setting(key, path.to_str().context("--out is not UTF-8")?))
}

fn text_setting(key: &str, text: &str) -> String {
    format!("{key}={}", toml::Value::from(text))
}
