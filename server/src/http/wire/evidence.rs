use ear_core::Match;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::DocumentRef;

/// `normalized` means equal but for spacing, hyphens at line ends and typographic forms.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchKind {
    Exact,
    Normalized,
    NotFound,
}

impl MatchKind {
    pub const ALL: [Self; 3] = [Self::Exact, Self::Normalized, Self::NotFound];

    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Normalized => "normalized",
            Self::NotFound => "not_found",
        }
    }
}

impl From<Match> for MatchKind {
    fn from(kind: Match) -> Self {
        match kind {
            Match::Exact => Self::Exact,
            Match::Normalized => Self::Normalized,
            Match::NotFound => Self::NotFound,
        }
    }
}

impl From<MatchKind> for Match {
    fn from(kind: MatchKind) -> Self {
        match kind {
            MatchKind::Exact => Self::Exact,
            MatchKind::Normalized => Self::Normalized,
            MatchKind::NotFound => Self::NotFound,
        }
    }
}

/// A quote, as the verifier judged it.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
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
    /// Up to 20 of the other places.
    pub also_at: Vec<Location>,
}

/// A stretch of a document's text, in three units. Ends are exclusive.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Location {
    /// The document's position in the request, from 0.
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
}
