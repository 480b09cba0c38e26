use ear_ingest::{Format, decode_text};
use encoding_rs::{BIG5, Encoding, GBK, SHIFT_JIS, UTF_8, WINDOWS_1252};

use super::*;

const SAMPLES: [(&Encoding, &str); 5] = [
    (GBK, "租金每月九百元，应当在每月一日支付。|押金应当在合同终止后退还。|未经出租人同意，承租人不得转租。"),
    (BIG5, "租金每月九百元，應當在每月一日支付。|押金應當在合約終止後退還。|未經出租人同意，承租人不得轉租。"),
    (SHIFT_JIS, "家賃は毎月一日に支払うものとする。|敷金は契約の終了後に返還される。|ペットを飼うことはできない。"),
    (WINDOWS_1252, "The café’s rent is £900 – “due” monthly.|Le loyer est dû à l’échéance.|Die Gebühr beträgt 90 €."),
    (UTF_8, "Lease 😀 of the flat.|租金每月九百元。|Rent is due on the first day."),
];

fn sample(chance: &mut fastrand::Rng, lines: &str, count: usize) -> String {
    let (lines, end): (Vec<_>, _) = (lines.split('|').collect(), ["\n", "\r\n", "\r"][chance.usize(..3)]);
    (0..count).flat_map(|_| [lines[chance.usize(..lines.len())], end]).collect()
}

#[test]
fn any_saved_text_comes_back_whole_with_its_encoding() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        for (encoding, lines) in SAMPLES {
            let count = chance.usize(3..9);
            let text = sample(&mut chance, lines, count);
            let marked = format!("\u{FEFF}{text}");
            let files: [(Vec<u8>, _); 4] = [
                (encoding.encode(&text).0.into(), encoding.name()),
                (marked.clone().into(), "UTF-8"),
                (marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16LE"),
                (marked.encode_utf16().flat_map(u16::to_be_bytes).collect(), "UTF-16BE"),
            ];
            for (bytes, name) in files {
                let document = read(&bytes);
                assert_eq!((&document.text, document.encoding.as_deref()), (&text, Some(name)));
                assert!(name == "UTF-8" || !document.warnings.is_empty());
            }
        }
    }
}

#[test]
fn a_byte_that_the_stated_encoding_lacks_is_refused() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        for (encoding, lines) in SAMPLES.into_iter().filter(|(encoding, _)| !encoding.is_single_byte()) {
            let mut bytes = encoding.encode(&sample(&mut chance, lines, 20)).0.into_owned();
            bytes.insert(chance.usize(..bytes.len()), 0xFF);
            let detail = decode_text(&bytes, Some(encoding.name())).unwrap_err().detail;
            assert!(detail.contains(encoding.name()), "{detail}");
        }
    }
}

#[test]
fn a_file_cut_within_a_character_is_not_read_in_another_encoding() {
    for (encoding, lines) in [SAMPLES[0], (UTF_8, SAMPLES[0].1)] {
        let bytes = encoding.encode(lines).0;
        let refusal = decode_text(&bytes[..bytes.len() - 1], None).unwrap_err().to_string();
        assert!(refusal.contains(&format!("is not {}: the file is cut", encoding.name())), "{refusal}");
    }
}

#[test]
fn no_bytes_give_a_replacement_character_in_silence() {
    for mut chance in (0..CASES * 20).map(fastrand::Rng::with_seed) {
        let bytes: Vec<u8> = (0..chance.usize(..24)).map(|_| chance.u8(..)).collect();
        let label = [None, Some("utf-16"), Some("cp936"), Some("Shift-JIS"), Some("big5")][chance.usize(..5)];
        if let Ok(decoded) = decode_text(&bytes, label) {
            let is_named = decoded.warnings.iter().any(|warning| warning.contains("U+FFFD"));
            assert_eq!(decoded.text.contains('\u{FFFD}'), is_named, "{bytes:?}");
        }
    }
    assert!(warns(&read("a\u{FFFD}b"), "U+FFFD"));
}

#[test]
fn gb18030_has_four_byte_characters_and_a_mark_outranks_a_label() {
    assert_eq!(decode_text(b"\x95\x32\x82\x36", Some("gbk")).unwrap().text, "𠀀");
    let decoded = decode_text("\u{FEFF}é".as_bytes(), Some("big5")).unwrap();
    assert!(decoded.text == "é" && decoded.warnings[1].contains("not used"), "{decoded:?}");
}

#[test]
fn text_that_only_speaks_of_other_formats_is_text() {
    let texts = [
        "A file starts with %PDF-1.7.",
        "<p align=center>Logo</p>\n\n# Title\n<br>",
        "<b>old</b> news",
        "BM25",
        "From: Legal\nSubject: Rent\n\nIt is due.",
    ];
    for text in texts {
        assert_eq!((read(text).format, read(text).text.as_str()), (Format::Text, text));
    }
    assert_refused("A stray \0 zero in plain text.", &Options::default(), ErrorKind::Unsupported, "not text");
    assert_refused(b"R\0e\0n\0t\0", &Options::default(), ErrorKind::Unsupported, "UTF-16");
}
