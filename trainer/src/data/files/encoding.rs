//! Bytes as text with Unix line ends, from the encodings that editors and spreadsheets save.

use std::path::Path;

use anyhow::{anyhow, ensure};

/// Bytes 0x80 to 0x9F of Windows-1252; its others are Unicode's first code points.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8D}Ž\u{8F}\u{90}‘’“”•–—˜™š›œ\u{9D}žŸ";

pub fn decode(bytes: Vec<u8>, file: &Path) -> anyhow::Result<String> {
    let mut text = match bytes.as_slice() {
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).or_else(|error| {
            let (bytes, at) = (error.as_bytes(), error.utf8_error().valid_up_to());
            let line = 1 + bytes[..at].iter().filter(|&&byte| byte == b'\n').count();
            let cause = format!("byte 0x{:02X} on line {line} is not UTF-8", bytes[at]);
            ensure!(is_western(bytes), "{cause}; save the file as UTF-8");
            eprintln!("warning: {}: {cause}, so the file is read as Windows-1252", file.display());
            let special = |byte: u8| WINDOWS_1252.chars().nth(byte.checked_sub(0x80)?.into());
            Ok(bytes.iter().map(|&byte| special(byte).unwrap_or(byte.into())).collect())
        })?,
    };
    ensure!(!text.contains('\0'), "it holds zero bytes, so it is not UTF-8 or UTF-16 text");
    // JSON escapes the line ends of its strings, so no published offset moves.
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text.drain(..text.len() - text.trim_start_matches('\u{FEFF}').len());
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> anyhow::Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| anyhow!("it starts as UTF-16, but is not; save it as UTF-8"))
}

/// Western text has its accents one or two at a time; other scripts, and damaged UTF-8, have runs.
fn is_western(bytes: &[u8]) -> bool {
    let runs = || bytes.split(u8::is_ascii).filter(|run| !run.is_empty());
    runs().all(|run| run.len() < 4 && std::str::from_utf8(run).is_err())
        && runs().filter(|run| run.len() == 1).count() * 2 >= runs().count()
}
