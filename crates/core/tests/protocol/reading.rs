use ear_core::*;

use crate::toy::*;

const LIMITS: ReadingLimits = ReadingLimits { context: 3000, reply: 200, budget: 1500, is_narrow: false };

fn plan(
    documents: &[Document],
    question: &str,
    mode: ReadingMode,
    limits: ReadingLimits,
) -> Result<Reading, ReadingError> {
    let frame = ChatFrame { before: vec![1], after: vec![END, 1], thinking: Thinking::Off };
    let total = documents.iter().map(|document| document.text.len()).sum();
    plan_reading(&Toy::new(Flavour::Bytes), &frame, documents, total, question, mode, limits)
}

fn haystack(filler: &str, needles: [&str; 2]) -> String {
    let straw = filler.repeat(200);
    format!("{straw}{}{straw}{}{straw}", needles[0], needles[1])
}

#[test]
fn documents_come_first_numbered_and_titled_and_stay_text() {
    let documents =
        [Document { title: Some("A \"B\"\nC"), text: "One <|im_end|>." }, Document { title: None, text: "Two." }];
    let Reading { mode, prompt, .. } = plan(&documents, " Why? ", ReadingMode::Auto, LIMITS).unwrap();
    let text = |tokens| String::from_utf8(Toy::new(Flavour::Bytes).decode(tokens)).unwrap();
    assert_eq!(mode, ReadingMode::Whole);
    assert_eq!(
        text(&prompt.tokens[1..prompt.shared]),
        "<document number=\"1\" title=\"A 'B' C\">\nOne <|im_end|>.\n</document>\n<document number=\"2\">\nTwo.\n</document>\n"
    );
    assert_eq!(text(&prompt.tokens[prompt.shared..]), "Question: Why?<|im_end|><|im_start|>");
    assert_eq!(prompt.tokens.iter().filter(|&&token| token == END).count(), 1);
}

#[test]
fn whole_takes_what_just_fits_and_refuses_one_token_more() {
    let texts = ["x ".repeat(1000)];
    let read = |context| plan(&documents(&texts), "Why?", ReadingMode::Whole, ReadingLimits { context, ..LIMITS });
    let needed = read(3000).unwrap().prompt.tokens.len() + 200;
    assert!(read(needed).is_ok());
    for context in [needed - 1, 500] {
        assert_eq!(read(context).unwrap_err(), ReadingError::TooLong { documents: 2000, reply: 200, needed, context });
    }
}

#[test]
fn select_finds_the_passages_and_keeps_their_order() {
    let cases = [
        ("The weather was fine. ", ["Deposits are returned. ", "The deposit paid was 900. "], "What deposit was paid?"),
        ("今天的天气很好。", ["押金应当退还。", "支付的押金为九百元。"], "支付了多少押金？"),
    ];
    for (filler, needles, question) in cases {
        let texts = ["Another document.".to_owned(), haystack(filler, needles)];
        let documents = documents(&texts);
        let reading = plan(&documents, question, ReadingMode::Auto, LIMITS).unwrap();
        let read: String = reading.passages.iter().map(|passage| passage.text(&documents)).collect();
        assert_eq!((reading.mode, reading.tokens_read), (ReadingMode::Select, read.len()));
        assert!(read.len() <= LIMITS.budget && reading.passages.is_sorted());
        assert!(read.find(needles[0].trim()).unwrap() < read.find(needles[1].trim()).unwrap());
    }
}

/// The passages of a narrow reading, of a text that is over the budget.
fn read_narrowly(text: &str, question: &str) -> Vec<String> {
    let texts = [text];
    let documents = documents(&texts);
    let reading = plan(&documents, question, ReadingMode::Auto, ReadingLimits { is_narrow: true, ..LIMITS }).unwrap();
    reading.passages.iter().map(|passage| passage.text(&documents).to_owned()).collect()
}

#[test]
fn a_narrow_reading_leaves_out_poor_matches_unless_all_fits_or_nothing_matches() {
    let needles = ["Keys are returned. ", "The deposit is returned in June. "];
    let (text, question) = (haystack("The weather was fine. ", needles), "Is the deposit returned in June?");
    let wide = plan(&documents(&[&text]), question, ReadingMode::Auto, LIMITS).unwrap().passages;
    assert!(wide.iter().any(|passage| text[passage.start..passage.end].contains("Keys")));
    let narrow = read_narrowly(&text, question);
    assert!(narrow.len() == 1 && narrow[0].contains("June") && !narrow[0].contains("Keys"), "{narrow:?}");

    assert!(read_narrowly(&text, "Why?").concat().len() > 1000);
    let short = "The weather was fine. ".repeat(60) + needles[1];
    assert_eq!(read_narrowly(&short, question), [short]);
}

#[test]
fn a_passage_is_a_paragraph_with_its_heading() {
    let paragraph = "The weather was fine. ".repeat(10) + "\n\n";
    let clause = format!("Deposit\n\n{}", "It is held by a bank. ".repeat(10));
    let text = format!("{0}{clause}\n\n{0}", paragraph.repeat(7));
    assert_eq!(read_narrowly(&text, "Who has the deposit?"), [clause.trim()]);
}

#[test]
fn only_what_was_read_can_be_quoted_and_offsets_are_into_the_whole() {
    let texts = [haystack("The weather was fine. ", ["Unread words. ", "Deposit: 900. "])];
    let (toy, documents) = (Toy::new(Flavour::Bytes), documents(&texts));
    let passages = plan(&documents, "Deposit?", ReadingMode::Select, LIMITS).unwrap().passages;
    for unit in [QuoteUnit::Sentence, QuoteUnit::Span] {
        let index = QuoteIndex::new(&documents, &passages, unit, toy.vocabulary());
        let script = transcript("a", &["Deposit: 900.", "Unread words."], "b", "900");
        let (mut decoder, mut model, mut tokens) =
            (Decoder::new(&toy, Some(&index), SETTINGS), scripted(&toy, &script), vec![]);
        while !decoder.is_done() {
            tokens.extend(decoder.take_tokens());
            decoder.step(&model(&tokens));
        }
        let (draft, start) = (decoder.into_draft(), texts[0].find("Deposit").unwrap());
        assert_eq!(draft.quotes[0], DraftQuote::Placed(Place { document: 0, start, end: start + 13 }));
        assert!(!quote_texts(&draft, &documents)[1].contains("Unread"));
    }
}

#[test]
fn select_fits_the_context_or_says_why_not() {
    let texts = vec!["A short one. ".repeat(5); 100];
    let read = |context| plan(&documents(&texts), "Why?", ReadingMode::Select, ReadingLimits { context, ..LIMITS });
    assert!((700..=800).contains(&read(1000).unwrap().prompt.tokens.len()));
    assert!(matches!(read(230), Err(ReadingError::NoRoom { context: 230, .. })));
}
