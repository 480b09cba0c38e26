//! A model's chat template as the protocol's frame, with and without thinking.

use ear_core::{ChatFrame, INSTRUCTIONS, JUDGE_INSTRUCTIONS, Thinking};
use ear_model::{ChatTemplate, ModelError, ModelTokenizer};

pub struct ChatFrames {
    plain: ChatFrame,
    thinking: ChatFrame,
}

impl ChatFrames {
    pub fn new(template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        Self::with_system(INSTRUCTIONS, template, tokenizer)
    }

    /// With a judge's instructions.
    pub fn of_judge(template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        Self::with_system(JUDGE_INSTRUCTIONS, template, tokenizer)
    }

    pub fn with_system(system: &str, template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        let (off, on) = (template.render(system, false)?, template.render(system, true)?);
        // A template that ignores the switch belongs to a model that always thinks, or never does.
        let if_asked = if on == off { Thinking::Off } else { Thinking::On };
        let [plain, thinking] = [(off, Thinking::Off), (on, if_asked)].map(|(rendering, thinking)| ChatFrame {
            before: tokenizer.encode_markup(&rendering.before),
            after: tokenizer.encode_markup(&rendering.after),
            thinking: if rendering.after.trim_end().ends_with("<think>") {
                Thinking::OpenedByTemplate
            } else {
                thinking
            },
        });
        Ok(Self { plain, thinking })
    }

    pub fn frame(&self, thinking: bool) -> &ChatFrame {
        if thinking { &self.thinking } else { &self.plain }
    }
}
