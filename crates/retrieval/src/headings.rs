//! A heading says where an answer is and not what it is, so it is never quoted alone.

use ear_core::{Document, Span};

use crate::pieces::{Role, pieces};

/// Makes each heading one with the prose that follows it. `sentences` are neighbours in one document.
pub fn with_headings_joined(documents: &[Document], sentences: Vec<Span>) -> Vec<Span> {
    let roles = roles(documents, &sentences);
    let mut joined: Vec<Span> = Vec::with_capacity(sentences.len());
    for (number, sentence) in sentences.into_iter().enumerate() {
        match joined.last_mut() {
            Some(last) if roles[number] == Role::Prose && is_title(roles[number - 1]) => last.end = sentence.end,
            _ => joined.push(sentence),
        }
    }
    joined
}

/// Whether `span` is one of `sentences`, and a heading.
pub fn is_heading_among(documents: &[Document], sentences: &[Span], span: Span) -> bool {
    sentences.iter().zip(roles(documents, sentences)).any(|(sentence, role)| sentence.holds(span) && is_title(role))
}

fn is_title(role: Role) -> bool {
    matches!(role, Role::Heading | Role::ClauseHeading)
}

/// That of each sentence's first piece.
fn roles(documents: &[Document], sentences: &[Span]) -> Vec<Role> {
    let Some(first) = sentences.first() else { return Vec::new() };
    let ranges: Vec<_> = sentences.iter().map(|sentence| sentence.start..sentence.end).collect();
    let pieces = pieces(documents[first.document].text, &ranges, usize::MAX);
    let role_of = |sentence: &Span| {
        let first = pieces.get(pieces.partition_point(|piece| piece.range.start < sentence.start));
        first.map_or(Role::Prose, |piece| piece.role)
    };
    sentences.iter().map(role_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_that_is_typed_without_a_full_stop_is_no_heading() {
        let is_heading = |line: &str| {
            let text = format!("{line}\n\nThe keys are returned at the end.");
            let sentences: Vec<_> = ear_core::sentences(&text).into_iter().map(|own| Span::new(0, own)).collect();
            is_heading_among(&[Document { title: None, text: &text }], &sentences, sentences[0])
        };
        for line in ["Pets are not allowed", "Deposit 1,800 euros", "Guests may park", "乙方不得转租", "押金1800元"]
        {
            assert!(!is_heading(line), "{line}");
        }
        for line in ["Pets and guests", "How data is used", "Article 5 of the lease", "May Results", "第三条 押金"]
        {
            assert!(is_heading(line), "{line}");
        }
    }
}
