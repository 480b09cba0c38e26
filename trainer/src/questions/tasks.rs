//! Which passages are asked about, and which documents are held back.

use ear_retrieval::DocumentIndex;
use fastrand::Rng;

use crate::sample::SampleDocument;

/// One document in so many is held back, and one question in so many is meant to have no answer.
const HELD_BACK: usize = 5;
const UNANSWERABLE: usize = 5;
/// A shorter passage is a title or a signature.
const LEAST_BYTES: usize = 60;

pub struct Source {
    pub document: SampleDocument,
    pub index: DocumentIndex,
    pub is_held_back: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task {
    pub source: usize,
    pub passage: usize,
    pub is_answerable: bool,
    /// For a question with no answer: another source and a passage of it, whose question may be asked of this one.
    pub lender: Option<(usize, usize)>,
}

/// In a random order. Of two or more documents, at least one is held back and at least one is not.
pub fn sources(mut documents: Vec<SampleDocument>, random: &mut Rng) -> Vec<Source> {
    random.shuffle(&mut documents);
    let source = |(number, document): (usize, SampleDocument)| Source {
        index: DocumentIndex::new(&document.text),
        document,
        is_held_back: number % HELD_BACK == 1,
    };
    documents.into_iter().enumerate().map(source).collect()
}

/// The documents take turns, so that a long one does not crowd the others out.
pub fn choose(sources: &[Source], limit: usize, random: &mut Rng) -> Vec<Task> {
    let mut turns = Vec::new();
    for (source, Source { index, .. }) in sources.iter().enumerate() {
        let is_long = |&passage: &usize| index.passage_range(passage).len() >= LEAST_BYTES;
        let mut passages: Vec<usize> = (0..index.passage_count()).filter(is_long).collect();
        random.shuffle(&mut passages);
        turns.extend(passages.into_iter().enumerate().map(|(turn, passage)| (turn, source, passage)));
    }
    turns.sort_unstable();
    let task = |&(_, source, passage): &(usize, usize, usize)| {
        // Drawn, since counting would fall in step with the documents.
        let is_answerable = random.usize(..UNANSWERABLE) > 0;
        // Nothing of a document that is held back may reach the training questions.
        let may_lend = |other: usize| other != source && sources[other].is_held_back == sources[source].is_held_back;
        let lenders = turns.iter().map(|&(_, other, passage)| (other, passage)).filter(|&(other, _)| may_lend(other));
        let lender = if is_answerable { None } else { random.choice(Vec::from_iter(lenders)) };
        Task { source, passage, is_answerable, lender }
    };
    turns.iter().take(limit).map(task).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 32, ..ProptestConfig::default() })]

        #[test]
        fn documents_take_turns_and_both_sides_get_some(
            lengths in prop::collection::vec(2..80_usize, 2..12), limit in 2..40_usize, seed: u64
        ) {
            let text = |length: usize| "The tenant pays the rent on the first day of each month. ".repeat(length);
            let documents = lengths.iter().map(|&length| SampleDocument { title: None, text: text(length).into() });
            let random = &mut fastrand::Rng::with_seed(seed);
            let sources = sources(documents.collect(), random);
            let tasks = choose(&sources, limit, random);
            let passages: HashSet<_> = tasks.iter().map(|task| (task.source, task.passage)).collect();
            prop_assert!(passages.len() == tasks.len() && tasks.len() <= limit);
            for task in tasks.iter().filter(|task| !task.is_answerable) {
                let side = |source: usize| sources[source].is_held_back;
                let is_alone = (0..sources.len()).filter(|&other| side(other) == side(task.source)).count() == 1;
                prop_assert_eq!(task.lender.is_none(), is_alone);
                prop_assert!(task.lender.is_none_or(|(own, _)| own != task.source && side(own) == side(task.source)));
            }
            let asked: HashSet<_> = tasks.iter().map(|task| task.source).collect();
            prop_assert_eq!(asked.len(), limit.min(lengths.len()));
            let sides: HashSet<_> = asked.into_iter().map(|source| sources[source].is_held_back).collect();
            prop_assert_eq!(sides.len(), 2);
        }
    }
}
