//! The numbers in a text, with what they are counted in.

use std::ops::Range;
use std::sync::LazyLock;

use ear_core::plain_form;
use regex::{Captures, Regex};
use rust_decimal::Decimal;

/// Digits, and then perhaps a scale.
const FIGURE: &str = r"(?i)((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?)(?: ?([%％千万亿]|(?:percent|thousand|million|billion|trillion|k|mn|bn)\b))?";
static FIGURES: LazyLock<Regex> = LazyLock::new(|| Regex::new(FIGURE).expect("it is valid"));
static CHINESE_NUMERALS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[零〇一二两三四五六七八九十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟]+").expect("it is valid"));

/// Whole numbers up to this may be counts, months or the numbers of a list, which no source spells out.
const SMALL: u8 = 12;
pub const PERCENT: Decimal = Decimal::from_parts(1, 0, 0, false, 2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Figure {
    /// As it is written, and without a sign, since reports write losses in brackets and answers in words.
    pub digits: Decimal,
    /// A million for "3 million", a hundredth for "3%", and else 1.
    pub scale: Decimal,
}

impl Figure {
    pub fn amount(self) -> Option<Decimal> {
        self.digits.checked_mul(self.scale)
    }

    pub fn is_small(self) -> bool {
        self.scale == Decimal::ONE && self.digits.is_integer() && self.digits <= SMALL.into()
    }

    pub fn may_be_year(self) -> bool {
        self.scale == Decimal::ONE && self.digits.is_integer() && (1900.into()..2100.into()).contains(&self.digits)
    }

    /// Whether this says the same as `source`, as far as its own decimals go.
    pub fn restates(self, source: Self) -> bool {
        let is_near = |digits: Option<Decimal>| {
            let half_a_step = Decimal::new(5, (self.digits.scale() + 1).min(Decimal::MAX_SCALE));
            digits.is_some_and(|digits| (digits - self.digits).abs() <= half_a_step)
        };
        let (is_plain, is_source_plain) = (self.scale == Decimal::ONE, source.scale == Decimal::ONE);
        // A table gives its scale once, above its figures.
        let implied = [1_000, 10_000, 1_000_000].map(|scale| source.digits.checked_mul(scale.into()));
        let implied = implied.into_iter().filter(|_| is_source_plain && self.scale > Decimal::ONE);
        ((is_plain || is_source_plain) && is_near(Some(source.digits)))
            || implied
                .chain([source.amount()])
                .any(|amount| is_near(amount.and_then(|all| all.checked_div(self.scale))))
    }
}

/// Those that are written in ASCII digits, each with its bytes.
pub fn figures(text: &str) -> impl Iterator<Item = (Range<usize>, Figure)> {
    FIGURES.captures_iter(text).filter_map(|found| {
        let scale = match found.get(2).map(|scale| scale.as_str().to_lowercase()).as_deref() {
            None => Decimal::ONE,
            Some("thousand" | "k" | "千") => 1_000.into(),
            Some("万") => 10_000.into(),
            Some("million" | "mn") => 1_000_000.into(),
            Some("亿") => 100_000_000.into(),
            Some("billion" | "bn") => 1_000_000_000.into(),
            Some("trillion") => 1_000_000_000_000_i64.into(),
            Some(_) => PERCENT,
        };
        Some((found.get(0)?.range(), Figure { digits: found[1].replace(',', "").parse().ok()?, scale }))
    })
}

pub fn holds_figure(source: &str, figure: Figure) -> bool {
    all_figures(source).into_iter().any(|own| figure.restates(own))
}

/// Also those in full-width digits, and in English or Chinese words.
pub fn all_figures(text: &str) -> Vec<Figure> {
    let text = with_plain_digits(text);
    // Or the scale of "20 million" would be read as a number of its own, and 20 as having none.
    let words = in_digits(&FIGURES.replace_all(&text, ";"));
    figures(&text).chain(figures(&words)).map(|(_, figure)| figure).collect()
}

/// With every number in ASCII digits.
pub fn in_digits(text: &str) -> String {
    let number = |numerals: &Captures| {
        let number = chinese_number::from_chinese_to_u64_ten_thousand(&numerals[0]);
        let number = number.or_else(|_| chinese_number::from_chinese_to_u64_naive(numerals[0].replace('〇', "零")));
        number.map_or_else(|_| String::new(), |number| format!(" {number} "))
    };
    let english = text2num::replace_numbers_in_text(&with_plain_digits(text), &text2num::Language::english(), 0.0);
    CHINESE_NUMERALS.replace_all(&english, number).into_owned()
}

fn with_plain_digits(text: &str) -> String {
    text.chars().map(|c| if c.is_numeric() || c == '．' { plain_form(c) } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_the_same_in_any_spelling_and_no_other_is() {
        for (stated, source, is_same) in [
            ("1800", "1,800 euros", true),
            ("1,800", "一千八百元", true),
            ("500000", "５０万元", true),
            ("2013", "二〇一三年", true),
            ("45", "forty-five days", true),
            ("$8.74 billion", "| Net | 8,738 |", true),
            ("20,000", "20k tokens", true),
            ("$2.0bn", "2,018 mn", true),
            ("20,000", "20 km", false),
            ("25.1%", "25.13", true),
            ("28%", "0.28", true),
            ("5.8%", "(5.8)", true),
            ("900", "1,800", false),
            ("800", "1,800", false),
            ("1,800", "18,000", false),
            ("20 billion", "20 million", false),
            ("20亿", "20万元", false),
            ("25.3%", "25.13", false),
            ("2018", "2019", false),
        ] {
            let (_, figure) = figures(stated).next().unwrap();
            assert_eq!(all_figures(source).into_iter().any(|own| figure.restates(own)), is_same, "{stated}, {source}");
        }
    }
}
