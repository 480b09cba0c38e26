//! An Excel workbook. Spreadsheet libraries give its values, but not which rows are hidden or which words are struck out.

use std::collections::HashMap;

use roxmltree::Node;

use super::drawing::Drawings;
use super::package::Package;
use super::sheet::{Position, Sheet, built_in_format, shown_number};
use crate::colour::Rgb;
use crate::context::{Omissions, ParseContext};
use crate::paragraph::{Look, Paragraph, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::SymbolFont;
use crate::xml::{attribute, find, is_on, is_true, name, named, parse, parsed, text, value, within};
use crate::{Error, Extracted};

#[derive(Clone, Default)]
struct CellStyle {
    format: String,
    look: Look,
    /// Whether its font has the colour of its fill, which a table's style may still change.
    is_lost: bool,
}

struct Workbook<'a> {
    strings: Vec<Node<'a, 'a>>,
    styles: Vec<CellStyle>,
    counts_from_1904: bool,
}

pub fn read(package: &mut Package, context: &mut ParseContext) -> Result<Extracted, Error> {
    let main = package.main_part(context)?;
    let (parts, source) = (package.relations(&main, context)?, package.required(&main, context)?);
    let [strings, styles] = ["sharedStrings", "styles"]
        .map(|kind| package.all_required(parts.of_kind(kind).take(1), context).map(|mut found| found.pop()));
    let (strings, styles) = (strings?, styles?);
    let (contents, strings, styles) =
        (parse(&source)?, strings.as_deref().map(parse).transpose()?, styles.as_deref().map(parse).transpose()?);
    let workbook = Workbook {
        strings: strings.iter().flat_map(|part| named(part.root_element(), "si")).collect(),
        styles: styles.map(|part| cell_styles(part.root_element())).unwrap_or_default(),
        counts_from_1904: within(contents.root(), "workbookPr").any(|own| is_true(own, "date1904")),
    };
    let mut book = Extracted::default();
    for listed in within(contents.root(), "sheet") {
        let (name, is_hidden) = (
            attribute(listed, "name").unwrap_or_default().into(),
            attribute(listed, "state").is_some_and(|state| state != "visible"),
        );
        let (mut sheet, part) =
            (Sheet { name, is_hidden, ..Sheet::default() }, parts.named_by(listed).map_or("a sheet", |own| &own.part));
        workbook.fill(&mut sheet, parse(&package.required(part, context)?)?.root_element(), context);
        if !is_hidden {
            add_appendix(&mut sheet, part, package, context)?;
        }
        sheet.append_to(&mut book, context)?;
    }
    Ok(book)
}

impl Workbook<'_> {
    fn fill(&self, sheet: &mut Sheet, root: Node, context: &mut ParseContext) {
        let is_flat = |node, size| is_true(node, "hidden") || parsed::<f32>(node, size).is_some_and(|size| size < 0.1);
        for column in named(root, "cols").flat_map(|all| named(all, "col")).filter(|&column| is_flat(column, "width")) {
            let [first, last] = ["min", "max"].map(|end| parsed(column, end).unwrap_or(1u32).saturating_sub(1));
            sheet.hidden_columns.push(first..=last);
        }
        let ranges = named(root, "mergeCells")
            .flat_map(|all| all.children())
            .filter_map(|merge| attribute(merge, "ref")?.split_once(':'));
        sheet.merges.extend(ranges.filter_map(|(first, last)| position(first).zip(position(last))));
        let is_restyled =
            root.children().any(|child| matches!(name(child), "tableParts" | "conditionalFormatting" | "picture"));
        let (plain, mut next_row) = (CellStyle::default(), 0u32);
        for row in named(root, "sheetData").flat_map(|data| named(data, "row")) {
            let mut next = (parsed::<u32>(row, "r").map_or(next_row, |number| number.saturating_sub(1)), 0);
            next_row = next.0.saturating_add(1);
            sheet.hidden_rows.extend(is_flat(row, "ht").then_some(next.0));
            for cell in named(row, "c") {
                let own = attribute(cell, "r").and_then(position).unwrap_or(next);
                next = (own.0, own.1 + 1);
                let style = self.styles.get(parsed(cell, "s").unwrap_or(0)).unwrap_or(&plain);
                let look = Look { is_hidden: style.look.is_hidden || style.is_lost && !is_restyled, ..style.look };
                if find(cell, &["f"]).is_some()
                    && find(cell, &["v"]).is_none_or(|own| text(own).is_empty() && attribute(cell, "t") != Some("str"))
                {
                    context
                        .warn("Some formulas have no saved value, and read as empty; open the file and save it again.");
                }
                sheet.set(own, &self.shown(cell, &style.format, look, &mut context.omitted));
            }
        }
    }

    fn shown(&self, cell: Node, format: &str, look: Look, omitted: &mut Omissions) -> String {
        let (stored, mut shown) = (find(cell, &["v"]).map(text).unwrap_or_default(), Paragraph::default());
        let look = Look { is_hidden: look.is_hidden || format == ";;;", ..look };
        match (attribute(cell, "t"), stored.parse::<f64>()) {
            (Some("s"), Ok(index)) => self
                .strings
                .get(index as usize)
                .into_iter()
                .for_each(|&string| write_runs(string, look, &mut shown, omitted)),
            (Some("inlineStr"), _) => {
                named(cell, "is").for_each(|string| write_runs(string, look, &mut shown, omitted))
            }
            (Some("b"), _) => shown.write(if stored == "0" { "FALSE" } else { "TRUE" }, look, omitted),
            (None | Some("n"), Ok(number)) if look.is_read() && !format.is_empty() => {
                shown.write(&shown_number(number, format, self.counts_from_1904), look, omitted)
            }
            _ => shown.write(&unescaped(&stored), look, omitted),
        }
        shown.take()
    }
}

fn write_runs(string: Node, cell_look: Look, shown: &mut Paragraph, omitted: &mut Omissions) {
    for run in [string].into_iter().chain(named(string, "r")) {
        let own =
            find(run, &["rPr"]).map_or(cell_look, |font| Look { is_hidden: cell_look.is_hidden, ..look_of(font) });
        named(run, "t").for_each(|words| shown.write(&unescaped(&text(words)), own, omitted));
    }
}

/// Excel writes a carriage return as `_x000D_`.
fn unescaped(text: &str) -> String {
    let mut parts = text.split("_x");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| {
        let code = part.get(..5).and_then(|digits| u32::from_str_radix(digits.strip_suffix('_')?, 16).ok());
        match code.and_then(char::from_u32) {
            Some(c) => format!("{done}{c}{}", &part[5..]),
            None => format!("{done}_x{part}"),
        }
    })
}

fn look_of(font: Node) -> Look {
    Look {
        script: Script::named(value(font, &["vertAlign"]).unwrap_or_default()),
        font: value(font, &["name"]).or(value(font, &["rFont"])).map(SymbolFont::named).unwrap_or_default(),
        is_struck: is_on(font, &["strike"]),
        is_hidden: value(font, &["sz"])
            .and_then(|size| size.parse().ok())
            .is_some_and(|size: f32| size < SMALLEST_TYPE),
    }
}

fn cell_styles(root: Node) -> Vec<CellStyle> {
    let list = |name| named(root, name).flat_map(|all| all.children()).filter(Node::is_element).collect::<Vec<_>>();
    let code = |node| Some((parsed::<u32>(node, "numFmtId")?, attribute(node, "formatCode")?));
    let (codes, fonts, fills): (HashMap<_, _>, _, _) =
        (list("numFmts").into_iter().filter_map(code).collect(), list("fonts"), list("fills"));
    let colour = |node: Node| match attribute(node, "theme") {
        Some("0") if attribute(node, "tint").is_none() => Some(Rgb::WHITE),
        _ if matches!(attribute(node, "indexed"), Some("1" | "9")) => Some(Rgb::WHITE),
        _ => Rgb::of_hex(attribute(node, "rgb")?),
    };
    let style = |node| {
        let (id, font) =
            (parsed(node, "numFmtId").unwrap_or(0), fonts.get(parsed(node, "fontId").unwrap_or(0)).copied());
        let pattern = fills.get(parsed(node, "fillId").unwrap_or(0)).and_then(|&fill| find(fill, &["patternFill"]));
        let ground = pattern.and_then(|own| match attribute(own, "patternType") {
            None | Some("none") => Some(Rgb::WHITE),
            _ => colour(find(own, &["fgColor"])?),
        });
        let ink = font.and_then(|font| colour(find(font, &["color"])?));
        let format = codes.get(&id).copied().unwrap_or(built_in_format(id)).to_owned();
        CellStyle {
            format,
            look: font.map(look_of).unwrap_or_default(),
            is_lost: ink.zip(ground).is_some_and(|(ink, ground)| ink.is_lost_on(ground)),
        }
    };
    list("cellXfs").into_iter().map(style).collect()
}

fn add_appendix(sheet: &mut Sheet, part: &str, package: &mut Package, context: &mut ParseContext) -> Result<(), Error> {
    let related = package.relations(part, context)?;
    for source in package.all_required(related.of_kind("comments"), context)? {
        let list = parse(&source)?;
        let authors: Vec<String> = within(list.root(), "author").map(text).collect();
        for comment in within(list.root(), "comment") {
            let author = parsed(comment, "authorId")
                .and_then(|id: usize| authors.get(id))
                .filter(|author| !author.starts_with("tc="));
            let words: String = within(comment, "t").map(text).collect();
            sheet.add_comment(
                attribute(comment, "ref").and_then(position).unwrap_or_default(),
                author.map(String::as_str),
                &words,
            );
        }
    }
    for drawing in related.of_kind("drawing") {
        let (relations, source) = (package.relations(drawing, context)?, package.required(drawing, context)?);
        Drawings { package, context, relations: &relations }
            .blocks(parse(&source)?.root_element(), &mut sheet.appendix)?;
    }
    package.embedded_files.extend(related.of_kind("package").chain(related.of_kind("oleObject")).map(String::from));
    Ok(())
}

/// Of a name such as `B7`.
fn position(name: &str) -> Option<Position> {
    let (letters, digits) =
        name.split_at(name.find(|c: char| !c.is_ascii_uppercase()).filter(|count| (1..4).contains(count))?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column - 1))
}
