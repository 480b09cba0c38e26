//! Training: models that share a frozen base, their gradients, and their export.
//!
//! The backward pass is written out beside the transformer's own forward pass. An autograd would
//! also differentiate frozen weights, and could not keep memory linear in length.

mod base;
mod export;
mod grads;
mod parameters;
mod pass;
mod prefix_tree;

pub use base::{Base, NewToken};
pub use parameters::{Array, Gradients, Parameters};
pub(crate) use parameters::{DOWN, UP};
pub use pass::{ActivationBudget, TrainingSequence};

pub use crate::backend::{Choice, TokenSet};
