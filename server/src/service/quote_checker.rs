//! Checks quotes against documents, and gives spans in the API's units.

use std::cell::OnceCell;

use ear_core::{Document, OffsetMap, Span, Verifier};
use ear_ingest::{Layout, Placement};

use super::loaded_document::LoadedDocument;
use crate::store::records::{LocationRecord, QuoteRecord};

/// The only maker of a [`QuoteRecord`], so that no quote goes out unverified.
pub struct QuoteChecker<'a> {
    pub locator: Locator<'a>,
    texts: &'a [Document<'a>],
    verifier: Verifier<'a>,
}

/// It counts through a document only once a span in it is asked for.
pub struct Locator<'a> {
    documents: &'a [LoadedDocument],
    maps: Vec<OnceCell<(OffsetMap<'a>, Layout)>>,
}

impl<'a> QuoteChecker<'a> {
    pub fn new(documents: &'a [LoadedDocument], texts: &'a [Document<'a>]) -> Self {
        Self { locator: Locator::new(documents), texts, verifier: Verifier::new(texts) }
    }

    pub fn check(&self, quote: &str, claimed: Option<Span>) -> QuoteRecord {
        let check = self.verifier.verify(quote, claimed);
        QuoteRecord {
            text: check.span.map_or(quote, |span| span.text(self.texts)).to_owned(),
            kind: check.kind.into(),
            occurrences: check.occurrences,
            location: check.span.map(|span| self.locator.locate(span)),
            also_at: check.also_at.into_iter().map(|span| self.locator.locate(span)).collect(),
            document_title: check.span.and_then(|span| self.texts[span.document].title.map(String::from)),
            context: Vec::new(),
        }
    }

    /// A stretch that a search found.
    pub fn cite(&self, span: Span) -> QuoteRecord {
        self.check(span.text(self.texts), Some(span))
    }

    pub fn with_context(&self, quote: QuoteRecord, context_of: impl FnOnce(Span) -> Vec<Span>) -> QuoteRecord {
        let spans = quote.location.as_ref().map(LocationRecord::span).map(context_of).unwrap_or_default();
        let context = spans.into_iter().map(|span| (span.text(self.texts).to_owned(), self.locator.locate(span)));
        QuoteRecord { context: context.collect(), ..quote }
    }
}

impl<'a> Locator<'a> {
    pub fn new(documents: &'a [LoadedDocument]) -> Self {
        Self { documents, maps: documents.iter().map(|_| OnceCell::new()).collect() }
    }

    pub fn locate(&self, span: Span) -> LocationRecord {
        let document = &self.documents[span.document];
        let layout = || Layout::from_bytes(&document.layout).unwrap_or_default();
        let (offsets, layout) = self.maps[span.document].get_or_init(|| (OffsetMap::new(&document.text), layout()));
        let Placement { boxes, label, ocr } = layout.place(span.start..span.end, &document.pages);
        let (start, end) = (offsets.at(span.start), offsets.at(span.end));
        let (page_start, page_end) = document.pages.pages_of(span.start..span.end).unzip();
        LocationRecord {
            document_index: span.document,
            document_id: document.id.clone(),
            start: start.code_points,
            end: end.code_points,
            utf16_start: start.utf16,
            utf16_end: end.utf16,
            byte_start: span.start,
            byte_end: span.end,
            page_start,
            page_end,
            boxes,
            label,
            ocr,
        }
    }

    /// For what was only read, which may be all of a long document.
    pub fn locate_without_boxes(&self, span: Span) -> LocationRecord {
        LocationRecord { boxes: Vec::new(), ..self.locate(span) }
    }
}
