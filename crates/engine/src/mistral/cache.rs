//! Our account of what mistralrs has cached, and the steps in which a prompt is read.
//!
//! mistralrs reads a prompt in one piece, under a mask of its length squared, and cannot be
//! interrupted meanwhile. So it is given growing prefixes, each of which finds the one before in
//! its cache. On a CPU that cache keeps a copy of the KV for every prefix and never evicts.

use ear_core::{Prompt, TokenId};

/// The paged cache's block, in tokens.
pub const BLOCK: usize = 32;
/// The unpaged cache grows by this many tokens at a time.
pub const GROWTH: usize = 512;

const GPU_STEP: usize = 2048;
const CPU_STEP: usize = 256;
/// Of one step's attention, over all heads. With more, the GPU's kernels reach outside their memory.
const MOST_SCORES: usize = i32::MAX as usize;
/// A prefix that adds fewer tokens is not worth a request of its own.
const SHORTEST_STEP: usize = 32;
/// Copies of the KV that a running request holds besides the cached ones.
const WORKING_COPIES: usize = 3;
/// The mask is f32, and is built through temporaries.
const MASK_BYTES_PER_CELL: usize = 14;

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    /// One pool of blocks, sized for one context.
    Paged { heads: usize },
    /// A copy for each prefix, in memory of at most `budget` bytes.
    Copies { budget: usize, bytes_per_token: usize },
}

impl Layout {
    /// The longest context, up to `wanted`, that can be read within the memory.
    pub fn longest_context(self, wanted: usize) -> usize {
        let mut lengths = std::iter::once(wanted).chain((1..=wanted / GROWTH).rev().map(|units| units * GROWTH));
        lengths.find(|&length| self.step(length).is_some()).unwrap_or(0)
    }

    /// The shortest step, and so the finest progress, whose copies and mask fit the memory.
    fn step(self, length: usize) -> Option<usize> {
        let (budget, bytes_per_token) = match self {
            Self::Copies { budget, bytes_per_token } => (budget, bytes_per_token),
            Self::Paged { heads } => {
                // A step also takes in a neighbour that is too short.
                let (fitting, slack) = (MOST_SCORES / (heads * length.max(1)), 2 * SHORTEST_STEP);
                return Some(fitting.saturating_sub(slack).clamp(slack, GPU_STEP));
            }
        };
        let needed = |step: usize| {
            let copies = (step..length).step_by(step).chain([length; 1 + WORKING_COPIES]);
            let tokens: usize = copies.map(|length| length.next_multiple_of(GROWTH)).sum();
            tokens * bytes_per_token + step * length * MASK_BYTES_PER_CELL
        };
        (1..=length.div_ceil(CPU_STEP)).map(|units| units * CPU_STEP).find(|&step| needed(step) <= budget)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct PrefillPlan {
    /// Tokens of the prompt that are cached already.
    pub cached: usize,
    /// The prefixes to read and cache, by length, before the whole prompt is sent.
    pub prefixes: Vec<usize>,
}

pub struct CacheTracker {
    layout: Layout,
    /// The longest prefix cached of each prompt.
    prompts: Vec<Vec<TokenId>>,
    /// Room taken by all copies, and by the largest, in tokens.
    held: usize,
    largest: usize,
}

impl CacheTracker {
    pub fn new(layout: Layout) -> Self {
        Self { layout, prompts: Vec::new(), held: 0, largest: 0 }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The last prefix ends with the documents, where the next question can use it. The whole
    /// prompt is never one: mistralrs reads from the start a prompt that it has cached to the end.
    pub fn plan(&self, prompt: &Prompt) -> PrefillPlan {
        let shared_with = |other: &Vec<TokenId>| other.iter().zip(&prompt.tokens).take_while(|(a, b)| a == b).count();
        let mut cached = self.prompts.iter().map(shared_with).max().unwrap_or(0);
        if matches!(self.layout, Layout::Paged { .. }) {
            cached -= cached % BLOCK;
        }
        let step = self.layout.step(prompt.tokens.len()).unwrap_or(prompt.tokens.len());
        let mut prefixes: Vec<usize> = (cached..prompt.shared).step_by(step).skip(1).chain([prompt.shared]).collect();
        prefixes.extend((prompt.shared..prompt.tokens.len()).step_by(step).skip(1));
        let mut last = cached;
        prefixes.retain_mut(|length| {
            *length = safe_length(*length);
            let worthwhile = *length >= last + SHORTEST_STEP
                && *length + SHORTEST_STEP <= prompt.tokens.len().max(prompt.shared + SHORTEST_STEP);
            last = if worthwhile { *length } else { last };
            worthwhile
        });
        PrefillPlan { cached, prefixes }
    }

    /// Whether the plan's copies fit beside those that are held.
    pub fn has_room_for(&self, plan: &PrefillPlan, prompt: &Prompt) -> bool {
        let Layout::Copies { budget, bytes_per_token } = self.layout else { return true };
        let copies: usize = plan.prefixes.iter().map(|&length| self.room_of(length)).sum();
        (self.held + copies + WORKING_COPIES * self.room_of(prompt.tokens.len())) * bytes_per_token <= budget
    }

    pub fn record(&mut self, prefix: &[TokenId]) {
        self.largest = self.room_of(prefix.len());
        self.held += self.largest;
        // The pool may have given any other prompt's blocks away.
        let is_paged = matches!(self.layout, Layout::Paged { .. });
        self.prompts.retain(|other| !is_paged && !prefix.starts_with(other));
        self.prompts.push(prefix.to_vec());
    }

    /// A copy inherits the size of the one that it started from, even for a few shared tokens.
    fn room_of(&self, length: usize) -> usize {
        length.next_multiple_of(GROWTH).max(self.largest)
    }
}

/// `length`, or one less: after a hit in the paged cache, a single new token is read wrong.
pub fn safe_length(length: usize) -> usize {
    length - usize::from(length > 1 && length % BLOCK == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOMY: Layout = Layout::Copies { budget: 1 << 34, bytes_per_token: 1000 };

    fn prompt(shared: usize, length: usize) -> Prompt {
        Prompt { tokens: (0..length as TokenId).collect(), shared }
    }

    #[test]
    fn a_second_question_reads_no_prefix_again() {
        let (mut tracker, prompt) = (CacheTracker::new(ROOMY), prompt(700, 720));
        assert_eq!(tracker.plan(&prompt), PrefillPlan { cached: 0, prefixes: vec![256, 512, 700] });
        tracker.record(&prompt.tokens[..700]);
        assert_eq!(tracker.plan(&prompt), PrefillPlan { cached: 700, prefixes: vec![] });
    }

    #[test]
    fn on_a_gpu_no_step_is_long_or_leaves_one_token_in_a_block() {
        for (shared, heads) in (131_072..131_140).flat_map(|shared| [4, 32, 64].map(|heads| (shared, heads))) {
            let prompt = prompt(shared, shared + 5000);
            let mut lengths = CacheTracker::new(Layout::Paged { heads }).plan(&prompt).prefixes;
            assert!(lengths.iter().all(|length| length % BLOCK != 1));
            lengths.insert(0, 0);
            lengths.push(prompt.tokens.len());
            assert!(lengths.windows(2).all(|pair| (1..=GPU_STEP + BLOCK).contains(&(pair[1] - pair[0]))));
            assert!(lengths.windows(2).all(|pair| i32::try_from(heads * (pair[1] - pair[0]) * pair[1]).is_ok()));
        }
    }

    #[test]
    fn copies_stay_within_the_memory() {
        let layout = Layout::Copies { budget: 10 << 30, bytes_per_token: 229_376 };
        let longest = layout.longest_context(40_960);
        assert!((8000..12_000).contains(&longest));
        let (mut tracker, first) = (CacheTracker::new(layout), prompt(longest - 50, longest));
        let plan = tracker.plan(&first);
        assert!(tracker.has_room_for(&plan, &first));
        plan.prefixes.iter().for_each(|&length| tracker.record(&first.tokens[..length]));

        let other = Prompt { tokens: first.tokens.iter().rev().copied().collect(), ..first };
        assert!(!tracker.has_room_for(&tracker.plan(&other), &other));
    }
}
