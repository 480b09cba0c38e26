//! All that it takes to answer a question.

use std::sync::Arc;

use ear_core::{Document, Truncation};
use ear_engine::Engine;
use ear_model::ChatTemplate;
use ear_retrieval::{DocumentIndex, is_in_languages};

use crate::judge::Judge;
use crate::reader::Reader;
use crate::support::SelfCheck;
use crate::{AnswerPlan, Checker, PipelineError, Planner, Prompting, Question};

pub struct Answerer {
    /// Names the adapter too.
    pub name: String,
    pub planner: Planner,
    pub prompting: Prompting,
    pub template: ChatTemplate,
    pub engine: Box<dyn Engine>,
    /// Without one, answers are given unchecked.
    pub checker: Option<Checker>,
    /// For users, if the default checker could not be had.
    pub checker_warning: Option<String>,
    /// From the manifest.
    pub(crate) languages: Vec<String>,
    /// What the model recommends for sampling.
    pub(crate) truncation: Truncation,
    pub(crate) reader: Option<Reader>,
    pub(crate) judge: Option<Judge>,
    /// Only for a capable model whose logits can be seen.
    pub(crate) self_check: Option<SelfCheck>,
}

impl Answerer {
    /// [`Planner::plan`] with its own prompting, for a question that its engine and its judge can serve.
    /// It uses no engine time, but may run the embedder and the picker.
    pub fn plan(
        &self,
        question: &Question,
        documents: &[Document],
        indexes: &[Option<Arc<DocumentIndex>>],
        tokens_total: usize,
    ) -> Result<AnswerPlan, PipelineError> {
        if question.samples > 1 && self.judge.is_none() {
            return Err(PipelineError::NoJudge);
        }
        if question.min_support.is_some_and(|least| least > 0.0) && self.checker.is_none() {
            return Err(PipelineError::NoChecker("`min_support` above 0"));
        }
        let mut plan = self.planner.plan(question, documents, indexes, tokens_total, self.prompting)?;
        if question.temperature > 0.0 {
            let Truncation { top_k, top_p } = question.truncation;
            plan.question.truncation =
                Truncation { top_k: top_k.or(self.truncation.top_k), top_p: top_p.or(self.truncation.top_p) };
        }
        let prompt = plan.prompt_plan.prompt.tokens.len();
        self.engine.info().check_fit(prompt, prompt + self.planner.kept_for_reply(question))?;
        Ok(plan)
    }

    /// What the model was trained on instead, if that is known and `text` is in another script.
    pub fn trained_on_other_than(&self, text: &str) -> Option<String> {
        let names = self.languages.iter().map(|code| match code.as_str() {
            "en" => "English",
            "zh" => "Chinese",
            code => code,
        });
        (!is_in_languages(text, &self.languages)).then(|| names.collect::<Vec<_>>().join(" and "))
    }

    /// Whether `samples` would send the question and its quotes to another server.
    pub fn has_remote_judge(&self) -> bool {
        matches!(self.judge, Some(Judge::Remote(_)))
    }

    pub fn has_judge(&self) -> bool {
        self.judge.is_some()
    }
}
