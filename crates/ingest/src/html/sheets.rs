//! Style sheets: which declarations apply to an element, the weakest first.

use std::collections::HashMap;

use cssparser::{Delimiter, ParseError, Parser, ParserInput, Token};
use scraper::{ElementRef, Selector};

/// Of `@media` and the like.
const DEEPEST_RULE: usize = 8;
/// In pixels: the screen that conditions on the width are judged for.
const SCREEN_WIDTH: f32 = 1280.0;

/// In small letters.
#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    pub value: String,
    is_important: bool,
}

struct Rule {
    selector: Selector,
    /// Its specificity, and then its place among all.
    rank: (u32, usize),
    declarations: Vec<Declaration>,
}

#[derive(Default)]
pub struct Sheets {
    /// By an id or a class that the element must have, or else by "".
    rules: HashMap<String, Vec<Rule>>,
    count: usize,
}

type Parsed<'i> = Result<(), ParseError<'i, ()>>;

impl Sheets {
    pub fn add(&mut self, sheet: &str) {
        self.add_rules(&mut Parser::new(&mut ParserInput::new(sheet)), 0);
    }

    /// With those of its own `style`.
    pub fn declarations(&self, element: ElementRef) -> Vec<Declaration> {
        let own = element.value();
        let keys = [""].into_iter().chain(own.id()).chain(own.classes());
        let mut rules: Vec<&Rule> = keys
            .filter_map(|key| self.rules.get(key))
            .flatten()
            .filter(|rule| rule.selector.matches(&element))
            .collect();
        rules.sort_by_key(|rule| rule.rank);
        let mut all: Vec<Declaration> = rules.into_iter().flat_map(|rule| rule.declarations.clone()).collect();
        all.extend(
            own.attr("style")
                .into_iter()
                .flat_map(|style| declarations(&mut Parser::new(&mut ParserInput::new(style)))),
        );
        all.sort_by_key(|declaration| declaration.is_important);
        all
    }

    fn add_rules(&mut self, parser: &mut Parser, depth: usize) {
        while !parser.is_exhausted() {
            let prelude = text_before(parser, Delimiter::CurlyBracketBlock | Delimiter::Semicolon);
            if parser.next() != Ok(&Token::CurlyBracketBlock) {
                continue;
            }
            _ = parser.parse_nested_block(|block| -> Parsed {
                match prelude.to_ascii_lowercase().strip_prefix('@') {
                    None => self.add_rule(&prelude, declarations(block)),
                    Some(rule) => {
                        let applies = rule
                            .strip_prefix("media")
                            .map_or(rule.starts_with("layer") || rule.starts_with("supports"), is_for_screen);
                        if applies && depth < DEEPEST_RULE {
                            self.add_rules(block, depth + 1);
                        }
                    }
                }
                Ok(())
            });
        }
    }

    fn add_rule(&mut self, selectors: &str, declarations: Vec<Declaration>) {
        let mut input = ParserInput::new(selectors);
        let mut parser = Parser::new(&mut input);
        while !parser.is_exhausted() && !declarations.is_empty() {
            let text = text_before(&mut parser, Delimiter::Comma);
            _ = parser.next();
            let Ok(selector) = Selector::parse(&text) else { continue };
            let compounds = || text.split([' ', '>', '+', '~']).filter(|part| !part.is_empty());
            let names = compounds().filter(|part| part.starts_with(char::is_alphabetic)).count();
            let specificity = 10_000 * text.matches('#').count() + 100 * text.matches(['.', '[', ':']).count() + names;
            let last = compounds().next_back().filter(|_| !text.contains(['(', '[', '\\'])).unwrap_or_default();
            let key = last.split(':').next().and_then(|own| own.split(['.', '#']).nth(1)).unwrap_or_default();
            self.count += 1;
            let rule = Rule { selector, rank: (specificity as u32, self.count), declarations: declarations.clone() };
            self.rules.entry(key.to_owned()).or_default().push(rule);
        }
    }
}

pub fn is_for_screen(queries: &str) -> bool {
    let holds = |condition: &str| match condition
        .split_once(':')
        .map(|(name, value)| (name.trim(), super::style::pixels(value.trim())))
    {
        Some(("min-width", Some(width))) => width <= SCREEN_WIDTH,
        Some(("max-width", Some(width))) => width >= SCREEN_WIDTH,
        _ => matches!(condition.trim_start_matches("only "), "screen" | "all" | "not print" | ""),
    };
    queries.split(',').any(|query| query.split(" and ").all(|condition| holds(condition.trim_matches([' ', '(', ')']))))
}

fn declarations(parser: &mut Parser) -> Vec<Declaration> {
    let mut found = Vec::new();
    while !parser.is_exhausted() {
        let text = text_before(parser, Delimiter::Semicolon).to_ascii_lowercase();
        _ = parser.next();
        if let Some((name, value)) =
            text.split_once(':').filter(|(name, _)| super::style::bears_on_reading(name.trim()))
        {
            let (value, is_important) = value.split_once('!').map_or((value, false), |(value, _)| (value, true));
            found.push(Declaration { name: name.trim().into(), value: value.trim().into(), is_important });
        }
    }
    found
}

/// Without comments.
fn text_before(parser: &mut Parser, end: cssparser::Delimiters) -> String {
    let mut text = String::new();
    _ = parser.parse_until_before(end, |inner| -> Parsed {
        loop {
            let start = inner.position();
            match inner.next_including_whitespace_and_comments()? {
                Token::Comment(_) | Token::CDO | Token::CDC => continue,
                Token::WhiteSpace(_) => text.push(' '),
                Token::Function(_) | Token::ParenthesisBlock | Token::SquareBracketBlock | Token::CurlyBracketBlock => {
                    _ = inner.parse_nested_block(|_| -> Parsed { Ok(()) });
                    text += inner.slice_from(start);
                }
                _ => text += inner.slice_from(start),
            }
        }
    });
    text.trim().to_owned()
}
