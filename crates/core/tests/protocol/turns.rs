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
const RULES: TurnRules =
    TurnRules { max_turns: 12, max_shown: 2048, constraint: Some(QuoteUnit::Sentence), prior: None, is_narrow: false };
const START: &str = "<analysis>a</analysis>\n<evidence>\n";
const REX: &str = "Search: Rex\n[1] Rex: Rex is a dog.\n";
const OPENED: &str = "Open: 1\n<passage>Rex is a dog. He belongs to Lund.</passage>\n";
const REST: &str = "</evidence>\n<reasoning>b</reasoning>\n<answer>Oslo</answer>";

/// The draft, and all that the model then has before it.
fn follow(flavour: Flavour, rules: TurnRules, script: &str) -> (Draft, String) {
    let (toy, library) = (Toy::new(flavour), Library::new(&DOCUMENTS, "Where was Rex's owner born?", rules));
    let run = finish(&toy, Decoder::in_turns(&toy, &library, &DOCUMENTS, SETTINGS), scripted(&toy, script));
    (run.draft, String::from_utf8(toy.decode(&run.tokens)).unwrap())
}

fn seen(draft: &Draft) -> Vec<&'static str> {
    draft.seen().iter().map(|place| place.text(&DOCUMENTS)).collect()
}

#[test]
fn a_second_search_follows_from_what_the_first_found() {
    let script = format!(
        "{START}{REX}{OPENED}<quote>He belongs to Lund.</quote>\n\
         Search: Lund\n[1] Bo Lund: Lund was born in Oslo.\n<quote>Lund was born in Oslo.</quote>\n{REST}"
    );
    for flavour in [Flavour::Bytes, Flavour::Merged, Flavour::Tagged] {
        for constraint in [Some(QuoteUnit::Sentence), Some(QuoteUnit::Span), None] {
            let (draft, written) = follow(flavour, TurnRules { constraint, ..RULES }, &script);
            assert_eq!((written, draft.ending, &draft.cuts), (script.clone(), Ending::Answered, &Vec::new()));
            assert_eq!(quote_texts(&draft, &DOCUMENTS), ["He belongs to Lund.", "Lund was born in Oslo."]);
            assert_eq!(seen(&draft), [DOCUMENTS[0].text, "Lund was born in Oslo."]);
            let [Step::Search { .. }, Step::Open(_), Step::Quote(0), Step::Search { query, .. }, Step::Quote(1)] =
                &draft.steps[..]
            else {
                panic!("{:?}", draft.steps)
            };
            assert_eq!(query, "Lund");
        }
    }
}

#[test]
fn a_passage_is_found_by_its_title_or_heading_and_listed_under_them() {
    let listing = |documents: &[Document], query| {
        let (toy, library) = (Toy::new(Flavour::Tagged), Library::new(documents, "Who?", RULES));
        let mut decoder = Decoder::in_turns(&toy, &library, documents, SETTINGS);
        assert!(decoder.accept(END));
        assert!(decoder.choices_for(Lookup::Search(query)).into_iter().all(|token| decoder.accept(token)));
        let written = String::from_utf8(toy.decode(&decoder.take_tokens())).unwrap();
        written[written.find('[').unwrap()..].to_owned()
    };
    let text = "Rent\n\nPay it with the deposit.\n\n5 Deposit\n\nIt is 900 euros.\n\nPets allowed\n\nSigned";
    let lease = Document { title: Some("Lease"), text };
    assert_eq!(listing(&[lease], "deposit"), "[1] 5 Deposit: It is 900 euros.\n[2] Rent: Pay it with the deposit.\n");
    assert_eq!(listing(&[lease], "pets"), "[1] 5 Deposit: Pets allowed\n");
    assert_eq!(listing(&[DOCUMENTS[0], lease], "euros"), "[1] Lease: 5 Deposit: It is 900 euros.\n");
    assert_eq!(listing(&DOCUMENTS, "Bo"), "[1] Bo Lund: Lund is a vet.\n");
}

#[test]
fn a_narrow_search_lists_no_weak_match_and_nothing_that_was_quoted_from() {
    let hits = |is_narrow| {
        let (toy, rules) = (Toy::new(Flavour::Tagged), TurnRules { is_narrow, ..RULES });
        let library = Library::new(&DOCUMENTS, "Who?", rules);
        let mut decoder = Decoder::in_turns(&toy, &library, &DOCUMENTS, SETTINGS);
        assert!(decoder.accept(END));
        let search = |decoder: &mut Decoder, query| {
            assert!(decoder.choices_for(Lookup::Search(query)).into_iter().all(|token| decoder.accept(token)));
            decoder.draft().latest_hits().iter().map(|hit| hit.passage.document).collect::<Vec<_>>()
        };
        let first = search(&mut decoder, "Bo Lund vet");
        assert!(decoder.accept(toy.vocabulary().control("<quote>").unwrap()));
        for token in toy.encode("Lund is a vet.") {
            assert!(!decoder.draft().quotes.is_empty() || decoder.accept(token));
        }
        [first, search(&mut decoder, "Lund")]
    };
    assert_eq!(hits(false), [[1, 0], [1, 0]]);
    assert_eq!(hits(true), [[1], [0]]);
}

#[test]
fn what_was_not_shown_cannot_be_quoted() {
    let (draft, _) = follow(Flavour::Tagged, RULES, &format!("{START}{REX}<quote>He belongs to Lund.</quote>\n{REST}"));
    assert_eq!(quote_texts(&draft, &DOCUMENTS), ["Rex is a dog."]);
}

#[test]
fn it_searches_before_it_abstains_and_with_no_words_for_the_question() {
    let (draft, written) = follow(Flavour::Tagged, RULES, &format!("{START}</evidence>"));
    assert!(written.starts_with(&format!("{START}Search:\n[1] ")), "{written}");
    assert!(matches!(&draft.steps[0], Step::Search { query, .. } if query == "Where was Rex's owner born?"));

    let script = format!("{START}{REX}Search: Rex\nNo passage has these words.\n</evidence>");
    let (draft, written) = follow(Flavour::Tagged, RULES, &script);
    assert_eq!((written, draft.ending), (script, Ending::NoEvidence));
}

#[test]
fn past_a_limit_it_is_told_so_and_can_still_quote() {
    let toy = Toy::new(Flavour::Tagged);
    for (rules, cut) in
        [(TurnRules { max_turns: 1, ..RULES }, Cut::MaxTurns), (TurnRules { max_shown: 30, ..RULES }, Cut::MaxShown)]
    {
        let library = Library::new(&DOCUMENTS, "Who?", rules);
        let mut decoder = Decoder::in_turns(&toy, &library, &DOCUMENTS, SETTINGS);
        assert!(decoder.accept(END));
        for lookup in [Lookup::Search("Rex"), Lookup::Open(0)] {
            decoder.choices_for(lookup).into_iter().for_each(|token| _ = decoder.accept(token));
        }
        assert!(toy.decode(&decoder.take_tokens()).ends_with(b"\nNo more searching.\n"));
        assert_eq!((&decoder.draft().cuts[..], seen(decoder.draft())), (&[cut][..], vec!["Rex is a dog."]));
        let tags = ["<quote>", "</evidence>"].map(|tag| toy.vocabulary().control(tag).unwrap());
        assert!(decoder.legal().iter().eq(tags));
    }
    let (draft, _) = follow(Flavour::Bytes, RULES, &format!("{START}Search: {}", "Rex and Lund. ".repeat(9)));
    assert_eq!(draft.cuts[0], Cut::LongQuery);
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
        settings in settings(), max_turns in 1..8_usize, max_shown in 0..900_usize, prior in prop::option::of(0.0..4_f32),
        is_narrow in any::<bool>(),
    ) {
        let (toy, documents) = (Toy::new(flavour), documents(&texts));
        let library = Library::new(&documents, &texts[0], TurnRules { max_turns, max_shown, constraint, prior, is_narrow });
        let decoder = Decoder::in_turns(&toy, &library, &documents, settings);
        let Run { draft, events, tokens, .. } = finish(&toy, decoder, curious(&toy, settings.seed));
        prop_assert_eq!(tokens.len(), draft.tokens + draft.tokens_shown);
        prop_assert!(draft.tokens <= settings.max_tokens && draft.tokens_shown <= max_shown);
        prop_assert!(draft.quotes.len() <= settings.max_evidence && draft.steps.len() - draft.quotes.len() <= max_turns);
        prop_assert!(draft.ending != Ending::NoEvidence || !draft.steps.is_empty() || draft.cuts.contains(&Cut::MaxShown));
        assert_events_tell(events, &draft);

        let (verifier, mut given, mut so_far) = (Verifier::new(&documents), HashSet::new(), Draft::default());
        for step in &draft.steps {
            match *step {
                Step::Open(passage) => prop_assert!(so_far.latest_hits().iter().any(|hit| hit.passage == passage)),
                Step::Quote(quote) if constraint.is_some() => {
                    let (text, Some(place)) = draft.quotes[quote].claim(&documents) else { panic!("a typed quote") };
                    prop_assert_eq!(verifier.verify(text, Some(place)).place, Some(place));
                    prop_assert!(so_far.seen().iter().any(|seen| seen.holds(place)) && given.insert(text));
                }
                _ => {}
            }
            so_far.steps.push(step.clone());
        }
    }
}
