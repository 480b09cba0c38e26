//! The dates and the periods in a text.

use std::ops::Range;
use std::sync::LazyLock;

use chrono::{Days, Months, NaiveDate};
use regex::{Captures, Regex};

pub const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// A raised ending often comes out of a file with blanks in it.
const ORDINAL: &str = r"\s?(s\s?t|n\s?d|r\s?d|t\s?h)";
/// How many bytes beside a date or a period can say what it is.
const NEAR: usize = 80;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (day, month) = (format!("[0-9]{{1,2}}({ORDINAL})?"), MONTHS.join("|"));
    let spelt =
        format!(r"\b({day}\s+(day\s+)?(of\s+)?)?(?<month>{month})[a-z]*[.,]?\s+({day}(\s*,\s*|\s+))?[0-9]{{4}}");
    pattern(&format!(r"{spelt}|[0-9]{{1,4}}\s*[-/.年]\s*[0-9]{{1,2}}\s*[-/.月]\s*[0-9]{{1,4}}(\s*日)?"))
});
/// Working days are none, as no calendar tells them.
static PERIOD: LazyLock<Regex> = LazyLock::new(|| {
    let count = r"(?<count>[0-9]+([.,/][0-9]+)*)(?<ordinal>st|nd|rd|th)?\)?(\s*\((?<again>[0-9a-z]{1,6})\))?";
    let unit = r"(year|month|week|day)s?\b|anniversary|周?年|个月|[天日]";
    pattern(&format!(r"{count}[\s-]*((calendar|consecutive|full)\s+)?(?<unit>{unit})"))
});

/// In any letter case, and across lines.
pub fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?is){text}")).expect("it is valid")
}

/// The text just before `bytes`, and just after.
pub fn beside<'a>(text: &'a str, &Range { start, end }: &Range<usize>) -> [&'a str; 2] {
    [
        &text[text.ceil_char_boundary(start.saturating_sub(NEAR))..start],
        &text[end..text.floor_char_boundary(end + NEAR)],
    ]
}

#[derive(Clone, Debug)]
pub struct WrittenDate {
    pub bytes: Range<usize>,
    /// Its day, month and year, sorted, as writers order them in many ways.
    pub numbers: Vec<u32>,
    /// None if it lacks its day or its century, or can be read in two ways.
    pub day: Option<NaiveDate>,
}

pub fn dates(text: &str) -> impl Iterator<Item = WrittenDate> {
    DATE.captures_iter(text).map(|found| {
        let is_named = |name: &str| found.name("month").is_some_and(|own| own.as_str().eq_ignore_ascii_case(name));
        let month = (1..).zip(MONTHS).find_map(|(number, name)| is_named(name).then_some(number));
        let digits: Vec<u32> = found[0].split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect();
        let on = |year: u32, month, day| NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| year > 999);
        let day = match (month, &digits[..]) {
            (Some(month), &[day, year]) | (None, &[year @ 1000..=9999, month, day]) => on(year, month, day),
            (None, &[a, b, year]) if a == b => on(year, a, b),
            (None, &[a, b, year]) => on(year, a, b).xor(on(year, b, a)),
            _ => None,
        };
        let mut numbers: Vec<u32> = digits.into_iter().chain(month).collect();
        numbers.sort_unstable();
        WrittenDate { bytes: found.get_match().range(), numbers, day }
    })
}

pub fn spelt(day: NaiveDate, is_chinese: bool) -> String {
    day.format(if is_chinese { "%Y年%-m月%-d日" } else { "%-d %B %Y" }).to_string()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Months(u32),
    Days(u32),
}

impl Period {
    /// It does not count `start`. A month that lacks the day ends on its last.
    pub fn after(self, start: NaiveDate) -> Option<NaiveDate> {
        match self {
            Self::Months(months) => start.checked_add_months(Months::new(months)),
            Self::Days(days) => start.checked_add_days(Days::new(days.into())),
        }
    }

    pub fn spelt(self, is_chinese: bool) -> String {
        let (count, english, chinese) = match self {
            Self::Months(months) if months % 12 == 0 => (months / 12, "year", "年"),
            Self::Months(months) => (months, "month", "个月"),
            Self::Days(days) => (days, "day", "天"),
        };
        match count {
            _ if is_chinese => format!("{count}{chinese}"),
            1 => format!("1 {english}"),
            _ => format!("{count} {english}s"),
        }
    }

    fn of(found: &Captures) -> Option<Self> {
        let (count, unit) = (found["count"].parse::<u32>().ok()?, found["unit"].to_lowercase());
        let again = found.name("again").and_then(|again| again.as_str().parse::<u32>().ok());
        let is_ordinal = found.name("ordinal").is_some();
        if !(1..1000).contains(&count)
            || again.is_some_and(|again| again != count)
            || is_ordinal != (unit == "anniversary")
        {
            return None;
        }
        Some(match unit.trim_end_matches('s') {
            "day" | "天" | "日" => Self::Days(count),
            "week" => Self::Days(7 * count),
            "month" | "个月" => Self::Months(count),
            _ => Self::Months(12 * count),
        })
    }
}

/// Those whose count is in digits, each with its bytes.
pub fn periods(text: &str) -> Vec<(Range<usize>, Period)> {
    let all = PERIOD.captures_iter(text).filter_map(|found| Some((found.get_match().range(), Period::of(&found)?)));
    let dates: Vec<WrittenDate> = dates(text).collect();
    all.filter(|(bytes, _)| dates.iter().all(|date| !date.bytes.contains(&bytes.start))).collect()
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_date_is_read_as_the_day_that_it_spells_or_as_none(days in 700_000..770_000) {
            let day = NaiveDate::from_num_days_from_ce_opt(days).unwrap();
            let read = |form| Vec::from_iter(dates(&format!("It was {}, then.", day.format(form))).map(|date| date.day));
            for form in ["%-d %B %Y", "%b. %-d, %Y", "%B %d,%Y", "this %-dth day of %B, %Y", "%F", "%Y年%-m月%-d日"] {
                prop_assert_eq!(read(form), [Some(day)], "{}", form);
            }
            let is_clear = day.day() > 12 || day.day() == day.month();
            prop_assert_eq!([read("%d.%m.%Y"), read("%m/%d/%Y")], [[is_clear.then_some(day)]; 2]);
            prop_assert_eq!([read("%B %Y"), read("%d/%m/%y")], [[None], [None]]);
        }

        #[test]
        fn a_period_is_read_as_it_is_spelt(count in 1..1000_u32, is_in_days: bool, is_chinese: bool) {
            let period = if is_in_days { Period::Days(count) } else { Period::Months(count) };
            let text = period.spelt(is_chinese);
            prop_assert_eq!(periods(&text), [(0..text.len(), period)]);
        }
    }

    #[test]
    fn what_only_looks_like_a_period_is_none() {
        for text in ["10 business days", "2.5 years", "3 (4) years", "the 5th day", "2031年3月4日", "10个工作日"]
        {
            assert_eq!(periods(text), [], "{text}");
        }
    }
}
