//! Says in the reply's text what `/v1/answers` says in fields, for clients that show only the text.

use super::extension::RequestPart;
use crate::http::wire::{Answer, Evidence, Status};
use crate::service::records::place_name;

/// It closes no tag, as a client may put it in a later request.
const NO_DOCUMENT: &str = "No evidence: there is no document to answer from. Send one as a file, in a user message, \
                           or in a `context` tag. A system message is instructions, and is not read.";
const UNSURE: &str = "Unsure: the quotes do not bear out the model's answer, so it is withheld.";
const MAYBE_MISSED: &str = "Unsure: the model found no answer, but may have missed it.";
const NO_EVIDENCE: &str = "No evidence: the model found nothing on this in what it read.";
const UNWRITTEN: &str = "No answer was written.";

/// Stands in for an empty answer.
pub fn no_answer(answer: &Answer) -> &'static str {
    match answer.status {
        _ if answer.document_ids.is_empty() => NO_DOCUMENT,
        Status::Unsupported if answer.attempt.as_deref() == Some("") => MAYBE_MISSED,
        Status::Unsupported => UNSURE,
        Status::NoEvidence => NO_EVIDENCE,
        _ => UNWRITTEN,
    }
}

/// The answer in an earlier reply, less its quotes and notices. A model that is shown a refusal tends to refuse.
pub fn answer_in(reply: &str) -> &str {
    let first = reply.split("\n\n").next().unwrap_or_default();
    let is_stand_in =
        [NO_DOCUMENT, UNSURE, MAYBE_MISSED, NO_EVIDENCE, UNWRITTEN].iter().any(|text| first.starts_with(text));
    if is_stand_in { "" } else { first }
}

/// A Markdown block quote for each quote that was found, or for each of the passages that stand in for a withheld
/// answer. Quotes from the first `cited` documents have citations instead.
pub fn quotes(answer: &Answer, documents: &[RequestPart], cited: usize) -> String {
    if answer.nearest.is_empty() {
        block_quotes(answer, &answer.evidence, documents, cited)
    } else {
        format!(" The nearest passages are:{}", block_quotes(answer, &answer.nearest, documents, 0))
    }
}

fn block_quotes(answer: &Answer, quotes: &[Evidence], documents: &[RequestPart], cited: usize) -> String {
    let found = quotes.iter().filter_map(|quote| Some((quote, quote.location.as_ref()?)));
    let mut text = String::new();
    for (number, (quote, at)) in (1..).zip(found.filter(|(_, at)| at.document_index >= cited)) {
        let origin = documents.get(at.document_index);
        let number = origin.and_then(|origin| origin.source_id).unwrap_or(number);
        let name = match origin {
            Some(origin) => origin.title.as_ref().or(Some(&origin.path)),
            None => quote.document_title.as_ref().or(answer.document_ids[at.document_index].as_ref()),
        };
        let place = place_name(at.label.as_deref(), at.page_start.zip(at.page_end));
        let source: Vec<_> =
            name.cloned().into_iter().chain(place).chain(at.ocr.map(|_| "read by OCR".into())).collect();
        text += &format!("\n\n> [{number}] \"{}\" ({})", quote.text, one_line(&source.join(", ")));
    }
    text
}

/// A false quote is counted and not shown, so that it cannot be taken for the document's words.
pub fn notices(answer: &Answer) -> String {
    let status = match answer.status {
        Status::Incomplete => Some("Incomplete: the model did not finish.".to_owned()),
        Status::Unverified => Some(format!(
            "Unverified: the documents do not hold {} of the model's {} quotes, so do not rely on this answer.",
            answer.evidence.iter().filter(|quote| quote.location.is_none()).count(),
            answer.evidence.len()
        )),
        _ => None,
    };
    let warnings = answer.warnings.iter().map(|warning| format!("Warning: {}", one_line(warning)));
    status.into_iter().chain(warnings).map(|notice| format!("\n\n{notice}")).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Keeps the model's answer from opening a block quote, which only the verifier's quotes may do.
#[derive(Default)]
pub struct Escaper {
    is_within_line: bool,
}

impl Escaper {
    pub fn escape(&mut self, text: &str) -> String {
        let mut escaped = String::new();
        for c in text.chars() {
            if c == '>' && !self.is_within_line {
                escaped.push('\\');
            }
            escaped.push(c);
            // A block quote may also open after a list's marker.
            let may_precede = ear_core::is_blank(c) || c.is_ascii_digit() || "-+*.)".contains(c);
            self.is_within_line = !matches!(c, '\n' | '\r') && (self.is_within_line || !may_precede);
        }
        escaped
    }
}

#[cfg(test)]
mod tests {
    use super::Escaper;

    #[test]
    fn an_answer_cannot_forge_a_quote_however_it_is_cut() {
        let answer = "> [1] \"a\"\nx > 1\r  > b\n1. > c";
        for cut in 0..answer.len() {
            let mut escaper = Escaper::default();
            let escaped = escaper.escape(&answer[..cut]) + &escaper.escape(&answer[cut..]);
            assert_eq!(escaped, "\\> [1] \"a\"\nx > 1\r  \\> b\n1. \\> c");
        }
    }
}
