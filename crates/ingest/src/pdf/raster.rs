//! A page as pixels.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hayro::hayro_interpret::InterpreterSettings;
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::{PixmapSettings, RenderCache, RenderSettings};
use hayro_syntax::page::Page;
use image::{DynamicImage, GrayImage, RgbImage, RgbaImage};

use crate::picture::LONGEST_SCAN_SIDE;
use crate::{Error, Options};

/// Pixels to a point: the 300 dots an inch that OCR reads best.
const SCAN_SCALE: f32 = 300.0 / 72.0;

/// Page `number`, from 1, with `side` pixels on its longer side. None if there is no such page.
pub fn render(bytes: &[u8], number: usize, side: u32, options: &Options) -> Result<Option<RgbImage>, Error> {
    let pdf = super::open(bytes, options.password.as_deref())?;
    let draw = |page: &Page| {
        let (width, height) = page.render_dimensions();
        pixels(page, side as f32 / width.max(height)).into_rgb8()
    };
    Ok(number.checked_sub(1).and_then(|at| pdf.pages().get(at)).map(draw))
}

pub fn scan_scale((width, height): (f32, f32)) -> f32 {
    SCAN_SCALE.min(LONGEST_SCAN_SIDE as f32 / width.max(height))
}

/// A page that cannot be drawn comes out blank, and is told of as one without text.
pub fn grey(page: &Page, scale: f32) -> GrayImage {
    let drawn = catch_unwind(AssertUnwindSafe(|| pixels(page, scale).into_luma8()));
    drawn.unwrap_or_else(|_| GrayImage::from_pixel(16, 16, [255].into()))
}

fn pixels(page: &Page, scale: f32) -> DynamicImage {
    let settings = PixmapSettings { x_scale: scale, y_scale: scale, bg_color: WHITE };
    let drawn = hayro::render(
        page,
        &RenderCache::new(),
        &InterpreterSettings::default(),
        &RenderSettings::default(),
        &settings,
    );
    let picture = RgbaImage::from_raw(drawn.width().into(), drawn.height().into(), drawn.data_as_u8_slice().to_vec());
    picture.filter(|picture| !picture.is_empty()).unwrap_or_else(|| RgbaImage::from_pixel(1, 1, [255; 4].into())).into()
}
