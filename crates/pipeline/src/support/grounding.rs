//! What needs no model to see: a figure or a name that the source lacks, and an answer that is none.

use std::sync::LazyLock;

use chrono::Month;
use ear_core::{Document, Span};
use ear_retrieval::telling_terms;
use regex::Regex;

use crate::definitions::KINDS;
use crate::figures::{all_figures, figures};

/// Names are compared by this many letters, so that "Germany" grounds "German".
const NAME_LETTERS: usize = 5;
const SILENCE: &str = "(?i)\\b(not (explicitly |directly |clearly )?(specified|mentioned|stated|indicated|addressed)\
    |(document|text|passage|context|evidence|quote|paper|contract)s? (does not|do not|doesn't|don't) \
    (explicitly )?(say|specify|mention|state|indicate)|cannot be (determined|answered)|no information (on|about|is))\\b\
    |^(unknown|unanswerable|n/a|not (provided|given|found|available|known))\\.?$\
    |(未|没有)(明确)?(提及|提到|说明)|无法(确定|得知|回答)";
static SAYS_NOTHING: LazyLock<Regex> = LazyLock::new(|| Regex::new(SILENCE).expect("it is valid"));
/// It asks for something that it does not name itself.
const OPEN_QUESTION: &str =
    r"(?i)^\s*((on|in|at|by|for|to|under) )?(what|which|who|whom|whose|when|where|why|how)\b|什么|哪|谁|多少|如何|怎";
/// Any other is a heading of a checklist, or an order, and is open too.
const CLOSED_QUESTION: &str =
    r"(?i)[?？]|^\s*(is|are|was|were|do|does|did|has|have|had|can|could|may|must|shall|should|will|would)\b|[吗否]";
const CHOICE: &str = r"(?i)\b(or|vs|versus|between|among)\b|还是|或";
static QUESTION_FORMS: LazyLock<[Regex; 3]> =
    LazyLock::new(|| [OPEN_QUESTION, CLOSED_QUESTION, CHOICE].map(|form| Regex::new(form).expect("it is valid")));
/// The "or" of a bound, as in "5 or more", offers no choice; and "the ones" only stands for a word that was said.
const EMPTY_WORDS: &str =
    r"(?i)\b(\d+|one|two|three|four|five|six|seven|eight|nine|ten) or (more|less|fewer)\b|\bthe ones\b";
/// A document's words for itself, in English and in Chinese.
const THE_DOCUMENT: [&str; 2] = [r"(the|this) (agreement|contract|document)\b", "[本该](协议|合同|文件)"];
static ECHO_FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let [english, chinese] = THE_DOCUMENT;
    let the_document = format!(r"(?i)\b{english}|{chinese}的?");
    let of_the_document = format!(r"(?i)\b(of|to) {english}|{chinese}的");
    [EMPTY_WORDS, &the_document, &of_the_document].map(|form| Regex::new(form).expect("it is valid"))
});
const ASKS_FOR_VALUE: &str = r"(?i)^\s*(when|how (long|much))\b";
const ASKS_FOR_NAME: &str = r"(?i)\b(which|called|named?|defined)\b";
static TERM_FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let term = format!(r"^([Oo]n )?[Tt]he ([A-Z][a-z]+ )*(?<kind>{KINDS})( of( [A-Z][a-z]+)+)?\.?$");
    [&term, ASKS_FOR_VALUE, ASKS_FOR_NAME].map(|form| Regex::new(form).expect("it is valid"))
});
/// Such a word can tie a sentence to the one before it.
const PRONOUN: &str = r"(?i)\b(it|its|they|their|he|his|she|her|this|these|that|those|such)\b|[其该此它他她这]";
static HAS_PRONOUN: LazyLock<Regex> = LazyLock::new(|| Regex::new(PRONOUN).expect("it is valid"));

pub fn has_figures_of(claim: &str, source: &str) -> bool {
    let known = all_figures(source);
    figures(claim).all(|(_, figure)| figure.is_small() || known.iter().any(|&own| figure.restates(own)))
}

/// A name is a word with a capital, other than a sentence's first, or a month, which dates spell in many ways.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(['.', ':', '\n', '"', '“']).flat_map(|clause| {
        clause.split(|c: char| !c.is_alphabetic() || c >= '\u{2e80}').filter(|word| !word.is_empty()).skip(1)
    });
    let is_name = |word: &&str| word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
    words.filter(is_name).filter(|name| name.parse::<Month>().is_err())
}

fn holds_name(lower_case: &str, name: &str) -> bool {
    lower_case.contains(&name.to_lowercase().chars().take(NAME_LETTERS).collect::<String>())
}

pub fn has_names_of(claim: &str, source: &str) -> bool {
    // A name from another script is transcribed, and so is nowhere in the source.
    if source.chars().filter(|c| c.is_alphabetic() && !c.is_ascii()).count() * 2 > source.chars().count() {
        return true;
    }
    let source = source.to_lowercase();
    names(claim).all(|name| holds_name(&source, name))
}

/// Whether the question has names from the titles of documents, and the quoted documents have none of them anywhere.
/// Where the one that is meant is silent, a model readily answers from its neighbour.
pub fn asks_about_another(question: &str, documents: &[Document], quotes: &[Span]) -> bool {
    let titles: Vec<String> = documents.iter().map(|own| own.title.unwrap_or_default().to_lowercase()).collect();
    let is_telling =
        |name: &&str| (1..titles.len()).contains(&titles.iter().filter(|own| holds_name(own, name)).count());
    let named: Vec<&str> = names(question).filter(is_telling).collect();
    let has_any = |lower_case: &str| named.iter().any(|name| holds_name(lower_case, name));
    let is_meant =
        |quote: &Span| has_any(&titles[quote.document]) || has_any(&documents[quote.document].text.to_lowercase());
    !named.is_empty() && !quotes.iter().any(is_meant)
}

/// Whether `claim` only tells that the documents are silent. Words that they use themselves do not count.
pub fn says_nothing(claim: &str, source: &str) -> bool {
    SAYS_NOTHING.find(claim.trim()).is_some_and(|words| !source.to_lowercase().contains(&words.as_str().to_lowercase()))
}

/// Whether `claim` gives an open question most of its own words back, and nothing else. That always follows from the
/// sentence that the question was made from.
pub fn only_echoes(claim: &str, question: &str) -> bool {
    let [empty_words, the_document, of_the_document] = &*ECHO_FORMS;
    let claim = of_the_document.replace_all(claim, the_document.find(question).map_or("", |words| words.as_str()));
    let [claim, question] = [&*claim, question].map(|text| empty_words.replace_all(text, "$1"));
    let [is_open, is_closed, is_choice] = QUESTION_FORMS.each_ref().map(|form| form.is_match(&question));
    let [said, asked] = [&*claim, &*question].map(|text| telling_terms([text]));
    (is_open || !is_closed) && !is_choice && said.is_subset(&asked) && said.len() * 2 > asked.len()
}

/// Whether `claim` gives a defined term, such as "the Purchase Price", where its value is asked for. That is true by
/// definition, and tells nothing.
pub fn only_names_term(claim: &str, question: &str) -> bool {
    let [term, asks_for_value, asks_for_name] = &*TERM_FORMS;
    let Some(term) = term.captures(claim.trim()) else { return false };
    let is_kind = |word: &str| word.eq_ignore_ascii_case(&term["kind"]);
    let has_kind = question.split(|c: char| !c.is_alphabetic()).any(is_kind);
    (has_kind || asks_for_value.is_match(question)) && !asks_for_name.is_match(question)
}

/// Whether some `quotes` are on the question's subject, but `claim` is taken from another that no chain of shared words
/// leads to. Where the sentence on the subject does not tell, a small model answers from its neighbour.
pub fn changes_subject(claim: &str, question: &str, quotes: &[&str]) -> bool {
    let mut reached = telling_terms([question]);
    let said = &telling_terms([claim]) - &reached;
    let mut apart: Vec<_> = quotes.iter().map(|&quote| (telling_terms([quote]), quote)).collect();
    let mut has_begun = false;
    while let Some(next) =
        apart.iter().position(|(terms, text)| !terms.is_disjoint(&reached) || (has_begun && HAS_PRONOUN.is_match(text)))
    {
        reached.extend(apart.swap_remove(next).0);
        has_begun = true;
    }
    has_begun && said.is_disjoint(&reached) && apart.iter().any(|(terms, _)| !terms.is_disjoint(&said))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_figure_or_party_is_not_grounded() {
        let source = "Acme Ltd of Germany pays Borel 1,800 euros within thirty days of 2024-03-01.";
        for claim in
            ["The German firm Acme pays €1800.", "1. Payment: Within 30 days", "1 March 2024", "由Acme支付1800欧元"]
        {
            assert!(has_figures_of(claim, source) && has_names_of(claim, source), "{claim}");
        }
        assert!(!has_figures_of("Acme pays 900 euros.", source) && !has_figures_of("5%", source));
        assert!(!has_names_of("Acme pays Corvin 1,800 euros.", source));
    }

    #[test]
    fn a_document_that_is_asked_about_by_name_must_be_quoted_or_named_in_one_that_is() {
        let documents = [
            ("okada-Supply.pdf", "Disputes go to arbitration."),
            ("Talbot Supply.pdf", "English law applies."),
            ("Supply memo.pdf", "OKADA is under Swiss law."),
        ];
        let documents = documents.map(|(title, text)| Document { title: Some(title), text });
        let is_astray = |question, quoted: &[usize]| {
            asks_about_another(question, &documents, &Vec::from_iter(quoted.iter().map(|&own| Span::new(own, 0..1))))
        };
        let question = "Which law governs Okada's Supply agreement?";
        assert_eq!(
            [&[1][..], &[0], &[2], &[1, 0]].map(|quoted| is_astray(question, quoted)),
            [true, false, false, false]
        );
        for question in ["Which law governs?", "Which law governs in Norway?", "Is Okada or Talbot under English law?"]
        {
            assert!(!is_astray(question, &[1]), "{question}");
        }
    }

    #[test]
    fn an_open_question_is_not_answered_by_its_own_words() {
        assert!(only_echoes("The fees that are listed.", "What fees are listed?"));
        assert!(only_echoes("合同约定的费用", "合同约定的费用是什么？"));
        assert!(only_echoes("The governing law.", "Governing law") && only_echoes("付款期限", "付款期限"));
        assert!(only_echoes("The day that rent is due", "On what day is rent due?"));
        for (claim, question) in [
            ("The listed fees are for keys.", "What fees are listed?"),
            ("Tenants can keep pets.", "Can tenants keep pets?"),
            ("Tenants can keep pets.", "can tenants keep pets"),
            ("Tenants can keep pets.", "So tenants can keep pets?"),
            ("可以养宠物", "可以养宠物吗"),
            ("net ticket sales", "Which rose, net ticket sales or freight?"),
            ("the tenant", "Who pays when the tenant breaks a window?"),
        ] {
            assert!(!only_echoes(claim, question), "{claim}");
        }
    }

    #[test]
    fn words_that_tell_nothing_do_not_hide_an_echo() {
        for (claim, question) in [
            ("The parties to this Agreement.", "Who are the parties?"),
            ("The guarantors of the Agreement", "Which guarantors does the contract name?"),
            ("The owners are the ones who hold shares.", "Which owners hold 100 or more shares?"),
            ("本协议的签约方", "本合同的签约方是谁？"),
        ] {
            assert!(only_echoes(claim, question), "{claim}");
        }
        for (claim, question) in [
            ("Okada and Talbot are the parties to this Agreement.", "Who are the parties?"),
            ("The tenant signs the agreement.", "What does the tenant sign?"),
            ("A contract", "What is this document?"),
            ("The tenant pays less.", "What does the tenant pay, more or less?"),
            ("本协议的签约方是大田公司", "本合同的签约方是谁？"),
        ] {
            assert!(!only_echoes(claim, question), "{claim}");
        }
    }

    #[test]
    fn a_defined_term_does_not_stand_for_its_value() {
        for (answer, question) in [
            ("The Purchase Price.", "How much does the buyer pay?"),
            ("On the Date of Delivery", "When does the risk pass?"),
            ("the Notice Period", "Period of notice"),
        ] {
            assert!(only_names_term(answer, question), "{answer}");
        }
        for (answer, question) in [
            ("The Purchase Price of 900 euros", "How much does the buyer pay?"),
            ("Ten days after the Delivery Date", "When is payment due?"),
            ("The Purchase Price", "What is held in escrow?"),
            ("The Base Rate", "Which rate applies to late payments?"),
            ("The Setup Fee", "What is the first fee called?"),
        ] {
            assert!(!only_names_term(answer, question), "{answer}");
        }
    }

    #[test]
    fn an_answer_from_a_quote_on_another_subject_is_told_from_one_that_takes_two_steps() {
        let (question, first) = ("How much is the rent?", "Rent is due monthly.");
        assert!(changes_subject("1,800", question, &[first, "The deposit is 1,800 euros."]));
        assert!(changes_subject("五千元", "租金是多少？", &["租金按月支付。", "押金五千元。"]));
        for quotes in [
            &[first, "It is 1,800 euros."][..],
            &[first, "The monthly sum is 1,800 euros."],
            &["A share is 1,800 euros.", "Rent is one share."],
            &["The tenant pays 1,800 euros."],
        ] {
            assert!(!changes_subject("1,800", question, quotes), "{quotes:?}");
        }
    }

    #[test]
    fn silence_is_no_answer_unless_it_is_quoted() {
        for claim in
            ["Not specified.", "The rent is not explicitly stated", "The text does not say.", "N/A", "文中未提及租金"]
        {
            assert!(says_nothing(claim, "Rent is due monthly."), "{claim}");
        }
        assert!(!says_nothing("Pets are not allowed.", "") && !says_nothing("an unknown virus", ""));
        assert!(!says_nothing("Any use not specified in Annex A", "Uses not specified in Annex A are barred."));
    }
}
