//! Office's equations.

use roxmltree::Node;

use crate::math::Term;
use crate::xml::{attribute, name, text};

pub fn formula(node: Node) -> String {
    term(node).office_text()
}

fn term(node: Node) -> Term {
    let own = if name(node) == "t" { text(node) } else { attribute(node, "val").unwrap_or_default().to_owned() };
    Term {
        name: name(node).to_owned(),
        text: own,
        children: node.children().filter(Node::is_element).map(term).collect(),
    }
}
