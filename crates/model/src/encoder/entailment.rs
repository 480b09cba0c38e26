use super::bert::{BertFiles, Classifier, Loader};
use super::frame::Frame;
use super::text_tokenizer::TextTokenizer;
use super::{Family, Result, check_finite};
use crate::error::read_json;
use crate::model_files::locate;
use crate::{ModelError, Precision, hub};

/// Tells whether one text follows from another: a model for natural language inference.
pub struct EntailmentModel {
    classifier: Classifier,
    tokenizer: TextTokenizer,
    frame: Frame,
    labels: usize,
    /// The number of that label.
    entailment: usize,
}

impl EntailmentModel {
    /// `name` is a folder or a hub name.
    pub fn load(name: &str) -> Result<Self> {
        Self::load_with_precision(name, super::served_precision())
    }

    pub fn load_with_precision(name: &str, precision: Precision) -> Result<Self> {
        let folder = locate(name, |name| hub::fetch(name, &super::check_config))?;
        let file = folder.join("config.json");
        let names = read_json(&file)?["id2label"].as_object().cloned().unwrap_or_default();
        let is_it =
            |name: &serde_json::Value| name.as_str().is_some_and(|name| name.eq_ignore_ascii_case("entailment"));
        let entailment = names.iter().find(|(_, name)| is_it(name)).and_then(|(number, _)| number.parse().ok());
        let labels = names.len();
        let Some(entailment) = entailment.filter(|&number| number < labels && labels > 1) else {
            return Err(ModelError::in_file(&file, "`id2label` must name `entailment` and another label"));
        };
        let files = BertFiles::open(&folder, Family::of(&folder)?)?;
        let loader = Loader::new(&files, precision)?;
        let (tokenizer, classifier) =
            rayon::join(|| TextTokenizer::read(&folder), || Classifier::load(&loader, labels));
        let (tokenizer, classifier) = (tokenizer?, classifier?);
        Ok(Self { frame: tokenizer.frame(true, files.config.positions())?, classifier, tokenizer, labels, entailment })
    }

    /// For each premise and hypothesis, the log-odds that the second follows from the first. If they are too long to
    /// read at once, each window of the hypothesis must follow from some window of the premise.
    pub fn log_odds(&self, pairs: &[[&str; 2]]) -> Result<Vec<f32>> {
        let (mut inputs, mut counts) = (Vec::new(), Vec::new());
        for [premise, hypothesis] in pairs {
            let (premise, hypothesis) = (self.tokenizer.encode(premise)?, self.tokenizer.encode(hypothesis)?);
            let parts = super::frame::windows(&hypothesis, self.frame.room() / 2, 0);
            let by_part: Vec<_> = parts.map(|part| self.frame.pairs(&premise, part)).collect();
            counts.push(by_part.iter().map(Vec::len).collect::<Vec<_>>());
            inputs.extend(by_part.into_iter().flatten());
        }
        let logits = self.classifier.logits(&inputs)?;
        check_finite(&logits)?;
        let mut odds = logits.chunks(self.labels).map(|logits| {
            let others = logits.iter().enumerate().filter(|&(label, _)| label != self.entailment);
            -others.map(|(_, logit)| f64::from(logit - logits[self.entailment]).exp()).sum::<f64>().ln() as f32
        });
        let weakest = |counts: Vec<usize>| {
            let best = counts.into_iter().map(|count| odds.by_ref().take(count).fold(f32::MIN, f32::max));
            best.fold(f32::MAX, f32::min)
        };
        Ok(counts.into_iter().map(weakest).collect())
    }
}
