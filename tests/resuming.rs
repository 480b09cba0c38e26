//! A reply that goes on from a resume point is the reply that was never broken off.

use ear_core::{Document, Event, QuoteUnit, Stage};
use ear_engine::EngineError;
use ear_pipeline::{Answerer, CacheScope, PipelineError, Question, ReadingMode, ResumePoint};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const TEXT: &str = "Rent is due monthly. Pets are not allowed. Keys cost ten pounds. 押金应当退还。Guests may stay.";

fn question(seed: u64) -> Question {
    let mut question = Question::new("What is allowed?");
    (question.seed, question.temperature, question.max_tokens, question.max_evidence) = (seed, 1.0, 400, 3);
    question
}

fn resumes(model: &Answerer, question: &Question, text: &str, point: &ResumePoint) -> bool {
    let documents = [Document { title: None, text }];
    let mut plan = model.plan(question, &documents, &[], model.planner.tokenizer.count(text)).unwrap();
    model.resume(&mut plan, &documents, point)
}

/// Returns the unbroken reply's events and resume points.
fn assert_every_resume_point_resumes(model: &Answerer, question: &Question) -> Told {
    let mut told = Told::default();
    let whole = write(model, question, TEXT, None, &mut told).unwrap();
    let mut spared = Vec::new();
    for (number, (_, point)) in told.resume_points.iter().enumerate() {
        let (stored, mut again) = (ResumePoint::from_text(&point.to_text()).unwrap(), Told::default());
        let resumed = write(model, question, TEXT, Some(&stored), &mut again).unwrap();
        assert_eq!((&resumed.reply, resumed.tokens, &again.events), (&whole.reply, whole.tokens, &told.events));
        assert_eq!(format!("{:?}", resumed.judge_failure), format!("{:?}", whole.judge_failure));
        assert!(again.resume_points.ends_with(&told.resume_points[number + 1..]));
        spared.push(resumed.resumed_tokens);
    }
    assert!(spared.is_sorted(), "{spared:?}");
    assert_eq!((whole.resumed_tokens, spared[0], spared[spared.len() - 1]), (0, 0, whole.reply.tokens));
    told
}

fn is_quote(event: &Event) -> bool {
    matches!(event, Event::Quote(_))
}

#[test]
fn each_quote_and_stage_is_a_resume_point_that_gives_the_same_reply() {
    let (tiny, adapter) = (Tiny::dense(), Tiny::adapter());
    let with_tags = load(tiny.name(), |setup| setup.adapter = Some(adapter.folder().into()));
    for model in [load(tiny.name(), |_| ()), with_tags] {
        for constraint in [Some(QuoteUnit::Sentence), Some(QuoteUnit::Span), None] {
            let mut quotes = 0;
            for seed in 0..6 {
                let mut question = question(seed);
                (question.constraint, question.thinking, question.temperature) =
                    (constraint, seed == 1, seed.min(2) as f32);
                let Told { events, resume_points, .. } = assert_every_resume_point_resumes(&model, &question);
                for (at, _) in events.iter().enumerate().filter(|(_, event)| !matches!(event, Event::Delta(..))) {
                    let (before, _) = resume_points.iter().find(|(before, _)| *before > at).unwrap();
                    assert!(!events[at + 1..*before].iter().any(is_quote), "{events:?}");
                }
                quotes += events.iter().filter(|event| is_quote(event)).count();
            }
            assert!(quotes > 0, "{constraint:?}");
        }
    }
}

#[test]
fn each_step_of_an_agent_is_a_resume_point_for_its_own_documents_only() {
    let tiny = Tiny::dense();
    let model = load(tiny.name(), |_| ());
    let mut steps = 0;
    for seed in 0..6 {
        let mut question = question(seed);
        (question.reading, question.max_tokens) = (ReadingMode::Agent, 900);
        let Told { events, resume_points, .. } = assert_every_resume_point_resumes(&model, &question);
        for at in (0..events.len()).filter(|&at| matches!(events[at], Event::AgentAction(_))) {
            let (before, point) = resume_points.iter().find(|(before, _)| *before > at).unwrap();
            assert!(!events[at + 1..*before].iter().any(|event| matches!(event, Event::AgentAction(_))), "{events:?}");
            assert!(!resumes(&model, &question, &TEXT.replace("ten", "two"), point));
            steps += 1;
        }
    }
    assert!(steps > 6, "{steps}");
}

#[test]
fn sampled_evidence_is_one_resume_point_which_keeps_what_the_judge_did() {
    let (tiny, working, failing) = (Tiny::dense(), Tiny::judge(), MockJudge::start(|_| Err(400)));
    for judge in [working.name(), &failing.url] {
        let model = load(tiny.name(), |setup| setup.judge = Some(judge.into()));
        for seed in 0..4 {
            let mut question = question(seed);
            question.samples = 4;
            let Told { events, resume_points, .. } = assert_every_resume_point_resumes(&model, &question);
            let last_told = |(before, _): &(usize, ResumePoint)| &events[before - 1];
            assert!(!resume_points.iter().map(last_told).any(is_quote), "{events:?}");
        }
    }
    assert!(!failing.take_chats().is_empty());
}

#[test]
fn a_resume_point_of_anything_else_or_with_damage_is_refused() {
    let (tiny, other) = (Tiny::dense(), Tiny::mixture());
    let model = load(tiny.name(), |_| ());
    let quoting = |seed| {
        let mut told = Told::default();
        write(&model, &question(seed), TEXT, None, &mut told).unwrap();
        let reasons = |(before, _): &(usize, ResumePoint)| told.events[before - 1] == Event::Stage(Stage::Reasoning);
        Some((question(seed), told.resume_points.iter().find(|point| reasons(point))?.1.clone()))
    };
    let (asked, point) = (0..50).find_map(quoting).unwrap();
    assert!(resumes(&model, &asked, TEXT, &point));
    assert!(!resumes(&load(other.name(), |_| ()), &asked, TEXT, &point));
    assert!(!resumes(&model, &asked, &format!("{TEXT} More."), &point));
    let changes: [fn(&mut Question); 4] = [
        |asked| asked.seed += 1,
        |asked| asked.max_tokens += 1,
        |asked| asked.constraint = None,
        |asked| asked.text += "?",
    ];
    for change in changes {
        let mut changed = asked.clone();
        change(&mut changed);
        assert!(!resumes(&model, &changed, TEXT, &point));
    }

    let text = point.to_text();
    let damaged =
        [&text[..text.len() - 1], &text.replace("\"version\":1", "\"version\":2"), &text.replace('[', "[7,"), "[]"];
    assert!(damaged.into_iter().all(|text| ResumePoint::from_text(text).is_none()));

    // With a true checksum, each move in turn becomes a control token, a token that the model lacks, or `@`.
    let whole: Value = serde_json::from_str(&text).unwrap();
    let forged = |at: usize, token: u32| {
        let mut whole = whole.clone();
        whole["state"]["moves"][at] = json!(token);
        whole["checksum"] = json!(format!("{:.16x}", Sha256::digest(whole["state"].to_string())));
        ResumePoint::from_text(&whole.to_string()).unwrap()
    };
    let moves = whole["state"]["moves"].as_array().unwrap().len();
    assert!((0..moves).all(|at| [263, u32::MAX].iter().all(|&token| !resumes(
        &model,
        &asked,
        TEXT,
        &forged(at, token)
    ))));
    assert!(!resumes(&model, &asked, TEXT, &forged(moves - 2, u32::from(b'@' - b'!'))), "no quote holds it");

    drop(model);
    let mut weights = std::fs::read(tiny.folder().join("model.safetensors")).unwrap();
    *weights.iter_mut().nth_back(3).unwrap() ^= 1;
    tiny.write("model.safetensors", weights);
    assert!(!resumes(&load(tiny.name(), |_| ()), &asked, TEXT, &point), "the weights were replaced");
}

#[test]
fn the_documents_are_on_disk_by_the_first_resume_point() {
    struct Watcher<'a>(&'a std::path::Path, Option<ResumePoint>);
    impl ear_pipeline::Observer for Watcher<'_> {
        fn is_cancelled(&self) -> bool {
            self.1.is_some()
        }

        fn on_resume_point(&mut self, point: ResumePoint) {
            assert_eq!(std::fs::read_dir(self.0).unwrap().count(), 1);
            self.1 = Some(point);
        }
    }
    let (tiny, folder) = (Tiny::dense(), tempfile::tempdir().unwrap());
    let start = || load(tiny.name(), |setup| setup.native.kv_disk = Some((folder.path().into(), 1 << 30)));
    let (model, documents) = (start(), [Document { title: None, text: TEXT }]);
    let plan = model.plan(&question(1), &documents, &[], model.planner.tokenizer.count(TEXT)).unwrap();
    let mut watcher = Watcher(folder.path(), None);
    assert!(matches!(
        model.write(&plan, &documents, CacheScope { owner: "a", ids: &["doc".into()] }, &mut watcher),
        Err(PipelineError::Engine(EngineError::Cancelled))
    ));

    let resumed = write(&start(), &question(1), TEXT, watcher.1.as_ref(), &mut Told::default());
    assert_eq!(resumed.unwrap().cached_tokens, plan.prompt_plan.prompt.shared);
}
