//! One reply's scores. Every figure of the report is their mean over the questions that have one.

use ear_core::{FinishReason, Reply, Span};
use serde::{Serialize, Serializer};

use super::asking::Quote;
use crate::sample::{Sample, meet};
use crate::scoring::{exact_match, f1, overlap};
use crate::training::is_grounded;

/// By name, in the report's order. None where the question, or the reply, has nothing to measure.
pub struct Scores(pub Vec<(&'static str, Option<f64>)>);

impl Serialize for Scores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().copied())
    }
}

pub struct Attempt<'a> {
    pub reply: &'a Reply,
    pub answer: &'a str,
    pub quotes: &'a [Quote],
    pub is_partly_read: bool,
    pub seconds: f64,
    /// If there is an outcome judge, its verdict, unless it failed.
    pub judged: Option<Option<bool>>,
}

impl Attempt<'_> {
    pub fn grade(&self, sample: &Sample) -> Scores {
        let Self { reply, answer, quotes, .. } = *self;
        let percent = |flag: bool| 100.0 * f64::from(flag);
        let (is_exact, abstains) =
            (exact_match(answer, &sample.answers), reply.finish_reason == FinishReason::NoEvidence);
        let (is_answerable, has_gold) = (sample.is_answerable(), sample.is_answerable() && !sample.evidence.is_empty());

        let spans: Vec<Span> = quotes.iter().filter_map(|quote| quote.span).collect();
        // A false quote is so many bytes that are not gold: here, of a document of its own.
        let nowhere = |(quote, document): (&Quote, usize)| Span { document, start: 0, end: quote.text.len() };
        let false_spans = quotes.iter().filter(|quote| !quote.verified).zip(sample.documents.len()..).map(nowhere);
        let quoted: Vec<Span> = false_spans.chain(spans.iter().copied()).collect();
        let gold = sample.evidence_near(&spans);
        let overlap = has_gold.then(|| overlap(&quoted, &gold));
        let holds = |quote: &Quote| quote.verified && sample.answers.iter().any(|gold| quote.text.contains(gold));
        let has_all_gold = gold.iter().all(|&gold| spans.iter().any(|&span| meet(span, gold)));
        let is_right = self.judged.unwrap_or(Some(is_exact)).filter(|_| has_gold);
        let found: Vec<_> = quotes.iter().map(|quote| quote.span).collect();
        let succeeds = is_exact && reply.cuts.is_empty() && is_grounded(sample, &found);

        Scores(vec![
            ("exact_match", Some(percent(is_exact))),
            ("f1", Some(100.0 * f1(answer, &sample.answers))),
            ("success", Some(percent(succeeds))),
            ("judged_accuracy", self.judged.flatten().map(percent)),
            ("evidence_precision", overlap.map(|overlap| 100.0 * overlap.precision)),
            ("evidence_recall", overlap.map(|overlap| 100.0 * overlap.recall)),
            ("evidence_f1", overlap.map(|overlap| 100.0 * overlap.f1())),
            ("evidence_holds_answer", is_answerable.then(|| percent(quotes.iter().any(holds)))),
            ("evidence_errors", is_right.map(|is_right| percent(!is_right && !has_all_gold))),
            ("reasoning_errors", is_right.map(|is_right| percent(!is_right && has_all_gold))),
            ("verbatim_rate", (!quotes.is_empty()).then(|| 100.0 * spans.len() as f64 / quotes.len() as f64)),
            ("format_rate", Some(percent(reply.finish_reason != FinishReason::Unfinished))),
            ("cut_rate", Some(percent(!reply.cuts.is_empty()))),
            ("partly_read", Some(percent(self.is_partly_read))),
            ("abstention_unanswerable", (!is_answerable).then_some(percent(abstains))),
            ("abstention_answerable", is_answerable.then_some(percent(abstains))),
            ("mean_turns", Some(reply.steps.len() as f64 + 1.0)),
            ("mean_tokens", Some(reply.tokens as f64)),
            ("mean_seconds", Some(self.seconds)),
            ("mean_quotes", Some(quotes.len() as f64)),
            (
                "mean_quoted_characters",
                Some(quotes.iter().map(|quote| quote.text.chars().count()).sum::<usize>() as f64),
            ),
        ])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::SampleDocument;

    const TEXT: &str = "Ann met Bo. Bo is a vet. It rained.";
    const GOLD: [Span; 2] = [Span { document: 0, start: 0, end: 11 }, Span { document: 0, start: 12, end: 24 }];

    fn score(name: &str, answer: &str, quotes: &[&str], judged: Option<Option<bool>>) -> Option<f64> {
        let quote = |&text: &&str| {
            let span = TEXT.find(text).map(|start| Span { document: 0, start, end: start + text.len() });
            Quote { text: text.into(), verified: span.is_some(), span }
        };
        let sample = Sample {
            id: "1".into(),
            question: "Whom did Ann meet?".into(),
            documents: vec![SampleDocument { title: None, text: TEXT.into() }],
            answers: vec!["vet".into()],
            evidence: GOLD.into(),
            ..Sample::default()
        };
        let (reply, quotes) = (&Reply::default(), &quotes.iter().map(quote).collect::<Vec<_>>());
        let scores = Attempt { reply, answer, quotes, is_partly_read: false, seconds: 0.0, judged }.grade(&sample);
        scores.0.into_iter().find(|(found, _)| *found == name).unwrap().1
    }

    #[test]
    fn a_wrong_answer_is_a_reasoning_error_only_if_every_hop_was_quoted() {
        let errors = |answer, quotes: &[&str], judged| {
            ["evidence_errors", "reasoning_errors"].map(|name| score(name, answer, quotes, judged))
        };
        let both = ["Ann met Bo.", "Bo is a vet."];
        assert_eq!(errors("Bo", &both, None), [Some(0.0), Some(100.0)]);
        assert_eq!(errors("Bo", &both[..1], None), [Some(100.0), Some(0.0)]);
        assert_eq!(errors("A vet", &both[..1], None), [Some(0.0); 2]);
        assert_eq!(errors("An animal doctor", &both, Some(Some(true))), [Some(0.0); 2]);
        assert_eq!(errors("Bo", &both, Some(None)), [None; 2]);
    }

    #[test]
    fn success_is_a_right_answer_on_true_quotes_of_gold() {
        let success = |answer, quotes: &[&str]| score("success", answer, quotes, None) == Some(100.0);
        assert!(success("vet", &["Bo is a vet."]));
        assert!(!success("Bo", &["Bo is a vet."]));
        assert!(!success("vet", &["It rained."]));
        assert!(!success("vet", &["Bo is a vet.", "Bo's a vet."]));
    }

    #[test]
    fn a_false_quote_costs_precision_and_holds_no_answer() {
        let names = ["evidence_precision", "verbatim_rate", "evidence_holds_answer"];
        let found = names.map(|name| score(name, "vet", &["Ann met Bo.", "Bo's a vet."], None));
        assert_eq!(found, [Some(50.0), Some(50.0), Some(0.0)]);
        assert_eq!(score("verbatim_rate", "", &[], None), None);
    }
}
