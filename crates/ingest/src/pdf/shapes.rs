//! What a page draws beside its text: grounds and covers, rules, boxes to tick, and pictures.

use hayro_syntax::object::ObjectIdentifier;
use smallvec::SmallVec;

use super::graphics::{Graphics, Paint};
use super::matrix::point;
use crate::colour::Rgb;
use crate::page::Rect;

/// In points, as are the rest. A thicker line is a ground or a cover.
const THICKEST_RULE: f32 = 3.0;
const CHECK_BOX_SIDES: std::ops::Range<f32> = 5.0..20.0;
const STRAIGHT: f32 = 0.3;

pub struct Fill {
    pub area: Rect,
    /// None unless all of `area` has it.
    pub colour: Option<Rgb>,
    pub is_opaque: bool,
    /// How many glyphs were drawn before it.
    pub after: usize,
}

#[derive(Default)]
pub struct Shapes {
    pub fills: Vec<Fill>,
    pub rules: Vec<Rect>,
    pub squares: Vec<Rect>,
    /// Small strokes and dots, which may tick a square.
    pub ticks: Vec<Rect>,
    /// None is the name of an inline one.
    pub pictures: Vec<(Rect, Option<ObjectIdentifier>)>,
    /// Filled curves. Text that was turned into outlines has many.
    pub outlines: usize,
}

#[derive(Default)]
struct Subpath {
    /// Most are rectangles or lines.
    points: SmallVec<[(f32, f32); 5]>,
    is_curved: bool,
}

/// On the page.
#[derive(Default)]
pub struct Path {
    subpaths: Vec<Subpath>,
    clips: bool,
}

impl Subpath {
    fn bounds(&self) -> Rect {
        Rect::around(self.points.iter().copied())
    }

    fn sides(&self) -> impl Iterator<Item = Rect> {
        self.points.windows(2).map(|ends| Rect::around([ends[0], ends[1]]))
    }

    fn is_rectangle(&self) -> bool {
        let is_met =
            |(x, y): (f32, f32)| self.points.iter().any(|own| (own.0 - x).abs().max((own.1 - y).abs()) < STRAIGHT);
        !self.is_curved
            && self.points.len() < 7
            && self.sides().all(is_straight)
            && self.bounds().corners().into_iter().all(is_met)
    }
}

fn is_straight(side: Rect) -> bool {
    side.width().min(side.height()) < STRAIGHT.max(0.01 * side.width().max(side.height()))
}

impl Path {
    /// Follows the operator if it is one that builds or paints a path. `glyphs` is how many have been drawn.
    pub fn follow(
        &mut self,
        operator: &[u8],
        numbers: &[f32],
        graphics: &mut Graphics,
        shapes: &mut Shapes,
        glyphs: usize,
    ) {
        let matrix = graphics.matrix;
        let points = numbers.as_chunks().0.iter().map(|&[x, y]| point(x, y, matrix));
        match (operator, numbers, self.subpaths.last_mut()) {
            (b"m", ..) => self.subpaths.push(Subpath { points: points.collect(), is_curved: false }),
            (b"l" | b"c" | b"v" | b"y", _, Some(last)) => {
                last.points.extend(points);
                last.is_curved |= operator != b"l";
            }
            (b"re", &[x, y, width, height], _) => {
                let corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)];
                self.subpaths
                    .push(Subpath { points: corners.map(|(x, y)| point(x, y, matrix)).into(), is_curved: false });
            }
            (b"h" | b"s" | b"b" | b"b*", _, Some(last)) => last.points.extend(last.points.first().copied()),
            (b"W" | b"W*", ..) => self.clips = true,
            _ => {}
        }
        let (fills, strokes) = match operator {
            b"f" | b"F" | b"f*" => (true, false),
            b"S" | b"s" => (false, true),
            b"B" | b"B*" | b"b" | b"b*" => (true, true),
            b"n" => (false, false),
            _ => return,
        };
        self.subpaths.retain(|subpath| subpath.points.len() > 1);
        if fills && !graphics.is_off {
            self.fill(graphics, shapes, glyphs);
        }
        if strokes && !graphics.is_off && graphics.stroke.alpha > 0.0 {
            self.subpaths.iter().for_each(|subpath| stroke(subpath, graphics, shapes, glyphs));
        }
        if let Some(bounds) = self.subpaths.iter().map(Subpath::bounds).reduce(Rect::union).filter(|_| self.clips) {
            graphics.is_clip_exact &= matches!(&self.subpaths[..], [only] if only.is_rectangle());
            graphics.clip = graphics.clip.intersection(bounds);
        }
        self.subpaths.clear();
        self.clips = false;
    }

    fn fill(&self, graphics: &Graphics, shapes: &mut Shapes, after: usize) {
        let (paint, all) = (graphics.fill, &self.subpaths);
        // One inside another may cut a hole in it.
        let is_nested =
            |at: usize| (0..all.len()).any(|other| other != at && all[at].bounds().holds(all[other].bounds()));
        let is_solid = all.len() <= 64 && !(0..all.len()).any(is_nested);
        for subpath in all {
            let (area, is_rectangle) = (subpath.bounds().intersection(graphics.clip), subpath.is_rectangle());
            shapes.outlines += usize::from(!is_rectangle);
            if area.width() < 0.0 || area.height() < 0.0 || paint.alpha == 0.0 {
                continue;
            }
            if area.width().min(area.height()) <= THICKEST_RULE {
                shapes.rules.extend((!subpath.is_curved && is_seen(paint)).then_some(area));
                continue;
            }
            let is_opaque = is_rectangle && is_solid && paint.colour.is_some() && graphics.is_opaque(paint);
            shapes.fills.push(Fill { area, colour: paint.colour.filter(|_| is_opaque), is_opaque, after });
            let is_dark = paint.colour.is_some_and(|colour| colour.contrast(Rgb::WHITE) > 128);
            shapes
                .ticks
                .extend((is_dark && is_solid && area.width().max(area.height()) < CHECK_BOX_SIDES.end).then_some(area));
        }
    }
}

fn is_seen(paint: Paint) -> bool {
    paint.alpha > 0.0 && paint.colour != Some(Rgb::WHITE)
}

fn stroke(subpath: &Subpath, graphics: &Graphics, shapes: &mut Shapes, after: usize) {
    let [a, b, c, d, ..] = graphics.matrix;
    let (half, bounds) = (graphics.line_width * (a * d - b * c).abs().sqrt() / 2.0, subpath.bounds());
    let is_small = bounds.width().max(bounds.height()) < 1.5 * CHECK_BOX_SIDES.end;
    if 2.0 * half > THICKEST_RULE && !is_small {
        let is_opaque = subpath.points.len() == 2
            && is_straight(bounds)
            && !graphics.is_dashed
            && graphics.is_opaque(graphics.stroke);
        let area = if is_opaque && bounds.width() > bounds.height() {
            bounds.grown(0.0, half)
        } else {
            bounds.grown(half, half)
        };
        let colour = graphics.stroke.colour.filter(|_| is_opaque);
        shapes.fills.push(Fill { area: area.intersection(graphics.clip), colour, is_opaque, after });
    } else if !is_seen(graphics.stroke) {
        // A white line on white paper draws no table and strikes nothing out.
    } else if subpath.is_rectangle()
        && CHECK_BOX_SIDES.contains(&bounds.width())
        && (bounds.width() - bounds.height()).abs() < 1.0
    {
        shapes.squares.push(bounds);
    } else if subpath.is_curved || !subpath.sides().all(is_straight) {
        shapes.ticks.extend(is_small.then_some(bounds));
    } else {
        let sides = subpath.sides().map(|side| side.intersection(graphics.clip.grown(half, half)));
        shapes.rules.extend(sides.filter(|side| side.width() >= 0.0 && side.height() >= 0.0));
    }
}
