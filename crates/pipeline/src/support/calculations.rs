//! Traces the figures of a reply's arithmetic to its quotes.

use super::grounding::{holds_figure, is_small};
use crate::arithmetic::{Expression, expressions};
use crate::figures::Figure;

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

/// Those that the model wrote in `text`, with the results that code gives.
pub fn calculations(text: &str, quotes: &[&str], question: &str) -> Vec<Calculation> {
    let (mut found, mut given) = (Vec::<Calculation>::new(), question.to_owned());
    for Expression { text, operands, result } in expressions(text) {
        let quote_of = |figure: Figure| quotes.iter().position(|quote| holds_figure(quote, figure));
        let is_constant = |figure: Figure| is_small(figure) || CONSTANTS.iter().any(|&own| figure.digits == own.into());
        let is_grounded =
            operands.iter().all(|&own| quote_of(own).is_some() || is_constant(own) || holds_figure(&given, own));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_lead_to_their_quotes_and_a_made_up_one_spoils_what_follows() {
        let text = "First 1,250 - 999 = 251, and 251 / 999 * 100 = 35.9. Then 4262 + 999 = 5261, so 5261 / 2 = 1.";
        let found = calculations(text, &["| 2019 | 1,250 |", "| 2018 | 999 |"], "By how much?");
        let results: Vec<_> = found.iter().map(|own| (own.result.as_str(), own.is_grounded)).collect();
        assert_eq!(results, [("251", true), ("25.13", true), ("5261", false), ("2630.5", false)]);
        let sources: Vec<_> = found[0].operands.iter().map(|own| (own.value.as_str(), own.evidence)).collect();
        assert_eq!(sources, [("1250", Some(0)), ("999", Some(1))]);
    }
}
