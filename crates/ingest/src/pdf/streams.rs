//! A PDF's streams, unpacked within a limit.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::Read;

use flate2::read::ZlibDecoder;
use hayro_syntax::Filter;
use hayro_syntax::object::{ObjectIdentifier, Stream};

pub struct Unpacker {
    /// Bytes so far. Once it is over the limit, every stream is empty.
    pub total: usize,
    /// Set by a stream that is not whole.
    pub met_damage: bool,
    limit: usize,
    counted: HashSet<ObjectIdentifier>,
}

impl Unpacker {
    pub fn new(limit: usize) -> Self {
        Self { total: 0, met_damage: false, limit, counted: HashSet::new() }
    }

    pub fn unpack<'a>(&mut self, stream: &Stream<'a>) -> Cow<'a, [u8]> {
        if self.total > self.limit {
            return Cow::default();
        }
        let data = self.inflate(stream).map(Cow::from).or_else(|| stream.decoded().ok());
        self.met_damage |= data.is_none();
        let data = data.unwrap_or_default();
        // A letterhead is drawn on every page, but is in the file once.
        if self.counted.insert(stream.obj_id()) || data.len() > self.limit {
            self.total += data.len();
        }
        if self.total > self.limit { Cow::default() } else { data }
    }

    /// The parser's own inflating has no limit, and passes over a wrong checksum in silence.
    fn inflate(&mut self, stream: &Stream) -> Option<Vec<u8>> {
        if !matches!(stream.filters()[..], [Filter::FlateDecode]) {
            return None;
        }
        let (packed, mut data) = (stream.raw_data(), Vec::new());
        let read = ZlibDecoder::new(&*packed).take(self.limit as u64 + 1).read_to_end(&mut data);
        self.met_damage |= read.is_err() && !packed.trim_ascii().is_empty();
        (read.is_ok() && (data.len() > self.limit || !stream.dict().contains_key("DecodeParms"))).then_some(data)
    }
}
