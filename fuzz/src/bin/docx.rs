//! An input is the content of a file's parts, parted by `~`.

#![no_main]

use ear_fuzz::files::{assert_no_letter_is_lost, read};
use ear_fuzz::packages::{package, xml};
use roxmltree::{Document, Node};

const PARTS: [&str; 7] = ["document", "numbering", "styles", "footnotes", "endnotes", "header", "comments"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input: String = input.utf8_chunks().map(|chunk| chunk.valid()).collect();
    let parts: Vec<_> = PARTS.into_iter().zip(input.split('~')).map(|(kind, part)| (kind, xml(kind, part))).collect();
    let Some(file) = read(&package("", &parts), None) else { return };
    if file.warnings.is_empty() {
        let body = Document::parse(parts[0].1.trim_start_matches('\u{FEFF}')).expect("a damaged body was read");
        let shown = body
            .descendants()
            .filter(|node| node.is_text() && node.parent().is_some_and(is_shown_text))
            .filter_map(|node| node.text());
        // A symbol font draws other characters than it is given.
        let is_plain = !input.contains("rFonts");
        assert_no_letter_is_lost(&shown.filter(|_| is_plain).collect::<String>(), &file.text);
    }
});

/// Whether `node` is a run's text, with only paragraphs, tables and their wrappers around it.
fn is_shown_text(node: Node) -> bool {
    let may_hold = |parent: &str, child: &str| match parent {
        "document" | "body" | "tc" | "txbxContent" | "sdtContent" => ["body", "p", "tbl", "sdt"].contains(&child),
        "sdt" => child == "sdtContent",
        "tbl" => child == "tr",
        "tr" => child == "tc",
        "p" | "hyperlink" => ["r", "hyperlink"].contains(&child),
        "r" => ["t", "txbxContent"].contains(&child),
        _ => false,
    };
    let names: Vec<_> = node.ancestors().filter(Node::is_element).map(|node| node.tag_name().name()).collect();
    node.has_tag_name("t") && names.windows(2).all(|pair| may_hold(pair[1], pair[0]))
}
