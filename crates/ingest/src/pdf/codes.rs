//! What a font's codes stand for, where it has no table to Unicode.

use std::collections::HashMap;

use encoding_rs::{MACINTOSH, WINDOWS_1252};
use hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use pdf_core_14_font_afms as afms;
use ttf_parser::{Face, cff};

use super::streams::Unpacker;
use crate::symbols::SymbolFont;

/// Common glyphs of TeX's fonts that the Adobe Glyph List lacks.
const TEX_NAMES: [(&str, &str); 10] = [
    ("angbracketleft", "⟨"),
    ("angbracketright", "⟩"),
    ("bardbl", "‖"),
    ("epsilon1", "ϵ"),
    ("greatermuch", "≫"),
    ("latticetop", "⊤"),
    ("lessmuch", "≪"),
    ("lscript", "ℓ"),
    ("negationslash", "\u{338}"),
    ("prime", "′"),
];

/// The text of each code of a one-byte font.
pub fn simple(font: &Dict, name: String, unpacker: &mut Unpacker) -> impl Fn(u8) -> Option<String> + use<> {
    let encoding = font.get::<Dict>("Encoding").unwrap_or_else(Dict::empty);
    let base = font.get::<Name>("Encoding").or_else(|| encoding.get("BaseEncoding"));
    let base = base.map(|base| base.as_str().to_owned());
    let mut names = if base.is_none() { built_in(font, unpacker) } else { HashMap::new() };
    let mut code = 0;
    for item in encoding.get::<Array>("Differences").iter().flat_map(Array::iter::<Object>) {
        match item {
            Object::Number(number) => code = number.as_i64(),
            Object::Name(name) => {
                names.insert(code, name.as_str().to_owned());
                code = code.saturating_add(1);
            }
            _ => {}
        }
    }
    let is_true_type = font.get::<Name>("Subtype").is_some_and(|kind| kind.as_str() == "TrueType");
    let unnamed = move |code: u8, name: &str| {
        let decoded = |encoding: &'static encoding_rs::Encoding| encoding.decode(&[code]).0.chars().next();
        match base.as_deref() {
            _ if code == b' ' => Some(' '),
            _ if name.contains("Dingbats") => pdf_encoding::ZDINGBAT.get(code),
            // `font` reads these by the font's name.
            _ if name.contains("dings") => char::from_u32(0xF000 + u32::from(code))
                .filter(|_| code > b' ' && SymbolFont::named(name) != SymbolFont::None),
            _ if name.starts_with("Symbol") => pdf_encoding::SYMBOL.get(code),
            Some("MacRomanEncoding") => decoded(MACINTOSH),
            Some("MacExpertEncoding") => pdf_encoding::MACEXPERT.get(code),
            // PDF draws a bullet for the codes that Windows leaves unused, and a hyphen for the soft one.
            Some("WinAnsiEncoding") if code == 0x7F => Some('•'),
            Some("WinAnsiEncoding") if code == 0xAD => Some('-'),
            Some("WinAnsiEncoding") => decoded(WINDOWS_1252),
            _ if is_true_type || code.is_ascii() && !b"'`".contains(&code) => decoded(WINDOWS_1252),
            _ => pdf_encoding::STANDARD.get(code),
        }
    };
    move |code: u8| match names.get(&code.into()) {
        Some(glyph) if name.contains("Dingbats") => {
            let line = afms::ZAPF_DINGBATS.lines().find(|line| line.split(' ').nth(7) == Some(glyph));
            let listed = line.and_then(|line| pdf_encoding::ZDINGBAT.get(line.split(' ').nth(1)?.parse().ok()?));
            of_glyph_name(glyph).or(listed.map(String::from))
        }
        // TeX's bitmap fonts name each glyph after its code.
        Some(name) if *name != format!("a{code}") => of_glyph_name(name),
        _ => unnamed(code, &name).map(String::from),
    }
}

/// The glyph names in the encoding of the embedded font program.
fn built_in(font: &Dict, unpacker: &mut Unpacker) -> HashMap<i64, String> {
    let descriptor = font.get::<Dict>("FontDescriptor").unwrap_or_else(Dict::empty);
    if let Some(program) = descriptor.get::<Stream>("FontFile3") {
        let program = unpacker.unpack(&program);
        let Some(table) = cff::Table::parse(&program) else { return HashMap::new() };
        let name = |code: u8| Some((code.into(), table.glyph_name(table.glyph_index(code)?)?.to_owned()));
        return (0..=255).filter_map(name).collect();
    }
    let program = descriptor.get::<Stream>("FontFile").map(|program| unpacker.unpack(&program)).unwrap_or_default();
    let clear_end = program.windows(5).position(|window| window == b"eexec").unwrap_or(0);
    let entry = |entry: &str| {
        let (code, rest) = entry.split_once('/')?;
        Some((code.trim().parse().ok()?, rest.split_whitespace().next()?.to_owned()))
    };
    String::from_utf8_lossy(&program[..clear_end]).split("dup ").filter_map(entry).collect()
}

/// By the Adobe Glyph List's rules: `A`, `f_i`, `one.oldstyle`, `uni4E2D`, `u1F600`.
fn of_glyph_name(name: &str) -> Option<String> {
    let hex = |digits: &[u8]| char::from_u32(u32::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?);
    let part = |part: &str| {
        let in_tex = || TEX_NAMES.iter().find(|(name, _)| *name == part).map(|(_, text)| *text);
        let listed = pdf_encoding::glyphname_to_unicode(part).or_else(in_tex).map(String::from);
        listed.or_else(|| match part.as_bytes() {
            [b'u', b'n', b'i', digits @ ..] => digits.chunks(4).map(hex).collect(),
            [b'u', digits @ ..] if digits.len() >= 4 => hex(digits).map(String::from),
            // TeX's large operators and brackets are plain names with a size.
            _ => {
                let sizes = ["display", "text", "big", "Big", "bigg", "Bigg"];
                pdf_encoding::glyphname_to_unicode(sizes.iter().find_map(|size| part.strip_suffix(size))?)
                    .map(String::from)
            }
        })
    };
    name.split('.').next()?.split('_').map(part).collect()
}

/// The character of each CID, from the embedded TrueType font's own table.
pub fn of_true_type(font: &Dict, unpacker: &mut Unpacker) -> Option<HashMap<u32, char>> {
    let program = unpacker.unpack(&font.get::<Dict>("FontDescriptor")?.get("FontFile2")?);
    let mut by_glyph = HashMap::new();
    for table in Face::parse(&program, 0).ok()?.tables().cmap?.subtables.into_iter().filter(|table| table.is_unicode())
    {
        table.codepoints(|point| {
            if let (Some(glyph), Some(c)) = (table.glyph_index(point), char::from_u32(point)) {
                // A radical shares its glyph with the ideograph, which is what was typed.
                let known = by_glyph.entry(u32::from(glyph.0)).or_insert(c);
                if ('\u{2E80}'..='\u{2FDF}').contains(known) {
                    *known = c;
                }
            }
        });
    }
    let Some(glyphs) = font.get::<Stream>("CIDToGIDMap").map(|map| unpacker.unpack(&map)) else {
        return Some(by_glyph);
    };
    let glyphs = glyphs.as_chunks().0.iter().map(|&pair| u32::from(u16::from_be_bytes(pair)));
    Some((0..).zip(glyphs).filter_map(|(cid, glyph)| Some((cid, *by_glyph.get(&glyph)?))).collect())
}

/// Widths in thousandths of an em, for the standard fonts, whose widths a file may leave out.
pub fn standard_widths(name: &str) -> HashMap<String, f32> {
    let metrics = match (name.contains("Bold"), name.contains("Italic")) {
        _ if name.contains("Courier") => afms::COURIER,
        _ if name.contains("Symbol") => afms::SYMBOL,
        (false, _) if !name.contains("Times") => afms::HELVETICA,
        (true, _) if !name.contains("Times") => afms::HELVETICA_BOLD,
        (false, false) => afms::TIMES_ROMAN,
        (false, true) => afms::TIMES_ITALIC,
        (true, false) => afms::TIMES_BOLD,
        (true, true) => afms::TIMES_BOLD_ITALIC,
    };
    let entry = |line: &str| match line.split(' ').take(8).collect::<Vec<_>>()[..] {
        ["C", _, _, "WX", width, _, "N", name] => Some((of_glyph_name(name)?, width.parse().ok()?)),
        _ => None,
    };
    metrics.lines().filter_map(entry).collect()
}
