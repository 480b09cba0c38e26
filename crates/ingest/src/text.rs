//! Bytes as text. A byte that its encoding does not allow is an error, never a replacement character.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, GB18030, GBK, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, ErrorKind};

/// A guess looks at this much, from the first line that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;
/// Fewer accents than this tell no Latin alphabet from another.
const FEW_ACCENTS: usize = 16;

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

/// What a byte order mark or the zero bytes of UTF-16 say.
pub(crate) fn marked_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Some(encoding);
    }
    let sample = &bytes[..bytes.len().min(SAMPLE_BYTES)];
    let zeros = sample.iter().filter(|&&byte| byte == 0).count();
    // Pairs of ASCII letters pass for Chinese, so a stray zero in UTF-8 must not count.
    if zeros == 0 || zeros * 8 < sample.len() && sample.utf8_chunks().nth(1).is_none() {
        return None;
    }
    let score = |unit: fn([u8; 2]) -> u16| -> i64 {
        let weight = |pair: &[u8; 2]| match unit(*pair) {
            0x0A | 0x0D | 0x20 => 4,
            0x09 | 0x21..=0x7E => 2,
            0xA0..=0x6FF | 0x2010..=0x20BF | 0x3000..=0x30FF | 0x4E00..=0x9FFF | 0xAC00..=0xD7A3 | 0xFF00..=0xFFEF => 1,
            _ => -1,
        };
        sample.as_chunks().0.iter().map(weight).sum()
    };
    let (little, big) = (score(u16::from_le_bytes), score(u16::from_be_bytes));
    (little.max(big) * 3 >= sample.len() as i64).then_some(if little >= big { UTF_16LE } else { UTF_16BE })
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    if let Some(encoding) = marked_encoding(bytes) {
        return encoding;
    }
    if std::str::from_utf8(bytes).is_ok() || is_damaged_utf8(bytes) {
        return UTF_8;
    }
    let runs = || bytes.split(u8::is_ascii).filter(|run| !run.is_empty()).map(<[u8]>::len);
    let (accents, lone) = (runs().sum::<usize>(), runs().filter(|&length| length == 1).count());
    if accents < FEW_ACCENTS
        && runs().all(|length| length < 4)
        && lone * 2 >= runs().count()
        && accents * 2 < bytes.len()
    {
        return WINDOWS_1252;
    }

    let detect = |lines: &[&[u8]]| {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        lines.iter().for_each(|line| _ = detector.feed(&line[..line.len().min(SAMPLE_BYTES)], false));
        // GBK is a subset, and shares its decoder.
        Some(detector.guess(None, Utf8Detection::Deny)).filter(|&encoding| encoding != GBK).unwrap_or(GB18030)
    };
    let mut taken = 0;
    let lines = bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_ascii());
    let lines: Vec<_> = lines.take_while(|line| (taken < SAMPLE_BYTES, taken += line.len()).0).collect();
    let whole = detect(&lines);
    // One bad byte rules the true encoding out for the whole, which would then pass as nonsense in another.
    let parts: Vec<_> = lines.chunks(lines.len().div_ceil(4)).map(detect).collect();
    let has_most = |encoding| parts.iter().filter(|&&part| part == encoding).count() * 2 > parts.len();
    let is_ruled_out = |encoding: &'static Encoding| strictly(bytes, 0, encoding).is_err();
    parts.iter().copied().find(|&part| !part.is_single_byte() && has_most(part) && is_ruled_out(part)).unwrap_or(whole)
}

/// Other encodings spell UTF-8 only by chance, and then far less often than not.
fn is_damaged_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= bad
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
    ErrorKind::Unsupported.because("the file holds zero or control bytes, so it is not text; nor is it PDF or DOCX")
}
