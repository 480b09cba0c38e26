//! Finds the question in a text that also holds its document.

use std::ops::Range;

use ear_core::{is_blank, sentences};

const LABELS: [&str; 5] = ["Question:", "QUESTION:", "Query:", "问题：", "问题:"];
/// A question, with the instructions after it, has no more sentences than this.
const LONGEST_QUESTION: usize = 4;

pub struct Split {
    pub document: Range<usize>,
    pub question: Range<usize>,
}

pub fn asks(text: &str) -> bool {
    text.trim_end_matches(is_blank).ends_with(['?', '？', '؟'])
}

/// The question is the first of these that applies:
/// 1. the text from a label in the last sentences to the end;
/// 2. the text from a question in the last paragraph's final sentences to the end;
/// 3. the questions or the labelled sentence that open the text, which outrank 2 unless it ends in a question;
/// 4. the last paragraph if it is short, and otherwise the last sentence.
///
/// None if the text is one sentence, or nothing but questions.
pub fn split(text: &str) -> Option<Split> {
    let sentences = sentences(text);
    let is_question = |index: usize| asks(&text[sentences[index].clone()]);
    let last = sentences.len().checked_sub(1)?;
    let ending = sentences.len().saturating_sub(LONGEST_QUESTION);
    let question_from = |at: usize| Some(Split { document: 0..at, question: at..text.len() });

    let from = sentences[ending].start;
    let label = LABELS.iter().filter_map(|label| text[from..].rfind(label)).max().map(|at| from + at);
    if let Some(at) = label.filter(|&at| at > sentences[0].start) {
        return question_from(at);
    }
    let first_statement = (0..=last).find(|&index| !is_question(index)).filter(|_| last > 0)?;
    let opens_paragraph =
        |index: usize| text[sentences[index - 1].end..sentences[index].start].matches('\n').count() > 1;
    let paragraph = (ending.max(1)..=last).rev().find(|&index| opens_paragraph(index));
    let closing = paragraph.unwrap_or(ending).max(first_statement + 1)..=last;
    let closing_question = closing.into_iter().find(|&index| is_question(index));
    let opens_with_question = first_statement > 0 || LABELS.iter().any(|label| text.trim_start().starts_with(label));
    match closing_question {
        Some(index) if is_question(last) || !opens_with_question => question_from(sentences[index].start),
        _ if opens_with_question => {
            let at = sentences[first_statement.max(1)].start;
            Some(Split { document: at..text.len(), question: 0..at })
        }
        _ => question_from(sentences[paragraph.unwrap_or(last)].start),
    }
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn the_question_is_found_at_either_end_and_nothing_is_lost() {
        for (before, question, after) in [
            ("Rent is due monthly. ", "When is rent due?", ""),
            ("Rent is due monthly.\n", "When is it due? And how much? Be brief.", ""),
            ("Context:\nrent 900\n", "Question: how much\nAnswer:", ""),
            ("Fees. Is parking free? It is.\n\n", "List the fees. Be brief.", ""),
            ("Is parking free? It is.\r\n\r\n", "What is free?", ""),
            ("Rent is due monthly. Pets are banned. ", "List the rules.", ""),
            ("租金每月九百元。", "租金是多少？", ""),
            ("", "When is rent due?\n\n", "Rent is due monthly. Why monthly? It is the custom."),
            ("", "Question: list the rules.\n\n", "Pets are banned."),
        ] {
            let text = [before, question, after].concat();
            let found = split(&text).unwrap();
            assert_eq!((&text[found.question], &text[found.document]), (question, &*[before, after].concat()));
        }
    }

    #[test]
    fn a_question_alone_is_not_split() {
        for text in ["", " ", "List the rules.", "When is it due? And how much?", "Question: when is it due?"] {
            assert!(split(text).is_none(), "{text}");
        }
    }
}
