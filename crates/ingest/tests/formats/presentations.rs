use super::*;

fn shape(properties: &str, runs: &str) -> String {
    format!("<sp>{properties}<txBody><p>{runs}</p></txBody></sp>")
}

fn run(attributes: &str, text: &str) -> String {
    format!("<r><rPr {attributes}/><t>{text}</t></r>")
}

#[test]
fn slides_read_in_their_order_as_they_are_shown() {
    let placeholder = |kind: &str| format!("<nvSpPr><nvPr><ph type='{kind}'/></nvPr></nvSpPr>");
    let slide = |shapes: &[String]| format!("<cSld><spTree>{}</spTree></cSld>", shapes.concat());
    let first = slide(&[
        shape(
            "",
            &[run("", "We may "), run("strike='sngStrike'", "not "), run("", "grow 10"), run("baseline='30000'", "3")]
                .concat(),
        ),
        shape("<nvSpPr><cNvPr hidden='1'/></nvSpPr>", &run("", "Hidden")),
        shape("<spPr><xfrm><off x='200' y='0'/><ext cx='9' cy='9'/></xfrm></spPr>", &run("", "Beside")),
        shape(&placeholder("title"), &run("", "Plan")),
    ]);
    let chart = "<ser><tx><v>Share</v></tx><cat><pt idx='0'><v>East</v></pt></cat>\
                 <val><formatCode>0%</formatCode><pt idx='0'><v>0.4</v></pt></val></ser>";
    let list = "<sldIdLst><sldId id='9' r:id='z'/><sldId id='8' r:id='a'/></sldIdLst><sldSz cx='100' cy='100'/>";
    let document = read(package(&[
        ("presentation", list, &[("slide", "a"), ("slide", "z")]),
        ("a", &slide(&["<graphicFrame><chart r:id='chart'/></graphicFrame>".into()]), &[("chart", "chart")]),
        ("z", &first, &[("notesSlide", "notes")]),
        ("notes", &shape(&placeholder("body"), &run("", "Slowly.")), &[]),
        ("chart", chart, &[]),
    ]));
    assert_eq!(document.text, "Plan\n\nWe may grow 10³\n\n[Speaker's notes: Slowly.]\n\n| Share\nEast | 40%");
    assert_eq!([label(&document, "grow"), label(&document, "East")], ["Slide 1", "Slide 2"]);
    assert!(warns(&document, "reader was left out, 12"), "{document:?}");
}
