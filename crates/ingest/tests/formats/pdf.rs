use ear_ingest::Limits;

use super::*;

const FONTS: &str = "/F <</Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding>> \
    /Named <</Subtype /Type1 /BaseFont /Times-Roman /Encoding <</Differences [1 /fi /f_f_i /uni4E2D /g77 /lessmuch]>>>> \
    /Marks <</Subtype /Type1 /BaseFont /ABCDEF+Dingbats /Encoding <</Differences [1 /a19]>>>> \
    /Hebrew <</Subtype /Type1 /BaseFont /Courier /Encoding <</Differences [1 /uni05D0 /uni05D1 /uni05D2]>>>> \
    /Greek <</Subtype /Type1 /BaseFont /Symbol>> \
    /Gbk <</Subtype /Type0 /Encoding /GBK-EUC-H /DescendantFonts [<</CIDSystemInfo <</Ordering (GB1)>>>>]>> \
    /Down <</Subtype /Type0 /Encoding /ETen-B5-V /DescendantFonts [<</CIDSystemInfo <</Ordering (CNS1)>>>>]>> \
    /Mapped <</Subtype /Type0 /Encoding /Identity-H /ToUnicode 3 0 R /DescendantFonts [<</W [1 [500] 2 2 500]>>]>>";
const STATES: &str = "/ColorSpace <</Ink [/Separation /Gold]>> /ExtGState <</Faint <</ca 0.3>> /Clear <</ca 0>>>>";
const TO_UNICODE: &str = "1 begincodespacerange <0000> <FFFF> endcodespacerange \
                          2 beginbfchar <0001> <FB02> <0002> <0079> endbfchar";
const SCAN: &str = "q 600 0 0 800 0 0 cm /Scan Do Q ";

/// A file with a page for each content stream. Object 4 is a picture.
pub fn pdf(pages: &[impl AsRef<str>]) -> Vec<u8> {
    annotated(pages, "")
}

/// The same, with `annotations` on each page. The layer /Off is turned off, and /Faint and /Clear set the opacity.
pub fn annotated(pages: &[impl AsRef<str>], annotations: &str) -> Vec<u8> {
    let stream = |keys: &str, content: &str| {
        let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(content.as_bytes()).unwrap();
        let packed = packer.finish().unwrap();
        let head = format!("<<{keys} /Filter /FlateDecode /Length {}>>\nstream\n", packed.len());
        [head.as_bytes(), &packed, b"\nendstream"].concat()
    };
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 5 + 2 * page)).collect();
    let layer = format!("{} 0 R", 5 + 2 * pages.len());
    let shared = format!(
        "/MediaBox [0 0 600 800] /Resources <</Font <<{FONTS}>> /XObject <</Scan 4 0 R>> {STATES} /Properties <</Off {layer}>>>>"
    );
    let mut objects = vec![
        format!("<</Type /Catalog /Pages 2 0 R /OCProperties <</OCGs [{layer}] /D <</OFF [{layer}]>>>>>>").into(),
        format!("<</Type /Pages /Kids [{kids}] /Count {} {shared}>>", pages.len()).into(),
        stream("", TO_UNICODE),
        stream("/Subtype /Image /Width 1 /Height 1", "a"),
    ];
    for content in pages {
        objects.push(
            format!("<</Type /Page /Parent 2 0 R /Contents {} 0 R /Annots [{annotations}]>>", objects.len() + 2).into(),
        );
        objects.push(stream("", content.as_ref()));
    }
    objects.push(b"<</Type /OCG>>".to_vec());
    let (mut file, size) = (b"%PDF-1.4\n".to_vec(), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), &object, b"\nendobj\n"].concat());
    }
    file.extend(format!("{table}trailer <</Size {size} /Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len()).bytes());
    file
}

/// Ten points high and six wide a letter, on a line counted from the top.
pub fn at(x: usize, line: usize, text: &str) -> String {
    format!("BT /F 10 Tf {x} {} Td ({text}) Tj ET\n", 780 - 12 * line)
}

#[test]
fn fonts_give_their_characters() {
    let cases = [
        ("/Named 10 Tf (\\001rst o\\002ce \\003) Tj", "first office 中"),
        ("/Marks 10 Tf (\\001) Tj /Named 10 Tf (\\005) Tj", "✓≪"),
        ("/Gbk 10 Tf <D7E2BDF0 39> Tj", "租金9"),
        ("/Down 10 Tf <AFB2AAF7> Tj -12 0 Td <A445A6CA> Tj", "租金\n九百"),
        ("/Mapped 10 Tf <00010002> Tj", "fly"),
        ("/F 10 Tf [(ke) 30 (rned) -300 (apart\\222s)] TJ", "kerned apart’s"),
        ("/F 10 Tf (10) Tj /F 7 Tf 4 Ts (2) Tj", "10²"),
        ("/F 10 Tf (10) Tj /F 7 Tf 5 Ts (-6) Tj /F 10 Tf 0 Ts ( CO) Tj /F 7 Tf -2 Ts (2) Tj", "10⁻⁶ CO₂"),
        ("/F 10 Tf (50 ) Tj /Greek 10 Tf (m) Tj /F 10 Tf (g) Tj", "50 μg"),
        ("/Hebrew 10 Tf (.\\003\\002 12 \\002\\001) Tj", "אב 12 בג."),
        ("/F 10 Tf /Span <</ActualText (900)>> BDC (750) Tj EMC", "750"),
        ("/F 10 Tf (bold) Tj 0.3 0 Td (bold) Tj", "bold"),
        ("/F 10 Tf /Span <</ActualText (ffi)>> BDC (x) Tj EMC (x) Tj", "ffix"),
        ("/F 10 Tf 0 1 -1 0 300 300 Tm 12 TL (turned) Tj (over) '", "turned\nover"),
    ];
    for (content, expected) in cases {
        let document = read(pdf(&[format!("BT 100 500 Td {content} ET")]));
        assert_eq!((document.text.as_str(), document.warnings), (expected, vec![]));
    }
    let document = read(pdf(&["BT /Named 10 Tf 9 9 Td (1\\0040) Tj ET"]));
    assert!(document.text == "1\u{FFFD}0" && warns(&document, "page 1 stand for no known"), "{document:?}");
}

#[test]
fn columns_are_read_down_whichever_way_they_were_drawn() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let (columns, height) = (chance.usize(2..=3), chance.usize(4..30));
        let title = "A title that runs across all of the columns on this page, from the left to the right";
        let (mut drawn, mut expected) = (Vec::new(), vec![title.to_owned()]);
        for (column, line) in (0..columns).flat_map(|column| (0..height).map(move |line| (column, line))) {
            expected.push(words(&mut chance, 7, 7).join(" ")[..28].trim().to_owned());
            drawn.push((line, at(20 + 185 * column, 11 + line, &expected[expected.len() - 1])));
        }
        if chance.bool() {
            drawn.sort_by_key(|(line, _)| *line);
        }
        let content = drawn.into_iter().map(|(_, line)| line).collect::<String>() + &at(20, 10, title);
        assert_eq!(read(pdf(&[content])).text, expected.join("\n"));
    }
}

#[test]
fn tables_are_read_across_whichever_way_they_were_drawn() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let (columns, height) = (chance.usize(2..6), chance.usize(2..20));
        let mut cell =
            |column| if column == 0 { words(&mut chance, 1, 1).concat() } else { chance.u32(..).to_string() };
        let rows: Vec<Vec<_>> = (0..height).map(|_| (0..columns).map(&mut cell).collect()).collect();
        let mut places: Vec<_> = (0..height).flat_map(|row| (0..columns).map(move |column| (row, column))).collect();
        if chance.bool() {
            places.sort_by_key(|&(_, column)| column);
        }
        let content: String =
            places.iter().map(|&(row, column)| at(20 + 100 * column, 10 + row, &rows[row][column])).collect();
        assert_eq!(read(pdf(&[content])).text, rows.iter().map(|row| row.join("\t")).collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn a_cell_of_several_lines_stays_whole() {
    let cells = [(20, 10, "Rent of"), (20, 11, "the north"), (20, 12, "flat"), (200, 11, "900"), (300, 11, "due in")];
    let rest = [(300, 12, "May"), (20, 14, "Keys"), (200, 14, "5")];
    let content: String = cells.into_iter().chain(rest).map(|(x, line, text)| at(x, line, text)).collect();
    assert_eq!(read(pdf(&[content])).text, "Rent of the north flat\t900\tdue in May\nKeys\t5");
}

#[test]
fn a_form_s_value_follows_its_label() {
    let stream =
        |keys: &str, content: String| format!("<<{keys} /Length {}>> stream\n{content}\nendstream", content.len());
    let page = stream("", at(20, 15, "Tenant:") + &at(20, 16, "Landlord:"));
    let value = stream("/BBox [0 0 90 12]", "BT /F 10 Tf 0 2 Td (North Ltd) Tj ET".into());
    let file = format!(
        "%PDF-1.4\n1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj\n\
         2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj\n\
         3 0 obj <</Type /Page /Parent 2 0 R /Contents 4 0 R /Resources <</Font <<{FONTS}>>>> \
         /Annots [<</Subtype /Widget /Rect [200 598 290 610] /AP <</N 5 0 R>>>>]>> endobj\n\
         4 0 obj {page} endobj\n5 0 obj {value} endobj\ntrailer <</Root 1 0 R>>\n%%EOF"
    );
    assert_eq!(read(file).text, "Tenant:\tNorth Ltd\nLandlord:");
}

#[test]
fn every_word_keeps_its_page_and_no_running_line_comes_between() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let count = chance.usize(3..9);
        let pages: Vec<_> = (0..count).map(|page| words(&mut chance, usize::from(page < 3), 5)).collect();
        let content = |(page, words): (usize, &Vec<String>)| {
            let lines = words.iter().zip(4..).map(|(word, line)| at(20, line, word)).collect::<String>();
            let margins = at(20, 0, "Lease of 1999") + &at(300, 63, &format!("{}", page + 7));
            if words.is_empty() { String::new() } else { margins + &lines }
        };
        let document = read(pdf(&pages.iter().enumerate().map(content).collect::<Vec<_>>()));
        let body: Vec<_> = document.text.strip_prefix("Lease of 1999").unwrap().split_whitespace().collect();
        assert_eq!(body, pages.concat());
        assert!(warns(&document, "“Lease of 1999”") && document.pages.count() == Some(count as u32));
        assert_eq!(warns(&document, "no text on page"), pages.iter().any(Vec::is_empty));
        let mut start = 0;
        for (page, word) in (1..).zip(&pages).flat_map(|(page, words)| words.iter().map(move |word| (page, word))) {
            start += document.text[start..].find(word).unwrap();
            assert_eq!(document.pages.pages_of(start..start + word.len()), Some((page, page)));
            start += word.len();
        }
    }
}

#[test]
fn totals_at_the_foot_of_each_page_are_no_footer_and_turned_text_cuts_no_sentence() {
    let mark = "BT /F 9 Tf 0 1 -1 0 500 300 Tm (DRAFT) Tj ET";
    let page = |first, total| at(20, 20, first) + &at(20, 63, total);
    let text =
        read(pdf(&[page("Flats.", "Sum 120 of") + mark, page("rent.", "Sum 450 of"), page("keys.", "Sum 7 of")])).text;
    assert_eq!(text.replace("\n\n", "\n"), "Flats.\nDRAFT\nSum 120 of\nrent.\nSum 450 of\nkeys.\nSum 7 of");
}

#[test]
fn without_ocr_scans_are_named_and_a_file_of_them_is_refused() {
    assert_refused(pdf(&[SCAN, SCAN]), &without_ocr(), ErrorKind::Unsupported, "OCR is turned off");
    assert_refused(pdf(&["BT /Mapped 9 Tf 9 9 Td <0007> Tj ET"]), &without_ocr(), ErrorKind::Unsupported, "OCR");
    let document = read(pdf(&[at(20, 20, "Rent"), SCAN.to_owned() + &at(20, 20, "Stamp"), String::new()]));
    assert!(warns(&document, "drawn on page 2 was not read") && warns(&document, "no text on page 3"), "{document:?}");
    let on_letterhead = read(pdf(&["Rent", "Pets"].map(|word| SCAN.to_owned() + &at(20, 20, word))));
    assert_eq!(on_letterhead.warnings, [""; 0]);

    let layered = read(pdf(&[format!("{SCAN} 3 Tr {}", at(20, 20, "Rent"))]));
    assert!(warns(&layered, "another program's OCR") && place(&layered, "Rent").ocr.unwrap().confidence.is_none());
    let options = Options { limits: Limits { ocr_pages: 1, ..Limits::default() }, ..Options::default() };
    assert_refused(pdf(&[SCAN, SCAN]), &options, ErrorKind::TooLarge, "2 pages need OCR");
}

#[test]
fn any_words_have_a_box_on_each_of_their_lines() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let lines: Vec<String> = (0..3).map(|_| words(&mut chance, 2, 6).join(" ")).collect();
        let (left, top) = (chance.usize(10..200), chance.usize(5..50));
        let content: String = lines.iter().zip(top..).map(|(text, line)| at(left, line, text)).collect();
        let start = lines[0].find(' ').unwrap() + 1;
        let boxes =
            place(&read(pdf(&[at(20, 30, "."), content])), &format!("{}\n{}", &lines[0][start..], lines[1])).boxes;
        assert_eq!(boxes.len(), 2);
        for (found, (line, from)) in boxes.iter().zip([(0, start), (1, 0)]) {
            let edges = [from, lines[line].len()].map(|letters| (left + 6 * letters) as f32 / 600.0);
            let middle = (17 + 12 * (top + line)) as f32 / 800.0;
            assert!((found.left - edges[0]).abs().max((found.right - edges[1]).abs()) < 0.001, "{found:?}");
            assert!(found.page == 2 && (found.top..found.bottom).contains(&middle) && found.bottom - found.top < 0.015);
        }
    }
}

#[test]
fn damage_to_a_page_is_a_warning_and_moves_no_other() {
    let file = pdf(&[at(20, 20, "One"), at(20, 20, "Two"), at(20, 20, "Three")]);
    let find =
        |from: usize, mark: &[u8]| from + file[from..].windows(mark.len()).position(|part| part == mark).unwrap();
    let start = find(find(0, b"\n8 0 obj"), b"stream\n") + 7;
    for at in start..find(start, b"\nendstream") {
        let mut damaged = file.clone();
        damaged[at] ^= 0x55;
        let document = read(damaged);
        assert!(warns(&document, "damaged on page 2"), "{document:?}");
        assert_eq!(document.pages.pages_of(document.text.len() - 5..document.text.len()), Some((3, 3)));
    }
    let mut lost = file.clone();
    lost[find(0, b"\n7 0 obj")..find(0, b"\n8 0 obj")].fill(b' ');
    assert_refused(lost, &Options::default(), ErrorKind::Damaged, "2 of its 3 pages");
}

#[test]
fn a_cut_file_or_a_bomb_is_refused() {
    let file = pdf(&[at(20, 20, "Rent") + &" ".repeat(20_000)]);
    for length in 5..file.len() - 1 {
        assert_refused(&file[..length], &Options::default(), ErrorKind::Damaged, "cut");
    }
    let options = Options { limits: Limits { unpacked_bytes: 10_000, ..Limits::default() }, ..Options::default() };
    assert_refused(file, &options, ErrorKind::TooLarge, "10000");
}
