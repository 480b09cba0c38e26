//! A scan's straight lines. Tesseract takes a table with rules for a picture, and reads a struck word as any other.

use image::GrayImage;

use crate::page::Rect;

/// A darker pixel is ink.
const PAPER: u8 = 170;
/// As shares of the picture's longer side: longer than any letter's stroke, and thinner than a band of colour.
const SHORTEST_RULE: f32 = 0.025;
const THICKEST_RULE: f32 = 0.0025;

/// Erases the rules, but not where a letter crosses them. Returns them, a line of pixels at a time.
pub fn erase_rules(picture: &mut GrayImage) -> Vec<Rect> {
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let [shortest, thickest] =
        [SHORTEST_RULE, THICKEST_RULE].map(|share| (share * width.max(height) as f32).ceil() as usize);
    let (pixels, mut rules): (&mut [u8], _) = (picture, Vec::new());
    // Along rows, and then along columns.
    for (lines, length, across, along) in [(height, width, width, 1), (width, height, 1, width)] {
        let is_ink: Vec<bool> = pixels.iter().map(|&grey| grey < PAPER).collect();
        for line in 0..lines {
            let is_inked = |line: usize, at: usize| is_ink[line * across + at * along];
            let mut start = 0;
            for end in (0..=length).filter(|&at| at == length || !is_inked(line, at)) {
                let run = std::mem::replace(&mut start, end + 1)..end;
                if run.len() < shortest {
                    continue;
                }
                let is_thin = |&at: &usize| {
                    let before = (0..line).rev().take(thickest).take_while(|&other| is_inked(other, at));
                    before.count() + (line..lines).take(thickest + 1).take_while(|&other| is_inked(other, at)).count()
                        <= thickest
                };
                let thin: Vec<usize> = run.clone().filter(is_thin).collect();
                if thin.len() * 3 > run.len() {
                    // With the blur on both sides.
                    for other in line.saturating_sub(3)..lines.min(line + 4) {
                        let is_blur = |&&at: &&usize| other.abs_diff(line) < 2 || !is_inked(other, at);
                        thin.iter().filter(is_blur).for_each(|at| pixels[other * across + at * along] = u8::MAX);
                    }
                    let ends = [(run.start, line), (run.end, line + 1)].map(|(at, line)| (at as f32, line as f32));
                    rules.push(Rect::around(ends.map(|(at, line)| if along == 1 { (at, line) } else { (line, at) })));
                }
            }
        }
    }
    rules
}

/// In pixels.
pub fn ink_in(picture: &GrayImage, area: Rect) -> f32 {
    let (columns, rows) = (area.left as u32..area.right as u32, area.top as u32..area.bottom as u32);
    let pixels = rows.flat_map(|y| columns.clone().filter_map(move |x| picture.get_pixel_checked(x, y)));
    pixels.filter(|pixel| pixel[0] < PAPER).count() as f32
}

/// Whether `rule` runs along all of `word`, with its letters on both sides.
pub fn is_through(picture: &GrayImage, rule: Rect, word: Rect) -> bool {
    let middle = word.grown(-0.1 * word.width(), -0.25 * word.height());
    let is_along =
        rule.left <= middle.left && middle.right <= rule.right && (middle.top..middle.bottom).contains(&rule.top);
    is_along && (0.25..0.8).contains(&(ink_in(picture, Rect { bottom: rule.top, ..word }) / ink_in(picture, word)))
}
