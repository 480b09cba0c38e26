//! A document within a request, and the check of quotes against some.

use std::cell::OnceCell;

use ear_core::{Document, OffsetMap, Place, Verifier, is_blank};
use ear_ingest::{Format, PageMap};
use ear_model::ModelTokenizer;
use sha2::{Digest, Sha256};

use crate::api::{Evidence, Location};
use crate::limits;
use crate::owner::Owner;
use crate::problem::Problem;

pub struct Source {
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
    pub origin: Origin,
}

/// How the text was got from a file. The default is for text that came as text.
#[derive(Default)]
pub struct Origin {
    pub format: Format,
    pub encoding: Option<String>,
    pub extractor_version: Option<u32>,
    /// Of a file that is not UTF-8 text, until it is stored: two with one text may differ in pages and warnings.
    pub digest: Option<String>,
}

impl Source {
    pub fn new(text: String, title: Option<String>) -> Result<Self, Problem> {
        if text.chars().all(is_blank) {
            return Err(Problem::invalid("the document's text is empty or blank"));
        }
        let title = title.filter(|title| !title.chars().all(is_blank));
        if let Some(title) = &title {
            limits::check_count(title.chars().count(), limits::TITLE_CHARACTERS, "characters in `title`")?;
            if title.contains('\0') {
                return Err(Problem::invalid("`title` holds the character U+0000"));
            }
        }
        let (pages, origin) = Default::default();
        Ok(Self { id: None, title, text, warnings: Vec::new(), is_stored: false, counted: None, pages, origin })
    }

    /// The id follows from the content, so the same document is stored once and its id can be
    /// given out before it is.
    pub fn assign_id(&mut self, owner: &Owner) -> &str {
        self.id.get_or_insert_with(|| {
            let parts = [owner.as_str(), "\0", self.title.as_deref().unwrap_or_default(), "\0", &self.text];
            let file = self.origin.digest.iter().flat_map(|digest| ["\0", digest]);
            format!("doc_{:.32x}", parts.into_iter().chain(file).fold(Sha256::new(), Sha256::chain_update).finalize())
        })
    }

    pub fn count_tokens(&mut self, tokenizer: &ModelTokenizer) -> usize {
        self.counted.take_if(|(_, counter)| counter != tokenizer.fingerprint());
        self.counted.get_or_insert_with(|| (tokenizer.count(&self.text), tokenizer.fingerprint().to_owned())).0
    }
}

pub fn documents_of(sources: &[Source]) -> Vec<Document<'_>> {
    sources.iter().map(|source| Document { title: source.title.as_deref(), text: &source.text }).collect()
}

/// The only maker of [`Evidence`], so that no quote goes out unverified.
pub struct QuoteChecker<'a> {
    sources: &'a [Source],
    documents: &'a [Document<'a>],
    verifier: Verifier<'a>,
    offsets: Vec<OnceCell<OffsetMap<'a>>>,
}

impl<'a> QuoteChecker<'a> {
    pub fn new(sources: &'a [Source], documents: &'a [Document<'a>]) -> Self {
        Self {
            sources,
            documents,
            verifier: Verifier::new(documents),
            offsets: sources.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub fn check(&self, quote: &str, claimed: Option<Place>) -> Evidence {
        let verdict = self.verifier.verify(quote, claimed);
        Evidence {
            text: verdict.place.map_or(quote, |place| place.text(self.documents)).to_owned(),
            kind: verdict.kind.into(),
            occurrences: verdict.occurrences,
            location: verdict.place.map(|place| self.locate(place)),
            also_at: verdict.also_at.into_iter().map(|place| self.locate(place)).collect(),
        }
    }

    pub fn locate(&self, place: Place) -> Location {
        let source = &self.sources[place.document];
        let offsets = self.offsets[place.document].get_or_init(|| OffsetMap::new(&source.text));
        let (start, end) = (offsets.at(place.start), offsets.at(place.end));
        let (page_start, page_end) = source.pages.pages_of(place.start..place.end).unzip();
        Location {
            document_index: place.document,
            document_id: source.id.clone(),
            start: start.code_points,
            end: end.code_points,
            utf16_start: start.utf16,
            utf16_end: end.utf16,
            byte_start: place.start,
            byte_end: place.end,
            page_start,
            page_end,
        }
    }
}
