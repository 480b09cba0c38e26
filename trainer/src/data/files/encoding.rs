//! Bytes as text with Unix line ends, from the encodings that editors and spreadsheets save.

use std::path::Path;

use ear_ingest::{Decoded, decode_text};

pub fn decode(bytes: &[u8], file: &Path) -> anyhow::Result<String> {
    let Decoded { mut text, encoding, .. } = decode_text(bytes, None)?;
    if !encoding.starts_with("UTF-") {
        eprintln!("warning: {}: it is not UTF-8, and was read as {encoding}, which is a guess", file.display());
    }
    text.drain(..text.len() - text.trim_start_matches('\u{FEFF}').len());
    // JSON escapes the line ends of its strings, so no published offset moves.
    Ok(with_unix_line_ends(text))
}

pub fn with_unix_line_ends(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}
