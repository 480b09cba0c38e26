//! Generated samples, checked from their text alone.

use std::collections::{HashMap, HashSet};

use ear_core::sentences;
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{cloze, records, tables};
use crate::sample::Sample;

fn quotes(sample: &Sample) -> Vec<&str> {
    let sources = sample.sources();
    for span in &sample.evidence {
        assert!(sentences(sources[span.document].text).contains(&(span.start..span.end)), "{sample:?}");
    }
    sample.evidence.iter().map(|span| span.text(&sources)).collect()
}

/// Answers a question over tables from `lines`, as a reader would.
fn solve(question: &str, kind: &str, lines: &[&str]) -> String {
    let (mut rows, mut header) = (HashMap::<&str, HashMap<String, &str>>::new(), Vec::new());
    for line in lines.iter().filter(|line| line.starts_with("| ")) {
        let cells: Vec<&str> = line.trim_matches('|').split('|').map(str::trim).collect();
        if line.contains(char::is_numeric) {
            rows.entry(cells[0]).or_default().extend(header.iter().cloned().zip(cells).skip(1));
        } else {
            header = cells.iter().map(|cell| cell.to_lowercase()).collect();
        }
    }
    let at = |word: &str| question.find(&format!(" {word}"));
    let mut columns: Vec<&String> = rows.values().flat_map(HashMap::keys).filter(|name| at(name).is_some()).collect();
    columns.sort();
    columns.dedup();
    let number = |row: &str, column: &String| rows[row][column].parse::<i64>().unwrap();
    let is_in_group =
        |row: &&str| rows[row].values().any(|cell| cell.starts_with(char::is_alphabetic) && at(cell).is_some());
    let group: Vec<&str> = rows.keys().copied().filter(is_in_group).collect();
    let ranked = |column| {
        let mut group = group.clone();
        group.sort_by_key(|row| number(row, column) * if question.contains("fewest") { 1 } else { -1 });
        group[usize::from(question.contains("second most"))]
    };
    let counts = || group.iter().map(|row| number(row, columns[0]));
    match kind {
        "rank" => ranked(columns[0]).to_owned(),
        "total" => counts().sum::<i64>().to_string(),
        "filter" => {
            let limit: i64 = question.split(' ').find_map(|word| word.parse().ok()).unwrap();
            counts()
                .filter(|&count| if question.contains("more") { count > limit } else { count < limit })
                .count()
                .to_string()
        }
        "difference" => {
            let mut named: Vec<&str> = rows.keys().copied().filter(|row| at(row).is_some()).collect();
            named.sort_by_key(|row| at(row));
            (number(named[0], columns[0]) - number(named[1], columns[0])).to_string()
        }
        "text" => {
            let event = |line: &str| line.trim_end_matches('.').rsplitn(4, ' ').take(3).all(|word| at(word).is_some());
            let is_told = |row: &&&str| lines.iter().any(|line| line.contains(&format!(" {row} ")) && event(line));
            number(rows.keys().find(is_told).unwrap(), columns[0]).to_string()
        }
        _ => {
            // The column to rank by is the one that follows the rank.
            let (by, asked): (Vec<&String>, Vec<_>) =
                columns.iter().partition(|name| question.contains(&format!("st {name}")));
            number(ranked(by[0]), asked[0]).to_string()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn computed_answers_follow_from_the_documents_and_from_the_evidence_alone(seed: u64) {
        for sample in tables(30, &mut Rng::with_seed(seed)) {
            let kind = sample.id.rsplit('-').next().unwrap();
            let texts = sample.documents.iter().map(|passage| &*passage.text);
            let all: Vec<&str> = texts.flat_map(|text| sentences(text).into_iter().map(|range| &text[range])).collect();
            prop_assert_eq!(&solve(&sample.question, kind, &all), &sample.answers[0], "{:?}", sample);
            prop_assert_eq!(&solve(&sample.question, kind, &quotes(&sample)), &sample.answers[0], "{:?}", sample);
            prop_assert!(sample.evidence.len() <= 8);
        }
    }

    #[test]
    fn a_record_s_last_quote_holds_its_answer(seed: u64) {
        let samples = records(200, &mut Rng::with_seed(seed));
        prop_assert_eq!(&samples, &records(200, &mut Rng::with_seed(seed)));
        prop_assert_eq!(samples.iter().map(|sample| &sample.question).collect::<HashSet<_>>().len(), 200);
        for sample in &samples {
            let text = &sample.documents[0].text;
            prop_assert!(quotes(sample).last().unwrap().contains(&sample.answers[0]), "{:?}", sample);
            prop_assert!((4..=7).contains(&sentences(text).len()) && !text.contains(['{', '|']), "{}", text);
        }
    }

    #[test]
    fn a_cloze_question_hides_an_answer_that_its_one_sentence_holds(seed: u64) {
        let random = &mut Rng::with_seed(seed);
        let samples = cloze(&records(1500, random), 10, random);
        prop_assert_eq!(samples.len(), 10);
        for sample in &samples {
            let (answer, quotes) = (&sample.answers[0], quotes(sample));
            prop_assert!(quotes.len() == 1 && quotes[0].contains(answer), "{:?}", sample);
            prop_assert!(!sample.question.split([' ', '?']).any(|word| word == answer), "{:?}", sample);
        }
    }
}
