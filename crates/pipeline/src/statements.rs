//! Splits an answer in prose into the parts that can each be checked alone.

use std::sync::LazyLock;

use ear_core::sentences;
use regex::Regex;

/// What may be an item's number, with what parts it from the item before.
const MARKER: &str =
    r"(?m)(?:^[ \t]*|[,;，；]\s*(?:and )?|(?<stop>[.:]\s|[。：])\s*)(?<number>[0-9]{1,3})(?:[.)]\s|、)";
static MARKERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(MARKER).expect("it is valid"));

/// Its sentences, or the items of its list without their numbers, which no source bears out.
pub fn statements(answer: &str) -> Vec<String> {
    let of_item = |item: &str| Vec::from_iter(sentences(item).into_iter().map(|sentence| item[sentence].to_owned()));
    items(answer).into_iter().flat_map(of_item).collect()
}

/// The text before a numbered list, and then its items. Only numbers that count up from 1 make a list.
fn items(text: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for marker in MARKERS.captures_iter(text) {
        let whole = marker.get_match();
        // In "Keys: 1. Lamps: 2." they are values.
        let is_value = !items.is_empty() && whole.as_str().starts_with([':', '：']);
        if !is_value && marker["number"].parse() == Ok(items.len() + 1) {
            items.push(&text[start..marker.name("stop").map_or(whole.start(), |stop| stop.end())]);
            start = whole.end();
        }
    }
    items.push(&text[start..]);
    if items.len() > 2 { items } else { vec![text] }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_list_is_its_items_in_any_layout() {
        for (answer, expected) in [
            ("1. Keys, 2. Lamps, and 3. Rugs", &["Keys", "Lamps", "Rugs"][..]),
            ("They are: 1) keys; 2) lamps.", &["They are:", "keys", "lamps."]),
            ("Do this:\n1. Sign. Keep a copy.\n  2. Pay.", &["Do this:", "Sign.", "Keep a copy.", "Pay."]),
            ("包括：1、钥匙；2、台灯。", &["包括：", "钥匙", "台灯。"]),
        ] {
            assert_eq!(statements(answer), expected);
        }
    }

    #[test]
    fn a_figure_that_ends_a_sentence_is_kept() {
        for answer in ["Keys: 1. Lamps: 2. That is all.", "It rose from 1. Then it was 2. It is stable.", "1. May"] {
            assert_eq!(statements(answer).join(" "), answer);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_item_is_lost_and_no_number_is_left(
            items in prop::collection::vec("[A-Z][a-z]{3,8} [a-z]{4,8}", 2..30),
            between in prop::sample::select(vec![", ", "; ", "\n", "\n\n"]),
        ) {
            let numbered = items.iter().zip(1..).map(|(item, number)| format!("{number}. {item}"));
            prop_assert_eq!(statements(&Vec::from_iter(numbered).join(between)), items);
        }
    }
}
