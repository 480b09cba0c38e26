//! Walks a page's tree and writes its text. A page may nest to any depth, so nothing here calls itself.

use ego_tree::iter::Edge;
use scraper::{ElementRef, Html, Node};

use super::sheets::Sheets;
use super::style::Style;
use crate::context::{ParseContext, ink};
use crate::math::{DEEPEST_TERM, Term};
use crate::paragraph::Paragraph;
use crate::symbols::check_box;
use crate::table::Grid;
use crate::{Error, numerals};

/// Code and data, which are no text that was hidden.
const UNSHOWN: [&str; 16] = [
    "clipPath",
    "datalist",
    "defs",
    "desc",
    "iframe",
    "ix:header",
    "mask",
    "metadata",
    "noembed",
    "noframes",
    "noscript",
    "rp",
    "rt",
    "script",
    "style",
    "template",
];

pub fn write(page: &Html, sheets: &Sheets, outermost: Style, context: &mut ParseContext) -> Result<String, Error> {
    let mut writer = Writer {
        text: Paragraph::default(),
        marker: None,
        lists: Vec::new(),
        tables: Vec::new(),
        around_cells: Vec::new(),
        context,
    };
    let (mut styles, mut skipped) = (Vec::<Style>::new(), None);
    for edge in page.tree.root().traverse() {
        let style = styles.last().copied().unwrap_or(outermost);
        match (edge, skipped) {
            (Edge::Close(node), Some(id)) if node.id() == id => skipped = None,
            (_, Some(_)) => {}
            (Edge::Open(node), None) => match (node.value(), ElementRef::wrap(node)) {
                (Node::Text(text), _) => writer.write(text, style),
                (_, Some(element)) => {
                    let own = style.of_child(element.value(), &sheets.declarations(element));
                    if writer.open(element, own) { styles.push(own) } else { skipped = Some(node.id()) }
                }
                _ => {}
            },
            (Edge::Close(node), None) => ElementRef::wrap(node).into_iter().for_each(|element| {
                styles.pop();
                writer.close(element, style);
            }),
        }
        writer.context.expansion.check()?;
    }
    Ok(writer.text.take().trim().to_owned())
}

struct Writer<'a, 'c> {
    /// Of the open cell, or else of the page.
    text: Paragraph,
    /// A list item's number, which waits for the item's first word.
    marker: Option<String>,
    /// The next number and the format of each open list.
    lists: Vec<(u32, &'static str)>,
    tables: Vec<Grid>,
    around_cells: Vec<Paragraph>,
    context: &'a mut ParseContext<'c>,
}

impl Writer<'_, '_> {
    /// Returns whether its content is still to be written.
    fn open(&mut self, element: ElementRef, style: Style) -> bool {
        let (name, number) = (element.value().name(), |name| element.attr(name)?.trim().parse::<u32>().ok());
        let is_data = element.value().name.prefix.as_deref() == Some("ix") && name == "header";
        if UNSHOWN.contains(&name)
            || is_data
            || name == "title"
                && element.ancestors().any(|outer| outer.value().as_element().is_some_and(|own| own.name() == "svg"))
        {
            return false;
        }
        if style.is_removed() {
            self.context.omitted.hidden += element.text().map(ink).sum::<usize>();
            return false;
        }
        self.end_block(style.is_block);
        match name {
            "br" => self.text.push("\n"),
            "text" => self.write(" ", style),
            "ul" => self.lists.push((1, "bullet")),
            "ol" => self
                .lists
                .push((number("start").unwrap_or(1), numerals::format_like(element.attr("type").unwrap_or("1")))),
            "li" => {
                let label = self.lists.last_mut().and_then(|(next, format)| {
                    let value = number("value").unwrap_or(*next);
                    *next = value.saturating_add(1);
                    numerals::spell(value, format)
                });
                self.marker = Some(label.map_or("• ".into(), |label| label + ". "));
            }
            "table" => self.tables.push(Grid::default()),
            "tr" => self.tables.last_mut().into_iter().for_each(|table| table.begin_row(&mut self.context.expansion)),
            "td" | "th" => self.around_cells.push(std::mem::take(&mut self.text)),
            "math" if style.look().is_read() => {
                self.text.push(&self.marker.take().unwrap_or_default());
                self.text.push_formula(&term(element, 0).mathml_text());
                return false;
            }
            "input" | "select" => {
                self.write(&format!(" {} ", value_of(element)), style);
                return false;
            }
            _ => {}
        }
        true
    }

    fn close(&mut self, element: ElementRef, style: Style) {
        match element.value().name() {
            "li" => self.marker = None,
            "ol" | "ul" => _ = self.lists.pop(),
            "td" | "th" => {
                let text = std::mem::replace(&mut self.text, self.around_cells.pop().unwrap_or_default()).take();
                let span = |name| element.attr(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1);
                match self.tables.last_mut() {
                    Some(table) => table.add_cell(text, span("colspan"), span("rowspan"), &mut self.context.expansion),
                    None => self.text.push(&format!(" {text}")),
                }
            }
            "table" => {
                let text = self.tables.pop().unwrap_or_default().render(&mut self.context.expansion);
                self.end_block(true);
                self.text.push(&text);
                self.end_block(true);
            }
            _ => {}
        }
        self.end_block(style.is_block);
    }

    fn end_block(&mut self, is_block: bool) {
        if is_block {
            let text = self.text.settled();
            text.truncate(text.trim_end().len());
            *text += "\n\n";
        }
    }

    fn write(&mut self, text: &str, style: Style) {
        let (mut written, look) = (String::new(), style.look());
        let mut is_after_space = look.is_read() && self.text.ends_with(&[' ', '\n']);
        for c in text.chars() {
            let is_space = !style.is_preformatted && (c.is_ascii_whitespace() || c == '\u{A0}');
            written.extend((!is_space || !is_after_space).then_some(if is_space { ' ' } else { c }));
            is_after_space = is_space;
        }
        if let Some(marker) = self.marker.take_if(|_| look.is_read() && !written.trim().is_empty()) {
            self.text.push(&marker);
            written = written.trim_start().to_owned();
        }
        self.text.write(&written, look, &mut self.context.omitted);
    }
}

/// What a form's control shows.
fn value_of(control: ElementRef) -> String {
    match control.attr("type").unwrap_or("text").to_ascii_lowercase().as_str() {
        _ if control.value().name() == "select" => {
            let options = || control.descendent_elements().filter(|own| own.value().name() == "option");
            let chosen: Vec<String> =
                options().filter(|own| own.attr("selected").is_some()).map(|own| own.text().collect()).collect();
            if chosen.is_empty() { options().take(1).flat_map(|own| own.text()).collect() } else { chosen.join(", ") }
        }
        "checkbox" | "radio" => check_box(control.attr("checked").is_some()).into(),
        "hidden" | "password" | "file" | "image" | "range" | "color" => String::new(),
        _ => control.attr("value").unwrap_or_default().into(),
    }
}

fn term(element: ElementRef, depth: usize) -> Term {
    let name = element.value().name().rsplit(':').next().unwrap_or_default().to_owned();
    if depth == DEEPEST_TERM || element.child_elements().next().is_none() {
        let text: String = element.text().collect();
        return Term { text: if name == "mtext" { text } else { text.trim().to_owned() }, name, children: Vec::new() };
    }
    Term { name, text: String::new(), children: element.child_elements().map(|child| term(child, depth + 1)).collect() }
}
