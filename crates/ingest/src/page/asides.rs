//! Text that stands beside a page's flow, such as a footnote. It is moved to where it cuts no sentence, on its own page.

use super::lines::{Line, joined};
use super::{ends_sentence, median};
use crate::marks::MarkedText;
use crate::scripts::is_raised;

/// Of the size of the text around.
const SMALL_PRINT: f32 = 0.94;

/// Takes the notes at the foot of each column whose last sentence runs on.
pub fn take_notes(lines: &mut Vec<Line>, text_size: f32) -> Vec<MarkedText> {
    let mut notes = Vec::new();
    for start in (1..lines.len()).rev() {
        let (above, first) = (&lines[start - 1], &lines[start]);
        let is_small = |line: &Line| line.size < SMALL_PRINT * above.size;
        let step = (first.top - above.bottom) / above.size;
        let is_marked = first.opening().starts_with(|c: char| is_raised(c) || "*∗†‡①②③④⑤".contains(c));
        let is_numbered = first.opening().starts_with(|c: char| c.is_ascii_digit() || c == '[');
        let is_note = if is_small(first) {
            step > 1.8 || step > 1.0 && (is_marked || is_numbered)
        } else {
            step > 1.8 && is_marked
        };
        if !is_note || !above.runs_on() || first.is_ruled || above.size > 1.35 * text_size || first.size > text_size {
            continue;
        }
        // They end with the column, which is where the lines go up again.
        let count = 1 + lines[start..].windows(2).take_while(|pair| pair[1].top > pair[0].top).count();
        let run = &lines[start..start + count];
        let size = median(run.iter().map(|line| line.size)).unwrap_or(0.0);
        let is_minor = count < start || run.iter().all(is_small) && (is_marked || is_numbered);
        if is_minor
            && size < 1.05 * first.size
            && run.iter().all(|line| line.size < 1.05 * first.size || !line.runs_on())
        {
            notes.insert(0, joined(run));
            lines.drain(start..start + count);
        }
    }
    notes
}

/// Puts `asides` after the last whole sentence of `text`, or else before it all, unless it does not run on.
pub fn insert(mut text: MarkedText, asides: &[MarkedText], runs_on: bool) -> MarkedText {
    if asides.is_empty() {
        return text;
    }
    let prose = &text.text;
    let line_ends = prose
        .rmatch_indices('\n')
        .map(|(at, _)| at)
        .filter(|&at| ends_sentence(&prose[..at]) && !prose[..at].ends_with([':', '：', '\n']));
    // A short word before a full stop may be "Mr" or "No".
    let is_word = |at: usize| prose[..at].chars().rev().take(4).filter(|c| c.is_lowercase()).count() == 4;
    let full_stops = prose
        .rmatch_indices(['.', '。'])
        .filter(|&(at, stop)| stop == "。" || is_word(at) && prose[at + 1..].starts_with(' '));
    let ends = [line_ends.into_iter().next(), full_stops.map(|(at, stop)| at + stop.len()).next()];
    let rest = text.split_off(if runs_on { ends.into_iter().flatten().next().unwrap_or(0) } else { prose.len() });
    asides.iter().chain([&rest]).for_each(|part| text.join("\n\n", part));
    text
}
