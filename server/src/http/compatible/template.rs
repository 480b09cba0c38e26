//! Finds the documents and the question in a text that a chat client has wrapped in instructions of its own.

use std::ops::Range;

/// An element of the text, by bytes.
pub struct Block {
    /// With its tags.
    pub outer: Range<usize>,
    pub inner: Range<usize>,
    /// Its attributes of these names.
    pub id: Option<u32>,
    pub name: Option<String>,
}

/// The `<source>` blocks or, with none, the `<context>` blocks.
pub fn documents(text: &str) -> Vec<Block> {
    let (mut sources, contexts) = (blocks(text, "source"), blocks(text, "context"));
    // A bare <source> elsewhere is likely a part of some XML document.
    let has_attributes = |source: &Block| source.inner.start - source.outer.start > "<source>".len();
    sources
        .retain(|source| has_attributes(source) || contexts.iter().any(|all| all.inner.contains(&source.outer.start)));
    if sources.is_empty() { contexts } else { sources }
}

/// For a text with documents: its `<user_query>`, or else what follows the documents, or else what precedes them.
pub fn question<'a>(text: &'a str, documents: &[Block]) -> &'a str {
    let (start, end) = (documents[0].outer.start, documents[documents.len() - 1].outer.end);
    let (before, after) = (text[..start].trim(), text[end..].trim());
    let (before, after) = (before.trim_end_matches("<context>").trim(), after.trim_start_matches("</context>").trim());
    let query = |part: &'a str| Some(part[blocks(part, "user_query").pop()?.inner].trim());
    query(after).or_else(|| query(before)).unwrap_or(if after.is_empty() { before } else { after })
}

/// Whether the text is a task about the chat itself, such as finding a title for it.
pub fn is_about_the_chat(text: &str) -> bool {
    blocks(text, "chat_history").last().is_some_and(|history| history.outer.end >= text.trim_end().len())
}

/// Without the list of a client's own files, which is for its tools.
pub fn without_file_list(text: &str) -> &str {
    let list = blocks(text, "attached_files").into_iter().find(|list| text[..list.outer.start].trim().is_empty());
    list.map_or(text, |list| text[list.outer.end..].trim_start())
}

/// Each closing tag goes with the last opening tag before it, so a tag that instructions only mention opens nothing.
fn blocks(text: &str, tag: &str) -> Vec<Block> {
    let (opening, closing, mut from) = (format!("<{tag}"), format!("</{tag}>"), 0);
    let block = |(end, _)| {
        let searched = std::mem::replace(&mut from, end + closing.len());
        let mut starts = text[searched..end].rmatch_indices(&opening).map(|(at, _)| searched + at);
        let start = starts.find(|&at| text[at + opening.len()..].starts_with(['>', ' ']))?;
        let attributes = &text[start..start + tag_length(&text[start..end])?];
        let value = |name: &str| Some(attributes.split_once(&format!(" {name}=\""))?.1.split_once('"')?.0);
        let (id, name) = (value("id").and_then(|id| id.parse().ok()), value("name").map(String::from));
        Some(Block { outer: start..from, inner: start + attributes.len()..end, id, name })
    };
    text.match_indices(&closing).filter_map(block).collect()
}

/// Up to its `>`, which may also stand in an attribute's value.
fn tag_length(text: &str) -> Option<usize> {
    let mut is_quoted = false;
    let is_end = |c: char| {
        is_quoted ^= c == '"';
        c == '>' && !is_quoted
    };
    let line = text.lines().next()?;
    line.find(is_end).or_else(|| line.find('>')).map(|at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sources_are_documents_whatever_surrounds_them() {
        const RULES: &str = "Cite a <source> tag (as in <source id=\"1\">), in <context>. Example: \"It rose [1].\"\n";
        const PIECES: [&str; 8] = ["Rent is due. ", "租金", "\n", " > ", "\"", "<sources>", "<b>", "😀"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut piece =
                |_| (0..random.usize(1..6)).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
            let bodies: Vec<String> = (0..=seed % 3).map(&mut piece).collect();
            let sources: String =
                bodies.iter().map(|body| format!("<source id=\"1\" name=\"a>b.pdf\">{body}</source>\n")).collect();
            for text in [
                format!("{RULES}<context>\n{sources}</context>\n\nWhy?"),
                format!("{RULES}<context>{sources}</context>\n<user_query>\nWhy?\n</user_query>\nBe brief."),
                format!("Why?\n{sources}"),
            ] {
                let found = documents(&text);
                assert_eq!(Vec::from_iter(found.iter().map(|block| &text[block.inner.clone()])), bodies, "{text}");
                assert!(found.iter().all(|block| block.name.as_deref() == Some("a>b.pdf")));
                assert_eq!(question(&text, &found), "Why?");
            }
        }
    }

    #[test]
    fn a_document_with_such_a_tag_of_its_own_is_no_template() {
        assert!(documents("<plugin><source>1.8</source></plugin> Which version?").is_empty());
        assert!(!is_about_the_chat("A log: <chat_history>Hello</chat_history> Who spoke?"));
    }
}
