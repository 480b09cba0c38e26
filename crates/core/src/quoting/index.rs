//! Every place where a quote may start, sorted by the bytes that follow it.

use std::iter::successors;

use libsais::SuffixArrayConstruction;

use crate::source::{Document, Span};
use crate::text::{is_blank, is_boundary, sentences, trim};
use crate::vocabulary::{TokenId, TrieNode, Vocabulary};

/// Ends each segment. UTF-8 never holds this byte, so no quote can cross it.
const SEPARATOR: u8 = 0xFF;
/// Written for each byte of a character that the vocabulary cannot spell. Offsets stay as they
/// are, and the reply's text is cut from the source.
const STAND_IN: u8 = b'?';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuoteUnit {
    /// Each quote is one whole sentence.
    Sentence,
    /// A quote starts and stops at any word.
    Span,
}

/// The starts `first..last` that go on with the same `depth` bytes: a quote being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cursor {
    first: usize,
    last: usize,
    pub depth: usize,
}

/// What can be quoted from some passages, for one vocabulary. Any number of decoders can share it.
#[derive(Clone)]
pub struct QuoteIndex {
    unit: QuoteUnit,
    /// The segments (distinct sentences, or passages), each followed by a separator.
    text: Vec<u8>,
    /// Where each segment begins in `text`, and in its source.
    segments: Vec<(usize, Span)>,
    starts: Vec<u32>,
    ends: BitSet,
    /// The largest mask by far, and the same for every quote.
    first_tokens: Vec<TokenId>,
}

impl QuoteIndex {
    /// `passages` must be in document order, start and end between sentences, and hold under 2 GiB.
    pub fn new(documents: &[Document], passages: &[Span], unit: QuoteUnit, vocabulary: &Vocabulary) -> Self {
        let spans = match unit {
            QuoteUnit::Sentence => sentences_within(documents, passages),
            QuoteUnit::Span => passages
                .iter()
                .map(|span| Span::new(span.document, trim(documents[span.document].text, span.start..span.end)))
                .filter(|span| span.start < span.end)
                .collect(),
        };
        Self::of_segments(documents, spans, unit, vocabulary)
    }

    /// Each of `spans` is one sentence, or for spans a stretch with no blanks at its ends.
    pub fn of_segments(documents: &[Document], spans: Vec<Span>, unit: QuoteUnit, vocabulary: &Vocabulary) -> Self {
        let (text, segments) = lay_out(documents, spans, vocabulary);
        assert!(i32::try_from(text.len()).is_ok(), "the passages hold 2 GiB or more");
        let (starts, ends) = match unit {
            QuoteUnit::Sentence => sort_sentences(&text, &segments),
            QuoteUnit::Span => sort_words(&text, &segments, documents),
        };
        let mut index = Self { unit, text, segments, starts, ends, first_tokens: Vec::new() };
        index.first_tokens = index.tokens_after(index.root(), vocabulary);
        index
    }

    pub(crate) fn unit(&self) -> QuoteUnit {
        self.unit
    }

    pub(crate) fn root(&self) -> Cursor {
        Cursor { first: 0, last: self.starts.len(), depth: 0 }
    }

    pub(crate) fn first_tokens(&self) -> &[TokenId] {
        &self.first_tokens
    }

    /// The cursor after `bytes`, if some place goes on with them.
    pub(crate) fn advance(&self, cursor: Cursor, bytes: &[u8]) -> Option<Cursor> {
        bytes.iter().try_fold(cursor, |cursor, &byte| {
            let first = self.end_of_run(cursor, cursor.first, |next| next < byte);
            let last = self.end_of_run(cursor, first, |next| next == byte);
            (first < last && byte != SEPARATOR).then_some(Cursor { first, last, depth: cursor.depth + 1 })
        })
    }

    /// Each byte that can come next, with the cursor after it.
    pub(crate) fn branches(&self, cursor: Cursor) -> impl Iterator<Item = (u8, Cursor)> {
        let branch_from = move |first: usize| {
            let byte = self.text[*self.starts[..cursor.last].get(first)? as usize + cursor.depth];
            let last = self.end_of_run(cursor, first, |next| next == byte);
            (byte != SEPARATOR).then_some((byte, Cursor { first, last, depth: cursor.depth + 1 }))
        };
        successors(branch_from(cursor.first), move |(_, branch)| branch_from(branch.last))
    }

    /// Every token whose bytes can come next: the index and the vocabulary's trie, walked together.
    pub(crate) fn tokens_after(&self, cursor: Cursor, vocabulary: &Vocabulary) -> Vec<TokenId> {
        let mut tokens = Vec::new();
        let mut unvisited: Vec<(Cursor, &TrieNode)> = vec![(cursor, vocabulary.root())];
        while let Some((cursor, node)) = unvisited.pop() {
            for (byte, branch) in self.branches(cursor) {
                if let Some(child) = vocabulary.child(node, byte) {
                    tokens.extend(child.token);
                    unvisited.push((branch, child));
                }
            }
        }
        tokens
    }

    /// The bytes that led to `cursor`.
    pub(crate) fn written(&self, cursor: Cursor) -> &[u8] {
        self.starts.get(cursor.first).map_or(&[], |&start| &self.text[start as usize..][..cursor.depth])
    }

    pub(crate) fn can_end(&self, cursor: Cursor) -> bool {
        self.starts_that_end(cursor).next().is_some()
    }

    /// The earliest place where what was written is a whole quote.
    pub(crate) fn span(&self, cursor: Cursor) -> Option<Span> {
        let at = self.starts_that_end(cursor).min()?;
        let (offset, segment) = self.segments[self.segments.partition_point(|&(offset, _)| offset <= at) - 1];
        let start = segment.start + at - offset;
        Some(Span::new(segment.document, start..start + cursor.depth))
    }

    /// The rest of the sentence, once only one is left.
    pub(crate) fn only_ending(&self, cursor: Cursor) -> Option<&[u8]> {
        (self.unit == QuoteUnit::Sentence && cursor.last - cursor.first == 1)
            .then(|| rest_of_segment(&self.text, self.starts[cursor.first] as usize + cursor.depth))
    }

    /// How the text goes on, once only one place holds the quote so far.
    pub(crate) fn only_continuation(&self, cursor: Cursor, most_bytes: usize) -> Option<&[u8]> {
        (cursor.last - cursor.first == 1).then(|| {
            let from = self.starts[cursor.first] as usize + cursor.depth;
            let rest = rest_of_segment(&self.text[..self.text.len().min(from + most_bytes)], from);
            // Whole characters can be tokenised as the model would write them.
            rest.utf8_chunks()
                .next()
                .filter(|chunk| !chunk.valid().is_empty())
                .map_or(rest, |chunk| chunk.valid().as_bytes())
        })
    }

    fn starts_that_end(&self, cursor: Cursor) -> impl Iterator<Item = usize> {
        let starts = self.starts[cursor.first..cursor.last].iter().map(|&start| start as usize);
        starts.filter(move |start| cursor.depth > 0 && self.ends.contains(start + cursor.depth))
    }

    fn end_of_run(&self, cursor: Cursor, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
        from + self.starts[from..cursor.last]
            .partition_point(|&start| belongs(self.text[start as usize + cursor.depth]))
    }
}

/// Sentence ends depend on the lines around them, so each document is split whole.
fn sentences_within(documents: &[Document], passages: &[Span]) -> Vec<Span> {
    let mut spans = Vec::new();
    for passages in passages.chunk_by(|a, b| a.document == b.document) {
        let document = passages[0].document;
        let all = sentences(documents[document].text);
        for passage in passages {
            let from = all.partition_point(|sentence| sentence.start < passage.start);
            let inside = all[from..].iter().take_while(|sentence| sentence.end <= passage.end);
            spans.extend(inside.map(|sentence| Span::new(document, sentence.clone())));
        }
    }
    spans
}

fn lay_out(documents: &[Document], spans: Vec<Span>, vocabulary: &Vocabulary) -> (Vec<u8>, Vec<(usize, Span)>) {
    let has_token: [bool; 256] = std::array::from_fn(|byte| vocabulary.token_of(&[byte as u8]).is_some());
    let is_spellable = |bytes: &[u8]| bytes.iter().all(|&byte| has_token[usize::from(byte)]);
    let mut text = Vec::with_capacity(spans.iter().map(|span| span.end - span.start + 1).sum());
    let mut segments = Vec::with_capacity(spans.len());
    for span in spans {
        let (source, offset) = (span.text(documents), text.len());
        text.extend(source.as_bytes());
        if !is_spellable(source.as_bytes()) {
            for (at, c) in source.char_indices() {
                let bytes = &mut text[offset + at..][..c.len_utf8()];
                if !is_spellable(bytes) {
                    bytes.fill(STAND_IN);
                }
            }
        }
        text.push(SEPARATOR);
        segments.push((offset, span));
    }
    (text, segments)
}

fn rest_of_segment(text: &[u8], from: usize) -> &[u8] {
    let rest = &text[from..];
    &rest[..memchr::memchr(SEPARATOR, rest).unwrap_or(rest.len())]
}

fn sort_sentences(text: &[u8], segments: &[(usize, Span)]) -> (Vec<u32>, BitSet) {
    let mut ends = BitSet::new(text.len());
    let mut sorted = Vec::with_capacity(segments.len());
    for &(offset, span) in segments {
        let end = offset + span.end - span.start;
        ends.insert(end);
        sorted.push((&text[offset..=end], offset as u32));
    }
    sorted.sort_unstable();
    sorted.dedup_by_key(|(sentence, _)| *sentence);
    (sorted.into_iter().map(|(_, offset)| offset).collect(), ends)
}

fn sort_words(text: &[u8], segments: &[(usize, Span)], documents: &[Document]) -> (Vec<u32>, BitSet) {
    let (mut starts, mut ends) = (BitSet::new(text.len()), BitSet::new(text.len()));
    for &(offset, span) in segments {
        let source = documents[span.document].text;
        let mut after_blank = true;
        for (at, c) in span.text(documents).char_indices() {
            let blank = is_blank(c);
            if !(blank && after_blank) && is_boundary(source, span.start + at) {
                if !blank {
                    starts.insert(offset + at);
                }
                if !after_blank {
                    ends.insert(offset + at);
                }
            }
            after_blank = blank;
        }
        ends.insert(offset + span.end - span.start);
    }
    let suffixes = SuffixArrayConstruction::for_text(text)
        .in_owned_buffer32()
        .single_threaded()
        .run()
        .expect("libsais fails only on bad arguments or without memory")
        .into_vec();
    (suffixes.into_iter().map(i32::cast_unsigned).filter(|&at| starts.contains(at as usize)).collect(), ends)
}

#[derive(Clone)]
struct BitSet(Vec<u64>);

impl BitSet {
    fn new(bits: usize) -> Self {
        Self(vec![0; bits.div_ceil(64)])
    }

    fn insert(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    fn contains(&self, bit: usize) -> bool {
        self.0[bit / 64] >> (bit % 64) & 1 == 1
    }
}
