//! Elements and attributes by their local names, which a format's strict and transitional forms share.

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, ErrorKind};

/// Readers call themselves for each level.
const DEEPEST_ELEMENT: usize = 256;

pub fn parse(part: &str) -> Result<Document<'_>, Error> {
    let document = Document::parse_with_options(part, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
        .map_err(|error| {
            ErrorKind::Damaged.because(format!("the file is cut or damaged: its XML cannot be read ({error})"))
        })?;
    let mut open = Vec::new();
    for node in document.descendants() {
        while open.pop_if(|last| Some(*last) != node.parent()).is_some() {}
        open.push(node);
        if open.len() > DEEPEST_ELEMENT {
            return Err(
                ErrorKind::TooLarge.because(format!("the file's XML is nested more than {DEEPEST_ELEMENT} deep"))
            );
        }
    }
    Ok(document)
}

pub fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

/// At any depth, `node` included.
pub fn within<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.descendants().filter(move |inner| inner.tag_name().name() == name)
}

pub fn parsed<T: std::str::FromStr>(node: Node, name: &str) -> Option<T> {
    attribute(node, name)?.trim().parse().ok()
}

pub fn is_true(node: Node, name: &str) -> bool {
    matches!(attribute(node, name), Some("1" | "true"))
}

pub fn named<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> + Clone {
    node.children().filter(move |child| child.tag_name().name() == name)
}

pub fn find<'a, 'x>(node: Node<'a, 'x>, path: &[&'static str]) -> Option<Node<'a, 'x>> {
    path.iter().try_fold(node, |node, name| named(node, name).next())
}

pub fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

/// A comment may part an element's text into several nodes.
pub fn text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|part| part.text()).collect()
}

pub fn value<'a>(node: Node<'a, '_>, path: &[&'static str]) -> Option<&'a str> {
    attribute(find(node, path)?, "val")
}

pub fn number(node: Node, path: &[&'static str]) -> Option<u32> {
    value(node, path)?.parse().ok()
}

pub fn is_on(node: Node, path: &[&'static str]) -> bool {
    find(node, path).is_some() && !matches!(value(node, path), Some("0" | "false" | "off"))
}
