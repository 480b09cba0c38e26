//! What holds its own copy of the weights, and so is loaded only when it is first needed.

use std::sync::{Arc, Mutex};

use ear_model::Checkpoint;

use crate::{NativeOptions, lock};

pub struct OnDemand<T> {
    base: Checkpoint,
    options: NativeOptions,
    loaded: Mutex<Option<Arc<T>>>,
}

impl<T> OnDemand<T> {
    pub fn new(base: &Checkpoint, options: NativeOptions) -> Self {
        Self { base: base.clone(), options, loaded: Mutex::default() }
    }

    /// A failure, such as a lack of memory, is not remembered.
    pub fn get<E>(&self, load: impl FnOnce(&Checkpoint, &NativeOptions) -> Result<T, E>) -> Result<Arc<T>, E> {
        let mut loaded = lock(&self.loaded);
        match &*loaded {
            Some(part) => Ok(part.clone()),
            None => Ok(loaded.insert(Arc::new(load(&self.base, &self.options)?)).clone()),
        }
    }
}
