//! The turns that the supervised stage teaches a reader: the gold hops, each reached with words that it already has.
//!
//! They are dictated to the server's decoder, so the searches are real, and all that is taught can be done.

use anyhow::{Context, ensure};
use ear_core::{Decoder, Document, Library, Lookup, Place, Reading, Settings, Stage, TokenId, Tokenizer};
use ear_model::training::{Choice, Sequence};

use super::Voice;
use super::lessons::{KEY_WORDS, distinct_gold, key_words, prose};
use crate::sample::Sample;

/// So that no stage's budget ends a lesson; whether it fits the model is checked after.
const UNBOUNDED: usize = 1 << 24;

#[derive(Clone)]
struct Dictation<'a> {
    tokenizer: &'a dyn Tokenizer,
    decoder: Decoder<'a>,
    sequence: Sequence,
}

/// `library` must leave quoting free. What the reader is shown carries no loss.
pub fn demonstrate(voice: &Voice, sample: &Sample, reading: &Reading, library: &Library) -> anyhow::Result<Sequence> {
    let (documents, thinking) = (sample.sources(), voice.framing.frame(false).thinking);
    let settings = Settings { max_tokens: UNBOUNDED, max_evidence: UNBOUNDED, temperature: 0.0, seed: 0, thinking };
    let mut lesson = Dictation {
        tokenizer: &voice.tokenizer,
        decoder: Decoder::in_turns(&voice.tokenizer, library, &documents, settings),
        sequence: Sequence { tokens: reading.prompt.tokens.clone(), choices: Vec::new() },
    };
    lesson.take();
    let [analysis, reasoning, answer] = prose(sample);
    if lesson.decoder.stage() == Stage::Thinking {
        lesson.write("")?;
    }
    lesson.write(&analysis)?;

    let (mut left, mut known) = (distinct_gold(sample), sample.question.clone());
    if left.is_empty() {
        lesson.look_up(Lookup::Search(&joined(key_words(&sample.question))))?;
    }
    while !left.is_empty() {
        // What is at hand comes first: another search would put it out of reach.
        left.sort_by_key(|&gold| !lesson.has_seen(gold) && lesson.hit_with(gold).is_none());
        let reach = |(hop, &gold): (usize, &Place)| {
            let searches = queries(&sample.question, &known, &documents, gold).into_iter().map(Some);
            [None].into_iter().chain(searches).find_map(|query| Some((hop, lesson.showing(gold, query).ok()?)))
        };
        let (hop, further) =
            left.iter().enumerate().find_map(reach).context("no search finds a hop of its evidence")?;
        let quote = left.remove(hop).text(&documents);
        lesson = further;
        lesson.tag("<quote>")?;
        lesson.write(quote)?;
        known = format!("{known} {quote}");
    }
    lesson.tag("</evidence>")?;
    if !lesson.decoder.is_done() {
        lesson.write(&reasoning)?;
        lesson.write(&answer)?;
    }
    ensure!(lesson.sequence.tokens.len() <= voice.positions, "its turns do not fit the model");
    Ok(lesson.sequence)
}

/// What to search for to find `gold`, best first. All of it is in `known`: the question, and the quotes so far.
fn queries(question: &str, known: &str, documents: &[Document], gold: Place) -> Vec<String> {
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

impl Dictation<'_> {
    fn has_seen(&self, gold: Place) -> bool {
        self.decoder.draft().seen().iter().any(|seen| seen.holds(gold))
    }

    fn hit_with(&self, gold: Place) -> Option<usize> {
        self.decoder.draft().latest_hits().iter().position(|hit| hit.passage.holds(gold))
    }

    /// A copy that has seen `gold`, after a search if there is a `query`, and a passage opened if need be.
    fn showing(&self, gold: Place, query: Option<String>) -> anyhow::Result<Self> {
        let mut copy = self.clone();
        query.iter().try_for_each(|query| copy.look_up(Lookup::Search(query)))?;
        if !copy.has_seen(gold) {
            copy.look_up(Lookup::Open(copy.hit_with(gold).context("it is not listed")?))?;
        }
        Ok(copy)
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
            ensure!(self.decoder.draft().cuts.is_empty(), "its reply would be cut: {:?}", self.decoder.draft().cuts);
            self.take();
        }
        Ok(())
    }

    /// The model's own tokens come before what they have it shown.
    fn take(&mut self) {
        let (Sequence { tokens, choices }, written) = (&mut self.sequence, self.decoder.take_tokens());
        let own = &written[..self.decoder.draft().tokens - choices.len()];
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
        let (question, gold) = ("Where was the owner of Rex born?", Place::all_of(&documents)[0]);
        assert_eq!(queries(question, question, &documents, gold), ["Where owner Rex born", "born"]);
        let known = format!("{question} Rex belongs to Bo Lund.");
        assert_eq!(queries(question, &known, &documents, gold), ["Bo Lund", "Where owner Rex born", "born Bo Lund"]);
        let joined = [Document { title: None, text: "Rex\n\nA dog.\n\nBo Lund\n\nHe was born in Oslo." }];
        assert_eq!(queries(question, &known, &joined, Place { document: 0, start: 22, end: 42 })[0], "Bo Lund");
    }
}
