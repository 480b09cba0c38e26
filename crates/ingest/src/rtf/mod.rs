//! An RTF file: its body, then its notes, then its headers and footers.

mod flow;
mod tables;
mod tree;

use crate::colour::Rgb;
use crate::context::{ParseContext, TRACKED_CHANGES, UNREAD_PICTURES, comment};
use crate::math::Term;
use crate::paragraph::{Look, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::{SymbolFont, check_box};
use crate::{Error, Extracted};
use flow::Flow;
use tables::Tables;
use tree::{Group, Item};

/// Groups that hold no text, though they are not marked as optional.
const UNSHOWN: [&str; 12] = [
    "fonttbl",
    "colortbl",
    "stylesheet",
    "info",
    "nonshppict",
    "nonesttables",
    "shprslt",
    "xe",
    "tc",
    "mmathPict",
    "listtable",
    "revtbl",
];
const CHARACTERS: [(&str, &str); 16] = [
    ("line", "\n"),
    ("tab", "\t"),
    ("emdash", "—"),
    ("endash", "–"),
    ("bullet", "•"),
    ("lquote", "‘"),
    ("rquote", "’"),
    ("ldblquote", "“"),
    ("rdblquote", "”"),
    ("~", " "),
    ("_", "-"),
    ("emspace", " "),
    ("enspace", " "),
    ("qmspace", " "),
    ("nestcell", " | "),
    ("nestrow", "; "),
];

/// What a group hands down to those in it.
#[derive(Clone, Copy, Default)]
struct State {
    look: Look,
    font: i32,
    is_tiny: bool,
    is_deleted: bool,
    colour: Option<Rgb>,
    /// Of the letters, and of the paragraph.
    grounds: [Option<Rgb>; 2],
    is_in_box: bool,
    /// How many bytes follow a Unicode character, for readers that know none.
    stand_ins: usize,
}

struct Reader<'a, 'c> {
    tables: Tables,
    default_font: i32,
    notes: Vec<String>,
    margins: Vec<String>,
    /// Of the next comment.
    author: Option<String>,
    context: &'a mut ParseContext<'c>,
}

pub fn read(bytes: &[u8], context: &mut ParseContext) -> Result<Extracted, Error> {
    let file = tree::parse(bytes)?;
    let (tables, default_font) = (Tables::new(&file), file.number("deff").unwrap_or(0));
    let mut reader = Reader { tables, default_font, notes: Vec::new(), margins: Vec::new(), author: None, context };
    let mut extracted =
        Extracted::from(reader.text_of(&file, State { font: default_font, stand_ins: 1, ..State::default() }));
    reader.notes.into_iter().chain(reader.margins).for_each(|part| extracted.append(None, "", part));
    Ok(extracted)
}

impl Reader<'_, '_> {
    fn text_of(&mut self, group: &Group, state: State) -> String {
        let mut flow = Flow::default();
        self.items(group, state, &mut flow);
        flow.finish(&mut self.context.expansion)
    }

    fn items(&mut self, group: &Group, mut state: State, flow: &mut Flow) {
        let (mut skipped, mut high_half) = (0, None);
        for item in &group.0 {
            match item {
                Item::Group(inner) => self.group(inner, state, flow),
                Item::Bytes(bytes) => {
                    self.write(&self.tables.decode(&bytes[skipped.min(bytes.len())..], state.font), state, flow)
                }
                Item::Word("u", Some(unit)) if (0xD800..0xDC00).contains(&(*unit as u16)) => {
                    high_half = Some(*unit as u16)
                }
                Item::Word("u", Some(unit)) => {
                    let units: Vec<u16> = high_half.take().into_iter().chain([*unit as u16]).collect();
                    self.write(&String::from_utf16_lossy(&units), state, flow);
                }
                Item::Word(word, number) => self.word(word, *number, &mut state, flow),
            }
            skipped = if matches!(item, Item::Word("u", _)) { state.stand_ins } else { 0 };
        }
    }

    fn write(&mut self, text: &str, state: State, flow: &mut Flow) {
        let paper = (!state.is_in_box && !flow.is_in_table).then_some(Rgb::WHITE);
        let is_lost = state
            .colour
            .zip(state.grounds[0].or(state.grounds[1]).or(paper))
            .is_some_and(|(own, ground)| own.is_lost_on(ground));
        let look = Look {
            font: self.tables.symbols(state.font),
            is_hidden: state.look.is_hidden || state.is_tiny || is_lost,
            ..state.look
        };
        if state.is_deleted {
            self.context.warn(TRACKED_CHANGES);
        } else {
            flow.paragraph.write(text, look, &mut self.context.omitted);
        }
    }

    fn word(&mut self, word: &str, number: Option<i32>, state: &mut State, flow: &mut Flow) {
        let (is_on, value) = (number != Some(0), number.unwrap_or(0));
        match word {
            "par" | "sect" | "page" if !state.is_deleted => flow.end_paragraph(&mut self.context.expansion),
            "pard" => (flow.is_in_table, state.grounds[1]) = (false, None),
            "intbl" => flow.is_in_table = true,
            "trowd" => flow.shapes.clear(),
            "clvmrg" => flow.next_shape.is_merged_upward = true,
            "cellx" => flow.shapes.push(flow::CellShape { right: value, ..std::mem::take(&mut flow.next_shape) }),
            "cell" => flow.end_cell(),
            "row" => flow.end_row(),
            "plain" => {
                *state = State {
                    font: self.default_font,
                    grounds: [None, state.grounds[1]],
                    is_in_box: state.is_in_box,
                    stand_ins: state.stand_ins,
                    ..State::default()
                }
            }
            "f" => state.font = value,
            "fs" => state.is_tiny = (1..(2.0 * SMALLEST_TYPE).ceil() as i32).contains(&value),
            "uc" => state.stand_ins = value.max(0) as usize,
            "v" => state.look.is_hidden = is_on,
            "deleted" => state.is_deleted = is_on,
            "strike" | "striked" => state.look.is_struck = is_on,
            "super" | "up" if is_on => state.look.script = Script::Raised,
            "sub" | "dn" if is_on => state.look.script = Script::Lowered,
            "nosupersub" | "super" | "sub" | "up" | "dn" => state.look.script = Script::Baseline,
            "cf" => state.colour = self.tables.colour(value),
            "highlight" | "cb" | "chcbpat" => state.grounds[0] = self.tables.colour(value),
            "cbpat" => state.grounds[1] = self.tables.colour(value),
            _ => CHARACTERS
                .iter()
                .filter(|(name, _)| *name == word)
                .for_each(|(_, text)| self.write(text, State { font: -1, ..*state }, flow)),
        }
    }

    fn group(&mut self, group: &Group, state: State, flow: &mut Flow) {
        let (name, apart) =
            (group.name(), State { font: self.default_font, stand_ins: state.stand_ins, ..State::default() });
        match name {
            "footnote" if state.look.is_read() && !state.is_deleted => {
                let (text, label) = (self.text_of(group, apart), format!("[{}]", self.notes.len() + 1));
                flow.paragraph.push(&label);
                self.notes.push(format!("{label} {text}"));
            }
            "header" | "headerl" | "headerr" | "headerf" | "footer" | "footerl" | "footerr" | "footerf" => {
                let text = self.text_of(group, State { is_in_box: true, ..apart });
                self.margins
                    .extend((text.contains(char::is_alphabetic) && !self.margins.contains(&text)).then_some(text));
            }
            "atnauthor" => self.author = Some(self.text_of(group, apart)),
            "annotation" => {
                let text = self.text_of(group, apart);
                flow.asides.extend(comment(self.author.take().as_deref(), &text));
            }
            "shp" | "shpgrp" | "do" if !state.look.is_hidden => {
                self.shape(group, State { is_in_box: true, ..apart }, flow)
            }
            "listtext" | "pntext" => {
                let label = self.text_of(group, state);
                self.write(
                    &format!("{} ", label.replace(['\u{FFFD}', '\u{F0B7}', '·'], "•")),
                    State { font: -1, ..state },
                    flow,
                );
            }
            "fldinst" | "formfield" => self.field(group, state, flow),
            "mmath" => flow.paragraph.push_formula(self.term(group, apart).office_text().trim()),
            "upr" => group.find("ud").into_iter().for_each(|unicode| self.items(unicode, state, flow)),
            "pict" | "shppict" => self.context.warn(UNREAD_PICTURES),
            "objdata" => self.context.warn("Embedded files were not read."),
            "nesttableprops" => self.write("; ", state, flow),
            _ if group.is_optional() || UNSHOWN.contains(&name) || matches!(name, "footnote" | "shp" | "shpgrp") => {}
            _ => self.items(group, state, flow),
        }
    }

    fn shape(&mut self, group: &Group, state: State, flow: &mut Flow) {
        for inner in group.groups() {
            match inner.name() {
                "shptxt" | "dptxbxtext" => flow.asides.push(self.text_of(inner, state)),
                "sp" if inner.find("pict").is_some() => self.context.warn(UNREAD_PICTURES),
                "sp" if inner.find("sn").is_some_and(|key| self.text_of(key, state) == "gtextUNICODE") => {
                    flow.asides.extend(inner.find("sv").map(|words| self.text_of(words, state)));
                }
                "shpinst" | "shp" | "shpgrp" => self.shape(inner, state, flow),
                _ => {}
            }
        }
    }

    /// The fields whose result is not in the file as text: boxes to tick, lists to choose from, and symbols.
    fn field(&mut self, group: &Group, state: State, flow: &mut Flow) {
        let plain = State { font: -1, ..state };
        let Some(form) = Some(group).filter(|own| own.name() == "formfield").or_else(|| group.find("formfield")) else {
            let instruction = self.text_of(group, State { font: -1, stand_ins: 1, ..State::default() });
            let mut words = instruction.split_whitespace();
            if let (Some("SYMBOL"), Some(Ok(code))) = (words.next(), words.next().map(str::parse::<u8>)) {
                let font = SymbolFont::named(instruction.split('"').nth(1).unwrap_or("Symbol"));
                self.write(&font.shown(code.into()).to_string(), plain, flow);
            }
            return;
        };
        let settings = form.groups().find(|inner| inner.number("fftype").is_some()).unwrap_or(form);
        // 25 stands for "not changed".
        let chosen =
            settings.number("ffres").filter(|&chosen| chosen != 25).or(settings.number("ffdefres")).unwrap_or(0);
        let shown = match settings.number("fftype") {
            Some(1) => Some(check_box(chosen != 0).to_owned()),
            Some(2) => settings
                .groups()
                .filter(|own| own.name() == "ffl")
                .nth(chosen as usize)
                .map(|own| self.text_of(own, plain)),
            _ => None,
        };
        self.write(&shown.unwrap_or_default(), plain, flow);
    }

    /// Office's markup for equations, with an `m` before each name.
    fn term(&mut self, group: &Group, state: State) -> Term {
        let name = group.name().strip_prefix('m').unwrap_or_default().to_owned();
        if name == "r" || group.groups().next().is_none() {
            return Term { text: self.text_of(group, state), name, children: Vec::new() };
        }
        let mut children = Vec::new();
        for inner in group.groups().filter(|inner| inner.name() != "mmathPict") {
            // Word wraps some in a group that only sets the font.
            match self.term(inner, state) {
                wrapper if !inner.name().starts_with('m') && !wrapper.children.is_empty() => {
                    children.extend(wrapper.children)
                }
                term => children.push(term),
            }
        }
        Term { name, text: String::new(), children }
    }
}
