//! Lookup questions from unlabelled English passages: a span is the answer, and its sentence, with noise, the question.

use std::collections::HashSet;
use std::ops::Range;

use ear_core::{Span, is_boundary, sentences};
use fastrand::Rng;

use super::text_generator::MONTHS;
use crate::data::text::{find_words, is_common, shared_terms, terms};
use crate::sample::{Sample, SampleDocument};

/// A longer document is not a passage.
const LONGEST_PASSAGE: usize = 4000;
/// How many words on each side of the answer the question draws on, and how many it keeps in all.
const REACH: usize = 10;
const KEPT: Range<usize> = 5..13;
/// Small words inside names.
const PARTICLES: [&str; 6] = ["de", "del", "den", "der", "van", "von"];
const PREPOSITIONS: [&str; 10] = ["as", "by", "for", "from", "in", "into", "of", "on", "through", "with"];

/// Between white space, without the punctuation around it.
struct Word<'a> {
    text: &'a str,
    start: usize,
    /// Punctuation parts it from the next word.
    pauses: bool,
}

/// Words that could be an answer, and the ways to open a question for them.
struct Phrase {
    words: Range<usize>,
    openings: &'static [&'static str],
}

/// `count` questions, two or three to a passage; fewer if the passages give no more.
pub fn cloze(samples: &[Sample], count: usize, random: &mut Rng) -> Vec<Sample> {
    let mut seen = HashSet::new();
    let passages = samples.iter().flat_map(|sample| &sample.documents).map(|passage| &*passage.text);
    let mut passages: Vec<&str> = passages.filter(|&text| text.len() <= LONGEST_PASSAGE && seen.insert(text)).collect();
    random.shuffle(&mut passages);

    let mut made = Vec::new();
    for text in passages.into_iter().filter(|text| is_english(text)) {
        if made.len() >= count {
            break;
        }
        let all = sentences(text);
        let mut order: Vec<usize> = (0..all.len()).filter(|_| all.len() >= 3).collect();
        random.shuffle(&mut order);
        let wanted = random.usize(2..=3);
        let asked = order.into_iter().filter_map(|at| Some((&all[at], question(text, &all, at, random)?)));
        let asked: Vec<_> = asked.take(wanted).collect();
        if asked.len() < 2 {
            continue;
        }
        let document = SampleDocument { title: None, text: text.into() };
        for (&Range { start, end }, (question, answer)) in asked {
            made.push(Sample {
                id: format!("cloze-{}", made.len() + 1),
                question,
                documents: vec![document.clone()],
                answers: vec![answer],
                evidence: vec![Span { document: 0, start, end }],
                ..Sample::default()
            });
        }
    }
    made.truncate(count);
    made
}

fn is_english(text: &str) -> bool {
    let words = || text.split_whitespace();
    words().filter(|word| word.len() > 1 && is_common(word)).count() * 6 > words().count()
}

/// A question that only sentence `at` answers, and its answer.
fn question(text: &str, all: &[Range<usize>], at: usize, random: &mut Rng) -> Option<(String, String)> {
    let sentence = &text[all[at].clone()];
    let words = words(sentence);
    let mut spans = spans(&words);
    random.shuffle(&mut spans);
    spans.iter().find_map(|span| {
        let last = &words[span.words.end - 1];
        let (start, end) = (words[span.words.start].start, last.start + last.text.len());
        let (question, answer) = (noised(&words, span, random)?, &sentence[start..end]);
        let asked = terms(&question);
        let matches = |index: usize| shared_terms(&asked, &text[all[index].clone()]);
        let rival = (0..all.len()).filter(|&other| other != at).map(matches).max().unwrap_or(0);
        let is_fair = matches(at) >= 3.max(rival + 2) && find_words(&question, answer).is_none();
        (is_fair && is_boundary(sentence, start) && is_boundary(sentence, end)).then(|| (question, answer.to_owned()))
    })
}

fn words(sentence: &str) -> Vec<Word<'_>> {
    let (mut words, mut at) = (Vec::<Word>::new(), 0);
    for piece in sentence.split_inclusive(char::is_whitespace) {
        let is_outer = |c: char| !c.is_alphanumeric() && !"$€£%".contains(c);
        let rest = piece.trim_start_matches(is_outer);
        if let Some(last) = words.last_mut().filter(|_| rest.len() < piece.trim_start().len()) {
            last.pauses = true;
        }
        let text = rest.trim_end_matches(is_outer);
        if !text.is_empty() {
            words.push(Word { text, start: at + piece.len() - rest.len(), pauses: text.len() < rest.trim_end().len() });
        }
        at += piece.len();
    }
    words
}

fn spans(words: &[Word]) -> Vec<Phrase> {
    let (mut spans, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let span = span_at(words, at);
        at = span.as_ref().map_or(at + 1, |span| span.words.end);
        spans.extend(span.filter(|span| !span.openings.is_empty()));
    }
    spans
}

fn span_at(words: &[Word], at: usize) -> Option<Phrase> {
    let word = |index: usize| words.get(index).map_or("", |word| word.text);
    let joins = |index: usize| index < words.len() && !words[index - 1].pauses;
    let run = |fits: &dyn Fn(usize) -> bool| (at + 1..).find(|&index| !joins(index) || !fits(index)).unwrap_or(at + 1);
    let is_in = |index, range: Range<u32>| word(index).parse().is_ok_and(|number| range.contains(&number));
    let (is_day, is_year) = (|index| is_in(index, 1..32), |index| is_in(index, 1000..2100));
    let is_month = |index| MONTHS.split('|').any(|month| month == word(index));
    let is_name = |index| word(index).starts_with(char::is_uppercase) && !is_common(word(index));
    let is_plain =
        |index| word(index).len() > 2 && word(index).chars().all(char::is_lowercase) && !is_common(word(index));
    let span = |end, openings| Some(Phrase { words: at..end, openings });
    let lead = (0..at).rev().map(word).find(|word| !["a", "an", "the"].contains(word)).unwrap_or_default();

    if (is_day(at) && is_month(at + 1)) || (is_month(at) && is_day(at + 1)) {
        span(at + 2 + usize::from(is_year(at + 2)), &["When", "When did", "On what date", "When was"])
    } else if is_month(at) {
        span(at + 1 + usize::from(is_year(at + 1)), &["When", "When did", "When was"])
    } else if is_year(at) {
        span(at + 1, &["When", "When did", "In what year", "What year did", "In which year was"])
    } else if word(at)
        .trim_start_matches(['$', '€', '£'])
        .trim_end_matches('%')
        .replace([',', '.'], "")
        .parse::<u64>()
        .is_ok()
    {
        let end = run(&|index| ["million", "billion", "percent"].contains(&word(index)));
        match word(at) {
            share if share.ends_with('%') || word(end - 1) == "percent" => span(end, &["What percentage", "How much"]),
            price if price.starts_with(['$', '€', '£']) => span(end, &["How much", "How much did"]),
            _ if joins(end) && is_plain(end) => span(end, &["How many"]),
            _ => span(end, &["What number"]),
        }
    } else if is_name(at) {
        let end = run(&|index| {
            is_name(index)
                || ((word(index) == "of" || PARTICLES.contains(&word(index))) && joins(index + 1) && is_name(index + 1))
        });
        let before = at.checked_sub(1).map_or("", word);
        let is_cut = word(end - 1).len() == 1 || (before.len() == 1 && before != "a") || PARTICLES.contains(&before);
        match lead {
            // Any word has a capital at a sentence's start, and an initial's full stop is no pause.
            _ if (at == 0 && end == 1) || is_cut || end - at > 6 => span(end, &[]),
            // As in "an Irish singer".
            _ if end == at + 1 && joins(end) && ["a", "an"].contains(&before) => span(end, &[]),
            "in" | "at" | "near" | "from" => span(end, &["Where", "Where did", "Where is", "Where was"]),
            "by" => span(end, &["Who", "By whom was"]),
            _ if end == at + 1 || before.eq_ignore_ascii_case("the") => {
                span(end, &["What", "Which", "What is", "What was"])
            }
            _ => span(end, &["Who", "Who is", "Who was", "What", "Which"]),
        }
    } else if is_plain(at) && (PREPOSITIONS.contains(&lead) || lead.ends_with("ed")) {
        let end = run(&is_plain);
        let is_whole = !joins(end) || is_common(word(end));
        let is_noun = is_whole
            && end - at <= 3
            && !["ed", "ly"].iter().any(|finish_reason| word(end - 1).ends_with(finish_reason));
        span(end, if is_noun { &["What", "What did", "What is", "What was"] } else { &[] })
    } else {
        None
    }
}

/// A model that is asked the sentence itself learns only to match strings.
fn noised(words: &[Word], span: &Phrase, random: &mut Rng) -> Option<String> {
    let Range { start, end } = span.words;
    let mut nearby: Vec<usize> =
        (start.saturating_sub(REACH)..start).chain(end..words.len().min(end + REACH)).collect();
    let kept = (nearby.len() * random.usize(50..=70) / 100).min(random.usize(KEPT.start + 2..KEPT.end));
    if kept < KEPT.start {
        return None;
    }
    // The answer's neighbours stay: they tell it from the sentence's other spans.
    let before = (0..start).rev().find(|&index| !is_common(words[index].text));
    // Of the others, far words and common ones are the likeliest to go.
    nearby.sort_by_cached_key(|&index| {
        let odds =
            index.abs_diff(start) + if is_common(words[index].text) { REACH } else { 0 } + random.usize(..2 * REACH);
        (Some(index) != before && index != end, odds)
    });
    nearby.truncate(kept);
    nearby.sort_unstable();

    let opening = span.openings[random.usize(..span.openings.len())];
    let following = nearby.partition_point(|&index| index < start);
    if opening == "How many" || random.bool() {
        nearby.rotate_left(following);
    }
    let swapped = random.usize(2..nearby.len());
    nearby.swap(swapped - 1, swapped);
    while nearby.pop_if(|last| ["a", "an", "and", "the"].contains(&words[*last].text.to_lowercase().as_str())).is_some()
    {
    }
    let spell = |index: usize| match words[index].text {
        first if index == 0 && is_common(first) => first.to_lowercase(),
        word => word.to_owned(),
    };
    Some(format!("{opening} {}?", nearby.into_iter().map(spell).collect::<Vec<_>>().join(" ")))
}
