//! The reply that the supervised stage teaches for a question.

use std::collections::HashSet;

use anyhow::ensure;
use ear_core::{Span, Tokenizer, is_boundary, sentences, spell_reply};
use ear_model::training::{Choice, TrainingSequence};
use ear_pipeline::AnswerPlan;
use ear_retrieval::is_stop_word;

use super::PromptFormat;
use crate::data::whole_sentences;
use crate::sample::{Sample, meet};

pub const KEY_WORDS: usize = 8;
const KEY_WORD_CHARACTERS: usize = 24;
/// A longer question is not said again in the reasoning.
const RESTATED_BYTES: usize = 200;
/// Some sets give a whole clause as the answer. The quotes hold that already.
const ANSWER_BYTES: usize = 160;
/// Where any of the evidence will do, no further sentence is quoted that would take the quotes beyond this.
const QUOTED_BYTES: usize = 800;

pub fn sft_example(
    prompt_format: &PromptFormat,
    sample: &Sample,
    plan: &AnswerPlan,
    gold: &[Span],
) -> TrainingSequence {
    let (documents, planner) = (sample.sources(), &prompt_format.planner);
    let quotes: Vec<&str> = gold.iter().map(|span| span.text(&documents)).collect();
    let (texts, thinking) = (prose(sample, &quotes), planner.frames.frame_for(&plan.question).thinking);
    let reply = spell_reply(&planner.tokenizer, thinking, texts.each_ref().map(String::as_str), &quotes);
    let prompt = &plan.prompt_plan.prompt.tokens;
    let tokens = [&prompt[..], &reply].concat();
    let choice = |after| Choice { after, token: tokens[after], among: None };
    TrainingSequence { choices: (prompt.len()..tokens.len()).map(choice).collect(), tokens }
}

/// A taught reply has no thoughts, and learning that would teach a thinking model to stop thinking.
pub fn without_loss_on_thinking(prompt_format: &PromptFormat, mut example: TrainingSequence) -> TrainingSequence {
    let analysis = prompt_format.planner.tokenizer.vocabulary().control("<analysis>");
    let thinking = example.choices.iter().position(|choice| Some(choice.token) == analysis);
    example.choices.drain(..thinking.unwrap_or(0));
    example
}

/// The analysis, the reasoning and the answer that go with `quotes`.
pub fn prose(sample: &Sample, quotes: &[&str]) -> [String; 3] {
    let answer = taught_answer(&sample.answers, quotes);
    // With the question said again, a small model need not reach back over the evidence for it.
    let question = Some(sample.question.trim()).filter(|question| question.len() <= RESTATED_BYTES).unwrap_or_default();
    let reasoning = sample.reasoning.clone().unwrap_or_else(|| format!("{question} By the evidence: {answer}"));
    let analysis = sample.analysis.clone().unwrap_or_else(|| analysis_before_reading(&sample.question));
    [&analysis, reasoning.trim(), answer].map(String::from)
}

pub fn analysis_before_reading(question: &str) -> String {
    format!("Look for: {}", key_words(question).take(KEY_WORDS).collect::<Vec<_>>().join(" ")).trim().to_owned()
}

/// The first answer that is short. Of a long one, the start of its first sentence that is quoted.
fn taught_answer<'a>(answers: &'a [String], quotes: &[&str]) -> &'a str {
    if let Some(short) = answers.iter().map(|answer| answer.trim()).find(|answer| answer.len() <= ANSWER_BYTES) {
        return short;
    }
    let answer = answers.first().map_or("", |answer| answer.trim());
    let parts: Vec<&str> = sentences(answer).into_iter().map(|at| &answer[at]).collect();
    let quoted = quotes.iter().find_map(|quote| parts.iter().find(|&part| quote.contains(part)));
    let part = quoted.or(parts.first()).copied().unwrap_or(answer);
    if part.len() <= ANSWER_BYTES {
        return part;
    }
    let most = part.floor_char_boundary(ANSWER_BYTES);
    let clause = part[..most].rfind([',', ';', '，', '；']).filter(|&end| end >= most / 2);
    let clause = clause.filter(|&end| !part[end..].chars().nth(1).is_some_and(|next| next.is_ascii_digit()));
    let word = || (1..=most).rev().find(|&end| part.is_char_boundary(end) && is_boundary(part, end));
    part[..clause.or_else(word).unwrap_or(most)].trim_end()
}

/// The gold sentences to quote of those that were `read`, with no text twice; an error if they bear no answer.
///
/// Hops are all quoted, in their order. Where any of the evidence will do, at most `most` sentences are, and those
/// among `best` come first.
pub fn gold_to_quote(sample: &Sample, read: &[Span], best: &[Span], most: usize) -> anyhow::Result<Vec<Span>> {
    let (documents, all) = (sample.sources(), distinct_gold(sample, &[best, read].concat()));
    let mut gold: Vec<Span> = all.iter().copied().filter(|&gold| read.iter().any(|read| read.holds(gold))).collect();
    let is_enough = gold.len() == all.len() || (sample.any_evidence_suffices && !gold.is_empty());
    ensure!(is_enough, "the evidence is not among the passages read");
    if !sample.any_evidence_suffices {
        return Ok(gold);
    }

    gold.sort_by_key(|&gold| best.iter().position(|&best| meet(best, gold)).unwrap_or(usize::MAX));
    // An answer that the evidence spells out is not taught without the sentence that does.
    let answer = sample.answers.iter().find(|answer| answer.len() <= ANSWER_BYTES);
    let is_copied = |answer: &&String| !["yes", "no"].contains(&answer.to_lowercase().as_str());
    let holds_answer = |span: &Span| answer.filter(is_copied).is_some_and(|own| span.text(&documents).contains(own));
    let needed = gold.iter().copied().find(holds_answer);
    ensure!(needed.is_some() || !all.iter().any(holds_answer), "the answer is not among the passages read");

    let (mut count, mut bytes) = needed.map_or((0, 0), |span| (1, span.end - span.start));
    gold.retain(|&span| {
        let fits = count == 0 || (count < most && bytes + span.end - span.start <= QUOTED_BYTES);
        if fits && Some(span) != needed {
            (count, bytes) = (count + 1, bytes + span.end - span.start);
        }
        fits || Some(span) == needed
    });
    Ok(gold)
}

/// As [`gold_sentences`], with no text twice.
pub fn distinct_gold(sample: &Sample, near: &[Span]) -> Vec<Span> {
    let (documents, mut seen) = (sample.sources(), HashSet::new());
    gold_sentences(sample, near).into_iter().filter(|span| seen.insert(span.text(&documents))).collect()
}

/// [`Sample::evidence_near`] as the sentences that it touches, which is what the decoder can quote.
pub fn gold_sentences(sample: &Sample, near: &[Span]) -> Vec<Span> {
    whole_sentences(&sample.documents, &sample.evidence_near(near))
}

pub fn key_words(question: &str) -> impl Iterator<Item = &str> {
    let words = question.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let words = words.filter(|word| !word.is_empty() && !is_stop_word(&word.to_lowercase()));
    words.map(|word| word.char_indices().nth(KEY_WORD_CHARACTERS).map_or(word, |(end, _)| &word[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::SampleDocument;

    const TEXT: &str = "Ann met Bo. Bo is a vet. It rained. Cy left. Bo met Di.";

    fn span(part: &str) -> Span {
        let start = TEXT.find(part).unwrap();
        Span { document: 0, start, end: start + part.len() }
    }

    fn sample(answer: &str, gold: &[&str], any_evidence_suffices: bool) -> Sample {
        let (documents, evidence) =
            (vec![SampleDocument { title: None, text: TEXT.into() }], gold.iter().copied().map(span).collect());
        Sample { documents, answers: vec![answer.into()], evidence, any_evidence_suffices, ..Sample::default() }
    }

    fn quoted(sample: &Sample, read: &str, best: &[&str], most: usize) -> Option<Vec<&'static str>> {
        let best: Vec<_> = best.iter().copied().map(span).collect();
        let gold = gold_to_quote(sample, &[span(read)], &best, most).ok()?;
        Some(gold.iter().map(|span| &TEXT[span.start..span.end]).collect())
    }

    #[test]
    fn what_was_read_of_the_evidence_is_taught_but_hops_are_all_needed() {
        let gold = ["Ann met Bo.", "It rained.", "Cy left."];
        let (any, hops) = (sample("yes", &gold, true), sample("yes", &gold, false));
        assert_eq!(quoted(&any, "It rained. Cy left.", &[], 8).unwrap(), ["It rained.", "Cy left."]);
        assert_eq!(quoted(&any, TEXT, &["Bo met Di.", "Cy left."], 2).unwrap(), ["Cy left.", "Ann met Bo."]);
        assert_eq!(quoted(&any, "Bo is a vet.", &[], 8), None);
        assert_eq!(quoted(&hops, "It rained. Cy left.", &[], 8), None);
        assert_eq!(quoted(&hops, TEXT, &["Cy left."], 1).unwrap(), gold);
    }

    #[test]
    fn an_answer_is_taught_only_with_the_sentence_that_holds_it() {
        let sample = sample("Cy", &["Ann met Bo.", "It rained.", "Cy left."], true);
        assert_eq!(quoted(&sample, TEXT, &["It rained."], 1).unwrap(), ["Cy left."]);
        assert_eq!(quoted(&sample, TEXT, &["It rained."], 2).unwrap(), ["It rained.", "Cy left."]);
        assert_eq!(quoted(&sample, "Ann met Bo.", &[], 8), None);
    }

    #[test]
    fn evidence_that_stands_twice_is_taught_where_it_was_read() {
        let places = TEXT.match_indices("met").map(|(start, _)| Span { document: 0, start, end: start + 3 });
        let sample = Sample { evidence_places: vec![places.collect()], ..sample("met", &["Ann met Bo."], true) };
        assert_eq!(quoted(&sample, "Cy left. Bo met Di.", &[], 8).unwrap(), ["Bo met Di."]);
        assert_eq!(quoted(&sample, TEXT, &[], 8).unwrap(), ["Ann met Bo."]);
        assert_eq!(quoted(&sample, TEXT, &["Bo met Di."], 8).unwrap(), ["Bo met Di."]);
    }

    #[test]
    fn a_models_analysis_and_reasoning_take_the_place_of_the_templates() {
        let plain = Sample { question: "Who left?".into(), ..sample("Cy", &[], true) };
        assert_eq!(prose(&plain, &[]), ["Look for: left", "Who left? By the evidence: Cy", "Cy"]);
        let [analysis, reasoning] = ["Found: Cy.", "Only Cy went."].map(|text| Some(text.into()));
        assert_eq!(prose(&Sample { analysis, reasoning, ..plain }, &[]), ["Found: Cy.", "Only Cy went.", "Cy"]);
    }

    #[test]
    fn a_long_answer_is_cut_to_the_start_of_a_quoted_sentence() {
        let long = format!("Either side may {}leave.", "at some time ".repeat(30));
        let clause = [format!("Notice is in writing. {long}")];
        assert_eq!(taught_answer(&clause, &["Notice is in writing."]), "Notice is in writing.");
        let cut = taught_answer(&clause, &[&long]);
        assert!((100..=ANSWER_BYTES).contains(&cut.len()) && long.starts_with(&format!("{cut} ")), "{cut}");
        assert_eq!(taught_answer(&[long, "at any time".into()], &[]), "at any time");
        assert_eq!(taught_answer(&["长".repeat(200)], &[]), "长".repeat(ANSWER_BYTES / 3));
    }
}
