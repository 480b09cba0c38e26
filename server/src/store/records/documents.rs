//! Documents and collections.

use ear_ingest::Format;
use serde_json::{Map, Value};

/// A stored document, without its text.
pub struct DocumentRecord {
    pub id: String,
    /// RFC 3339.
    pub created_at: String,
    pub title: Option<String>,
    pub tokens: u64,
    pub characters: u64,
    pub bytes: u64,
    pub pages: Option<u32>,
    pub extraction: Extraction,
    pub warnings: Vec<String>,
    pub metadata: Metadata,
    /// None until its terms are stored.
    pub index: Option<IndexRecord>,
}

/// Its values are strings, numbers and booleans.
pub type Metadata = Map<String, Value>;

pub struct CollectionRecord {
    pub name: String,
    /// RFC 3339.
    pub created_at: String,
    pub documents: usize,
}

/// How a text was got from its file. The default is for text that came as text.
#[derive(Clone, Default)]
pub struct Extraction {
    pub format: Format,
    pub encoding: Option<String>,
    pub extractor_version: Option<u32>,
}

/// An index whose terms are stored.
#[derive(Clone, Copy)]
pub struct IndexRecord {
    pub passages: usize,
    /// Those from the first on that have their vectors, or need none.
    pub done: usize,
}

impl IndexRecord {
    pub fn is_ready(self) -> bool {
        self.done == self.passages
    }
}
