//! The model's own Jinja chat template, rendered as transformers renders it.

use std::path::{Path, PathBuf};

use minijinja::{Environment, Error, ErrorKind, context};
use serde_json::Value;

use crate::error::{ModelError, read_json};

/// Stands in for the user's message, which must never pass through the template or be
/// tokenised together with it.
const PLACEHOLDER: &str = "EAR-USER-MESSAGE";

/// A one-turn conversation, cut open where the user's message goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendering {
    pub before: String,
    pub after: String,
}

pub struct ChatTemplate {
    file: PathBuf,
    source: String,
    tokenizer_config: Value,
}

impl ChatTemplate {
    pub fn read(folder: &Path) -> Result<Self, ModelError> {
        let config_file = folder.join("tokenizer_config.json");
        let tokenizer_config = read_json(&config_file)?;
        let file = folder.join("chat_template.jinja");
        if file.exists() {
            let source = std::fs::read_to_string(&file).map_err(|error| ModelError::in_file(&file, error))?;
            return Ok(Self { file, source, tokenizer_config });
        }
        let source = match &tokenizer_config["chat_template"] {
            Value::Array(named) => {
                named.iter().find(|entry| entry["name"] == "default").and_then(|entry| entry["template"].as_str())
            }
            single => single.as_str(),
        };
        let missing = || ModelError::in_file(&config_file, "there is no chat template; use an instruction-tuned model");
        Ok(Self { source: source.ok_or_else(missing)?.to_owned(), file: config_file, tokenizer_config })
    }

    pub fn render(&self, system: &str, thinking: bool) -> Result<Rendering, ModelError> {
        let text = self.conversation(&[("system", system), ("user", PLACEHOLDER)], thinking)?;
        match text.split(PLACEHOLDER).collect::<Vec<_>>()[..] {
            [before, after] => Ok(Rendering { before: before.into(), after: after.into() }),
            _ => Err(self.failure("does not hold the user's message exactly once")),
        }
    }

    /// What stands between the end of the model's message and the user's next one.
    pub fn between_turns(&self) -> Result<String, ModelError> {
        let messages = [("system", "-"), ("user", "-"), ("assistant", PLACEHOLDER), ("user", PLACEHOLDER)];
        match self.conversation(&messages, false)?.split(PLACEHOLDER).collect::<Vec<_>>()[..] {
            [_, between, _] => Ok(between.into()),
            _ => Err(self.failure("does not hold each message of a conversation exactly once")),
        }
    }

    fn conversation(&self, messages: &[(&str, &str)], thinking: bool) -> Result<String, ModelError> {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        let variables = context! {
            messages => messages.iter().map(|(role, content)| context! { role, content }).collect::<Vec<_>>(),
            add_generation_prompt => true,
            enable_thinking => thinking,
            bos_token => token_name(&self.tokenizer_config["bos_token"]).unwrap_or_default(),
            eos_token => token_name(&self.tokenizer_config["eos_token"]).unwrap_or_default(),
        };
        environment.render_str(&self.source, variables).map_err(|error| self.failure(&format!("fails: {error}")))
    }

    fn failure(&self, cause: &str) -> ModelError {
        ModelError::in_file(&self.file, format!("the chat template {cause}"))
    }
}

/// A special token is written as its text, or as an object that holds it.
pub(crate) fn token_name(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}
