//! Exact match and F1, as the official scripts of SQuAD, MLQA (for Chinese) and HotpotQA give them.

use std::collections::HashMap;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

/// No `answers` means that the documents do not say, which only an empty prediction matches.
pub fn exact_match(prediction: &str, answers: &[String]) -> bool {
    best(prediction, answers, |predicted, gold| f64::from(predicted == gold)) == 1.0
}

/// From 0 to 1: the best over `answers`.
pub fn f1(prediction: &str, answers: &[String]) -> f64 {
    best(prediction, answers, word_f1)
}

fn best(prediction: &str, answers: &[String], score: fn(&[String], &[String]) -> f64) -> f64 {
    if answers.is_empty() || prediction.trim().is_empty() {
        return f64::from(answers.is_empty() && prediction.trim().is_empty());
    }
    let against = |answer: &String| {
        let chinese = answer.contains(is_han) || prediction.contains(is_han);
        let normalise = |text| if chinese { chinese_words(text) } else { english_words(text) };
        match normalise(answer) {
            // The choice "A" is an article, and would equal every other answer that normalises to nothing.
            gold if gold.is_empty() => f64::from(bare(prediction) == bare(answer)),
            gold => score(&normalise(prediction), &gold),
        }
    };
    answers.iter().map(against).fold(0.0, f64::max)
}

fn word_f1(predicted: &[String], gold: &[String]) -> f64 {
    // HotpotQA gives no part of a point for "yes" or "no" among other words.
    if matches!(gold, [word] if word == "yes" || word == "no") {
        return f64::from(predicted == gold);
    }
    let mut unmatched = HashMap::<&str, usize>::new();
    for word in gold {
        *unmatched.entry(word).or_default() += 1;
    }
    let mut shared = 0;
    for word in predicted {
        if let Some(left @ 1..) = unmatched.get_mut(word.as_str()) {
            *left -= 1;
            shared += 1;
        }
    }
    f64::from(2 * shared) / (predicted.len() + gold.len()) as f64
}

fn bare(text: &str) -> String {
    text.to_lowercase().replace(|c: char| c.is_ascii_punctuation() || c.is_whitespace(), "")
}

fn english_words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace(|c: char| c.is_ascii_punctuation(), "");
    // An article goes wherever it is a whole word, also beside a dash or a curly quotation mark.
    let mut kept = String::new();
    for piece in text.split_inclusive(|c: char| !c.is_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        kept += if matches!(word, "a" | "an" | "the") { " " } else { word };
        kept += &piece[word.len()..];
    }
    kept.split_whitespace().map(String::from).collect()
}

/// Each Han character is a word; the rest splits at spaces.
fn chinese_words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in text.to_lowercase().chars() {
        if is_han(c) {
            spaced.extend([' ', c, ' ']);
        } else if !c.is_ascii_punctuation() && c.general_category_group() != GeneralCategoryGroup::Punctuation {
            spaced.push(c);
        }
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// The range that the official script uses.
fn is_han(c: char) -> bool {
    ('\u{4E00}'..='\u{9FA5}').contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(prediction: &str, answers: &[&str]) -> (bool, f64) {
        let answers: Vec<String> = answers.iter().map(|&answer| answer.into()).collect();
        (exact_match(prediction, &answers), f1(prediction, &answers))
    }

    #[test]
    fn english_ignores_case_articles_and_ascii_punctuation() {
        assert_eq!(scores("The  North-Gate.", &["south", "northgate"]), (true, 1.0));
        assert_eq!(scores("red red barn", &["a red door"]), (false, 0.4));
        assert_eq!(scores("theatre", &["atre"]), (false, 0.0));
        assert_eq!(scores("“the mill”", &["mill"]), (false, 0.0));
    }

    #[test]
    fn chinese_is_scored_by_character_and_numbers_hold_together() {
        assert_eq!(scores("《长江》。", &["长江"]), (true, 1.0));
        assert_eq!(scores("1998年", &["1998年5月"]), (false, 2.0 / 3.0));
    }

    #[test]
    fn yes_no_choices_and_abstentions_are_all_or_nothing() {
        assert_eq!(scores("yes, both are", &["yes"]), (false, 0.0));
        assert_eq!(scores("(a)", &["A"]), (true, 1.0));
        assert_eq!(scores("the", &["A"]), (false, 0.0));
        assert_eq!(scores("", &["A"]), (false, 0.0));
        assert_eq!(scores(" ", &[]), (true, 1.0));
        assert_eq!(scores("the", &[]), (false, 0.0));
    }
}
