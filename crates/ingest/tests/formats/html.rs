use ear_ingest::Limits;

use super::*;

#[test]
fn a_page_reads_as_a_browser_shows_it() {
    let page = "<!-- saved --><!DOCTYPE html><title>Lease</title><style>p { color: red }</style><script src=a></script>\
                <h1>Rent</h1><script>if (a<b) write('<p>no')</script><p>Tom &amp; <b>Je</b>rry\n  pay&nbsp;&euro;9\
                &#x30;<br>for 10<sup>2</sup> feet.<ol type=a start=2><li><p>Pets<li>Keys<ul><li>Two</ul></ol>\
                <pre>a\n  b</pre><template><p>No</template>";
    let expected = "Lease\n\nRent\n\nTom & Jerry pay €90\nfor 10² feet.\n\nb. Pets\n\nc. Keys\n\n• Two\n\na\n  b";
    assert_eq!((read(page).text.as_str(), read(page).warnings.len()), (expected, 0));
    assert!(warns(&read("<html>Rent<script>var a"), "may be cut"));
}

#[test]
fn a_table_has_a_line_for_each_row() {
    let page = "<table><tr><th colspan=2>Flat<th><th>Rent<tr><td rowspan=2>North<td>1<td><td><p>900<p>net\
                <tr><td><td><td><table><tr><td>May<td>8<tr><td>June<td>9</table></table>";
    assert_eq!(read(page).text, "Flat |  | Rent\nNorth | 1 | 900 net\nNorth |  | May | 8; June | 9");
}

#[test]
fn the_declared_charset_counts_unless_the_bytes_belie_it() {
    let declared = read(b"<html><meta http-equiv=Content-Type content='text/html; charset=gb2312'>\xD7\xE2");
    assert_eq!((declared.text.as_str(), declared.encoding.as_deref(), declared.warnings.len()), ("租", Some("GBK"), 0));
    for resaved in [read("<meta charset=\"iso-8859-1\">café"), read(b"<meta charset=utf-8>The caf\xE9</p>")] {
        assert!(resaved.text.ends_with("café"), "{resaved:?}");
    }
    let wide: Vec<u8> = "\u{FEFF}<html><meta charset=big5>租".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(wide).text, "租");
}

#[test]
fn inline_tags_anywhere_change_no_word() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let text = words(&mut chance, 1, 30).join(" ");
        let tags = ["", "", "<b>", "</b>", "<span class='a>b'>", "</span>", "<!-- <p> -->", "<wbr>", "<x:y>"];
        let page: String = text.chars().map(|c| format!("{c}{}", tags[chance.usize(..tags.len())])).collect();
        assert_eq!(read(format!("<html>{page}")).text, text);
    }
}

#[test]
fn no_word_is_lost_among_tags_in_any_order() {
    let tags: Vec<_> =
        "table tr td th li ol p pre".split(' ').flat_map(|name| [name.into(), format!("/{name}")]).collect();
    for mut chance in (0..CASES * 5).map(fastrand::Rng::with_seed) {
        let words = words(&mut chance, 1, 40);
        let page: String = words.iter().map(|word| format!("<{}>{word}", tags[chance.usize(..tags.len())])).collect();
        let text = read(format!("<html>{page}")).text;
        assert!(words.iter().all(|word| text.contains(word)), "{page}\n{text}");
    }
}

#[test]
fn cells_that_multiply_are_refused_before_they_are_made() {
    let limits = Limits { text_bytes: 10_000, unpacked_bytes: 100_000, ..Limits::default() };
    let options = Options { limits, ..Options::default() };
    let doubling = "<table><tr><td rowspan=2>".repeat(20) + "x" + &"<tr></tr></table>".repeat(20);
    assert_refused(doubling, &options, ErrorKind::TooLarge, "merged cells");
    assert_refused(format!("<table>{}", "<td colspan=1000>".repeat(5)), &options, ErrorKind::TooLarge, "100000");
    let tall = format!("<table><td colspan=1000 rowspan=9>{}", "<tr></tr>".repeat(5));
    assert_refused(tall, &options, ErrorKind::TooLarge, "100000");
}

#[test]
fn text_that_a_browser_hides_is_left_out_and_counted() {
    let declarations = [
        "display:none",
        "DISPLAY : None !important",
        "visibility:hidden",
        "opacity:0",
        "font-size:0",
        "font: 1px serif",
        "color:white",
        "color:#333;background:rgb(51,51,51)",
        "color:transparent",
        "position:absolute;left:-9999px",
        "height:0;overflow:hidden",
        "text-decoration:line-through",
    ];
    for declaration in declarations {
        let pages = [
            format!("<p>Rent is <span style='{declaration}'><b>not</b> </span>due."),
            format!(
                "<style>/* a */ i, p > .a:not(.b) {{ {declaration} }}</style><p>Rent is <span class='c a'>not </span>due."
            ),
            format!("<style>@media screen {{ #a {{ {declaration} }} }}</style><p>Rent is <span id=a>not </span>due."),
        ];
        for page in pages {
            let document = read(format!("<html>{page}"));
            assert!(document.text == "Rent is due." && warns(&document, "3 characters"), "{page}: {document:?}");
        }
    }
}

#[test]
fn a_drawing_hides_text_by_its_attributes_too() {
    let attributes = ["display=none", "visibility=hidden", "opacity=0%", "fill=none", "fill-opacity=0"];
    for text in attributes.map(|attribute| format!("<text {attribute}>not</text><desc>A</desc>")) {
        let document = read(format!("<html><svg fill=none>{text}<text fill=red>Due</text></svg>"));
        assert!(document.text == "Due" && warns(&document, "3 characters"), "{text}: {document:?}");
    }
}

#[test]
fn text_that_only_seems_hidden_is_read() {
    let pages = [
        "<style>@media print { b { display: none } } b:hover { display: none }</style><b>Rent</b>",
        "<style>#a { display: inline } .b { display: none }</style><b id=a class=b>Rent</b>",
        "<div style='font-size:0;visibility:hidden'><b style='font-size:9pt;visibility:visible'>Rent</b></div>",
        "<div style='background:url(a.png)'><b style='color:white'>Rent</b></div>",
        "<link rel=stylesheet href=dark.css><b style='color:white'>Rent</b>",
        "<details><summary></summary>Rent</details>",
    ];
    for page in pages {
        assert_eq!(read(format!("<html>{page}")).text, "Rent", "{page}");
    }
}

#[test]
fn scripts_formulas_and_controls_keep_their_meaning() {
    let cases = [
        ("10<sup>&minus;<b>5</b></sup> H<sub>2</sub>O x<sup>n</sup> 3<sup>rd</sup>", "10⁻⁵ H₂O x^n 3rd"),
        ("14.<span style='vertical-align:super'>2</span> $<del>80</del>65", "14.² $65"),
        ("50 <font face=Symbol>m</font>g", "50 μg"),
        ("2<math><mfrac><mn>1</mn><mrow><mi>n</mi><mo>+</mo><mn>1</mn></mrow></mfrac></math>", "2 1/(n+1)"),
        ("<math><semantics><msqrt><mn>2</mn></msqrt><annotation>sqrt 2</annotation></semantics></math>", "√2"),
        ("<input type=checkbox>Yes<input type=radio checked>No<input type=hidden value=x>", "☐ Yes ☑ No"),
        ("Paid <select><option>weekly<option selected>yearly</select> to <input value=Acme>", "Paid yearly to Acme"),
    ];
    for (page, expected) in cases {
        assert_eq!(read(format!("<html>{page}")).text, expected);
    }
}

#[test]
fn xhtml_may_close_any_element_in_place_and_a_page_may_nest_deeply() {
    let page =
        "<?xml version='1.0'?><html xmlns='http://www.w3.org/1999/xhtml'><title/><script/><p>Rent&nbsp;due</p></html>";
    assert_eq!(read(page).text, "Rent due");
    assert_eq!(read(format!("<html>{}Rent", "<span>".repeat(20_000))).text, "Rent");
}
