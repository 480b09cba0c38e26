//! `ear-trainer export`: a run's policy, with its judge in a folder inside it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use ear_model::ModelFiles;

use super::checkpoint::{self, Checkpoint};
use super::manifest;
use crate::training::PickerJudge;

pub const JUDGE: &str = "judge";

#[derive(Args)]
pub struct Options {
    /// The folder of a run, finished or not
    run: PathBuf,
    /// A new or empty folder for the policy; the judge goes into `judge` inside it
    #[arg(long, env = "EAR_OUT", value_name = "DIR")]
    out: PathBuf,
    /// Write full weights, not an adapter
    #[arg(long, env = "EAR_MERGE", value_parser = clap::builder::BoolishValueParser::new())]
    merge: bool,
    /// Where the run's base model is, if it has moved
    #[arg(long, env = "EAR_MODEL")]
    model: Option<String>,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let mut run = checkpoint::load(&options.run)?;
    run.model = options.model.clone().unwrap_or(run.model);
    let model = super::open_model(&run.model, run.recipe.yarn)?;
    run.check_model(&model)?;
    let is_whole = options.merge || run.state.policy.parameters.rank().is_none();
    write(&run, &model, &options.out, is_whole)?;
    eprintln!("exported step {}; serve it with", run.steps());
    println!("{}", serving_command(&run, &options.out, is_whole));
    Ok(())
}

/// `out` appears only once it is whole.
pub fn write(run: &Checkpoint, model: &ModelFiles, out: &Path, is_whole: bool) -> anyhow::Result<()> {
    let is_free = !out.exists() || out.read_dir().is_ok_and(|mut files| files.next().is_none());
    ensure!(is_free, "{} is not an empty folder", out.display());
    let (out, policy) = (std::path::absolute(out)?, &run.state.policy.parameters);
    let parent = out.parent().unwrap_or(&out);
    let holder = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
    let holder = holder.with_context(|| format!("cannot write in {}", parent.display()))?;
    let partial = holder.path().join("export");
    fs::create_dir(&partial)?;
    if is_whole {
        policy.write_merged(model, &partial)?;
    } else {
        policy.write_adapter(model, &run.model, &partial)?;
    }
    manifest::of_policy(run).write(&partial).context("cannot write the manifest")?;
    if let Some(judge) = &run.state.judge {
        let (judge, folder) = (&judge.parameters, partial.join(JUDGE));
        fs::create_dir(&folder)?;
        let base = match (&run.state.cross_encoder, is_whole, policy.rank()) {
            (Some(name), ..) => {
                PickerJudge::open(name)?.write_adapter(judge, &folder)?;
                name.clone()
            }
            (None, true, Some(_)) => {
                let merged = out.display().to_string();
                judge.after_merging(policy)?.write_adapter(model, &merged, &folder)?;
                merged
            }
            _ => {
                if is_whole {
                    eprintln!("warning: the judge is an adapter for {}, and not for the trained weights", run.model);
                }
                judge.write_adapter(model, &run.model, &folder)?;
                run.model.clone()
            }
        };
        manifest::of_judge(run, base).write(&folder).context("cannot write the judge's manifest")?;
    }
    if run.recipe.yarn.is_some() && !is_whole {
        eprintln!(
            "warning: the run used YaRN; serve the adapter on a config.json that has it too, or export with --merge"
        );
    }
    fs::rename(partial, &out).with_context(|| format!("cannot write {}", out.display()))
}

pub fn serving_command(run: &Checkpoint, out: &Path, is_whole: bool) -> String {
    let folder = shell_word(&out.to_string_lossy());
    let policy = if is_whole { folder.clone() } else { format!("{} --adapter {folder}", shell_word(&run.model)) };
    format!(
        "ear-server --model {policy}{}",
        if run.has_servable_judge() { format!(" --judge {folder}/{JUDGE}") } else { String::new() }
    )
}

pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A hub name as it is, and a folder by a path that holds wherever the result is served from.
pub fn lasting_name(model: &str) -> std::io::Result<String> {
    Ok(if Path::new(model).is_dir() { std::path::absolute(model)?.display().to_string() } else { model.to_owned() })
}
