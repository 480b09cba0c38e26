//! The protocol, tested through its public interface with a toy vocabulary.

mod arbitrary;
mod decoder;
mod prior;
mod properties;
mod reading;
mod sentences;
mod toy;
mod turns;
mod verifier;
