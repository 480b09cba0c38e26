//! The three servers' side of their protocols, as far as the engine uses them.

use ear_core::{TokenId, Vocabulary};
use ear_model::ModelTokenizer;
use serde_json::{Value, json};

pub const CONTEXT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Vllm,
    Sglang,
    /// With `--incremental-streaming-output`.
    SglangInDeltas,
    Llama,
}

pub const KINDS: [Kind; 4] = [Kind::Vllm, Kind::Sglang, Kind::SglangInDeltas, Kind::Llama];

/// What a request for tokens asks.
pub struct Drawing {
    pub prompt: Vec<TokenId>,
    pub most: usize,
    pub temperature: f64,
    pub seed: u64,
    pub allowed: Option<Vec<TokenId>>,
    pub bias: Vec<(TokenId, f32)>,
    /// Its salt or its slot.
    pub cache: String,
    pub reuse: bool,
    is_streamed: bool,
}

impl Drawing {
    pub fn draw(&self, mut logits: Vec<f32>, random: &mut fastrand::Rng) -> TokenId {
        self.bias.iter().for_each(|&(token, bias)| logits[token as usize] += bias);
        let mut noisy = |logit: f32| f64::from(logit) - self.temperature * (-random.f64().max(1e-12).ln()).ln();
        let scored = (0..).zip(logits).map(|(token, logit)| (token, noisy(logit)));
        let allowed = scored.filter(|(token, _)| self.allowed.as_ref().is_none_or(|allowed| allowed.contains(token)));
        // The first of equals, as in the decoder.
        allowed.min_by(|a, b| b.1.total_cmp(&a.1)).unwrap().0
    }
}

impl Kind {
    pub fn completion_route(self) -> &'static str {
        match self {
            Self::Vllm => "POST /v1/completions",
            Self::Llama => "POST /completion",
            _ => "POST /generate",
        }
    }

    /// Null for a route that it lacks.
    pub fn describe(self, route: &str, body: &Value, tokenizer: &ModelTokenizer, hides_its_kind: bool) -> Value {
        let tokenize = |field: &str| json!({"tokens": tokenizer.encode_markup(body[field].as_str().unwrap())});
        let listing = |owner: &str, context: Option<usize>| {
            let owner = if hides_its_kind { "local" } else { owner };
            let adapter = json!({"id": "tuned", "owned_by": owner, "parent": "base"});
            json!({"data": [{"id": "base", "owned_by": owner, "max_model_len": context}, adapter]})
        };
        match (self, route) {
            (Self::Vllm, "GET /v1/models") => listing("vllm", Some(CONTEXT)),
            (Self::Llama, "GET /v1/models") => listing("llamacpp", None),
            (_, "GET /v1/models") => listing("sglang", Some(2 * CONTEXT)),
            (Self::Sglang | Self::SglangInDeltas, "GET /server_info") => json!({"max_req_input_len": CONTEXT}),
            (Self::Llama, "GET /props") => json!({"total_slots": 2, "default_generation_settings": {"n_ctx": CONTEXT}}),
            (Self::Llama, "POST /tokenize") => tokenize("content"),
            (_, "POST /tokenize") => tokenize("prompt"),
            _ => Value::Null,
        }
    }

    pub fn drawing(self, body: &Value) -> Drawing {
        let (sampling, [prompt, most, seed, cache]) = match self {
            Self::Vllm => (body, ["prompt", "max_tokens", "seed", "cache_salt"]),
            Self::Llama => (body, ["prompt", "n_predict", "seed", "id_slot"]),
            _ => (&body["sampling_params"], ["input_ids", "max_new_tokens", "sampling_seed", "cache_salt"]),
        };
        let bias = match &sampling["logit_bias"] {
            Value::Object(biases) => {
                biases.iter().map(|(token, bias)| (token.parse().unwrap(), bias.as_f64().unwrap() as f32)).collect()
            }
            pairs => serde_json::from_value::<Option<_>>(pairs.clone()).unwrap().unwrap_or_default(),
        };
        let drawing = Drawing {
            prompt: serde_json::from_value(body[prompt].clone()).unwrap(),
            most: sampling[most].as_u64().unwrap() as usize,
            temperature: sampling["temperature"].as_f64().unwrap(),
            seed: sampling[seed].as_u64().unwrap(),
            allowed: serde_json::from_value(body["allowed_token_ids"].clone()).unwrap(),
            bias,
            cache: body[cache].to_string(),
            reuse: body["cache_prompt"] != false,
            is_streamed: body["stream"] == true,
        };
        assert!(drawing.prompt.len() + drawing.most < CONTEXT && drawing.most > 0);
        assert!(drawing.allowed.as_ref().is_none_or(|allowed| (1..=1024).contains(&allowed.len())));
        drawing
    }

    /// What is sent once the last of `written` is drawn.
    pub fn reply(
        self,
        drawing: &Drawing,
        vocabulary: &Vocabulary,
        written: &[TokenId],
        cached: usize,
        is_last: bool,
    ) -> String {
        let (count, new) = (written.len(), &written[written.len() - 1..]);
        let reason = is_last.then_some(if count == drawing.most { "length" } else { "stop" });
        let mut events = Vec::new();
        match self {
            Self::Vllm => {
                let prompt = (count == 1).then_some(&drawing.prompt);
                events.push(
                    json!({"choices": [{"token_ids": new, "prompt_token_ids": prompt, "finish_reason": reason}]}),
                );
                let usage = json!({"choices": [], "usage": {"prompt_tokens_details": {"cached_tokens": cached}}});
                events.extend(is_last.then_some(usage));
            }
            Self::Sglang | Self::SglangInDeltas => {
                let reason = reason.map(|reason| json!({"type": reason}));
                let about = json!({"completion_tokens": count, "cached_tokens": cached, "finish_reason": reason});
                events
                    .push(json!({"output_ids": if self == Self::Sglang { written } else { new }, "meta_info": about}));
            }
            Self::Llama => {
                let last = |tokens: &[TokenId]| json!({"tokens": tokens, "stop": true, "tokens_predicted": count, "timings": {"cache_n": cached}});
                if !drawing.is_streamed {
                    return if is_last { last(written).to_string() } else { String::new() };
                }
                // The token and the count that come with it mean nothing.
                let progress = json!({"cache": cached, "processed": drawing.prompt.len()});
                events.extend(
                    (count == 1).then(|| json!({"tokens": [0], "tokens_predicted": 1, "prompt_progress": progress})),
                );
                let bytes: Vec<u8> = written.iter().flat_map(|&token| vocabulary.bytes(token)).copied().collect();
                let is_whole = bytes.utf8_chunks().last().is_none_or(|chunk| chunk.invalid().is_empty());
                events.extend(is_whole.then(|| json!({"tokens": new, "stop": false, "tokens_predicted": count})));
                events.extend(is_last.then(|| last(&[])));
            }
        }
        let end = if is_last && self != Self::Llama { "data: [DONE]\n\n" } else { "" };
        events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>() + end
    }
}
