//! The formats of office suites, and books: ZIP packages of XML, and Excel's old binary one.

mod docx;
mod drawing;
mod epub;
mod odf;
mod omml;
mod package;
mod pptx;
mod sheet;
mod xls;
mod xlsx;

use std::io::Cursor;

pub use xls::read as read_xls;

use crate::context::ParseContext;
use crate::{Error, ErrorKind, Extracted, Format};
use package::Package;

/// A package names its own type: in a part of its own, or by the name of its main part.
pub fn format_of_package(bytes: &[u8]) -> Result<Format, Error> {
    let stated = [
        ("opendocument.text", Format::Odt),
        ("opendocument.spreadsheet", Format::Ods),
        ("opendocument.presentation", Format::Odp),
        ("epub", Format::Epub),
    ];
    let named = [
        ("word/", Format::Docx),
        ("workbook.xml", Format::Xlsx),
        ("presentation.xml", Format::Pptx),
        ("document.xml", Format::Docx),
    ];
    let mut package = Package::open(bytes)?;
    let (media_type, relations) = (package.start_of("mimetype"), package.start_of("_rels/.rels"));
    let found = stated
        .iter()
        .find(|(sign, _)| media_type.contains(sign))
        .or(named.iter().find(|(sign, _)| relations.contains(sign)));
    let found = found.map(|(_, format)| *format);
    found.ok_or_else(|| ErrorKind::Unsupported.because("the file is a ZIP archive, and no document; unpack it"))
}

pub fn format_of_compound_file(bytes: &[u8]) -> Result<Format, Error> {
    let damaged = |error| ErrorKind::Damaged.because(format!("the Office file is cut or damaged ({error})"));
    let file = cfb::CompoundFile::open(Cursor::new(bytes)).map_err(damaged)?;
    let what = match ["Workbook", "Book", "EncryptedPackage", "WordDocument", "PowerPoint Document"]
        .map(|name| file.is_stream(name))
    {
        [true, ..] | [_, true, ..] => return Ok(Format::Xls),
        [_, _, true, ..] => "an Office file with a password; save it without one",
        [.., true, _] => "in Word's old format (.doc); save it as DOCX",
        [.., true] => "in PowerPoint's old format (.ppt); save it as PPTX",
        _ => "in an old Office format, such as .msg; save it as EML or PDF",
    };
    Err(ErrorKind::Unsupported.because(format!("the file is {what}")))
}

pub fn read_package(bytes: &[u8], format: Format, context: &mut ParseContext) -> Result<Extracted, Error> {
    let mut package = Package::open(bytes)?;
    let mut extracted = match format {
        Format::Docx => docx::read(&mut package, context),
        Format::Xlsx => xlsx::read(&mut package, context),
        Format::Pptx => pptx::read(&mut package, context),
        Format::Epub => epub::read(&mut package, context),
        _ => odf::read(&mut package, context),
    }?;
    package.append_embedded(&mut extracted, context)?;
    Ok(extracted)
}
