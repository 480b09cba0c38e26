//! An input is documents, parted by `#`. The quote is what stands between `<` and `>`, so that it is often found;
//! `{a|b}` is `a` in the document and `b` in the quote.

#![no_main]

use ear_core::{Document, MAX_OTHER_PLACES, Match, Span, Verifier, is_blank, is_boundary};
use ear_fuzz::quotes::{are_the_same, cuts_a_word};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (texts, quote) = parse(input);
    let documents: Vec<_> = texts.iter().map(|text| Document { title: None, text }).collect();
    let verifier = Verifier::new(&documents);
    let check = verifier.verify(&quote, None);
    let trimmed = quote.trim_matches(is_blank);

    let spans: Vec<_> = check.span.iter().chain(&check.also_at).collect();
    assert_eq!(spans.len(), check.occurrences.min(MAX_OTHER_PLACES + 1));
    assert_eq!(spans.is_empty(), check.kind == Match::NotFound);
    assert!(check.also_at.is_sorted_by(|a, b| a < b) && check.also_at.iter().all(|&at| Some(at) != check.span));
    for span in spans {
        let text = documents[span.document].text;
        assert!(!cuts_a_word(text, span.start) && !cuts_a_word(text, span.end), "{span:?} cuts a word of {text:?}");
        let found = span.text(&documents);
        assert!(!found.is_empty() && found.trim_matches(is_blank) == found, "{found:?} has blanks around it");
        assert!(are_the_same(found, trimmed), "{trimmed:?} passed for {found:?}");
    }

    let exact = exact_places(&texts, trimmed);
    assert!(exact.len() <= check.occurrences);
    assert_eq!(exact.first().copied(), check.span.filter(|_| check.kind == Match::Exact));
    if let Some(&last) = check.also_at.last() {
        let claimed = verifier.verify(&quote, Some(last));
        assert_eq!((claimed.span, claimed.occurrences), (Some(last), check.occurrences));
    }
});

fn parse(input: &[u8]) -> (Vec<String>, String) {
    let (mut texts, mut text, mut quote) = (Vec::new(), String::new(), String::new());
    let (mut is_quoted, mut side) = (false, '}');
    for c in input.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
        match c {
            '#' => texts.push(std::mem::take(&mut text)),
            '<' | '>' => is_quoted = c == '<',
            '{' | '|' | '}' => side = c,
            _ => {
                text.extend((side != '|').then_some(c));
                quote.extend((side != '{' && is_quoted).then_some(c));
            }
        }
    }
    texts.push(text);
    (texts, quote)
}

fn exact_places(texts: &[String], quote: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    for (document, text) in texts.iter().enumerate().filter(|_| !quote.is_empty()) {
        for (start, _) in text.char_indices().filter(|&(start, _)| text[start..].starts_with(quote)) {
            let end = start + quote.len();
            spans.extend((is_boundary(text, start) && is_boundary(text, end)).then_some(Span { document, start, end }));
        }
    }
    spans
}
