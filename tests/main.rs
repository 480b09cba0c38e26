//! End-to-end tests: the real binary, with SmolLM2 and with tiny checkpoints made here.

mod answers;
mod ask;
mod bad_input;
mod compatible;
mod crashes;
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
mod origins;
mod real_model;
mod remote;
mod remote_judge;
mod samples;
mod starter;
mod startup;
mod store;
mod support;
mod tokenizer;
mod web;
