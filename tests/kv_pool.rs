//! How the native engine shares its memory for KV. Generations that must run together meet at a barrier, so a pool
//! that keeps them apart fails by never ending.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Once};

use ear_core::Prompt;
use ear_engine::{Companion, Engine, EngineError, Keep, NativeOptions};
use ear_model::Adapter;

use crate::support::*;

/// Of the tiny model in bf16: keys and values, in two layers of two heads of sixteen.
const BYTES_PER_TOKEN: usize = 256;

fn with_room(model: &Tiny, tokens: usize) -> Box<dyn Engine> {
    let mut options = NativeOptions::default();
    options.kv_memory = Some(tokens * BYTES_PER_TOKEN);
    native(model, &options)
}

fn prompt(seed: u64, shared: usize) -> Prompt {
    Prompt { tokens: random_tokens(seed, shared + 10), shared }
}

fn cached(engine: &dyn Engine, prompt: &Prompt, keep: Keep) -> usize {
    Calling::new(0, || ()).run(engine, prompt, 0, keep).unwrap()
}

fn was_cached(engine: &dyn Engine, seed: u64, keep: Keep) -> bool {
    cached(engine, &prompt(seed, 1000), keep) == 1000
}

#[test]
fn a_huge_max_tokens_neither_evicts_nor_blocks() {
    let (model, met) = (Tiny::dense(), Barrier::new(2));
    let engine = with_room(&model, 5000);
    was_cached(&*engine, 9, Keep::OnDiskToo);
    in_parallel(2, |seed| {
        Calling::new(1, || _ = met.wait()).run(&*engine, &prompt(seed, 1000), 3800, Keep::Nowhere).unwrap()
    });
    assert!(was_cached(&*engine, 9, Keep::OnDiskToo));
}

#[test]
fn eight_questions_on_one_document_run_together_and_read_it_once() {
    let model = Tiny::dense();
    for keep in [Keep::OnDiskToo, Keep::Nowhere] {
        let (engine, met) = (with_room(&model, 3200), Barrier::new(8));
        let ask = |_| Calling::new(1, || _ = met.wait()).run(&*engine, &prompt(1, 2000), 1, keep).unwrap();
        assert_eq!(in_parallel(8, ask).iter().sum::<usize>(), 7 * 2000);
        assert_eq!(cached(&*engine, &prompt(1, 2000), keep), if keep == Keep::Nowhere { 0 } else { 2000 });
    }
}

#[test]
fn replies_that_outgrow_the_memory_together_all_end_with_the_same_logits() {
    let (model, met) = (Tiny::dense(), Barrier::new(3));
    let (tight, roomy) = (with_room(&model, 1700), with_room(&model, 99_000));
    let write = |engine: &dyn Engine, seed| {
        let first = Once::new();
        let mut driver = Calling::new(900, || first.call_once(|| _ = met.wait()));
        driver.run(engine, &prompt(seed, 100), 900, Keep::OnDiskToo).unwrap();
        driver.last_logits
    };
    assert!(in_parallel(3, |seed| write(&*tight, seed)) == in_parallel(3, |seed| write(&*roomy, seed)));
}

#[test]
fn a_large_question_is_not_passed_by_a_stream_of_small_ones() {
    let (model, is_done, running) = (Tiny::dense(), AtomicBool::new(false), AtomicUsize::new(0));
    let engine = with_room(&model, 2200);
    in_parallel(5, |number| {
        if number == 0 {
            while running.load(SeqCst) < 20 {
                std::thread::yield_now();
            }
            cached(&*engine, &prompt(1, 2000), Keep::Nowhere);
            is_done.store(true, SeqCst);
        }
        while !is_done.load(SeqCst) {
            Calling::new(30, || ()).run(&*engine, &prompt(number + 1, 50), 30, Keep::Nowhere).unwrap();
            assert!(running.fetch_add(1, SeqCst) < 2000, "the large question starves");
        }
    });
}

#[test]
fn what_is_used_once_is_bounded_and_gives_way_first() {
    let model = Tiny::dense();
    let roomy = with_room(&model, 99_000);
    for (keep, most, seeds) in [(Keep::InMemory, 2, 10..20), (Keep::OnDiskToo, 4, 20..30)] {
        assert!(seeds.clone().all(|seed| !was_cached(&*roomy, seed, keep)));
        assert_eq!(seeds.filter(|&seed| was_cached(&*roomy, seed, Keep::Nowhere)).count(), most);
    }

    // Two documents, and a running question.
    let tight = with_room(&model, 3500);
    assert_eq!([1, 1, 2].map(|seed| was_cached(&*tight, seed, Keep::OnDiskToo)), [false, true, false]);
    assert!((10..20).all(|seed| !was_cached(&*tight, seed, Keep::InMemory)));
    assert!(was_cached(&*tight, 2, Keep::Nowhere));
    assert!((20..30).all(|seed| !was_cached(&*tight, seed, Keep::OnDiskToo)));
    assert_eq!([1, 2].map(|seed| was_cached(&*tight, seed, Keep::Nowhere)), [true, false]);
}

#[test]
fn what_can_never_fit_is_refused() {
    let model = Tiny::dense();
    let refusal = Script::default().run(&*with_room(&model, 4600), &prompt(1, 8990), "a", "doc");
    assert!(matches!(refusal, Err(EngineError::OutOfMemory { tokens: 9000, .. })));
}

#[test]
fn the_instructions_outlive_what_followed_them() {
    let model = Tiny::dense();
    let engine = with_room(&model, 9000);
    let ask = |keep| {
        let mut driver = Calling::new(0, || ());
        driver.instructions = 300;
        driver.run(&*engine, &prompt(1, 1000), 0, keep).unwrap()
    };
    assert_eq!([Keep::Nowhere, Keep::Nowhere, Keep::OnDiskToo, Keep::Nowhere].map(ask), [0, 300, 300, 1000]);
    engine.forget("a", "doc");
    assert_eq!(ask(Keep::Nowhere), 300);
}

#[test]
fn questions_that_arrive_together_read_their_instructions_once() {
    let model = Tiny::dense();
    let (engine, together) = (with_room(&model, 30_000), Barrier::new(6));
    let mut cached = in_parallel(6, |seed| {
        let mut driver = Calling::new(0, || ());
        driver.instructions = 3000;
        let tokens = [random_tokens(99, 3000), vec![seed as u32; 110]].concat();
        together.wait();
        driver.run(&*engine, &Prompt { tokens, shared: 3100 }, 0, Keep::Nowhere).unwrap()
    });
    cached.sort_unstable();
    assert_eq!(cached, [0, 3000, 3000, 3000, 3000, 3000]);
}

#[test]
fn companions_share_the_budget_but_no_prefix_and_a_judge_runs_though_it_is_full() {
    let (model, adapter) = (Tiny::dense(), Tiny::judge());
    let (engine, adapter) = (with_room(&model, 1200), Adapter::open(adapter.folder()).unwrap());
    let [writer, judge] =
        [Companion::Writer, Companion::Judge(4000)].map(|role| engine.base().unwrap()(&adapter, role).unwrap());
    assert_eq!(
        [&engine, &engine, &writer, &engine].map(|own| was_cached(&**own, 1, Keep::OnDiskToo)),
        [false, true, false, false]
    );
    let judging = || _ = cached(&*judge, &prompt(2, 3000), Keep::Nowhere);
    Calling::new(1, judging).run(&*engine, &prompt(1, 1000), 1, Keep::OnDiskToo).unwrap();
}
