//! Inputs as sound ZIP archives of XML. Beside XML, `{name attributes|content}` spells an element, in a way that stays
//! well-formed when it is mutated.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub fn xml(root: &str, mut rest: &str) -> String {
    let (mut xml, mut open) = (format!("<{root} xmlns:r='r'>"), Vec::new());
    while let Some(at) = rest.find(['{', '}']) {
        xml += &rest[..at];
        let is_opening = rest[at..].starts_with('{');
        rest = &rest[at + 1..];
        if is_opening {
            let (tag, after) = rest.split_at(rest.find(['|', '{', '}']).unwrap_or(rest.len()));
            xml += &format!("<{tag}>");
            open.push(tag.split(' ').next().unwrap_or_default());
            rest = after.strip_prefix('|').unwrap_or(after);
        } else {
            xml.extend(open.pop().map(|name| format!("</{name}>")));
        }
    }
    xml += rest;
    xml.extend(open.into_iter().rev().chain([root]).map(|name| format!("</{name}>")));
    xml
}

/// Each part is named after its kind, and every part refers to all of them. The first is the main one.
pub fn package(media_type: &str, parts: &[(&str, String)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, content: &str| {
        writer.start_file(name, SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored)).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    };
    let relation = |(kind, _): &(&str, String)| format!("<R Id='{kind}' Type='{kind}' Target='{kind}.xml'/>");
    let related: String = parts[1..].iter().map(relation).collect();
    add("mimetype", media_type);
    add("META-INF/container.xml", &format!("<rootfile full-path='{}.xml'/>", parts[0].0));
    add("_rels/.rels", &format!("<Rs><R Type='officeDocument' Target='{}.xml'/></Rs>", parts[0].0));
    for (kind, content) in parts {
        add(&format!("{kind}.xml"), content);
        add(&format!("_rels/{kind}.xml.rels"), &format!("<Rs>{related}</Rs>"));
    }
    writer.finish().unwrap().into_inner()
}
