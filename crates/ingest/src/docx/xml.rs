//! Elements and attributes by their local names, which Word's strict and transitional formats share.

use roxmltree::Node;

pub fn named<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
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
