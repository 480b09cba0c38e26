//! The order to read a page in: prose column by column, and all else row by row.

use std::ops::Range;

use super::bidi::is_mostly_right_to_left;
use super::lines::{self, Line};
use super::rows::{Row, rows};
use super::spans::Span;

/// In ems, as are the next two. Narrower text beside other text is a table's cell.
pub const NARROWEST_COLUMN: f32 = 9.0;
const NARROWEST_GUTTER: f32 = 0.7;
/// A larger step, right across the page, may end the columns.
const WIDEST_STEP: f32 = 2.4;
const FEWEST_LINES: usize = 3;

pub fn arrange(mut region: Vec<Row>, lines: &mut Vec<Line>) {
    let Some((band, gutter)) = find_columns(&region) else { return lines::by_rows(&region, lines) };
    let below = region.split_off(band.end);
    let spans: Vec<Span> = region.split_off(band.start).into_iter().flat_map(|row| row.0).collect();
    let is_from_right = is_mostly_right_to_left(spans.iter().map(Span::as_str));
    let (first, second) = spans.into_iter().partition(|span| (span.left < gutter) != is_from_right);
    for part in [region, rows(first), rows(second), below] {
        arrange(part, lines);
    }
}

/// The tallest band of rows with prose on both sides of a gutter, and where the gutter is.
fn find_columns(region: &[Row]) -> Option<(Range<usize>, f32)> {
    let wide = region.iter().flat_map(|row| &row.0).filter(|span| span.width() > NARROWEST_COLUMN * span.size);
    let mut gutters: Vec<_> = wide.map(|span| (span.left - NARROWEST_GUTTER / 2.0 * span.size).round()).collect();
    // A gutter has text to its left.
    let first_end = region.iter().map(|row| row.0[0].right).fold(f32::MAX, f32::min);
    gutters.retain(|&gutter| gutter >= first_end);
    gutters.sort_by(f32::total_cmp);
    gutters.dedup();
    let mut best: Option<(Range<usize>, f32)> = None;
    for gutter in gutters {
        let is_clear = |row: &Row| !row.0.iter().any(|span| span.left < gutter && span.right > gutter);
        let is_close = |a: &Row, b: &Row| b.baseline() - a.baseline() < WIDEST_STEP * a.size();
        for whole in bands(region, |a, b| is_clear(a) && is_clear(b)) {
            let is_better = |band: &Range<usize>, best: &Option<(Range<usize>, f32)>| {
                band.len() > best.as_ref().map_or(1, |(best, _)| best.len())
                    && are_columns(&region[band.clone()], gutter)
            };
            let parts =
                bands(&region[whole.clone()], is_close).map(|part| whole.start + part.start..whole.start + part.end);
            // What stands below the columns after a gap, and all on the left, is not the end of the first.
            let is_beside = |part: &Range<usize>| {
                region[part.clone()].iter().flat_map(|row| &row.0).any(|span| span.left >= gutter)
            };
            let is_prose = |part: &Range<usize>| region[part.clone()].iter().all(|row| row.0.len() == 1);
            let mut parts: Vec<_> = parts.collect();
            while parts.pop_if(|part| !is_beside(part) && !is_prose(part)).is_some() {}
            let kept = whole.start..parts.last().map_or(whole.start, |part| part.end);
            for band in [kept].into_iter().chain(parts) {
                if is_better(&band, &best) {
                    best = Some((band, gutter));
                }
            }
        }
    }
    best
}

fn bands(region: &[Row], is_together: impl FnMut(&Row, &Row) -> bool) -> impl Iterator<Item = Range<usize>> {
    region.chunk_by(is_together).scan(0, |end, band| Some(std::mem::replace(end, *end + band.len())..*end))
}

fn are_columns(band: &[Row], gutter: f32) -> bool {
    // For each row, the spans next to the gutter.
    let before: Vec<_> = band.iter().filter_map(|row| row.0.iter().rfind(|span| span.left < gutter)).collect();
    let after: Vec<_> = band.iter().filter_map(|row| row.0.iter().find(|span| span.left >= gutter)).collect();
    let full_lines = |side: &[&Span]| {
        let widest = side.iter().map(|span| span.width()).fold(0.0, f32::max);
        let is_full = |span: &&&Span| span.width() > (0.7 * widest).max(NARROWEST_COLUMN * span.size);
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
    let runs_on = |side: &[&Span]| {
        side.iter().filter(|span| span.as_str().starts_with(char::is_lowercase)).count() * 2 > side.len()
    };
    let is_prose = |side: &[&Span], full| full * 4 >= side.len() * 3 && runs_on(side);
    returns * 2 > before.len().min(after.len()) && is_prose(&before, left) && is_prose(&after, right)
}
