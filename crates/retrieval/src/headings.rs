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
