//! The turns that the supervised stage teaches a reader: the gold hops, each reached with words that it already has.
//!
//! They are dictated to the server's decoder, so the searches are real, and all that is taught can be done.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use ear_core::{Decoder, Document, Lookup, Span, Stage, TokenId, Tokenizer};
use ear_model::training::{Choice, TrainingSequence};
use ear_pipeline::AnswerPlan;

use super::PromptFormat;
use super::sft_example::{KEY_WORDS, analysis_before_reading, distinct_gold, gold_to_quote, key_words, prose};
use crate::data::whole_sentences;
use crate::sample::Sample;

#[derive(Clone)]
struct TeacherForcing<'a> {
    tokenizer: &'a dyn Tokenizer,
    decoder: Decoder<'a>,
    sequence: TrainingSequence,
}

/// `plan` must leave quoting free. What the reader is shown carries no loss. `most` is as in [`gold_to_quote`].
pub fn demonstrate(
    prompt_format: &PromptFormat,
    sample: &Sample,
    plan: &AnswerPlan,
    most: usize,
) -> anyhow::Result<TrainingSequence> {
    let (documents, tokenizer) = (sample.sources(), &prompt_format.planner.tokenizer);
    let mut teacher = TeacherForcing {
        tokenizer,
        decoder: plan.decoder(tokenizer, &documents),
        sequence: TrainingSequence { tokens: plan.prompt_plan.prompt.tokens.clone(), choices: Vec::new() },
    };
    teacher.take();
    if teacher.decoder.stage() == Stage::Thinking {
        teacher.write("")?;
    }
    teacher.write(&analysis_before_reading(&sample.question))?;

    let (mut left, mut quotes) = (distinct_gold(sample, &[]), Vec::new());
    if left.is_empty() {
        teacher.look_up(Lookup::Search(&joined(key_words(&sample.question))))?;
    } else if sample.any_evidence_suffices {
        let to_quote = |further: &TeacherForcing| gold_to_quote(sample, &further.decoder.reply().seen(), &[], most);
        let everywhere = whole_sentences(&sample.documents, &sample.gold_spans());
        teacher = teacher.reach(&everywhere, sample, &quotes, |further| to_quote(further).is_ok())?.1;
        left = to_quote(&teacher)?;
    }
    while !left.is_empty() {
        // What is at hand comes first: another search would put it out of reach.
        left.sort_by_key(|&gold| !teacher.has_seen(gold) && teacher.hit_with(gold).is_none());
        let (hop, further) = teacher.reach(&left, sample, &quotes, |_| true)?;
        let quote = left.remove(hop).text(&documents);
        teacher = further;
        teacher.tag("<quote>")?;
        teacher.write(quote)?;
        quotes.push(quote);
    }
    teacher.tag("</evidence>")?;
    if !teacher.decoder.is_done() {
        let [_, reasoning, answer] = prose(sample, &quotes);
        teacher.write(&reasoning)?;
        teacher.write(&answer)?;
    }
    Ok(teacher.sequence)
}

/// What to search for to find `gold`, best first. All of it is in `known`: the question, and the quotes so far.
fn queries(question: &str, known: &str, documents: &[Document], gold: Span) -> Vec<String> {
    let Document { title, text } = documents[gold.document];
    // Where passages were joined, the title is the paragraph before.
    let title = title.or_else(|| text[..gold.start].rsplit("\n\n").nth(1));
    let subject = title.and_then(|title| title.split(" (").next());
    let subject = subject.filter(|subject| !subject.is_empty() && known.contains(subject)).map(String::from);
    let shared = key_words(known).filter(|word| gold.text(documents).contains(word));
    subject.into_iter().chain([joined(key_words(question)), joined(shared)]).filter(|query| !query.is_empty()).collect()
}

fn joined<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut distinct = Vec::new();
    words.for_each(|word| distinct.extend((!distinct.contains(&word)).then_some(word)));
    distinct[..distinct.len().min(KEY_WORDS)].join(" ")
}

impl TeacherForcing<'_> {
    fn has_seen(&self, gold: Span) -> bool {
        self.decoder.reply().seen().iter().any(|seen| seen.holds(gold))
    }

    fn hit_with(&self, gold: Span) -> Option<usize> {
        self.decoder.reply().latest_hits().iter().position(|hit| hit.passage.holds(gold))
    }

    /// The first of `hops` that can be seen from here with `is_enough`, and a copy that has seen it.
    fn reach(
        &self,
        hops: &[Span],
        sample: &Sample,
        quotes: &[&str],
        is_enough: impl Fn(&Self) -> bool,
    ) -> anyhow::Result<(usize, Self)> {
        let (documents, known) = (sample.sources(), [&[sample.question.as_str()], quotes].concat().join(" "));
        // Hops share queries, and each search runs the picker.
        let mut searched = HashMap::new();
        let reach = |(hop, &gold): (usize, &Span)| {
            let showing = |start: &Self| start.showing(gold).ok().filter(&is_enough);
            let after_search = |query: String| {
                searched.entry(query).or_insert_with_key(|query| self.searching(query).ok()).as_ref().and_then(showing)
            };
            let searches = || queries(&sample.question, &known, &documents, gold).into_iter().find_map(after_search);
            Some((hop, showing(self).or_else(searches)?))
        };
        hops.iter().enumerate().find_map(reach).context("no search finds a hop of its evidence")
    }

    fn searching(&self, query: &str) -> anyhow::Result<Self> {
        let mut copy = self.clone();
        copy.look_up(Lookup::Search(query)).map(|()| copy)
    }

    /// A copy that has seen `gold`, with a passage opened if need be.
    fn showing(&self, gold: Span) -> anyhow::Result<Self> {
        let hit = (!self.has_seen(gold)).then(|| self.hit_with(gold).context("it is not listed")).transpose()?;
        let mut copy = self.clone();
        hit.into_iter().try_for_each(|hit| copy.look_up(Lookup::Open(hit))).map(|()| copy)
    }

    fn look_up(&mut self, lookup: Lookup) -> anyhow::Result<()> {
        self.say(&self.decoder.choices_for(lookup))
    }

    fn tag(&mut self, tag: &str) -> anyhow::Result<()> {
        self.say(&[self.tokenizer.vocabulary().control(tag).context("the model lacks a tag")?])
    }

    /// The end of a turn stands for whichever tag closes the text.
    fn write(&mut self, text: &str) -> anyhow::Result<()> {
        self.say(&[&self.tokenizer.encode(text), &self.tokenizer.vocabulary().end_tokens()[..1]].concat())
    }

    fn say(&mut self, tokens: &[TokenId]) -> anyhow::Result<()> {
        for &token in tokens {
            ensure!(self.decoder.accept(token), "the decoder would not write its reply");
            ensure!(self.decoder.reply().cuts.is_empty(), "its reply would be cut: {:?}", self.decoder.reply().cuts);
            self.take();
        }
        Ok(())
    }

    /// The model's own tokens come before what they have it shown.
    fn take(&mut self) {
        let (TrainingSequence { tokens, choices }, written) = (&mut self.sequence, self.decoder.take_tokens());
        let own = &written[..self.decoder.reply().tokens - choices.len()];
        choices.extend(own.iter().zip(tokens.len()..).map(|(&token, after)| Choice { after, token, among: None }));
        tokens.extend(written);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_holds_only_what_the_reader_knows() {
        let documents = [Document { title: Some("Bo Lund (vet)"), text: "Bo Lund was born in Oslo." }];
        let (question, gold) = ("Where was the owner of Rex born?", Span::all_of(&documents)[0]);
        assert_eq!(queries(question, question, &documents, gold), ["owner Rex born", "born"]);
        let known = format!("{question} Rex belongs to Bo Lund.");
        assert_eq!(queries(question, &known, &documents, gold), ["Bo Lund", "owner Rex born", "born Bo Lund"]);
        let joined = [Document { title: None, text: "Rex\n\nA dog.\n\nBo Lund\n\nHe was born in Oslo." }];
        assert_eq!(queries(question, &known, &joined, Span { document: 0, start: 22, end: 42 })[0], "Bo Lund");
    }
}
