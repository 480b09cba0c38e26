//! Passages, the index and the search by words. The models are tested through the server.

use std::sync::Arc;

use ear_core::{Document, Span, is_blank};
use ear_retrieval::{DocumentIndex, Retriever, is_in_languages};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FILLER: &str = "The parties shall act in good faith toward each other at all times during the term. ";

fn passage_with(text: &str, words: &str) -> String {
    let index = DocumentIndex::new(text);
    let passage = (0..index.passage_count()).find(|&own| text[index.passage_range(own)].contains(words)).unwrap();
    index.passage_text(text, passage)
}

#[test]
fn a_row_has_its_tables_header_wherever_its_passage_begins_and_prose_has_none() {
    for rows in [0, 60] {
        let others = "| Freight | 210 |\n".repeat(rows);
        let text = format!("Sales are in millions.\n\n| Kind | 2019 |\n{others}| Tickets | 640 |\n\nSales rose.");
        let documents = [Document { title: None, text: &text }];
        let corpus = Retriever::default().corpus(&documents, &[]);
        let above = |quote: &str| {
            let start = text.find(quote).unwrap();
            let parts = corpus.table_context(&documents, Span::new(0, start..start + quote.len()));
            parts.iter().map(|part| part.text(&documents)).collect::<Vec<_>>()
        };
        assert_eq!(above("| Tickets | 640 |"), ["Sales are in millions.", "| Kind | 2019 |"]);
        assert_eq!(above("Sales rose."), [""; 0]);
    }
}

/// Which of `texts`, each a document, match; best first.
fn found(texts: &[&str], query: &str) -> Vec<usize> {
    let documents: Vec<_> = texts.iter().map(|text| Document { title: None, text }).collect();
    let ranking = Retriever::default().corpus(&documents, &[]).search(&documents, query, 10).unwrap();
    ranking.passages.iter().map(|passage| passage.span.document).collect()
}

#[test]
fn a_clause_keeps_its_headings_however_long_it_is() {
    let body = FILLER.repeat(12);
    for (headings, gap) in
        [("ARTICLE 5\n\nPayment", "\n\n"), ("## Payment", "\n"), ("5.2 Late Payment.", " "), ("第五条 付款", "\n\n")]
    {
        for line_break in ["\n", "\r\n"] {
            let text = format!("Notices\n\n{body}\n\n{headings}{gap}{body}Interest is 4%.").replace('\n', line_break);
            let passage = passage_with(&text, "Interest").replace('\r', "");
            assert!(passage.contains(headings) && passage.len() < 700, "{passage}");
        }
    }
    let text = format!("Fees\n\n5.2 Late Payment. {body}\n\n5.3 The buyer pays. {body}Interest is 4%.");
    let passage = passage_with(&text, "Interest");
    assert!(passage.starts_with("Fees\n") && !passage.contains("Late"), "{passage}");
}

#[test]
fn a_row_keeps_its_header_and_its_unit_however_cells_are_parted() {
    for separator in [" | ", "\t", "    "] {
        let rows: String = (0..80).map(|row| format!("Other item|{row}.5|1,{row:03}\n")).collect();
        let table = format!("Item|2024|2023\n{rows}Intangibles:\nGoodwill|410|395\n").replace('|', separator);
        let text = format!("{FILLER}\n\n(In thousands of euros)\n\n{table}\n{}That is all.", FILLER.repeat(9));
        let passage = passage_with(&text, "Goodwill");
        assert!(passage.contains(&"(In thousands of euros)\nItem|2024|2023\n".replace('|', separator)), "{passage}");
        assert!(!passage_with(&text, "That is all").contains("2024"));
    }
}

#[test]
fn words_match_across_endings_case_and_spellings_of_numbers() {
    let texts = ["The lease terminates in June.", "A deposit of 1,800 euros.", "押金为九百元。", "What is it for?"];
    assert_eq!(found(&texts, "TERMINATION"), [0]);
    assert_eq!(found(&texts, "What is 1800?"), [1]);
    assert_eq!(found(&texts, "ｄｅｐｏｓｉｔｓ"), [1]);
    assert_eq!(found(&texts, "押金是多少？"), [2]);
    assert_eq!(found(&texts, "金"), [2]);
}

#[test]
fn a_number_is_found_whether_or_not_letters_are_joined_to_it() {
    let texts = ["Sales rose in 2023.", "Sales fell in FY2024.", "The tank holds 250ml.", "See table 1."];
    for (query, expected) in [("FY2023", &[0][..]), ("2024", &[1]), ("250", &[2]), ("H1N1", &[])] {
        assert_eq!(found(&texts, query), expected, "{query}");
    }
}

#[test]
fn a_clause_number_or_a_code_is_matched_whole() {
    let texts = ["2.14 Notice in 14 days, or 2.", "14.2 Fees.", "Part AB-12 and XY-34.", "Part AB-34."];
    assert_eq!(found(&texts, "What does clause 14.2 say about notice?")[0], 1);
    assert_eq!(found(&texts, "ab-34")[0], 3);
}

#[test]
fn nothing_is_found_by_words_that_only_ask_or_by_stray_characters() {
    let texts = ["The rent is due in May.", "押金为九百元，可以退还。"];
    for query in ["Who is the landlord?", "公元前的金字塔", "可以养宠物吗？", "", "?"] {
        assert!(found(&texts, query).is_empty(), "{query}");
    }
}

#[test]
fn languages_are_told_by_script() {
    let is_in = |text, code: &str| is_in_languages(text, &[code.to_owned()]);
    assert!(is_in("Café rent", "en") && is_in("Acme公司的收入", "zh-CN") && is_in("14.2", "zh"));
    assert!(!is_in("Acme公司的收入", "en") && !is_in("Сколько", "en") && !is_in("Сколько", "zh"));
}

fn text() -> impl Strategy<Value = String> {
    let parts = vec![
        "Rent is due. ",
        "押金为九百元",
        "。",
        "\n\n",
        "\n",
        "\r\n",
        "Terms",
        "a | 1 | 2",
        "Cash  1,200  ",
        "\t",
        "\u{C}",
        "rent and ",
        "    ",
        "4.2 Notice. ",
        "# ",
        "é\u{301}",
        "\u{200B}",
        "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    ];
    let run = (prop::sample::select(parts), prop::sample::select(vec![1, 1, 1, 1, 2, 30]));
    prop::collection::vec(run, 0..60).prop_map(|runs| runs.iter().map(|(part, times)| part.repeat(*times)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn passages_are_short_in_order_and_leave_out_only_blanks(text in text()) {
        let (index, mut end) = (DocumentIndex::new(&text), 0);
        for passage in 0..index.passage_count() {
            let range = index.passage_range(passage);
            prop_assert!(text[end..range.start].chars().all(is_blank) && (1..=600).contains(&range.len()));
            let with_context = index.passage_text(&text, passage);
            prop_assert!(with_context.ends_with(&text[range.clone()]) && with_context.len() <= 1600);
            end = range.end;
        }
        prop_assert!(text[end..].chars().all(is_blank));
    }

    #[test]
    fn a_stored_index_opens_only_whole_and_for_its_own_text(text in text(), at: prop::sample::Index, bit in 0..8_u8) {
        let index = DocumentIndex::new(&text);
        let mut bytes = index.to_bytes();
        prop_assert!(index.is_of(&text) && !index.is_of(&(text.clone() + "x")));
        prop_assert_eq!(DocumentIndex::from_bytes(&bytes), Some(index));
        prop_assert_eq!(DocumentIndex::from_bytes(&bytes[..at.index(bytes.len())]), None);
        let damaged = at.index(bytes.len());
        bytes[damaged] ^= 1 << bit;
        prop_assert_eq!(DocumentIndex::from_bytes(&bytes), None);
    }

    #[test]
    fn a_ranking_descends_and_is_the_same_at_any_limit_and_from_stored_indexes(
        texts in prop::collection::vec(text(), 1..4), limit in 1..60_usize,
    ) {
        let documents: Vec<_> = texts.iter().map(|text| Document { title: None, text }).collect();
        let stored: Vec<_> = texts.iter().map(|text| Some(Arc::new(DocumentIndex::new(text)))).collect();
        let search = |indexes, limit| {
            Retriever::default().corpus(&documents, indexes).search(&documents, "rent 押金 4.2", limit).unwrap().passages
        };
        let all = search(&[], usize::MAX);
        prop_assert!(all.is_sorted_by(|a, b| a.score >= b.score) && all.iter().all(|own| (0.0..=1.0).contains(&own.score)));
        prop_assert_eq!(&search(&stored, limit)[..], &all[..limit.min(all.len())]);
    }
}
