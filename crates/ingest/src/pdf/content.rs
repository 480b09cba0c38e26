//! Follows a page's drawing instructions, and keeps where each glyph lands.

use std::collections::HashMap;
use std::rc::Rc;

use hayro_syntax::content::UntypedIter;
use hayro_syntax::object::{self, Array, Dict, Name, Object, Stream};
use hayro_syntax::page::{Page, Resources};

use super::font::{self, Font};
use super::streams::Unpacker;
use crate::Limits;

/// Forms draw forms, and in a damaged file themselves.
const DEEPEST_FORM: usize = 16;
const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];
/// An annotation's flags for "hidden" and "not on screen".
const UNSEEN: u32 = 0b10_0010;

type Matrix = [f32; 6];

/// In points, on the page turned so that the text runs to the right, with y downwards.
pub struct Glyph {
    pub text: Rc<str>,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// How far the page was turned, in steps of 15 degrees.
    pub rotation: i8,
    /// Whether it was filled in on top of the page, so that the order of drawing says nothing of it.
    pub is_added: bool,
}

#[derive(Default)]
pub struct PageGlyphs {
    pub glyphs: Vec<Glyph>,
    /// The share of the page that pictures cover.
    pub pictured: f32,
    pub is_damaged: bool,
}

#[derive(Clone, Default)]
struct State {
    matrix: Matrix,
    font: Option<Rc<Font>>,
    size: f32,
    character_gap: f32,
    word_gap: f32,
    stretch: f32,
    leading: f32,
    rise: f32,
}

pub struct Interpreter {
    pub unpacker: Unpacker,
    /// By the bytes of their dictionaries, each with whether it is damaged.
    fonts: HashMap<Vec<u8>, (Rc<Font>, bool)>,
    drawn: PageGlyphs,
    page_size: (f32, f32),
}

impl Interpreter {
    pub fn new(limits: &Limits) -> Self {
        let unpacker = Unpacker::new(limits.unpacked_bytes);
        Self { unpacker, fonts: HashMap::new(), drawn: PageGlyphs::default(), page_size: (0.0, 0.0) }
    }

    pub fn page(&mut self, page: &Page) -> PageGlyphs {
        (self.drawn, self.page_size, self.unpacker.met_damage) =
            (PageGlyphs::default(), page.render_dimensions(), false);
        let matrix = page.initial_transform(true).as_coeffs().map(|number| number as f32);
        let state = State { matrix, stretch: 1.0, ..State::default() };
        let streams = match page.raw().get::<Object>("Contents") {
            Some(Object::Array(list)) => {
                let streams: Vec<_> = list.filter_iter::<Stream>().collect();
                self.drawn.is_damaged = streams.len() < list.raw_iter().count();
                streams
            }
            other => {
                let stream = other.and_then(Object::into_stream);
                self.drawn.is_damaged = stream.is_none() && page.raw().get_ref("Contents").is_some();
                Vec::from_iter(stream)
            }
        };
        let content = streams.iter().map(|stream| self.unpacker.unpack(stream)).collect::<Vec<_>>().join(&b'\n');
        self.run(&content, page.resources(), state.clone(), 0);
        let own = self.drawn.glyphs.len();
        for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
            self.annotation(&annotation, page.resources(), &state);
        }
        self.drawn.glyphs[own..].iter_mut().for_each(|glyph| glyph.is_added = true);
        self.drawn.is_damaged |= self.unpacker.met_damage;
        std::mem::take(&mut self.drawn)
    }

    /// What was filled into a form, or typed on to the page.
    fn annotation(&mut self, annotation: &Dict, resources: &Resources, state: &State) -> Option<()> {
        let is_text = matches!(annotation.get::<Name>("Subtype")?.as_str(), "Widget" | "FreeText");
        let looks =
            annotation.get::<Dict>("AP").filter(|_| is_text && annotation.get("F").unwrap_or(0u32) & UNSEEN == 0)?;
        let form = looks.get::<Stream>("N").or_else(|| looks.get::<Dict>("N")?.get(annotation.get::<Name>("AS")?))?;
        let (place, own) = (annotation.get::<[f32; 4]>("Rect")?, form.dict().get::<[f32; 4]>("BBox")?);
        let [.., x, y] = moved(own[0], own[1], form.dict().get("Matrix").unwrap_or(IDENTITY));
        let matrix = moved(place[0].min(place[2]) - x, place[1].min(place[3]) - y, state.matrix);
        self.form(&form, resources, State { matrix, ..state.clone() }, 1);
        Some(())
    }

    fn form(&mut self, form: &Stream, outer: &Resources, mut state: State, depth: usize) {
        if depth > DEEPEST_FORM {
            self.drawn.is_damaged = true;
            return;
        }
        state.matrix = product(form.dict().get("Matrix").unwrap_or(IDENTITY), state.matrix);
        let content = self.unpacker.unpack(form);
        match form.dict().get::<Dict>("Resources") {
            Some(own) => self.run(&content, &Resources::new(own), state, depth),
            None => self.run(&content, outer, state, depth),
        }
    }

    fn run(&mut self, content: &[u8], resources: &Resources, mut state: State, depth: usize) {
        let (mut saved, mut marks, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut line, mut pen) = (IDENTITY, IDENTITY);
        let mut fonts = HashMap::new();
        let mut instructions = UntypedIter::new(content);
        while let Some(instruction) = instructions.next() {
            numbers.clear();
            numbers.extend(instruction.operands().filter_map(|operand| match operand {
                Object::Number(number) => Some(number.as_f32()),
                _ => None,
            }));
            let operator: &[u8] = instruction.operator;
            let old_line = line;
            match (operator, numbers.as_slice(), instruction.operands().next()) {
                (b"q", ..) => saved.push(state.clone()),
                (b"Q", ..) => state = saved.pop().unwrap_or(state),
                (b"cm", &[a, b, c, d, e, f], _) => state.matrix = product([a, b, c, d, e, f], state.matrix),
                (b"BT", ..) => line = IDENTITY,
                (b"Tm", &[a, b, c, d, e, f], _) => line = [a, b, c, d, e, f],
                (b"Td", &[x, y], _) => line = moved(x, y, old_line),
                (b"TD", &[x, y], _) => (line, state.leading) = (moved(x, y, old_line), -y),
                (b"T*" | b"'" | b"\"", gaps, _) => {
                    if let &[word, character] = gaps {
                        (state.word_gap, state.character_gap) = (word, character);
                    }
                    line = moved(0.0, -state.leading, old_line);
                }
                (b"Tc", &[gap], _) => state.character_gap = gap,
                (b"Tw", &[gap], _) => state.word_gap = gap,
                (b"Tz", &[percent], _) => state.stretch = percent / 100.0,
                (b"TL", &[leading], _) => state.leading = leading,
                (b"Ts", &[rise], _) => state.rise = rise,
                (b"Tf", &[size], Some(Object::Name(name))) => {
                    let font =
                        fonts.entry(name.to_vec()).or_insert_with(|| Some(self.font(&resources.get_font(name)?)));
                    (state.font, state.size) = (font.clone(), size);
                }
                (b"Do", _, Some(Object::Name(name))) => match resources.get_x_object(name) {
                    Some(form) if form.dict().contains_key("BBox") => {
                        self.form(&form, resources, state.clone(), depth + 1)
                    }
                    Some(_) => self.picture(state.matrix),
                    None => self.drawn.is_damaged = true,
                },
                (b"BI", ..) => self.picture(state.matrix),
                (b"BMC" | b"BDC", ..) => {
                    marks.push((self.drawn.glyphs.len(), instruction.operands().find_map(actual_text)))
                }
                (b"EMC", ..) => {
                    if let Some((start, Some(text))) = marks.pop() {
                        self.replace(start, &text);
                    }
                }
                _ => {}
            }
            if matches!(operator, b"BT" | b"Tm" | b"Td" | b"TD" | b"T*" | b"'" | b"\"") {
                pen = line;
            }
            if matches!(operator, b"Tj" | b"TJ" | b"'" | b"\"") {
                match instruction.operands().last() {
                    Some(Object::Array(items)) => {
                        items.iter::<Object>().for_each(|item| self.show(&item, &state, &mut pen))
                    }
                    Some(item) => self.show(item, &state, &mut pen),
                    None => {}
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

    fn picture(&mut self, [a, b, c, d, ..]: Matrix) {
        self.drawn.pictured += (a * d - b * c).abs() / (self.page_size.0 * self.page_size.1);
    }

    /// `item` is a string to draw, or a number to move back by.
    fn show(&mut self, item: &Object, state: &State, pen: &mut Matrix) {
        let Some(font) = &state.font else {
            self.drawn.is_damaged = true;
            return;
        };
        let is_vertical = font.is_vertical();
        let advanced =
            |pen, by: f32| if is_vertical { moved(0.0, by, pen) } else { moved(by * state.stretch, 0.0, pen) };
        let mut bytes = match item {
            Object::String(text) => text.as_bytes(),
            Object::Number(back) => return *pen = advanced(*pen, -back.as_f32() / 1000.0 * state.size),
            _ => return,
        };
        // The pen only shifts within a string, so its glyphs share their direction and size.
        let [a, b, c, d, ..] =
            product([state.size * state.stretch, 0.0, 0.0, state.size, 0.0, 0.0], product(*pen, state.matrix));
        let ((along_x, along_y), size) = if is_vertical { ((-c, -d), a.hypot(b)) } else { ((a, b), c.hypot(d)) };
        let rotation = ((along_y.atan2(along_x).to_degrees() / 15.0).round() as i8).rem_euclid(24);
        let (sin, cos) = (f32::from(rotation) * 15.0).to_radians().sin_cos();
        while let Some(character) = font.next(&mut bytes) {
            let [.., x, y] = product(moved(0.0, state.rise, *pen), state.matrix);
            let width = if is_vertical { 1.0 } else { character.width };
            let (left, baseline) = (x * cos + y * sin, y * cos - x * sin);
            let is_on_page =
                (-size..self.page_size.0 + size).contains(&x) && (-size..self.page_size.1 + size).contains(&y);
            if is_on_page && size.is_normal() {
                let right = left + width * along_x.hypot(along_y);
                self.drawn.glyphs.push(Glyph {
                    text: character.text,
                    left,
                    right,
                    baseline,
                    size,
                    rotation,
                    is_added: false,
                });
            }
            let gaps = state.character_gap + if character.is_word_gap { state.word_gap } else { 0.0 };
            *pen = advanced(*pen, if is_vertical { -state.size } else { width * state.size } + gaps);
        }
    }

    /// The file says what the glyphs from `start` on stand for.
    fn replace(&mut self, start: usize, text: &str) {
        let glyphs = &mut self.drawn.glyphs;
        let Some(right) = glyphs.iter().skip(start).map(|glyph| glyph.right).reduce(f32::max) else { return };
        glyphs.truncate(start + 1);
        (glyphs[start].text, glyphs[start].right) = (text.into(), right);
    }
}

fn actual_text(operand: &Object) -> Option<String> {
    let Object::Dict(properties) = operand else { return None };
    let text = properties.get::<object::String>("ActualText")?;
    font::cleaned(&encoding_rs::WINDOWS_1252.decode(&text).0).filter(|text| !text.is_empty())
}

/// First `inner`, then `outer`.
fn product(inner: Matrix, outer: Matrix) -> Matrix {
    let ([a, b, c, d, e, f], [g, h, i, j, k, l]) = (inner, outer);
    [a * g + b * i, a * h + b * j, c * g + d * i, c * h + d * j, e * g + f * i + k, e * h + f * j + l]
}

fn moved(x: f32, y: f32, matrix: Matrix) -> Matrix {
    product([1.0, 0.0, 0.0, 1.0, x, y], matrix)
}
