//! End-to-end tests: the real binary, with SmolLM2 and with tiny checkpoints made here.

mod answers;
mod ask;
mod bad_input;
mod compatible;
mod crashes;
mod documents;
mod engine;
mod files;
mod hub;
mod load;
mod long_documents;
mod migration;
mod milestones;
mod native;
mod observability;
mod openapi;
mod real_model;
mod remote_judge;
mod samples;
mod starter;
mod startup;
mod support;
mod tokenizer;
mod web;
