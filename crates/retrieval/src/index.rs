//! One document's sentences, passages and terms, and the bytes that they are stored as.

use std::collections::HashMap;
use std::ops::Range;

use crate::passages::{Context, Passage, passages};
use crate::terms::{Analyzer, Term};

/// A posting is a passage's number, and in these low bits how often it has the term.
const COUNT_BITS: u32 = 6;
const MOST_COUNTED: u32 = (1 << COUNT_BITS) - 1;

/// Made once for a text, which must be under 4 GiB. It holds offsets into that text, and none of its characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DocumentIndex {
    /// The text's CRC-32.
    text_checksum: u32,
    sentences: Vec<[u32; 2]>,
    /// Its own range, then those of its [`Context`].
    passages: Vec<[u32; 10]>,
    /// How many terms each passage has, with its context.
    lengths: Vec<[u32; 1]>,
    /// Sorted: a term's high and low half, and where its postings end.
    terms: Vec<[u32; 3]>,
    postings: Vec<[u32; 1]>,
    /// Empty until they are set.
    pub(crate) vectors: Vec<u8>,
}

impl DocumentIndex {
    /// Raised whenever sentences, passages, terms or their bytes change, so that stored documents are indexed anew.
    pub const VERSION: u32 = 4;

    pub fn new(text: &str) -> Self {
        let sentences = ear_core::sentences(text);
        let narrow = |offset: usize| u32::try_from(offset).expect("a document is under 4 GiB");
        let mut index = Self {
            text_checksum: crc32fast::hash(text.as_bytes()),
            sentences: sentences.iter().map(|sentence| [sentence.start, sentence.end].map(narrow)).collect(),
            ..Self::default()
        };
        let (mut analyzer, mut postings) = (Analyzer::new(), HashMap::<Term, Vec<u32>>::new());
        for (passage, number) in passages(text, &sentences).into_iter().zip(0_u32..) {
            let mut length = 0;
            for part in passage.parts() {
                analyzer.for_each_term(&text[part], |term, _| {
                    length += 1;
                    let holders = postings.entry(term).or_default();
                    match holders.last_mut().filter(|last| **last >> COUNT_BITS == number) {
                        Some(last) => *last += u32::from(*last & MOST_COUNTED < MOST_COUNTED),
                        None => holders.push(number << COUNT_BITS | 1),
                    }
                });
            }
            let Context { heading, clause_heading, caption, header_rows } = passage.context;
            let ranges = [passage.range, heading, clause_heading, caption, header_rows].map(|own| [own.start, own.end]);
            index.passages.push(std::array::from_fn(|at| narrow(ranges.as_flattened()[at])));
            index.lengths.push([length]);
        }
        let mut postings: Vec<_> = postings.into_iter().collect();
        postings.sort_unstable_by_key(|&(term, _)| term);
        for (term, holders) in postings {
            index.postings.extend(holders.into_iter().map(|posting| [posting]));
            index.terms.push([(term >> 32) as u32, term as u32, narrow(index.postings.len())]);
        }
        index
    }

    /// Without the vectors. Little-endian words: the version, the text's checksum, five tables that each begin with
    /// their length, and a checksum of all those.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes: Vec<u8> = [Self::VERSION, self.text_checksum].into_iter().flat_map(u32::to_le_bytes).collect();
        write_table(&self.sentences, &mut bytes);
        write_table(&self.passages, &mut bytes);
        write_table(&self.lengths, &mut bytes);
        write_table(&self.terms, &mut bytes);
        write_table(&self.postings, &mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// None if the bytes are damaged, or of another version.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let [version, text_checksum, tables @ ..] = body.as_chunks().0 else { return None };
        let (text_checksum, mut tables) = (u32::from_le_bytes(*text_checksum), tables);
        let is_sound =
            u32::from_le_bytes(*checksum) == crc32fast::hash(body) && u32::from_le_bytes(*version) == Self::VERSION;
        is_sound.then_some(())?;
        Some(Self {
            text_checksum,
            sentences: read_table(&mut tables)?,
            passages: read_table(&mut tables)?,
            lengths: read_table(&mut tables)?,
            terms: read_table(&mut tables)?,
            postings: read_table(&mut tables)?,
            vectors: Vec::new(),
        })
    }

    /// Its offsets are of no use in any other text.
    pub fn is_of(&self, text: &str) -> bool {
        self.text_checksum == crc32fast::hash(text.as_bytes())
    }

    pub fn has_vectors(&self) -> bool {
        !self.vectors.is_empty()
    }

    /// Takes what [`crate::Retriever::embed`] gave for all the passages, joined in order. Less is not used.
    #[must_use]
    pub fn with_vectors(self, vectors: Vec<u8>) -> Self {
        Self { vectors, ..self }
    }

    pub fn passage_count(&self) -> usize {
        self.passages.len()
    }

    pub fn passage_range(&self, passage: usize) -> Range<usize> {
        self.passage(passage).range
    }

    /// What the models score: the passage under its headings, and a table's rows under its caption and header.
    pub fn passage_text(&self, text: &str, passage: usize) -> String {
        self.passage(passage).parts().into_iter().map(|part| &text[part]).collect::<Vec<_>>().join("\n")
    }

    /// The sentences that `range` touches.
    pub fn sentences(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'_> {
        let first = self.sentences.partition_point(|&[_, end]| end as usize <= range.start);
        let sentences = self.sentences[first..].iter().map(|&[start, end]| start as usize..end as usize);
        sentences.take_while(move |sentence| sentence.start < range.end)
    }

    pub(crate) fn passage(&self, passage: usize) -> Passage {
        let words = &self.passages[passage];
        let [range, heading, clause_heading, caption, header_rows] =
            std::array::from_fn(|at| words[2 * at] as usize..words[2 * at + 1] as usize);
        Passage { range, context: Context { heading, clause_heading, caption, header_rows } }
    }

    /// The last passage that begins at or before `offset`.
    pub(crate) fn passage_at(&self, offset: usize) -> usize {
        self.passages.partition_point(|words| words[0] as usize <= offset).saturating_sub(1)
    }

    pub(crate) fn lengths(&self) -> &[u32] {
        self.lengths.as_flattened()
    }

    pub(crate) fn holders(&self, term: Term) -> Holders<'_> {
        let found = self.terms.binary_search_by_key(&term, |&[high, low, _]| u64::from(high) << 32 | u64::from(low));
        let end_of = |at: usize| self.terms[at][2] as usize;
        let range = found.map_or(0..0, |at| at.checked_sub(1).map_or(0, end_of)..end_of(at));
        Holders(self.postings[range].as_flattened())
    }
}

/// The passages of one document that have a term.
#[derive(Clone, Copy)]
pub struct Holders<'a>(&'a [u32]);

impl Holders<'_> {
    /// Each with how often it has the term.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (usize, u32)> {
        self.0.iter().map(|posting| ((posting >> COUNT_BITS) as usize, posting & MOST_COUNTED))
    }
}

fn write_table<const N: usize>(rows: &[[u32; N]], bytes: &mut Vec<u8>) {
    bytes.extend((rows.len() as u32).to_le_bytes());
    bytes.extend(rows.as_flattened().iter().flat_map(|word| word.to_le_bytes()));
}

fn read_table<const N: usize>(words: &mut &[[u8; 4]]) -> Option<Vec<[u32; N]>> {
    let rows = u32::from_le_bytes(*words.split_off_first()?) as usize;
    let table = words.split_off(..rows.checked_mul(N)?)?;
    Some(table.as_chunks::<N>().0.iter().map(|row| row.map(u32::from_le_bytes)).collect())
}
