//! A verified quote's place, in Anthropic's conventions: every end is exclusive, a page's too.

use serde::Serialize;
use utoipa::ToSchema;

use crate::http::compatible::extension::RequestPart;
use crate::http::wire::Location;

/// A paragraph break, so that no sentence runs from one block into the next.
const BETWEEN_BLOCKS: &str = "\n\n";

#[derive(Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Citation {
    #[serde(flatten)]
    place: CitedPlace,
    /// The quote; in custom content, the whole of the blocks that hold it.
    cited_text: String,
    /// Among all document blocks of the request, from 0.
    document_index: usize,
    #[schema(required)]
    document_title: Option<String>,
    /// Null unless the document was given by its id.
    #[schema(required)]
    file_id: Option<String>,
}

/// Characters are code points, from 0; pages count from 1, and blocks from 0. Ends are exclusive.
#[derive(Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(tag = "type")]
enum CitedPlace {
    #[serde(rename = "char_location")]
    Characters { start_char_index: usize, end_char_index: usize },
    #[serde(rename = "page_location")]
    Pages { start_page_number: u32, end_page_number: u32 },
    #[serde(rename = "content_block_location")]
    Blocks { start_block_index: usize, end_block_index: usize },
}

/// A custom content document's blocks, and the byte at which each starts in its text.
pub struct Blocks {
    texts: Vec<String>,
    starts: Vec<usize>,
}

impl Blocks {
    pub fn join(texts: Vec<String>) -> (String, Self) {
        let advance =
            |at: &mut usize, text: &String| Some(std::mem::replace(at, *at + text.len() + BETWEEN_BLOCKS.len()));
        let starts = texts.iter().scan(0, advance).collect();
        (texts.join(BETWEEN_BLOCKS), Self { texts, starts })
    }
}

pub struct Citer {
    /// For each document block, the id that it named and its custom content.
    pub documents: Vec<(Option<String>, Option<Blocks>)>,
}

impl Citer {
    /// None for a quote from `ear.documents`, since a citation can point only into a document block.
    pub fn cite(&self, quote: String, at: &Location, origins: &[RequestPart]) -> Option<Citation> {
        let (file_id, blocks) = self.documents.get(at.document_index)?;
        let (place, cited_text) = match (blocks, at.page_start.zip(at.page_end)) {
            (Some(Blocks { texts, starts }), _) => {
                let first = starts.partition_point(|&start| start <= at.byte_start) - 1;
                let end = starts.partition_point(|&start| start < at.byte_end);
                (CitedPlace::Blocks { start_block_index: first, end_block_index: end }, texts[first..end].concat())
            }
            (None, Some((first, last))) => {
                (CitedPlace::Pages { start_page_number: first, end_page_number: last + 1 }, quote)
            }
            (None, None) => (CitedPlace::Characters { start_char_index: at.start, end_char_index: at.end }, quote),
        };
        let document_title = origins[at.document_index].title.clone();
        Some(Citation {
            place,
            cited_text,
            document_index: at.document_index,
            document_title,
            file_id: file_id.clone(),
        })
    }
}
