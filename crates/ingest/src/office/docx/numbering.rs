//! Automatic clause numbers, which a file holds only as rules for counting.

use std::collections::{HashMap, HashSet};

use roxmltree::{Document, Node};

use crate::numerals;
use crate::xml::{attribute, find, is_on, named, number, value};

const LEVELS: usize = 9;
/// Styles may be based on each other in a circle.
pub const LONGEST_CHAIN: usize = 20;

type ById<'a> = HashMap<&'a str, Node<'a, 'a>>;

pub struct Numbering<'a> {
    lists: ById<'a>,
    definitions: ById<'a>,
    styles: ById<'a>,
    /// Lists with one definition count on from each other.
    counters: HashMap<&'a str, [Option<u32>; LEVELS]>,
    begun: HashSet<(&'a str, usize)>,
    /// Whether a number was written in digits because its own format is not known.
    pub fell_back: bool,
}

impl<'a> Numbering<'a> {
    pub fn new(numbering: Option<&'a Document<'a>>, styles: Option<&'a Document<'a>>) -> Self {
        let by_id = |part: Option<&'a Document<'a>>, name, id| {
            let nodes = part.into_iter().flat_map(|part| named(part.root_element(), name));
            nodes.filter_map(|node| Some((attribute(node, id)?, node))).collect()
        };
        Self {
            lists: by_id(numbering, "num", "numId"),
            definitions: by_id(numbering, "abstractNum", "abstractNumId"),
            styles: by_id(styles, "style", "styleId"),
            counters: HashMap::new(),
            begun: HashSet::new(),
            fell_back: false,
        }
    }

    /// Counts the paragraph, and returns its number or bullet with the space that follows.
    pub fn label(&mut self, paragraph: Node) -> Option<String> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let styles =
            std::iter::successors(style(value(paragraph, &["pPr", "pStyle"])), |&at| style(value(at, &["basedOn"])));
        let styles: Vec<_> = styles.take(LONGEST_CHAIN).collect();
        let setting = |name| {
            let path = ["pPr", "numPr", name];
            value(paragraph, &path).or_else(|| styles.iter().find_map(|&style| value(style, &path)))
        };
        let (&list_id, &list) = self.lists.get_key_value(setting("numId")?)?;
        let (definition_id, definition) = self.definition(list)?;
        let depth = setting("ilvl").or_else(|| {
            let is_linked =
                |level| styles.iter().any(|&style| attribute(style, "styleId") == value(level, &["pStyle"]));
            attribute(named(definition, "lvl").find(|&level| is_linked(level))?, "ilvl")
        });
        let depth = depth.map_or(Some(0), |depth| depth.parse().ok().filter(|&depth: &usize| depth < LEVELS))?;

        let at_depth = |parent, name, depth: usize| {
            named(parent, name).find(|&node| attribute(node, "ilvl").and_then(|at| at.parse().ok()) == Some(depth))
        };
        let changed = |depth| at_depth(list, "lvlOverride", depth);
        let level = |depth| changed(depth).and_then(|node| find(node, &["lvl"])).or(at_depth(definition, "lvl", depth));
        let restart = |depth| number(changed(depth)?, &["startOverride"]);
        let start = |depth| restart(depth).or_else(|| number(level(depth)?, &["start"])).unwrap_or(0);

        let counters = self.counters.entry(definition_id).or_default();
        if self.begun.insert((list_id, depth)) && restart(depth).is_some() {
            counters[depth] = None;
        }
        for (other, counter) in counters.iter_mut().enumerate() {
            let restarts_after = || level(other).and_then(|level| number(level, &["lvlRestart"]));
            if other < depth {
                counter.get_or_insert_with(|| start(other));
            } else if other == depth {
                *counter = Some(counter.map_or_else(|| start(depth), |count| count.saturating_add(1)));
            } else if restarts_after().is_none_or(|after| depth < after as usize) {
                *counter = None;
            }
        }

        let own = level(depth)?;
        if value(own, &["numFmt"]) == Some("bullet") {
            return Some("• ".into());
        }
        let mut label = value(own, &["lvlText"])?.to_owned();
        for (other, count) in counters.iter().enumerate() {
            let (mark, count) = (format!("%{}", other + 1), count.unwrap_or_else(|| start(other)));
            if label.contains(&mark) {
                let format = level(other).and_then(|level| value(level, &["numFmt"]));
                let format = format.filter(|&format| format == "decimalZero" || !is_on(own, &["isLgl"]));
                let spelled = numerals::spell(count, format.unwrap_or("decimal"));
                self.fell_back |= spelled.is_none();
                label = label.replace(&mark, &spelled.unwrap_or_else(|| count.to_string()));
            }
        }
        Some(if value(own, &["suff"]) == Some("nothing") { label } else { label + " " })
    }

    /// A definition may only name a style, whose list has the real one.
    fn definition(&self, list: Node<'a, 'a>) -> Option<(&'a str, Node<'a, 'a>)> {
        let direct =
            |list| self.definitions.get_key_value(value(list, &["abstractNumId"])?).map(|(&id, &node)| (id, node));
        let own = direct(list)?;
        let linked = || {
            let style = self.styles.get(value(own.1, &["numStyleLink"])?)?;
            direct(*self.lists.get(value(*style, &["pPr", "numPr", "numId"])?)?)
        };
        linked().or(Some(own))
    }
}
