//! Lines that change what text means: through a word, between a fraction's parts, and around a tick. Distances are in ems.

use super::annotations::glyph_in;
use super::content::Drawing;
use crate::math::fraction;
use crate::page::{Frame, Glyph, Rect, Visibility, spans};
use crate::symbols::check_box;

/// Above the baseline: higher than an underline, and lower than a bar over the letters.
const STRIKE_HEIGHTS: std::ops::Range<f32> = 0.12..0.52;
/// A page with more of them is a drawing.
const MOST_SQUARES: usize = 500;
/// In points: of a fraction.
const LONGEST_BAR: f32 = 250.0;

/// Glyphs that were drawn one after another, in one size and on one baseline.
struct Run {
    rotation: i8,
    baseline: f32,
    size: f32,
    glyphs: std::ops::Range<usize>,
}

pub fn apply(drawing: &mut Drawing) {
    let Drawing { glyphs, shapes, struck, size, .. } = drawing;
    for glyph in glyphs.iter_mut().filter(|glyph| !struck.is_empty() && glyph.visibility == Visibility::Shown) {
        let centre = Frame::new(glyph.rotation, *size).on_page(glyph.area()).centre();
        if struck.iter().any(|area| area.contains(centre)) {
            glyph.visibility = Visibility::Struck;
        }
    }
    let runs = if shapes.rules.is_empty() { Vec::new() } else { runs_of(glyphs) };
    for runs in runs.chunk_by(|a, b| a.rotation == b.rotation).filter(|runs| runs[0].rotation % 6 == 0) {
        let frame = Frame::new(runs[0].rotation, *size);
        let reach = 1.5 * runs.iter().map(|run| run.size).fold(0.0, f32::max).min(40.0);
        shapes.rules.retain(|&rule| {
            let rule = frame.rect_from_page(rule);
            let (y, is_level) = (rule.centre().1, rule.width() > 1.5 * rule.height());
            let near = runs[runs.partition_point(|run| run.baseline < y - reach)..]
                .iter()
                .take_while(|run| is_level && run.baseline < y + reach);
            let may_be_bar = rule.width() < LONGEST_BAR;
            let near = near.filter(|run| may_be_bar || STRIKE_HEIGHTS.contains(&((run.baseline - y) / run.size)));
            let is_along =
                |&at: &usize| glyphs[at].is_read() && (rule.left..rule.right).contains(&glyphs[at].area().centre().0);
            let along: Vec<usize> = near.flat_map(|run| run.glyphs.clone()).filter(is_along).collect();
            along.is_empty() || !strike(rule, &along, glyphs) && divide(rule, &along, glyphs, frame).is_none()
        });
    }
    if shapes.squares.len() < MOST_SQUARES {
        std::mem::take(&mut shapes.squares).into_iter().for_each(|square| add_check_box(square, drawing));
    }
}

/// By rotation, and then from the top.
fn runs_of(glyphs: &[Glyph]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for run in glyphs.chunk_by(|a, b| (a.rotation, a.baseline, a.size) == (b.rotation, b.baseline, b.size)) {
        let (Glyph { rotation, baseline, size, .. }, start) =
            (run[0].clone(), runs.last().map_or(0, |last| last.glyphs.end));
        runs.push(Run { rotation, baseline, size, glyphs: start..start + run.len() });
    }
    runs.sort_by(|a, b| a.rotation.cmp(&b.rotation).then(a.baseline.total_cmp(&b.baseline)));
    runs
}

/// A line that goes on far beyond the letters belongs to a chart or a form.
fn strike(rule: Rect, along: &[usize], glyphs: &mut [Glyph]) -> bool {
    let is_crossed =
        |&&at: &&usize| STRIKE_HEIGHTS.contains(&((glyphs[at].baseline - rule.centre().1) / glyphs[at].size));
    let crossed: Vec<usize> = along.iter().filter(is_crossed).copied().collect();
    let inked: f32 = crossed.iter().map(|&at| glyphs[at].right - glyphs[at].left).sum();
    let spare = crossed.first().map_or(0.0, |&at| glyphs[at].size);
    let is_struck =
        crossed.iter().any(|&at| glyphs[at].text.contains(char::is_alphanumeric)) && inked + spare > 0.6 * rule.width();
    crossed.iter().filter(|_| is_struck).for_each(|&at| glyphs[at].visibility = Visibility::Struck);
    is_struck
}

/// Makes one glyph of a fraction. A sum in a table has figures above and below a line too, but they are not drawn
/// one straight after the other, in the middle of a line of text.
fn divide(bar: Rect, along: &[usize], glyphs: &mut [Glyph], frame: Frame) -> Option<()> {
    let y = bar.centre().1;
    let side = |heights: std::ops::Range<f32>| {
        let own = along
            .iter()
            .filter(|&&at| glyphs[at].is_read() && heights.contains(&((glyphs[at].baseline - y) / glyphs[at].size)));
        Some(*own.clone().min()?..*own.max()? + 1)
    };
    let (above, below) = (side(-0.8..0.05)?, side(0.5..1.3)?);
    let whole = above.start..below.end;
    let is_inside = |glyph: &Glyph| glyph.is_blank() || (bar.left..bar.right).contains(&glyph.area().centre().0);
    if above.end > below.start || below.start - above.end > 6 || !glyphs[whole.clone()].iter().all(is_inside) {
        return None;
    }
    let is_beside = |glyph: &&Glyph| {
        let gap = (bar.left - glyph.right).max(glyph.left - bar.right) / glyph.size;
        (0.1..0.45).contains(&((glyph.baseline - y) / glyph.size)) && (-0.2..1.2).contains(&gap)
    };
    let before = glyphs[..whole.start].iter().rev().take(4).find(|glyph| glyph.is_read()).filter(is_beside);
    let line = before.or(glyphs[whole.end..].iter().take(4).find(|glyph| glyph.is_read()).filter(is_beside))?;
    let text_of = |part: &[Glyph]| {
        let kept: Vec<&Glyph> = part.iter().filter(|glyph| glyph.visibility == Visibility::Shown).collect();
        spans(&kept, frame).iter().map(|span| span.as_str()).collect::<Vec<_>>().join(" ")
    };
    let text = fraction(&text_of(&glyphs[above.start..below.start]), &text_of(&glyphs[below]));
    // Else two and a half would be 21/2.
    let left = before
        .filter(|glyph| glyph.text.ends_with(char::is_alphanumeric))
        .map_or(bar.left, |glyph| bar.left.max(glyph.right + 0.2 * glyph.size));
    let (index, right) = (glyphs[whole.start].index, bar.right.max(left));
    let glyph = Glyph { text: text.into(), left, right, index, ..line.clone() };
    glyphs[whole.clone()].iter_mut().for_each(|part| part.text = "".into());
    glyphs[whole.start] = glyph;
    Some(())
}

/// A square beside a word is a box to tick, unless it is filled in a colour, as in a chart's legend.
fn add_check_box(square: Rect, Drawing { glyphs, shapes, .. }: &mut Drawing) {
    let is_inside = |glyph: &Glyph| glyph.is_read() && square.contains(glyph.area().centre());
    let is_label =
        |glyph: &Glyph| glyph.is_read() && square.grown(2.0 * glyph.size, 0.0).contains(glyph.area().centre());
    let inside: String = glyphs.iter().filter(|glyph| is_inside(glyph)).map(|glyph| &*glyph.text).collect();
    let is_coloured = shapes.fills.iter().any(|fill| {
        square.grown(1.0, 1.0).holds(fill.area)
            && fill.area.area() > 0.8 * square.area()
            && fill.colour.is_none_or(|own| own.contrast(crate::colour::Rgb::WHITE) > 60)
    });
    let is_marked =
        matches!(inside.as_str(), "x" | "X" | "×" | "✓" | "✔" | "✕" | "✖" | "✗" | "✘" | "√" | "●" | "•" | "■");
    if is_coloured
        || !is_marked && !inside.is_empty()
        || !glyphs.iter().any(|glyph| glyph.rotation == 0 && is_label(glyph) && !is_inside(glyph))
    {
        return shapes.rules.extend(
            [square.corners(); 4].iter().enumerate().map(|(at, own)| Rect::around([own[at], own[(at + 1) % 4]])),
        );
    }
    glyphs.iter_mut().filter(|glyph| is_inside(glyph)).for_each(|glyph| glyph.text = "".into());
    let is_ticked = is_marked || shapes.ticks.iter().any(|tick| square.contains(tick.centre()));
    glyphs.push(glyph_in(square, check_box(is_ticked), glyphs.len()));
}
