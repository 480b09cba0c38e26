//! Tells languages apart by their scripts, which is all that a few words allow.

use ear_core::chars::is_han_or_kana;

const LETTERS_READ: usize = 20_000;
/// The codes of common languages that are written in neither Latin nor Chinese characters.
const OTHER_SCRIPTS: [&str; 14] = ["am", "ar", "bg", "bn", "el", "fa", "he", "hi", "ka", "ko", "ru", "ta", "th", "uk"];

#[derive(PartialEq, Eq)]
enum Script {
    Latin,
    Han,
    Other,
}

/// Whether `text` is in the script of one of `languages`, which are codes such as `en` and `zh`.
/// An empty list allows any text, and a text with no letters is in every language.
pub fn is_in_languages(text: &str, languages: &[String]) -> bool {
    languages.is_empty() || script_of(text).is_none_or(|own| languages.iter().any(|code| script_for(code) == own))
}

/// A fifth of the letters decide against Latin, which other scripts borrow names from.
fn script_of(text: &str) -> Option<Script> {
    let (mut letters, mut latin, mut han) = (0, 0, 0);
    for letter in text.chars().filter(|c| c.is_alphabetic()).take(LETTERS_READ) {
        letters += 1;
        latin += usize::from(letter < '\u{250}');
        han += usize::from(is_han_or_kana(letter));
    }
    match letters - latin {
        _ if letters == 0 => None,
        foreign if foreign * 5 <= letters => Some(Script::Latin),
        foreign if han * 2 > foreign => Some(Script::Han),
        _ => Some(Script::Other),
    }
}

fn script_for(code: &str) -> Script {
    match code.split(['-', '_']).next().unwrap_or_default().to_lowercase().as_str() {
        "zh" | "ja" => Script::Han,
        code if OTHER_SCRIPTS.contains(&code) => Script::Other,
        _ => Script::Latin,
    }
}
