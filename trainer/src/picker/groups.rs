//! Draws what a step trains on: for each question, texts that answer it beside texts that do not.

use std::collections::HashMap;

use fastrand::Rng;

use super::questions::{Passage, Question, QuestionSet, Questions};
use super::recipe::{Groups, PickerRecipe};

/// Evidence often runs over several texts, not all of which answer, so the loss is content with either of two.
const MOST_POSITIVES: usize = 2;
/// Hard negatives are drawn from this many times as many of word search's best.
const SEARCH_DEPTH: usize = 4;
/// A wording that this many questions have could be learnt by heart.
const MANY_REPEATS: usize = 5;

pub struct Group {
    pub query: String,
    /// The positives come first.
    pub texts: Vec<String>,
    pub positives: usize,
}

/// The whole run's questions, each as its set's number and its own. A set is gone through before any of it comes again.
pub fn order(recipe: &PickerRecipe, sets: &[QuestionSet]) -> Vec<(usize, usize)> {
    let (mut random, mut waiting) = (Rng::with_seed(recipe.seed), vec![Vec::new(); sets.len()]);
    let drawn: Vec<usize> = (0..sets.len()).filter(|&set| sets[set].weight > 0.0).collect();
    let mut counts = vec![0.0; sets.len()];
    let next = |_| {
        // The set that is furthest behind its share, so that every step has the same mix.
        let due = |set: usize| (counts[set] + 0.5) / sets[set].weight;
        let set = drawn.iter().copied().min_by(|&a, &b| due(a).total_cmp(&due(b)))?;
        counts[set] += 1.0;
        if waiting[set].is_empty() {
            waiting[set] = one_pass(&sets[set].training.all, recipe.groups.most_repeats, &mut random);
        }
        Some((set, waiting[set].pop()?))
    };
    (0..recipe.steps * recipe.batch).filter_map(next).collect()
}

fn one_pass(questions: &[Question], most_repeats: usize, random: &mut Rng) -> Vec<usize> {
    let (mut numbers, mut asked): (Vec<usize>, _) = ((0..questions.len()).collect(), HashMap::<&str, usize>::new());
    random.shuffle(&mut numbers);
    numbers.retain(|&number| {
        let count = asked.entry(&questions[number].text).or_default();
        *count += 1;
        *count <= most_repeats
    });
    // Else the common wordings would all come at one end.
    random.shuffle(&mut numbers);
    numbers
}

/// None if the documents hold nothing but the answer.
pub fn draw(set: &Questions, question: &Question, settings: Groups, random: &mut Rng) -> anyhow::Result<Option<Group>> {
    let (gold, mut others): (Vec<_>, Vec<_>) =
        set.passages(question).into_iter().partition(|&passage| question.is_gold(set.span(passage)));
    let text_of = |&passage: &Passage| set.passage_text(question, passage);
    // A passage that repeats the answer may well be right, though nobody marked it.
    let is_negative = |passage: &Passage| !gold.contains(passage) && !question.has_answer(&text_of(passage));
    let mut found = set.search(question, SEARCH_DEPTH * settings.hard_negatives + gold.len())?;
    found.retain(is_negative);
    let mut negatives = Vec::new();
    while negatives.len() < settings.hard_negatives && !found.is_empty() {
        negatives.push(found.remove((random.f64().powi(3) * found.len() as f64) as usize));
    }
    random.shuffle(&mut others);
    // Another question's evidence: without it, a picker learns what evidence looks like and not what was asked.
    if let Some(at) = others.iter().position(|&passage| set.is_evidence_of_any(passage)) {
        others.swap(0, at);
    }
    let wanted = settings.hard_negatives + settings.easy_negatives;
    let easy = others.into_iter().filter(|passage| !negatives.contains(passage) && is_negative(passage));
    negatives.extend(easy.take(wanted - negatives.len()).collect::<Vec<_>>());

    let (mut right, mut wrong): (Vec<String>, Vec<String>) = if random.f64() < settings.sentences {
        let own = gold.iter().flat_map(|&passage| set.sentences(passage));
        let (right, mut wrong): (Vec<_>, Vec<_>) = own.partition(|&(span, _)| question.is_gold(span));
        random.shuffle(&mut wrong);
        wrong.truncate(wanted / 2);
        wrong.extend(negatives.iter().filter_map(|&passage| random.choice(set.sentences(passage).collect::<Vec<_>>())));
        wrong.retain(|&(span, text)| !question.is_gold(span) && !question.has_answer(text));
        let texts = |sentences: Vec<(_, &str)>| sentences.into_iter().map(|(_, text)| text.into()).collect();
        (texts(right), texts(wrong))
    } else {
        (gold.iter().map(text_of).collect(), negatives.iter().map(text_of).collect())
    };
    wrong.retain(|text| !right.contains(text));
    wrong.truncate(wanted);
    if right.iter().any(|text| question.has_answer(text)) {
        right.retain(|text| question.has_answer(text));
    }
    random.shuffle(&mut right);
    right.truncate(MOST_POSITIVES);
    let (positives, query) = (right.len(), reworded(question, settings.word_dropout, random));
    Ok((positives > 0 && !wrong.is_empty()).then(|| Group { query, texts: [right, wrong].concat(), positives }))
}

fn reworded(question: &Question, dropout: f64, random: &mut Rng) -> String {
    let words: Vec<&str> = question.text.split_whitespace().filter(|_| random.f64() >= dropout).collect();
    if question.repeats < MANY_REPEATS || words.is_empty() { question.text.clone() } else { words.join(" ") }
}
