//! Has a model write a reply in this process.

use ear_core::{Document, Event};
use ear_pipeline::{Answerer, AnswererSetup, CacheScope, Generation, Observer, PipelineError, Question, ResumePoint};

use super::Tiny;

#[derive(Default)]
pub struct Told {
    pub events: Vec<Event>,
    /// Each with the number of events before it.
    pub resume_points: Vec<(usize, ResumePoint)>,
}

impl Observer for Told {
    fn on_event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn on_resume_point(&mut self, point: ResumePoint) {
        self.resume_points.push((self.events.len(), point));
    }
}

pub fn load(model: &str, change: impl FnOnce(&mut AnswererSetup)) -> Answerer {
    let mut setup = AnswererSetup::default();
    setup.model = Some(model.to_owned());
    (setup.embedder, setup.picker) = (Some("none".into()), Some("none".into()));
    change(&mut setup);
    Answerer::load(&setup).unwrap()
}

pub fn load_remote(model: &Tiny, url: &str) -> Answerer {
    load(model.name(), |setup| setup.remote.url = Some(url.to_owned()))
}

pub fn write(
    model: &Answerer,
    question: &Question,
    text: &str,
    from: Option<&ResumePoint>,
    told: &mut Told,
) -> Result<Generation, PipelineError> {
    let documents = [Document { title: None, text }];
    let mut plan = model.plan(question, &documents, &[], model.planner.tokenizer.count(text))?;
    assert!(from.is_none_or(|point| model.resume(&mut plan, &documents, point)));
    model.write(&plan, &documents, CacheScope { owner: "a", ids: &["doc".into()] }, told)
}
