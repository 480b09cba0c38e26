//! A Word file: its body, then its notes, then its headers and footers.

mod body;
mod numbering;
mod xml;

use std::collections::{HashMap, HashSet};
use std::io::{Cursor, Read};

use roxmltree::Document;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::expansion::ExpansionBudget;
use crate::{Error, ErrorKind, Extracted, Limits, decode_text};
use body::BodyParser;
use numbering::Numbering;
use xml::{attribute, named};

const OTHER_PACKAGES: [(&str, &str); 4] = [
    ("xl/workbook.xml", "an Excel workbook; save it as CSV or PDF"),
    ("ppt/presentation.xml", "a PowerPoint presentation; save it as PDF"),
    ("content.xml", "an OpenDocument file; save it as DOCX or PDF"),
    ("META-INF/container.xml", "an EPUB book; save it as PDF or text"),
];

pub fn read(bytes: &[u8], limits: &Limits) -> Result<Extracted, Error> {
    let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged("its ZIP directory", error))?;
    let mut package = Package { archive, limits, unpacked: 0 };
    let main = package.main_part()?;
    let related = package.relations(&main)?;
    let mut parts = |kind: &str| -> Result<Vec<String>, Error> {
        related.iter().filter(|(of, _)| of == kind).map(|(_, name)| package.required(name)).collect()
    };
    let (numbering, styles, comments) = (parts("numbering")?, parts("styles")?, parts("comments")?);
    let notes = [parts("footnotes")?, parts("endnotes")?].concat();
    let margins = [parts("header")?, parts("footer")?].concat();
    let main = package.required(&main)?;

    let (numbering, styles, notes) = (parse_all(&numbering)?, parse_all(&styles)?, parse_all(&notes)?);
    let mut parser = BodyParser::new(Numbering::new(numbering.first(), styles.first()), ExpansionBudget::new(*limits));
    let mut blocks = parser.blocks(parse(&main)?.root_element());
    blocks.extend(read_notes(&mut parser, &notes)?);
    if blocks.is_empty() {
        return Err(ErrorKind::Unsupported.because("the DOCX file has no text; if it holds scans, run OCR on them"));
    }
    let mut seen = HashSet::new();
    for part in parse_all(&margins)? {
        for block in parser.blocks(part.root_element()) {
            if block.contains(char::is_alphabetic) && seen.insert(block.clone()) {
                blocks.push(block);
            }
        }
    }
    parser.expansion.check()?;
    if !parser.notes.is_empty() {
        parser.warnings.insert("A note that a note, a header or a footer refers to was not read from there.");
    }
    if parse_all(&comments)?.iter().any(|part| named(part.root_element(), "comment").next().is_some()) {
        parser.warnings.insert("The file's comments were left out.");
    }
    let warnings = parser.warnings.into_iter().map(String::from).collect();
    Ok(Extracted { text: blocks.join("\n\n"), warnings, ..Extracted::default() })
}

/// The notes that were referred to so far, each after its label.
fn read_notes(parser: &mut BodyParser, parts: &[Document]) -> Result<Vec<String>, Error> {
    let mut by_id = HashMap::new();
    for note in parts.iter().flat_map(|part| part.root_element().children()) {
        by_id.entry((note.tag_name().name(), attribute(note, "id"))).or_insert(note);
    }
    let mut blocks = Vec::new();
    for (kind, id, label) in std::mem::take(&mut parser.notes) {
        let Some(&note) = by_id.get(&(kind, Some(id.as_str()))) else {
            parser.warnings.insert("A note that the text refers to is missing from the file.");
            continue;
        };
        let text = parser.blocks(note).join("\n\n");
        blocks.push(format!("[{label}] {}", parser.expansion.copy(&text)));
        parser.expansion.check()?;
    }
    parser.expansion.check().map(|()| blocks)
}

struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    limits: &'a Limits,
    unpacked: usize,
}

impl Package<'_> {
    fn main_part(&mut self) -> Result<String, Error> {
        let other = OTHER_PACKAGES.iter().find(|(part, _)| self.archive.index_for_name(part).is_some());
        let main = self.relations("")?.into_iter().find(|(kind, _)| kind == "officeDocument");
        let what = other.map_or("a ZIP archive, and not DOCX; unpack it", |(_, what)| what);
        let main = main.filter(|_| other.is_none()).map(|(_, name)| name);
        main.ok_or_else(|| ErrorKind::Unsupported.because(format!("the file is {what}")))
    }

    /// The kind and the name of each part that `part` refers to.
    fn relations(&mut self, part: &str) -> Result<Vec<(String, String)>, Error> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |at| at + 1));
        let Some(list) = self.part(&format!("{folder}_rels/{file}.rels"))? else { return Ok(Vec::new()) };
        let relation = |node| {
            let (kind, target) = (attribute(node, "Type")?.rsplit('/').next()?, attribute(node, "Target")?);
            let inside = || format!("{folder}{}", target.trim_start_matches("./"));
            Some((kind.to_owned(), target.strip_prefix('/').map_or_else(inside, String::from)))
        };
        Ok(parse(&list)?.root_element().children().filter_map(relation).collect())
    }

    fn required(&mut self, name: &str) -> Result<String, Error> {
        self.part(name)?.ok_or_else(|| damaged(name, "it is missing"))
    }

    fn part(&mut self, name: &str) -> Result<Option<String>, Error> {
        let file = match self.archive.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            file => file.map_err(|error| damaged(name, error))?,
        };
        // The size that the archive states may be false, so it can only refuse.
        self.limits.check_unpacked(self.unpacked.saturating_add(file.size() as usize))?;
        let mut bytes = Vec::with_capacity(file.size() as usize);
        let room = (self.limits.unpacked_bytes - self.unpacked) as u64;
        self.unpacked += file.take(room + 1).read_to_end(&mut bytes).map_err(|error| damaged(name, error))?;
        self.limits.check_unpacked(self.unpacked)?;
        Ok(Some(decode_text(&bytes, Some("utf-8")).map_err(|error| damaged(name, error))?.text))
    }
}

fn parse(part: &str) -> Result<Document<'_>, Error> {
    Document::parse(part).map_err(|error| damaged("its XML", error))
}

fn parse_all(parts: &[String]) -> Result<Vec<Document<'_>>, Error> {
    parts.iter().map(|part| parse(part)).collect()
}

fn damaged(part: &str, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Damaged.because(format!("the DOCX file is cut or damaged: {part} cannot be read ({cause})"))
}
