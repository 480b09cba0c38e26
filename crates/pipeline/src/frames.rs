//! A model's chat template as the protocol's frame, with and without thinking.

use ear_core::{ChatFrame, INSTRUCTIONS, JUDGE_INSTRUCTIONS, Language, Thinking, TokenId, Tokenizer, worked_examples};
use ear_model::{ChatTemplate, ModelError, ModelTokenizer};

use crate::Question;

/// Without thinking, and with.
type Pair = [ChatFrame; 2];

pub struct ChatFrames {
    usual: Pair,
    /// Only with worked examples.
    chinese: Option<Pair>,
}

impl ChatFrames {
    pub fn new(template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        Self::with_system(INSTRUCTIONS, &[], template, tokenizer)
    }

    /// For a capable model that was not trained for EAR.
    pub fn with_examples(template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        let of = |language| pair(INSTRUCTIONS, &worked_examples(language, tokenizer.vocabulary()), template, tokenizer);
        Ok(Self { usual: of(Language::English)?, chinese: Some(of(Language::Chinese)?) })
    }

    /// With a judge's instructions.
    pub fn of_judge(template: &ChatTemplate, tokenizer: &ModelTokenizer) -> Result<Self, ModelError> {
        Self::with_system(JUDGE_INSTRUCTIONS, &[], template, tokenizer)
    }

    /// For another task than answering. Each of `examples` is a user's message and the reply to it.
    pub fn with_system(
        system: &str,
        examples: &[[String; 2]],
        template: &ChatTemplate,
        tokenizer: &ModelTokenizer,
    ) -> Result<Self, ModelError> {
        Ok(Self { usual: pair(system, examples, template, tokenizer)?, chinese: None })
    }

    pub fn has_examples(&self) -> bool {
        self.chinese.is_some()
    }

    pub fn frame(&self, thinking: bool) -> &ChatFrame {
        &self.usual[usize::from(thinking)]
    }

    /// With the examples of the question's language, if it has any.
    pub fn frame_for(&self, question: &Question) -> &ChatFrame {
        let chinese = self.chinese.as_ref().filter(|_| question.is_chinese());
        &chinese.unwrap_or(&self.usual)[usize::from(question.thinking)]
    }
}

fn pair(
    system: &str,
    examples: &[[String; 2]],
    template: &ChatTemplate,
    tokenizer: &ModelTokenizer,
) -> Result<Pair, ModelError> {
    let (off, on) = (template.render_after(system, examples, false)?, template.render_after(system, examples, true)?);
    // A template that ignores the switch belongs to a model that always thinks, or never does.
    let if_asked = if on == off { Thinking::Off } else { Thinking::On };
    Ok([(off, Thinking::Off), (on, if_asked)].map(|(rendering, thinking)| ChatFrame {
        before: encode_examples(&rendering.before, !examples.is_empty(), tokenizer),
        after: tokenizer.encode_markup(&rendering.after),
        thinking: if rendering.after.trim_end().ends_with("<think>") { Thinking::OpenedByTemplate } else { thinking },
    }))
}

/// A quote's last token is the document's, and never merges with its closing tag. So it must not in an example.
fn encode_examples(markup: &str, has_examples: bool, tokenizer: &ModelTokenizer) -> Vec<TokenId> {
    let cuts = markup.match_indices("</quote>\n").map(|(at, _)| at).filter(|_| has_examples);
    let ends: Vec<usize> = [0].into_iter().chain(cuts).chain([markup.len()]).collect();
    ends.windows(2).flat_map(|part| tokenizer.encode_markup(&markup[part[0]..part[1]])).collect()
}
