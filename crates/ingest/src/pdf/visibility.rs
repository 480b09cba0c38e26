//! Finds the glyphs that are drawn but cannot be read: covered ones, those in the colour of their ground, and watermarks.

use super::content::Drawing;
use super::shapes::Fill;
use crate::colour::Rgb;
use crate::page::{Frame, Glyph, Rect, Visibility, median};

/// In points. Fills are filed by the bands of the page that they reach into.
const BAND: f32 = 16.0;
const MOST_BANDS: usize = 1000;
/// Text with less contrast than this, out of 255, is pale.
const PALE: u8 = 130;
/// In points: the smallest level watermark that lies over text, and that lies between its lines.
const LARGE: f32 = 22.0;
const HUGE: f32 = 40.0;

pub fn hide_unseen(Drawing { glyphs, shapes, size, .. }: &mut Drawing) {
    let band = |y: f32| ((y.min(size.1) / BAND) as usize).min(MOST_BANDS);
    let mut bands: Vec<Vec<&Fill>> = vec![Vec::new(); band(size.1) + 1];
    for fill in shapes.fills.iter().filter(|fill| fill.area.area() > 0.0) {
        bands[band(fill.area.top)..=band(fill.area.bottom)].iter_mut().for_each(|own| own.push(fill));
    }
    // Black text can be read unless a dark ground or a later cover is in its band.
    let is_dark = |fill: &&&Fill| fill.colour.is_some_and(|colour| colour.contrast(Rgb::BLACK) < PALE);
    let in_doubt_until = |fills: &Vec<&Fill>| {
        fills
            .iter()
            .find(is_dark)
            .map_or(fills.iter().rfind(|fill| fill.is_opaque).map_or(0, |fill| fill.after), |_| usize::MAX)
    };
    let doubts: Vec<usize> = bands.iter().map(in_doubt_until).collect();
    let last_doubt = doubts.iter().copied().max().unwrap_or(0);
    for at in 0..glyphs.len() {
        let glyph = &glyphs[at];
        let is_clear = glyph.colour == Some(Rgb::BLACK)
            && (at >= last_doubt || glyph.rotation == 0 && at >= doubts[band(glyph.area().centre().1)]);
        if glyph.visibility != Visibility::Shown || is_clear {
            continue;
        }
        let area = Frame::new(glyph.rotation, *size).on_page(glyph.area());
        let (centre, core) = (area.centre(), area.grown(-0.3 * area.width(), -0.3 * area.height()));
        let fills = &bands[band(centre.1)];
        let (under, over) = fills.split_at(fills.partition_point(|fill| fill.after <= at));
        let ground = under.iter().rfind(|fill| fill.area.contains(centre)).map_or(Some(Rgb::WHITE), |fill| fill.colour);
        let colours = glyph.colour.zip(ground);
        // A white digit may lie on a black disc that is a glyph.
        let is_on_glyph =
            || at > 0 && glyphs[at - 1].is_read() && glyphs[at - 1].area().contains(glyph.area().centre());
        let is_lost = colours.is_some_and(|(own, ground)| own.is_lost_on(ground)) && !is_on_glyph();
        if is_lost || over.iter().any(|fill| fill.is_opaque && fill.area.holds(core)) {
            glyphs[at].visibility = Visibility::Hidden;
        }
        glyphs[at].is_faint |= colours.is_some_and(|(own, ground)| own.contrast(ground) < PALE);
    }
}

pub fn mark_watermarks(Drawing { glyphs, size: page_size, .. }: &mut Drawing) {
    let is_slanted = |glyph: &Glyph| glyph.rotation % 6 != 0;
    if !glyphs.iter().any(|glyph| glyph.size >= LARGE || is_slanted(glyph)) {
        return;
    }
    let usual = median(glyphs.iter().filter(|glyph| glyph.is_read()).map(|glyph| glyph.size)).unwrap_or(0.0);
    let on_page = |glyph: &Glyph| Frame::new(glyph.rotation, *page_size).on_page(glyph.area());
    let is_small = |glyph: &&Glyph| glyph.is_read() && glyph.size < 1.5 * usual;
    let body: Vec<(f32, f32)> = glyphs.iter().filter(is_small).map(|glyph| on_page(glyph).centre()).collect();
    let extent = Rect::around(body.iter().copied());
    for run in glyphs.chunk_by_mut(|a, b| {
        (a.size, a.rotation, a.colour) == (b.size, b.rotation, b.colour) && (a.baseline - b.baseline).abs() < a.size
    }) {
        let (first, is_large) = (&run[0], run[0].size >= LARGE.max(1.8 * usual));
        let is_watermark = if is_slanted(first) {
            first.is_faint || is_large || first.size >= HUGE
        } else if is_large && run.len() > 1 {
            let area = run.iter().map(on_page).reduce(Rect::union).unwrap_or_default();
            let inked = area.grown(-0.1 * first.size, -0.25 * first.size);
            let is_amid = first.is_faint && first.size >= HUGE && extent.top < area.top && area.bottom < extent.bottom;
            is_amid || body.iter().filter(|&&centre| inked.contains(centre)).count() >= 2 * run.len()
        } else {
            false
        };
        let shown = run.iter_mut().filter(|glyph| is_watermark && glyph.visibility == Visibility::Shown);
        shown.for_each(|glyph| glyph.visibility = Visibility::Watermark);
    }
}
