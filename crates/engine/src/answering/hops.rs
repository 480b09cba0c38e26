//! Tells from its wording whether an English question needs several facts.
//!
//! The rules were fitted on training questions, and rather miss a question than take a plain one for it.

const RELATIVES: [&str; 6] = ["that", "where", "which", "who", "whom", "whose"];
const COMPARATIVES: [&str; 8] = ["earlier", "first", "later", "longer", "more", "older", "recently", "younger"];
const ROLES: [&str; 22] = [
    "author",
    "brother",
    "child",
    "composer",
    "creator",
    "daughter",
    "director",
    "father",
    "founder",
    "grandfather",
    "grandmother",
    "husband",
    "mother",
    "owner",
    "performer",
    "producer",
    "publisher",
    "sibling",
    "sister",
    "son",
    "spouse",
    "wife",
];

/// It has a name to start from, and compares two things or asks about one that it only describes.
pub fn takes_hops(question: &str) -> bool {
    let words = || question.split_whitespace().map(|word| word.trim_matches(|c| "?,.\"()!:;".contains(c)));
    let has_name = words().skip(1).any(|word| word.starts_with(char::is_uppercase));
    let words: Vec<String> = words().map(str::to_lowercase).collect();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    has_name && (compares(&words) || (2..words.len()).any(|at| is_relative(&words, at) || is_role(&words, at)))
}

fn compares(words: &[&str]) -> bool {
    let has = |any: &[&str]| words.iter().any(|word| any.contains(word));
    (has(&["both"]) && has(&["and"])) || (has(&["same"]) && has(&["and", "as"])) || (has(&["or"]) && has(&COMPARATIVES))
}

/// As in "the county where".
fn is_relative(words: &[&str], at: usize) -> bool {
    RELATIVES.contains(&words[at]) && at + 1 < words.len() && words[at.saturating_sub(3)..at - 1].contains(&"the")
}

/// As in "where was Ann's father born" or "who is the wife of the owner", but not "who is Ann's father".
fn is_role(words: &[&str], at: usize) -> bool {
    let is_someones = words[at - 1].ends_with("'s") || words.get(at + 1) == Some(&"of");
    let is_asked_for = matches!(words, ["who", "is" | "was", ..]);
    ROLES.contains(&words[at]) && ((is_someones && !is_asked_for) || words[at - 2] == "of")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_that_describes_or_compares_takes_hops() {
        for question in [
            "Where was the owner of Rex born?",
            "Who is the wife of the founder of Acme?",
            "When did Ann's father die?",
            "What is the seat of the county where Lund lies?",
            "Are Acme and Bolt in the same country?",
            "Who is older, Ann or Bo?",
        ] {
            assert!(takes_hops(question), "{question}");
        }
        for question in [
            "Who is Ann's father?",
            "When is rent due?",
            "What is the fee that applies here?",
            "Who",
            "",
            "押金是多少？",
        ] {
            assert!(!takes_hops(question), "{question}");
        }
    }
}
