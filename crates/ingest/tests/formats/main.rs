//! Files made here, in each format; bytes in, text out.

mod docx;
mod html;
mod pdf;
mod text;

use ear_ingest::{Error, ErrorKind, Extracted, Options, extract};

const CASES: u64 = 200;

#[track_caller]
fn read(bytes: impl AsRef<[u8]>) -> Extracted {
    extract(bytes.as_ref(), &Options::default()).unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, options: &Options, expected: ErrorKind, cause: &str) {
    let Error { kind, detail } = extract(bytes.as_ref(), options).unwrap_err();
    assert!(kind == expected && detail.contains(cause), "{kind:?}: {detail}");
}

fn warns(document: &Extracted, cause: &str) -> bool {
    document.warnings.iter().any(|warning| warning.contains(cause))
}

/// From `fewest` to `most` words in small letters.
fn words(chance: &mut fastrand::Rng, fewest: usize, most: usize) -> Vec<String> {
    let count = chance.usize(fewest..=most);
    (0..count).map(|_| (0..chance.usize(4..8)).map(|_| chance.lowercase()).collect()).collect()
}
