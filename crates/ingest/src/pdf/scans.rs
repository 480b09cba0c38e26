//! Which pages need OCR, and their text once they have had it.

use std::collections::HashMap;

use hayro_syntax::object::ObjectIdentifier;

use super::content::Drawing;
use crate::ocr::Scan;
use crate::page::{Frame, Glyph, PageText, Rect, Visibility, layers_of};

/// Typed glyphs, and the share of the page in pictures, at which the typing is only a stamp or a caption on a scan.
const STAMPS: [(usize, f32); 3] = [(1, 0.01), (300, 0.2), (1000, 0.6)];
/// The same for text that was turned into outlines.
const OUTLINES: [(usize, usize); 2] = [(1, 20), (100, 600)];
/// A picture of less than this share of its page is taken for a logo.
pub const NOTABLE_PICTURE: f32 = 0.1;

/// Counts the pages that each picture is on. One that is on several is a letterhead or a ground.
#[derive(Default)]
pub struct PictureCounts(HashMap<ObjectIdentifier, usize>);

pub type Pictures = Vec<(f32, Option<ObjectIdentifier>)>;

impl PictureCounts {
    /// Returns each with its share of the page.
    pub fn count(&mut self, Drawing { shapes, size, .. }: &Drawing) -> Pictures {
        let mut ids: Vec<_> = shapes.pictures.iter().filter_map(|(_, id)| *id).collect();
        ids.dedup();
        ids.into_iter().for_each(|id| *self.0.entry(id).or_default() += 1);
        shapes.pictures.iter().map(|(area, id)| (area.area() / (size.0 * size.1), *id)).collect()
    }

    /// The share of a page in pictures that no other page has.
    pub fn own_share(&self, pictures: &Pictures) -> f32 {
        pictures.iter().filter(|(_, id)| id.is_none_or(|id| self.0[&id] == 1)).map(|(share, _)| share).sum()
    }
}

pub fn needs_ocr(drawing: &Drawing, pictures: &Pictures, counts: &PictureCounts) -> bool {
    let typed = drawing.glyphs.iter().filter(|glyph| glyph.is_read()).take(STAMPS[2].0).count();
    let share = if typed == 0 { pictures.iter().map(|(share, _)| share).sum() } else { counts.own_share(pictures) };
    STAMPS.iter().any(|&(most, least)| typed < most && share > least)
        || OUTLINES.iter().any(|&(most, least)| typed < most && drawing.shapes.outlines > least)
}

/// Takes the unseen text that lies on a page's pictures for their words. Returns whether there is any.
pub fn use_ocr_layer(Drawing { glyphs, shapes, size, .. }: &mut Drawing) -> bool {
    let mut found = false;
    for glyph in glyphs.iter_mut().filter(|glyph| glyph.visibility == Visibility::Hidden) {
        let centre = Frame::new(glyph.rotation, *size).on_page(glyph.area()).centre();
        if shapes.pictures.iter().any(|(area, _)| area.contains(centre)) {
            (glyph.visibility, found) = (Visibility::OcrLayer, true);
        }
    }
    found
}

/// Drops the words of `scan` that are the page's typed ones.
pub fn leave_out_typed(scan: &mut Scan, drawing: &Drawing) {
    let is_typed = |glyph: &&Glyph| matches!(glyph.visibility, Visibility::Shown | Visibility::Struck);
    let area = |glyph: &Glyph| Frame::new(glyph.rotation, drawing.size).fractions(glyph.area());
    scan.leave_out(&drawing.glyphs.iter().filter(is_typed).map(area).collect::<Vec<Rect>>());
}

/// `scan` comes with its scale, in points to a pixel.
pub fn page_text(drawing: &mut Drawing, scan: Option<(Scan, f32)>) -> PageText {
    let mut by_rotation = layers_of(&drawing.glyphs, &drawing.shapes.rules, drawing.size);
    let (mut layers, mut height) = (Vec::new(), drawing.size.1);
    if let Some((scan, scale)) = scan {
        let mut spans;
        (spans, height) = scan.spans(scale);
        if !scan.is_turned() {
            spans.extend(
                by_rotation.remove(&0).into_iter().flatten().map(|span| crate::page::Span { is_added: true, ..span }),
            );
        }
        layers.push(spans);
    }
    layers.extend(by_rotation.into_values());
    let mut text = PageText::of_layers(layers, height);
    text.asides = std::mem::take(&mut drawing.comments);
    text
}
