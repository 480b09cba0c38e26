//! DrawingML, which Word, Excel and PowerPoint share: the text of shapes, tables, charts and diagrams.

use roxmltree::Node;

use super::omml::formula;
use super::package::{Package, Relations};
use crate::context::{ParseContext, ink};
use crate::paragraph::{Look, Paragraph, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::SymbolFont;
use crate::xml::{attribute, find, is_true, name, named, parse, parsed, text, within};
use crate::{Error, numerals, table};

/// The elements that stand for another part.
pub const REFERENCES: [&str; 8] =
    ["blip", "imagedata", "chart", "relIds", "OLEObject", "oleObj", "oleObject", "altChunk"];

/// Reads the drawings of one part.
pub struct Drawings<'a, 'p, 'c> {
    pub package: &'a mut Package<'p>,
    pub context: &'a mut ParseContext<'c>,
    pub relations: &'a Relations,
}

impl Drawings<'_, '_, '_> {
    /// The paragraphs and tables in `node`, in order.
    pub fn blocks(&mut self, node: Node, blocks: &mut Vec<String>) -> Result<(), Error> {
        let properties =
            node.children().find(|child| name(*child).starts_with("nv")).and_then(|own| find(own, &["cNvPr"]));
        match name(node) {
            _ if properties.is_some_and(|own| is_true(own, "hidden")) => self.leave_out(node),
            "txBody" | "rich" | "t" => blocks.push(self.paragraphs(node)),
            "tbl" => blocks.push(self.table(node)),
            "AlternateContent" => node.first_element_child().map_or(Ok(()), |branch| self.blocks(branch, blocks))?,
            own if REFERENCES.contains(&own) => blocks.push(self.referred(node)?),
            _ => node.children().filter(Node::is_element).try_for_each(|child| self.blocks(child, blocks))?,
        }
        blocks.pop_if(|block| block.trim().is_empty());
        Ok(())
    }

    pub fn leave_out(&mut self, node: Node) {
        self.context.omitted.hidden += within(node, "t").map(|own| ink(&text(own))).sum::<usize>();
    }

    /// The text of the part that `node` stands for, if that belongs in its place.
    pub fn referred(&mut self, node: Node) -> Result<String, Error> {
        let Some(relation) = self.relations.named_by(node) else {
            self.context.warn("Something that the file only links to was not read.");
            return Ok(String::new());
        };
        let part = relation.part.clone();
        match relation.kind.as_str() {
            "image" => self.package.pictures.push(part),
            "aFChunk" => {
                let bytes = self.package.bytes(&part, self.context)?.unwrap_or_default();
                return Ok(self.context.nested("an inserted part", &bytes)?.text);
            }
            "chart" | "chartEx" | "diagramData" => {
                let source = self.package.required(&part, self.context)?;
                let (document, mut blocks) = (parse(&source)?, Vec::new());
                let texts = within(document.root(), "rich")
                    .chain(within(document.root(), "pt").flat_map(|point| named(point, "t")));
                blocks.extend(texts.map(|own| self.paragraphs(own)).chain([chart_table(document.root())]));
                blocks.retain(|block| !block.trim().is_empty());
                return Ok(blocks.join("\n"));
            }
            _ => self.package.embedded_files.push(part),
        }
        Ok(String::new())
    }

    fn paragraphs(&mut self, body: Node) -> String {
        let (mut lines, mut counts) = (Vec::new(), [0u32; 9]);
        for paragraph in named(body, "p") {
            let mut line = Paragraph::default();
            self.runs(paragraph, &mut line);
            let (line, properties) = (line.take(), find(paragraph, &["pPr"]));
            if line.trim().is_empty() {
                continue;
            }
            let level = properties.and_then(|own| parsed(own, "lvl")).unwrap_or(0usize).min(counts.len() - 1);
            let numbering = properties.and_then(|own| find(own, &["buAutoNum"]));
            let count = numbering.map_or(0, |_| counts[level] + 1);
            counts[level..].fill(0);
            counts[level] = count;
            lines.push(numbering.and_then(|own| label(own, count)).unwrap_or_default() + line.trim());
        }
        lines.join("\n\n")
    }

    fn runs(&mut self, node: Node, line: &mut Paragraph) {
        for child in node.children().filter(Node::is_element) {
            match name(child) {
                "t" => {
                    let run = text(child);
                    line.write(
                        &run,
                        find(node, &["rPr"]).map(|own| look(own, &run)).unwrap_or_default(),
                        &mut self.context.omitted,
                    );
                }
                "br" => line.push("\n"),
                "oMath" => line.push_formula(&formula(child)),
                "Fallback" => {}
                _ => self.runs(child, line),
            }
        }
    }

    fn table(&mut self, node: Node) -> String {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in named(node, "tr") {
            let mut cells = Vec::new();
            for cell in named(row, "tc") {
                let above = rows.last().and_then(|above| above.get(cells.len())).filter(|_| is_true(cell, "vMerge"));
                let own = find(cell, &["txBody"]).filter(|_| !is_true(cell, "hMerge"));
                cells.push(match above {
                    Some(above) => self.context.expansion.copy(above),
                    None => own.map(|body| self.paragraphs(body)).unwrap_or_default(),
                });
            }
            rows.push(cells);
        }
        table::render(&rows)
    }
}

fn look(properties: Node, run: &str) -> Look {
    let typeface = |kind| attribute(find(properties, &[kind])?, "typeface").map(SymbolFont::named);
    let is_clear = within(properties, "alpha").any(|alpha| parsed(alpha, "val").is_some_and(|share: u32| share < 4000));
    let is_unfilled = find(properties, &["noFill"]).is_some() && find(properties, &["ln", "solidFill"]).is_none();
    Look {
        script: match parsed(properties, "baseline").unwrap_or(0) {
            0 => Script::Baseline,
            1.. => Script::Raised,
            _ => Script::Lowered,
        },
        // The font for symbols draws only the private range.
        font: typeface(if run.starts_with(|c| ('\u{F020}'..='\u{F0FF}').contains(&c)) { "sym" } else { "latin" })
            .or(typeface("latin"))
            .unwrap_or_default(),
        is_struck: attribute(properties, "strike").is_some_and(|kind| kind != "noStrike"),
        is_hidden: is_clear
            || is_unfilled
            || parsed(properties, "sz").is_some_and(|size: f32| size < 100.0 * SMALLEST_TYPE),
    }
}

/// Its types are named as `alphaLcParenR` is.
fn label(numbering: Node, count: u32) -> Option<String> {
    let kind = attribute(numbering, "type")?;
    let samples =
        [("alphaLc", "a"), ("alphaUc", "A"), ("romanLc", "i"), ("romanUc", "I"), ("ea1", "一"), ("circle", "①")];
    let sample = samples.iter().find(|(start, _)| kind.starts_with(start)).map_or("1", |(_, sample)| sample);
    let number = numerals::spell(
        count.saturating_add(parsed(numbering, "startAt").unwrap_or(1)) - 1,
        numerals::format_like(sample),
    )?;
    Some(match kind {
        _ if kind.ends_with("ParenBoth") => format!("({number}) "),
        _ if kind.ends_with("ParenR") => format!("{number}) "),
        _ => format!("{number}. "),
    })
}

/// The figures that a chart was last drawn from: a row for each category, and a column for each series.
fn chart_table(chart: Node) -> String {
    let points = |series, kinds: [&'static str; 2]| {
        let cache = kinds.into_iter().find_map(|kind| find(series, &[kind]));
        let code = cache.and_then(|own| within(own, "formatCode").next()).map(text).unwrap_or_default();
        let shown = move |value: String| {
            value
                .parse()
                .ok()
                .filter(|_| !code.is_empty())
                .map_or(value, |number| super::sheet::shown_number(number, &code, false))
        };
        let point = move |own: Node| Some((parsed::<usize>(own, "idx")?, shown(text(find(own, &["v"])?))));
        cache.into_iter().flat_map(|own| within(own, "pt")).filter_map(point)
    };
    let (mut header, mut rows) = (vec![String::new()], std::collections::BTreeMap::<usize, Vec<String>>::new());
    for series in within(chart, "ser") {
        header.push(find(series, &["tx"]).and_then(|own| within(own, "v").next()).map(text).unwrap_or_default());
        for (index, category) in points(series, ["cat", "xVal"]) {
            rows.entry(index).or_insert_with(|| vec![category]);
        }
        for (index, value) in points(series, ["val", "yVal"]) {
            let row = rows.entry(index).or_default();
            row.resize(header.len() - 1, String::new());
            row.push(value);
        }
    }
    table::render(&[header].into_iter().chain(rows.into_values()).collect::<Vec<_>>())
}
