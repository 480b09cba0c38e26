//! Finds the expressions that a model writes before an equals sign, and computes them in decimals.

use std::iter::Peekable;

use rust_decimal::{Decimal, RoundingStrategy};

use crate::figures::{Figure, PERCENT, figures};

const EQUALS: [char; 3] = ['=', '≈', '＝'];
const CURRENCIES: &str = "$€£¥元";
/// An expression is looked for this far back, which also bounds the depth of its brackets.
const MOST_BYTES: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    pub text: String,
    pub operands: Vec<Figure>,
    /// To two decimals, or to four digits below 1.
    pub result: Decimal,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    Figure(Figure),
    /// One of `+-*/()`.
    Sign(char),
    Other,
}

/// What gives the value of the expression that `text` ends in. `is_ending` is as for an [`ear_core::Calculator`].
pub fn calculate(text: &str, is_ending: bool) -> Option<String> {
    match is_ending {
        true => bare_expression(text).map(|found| format!(" = {}", found.result)),
        false => result_at_end(text).map(|result| format!(" {result}")),
    }
}

fn result_at_end(text: &str) -> Option<Decimal> {
    Some(expression_at_end(text.strip_suffix(EQUALS)?)?.result)
}

/// A model may end on an expression and give its value only as the answer. A date or a range is none.
fn bare_expression(line: &str) -> Option<Expression> {
    let last = expression_at_end(line.trim_end_matches(['.', '。', ' ']));
    last.filter(|last| [" / ", " * "].iter().any(|sign| last.text.contains(sign)))
}

pub fn expressions(text: &str) -> impl Iterator<Item = Expression> {
    text.lines().flat_map(|line| {
        line.match_indices(EQUALS).filter_map(|(at, _)| expression_at_end(&line[..at])).chain(bare_expression(line))
    })
}

fn expression_at_end(text: &str) -> Option<Expression> {
    let is_cut = text.len() > MOST_BYTES;
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(MOST_BYTES))..];
    let all = symbols(text);
    let mut first = all
        .iter()
        .rposition(|&(_, symbol)| symbol == Symbol::Other)
        .map(|other| other + 1)
        .or((!is_cut).then_some(0))?;
    // It may stand in a bracket that is still open, or after a number of the sentence: "in 2019 (5 + 3 =".
    loop {
        let own: Vec<Symbol> = all.get(first..)?.iter().map(|&(_, symbol)| symbol).collect();
        let &(start, symbol) = all.get(first)?;
        // "Sales - 5 + 3" begins with a word, and so has no value.
        let goes_on = matches!(symbol, Symbol::Sign('+' | '*' | '/')) || text[start..].starts_with("- ");
        if goes_on {
            return None;
        }
        if let Some((operands, result)) = evaluate(&own) {
            return Some(Expression { text: text[start..].trim().to_owned(), operands, result });
        }
        first += 1;
    }
}

/// Each with its first byte.
fn symbols(text: &str) -> Vec<(usize, Symbol)> {
    let (mut figures, mut symbols, mut read) = (figures(text).peekable(), Vec::new(), 0);
    for (at, c) in text.char_indices() {
        let symbol = match c {
            _ if at < read || c == ' ' || CURRENCIES.contains(c) => continue,
            '+' | '-' | '*' | '/' | '(' | ')' => Symbol::Sign(c),
            '−' | '–' => Symbol::Sign('-'),
            '×' => Symbol::Sign('*'),
            '÷' => Symbol::Sign('/'),
            '（' => Symbol::Sign('('),
            '）' => Symbol::Sign(')'),
            _ => figures.next_if(|(bytes, _)| bytes.start == at).map_or(Symbol::Other, |(bytes, figure)| {
                read = bytes.end;
                Symbol::Figure(figure)
            }),
        };
        symbols.push((at, symbol));
    }
    symbols
}

fn evaluate(symbols: &[Symbol]) -> Option<(Vec<Figure>, Decimal)> {
    let figure_of = |symbol: &Symbol| if let Symbol::Figure(figure) = symbol { Some(*figure) } else { None };
    let operands: Vec<Figure> = symbols.iter().filter_map(figure_of).collect();
    let [first, _, ..] = operands[..] else { return None };
    let only_adds = !symbols.iter().any(|symbol| matches!(symbol, Symbol::Sign('*' | '/')));
    let keeps_scale = only_adds && operands.iter().all(|operand| operand.scale == first.scale);
    let mut parser = Parser { symbols: symbols.iter().copied().peekable(), keeps_scale };
    let value = parser.sum().filter(|_| parser.symbols.next().is_none())?;
    let rounding = RoundingStrategy::MidpointAwayFromZero;
    let rounded = match value.abs() < Decimal::ONE {
        true => value.round_sf_with_strategy(4, rounding)?,
        false => value.round_dp_with_strategy(2, rounding),
    };
    Some((operands, rounded.normalize()))
}

struct Parser<I: Iterator> {
    symbols: Peekable<I>,
    /// Whether the result is in its operands' scale, as "70% - 66%" is 4.
    keeps_scale: bool,
}

impl<I: Iterator<Item = Symbol>> Parser<I> {
    fn takes(&mut self, sign: char) -> bool {
        self.symbols.next_if_eq(&Symbol::Sign(sign)).is_some()
    }

    fn sum(&mut self) -> Option<Decimal> {
        let mut value = self.product()?;
        loop {
            value = match () {
                () if self.takes('+') => value.checked_add(self.product()?)?,
                () if self.takes('-') => value.checked_sub(self.product()?)?,
                () => return Some(value),
            };
        }
    }

    fn product(&mut self) -> Option<Decimal> {
        let mut value = self.factor()?;
        loop {
            value = match () {
                () if self.takes('*') => value.checked_mul(self.factor()?)?,
                () if self.takes('/') => value.checked_div(self.factor()?)?,
                () => return Some(value),
            };
        }
    }

    fn factor(&mut self) -> Option<Decimal> {
        match self.symbols.next()? {
            Symbol::Sign('-') => self.factor().map(|value| -value),
            Symbol::Sign('(') => self.sum().filter(|_| self.takes(')')),
            // "* 100%" is how a share is turned into percent.
            Symbol::Figure(Figure { digits, scale }) if scale == PERCENT && digits == Decimal::ONE_HUNDRED => {
                Some(digits)
            }
            Symbol::Figure(figure) if self.keeps_scale => Some(figure.digits),
            Symbol::Figure(figure) => figure.amount(),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn an_expression_is_computed_as_people_write_it() {
        for (text, result) in [
            ("(1250 - 999) / 999 * 100 =", "25.13"),
            ("The ratio is $2,664 / $909 ≈", "2.93"),
            ("Change: 70% - 66% =", "4"),
            ("0.1 + 0.2 =", "0.3"),
            ("1.0 / 165.4 =", "0.006046"),
            ("500 × 10% =", "50"),
            ("(640-500)/500 * 100% =", "28"),
            ("$1.2 billion - $800 million =", "400000000"),
            ("It fell in 2019 (-5 - 3 =", "-8"),
            ("增加了6万元−4万元＝", "2"),
        ] {
            assert_eq!(calculate(text, false), Some(format!(" {result}")), "{text}");
        }
        for text in ["n =", "5 =", "Sales - 5 + 3 =", "cost * 2 / 4 =", "1 / 0 =", "1 + 2", "(1 + 2)) =", "9 9 ="] {
            assert_eq!(result_at_end(text), None, "{text}");
        }
    }

    #[test]
    fn an_expression_needs_no_equals_sign_at_the_end_of_a_line() {
        let results = |text| expressions(text).map(|found| found.result.to_string()).collect::<Vec<_>>();
        assert_eq!(results("The ratio is (1.0 / 165.4) * 100.\n0.6%"), ["0.6046"]);
        assert_eq!(results("So 6 / 3 = 2."), ["2"]);
        assert!(results("It began on 5/1/13.\nIt ran 2018 - 2019").is_empty());
        let ended =
            ["It is (2,641 / 3,025) * 100", "So 6 / 3 = 2", "It ran 2018 - 2019"].map(|own| calculate(own, true));
        assert_eq!(ended, [Some(" = 87.31".into()), None, None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn whole_numbers_give_what_integers_do(a in 0..99_999_i64, b in 0..99_999_i64, c in 0..99_999_i64) {
            prop_assert_eq!(result_at_end(&format!("So {a} - {b} * {c} =")), Some((a - b * c).into()));
            prop_assert_eq!(result_at_end(&format!("({a} - {b}) * -{c} =")), Some(((a - b) * -c).into()));
        }

        #[test]
        fn every_expression_is_a_part_of_its_text(text in "[-+*/()=.,%0-9 万é]{0,600}") {
            prop_assert!(expressions(&text).all(|found| text.contains(&found.text) && found.operands.len() > 1));
        }
    }
}
