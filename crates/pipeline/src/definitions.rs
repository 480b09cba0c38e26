//! The names that a contract gives to dates and sums, such as "the Closing Date", and where it defines them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::calendar::{WrittenDate, beside, dates, pattern};

/// The last words of such names.
pub const KINDS: &str = "Date|Time|Term|Period|Price|Amount|Fee|Rate";
/// After a name, it leads to what the name stands for.
pub const IS: &str = r"(\s+of\s+this(\s+[a-z]+){1,3})?(\s*:|\s+(shall\s+(be|mean)|is|means)\b)";

static TERM: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(r"\b(?i:the\s+)?(?<term>([A-Z][A-Za-z]+\s+){{1,3}}({KINDS}|{}))\b", KINDS.to_uppercase());
    Regex::new(&name).expect("it is valid")
});
/// What may stand between a date and the name that follows it, and between a name and its date.
static BEFORE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s,]*\([a-z\s,]*$"));
static AFTER_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s:)]*((shall\s+)?(means?|be|is)\b[\s:]*)?(the\s+)?$"));
static DATELINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(\b(dated|made|executed|entered\s+into|as\s+of|date:)|(签订|签署)(日期|时间))(\b(on|as|of|this|the)\b|[,:：\s])*$",
    )
});

pub fn terms(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    TERM.captures_iter(text).filter_map(|found| found.name("term"))
}

/// Each place that has it between quotation marks, or says what it is.
fn definitions(document: &str, term: &str) -> Vec<Range<usize>> {
    let name = term.split_whitespace().collect::<Vec<_>>().join(r"\s+");
    let defining = Regex::new(&format!(r#"(?i)["“'‘]\s*{name}[\s.,]*["”'’]|\b{name}{IS}"#));
    // A term has only letters, but may be too long for a pattern.
    defining.iter().flat_map(|defining| defining.find_iter(document)).map(|found| found.range()).collect()
}

/// The first in quotation marks, if there is one: "the Fee is" may go on with "due".
pub fn surest_definition(document: &str, term: &str) -> Option<Range<usize>> {
    definitions(document, term).into_iter().min_by_key(|place| document[place.start..].starts_with(char::is_alphabetic))
}

/// None unless all definitions give the same date.
pub fn defined_date(document: &str, term: &str) -> Option<WrittenDate> {
    let mut found = definitions(document, term).into_iter().map(|name| {
        let [before, after] = beside(document, &name);
        let earlier = dates(before).last().filter(|date| BEFORE_NAME.is_match(&before[date.bytes.end..]));
        let later = dates(after).next().filter(|date| AFTER_NAME.is_match(&after[..date.bytes.start]));
        let (date, at) = earlier.map(|date| (date, name.start - before.len())).or(later.map(|date| (date, name.end)))?;
        Some(WrittenDate { bytes: at + date.bytes.start..at + date.bytes.end, ..date })
    });
    found.next()?.filter(|first| found.all(|other| other.is_some_and(|other| other.numbers == first.numbers)))
}

/// The date that a document bears. Only its first can be that, as a later one may be of another agreement.
pub fn own_date(document: &str) -> Option<WrittenDate> {
    dates(document).next().filter(|date| DATELINE.is_match(beside(document, &date.bytes)[0]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_defined_only_by_standing_beside_its_name() {
        let date_in = |text: &'static str| defined_date(text, "Closing Date").map(|date| &text[date.bytes]);
        for text in [
            "It closes on 4 March 2031 (the \"Closing Date\").",
            "签于 4 March 2031, (hereinafter called the “Closing\nDate”)",
            "'Closing Date' shall mean 4 March 2031.",
            "The Closing Date of this sale shall be: 4 March 2031.",
            "Signed 1 March 2031\nCLOSING DATE: 4 March 2031",
        ] {
            assert_eq!(date_in(text), Some("4 March 2031"), "{text}");
        }
        for text in [
            "It closes on 4 March 2031, or on delivery (the \"Closing Date\").",
            "\"Closing Date\" means the tenth day after 4 March 2031.",
            "The first sale closed on 4 March 2031 (the \"Closing Date\"). The Closing Date of this one is its signing.",
            "The Closing Date may fall on 4 March 2031.",
            "Closing Date: 4 March 2031. Annex. Closing Date: 5 March 2031.",
        ] {
            assert_eq!(date_in(text), None, "{text}");
        }
    }

    #[test]
    fn a_document_bears_no_date_that_it_only_speaks_of() {
        assert!(own_date("LEASE, dated as of the 4th day of March, 2031").is_some());
        assert!(own_date("租赁合同 签订日期：2031年3月4日").is_some());
        assert!(own_date("The fair opens on 1 May 2031. A licence dated 4 March 2031 allows it.").is_none());
    }
}
