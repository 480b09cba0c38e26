//! What is read for a question, with a real tokenizer and a search by words.

mod sharing;

use std::sync::{Arc, LazyLock};

use ear_core::{Decoder, Document, FinishReason, Lookup, QuoteUnit, Reply, ReplyQuote, Span, Stage, Tokenizer};
use ear_model::{ChatTemplate, ModelFiles, ModelTokenizer};
use ear_pipeline::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PROMPTING: Prompting = Prompting { read_budget: 300, best_sentences: 0, in_turns: false, stops_early: false };
const WEATHER: &str = "The weather was fine. ";
static PLANNER: LazyLock<Planner> = LazyLock::new(|| planner(4000));

fn planner(context: usize) -> Planner {
    let folder = ModelFiles::folder_without_weights("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    let tokenizer = ModelTokenizer::read(&folder).unwrap();
    let frames = ChatFrames::new(&ChatTemplate::read(&folder).unwrap(), &tokenizer).unwrap();
    Planner {
        tokenizer,
        frames,
        retriever: Default::default(),
        grammars: Default::default(),
        context,
        longest_request: context,
    }
}

fn question(text: &str, reading: ReadingMode) -> Question {
    let mut question = Question::new(text);
    (question.reading, question.max_tokens) = (reading, if reading == ReadingMode::Auto { 1000 } else { 100 });
    question
}

fn documents(texts: &[impl AsRef<str>]) -> Vec<Document<'_>> {
    texts.iter().map(|text| Document { title: None, text: text.as_ref() }).collect()
}

fn plan_on(
    planner: &Planner,
    documents: &[Document],
    question: &Question,
    prompting: Prompting,
) -> Result<AnswerPlan, PipelineError> {
    let total = documents.iter().map(|document| planner.tokenizer.count(document.text)).sum();
    planner.plan(question, documents, &[], total, prompting)
}

fn plan(documents: &[Document], text: &str, prompting: Prompting) -> AnswerPlan {
    plan_on(&PLANNER, documents, &question(text, ReadingMode::Auto), prompting).unwrap()
}

fn read<'a>(plan: &AnswerPlan, documents: &[Document<'a>]) -> Vec<&'a str> {
    plan.prompt_plan.passages.iter().map(|passage| passage.text(documents)).collect()
}

fn text_of(tokens: &[u32]) -> String {
    let bytes = tokens.iter().flat_map(|&token| PLANNER.tokenizer.vocabulary().bytes(token)).copied();
    String::from_utf8(bytes.collect()).unwrap()
}

fn haystack(filler: &str, needles: [&str; 2]) -> String {
    let straw = filler.repeat(200);
    format!("{straw}{}{straw}{}{straw}", needles[0], needles[1])
}

/// Past an analysis of one word.
fn at_evidence<'a>(plan: &'a AnswerPlan, documents: &'a [Document<'a>]) -> Decoder<'a> {
    let mut decoder = plan.decoder(&PLANNER.tokenizer, documents);
    let tokens = [PLANNER.tokenizer.encode("a")[0], PLANNER.tokenizer.vocabulary().end_tokens()[0]];
    assert!(tokens.into_iter().all(|token| decoder.accept(token)) && decoder.stage() == Stage::Evidence);
    decoder
}

#[test]
fn the_calculator_writes_a_result_in_the_models_place() {
    let documents = documents(&["The fees are 20 and 22 euros."]);
    let mut question = question("What are the fees together?", ReadingMode::Auto);
    question.max_evidence = 1;
    let plan = plan_on(&PLANNER, &documents, &question, PROMPTING).unwrap();
    let mut decoder = at_evidence(&plan, &documents).calculating(Some(Arc::new(|_, text, is_ending| {
        text.ends_with(if is_ending { '2' } else { '=' }).then(|| if is_ending { " in all" } else { " 42" }.into())
    })));
    while decoder.stage() == Stage::Evidence {
        let first = decoder.allowed().iter().next().unwrap();
        assert!(decoder.accept(first));
    }
    let end = PLANNER.tokenizer.vocabulary().end_tokens()[0];
    assert!(PLANNER.tokenizer.encode("20 + 22 =").into_iter().all(|token| decoder.accept(token)));
    let may_follow = |text: &str| {
        let mut other = decoder.clone();
        PLANNER.tokenizer.encode(text).into_iter().all(|token| other.accept(token))
    };
    for more in ["7", ".7", ",700", " 7", ". 7", "... 7"] {
        assert!(!may_follow(more), "{more:?}");
    }
    for next in [", 7 - 3", ".\n7 - 3", ". So 7", " * 7", "% of 7"] {
        assert!(may_follow(next), "{next:?}");
    }
    assert!(decoder.accept(end));
    assert_eq!(decoder.reply().reasoning, "20 + 22 = 42 in all");
}

#[test]
fn a_list_is_read_for_in_every_document_or_names_those_left_out() {
    let (many, one) = (
        "The tenant pays a fee for the garden and a fee for the shed.\n\n".repeat(200),
        "A fee is due. ".to_owned() + &WEATHER.repeat(9),
    );
    let texts = [many, one, "Nothing.".into()];
    let (documents, mut question) =
        (documents(&texts), question("Which fee for the garden or shed?", ReadingMode::Select));
    let mut read = |answer_type| {
        question.answer_type = answer_type;
        let plan = plan_on(&PLANNER, &documents, &question, Prompting { read_budget: 1200, ..PROMPTING }).unwrap();
        (plan.prompt_plan.passages.iter().any(|passage| passage.document == 1), plan.warnings())
    };
    assert_eq!(read(AnswerType::List), (true, vec!["Nothing was read of documents[2].".to_owned()]));
}

#[test]
fn whole_takes_what_just_fits_and_refuses_one_token_more() {
    let texts = ["x ".repeat(1000)];
    let whole =
        |context| plan_on(&planner(context), &documents(&texts), &question("Why?", ReadingMode::Whole), PROMPTING);
    let needed = whole(3000).unwrap().prompt_plan.prompt.tokens.len() + 100;
    assert!(whole(needed).is_ok());
    let Err(PipelineError::Reading(error)) = whole(needed - 1) else { panic!("it fits") };
    assert_eq!(error, ReadingError::TooLong { documents: 1001, reply: 100, needed, context: needed - 1 });
}

#[test]
fn select_finds_the_passages_and_keeps_their_order() {
    let cases = [
        (WEATHER, ["Deposits are returned. ", "The deposit paid was 900. "], "What deposit was paid?"),
        ("今天的天气很好。", ["押金应当退还。", "支付的押金为九百元。"], "支付了多少押金？"),
    ];
    for (filler, needles, question) in cases {
        let texts = ["Another document.".to_owned(), haystack(filler, needles)];
        let documents = documents(&texts);
        let plan = plan(&documents, question, Prompting { read_budget: 900, ..PROMPTING });
        let read = read(&plan, &documents).concat();
        assert!(plan.prompt_plan.mode == ReadingMode::Select && plan.prompt_plan.tokens_read <= 900);
        assert!(read.find(needles[0].trim()).unwrap() < read.find(needles[1].trim()).unwrap());
    }
}

#[test]
fn a_row_is_read_with_its_heading_its_unit_and_its_header() {
    let rows = |word: &str| (0..60).map(|row| format!("{word} item | {row}.5 | {row}.7\n")).collect::<String>();
    let table = format!("Item | 2024 | 2023\n{}Goodwill | 410 | 395\n{}", rows("Early"), rows("Late"));
    let texts = [format!("{}\n\nBalance Sheet\n\nAmounts are in thousands of euros.\n\n{table}", WEATHER.repeat(50))];
    let documents = documents(&texts);
    let plan = plan(&documents, "How large is goodwill?", Prompting { read_budget: 500, ..PROMPTING });
    let [context, rows] = read(&plan, &documents)[..] else { panic!("{:?}", read(&plan, &documents)) };
    assert_eq!(context, "Balance Sheet\n\nAmounts are in thousands of euros.\n\nItem | 2024 | 2023");
    assert!(rows.contains("Goodwill | 410 | 395"));
}

#[test]
fn when_nothing_matches_nothing_is_read_and_nothing_can_be_quoted() {
    let texts = [WEATHER.repeat(300)];
    let documents = documents(&texts);
    for constraint in [Some(QuoteUnit::Sentence), Some(QuoteUnit::Span), None] {
        let mut question = question("Who is the landlord?", ReadingMode::Auto);
        question.constraint = constraint;
        let plan = plan_on(&PLANNER, &documents, &question, PROMPTING).unwrap();
        assert!(plan.prompt_plan.passages.is_empty());
        assert_eq!(plan.warnings(), ["No passage matches the question, so none was read."]);
        let mut decoder = at_evidence(&plan, &documents);
        let [only] = decoder.allowed().iter().collect::<Vec<_>>()[..] else { panic!("it has a choice") };
        assert!(decoder.accept(only) && decoder.reply().finish_reason == FinishReason::NoEvidence);
    }
}

#[test]
fn the_best_sentences_come_again_after_what_questions_share() {
    let short = "Rent is due monthly. The deposit is 900 euros. Pets are not allowed. ";
    for text in [short.to_owned(), haystack(WEATHER, [short, ""])] {
        let texts = [text];
        let documents = documents(&texts);
        let plan = plan(&documents, "How much is the deposit?", Prompting { best_sentences: 1, ..PROMPTING });
        let prompt = &plan.prompt_plan.prompt;
        let own = text_of(&prompt.tokens[prompt.shared..]);
        assert!(own.starts_with("<best_matches>\nThe deposit is 900 euros.\n</best_matches>\nQuestion: "), "{own}");
        assert_eq!(plan.best_sentences.len(), 1);
    }
}

#[test]
fn the_first_quote_is_a_best_sentence_and_the_next_is_any_other() {
    let documents = documents(&["Rent is due monthly. The deposit is 900 euros."]);
    let plan = plan(&documents, "How much is the deposit?", Prompting { best_sentences: 1, ..PROMPTING });
    let mut decoder = at_evidence(&plan, &documents);
    while !decoder.is_done() && decoder.stage() == Stage::Evidence {
        // Between quotes, the first token that is allowed opens another while one is left.
        let token = decoder.allowed().iter().next().unwrap();
        assert!(decoder.accept(token));
    }
    let quotes: Vec<_> = decoder.reply().quotes.iter().map(|quote| quote.claim(&documents).0).collect();
    assert_eq!(quotes, ["The deposit is 900 euros.", "Rent is due monthly."]);
}

#[test]
fn a_sentence_beyond_the_budget_is_read_and_quoted_in_part() {
    let clauses = "双方当事人对上述事实没有争议，".repeat(20);
    let texts = [format!("{clauses}押金为九百元，{clauses}")];
    let documents = documents(&texts);
    let plan = plan(&documents, "押金是多少？", Prompting { read_budget: 500, best_sentences: 1, ..PROMPTING });
    let mut decoder = at_evidence(&plan, &documents);
    assert!(decoder.accept(decoder.allowed().iter().next().unwrap()));
    let quote = decoder.reply().quotes[0].claim(&documents).0;
    assert!(quote.contains("押金为九百元") && text_of(&plan.prompt_plan.prompt.tokens).contains(quote), "{quote}");
    assert!(plan.prompt_plan.tokens_read <= 500);
}

#[test]
fn select_fits_the_context_or_says_why_not() {
    let texts = vec!["A short one. ".repeat(5); 100];
    let (question, prompting) = (question("Short?", ReadingMode::Select), Prompting { read_budget: 1500, ..PROMPTING });
    let select = |context| plan_on(&planner(context), &documents(&texts), &question, prompting);
    assert!((800..=900).contains(&select(1000).unwrap().prompt_plan.prompt.tokens.len()));
    assert!(matches!(select(160), Err(PipelineError::Reading(ReadingError::NoRoom { context: 160, .. }))));
}

#[test]
fn a_reader_in_turns_is_shown_passages_under_their_titles_and_headings() {
    let listing = |documents: &[Document], query| {
        let plan = plan(documents, "Who?", Prompting { in_turns: true, ..PROMPTING });
        let mut decoder = at_evidence(&plan, documents);
        assert!(decoder.choices_for(Lookup::Search(query)).into_iter().all(|token| decoder.accept(token)));
        let written = text_of(&decoder.take_tokens());
        written[written.find('[').unwrap()..].to_owned()
    };
    let lease = Document { title: Some("Lease"), text: "Rent\n\nPay it monthly.\n\n5 Deposit\n\nIt is 900 euros." };
    let other = Document { title: Some("Bo\nLund"), text: "He is a vet." };
    assert_eq!(listing(&[lease], "deposit"), "[1] 5 Deposit: It is 900 euros.\n");
    assert_eq!(listing(&[other, lease], "monthly"), "[1] Lease: Rent: Pay it monthly.\n");
    assert_eq!(listing(&[other, lease], "Bo"), "[1] Bo Lund: He is a vet.\n");
}

fn text() -> impl Strategy<Value = String> {
    let parts =
        vec!["Rent is due. ", "押金为九百元。", "\n\n", "Terms\n", "a | 1 | 2\n", "rent and ", "  ", "4.2 Notice. "];
    prop::collection::vec(prop::sample::select(parts), 0..200).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_plan_keeps_its_budget_and_only_what_it_read_can_be_quoted(
        texts in prop::collection::vec(text(), 1..4), read_budget in 1..900_usize, best_sentences in 0..3_usize, seed: u64,
    ) {
        let (documents, mut question) = (documents(&texts), question("Is rent or 押金 due?", ReadingMode::Auto));
        question.temperature = 1.0;
        question.seed = seed;
        let plan = match plan_on(&PLANNER, &documents, &question, Prompting { read_budget, best_sentences, in_turns: false, stops_early: false }) {
            Err(PipelineError::Reading(ReadingError::NoRoom { .. })) if read_budget < 700 => return Ok(()),
            plan => plan.unwrap(),
        };
        let passages = &plan.prompt_plan.passages;
        let is_read = |span: Span| passages.iter().any(|passage| passage.holds(span));
        prop_assert!(plan.prompt_plan.tokens_read <= read_budget);
        prop_assert!(passages.is_sorted_by(|a, b| (a.document, a.end) <= (b.document, b.start)));
        prop_assert!(plan.best_sentences.len() <= best_sentences && plan.best_sentences.iter().all(|&own| is_read(own)));
        let mut decoder = at_evidence(&plan, &documents);
        let logits = vec![0.0; PLANNER.tokenizer.vocabulary().tokens().len()];
        while !decoder.is_done() && decoder.stage() == Stage::Evidence {
            decoder.step(&logits);
        }
        if let Some(ReplyQuote::Placed(first)) = decoder.reply().quotes.first() {
            prop_assert!(plan.best_sentences.is_empty() || plan.best_sentences.contains(first));
        }
        prop_assert!(decoder.reply().quotes.iter().all(|quote| matches!(quote, ReplyQuote::Placed(span) if is_read(*span))));
    }
}

fn planner_with_examples() -> Planner {
    let folder = ModelFiles::folder_without_weights("HuggingFaceTB/SmolLM2-135M-Instruct").unwrap();
    let frames = ChatFrames::with_examples(&ChatTemplate::read(&folder).unwrap(), &PLANNER.tokenizer).unwrap();
    Planner { frames, ..planner(8000) }
}

fn pointed_quotes(documents: &[Document], asked: &str, analysis: &str, typed: &str) -> Vec<Span> {
    pointed_reply(documents, asked, analysis, typed).places()
}

/// That of a model that writes `analysis`, points with the words `typed`, and reasons in one word.
fn pointed_reply(documents: &[Document], asked: &str, analysis: &str, typed: &str) -> Reply {
    static PLANNER: LazyLock<Planner> = LazyLock::new(planner_with_examples);
    let prompting = Prompting { best_sentences: 1, ..PROMPTING };
    let plan = plan_on(&PLANNER, documents, &question(asked, ReadingMode::Auto), prompting).unwrap();
    let (mut decoder, end) =
        (plan.decoder(&PLANNER.tokenizer, documents), PLANNER.tokenizer.vocabulary().end_tokens()[0]);
    assert!(PLANNER.tokenizer.encode(analysis).into_iter().chain([end]).all(|token| decoder.accept(token)));
    let open = decoder.allowed().iter().next().unwrap();
    assert!(decoder.accept(open));
    for token in PLANNER.tokenizer.encode(typed).into_iter().chain([end]) {
        assert!(decoder.is_between_quotes() || decoder.accept(token));
    }
    assert!(!decoder.is_between_quotes() || decoder.accept(end));
    assert!(PLANNER.tokenizer.encode("Plain").into_iter().chain([end]).all(|token| decoder.accept(token)));
    decoder.into_reply()
}

#[test]
fn an_end_is_counted_from_a_start_that_the_search_did_not_find() {
    let (start, term) = ("Signed 4 March 2031 (“Start Date”).", "The lease will end two years from the Start Date.");
    let texts = [format!("{start} {}{term}", WEATHER.repeat(300))];
    let documents = documents(&texts);
    let reply = pointed_reply(&documents, "When will the lease end?", "x", "The lease will");
    assert_eq!(Vec::from_iter(reply.places().iter().map(|quote| quote.text(&documents))), [term, start]);
    assert_eq!(reply.reasoning, "Plain. So it ends on 4 March 2031 + 2 years = 4 March 2033");

    let reply = pointed_reply(&documents, "How many years has the lease?", "x", "The lease will");
    assert_eq!((reply.places().len(), &*reply.reasoning), (1, "Plain"));
}

#[test]
fn a_name_that_was_found_in_place_of_a_value_is_quoted_with_its_definition() {
    let (definition, duty) = ("“Base Amount” means 900 euros.", "The buyer pays the Base Amount.");
    let texts = [format!("The Base Amount is fixed. {definition} {}{duty}", WEATHER.repeat(300))];
    let documents = documents(&texts);
    let quotes = |analysis| {
        let quotes = pointed_quotes(&documents, "What does the buyer pay?", analysis, "The buyer");
        Vec::from_iter(quotes.iter().map(|quote| quote.text(&documents)))
    };
    assert_eq!(quotes("Needed: the payment. Found: the Base Amount."), [duty, definition]);
    assert_eq!(quotes("Needed: the payment. Found: it."), [duty]);
}

#[test]
fn what_the_analysis_found_is_quoted_from_the_document_that_the_model_quoted() {
    let documents = documents(&[
        "Sales rose. The quay was paved.\n| Freight | 2,210 |\n| Tickets | 640 |\nStorms closed the harbour.",
        "Parking brought 975 francs.",
    ]);
    let quotes = |analysis: &str| {
        let quotes = pointed_quotes(&documents, "Was the quay paved?", analysis, "rose");
        Vec::from_iter(quotes.iter().map(|quote| quote.text(&documents)))
    };
    assert_eq!(
        quotes("Needed: a paved quay. Found: 2210 francs, and a harbour closed by storms."),
        ["Sales rose.", "| Freight | 2,210 |", "Storms closed the harbour.", "The quay was paved."]
    );
    for found in ["rising sales.", "2,211", "975", "no harbour dues"] {
        let analysis = format!("Needed: a paved quay. Found: {found}");
        assert_eq!(quotes(&analysis), ["Sales rose.", "The quay was paved."], "only the best match, for {found}");
    }
}

#[test]
fn the_analysis_tells_which_of_the_matches_are_close() {
    let documents = documents(&["Keys are lent. Rent is paid by cheque. Wages are paid in cash on Fridays."]);
    for (analysis, close) in [("Needed: rent by cheque.", "Rent"), ("Needed: wages in cash on Fridays.", "Wages")] {
        let quotes = pointed_quotes(&documents, "How is it paid?", analysis, "Keys");
        assert!(quotes[1].text(&documents).starts_with(close), "{analysis}");
    }
}

#[test]
fn words_that_run_over_several_lines_quote_them_all() {
    let documents = documents(&["Open it.\n\nMenu!\n\nSound!\n\nBalance!\n\nMenu!\n\nSound!\n\nBass!"]);
    for typed in ["Menu > Sound > Balance", "Sound, balance"] {
        let quote = pointed_quotes(&documents, "Where?", "x", typed)[0].text(&documents);
        assert!(quote.starts_with(&typed[..4]) && quote.ends_with("Sound!\n\nBalance!"), "{quote}");
    }
}

#[test]
fn a_sentence_that_two_documents_have_is_quoted_from_the_one_that_is_asked_about() {
    let documents = ["Okada", "Talbot"].map(|title| Document { title: Some(title), text: "Swiss law applies here." });
    for (asked, document) in [("Which law applies to Okada?", 0), ("Which law applies to Talbot?", 1)] {
        for typed in ["Swiss law", "Swiss law applies here."] {
            assert_eq!(pointed_quotes(&documents, asked, "x", typed), [Span::new(document, 0..23)]);
        }
    }
}

#[test]
fn worked_examples_are_in_the_questions_language_and_cannot_be_quoted() {
    let (planner, documents) = (planner_with_examples(), documents(&["Rent is due. Pets are banned."]));
    for (text, shown, other) in
        [("When is rent due?", "<analysis>Needed", "需要"), ("租金何时交？", "<analysis>需要", "Needed")]
    {
        let prompting = Prompting { best_sentences: 1, ..PROMPTING };
        let plan = plan_on(&planner, &documents, &question(text, ReadingMode::Auto), prompting).unwrap();
        let instructions = text_of(&planner.frames.frame_for(&plan.question).before);
        assert!(instructions.contains(shown) && !instructions.contains(other), "{instructions}");
        assert!(text_of(&plan.prompt_plan.prompt.tokens).starts_with(&instructions));
    }
    let quotes = pointed_quotes(&documents, "When is rent due?", "x", "Either party may end it on 60 days' notice.");
    assert_eq!(quotes[0].text(&documents), "Rent is due.", "the best match stands in");
}
