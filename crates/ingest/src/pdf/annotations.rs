//! What was added on top of a page: form fields, stamps, typed-on text, comments and strokes of the pen.

use hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use hayro_syntax::page::Resources;

use super::content::{Drawing, Interpreter};
use super::font::{string, text_of};
use super::graphics::{Graphics, rgb};
use super::matrix::{IDENTITY, bounds, product};
use super::shapes::Fill;
use super::typesetting::TextState;
use crate::context::comment;
use crate::marks::{MarkedText, Origin, Spot};
use crate::page::{Frame, Glyph, Rect, Visibility};
use crate::symbols::check_box;

/// An annotation's flags for "hidden" and "not on screen".
const UNSEEN: u32 = 0b10_0010;
/// A field's flags.
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// In points, for a value that the file does not draw.
const VALUE_SIZE: f32 = 10.0;

pub fn draw(
    annotation: &Dict,
    resources: &Resources,
    mut graphics: Graphics,
    interpreter: &mut Interpreter,
) -> Option<()> {
    let (kind, place) = (annotation.get::<Name>("Subtype")?, annotation.get::<[f32; 4]>("Rect")?);
    let (kind, area) = (kind.as_str(), bounds(place, graphics.matrix));
    graphics.is_off = annotation.get("F").unwrap_or(0u32) & UNSEEN != 0 || interpreter.layers.hides(annotation);
    graphics.is_watermark = kind == "Watermark";
    let drawing = &mut interpreter.drawing;
    if !matches!(kind, "Widget" | "FreeText" | "Link" | "Popup" | "Watermark") && !graphics.is_off {
        add_comment(annotation, kind, area, drawing);
    }
    let looks = annotation.get::<Dict>("AP");
    let form = looks.and_then(|looks| {
        looks.get::<Stream>("N").or_else(|| looks.get::<Dict>("N")?.get(annotation.get::<Name>("AS")?))
    });
    let is_stale = interpreter.fields.get("NeedAppearances") == Some(true);
    let stated = match kind {
        "Widget" => {
            field_value(annotation).filter(|(_, is_box)| *is_box || form.is_none() || is_stale).map(|(value, _)| value)
        }
        "FreeText" if form.is_none() => string(annotation, "Contents"),
        "StrikeOut" if !graphics.is_off => {
            let quads = annotation.get::<Vec<f32>>("QuadPoints").unwrap_or_default();
            let corner = |&[x, y]: &[f32; 2]| super::matrix::point(x, y, graphics.matrix);
            let lines = quads.chunks_exact(8).map(|quad| Rect::around(quad.as_chunks().0.iter().map(corner)));
            drawing.struck.extend(lines.chain(quads.is_empty().then_some(area)));
            return None;
        }
        "Square" if form.is_none() && !graphics.is_off && annotation.get("CA").unwrap_or(1.0) > 0.95 => {
            let colour = rgb(&annotation.get::<Vec<f32>>("IC")?)?;
            drawing.shapes.fills.push(Fill {
                area,
                colour: Some(colour),
                is_opaque: true,
                after: drawing.glyphs.len(),
            });
            return None;
        }
        "FreeText" | "Square" | "Stamp" | "Watermark" | "Line" | "Ink" => None,
        _ => return None,
    };
    if let Some(text) = stated {
        write(&text, area, graphics.is_off, drawing);
        return Some(());
    }

    // The appearance is stretched to fill the annotation's rectangle.
    let form = form?;
    let (own, place) =
        (bounds(form.dict().get("BBox")?, form.dict().get("Matrix").unwrap_or(IDENTITY)), bounds(place, IDENTITY));
    let (x, y) = (place.width() / own.width(), place.height() / own.height());
    graphics.matrix = product([x, 0.0, 0.0, y, place.left - x * own.left, place.top - y * own.top], graphics.matrix);
    graphics.group_alpha = annotation.get("CA").unwrap_or(1.0);
    let (glyphs, rules) = (drawing.glyphs.len(), drawing.shapes.rules.len());
    if x.is_normal() && y.is_normal() {
        interpreter.form(&form, resources, (graphics, TextState::default()), 1);
    }
    if kind == "Widget" {
        // A field's frame is no table, and some programs fill in a value but leave the empty appearance.
        interpreter.drawing.shapes.rules.truncate(rules);
        if let Some((value, _)) =
            field_value(annotation).filter(|_| interpreter.drawing.glyphs[glyphs..].iter().all(Glyph::is_blank))
        {
            write(&value, area, graphics.is_off, &mut interpreter.drawing);
        }
    }
    Some(())
}

fn add_comment(annotation: &Dict, kind: &str, area: Rect, drawing: &mut Drawing) -> Option<()> {
    let remark = string(annotation, "Contents")?;
    let remark =
        if kind == "FileAttachment" { format!("an attached file, which was not read: {remark}") } else { remark };
    let mut text = MarkedText::from(comment(string(annotation, "T").as_deref(), &remark)?);
    text.mark(0, Spot::Area(Frame::new(0, drawing.size).fractions(area).edges()), Origin::Typed);
    drawing.comments.push(text);
    Some(())
}

/// As a viewer shows it, with whether it is a box to tick.
fn field_value(widget: &Dict) -> Option<(String, bool)> {
    let lineage: Vec<Dict> =
        std::iter::successors(Some(widget.clone()), |field| field.get("Parent")).take(32).collect();
    let inherited = |key: &str| lineage.iter().find_map(|field| field.get::<Object>(key));
    let flags = lineage.iter().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0);
    match inherited("FT")?.into_name()?.as_str() {
        "Btn" if flags & PUSH_BUTTON == 0 => {
            let state = widget.get::<Name>("AS").or_else(|| inherited("V")?.into_name());
            let states = widget.get::<Dict>("AP").and_then(|looks| looks.get::<Dict>("N"));
            let is_ticked =
                state.is_some_and(|state| state.as_str() != "Off" && states.is_none_or(|own| own.contains_key(&state)));
            Some((check_box(is_ticked).into(), true))
        }
        "Tx" | "Ch" if flags & PASSWORD == 0 => {
            let values: Vec<Object> = match inherited("V")? {
                Object::Array(chosen) => chosen.iter().collect(),
                value => vec![value],
            };
            let choices = inherited("Opt").and_then(Object::into_array);
            let shown = |value: String| {
                let pairs = choices.iter().flat_map(Array::filter_iter::<Array>);
                let mut pairs = pairs.map(|pair| pair.iter::<Object>().filter_map(text_of).collect::<Vec<_>>());
                pairs.find(|pair| pair.first() == Some(&value)).and_then(|mut pair| pair.pop()).unwrap_or(value)
            };
            Some((values.into_iter().filter_map(text_of).map(shown).collect::<Vec<_>>().join(", "), false))
        }
        _ => None,
    }
}

/// Sets `text` on one line of `area`, as one glyph.
fn write(text: &str, area: Rect, is_hidden: bool, drawing: &mut Drawing) {
    let text = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    let is_on_page = area.intersection(Rect::around([(0.0, 0.0), drawing.size])).area() > 4.0;
    let mut glyph = glyph_in(area, &text, drawing.glyphs.len());
    glyph.right = glyph.right.min(area.left + VALUE_SIZE * text.len() as f32 / 2.0);
    if is_hidden || !is_on_page {
        glyph.visibility = Visibility::Hidden;
    }
    drawing.glyphs.push(glyph);
}

/// One that no font drew, on the first line of `area`.
pub fn glyph_in(area: Rect, text: &str, index: usize) -> Glyph {
    let baseline = area.centre().1.min(area.top + VALUE_SIZE) + 0.33 * VALUE_SIZE;
    // Spaces on both sides keep a box apart from its label.
    let inset = if text.chars().count() == 1 { 0.15 * area.width() } else { 0.0 };
    let (left, right) = (area.left + inset, area.right - inset);
    Glyph { left, right, baseline, size: VALUE_SIZE, is_added: true, ..Glyph::new(text, index) }
}
