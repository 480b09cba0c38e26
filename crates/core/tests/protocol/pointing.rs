use std::sync::Arc;

use ear_core::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::arbitrary::*;
use crate::toy::*;

const REPORT: [&str; 9] = [
    "We trained the model on a laptop.",
    "With our own tool, we  traced the\noutline of each leaf.",
    "Fees rose.",
    "Fees rose in spring.",
    "| In francs | Year to June 2031 | Year to June 2030 |",
    "| Fees | 27 | 14 |",
    "| Fees | 17 | 8 |",
    "霜冻毁了三成树苗，园方随后加建了温室。",
    "Keys are lent.",
];

/// A reply to `documents`, each of which is one sentence.
fn point(documents: &[Document], further: &[usize], settings: Settings, own: &[&str]) -> (Reply, String) {
    let (toy, all) = (Toy::new(Flavour::Tagged), Span::all_of(documents));
    let finder = SentenceFinder::new(documents, all.iter().map(|&own| vec![own]).collect(), Vec::new());
    let completion = Arc::new(|_: &Reply| further.iter().map(|&number| all[number]).collect());
    let decoder = Decoder::new(&toy, None, settings).pointing(Pointing {
        finder: &finder,
        documents,
        most_characters: 40,
        completion,
    });
    let run = finish(&toy, decoder, scripted(&toy, &transcript("a", own, "b", "c")));
    assert_events_tell(run.events, &run.reply);
    (run.reply, String::from_utf8(toy.decode(&run.tokens)).unwrap())
}

#[test]
fn the_sentence_that_is_meant_is_quoted_as_the_source_has_it() {
    let documents = documents(&REPORT);
    for (typed, meant) in [
        ("We traced the outline of each leaf.", 1),
        ("\"The authors traced the outline of each leaf\"", 1),
        ("Fees rose.", 2),
        ("fees rose in spring", 3),
        ("| Fees | Year to June 2031: 17 | Year to June 2030: 8 |", 6),
        ("园方随后加建了温室", 7),
        ("Keys", 8),
    ] {
        let (reply, _) = point(&documents, &[], SETTINGS, &[typed]);
        assert_eq!(quote_texts(&reply, &documents), [REPORT[meant]], "{typed}");
    }
}

#[test]
fn once_the_sentence_is_known_the_model_is_given_its_true_rest() {
    let (_, written) = point(&documents(&REPORT), &[], SETTINGS, &["We trained the model on a cluster."]);
    assert!(written.contains("<quote>We trained the model on a laptop.</quote>"), "{written}");
}

#[test]
fn a_sentence_that_is_typed_again_is_quoted_from_the_next_document_that_has_it() {
    let texts = ["Swiss law.", "Swiss law.", "Irish law."];
    let (reply, _) = point(&documents(&texts), &[], SETTINGS, &texts);
    assert_eq!(Vec::from_iter(reply.places().into_iter().map(|own| own.document)), [0, 1, 2]);
}

#[test]
fn words_that_never_tell_a_sentence_leave_the_budget_to_the_answer() {
    let (documents, endless) = (documents(&REPORT), String::from_iter((0..2000).map(|step| format!("{step}. "))));
    let (reply, _) = point(&documents, &[2], SETTINGS, &[&endless]);
    assert!(quote_texts(&reply, &documents) == ["Fees rose."] && !reply.cuts.contains(&Cut::UnfinishedQuote));
}

#[test]
fn an_invented_repeated_or_overlong_quote_ends_the_evidence() {
    let (documents, invented) = (documents(&REPORT), "The rent is 900 euros a month.");
    let (reply, _) = point(&documents, &[], SETTINGS, &[invented, "Fees rose."]);
    assert_eq!((reply.status(&[]), &reply.cuts[..]), (Status::NoEvidence, &[Cut::InventedQuote][..]));
    assert_eq!(quote_texts(&point(&documents, &[2], SETTINGS, &[invented]).0, &documents), ["Fees rose."]);
    for (second, cut) in [(invented, Some(Cut::InventedQuote)), ("keys", None), (REPORT[0], Some(Cut::LongEvidence))] {
        let (reply, _) = point(&documents, &[], SETTINGS, &["Keys", second, "Fees rose."]);
        assert_eq!(quote_texts(&reply, &documents), ["Keys are lent."]);
        assert_eq!(reply.cuts.into_iter().find(|cut| matches!(cut, Cut::InventedQuote | Cut::LongEvidence)), cut);
    }
}

#[test]
fn a_models_quotes_are_completed_within_the_limits_and_its_silence_is_not() {
    let texts = ["Rent is due.", &format!("Fees are {}high.", "very ".repeat(2000)), "Keys are lent.", "No pets."];
    let documents = documents(&texts);
    let quotes = |own: &[&str], max_evidence| {
        let settings = Settings { max_evidence, max_tokens: 1000, ..SETTINGS };
        let (reply, written) = point(&documents, &[0, 1, 2, 3], settings, own);
        let texts = quote_texts(&reply, &documents);
        assert!(reply.cuts.iter().all(|cut| !matches!(cut, Cut::MaxEvidence | Cut::UnfinishedQuote)));
        assert!(texts.iter().all(|text| written.contains(&format!("<quote>{text}</quote>"))), "the model reads them");
        texts
    };
    assert_eq!(quotes(&["Rent is due."], 8), ["Rent is due.", "Keys are lent.", "No pets."]);
    assert_eq!(quotes(&["Rent is due."], 2), ["Rent is due.", "Keys are lent."]);
    assert!(quotes(&[], 8).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_typed_only_whole_and_distinct_sentences_are_quoted(
        texts in prop::collection::vec(text(), 1..4), other in text(), flavour in flavour(), settings in settings(), is_noise: bool,
    ) {
        let (toy, documents) = (Toy::new(flavour), documents(&texts));
        let of_document = |(document, text): (usize, &String)| sentences(text).into_iter().map(|own| Span::new(document, own)).collect();
        let passages: Vec<Vec<Span>> = texts.iter().enumerate().map(of_document).collect();
        let all = passages.concat();
        let (finder, completion) = (SentenceFinder::new(&documents, passages, Vec::new()), Arc::new(|_: &Reply| all.clone()));
        let decoder = Decoder::new(&toy, None, settings).pointing(Pointing { finder: &finder, documents: &documents, most_characters: 40, completion });
        let script = transcript("a", &[texts[0].to_uppercase(), other], "b", "c");
        let Run { reply, tokens, events, .. } =
            if is_noise { finish(&toy, decoder, noise(&toy, settings.seed)) } else { finish(&toy, decoder, scripted(&toy, &script)) };
        prop_assert!(tokens.len() == reply.tokens && reply.tokens <= settings.max_tokens);
        prop_assert!(reply.quotes.len() <= settings.max_evidence && (!reply.quotes.is_empty() || reply.answer.is_empty()));
        let is_whole = |span: Span| {
            let touched = Vec::from_iter(all.iter().filter(|own| own.within(span).is_some()));
            (touched[0].start, touched[touched.len() - 1].end) == (span.start, span.end)
        };
        prop_assert!(reply.quotes.iter().all(|quote| matches!(quote, ReplyQuote::Placed(span) if is_whole(*span))));
        let distinct = reply.places().into_iter().map(|own| (own.document, own.text(&documents)));
        prop_assert_eq!(std::collections::HashSet::<_>::from_iter(distinct).len(), reply.quotes.len());
        assert_events_tell(events, &reply);
    }
}
