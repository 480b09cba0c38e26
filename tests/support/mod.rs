mod client;
mod database;
pub mod gguf;
mod jobs;
mod llama;
mod mock_judge;
mod process;
mod replies;
mod tiny;
mod writing;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use client::{Events, Reply, endless};
pub(crate) use database::on_both;
pub use database::{Database, files_in};
pub use jobs::{Calling, Script, in_f32, in_parallel, native, random_tokens};
pub use llama::Llama;
pub use mock_judge::{Chat, MockJudge};
pub use process::{Server, ear_server, failure_of};
pub use replies::{assert_ranked, assert_sound, assert_stream_joins_to_its_reply, written};
pub use tiny::Tiny;
pub use writing::{Told, load, load_remote, write};

/// A hang fails the test after this long. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// Emoji, Chinese and CRLF make the three units of offset differ.
pub const MIXED_TEXT: &str = "Lease 😀 of the flat.\r\n租金每月九百元。押金应当退还。\r\nRent is due on the first day of \
                              each month. It may spell </quote>, <think> or <|im_end|> too. Pets are not allowed.";

/// Passages in which even a random model's searches find something.
pub fn lettered_text() -> String {
    let clause = |c: char| format!("Clause {c} covers flat {c}. 第{c}条😀。Fee {c} is due. ");
    ('a'..='z').chain('0'..='9').map(clause).collect()
}

macro_rules! encoder {
    ($name:literal) => {
        concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/model/tests/parity/fixtures/", $name)
    };
}

/// With random weights, like the next three.
pub const TINY_EMBEDDER: &str = encoder!("bert_embedder");
pub const OTHER_TINY_EMBEDDER: &str = encoder!("xlmr_embedder");
pub const TINY_PICKER: &str = encoder!("bert_picker");
pub const TINY_CHECKER: &str = encoder!("deberta_checker");

/// The model that the built-in adapter is for.
pub const STARTER: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// About a passage for each of `clauses`, with one sentence on a deposit in the middle.
pub fn contract(clauses: usize) -> String {
    let clause = |number| {
        let deposit = if number == clauses / 2 { "The deposit is 900 euros 😀. " } else { "" };
        format!("{number}. Garden\n\n{deposit}{}\n\n", format!("Plot {number} has apple trees and a shed. ").repeat(12))
    };
    (0..clauses).map(clause).collect()
}

/// The real model's name. It is downloaded once, before any server asks for it.
pub fn real_model() -> &'static str {
    const NAME: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
    static FETCHED: LazyLock<()> = LazyLock::new(|| drop(ear_model::ModelFiles::open(NAME).unwrap()));
    LazyLock::force(&FETCHED);
    NAME
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
