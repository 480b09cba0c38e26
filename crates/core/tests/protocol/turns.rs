//! The reader in turns.

use std::collections::HashSet;

use ear_core::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::arbitrary::*;
use crate::toy::*;

const DOCUMENTS: [Document; 3] = [
    Document { title: Some("Rex"), text: "Rex is a dog. He belongs to Lund." },
    Document { title: Some("Bo\nLund"), text: "Lund is a vet. Lund was born in Oslo." },
    Document { title: None, text: "It rained." },
];
const RULES: TurnRules = TurnRules { max_turns: 12, max_shown: 2048, constraint: Some(QuoteUnit::Sentence) };
const START: &str = "<analysis>a</analysis>\n<evidence>\n";
const REX: &str = "Search: Rex\n[1] Rex: Rex is a dog.\n";
const OPENED: &str = "Open: 1\n<passage>Rex is a dog. He belongs to Lund.</passage>\n";
const REST: &str = "</evidence>\n<reasoning>b</reasoning>\n<answer>Oslo</answer>";

/// The draft, and all that the model then has before it.
fn follow(flavour: Flavour, rules: TurnRules, script: &str) -> (Reply, String) {
    let (toy, corpus) = (Toy::new(flavour), ToyCorpus("Where was Rex's owner born?"));
    let run = finish(&toy, Decoder::in_turns(&toy, &corpus, rules, &DOCUMENTS, SETTINGS), scripted(&toy, script));
    (run.reply, String::from_utf8(toy.decode(&run.tokens)).unwrap())
}

fn seen(reply: &Reply) -> Vec<&'static str> {
    reply.seen().iter().map(|span| span.text(&DOCUMENTS)).collect()
}

#[test]
fn a_second_search_follows_from_what_the_first_found() {
    let script = format!(
        "{START}{REX}{OPENED}<quote>He belongs to Lund.</quote>\n\
         Search: Lund\n[1] Bo Lund: Lund was born in Oslo.\n<quote>Lund was born in Oslo.</quote>\n{REST}"
    );
    for flavour in [Flavour::Bytes, Flavour::Merged, Flavour::Tagged] {
        for constraint in [Some(QuoteUnit::Sentence), Some(QuoteUnit::Span), None] {
            let (reply, written) = follow(flavour, TurnRules { constraint, ..RULES }, &script);
            assert_eq!(
                (written, reply.finish_reason, &reply.cuts),
                (script.clone(), FinishReason::Answered, &Vec::new())
            );
            assert_eq!(quote_texts(&reply, &DOCUMENTS), ["He belongs to Lund.", "Lund was born in Oslo."]);
            assert_eq!(seen(&reply), [DOCUMENTS[0].text, "Lund was born in Oslo."]);
            let [
                AgentAction::Search { .. },
                AgentAction::Open(_),
                AgentAction::Quote(0),
                AgentAction::Search { query, .. },
                AgentAction::Quote(1),
            ] = &reply.steps[..]
            else {
                panic!("{:?}", reply.steps)
            };
            assert_eq!(query, "Lund");
        }
    }
}

#[test]
fn what_was_not_shown_cannot_be_quoted() {
    let (reply, _) = follow(Flavour::Tagged, RULES, &format!("{START}{REX}<quote>He belongs to Lund.</quote>\n{REST}"));
    assert_eq!(quote_texts(&reply, &DOCUMENTS), ["Rex is a dog."]);
}

#[test]
fn it_searches_before_it_abstains_and_with_no_words_for_the_question() {
    let (reply, written) = follow(Flavour::Tagged, RULES, &format!("{START}</evidence>"));
    assert!(written.starts_with(&format!("{START}Search:\n[1] ")), "{written}");
    assert!(matches!(&reply.steps[0], AgentAction::Search { query, .. } if query == "Where was Rex's owner born?"));

    let script = format!("{START}{REX}Search: Rex\nNo passage has these words.\n</evidence>");
    let (reply, written) = follow(Flavour::Tagged, RULES, &script);
    assert_eq!((written, reply.finish_reason), (script, FinishReason::NoEvidence));
}

#[test]
fn past_a_limit_it_is_told_so_and_can_still_quote() {
    let toy = Toy::new(Flavour::Tagged);
    for (rules, cut) in
        [(TurnRules { max_turns: 1, ..RULES }, Cut::MaxTurns), (TurnRules { max_shown: 30, ..RULES }, Cut::MaxShown)]
    {
        let corpus = ToyCorpus("Who?");
        let mut decoder = Decoder::in_turns(&toy, &corpus, rules, &DOCUMENTS, SETTINGS);
        assert!(decoder.accept(END));
        for lookup in [Lookup::Search("Rex"), Lookup::Open(0)] {
            decoder.choices_for(lookup).into_iter().for_each(|token| _ = decoder.accept(token));
        }
        assert!(toy.decode(&decoder.take_tokens()).ends_with(b"\nNo more searching.\n"));
        assert_eq!((&decoder.reply().cuts[..], seen(decoder.reply())), (&[cut][..], vec!["Rex is a dog."]));
        let tags = ["<quote>", "</evidence>"].map(|tag| toy.vocabulary().control(tag).unwrap());
        assert!(decoder.allowed().iter().eq(tags));
    }
    let (reply, _) = follow(Flavour::Bytes, RULES, &format!("{START}Search: {}", "Rex and Lund. ".repeat(9)));
    assert_eq!(reply.cuts[0], Cut::LongQuery);
}

/// Noise that likes to take turns, and to search for words that the texts have.
fn curious(toy: &Toy, seed: u64) -> impl FnMut(&[TokenId]) -> Vec<f32> {
    let (mut noise, mut random) = (noise(toy, seed), fastrand::Rng::with_seed(!seed));
    let liked = ["S", "O", "\n", "1", " ", "合"].map(|text| toy.encode(text)[0]);
    move |written| {
        let mut logits = noise(written);
        liked.iter().for_each(|&token| logits[token as usize] += random.f32() * 6.0);
        logits
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_reader_stays_within_its_bounds_and_quotes_only_what_it_saw(
        texts in prop::collection::vec(text(), 1..6), flavour in flavour(), constraint in prop::option::of(unit()),
        settings in settings(), max_turns in 1..8_usize, max_shown in 0..900_usize,
    ) {
        let (toy, documents) = (Toy::new(flavour), documents(&texts));
        let (corpus, rules) = (ToyCorpus(&texts[0]), TurnRules { max_turns, max_shown, constraint });
        let decoder = Decoder::in_turns(&toy, &corpus, rules, &documents, settings);
        let Run { reply, events, tokens, .. } = finish(&toy, decoder, curious(&toy, settings.seed));
        prop_assert_eq!(tokens.len(), reply.tokens + reply.tokens_shown);
        prop_assert!(reply.tokens <= settings.max_tokens && reply.tokens_shown <= max_shown);
        prop_assert!(reply.quotes.len() <= settings.max_evidence && reply.steps.len() - reply.quotes.len() <= max_turns);
        prop_assert!(reply.finish_reason != FinishReason::NoEvidence || !reply.steps.is_empty() || reply.cuts.contains(&Cut::MaxShown));
        assert_events_tell(events, &reply);

        let (verifier, mut given, mut so_far) = (Verifier::new(&documents), HashSet::new(), Reply::default());
        for step in &reply.steps {
            match *step {
                AgentAction::Open(passage) => prop_assert!(so_far.latest_hits().iter().any(|hit| hit.passage == passage)),
                AgentAction::Quote(quote) if constraint.is_some() => {
                    let (text, Some(span)) = reply.quotes[quote].claim(&documents) else { panic!("a typed quote") };
                    prop_assert_eq!(verifier.verify(text, Some(span)).span, Some(span));
                    prop_assert!(so_far.seen().iter().any(|seen| seen.holds(span)) && given.insert(text));
                }
                _ => {}
            }
            so_far.steps.push(step.clone());
        }
    }
}
