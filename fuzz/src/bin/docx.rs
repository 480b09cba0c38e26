//! An input is the content of a file's parts, parted by `~`, and is packed into a sound ZIP archive. Beside XML,
//! `{name attributes|content}` spells an element, in a way that stays well-formed when it is mutated.

#![no_main]

use std::io::{Cursor, Write};

use ear_fuzz::files::{assert_no_letter_is_lost, read};
use roxmltree::{Document, Node};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const PARTS: [&str; 7] = ["document", "numbering", "styles", "footnotes", "endnotes", "header", "comments"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input: String = input.utf8_chunks().map(|chunk| chunk.valid()).collect();
    let parts: Vec<_> = PARTS.into_iter().zip(input.split('~')).map(|(kind, part)| (kind, xml(kind, part))).collect();
    let Some(file) = read(&package(&parts), None) else { return };
    if file.warnings.is_empty() {
        let body = Document::parse(parts[0].1.trim_start_matches('\u{FEFF}')).expect("a damaged body was read");
        let shown = body
            .descendants()
            .filter(|node| node.is_text() && node.parent().is_some_and(is_shown_text))
            .filter_map(|node| node.text());
        assert_no_letter_is_lost(&shown.collect::<String>(), &file.text);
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

fn xml(root: &str, mut rest: &str) -> String {
    let (mut xml, mut open) = (format!("<{root}>"), Vec::new());
    while let Some(at) = rest.find(['{', '}']) {
        xml += &rest[..at];
        let is_opening = rest[at..].starts_with('{');
        rest = &rest[at + 1..];
        if is_opening {
            let (tag, after) = rest.split_at(rest.find(['|', '{', '}']).unwrap_or(rest.len()));
            xml += &format!("<{tag}>");
            open.push(tag.split(' ').next().unwrap_or_default());
            rest = after.strip_prefix('|').unwrap_or(after);
        } else {
            xml.extend(open.pop().map(|name| format!("</{name}>")));
        }
    }
    xml += rest;
    xml.extend(open.into_iter().rev().chain([root]).map(|name| format!("</{name}>")));
    xml
}

fn package(parts: &[(&str, String)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: &str| {
        writer.start_file(name, SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored)).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    };
    let related: String = parts[1..].iter().map(|(kind, _)| format!("<R Type='{kind}' Target='{kind}'/>")).collect();
    add("_rels/.rels", "<Rs><R Type='officeDocument' Target='document'/></Rs>");
    add("_rels/document.rels", &format!("<Rs>{related}</Rs>"));
    parts.iter().for_each(|(kind, content)| add(kind, content));
    writer.finish().unwrap().into_inner()
}
