//! Bytes as text. A byte that its encoding does not allow is an error, never a replacement character.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::{Error, ErrorKind};

#[derive(Debug)]
pub struct Decoded {
    /// With its line ends as they were, and no byte order mark.
    pub text: String,
    /// As the WHATWG Encoding Standard names it.
    pub encoding: &'static str,
    pub warnings: Vec<String>,
}

/// A byte order mark counts first, then `label`, then a guess.
pub fn decode_text(bytes: &[u8], label: Option<&str>) -> Result<Decoded, Error> {
    let mut warnings = Vec::new();
    let named = label.map(|label| {
        let advice = "give one such as utf-8, utf-16le, gb18030, big5, shift_jis or windows-1252";
        let unknown = || ErrorKind::Unsupported.because(format!("the `encoding` {label:?} is not known; {advice}"));
        by_label(label).ok_or_else(unknown)
    });
    let named = named.transpose()?;
    let (encoding, start) = if let Some((encoding, length)) = Encoding::for_bom(bytes) {
        // Browsers and editors drop the mark unseen, which would shift every offset for them.
        warnings
            .push(format!("The file's {length}-byte byte order mark is not part of the text; offsets start after it."));
        if named.is_some_and(|named| {
            (named == UTF_8) != (encoding == UTF_8) || named.is_ascii_compatible() && named != UTF_8
        }) {
            warnings.push(format!("The file's byte order mark says {}, so `encoding` was not used.", encoding.name()));
        }
        (encoding, length)
    } else if let Some(named) = named {
        (named, 0)
    } else {
        let guessed = guess(bytes);
        if guessed != UTF_8 {
            let name = guessed.name();
            warnings.push(format!("The file is not UTF-8, and was read as {name}, which is a guess."));
        }
        (guessed, 0)
    };

    let text = strictly(bytes, start, encoding)?;
    let is_stray = |c: &char| c.is_control() && !c.is_whitespace() && !matches!(c, '\x1A' | '\x1B');
    if text.contains('\0') || encoding != UTF_8 && text.chars().filter(is_stray).count() > 1 + text.len() / 200 {
        return Err(not_text());
    }
    let replaced = text.matches('\u{FFFD}').count();
    if replaced > 0 {
        warnings.push(format!("The file itself holds replacement characters (U+FFFD), {replaced} in all."));
    }
    Ok(Decoded { text, encoding: encoding.name(), warnings })
}

/// Also knows the names that Python and Windows use.
pub(crate) fn by_label(label: &str) -> Option<&'static Encoding> {
    let label = match label.trim().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" | "utf8sig" => "utf-8",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "cp936" => "gbk",
        "cp950" => "big5",
        "cp932" | "shiftjis" => "shift_jis",
        "cp949" | "euckr" => "euc-kr",
        "latin1" => "latin1",
        _ => label,
    };
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// As [`decode_text`], for a file that declares its encoding. An editor that saves one as UTF-8, or no longer so,
/// leaves the declaration as it was, and the bytes tell UTF-8 for certain.
pub(crate) fn decode_declared(bytes: &[u8], label: Option<&str>, declared: Option<&str>) -> Result<Decoded, Error> {
    let is_utf8 = !bytes.is_ascii() && std::str::from_utf8(bytes).is_ok() || Encoding::for_bom(bytes).is_some();
    let declared = declared.and_then(by_label).filter(|encoding| encoding.output_encoding() != UTF_8 && !is_utf8);
    decode_text(bytes, label.or(declared.map(Encoding::name)))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // The detector would say the same, far more slowly.
    if std::str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // As if more followed, so that a file cut within a character is found to be cut, not to be in another encoding.
    detector.feed(bytes, false);
    detector.guess(None, Utf8Detection::Allow)
}

fn strictly(bytes: &[u8], start: usize, encoding: &'static Encoding) -> Result<String, Error> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    let (result, read) = decoder.decode_to_string_without_replacement(&bytes[start..], &mut text, true);
    let DecoderResult::Malformed(length, after) = result else {
        text.shrink_to_fit();
        return Ok(text);
    };
    if encoding.is_ascii_compatible() && bytes.contains(&0) {
        return Err(not_text());
    }
    let at = (start + read).saturating_sub(usize::from(length + after)).min(bytes.len() - 1);
    let (name, line) = (encoding.name(), 1 + text.matches('\n').count());
    Err(ErrorKind::Unsupported.because(format!(
        "byte {at} (0x{:02X}), on line {line}, is not {name}: the file is cut, damaged or in another encoding",
        bytes[at]
    )))
}

fn not_text() -> Error {
    ErrorKind::Unsupported.because(
        "the file holds zero or control bytes, so it is not text, nor any format that is read; \
         for UTF-16 without a byte order mark, give the `encoding`",
    )
}
