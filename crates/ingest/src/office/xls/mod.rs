//! An Excel 97 workbook. calamine gives its values; how they are displayed is read here, from the records of [MS-XLS].

mod records;

use std::collections::HashMap;
use std::io::{Cursor, Read};

use calamine::{Data, Reader, SheetType, SheetVisible, Xls, XlsError};

use crate::context::{ParseContext, UNREAD_PICTURES};
use crate::office::sheet::{Position, Sheet, built_in_format, shown_number};
use crate::paragraph::{Look, Paragraph};
use crate::scripts::Script;
use crate::symbols::SymbolFont;
use crate::{Error, ErrorKind, Extracted};
use records::{CONTINUE, records, string, string_runs, word};

const FONT: u32 = 0x31;
const FORMAT: u32 = 0x41E;
const CELL_STYLE: u32 = 0xE0;
const SHEET: u32 = 0x85;
const ROW: u32 = 0x208;
const COLUMNS: u32 = 0x7D;
/// A formula, a label, a number, a truth value, and a short number.
const CELLS: [u32; 5] = [0x06, 0x204, 0x203, 0x205, 0x27E];
const SHARED_STRING: u32 = 0xFD;
const NUMBERS: u32 = 0xBD;
const OBJECT: u32 = 0x5D;
const OBJECT_TEXT: u32 = 0x1B6;
const NOTE: u32 = 0x1C;
const WHITE: u32 = 9;

#[derive(Default)]
struct Styles {
    /// Each with whether it is white.
    fonts: Vec<(Look, bool)>,
    formats: HashMap<u32, String>,
    /// Each one's font and format, and whether it has no fill.
    cells: Vec<(usize, u32, bool)>,
    sheet_offsets: Vec<usize>,
}

pub fn read(bytes: &[u8], context: &mut ParseContext) -> Result<Extracted, Error> {
    let damaged = |error: XlsError| match error {
        XlsError::Password => ErrorKind::Unsupported.because("the workbook has a password; save it without one"),
        _ => ErrorKind::Damaged.because(format!("the XLS file is cut or damaged ({error})")),
    };
    let mut workbook = Xls::new(Cursor::new(bytes)).map_err(damaged)?;
    let stream = workbook_stream(bytes).map_err(|error| damaged(error.into()))?;
    let (styles, mut book) = (Styles::new(&stream), Extracted::default());
    let runs = string_runs(&stream);
    for (listed, &offset) in workbook
        .sheets_metadata()
        .to_vec()
        .into_iter()
        .zip(&styles.sheet_offsets)
        .filter(|(own, _)| own.typ == SheetType::WorkSheet)
    {
        let values = workbook.worksheet_range(&listed.name).map_err(damaged)?;
        let merges = workbook
            .merge_cells_by_sheet_name(&listed.name)
            .map_err(damaged)?
            .iter()
            .map(|own| (own.start, own.end))
            .collect();
        let mut sheet =
            Sheet { name: listed.name, is_hidden: listed.visible != SheetVisible::Visible, merges, ..Sheet::default() };
        let style_of = read_sheet(stream.get(offset..).unwrap_or_default(), &mut sheet, context);
        let (top, left) = values.start().unwrap_or_default();
        for (row, column, value) in values.used_cells() {
            let position = (top + row as u32, left + column as u32);
            let (style, string) = style_of.get(&position).copied().unzip();
            let ((format, mut look), mut shown) = (styles.of(style), Paragraph::default());
            let number = |number| shown_number(number, format, workbook.has_1904_epoch());
            let text = match value {
                Data::Int(whole) => number(*whole as f64),
                Data::Float(real) => number(*real),
                Data::DateTime(time) => number(time.as_f64()),
                Data::Bool(truth) => truth.to_string().to_uppercase(),
                other => other.to_string(),
            };
            let (units, mut done) = (text.encode_utf16().collect::<Vec<_>>(), 0);
            let own_runs = string.flatten().and_then(|index| runs.get(index)).into_iter().flatten();
            for &(start, font) in own_runs.chain(&[(units.len(), 0)]) {
                let end = start.clamp(done, units.len());
                shown.write(&String::from_utf16_lossy(&units[done..end]), look, &mut context.omitted);
                (done, look) =
                    (end, Look { is_hidden: look.is_hidden, ..styles.fonts.get(font).map_or(look, |own| own.0) });
            }
            sheet.set(position, &shown.take());
        }
        sheet.append_to(&mut book, context)?;
    }
    Ok(book)
}

fn workbook_stream(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let (mut file, mut stream) = (cfb::CompoundFile::open(Cursor::new(bytes))?, Vec::new());
    let name = if file.is_stream("Workbook") { "Workbook" } else { "Book" };
    file.open_stream(name)?.take(bytes.len() as u64).read_to_end(&mut stream).map(|_| stream)
}

impl Styles {
    fn new(stream: &[u8]) -> Self {
        let (mut styles, is_old) = (Self::default(), word(stream, 4) < 0x600);
        for (kind, data) in records(stream) {
            let after = |at: usize| data.get(at..).unwrap_or_default();
            match kind {
                FONT => {
                    let script = [Script::Baseline, Script::Raised, Script::Lowered][word(data, 8) as usize % 3];
                    let look = Look {
                        script,
                        font: SymbolFont::named(&string(after(15))),
                        is_struck: word(data, 2) & 8 != 0,
                        is_hidden: false,
                    };
                    // No font has the number 4.
                    let count = if styles.fonts.len() == 3 { 2 } else { 1 };
                    styles.fonts.extend([(look, word(data, 4) == WHITE), Default::default()].into_iter().take(count));
                }
                FORMAT if is_old => {
                    _ = styles.formats.insert(word(data, 0), encoding_rs::WINDOWS_1252.decode(after(3)).0.into_owned())
                }
                FORMAT => _ = styles.formats.insert(word(data, 0), string(after(4))),
                CELL_STYLE => {
                    styles.cells.push((word(data, 0) as usize, word(data, 2), !is_old && word(data, 16) >> 10 == 0))
                }
                SHEET => styles.sheet_offsets.push((word(data, 0) | word(data, 2) << 16) as usize),
                _ => {}
            }
        }
        styles
    }

    fn of(&self, style: Option<u32>) -> (&str, Look) {
        let (font, id, is_unfilled) =
            style.and_then(|style| self.cells.get(style as usize).copied()).unwrap_or_default();
        let (look, is_white) = self.fonts.get(font).copied().unwrap_or_default();
        let format = self.formats.get(&id).map_or(built_in_format(id), String::as_str);
        (format, Look { is_hidden: is_white && is_unfilled || format == ";;;", ..look })
    }
}

/// Returns each cell's style, and the number of its shared string.
fn read_sheet(stream: &[u8], sheet: &mut Sheet, context: &mut ParseContext) -> HashMap<Position, (u32, Option<usize>)> {
    let (mut styles, mut texts) = (HashMap::new(), std::collections::BTreeMap::<u32, String>::new());
    let (mut object, mut wanted) = (0, 0);
    for (kind, data) in records(stream) {
        let (row, column) = (word(data, 0), word(data, 2));
        match kind {
            _ if CELLS.contains(&kind) => _ = styles.insert((row, column), (word(data, 4), None)),
            SHARED_STRING => {
                _ = styles.insert((row, column), (word(data, 4), Some((word(data, 6) | word(data, 8) << 16) as usize)))
            }
            NUMBERS => styles.extend(
                (column..)
                    .zip(data.get(4..).unwrap_or_default().chunks_exact(6))
                    .map(|(column, cell)| ((row, column), (word(cell, 0), None))),
            ),
            ROW if word(data, 12) & 0x20 != 0 => _ = sheet.hidden_rows.insert(row),
            COLUMNS if word(data, 8) & 1 != 0 => sheet.hidden_columns.push(row..=column),
            OBJECT if matches!(word(data, 4), 5 | 8) => {
                context.warn(if word(data, 4) == 5 { "Charts were not read." } else { UNREAD_PICTURES })
            }
            OBJECT => object = word(data, 6),
            OBJECT_TEXT => wanted = word(data, 10) as usize,
            CONTINUE if wanted > 0 => {
                let text = string(data);
                wanted = wanted.saturating_sub(text.encode_utf16().count());
                *texts.entry(object).or_default() += &text.replace('\0', "");
            }
            NOTE => sheet.add_comment((row, column), None, &texts.remove(&word(data, 6)).unwrap_or_default()),
            _ => {}
        }
    }
    sheet.appendix.extend(texts.into_values());
    styles
}
