//! Reads a file in this process, under small limits, and checks what must hold for any format.

use std::collections::HashMap;

use ear_ingest::{ErrorKind, Extracted, Layout, Limits, Options, extract};
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const TEXT_BYTES: usize = 32 << 10;
/// For a file of a few kibibytes.
const MEMORY_BYTES: usize = 2 << 20;

/// None if the file is refused.
pub fn read(bytes: &[u8], encoding: Option<&str>) -> Option<Extracted> {
    let limits = Limits { text_bytes: TEXT_BYTES, unpacked_bytes: 256 << 10, ..Limits::default() };
    let options = Options { encoding: encoding.map(String::from), ocr_languages: None, limits, ..Options::default() };
    ALLOCATOR.reset_peak_usage();
    let before = ALLOCATOR.current_usage();
    let result = extract(bytes, &options);
    let taken = ALLOCATOR.peak_usage().saturating_sub(before);
    assert!(taken <= MEMORY_BYTES, "a file of {} bytes took {taken} bytes of memory", bytes.len());

    let extracted = result.inspect_err(|error| assert_ne!(error.kind, ErrorKind::Internal, "{error}")).ok()?;
    let text = &extracted.text;
    assert!(text.len() <= TEXT_BYTES);
    assert!(!text.contains('\0'), "a zero byte, which no store of text takes, is in {text:?}");
    assert_eq!(Layout::from_bytes(&extracted.layout.to_bytes()).as_ref(), Some(&extracted.layout));
    extracted.layout.place(text.len() / 2..text.len(), &extracted.pages);
    Some(extracted)
}

/// Each letter of `shown` must be in `text` at least as often.
pub fn assert_no_letter_is_lost(shown: &str, text: &str) {
    let mut missing = HashMap::new();
    shown.chars().filter(|c| c.is_alphabetic()).for_each(|c| *missing.entry(c).or_insert(0) += 1);
    text.chars().for_each(|c| _ = missing.entry(c).and_modify(|count| *count -= 1));
    assert!(missing.values().all(|&count| count <= 0), "some of {shown:?} is not in {text:?}");
}
