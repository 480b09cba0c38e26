//! Where in its file a stretch of a document's text is: on the page, in a sheet, or in a part with a name.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::marks::{Mark, MarkedText, Origin, Spot};
use crate::{Extracted, PageMap};

/// Of the stored bytes: a line of JSON, and then the marks.
const VERSION: u32 = 1;
const MARK_BYTES: usize = 18;
const MOST_BOXES: usize = 500;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub(crate) marks: Vec<Mark>,
    /// Sheets, slides and attachments, in order.
    sections: Vec<(Range<usize>, String)>,
    pub(crate) comments: Vec<Range<usize>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placement {
    /// One for each line.
    pub boxes: Vec<PageBox>,
    pub label: Option<String>,
    pub ocr: Option<Ocr>,
}

/// In fractions of the page's picture, from its top left corner.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PageBox {
    /// From 1.
    pub page: u32,
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ocr {
    /// Of the least sure word, from 0 to 1. None for text that another program recognised.
    pub confidence: Option<f32>,
}

impl Layout {
    pub fn place(&self, bytes: Range<usize>, pages: &PageMap) -> Placement {
        let first = self.marks.partition_point(|mark| mark.end as usize <= bytes.start);
        let count = self.marks[first..].partition_point(|mark| (mark.start as usize) < bytes.end);
        let marks = &self.marks[first..first + count];
        let confidences = marks.iter().filter_map(|mark| match mark.origin {
            Origin::Typed => None,
            Origin::OcrLayer => Some(None),
            Origin::Ocr(percent) => Some(Some(percent)),
        });
        let ocr = confidences.min().map(|least| Ocr { confidence: least.map(|percent| f32::from(percent) / 100.0) });
        Placement { boxes: boxes(marks, pages), label: self.label(bytes, marks), ocr }
    }

    /// That of the section in which `bytes` begin.
    fn label(&self, bytes: Range<usize>, marks: &[Mark]) -> Option<String> {
        let section = self.sections.get(self.sections.partition_point(|(own, _)| own.end <= bytes.start));
        let name = section.filter(|(own, _)| own.start < bytes.end).map(|(own, name)| {
            let cells = marks.iter().filter(|mark| own.contains(&(mark.start as usize)));
            cell_range(cells).map_or_else(|| name.clone(), |cells| format!("{name}!{cells}"))
        });
        let comment = self.comments.get(self.comments.partition_point(|own| own.end <= bytes.start));
        match (name, comment.is_some_and(|own| own.start < bytes.end)) {
            (Some(name), true) => Some(format!("{name}, comment")),
            (None, true) => Some("Comment".into()),
            (name, false) => name,
        }
    }

    /// Empty if there is nothing to tell.
    pub fn to_bytes(&self) -> Vec<u8> {
        if *self == Self::default() {
            return Vec::new();
        }
        let mut bytes = format!("{}\n", serde_json::json!([VERSION, self.sections, self.comments])).into_bytes();
        bytes.reserve(self.marks.len() * MARK_BYTES);
        for mark in &self.marks {
            let (kind, place) = match mark.spot {
                Spot::Nowhere => (0, 0),
                Spot::Area(edges) => (1, edges.iter().rfold(0, |all, &edge| all << 16 | u64::from(edge))),
                Spot::Cell { row, column } => (2, u64::from(row) << 32 | u64::from(column)),
            };
            let origin = match mark.origin {
                Origin::Typed => 255,
                Origin::OcrLayer => 254,
                Origin::Ocr(percent) => percent,
            };
            bytes.extend((u64::from(mark.end) << 32 | u64::from(mark.start)).to_le_bytes());
            bytes.extend(place.to_le_bytes());
            bytes.extend([kind, origin]);
        }
        bytes
    }

    /// None if they are not what [`Self::to_bytes`] gave.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        let (head, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n')? + 1);
        let (version, sections, comments): (u32, _, _) = serde_json::from_slice(head).ok()?;
        let mark = |record: &[u8; MARK_BYTES]| {
            let [range, place] = [0, 1].map(|at| u64::from_le_bytes(record.as_chunks().0[at]));
            let spot = match record[16] {
                1 => Spot::Area([0, 16, 32, 48].map(|shift| (place >> shift) as u16)),
                2 => Spot::Cell { row: (place >> 32) as u32, column: place as u32 },
                _ => Spot::Nowhere,
            };
            let origin = match record[17] {
                255 => Origin::Typed,
                254 => Origin::OcrLayer,
                percent => Origin::Ocr(percent),
            };
            Mark { start: range as u32, end: (range >> 32) as u32, spot, origin }
        };
        let (records, left_over) = rest.as_chunks();
        (version == VERSION && left_over.is_empty()).then(|| Self {
            marks: records.iter().map(mark).collect(),
            sections,
            comments,
        })
    }
}

fn boxes(marks: &[Mark], pages: &PageMap) -> Vec<PageBox> {
    let mut boxes: Vec<PageBox> = Vec::new();
    for mark in marks {
        let start = mark.start as usize;
        let (Spot::Area(edges), Some((page, _))) = (mark.spot, pages.pages_of(start..start)) else { continue };
        let [left, top, right, bottom] = edges.map(|edge| (f32::from(edge) / 6.5535).round() / 10_000.0);
        let shares_line = |line: &&mut PageBox| {
            let shared = line.bottom.min(bottom) - line.top.max(top);
            line.page == page && shared > 0.5 * (bottom - top).min(line.bottom - line.top)
        };
        if let Some(line) = boxes.last_mut().filter(shares_line) {
            (line.left, line.top) = (line.left.min(left), line.top.min(top));
            (line.right, line.bottom) = (line.right.max(right), line.bottom.max(bottom));
        } else if boxes.len() < MOST_BOXES {
            boxes.push(PageBox { page, left, top, right, bottom });
        } else {
            break;
        }
    }
    boxes
}

/// As in `B7` or `A7:D9`.
fn cell_range<'a>(marks: impl Iterator<Item = &'a Mark>) -> Option<String> {
    let cells = marks.filter_map(|mark| match mark.spot {
        Spot::Cell { row, column } => Some([row, column, row, column]),
        _ => None,
    });
    let [top, left, bottom, right] =
        cells.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])?;
    let (first, last) = (cell_name(top, left), cell_name(bottom, right));
    Some(if first == last { first } else { format!("{first}:{last}") })
}

pub(crate) fn cell_name(row: u32, column: u32) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters: Vec<char> = places.map(|place| char::from(b'A' + (place % 26) as u8)).collect();
    format!("{}{}", letters.iter().rev().collect::<String>(), u64::from(row) + 1)
}

impl From<MarkedText> for Extracted {
    fn from(MarkedText { text, marks }: MarkedText) -> Self {
        Self { text, layout: Layout { marks, ..Layout::default() }, ..Self::default() }
    }
}

impl From<String> for Extracted {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Extracted {
    /// Adds a part after a blank line, under `heading` unless that is empty. The part's own pages become sections,
    /// since they are none of this file's.
    pub(crate) fn append(&mut self, name: Option<&str>, heading: &str, part: impl Into<Self>) {
        let Self { text, layout, pages, .. } = part.into();
        if text.trim().is_empty() {
            return;
        }
        let paragraph = |text: &str| if text.is_empty() { "" } else { "\n\n" };
        self.text += paragraph(&self.text);
        let start = self.text.len();
        self.text.extend([heading, paragraph(heading)]);
        let shift = self.text.len();
        self.text += &text;

        let moved = |range: Range<usize>| range.start + shift..range.end + shift;
        self.layout.comments.extend(layout.comments.into_iter().map(moved));
        for Mark { start, end, spot, origin } in layout.marks {
            let spot = if matches!(spot, Spot::Area(_)) { Spot::Nowhere } else { spot };
            if spot != Spot::Nowhere || origin != Origin::Typed {
                self.layout.marks.push(Mark { start: start + shift as u32, end: end + shift as u32, spot, origin });
            }
        }
        let Some(name) = name else { return };
        let ends = pages.0.iter().skip(1).copied().chain([text.len()]);
        let paged = pages.0.iter().zip(ends).zip(1..).map(|((&start, end), page)| (start..end, format!("page {page}")));
        let mut done = start;
        for (range, inner) in layout.sections.into_iter().chain(paged.filter(|_| pages.0.len() > 1)) {
            let range = moved(range);
            self.layout
                .sections
                .extend([(done..range.start, name.to_owned()), (range.clone(), format!("{name}, {inner}"))]);
            done = range.end;
        }
        self.layout.sections.push((done..self.text.len(), name.to_owned()));
    }
}
