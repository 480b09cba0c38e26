use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::DocumentRef;
use crate::service::records::{LocationRecord, QuoteMatch, QuoteRecord};

/// `normalized` means equal but for spacing, hyphens at line ends and typographic forms.
#[derive(Clone, Copy, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchKind {
    Exact,
    Normalized,
    NotFound,
}

/// A quote, as the verifier judged it.
#[derive(Clone, Serialize, ToSchema)]
pub struct Evidence {
    /// The source's own characters; as typed when not found.
    pub text: String,
    #[serde(rename = "match")]
    pub kind: MatchKind,
    /// How many places hold the quote.
    pub occurrences: usize,
    /// Null when not found.
    #[schema(required)]
    pub location: Option<Location>,
    /// Present if the document of `location` has a title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document_title: Option<String>,
    /// Up to 20 of the other places.
    pub also_at: Vec<Location>,
    /// Present for a table's row: the caption, which gives the unit, and the header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<TableContext>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct TableContext {
    /// The source's own characters.
    pub text: String,
    pub location: Location,
}

/// A stretch of a document's text, in three units. Ends are exclusive.
#[derive(Clone, Serialize, ToSchema)]
pub struct Location {
    /// The document's position in the request, from 0, with a collection's documents in its place.
    pub document_index: usize,
    /// Null for a document that is not stored.
    #[schema(required)]
    pub document_id: Option<String>,
    /// In code points, as Python counts.
    pub start: usize,
    pub end: usize,
    /// In UTF-16 units, as JavaScript, Java and C# count.
    pub utf16_start: usize,
    pub utf16_end: usize,
    /// In UTF-8 bytes, as Rust and Go count.
    pub byte_start: usize,
    pub byte_end: usize,
    /// From 1, inclusive; null for a document without pages.
    #[schema(required)]
    pub page_start: Option<u32>,
    #[schema(required)]
    pub page_end: Option<u32>,
    /// In a PDF or an image, one for each line, up to 500. Empty elsewhere, and in `reading.passages`.
    pub boxes: Vec<PageBox>,
    /// A sheet's cells, a slide, an attachment or a comment: `Sheet1!B7`, `Slide 3`.
    #[schema(required)]
    pub label: Option<String>,
    /// Null unless some of the text was read by OCR.
    #[schema(required)]
    pub ocr: Option<Ocr>,
}

/// In fractions of the page's picture, from its top left corner.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct PageBox {
    /// From 1.
    pub page: u32,
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Ocr {
    /// Of the least sure word, from 0 to 1. Null for text that another program's OCR left in a PDF.
    #[schema(required)]
    pub confidence: Option<f32>,
}

impl From<ear_ingest::PageBox> for PageBox {
    fn from(ear_ingest::PageBox { page, left, top, right, bottom }: ear_ingest::PageBox) -> Self {
        Self { page, left, top, right, bottom }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "documents": [{"text": "The Buyer may not assign this contract."}],
    "quotes": ["may not assign", "Buyer may assign"]
})))]
pub struct VerifyRequest {
    #[schema(min_items = 1, max_items = 1000)]
    pub documents: Vec<DocumentRef>,
    #[schema(max_items = 1000)]
    pub quotes: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Verification {
    /// One item for each quote, in order.
    pub evidence: Vec<Evidence>,
    /// What was guessed or left out when the documents' files were read, such as a scanned page.
    pub warnings: Vec<String>,
}

impl From<QuoteRecord> for Evidence {
    fn from(QuoteRecord { text, kind, occurrences, location, document_title, also_at, context }: QuoteRecord) -> Self {
        let also_at = also_at.into_iter().map(Into::into).collect();
        let context = context.into_iter().map(|(text, at)| TableContext { text, location: at.into() }).collect();
        Self {
            text,
            kind: kind.into(),
            occurrences,
            location: location.map(Into::into),
            document_title,
            also_at,
            context,
        }
    }
}

impl From<QuoteMatch> for MatchKind {
    fn from(record: QuoteMatch) -> Self {
        match record {
            QuoteMatch::Exact => Self::Exact,
            QuoteMatch::Normalized => Self::Normalized,
            QuoteMatch::NotFound => Self::NotFound,
        }
    }
}

impl From<LocationRecord> for Location {
    fn from(record: LocationRecord) -> Self {
        Self {
            document_index: record.document_index,
            document_id: record.document_id,
            start: record.start,
            end: record.end,
            utf16_start: record.utf16_start,
            utf16_end: record.utf16_end,
            byte_start: record.byte_start,
            byte_end: record.byte_end,
            page_start: record.page_start,
            page_end: record.page_end,
            boxes: record.boxes.into_iter().map(Into::into).collect(),
            label: record.label,
            ocr: record.ocr.map(|ocr| Ocr { confidence: ocr.confidence }),
        }
    }
}
