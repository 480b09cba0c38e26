//! Questions over two tables and a report in prose, whose answers are computed.

use ear_core::Span;
use fastrand::Rng;

use super::text_generator::{TextGenerator, capitalised};
use crate::sample::{Sample, SampleDocument};

/// What a row is, the heading and values of the groups, and what is counted: two columns of the first table, then one
/// of the second.
type Theme = (&'static str, &'static str, [&'static str; 3], [&'static str; 3]);

const THEMES: [Theme; 6] = [
    ("depot", "Region", ["northern", "coastal", "inland"], ["trucks", "loading bays", "drivers"]),
    ("clinic", "Setting", ["urban", "rural", "suburban"], ["beds", "nurses", "volunteers"]),
    ("store", "Format", ["outlet", "flagship", "franchise"], ["employees", "suppliers", "parking spaces"]),
    ("school", "Level", ["primary", "secondary", "technical"], ["pupils", "computers", "lockers"]),
    ("farm", "Terrain", ["upland", "lowland", "island"], ["sheep", "hectares", "beehives"]),
    ("hotel", "Class", ["budget", "business", "resort"], ["rooms", "restaurant seats", "bicycles"]),
];
const EVENTS: [&str; 6] = [
    "won the safety award",
    "was rebuilt after a storm",
    "hosted the annual meeting",
    "was the first to open",
    "switched to solar power",
    "was added most recently",
];
/// The documents of a sample.
const FIRST: usize = 0;
const SECOND: usize = 1;
const REPORT: usize = 2;

struct Row {
    name: String,
    group: usize,
    counts: [u32; 3],
    /// Its lines in the two tables.
    spans: Vec<Span>,
}

struct World {
    theme: Theme,
    owner: String,
    rows: Vec<Row>,
    /// Each one's title and text.
    documents: Vec<(String, String)>,
    headers: Vec<Span>,
    /// What the report says happened, to which row, and where it says so.
    events: Vec<(&'static str, usize, Span)>,
}

struct Question {
    kind: &'static str,
    text: String,
    answer: String,
    evidence: Vec<Span>,
    reasoning: String,
}

/// Each sample has tables of its own. Its id ends with the kind of its question.
pub fn tables(count: usize, random: &mut Rng) -> Vec<Sample> {
    let mut generator = TextGenerator::new(random);
    let sample = |number| {
        let world = World::new(&mut generator);
        let kinds = [World::filter, World::rank, World::total, World::difference, World::with_text, World::across];
        let Question { kind, text, answer, evidence, reasoning } =
            kinds[generator.random.usize(..kinds.len())](&world, &mut generator);
        let (id, answers) = (format!("tables-{number}-{kind}"), vec![answer]);
        let document = |(title, text): (String, String)| SampleDocument { title: Some(title), text: text.into() };
        let documents = world.documents.into_iter().map(document).collect();
        Sample { id, question: text, documents, answers, evidence, reasoning: Some(reasoning), ..Sample::default() }
    };
    (1..=count).map(sample).collect()
}

impl World {
    fn new(generator: &mut TextGenerator) -> Self {
        let theme @ (noun, heading, groups, counted) = THEMES[generator.random.usize(..THEMES.len())];
        let owner = generator.fill("{name} {Group|Trust|Holdings|Cooperative}", &[]);
        // No two counts are equal, so no ranking has a tie.
        let mut numbers: Vec<u32> = (4..generator.random.u32(60..400)).collect();
        generator.random.shuffle(&mut numbers);
        let row =
            |(index, &counts)| Row { name: generator.fill("{name}", &[]), group: index % 3, counts, spans: vec![] };
        let length = 6 + numbers[0] as usize % 7;
        let rows = numbers[1..].as_chunks().0.iter().take(length).enumerate().map(row).collect();
        let documents = ["main figures", "further figures", "yearly report"]
            .map(|title| (format!("{owner}: {title}"), String::new()));
        let mut world = Self { theme, owner, rows, documents: documents.into(), headers: vec![], events: vec![] };

        let owner = world.owner.clone();
        let (known, [a, b, c]) = ([("o", owner.as_str()), ("n", noun)], counted.map(capitalised));
        let noun_heading = capitalised(noun);
        for (table, header) in [(FIRST, format!("{heading} | {a} | {b}")), (SECOND, c)] {
            let openings = ["The table lists every {n} of {o}.", "{o} reports these figures for each {n}."];
            world.write(table, &generator.sentence(&openings, &known), "");
            let span = world.write(table, &format!("| {noun_heading} | {header} |"), "\n\n");
            world.headers.push(span);
            world.write(table, if table == FIRST { "|---|---|---|---|" } else { "|---|---|" }, "\n");
            generator.random.shuffle(&mut world.rows);
            for at in 0..length {
                let Row { name, group, counts: [a, b, c], .. } = &world.rows[at];
                let cells = if table == FIRST { format!("{} | {a} | {b}", groups[*group]) } else { c.to_string() };
                let span = world.write(table, &format!("| {name} | {cells} |"), "\n");
                world.rows[at].spans.push(span);
            }
        }
        world.write(REPORT, &generator.fill("{o} had a {busy|quiet|mixed|good} year.", &known), "");
        let mut events = EVENTS;
        generator.random.shuffle(&mut events);
        for event in events.into_iter().take(generator.random.usize(3..=5)) {
            let row = generator.random.usize(..length);
            let known = [known[1], ("r", &world.rows[row].name), ("e", event)];
            let sentence = generator.sentence(&["The {r} {n} {e}.", "It was the {n} at {r} that {e}."], &known);
            let span = world.write(REPORT, &sentence, " ");
            world.events.push((event, row, span));
        }
        world
    }

    fn write(&mut self, document: usize, sentence: &str, gap: &str) -> Span {
        let text = &mut self.documents[document].1;
        text.extend([gap, sentence]);
        Span { document, start: text.len() - sentence.len(), end: text.len() }
    }

    /// Without its header, a row's numbers mean nothing.
    fn lines(&self, table: usize, rows: &[&Row]) -> Vec<Span> {
        let mut spans: Vec<Span> = rows.iter().map(|row| row.spans[table]).chain([self.headers[table]]).collect();
        spans.sort_unstable();
        spans
    }

    /// One group's name and rows, from the highest in `column` down.
    fn group(&self, column: usize, random: &mut Rng) -> (&str, Vec<&Row>) {
        let group = random.usize(..3);
        let mut rows: Vec<&Row> = self.rows.iter().filter(|row| row.group == group).collect();
        rows.sort_by_key(|row| u32::MAX - row.counts[column]);
        (self.theme.2[group], rows)
    }

    /// In templates `{o}` is the owner, `{n}` what a row is, and `{c}` what `column` counts.
    fn ask(&self, generator: &mut TextGenerator, templates: &[&str], column: usize, more: &[(&str, &str)]) -> String {
        let known = [("o", self.owner.as_str()), ("n", self.theme.0), ("c", self.theme.3[column])];
        generator.sentence(templates, &[&known, more].concat())
    }

    fn listing(&self, rows: &[&Row], column: usize) -> String {
        let counts: Vec<String> = rows.iter().map(|row| format!("{} {}", row.name, row.counts[column])).collect();
        format!("{}: {}.", capitalised(self.theme.3[column]), counts.join(", "))
    }

    fn filter(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..2);
        let (group, rows) = self.group(column, generator.random);
        let limit = rows[generator.random.usize(..rows.len())].counts[column] / 5 * 5 + 5 * generator.random.u32(..2);
        let (side, order) = if generator.random.bool() { ("more", 1) } else { ("fewer", -1) };
        let answer = rows.iter().filter(|row| row.counts[column].cmp(&limit) as i32 == order).count().to_string();
        let condition = format!("{side} than {limit}");
        let templates = ["How many {g} {n}s of {o} have {t} {c}?", "At {o}, how many of the {g} {n}s report {t} {c}?"];
        let text = self.ask(generator, &templates, column, &[("g", group), ("t", &condition)]);
        let reasoning = format!("{} With {condition}: {answer}.", self.listing(&rows, column));
        Question { kind: "filter", text, answer, evidence: self.lines(FIRST, &rows), reasoning }
    }

    fn rank(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..2);
        let (group, rows) = self.group(column, generator.random);
        let ranks = [("most", 0), ("fewest", rows.len() - 1), ("second most", 1)];
        let (rank, at) = ranks[generator.random.usize(..rows.len().min(3))];
        let templates = ["Which {g} {n} of {o} has the {r} {c}?", "Among the {g} {n}s of {o}, which has the {r} {c}?"];
        let text = self.ask(generator, &templates, column, &[("g", group), ("r", rank)]);
        let answer = rows[at].name.clone();
        let reasoning = format!("{} {answer} has the {rank}.", self.listing(&rows, column));
        Question { kind: "rank", text, answer, evidence: self.lines(FIRST, &rows), reasoning }
    }

    fn total(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..2);
        let (group, rows) = self.group(column, generator.random);
        let templates =
            ["How many {c} do the {g} {n}s of {o} have in total?", "What is the sum of {c} over the {g} {n}s of {o}?"];
        let text = self.ask(generator, &templates, column, &[("g", group)]);
        let counts = rows.iter().map(|row| row.counts[column]);
        let answer = counts.clone().sum::<u32>().to_string();
        let reasoning =
            format!("{} = {answer}.", counts.map(|count| count.to_string()).collect::<Vec<_>>().join(" + "));
        Question { kind: "total", text, answer, evidence: self.lines(FIRST, &rows), reasoning }
    }

    fn difference(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..3);
        let mut rows = generator.random.choose_multiple(&self.rows, 2);
        rows.sort_by_key(|row| row.counts[column]);
        let templates = [
            "How many more {c} does the {a} {n} of {o} have than {b}?",
            "At {o}, by how many {c} does {a} exceed {b}?",
        ];
        let text = self.ask(generator, &templates, column, &[("a", &rows[1].name), ("b", &rows[0].name)]);
        let (low, high) = (rows[0].counts[column], rows[1].counts[column]);
        let (answer, reasoning) = ((high - low).to_string(), format!("{high} - {low} = {}.", high - low));
        Question { kind: "difference", text, answer, evidence: self.lines(column / 2, &rows), reasoning }
    }

    fn with_text(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..3);
        let (event, row, span) = self.events[generator.random.usize(..self.events.len())];
        let templates =
            ["How many {c} does the {n} of {o} that {e} have?", "At {o}, one {n} {e}. What is its number of {c}?"];
        let (text, row) = (self.ask(generator, &templates, column, &[("e", event)]), &self.rows[row]);
        let answer = row.counts[column].to_string();
        let reasoning = format!("{} {event}, and has {answer} {}.", row.name, self.theme.3[column]);
        Question {
            kind: "text",
            text,
            answer,
            evidence: [vec![span], self.lines(column / 2, &[row])].concat(),
            reasoning,
        }
    }

    fn across(&self, generator: &mut TextGenerator) -> Question {
        let column = generator.random.usize(..2);
        let (group, rows) = self.group(column, generator.random);
        let (rank, row) = if generator.random.bool() { ("most", rows[0]) } else { ("fewest", rows[rows.len() - 1]) };
        let templates = [
            "How many {d} does the {g} {n} of {o} with the {r} {c} have?",
            "Take the {g} {n} of {o} that has the {r} {c}. How many {d} does it have?",
        ];
        let other = self.theme.3[2];
        let text = self.ask(generator, &templates, column, &[("g", group), ("r", rank), ("d", other)]);
        let answer = row.counts[2].to_string();
        let reasoning = format!("{} {} has the {rank}, and {answer} {other}.", self.listing(&rows, column), row.name);
        let evidence = [self.lines(FIRST, &rows), self.lines(SECOND, &[row])].concat();
        Question { kind: "across", text, answer, evidence, reasoning }
    }
}
