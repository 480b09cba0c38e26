//! The order to read a page in: prose column by column, a table row by row.

use std::ops::Range;

use super::rows::{PageText, Row, Span, is_wide, median, rows};

/// In ems, as are the next two. Narrower text beside other text is a table's cell.
const NARROWEST_COLUMN: f32 = 9.0;
const NARROWEST_GUTTER: f32 = 0.7;
/// The lines of one cell are closer than this.
const WIDEST_LEADING: f32 = 1.8;
const FEWEST_LINES: usize = 3;
/// A larger step than this many of the usual ones starts a paragraph.
const PARAGRAPH_STEP: f32 = 1.35;

pub const SENTENCE_ENDS: [char; 6] = ['.', '?', '!', '。', '？', '！'];

struct Line {
    text: String,
    top: f32,
    bottom: f32,
    size: f32,
    is_row: bool,
}

pub fn text_of(page_text: PageText) -> String {
    let layer = |rows| {
        let mut lines = Vec::new();
        arrange(rows, &mut lines);
        joined(&lines)
    };
    let mut layers = page_text.layers.into_iter().map(layer);
    let mut text = layers.next().unwrap_or_default();
    let turned = layers.collect::<Vec<_>>().join("\n\n");
    if !turned.is_empty() {
        // A watermark or a side note goes where it cuts no sentence.
        let ends = text.match_indices(SENTENCE_ENDS).map(|(at, end)| at + end.len());
        let at = ends.rev().find(|&at| at == text.len() || text[at..].starts_with('\n')).unwrap_or(text.len());
        text = [&text[..at], &turned, text[at..].trim_start()].join("\n\n").trim_end().to_owned();
    }
    text
}

fn joined(lines: &[Line]) -> String {
    let step = |pair: &[Line]| (pair[1].top - pair[0].bottom) / pair[0].size.min(pair[1].size);
    let usual = median(lines.windows(2).map(step).filter(|&step| step > 0.8)).unwrap_or(0.0).min(2.4);
    let mut text = lines.first().map(|line| line.text.clone()).unwrap_or_default();
    for pair in lines.windows(2) {
        let is_apart = step(pair) > usual * PARAGRAPH_STEP && !(pair[0].is_row && pair[1].is_row);
        text.extend([if is_apart { "\n\n" } else { "\n" }, &pair[1].text]);
    }
    text
}

fn arrange(mut region: Vec<Row>, lines: &mut Vec<Line>) {
    let Some((band, gutter)) = find_columns(&region) else { return by_rows(region, lines) };
    let below = region.split_off(band.end);
    let spans = region.split_off(band.start).into_iter().flat_map(|row| row.0);
    let (left, right) = spans.partition(|span| span.left < gutter);
    for part in [region, rows(left), rows(right), below] {
        arrange(part, lines);
    }
}

/// The tallest band of rows with prose on both sides of a gutter, and where the gutter is.
fn find_columns(region: &[Row]) -> Option<(Range<usize>, f32)> {
    let wide =
        region.iter().flat_map(|row| &row.0).filter(|span| span.right - span.left > NARROWEST_COLUMN * span.size);
    let mut gutters: Vec<_> = wide.map(|span| (span.left - NARROWEST_GUTTER / 2.0 * span.size).round()).collect();
    gutters.sort_by(f32::total_cmp);
    gutters.dedup();
    let mut best: Option<(Range<usize>, f32)> = None;
    for gutter in gutters {
        let is_clear = |row: &Row| !row.0.iter().any(|span| span.left < gutter && span.right > gutter);
        let mut end = 0;
        for band in region.chunk_by(|a, b| is_clear(a) && is_clear(b)) {
            end += band.len();
            if band.len() > best.as_ref().map_or(1, |(best, _)| best.len()) && are_columns(band, gutter) {
                best = Some((end - band.len()..end, gutter));
            }
        }
    }
    best
}

fn are_columns(band: &[Row], gutter: f32) -> bool {
    // For each row, the spans next to the gutter.
    let before: Vec<_> = band.iter().filter_map(|row| row.0.iter().rfind(|span| span.left < gutter)).collect();
    let after: Vec<_> = band.iter().filter_map(|row| row.0.iter().find(|span| span.left >= gutter)).collect();
    let full_lines = |side: &[&Span]| {
        let widest = side.iter().map(|span| span.right - span.left).fold(0.0, f32::max);
        let is_full = |span: &&&Span| span.right - span.left > (0.7 * widest).max(NARROWEST_COLUMN * span.size);
        side.iter().filter(is_full).count()
    };
    let (left, right) = (full_lines(&before), full_lines(&after));
    if left.min(right) == 0 || left.max(right) < FEWEST_LINES {
        return false;
    }
    let mut drawn: Vec<_> = band.iter().flat_map(|row| &row.0).collect();
    drawn.sort_by_key(|span| span.index);
    let returns = drawn.windows(2).filter(|pair| pair[0].left >= gutter && pair[1].left < gutter).count();
    if returns <= band.len() / 15 {
        // Drawn side by side, as columns are. One of them may hold a figure, or end early.
        return left * 2 > before.len() || right * 2 > after.len();
    }
    // Drawn across, as tables are: only lines that run on in mid-sentence say otherwise.
    let runs_on =
        |side: &[&Span]| side.iter().filter(|span| span.text.starts_with(char::is_lowercase)).count() * 2 > side.len();
    let is_prose = |side: &[&Span], full| full * 4 >= side.len() * 3 && runs_on(side);
    returns * 2 > before.len().min(after.len()) && is_prose(&before, left) && is_prose(&after, right)
}

fn by_rows(region: Vec<Row>, lines: &mut Vec<Line>) {
    // Drawing that goes up and to the right has finished a cell of several lines, and begins the next.
    let mut drawn: Vec<_> =
        region.iter().enumerate().flat_map(|(at, row)| row.0.iter().map(move |span| (at, span))).collect();
    drawn.retain(|(_, span)| !span.is_added);
    drawn.sort_by_key(|(_, span)| span.index);
    let mut joins_next = vec![false; region.len()];
    let wraps = |at: usize| {
        let ((_, above), (_, below)) = (drawn[at], drawn[at + 1]);
        let step = (below.baseline - above.baseline) / below.size;
        (0.5..WIDEST_LEADING).contains(&step) && below.left < above.right && above.left < below.right
    };
    for (at, pair) in drawn.windows(2).enumerate() {
        let ((from, last), (to, next)) = (pair[0], pair[1]);
        if to < from && next.left >= last.right {
            let earlier = (0..at).rev().take_while(|&at| wraps(at) && drawn[at].1.right <= next.left);
            let later = (at + 2..drawn.len()).take_while(|&at| wraps(at - 1) && drawn[at].1.left >= last.right);
            let (top, bottom) =
                earlier.chain(later).fold((to, from), |(a, b), at| (a.min(drawn[at].0), b.max(drawn[at].0)));
            joins_next[top..bottom].fill(true);
        }
    }
    let mut end = 0;
    for group in joins_next.split_inclusive(|joins| !joins) {
        end += group.len();
        let group = &region[end - group.len()..end];
        let line = |text: String, rows: &[Row]| Line {
            is_row: text.contains('\t'),
            text,
            top: rows[0].baseline(),
            bottom: rows[rows.len() - 1].baseline(),
            size: rows[0].size(),
        };
        match table_row(group) {
            Some(text) => lines.push(line(text, group)),
            None => lines.extend(group.chunks(1).map(|row| line(row[0].text(), row))),
        }
    }
}

/// The rows as one row of a table, if they are cells that stand side by side.
fn table_row(group: &[Row]) -> Option<String> {
    let mut drawn: Vec<_> = group.iter().filter(|_| group.len() > 1).flat_map(|row| &row.0).collect();
    drawn.sort_by_key(|span| span.index);
    let mut cells: Vec<Vec<&Span>> = Vec::new();
    let (mut edge, mut previous_edge) = (f32::MIN, f32::MIN);
    if drawn.iter().any(|span| span.is_added) {
        return None;
    }
    for span in drawn {
        match cells.last_mut().filter(|_| span.left < edge) {
            Some(cell) => {
                let step = (span.baseline - cell.last()?.baseline) / span.size;
                if span.left < previous_edge || !(-0.5..WIDEST_LEADING).contains(&step) {
                    return None;
                }
                cell.push(span);
            }
            None => {
                previous_edge = edge;
                cells.push(vec![span]);
            }
        }
        edge = edge.max(span.right);
    }
    // A table that is drawn column by column looks like one row of tall cells.
    let is_figure = |span: &&&Span| span.text.contains(char::is_numeric) && !span.text.contains(char::is_alphabetic);
    let (fewest, most) = (cells.iter().map(Vec::len).min()?, cells.iter().map(Vec::len).max()?);
    if cells.iter().any(|cell| cell.iter().filter(is_figure).count() > 1)
        || fewest >= FEWEST_LINES && fewest * 4 > most * 3
    {
        return None;
    }
    let text = |cell: &Vec<&Span>| {
        cell.iter().fold(String::new(), |text, span| {
            let is_joined = text.is_empty() || text.ends_with(is_wide) && span.text.starts_with(is_wide);
            text + if is_joined { "" } else { " " } + &span.text
        })
    };
    Some(cells.iter().map(text).collect::<Vec<_>>().join("\t"))
}
