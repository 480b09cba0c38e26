//! Running headers, footers and page numbers, which would cut the sentences that cross a page's end.

use std::collections::HashMap;

use super::columns::NARROWEST_COLUMN;
use super::rows::Row;
use super::{PageText, ends_sentence, median};
use crate::marks::MarkedText;

/// The share of a page's height, at each end, in which they are looked for.
const MARGIN: f32 = 0.16;
const MOST_ROWS: usize = 3;
/// In ems: how far they stand from the text, at least.
const CLEARANCE: f32 = 1.7;
/// In points: how far one may be from its place on other pages.
const DRIFT: f32 = 4.0;
const EXAMPLES: usize = 4;

/// Returns a warning that says what went. A header stays on the first page and a footer on the
/// last, where they cut nothing.
pub fn remove_running_lines(page_texts: &mut [PageText]) -> Option<String> {
    let size = text_size(page_texts)?;
    let mut places = HashMap::<_, Vec<f32>>::new();
    for (page, page_text) in page_texts.iter().enumerate() {
        for (_, row, depth) in [true, false].into_iter().flat_map(|is_top| outer_rows(page_text, is_top, size)) {
            keys(&row.text(), page).into_iter().for_each(|key| places.entry(key).or_default().push(depth));
        }
    }

    let (count, needed) = (page_texts.len(), if page_texts.len() > 4 { 3 } else { 2 });
    let (mut removed, mut examples) = (0, Vec::<String>::new());
    for (page, page_text) in page_texts.iter_mut().enumerate() {
        let mut gone = Vec::new();
        for is_top in [true, false] {
            let recurs = |(_, row, depth): &(usize, &Row, f32)| {
                let nearby =
                    |key| places[key].iter().filter(|other| (*other - depth).abs() < DRIFT).take(needed).count();
                keys(&row.text(), page).iter().any(|key| nearby(key) == needed)
            };
            let mut running: Vec<_> = outer_rows(page_text, is_top, size).into_iter().take_while(recurs).collect();
            // What stands close to the text is part of it, as is a table's heading on each of its pages.
            while running.pop_if(|(at, row, _)| !is_clear(&page_text.layers[0], *at, row, is_top)).is_some() {}
            let is_harmless = page == if is_top { 0 } else { count - 1 };
            for (at, row, _) in running {
                let text = row.text().replace('\t', " ");
                if is_harmless && !is_page_number(&text) {
                    continue;
                }
                let pattern = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
                if examples.len() < EXAMPLES && examples.iter().all(|other| pattern(other) != pattern(&text)) {
                    examples.push(text);
                }
                gone.push(at);
            }
        }
        gone.sort_unstable();
        gone.dedup();
        if let Some(rows) = page_text.layers.first_mut().filter(|rows| gone.len() < rows.len()) {
            gone.iter().rev().for_each(|&at| _ = rows.remove(at));
            removed += gone.len();
        }
    }
    let examples = examples.iter().map(|text| format!("“{text:.100}”")).collect::<Vec<_>>().join(", ");
    (removed > 0).then(|| {
        format!("Running headers, footers and page numbers were left out, {removed} in all, such as {examples}.")
    })
}

/// A header or a footer that is on one page only is kept, but not in the sentence that runs past it.
pub fn set_strays_aside(page_texts: &mut [PageText]) {
    let Some(size) = text_size(page_texts) else { return };
    for next in 1..page_texts.len() {
        let [ending, beginning] = &mut page_texts[next - 1..=next] else { continue };
        let footer = strays(ending, false, size);
        let rows = ending.layers.first().map_or(&[][..], |rows| &rows[..rows.len() - footer.len()]);
        let last = rows.iter().rfind(|row| row.size() > 0.94 * size).and_then(|row| row.0.last());
        if !last.is_some_and(|last| {
            last.width() > 1.5 * NARROWEST_COLUMN * size && !last.is_table_row && !ends_sentence(last.as_str())
        }) {
            continue;
        }
        let header = strays(beginning, true, size);
        for (page_text, mut strays) in [(ending, footer), (beginning, header)] {
            strays.sort_unstable();
            for at in strays.into_iter().rev() {
                let mut text = MarkedText::default();
                page_text.layers[0].remove(at).cells().iter().for_each(|cell| text.join("\t", &cell.text));
                page_text.asides.insert(0, text);
            }
        }
    }
}

/// The outer rows that stand well clear of the text, unless they read as the rest of a sentence.
fn strays(page_text: &PageText, is_top: bool, text_size: f32) -> Vec<usize> {
    let mut outer = outer_rows(page_text, is_top, text_size);
    let is_apart = |at: usize, row: &Row| {
        let inner =
            if is_top { page_text.layers[0].get(at + 1) } else { at.checked_sub(1).map(|at| &page_text.layers[0][at]) };
        inner.is_some_and(|inner| (inner.baseline() - row.baseline()).abs() > 1.4 * CLEARANCE * text_size)
    };
    let is_prose = |row: &Row| {
        let text = row.text();
        row.size() > 0.94 * text_size
            && row.0.len() == 1
            && (text.starts_with(char::is_lowercase) || ends_sentence(&text))
    };
    outer.truncate(outer.iter().position(|(_, row, _)| is_prose(row) || row.is_table_row()).unwrap_or(outer.len()));
    while outer.pop_if(|(at, row, _)| !is_apart(*at, row)).is_some() {}
    outer.into_iter().map(|(at, ..)| at).collect()
}

/// The commonest, in points.
pub fn text_size(page_texts: &[PageText]) -> Option<f32> {
    median(page_texts.iter().flat_map(|page_text| page_text.layers.iter().take(1).flatten()).map(Row::size))
}

/// From the edge inwards, each with its index and its distance from the top, or negated from the bottom.
fn outer_rows(page_text: &PageText, is_top: bool, text_size: f32) -> Vec<(usize, &Row, f32)> {
    let rows = page_text.layers.first().map_or(&[][..], Vec::as_slice);
    let outer = (0..rows.len().min(MOST_ROWS)).map(|step| if is_top { step } else { rows.len() - 1 - step });
    let placed = outer.map(|at| (at, &rows[at], rows[at].baseline() - if is_top { 0.0 } else { page_text.height }));
    // Larger type is a heading, even where "Article 3" is on page 3.
    placed
        .take_while(|(_, row, depth)| depth.abs() < MARGIN * page_text.height && row.size() < 1.15 * text_size)
        .take_while(|(_, row, _)| !row.is_table_row() || row.text().contains(char::is_alphabetic))
        .collect()
}

fn is_clear(rows: &[Row], at: usize, row: &Row, is_top: bool) -> bool {
    let inner = if is_top { rows.get(at + 1) } else { at.checked_sub(1).map(|at| &rows[at]) };
    let is_table = |inner: &Row| row.0.len() > 2 && inner.0.len() > 2 && is_top;
    let inner = inner.filter(|inner| !(row.is_table_row() && inner.is_table_row()));
    inner.is_some_and(|inner| {
        let distance = (inner.baseline() - row.baseline()).abs() / row.size();
        is_page_number(&row.text()) || distance > CLEARANCE * if is_table(inner) { 1.6 } else { 1.0 }
    })
}

/// What two rows must share to be one running line: all of their text, or all but a number that counts the pages.
fn keys(text: &str, page: usize) -> Vec<String> {
    let text = text.replace(char::is_whitespace, " ");
    if text.len() < 7 && text.chars().all(|c| "ivxl".contains(c)) {
        return vec!["\0roman".into()];
    }
    let mut keys = vec![text.clone()];
    let mut end = 0;
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let start = end;
        end += run.len();
        if let Ok(number) = text[start..end].parse::<u32>() {
            keys.push(format!("{}\0{}\0{}", &text[..start], i64::from(number) - page as i64, &text[end..]));
        }
    }
    keys
}

fn is_page_number(text: &str) -> bool {
    text.trim_matches(['-', '–', '—', ' ']).parse::<u16>().is_ok()
}
