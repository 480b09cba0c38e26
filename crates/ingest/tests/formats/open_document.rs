use super::*;

const STYLES: &str = "<style name='Struck'><text-properties text-line-through-style='solid'/></style>\
    <style name='Gone' parent-style-name='Hidden'/><style name='Hidden'><text-properties display='none'/></style>\
    <style name='Up'><text-properties text-position='super 58%'/></style>\
    <list-style name='L'><list-level-style-number level='1' num-format='1' num-suffix='.'/>\
    <list-level-style-number level='2' num-format='a' display-levels='2'/></list-style>";

fn odf(kind: &str, body: &str) -> Vec<u8> {
    let content =
        format!("<content><automatic-styles>{STYLES}</automatic-styles><body><{kind}>{body}</{kind}></body></content>");
    archive(&[
        ("mimetype".into(), format!("application/vnd.oasis.opendocument.{kind}")),
        ("content.xml".into(), content),
        ("Formula/content.xml".into(), "<math><mfrac><mn>1</mn><mn>4</mn></mfrac></math>".into()),
    ])
}

#[test]
fn a_text_reads_as_it_is_shown() {
    let cell = |attributes: &str, text: &str| format!("<table-cell {attributes}><p>{text}</p></table-cell>");
    let table = format!(
        "<table><table-row>{}{}</table-row><table-row><covered-table-cell/>{}</table-row></table>",
        cell("number-rows-spanned='2'", "North"),
        cell("", "1"),
        cell("", "2")
    );
    let cases = [
        (
            "<p>may <span style-name='Struck'>not </span>go<s c='2'/>10<span style-name='Up'>-5</span></p>",
            "may go  10⁻⁵",
        ),
        ("<p style-name='Gone'>No.</p><section display='none'><p>No.</p></section><p>Yes.</p>", "Yes."),
        (
            "<list style-name='L'><list-item><p>A</p><list><list-item><p>B</p></list-item></list></list-item></list>",
            "1. A\n\n1.a B",
        ),
        (
            "<p>Due<note><note-citation>1</note-citation><note-body><p>Net.</p></note-body></note> now.</p>",
            "Due[1] now.\n\n[1] Net.",
        ),
        (
            "<p>Due<annotation><creator>Legal</creator><p>Why?</p></annotation> now.</p>",
            "Due now.\n\n[Comment by Legal: Why?]",
        ),
        ("<p>Keep <frame><object href='./Formula'/><image href='a'/></frame> of it.</p>", "Keep 1/4 of it."),
        (
            "<forms><checkbox id='a' current-state='checked' label='Pets'/></forms><p><control control='a'/></p>",
            "☑ Pets",
        ),
        ("<tracked-changes><deletion><p>No.</p></deletion></tracked-changes><p>Yes.</p>", "Yes."),
        (&table, "North | 1\nNorth | 2"),
    ];
    for (body, expected) in cases {
        assert_eq!(read(odf("text", body)).text, expected);
    }
}

#[test]
fn a_sheet_s_repeats_place_its_cells_and_cannot_fill_the_memory() {
    let sheet = |rows: &str| odf("spreadsheet", &format!("<table name='Q1'>{rows}</table>"));
    let cell = "<table-cell value='0.251'><p>25.1%</p></table-cell>";
    let document = read(sheet(&format!(
        "<table-row number-rows-repeated='5'/><table-row visibility='collapse'>{cell}</table-row>\
         <table-row><table-cell number-columns-repeated='27'/>{cell}</table-row>\
         <table-row number-rows-repeated='1000000'><table-cell number-columns-repeated='16000'/></table-row>"
    )));
    assert_eq!((document.text.as_str(), label(&document, "25.1%").as_str()), ("Q1\n\n25.1%", "Q1!AB7"));
    let options =
        Options { limits: ear_ingest::Limits { text_bytes: 10_000, ..Default::default() }, ..Options::default() };
    let bomb = sheet(&format!("<table-row number-rows-repeated='4000000000'>{cell}</table-row>"));
    assert_refused(bomb, &options, ErrorKind::TooLarge, "10000");
}

#[test]
fn a_slide_is_located_by_its_number() {
    let page = |text: &str| format!("<page><frame><text-box><p>{text}</p></text-box></frame></page>");
    assert_eq!(label(&read(odf("presentation", &(page("One") + &page("Two")))), "Two"), "Slide 2");
}
