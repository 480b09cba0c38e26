//! OpenDocument: a text, a spreadsheet or a presentation. A cell holds its text as it is displayed.

mod styles;
mod text;

use std::collections::HashSet;

use roxmltree::Node;

use super::package::Package;
use super::sheet::Sheet;
use crate::colour::Rgb;
use crate::context::ParseContext;
use crate::xml::{attribute, find, name, named, parse, parsed, within};
use crate::{Error, ErrorKind, Extracted};
use styles::{Inherited, Styles};
use text::{TextParser, rows_of};

pub fn read(package: &mut Package, context: &mut ParseContext) -> Result<Extracted, Error> {
    if package.text("META-INF/manifest.xml", context)?.is_some_and(|manifest| manifest.contains(":encryption-data")) {
        return Err(ErrorKind::Unsupported.because("the file has a password; save it without one"));
    }
    let (content, shared) = (package.required("content.xml", context)?, package.text("styles.xml", context)?);
    let (content, shared, mut styles) =
        (parse(&content)?, shared.as_deref().map(parse).transpose()?, Styles::default());
    shared.iter().chain([&content]).for_each(|part| styles.add(part.root_element()));
    let Some(body) = find(content.root_element(), &["body"]).and_then(|body| body.first_element_child()) else {
        return Ok(Extracted::default());
    };
    let (mut parser, mut extracted) = (TextParser::new(styles, body, package, context), Extracted::default());
    match name(body) {
        "spreadsheet" => {
            for table in named(body, "table") {
                sheet_of(table, &mut parser)?.append_to(&mut extracted, parser.context)?;
            }
        }
        "presentation" => {
            for (number, page) in (1..).zip(named(body, "page")) {
                let mut own = parser.styles.apply(attribute(page, "style-name"), Inherited::on(None));
                own.ground = None;
                extracted.append(Some(&format!("Slide {number}")), "", parser.blocks(page, own, true)?);
            }
        }
        _ => {
            let layouts = shared.iter().flat_map(|part| within(part.root(), "page-layout-properties"));
            let is_coloured = layouts.into_iter().any(|own| {
                attribute(own, "background-color").is_some_and(|colour| colour != "transparent" && colour != "#ffffff")
            });
            let is_behind = within(content.root(), "graphic-properties")
                .any(|own| attribute(own, "run-through") == Some("background"));
            extracted.append(
                None,
                "",
                parser.blocks(body, Inherited::on((!is_coloured && !is_behind).then_some(Rgb::WHITE)), true)?,
            );
            extracted.append(None, "", parser.notes.join("\n\n"));
            let mut seen = HashSet::new();
            for root in shared.iter().map(|part| part.root_element()) {
                // Automatic styles have the same names in both parts.
                parser.styles.add(root);
                for margin in within(root, "master-page").flat_map(|page| page.children()).filter(Node::is_element) {
                    let text = parser.blocks(margin, Inherited::on(None), true)?;
                    extracted.append(
                        None,
                        "",
                        if text.contains(char::is_alphabetic) && seen.insert(text.clone()) {
                            text
                        } else {
                            String::new()
                        },
                    );
                }
            }
        }
    }
    Ok(extracted)
}

fn sheet_of<'a>(table: Node<'a, 'a>, parser: &mut TextParser<'a, '_, '_, '_>) -> Result<Sheet, Error> {
    let is_hidden = parser.styles.apply(attribute(table, "style-name"), Inherited::on(None)).look.is_hidden;
    let mut sheet = Sheet { name: attribute(table, "name").unwrap_or_default().into(), is_hidden, ..Sheet::default() };
    let count = |node, kind: &str| parsed(node, &format!("number-{kind}")).unwrap_or(1u32).max(1);
    let is_collapsed = |node| attribute(node, "visibility").is_some_and(|own| own != "visible");
    let (mut column_styles, mut first) = (Vec::new(), 0u32);
    for column in within(table, "table-column") {
        let last = first.saturating_add(count(column, "columns-repeated") - 1);
        sheet.hidden_columns.extend(is_collapsed(column).then_some(first..=last));
        column_styles.push((last, attribute(column, "default-cell-style-name")));
        first = last.saturating_add(1);
    }
    let ground = within(table, "conditional-formats").next().is_none().then_some(Rgb::WHITE);
    let mut top = 0u32;
    for row in rows_of(table) {
        let (rows, mut left) = (top..top.saturating_add(count(row, "rows-repeated")), 0u32);
        for cell in row.children().filter(Node::is_element) {
            let columns = left..left.saturating_add(count(cell, "columns-repeated"));
            let of_column = column_styles
                .get(column_styles.partition_point(|(last, _)| *last < left))
                .and_then(|(_, style)| *style);
            let mut own = parser.styles.apply(attribute(cell, "style-name").or(of_column), Inherited::on(ground));
            own.look.is_hidden |= name(cell) == "covered-table-cell" || is_collapsed(row);
            let text = if cell.has_children() { parser.blocks(cell, own, false)? } else { String::new() };
            for position in rows
                .clone()
                .take_while(|_| !text.is_empty())
                .flat_map(|row| columns.clone().map(move |column| (row, column)))
            {
                parser.context.expansion.add_cells(1);
                sheet.set(position, &parser.context.expansion.copy(&text));
                parser.context.expansion.check()?;
            }
            parser
                .remarks
                .drain(..)
                .for_each(|(author, words)| sheet.add_comment((top, left), author.as_deref(), &words));
            sheet.merges.extend(
                (count(cell, "rows-spanned") > 1)
                    .then(|| ((top, left), (top.saturating_add(count(cell, "rows-spanned") - 1), left))),
            );
            left = columns.end;
        }
        top = rows.end;
    }
    for shapes in named(table, "shapes") {
        sheet.appendix.push(parser.blocks(shapes, Inherited::on(None), true)?);
    }
    Ok(sheet)
}
