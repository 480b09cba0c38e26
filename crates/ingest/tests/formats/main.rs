//! Files made here, in each format; bytes in, text out.

mod docx;
mod epub;
mod html;
mod mail;
mod open_document;
mod pdf;
mod pdf_layout;
mod pdf_visibility;
mod presentations;
mod rtf;
mod sheets;
mod text;

use std::io::{Cursor, Write};

use ear_ingest::{Error, ErrorKind, Extracted, Layout, Options, Placement, extract};
use zip::write::SimpleFileOptions;

const CASES: u64 = 200;

/// These tests need no Tesseract. Those of the server run it.
fn without_ocr() -> Options {
    Options { ocr_languages: None, ..Options::default() }
}

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Extracted {
    extract(bytes.as_ref(), &without_ocr()).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, options: &Options, expected: ErrorKind, cause: &str) {
    let Error { kind, detail } = extract(bytes.as_ref(), options).unwrap_err();
    assert!(kind == expected && detail.contains(cause), "{kind:?}: {detail}");
}

fn warns(document: &Extracted, cause: &str) -> bool {
    document.warnings.iter().any(|warning| warning.contains(cause))
}

/// From `fewest` to `most` words in small letters.
fn words(chance: &mut fastrand::Rng, fewest: usize, most: usize) -> Vec<String> {
    let count = chance.usize(fewest..=most);
    (0..count).map(|_| (0..chance.usize(4..8)).map(|_| chance.lowercase()).collect()).collect()
}

fn archive(files: &[(String, String)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

type Part<'a> = (&'a str, &'a str, &'a [(&'a str, &'a str)]);

/// An Office file of `parts`, the main one first. Each refers to the parts of the kinds that follow its content, by
/// their names, which are also their ids.
fn package(parts: &[Part]) -> Vec<u8> {
    let root = |content: &str| format!("<root xmlns:r='urn:r'>{content}</root>");
    let relations = |related: &[(&str, &str)]| {
        root(
            &related
                .iter()
                .map(|(kind, name)| format!("<R Id='{name}' Type='a/{kind}' Target='{name}.xml'/>"))
                .collect::<String>(),
        )
    };
    let mut files = vec![("_rels/.rels".into(), relations(&[("officeDocument", parts[0].0)]))];
    for (name, content, related) in parts {
        files.extend([(format!("{name}.xml"), root(content)), (format!("_rels/{name}.xml.rels"), relations(related))]);
    }
    archive(&files)
}

/// By the layout as it is stored.
#[track_caller]
fn place(document: &Extracted, quote: &str) -> Placement {
    let (start, layout) =
        (document.text.find(quote).unwrap(), Layout::from_bytes(&document.layout.to_bytes()).unwrap());
    layout.place(start..start + quote.len(), &document.pages)
}

#[track_caller]
fn label(document: &Extracted, quote: &str) -> String {
    place(document, quote).label.unwrap()
}
