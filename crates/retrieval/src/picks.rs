//! The picker's logits for searches that were made ahead, so that it need not read their passages again.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::index::DocumentIndex;

/// More than a batch has questions.
const MOST_KEPT: usize = 1024;

/// It holds no text.
#[derive(Default)]
pub struct KeptPicks {
    hasher: RandomState,
    /// Oldest first.
    picks: Mutex<VecDeque<Picks>>,
}

struct Picks {
    /// Only searches of this very index are served, so that their speed tells nobody what others have asked.
    index: Weak<DocumentIndex>,
    /// Of the query and the passages.
    hash: u64,
    logits: Vec<Option<f32>>,
}

impl KeptPicks {
    pub fn keep(&self, index: &Arc<DocumentIndex>, query: &str, texts: &[&str], logits: Vec<Option<f32>>) {
        let (hash, mut picks) =
            (self.hasher.hash_one((query, texts)), self.picks.lock().unwrap_or_else(PoisonError::into_inner));
        if picks.len() == MOST_KEPT {
            picks.pop_front();
        }
        picks.push_back(Picks { index: Arc::downgrade(index), hash, logits });
    }

    pub fn get(&self, index: &Arc<DocumentIndex>, query: &str, texts: &[&str]) -> Option<Vec<Option<f32>>> {
        let (hash, picks) =
            (self.hasher.hash_one((query, texts)), self.picks.lock().unwrap_or_else(PoisonError::into_inner));
        let is_same = |own: &&Picks| own.hash == hash && own.index.as_ptr() == Arc::as_ptr(index);
        picks.iter().find(is_same).map(|own| own.logits.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_serve_only_the_same_search_of_the_same_index_and_the_oldest_go() {
        let (kept, [index, twin]) = (KeptPicks::default(), [(); 2].map(|()| Arc::new(DocumentIndex::new("Rent."))));
        kept.keep(&index, "Rent?", &["Rent."], vec![Some(2.0)]);
        assert_eq!(kept.get(&twin, "Rent?", &["Rent."]), None);
        assert_eq!(kept.get(&index, "Pets?", &["Rent."]), None);
        assert_eq!(kept.get(&index, "Rent?", &["Lease\nRent."]), None);
        for number in 0..MOST_KEPT {
            assert_eq!(kept.get(&index, "Rent?", &["Rent."]), Some(vec![Some(2.0)]));
            kept.keep(&index, &number.to_string(), &["Rent."], vec![None]);
        }
        assert_eq!(kept.get(&index, "Rent?", &["Rent."]), None);
    }
}
