//! How a run looks, from its own properties and those of its styles.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use super::numbering::LONGEST_CHAIN;
use crate::colour::Rgb;
use crate::paragraph::{Look, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::SymbolFont;
use crate::xml::{attribute, find, is_on, is_true, name, named, value, within};

/// In percent of a letter's width.
const NARROWEST_TYPE: u32 = 10;

/// Each is None where a level of the styles leaves it to the next.
#[derive(Clone, Copy, Default)]
struct Properties {
    is_hidden: Option<bool>,
    is_struck: Option<bool>,
    is_tiny: Option<bool>,
    script: Option<Script>,
    font: Option<SymbolFont>,
    /// The inner None is a colour that is not known.
    colour: Option<Option<Rgb>>,
    ground: Option<Option<Rgb>>,
}

#[derive(Default)]
pub struct Looks<'a> {
    styles: HashMap<&'a str, Properties>,
    default_style: Option<&'a str>,
    /// None if the pages have a colour, or something drawn behind their text.
    paper: Option<Rgb>,
}

impl Properties {
    /// Of a run, or of a style.
    fn of(owner: Node) -> Self {
        let mut own = Self { ground: find(owner, &["pPr", "shd"]).and_then(shading), ..Self::default() };
        for node in named(owner, "rPr").flat_map(|all| all.children()) {
            let (is_set, stated) = (is_on(node, &[]), attribute(node, "val").unwrap_or_default());
            match name(node) {
                "vanish" => own.is_hidden = Some(is_set),
                "strike" | "dstrike" => own.is_struck = Some(is_set || own.is_struck == Some(true)),
                "sz" => own.is_tiny = stated.parse().ok().map(|halves: f32| halves < 2.0 * SMALLEST_TYPE),
                "vertAlign" => own.script = Some(Script::named(stated)),
                "rFonts" => {
                    own.font = attribute(node, "ascii").or(attribute(node, "asciiTheme")).map(SymbolFont::named)
                }
                "w" if stated.trim_end_matches('%').parse().is_ok_and(|percent: u32| percent < NARROWEST_TYPE) => {
                    own.is_hidden = Some(true)
                }
                // The theme's colour outranks the stated one.
                "color"
                    if matches!(attribute(node, "themeColor"), Some("background1" | "light1"))
                        && attribute(node, "themeShade").is_none() =>
                {
                    own.colour = Some(Some(Rgb::WHITE))
                }
                "color" => own.colour = Some(Rgb::of_hex(stated)),
                "shd" => own.ground = shading(node).or(own.ground),
                "highlight" if stated != "none" => own.ground = Some((stated == "black").then_some(Rgb::BLACK)),
                _ => {}
            }
        }
        own
    }

    fn over(self, base: Self) -> Self {
        Self {
            is_hidden: self.is_hidden.or(base.is_hidden),
            is_struck: self.is_struck.or(base.is_struck),
            is_tiny: self.is_tiny.or(base.is_tiny),
            script: self.script.or(base.script),
            font: self.font.or(base.font),
            colour: self.colour.or(base.colour),
            ground: self.ground.or(base.ground),
        }
    }
}

fn shading(node: Node) -> Option<Option<Rgb>> {
    match attribute(node, "val") {
        None | Some("clear" | "nil") => Rgb::of_hex(attribute(node, "fill")?).map(Some),
        _ => Some(None),
    }
}

impl<'a> Looks<'a> {
    /// `parts` are all that have text.
    pub fn new(styles: Option<&'a Document<'a>>, parts: &[&Document]) -> Self {
        let all = || styles.into_iter().flat_map(|part| named(part.root_element(), "style"));
        let by_id: HashMap<&str, Node> = all().filter_map(|node| Some((attribute(node, "styleId")?, node))).collect();
        let resolved = |node: Node| {
            let chain = std::iter::successors(Some(node), |&at| by_id.get(value(at, &["basedOn"])?).copied());
            chain.take(LONGEST_CHAIN).map(Properties::of).fold(Properties::default(), Properties::over)
        };
        let is_default = |node: &Node| is_true(*node, "default") && attribute(*node, "type") == Some("paragraph");
        let is_behind = |part: &&Document| {
            within(part.root(), "anchor").any(|own| is_true(own, "behindDoc"))
                || within(part.root(), "background")
                    .any(|own| attribute(own, "color").and_then(Rgb::of_hex) != Some(Rgb::WHITE))
        };
        Self {
            styles: by_id.iter().map(|(&id, &node)| (id, resolved(node))).collect(),
            default_style: all().find(is_default).and_then(|node| attribute(node, "styleId")),
            paper: (!parts.iter().any(is_behind)).then_some(Rgb::WHITE),
        }
    }

    pub fn of_run(&self, run: Node) -> Look {
        let style = |id: Option<&str>| id.and_then(|id| self.styles.get(id)).copied().unwrap_or_default();
        let paragraph = run.ancestors().find(|&node| name(node) == "p").unwrap_or(run);
        let shaded = Properties { ground: find(paragraph, &["pPr", "shd"]).and_then(shading), ..Properties::default() };
        let around = shaded.over(style(value(paragraph, &["pPr", "pStyle"]).or(self.default_style)));
        let own = Properties::of(run).over(style(value(run, &["rPr", "rStyle"]))).over(around);
        let is_lost = own.colour.flatten().is_some_and(|colour| {
            own.ground.unwrap_or_else(|| self.ground_of(paragraph)).is_some_and(|ground| colour.is_lost_on(ground))
        });
        Look {
            script: own.script.filter(|&script| script != Script::Baseline).unwrap_or_else(|| shifted(run)),
            font: own.font.unwrap_or_default(),
            is_struck: own.is_struck == Some(true),
            is_hidden: own.is_hidden == Some(true) || own.is_tiny == Some(true) || is_lost,
        }
    }

    /// A table's style and a text box may have any colour.
    fn ground_of(&self, paragraph: Node) -> Option<Rgb> {
        let stated = |node: Node| match name(node) {
            "tc" => find(node, &["tcPr", "shd"]).and_then(shading),
            "tbl" if value(node, &["tblPr", "tblStyle"]).is_some_and(|style| style != "TableGrid") => Some(None),
            "tbl" => find(node, &["tblPr", "shd"]).and_then(shading),
            "txbxContent" => Some(None),
            _ => None,
        };
        paragraph.ancestors().find_map(stated).unwrap_or(self.paper)
    }
}

/// A run that is moved up or down by hand, from the one before.
fn shifted(run: Node) -> Script {
    let height = |run: Node| value(run, &["rPr", "position"]).and_then(|halves| halves.parse().ok()).unwrap_or(0i32);
    let before = run.prev_siblings().skip(1).find(|&node| name(node) == "r").filter(|_| height(run) != 0);
    match before.map(|before| height(run).saturating_sub(height(before))) {
        Some(4..) => Script::Raised,
        Some(..=-4) => Script::Lowered,
        _ => Script::Baseline,
    }
}
