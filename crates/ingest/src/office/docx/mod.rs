//! A Word file: its body, then its notes, then its headers and footers.

mod body;
mod looks;
mod numbering;

use std::collections::{HashMap, HashSet};

use roxmltree::{Document, Node};

use super::drawing::Drawings;
use super::package::{Package, Relations};
use crate::context::{ParseContext, comment};
use crate::xml::{attribute, name, named, parse, text, within};
use crate::{Error, Extracted};
use body::{Body, BodyParser};
use looks::Looks;
use numbering::Numbering;

/// A part's source, with the parts that it refers to.
type Part = (String, Relations);

pub fn read(package: &mut Package, context: &mut ParseContext) -> Result<Extracted, Error> {
    let main = package.main_part(context)?;
    let mut load =
        |name: &str| Ok::<Part, Error>((package.required(name, context)?, package.relations(name, context)?));
    let main = [load(&main)?];
    let mut parts = |kinds: &[&'static str]| {
        kinds.iter().flat_map(|kind| main[0].1.of_kind(kind)).map(&mut load).collect::<Result<Vec<_>, _>>()
    };
    let (numbering, styles, comments) = (parts(&["numbering"])?, parts(&["styles"])?, parts(&["comments"])?);
    let (notes, margins) = (parts(&["footnotes", "endnotes"])?, parts(&["header", "footer"])?);
    let [numbering, styles, comments, main, notes, margins] =
        [&numbering[..], &styles, &comments, &main, &notes, &margins].map(parse_all);
    let (numbering, styles, comments, main, notes, margins) = (numbering?, styles?, comments?, main?, notes?, margins?);

    let styles = styles.first().map(|(part, _)| part);
    let remarks = comments.iter().flat_map(|(part, _)| named(part.root_element(), "comment"));
    let mut body = Body {
        numbering: Numbering::new(numbering.first().map(|(part, _)| part), styles),
        looks: Looks::new(styles, &main.iter().chain(&margins).map(|(part, _)| part).collect::<Vec<_>>()),
        comments: remarks.clone().filter_map(|node| Some((attribute(node, "id")?, node))).collect(),
        notes: Vec::new(),
        note_counts: HashMap::new(),
    };
    let mut blocks_of = |body: &mut Body, node: Node, relations: &Relations, context: &mut ParseContext| {
        BodyParser::new(body, Drawings { package, context, relations }).blocks(node)
    };
    let mut blocks = blocks_of(&mut body, main[0].0.root_element(), main[0].1, context)?;

    let all_notes =
        notes.iter().flat_map(|(part, relations)| part.root_element().children().map(move |note| (note, *relations)));
    let by_id: HashMap<_, _> =
        all_notes.map(|(note, relations)| ((name(note), attribute(note, "id")), (note, relations))).collect();
    for (kind, id, label) in std::mem::take(&mut body.notes) {
        let Some(&(note, relations)) = by_id.get(&(kind, Some(id.as_str()))) else {
            context.warn("A note that the text refers to is missing from the file.");
            continue;
        };
        let text = blocks_of(&mut body, note, relations, context)?.join("\n\n");
        blocks.push(format!("[{label}] {}", context.expansion.copy(&text)));
    }
    let mut seen = HashSet::new();
    for (part, relations) in &margins {
        let own = blocks_of(&mut body, part.root_element(), relations, context)?;
        blocks
            .extend(own.into_iter().filter(|block| block.contains(char::is_alphabetic) && seen.insert(block.clone())));
    }
    let is_left = |node: &Node| attribute(*node, "id").is_none_or(|id| body.comments.contains_key(id));
    blocks.extend(
        remarks
            .filter(is_left)
            .filter_map(|node| comment(attribute(node, "author"), &within(node, "t").map(text).collect::<String>())),
    );
    if !body.notes.is_empty() {
        context.warn("A note that a note, a header or a footer refers to was not read from there.");
    }
    if body.numbering.fell_back {
        context.warn("Some automatic numbers have a format that is not known, and are given in digits.");
    }
    Ok(blocks.join("\n\n").into())
}

fn parse_all(parts: &[Part]) -> Result<Vec<(Document<'_>, &Relations)>, Error> {
    parts.iter().map(|(source, relations)| Ok((parse(source)?, relations))).collect()
}
