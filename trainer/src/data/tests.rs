//! Properties of padding, joining and writing, on generated samples.

use std::collections::HashSet;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Pool, command, joined, read, read_in, records, tables};
use crate::sample::{Passage, Sample};

fn words(text: &str) -> usize {
    text.split_whitespace().count()
}

fn quotes(sample: &Sample) -> Vec<String> {
    sample.evidence.iter().map(|place| place.text(&sample.sources()).to_owned()).collect()
}

fn mixed(count: usize, random: &mut Rng) -> Vec<Sample> {
    [records(count * 3, random), tables(count, random)].concat()
}

fn plain(question: &str, text: &str, answers: &[&str]) -> Sample {
    let documents = vec![Passage { title: None, text: text.into() }];
    let answers = answers.iter().map(|&answer| answer.into()).collect();
    Sample { id: "1".into(), question: question.into(), documents, answers, evidence: vec![], reasoning: None }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn evidence_survives_fitting_and_joining(seed: u64, tokens in 0..4000_usize) {
        let random = &mut Rng::with_seed(seed);
        let samples = mixed(40, random);
        let (pool, sample) = (Pool::new(&samples, &words), &samples[random.usize(..samples.len())]);
        let (fitted, least) = (pool.try_fit(sample, tokens, random).unwrap(), pool.fit(sample, 0, random));
        prop_assert_eq!(quotes(&fitted), quotes(sample));
        prop_assert_eq!(quotes(&joined(&fitted)), quotes(sample));

        let sources = fitted.sources();
        let prompt = ear_core::Prompt::user_message(&sources, &ear_core::Place::all_of(&sources), "");
        prop_assert!(words(&prompt) <= tokens.max(pool.tokens(&least)));
        prop_assert!(pool.tokens(&fitted) + 60 >= tokens);
        prop_assert_eq!(sources.iter().map(|source| source.text).collect::<HashSet<_>>().len(), sources.len());
    }

    #[test]
    fn what_is_written_reads_back_equal(seed: u64, text in "(\\PC|[\r\n\t\u{0}\u{FEFF}]){0,40}") {
        let mut samples = mixed(3, &mut Rng::with_seed(seed));
        samples.push(Sample { id: text.clone(), reasoning: Some(text.clone()), ..plain("Why? ", &text, &[&text]) });
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("samples.jsonl");
        command::write(&file, samples.iter().cloned().map(Ok)).unwrap();
        prop_assert_eq!(read(file.to_str().unwrap()).unwrap().samples, samples);
    }
}

#[test]
fn gold_lands_at_every_depth_of_128k_tokens() {
    let random = &mut Rng::with_seed(2);
    let samples = records(9000, random);
    let pool = Pool::new(&samples, &words);
    let quarter = |_| {
        let fitted = pool.try_fit(&samples[0], 128 << 10, random).unwrap();
        assert!(((128 << 10) - 100..=128 << 10).contains(&pool.tokens(&fitted)));
        fitted.evidence[0].document * 4 / fitted.documents.len()
    };
    assert_eq!((0..24).map(quarter).collect::<HashSet<_>>().len(), 4);
    assert!(pool.try_fit(&samples[0], 1 << 20, random).unwrap_err().to_string().contains("of 1048576 tokens"));
}

#[test]
fn padding_is_of_the_same_script_and_neither_repeats_gold_nor_answers_a_twin() {
    let samples = [
        plain("When does the ferry leave?", "The ferry leaves at noon.", &["noon"]),
        plain("When does the ferry leave?", "The ferry is blue.", &[]),
        plain("What is dear?", "The ferry is blue. Tickets are dear.", &["tickets"]),
        plain("桥有多长？", "这座桥长九十米。", &["九十米"]),
        plain("What grows?", "Moss grows here.", &["moss"]),
    ];
    let fitted = Pool::new(&samples, &words).fit(&samples[1], 1000, &mut Rng::with_seed(3));
    let texts: HashSet<&str> = fitted.documents.iter().map(|passage| passage.text.as_str()).collect();
    assert_eq!(texts, ["The ferry is blue.", "Moss grows here."].into());
}

#[test]
fn a_copy_in_the_folder_stands_for_the_training_split_only() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ferries.csv"), "question,document,answer\nWhen?,At noon.,noon\n").unwrap();
    for name in ["ferries", "ferries:train"] {
        assert_eq!(read_in(Some(folder.path()), name).unwrap().samples, [plain("When?", "At noon.", &["noon"])]);
    }
    let error = read_in(Some(folder.path()), "ferries:validation").unwrap_err();
    assert!(error.to_string().contains("has no ferries_validation."), "{error}");
}
