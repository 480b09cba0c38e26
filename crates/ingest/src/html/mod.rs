//! HTML as the text that a browser shows.

mod sheets;
mod style;
mod writer;

use encoding_rs::WINDOWS_1252;
use scraper::{ElementRef, Html, HtmlTreeSink, Selector};
use xml5ever::TokenizerResult;
use xml5ever::tendril::TendrilSink;

use crate::context::ParseContext;
use crate::text::decode_declared;
use crate::{Error, Extracted};
use sheets::{Sheets, is_for_screen};
use style::Style;

/// Browsers look for a declared encoding in less.
const HEAD_BYTES: usize = 16 << 10;

/// `charset` and the style sheets that are `linked` are what a mail or a book gives with the page.
pub fn read(
    bytes: &[u8],
    charset: Option<&str>,
    linked: &[(String, String)],
    context: &mut ParseContext,
) -> Result<Extracted, Error> {
    let declared = charset.map(String::from).or_else(|| declared_encoding(bytes));
    let decoded = decode_declared(bytes, context.options.encoding.as_deref(), declared.as_deref())?;
    let source = context.decoded(decoded);
    let is_xml = source.text.starts_with("<?xml") && source.text.contains("http://www.w3.org/1999/xhtml");
    let page = parse(&source.text, is_xml);
    let is_unclosed = |element: &ElementRef| {
        element.text().last().is_some_and(|text| !text.trim().is_empty() && source.text.ends_with(text))
    };
    if let Some(element) = select(&page, "script, style, title, textarea").last().filter(is_unclosed) {
        context.warn(format!("The file ends inside <{}>, so it may be cut.", element.value().name()));
    }
    Ok(Extracted { text: text_of(&page, linked, context)?, ..source })
}

/// Without its title, which a book's reader is not shown and each chapter repeats.
pub fn chapter_text(
    source: &str,
    is_xml: bool,
    linked: &[(String, String)],
    context: &mut ParseContext,
) -> Result<String, Error> {
    let mut page = parse(source, is_xml);
    for title in select(&page, "head > title").map(|title| title.id()).collect::<Vec<_>>() {
        page.tree.get_mut(title).into_iter().for_each(|mut title| title.detach());
    }
    text_of(&page, linked, context)
}

fn parse(source: &str, is_xml: bool) -> Html {
    if !is_xml {
        return Html::parse_document(source);
    }
    let parser = xml5ever::driver::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default());
    parser.input_buffer.push_back(source.into());
    // It stops after each script, for a browser to run that.
    while let TokenizerResult::Script(_) = parser.tokenizer.feed(&parser.input_buffer) {}
    parser.finish()
}

/// Each of `linked` is a style sheet's address, and its text.
fn text_of(page: &Html, linked: &[(String, String)], context: &mut ParseContext) -> Result<String, Error> {
    let (mut sheets, mut has_all_sheets) = (Sheets::default(), true);
    for element in
        select(page, "style, link[rel~=stylesheet i]").filter(|own| own.attr("media").is_none_or(is_for_screen))
    {
        let file = |address: &str| address.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
        let is_named =
            |(address, _): &&(String, String)| element.attr("href").is_some_and(|own| file(own) == file(address));
        let sheet = if element.value().name() == "style" {
            Some(element.text().collect())
        } else {
            linked.iter().find(is_named).map(|(_, text)| text.clone())
        };
        has_all_sheets &= sheet.as_ref().is_some_and(|sheet: &String| !sheet.contains("@import"));
        sheets.add(&sheet.unwrap_or_default());
    }
    if !has_all_sheets {
        context.warn("The page's style sheets in other files were not applied, so text that they hide was read.");
    }
    writer::write(page, &sheets, Style::of_page(has_all_sheets), context)
}

fn select<'a>(page: &'a Html, selector: &str) -> impl Iterator<Item = ElementRef<'a>> {
    let selector = Selector::parse(selector).expect("the selectors here are constant");
    page.tree.root().descendants().filter_map(ElementRef::wrap).filter(move |element| selector.matches(element))
}

fn declared_encoding(bytes: &[u8]) -> Option<String> {
    let head = WINDOWS_1252.decode(&bytes[..bytes.len().min(HEAD_BYTES)]).0.to_ascii_lowercase();
    let after = |text: &str, key: &str| {
        Some(text.split_once(key)?.1.split(['"', '\'', ';', ' ']).find(|part| !part.is_empty())?.to_owned())
    };
    let in_prolog = head.strip_prefix("<?xml").and_then(|rest| after(rest.split('>').next()?, "encoding="));
    let in_meta =
        |meta: ElementRef| meta.attr("charset").map(String::from).or_else(|| after(meta.attr("content")?, "charset="));
    in_prolog.or_else(|| select(&Html::parse_document(&head), "meta").find_map(in_meta))
}
