//! OpenDocument's paragraphs, lists, tables and frames as text.

use std::collections::HashMap;

use roxmltree::Node;

use super::styles::{Counters, Inherited, LEVELS, Styles};
use crate::context::{ParseContext, TRACKED_CHANGES, comment, ink};
use crate::office::package::{Package, resolved};
use crate::paragraph::Paragraph;
use crate::symbols::check_box;
use crate::table::Grid;
use crate::xml::{attribute, find, is_true, name, parse, parsed, text, within};
use crate::{Error, html};

/// Of the spaces, or the cells of a text's table, that one element stands for.
const MOST_REPEATS: usize = 100;

pub struct TextParser<'a, 'd, 'p, 'c> {
    pub styles: Styles<'a>,
    pub package: &'d mut Package<'p>,
    pub context: &'d mut ParseContext<'c>,
    /// Each after its label.
    pub notes: Vec<String>,
    /// Each one's author and text. They wait for the end of their paragraph, table or sheet.
    pub remarks: Vec<(Option<String>, String)>,
    /// A form's controls, by id.
    controls: HashMap<&'a str, Node<'a, 'a>>,
    /// By list style. Headings count under "".
    counters: HashMap<&'a str, Counters>,
    depth: usize,
}

#[derive(Default)]
struct Flow<'a> {
    blocks: Vec<String>,
    paragraph: Paragraph,
    /// Frames wait for the paragraph's end, so as not to cut a sentence.
    frames: Vec<String>,
    /// The style of each open list.
    lists: Vec<&'a str>,
    label: Option<String>,
}

impl<'a, 'd, 'p, 'c> TextParser<'a, 'd, 'p, 'c> {
    pub fn new(
        styles: Styles<'a>,
        body: Node<'a, 'a>,
        package: &'d mut Package<'p>,
        context: &'d mut ParseContext<'c>,
    ) -> Self {
        let controls = within(body, "forms")
            .flat_map(|forms| forms.descendants())
            .filter_map(|own| Some((attribute(own, "id")?, own)))
            .collect();
        Self {
            styles,
            package,
            context,
            notes: Vec::new(),
            remarks: Vec::new(),
            controls,
            counters: HashMap::new(),
            depth: 0,
        }
    }

    /// With `is_outermost`, comments follow their paragraphs.
    pub fn blocks(&mut self, node: Node<'a, 'a>, outer: Inherited, is_outermost: bool) -> Result<String, Error> {
        let (mut flow, around) = (Flow::default(), self.depth);
        self.depth = if is_outermost { 0 } else { around + 1 };
        self.children(node, outer, &mut flow)?;
        self.end_paragraph(&mut flow);
        self.depth = around;
        self.context.expansion.check().map(|()| flow.blocks.join("\n\n"))
    }

    fn end_paragraph(&mut self, flow: &mut Flow) {
        let (text, label) = (flow.paragraph.take(), flow.label.take().unwrap_or_default());
        flow.blocks.extend((ink(&text) > 0).then(|| self.context.expansion.copy(&label) + text.trim()));
        flow.blocks.extend(flow.frames.drain(..).filter(|frame| ink(frame) > 0));
        if self.depth == 0 {
            flow.blocks.extend(self.remarks.drain(..).filter_map(|(author, words)| comment(author.as_deref(), &words)));
        }
    }

    fn children(&mut self, node: Node<'a, 'a>, outer: Inherited, flow: &mut Flow<'a>) -> Result<(), Error> {
        let holds_text = node.ancestors().take(8).any(|own| matches!(name(own), "p" | "h"))
            && !matches!(name(node), "frame" | "text-box" | "note-body");
        for child in node.children() {
            if child.is_element() {
                self.element(child, outer, flow)?;
            } else if let Some(words) = child.text().filter(|words| child.is_text() && (holds_text || ink(words) > 0)) {
                let mut words = words.replace(['\n', '\r', '\t'], " ");
                while words.contains("  ") {
                    words = words.replace("  ", " ");
                }
                flow.paragraph.write(&words, outer.seen(), &mut self.context.omitted);
            }
        }
        Ok(())
    }

    fn element(&mut self, node: Node<'a, 'a>, outer: Inherited, flow: &mut Flow<'a>) -> Result<(), Error> {
        let mut own =
            if name(node) == "list" { outer } else { self.styles.apply(attribute(node, "style-name"), outer) };
        own.look.is_hidden |= attribute(node, "display") == Some("none") || is_true(node, "is-hidden");
        let mut write = |words: &str| flow.paragraph.write(words, own.seen(), &mut self.context.omitted);
        match name(node) {
            "s" => write(&" ".repeat(parsed(node, "c").unwrap_or(1).min(MOST_REPEATS))),
            "tab" => write("\t"),
            "line-break" => write("\n"),
            "control" => write(
                &attribute(node, "control")
                    .and_then(|id| self.controls.get(id))
                    .map(|&own| control_value(own))
                    .unwrap_or_default(),
            ),
            "fieldmark" | "fieldmark-start" => write(field_value(node).unwrap_or_default()),
            "p" | "h" => {
                let level = parsed(node, "outline-level").unwrap_or(1usize).clamp(1, LEVELS) - 1;
                if name(node) == "h"
                    && flow.lists.is_empty()
                    && self.styles.outline.is_some()
                    && !is_true(node, "is-list-header")
                {
                    flow.label = Some(self.counters.entry("").or_default().label(self.styles.outline, level, None))
                        .filter(|label| label != "• ");
                }
                own.look.is_hidden |= within(node, "hidden-paragraph").any(|field| is_true(field, "is-hidden"));
                self.children(node, own, flow)?;
                self.end_paragraph(flow);
            }
            "list" => {
                let style = attribute(node, "style-name").or(flow.lists.last().copied()).unwrap_or("-");
                if flow.lists.is_empty()
                    && !is_true(node, "continue-numbering")
                    && attribute(node, "continue-list").is_none()
                {
                    self.counters.remove(style);
                }
                flow.lists.push(style);
                self.children(node, own, flow)?;
                flow.lists.pop();
            }
            "list-item" => {
                let (style, level) = (flow.lists.last().copied().unwrap_or("-"), flow.lists.len().clamp(1, LEVELS) - 1);
                if node.first_element_child().is_some_and(|first| name(first) != "list") {
                    flow.label = Some(self.counters.entry(style).or_default().label(
                        self.styles.list(style),
                        level,
                        parsed(node, "start-value"),
                    ));
                }
                self.children(node, own, flow)?;
            }
            "table" => {
                flow.frames.push(self.table(node, own)?);
                self.end_paragraph(flow);
            }
            "note" if own.seen().is_read() => {
                let label = format!("[{}]", find(node, &["note-citation"]).map(text).unwrap_or_default());
                let body =
                    find(node, &["note-body"]).map(|body| self.blocks(body, Inherited::on(None), false)).transpose()?;
                flow.paragraph.push(&label);
                self.notes.push(format!("{label} {}", body.unwrap_or_default()));
            }
            "annotation" => {
                let words = within(node, "p").map(|line| {
                    line.descendants().filter(Node::is_text).filter_map(|own| own.text()).collect::<String>()
                });
                self.remarks.push((find(node, &["creator"]).map(text), words.collect::<Vec<_>>().join(" ")));
            }
            "notes" => {
                let said = self.blocks(node, Inherited::on(None), false)?.replace("\n\n", " ");
                flow.frames.extend((ink(&said) > 0).then(|| format!("[Speaker's notes: {said}]")));
            }
            "text-box" | "custom-shape" | "rect" | "ellipse" | "caption" => {
                own.ground = None;
                flow.frames.push(self.blocks(node, own, false)?);
            }
            "object" | "object-ole" | "image" => self.embedded(node, flow)?,
            "tracked-changes" if node.first_element_child().is_some() => self.context.warn(TRACKED_CHANGES),
            own if own.ends_with("-source") || own.ends_with("-decls") => {}
            "forms" | "ruby-text" | "title" | "desc" | "number" | "page-number" | "binary-data" | "event-listeners" => {
            }
            _ => self.children(node, own, flow)?,
        }
        Ok(())
    }

    fn table(&mut self, node: Node<'a, 'a>, outer: Inherited) -> Result<String, Error> {
        let mut grid = Grid::default();
        for row in rows_of(node) {
            grid.begin_row(&mut self.context.expansion);
            for cell in row.children().filter(|&cell| name(cell) == "table-cell") {
                let text = self.blocks(cell, self.styles.apply(attribute(cell, "style-name"), outer), false)?;
                let [columns, rows, repeats] = ["columns-spanned", "rows-spanned", "columns-repeated"]
                    .map(|kind| parsed(cell, &format!("number-{kind}")).unwrap_or(1usize));
                for _ in 1..repeats.min(MOST_REPEATS) {
                    let copy = self.context.expansion.copy(&text);
                    grid.add_cell(copy, 1, 1, &mut self.context.expansion);
                }
                grid.add_cell(text, columns, rows, &mut self.context.expansion);
            }
        }
        Ok(grid.render(&mut self.context.expansion))
    }

    /// A formula or a chart is a folder of the package, and any other object is a file in it.
    fn embedded(&mut self, node: Node, flow: &mut Flow) -> Result<(), Error> {
        let part = resolved("", attribute(node, "href").unwrap_or_default());
        let is_stand_in = node.prev_sibling_element().is_some();
        match name(node) {
            "image" => self.package.pictures.extend((!is_stand_in).then_some(part)),
            "object-ole" => self.package.embedded_files.push(part),
            _ => {
                let Some(source) = self.package.text(&format!("{part}/content.xml"), self.context)? else {
                    return Ok(());
                };
                let object = parse(&source)?;
                if name(object.root_element()) == "math" {
                    flow.paragraph.push_formula(&html::chapter_text(&source, true, &[], self.context)?);
                } else if let Some(body) = find(object.root_element(), &["body"]).filter(|_| self.depth < 8) {
                    let mut inner = TextParser::new(Styles::default(), body, self.package, self.context);
                    inner.depth = self.depth;
                    flow.frames.push(inner.blocks(body, Inherited::on(None), false)?);
                }
            }
        }
        Ok(())
    }
}

/// Those of this table, which may be in groups.
pub fn rows_of<'a>(table: Node<'a, 'a>) -> Vec<Node<'a, 'a>> {
    let inside = |child: Node<'a, 'a>| match name(child) {
        "table-row" => vec![child],
        "table-header-rows" | "table-rows" | "table-row-group" => rows_of(child),
        _ => Vec::new(),
    };
    table.children().flat_map(inside).collect()
}

fn control_value(control: Node) -> String {
    let label = attribute(control, "label").unwrap_or_default();
    let chosen = || {
        control
            .children()
            .find(|&option| is_true(option, "current-selected"))
            .and_then(|option| attribute(option, "label"))
    };
    match name(control) {
        "checkbox" => format!("{} {label}", check_box(attribute(control, "current-state") == Some("checked"))),
        "radio" => format!("{} {label}", check_box(is_true(control, "current-selected"))),
        "password" | "hidden" => String::new(),
        _ => attribute(control, "current-value").or_else(chosen).unwrap_or(label).to_owned(),
    }
}

/// Of one of Word's form fields, as LibreOffice saves it.
fn field_value<'a>(field: Node<'a, '_>) -> Option<&'a str> {
    let values = |key: &'static str| {
        field
            .children()
            .filter(move |&own| attribute(own, "name") == Some(key))
            .filter_map(|own| attribute(own, "value"))
    };
    if attribute(field, "type")?.ends_with("CHECKBOX") {
        return Some(check_box(values("Checkbox_Checked").any(|value| value == "true")));
    }
    values("Dropdown_ListEntry").nth(values("Dropdown_Selected").next()?.parse().ok()?)
}
