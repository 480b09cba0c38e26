//! A presentation: each slide that is shown, with its speaker's notes and its comments.

use roxmltree::Node;

use super::drawing::Drawings;
use super::package::Package;
use crate::context::{ParseContext, comment};
use crate::xml::{attribute, find, name, parse, parsed, text, within};
use crate::{Error, Extracted};

pub fn read(package: &mut Package, context: &mut ParseContext) -> Result<Extracted, Error> {
    let main = package.main_part(context)?;
    let (slides, source) = (package.relations(&main, context)?, package.required(&main, context)?);
    let presentation = parse(&source)?;
    let size = within(presentation.root(), "sldSz").find_map(|size| parsed(size, "cx").zip(parsed(size, "cy")));
    let listed = find(presentation.root_element(), &["sldIdLst"]).into_iter().flat_map(|list| within(list, "sldId"));
    let mut extracted = Extracted::default();
    for (number, slide) in (1..).zip(listed) {
        let part = slides.named_by(slide).map_or("a slide", |relation| &relation.part);
        extracted.append(Some(&format!("Slide {number}")), "", slide_text(part, size, package, context)?);
        context.options.limits.check_text(extracted.text.len())?;
    }
    Ok(extracted)
}

fn slide_text(
    part: &str,
    size: Option<(i64, i64)>,
    package: &mut Package,
    context: &mut ParseContext,
) -> Result<String, Error> {
    let (relations, source) = (package.relations(part, context)?, package.required(part, context)?);
    let notes = package.all_required(relations.of_kind("notesSlide"), context)?;
    let comments = package.all_required(relations.of_kind("comments"), context)?;
    let (slide, mut blocks) = (parse(&source)?, Vec::new());
    let mut drawings = Drawings { package, context, relations: &relations };
    if matches!(attribute(slide.root_element(), "show"), Some("0" | "false")) {
        drawings.leave_out(slide.root());
        return Ok(String::new());
    }
    let mut shapes: Vec<Node> =
        find(slide.root_element(), &["cSld", "spTree"]).into_iter().flat_map(|tree| tree.children()).collect();
    shapes.sort_by_key(|&shape| !matches!(placeholder(shape), Some("title" | "ctrTitle")));
    for shape in shapes.into_iter().filter(|&shape| shape.is_element() && placeholder(shape) != Some("sldNum")) {
        if size.and_then(|size| is_off(shape, size)) == Some(true) {
            drawings.leave_out(shape)
        } else {
            drawings.blocks(shape, &mut blocks)?
        }
    }
    for source in &notes {
        let (page, mut said) = (parse(source)?, Vec::new());
        within(page.root(), "sp")
            .filter(|&shape| placeholder(shape) == Some("body"))
            .try_for_each(|shape| drawings.blocks(shape, &mut said))?;
        blocks
            .extend((!said.is_empty()).then(|| format!("[Speaker's notes: {}]", said.join(" ").replace("\n\n", " "))));
    }
    for source in &comments {
        let list = parse(source)?;
        let words = |own: Node| {
            own.descendants()
                .filter(|inner| matches!(name(*inner), "text" | "t"))
                .map(text)
                .collect::<Vec<_>>()
                .join(" ")
        };
        blocks.extend(within(list.root(), "cm").filter_map(|own| comment(None, &words(own))));
    }
    Ok(blocks.join("\n\n"))
}

fn placeholder<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    attribute(find(shape, &["nvSpPr", "nvPr", "ph"])?, "type")
}

/// Whether all of it lies beside the slide.
fn is_off(shape: Node, (width, height): (i64, i64)) -> Option<bool> {
    let place = within(shape, "xfrm").next()?;
    let pair = |name, keys: [&str; 2]| {
        parsed::<i64>(find(place, &[name])?, keys[0]).zip(parsed::<i64>(find(place, &[name])?, keys[1]))
    };
    let ((x, y), (own_width, own_height)) = (pair("off", ["x", "y"])?, pair("ext", ["cx", "cy"])?);
    Some(x >= width || y >= height || x.saturating_add(own_width) < 0 || y.saturating_add(own_height) < 0)
}
