//! OpenDocument's styles: how text looks, and how lists and headings are numbered.

use std::collections::HashMap;

use roxmltree::Node;

use crate::colour::Rgb;
use crate::numerals;
use crate::paragraph::{Look, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::SymbolFont;
use crate::xml::{attribute, name, parsed};

/// Styles may be based on each other in a circle.
const LONGEST_CHAIN: usize = 20;
pub const LEVELS: usize = 10;

/// What an element hands down to those in it.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub look: Look,
    colour: Option<Rgb>,
    /// None if it is not known.
    pub ground: Option<Rgb>,
}

impl Inherited {
    pub fn on(ground: Option<Rgb>) -> Self {
        Self { look: Look::default(), colour: None, ground }
    }

    pub fn seen(self) -> Look {
        let is_lost = self.colour.zip(self.ground).is_some_and(|(colour, ground)| colour.is_lost_on(ground));
        Look { is_hidden: self.look.is_hidden || is_lost, ..self.look }
    }
}

#[derive(Default)]
pub struct Styles<'a> {
    by_name: HashMap<&'a str, Node<'a, 'a>>,
    lists: HashMap<&'a str, Node<'a, 'a>>,
    pub outline: Option<Node<'a, 'a>>,
}

impl<'a> Styles<'a> {
    /// A later style replaces an earlier one of its name.
    pub fn add(&mut self, root: Node<'a, 'a>) {
        for node in root.children().filter(|&group| name(group).ends_with("styles")).flat_map(|group| group.children())
        {
            match (name(node), attribute(node, "name")) {
                ("style", Some(own)) => _ = self.by_name.insert(own, node),
                ("list-style", Some(own)) => _ = self.lists.insert(own, node),
                ("outline-style", _) => self.outline = Some(node),
                _ => {}
            }
        }
    }

    pub fn list(&self, name: &str) -> Option<Node<'a, 'a>> {
        self.lists.get(name).copied()
    }

    /// `outer`, as the style of that `name` changes it.
    pub fn apply(&self, name: Option<&str>, mut outer: Inherited) -> Inherited {
        let named = |name: Option<&str>| self.by_name.get(name?).copied();
        let chain: Vec<Node> =
            std::iter::successors(named(name), |&style| named(attribute(style, "parent-style-name")))
                .take(LONGEST_CHAIN)
                .collect();
        for setting in
            chain.iter().rev().flat_map(|style| style.children()).flat_map(|properties| properties.attributes())
        {
            let (value, look) = (setting.value(), &mut outer.look);
            match setting.name() {
                "text-line-through-style" | "text-line-through-type" => look.is_struck = value != "none",
                "display" | "visibility" => look.is_hidden = matches!(value, "none" | "false" | "hidden"),
                "font-size" => {
                    look.is_hidden |= value
                        .strip_suffix("pt")
                        .and_then(|size| size.parse().ok())
                        .is_some_and(|size: f32| size < SMALLEST_TYPE)
                }
                "font-name" => look.font = SymbolFont::named(value.strip_suffix('1').unwrap_or(value)),
                "text-position" => {
                    look.script = match value.split([' ', '%']).next().unwrap_or_default() {
                        "0" | "" => Script::Baseline,
                        height if height == "sub" || height.starts_with('-') => Script::Lowered,
                        _ => Script::Raised,
                    }
                }
                "color" => outer.colour = Rgb::of_hex(value),
                "use-window-font-color" if value == "true" => outer.colour = None,
                "background-color" if value != "transparent" => outer.ground = Rgb::of_hex(value),
                "fill" if value != "none" => outer.ground = None,
                _ => {}
            }
        }
        outer
    }
}

/// The count at each level of a list or of the headings.
#[derive(Clone, Copy, Default)]
pub struct Counters([Option<u32>; LEVELS]);

impl Counters {
    /// Counts an item at `level`, from 0, and returns its number or bullet with the space that follows.
    pub fn label(&mut self, style: Option<Node>, level: usize, restart: Option<u32>) -> String {
        let at = |level: usize| style?.children().find(|&own| parsed(own, "level") == Some(level + 1));
        let start = |level| at(level).and_then(|own| parsed(own, "start-value")).unwrap_or(1);
        self.0[level] =
            Some(restart.or(self.0[level].map(|count| count.saturating_add(1))).unwrap_or_else(|| start(level)));
        self.0[level + 1..].fill(None);
        let Some(own) =
            at(level).filter(|&own| name(own) != "list-level-style-bullet" && name(own) != "list-level-style-image")
        else {
            return "• ".into();
        };
        let number = |level: usize| {
            let (count, format) =
                (self.0[level].unwrap_or_else(|| start(level)), at(level).and_then(|own| attribute(own, "num-format")));
            Some(
                numerals::spell(count, numerals::format_like(format.unwrap_or_default()))
                    .unwrap_or_else(|| count.to_string()),
            )
            .filter(|own| !own.is_empty())
        };
        let shown = parsed(own, "display-levels").unwrap_or(1usize).clamp(1, level + 1);
        let numbers = (level + 1 - shown..=level).filter_map(number).collect::<Vec<_>>().join(".");
        let [prefix, suffix] = ["num-prefix", "num-suffix"].map(|name| attribute(own, name).unwrap_or_default());
        if numbers.is_empty() { numbers } else { format!("{prefix}{numbers}{suffix} ") }
    }
}
