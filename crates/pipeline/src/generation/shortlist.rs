//! What is decided before the judge is asked: it knows nothing of abstaining, or of false quotes.

pub struct Candidate {
    pub quotes: Vec<String>,
    /// Whether all of its quotes are in the documents.
    pub is_verified: bool,
    /// Whether the model closed it empty, as opposed to the budget.
    pub abstains: bool,
}

/// The candidates that the judge picks from, in order: at least one.
///
/// The majority decides whether there is evidence, and the first candidate breaks a tie.
pub fn shortlist(candidates: &[Candidate]) -> Vec<usize> {
    let abstaining = candidates.iter().filter(|candidate| candidate.abstains).count();
    let quoting = candidates.iter().filter(|candidate| !candidate.quotes.is_empty()).count();
    let abstain = abstaining > quoting || (abstaining == quoting && candidates[0].abstains);
    let rank =
        |candidate: &Candidate| (abstain && candidate.abstains, !candidate.quotes.is_empty(), candidate.is_verified);
    let best = candidates.iter().map(rank).max();
    (0..candidates.len()).filter(|&index| Some(rank(&candidates[index])) == best).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each candidate: verified, false, abstaining, or cut off before any quote.
    fn listed(kinds: &str) -> Vec<usize> {
        let candidate = |kind| Candidate {
            quotes: if "vf".contains(kind) { vec!["A quote.".into()] } else { Vec::new() },
            is_verified: kind != 'f',
            abstains: kind == 'a',
        };
        shortlist(&kinds.chars().map(candidate).collect::<Vec<_>>())
    }

    #[test]
    fn the_majority_decides_on_abstaining_and_the_first_breaks_a_tie() {
        assert_eq!(listed("vaa"), [1, 2]);
        assert_eq!(listed("avv"), [1, 2]);
        assert_eq!(listed("av"), [0]);
        assert_eq!(listed("va"), [0]);
        assert_eq!(listed("cca"), [2]);
    }

    #[test]
    fn a_false_or_missing_quote_never_beats_a_verified_one() {
        assert_eq!(listed("ffcv"), [3]);
        assert_eq!(listed("cfaf"), [1, 3]);
        assert_eq!(listed("cc"), [0, 1]);
    }
}
