//! A book: its chapters, in the order of its spine.

use super::package::{Package, resolved};
use crate::context::ParseContext;
use crate::text::decode_declared;
use crate::xml::{attribute, parse, within};
use crate::{Error, ErrorKind, Extracted, html};

pub fn read(package: &mut Package, context: &mut ParseContext) -> Result<Extracted, Error> {
    let container = package.required("META-INF/container.xml", context)?;
    let container = parse(&container)?;
    let root = within(container.root(), "rootfile").find_map(|file| attribute(file, "full-path")).unwrap_or_default();
    let contents = package.required(root, context)?;
    let contents = parse(&contents)?;
    let item =
        |node| Some((attribute(node, "id")?, attribute(node, "media-type")?, resolved(root, attribute(node, "href")?)));
    let items: Vec<(&str, &str, String)> = within(contents.root(), "item").filter_map(item).collect();
    let locked = package.text("META-INF/encryption.xml", context)?.unwrap_or_default();

    let mut sheets = Vec::new();
    for (_, kind, part) in &items {
        if *kind == "text/css" {
            let bytes = package.bytes(part, context)?.unwrap_or_default();
            sheets.push((part.clone(), String::from_utf8_lossy(&bytes).into_owned()));
        } else if kind.starts_with("image/") {
            package.pictures.push(part.clone());
        }
    }
    let mut book = Extracted::default();
    for id in within(contents.root(), "itemref").filter_map(|node| attribute(node, "idref")) {
        let found = items.iter().find(|(own, ..)| *own == id);
        if found.is_some_and(|(.., part)| locked.contains(part.as_str())) {
            return Err(ErrorKind::Unsupported.because("the book is locked by DRM"));
        }
        let Some(bytes) = found.map(|(.., part)| package.bytes(part, context)).transpose()?.flatten() else {
            context.warn("A chapter that the book lists is missing from the file.");
            continue;
        };
        let source = context.decoded(decode_declared(&bytes, None, None)?).text;
        let is_xml = found.is_some_and(|(_, kind, _)| kind.ends_with("xml"));
        book.append(None, "", html::chapter_text(&source, is_xml, &sheets, context)?);
        context.options.limits.check_text(book.text.len())?;
    }
    Ok(book)
}
