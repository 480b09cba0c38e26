//! Rows as an XLSX file: a sheet of all answers, and an overview with a row for each file.

use rust_xlsxwriter::{Color, Format, FormatAlign, Workbook, Worksheet, XlsxError};

use super::rows::{Cell, HEADER, Row};

/// What a cell holds, in UTF-16 units.
const CELL_UNITS: usize = 32_767;
const CUT: &str = " [cut here; the JSON Lines results have the rest]";
const WIDTHS: [u16; HEADER.len()] = [30, 40, 30, 13, 9, 70, 12, 50, 12, 12];
const OVERVIEW_WIDTH: u16 = 28;
const NO_ANSWER: Color = Color::RGB(0x00FC_F1D9);

pub fn write(rows: Vec<Row>) -> Result<Vec<u8>, XlsxError> {
    let plain = Format::new().set_text_wrap().set_align(FormatAlign::Top);
    let (bold, marked) = (plain.clone().set_bold(), plain.clone().set_background_color(NO_ANSWER));
    let (mut answers, mut overview) = (Worksheet::new(), Worksheet::new());
    answers.set_name("Answers")?.set_freeze_panes(1, 1)?.autofilter(
        0,
        0,
        rows.len() as u32,
        HEADER.len() as u16 - 1,
    )?;
    overview.set_name("Overview")?.set_freeze_panes(1, 1)?.set_column_width(0, WIDTHS[0])?;
    overview.write_string_with_format(0, 0, HEADER[0], &bold)?;
    for (column, (name, width)) in (0..).zip(HEADER.into_iter().zip(WIDTHS)) {
        answers.set_column_width(column, width)?.write_string_with_format(0, column, name, &bold)?;
    }

    let mut file_line = 0;
    for (line, row) in (1..).zip(rows) {
        let (format, column) =
            (if row.is_answered { &plain } else { &marked }, row.question_index.unwrap_or(0) as u16 + 1);
        if column == 1 {
            file_line += 1;
            write_cell(&mut overview, (file_line, 0), row.file.as_str().into(), &plain)?;
        }
        if file_line == 1 {
            write_cell(
                overview.set_column_width(column, OVERVIEW_WIDTH)?,
                (0, column),
                row.question.as_str().into(),
                &bold,
            )?;
        }
        write_cell(&mut overview, (file_line, column), row.value.clone(), format)?;
        for (column, cell) in (0..).zip(row.cells()) {
            write_cell(&mut answers, (line, column), cell, format)?;
        }
    }
    let mut workbook = Workbook::new();
    workbook.push_worksheet(answers);
    workbook.push_worksheet(overview);
    workbook.save_to_buffer()
}

/// A text is written as one, and so is never a formula.
fn write_cell(sheet: &mut Worksheet, (line, column): (u32, u16), cell: Cell, format: &Format) -> Result<(), XlsxError> {
    match cell {
        Cell::Number(number) => sheet.write_number_with_format(line, column, number, format).map(drop),
        Cell::Text(mut text) => {
            if text.encode_utf16().count() > CELL_UNITS {
                text.truncate(text.floor_char_boundary(CELL_UNITS - CUT.len()));
                text += CUT;
            }
            sheet.write_string_with_format(line, column, text, format).map(drop)
        }
    }
}
