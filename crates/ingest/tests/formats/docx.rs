use ear_ingest::Limits;

use super::*;

/// `parts` are the kind and the content of each part beside the body.
pub fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let relation =
        |kind: &str, target: &str| format!("<Relationship Id='{kind}' Type='relationships/{kind}' Target='{target}'/>");
    let root = |name: &str, content: &str| format!("<{name} xmlns='urn:word' xmlns:r='urn:r'>{content}</{name}>");
    let related: String = parts.iter().map(|(kind, _)| relation(kind, &format!("{kind}.xml"))).collect();
    let mut files = vec![
        ("_rels/.rels".into(), root("Relationships", &relation("officeDocument", "/word/main.xml"))),
        ("word/_rels/main.xml.rels".into(), root("Relationships", &related)),
        ("word/main.xml".into(), root("document", &format!("<body>{body}</body>"))),
    ];
    files.extend(parts.iter().map(|(kind, content)| (format!("word/{kind}.xml"), root(kind, content))));
    archive(&files)
}

fn run(text: &str) -> String {
    format!("<r><t>{text}</t></r>")
}

pub fn paragraph(properties: &str, text: &str) -> String {
    format!("<p><pPr>{properties}</pPr>{}</p>", run(text))
}

fn item(list: u32, depth: u32) -> String {
    paragraph(&format!("<numPr><ilvl val='{depth}'/><numId val='{list}'/></numPr>"), "x")
}

fn level(depth: u32, format: &str, text: &str, start: u32) -> String {
    format!("<lvl ilvl='{depth}'><start val='{start}'/><numFmt val='{format}'/><lvlText val='{text}'/></lvl>")
}

#[test]
fn clauses_get_the_numbers_that_word_shows() {
    let levels = [level(0, "decimal", "%1.", 3), level(1, "decimal", "%1.%2", 1), level(2, "lowerLetter", "(%3)", 1)];
    let numbering = format!(
        "<abstractNum abstractNumId='0'>{}</abstractNum><num numId='1'><abstractNumId val='0'/></num>\
         <num numId='2'><abstractNumId val='0'/><lvlOverride ilvl='0'><startOverride val='1'/></lvlOverride></num>",
        levels.concat()
    );
    let styles = "<style styleId='Clause'><pPr><numPr><numId val='1'/></numPr></pPr></style>\
                  <style styleId='Bold'><basedOn val='Clause'/></style>";
    let styled = paragraph("<pStyle val='Bold'/>", "x");
    let unnumbered = paragraph("<pStyle val='Bold'/><numPr><numId val='0'/></numPr>", "x");
    let body = [
        item(1, 0),
        item(1, 1),
        item(1, 2),
        item(1, 2),
        item(1, 1),
        item(1, 2),
        styled,
        unnumbered,
        item(2, 0),
        item(2, 0),
    ];
    let text = read(docx(&body.concat(), &[("numbering", &numbering), ("styles", styles)])).text;
    assert_eq!(text.replace("\n\n", ","), "3. x,3.1 x,(a) x,(b) x,3.2 x,(a) x,4. x,x,1. x,2. x");
}

#[test]
fn numbers_are_spelled_in_their_format_or_else_with_a_warning() {
    let cases = [
        ("chineseCountingThousand", 1, "一"),
        ("chineseCountingThousand", 11, "十一"),
        ("chineseCountingThousand", 20, "二十"),
        ("chineseCountingThousand", 105, "一百零五"),
        ("upperRoman", 49, "XLIX"),
        ("lowerLetter", 28, "bb"),
        ("ordinal", 112, "112th"),
        ("thaiCounting", 7, "7"),
    ];
    for (format, start, expected) in cases {
        let level = level(0, format, "第%1条", start);
        let numbering = format!(
            "<abstractNum abstractNumId='0'>{level}</abstractNum><num numId='1'><abstractNumId val='0'/></num>"
        );
        let document = read(docx(&item(1, 0), &[("numbering", &numbering)]));
        assert_eq!(document.text, format!("第{expected}条 x"));
        assert_eq!(warns(&document, "not known"), format == "thaiCounting");
    }
}

#[test]
fn any_tracked_changes_read_as_accepted() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let (mut body, mut expected) = (format!("<p><ins>{}</ins>", run("a")), "a".to_owned());
        for word in words(&mut chance, 1, 20) {
            let change = ["ins", "del", "moveFrom", "moveTo", "hyperlink"][chance.usize(..5)];
            body += &format!("<{change}>{}</{change}>", run(&word));
            expected += if matches!(change, "del" | "moveFrom") { "" } else { &word };
            match chance.u8(..5) {
                0 => (body, expected) = (format!("{body}</p><p>{}", run("b")), expected + "\n\nb"),
                1 => body += "<pPr><rPr><del/></rPr></pPr></p><p>",
                _ => {}
            }
        }
        let document = read(docx(&(body + "</p>"), &[]));
        assert_eq!(document.text, expected);
        assert!(warns(&document, "tracked changes"));
    }
}

#[test]
fn a_table_has_a_line_for_each_row() {
    let cell = |properties: &str, text: &str| format!("<tc><tcPr>{properties}</tcPr>{}</tc>", paragraph("", text));
    let inner = format!("<tc><tbl><tr>{}{}</tr><tr>{0}{1}</tr></tbl><p/></tc>", cell("", "May"), cell("", "8"));
    let rows = [
        [cell("<gridSpan val='2'/>", "Flat"), cell("", "Rent")].concat(),
        [cell("<vMerge val='restart'/>", "North"), cell("", "1"), cell("", "900")].concat(),
        [cell("<vMerge/>", ""), format!("<sdt><sdtContent>{}</sdtContent></sdt>", cell("", "2")), inner].concat(),
        format!("<trPr><del/></trPr>{}", cell("", "Gone")),
    ];
    let body = format!("<tbl><tr>{}</tr></tbl>", rows.join("</tr><tr>"));
    assert_eq!(read(docx(&body, &[])).text, "Flat |  | Rent\nNorth | 1 | 900\nNorth | 2 | May | 8; May | 8");
}

#[test]
fn notes_boxes_and_headers_cut_no_sentence() {
    let boxed = format!("<txbxContent>{}</txbxContent>", paragraph("", "In a box."));
    let body = format!(
        "<p>{}<r><AlternateContent><Choice>{boxed}</Choice><Fallback>{boxed}</Fallback></AlternateContent></r>\
         <r><instrText>REF a</instrText></r><r><rPr><vanish/></rPr><t>never </t></r>{}\
         <r><footnoteReference id='7'/><endnoteReference id='7'/></r></p>",
        run("Rent is "),
        run("due.")
    );
    let note = |kind: &str, text| format!("<{kind} id='7'>{}</{kind}>", paragraph("", text));
    let (footnote, endnote, header) = (note("footnote", "Net."), note("endnote", "Monthly."), paragraph("", "Lease"));
    let parts =
        [("footnotes", &*footnote), ("endnotes", &endnote), ("header", &header), ("comments", "<comment id='1'/>")];
    let document = read(docx(&body, &parts));
    assert_eq!(document.text, "Rent is due.[1][i]\n\nIn a box.\n\n[1] Net.\n\n[i] Monthly.\n\nLease");
    assert!(warns(&document, "hidden from the reader was left out, 5 characters") && document.warnings.len() == 1);
}

#[test]
fn a_cut_or_changed_file_is_refused_or_reads_the_same() {
    let file = docx(&paragraph("", "Rent is due."), &[]);
    for at in 4..file.len() {
        assert_refused(&file[..at], &Options::default(), ErrorKind::Damaged, "cut or damaged");
        let mut changed = file.clone();
        changed[at] ^= 0x10;
        if let Ok(document) = extract(&changed, &Options::default()) {
            assert_eq!(document.text, "Rent is due.");
        }
    }
}

#[test]
fn other_archives_and_bombs_are_refused_by_name() {
    let options = Options { limits: Limits { unpacked_bytes: 10_000, ..Limits::default() }, ..Options::default() };
    assert_refused(docx(&"<p/>".repeat(10_000), &[]), &options, ErrorKind::TooLarge, "10000");
    assert_refused(docx("<p/>", &[]), &options, ErrorKind::Unsupported, "no text");
    assert_refused(archive(&[("a.txt".into(), "a".into())]), &options, ErrorKind::Unsupported, "ZIP archive");
    assert_refused(docx(&("<a>".repeat(300) + &"</a>".repeat(300)), &[]), &options, ErrorKind::TooLarge, "nested");
}

#[test]
fn a_comment_in_the_xml_loses_no_text() {
    let body = format!("<p>{}<oMath>{}</oMath></p>", run("It is<!-- --> not<?a?> due: "), run("<!---->x"));
    assert_eq!(read(docx(&body, &[])).text, "It is not due: x");
}

#[test]
fn a_note_inside_a_note_is_not_lost_in_silence() {
    let footnote = format!("<footnote id='1'><p>{}<endnoteReference id='1'/></p></footnote>", run("Net."));
    let endnote = format!("<endnote id='1'>{}</endnote>", paragraph("", "Monthly."));
    let document =
        read(docx("<p><footnoteReference id='1'/></p>", &[("footnotes", &footnote), ("endnotes", &endnote)]));
    assert!(document.text.ends_with("[1] Net.[i]") && warns(&document, "was not read"), "{document:?}");
}

#[test]
fn text_that_multiplies_is_refused_before_it_is_made() {
    let options = Options { limits: Limits { text_bytes: 10_000, ..Limits::default() }, ..Options::default() };
    let refused = |file| assert_refused(file, &options, ErrorKind::TooLarge, "merged cells, notes and clause numbers");
    let doubled = |inner| format!("<tbl><tr><tc>{inner}</tc></tr><tr><tc><tcPr><vMerge/></tcPr></tc></tr></tbl>");
    refused(docx(&(0..20).fold(paragraph("", "x"), |inner, _| doubled(inner)), &[]));

    let long = "x".repeat(1000);
    let note = format!("<footnote id='1'>{}</footnote>", paragraph("", &long));
    refused(docx(&"<footnoteReference id='1'/>".repeat(11), &[("footnotes", &note)]));
    let level = level(0, "decimal", &long, 1);
    let numbering =
        format!("<abstractNum abstractNumId='0'>{level}</abstractNum><num numId='1'><abstractNumId val='0'/></num>");
    refused(docx(&item(1, 0).repeat(11), &[("numbering", &numbering)]));
}

#[test]
fn a_style_changes_a_run_as_its_own_properties_do() {
    let cases = [
        ("<strike/>", "1 3"),
        ("<dstrike/>", "1 3"),
        ("<vanish/>", "1 3"),
        ("<color val='FFFFFF'/>", "1 3"),
        ("<color val='000000' themeColor='background1'/>", "1 3"),
        ("<sz val='2'/>", "1 3"),
        ("<w val='1'/>", "1 3"),
        ("<strike val='0'/>", "1-2 3"),
        ("<color val='FFFFFF'/><shd fill='000080'/>", "1-2 3"),
        ("<vertAlign val='superscript'/>", "1⁻² 3"),
        ("<vertAlign val='subscript'/>", "1₋₂ 3"),
        ("<rFonts ascii='Symbol'/>", "1−2 3"),
    ];
    for (properties, expected) in cases {
        let styles =
            format!("<style styleId='A'><rPr>{properties}</rPr></style><style styleId='B'><basedOn val='A'/></style>");
        for own in [properties, "<rStyle val='B'/>"] {
            let runs = ["-", "2"].map(|text| format!("<r><rPr>{own}</rPr><t>{text}</t></r>")).concat();
            let document = read(docx(&format!("<p>{}{runs}{}</p>", run("1"), run(" 3")), &[("styles", &styles)]));
            assert_eq!(document.text, expected, "{own}");
            assert_eq!(warns(&document, "2 characters"), expected == "1 3");
        }
    }
}

#[test]
fn fields_equations_and_inserted_parts_keep_their_meaning() {
    let field = |data: &str| format!("<r><fldChar><ffData>{data}</ffData></fldChar></r>");
    let term = |name: &str, parts: [(&str, &str); 2]| {
        format!("<{name}>{}</{name}>", parts.map(|(part, text)| format!("<{part}>{}</{part}>", run(text))).concat())
    };
    let cases = [
        (
            field("<checkBox><default val='1'/><checked val='0'/></checkBox>")
                + &field("<checkBox><checked/></checkBox>"),
            "☐☑",
        ),
        (field("<ddList><result val='1'/><listEntry val='weekly'/><listEntry val='yearly'/></ddList>"), "yearly"),
        (format!("{}<oMath>{}</oMath>", run("2"), term("f", [("num", "1"), ("den", "2")])), "2 1/2"),
        (format!("<oMath>{}</oMath>", term("f", [("num", "a+b"), ("den", "c")])), "(a+b)/c"),
        (format!("<oMath>{}</oMath>", term("sSup", [("e", "e"), ("sup", "-x")])), "e^(-x)"),
        (format!("<oMath>{}</oMath>", term("rad", [("deg", "3"), ("e", "27")])), "³√27"),
        ("<r><pict><shape><textpath string='Sale'/></shape></pict></r>".into(), "Sale"),
        ("<altChunk r:id='aFChunk'/>".into(), "Inserted."),
    ];
    for (content, expected) in cases {
        assert_eq!(read(docx(&format!("<p>{content}</p>"), &[("aFChunk", "<html>Inserted.</html>")])).text, expected);
    }
}

#[test]
fn a_comment_follows_its_paragraph_and_all_of_it_is_marked() {
    let comment = format!("<comment id='1' author='Legal'>{}</comment>", paragraph("", "Too low. Ask for 900."));
    let body =
        format!("<p>{}<r><commentReference id='1'/></r>{}</p>{}", run("Rent is "), run("750."), paragraph("", "End."));
    let document = read(docx(&body, &[("comments", &comment)]));
    assert_eq!(document.text, "Rent is 750.\n\n[Comment by Legal: Too low. Ask for 900.]\n\nEnd.");
    assert_eq!(
        ["Rent is 750.", "Ask for 900.", "End."].map(|quote| place(&document, quote).label),
        [None, Some("Comment".into()), None]
    );
}
