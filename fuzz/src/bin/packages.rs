//! An input is a letter for a format, and then the content of its parts, parted by `~`.

#![no_main]

use ear_fuzz::files::read;
use ear_fuzz::packages::{package, xml};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input: String = input.utf8_chunks().map(|chunk| chunk.valid()).collect();
    let mut rest = input.chars();
    let (media_type, kinds): (_, &[_]) = match rest.next() {
        Some('x') => ("", &["workbook", "worksheet", "styles", "sharedStrings", "comments", "drawing", "chart"]),
        Some('p') => ("", &["presentation", "slide", "notesSlide", "chart", "comments"]),
        Some('e') => ("epub", &["contents", "chapter"]),
        _ => ("opendocument.text", &["content", "styles"]),
    };
    let parts: Vec<_> =
        kinds.iter().zip(rest.as_str().split('~')).map(|(&kind, part)| (kind, xml(kind, part))).collect();
    read(&package(media_type, &parts), None);
});
