//! A remote server that fails, stalls or talks nonsense.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ear_core::Document;
use ear_model::ModelTokenizer;
use ear_pipeline::{CacheScope, Observer};

use super::mock::{Mishap, Mock};
use super::protocols::{KINDS, Kind};
use super::*;

fn for_each_kind(test: impl Fn(&Tiny, &Mock) + Sync) {
    in_parallel(KINDS.len() as u64, |number| {
        let model = Tiny::dense();
        test(&model, &Mock::start(KINDS[number as usize], &model));
    });
}

#[test]
fn passing_faults_change_nothing_in_the_reply() {
    for_each_kind(|model, mock| {
        let remote = load_remote(model, &mock.url);
        let events = || {
            let mut told = Told::default();
            write(&remote, &question("What is due?"), TEXT, None, &mut told).unwrap();
            told.events
        };
        let expected = events();
        let (fine, status) = (Mishap::None, Mishap::Status);
        mock.state().mishaps = [Mishap::ErrorEvent, Mishap::BreakOff, fine, fine, status(429), Mishap::HangUp].into();
        assert_eq!(events(), expected);
        assert!(mock.state().mishaps.is_empty());
    });
}

#[test]
fn a_server_that_stays_away_is_unavailable_and_is_checked_when_it_is_back() {
    for_each_kind(|model, mock| {
        let engine = load_remote(model, &mock.url).engine;
        mock.state().mishaps = [Mishap::Status(503); 5].into();
        let error = read(&*engine, "a", Keep::InMemory).unwrap_err();
        assert!(matches!(&error, EngineError::Unavailable(cause) if cause.contains("503") && !cause.contains("ECHO")));
        assert_eq!(mock.take_asked().len(), 4);

        mock.state().other_tokenizer = Some(ModelTokenizer::read(with_tags().folder()).unwrap());
        assert!(read(&*engine, "a", Keep::InMemory).unwrap_err().to_string().contains("its tokenizer is not"));
        mock.state().other_tokenizer = None;
        read(&*engine, "a", Keep::InMemory).unwrap();
    });
}

#[test]
fn refusals_and_nonsense_fail_at_once_with_their_cause_and_nothing_that_was_sent() {
    let causes = [
        (Mishap::Status(400), "400"),
        (Mishap::Status(401), "EAR_REMOTE_API_KEY"),
        (Mishap::Status(307), "redirects are not followed"),
        (Mishap::Garbage, "not JSON"),
        (Mishap::Flood, "16 MiB"),
        (Mishap::NoIds, "no token ids"),
    ];
    for_each_kind(|model, mock| {
        let engine = load_remote(model, &mock.url).engine;
        for (mishap, expected) in causes {
            mock.state().mishaps = [mishap; 3].into();
            let error = read(&*engine, "a", Keep::InMemory).unwrap_err();
            let is_named = |cause: &str| cause.contains(expected) && !cause.contains("ECHO");
            assert!(matches!(&error, EngineError::Failed(cause) if is_named(cause)), "{mishap:?}: {error}");
            assert!(!mock.state().mishaps.is_empty());
        }
    });
}

#[test]
fn silence_and_pings_alike_time_out_and_are_not_tried_again() {
    let model = Tiny::dense();
    let mock = Mock::start(Kind::Vllm, &model);
    let timeout = Duration::from_secs(2);
    let remote =
        load(model.name(), |setup| (setup.remote.url, setup.remote.timeout) = (Some(mock.url.clone()), timeout));
    for (count, mishap) in (1..).zip([Mishap::Silence, Mishap::Pings]) {
        mock.state().mishaps = [mishap].into();
        let error = read(&*remote.engine, "a", Keep::InMemory).unwrap_err();
        assert!(matches!(&error, EngineError::Unavailable(cause) if cause.contains("in 2 seconds")), "{error}");
        eventually("the hang-up", || (mock.state().hang_ups == count).then_some(()));
    }
}

#[test]
fn a_cancellation_hangs_up_on_a_silent_server() {
    struct Flag<'a>(&'a AtomicBool);
    impl Observer for Flag<'_> {
        fn is_cancelled(&self) -> bool {
            self.0.load(Ordering::Relaxed)
        }
    }
    for_each_kind(|model, mock| {
        let (remote, is_cancelled) = (load_remote(model, &mock.url), AtomicBool::new(false));
        let documents = [Document { title: None, text: TEXT }];
        let plan = remote.plan(&question("Why?"), &documents, &[], remote.planner.tokenizer.count(TEXT)).unwrap();
        mock.state().mishaps = [Mishap::Silence].into();
        std::thread::scope(|scope| {
            let job = scope.spawn(|| {
                remote.write(&plan, &documents, CacheScope { owner: "a", ids: &[] }, &mut Flag(&is_cancelled))
            });
            eventually("the request", || mock.take_asked().pop());
            is_cancelled.store(true, Ordering::Relaxed);
            assert!(matches!(job.join().unwrap(), Err(PipelineError::Engine(EngineError::Cancelled))));
        });
        eventually("the hang-up", || (mock.state().hang_ups == 1).then_some(()));
    });
}
