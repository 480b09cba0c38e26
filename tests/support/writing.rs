//! Has a model write a reply in this process.

use ear_core::{Document, Event};
use ear_engine::{EngineError, Milestone, Model, ModelSetup, Observer, Question, Written};

use super::Tiny;

#[derive(Default)]
pub struct Told {
    pub events: Vec<Event>,
    /// Each with the number of events before it.
    pub milestones: Vec<(usize, Milestone)>,
}

impl Observer for Told {
    fn on_event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn on_milestone(&mut self, milestone: Milestone) {
        self.milestones.push((self.events.len(), milestone));
    }
}

pub fn load(model: &str, change: impl FnOnce(&mut ModelSetup)) -> Model {
    let mut setup = ModelSetup::default();
    setup.model = Some(model.to_owned());
    change(&mut setup);
    Model::load(&setup).unwrap()
}

pub fn load_remote(model: &Tiny, url: &str) -> Model {
    load(model.name(), |setup| setup.remote.url = Some(url.to_owned()))
}

pub fn write(
    model: &Model,
    question: &Question,
    text: &str,
    from: Option<&Milestone>,
    told: &mut Told,
) -> Result<Written, EngineError> {
    let documents = [Document { title: None, text }];
    let mut plan = model.plan(question, &documents, model.tokenizer.count(text))?;
    assert!(from.is_none_or(|milestone| model.resume(&mut plan, &documents, milestone)));
    model.write(&plan, &documents, "a", &["doc".into()], told)
}
