//! A file's format, told by its content.

use crate::{Error, ErrorKind, Format, text};

const IMAGE: &str = "an image; run OCR on it, and send the text";
const ARCHIVE: &str = "a compressed archive; unpack it";
const REFUSED: [(&[u8], &str); 13] = [
    (b"\xD0\xCF\x11\xE0", "a legacy Office file (.doc), or one with a password; save it as DOCX without one"),
    (b"{\\rtf", "RTF; save it as DOCX"),
    (b"\x89PNG", IMAGE),
    (b"\xFF\xD8\xFF", IMAGE),
    (b"GIF87a", IMAGE),
    (b"GIF89a", IMAGE),
    (b"II*\0", IMAGE),
    (b"MM\0*", IMAGE),
    (b"\x1F\x8B", ARCHIVE),
    (b"7z\xBC\xAF", ARCHIVE),
    (b"Rar!\x1A", ARCHIVE),
    (b"\xFF\xFE\0\0", "UTF-32; save it as UTF-8"),
    (b"\0\0\xFE\xFF", "UTF-32; save it as UTF-8"),
];
const PAGE_TAGS: [&str; 6] = ["<!doctype html", "<html", "<head>", "<body>", "<body ", "<meta "];
const FRAGMENT_TAGS: [&str; 12] =
    ["p", "div", "table", "h1", "h2", "h3", "ul", "ol", "section", "article", "span", "title"];

pub fn format(bytes: &[u8]) -> Result<Format, Error> {
    let is_image = matches!(bytes.get(8..12), Some(b"WEBP" | b"heic" | b"avif")) && bytes[..8].contains(&0)
        || bytes.starts_with(b"BM") && bytes.get(6..10) == Some(&[0; 4]);
    let refused = REFUSED.iter().find(|(signature, _)| bytes.starts_with(signature)).map(|(_, what)| *what);
    if let Some(what) = refused.or(is_image.then_some(IMAGE)) {
        return Err(ErrorKind::Unsupported.because(format!("the file is {what}")));
    }
    Ok(if bytes.starts_with(b"PK\x03\x04") {
        Format::Docx
    } else if is_pdf(bytes) {
        Format::Pdf
    } else if is_html(bytes) {
        Format::Html
    } else {
        Format::Text
    })
}

/// Readers allow junk before the header, but a text may also speak of one.
fn is_pdf(bytes: &[u8]) -> bool {
    let find = |part: &[u8], mark: &[u8]| part.windows(mark.len()).position(|window| window == mark);
    let header = find(&bytes[..bytes.len().min(1024)], b"%PDF-");
    header.is_some_and(|at| bytes[..at].trim_ascii().is_empty() || find(bytes, b"endobj").is_some())
}

fn is_html(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(16 << 10)];
    let head = text::marked_encoding(head).unwrap_or(encoding_rs::WINDOWS_1252).decode(head).0.to_ascii_lowercase();
    let mut rest = head.trim_start();
    while let Some(end) = [("<!--", "-->"), ("<?", ">")].iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest.split_once(end.1).map_or("", |(_, after)| after.trim_start());
    }
    let Some(tag) = rest.strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\r', '\n']).next()) else {
        return false;
    };
    // Markdown may open with a tag too, and show a page in a block of code.
    let is_markdown = rest.lines().any(|line| ["# ", "## ", "```"].iter().any(|mark| line.starts_with(mark)));
    let last = bytes.iter().rfind(|byte| **byte != 0 && !byte.is_ascii_whitespace());
    let is_wrapped = rest[..rest.floor_char_boundary(1024)].contains("<html");
    PAGE_TAGS.iter().any(|start| rest.starts_with(start))
        || !is_markdown && (is_wrapped || FRAGMENT_TAGS.contains(&tag) && last == Some(&b'>'))
}
