//! Whether a full stop after an English word ends its sentence.

/// Always followed by more of the sentence.
const LEADING: &[&str] = &[
    "adm", "approx", "capt", "cf", "cmdr", "col", "dr", "e.g", "gen", "gov", "hon", "i.e", "lt", "maj", "messrs",
    "mlle", "mme", "mr", "mrs", "ms", "mt", "pres", "prof", "rep", "rev", "sen", "sgt", "v", "viz", "vs",
];

/// Abbreviations when a number or a label follows, and often plain words otherwise.
const BEFORE_NUMBER: &[&str] = &[
    "app", "apr", "art", "arts", "aug", "c", "ca", "ch", "chap", "cl", "dec", "ed", "eq", "eqs", "est", "ex", "exh",
    "ext", "feb", "fig", "figs", "jan", "jul", "jun", "mar", "max", "min", "no", "nos", "nov", "oct", "op", "p", "par",
    "para", "paras", "pp", "pt", "ref", "reg", "rs", "sch", "sec", "secs", "sect", "sep", "sept", "stat", "ste",
    "subsec", "supp", "tab", "tel", "vol", "vols",
];

/// May stand in the middle of a sentence or at its end.
const EITHER: &[&str] = &[
    "al", "assn", "ave", "blvd", "bros", "cir", "co", "corp", "dept", "esq", "etc", "ft", "inc", "jr", "ltd", "pte",
    "pty", "rd", "sr", "st", "univ",
];

/// Words that are capitalised only because they open a sentence.
const OPENERS: &[&str] = &[
    "A", "After", "All", "Also", "Although", "An", "Any", "As", "At", "Because", "Both", "But", "By", "During", "Each",
    "Either", "For", "From", "He", "Her", "His", "However", "I", "If", "In", "It", "Its", "Many", "Most", "Neither",
    "No", "Nothing", "On", "Our", "She", "Since", "Some", "Such", "That", "The", "Their", "There", "These", "They",
    "This", "Those", "Under", "Unless", "Upon", "We", "What", "When", "Where", "While", "With", "You",
];

/// Nouns whose label may be one capital letter, which is then no initial.
const LABELLED: &[&str] = &["annex", "appendix", "exhibit", "part", "party", "schedule", "section", "table"];

/// `sentence` runs up to the full stop; `next` starts at the first character after the space.
pub fn full_stop_ends(sentence: &str, next: &str) -> bool {
    let mut words = sentence.rsplit(char::is_whitespace);
    let word = words.next().unwrap_or_default();
    let word = word.rsplit(|c: char| !c.is_alphanumeric() && c != '.').next().unwrap_or_default();
    let is_among = |list: &[&str], word: &str| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    let opens_list = word == "1" && sentence[..sentence.len() - 1].trim_end().ends_with(':');
    if is_label(sentence) || opens_list || is_among(LEADING, word) {
        return false;
    }

    let next_word = next.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let next_is_initial = next_word.len() == 1 && next[1..].starts_with('.');
    let next_opens = OPENERS.contains(&next_word) && !next_is_initial;
    if is_among(BEFORE_NUMBER, word) && !next_opens && (is_label(next_word) || next.starts_with(['(', '§', '$'])) {
        return false;
    }
    let is_initial = word.chars().count() == 1 && word.starts_with(char::is_uppercase);
    if is_initial && words.next().is_some_and(|noun| is_among(LABELLED, noun)) {
        return true;
    }
    let is_dotted = word.contains('.')
        && word.split('.').all(|part| matches!(part.len(), 1..=2) && part.chars().all(char::is_alphabetic));
    next_opens || !(is_initial || is_dotted || is_among(EITHER, word))
}

/// The same where no space follows, as in text from a PDF. The words must be plain, unlike those of an address or of code.
pub fn unspaced_full_stop_ends(sentence: &str, next: &str) -> bool {
    // Only letters are scanned, since the nearest space may be megabytes away.
    let before = sentence.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let is_plain = sentence.len() - before.len() > 2 && before.chars().next_back().is_none_or(char::is_whitespace);
    let opens = |opener: &&str| next.strip_prefix(opener).is_some_and(|rest| rest.starts_with([' ', ',']));
    is_plain && OPENERS.iter().any(opens) && full_stop_ends(sentence, next)
}

/// A clause number with nothing else: `3`, `3.1`, `b`, `IV`, `Section 12`.
fn is_label(text: &str) -> bool {
    const HEADS: [&str; 6] = ["article", "chapter", "clause", "item", "section", "§"];
    if text.len() > 24 {
        return false;
    }
    let label = match text.split_once(' ') {
        Some((head, label)) if HEADS.iter().any(|known| known.eq_ignore_ascii_case(head)) => label,
        _ => text,
    };
    let is_number = label.starts_with(|c: char| c.is_ascii_digit())
        && label.trim_end_matches(|c: char| c.is_ascii_uppercase()).chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_roman = !label.is_empty() && label.chars().all(|c| "IVXivx".contains(c));
    is_number || is_roman || (label.len() == 1 && label.starts_with(|c: char| c.is_ascii_alphabetic()))
}
