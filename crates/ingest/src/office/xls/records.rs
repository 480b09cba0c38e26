//! The records that an Excel 97 workbook is a stream of.

const BEGIN: u32 = 0x809;
const END: u32 = 0x0A;
pub const CONTINUE: u32 = 0x3C;
const SHARED_STRINGS: u32 = 0xFC;

/// Where each font begins in a string, in UTF-16 units, with that font's number.
pub type Runs = Vec<(usize, usize)>;

/// Each one's kind and data, up to the end of the part that `stream` starts with.
pub fn records(mut stream: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let (kind, data);
        (kind, (data, stream)) = (word(stream, 0), stream.get(4..)?.split_at_checked(word(stream, 2) as usize)?);
        depth += i32::from(kind == BEGIN) - i32::from(kind == END);
        (depth > 0).then_some((kind, data))
    })
}

/// 0 beyond the end.
pub fn word(data: &[u8], at: usize) -> u32 {
    data.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
}

/// A byte that says whether the characters take one byte or two, and then they.
pub fn string(data: &[u8]) -> String {
    match data.split_first() {
        Some((flags, units)) if flags & 1 == 1 => {
            encoding_rs::UTF_16LE.decode_without_bom_handling(units).0.into_owned()
        }
        Some((_, bytes)) => bytes.iter().map(|&byte| char::from(byte)).collect(),
        None => String::new(),
    }
}

/// Those of each shared string. The table goes on over several records, and a string that is cut by one's end
/// says again how wide its characters are.
pub fn string_runs(stream: &[u8]) -> Vec<Runs> {
    let mut table = records(stream).skip_while(|(kind, _)| *kind != SHARED_STRINGS);
    let mut data = table.next().and_then(|(_, data)| data.get(8..)).unwrap_or_default();
    let mut rest = table.take_while(|(kind, _)| *kind == CONTINUE).map(|(_, data)| data);
    let mut take = |mut count: usize, mut width: Option<usize>| {
        let mut bytes = Vec::new();
        while count > 0 {
            if data.is_empty() {
                data = rest.next()?;
                width = if width.is_some() { Some(1 + usize::from(data.split_off_first()? & 1)) } else { None };
            }
            let taken = count.min(data.len().div_ceil(width.unwrap_or(1)));
            bytes.extend(data.split_off(..taken * width.unwrap_or(1))?);
            count -= taken;
        }
        Some(bytes)
    };
    let next = || {
        let head = take(3, None)?;
        let (flags, length) = (usize::from(head[2]), word(&head, 0) as usize);
        let (runs, phonetic) = (take(flags >> 2 & 2, None)?, take(flags & 4, None)?);
        take(length, Some(1 + (flags & 1)))?;
        let runs = take(4 * word(&runs, 0) as usize, None)?;
        take((word(&phonetic, 0) | word(&phonetic, 2) << 16) as usize, None)?;
        Some(runs.chunks(4).map(|run| (word(run, 0) as usize, word(run, 2) as usize)).collect())
    };
    std::iter::from_fn(next).collect()
}
