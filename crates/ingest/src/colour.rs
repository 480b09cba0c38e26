//! Colours, as far as they decide whether text can be seen.

/// In each channel, out of 255: text that is no further from its ground cannot be read.
const LEAST_CONTRAST: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rgb(pub [u8; 3]);

impl Rgb {
    pub const BLACK: Self = Self([0; 3]);
    pub const WHITE: Self = Self([255; 3]);

    /// Of six digits, with a `#` or two of alpha before them or not.
    pub fn of_hex(text: &str) -> Option<Self> {
        let digits = Some(text.trim_start_matches('#')).filter(|digits| matches!(digits.len(), 6 | 8))?;
        let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
        Some(Self([red, green, blue]))
    }

    pub fn is_lost_on(self, ground: Self) -> bool {
        self.contrast(ground) <= LEAST_CONTRAST
    }

    pub fn contrast(self, other: Self) -> u8 {
        (0..3).map(|channel| self.0[channel].abs_diff(other.0[channel])).max().unwrap_or(0)
    }
}
