//! The graphics state, as far as it decides what can be seen.

use hayro_syntax::object::{Array, Dict, Name, Object};
use hayro_syntax::page::Resources;

use super::matrix::{Matrix, product};
use crate::colour::Rgb;
use crate::page::Rect;

#[derive(Clone, Copy)]
pub struct Paint {
    /// None for a pattern, a spot colour and the like.
    pub colour: Option<Rgb>,
    pub alpha: f32,
    space: ColourSpace,
}

#[derive(Clone, Copy, PartialEq)]
enum ColourSpace {
    /// Grey, RGB or CMYK.
    Plain,
    /// Amounts of named inks.
    Spot,
    Other,
}

#[derive(Clone, Copy)]
pub struct Graphics {
    pub matrix: Matrix,
    pub fill: Paint,
    pub stroke: Paint,
    pub line_width: f32,
    pub is_dashed: bool,
    /// Around all that can be drawn on.
    pub clip: Rect,
    pub is_clip_exact: bool,
    /// In a layer that is turned off.
    pub is_off: bool,
    pub is_watermark: bool,
    /// Of the groups that it is in.
    pub group_alpha: f32,
    is_in_blended_group: bool,
    has_blend_mode: bool,
    has_soft_mask: bool,
}

impl Graphics {
    pub fn new(matrix: Matrix, clip: Rect) -> Self {
        let paint = Paint { colour: Some(Rgb::BLACK), alpha: 1.0, space: ColourSpace::Plain };
        Self {
            matrix,
            fill: paint,
            stroke: paint,
            line_width: 1.0,
            is_dashed: false,
            clip,
            is_clip_exact: true,
            is_off: false,
            is_watermark: false,
            group_alpha: 1.0,
            is_in_blended_group: false,
            has_blend_mode: false,
            has_soft_mask: false,
        }
    }

    /// Whether what is drawn in `paint` hides what is under it.
    pub fn is_opaque(&self, paint: Paint) -> bool {
        paint.alpha * self.group_alpha > 0.95 && self.is_clip_exact && !self.is_blended()
    }

    pub fn is_blended(&self) -> bool {
        self.is_in_blended_group || self.has_blend_mode || self.has_soft_mask
    }

    /// A group is drawn whole, and then laid on the page with this state's transparency.
    pub fn enter_group(&mut self) {
        (self.group_alpha, self.is_in_blended_group) = (self.group_alpha * self.fill.alpha, self.is_blended());
        (self.fill.alpha, self.stroke.alpha) = (1.0, 1.0);
    }

    /// Follows the operator if it is one that sets this state.
    pub fn set(&mut self, operator: &[u8], numbers: &[f32], first: Option<&Object>, resources: &Resources) {
        let paint =
            if operator.first().is_some_and(u8::is_ascii_uppercase) { &mut self.stroke } else { &mut self.fill };
        match (operator, numbers, first) {
            (b"cm", &[a, b, c, d, e, f], _) => self.matrix = product([a, b, c, d, e, f], self.matrix),
            (b"g" | b"rg" | b"k" | b"G" | b"RG" | b"K", ..) => {
                (paint.colour, paint.space) = (rgb(numbers), ColourSpace::Plain)
            }
            (b"cs" | b"CS", _, Some(Object::Name(name))) => {
                let kind = match resources.get_color_space(name) {
                    Some(Object::Array(space)) => space.iter::<Name>().next(),
                    Some(other) => other.into_name(),
                    None => Some(name.clone()),
                };
                paint.space = match kind.as_ref().map(|kind| kind.as_str()) {
                    Some("DeviceGray" | "DeviceRGB" | "DeviceCMYK" | "CalGray" | "CalRGB" | "ICCBased") => {
                        ColourSpace::Plain
                    }
                    Some("Separation" | "DeviceN") => ColourSpace::Spot,
                    _ => ColourSpace::Other,
                };
                paint.colour = (paint.space == ColourSpace::Plain).then_some(Rgb::BLACK);
            }
            (b"sc" | b"scn" | b"SC" | b"SCN", ..) => {
                paint.colour = match paint.space {
                    ColourSpace::Plain => rgb(numbers),
                    ColourSpace::Spot => numbers.iter().all(|&ink| ink == 0.0).then_some(Rgb::WHITE),
                    ColourSpace::Other => None,
                }
            }
            (b"w", &[width], _) => self.line_width = width,
            (b"d", _, Some(Object::Array(dashes))) => self.is_dashed = dashes.raw_iter().next().is_some(),
            (b"gs", _, Some(Object::Name(name))) => {
                resources.get_ext_g_state(name).into_iter().for_each(|own| self.set_all(&own))
            }
            _ => {}
        }
    }

    fn set_all(&mut self, settings: &Dict) {
        self.fill.alpha = settings.get("ca").unwrap_or(self.fill.alpha);
        self.stroke.alpha = settings.get("CA").unwrap_or(self.stroke.alpha);
        self.line_width = settings.get("LW").unwrap_or(self.line_width);
        if let Some(mode) = settings.get::<Name>("BM").or_else(|| settings.get::<Array>("BM")?.iter().next()) {
            self.has_blend_mode = !matches!(mode.as_str(), "Normal" | "Compatible");
        }
        if settings.contains_key("SMask") {
            self.has_soft_mask = settings.get::<Dict>("SMask").is_some();
        }
    }
}

pub fn rgb(components: &[f32]) -> Option<Rgb> {
    let channels = match *components {
        [grey] => [grey; 3],
        [red, green, blue] => [red, green, blue],
        [cyan, magenta, yellow, black] => [cyan, magenta, yellow].map(|ink| (1.0 - ink) * (1.0 - black)),
        _ => return None,
    };
    Some(Rgb(channels.map(|channel| (channel * 255.0).round() as u8)))
}
