//! From a question and its documents to a reply.
//!
//! [`Planner::plan`] decides what is read, the prompt, and what may be quoted. The server, the evaluator and the
//! trainer's rollouts all call it, so what is trained is what is served. An [`Answerer`] then has an engine write the
//! reply, and a [`Checker`] tells whether its answer follows from its quotes. This crate knows nothing of HTTP routes,
//! SQL or rewards.

mod adapters;
mod answer_type;
mod answerer;
mod arithmetic;
mod calendar;
mod companions;
mod completion;
mod definitions;
mod error;
mod expiry;
mod figures;
mod frames;
mod generation;
mod grammar;
mod judge;
mod loading;
mod manifest;
mod on_demand;
mod planning;
mod question;
mod reader;
mod reading;
mod searching;
mod sharing;
mod statements;
mod support;

pub use adapters::write_built_in_adapters;
pub use answer_type::AnswerType;
pub use answerer::Answerer;
pub use error::PipelineError;
pub use frames::ChatFrames;
pub use generation::{CacheScope, Generation, Observer, ResumePoint};
pub use judge::{ExpectedF1, RemoteJudge};
pub use loading::{AnswererSetup, EngineChoice, PickerParts, load_retriever};
pub use manifest::{Manifest, Role, languages_of};
pub use planning::{AnswerPlan, Planner, Prompting};
pub use question::{Exchange, Question, ReadingMode};
pub use reading::{PromptPlan, ReadingError};
pub use sharing::SharedReading;
pub use support::{AnswerCheck, Calculation, CheckedClaim, Checker, Claim, Operand, Outcome};
