//! What a PDF draws that its reader does not read, and what its reader reads that is no text.

use super::pdf::{annotated, at, pdf};
use super::*;

/// Line 10 has its baseline at 660.
fn after_first_line(content: &str) -> String {
    at(20, 8, "Rent is due.") + content
}

#[test]
fn text_that_cannot_be_seen_is_left_out_and_counted() {
    let secret = at(100, 10, "Secret");
    let cases = [
        format!("1 g {secret}"),
        format!("0 0 0 0 k {secret}"),
        format!("0.2 0.4 0.6 rg 90 650 99 30 re f {secret}"),
        format!("3 Tr {secret}"),
        format!("/Clear gs {secret}"),
        format!("/OC /Off BDC {secret} EMC"),
        format!("0 0 50 50 re W n {secret}"),
        format!("{secret} 1 g 98 657 40 12 re f"),
        format!("{secret} 14 w 95 663 m 140 663 l S"),
        format!("{secret} q 50 0 0 20 95 655 cm /Scan Do Q"),
        format!("{secret} q 50 0 0 20 95 655 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 00> EI Q"),
        format!("/Ink cs 0 scn {secret}"),
        at(700, 10, "Secret"),
        secret.replace("10 Tf", "0.5 Tf"),
    ];
    for content in cases {
        let document = read(pdf(&[after_first_line(&content)]));
        assert!(
            document.text == "Rent is due." && warns(&document, "hidden from the reader was left out, 6"),
            "{content}"
        );
    }
}

#[test]
fn text_that_only_seems_hidden_or_struck_is_read() {
    let shown = at(100, 10, "Shown");
    let cases = [
        format!("90 650 99 30 re f 1 g {shown}"),
        format!("{shown} /Faint gs 1 1 0 rg 90 650 99 30 re f"),
        format!("{shown} 90 650 99 30 re 92 652 95 26 re f*"),
        format!("{shown} q 50 0 0 20 95 655 cm BI /W 1 /H 1 /IM true /F /AHx ID FF> EI Q"),
        format!("/Ink cs 1 scn {shown}"),
        format!("q 0 0 50 50 re W n Q {shown}"),
        format!("{shown} 100 658.5 m 130 658.5 l S"),
        format!("{shown} 20 663 m 500 663 l S"),
    ];
    for content in cases {
        let document = read(pdf(&[after_first_line(&content)]));
        assert!(document.text.ends_with("Shown") && document.warnings.is_empty(), "{content}: {document:?}");
    }
}

#[test]
fn any_struck_word_is_left_out_however_its_line_is_drawn() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let mut words = words(&mut chance, 2, 8);
        let (content, gone) = (at(20, 10, &words.join(" ")), chance.usize(..words.len()));
        let left = 20 + 6 * words[..gone].iter().map(|word| word.len() + 1).sum::<usize>();
        let (width, right) = (6 * words[gone].len(), left + 6 * words.remove(gone).len());
        let file = match chance.u8(..3) {
            0 => pdf(&[format!("{content} {left} 663 m {right} 663 l S")]),
            1 => pdf(&[format!("{left} 662.5 {width} 0.6 re f {content}")]),
            _ => annotated(&[content], &format!("<</Subtype /StrikeOut /Rect [{left} 657 {right} 669]>>")),
        };
        let document = read(file);
        assert!(document.text == words.join(" ") && warns(&document, "struck out"), "{document:?}");
    }
}

#[test]
fn a_watermark_is_left_out_and_a_heading_is_not() {
    let lines = [
        "The carrier collects the parcels from the depot on",
        "every working day before noon, and delivers them",
        "within two days.",
    ];
    let body: String = lines.iter().zip(10..).map(|(text, line)| at(20, line, text)).collect();
    let marks = [
        "0.8 g BT /F 50 Tf 40 635 Td (DRAFT) Tj ET",
        "/Faint gs BT /F 12 Tf 0.7 0.7 -0.7 0.7 99 99 Tm (DRAFT) Tj ET",
        "/Artifact <</Subtype /Watermark>> BDC BT /F 10 Tf 330 648 Td (DRAFT) Tj ET EMC",
    ];
    for mark in marks {
        let document = read(pdf(&[format!("q {mark} Q {body}")]));
        assert!(
            document.text == lines.join("\n") && warns(&document, "watermark was left out on page 1, such as “DRAFT”"),
            "{document:?}"
        );
    }
    assert!(read(pdf(&[format!("q 0.8 g BT /F 50 Tf 20 720 Td (Terms) Tj ET Q {body}")])).text.starts_with("Terms"));
}

#[test]
fn fields_boxes_and_comments_are_read() {
    let content = at(20, 10, "Pets?     Yes     No") + &at(20, 12, "Term:");
    let widget = |rest: &str| format!("<</Subtype /Widget {rest}>>");
    let annotations = [
        widget("/Rect [66 658 76 668] /FT /Btn /AS /Off"),
        widget("/Rect [114 658 124 668] /Parent <</FT /Btn /V /On>>"),
        widget("/Rect [60 632 160 646] /FT /Ch /V (y) /Opt [[(m) (monthly)] [(y) <FEFF4E005E74>]]"),
        "<</Subtype /Highlight /Rect [20 658 50 668] /T (Legal) /Contents (Ask\\ragain.)>>".into(),
        "<</Subtype /Text /F 2 /Rect [20 658 50 668] /Contents (Unseen.)>>".into(),
    ];
    let document = read(annotated(&[&content], &annotations.concat()));
    assert_eq!(document.text, "Pets?\t☐ Yes\t☑ No\nTerm: 一年\n\n[Comment by Legal: Ask again.]");
    assert_eq!(label(&document, "again"), "Comment");
    let drawn = content + "66 658 10 10 re S 114 658 10 10 re S 116 663 m 118 660 l 123 667 l S";
    assert_eq!(read(pdf(&[drawn])).text, "Pets?\t☐ Yes\t☑ No\nTerm:");
}

#[test]
fn a_fraction_is_no_number_and_a_sum_is_no_fraction() {
    let small = |y: usize, text: &str| format!("BT /F 7 Tf 57 {y} Td ({text}) Tj ET ");
    let fraction = at(20, 10, "Take 2")
        + &small(664, "1")
        + &small(656, "3")
        + "57 662.7 m 61.2 662.7 l S "
        + &at(68, 10, "of it.");
    assert_eq!(read(pdf(&[fraction])).text, "Take 2 1/3 of it.");
    let sum =
        at(20, 10, "Rent") + &at(100, 10, "900") + &at(100, 11, "950") + &at(20, 11, "Sum") + "100 657 m 118 657 l S";
    assert_eq!(read(pdf(&[sum])).text, "Rent\t900\nSum\t950");
}
