//! Puts collections' documents in their place in a request. Of too many, it takes those that match best.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ear_retrieval::{DocumentIndex, Retriever};
use serde_json::Value;

use super::fair_semaphore::FairSemaphore;
use super::indexes::Indexes;
use super::loaded_document::LoadedDocument;
use crate::error::{ApiError, Code};
use crate::limits;
use crate::owner::Owner;
use crate::store::Member;
use crate::store::records::{Metadata, ShortlistRecord};

/// The documents that go on for each query: as many as the passages that a search can return.
const SHORTLISTED: usize = limits::PASSAGES;
/// An index takes about twice the bytes of its text.
const MEMORY_PER_TEXT: usize = 2;

pub enum RequestedDocument {
    One(OneDocument),
    /// Those of its documents whose metadata has each of the filter's values, or one of an array of them.
    Collection {
        name: String,
        filter: Metadata,
    },
}

pub enum OneDocument {
    /// By its id.
    Stored(String),
    Loaded(Box<LoadedDocument>),
}

pub enum Candidate {
    Named(OneDocument),
    Member(Member),
}

#[derive(Clone)]
pub struct Selector {
    pub indexes: Indexes,
    pub max_text_bytes: usize,
    pub index_memory: usize,
    /// One at a time, as each may read as many indexes as memory is meant to hold.
    pub shortlisting: Arc<FairSemaphore>,
}

impl RequestedDocument {
    pub fn stored(id: String) -> Self {
        Self::One(OneDocument::Stored(id))
    }
}

impl From<LoadedDocument> for RequestedDocument {
    fn from(document: LoadedDocument) -> Self {
        Self::One(OneDocument::Loaded(document.into()))
    }
}

impl From<Candidate> for OneDocument {
    fn from(candidate: Candidate) -> Self {
        match candidate {
            Candidate::Named(document) => document,
            Candidate::Member(member) => Self::Stored(member.id),
        }
    }
}

impl Candidate {
    fn member(&self) -> Option<&Member> {
        if let Self::Member(member) = self { Some(member) } else { None }
    }
}

impl Selector {
    /// A collection's documents come by title, and only those that the request does not have yet.
    pub async fn expand(&self, owner: &Owner, wanted: Vec<RequestedDocument>) -> Result<Vec<Candidate>, ApiError> {
        let named = wanted.iter().filter_map(|document| match document {
            RequestedDocument::One(OneDocument::Stored(id)) => Some(id.clone()),
            _ => None,
        });
        let (mut seen, mut candidates) = (named.collect::<HashSet<_>>(), Vec::new());
        for (position, document) in wanted.into_iter().enumerate() {
            match document {
                RequestedDocument::One(document) => candidates.push(Candidate::Named(document)),
                RequestedDocument::Collection { name, filter } => {
                    let members = self.members(owner, &name, &filter).await;
                    let members = members.map_err(|error| error.within(&format!("documents[{position}]")))?;
                    let new = members.into_iter().filter(|member| seen.insert(member.id.clone()));
                    candidates.extend(new.map(Candidate::Member));
                }
            }
        }
        Ok(candidates)
    }

    /// With no `queries`, collections that are too large for a request are refused.
    pub async fn select(
        &self,
        owner: &Owner,
        wanted: Vec<RequestedDocument>,
        queries: Vec<String>,
    ) -> Result<(Vec<OneDocument>, Option<ShortlistRecord>), ApiError> {
        let candidates = self.expand(owner, wanted).await?;
        let bytes: usize = candidates.iter().filter_map(Candidate::member).map(|member| member.bytes).sum();
        if candidates.len() <= limits::DOCUMENTS && bytes <= self.max_text_bytes {
            return Ok((candidates.into_iter().map(Into::into).collect(), None));
        }
        let too_large = |limit: String| {
            let count = candidates.len();
            let detail =
                format!("{count} documents with {bytes} bytes of text are too many: {limit}; narrow them with `where`");
            Err(ApiError::new(Code::TooLarge, detail))
        };
        let searchable = self.max_text_bytes.max(self.index_memory / MEMORY_PER_TEXT);
        if queries.is_empty() {
            return too_large(format!("this reads at most {} with {}", limits::DOCUMENTS, self.max_text_bytes));
        } else if bytes > searchable {
            return too_large(format!("`--index-memory` allows a search of {searchable} bytes"));
        }

        let permit = self.shortlisting.take(owner).await;
        let ids: Vec<&str> = candidates.iter().filter_map(Candidate::member).map(|member| member.id.as_str()).collect();
        let indexes = self.indexes.fetch(owner, &ids).await?;
        // The rest is for the documents that the request names.
        let (answerer, room) = (self.indexes.model.answerer()?, self.max_text_bytes / 2);
        let pick = move || {
            let _permit = permit;
            shortlist(&answerer.planner.retriever, candidates, &indexes, &queries, room)
        };
        self.indexes.compute.run(pick).await.map(|(documents, record)| (documents, Some(record)))
    }

    async fn members(&self, owner: &Owner, name: &str, filter: &Metadata) -> Result<Vec<Member>, ApiError> {
        let mut members = self.indexes.store.members(owner, name).await?;
        if members.is_empty() {
            self.indexes.store.collection(owner, name).await?.ok_or_else(|| ApiError::no_collection(name))?;
            return Err(ApiError::invalid(format!("the collection {name:?} has no document")));
        }
        let count = members.len();
        if !filter.is_empty() {
            members.retain(|member| serde_json::from_str(&member.metadata).is_ok_and(|own| passes(&own, filter)));
        }
        if members.is_empty() {
            return Err(ApiError::invalid(format!("none of the {count} documents of {name:?} matches `where`")));
        }
        members.sort_unstable_by(|a, b| (&a.title, &a.id).cmp(&(&b.title, &b.id)));
        Ok(members)
    }
}

/// `indexes` are the members'. Those that are taken have at most `room` bytes together, unless one alone has more.
fn shortlist(
    retriever: &Retriever,
    candidates: Vec<Candidate>,
    indexes: &[Option<Arc<DocumentIndex>>],
    queries: &[String],
    mut room: usize,
) -> Result<(Vec<OneDocument>, ShortlistRecord), ApiError> {
    let members = candidates.iter().enumerate().filter_map(|(at, candidate)| Some((at, candidate.member()?)));
    let (members, searched): (Vec<_>, Vec<_>) =
        members.zip(indexes).filter_map(|(member, index)| Some((member, index.as_deref()?))).unzip();
    let titles: Vec<_> = members.iter().map(|(_, member)| member.title.as_deref()).collect();
    let rankings = queries.iter().map(|query| retriever.rank_documents(&titles, &searched, query));
    let rankings = rankings.collect::<Result<Vec<_>, _>>()?;

    let (named, mut taken) = (candidates.len() - indexes.len(), BTreeSet::new());
    for &ranked in (0..SHORTLISTED).flat_map(|rank| rankings.iter().filter_map(move |ranking| ranking.get(rank))) {
        let (at, member) = members[ranked];
        if taken.contains(&at) {
            continue;
        } else if !taken.is_empty() && (member.bytes > room || named + taken.len() >= limits::DOCUMENTS) {
            break;
        }
        taken.insert(at);
        room = room.saturating_sub(member.bytes);
    }

    let (count, unindexed) = (searched.len(), indexes.len() - searched.len());
    let mut warnings = vec![format!(
        "Of the {count} documents that were searched in collections, only the {} that match best were looked at further.",
        taken.len()
    )];
    if unindexed > 0 {
        warnings.push(format!("{unindexed} documents were not searched, as they are not indexed yet."));
    }
    let without_vectors = searched.iter().filter(|index| !index.has_vectors()).count();
    if without_vectors > 0 && retriever.embedder_fingerprint().is_some() {
        warnings.push(format!(
            "{without_vectors} documents were searched by words alone, as they are still being indexed."
        ));
    }
    let kept = candidates.into_iter().enumerate().filter(|(at, own)| own.member().is_none() || taken.contains(at));
    Ok((kept.map(|(_, own)| own.into()).collect(), ShortlistRecord { documents_searched: named + count, warnings }))
}

fn passes(metadata: &Metadata, filter: &Metadata) -> bool {
    filter.iter().all(|(name, wanted)| {
        let wanted = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
        metadata.get(name).is_some_and(|own| wanted.iter().any(|wanted| is_same(own, wanted)))
    })
}

/// A year is the same whether a spreadsheet has made it a number or a text.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::String(text), other) | (other, Value::String(text)) if !other.is_string() => {
            serde_json::from_str(text).is_ok_and(|own: Value| !own.is_string() && is_same(&own, other))
        }
        _ if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_filter_needs_each_of_its_values_however_it_is_spelled() {
        let metadata =
            json!({"year": 2024, "party": "Acme", "signed": true, "code": "007", "big": 9_007_199_254_740_993_u64});
        let passes = |filter: Value| passes(metadata.as_object().unwrap(), filter.as_object().unwrap());
        assert!(passes(json!({"year": 2024.0, "party": "Acme"})) && passes(json!({"year": "2024", "signed": "true"})));
        assert!(passes(json!({"year": [2023, 2024]})) && !passes(json!({"year": []})));
        for filter in [
            json!({"year": 2024, "party": "Borel"}),
            json!({"month": 1}),
            json!({"code": 7}),
            json!({"signed": 1}),
            json!({"big": 9_007_199_254_740_992_u64}),
        ] {
            assert!(!passes(filter.clone()), "{filter}");
        }
    }
}
