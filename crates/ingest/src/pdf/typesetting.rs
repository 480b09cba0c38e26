//! The text state, and where each glyph that is shown lands.

use std::rc::Rc;

use hayro_syntax::object::{self, Array, Number, Object};
use hayro_syntax::reader::{Reader, ReaderContext, ReaderExt};

use super::font::Font;
use super::graphics::Graphics;
use super::matrix::{IDENTITY, Matrix, moved, point, product};
use crate::page::{Frame, Glyph, Visibility};
use crate::paragraph::SMALLEST_TYPE;

#[derive(Clone, Default)]
pub struct TextState {
    pub font: Option<Rc<Font>>,
    pub size: f32,
    character_gap: f32,
    word_gap: f32,
    /// From the usual width, as a share of it.
    stretch: f32,
    leading: f32,
    rise: f32,
    mode: u8,
}

pub struct Pen {
    line: Matrix,
    place: Matrix,
}

pub enum Item<'a> {
    Text(object::String<'a>),
    /// Thousandths of an em to move back by.
    Back(f32),
}

/// The items of an array in a page's content. The array's own iterator would first try to read each number as a
/// reference, which no content holds, and then as any object. That is a sixth of the work on a typeset page.
pub fn items_of<'a>(array: &Array<'a>) -> impl Iterator<Item = Item<'a>> {
    let (mut reader, context) = (Reader::new(array.data()), ReaderContext::dummy());
    std::iter::from_fn(move || {
        reader.skip_white_spaces_and_comments();
        match reader.peek_byte()? {
            b'(' | b'<' => reader.read(&context).map(Item::Text),
            b'+' | b'-' | b'.' | b'0'..=b'9' => reader.read(&context).map(|back: Number| Item::Back(back.as_f32())),
            _ => reader.read(&context).map(|_: Object| Item::Back(0.0)),
        }
    })
}

/// Much quicker than `hypot`, and as good at the size of a page.
fn length(x: f32, y: f32) -> f32 {
    (x * x + y * y).sqrt()
}

impl Pen {
    pub fn new() -> Self {
        Self { line: IDENTITY, place: IDENTITY }
    }

    /// Follows the operator if it is one that moves the pen or sets the text state.
    pub fn follow(&mut self, operator: &[u8], numbers: &[f32], state: &mut TextState) {
        self.line = match (operator, numbers) {
            (b"BT", _) => IDENTITY,
            (b"Tm", &[a, b, c, d, e, f]) => [a, b, c, d, e, f],
            (b"Td", &[x, y]) => moved(x, y, self.line),
            (b"TD", &[x, y]) => {
                state.leading = -y;
                moved(x, y, self.line)
            }
            (b"T*" | b"'" | b"\"", gaps) => {
                if let &[word, character] = gaps {
                    (state.word_gap, state.character_gap) = (word, character);
                }
                moved(0.0, -state.leading, self.line)
            }
            (b"Tc", &[gap]) => return state.character_gap = gap,
            (b"Tw", &[gap]) => return state.word_gap = gap,
            (b"Tz", &[percent]) => return state.stretch = percent / 100.0 - 1.0,
            (b"TL", &[leading]) => return state.leading = leading,
            (b"Ts", &[rise]) => return state.rise = rise,
            (b"Tr", &[mode]) => return state.mode = mode as u8 % 4,
            _ => return,
        };
        self.place = self.line;
    }

    pub fn show<'a>(
        &mut self,
        items: impl Iterator<Item = Item<'a>>,
        (font, state): (&Font, &TextState),
        graphics: &Graphics,
        glyphs: &mut Vec<Glyph>,
    ) {
        let (is_vertical, stretch, start) =
            (font.is_vertical(), state.stretch + 1.0, product(self.place, graphics.matrix));
        // The pen only shifts here, so the glyphs share their direction and size.
        let [a, b, c, d, ..] = product([state.size * stretch, 0.0, 0.0, state.size, 0.0, 0.0], start);
        let ((along_x, along_y), size) = if is_vertical { ((-c, -d), length(a, b)) } else { ((a, b), length(c, d)) };
        let rotation = if along_y == 0.0 && along_x > 0.0 {
            0
        } else {
            ((along_y.atan2(along_x).to_degrees() / 15.0).round() as i8).rem_euclid(24)
        };
        let (frame, em) = (Frame::new(rotation, (1.0, 1.0)), length(along_x, along_y));

        let paint = if state.mode == 1 { graphics.stroke } else { graphics.fill };
        let alpha =
            if state.mode == 2 { paint.alpha.max(graphics.stroke.alpha) } else { paint.alpha } * graphics.group_alpha;
        let colour = paint
            .colour
            .filter(|&own| !graphics.is_blended() && (state.mode != 2 || graphics.stroke.colour == Some(own)));
        let is_tiny = size.min(em * 3.0) < SMALLEST_TYPE && font.has_true_size();
        let is_hidden = state.mode == 3 || alpha < 0.04 || graphics.is_off || is_tiny || !size.is_normal();
        let is_faint = alpha < 0.8 || state.mode == 1;
        let shown = if graphics.is_watermark { Visibility::Watermark } else { Visibility::Shown };

        let shift = |by: f32| if is_vertical { (0.0, by) } else { (by * stretch, 0.0) };
        let clip = frame.rect_from_page(graphics.clip.grown(0.1 * size, 0.2 * size));
        let (origin, (x, y)) = (frame.point_from_page(point(0.0, state.rise, start)), shift(1.0));
        let step = frame.point_from_page((x * start[0] + y * start[2], x * start[1] + y * start[3]));
        let mut advance = 0.0;
        for item in items {
            let bytes = match &item {
                Item::Text(text) => text.as_bytes(),
                Item::Back(back) => {
                    advance -= back / 1000.0 * state.size;
                    continue;
                }
            };
            font.for_each(
                bytes,
                #[inline(always)]
                |character| {
                    let width = if is_vertical { 1.0 } else { character.width };
                    let (left, baseline) = (origin.0 + advance * step.0, origin.1 + advance * step.1);
                    let (text, right, index) = (character.text.clone(), left + width * em, glyphs.len() as u32);
                    let is_seen = !is_hidden && clip.contains(((left + right) / 2.0, baseline - 0.3 * size));
                    let visibility = if is_seen { shown } else { Visibility::Hidden };
                    glyphs.push(Glyph {
                        text,
                        left,
                        right,
                        baseline,
                        size,
                        index,
                        rotation,
                        is_added: false,
                        visibility,
                        colour,
                        is_faint,
                    });
                    let gaps = state.character_gap + if character.is_word_gap { state.word_gap } else { 0.0 };
                    advance += if is_vertical { -state.size } else { width * state.size } + gaps;
                },
            );
        }
        let (x, y) = shift(advance);
        self.place = moved(x, y, self.place);
    }
}
