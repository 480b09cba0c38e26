//! HTML as the text that a browser shows.

use encoding_rs::{Encoding, UTF_8};
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use crate::expansion::ExpansionBudget;
use crate::{Decoded, Error, Extracted, Options, decode_text, numerals, table, text};

const UNSHOWN: [&str; 7] = ["script", "style", "template", "noscript", "iframe", "noembed", "ix:header"];
const BLOCKS: &str = "address article aside blockquote body caption center dd details dialog div dl dt fieldset \
                      figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre \
                      section summary textarea title ul";
/// HTML's own limit on `colspan`.
const WIDEST_CELL: usize = 1000;

pub fn read(bytes: &[u8], options: &Options) -> Result<Extracted, Error> {
    let Decoded { text: mut source, encoding, mut warnings } = decode(bytes, options)?;
    // XHTML may close these in place, where HTML would take all that follows for their content.
    for name in ["script", "style", "title", "textarea", "iframe"] {
        source = with_end_tags(&source, name);
    }
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut page, mut unshown) =
        (HtmlText { expansion: ExpansionBudget::new(options.limits), ..HtmlText::default() }, None);
    for Ok(token) in Tokenizer::new_with_emitter(source.as_str(), emitter) {
        let name_of = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        match (token, &mut unshown) {
            (Token::StartTag(tag), None) if UNSHOWN.contains(&&*name_of(&tag.name)) => {
                unshown = Some((name_of(&tag.name), 1));
            }
            (Token::StartTag(tag), None) => page.open(&name_of(&tag.name), &tag),
            (Token::EndTag(tag), None) => page.close(&name_of(&tag.name)),
            (Token::String(text), None) => page.write(&String::from_utf8_lossy(&text)),
            (Token::StartTag(tag), Some((name, depth))) if *name == name_of(&tag.name) => *depth += 1,
            (Token::EndTag(tag), Some((name, depth))) if *name == name_of(&tag.name) => *depth -= 1,
            _ => {}
        }
        unshown.take_if(|(_, depth)| *depth == 0);
        page.expansion.check()?;
    }
    if let Some((name, _)) = unshown {
        warnings.push(format!("The file ends inside <{name}>, so it may be cut."));
    }
    while !page.tables.is_empty() {
        page.close("table");
        page.expansion.check()?;
    }
    let text = page.text.trim().to_owned();
    if text.contains('\u{FFFD}') && !source.contains('\u{FFFD}') {
        warnings.push("A character reference that names no character is shown as U+FFFD.".into());
    }
    Ok(Extracted { text, encoding: Some(encoding.into()), warnings, ..Extracted::default() })
}

fn decode(bytes: &[u8], options: &Options) -> Result<Decoded, Error> {
    let is_open = options.encoding.is_none() && text::marked_encoding(bytes).is_none();
    let Some(declared) = declared_encoding(bytes).filter(|_| is_open) else {
        return decode_text(bytes, options.encoding.as_deref());
    };
    // An editor that saves a page in another encoding leaves its declaration as it was.
    let is_utf8 = !bytes.is_ascii() && std::str::from_utf8(bytes).is_ok();
    match decode_text(bytes, Some(declared.name())) {
        Ok(decoded) if !is_utf8 || declared == UTF_8 => Ok(decoded),
        as_declared => {
            let mut decoded = decode_text(bytes, None).or_else(|error| as_declared.and(Err(error)))?;
            let (declared, actual) = (declared.name(), decoded.encoding);
            decoded.warnings.push(format!("The file declares {declared}, but its bytes are {actual}."));
            Ok(decoded)
        }
    }
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(16 << 10)]).to_ascii_lowercase();
    let declared = head.split('<').filter_map(|tag| tag.split('>').next()).find_map(|tag| {
        let (_, key) =
            [("meta", "charset"), ("?xml", "encoding")].into_iter().find(|(name, _)| tag.starts_with(name))?;
        let value = tag.split_once(key)?.1.trim_start_matches([' ', '=', '"', '\'']);
        text::by_label(value.split(['"', '\'', ' ', ';', '/']).next()?)
    });
    // A declaration that can be read as ASCII is not in UTF-16.
    declared.map(Encoding::output_encoding)
}

fn with_end_tags(source: &str, name: &str) -> String {
    let start = format!("<{name}");
    let close = |part: &str| match part.split_once('>') {
        Some((tag, rest)) if tag.ends_with('/') && tag.starts_with([' ', '/']) => format!("{tag}></{name}>{rest}"),
        _ => part.to_owned(),
    };
    source.split(&start).map(close).collect::<Vec<_>>().join(&start)
}

#[derive(Default)]
struct HtmlText {
    /// Of the open cell, or else of the page.
    text: String,
    /// A list item's number, which waits for the item's first word.
    marker: Option<String>,
    /// The next number and the format of each open list.
    lists: Vec<(u32, &'static str)>,
    tables: Vec<Table>,
    expansion: ExpansionBudget,
    is_preformatted: bool,
    is_raised: bool,
}

#[derive(Default)]
struct Table {
    rows: Vec<Vec<String>>,
    /// For each column, how many rows the table has when the cell from above ends.
    merged_until: Vec<usize>,
    /// The open cell's columns and rows, and the text around the table.
    cell: Option<(usize, usize, String)>,
}

impl HtmlText {
    fn open(&mut self, name: &str, tag: &StartTag<()>) {
        let attribute = |name: &str| tag.attributes.get(name.as_bytes()).map(|value| String::from_utf8_lossy(value));
        let number = |name| attribute(name)?.trim().parse::<u32>().ok();
        self.end_block(name);
        match name {
            "br" => self.text.push('\n'),
            "pre" => self.is_preformatted = true,
            "sup" => self.is_raised = true,
            "ul" => self.lists.push((1, "bullet")),
            "ol" => {
                let formats = [("a", "lowerLetter"), ("A", "upperLetter"), ("i", "lowerRoman"), ("I", "upperRoman")];
                let format = formats.into_iter().find(|(kind, _)| attribute("type").as_deref() == Some(kind));
                self.lists.push((number("start").unwrap_or(1), format.map_or("decimal", |(_, format)| format)));
            }
            "li" => {
                let label = self.lists.last_mut().and_then(|(next, format)| {
                    let value = number("value").unwrap_or(*next);
                    *next = value.saturating_add(1);
                    numerals::spell(value, format)
                });
                self.marker = Some(label.map_or("• ".into(), |label| label + ". "));
            }
            "table" => self.tables.push(Table::default()),
            "tr" | "td" | "th" => {
                self.end_cell();
                let Some(table) = self.tables.last_mut() else { return self.write(" ") };
                if name == "tr" || table.rows.is_empty() {
                    table.rows.push(Vec::new());
                }
                if name != "tr" {
                    let span = |name| (number(name).unwrap_or(1) as usize).clamp(1, WIDEST_CELL);
                    table.cell = Some((span("colspan"), span("rowspan"), std::mem::take(&mut self.text)));
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "pre" => self.is_preformatted = false,
            "sup" => self.is_raised = false,
            "li" => self.marker = None,
            "ol" | "ul" => _ = self.lists.pop(),
            "td" | "th" => self.end_cell(),
            "tr" => {
                self.end_cell();
                self.tables.last_mut().into_iter().for_each(|table| table.repeat_merged(&mut self.expansion));
            }
            "table" => {
                self.end_cell();
                if let Some(table) = self.tables.pop() {
                    self.end_block("p");
                    self.text += &table::render(&table.rows);
                    self.end_block("p");
                }
            }
            _ => {}
        }
        self.end_block(name);
    }

    fn end_block(&mut self, name: &str) {
        if BLOCKS.split(' ').any(|block| block == name) {
            self.text.truncate(self.text.trim_end().len());
            self.text += "\n\n";
        }
    }

    fn end_cell(&mut self) {
        let Some(table) = self.tables.last_mut() else { return };
        let Some((columns, rows, around)) = table.cell.take() else { return };
        table.repeat_merged(&mut self.expansion);
        self.expansion.add_cells(columns - 1);
        let until = table.rows.len() + rows - 1;
        let Some(row) = table.rows.last_mut() else { return };
        let start = row.len();
        row.push(std::mem::replace(&mut self.text, around));
        row.resize(start + columns, String::new());
        table.merged_until.resize(table.merged_until.len().max(row.len()), 0);
        table.merged_until[start..row.len()].fill(until);
    }

    fn write(&mut self, text: &str) {
        if self.is_preformatted {
            return self.text.push_str(text);
        }
        let raised = self.is_raised.then(|| numerals::raised(&self.text, text));
        for c in raised.as_deref().unwrap_or(text).chars().filter(|&c| c != '\0') {
            if !c.is_ascii_whitespace() && c != '\u{A0}' {
                self.text.extend(self.marker.take());
                self.text.push(c);
            } else if !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
    }
}

impl Table {
    /// Gives the last row the cells that reach into it from above, up to its next free column.
    fn repeat_merged(&mut self, expansion: &mut ExpansionBudget) {
        let count = self.rows.len();
        let [.., above, row] = self.rows.as_mut_slice() else { return };
        while self.merged_until.get(row.len()).is_some_and(|&until| until >= count) {
            expansion.add_cells(1);
            row.push(expansion.copy(above.get(row.len()).map_or("", String::as_str)));
        }
    }
}
