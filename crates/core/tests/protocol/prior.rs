use ear_core::*;

use crate::toy::*;

const LEASE: &str = "The rent is due monthly. The deposit is 900. Pets are not allowed.";

/// The reply of a model that wants to write `script`.
fn reply(text: &str, question: &str, weight: f32, script: &str) -> (Vec<String>, Ending) {
    let (toy, texts) = (Toy::new(Flavour::Tagged), [text]);
    let documents = documents(&texts);
    let index = QuoteIndex::new(&documents, &Place::all_of(&documents), QuoteUnit::Sentence, toy.vocabulary());
    let index = index.with_prior(&documents, question, weight);
    let draft = run_on(&toy, Some(&index), SETTINGS, scripted(&toy, script)).draft;
    (quote_texts(&draft, &documents), draft.ending)
}

fn first_quote(text: &str, question: &str, weight: f32, wanted: &str) -> String {
    reply(text, question, weight, &transcript("a", &[wanted], "b", "c")).0.swap_remove(0)
}

#[test]
fn a_strong_prior_outweighs_the_model_and_a_weak_one_does_not() {
    let cases = [
        (LEASE, "How much is the deposit?", "Pets are not allowed.", "The deposit is 900."),
        (LEASE, "How much is the deposit?", "The rent is due monthly.", "The deposit is 900."),
        ("租金按月支付。押金为九百元。不得养宠物。", "押金是多少？", "租金按月支付。", "押金为九百元。"),
        // Whether to close the quote is a choice between two sentences here.
        ("Rent\n\nRent is paid in cash.", "Is it paid in cash?", "Rent", "Rent is paid in cash."),
        ("Rent\n\nRent is paid in cash.", "Rent?", "Rent is paid in cash.", "Rent"),
    ];
    for (text, question, wanted, matching) in cases {
        assert_eq!(first_quote(text, question, 1e4, wanted), matching);
        assert_eq!(first_quote(text, question, 0.01, wanted), wanted);
    }
}

#[test]
fn abstaining_and_later_quotes_are_the_models_own() {
    let abstaining = "<analysis>a</analysis>\n<evidence>\n</evidence>";
    assert_eq!(reply(LEASE, "The deposit?", 1e4, abstaining), (vec![], Ending::NoEvidence));
    let quotes = ["The deposit is 900.", "Pets are not allowed."];
    let script = transcript("a", &quotes, "b", "c");
    assert_eq!(reply(LEASE, "Is the deposit 900, or the rent?", 1e4, &script).0, quotes);
}

#[test]
fn words_match_by_their_roots_numbers_only_whole_and_fillers_not_at_all() {
    let cases = [
        ("Who invented it?", "The invention was his.", true),
        ("Who is the employee?", "The employee signs.", true),
        ("What is in Annex A?", "Annex A lists them.", true),
        ("Where is order 1234567?", "See 1234599.", false),
        ("What was it for?", "What it was for is unknown.", false),
    ];
    for (question, sentence, matches) in cases {
        let text = format!("Nothing else. Annex B does. The employer pays. {sentence}");
        let expected = if matches { sentence } else { "Nothing else." };
        assert_eq!(first_quote(&text, question, 1e4, "Nothing else."), expected);
    }
}
