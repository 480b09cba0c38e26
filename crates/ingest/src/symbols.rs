//! Fonts that draw symbols in the places of letters, so that 50 μg is stored as "50 mg".

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolFont {
    #[default]
    None,
    Symbol,
    Wingdings,
    Wingdings2,
    Dingbats,
    OtherPictures,
}

impl SymbolFont {
    pub fn named(name: &str) -> Self {
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
        match name.trim_end_matches("regular") {
            "symbol" | "symbolmt" => Self::Symbol,
            "wingdings" => Self::Wingdings,
            "wingdings2" => Self::Wingdings2,
            "wingdings3" | "webdings" => Self::OtherPictures,
            name if name.ends_with("dingbats") => Self::Dingbats,
            _ => Self::None,
        }
    }

    /// What is drawn for `c`, which may be in the private range that Windows gives such fonts. U+FFFD if that is not known.
    pub fn shown(self, c: char) -> char {
        let code = match u32::from(c) {
            code @ (0x21..=0x9F | 0xA1..=0xFF | 0xF020..=0xF0FF) if self != Self::None => code as u8,
            _ => return c,
        };
        let known = match (self, code) {
            (_, b' ') => Some(' '),
            (Self::Symbol, b'm') => Some('μ'),
            (Self::Symbol, b'D') => Some('Δ'),
            (Self::Symbol, b'W') => Some('Ω'),
            (Self::Symbol, 0xD2 | 0xE2) => Some('®'),
            (Self::Symbol, 0xD3 | 0xE3) => Some('©'),
            (Self::Symbol, 0xD4 | 0xE4) => Some('™'),
            (Self::Symbol, _) => pdf_encoding::SYMBOL.get(code),
            (Self::Dingbats, _) => pdf_encoding::ZDINGBAT.get(code),
            (Self::Wingdings, 0x6F..=0x72 | 0xA8) | (Self::Wingdings2, 0x2A | 0xA3) => Some('☐'),
            (Self::Wingdings, 0xFE) | (Self::Wingdings2, 0x52) => Some('☑'),
            (Self::Wingdings, 0x78 | 0xFD) | (Self::Wingdings2, 0x51 | 0x53 | 0x54) => Some('☒'),
            (Self::Wingdings, 0xFC) | (Self::Wingdings2, 0x50) => Some('✓'),
            (Self::Wingdings, 0xFB) | (Self::Wingdings2, 0x4F) => Some('✗'),
            (Self::Wingdings, 0x6C | 0x6E | 0x73..=0x77 | 0x9E..=0xA0 | 0xA7 | 0xB2 | 0xD8) => Some('•'),
            (Self::Wingdings, 0x6D | 0xA1) => Some('○'),
            (Self::Wingdings, 0xA4) => Some('◉'),
            (Self::Wingdings, 0xDF | 0xE7 | 0xEF) => Some('←'),
            (Self::Wingdings, 0xE0 | 0xE8 | 0xF0) => Some('→'),
            (Self::Wingdings, 0x28) => Some('☎'),
            (Self::Wingdings, 0x2A) => Some('✉'),
            (Self::Wingdings, 0x4A) => Some('☺'),
            (Self::Wingdings, 0x4C) => Some('☹'),
            _ => None,
        };
        known.unwrap_or('\u{FFFD}')
    }
}

pub fn check_box(is_ticked: bool) -> &'static str {
    if is_ticked { "☑" } else { "☐" }
}
