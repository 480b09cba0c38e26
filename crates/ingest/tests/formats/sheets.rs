use ear_ingest::Limits;

use super::*;

const STYLES: &str = "<numFmts><numFmt numFmtId='164' formatCode='d mmm yyyy'/><numFmt numFmtId='165' formatCode='\"$\"#,##0.00;(#,##0)'/>\
    <numFmt numFmtId='166' formatCode='General\"元\"'/><numFmt numFmtId='167' formatCode='[DBNum2][$-804]General'/>\
    <numFmt numFmtId='168' formatCode='[$-804]aaaa 上午/下午h:mm'/></numFmts>\
    <fonts><font/><font><strike/></font><font><color rgb='FFFFFFFF'/></font><font><color indexed='9'/></font></fonts><fills><fill><patternFill/></fill></fills>\
    <cellXfs><xf/><xf numFmtId='10'/><xf numFmtId='14'/><xf numFmtId='164'/><xf numFmtId='165'/><xf fontId='1'/><xf fontId='2'/>\
    <xf numFmtId='166'/><xf numFmtId='167'/><xf fontId='3'/><xf numFmtId='168'/></cellXfs>";

fn xlsx(sheet: &str) -> Vec<u8> {
    let sheets = "<sheet name='Q1' r:id='shown'/><sheet name='Old' state='hidden' r:id='hidden'/>";
    let related = [("worksheet", "shown"), ("worksheet", "hidden"), ("styles", "styles"), ("sharedStrings", "strings")];
    package(&[
        ("workbook", sheets, &related),
        ("shown", sheet, &[]),
        ("hidden", "<sheetData><row><c><v>7</v></c></row></sheetData>", &[]),
        ("styles", STYLES, &[]),
        ("strings", "<si><r><t>may </t></r><r><rPr><strike/></rPr><t>not </t></r><r><t>go_x000D_on</t></r></si>", &[]),
    ])
}

#[test]
fn a_cell_reads_as_it_is_displayed() {
    let cases = [
        ("s='1'><v>0.251</v>", "25.10%"),
        ("s='2'><v>45352</v>", "2024-03-01"),
        ("s='3'><v>45352</v>", "1 Mar 2024"),
        ("s='4'><v>1234.5</v>", "$1,234.50"),
        ("s='4'><v>-1234</v>", "(1,234)"),
        ("><f>0.1+0.2</f><v>0.30000000000000004</v>", "0.3"),
        ("s='7'><v>-12.25</v>", "-12.25元"),
        ("s='8'><v>123</v>", "123"),
        ("s='10'><v>45352.75</v>", "Friday 18:00"),
        ("t='b'><v>1</v>", "TRUE"),
        ("t='s'><v>0</v>", "may go on"),
    ];
    for (cell, expected) in cases {
        assert_eq!(
            read(xlsx(&format!("<sheetData><row><c {cell}</c></row></sheetData>"))).text,
            format!("Q1\n\n{expected}")
        );
    }
}

#[test]
fn what_is_hidden_or_struck_is_left_out_and_a_merged_cell_is_repeated() {
    let cell = |name: &str, style: u8| format!("<c r='{name}' s='{style}' t='str'><v>{name}</v></c>");
    let sheet = format!(
        "<cols><col min='2' max='2' hidden='1'/></cols><mergeCells><mergeCell ref='A1:A3'/></mergeCells><sheetData>\
         <row r='1'>{}</row><row r='2' hidden='1'>{}</row><row r='3'>{}</row></sheetData>",
        [cell("A1", 0), cell("B1", 0), cell("C1", 0), cell("D1", 5)].concat(),
        cell("C2", 0),
        [cell("C3", 6), cell("D3", 0), cell("E3", 9)].concat(),
    );
    let document = read(xlsx(&sheet));
    assert_eq!(document.text, "Q1\n\nA1 | C1\nA1 |  | D3");
    assert!(
        warns(&document, "struck out was left out, 2") && warns(&document, "reader was left out, 9"),
        "{document:?}"
    );
}

#[test]
fn any_cell_is_located_by_its_name() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let columns = ["A", "B", "Z", "AA", "AZ", "ZZ", "AAA", "XFD"];
        let names: Vec<String> =
            (0..6).map(|_| format!("{}{}", columns[chance.usize(..8)], chance.u32(1..1 << 20))).collect();
        let cells: String =
            names.iter().map(|name| format!("<row><c r='{name}' t='str'><v>({name})</v></c></row>")).collect();
        let document = read(xlsx(&format!("<sheetData>{cells}</sheetData>")));
        names.iter().for_each(|name| assert_eq!(label(&document, &format!("({name})")), format!("Q1!{name}")));
    }
}

/// LibreOffice saved it from a sheet with a hidden row, column and sheet, and with white and struck-out words.
#[test]
fn an_old_workbook_reads_as_it_is_displayed_too() {
    let document = read(include_bytes!("displayed.xls"));
    let rows = "Item | Share | Due | Amount | Note\nRent | 25.1% | 1 Mar 2024 | ($1,234.50) | may go\nOld | 0.3 | 2024-03-01 14:30:00";
    assert_eq!(document.text, format!("Q1 销售\n\n{rows}\n\n[Comment on A2: Check this]"));
    assert_eq!([label(&document, "Rent | 25.1%"), label(&document, "Check")], ["Q1 销售!A2:B2", "Q1 销售, comment"]);
    assert!(warns(&document, "struck out was left out, 6") && warns(&document, "reader was left out, 35"));
}

#[test]
fn a_sheet_that_is_mostly_empty_cells_is_refused_before_they_are_written() {
    let cells: String =
        (1..=200).map(|row| format!("<row r='{row}'>{}<c><v>1</v></c></row>", "<c/>".repeat(row))).collect();
    let options = Options { limits: Limits { text_bytes: 10_000, ..Limits::default() }, ..Options::default() };
    assert_refused(xlsx(&format!("<sheetData>{cells}</sheetData>")), &options, ErrorKind::TooLarge, "10000");
}
