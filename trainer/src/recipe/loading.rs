//! Reads a recipe, and applies `--set` to it.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use toml::{Table, Value};

use super::Recipe;

pub const BUILT_IN: [(&str, &str); 12] = [
    ("quick", include_str!("../../recipes/quick.toml")),
    ("starter", include_str!("../../recipes/starter.toml")),
    ("adapt", include_str!("../../recipes/adapt.toml")),
    ("documents", include_str!("../../recipes/documents.toml")),
    ("multihop", include_str!("../../recipes/multihop.toml")),
    ("reader", include_str!("../../recipes/reader.toml")),
    ("quests", include_str!("../../recipes/quests.toml")),
    ("scienceworld", include_str!("../../recipes/scienceworld.toml")),
    ("textworld", include_str!("../../recipes/textworld.toml")),
    ("qwen3-4b", include_str!("../../recipes/qwen3-4b.toml")),
    ("paper-14b", include_str!("../../recipes/paper-14b.toml")),
    ("paper-30b", include_str!("../../recipes/paper-30b.toml")),
];

/// `name` is a file, or else built in. Each setting is `key=value`.
pub fn load(name: &str, settings: &[String]) -> anyhow::Result<Recipe> {
    let text = match BUILT_IN.iter().find(|(known, _)| *known == name) {
        Some((_, text)) if !Path::new(name).is_file() => (*text).to_owned(),
        _ => crate::data::read_text(Path::new(name)).with_context(|| {
            format!(
                "the recipe {name} is neither built in ({}, picker) nor a file",
                BUILT_IN.map(|(name, _)| name).join(", ")
            )
        })?,
    };
    let mut table: Table = text.parse().with_context(|| format!("the recipe {name}"))?;
    for setting in settings {
        set(&mut table, setting).with_context(|| format!("--set {setting}"))?;
    }
    let recipe: Recipe = serde_path_to_error::deserialize(table)
        .map_err(|error| anyhow!("the recipe {name}: `{}`: {}", error.path(), error.inner().message()))?;
    recipe.check().with_context(|| format!("the recipe {name}"))?;
    Ok(recipe)
}

pub fn set(mut table: &mut Table, setting: &str) -> anyhow::Result<()> {
    let Some((key, text)) = setting.split_once('=') else { bail!("write it as key=value") };
    let mut path: Vec<&str> = key.split('.').map(str::trim).collect();
    let last = path.pop().unwrap_or_default();
    for name in path {
        let inner = table.entry(name).or_insert_with(|| Table::new().into());
        table = inner.as_table_mut().with_context(|| format!("`{name}` is not a table"))?;
    }
    // A path or a name needs no quotes, even one that looks like a number or a date.
    let is_text = ["model", "embedder", "picker", "source", "data_dir", "start_from"].contains(&last)
        && !text.starts_with(['"', '\'']);
    let value = text.trim().parse::<Value>().ok().filter(|_| !is_text);
    table.insert(last.to_owned(), value.unwrap_or_else(|| text.into()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recipe_is_built_in_and_loads_and_prints_as_itself() {
        // The picker's recipe has keys of its own.
        let files =
            std::fs::read_dir("recipes").unwrap().filter(|file| file.as_ref().unwrap().file_name() != "picker.toml");
        assert_eq!(files.count(), BUILT_IN.len());
        for (name, _) in BUILT_IN {
            let recipe = load(name, &[]).unwrap();
            assert_eq!(load(&format!("recipes/{name}.toml"), &[]).unwrap(), recipe);
            assert_eq!(toml::from_str::<Recipe>(&toml::to_string(&recipe).unwrap()).unwrap(), recipe);
        }
    }

    #[test]
    fn settings_are_typed_and_bad_ones_are_named() {
        let settings = ["rl.kl=1", "data_dir=2026", "data.own.source=a b.csv", "sft.mix={own=2}", "judge.kind=gold"];
        let recipe = load("quick", &settings.map(String::from)).unwrap();
        assert_eq!((recipe.rl.kl, recipe.data_dir.unwrap().to_str()), (1.0, Some("2026")));
        assert_eq!((recipe.data["own"].source.as_str(), recipe.sft.mix.len()), ("a b.csv", 1));
        for (setting, cause) in [
            ("rl.stpes=3", "stpes"),
            ("rl.steps=many", "rl.steps"),
            ("rl.steps", "key=value"),
            ("model.x=1", "not a table"),
            ("rl.rollouts=1", "rl.rollouts"),
            ("rl.temperature=0", "rl.temperature"),
            ("sft.learning_rate=nan", "sft.learning_rate"),
            ("sft.mix.nothing=1", "nothing"),
            ("judge.kind=remote", "judge.url"),
            ("rl.algorithm=beacon", "agent = true"),
            ("environment.command=['game']", "rl.algorithm"),
            ("picker=", "`picker` is empty"),
            ("best_sentences=17", "best_sentences"),
            ("beacon.gamma=2", "beacon.gamma"),
            ("planpo.only=segment", "planpo.only"),
            ("data.records.part=[0.5, 0.2]", "data.records.part"),
        ] {
            let error = format!("{:#}", load("quick", &[setting.into()]).unwrap_err());
            assert!(error.contains(cause), "{setting}: {error}");
        }
    }
}
