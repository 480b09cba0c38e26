//! Fills templates with invented names and random values.

use std::collections::HashSet;

use fastrand::Rng;

pub const MONTHS: &str = "January|February|March|April|May|June|July|August|September|October|November|December";
const HEADS: &str = "Ambr|Blen|Brox|Carv|Cresk|Dulv|Drem|Elsk|Fenn|Frol|Glim|Gorv|Hask|Hulm|Isk|Jarv|Kelb|Krin|Lomb|\
    Murr|Nesk|Olv|Plen|Quor|Rusk|Skel|Strov|Tarn|Thrum|Ulv|Vosk|Wend|Yarl|Zeph";
const LINKS: &str = "a|e|i|o|u|el|en|er|il|in|or|ar";
const TAILS: &str =
    "bury|combe|dale|fen|gate|haven|holt|mere|moor|mouth|port|stead|thorpe|vale|wick|worth|lix|nova|tra|zar";
const TRADES: &str = "Logistics|Foods|Textiles|Marine|Optics|Holdings|Instruments|Energy|Press|Ceramics|Freight|Labs|\
    Partners|Software|Mills|Works|Analytics|Timber|Trust|Group|Robotics|Supply Company|Trading House|Cooperative";

pub struct TextGenerator<'a> {
    pub random: &'a mut Rng,
    /// No name is given twice, so that samples can pad each other.
    names: HashSet<String>,
}

impl<'a> TextGenerator<'a> {
    pub fn new(random: &'a mut Rng) -> Self {
        Self { random, names: HashSet::new() }
    }

    /// Braces hold a name of `known`, a choice `{this|that}`, a range `{2..90}`, or one of `name`, `org`, `month`,
    /// `date` and `money`. They do not nest.
    pub fn fill(&mut self, template: &str, known: &[(&str, &str)]) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('{') {
            let (slot, after) = after.split_once('}').expect("templates close their braces");
            text += before;
            match known.iter().find(|(name, _)| *name == slot) {
                Some((_, value)) => text += value,
                None => text += &self.value(slot),
            }
            rest = after;
        }
        text + rest
    }

    /// Fills one of `templates`, and gives it a capital.
    pub fn sentence(&mut self, templates: &[impl AsRef<str>], known: &[(&str, &str)]) -> String {
        let template = templates[self.random.usize(..templates.len())].as_ref();
        capitalised(&self.fill(template, known))
    }

    fn value(&mut self, slot: &str) -> String {
        if let Some((least, most)) = slot.split_once("..") {
            let bound = |text: &str| text.parse::<u32>().expect("a template's range is of numbers");
            return self.random.u32(bound(least)..=bound(most)).to_string();
        }
        match slot {
            "name" => self.name(),
            "org" => format!("{} {}", self.name(), self.value(TRADES)),
            "month" => self.value(MONTHS),
            "date" if self.random.bool() => self.fill("{1..28} {month} {1985..2031}", &[]),
            "date" => self.fill("{month} {1..28}, {1985..2031}", &[]),
            "money" if self.random.u8(..4) == 0 => self.fill("{$|€|£}{1..90}.{1..9} million", &[]),
            "money" => self.fill("{$|€|£}{1..950},{1..9}{00|50|25}", &[]),
            _ => {
                assert!(slot.contains('|'), "a template has the unknown slot {slot}");
                let choices: Vec<&str> = slot.split('|').collect();
                choices[self.random.usize(..choices.len())].to_owned()
            }
        }
    }

    fn name(&mut self) -> String {
        let mut stem = self.value(HEADS);
        loop {
            stem += &self.value(LINKS);
            let name = stem.clone() + &self.value(TAILS);
            if self.names.insert(name.clone()) {
                return name;
            }
        }
    }
}

pub fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}
