//! How an embedder is to be used, from the files of sentence-transformers.

use std::path::Path;

use serde_json::Value;

use super::{Family, Result};
use crate::ModelError;
use crate::error::{read_json, read_optional_json};

/// The task that Qwen3's embedders and rerankers, and E5's instructed ones, were trained to search by.
pub const SEARCH_TASK: &str = "Given a web search query, retrieve relevant passages that answer the query";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    First,
    Mean,
    Last,
}

pub struct SentenceConfig {
    pub pooling: Pooling,
    pub query_prompt: String,
    pub passage_prompt: String,
    /// The most tokens that it was trained to read at once.
    pub limit: Option<usize>,
    pub lower_case: bool,
}

impl SentenceConfig {
    pub(super) fn read(folder: &Path, family: Family) -> Result<Self> {
        let mut pooling = if family == Family::Qwen3 { Pooling::Last } else { Pooling::Mean };
        let modules = folder.join("modules.json");
        for module in read_optional_json(&modules)?.as_array().into_iter().flatten() {
            match module["type"].as_str().and_then(|kind| kind.rsplit('.').next()) {
                Some("Transformer" | "Normalize") => {}
                Some("Pooling") => {
                    let file = folder.join(module["path"].as_str().unwrap_or_default()).join("config.json");
                    pooling = pooling_of(&read_json(&file)?).map_err(|cause| ModelError::in_file(&file, cause))?;
                }
                _ => return Err(ModelError::in_file(&modules, format!("{} is not supported", module["type"]))),
            }
        }
        let prompts = &read_optional_json(&folder.join("config_sentence_transformers.json"))?["prompts"];
        let saved = |keys: &[&str]| {
            keys.iter().find_map(|key| prompts[key].as_str().filter(|prompt| !prompt.is_empty())).map(String::from)
        };
        let [query, passage] = prompts_by_name(folder, family);
        let settings = read_optional_json(&folder.join("sentence_bert_config.json"))?;
        Ok(Self {
            pooling,
            query_prompt: saved(&["query"]).unwrap_or(query),
            passage_prompt: saved(&["document", "passage", "corpus"]).unwrap_or(passage),
            limit: settings["max_seq_length"].as_u64().map(|limit| limit as usize),
            lower_case: settings["do_lower_case"] == true,
        })
    }
}

fn pooling_of(config: &Value) -> std::result::Result<Pooling, String> {
    if config["include_prompt"] == false {
        return Err("`include_prompt` is false, which is not supported".into());
    }
    let switched_on = config.as_object().into_iter().flatten().filter(|(_, value)| **value == true);
    let mut modes: Vec<&str> = switched_on.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).collect();
    modes.extend(config["pooling_mode"].as_str());
    match modes[..] {
        ["cls" | "cls_token"] => Ok(Pooling::First),
        // The two differ by a factor, which unit length removes.
        ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Pooling::Mean),
        ["lasttoken"] => Ok(Pooling::Last),
        _ => Err(format!("the pooling is {modes:?}; supported is one of cls, mean and lasttoken")),
    }
}

/// E5's prompts are only in its model card, so it is known by the name of its folder or repository.
fn prompts_by_name(folder: &Path, family: Family) -> [String; 2] {
    let repository = folder.parent().filter(|parent| parent.ends_with("snapshots")).and_then(Path::parent);
    let name = repository.unwrap_or(folder).file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has = |word: &str| name.split(['-', '_']).any(|part| part == word);
    match family {
        Family::Qwen3 => [format!("Instruct: {SEARCH_TASK}\nQuery:"), String::new()],
        _ if has("e5") && has("instruct") => [format!("Instruct: {SEARCH_TASK}\nQuery: "), String::new()],
        _ if has("e5") => ["query: ".into(), "passage: ".into()],
        _ => Default::default(),
    }
}
