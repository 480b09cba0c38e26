//! A file's bytes as a document's text. Only UTF-8 is read; all else is refused by name.

use crate::problem::{Code, Problem};

const OTHER_FORMATS: [(&[u8], &str); 9] = [
    (b"%PDF-", "a PDF"),
    (b"PK\x03\x04", "a DOCX or another ZIP archive"),
    (b"\xD0\xCF\x11\xE0", "a legacy Office file"),
    (b"{\\rtf", "RTF"),
    (b"\x89PNG", "an image"),
    (b"\xFF\xD8\xFF", "an image"),
    (b"\x1F\x8B", "a gzip archive"),
    (b"\xFF\xFE", "UTF-16"),
    (b"\xFE\xFF", "UTF-16"),
];

/// The text, and warnings about how it differs from the bytes.
pub fn decode(bytes: &[u8]) -> Result<(String, Vec<String>), Problem> {
    let refuse = |cause: String| Problem::new(Code::UnsupportedDocument, format!("{cause}; save it as UTF-8 text"));
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        return Err(refuse(format!("the file is {format}")));
    }
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to();
        let line = 1 + bytes[..at].iter().filter(|&&byte| byte == b'\n').count();
        refuse(format!("the file is not UTF-8: byte {at} (0x{:02X}), on line {line}, is invalid", bytes[at]))
    })?;
    if let Some(at) = text.find('\0') {
        return Err(refuse(format!("byte {at} of the file is zero, so it is UTF-16 or not text")));
    }
    // Browsers and editors drop the mark unseen, which would shift every offset for them.
    Ok(match text.strip_prefix('\u{FEFF}') {
        Some(text) => (
            text.to_owned(),
            vec!["The file's 3-byte byte order mark is not part of the text; offsets start after it.".into()],
        ),
        None => (text.to_owned(), Vec::new()),
    })
}
