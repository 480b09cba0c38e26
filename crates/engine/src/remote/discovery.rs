//! Asks a remote server what it is, how much it reads, and whether its tokens are ours.

use std::time::Duration;

use ear_core::{EAR_TAGS, Token, TokenId, Tokenizer};
use ear_model::ModelTokenizer;
use serde_json::{Value, json};

use super::dialect::{RemoteModel, token_ids};
use super::fault::Fault;
use super::http::{Http, IsCancelled};
use super::{RemoteKind, RemoteOptions};

/// None of these questions needs the model.
const TIMEOUT: Duration = Duration::from_secs(30);
const SAMPLE: &str = "The tenant pays 7 euros, notwithstanding any photosynthesis in Zürich. 押金应当退还。";

pub struct Description {
    pub served: RemoteModel,
    pub context: usize,
    /// How many requests it takes at once, if that is fixed.
    pub slots: Option<usize>,
}

pub fn describe(http: &Http, options: &RemoteOptions) -> Result<Description, Fault> {
    let get = |path| http.fetch(path, None, options.timeout.min(TIMEOUT), &|| false);
    let listing = get("/v1/models")?;
    let models = listing["data"].as_array().map_or(&[][..], Vec::as_slice);
    let model = match &options.model {
        Some(name) => {
            let missing = || Fault::Wrong(format!("its /v1/models does not list {name}, which --remote-model names"));
            models.iter().find(|model| model["id"] == **name).ok_or_else(missing)?
        }
        None => models.first().ok_or_else(|| Fault::Wrong("its /v1/models lists no model".into()))?,
    };
    let kind = options.kind.or_else(|| model["owned_by"].as_str()?.parse().ok());
    let unknown = "its /v1/models does not say that it is vLLM, SGLang or llama.cpp; name its kind with --remote-kind";
    let kind = kind.ok_or_else(|| Fault::Wrong(unknown.into()))?;

    let size = |value: &Value| value.as_u64().filter(|&size| size > 0).map(|size| size as usize);
    // An adapter has its base's.
    let listed = [model].into_iter().chain(models).find_map(|model| size(&model["max_model_len"]));
    let (context, slots) = match kind {
        RemoteKind::Vllm => (listed, None),
        // Its memory may hold less than the model's context. A router in front of it does not say.
        RemoteKind::Sglang => {
            let in_memory = get("/server_info").ok().and_then(|info| size(&info["max_req_input_len"]));
            (listed.into_iter().chain(in_memory).min(), None)
        }
        RemoteKind::LlamaCpp => {
            let props = get("/props")?;
            (size(&props["default_generation_settings"]["n_ctx"]), size(&props["total_slots"]).or(Some(1)))
        }
    };
    let context = context.ok_or_else(|| Fault::Wrong("it does not say how long its context is".into()))?;
    let name = model["id"].as_str().unwrap_or_default().to_owned();
    Ok(Description {
        served: RemoteModel { kind, model: name, is_adapter: model["parent"].is_string() },
        context,
        slots,
    })
}

/// A text with every control token and EAR's tags, which are tokens of their own on both sides or on neither.
pub struct TokenizerCheck {
    text: String,
    /// Our tokens for it, each with what it stands for.
    expected: Vec<(TokenId, String)>,
}

impl TokenizerCheck {
    pub fn new(tokenizer: &ModelTokenizer) -> Self {
        let vocabulary = tokenizer.vocabulary();
        let controls = vocabulary.tokens().iter().filter_map(|token| match token {
            Token::Control(name) if name.starts_with('<') => Some(name.as_str()),
            _ => None,
        });
        let text = [SAMPLE].into_iter().chain(EAR_TAGS).chain(controls).collect::<Vec<_>>().join("1");
        let spelled = |token: TokenId| match &vocabulary.tokens()[token as usize] {
            Token::Control(name) => name.clone(),
            _ => String::from_utf8_lossy(vocabulary.bytes(token)).into_owned(),
        };
        let expected = tokenizer.encode_markup(&text).into_iter().map(|token| (token, spelled(token))).collect();
        Self { text, expected }
    }

    pub fn check(
        &self,
        http: &Http,
        served: &RemoteModel,
        timeout: Duration,
        is_cancelled: IsCancelled,
    ) -> Result<(), Fault> {
        let body = match served.kind {
            RemoteKind::LlamaCpp => json!({"content": self.text, "add_special": false, "parse_special": true}),
            _ => json!({"model": served.model, "prompt": self.text, "add_special_tokens": false}),
        };
        let theirs = token_ids(&http.fetch("/tokenize", Some(&body), timeout.min(TIMEOUT), is_cancelled)?["tokens"])?;
        let differs = |&at: &usize| theirs.get(at) != Some(&self.expected[at].0);
        let Some(at) = (0..self.expected.len()).find(differs) else { return Ok(()) };
        let place: String = self.expected[at..].iter().take(3).map(|(_, text)| text.as_str()).collect();
        Err(Fault::Wrong(format!(
            "its tokenizer is not that of --model: they differ at {place:?}. Name the model that it serves; \
             for one that was trained for EAR, that is the merged folder"
        )))
    }
}
