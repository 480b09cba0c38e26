//! Questions on one document often choose the same passages. If they all read the passages of all, their prompts begin
//! alike, and the engine reads that once.

use std::collections::BTreeSet;
use std::sync::Arc;

use ear_core::{Document, Span, TokenId};
use ear_retrieval::DocumentIndex;

use crate::{Answerer, Planner, Prompting, Question, ReadingMode};

/// Questions share up to so many times the read budget. More saves little, as each token is slower the later it comes.
const BUDGETS: usize = 2;
/// For the same reason, two readings are joined only if one in so many tokens of the shorter is in both.
const TOKENS_PER_COMMON: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedReading {
    /// Positions among the questions.
    pub questions: Vec<usize>,
    /// For each one's [`Question::shared_passages`]. None for a question that is alone.
    pub passages: Vec<Span>,
}

/// A [`SharedReading`] with its text as numbers of pieces, which do not overlap.
struct Group<'a> {
    questions: Vec<usize>,
    pieces: BTreeSet<usize>,
    /// What the prompts have before the passages.
    opening: &'a [TokenId],
}

impl Answerer {
    /// Only the budget that was chosen for a CPU's sake may be passed, and not one that a user or an adapter asks for.
    /// Other engines may read a prompt's start again for each question.
    pub fn shares_readings(&self) -> bool {
        self.prompting.stops_early && self.engine.base().is_some()
    }
}

impl Planner {
    /// Each question is in one reading. Those with the most questions come last, as they keep the model busy by themselves.
    pub fn shared_readings(
        &self,
        questions: &[Question],
        document: Document,
        index: Option<Arc<DocumentIndex>>,
        tokens_total: usize,
        prompting: Prompting,
    ) -> Vec<SharedReading> {
        let (documents, indexes) = (&[document], &[index]);
        let own_passages = |question: &Question| {
            if tokens_total <= prompting.read_budget || question.reading == ReadingMode::Whole {
                return Vec::new();
            }
            // A question that cannot be planned is left alone, and tells why when it is asked.
            let corpus = self.retriever.corpus(documents, indexes).searching_ahead();
            let plan =
                self.plan_in(corpus, question, documents, tokens_total, Prompting { best_sentences: 0, ..prompting });
            plan.map(|plan| plan.prompt_plan.passages).unwrap_or_default()
        };
        let own: Vec<Vec<Span>> = questions.iter().map(own_passages).collect();
        let cuts = Vec::from_iter(BTreeSet::from_iter(own.iter().flatten().flat_map(|span| [span.start, span.end])));
        let pieces: Vec<Span> = cuts.windows(2).map(|ends| Span::new(0, ends[0]..ends[1])).collect();
        let group = |(number, passages): (usize, &Vec<Span>)| Group {
            questions: vec![number],
            pieces: (0..pieces.len()).filter(|&at| passages.iter().any(|own| own.holds(pieces[at]))).collect(),
            opening: &self.frames.frame_for(&questions[number]).before,
        };
        let mut groups: Vec<Group> = own.iter().enumerate().map(group).collect();

        let mut tokens = vec![0; pieces.len()];
        for at in BTreeSet::from_iter(groups.iter().flat_map(|group| group.pieces.iter().copied())) {
            tokens[at] = self.tokenizer.count(pieces[at].text(documents));
        }
        while let Some([first, second]) = best_to_join(&groups, &tokens, BUDGETS * prompting.read_budget) {
            let Group { questions, pieces, .. } = groups.remove(second);
            groups[first].questions.extend(questions);
            groups[first].pieces.extend(pieces);
        }
        groups.sort_by_key(|group| group.questions.len());
        let reading = |Group { questions, pieces: numbers, .. }| {
            let numbers = Vec::from_iter(numbers.into_iter().filter(|_| questions.len() > 1));
            let whole = |run: &[usize]| Span { end: pieces[run[run.len() - 1]].end, ..pieces[run[0]] };
            SharedReading { passages: numbers.chunk_by(|a, b| a + 1 == *b).map(whole).collect(), questions }
        };
        groups.into_iter().map(reading).collect()
    }
}

/// The two with the most tokens in common, of those that are worth joining and then have no more than `most`.
fn best_to_join(groups: &[Group], tokens: &[usize], most: usize) -> Option<[usize; 2]> {
    let lengths: Vec<usize> = groups.iter().map(|group| group.pieces.iter().map(|&at| tokens[at]).sum()).collect();
    let with_common = |[a, b]: [usize; 2]| {
        let common: usize = groups[a].pieces.intersection(&groups[b].pieces).map(|&at| tokens[at]).sum();
        let is_worth = common * TOKENS_PER_COMMON > lengths[a].min(lengths[b]);
        let fits = lengths[a] + lengths[b] - common <= most && groups[a].opening == groups[b].opening;
        (is_worth && fits).then_some((common, [a, b]))
    };
    let pairs = (0..groups.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    pairs.filter_map(with_common).max().map(|(_, pair)| pair)
}
