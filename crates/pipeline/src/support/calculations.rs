//! Traces the figures of a reply's arithmetic to its quotes.

use std::collections::BTreeSet;

use ear_core::{Reply, Span};

use crate::arithmetic::{Expression, expressions};
use crate::calendar::spelt;
use crate::expiry::Expiry;
use crate::figures::{Figure, figures, holds_figure};

/// Figures that convert between units: percent, thousands and days.
const CONSTANTS: [u32; 7] = [30, 52, 100, 360, 365, 1_000, 1_000_000];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calculation {
    pub expression: String,
    pub result: String,
    pub operands: Vec<Operand>,
    /// Whether each operand is quoted, asked about, a constant, or the result of an earlier one that is grounded.
    pub(super) is_grounded: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    pub value: String,
    /// The first quote that holds it.
    pub evidence: Option<usize>,
}

/// Those that the model wrote, or else the one that it did in its head, with the results that code gives.
pub fn calculations(reply: &Reply, quotes: &[&str], question: &str) -> Vec<Calculation> {
    let written = traced(&format!("{}\n{}", reply.reasoning, reply.answer), quotes, question);
    if written.is_empty() { Vec::from_iter(implied(reply, quotes, question)) } else { written }
}

/// `quotes` are those that it was counted from.
pub fn counted(expiry: &Expiry, quotes: &[Span], is_chinese: bool) -> Calculation {
    let start = Operand { value: spelt(expiry.start, is_chinese), evidence: expiry.quote_of_start(quotes) };
    let period = Operand { value: expiry.period.spelt(is_chinese), evidence: Some(expiry.quote) };
    let (expression, result) = (expiry.expression(is_chinese), spelt(expiry.end, is_chinese));
    Calculation { expression, result, operands: vec![start, period], is_grounded: true }
}

/// A step from two quoted figures to the answer's. With more of them to choose from, some step would fit by chance.
fn implied(reply: &Reply, quotes: &[&str], question: &str) -> Option<Calculation> {
    let is_given = |figure: &Figure| holds_figure(question, *figure);
    let is_quoted = |figure: &Figure| quotes.iter().any(|quote| holds_figure(quote, *figure));
    let of = |text| figures(text).map(|(_, figure)| figure).filter(|own| !own.is_small() && !is_given(own));
    let result = of(&reply.answer).find(|figure| !is_quoted(figure))?;
    let named = of(&reply.analysis).chain(of(&reply.reasoning)).filter(is_quoted);
    let [a, b] = Vec::from_iter(BTreeSet::from_iter(named.map(|figure| figure.digits)))[..] else { return None };
    let steps = [(b, a), (a, b)].into_iter().flat_map(|(a, b)| {
        [format!("{a} - {b}"), format!("{a} + {b}"), format!("{a} / {b}"), format!("({a} - {b}) / {b} * 100")]
    });
    let mut found = steps.flat_map(|step| traced(&format!("{step} ="), quotes, question));
    found.find(|step| holds_figure(&step.result, result))
}

fn traced(text: &str, quotes: &[&str], question: &str) -> Vec<Calculation> {
    let (mut found, mut given) = (Vec::<Calculation>::new(), question.to_owned());
    for Expression { text, operands, result } in expressions(text) {
        let quote_of = |figure: Figure| quotes.iter().position(|quote| holds_figure(quote, figure));
        let is_known = |&own: &Figure| quote_of(own).is_some() || is_constant(own) || holds_figure(&given, own);
        let is_grounded = operands.iter().all(is_known) && !divides_years(&text, &operands, question);
        if is_grounded {
            given += &format!("; {result}");
        }
        if found.iter().all(|other| other.expression != text) {
            let operand = |figure: Figure| Operand { value: figure.digits.to_string(), evidence: quote_of(figure) };
            let operands = operands.into_iter().map(operand).collect();
            found.push(Calculation { expression: text, result: result.to_string(), operands, is_grounded });
        }
    }
    found
}

fn is_constant(figure: Figure) -> bool {
    figure.is_small() || CONSTANTS.iter().any(|&own| figure.digits == own.into())
}

/// A model may write the years that are asked about in place of their figures, as in "(2018 - 2017) / 2017".
fn divides_years(expression: &str, operands: &[Figure], question: &str) -> bool {
    let mut variables = operands.iter().filter(|&&own| !is_constant(own)).peekable();
    expression.contains('/')
        && variables.peek().is_some()
        && variables.all(|&own| own.may_be_year() && holds_figure(question, own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_lead_to_their_quotes_and_a_made_up_one_spoils_what_follows() {
        let text = "First 1,250 - 999 = 251, and 251 / 999 * 100 = 35.9. Then 4262 + 999 = 5261, so 5261 / 2 = 1.";
        let found = traced(text, &["| 2019 | 1,250 |", "| 2018 | 999 |"], "By how much?");
        let results: Vec<_> = found.iter().map(|own| (own.result.as_str(), own.is_grounded)).collect();
        assert_eq!(results, [("251", true), ("25.13", true), ("5261", false), ("2630.5", false)]);
        let sources: Vec<_> = found[0].operands.iter().map(|own| (own.value.as_str(), own.evidence)).collect();
        assert_eq!(sources, [("1250", Some(0)), ("999", Some(1))]);
    }

    #[test]
    fn the_years_that_are_asked_about_do_not_stand_for_their_figures() {
        let is_grounded = |text| {
            let quotes = ["| Item | 2018 | 2017 |", "| Rail | 2,040 | 1,950 |", "It opened in 1990."];
            traced(text, &quotes, "How did it change from 2017 to 2018?")[0].is_grounded
        };
        assert!(!is_grounded("(2018 - 2017) / 2017 * 100 ="));
        assert!(
            ["(2040 - 1950) / 1950 * 100 =", "2018 - 1990 =", "2040 / (2018 - 2017) ="].into_iter().all(is_grounded)
        );
    }

    #[test]
    fn a_step_that_the_model_did_in_its_head_is_found_only_between_two_quoted_figures() {
        let steps = |reasoning: &str, answer: &str| {
            let reply = Reply { reasoning: reasoning.into(), answer: answer.into(), ..Reply::default() };
            let found = calculations(&reply, &["| Rail | 80% | 71% | 64% |"], "How did it change since 2017?");
            found.into_iter().map(|own| own.expression).collect::<Vec<_>>()
        };
        let two = "It rose from 64% in 2017 to 80%.";
        assert_eq!([steps(two, "16% more"), steps(two, "by 25%")], [["80 - 64"], ["(80 - 64) / 64 * 100"]]);
        for (reasoning, answer) in [(two, "17%"), (two, "80%"), ("From 60 to 80.", "20"), ("64, 71 and 80.", "16")] {
            assert!(steps(reasoning, answer).is_empty(), "{reasoning} {answer}");
        }
    }
}
