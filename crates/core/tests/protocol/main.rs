//! The protocol, tested through its public interface with a toy vocabulary.

mod arbitrary;
mod decoder;
mod pointing;
mod prompt;
mod properties;
mod sentences;
mod toy;
mod turns;
mod verifier;
