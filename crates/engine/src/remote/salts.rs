//! The salts by which vLLM and SGLang keep prefixes apart: a random one for each owner's set of documents.
//!
//! Neither can be told to drop a prefix. But once its salt is forgotten, no request reaches it again.

use std::sync::Mutex;

use crate::{EngineError, GenerationRequest, Keep, lock};

/// Far more than a server's cache holds.
const MOST: usize = 4096;

struct Salt {
    owner: String,
    documents: Vec<String>,
    salt: String,
}

/// The least recently used comes first.
#[derive(Default)]
pub struct Salts(Mutex<Vec<Salt>>);

impl Salts {
    /// A generation that keeps nothing gets a salt that is not remembered.
    pub fn of(&self, generation: &GenerationRequest) -> Result<String, EngineError> {
        if generation.keep == Keep::Nowhere {
            return draw();
        }
        let mut salts = lock(&self.0);
        let entry = match salts
            .iter()
            .position(|old| old.owner == generation.owner && old.documents == generation.documents)
        {
            Some(known) => salts.remove(known),
            None => Salt { owner: generation.owner.into(), documents: generation.documents.to_vec(), salt: draw()? },
        };
        if salts.len() == MOST {
            salts.remove(0);
        }
        let salt = entry.salt.clone();
        salts.push(entry);
        Ok(salt)
    }

    pub fn forget(&self, owner: &str, document: &str) {
        lock(&self.0).retain(|old| old.owner != owner || !old.documents.iter().any(|id| id == document));
    }

    /// Each with its owner.
    pub fn documents(&self) -> Vec<(String, String)> {
        let salts = lock(&self.0);
        salts.iter().flat_map(|old| old.documents.iter().map(|id| (old.owner.clone(), id.clone()))).collect()
    }
}

fn draw() -> Result<String, EngineError> {
    let mut bytes = [0_u8; 32];
    getrandom::fill(&mut bytes).map_err(|error| EngineError::Failed(format!("there is no randomness: {error}")))?;
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}
