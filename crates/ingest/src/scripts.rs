//! Superscripts and subscripts as plain text, so that 10² does not become 102.

const PLAIN: &str = "0123456789+-−–=()";
const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎";
/// Longer text is small print that stands high or low.
const LONGEST: usize = 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Script {
    #[default]
    Baseline,
    Raised,
    Lowered,
}

impl Script {
    /// By the word that Office's formats have for it.
    pub fn named(name: &str) -> Self {
        match name {
            "superscript" => Self::Raised,
            "subscript" => Self::Lowered,
            _ => Self::Baseline,
        }
    }
}

pub fn is_raised(c: char) -> bool {
    !c.is_ascii() && RAISED.contains(c)
}

/// Rewrites `text` from `start` on: in Unicode's raised or lowered forms if it has them, and else as in `x^n` or `K_max`.
pub fn apply(text: &mut String, start: usize, script: Script) {
    let (forms, sign) = match script {
        Script::Baseline => return,
        Script::Raised => (RAISED, '^'),
        Script::Lowered => (LOWERED, '_'),
    };
    let (before, tail) = text.split_at(start);
    let own = tail.trim_end();
    let form = |c: char| match PLAIN.chars().position(|plain| plain == c) {
        Some(at) => forms.chars().nth(at),
        None => (!c.is_alphanumeric() && c != '.' && c != '/').then_some(c),
    };
    let is_attached = before.ends_with(|c: char| !c.is_whitespace()) && !own.starts_with(char::is_whitespace);
    let is_ordinal =
        before.ends_with(|c: char| c.is_ascii_digit()) && ["st", "nd", "rd", "th"].contains(&&*own.to_lowercase());
    let written = match own.chars().map(form).collect::<Option<String>>() {
        _ if own.chars().count() > LONGEST || own.starts_with('[') => return,
        Some(formed) if is_attached || own.contains(|c: char| c.is_ascii_digit()) => formed,
        None if is_attached && !is_ordinal && own.contains(|c: char| c.is_alphanumeric() && c < '\u{2E80}') => {
            format!("{sign}{}", grouped(own))
        }
        _ => return,
    };
    text.replace_range(start..start + own.len(), &written);
}

/// In brackets, unless it is one word or number, or has them.
pub fn grouped(text: &str) -> String {
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let is_number = text.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',');
    if is_number || text.chars().all(char::is_alphabetic) || inner.is_some_and(|inner| !inner.contains(')')) {
        return text.to_owned();
    }
    format!("({text})")
}
