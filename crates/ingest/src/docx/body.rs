//! Paragraphs and tables as text, with every tracked change accepted.

use std::collections::{BTreeSet, HashMap};

use roxmltree::Node;

use super::numbering::Numbering;
use super::xml::{attribute, find, is_on, named, number, text, value};
use crate::expansion::ExpansionBudget;
use crate::{numerals, table};

const TRACKED: &str = "The file has tracked changes, which were read as if accepted.";
const CHANGES: [&str; 6] = ["ins", "del", "moveFrom", "moveTo", "cellIns", "cellDel"];
/// Word's own limit.
const MOST_COLUMNS: u32 = 63;

pub struct BodyParser<'a> {
    numbering: Numbering<'a>,
    /// The element's name, the id and the label of each note referred to.
    pub notes: Vec<(&'static str, String, String)>,
    note_counts: HashMap<&'static str, u32>,
    pub expansion: ExpansionBudget,
    pub warnings: BTreeSet<&'static str>,
}

#[derive(Default)]
struct Flow {
    blocks: Vec<String>,
    /// It outlasts a paragraph whose end was deleted.
    paragraph: String,
    /// Text boxes wait for the paragraph's end, so as not to cut a sentence.
    boxes: Vec<String>,
}

impl Flow {
    fn end_paragraph(&mut self, label: &str) {
        let text = format!("{label}{}", std::mem::take(&mut self.paragraph).trim());
        self.blocks.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty() && text != "•"));
        self.blocks.append(&mut self.boxes);
    }
}

impl<'a> BodyParser<'a> {
    pub fn new(numbering: Numbering<'a>, expansion: ExpansionBudget) -> Self {
        Self { numbering, notes: Vec::new(), note_counts: HashMap::new(), expansion, warnings: BTreeSet::new() }
    }

    /// The paragraphs and tables in `node` that have text.
    pub fn blocks(&mut self, node: Node) -> Vec<String> {
        let is_part = node.parent_element().is_none_or(|parent| parent.tag_name().name().ends_with("notes"));
        if is_part && node.descendants().any(|node| CHANGES.contains(&node.tag_name().name())) {
            self.warnings.insert(TRACKED);
        }
        let mut flow = Flow::default();
        self.children(node, &mut flow);
        flow.end_paragraph("");
        if self.numbering.fell_back {
            self.warnings.insert("Some automatic numbers have a format that is not known, and are given in digits.");
        }
        flow.blocks
    }

    fn children(&mut self, node: Node, flow: &mut Flow) {
        node.children().filter(Node::is_element).for_each(|child| self.element(child, flow));
    }

    fn element(&mut self, node: Node, flow: &mut Flow) {
        match node.tag_name().name() {
            "p" => {
                let joins_next = ["del", "moveFrom"].iter().any(|change| find(node, &["pPr", "rPr", change]).is_some());
                let label =
                    if joins_next || self.expansion.check().is_err() { None } else { self.numbering.label(node) };
                self.children(node, flow);
                if !joins_next {
                    flow.end_paragraph(&self.expansion.copy(&label.unwrap_or_default()));
                }
            }
            "tbl" => {
                flow.end_paragraph("");
                flow.blocks.extend(Some(self.table(node)).filter(|table| !table.is_empty()));
            }
            "r" if is_on(node, &["rPr", "vanish"]) => {
                if find(node, &["t"]).is_some() {
                    self.warnings.insert("Text that is marked as hidden was left out.");
                }
            }
            "t" => {
                let text = &text(node);
                match node.parent().and_then(|run| value(run, &["rPr", "vertAlign"])) {
                    Some("superscript") => flow.paragraph += &numerals::raised(&flow.paragraph, text),
                    _ => flow.paragraph += text,
                }
            }
            "tab" | "ptab" => flow.paragraph.push('\t'),
            "br" | "cr" => flow.paragraph.push('\n'),
            "noBreakHyphen" => flow.paragraph.push('-'),
            "sym" => flow.paragraph.push(self.symbol(node)),
            "footnoteReference" => self.refer(node, "footnote", "decimal", flow),
            "endnoteReference" => self.refer(node, "endnote", "lowerRoman", flow),
            "txbxContent" => flow.boxes.extend(self.blocks(node)),
            // Each branch holds the same content, for another version of Word.
            "AlternateContent" => node.first_element_child().into_iter().for_each(|branch| self.children(branch, flow)),
            "oMath" => {
                self.warnings.insert("Equations are given as their characters, without fractions, roots or powers.");
                // Spaces keep the 1 and the 2 of a half from reading as 12.
                let parts = node.descendants().filter(|part| part.tag_name().name() == "t");
                flow.paragraph += &parts.map(text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ");
            }
            "blip" | "imagedata" | "chart" | "relIds" | "OLEObject" | "altChunk" => {
                self.warnings.insert("Pictures, charts and embedded files were not read.");
            }
            "del" | "moveFrom" | "pPr" | "rPr" | "sdtPr" | "rt" => {}
            _ => self.children(node, flow),
        }
    }

    fn symbol(&mut self, node: Node) -> char {
        let code = attribute(node, "char").and_then(|code| u32::from_str_radix(code, 16).ok()).unwrap_or(0);
        let known = match (attribute(node, "font"), code as u8) {
            (Some("Symbol"), code) => pdf_encoding::SYMBOL.get(code),
            (Some("Wingdings"), 0x6F | 0xA8) | (Some("Wingdings 2"), 0xA3) => Some('☐'),
            (Some("Wingdings"), 0xFE) | (Some("Wingdings 2"), 0x52) => Some('☑'),
            (Some("Wingdings"), 0x78 | 0xFD) => Some('☒'),
            (font, _) if font.is_some_and(|font| font.contains("dings")) => None,
            _ => char::from_u32(code).filter(|c| !c.is_control() && !('\u{E000}'..='\u{F8FF}').contains(c)),
        };
        known.unwrap_or_else(|| {
            self.warnings.insert("A symbol that stands for no known character is shown as U+FFFD.");
            '\u{FFFD}'
        })
    }

    fn refer(&mut self, node: Node, kind: &'static str, format: &str, flow: &mut Flow) {
        let count = *self.note_counts.entry(kind).and_modify(|count| *count += 1).or_insert(1);
        let label = numerals::spell(count, format).unwrap_or_else(|| count.to_string());
        flow.paragraph += &format!("[{label}]");
        self.notes.push((kind, attribute(node, "id").unwrap_or_default().to_owned(), label));
    }

    fn table(&mut self, node: Node) -> String {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in parts(node, "tr").into_iter().filter(|&row| find(row, &["trPr", "del"]).is_none()) {
            let columns = |node, path| number(node, path).map(|count| count.min(MOST_COLUMNS) as usize);
            let mut cells = vec![String::new(); columns(row, &["trPr", "gridBefore"]).unwrap_or(0)];
            for cell in parts(row, "tc").into_iter().filter(|&cell| find(cell, &["tcPr", "cellDel"]).is_none()) {
                let (column, mut text) = (cells.len(), self.blocks(cell).join("\n\n"));
                let merge = ["tcPr", "vMerge"];
                // A row stands alone as a quote only if it has the cell that it shares with the row above.
                if text.is_empty() && find(cell, &merge).is_some() && value(cell, &merge) != Some("restart") {
                    let above = rows.last().and_then(|above| above.get(column));
                    text = self.expansion.copy(above.map_or("", String::as_str));
                }
                cells.push(text);
                cells.resize(column + columns(cell, &["tcPr", "gridSpan"]).unwrap_or(1).max(1), String::new());
            }
            rows.push(cells);
        }
        table::render(&rows)
    }
}

/// Rows or cells, which content controls may wrap.
fn parts<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> Vec<Node<'a, 'x>> {
    let within = |child: Node<'a, 'x>| match child.tag_name().name() {
        "sdt" => named(child, "sdtContent").flat_map(|content| parts(content, name)).collect(),
        "customXml" | "ins" | "moveTo" => parts(child, name),
        found => Vec::from_iter((found == name).then_some(child)),
    };
    node.children().flat_map(within).collect()
}
