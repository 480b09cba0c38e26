use ear_core::*;
use serde_json::Value;

use crate::toy::documents;

#[test]
fn the_contracts_cases() {
    for line in include_str!("quotes.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = case["document"].as_str().unwrap();
        let check = Verifier::new(&documents(&[text])).verify(case["quote"].as_str().unwrap(), None);
        let mut found = case.clone();
        found["match"] = match check.kind {
            Match::Exact => "exact",
            Match::Normalized => "normalized",
            Match::NotFound => "not_found",
        }
        .into();
        if let Some(span) = check.span {
            let offset = OffsetMap::new(text).at(span.start);
            found["text"] = text[span.start..span.end].into();
            found["start"] = offset.code_points.into();
            found["utf16_start"] = offset.utf16.into();
            found["byte_start"] = span.start.into();
            found["occurrences"] = check.occurrences.into();
        }
        assert_eq!(found, case);
    }
}

fn kind(text: &str, quote: &str) -> Match {
    Verifier::new(&documents(&[text])).verify(quote, None).kind
}

#[test]
fn folds_work_in_both_directions() {
    for (one, other) in [
        ("a well-\nknown evalu-\nation", "a well-known evaluation"),
        ("an evalu-\nation", "an evalu- ation"),
        ("con\u{AD}\ntract", "contract"),
        ("yes—no", "yes-no"),
        ("⻓期⺠法", "长期民法"),
        ("甲方\n支付", "甲方支付"),
        ("한글", "\u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF}"),
        ("q\u{323}\u{307}", "q\u{307}\u{323}"),
        ("zero\u{200B}width", "zerowidth"),
    ] {
        assert_eq!([kind(one, other), kind(other, one)], [Match::Normalized; 2], "{one:?}");
    }
}

#[test]
fn near_misses_are_not_found() {
    for (text, quote) in [
        ("he will re-sign it", "he will resign it"),
        ("he will resign it", "he will re-sign it"),
        ("pre- and post", "pre-and post"),
        ("yes—\nno", "yesno"),
        ("a-\u{345}\u{314}b", "a-\n\u{345}\u{314}b"),
        ("it is un-\nlawful", "lawful"),
        ("it is un\u{AD}lawful", "lawful"),
        ("it is non-refundable", "refundable"),
        ("you can't go", "you can"),
        ("a change of -5 points", "5 points"),
        ("at the café", "at the cafe"),
        ("x ≠ y", "x ="),
        ("违约金为150万元", "50万元"),
        ("wait… no", "wait... no"),
        ("① item", "1 item"),
        ("anything", "\u{AD}"),
    ] {
        assert_eq!(kind(text, quote), Match::NotFound, "{text:?}");
    }
}

#[test]
fn an_exact_place_is_preferred_and_all_are_counted() {
    let documents = documents(&["due\nnow", "due now, due now", "due"]);
    let span = |document, start| Span { document, start, end: start + 7 };
    let verifier = Verifier::new(&documents);
    let expected = QuoteCheck {
        kind: Match::Exact,
        span: Some(span(1, 0)),
        occurrences: 3,
        also_at: vec![span(0, 0), span(1, 9)],
    };
    assert_eq!(verifier.verify("due now", None), expected);
    assert_eq!(verifier.verify("due now", Some(span(1, 9))).span, Some(span(1, 9)));
    assert_eq!(verifier.verify("due now", Some(span(1, 2))), expected, "a false claim counts for nothing");
    assert_eq!(verifier.verify("now due", None).kind, Match::NotFound, "no quote crosses documents");
}

#[test]
fn overlapping_repeats_are_counted_and_twenty_listed() {
    let check = Verifier::new(&documents(&["ha ".repeat(100)])).verify("ha ha", None);
    assert_eq!((check.occurrences, check.also_at.len(), check.also_at[0].start), (99, 20, 3));
}
