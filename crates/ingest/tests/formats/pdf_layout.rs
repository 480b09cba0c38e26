//! The order of a PDF's text: tables, and sentences that something stands in the way of.

use super::pdf::{at, pdf};
use super::*;

const PROSE: [&str; 5] = [
    "The fences are kept in repair by the grower all year.",
    "If frost destroys more than half of the blossom in a",
    "season, or hail spoils the fruit, the grower is not",
    "liable for the autumn instalment of the rent that is",
    "due.",
];

fn lines(x: usize, first: usize, texts: &[&str]) -> String {
    texts.iter().zip(first..).map(|(text, line)| at(x, line, text)).collect()
}

/// Between columns 100 wide, and between rows at these lines.
fn rules(columns: usize, rows: &[usize]) -> String {
    let y = |line: &usize| 789 - 12 * line;
    let level = rows.iter().map(|line| format!("15 {0} m {1} {0} l S ", y(line), 15 + 100 * columns));
    let upright = (0..=columns)
        .map(|column| format!("{0} {1} m {0} {2} l S ", 15 + 100 * column, y(&rows[0]), y(&rows[rows.len() - 1])));
    level.chain(upright).collect()
}

#[test]
fn a_cell_keeps_its_column_whichever_others_are_empty_with_rules_or_without_and_across_pages() {
    for mut chance in (0..CASES).map(fastrand::Rng::with_seed) {
        let (columns, height, is_ruled) = (chance.usize(3..6), chance.usize(3..12), chance.bool());
        let mut rows = vec![words(&mut chance, columns, columns)];
        for _ in 1..height {
            let kept = chance.usize(1..columns);
            let figures = (1..columns)
                .map(|column| if column == kept || chance.bool() { chance.u16(..).to_string() } else { String::new() });
            rows.push(["Item".to_owned()].into_iter().chain(figures).collect());
        }
        let page = |rows: &[Vec<String>]| {
            let cells = rows.iter().zip(20..).flat_map(|(row, line)| {
                row.iter().enumerate().map(move |(column, text)| at(20 + 100 * column, line, text))
            });
            cells
                .chain(is_ruled.then(|| rules(columns, &(20..=20 + rows.len()).collect::<Vec<_>>())))
                .collect::<String>()
        };
        let (first, second) = rows.split_at(chance.usize(2..height));
        let expected: Vec<_> = rows.iter().map(|row| row.join("\t").trim_end().to_owned()).collect();
        assert_eq!(read(pdf(&[page(first), page(second)])).text, expected.join("\n"), "ruled: {is_ruled}");
    }
}

#[test]
fn wrapped_cells_stay_whole_and_merged_ones_are_repeated() {
    let cells = [["The pump", "hums but is", "dry"], ["Air is", "trapped in", "the hose"]];
    let by_cell = lines(20, 10, &cells[0]) + &lines(120, 10, &cells[1]);
    let by_line: String =
        (0..3).map(|line| at(20, 10 + line, cells[0][line]) + &at(120, 10 + line, cells[1][line])).collect();
    for content in [by_cell.clone(), by_line.clone(), by_cell + &rules(2, &[10, 13]), by_line + &rules(2, &[10, 13])] {
        assert_eq!(read(pdf(&[content])).text, "The pump hums but is dry\tAir is trapped in the hose");
    }
    let inner = "115 657 m 215 657 l S 115 645 m 215 645 l S ";
    let merged = at(20, 11, "North") + &lines(120, 10, &["Car", "Van", "Bus"]) + &rules(2, &[10, 13]) + inner;
    assert_eq!(read(pdf(&[merged])).text, "North\tCar\nNorth\tVan\nNorth\tBus");
    let stacked = lines(20, 10, &["rent", "keys"]) + &lines(120, 10, &["900", "5"]) + &rules(2, &[10, 12]);
    assert_eq!(read(pdf(&[stacked])).text, "rent\t900\nkeys\t5");
}

#[test]
fn no_note_or_lone_header_or_footer_cuts_a_sentence_and_each_keeps_its_page() {
    let small = |y: usize, text: &str| format!("BT /F 8 Tf 20 {y} Td ({text}) Tj ET ");
    let (ending, beginning) = (lines(20, 30, &PROSE[..3]), lines(20, 6, &PROSE[3..]));
    let cases = [
        (
            ending.clone() + &small(300, "1 Pruning is done in winter."),
            beginning.clone(),
            "Pruning is done in winter.",
            1,
        ),
        (ending.clone() + &at(20, 63, "Orchard lease"), beginning.clone(), "Orchard lease", 1),
        (ending, at(20, 1, "Orchard lease, continued") + &beginning, "Orchard lease, continued", 2),
    ];
    for (first, second, aside, page) in cases {
        let document = read(pdf(&[first, second]));
        assert!(document.text.contains(&PROSE[1..].join("\n")), "{document:?}");
        assert_eq!(place(&document, aside).boxes[0].page, page);
    }
}

#[test]
fn line_numbers_are_left_out_and_a_table_s_numbers_are_not() {
    let numbers = lines(20, 10, &["1", "2", "3", "4", "5"]);
    let document = read(pdf(&[numbers.clone() + &lines(60, 10, &PROSE)]));
    assert!(document.text == PROSE.join("\n") && warns(&document, "Line numbers"), "{document:?}");
    let items = read(pdf(&[numbers + &lines(60, 10, &[PROSE[0]; 5])]));
    assert!(items.text.starts_with("1\tThe fences") && items.warnings.is_empty(), "{items:?}");
}

#[test]
fn a_table_below_two_columns_follows_both() {
    let (left, right) = (
        ["The shed is open to members", "from dawn until dusk on each", "day of the year and all week."],
        ["Visitors must sign the book", "by the door and wear a jacket", "on the pontoon at all times."],
    );
    let content = lines(20, 10, &left) + &lines(320, 10, &right) + &at(20, 20, "Adults") + &at(150, 20, "40");
    assert_eq!(read(pdf(&[content])).text, [left, right].concat().join("\n") + "\n\nAdults\t40");
}
