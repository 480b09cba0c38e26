//! Byte offsets in the units that other languages index strings by.

const BLOCK_BYTES: usize = 512;

/// One position in two more units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offset {
    pub code_points: usize,
    pub utf16: usize,
}

impl Offset {
    /// For at most a block. Narrow counts are summed many at a time.
    fn after(self, bytes: &[u8]) -> Self {
        let code_points = usize::from(bytes.iter().map(|&byte| u16::from(byte & 0xC0 != 0x80)).sum::<u16>());
        let surrogate_pairs = usize::from(bytes.iter().map(|&byte| u16::from(byte >= 0xF0)).sum::<u16>());
        Self { code_points: self.code_points + code_points, utf16: self.utf16 + code_points + surrogate_pairs }
    }
}

/// Converts any byte offset of one text in constant time.
pub struct OffsetMap<'a> {
    text: &'a [u8],
    block_starts: Vec<Offset>,
}

impl<'a> OffsetMap<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut offset = Offset::default();
        let mut block_starts = vec![offset];
        for block in text.as_bytes().chunks_exact(BLOCK_BYTES) {
            offset = offset.after(block);
            block_starts.push(offset);
        }
        Self { text: text.as_bytes(), block_starts }
    }

    pub fn at(&self, byte: usize) -> Offset {
        let block = byte / BLOCK_BYTES;
        self.block_starts[block].after(&self.text[block * BLOCK_BYTES..byte])
    }
}
