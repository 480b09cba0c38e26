//! An input is five bytes of settings, documents parted by `#`, a `~`, and what the model wants to write. Where that
//! is not legal, its next byte picks among the tokens that are.

#![no_main]

#[allow(dead_code, reason = "the protocol's tests use the rest")]
#[path = "../../../crates/core/tests/protocol/toy.rs"]
mod toy;

use std::collections::HashSet;
use std::sync::LazyLock;

use ear_core::*;
use ear_fuzz::quotes::cuts_a_word;
use toy::{Flavour, Toy};

static TOYS: LazyLock<[Toy; 3]> = LazyLock::new(|| [Flavour::Bytes, Flavour::Merged, Flavour::Tagged].map(Toy::new));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&header, rest)) = input.split_first_chunk() else { return };
    let [flavour, unit, thinking, max_evidence, budget] = header.map(usize::from);
    let mut halves = rest.splitn(2, |&byte| byte == b'~');
    let texts: String = halves.next().unwrap_or_default().utf8_chunks().map(|chunk| chunk.valid()).collect();
    let texts: Vec<_> = texts.split('#').collect();
    let (toy, documents) = (&TOYS[flavour % 3], toy::documents(&texts));
    let is_in_turns = unit / 3 % 2 == 1;
    let unit = [None, Some(QuoteUnit::Sentence), Some(QuoteUnit::Span)][unit % 3];
    let settings = Settings {
        max_tokens: 1 + budget + budget.saturating_sub(100) * 4,
        max_evidence: 1 + max_evidence % 8,
        thinking: [Thinking::Off, Thinking::On, Thinking::OpenedByTemplate][thinking % 3],
        ..toy::SETTINGS
    };

    let index = unit.map(|unit| QuoteIndex::new(&documents, &Span::all_of(&documents), unit, toy.vocabulary()));
    let max_turns = 1 + max_evidence / 8 % 6;
    let rules = TurnRules { max_turns, max_shown: budget * 4, constraint: unit };
    let corpus = toy::ToyCorpus(texts[0]);
    let mut decoder = match is_in_turns {
        true => Decoder::in_turns(toy, &corpus, rules, &documents, settings),
        false => Decoder::new(toy, index.as_ref(), settings),
    };
    let tokens = drive(&mut decoder, toy, halves.next().unwrap_or_default());
    let (events, reply) = (decoder.take_events(), decoder.into_reply());

    assert!(tokens.len() == reply.tokens + reply.tokens_shown && reply.tokens <= settings.max_tokens);
    assert!(reply.quotes.len() <= settings.max_evidence);
    assert!(!reply.quotes.is_empty() || reply.reasoning.is_empty() && reply.answer.is_empty());
    assert!(reply.finish_reason != FinishReason::NoEvidence || reply.quotes.is_empty());
    // The server warns of an answer that was closed with nothing in it.
    let has_empty_answer = !reply.quotes.is_empty() && reply.answer.is_empty();
    assert!(
        reply.finish_reason != FinishReason::Unfinished || !reply.cuts.is_empty() || has_empty_answer,
        "a silent cut"
    );
    toy::assert_events_tell(events, &reply);
    match unit {
        Some(unit) => check_quotes(&reply, &documents, unit),
        None => assert!(reply.quotes.iter().all(|quote| matches!(quote, ReplyQuote::Typed(_)))),
    }
    if reply.tokens < settings.max_tokens {
        check_transcript(&String::from_utf8_lossy(&toy.decode(&tokens)), &reply);
    }
});

fn drive(decoder: &mut Decoder, toy: &Toy, mut script: &[u8]) -> Vec<TokenId> {
    let all = toy.vocabulary().tokens();
    let spelling = |token: TokenId| match &all[token as usize] {
        Token::Text(bytes) => bytes.as_slice(),
        Token::Control(name) => name.as_bytes(),
        Token::Unused => panic!("an unused token is legal"),
    };
    let mut tokens = decoder.take_tokens();
    while !decoder.is_done() {
        let allowed: Vec<_> = decoder.allowed().iter().collect();
        assert!(!allowed.is_empty(), "a dead end after {:?}", String::from_utf8_lossy(&toy.decode(&tokens)));
        let is_wanted =
            |token: &TokenId| spelling(*token).first() == script.first() && script.starts_with(spelling(*token));
        let wanted = allowed.iter().copied().filter(is_wanted).max_by_key(|&token| spelling(token).len());
        // Counted from the last, which is an ending wherever one is legal.
        let picked = allowed[allowed.len() - 1 - script.first().map_or(0, |&byte| usize::from(byte) % allowed.len())];
        script = script.get(wanted.map_or(1, |token| spelling(token).len())..).unwrap_or_default();

        // Another token at each step, so that all are tried in time.
        let other = (script.len() * 7 % all.len()) as TokenId;
        assert!(allowed.contains(&other) || !decoder.accept(other), "the illegal token {other} was accepted");
        assert!(decoder.accept(wanted.unwrap_or(picked)));
        let written = decoder.take_tokens();
        assert!(!written.is_empty() || decoder.is_done(), "a step wrote nothing");
        tokens.extend(written);
    }
    tokens
}

fn check_quotes(reply: &Reply, documents: &[Document], unit: QuoteUnit) {
    let (verifier, mut seen) = (Verifier::new(documents), HashSet::new());
    for quote in &reply.quotes {
        let ReplyQuote::Placed(span) = *quote else { panic!("a typed quote under the constraint") };
        let (text, quoted) = (documents[span.document].text, span.text(documents));
        let check = verifier.verify(quoted, Some(span));
        assert_eq!((check.kind, check.span), (Match::Exact, Some(span)), "{quoted:?} in {text:?}");
        assert!(!cuts_a_word(text, span.start) && !cuts_a_word(text, span.end), "{quoted:?} cuts a word of {text:?}");
        assert!(seen.insert(quoted), "{quoted:?} was given twice");
        assert!(unit == QuoteUnit::Span || sentences(text).contains(&(span.start..span.end)));
    }
}

/// The model must have seen each text that the reply holds, in order, and each before its closing tag.
fn check_transcript(written: &str, reply: &Reply) {
    let mut parts = vec![(&reply.thinking, "</think>"), (&reply.analysis, "</analysis>")];
    for quote in &reply.quotes {
        if let ReplyQuote::Typed(text) = quote {
            parts.push((text, "</quote>"));
        }
    }
    parts.extend([(&reply.reasoning, "</reasoning>"), (&reply.answer, "</answer>")]);
    let mut rest = written;
    for piece in parts.into_iter().filter(|(text, _)| !text.is_empty()).flat_map(|(text, tag)| [text, tag]) {
        rest = rest.split_once(piece).unwrap_or_else(|| panic!("{piece:?} is not in its place in {written:?}")).1;
    }
}
