//! A spreadsheet's sheet as text: a line for each row, with its cells as they are displayed.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ssfmt::{DateSystem, FormatOptions};

use crate::context::{ParseContext, comment_on, ink};
use crate::layout::cell_name;
use crate::marks::{MarkedText, Origin, Spot};
use crate::{Error, Extracted};

/// Weekdays, halves of the day and eras, which the library would print as they stand.
const EAST_ASIAN_CODES: [(&str, &str); 5] =
    [("aaaa", "dddd"), ("aaa", "ddd"), ("上午/下午", ""), ("]ggge", "]yyyy"), ("]ge", "]yyyy")];

/// A row and a column, from 0.
pub type Position = (u32, u32);

#[derive(Default)]
pub struct Sheet {
    pub name: String,
    pub is_hidden: bool,
    pub cells: BTreeMap<Position, String>,
    /// Each from its first cell to its last.
    pub merges: Vec<(Position, Position)>,
    pub hidden_rows: BTreeSet<u32>,
    pub hidden_columns: Vec<RangeInclusive<u32>>,
    /// Comments, text boxes and charts.
    pub appendix: Vec<String>,
}

impl Sheet {
    pub fn set(&mut self, position: Position, text: &str) {
        if ink(text) > 0 {
            self.cells.insert(position, text.split_whitespace().collect::<Vec<_>>().join(" "));
        }
    }

    pub fn add_comment(&mut self, (row, column): Position, author: Option<&str>, text: &str) {
        self.appendix.extend(comment_on(&cell_name(row, column), author, text));
    }

    pub fn append_to(mut self, book: &mut Extracted, context: &mut ParseContext) -> Result<(), Error> {
        let is_hidden = |&(row, column): &Position| {
            self.is_hidden
                || self.hidden_rows.contains(&row)
                || self.hidden_columns.iter().any(|own| own.contains(&column))
        };
        let rows: BTreeSet<u32> =
            self.cells.keys().filter(|position| !is_hidden(position)).map(|(row, _)| *row).collect();
        for &(first, last) in self.merges.iter().filter(|(first, last)| first.0 < last.0) {
            let Some(text) = self.cells.get(&first).cloned() else { continue };
            for &row in rows.range(first.0 + 1..=last.0) {
                self.cells.insert((row, first.1), context.expansion.copy(&text));
                context.expansion.check()?;
            }
        }
        context.omitted.hidden +=
            self.cells.extract_if(.., |position, _| is_hidden(position)).map(|(_, text)| ink(&text)).sum::<usize>();

        let columns: Vec<u32> =
            self.cells.keys().map(|(_, column)| *column).collect::<BTreeSet<_>>().into_iter().collect();
        let (mut text, mut last) = (MarkedText::default(), None::<(u32, usize)>);
        for (&(row, column), cell) in &self.cells {
            let place = columns.partition_point(|&other| other < column);
            let before = last.filter(|(own, _)| *own == row).map(|(_, place)| place);
            text.text.extend((before.is_none() && last.is_some()).then_some('\n'));
            let bars = " | ".repeat(place - before.unwrap_or(0));
            text.text += if before.is_some() { &bars } else { bars.trim_start() };
            let start = text.text.len();
            text.text += cell;
            text.mark(start, Spot::Cell { row, column }, Origin::Typed);
            context.options.limits.check_text(book.text.len() + text.text.len())?;
            last = Some((row, place));
        }
        self.appendix.into_iter().filter(|_| !self.is_hidden).for_each(|block| text.join("\n\n", &block.into()));
        let name = self.name.replace(char::is_control, " ");
        book.append(Some(&name), &name, text);
        Ok(())
    }
}

/// The code of a number format that a file need not spell out. Those that follow the reader's country get one that
/// no country misreads.
pub fn built_in_format(id: u32) -> &'static str {
    match id {
        5 | 6 | 41 | 42 => "#,##0;(#,##0)",
        7 | 8 | 43 | 44 => "#,##0.00;(#,##0.00)",
        14 | 28..=30 | 51 | 53 | 54 => "yyyy-mm-dd",
        22 => "yyyy-mm-dd h:mm",
        27 | 36 | 50 | 52 | 57 => "yyyy\"年\"m\"月\"",
        31 => "yyyy\"年\"m\"月\"d\"日\"",
        58 => "m\"月\"d\"日\"",
        32..=35 | 55 | 56 => "h:mm:ss",
        _ => ssfmt::format_code_from_id(id).unwrap_or("General"),
    }
}

/// Excel has two epochs for its dates.
pub fn shown_number(number: f64, code: &str, counts_from_1904: bool) -> String {
    let date_system = if counts_from_1904 { DateSystem::Date1904 } else { DateSystem::Date1900 };
    // Excel shows 15 digits, which hides the errors of binary fractions. Only a narrow cell shows fewer.
    let plain = || format!("{number:.14e}").parse::<f64>().unwrap_or(number).to_string();
    if code.eq_ignore_ascii_case("General") || code == "@" {
        return plain();
    }
    let mut code = Cow::from(code);
    // The library loses the number where "General" has a unit or a locale beside it.
    if code.contains("General") {
        let decimals = plain().split_once('.').map(|(_, digits)| format!(".{}", "0".repeat(digits.len())));
        code = code.replace("General", &format!("0{}", decimals.unwrap_or_default())).into();
    }
    for (own, western) in EAST_ASIAN_CODES {
        if code.contains(own) {
            code = code.replace(own, western).into();
        }
    }
    ssfmt::format(number, &code, &FormatOptions { date_system, ..FormatOptions::default() }).unwrap_or_else(|_| plain())
}
