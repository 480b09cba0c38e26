//! Short prose about invented organisations, with questions that teach a model to find and to copy.

use std::ops::Range;

use ear_core::Span;
use fastrand::Rng;
use serde::Deserialize;

use super::text_generator::TextGenerator;
use crate::sample::{Sample, SampleDocument};

const KINDS: [&str; 4] = [
    include_str!("records/company.toml"),
    include_str!("records/lease.toml"),
    include_str!("records/paper.toml"),
    include_str!("records/services.toml"),
];

/// In its templates `{s}` is the subject, `{p}` another party, `{v}` a fact's value and `{x}` a chain's link.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    subject: String,
    opens: Vec<String>,
    facts: Vec<Fact>,
    chains: Vec<Chain>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fact {
    value: String,
    says: Vec<String>,
    asks: Vec<String>,
}

/// Two hops: one sentence names an organisation, and another tells of it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Chain {
    names: Vec<String>,
    value: String,
    says: Vec<String>,
    asks: Vec<String>,
    reasons: String,
}

struct Question {
    text: String,
    answer: String,
    /// Positions among the passage's sentences, before they are shuffled.
    evidence: Vec<usize>,
    reasoning: Option<String>,
}

/// `count` questions, three or four to a passage.
pub fn records(count: usize, random: &mut Rng) -> Vec<Sample> {
    let kinds = KINDS.map(|kind| toml::from_str::<Kind>(kind).expect("the built-in templates are valid"));
    let (mut generator, mut samples) = (TextGenerator::new(random), Vec::new());
    while samples.len() < count {
        let kind = &kinds[generator.random.usize(..kinds.len())];
        let (sentences, questions) = draft(kind, &mut generator);
        let (text, ranges) = shuffled(&sentences, generator.random);
        let document = SampleDocument { title: None, text: text.into() };
        for Question { text: question, answer, evidence, reasoning } in questions {
            let span = |at: usize| Span { document: 0, start: ranges[at].start, end: ranges[at].end };
            samples.push(Sample {
                id: format!("records-{}", samples.len() + 1),
                question,
                documents: vec![document.clone()],
                answers: vec![answer],
                evidence: evidence.into_iter().map(span).collect(),
                reasoning,
                ..Sample::default()
            });
        }
    }
    samples.truncate(count);
    samples
}

fn draft(kind: &Kind, generator: &mut TextGenerator) -> (Vec<String>, Vec<Question>) {
    let (subject, party) = (generator.fill(&kind.subject, &[]), generator.fill("{org}", &[]));
    let parties = [("s", subject.as_str()), ("p", party.as_str())];
    let (mut sentences, mut questions) = (vec![generator.sentence(&kind.opens, &parties)], Vec::new());

    let has_chain = generator.random.u8(..3) == 0;
    if has_chain {
        let chain = &kind.chains[generator.random.usize(..kind.chains.len())];
        let (link, answer) = (generator.fill("{org}", &[]), generator.fill(&chain.value, &[]));
        let known = [parties[0], parties[1], ("x", &link), ("v", &answer)];
        sentences.extend([generator.sentence(&chain.names, &known), generator.sentence(&chain.says, &known)]);
        // The same is told of the other party, or the second sentence alone would give the answer away.
        let decoy = generator.fill(&chain.value, &[]);
        sentences.push(generator.sentence(&chain.says, &[("x", &party), ("v", &decoy)]));
        let (text, reasoning) = (generator.sentence(&chain.asks, &known), Some(generator.fill(&chain.reasons, &known)));
        questions.push(Question { text, answer, evidence: vec![1, 2], reasoning });
    }
    let mut facts: Vec<&Fact> = kind.facts.iter().collect();
    generator.random.shuffle(&mut facts);
    facts.truncate(generator.random.usize(if has_chain { 2..=3 } else { 3..=6 }));
    for fact in facts {
        let answer = generator.fill(&fact.value, &[]);
        let known = [parties[0], parties[1], ("v", &answer)];
        let (text, evidence) = (generator.sentence(&fact.asks, &known), vec![sentences.len()]);
        sentences.push(generator.sentence(&fact.says, &known));
        questions.push(Question { text, answer, evidence, reasoning: None });
    }
    questions.truncate(generator.random.usize(3..=4));
    (sentences, questions)
}

/// The opening stays first. Each sentence's range is at the sentence's position in `sentences`.
fn shuffled(sentences: &[String], random: &mut Rng) -> (String, Vec<Range<usize>>) {
    let mut order: Vec<usize> = (0..sentences.len()).collect();
    random.shuffle(&mut order[1..]);
    let (mut text, mut ranges) = (String::new(), vec![0..0; sentences.len()]);
    for at in order {
        text += if text.is_empty() { "" } else { " " };
        ranges[at] = text.len()..text.len() + sentences[at].len();
        text += &sentences[at];
    }
    (text, ranges)
}
