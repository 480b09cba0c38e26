//! Counts the day that something ends, where a quote gives only its start and its length. Left to itself, a model gives
//! the start.

use std::ops::Range;
use std::sync::LazyLock;

use chrono::NaiveDate;
use ear_core::{Document, Span};
use ear_retrieval::telling_terms;
use regex::Regex;

use crate::calendar::{Period, WrittenDate, beside, dates, pattern, periods, spelt};
use crate::definitions::{defined_date, own_date, terms};
use crate::figures::in_digits;

static ASKS_FOR_END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "\\b(when|(what|which) (date|day)) (does|do|did|will|shall)\\b.* (expire|end|terminate|lapse)\\b\
        |\\b(expiry|expiration|end|termination) date\\b|\\bdate of (expiry|expiration|termination)\\b\
        |(何时|时候|哪一?天)(到期|届满|终止|结束)|(到期|届满|终止|结束)(日|时间)",
    )
});
/// Those of a question that are not its subject.
const END_WORDS: &str =
    "it's will shall date day end expire expiry expiration terminate termination 到期 届满 终止 结束";
const WHOLE_WORDS: &str = "agreement contract initial term 合同 协议 期限";
static LASTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(term|period|duration|continu\w+|remains?|valid|force|runs?|lasts?|expires?|ends?|terminates?)\b|期|有效",
    )
});
/// The first period of a sentence is not its length after such a word, or before such a one.
static BEFORE_OTHER: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"renew\w*|additional|successive|further|thereafter|within|least|notice|(?-i:may)|can|up\s+to";
    // As in "the day before the second anniversary".
    let offset = r"(prior\s+to|before|preceding|following|after|which)\s+the\s+$";
    pattern(&format!(r"\b({words})\b|\b{offset}|续|延|提前|满"))
});
static AFTER_OTHER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\W\s]*(s\s+)?(notice|written|prior|before|advance|(and|or|plus)\s+[0-9(]|[0-9]|[内前半零又])")
});
/// The end then depends on more than the count.
static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(later|earlier|sooner|longer|shorter)\s+of\b|\bto\s+occur\b|whichever|^\W*(if|in\s+the\s+event|如|若)|为准",
    )
});
/// Right after a period: what it is counted from follows.
static COUNTED_FROM: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"(\s+(period|term))?(\s*\([^)]*\))?,?\s*";
    pattern(&format!(r"^{name}(from|after|following|of|(commenc|beginn|start)ing|effective|[，,]?\s*[自从]){FILLING}"))
});
static BEGINS: LazyLock<Regex> = LazyLock::new(|| {
    let verbs =
        r"commenc(es?|ed|ing)|begin(s|ning)?|start(s|ed|ing|\s+on)|(be|is|becomes?)\s+effective|takes?\s+effect";
    pattern(&format!(r"(\b({verbs}|from)\b|[自从]){FILLING}"))
});
const FILLING: &str = r"(\b(on|upon|as|of|from|(?-i:effective)|the|this)\b|\s)*";
static OWN_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let above = r"(1st\s+)?((written|set\s+(forth|out)|stated)\s+)?above";
    pattern(&format!(
        r"^(date\s+(hereof|{above}|of\s+(this|the)\s+(agreement|contract|lease|document)\b)|本?(合同|协议)?签[订署]之?日)"
    ))
});

pub fn asks_for_end(question: &str) -> bool {
    ASKS_FOR_END.is_match(question)
}

#[derive(Clone, Debug)]
pub struct Expiry {
    pub start: NaiveDate,
    pub period: Period,
    pub end: NaiveDate,
    /// Where the start is written, which may be far from any quote.
    pub place_of_start: Span,
    /// The position of the quote that gives the period.
    pub quote: usize,
}

impl Expiry {
    /// None unless the `question` asks for an end, and the `quotes` lead to one and have no date after its start.
    pub fn asked(question: &str, documents: &[Document], quotes: &[Span]) -> Option<Self> {
        if !asks_for_end(question) {
            return None;
        }
        let of_quote = |(quote, &span): (usize, &Span)| {
            let (period, start) = length_in(documents[span.document].text, span.start..span.end)?;
            let (day, place_of_start) = (start.day?, Span::new(span.document, start.bytes));
            Some(Self { start: day, period, end: period.after(day)?, place_of_start, quote })
        };
        let mut all = quotes.iter().enumerate().filter_map(of_quote);
        let first = all.next().filter(|first| all.all(|other| other.end == first.end))?;
        let texts: Vec<&str> = quotes.iter().map(|quote| quote.text(documents)).collect();
        let mut written = texts.iter().flat_map(|text| dates(text));
        let is_unwritten = written.all(|date| date.day.is_some_and(|day| day <= first.start));
        (is_unwritten && first.is_on_subject(question, &texts, quotes)).then_some(first)
    }

    /// A quote may be a close match on something else, as the contract's term is for its warranty's.
    fn is_on_subject(&self, question: &str, texts: &[&str], quotes: &[Span]) -> bool {
        let subject = &telling_terms([question]) - &telling_terms([END_WORDS]);
        let part = &subject - &telling_terms([WHOLE_WORDS]);
        let names = |words, text| !telling_terms([text]).is_disjoint(words);
        let (own, earlier) = (texts[self.quote], &texts[..self.quote]);
        let mut others = texts.iter().zip(quotes).filter(|(_, quote)| !quote.holds(self.place_of_start));
        (earlier.is_empty() || names(&subject, own))
            && (names(&part, own) || !others.any(|(text, _)| names(&part, *text)))
            && earlier.iter().all(|text| periods(&in_digits(text)).is_empty())
    }

    /// What a model counted in its head: a date of its `answer` that no quote has, but a quoted period leads to from a
    /// quoted date.
    pub fn implied(answer: &str, documents: &[Document], quotes: &[Span]) -> Option<Self> {
        let days_of = |&quote: &Span| dates(quote.text(documents)).filter_map(move |date| Some((date.day?, quote)));
        let quoted = || quotes.iter().flat_map(days_of);
        let end = dates(answer).filter_map(|date| date.day).find(|&day| quoted().all(|(own, _)| own != day))?;
        quotes.iter().enumerate().find_map(|(quote, span)| {
            let (_, period) = first_length(&in_digits(span.text(documents)))?;
            let (start, place_of_start) =
                quoted().find(|&(start, place)| place.document == span.document && period.after(start) == Some(end))?;
            Some(Self { start, period, end, place_of_start, quote })
        })
    }

    pub fn expression(&self, is_chinese: bool) -> String {
        format!("{} + {}", spelt(self.start, is_chinese), self.period.spelt(is_chinese))
    }

    /// Its position among the `quotes`.
    pub fn quote_of_start(&self, quotes: &[Span]) -> Option<usize> {
        quotes.iter().position(|quote| quote.holds(self.place_of_start))
    }

    pub fn is_in(&self, text: &str) -> bool {
        dates(text).any(|date| date.day == Some(self.end))
    }

    /// The sentence to end `reasoning` with, unless that has the day already.
    pub fn conclusion(&self, reasoning: &str, is_chinese: bool) -> Option<String> {
        let (stop, lead) = if is_chinese { ("。", "到期日：") } else { (".", " So it ends on ") };
        let stop = if reasoning.ends_with(['.', '。']) { "" } else { stop };
        let (expression, end) = (self.expression(is_chinese), spelt(self.end, is_chinese));
        (!self.is_in(reasoning)).then(|| format!("{stop}{lead}{expression} = {end}"))
    }
}

/// The first period of a sentence in digits, if that is how long something lasts.
fn first_length(text: &str) -> Option<(Range<usize>, Period)> {
    let (bytes, period) = periods(text).into_iter().next()?;
    let [before, after] = beside(text, &bytes);
    let is_other = BEFORE_OTHER.is_match(before) || AFTER_OTHER.is_match(after) || CONDITION.is_match(text);
    (!is_other && LASTS.is_match(text)).then_some((bytes, period))
}

/// How long the `quote` says that something lasts, and from when.
fn length_in(document: &str, quote: Range<usize>) -> Option<(Period, WrittenDate)> {
    let text = in_digits(&document[quote.clone()]);
    let (bytes, period) = first_length(&text)?;
    let (before, after) = (&text[..bytes.start], &text[bytes.end..]);
    let start = match COUNTED_FROM.find(after) {
        Some(from) => &after[from.end()..],
        None => &before[BEGINS.find_iter(before).last()?.end()..],
    };
    Some((period, date_at(start, document, quote)?))
}

/// The date that `text` opens with, written out or by a name. It is a part of the `quote`, with its numbers in digits.
fn date_at(text: &str, document: &str, quote: Range<usize>) -> Option<WrittenDate> {
    if let Some(date) = dates(text).next().filter(|date| date.bytes.start == 0) {
        return Some(WrittenDate { bytes: quote, ..date });
    }
    match terms(text).next().filter(|term| term.start() == 0) {
        Some(term) => defined_date(document, term.as_str()),
        None => own_date(document).filter(|_| OWN_DATE.is_match(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PREAMBLE: &str = "This lease is made on 4 March 2031, and starts on 1 May 2031 (the \"Start Date\"). ";

    /// The sum, and the words that hold its start.
    fn counted(quotes: &[&str]) -> Option<(String, String)> {
        let text = PREAMBLE.to_owned() + &quotes.concat();
        let place = |quote: &&str| text.rfind(quote).map(|at| Span::new(0, at..at + quote.len()));
        let documents = [Document { title: None, text: &text }];
        let expiry =
            Expiry::asked("When does the lease end?", &documents, &Vec::from_iter(quotes.iter().filter_map(place)))?;
        Some((format!("{} = {}", expiry.expression(false), expiry.end), expiry.place_of_start.text(&documents).into()))
    }

    #[test]
    fn a_start_is_written_or_named_or_the_documents_own_date() {
        for (quote, sum, start) in [
            (
                "It runs for eighteen (18) months from the Start Date.",
                "1 May 2031 + 18 months = 2032-11-01",
                "1 May 2031",
            ),
            ("IT BEGINS ON THE START DATE AND LASTS 2 YEARS.", "1 May 2031 + 2 years = 2033-05-01", "1 May 2031"),
            (
                "It ends on the third anniversary of the date hereof.",
                "4 March 2031 + 3 years = 2034-03-04",
                "4 March 2031",
            ),
            ("It has a 90-day term, starting on 2031-12-01.", "1 December 2031 + 90 days = 2032-02-29", "It has a 90"),
            ("It is valid from 31 May 2031 for nine months.", "31 May 2031 + 9 months = 2032-02-29", "It is valid"),
            ("租期自二〇三一年六月一日起两年。", "1 June 2031 + 2 years = 2033-06-01", "租期"),
            ("有效期为３个月，自本合同签订之日起计算。", "4 March 2031 + 3 months = 2031-06-04", "4 March 2031"),
        ] {
            let (found, place) = counted(&[quote]).expect(quote);
            assert!(found == sum && place.starts_with(start), "{quote}: {found}, in {place}");
        }
    }

    #[test]
    fn nothing_is_counted_from_another_period_or_an_unknown_start() {
        for quote in [
            "It runs for two years.",
            "It ends on the day before the second anniversary of the Start Date.",
            "It ends with the month in which the second anniversary of the Start Date falls.",
            "It begins on the Start Date, and ends two years after the Opening Date.",
            "It begins on the Start Date, and ends two years after the shop opens.",
            "It runs for a term of 2 years from 04/05/2031.",
            "It begins on the Start Date, and ends on thirty days' notice.",
            "It begins on the Start Date, and renews for a term of one year.",
            "It begins on the Start Date, and lasts two years and six months.",
            "It begins on the Start Date, and lasts ten working days.",
            "It ends on the later of delivery and two years from the Start Date.",
            "If the shop opens, it runs for two years from the Start Date.",
            "Either party may terminate it after two years from the Start Date.",
            "The deposit is due 30 days after the Start Date.",
            "It runs for one year from the Start Date, until 30 April 2032.",
            "租期自2031年6月1日起一年半。",
            "期限自2031年6月1日起，可续租一年。",
        ] {
            assert_eq!(counted(&[quote]), None, "{quote}");
        }
    }

    #[test]
    fn a_quote_counts_only_if_no_other_is_nearer_to_the_subject() {
        let [lease, permit] = ["lease", "permit"].map(|own| format!("The {own} ends two years from the Start Date."));
        assert!(counted(&["Keys are lent.", &lease]).is_some());
        assert!(counted(&[&permit, "Keys are lent."]).is_some());
        assert_eq!(counted(&["Keys are lent.", &permit]), None);
        assert_eq!(counted(&[&permit, "The lease ends on a sale."]), None);
        assert_eq!(counted(&["It lasts a full 3 years.", &lease]), None);
    }

    #[test]
    fn a_count_that_the_model_made_is_found_only_if_it_is_exact_and_of_a_length() {
        let texts = ["It is dated 4 March 2031.", "Its term is one year.", "It ends on 10 days' notice."];
        let text = texts.concat();
        let quotes = texts.map(|own| text.find(own).map(|at| Span::new(0, at..at + own.len())).unwrap());
        let sum = |answer| {
            Some(Expiry::implied(answer, &[Document { title: None, text: &text }], &quotes)?.expression(false))
        };
        assert_eq!(sum("A year after 4 March 2031, on 2032-03-04").unwrap(), "4 March 2031 + 1 year");
        assert_eq!(["5 March 2032", "4 March 2031", "14 March 2031", "March 2032"].map(sum), [const { None }; 4]);
    }

    #[test]
    fn quotes_that_disagree_give_no_count() {
        let first = "It runs for a period of two years from the Start Date.";
        assert!(counted(&[first, "It lasts 24 months from 1 May 2031."]).is_some());
        for other in ["It lasts 3 years from the Start Date.", "It is extended to 9 June 2035."] {
            assert_eq!(counted(&[first, other]), None, "{other}");
        }
    }
}
