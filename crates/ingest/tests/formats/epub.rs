use super::*;

#[test]
fn chapters_read_in_the_order_of_the_spine_under_the_book_s_styles() {
    let chapter = |body: &str| {
        format!("<html><head><title/><link rel='stylesheet' href='../a.css'/></head><body>{body}</body></html>")
    };
    let item = |id: &str, href: &str| format!("<item id='{id}' href='{href}' media-type='application/xhtml+xml'/>");
    let contents = format!(
        "<package>{}{}<item id='c' href='a.css' media-type='text/css'/><itemref idref='b'/><itemref idref='a'/><itemref idref='lost'/></package>",
        item("a", "text/a.xhtml"),
        item("b", "text/the%20first.xhtml")
    );
    let files = [
        ("mimetype", "application/epub+zip".to_owned()),
        ("META-INF/container.xml", "<container><rootfile full-path='book/all.opf'/></container>".into()),
        ("book/all.opf", contents),
        ("book/a.css", ".gone { display: none }".into()),
        ("book/text/a.xhtml", chapter("<p>Two.</p><p class='gone'>No.</p>")),
        ("book/text/the first.xhtml", chapter("<p>One.</p>")),
    ];
    let document = read(archive(&files.map(|(name, content)| (name.into(), content))));
    assert!(
        document.text == "One.\n\nTwo." && warns(&document, "chapter") && warns(&document, "hidden"),
        "{document:?}"
    );
}
