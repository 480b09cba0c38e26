//! A file's format, told by its content.

use encoding_rs::WINDOWS_1252;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, mail, office};

/// The container of the old Office formats.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";
const PAGE_STARTS: [&str; 5] = ["<!doctype html", "<html", "<head>", "<body", "<meta "];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Html,
    Pdf,
    Image,
    Docx,
    Xlsx,
    Xls,
    Pptx,
    Odt,
    Ods,
    Odp,
    Rtf,
    Epub,
    Eml,
    Mhtml,
}

const NAMES: [(Format, &str); 15] = [
    (Format::Text, "text"),
    (Format::Html, "html"),
    (Format::Pdf, "pdf"),
    (Format::Image, "image"),
    (Format::Docx, "docx"),
    (Format::Xlsx, "xlsx"),
    (Format::Xls, "xls"),
    (Format::Pptx, "pptx"),
    (Format::Odt, "odt"),
    (Format::Ods, "ods"),
    (Format::Odp, "odp"),
    (Format::Rtf, "rtf"),
    (Format::Epub, "epub"),
    (Format::Eml, "eml"),
    (Format::Mhtml, "mhtml"),
];

impl Format {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, own)| *own == name).map(|(format, _)| *format)
    }

    /// Whether its pages can be shown as pictures.
    pub fn has_page_images(self) -> bool {
        matches!(self, Self::Pdf | Self::Image)
    }

    /// It opens no archive and parses no mail, so it is safe outside a child process.
    pub(crate) fn is_plain_text(bytes: &[u8]) -> bool {
        !infer::archive::is_zip(bytes) && !bytes.starts_with(COMPOUND_FILE) && matches!(Self::of(bytes), Ok(Self::Text))
    }

    pub(crate) fn of(bytes: &[u8]) -> Result<Self, Error> {
        // Text may begin with "BM" or "MZ" too, but has no zero bytes.
        let is_binary = bytes[..bytes.len().min(1024)].contains(&0);
        Ok(match infer::get(bytes).map(|kind| kind.extension()) {
            _ if infer::archive::is_zip(bytes) => office::format_of_package(bytes)?,
            _ if bytes.starts_with(COMPOUND_FILE) => office::format_of_compound_file(bytes)?,
            // A text may also speak of a PDF's header.
            Some("pdf") if bytes.trim_ascii().starts_with(b"%PDF-") || bytes.trim_ascii().ends_with(b"%%EOF") => {
                Self::Pdf
            }
            Some("rtf") => Self::Rtf,
            Some("png" | "jpg" | "tif" | "gif" | "bmp" | "webp") if is_binary => Self::Image,
            Some(other) if is_binary && encoding_rs::Encoding::for_bom(bytes).is_none() => {
                let advice = if infer::is_image(bytes) { "save it as PNG or JPEG" } else { "unpack or convert it" };
                return Err(ErrorKind::Unsupported.because(format!("the file is of the type .{other}; {advice}")));
            }
            _ => mail::format_of(bytes).unwrap_or(if is_html(bytes) { Self::Html } else { Self::Text }),
        })
    }
}

/// Unless it is a whole page, Markdown may open with the same tags.
fn is_html(bytes: &[u8]) -> bool {
    let head = WINDOWS_1252.decode(&bytes[..bytes.len().min(16 << 10)]).0.to_ascii_lowercase();
    let mut rest = head.trim_start();
    while let Some(end) = [("<!--", "-->"), ("<?", ">")].iter().find(|(start, _)| rest.starts_with(start)) {
        rest = rest.split_once(end.1).map_or("", |(_, after)| after.trim_start());
    }
    let is_markdown = rest.lines().any(|line| ["# ", "## ", "```"].iter().any(|mark| line.starts_with(mark)));
    let ends_in_tag = bytes.iter().rfind(|byte| **byte != 0 && !byte.is_ascii_whitespace()) == Some(&b'>');
    let is_fragment =
        ["<h2", "<h3", "<ul", "<ol", "<section", "<article", "<span"].iter().any(|tag| rest.starts_with(tag))
            || infer::text::is_html(rest.as_bytes());
    let is_wrapped = rest.starts_with('<') && rest[..rest.floor_char_boundary(1024)].contains("<html");
    PAGE_STARTS.iter().any(|start| rest.starts_with(start))
        || !is_markdown && (is_wrapped || is_fragment && ends_in_tag)
}
