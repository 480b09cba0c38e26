//! Images as documents, and any page as a picture.

use std::io::Cursor;

use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage};

use crate::context::ParseContext;
use crate::ocr::Scanner;
use crate::page::{self, PageText};
use crate::{Error, ErrorKind, Extracted, Format, Options, pdf};

/// Pixels on the longer side: of a page that is shown; of what OCR is given at most; and below which it is doubled.
const SHOWN_SIDE: u32 = 2000;
pub const LONGEST_SCAN_SIDE: u32 = 5000;
const SMALL_SIDE: u32 = 1500;
/// An image is taken for a page of this many points on its longer side.
const PAGE_SIDE: f32 = 842.0;

pub fn read(bytes: &[u8], context: &mut ParseContext) -> Result<Extracted, Error> {
    let directories = tiff_directories(bytes, context.options.limits.ocr_pages + 1);
    let (mut scanner, mut pages, mut blank) =
        (Scanner::new(directories.len().max(1), context)?, Vec::new(), Vec::new());
    for number in 1..=directories.len().max(1) {
        let mut scale = 1.0;
        let draw = || {
            let picture = DynamicImage::from(decode(bytes, directories.get(number - 1))?).grayscale();
            let side = picture.width().max(picture.height());
            let wanted = if side < SMALL_SIDE { 2 * side } else { side.min(LONGEST_SCAN_SIDE) };
            scale = PAGE_SIDE / wanted as f32;
            Ok(if wanted == side { picture } else { picture.resize(wanted, wanted, FilterType::CatmullRom) }
                .into_luma8())
        };
        let Some(scan) = scanner.scan(draw, context)? else {
            let cause = scanner.unavailable.unwrap_or_default();
            return Err(ErrorKind::Unsupported.because(format!("the file is an image, and {cause}")));
        };
        scanner.accept(number, &scan);
        blank.extend(scan.is_empty().then_some(number));
        let (spans, height) = scan.spans(scale);
        pages.push(PageText::of_layers(vec![spans], height));
    }
    scanner.report(context);
    if !blank.is_empty() {
        context.warn(format!("OCR found no text on {}.", crate::pages::listed(&blank)));
    }
    Ok(page::assemble(pages, context))
}

/// Page `number`, from 1, as PNG.
pub fn render(bytes: &[u8], number: usize, options: &Options) -> Result<Vec<u8>, Error> {
    let missing = || ErrorKind::Unsupported.because(format!("the file has no page {number}"));
    let picture = DynamicImage::from(if Format::of(bytes)? == Format::Pdf {
        pdf::render(bytes, number, SHOWN_SIDE, options)?.ok_or_else(missing)?
    } else {
        let directories = tiff_directories(bytes, number);
        (1..=directories.len().max(1)).contains(&number).then_some(()).ok_or_else(missing)?;
        decode(bytes, directories.last())?
    });
    let is_large = picture.width().max(picture.height()) > SHOWN_SIDE;
    let picture = if is_large { picture.resize(SHOWN_SIDE, SHOWN_SIDE, FilterType::Triangle) } else { picture };
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png).map_err(unreadable)?;
    Ok(png.into_inner())
}

/// Upright, and on white. The decoder reads only a TIFF's first page, so `directory` is made the first.
fn decode(bytes: &[u8], directory: Option<&[u8; 4]>) -> Result<RgbImage, Error> {
    let patched = directory.map(|offset| [&bytes[..4], offset, &bytes[8..]].concat());
    let reader = ImageReader::new(Cursor::new(patched.as_deref().unwrap_or(bytes))).with_guessed_format();
    let mut decoder = reader.map_err(ImageError::from).and_then(ImageReader::into_decoder).map_err(unreadable)?;
    let orientation = decoder.orientation().map_err(unreadable)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    picture.apply_orientation(orientation);
    if picture.color().has_alpha() {
        let mut paper = image::RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
        image::imageops::overlay(&mut paper, &picture.into_rgba8(), 0, 0);
        picture = paper.into();
    }
    Ok(picture.into_rgb8())
}

/// The offsets of a TIFF's pages, as the file spells them. None for another image.
fn tiff_directories(bytes: &[u8], most: usize) -> Vec<[u8; 4]> {
    let number = |digits: &[u8]| {
        let add = |number: usize, &digit: &u8| number << 8 | usize::from(digit);
        if bytes.starts_with(b"II") { digits.iter().rfold(0, add) } else { digits.iter().fold(0, add) }
    };
    let offset_at = |at: usize| bytes.get(at..)?.first_chunk::<4>().copied().filter(|offset| *offset != [0; 4]);
    let next = |offset: &[u8; 4]| {
        let at = number(offset);
        offset_at(at + 2 + 12 * number(bytes.get(at..at + 2)?))
    };
    let first = offset_at(4).filter(|_| infer::image::is_tiff(bytes));
    std::iter::successors(first, next).take(most).collect()
}

fn unreadable(error: ImageError) -> Error {
    let kind = match error {
        ImageError::Limits(_) => ErrorKind::TooLarge,
        ImageError::Unsupported(_) => ErrorKind::Unsupported,
        _ => ErrorKind::Damaged,
    };
    kind.because(format!("the image cannot be read: {error}"))
}
