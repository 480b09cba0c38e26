//! A font as far as text needs it: each code's characters and width.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ops::RangeInclusive;

use hayro_cmap::{BfString, CMap, CMapName, CidFamily, WritingMode, load_embedded};
use hayro_syntax::object::{self, Array, Dict, Name, Object, Stream};
use rustc_hash::FxHashMap;

use super::codes;
use super::streams::Unpacker;
use crate::page::GlyphText;
use crate::symbols::SymbolFont;

/// Stands for a glyph whose character is not known. Left out, it would join its neighbours.
pub const UNKNOWN: &str = "\u{FFFD}";

#[derive(Clone)]
pub struct Character {
    pub text: GlyphText,
    /// In ems.
    pub width: f32,
    /// Whether word spacing applies to it.
    pub is_word_gap: bool,
}

pub enum Font {
    Simple(Box<Simple>),
    Composite(Box<Composite>),
}

/// A font of one byte a code. Most use few of their codes, so each is looked up when it is first drawn.
pub struct Simple {
    seen: [OnceCell<Character>; 256],
    look_up: Box<dyn Fn(u8) -> Character>,
    /// Whether its glyphs are an em high. A Type 3 font may draw them at any scale.
    has_true_size: bool,
}

/// A font of several bytes a code, as Chinese needs. A code leads to a CID, which numbers a glyph.
pub struct Composite {
    encoding: CMap,
    to_unicode: Option<CMap>,
    /// From CIDs to Unicode, for Adobe's public collections.
    collection: Option<CMap>,
    embedded: HashMap<u32, char>,
    widths: Vec<(RangeInclusive<u32>, f32)>,
    default_width: f32,
    symbols: SymbolFont,
    seen: RefCell<Seen>,
}

/// By a code's first two bytes, its character and its length.
type Seen = FxHashMap<(u8, Option<u8>), (Character, usize)>;

impl Font {
    pub fn new(font: &Dict, unpacker: &mut Unpacker) -> Self {
        let to_unicode =
            font.get::<Stream>("ToUnicode").and_then(|map| CMap::parse(&unpacker.unpack(&map), load_embedded));
        match font.get::<Array>("DescendantFonts").and_then(|fonts| fonts.iter::<Dict>().next()) {
            Some(inner) => Self::Composite(Box::new(Composite::new(font, &inner, to_unicode, unpacker))),
            None => Self::Simple(Box::new(Simple::new(font, to_unicode, unpacker))),
        }
    }

    pub fn is_vertical(&self) -> bool {
        matches!(self, Self::Composite(font) if font.encoding.metadata().writing_mode == Some(WritingMode::Vertical))
    }

    pub fn has_true_size(&self) -> bool {
        !matches!(self, Self::Simple(font) if !font.has_true_size)
    }

    /// Gives `show` each character that `bytes` spell.
    pub fn for_each(&self, mut bytes: &[u8], mut show: impl FnMut(&Character)) {
        match self {
            Self::Simple(font) => {
                for &code in bytes {
                    show(font.seen[usize::from(code)].get_or_init(|| (font.look_up)(code)));
                }
            }
            Self::Composite(font) => {
                let mut seen = font.seen.borrow_mut();
                while !bytes.is_empty() {
                    // Two bytes tell a code of one or two, so each such pair is looked up once.
                    let key = (bytes[0], bytes.get(1).copied());
                    let (character, length) = seen.entry(key).or_insert_with(|| font.first(bytes));
                    show(character);
                    bytes = &bytes[*length..];
                    if *length > 2 {
                        seen.remove(&key);
                    }
                }
            }
        }
    }
}

impl Simple {
    fn new(font: &Dict, to_unicode: Option<CMap>, unpacker: &mut Unpacker) -> Self {
        let name = &name_of(font);
        let (first, widths) = (font.get::<usize>("FirstChar").unwrap_or(0), font.get::<Vec<f32>>("Widths"));
        let standard = if widths.is_none() { codes::standard_widths(name) } else { HashMap::new() };
        let unit = font.get::<[f32; 6]>("FontMatrix").map_or(0.001, |matrix| matrix[0]);
        let missing = font.get::<Dict>("FontDescriptor").and_then(|descriptor| descriptor.get("MissingWidth"));
        let (symbols, text_of) = (symbols_of(name), codes::simple(font, name.clone(), unpacker));
        let look_up = Box::new(move |code: u8| {
            let (code, encoded) = (usize::from(code), text_of(code));
            let width = match &widths {
                Some(widths) => {
                    code.checked_sub(first).and_then(|at| widths.get(at).copied()).or(missing).unwrap_or(0.0)
                }
                None => encoded.as_ref().and_then(|text| standard.get(text).copied()).unwrap_or(500.0),
            };
            let text = looked_up(to_unicode.as_ref(), code as u32)
                .or_else(|| cleaned(&encoded?))
                .map(|text| in_font(text, symbols));
            Character { text: text.as_deref().unwrap_or(UNKNOWN).into(), width: width * unit, is_word_gap: code == 32 }
        });
        Self { seen: [const { OnceCell::new() }; 256], look_up, has_true_size: !font.contains_key("FontMatrix") }
    }
}

impl Composite {
    fn new(font: &Dict, inner: &Dict, to_unicode: Option<CMap>, unpacker: &mut Unpacker) -> Self {
        let predefined = |name| CMap::parse(load_embedded(name)?, load_embedded);
        let name = font.get::<Name>("Encoding");
        let encoding = match name.as_deref() {
            Some(b"Identity-H") => Some(CMap::identity_h()),
            Some(b"Identity-V") => Some(CMap::identity_v()),
            Some(name) => predefined(CMapName::from_bytes(name)),
            None => font.get::<Stream>("Encoding").and_then(|map| CMap::parse(&unpacker.unpack(&map), load_embedded)),
        };
        unpacker.met_damage |= encoding.is_none() && to_unicode.is_none();
        let ordering = inner.get::<Dict>("CIDSystemInfo").and_then(|info| info.get::<object::String>("Ordering"));
        let stated = ordering.and_then(|ordering| CidFamily::from_registry_ordering(b"Adobe", &ordering).ucs2_cmap());
        let implied =
            encoding.as_ref().and_then(|map| map.metadata().character_collection.as_ref()?.family.ucs2_cmap());
        let collection = implied.or(stated);
        let is_unmapped = to_unicode.is_none() && collection.is_none();

        let (mut widths, mut numbers) = (Vec::new(), Vec::new());
        for item in inner.get::<Array>("W").iter().flat_map(Array::iter::<Object>) {
            match (item, numbers.as_slice()) {
                (Object::Array(list), &[first]) => {
                    widths.extend((first..=u32::MAX).zip(list.iter::<f32>()).map(|(cid, width)| (cid..=cid, width)));
                }
                (Object::Number(width), &[first, last]) => widths.push((first..=last, width.as_f32())),
                (item, _) => {
                    numbers.extend(item.into_number().map(|number| number.as_i64() as u32));
                    continue;
                }
            }
            numbers.clear();
        }
        Self {
            encoding: encoding.unwrap_or_else(CMap::identity_h),
            to_unicode,
            collection: collection.and_then(predefined),
            embedded: is_unmapped.then(|| codes::of_true_type(inner, unpacker)).flatten().unwrap_or_default(),
            widths,
            default_width: inner.get("DW").unwrap_or(1000.0),
            symbols: symbols_of(&name_of(font)),
            seen: RefCell::default(),
        }
    }

    /// With the length of its code.
    fn first(&self, bytes: &[u8]) -> (Character, usize) {
        let code = |length: usize| bytes[..length].iter().fold(0, |code, &byte| code << 8 | u32::from(byte));
        let cid = |length: usize| Some((length, self.encoding.lookup_cid_code(code(length), length as u8)?));
        let (length, cid) = (1..=bytes.len().min(4)).find_map(cid).unwrap_or((bytes.len().min(2), 0));
        let code = code(length);
        let text = looked_up(self.to_unicode.as_ref(), code)
            .or_else(|| looked_up(self.collection.as_ref(), cid))
            .or_else(|| cleaned(&self.embedded.get(&cid)?.to_string()))
            .map(|text| in_font(text, self.symbols));
        let width =
            self.widths.iter().find(|(cids, _)| cids.contains(&cid)).map_or(self.default_width, |entry| entry.1);
        let is_word_gap = length == 1 && code == 32;
        (Character { text: text.as_deref().unwrap_or(UNKNOWN).into(), width: width / 1000.0, is_word_gap }, length)
    }
}

/// Without the tag of a subset.
fn name_of(font: &Dict) -> String {
    font.get::<Name>("BaseFont").and_then(|name| Some(name.as_str().rsplit('+').next()?.to_owned())).unwrap_or_default()
}

/// LibreOffice draws the letters of Symbol in a font of its own, and says that they are the Latin ones.
fn symbols_of(name: &str) -> SymbolFont {
    SymbolFont::named(name.strip_prefix("Open").filter(|rest| *rest == "Symbol").unwrap_or(name))
}

/// A symbol font's table to Unicode may give its own codes back: as they are, or in the private range.
fn in_font(text: String, font: SymbolFont) -> String {
    let is_code = |c: char| {
        ('\u{F020}'..='\u{F0FF}').contains(&c)
            || c.is_ascii_alphabetic()
            || c == '´'
            || c < '\u{100}' && font != SymbolFont::Symbol
    };
    text.chars().map(|c| if is_code(c) { font.shown(c) } else { c }).collect()
}

/// A text of the file's own, such as a field's value.
pub fn text_of(object: Object) -> Option<String> {
    let bytes = object.into_string()?;
    // PDF's own encoding is Latin-1, but for these.
    let upper = |byte: u8| "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{FFFD}€".chars().nth(byte.checked_sub(0x80)?.into());
    Some(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.replace('\0', ""),
        None => bytes.iter().filter(|&&byte| byte != 0).map(|&byte| upper(byte).unwrap_or(byte.into())).collect(),
    })
}

pub fn string(owner: &Dict, key: &str) -> Option<String> {
    text_of(owner.get(key)?)
}

fn looked_up(map: Option<&CMap>, code: u32) -> Option<String> {
    match map?.lookup_bf_string(code)? {
        BfString::Char(c) => cleaned(c.encode_utf8(&mut [0; 4])),
        BfString::String(text) => cleaned(&text),
    }
}

/// With ligatures as their letters. None if it is no text.
pub fn cleaned(text: &str) -> Option<String> {
    let clean = |c: char| match c {
        '\u{FB00}'..='\u{FB06}' => Some(["ff", "fi", "fl", "ffi", "ffl", "st", "st"][c as usize - 0xFB00].into()),
        // A soft hyphen that is drawn is a hyphen.
        '\u{AD}' => Some("-".into()),
        // Word's bullets, in the fonts Symbol and Wingdings.
        '\u{F0B7}' | '\u{F0A7}' => Some("•".into()),
        '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}' => Some(String::new()),
        _ if c.is_whitespace() => Some(" ".into()),
        _ => (!c.is_control() && c < '\u{FFFD}' || c > '\u{FFFF}').then(|| c.to_string()),
    };
    text.chars().map(clean).collect()
}
