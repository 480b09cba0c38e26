//! An input is what a file's outermost group holds.

#![no_main]

use ear_fuzz::files::read;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(file) = read(&[br"{\rtf1 ", input, b"}"].concat(), None) {
        assert!(!file.text.contains('\u{FFFD}') || !file.warnings.is_empty(), "a character was replaced in silence");
    }
});
