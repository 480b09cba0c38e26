//! A document within a request.

use std::sync::Arc;

use ear_core::{Document, is_blank};
use ear_ingest::PageMap;
use ear_model::ModelTokenizer;
use ear_retrieval::DocumentIndex;
use sha2::{Digest, Sha256};

use crate::error::ApiError;
use crate::limits;
use crate::owner::Owner;
use crate::store::records::{Extraction, document_label};
use crate::store::{DocumentRow, IndexKind, NewDocumentRow};

#[derive(Clone, Default)]
pub struct LoadedDocument {
    /// None for text that is not kept.
    pub id: Option<String>,
    pub title: Option<String>,
    pub text: String,
    pub warnings: Vec<String>,
    /// Whether it came from the store, and so must not be put back if it is deleted meanwhile.
    pub is_stored: bool,
    /// Its length in tokens, with the fingerprint of the tokenizer that counted.
    pub counted: Option<(usize, String)>,
    pub pages: PageMap,
    /// As [`ear_ingest::Layout::to_bytes`] gives it.
    pub layout: Vec<u8>,
    /// Of an upload, until it is stored.
    pub file: Option<Vec<u8>>,
    /// Known only until it is stored.
    pub extraction: Extraction,
    /// Of a file that is not just its text, likewise: two with one text may differ in pages and warnings.
    pub file_digest: Option<String>,
    /// Its stored index, once that has been looked for and if there is one.
    pub index: Option<Arc<DocumentIndex>>,
}

impl LoadedDocument {
    pub fn new(text: String, title: Option<String>) -> Result<Self, ApiError> {
        if text.chars().all(is_blank) {
            return Err(ApiError::invalid("the document's text is empty or blank"));
        }
        let title = title.filter(|title| !title.chars().all(is_blank));
        if let Some(title) = &title {
            limits::check_count(title.chars().count(), limits::TITLE_CHARACTERS, "characters in `title`")?;
            if title.contains('\0') {
                return Err(ApiError::invalid("`title` holds the character U+0000"));
            }
        }
        Ok(Self { title, text, ..Self::default() })
    }

    /// The id that it has, or would have if it were stored. That follows from the content, so the same document is
    /// stored once and its id can be given out before it is.
    pub fn id_for(&self, owner: &Owner) -> String {
        self.id.clone().unwrap_or_else(|| {
            let parts = [owner.as_str(), "\0", self.title.as_deref().unwrap_or_default(), "\0", &self.text];
            let file = self.file_digest.iter().flat_map(|digest| ["\0", digest]);
            format!("doc_{:.32x}", parts.into_iter().chain(file).fold(Sha256::new(), Sha256::chain_update).finalize())
        })
    }

    pub fn count_tokens(&mut self, tokenizer: &ModelTokenizer) -> usize {
        self.counted.take_if(|(_, counter)| counter != tokenizer.fingerprint());
        self.counted.get_or_insert_with(|| (tokenizer.count(&self.text), tokenizer.fingerprint().to_owned())).0
    }

    /// None unless it is still to be stored, and has its id and its count of tokens.
    pub fn new_row<'a>(&'a self, index_kind: &'a IndexKind) -> Option<NewDocumentRow<'a>> {
        let Self { title, text, warnings, pages, extraction, layout, file, .. } = self;
        let (id, (tokens, tokenizer)) = (self.id.as_deref().filter(|_| !self.is_stored)?, self.counted.as_ref()?);
        let (title, tokens, file) = (title.as_deref(), *tokens, file.as_deref());
        Some(NewDocumentRow {
            id,
            title,
            text,
            tokens,
            tokenizer,
            warnings,
            pages,
            extraction,
            layout,
            file,
            index_kind,
        })
    }
}

impl From<DocumentRow> for LoadedDocument {
    fn from(DocumentRow { id, title, text, tokens, tokenizer, pages, layout, warnings }: DocumentRow) -> Self {
        let counted = Some((tokens, tokenizer));
        Self { id: Some(id), title, text, is_stored: true, counted, pages, layout, warnings, ..Self::default() }
    }
}

pub fn texts_of(documents: &[LoadedDocument]) -> Vec<Document<'_>> {
    documents.iter().map(|document| Document { title: document.title.as_deref(), text: &document.text }).collect()
}

/// What was guessed or left out when their files were read, which bears on all that is made from them.
pub fn file_warnings(documents: &[LoadedDocument]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        let title = document.title.as_ref().map_or_else(String::new, |title| format!(" ({title})"));
        warnings.extend(document.warnings.iter().map(|warning| format!("{}{title}: {warning}", document_label(index))));
    }
    warnings
}

/// They are taken, so that a question which waits in the queue holds only what its plan needs.
pub fn take_indexes(documents: &mut [LoadedDocument]) -> Vec<Option<Arc<DocumentIndex>>> {
    documents.iter_mut().map(|document| document.index.take()).collect()
}
