//! Where a date is not written out, a model gives what stands near it, and passes its own check: the date that a period
//! is counted from, or the words beside a blank.

use std::sync::LazyLock;

use regex::Regex;

use crate::calendar::{MONTHS, WrittenDate, beside, dates, pattern};
use crate::definitions::IS;
use crate::expiry::asks_for_end;

const START_NAME: &str = r"(effective|commencement|start)\s+date";
const START_WORDS: &str = r"\b((commenc|begin|start)[a-z]*|began|from|after|following|anniversary)\b|[自从]";

/// Not "when", which any condition can answer.
static ASKS_FOR_DATE: LazyLock<Regex> = LazyLock::new(|| {
    let of = r" (of|when|on which)\b";
    let question = r"((on|by|at|from|until|in|as of) )?(what|which) (date|day|year)\b";
    let named = format!(r"what (is|was) the ([a-z]+ ){{0,2}}date({of}|\W*$)");
    let heading = format!(r"(the )?([a-z]+ )?date({of}[^?]*)?$");
    pattern(&format!(r"^\s*({question}|{named}|{heading})|哪一?[天年]|日期[是为]?(什么|多少)?[?？]?$"))
});
/// A date may also be told by an event, or said to be lacking.
static TELLS_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let words = "when|upon|on|at|once|after|before|until|immediately|never|indefinite(ly)?|perpetual|blank|no|not|none";
    let stems = "day|date|week|month|year|quarter|annivers|time|term|period|sign|clos|execut";
    pattern(&format!(r"\d|\b({})|{stems}|\b({words})\b|[年月日天时后前起节无未]", MONTHS.join("|")))
});
static START: LazyLock<Regex> = LazyLock::new(|| pattern(START_WORDS));
static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(expir|terminat|end(s|ed|ing)?\b|laps)|终止|届满|到期"));
/// What stands right before a start. The `dateline` may also tell when an end takes effect.
static BEFORE_START: LazyLock<Regex> = LazyLock::new(|| {
    let dateline = r"\b(dated|effect(ive)? from|effective|as of|entered into|date:)|(签订|签署|生效)日期";
    let filling = r"(\b(on|as of|of|this|the|date|the(\s+[a-z]+){1,2}\s+date)\b|[,:：为\s])*";
    pattern(&format!(r"((?<dateline>{dateline}|\b{START_NAME}{IS})|{START_WORDS}){filling}$"))
});
/// A name that follows a date.
static NAMED_START: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"^[\s,]*\([a-z\s,"“]*\b{START_NAME}\b"#)));

fn is_start(text: &str, date: &WrittenDate) -> bool {
    let [before, after] = beside(text, &date.bytes);
    let may_be_end = END.is_match(before);
    BEFORE_START.captures(before).is_some_and(|cue| cue.name("dateline").is_none() || !may_be_end)
        || (NAMED_START.is_match(after) && !may_be_end)
}

/// Whether the question asks when something ends, and `claim` gives a date that the `quotes` only have as a start.
pub fn gives_start_for_end(claim: &str, question: &str, quotes: &[&str]) -> bool {
    if !asks_for_end(question) || START.is_match(question) || START.is_match(claim) {
        return false;
    }
    dates(claim).last().is_some_and(|said| {
        let quoted = quotes.iter().flat_map(|&quote| dates(quote).map(move |date| (quote, date)));
        let mut same = quoted.filter(|(_, date)| date.numbers == said.numbers).peekable();
        same.peek().is_some() && same.all(|(quote, date)| is_start(quote, &date))
    })
}

/// Whether the question asks for a date, and `answer` has no word of time.
pub fn gives_no_date(answer: &str, question: &str) -> bool {
    ASKS_FOR_DATE.is_match(question.trim()) && !TELLS_TIME.is_match(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUESTION: &str = "When does the lease end?";

    #[test]
    fn a_start_is_no_end_however_it_is_spelt() {
        for quote in [
            "This lease is dated as of March 4, 2031, and runs for a year.",
            "It is entered into this 4th day of March, 2031.",
            "Date: 2031-03-04",
            "THE EFFECTIVE DATE OF THIS LEASE SHALL BE: 4 March 2031",
            "It begins on the planned opening date of 4 March 2031.",
            "It is dated March 4t h, 2031.",
            "It is made in Turku, 4 March 2031 (the “Effective Date”).",
            "The term commences on 4 Mar. 2031 and ends a year later.",
            "It expires two years after 04/03/2031.",
            "It runs from 4 March 2031 to 30 June 2031.",
        ] {
            for claim in ["4 March 2031", "The lease ends on March 4, 2031."] {
                assert!(gives_start_for_end(claim, QUESTION, &[quote, "Notice ends it."]), "{claim} of {quote}");
            }
            assert!(gives_start_for_end("2031-03-04", "Expiry date", &[quote]), "{quote}");
        }
        assert!(gives_start_for_end("2031年3月4日", "租约何时到期？", &["租期自2031年3月4日起一年。"]));
    }

    #[test]
    fn an_end_stands_and_so_does_a_date_of_no_stated_kind() {
        for quote in [
            "It runs from 4 March 2031 to 30 June 2031.",
            "Term: from 4.3.2031 - 30.6.2031",
            "It starts on signing and expires on June 30, 2031.",
            "The lease is terminated effective as of June 30, 2031.",
            "The lease is terminated with effect from June 30, 2031.",
            "It runs from delivery to the last date of 30 June 2031.",
            "Expiration Date: June 30, 2031",
            "The permit from the town runs out on 30 June 2031.",
            "The keys are handed back on 30 June 2031.",
            "It is dated 30 June 2030, and runs for a year.",
            "租期自2031年3月4日至2031年6月30日。",
        ] {
            assert!(!gives_start_for_end("30 June 2031", QUESTION, &[quote]), "{quote}");
        }
    }

    #[test]
    fn a_place_or_a_name_is_no_date() {
        for question in
            ["Signing date", "The date of the lease", "What is the delivery date?", "By what day is it due?"]
        {
            assert!(gives_no_date(", in Turku", question) && gives_no_date("Acme Ltd", question), "{question}");
            for answer in
                ["4.3.2031", "March __", "Upon delivery", "Each Friday", "The end of the year", "It is left blank"]
            {
                assert!(!gives_no_date(answer, question), "{answer}");
            }
        }
        assert!(gives_no_date("杭州", "合同的签订日期是？") && !gives_no_date("二〇三一年三月", "合同是哪一年签的？"));
        for question in ["Who sets the date?", "Is the date of delivery fixed?", "When may I leave?", "日期由谁确定？"]
        {
            assert!(!gives_no_date("If Acme agrees", question), "{question}");
        }
    }

    #[test]
    fn a_start_may_be_asked_for_or_counted_from() {
        let quotes = ["The lease runs for a year from 4 March 2031."];
        for (claim, question) in [
            ("A year after 4 March 2031", QUESTION),
            ("4 March 2031", "When does the lease take effect?"),
            ("4 March 2031", "When does the lease begin and end?"),
        ] {
            assert!(!gives_start_for_end(claim, question, &quotes), "{claim} to {question}");
        }
    }
}
