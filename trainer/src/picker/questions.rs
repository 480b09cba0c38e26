//! The labelled questions, split by document, and what word search finds for each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use ear_core::{Document, Span};
use ear_retrieval::{DocumentIndex, Retriever};
use fastrand::Rng;
use rayon::prelude::*;

use super::recipe::PickerRecipe;
use crate::sample::{Sample, SampleDocument, meet};

/// Short documents are searched together with their neighbours in the file, up to this many passages.
const LEAST_PASSAGES: usize = 40;
/// Without marked evidence, an answer that stands at more places than this says too little.
const MOST_ANSWER_PLACES: usize = 3;
/// A shorter answer, such as "yes" or "12", is found in many a text by chance.
const TELLING_ANSWER_BYTES: usize = 4;

pub struct QuestionSet {
    pub name: String,
    pub weight: f64,
    pub training: Questions,
    pub held_out: Questions,
}

#[derive(Default)]
pub struct Questions {
    pub all: Vec<Question>,
    texts: Vec<IndexedText>,
}

struct IndexedText {
    document: SampleDocument,
    index: Arc<DocumentIndex>,
    /// The gold evidence of all its questions.
    evidence: Vec<Span>,
}

pub struct Question {
    pub text: String,
    /// How many of the set's questions have this wording.
    pub repeats: usize,
    /// Numbers of texts. So are the documents of all spans here.
    documents: Vec<usize>,
    gold: Vec<Span>,
    /// In lower case.
    answers: Vec<String>,
}

/// A text's number, and a passage's in it.
pub type Passage = (usize, usize);

impl QuestionSet {
    pub fn read(recipe: &PickerRecipe, name: &str) -> anyhow::Result<Self> {
        let loaded = crate::data::read_in(recipe.data_dir.as_deref(), recipe.source_of(name));
        let (samples, weight) = (loaded.with_context(|| format!("the set {name}"))?.samples, recipe.mix[name]);
        let count = samples.len();
        let labelled: Vec<_> = samples.into_iter().filter_map(|sample| Some((gold_of(&sample)?, sample))).collect();
        ensure!(
            !labelled.is_empty(),
            "no question of the set {name} has evidence, or an answer that its document holds"
        );

        let mut seen = HashSet::new();
        let first_text = |sample: &Sample| Arc::as_ptr(&sample.documents[0].text);
        let mut texts: Vec<_> =
            labelled.iter().map(|(_, own)| first_text(own)).filter(|&text| seen.insert(text)).collect();
        // Not the recipe's seed, so that runs are validated on the same documents.
        Rng::with_seed(0).shuffle(&mut texts);
        if weight > 0.0 {
            texts.truncate(((texts.len() as f64 * recipe.validation.documents).ceil() as usize).min(texts.len() - 1));
        }
        let is_held_out: HashSet<_> = texts.into_iter().collect();
        let (held_out, training): (Vec<_>, Vec<_>) =
            labelled.into_iter().partition(|(_, sample)| is_held_out.contains(&first_text(sample)));
        eprintln!(
            "{name}: {} questions to train on, {} held out, {} left out for having no evidence",
            training.len(),
            held_out.len(),
            count - training.len() - held_out.len()
        );
        Ok(Self { name: name.into(), weight, training: Questions::new(training), held_out: Questions::new(held_out) })
    }
}

/// The marked evidence, or else the few places where the answer stands.
fn gold_of(sample: &Sample) -> Option<Vec<Span>> {
    let (answer, mut gold) = (sample.answers.first()?, sample.gold_spans());
    if gold.is_empty() && answer.len() >= TELLING_ANSWER_BYTES {
        for (number, document) in sample.documents.iter().enumerate() {
            let places = document.text.match_indices(answer.as_str());
            gold.extend(places.map(|(at, _)| Span::new(number, at..at + answer.len())));
        }
        gold.truncate(if gold.len() > MOST_ANSWER_PLACES { 0 } else { gold.len() });
    }
    gold.retain(|span| !span.text(&sample.sources()).chars().all(ear_core::is_blank));
    (!gold.is_empty()).then_some(gold)
}

impl Question {
    pub fn is_gold(&self, span: Span) -> bool {
        self.gold.iter().any(|&gold| meet(gold, span))
    }

    pub fn has_answer(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.answers.iter().any(|answer| text.contains(answer))
    }
}

impl Questions {
    fn new(samples: Vec<(Vec<Span>, Sample)>) -> Self {
        let (mut documents, mut numbers, mut repeats) = (Vec::new(), HashMap::new(), HashMap::<_, usize>::new());
        for (_, sample) in &samples {
            *repeats.entry(&sample.question).or_default() += 1;
            for document in &sample.documents {
                numbers.entry(Arc::as_ptr(&document.text)).or_insert_with(|| {
                    documents.push(document.clone());
                    documents.len() - 1
                });
            }
        }
        let indexed = |document: SampleDocument| IndexedText {
            index: Arc::new(DocumentIndex::new(&document.text)),
            document,
            evidence: Vec::new(),
        };
        let mut questions = Self { all: Vec::new(), texts: documents.into_par_iter().map(indexed).collect() };
        for (gold, sample) in &samples {
            let documents: Vec<usize> = sample.documents.iter().map(|own| numbers[&Arc::as_ptr(&own.text)]).collect();
            let gold: Vec<_> =
                gold.iter().map(|span| Span::new(documents[span.document], span.start..span.end)).collect();
            gold.iter().for_each(|&span| questions.texts[span.document].evidence.push(span));
            let answers = sample.answers.iter().filter(|answer| answer.len() >= TELLING_ANSWER_BYTES);
            let (answers, repeats) = (answers.map(|answer| answer.to_lowercase()).collect(), repeats[&sample.question]);
            questions.all.push(Question { text: sample.question.clone(), repeats, documents, gold, answers });
        }
        questions
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(|text| &*text.document.text)
    }

    pub fn add_to_checksum(&self, hasher: &mut crc32fast::Hasher) {
        self.texts().for_each(|text| hasher.update(text.as_bytes()));
        for Question { text, gold, answers, .. } in &self.all {
            let gold: Vec<_> = gold.iter().map(|span| [span.document, span.start, span.end]).collect();
            hasher.update(serde_json::json!([text, gold, answers]).to_string().as_bytes());
        }
    }

    /// Word search's best passages.
    pub fn search(&self, question: &Question, limit: usize) -> anyhow::Result<Vec<Passage>> {
        let numbers = self.searched_texts(question);
        let texts = numbers.iter().map(|&number| &self.texts[number]);
        let documents: Vec<_> = texts.clone().map(|text| Document { title: None, text: &text.document.text }).collect();
        let indexes: Vec<_> = texts.map(|text| Some(text.index.clone())).collect();
        let ranking = Retriever::default().corpus(&documents, &indexes).search(&documents, &question.text, limit)?;
        Ok(ranking.passages.iter().map(|found| (numbers[found.span.document], found.number)).collect())
    }

    /// All that a search for `question` goes through.
    pub fn passages(&self, question: &Question) -> Vec<Passage> {
        let of_text = |text: usize| (0..self.texts[text].index.passage_count()).map(move |number| (text, number));
        self.searched_texts(question).into_iter().flat_map(of_text).collect()
    }

    pub fn span(&self, (text, number): Passage) -> Span {
        Span::new(text, self.texts[text].index.passage_range(number))
    }

    pub fn is_evidence_of_any(&self, passage: Passage) -> bool {
        let span = self.span(passage);
        self.texts[passage.0].evidence.iter().any(|&evidence| meet(evidence, span))
    }

    /// As the server gives it to a picker: under its title where there are several documents.
    pub fn passage_text(&self, question: &Question, (text, number): Passage) -> String {
        let IndexedText { document, index, .. } = &self.texts[text];
        let passage = index.passage_text(&document.text, number);
        match document.title.as_ref().filter(|_| question.documents.len() > 1) {
            Some(title) => format!("{title}\n{passage}"),
            None => passage,
        }
    }

    pub fn sentences(&self, passage: Passage) -> impl Iterator<Item = (Span, &str)> {
        let IndexedText { document, index, .. } = &self.texts[passage.0];
        let sentences = index.sentences(index.passage_range(passage.1));
        sentences.map(move |range| (Span::new(passage.0, range.clone()), &document.text[range]))
    }

    fn searched_texts(&self, question: &Question) -> Vec<usize> {
        let (first, mut numbers, mut passages) = (question.documents[0], Vec::new(), 0);
        let neighbours = (1..self.texts.len()).flat_map(|step| [first.checked_sub(step), Some(first + step)]).flatten();
        for (at, number) in question.documents.iter().copied().chain(neighbours).enumerate() {
            if at >= question.documents.len() && passages >= LEAST_PASSAGES {
                break;
            }
            if number < self.texts.len() && !numbers.contains(&number) {
                passages += self.texts[number].index.passage_count();
                numbers.push(number);
            }
        }
        numbers
    }
}
