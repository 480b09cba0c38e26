//! A ZIP archive of parts, unpacked within the limit.

use std::io::{Cursor, Read};

use percent_encoding::percent_decode_str;
use roxmltree::Node;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::context::{ParseContext, UNREAD_PICTURES, ink};
use crate::xml::{attribute, parse};
use crate::{Error, ErrorKind, Extracted, decode_text};

/// A file with fewer typed characters than this for each large picture is a stack of scans.
const CHARACTERS_BESIDE_SCAN: usize = 200;
const SMALLEST_SCAN_BYTES: u64 = 4 << 10;

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    /// The parts of those that the text refers to. They are read after it.
    pub pictures: Vec<String>,
    pub embedded_files: Vec<String>,
}

pub struct Relation {
    pub id: String,
    /// The last word of its type.
    pub kind: String,
    pub part: String,
}

/// The parts that one part refers to.
#[derive(Default)]
pub struct Relations(Vec<Relation>);

impl Relations {
    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |relation| relation.kind == kind).map(|relation| relation.part.as_str())
    }

    /// The one that an attribute of `node` names.
    pub fn named_by(&self, node: Node) -> Option<&Relation> {
        let mut ids =
            node.attributes().filter(|own| own.namespace().is_some() && matches!(own.name(), "id" | "embed" | "dm"));
        ids.find_map(|id| self.0.iter().find(|relation| relation.id == id.value()))
    }
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged("its ZIP directory", error))?;
        Ok(Self { archive, pictures: Vec::new(), embedded_files: Vec::new() })
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.archive.file_names().filter_map(|name| Some(name.ok()?.into_owned()))
    }

    /// Enough of a part to tell the package's type by. Empty if there is none.
    pub fn start_of(&mut self, name: &str) -> String {
        let mut bytes = Vec::new();
        _ = self.archive.by_name(name).map(|part| part.take(16 << 10).read_to_end(&mut bytes));
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    pub fn main_part(&mut self, context: &mut ParseContext) -> Result<String, Error> {
        let main = self.relations("", context)?.of_kind("officeDocument").next().map(String::from);
        main.ok_or_else(|| damaged("its main part", "it is missing"))
    }

    pub fn relations(&mut self, part: &str, context: &mut ParseContext) -> Result<Relations, Error> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |at| at + 1));
        let Some(list) = self.text(&format!("{folder}_rels/{file}.rels"), context)? else {
            return Ok(Relations::default());
        };
        let relation = |node| {
            let (kind, target) = (attribute(node, "Type")?.rsplit('/').next()?, attribute(node, "Target")?);
            let id = attribute(node, "Id").unwrap_or_default().to_owned();
            (attribute(node, "TargetMode") != Some("External")).then(|| Relation {
                id,
                kind: kind.into(),
                part: resolved(part, target),
            })
        };
        Ok(Relations(parse(&list)?.root_element().children().filter_map(relation).collect()))
    }

    pub fn required(&mut self, name: &str, context: &mut ParseContext) -> Result<String, Error> {
        self.text(name, context)?.ok_or_else(|| damaged(name, "it is missing"))
    }

    pub fn all_required<'n>(
        &mut self,
        names: impl Iterator<Item = &'n str>,
        context: &mut ParseContext,
    ) -> Result<Vec<String>, Error> {
        names.map(|name| self.required(name, context)).collect()
    }

    pub fn text(&mut self, name: &str, context: &mut ParseContext) -> Result<Option<String>, Error> {
        let decoded =
            |bytes: Vec<u8>| Ok(decode_text(&bytes, Some("utf-8")).map_err(|error| damaged(name, error))?.text);
        self.bytes(name, context)?.map(decoded).transpose()
    }

    pub fn bytes(&mut self, name: &str, context: &mut ParseContext) -> Result<Option<Vec<u8>>, Error> {
        // Office's names are the same in any letter case.
        let index =
            self.archive.index_for_name(name).or_else(|| self.names().position(|own| own.eq_ignore_ascii_case(name)));
        let file = match index.map(|index| self.archive.by_index(index)) {
            None | Some(Err(ZipError::FileNotFound)) => return Ok(None),
            Some(file) => file.map_err(|error| damaged(name, error))?,
        };
        // The size that the archive states may be false, so it can only refuse.
        context.options.limits.check_unpacked(context.unpacked.saturating_add(file.size() as usize))?;
        let mut bytes = Vec::with_capacity(file.size() as usize);
        let room = (context.options.limits.unpacked_bytes - context.unpacked) as u64;
        context.count_unpacked(file.take(room + 1).read_to_end(&mut bytes).map_err(|error| damaged(name, error))?)?;
        Ok(Some(bytes))
    }

    /// Adds the files that were embedded in this one, and its pictures if they are all that it has.
    pub fn append_embedded(&mut self, extracted: &mut Extracted, context: &mut ParseContext) -> Result<(), Error> {
        let [files, pictures] = [&mut self.embedded_files, &mut self.pictures].map(|parts| {
            let mut seen = std::collections::HashSet::new();
            std::mem::take(parts).into_iter().filter(|part| seen.insert(part.clone())).collect::<Vec<_>>()
        });
        for (number, part) in (1..).zip(&files) {
            self.append_part(part, &format!("Embedded file {number}"), extracted, context)?;
        }
        let is_large = |part: &&String| self.archive.by_name(part).is_ok_and(|file| file.size() >= SMALLEST_SCAN_BYTES);
        let mut scans: Vec<&String> = pictures.iter().filter(is_large).collect();
        if ink(&extracted.text) >= CHARACTERS_BESIDE_SCAN * scans.len() {
            scans.clear();
        }
        if scans.len() < pictures.len() {
            context.warn(UNREAD_PICTURES);
        }
        (1..)
            .zip(scans)
            .try_for_each(|(number, part)| self.append_part(part, &format!("Picture {number}"), extracted, context))
    }

    fn append_part(
        &mut self,
        part: &str,
        name: &str,
        extracted: &mut Extracted,
        context: &mut ParseContext,
    ) -> Result<(), Error> {
        let bytes = self.bytes(part, context)?.unwrap_or_default();
        extracted.append(Some(name), &format!("[{name}]"), context.nested(name.to_lowercase(), &bytes)?);
        context.options.limits.check_text(extracted.text.len())
    }
}

/// The name of the part that `target` means in `part`.
pub fn resolved(part: &str, target: &str) -> String {
    let target = percent_decode_str(target.split('#').next().unwrap_or_default()).decode_utf8_lossy();
    let mut path: Vec<&str> = if target.starts_with('/') { Vec::new() } else { part.split('/').collect() };
    path.pop();
    for step in target.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")) {
        if step == ".." { _ = path.pop() } else { path.push(step) }
    }
    path.join("/")
}

fn damaged(part: &str, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Damaged.because(format!("the file is cut or damaged: {part} cannot be read ({cause})"))
}
