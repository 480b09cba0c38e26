use std::collections::HashSet;

use ear_core::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use unicode_normalization::UnicodeNormalization;

use crate::arbitrary::*;
use crate::toy::*;

/// Every stretch that the boundary rule allows as a quote.
fn spans(text: &str) -> Vec<(usize, usize)> {
    let cuts = || (0..=text.len()).filter(|&at| is_boundary(text, at));
    let pairs = cuts().flat_map(|start| cuts().map(move |end| (start, end)));
    pairs.filter(|&(start, end)| start < end && text[start..end].trim_matches(is_blank).len() == end - start).collect()
}

/// What the model is made to write for a source text.
fn as_spelled(toy: &Toy, text: &str) -> String {
    let spell = |c: char| {
        let text = c.to_string();
        if toy.decode(&toy.encode(&text)) == text.as_bytes() { text } else { "?".repeat(c.len_utf8()) }
    };
    text.chars().map(spell).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn constrained_quotes_verify_and_differ(
        texts in prop::collection::vec(text(), 1..4), flavour in flavour(), unit in unit(), settings in settings(),
    ) {
        let (toy, documents) = (Toy::new(flavour), documents(&texts));
        let Run { reply, tokens, .. } = run(&toy, &documents, Some(unit), settings, noise(&toy, settings.seed));
        prop_assert!(tokens.len() == reply.tokens && reply.tokens <= settings.max_tokens);
        prop_assert!(reply.quotes.len() <= settings.max_evidence);
        prop_assert!(!reply.quotes.is_empty() || reply.answer.is_empty());

        let verifier = Verifier::new(&documents);
        let mut seen = HashSet::new();
        for quote in &reply.quotes {
            let ReplyQuote::Placed(span) = *quote else { panic!("a typed quote under the constraint") };
            let check = verifier.verify(span.text(&documents), Some(span));
            prop_assert_eq!((check.kind, check.span), (Match::Exact, Some(span)));
            prop_assert!(seen.insert(span.text(&documents)));
            prop_assert!(unit == QuoteUnit::Span || sentences(&texts[span.document]).contains(&(span.start..span.end)));
        }
    }

    #[test]
    fn constrained_output_parses_into_its_draft(text in text(), flavour in flavour(), unit in unit(), seed: u64) {
        let texts = [text];
        let (toy, documents) = (Toy::new(flavour), documents(&texts));
        let Run { reply, tokens, .. } = run(&toy, &documents, Some(unit), Settings { max_tokens: 8000, ..SETTINGS }, noise(&toy, seed));
        let written = String::from_utf8_lossy(&toy.decode(&tokens)).into_owned();

        let (analysis, rest) = written.strip_prefix("<analysis>").unwrap().split_once("</analysis>\n<evidence>\n").unwrap();
        prop_assert_eq!(analysis.trim_end_matches('\u{FFFD}').trim(), reply.analysis.trim_end_matches('\u{FFFD}'));
        let quotes: String = quote_texts(&reply, &documents).iter().map(|quote| format!("<quote>{}</quote>\n", as_spelled(&toy, quote))).collect();
        let rest = rest.strip_prefix(&format!("{quotes}</evidence>")).unwrap();
        if reply.quotes.is_empty() {
            prop_assert_eq!((rest, reply.finish_reason), ("", FinishReason::NoEvidence));
        } else {
            let (reasoning, rest) = rest.strip_prefix("\n<reasoning>").unwrap().split_once("</reasoning>\n<answer>").unwrap();
            prop_assert_eq!(reasoning.trim(), &reply.reasoning);
            prop_assert_eq!(rest.strip_suffix("</answer>").unwrap().trim(), &reply.answer);
        }
    }

    #[test]
    fn joined_deltas_equal_the_reply(text in text(), flavour in flavour(), unit in prop::option::of(unit()), settings in settings()) {
        let toy = Toy::new(flavour);
        let Run { reply, events, .. } = run(&toy, &documents(&[text]), unit, settings, noise(&toy, settings.seed));
        assert_events_tell(events, &reply);
    }

    #[test]
    fn any_span_can_be_quoted(text in text(), flavour in flavour(), pick: Index) {
        // The scripted model would take these for its own tags.
        let text = text.replace("</quote>", "").replace("<think>", "") + " x";
        let (start, end) = *pick.get(&spans(&text));
        let (toy, texts) = (Toy::new(flavour), [&text]);
        let wanted = as_spelled(&toy, &text[start..end]);
        let script = transcript("a", &[&wanted], "b", "c");
        let reply = run(&toy, &documents(&texts), Some(QuoteUnit::Span), SETTINGS, scripted(&toy, &script)).reply;
        prop_assert_eq!(as_spelled(&toy, &quote_texts(&reply, &documents(&texts))[0]), wanted);
    }

    #[test]
    fn the_verifier_counts_every_exact_place(text in text(), pick: Index) {
        let text = text.repeat(2) + " x";
        let spans = spans(&text);
        let (start, end) = *pick.get(&spans);
        let quote = &text[start..end];
        let check = Verifier::new(&documents(&[&text])).verify(quote, None);
        let expected: Vec<_> = spans.iter().copied().filter(|&(start, end)| &text[start..end] == quote).collect();
        let found = check.span.iter().chain(&check.also_at).map(|span| (span.start, span.end));
        let exact: Vec<_> = found.filter(|&(start, end)| &text[start..end] == quote).collect();
        prop_assert_eq!(check.kind, Match::Exact);
        prop_assert!(expected.starts_with(&exact) && (exact == expected || check.occurrences > MAX_OTHER_PLACES + 1));
    }

    #[test]
    fn overlapping_places_are_all_counted(pattern in "[甲乙]{1,6}", times in 1..12_usize, tail in "[甲乙]{0,30}", quote in "[甲乙]{1,7}") {
        let text = pattern.repeat(times) + &tail;
        let expected = text.char_indices().filter(|&(at, _)| text[at..].starts_with(&quote)).count();
        prop_assert_eq!(Verifier::new(&documents(&[&text])).verify(&quote, None).occurrences, expected);
    }

    #[test]
    fn whatever_is_found_has_the_quotes_letters_and_digits(text in text(), other in text(), from: Index, length in 1..12_usize) {
        let all: Vec<char> = format!("{text}{other} ").chars().collect();
        let quote: String = all[from.index(all.len())..].iter().take(length).filter(|c| **c != '\u{AD}').collect();
        let essence = |text: &str| text.nfkd().filter(|c| c.is_alphanumeric()).collect::<String>();
        let check = Verifier::new(&documents(&[&text])).verify(&quote, None);
        for span in check.span.iter().chain(&check.also_at) {
            prop_assert!(is_boundary(&text, span.start) && is_boundary(&text, span.end));
            prop_assert_eq!(essence(&text[span.start..span.end]), essence(&quote));
        }
    }

    #[test]
    fn a_text_is_found_in_its_other_normal_form_and_spacing(text in text()) {
        // An accent on a blank belongs to no letter, and the two forms order such accents differently.
        let text = format!("x{} y", text.replace(['\u{AD}', '\u{200B}'], ""));
        for quote in [text.nfc().collect::<String>(), text.nfd().collect(), text.replace(' ', " \t")] {
            prop_assert_ne!(Verifier::new(&documents(&[&text])).verify(&quote, None).kind, Match::NotFound, "{:?}", quote);
        }
    }

    #[test]
    fn every_offset_slices_back(text in text(), times in 1..40_usize, pick: Index) {
        let text = text.repeat(times);
        let byte = text.floor_char_boundary(pick.index(text.len() + 1));
        let offset = OffsetMap::new(&text).at(byte);
        prop_assert_eq!(text.chars().skip(offset.code_points).collect::<String>(), &text[byte..]);
        prop_assert_eq!(String::from_utf16(&text.encode_utf16().collect::<Vec<_>>()[offset.utf16..]).unwrap(), &text[byte..]);
    }

    #[test]
    fn sentences_lose_nothing_but_blanks(text in text(), times in select(vec![1, 1, 1, 200])) {
        let text = text.repeat(times);
        let mut covered = 0;
        for sentence in sentences(&text) {
            prop_assert!(text[covered..sentence.start].chars().all(is_blank));
            prop_assert!(!sentence.is_empty() && text[sentence.clone()].trim_matches(is_blank).len() == sentence.len());
            prop_assert!(is_boundary(&text, sentence.start) && is_boundary(&text, sentence.end));
            covered = sentence.end;
        }
        prop_assert!(text[covered..].chars().all(is_blank));
    }
}
