//! The fonts and colours that an RTF file numbers in its head.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::tree::{Group, Item};
use crate::colour::Rgb;
use crate::symbols::SymbolFont;
use crate::text::by_label;

pub struct Tables {
    fonts: HashMap<i32, (Option<&'static Encoding>, SymbolFont)>,
    colours: Vec<Option<Rgb>>,
    encoding: &'static Encoding,
}

impl Tables {
    pub fn new(file: &Group) -> Self {
        let encoding = file.number("ansicpg").and_then(code_page).unwrap_or(WINDOWS_1252);
        let mut tables = Self { fonts: HashMap::new(), colours: Vec::new(), encoding };
        for list in file.find("fonttbl").into_iter().flat_map(|table| table.groups().chain([table])) {
            let mut id = 0;
            for item in &list.0 {
                match item {
                    Item::Word("f", Some(number)) => id = *number,
                    Item::Word("fcharset", Some(set)) => {
                        tables.fonts.entry(id).or_default().0 = character_set(*set).and_then(code_page)
                    }
                    Item::Word("cpg", Some(page)) => tables.fonts.entry(id).or_default().0 = code_page(*page),
                    Item::Bytes(name) if name.len() > 1 => {
                        tables.fonts.entry(id).or_default().1 = SymbolFont::named(&String::from_utf8_lossy(name))
                    }
                    _ => {}
                }
            }
        }
        let mut colour = None::<Rgb>;
        for item in file.find("colortbl").iter().flat_map(|table| &table.0) {
            match item {
                Item::Word(name, Some(level)) => {
                    let channel = ["red", "green", "blue"].iter().position(|own| own == name);
                    channel.into_iter().for_each(|at| colour.get_or_insert(Rgb::BLACK).0[at] = *level as u8);
                }
                Item::Bytes(ends) => {
                    tables.colours.extend(ends.iter().filter(|&&byte| byte == b';').map(|_| colour.take()))
                }
                _ => {}
            }
        }
        tables
    }

    pub fn symbols(&self, font: i32) -> SymbolFont {
        self.fonts.get(&font).map(|own| own.1).unwrap_or_default()
    }

    pub fn decode(&self, bytes: &[u8], font: i32) -> String {
        match self.fonts.get(&font).copied().unwrap_or_default() {
            (encoding, SymbolFont::None) => {
                encoding.unwrap_or(self.encoding).decode_without_bom_handling(bytes).0.into_owned()
            }
            _ => bytes.iter().map(|&byte| char::from(byte)).collect(),
        }
    }

    /// None is the reader's own.
    pub fn colour(&self, number: i32) -> Option<Rgb> {
        self.colours.get(usize::try_from(number).ok()?).copied().flatten()
    }
}

/// Those of Latin-1 and "the default" leave it to the file's own code page.
fn character_set(number: i32) -> Option<i32> {
    let pages = [
        (77, 10000),
        (128, 932),
        (129, 949),
        (134, 936),
        (136, 950),
        (161, 1253),
        (162, 1254),
        (163, 1258),
        (177, 1255),
        (178, 1256),
        (186, 1257),
        (204, 1251),
        (222, 874),
        (238, 1250),
    ];
    pages.into_iter().find(|(set, _)| *set == number).map(|(_, page)| page)
}

fn code_page(number: i32) -> Option<&'static Encoding> {
    match number {
        10000 => by_label("macintosh"),
        65001 => by_label("utf-8"),
        _ => by_label(&format!("windows-{number}")).or(by_label(&format!("cp{number}"))),
    }
}
