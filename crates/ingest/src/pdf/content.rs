//! Follows a page's drawing instructions, and keeps its glyphs and shapes.

use std::collections::HashMap;
use std::rc::Rc;

use hayro_syntax::content::UntypedIter;
use hayro_syntax::object::{Array, Dict, Name, Object, ObjectIdentifier, Stream};
use hayro_syntax::page::{Page, Resources};

use super::annotations;
use super::font::{self, Font};
use super::graphics::Graphics;
use super::layers::Layers;
use super::matrix::{IDENTITY, bounds, product};
use super::shapes::{Fill, Path, Shapes};
use super::streams::Unpacker;
use super::typesetting::{Item, Pen, TextState, items_of};
use crate::marks::MarkedText;
use crate::page::{Glyph, Rect};

/// Forms draw forms, and in a damaged file themselves.
const DEEPEST_FORM: usize = 16;
/// Bytes of `ActualText` for each glyph that it stands for.
const LONGEST_REPLACEMENT: usize = 12;

#[derive(Default)]
pub struct Drawing {
    pub glyphs: Vec<Glyph>,
    pub shapes: Shapes,
    pub comments: Vec<MarkedText>,
    /// What annotations strike out.
    pub struck: Vec<Rect>,
    pub size: (f32, f32),
    pub is_damaged: bool,
}

pub struct Interpreter<'a> {
    pub unpacker: Unpacker,
    pub layers: Layers,
    /// The file's settings for form fields.
    pub fields: Dict<'a>,
    pub drawing: Drawing,
    /// By the bytes of their dictionaries, each with whether it is damaged.
    fonts: HashMap<Vec<u8>, (Rc<Font>, bool)>,
}

/// Marked content that has not ended: its first glyph, what it says that it stands for, and the flags around it.
struct Marked {
    start: usize,
    text: Option<String>,
    was_off: bool,
    was_watermark: bool,
}

impl<'a> Interpreter<'a> {
    pub fn new(catalog: &Dict<'a>, unpacked_bytes: usize) -> Self {
        let (layers, fields) = (Layers::new(catalog), catalog.get("AcroForm").unwrap_or_else(Dict::empty));
        Self {
            unpacker: Unpacker::new(unpacked_bytes),
            layers,
            fields,
            drawing: Drawing::default(),
            fonts: HashMap::new(),
        }
    }

    /// `glyphs` is only for its memory.
    pub fn page(&mut self, page: &Page, mut glyphs: Vec<Glyph>) -> Drawing {
        glyphs.clear();
        let size = page.render_dimensions();
        (self.drawing, self.unpacker.met_damage) = (Drawing { glyphs, size, ..Drawing::default() }, false);
        let matrix = page.initial_transform(true).as_coeffs().map(|number| number as f32);
        let graphics = Graphics::new(matrix, Rect::around([(0.0, 0.0), size]));
        let streams = match page.raw().get::<Object>("Contents") {
            Some(Object::Array(list)) => {
                let streams: Vec<_> = list.filter_iter::<Stream>().collect();
                self.drawing.is_damaged = streams.len() < list.raw_iter().count();
                streams
            }
            other => {
                let stream = other.and_then(Object::into_stream);
                self.drawing.is_damaged = stream.is_none() && page.raw().get_ref("Contents").is_some();
                Vec::from_iter(stream)
            }
        };
        let content = streams.iter().map(|stream| self.unpacker.unpack(stream)).collect::<Vec<_>>().join(&b'\n');
        self.run(&content, page.resources(), (graphics, TextState::default()), 0);
        let own = self.drawing.glyphs.len();
        for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
            annotations::draw(&annotation, page.resources(), graphics, self);
        }
        self.drawing.glyphs[own..].iter_mut().for_each(|glyph| glyph.is_added = true);
        self.drawing.is_damaged |= self.unpacker.met_damage;
        std::mem::take(&mut self.drawing)
    }

    pub fn form(
        &mut self,
        form: &Stream,
        outer: &Resources,
        (mut graphics, text): (Graphics, TextState),
        depth: usize,
    ) {
        if depth > DEEPEST_FORM {
            self.drawing.is_damaged = true;
            return;
        }
        let settings = form.dict();
        graphics.matrix = product(settings.get("Matrix").unwrap_or(IDENTITY), graphics.matrix);
        if let Some(own) = settings.get("BBox") {
            graphics.clip = graphics.clip.intersection(bounds(own, graphics.matrix));
        }
        if settings.contains_key("Group") {
            graphics.enter_group();
        }
        graphics.is_off |= self.layers.hides(settings);
        let content = self.unpacker.unpack(form);
        match settings.get::<Dict>("Resources") {
            Some(own) => self.run(&content, &Resources::new(own), (graphics, text), depth),
            None => self.run(&content, outer, (graphics, text), depth),
        }
    }

    fn run(
        &mut self,
        content: &[u8],
        resources: &Resources,
        (mut graphics, mut text): (Graphics, TextState),
        depth: usize,
    ) {
        let (mut saved, mut marked, mut numbers) = (Vec::new(), Vec::<Marked>::new(), Vec::new());
        let (mut pen, mut path, mut fonts) = (Pen::new(), Path::default(), HashMap::new());
        let mut instructions = UntypedIter::new(content);
        while let Some(instruction) = instructions.next() {
            numbers.clear();
            numbers.extend(instruction.operands().filter_map(|operand| match operand {
                Object::Number(number) => Some(number.as_f32()),
                _ => None,
            }));
            let operator: &[u8] = instruction.operator;
            pen.follow(operator, &numbers, &mut text);
            match (operator, instruction.operands().next()) {
                (b"Tj" | b"TJ" | b"'" | b"\"", _) => match (&text.font, instruction.operands().last()) {
                    (Some(font), Some(Object::Array(items))) => {
                        pen.show(items_of(items), (font, &text), &graphics, &mut self.drawing.glyphs)
                    }
                    (Some(font), Some(Object::String(own))) => pen.show(
                        [Item::Text(own.clone())].into_iter(),
                        (font, &text),
                        &graphics,
                        &mut self.drawing.glyphs,
                    ),
                    (Some(_), _) => {}
                    (None, _) => self.drawing.is_damaged = true,
                },
                (b"Tf", Some(Object::Name(name))) => {
                    let font =
                        fonts.entry(name.to_vec()).or_insert_with(|| Some(self.font(&resources.get_font(name)?)));
                    (text.font, text.size) = (font.clone(), numbers.first().copied().unwrap_or(text.size));
                }
                ([b'T', ..] | b"BT" | b"ET", _) => {}
                (b"q", _) => saved.push((graphics, text.clone())),
                (b"Q", _) => {
                    // Marked content need not nest with the saved states.
                    let (is_off, is_watermark) = (graphics.is_off, graphics.is_watermark);
                    (graphics, text) = saved.pop().unwrap_or((graphics, text));
                    (graphics.is_off, graphics.is_watermark) = (is_off, is_watermark);
                }
                (b"Do", Some(Object::Name(name))) => match resources.get_x_object(name) {
                    Some(form) if form.dict().contains_key("BBox") => {
                        self.form(&form, resources, (graphics, text.clone()), depth + 1)
                    }
                    Some(picture) => self.picture(picture.dict(), Some(picture.obj_id()), &graphics),
                    None => self.drawing.is_damaged = true,
                },
                (b"BI", Some(Object::Stream(picture))) => self.picture(picture.dict(), None, &graphics),
                (b"sh", _) => self.ground(graphics.clip, false),
                (b"BMC" | b"BDC", Some(Object::Name(tag))) => {
                    let properties = match instruction.operands().nth(1) {
                        Some(Object::Name(name)) => resources.properties.get(name),
                        other => other.cloned().and_then(Object::into_dict),
                    };
                    marked.push(self.begin_marked(tag, &properties.unwrap_or_else(Dict::empty), &mut graphics));
                }
                (b"EMC", _) => marked.pop().into_iter().for_each(|own| self.end_marked(own, &mut graphics)),
                (_, first) => {
                    graphics.set(operator, &numbers, first, resources);
                    path.follow(operator, &numbers, &mut graphics, &mut self.drawing.shapes, self.drawing.glyphs.len());
                }
            }
        }
    }

    fn font(&mut self, dictionary: &Dict) -> Rc<Font> {
        let before = self.unpacker.met_damage;
        let (font, is_damaged) = self.fonts.entry(dictionary.data().to_vec()).or_insert_with(|| {
            self.unpacker.met_damage = false;
            (Rc::new(Font::new(dictionary, &mut self.unpacker)), self.unpacker.met_damage)
        });
        self.unpacker.met_damage = before || *is_damaged;
        font.clone()
    }

    /// One that is written in the page's content has no `id`.
    fn picture(&mut self, picture: &Dict, id: Option<ObjectIdentifier>, graphics: &Graphics) {
        if graphics.is_off || self.layers.hides(picture) {
            return;
        }
        let (area, [a, b, c, d, ..]) =
            (bounds([0.0, 0.0, 1.0, 1.0], graphics.matrix).intersection(graphics.clip), graphics.matrix);
        let is_solid = !["SMask", "Mask", "SMaskInData"].iter().any(|key| picture.contains_key(key))
            && picture.get("ImageMask").or(picture.get("IM")) != Some(true);
        let is_upright = (a * b).abs() + (c * d).abs() < 0.02 * (a * d - b * c).abs();
        self.ground(area, is_upright && graphics.is_opaque(graphics.fill) && is_solid);
        self.drawing.shapes.pictures.push((area, id));
    }

    fn ground(&mut self, area: Rect, is_opaque: bool) {
        self.drawing.shapes.fills.push(Fill { area, colour: None, is_opaque, after: self.drawing.glyphs.len() });
    }

    fn begin_marked(&self, tag: &Name, properties: &Dict, graphics: &mut Graphics) -> Marked {
        let text = font::string(properties, "ActualText")
            .and_then(|text| font::cleaned(&text))
            .filter(|text| !text.is_empty());
        let marked = Marked {
            start: self.drawing.glyphs.len(),
            text,
            was_off: graphics.is_off,
            was_watermark: graphics.is_watermark,
        };
        graphics.is_off |= tag.as_str() == "OC" && self.layers.is_off(properties);
        graphics.is_watermark |= properties.get::<Name>("Subtype").is_some_and(|kind| kind.as_str() == "Watermark");
        marked
    }

    /// The file may say what a ligature or a symbol stands for, but not that plain words are other words.
    fn end_marked(&mut self, Marked { start, text, was_off, was_watermark }: Marked, graphics: &mut Graphics) {
        (graphics.is_off, graphics.is_watermark) = (was_off, was_watermark);
        let (Some(text), Some(drawn @ [_, ..])) = (text, self.drawing.glyphs.get_mut(start..)) else { return };
        let is_plain = drawn.iter().all(|glyph| glyph.text.is_ascii())
            && (drawn.len() > 1 || drawn[0].text.starts_with(char::is_numeric));
        if !is_plain && text.len() <= LONGEST_REPLACEMENT * drawn.len() {
            (drawn[0].text, drawn[0].right) =
                (text.into(), drawn.iter().map(|glyph| glyph.right).fold(f32::MIN, f32::max));
            self.drawing.glyphs.truncate(start + 1);
        }
    }
}
