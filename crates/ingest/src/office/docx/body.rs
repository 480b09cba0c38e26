//! Paragraphs and tables as text, with every tracked change accepted.

use std::collections::HashMap;

use roxmltree::Node;

use super::looks::Looks;
use super::numbering::Numbering;
use crate::context::{TRACKED_CHANGES, comment};
use crate::office::drawing::{Drawings, REFERENCES};
use crate::office::omml::formula;
use crate::paragraph::{Look, Paragraph};
use crate::symbols::{SymbolFont, check_box};
use crate::xml::{attribute, find, is_on, name, named, number, text, value, within};
use crate::{Error, numerals, table};

const CHANGES: [&str; 6] = ["ins", "del", "moveFrom", "moveTo", "cellIns", "cellDel"];
/// Word's own limit.
const MOST_COLUMNS: u32 = 63;

/// What lasts from one part of the file to the next.
pub struct Body<'a> {
    pub numbering: Numbering<'a>,
    pub looks: Looks<'a>,
    /// By id, until they are referred to.
    pub comments: HashMap<&'a str, Node<'a, 'a>>,
    /// The element's name, the id and the label of each note referred to.
    pub notes: Vec<(&'static str, String, String)>,
    pub note_counts: HashMap<&'static str, u32>,
}

pub struct BodyParser<'b, 'a, 'd, 'p, 'c> {
    body: &'b mut Body<'a>,
    drawings: Drawings<'d, 'p, 'c>,
    /// Comments wait for the end of their paragraph or table.
    remarks: Vec<String>,
    /// Of cells and boxes.
    depth: usize,
}

#[derive(Default)]
struct Flow {
    blocks: Vec<String>,
    /// It outlasts a paragraph whose end was deleted.
    paragraph: Paragraph,
    /// Text boxes and charts wait for the paragraph's end, so as not to cut a sentence.
    boxes: Vec<String>,
}

impl<'b, 'a, 'd, 'p, 'c> BodyParser<'b, 'a, 'd, 'p, 'c> {
    pub fn new(body: &'b mut Body<'a>, drawings: Drawings<'d, 'p, 'c>) -> Self {
        Self { body, drawings, remarks: Vec::new(), depth: 0 }
    }

    /// The paragraphs and tables in `node` that have text.
    pub fn blocks(&mut self, node: Node) -> Result<Vec<String>, Error> {
        if self.depth == 0 && node.descendants().any(|node| CHANGES.contains(&name(node))) {
            self.drawings.context.warn(TRACKED_CHANGES);
        }
        let mut flow = Flow::default();
        self.depth += 1;
        self.children(node, &mut flow)?;
        self.end_paragraph("", &mut flow);
        self.depth -= 1;
        self.drawings.context.expansion.check().map(|()| flow.blocks)
    }

    fn end_paragraph(&mut self, label: &str, flow: &mut Flow) {
        let label = if flow.paragraph.is_omitted() { "" } else { label };
        let text = format!("{}{}", self.drawings.context.expansion.copy(label), flow.paragraph.take().trim());
        flow.blocks.extend(Some(text.trim().to_owned()).filter(|text| !text.is_empty() && text != "•"));
        flow.blocks.extend(flow.boxes.drain(..).filter(|text| !text.trim().is_empty()));
        if self.depth == 1 {
            flow.blocks.append(&mut self.remarks);
        }
    }

    fn children(&mut self, node: Node, flow: &mut Flow) -> Result<(), Error> {
        node.children().filter(Node::is_element).try_for_each(|child| self.element(child, flow))
    }

    fn element(&mut self, node: Node, flow: &mut Flow) -> Result<(), Error> {
        match name(node) {
            "p" => {
                self.children(node, flow)?;
                if ["del", "moveFrom"].iter().all(|change| find(node, &["pPr", "rPr", change]).is_none()) {
                    // Word does not count a paragraph that is hidden with its end.
                    let is_counted = !flow.paragraph.is_omitted() || !is_on(node, &["pPr", "rPr", "vanish"]);
                    let label = is_counted.then(|| self.body.numbering.label(node)).flatten();
                    self.end_paragraph(&label.unwrap_or_default(), flow);
                    self.drawings.context.expansion.check()?;
                }
            }
            "tbl" => {
                self.end_paragraph("", flow);
                flow.boxes.push(self.table(node)?);
                self.end_paragraph("", flow);
            }
            "r" => {
                let look = self.body.looks.of_run(node);
                node.children().filter(Node::is_element).try_for_each(|child| self.in_run(child, look, flow))?;
            }
            "footnoteReference" => self.refer(node, "footnote", "decimal", flow),
            "endnoteReference" => self.refer(node, "endnote", "lowerRoman", flow),
            "txbxContent" => flow.boxes.extend(self.blocks(node)?),
            "textpath" => self.word_art(node, flow),
            // Each branch holds the same content, for another version of Word.
            "AlternateContent" => node.first_element_child().map_or(Ok(()), |branch| self.children(branch, flow))?,
            "oMath" => flow.paragraph.push_formula(&formula(node)),
            "altChunk" => {
                flow.boxes.push(self.drawings.referred(node)?);
                self.end_paragraph("", flow);
            }
            own if REFERENCES.contains(&own) => flow.boxes.push(self.drawings.referred(node)?),
            "anchor" | "inline" if find(node, &["docPr"]).is_some_and(|own| crate::xml::is_true(own, "hidden")) => {
                self.drawings.leave_out(node)
            }
            "del" | "moveFrom" | "pPr" | "rPr" | "sdtPr" | "rt" | "sectPr" => {}
            _ => self.children(node, flow)?,
        }
        Ok(())
    }

    fn in_run(&mut self, node: Node, look: Look, flow: &mut Flow) -> Result<(), Error> {
        let (shown, look) = match name(node) {
            "t" => (text(node), look),
            "tab" | "ptab" => ("\t".into(), look),
            "br" | "cr" => ("\n".into(), look),
            "noBreakHyphen" => ("-".into(), look),
            "sym" => (symbol(node).into(), Look { font: SymbolFont::None, ..look }),
            "fldChar" => (field_value(node).unwrap_or_default().into(), Look { font: SymbolFont::None, ..look }),
            "commentReference" => return self.add_comment(node),
            _ if look.is_hidden && name(node) != "footnoteReference" => {
                self.drawings.leave_out(node);
                return Ok(());
            }
            "footnoteReference" | "endnoteReference" if !look.is_read() => return Ok(()),
            _ => return self.element(node, flow),
        };
        flow.paragraph.write(&shown, look, &mut self.drawings.context.omitted);
        Ok(())
    }

    fn word_art(&mut self, node: Node, flow: &mut Flow) {
        let words = attribute(node, "string").unwrap_or_default();
        let is_named_so =
            node.parent().and_then(|shape| attribute(shape, "id")).is_some_and(|id| id.contains("WaterMark"));
        if !words.is_empty() && (is_named_so || node.ancestors().any(|outer| name(outer) == "hdr")) {
            self.drawings.context.warn(format!("A watermark was left out, such as “{words:.60}”."));
        } else {
            flow.boxes.push(words.to_owned());
        }
    }

    fn add_comment(&mut self, reference: Node) -> Result<(), Error> {
        if let Some(own) = attribute(reference, "id").and_then(|id| self.body.comments.remove(id)) {
            let words = self.blocks(own)?.join(" ");
            self.remarks.extend(comment(attribute(own, "author"), &words));
        }
        Ok(())
    }

    fn refer(&mut self, node: Node, kind: &'static str, format: &str, flow: &mut Flow) {
        let count = *self.body.note_counts.entry(kind).and_modify(|count| *count += 1).or_insert(1);
        let label = numerals::spell(count, format).unwrap_or_else(|| count.to_string());
        flow.paragraph.push(&format!("[{label}]"));
        self.body.notes.push((kind, attribute(node, "id").unwrap_or_default().to_owned(), label));
    }

    fn table(&mut self, node: Node) -> Result<String, Error> {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in parts(node, "tr").into_iter().filter(|&row| find(row, &["trPr", "del"]).is_none()) {
            let columns = |node, path| number(node, path).map(|count| count.min(MOST_COLUMNS) as usize);
            let mut cells = vec![String::new(); columns(row, &["trPr", "gridBefore"]).unwrap_or(0)];
            for cell in parts(row, "tc").into_iter().filter(|&cell| find(cell, &["tcPr", "cellDel"]).is_none()) {
                let (column, mut text) = (cells.len(), self.blocks(cell)?.join("\n\n"));
                let merge = ["tcPr", "vMerge"];
                // A row stands alone as a quote only if it has the cell that it shares with the row above.
                if text.is_empty() && find(cell, &merge).is_some() && value(cell, &merge) != Some("restart") {
                    let above = rows.last().and_then(|above| above.get(column));
                    text = self.drawings.context.expansion.copy(above.map_or("", String::as_str));
                }
                cells.push(text);
                cells.resize(column + columns(cell, &["tcPr", "gridSpan"]).unwrap_or(1).max(1), String::new());
            }
            rows.push(cells);
        }
        Ok(table::render(&rows))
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

fn symbol(node: Node) -> char {
    let code = attribute(node, "char").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
    let shown = code.map(|code| SymbolFont::named(attribute(node, "font").unwrap_or_default()).shown(code));
    shown.filter(|c| !c.is_control() && !('\u{E000}'..='\u{F8FF}').contains(c)).unwrap_or('\u{FFFD}')
}

/// Of a form's box or list, which has no text of its own.
fn field_value<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    if let Some(own) = within(node, "checkBox").next() {
        return Some(check_box(is_on(own, &[if find(own, &["checked"]).is_some() { "checked" } else { "default" }])));
    }
    let list = within(node, "ddList").next()?;
    attribute(
        named(list, "listEntry").nth(number(list, &["result"]).or(number(list, &["default"])).unwrap_or(0) as usize)?,
        "val",
    )
}
