//! How an element looks, as far as that changes what its text says or whether it can be seen.

use scraper::node::Element;

use super::sheets::Declaration;
use crate::colour::Rgb;
use crate::paragraph::{Look, SMALLEST_TYPE};
use crate::scripts::Script;
use crate::symbols::SymbolFont;

#[rustfmt::skip]
const BLOCKS: [&str; 38] = [
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "div", "dl",
    "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr",
    "legend", "li", "main", "nav", "ol", "p", "pre", "section", "summary", "textarea", "title", "ul",
];
#[rustfmt::skip]
const PROPERTIES: [&str; 28] = [
    "background", "background-color", "background-image", "clip", "clip-path", "color", "content-visibility",
    "display", "font", "font-family", "font-size", "height", "left", "margin-left", "max-height", "max-width",
    "opacity", "overflow", "position", "text-decoration", "text-decoration-line", "text-indent", "top", "transform",
    "vertical-align", "visibility", "white-space", "width",
];
/// The properties that SVG also takes as attributes. Its sizes are in units of its own.
const SVG_ATTRIBUTES: [&str; 7] =
    ["display", "fill", "fill-opacity", "opacity", "stroke", "text-decoration", "visibility"];
/// In pixels: what is moved this far is off the screen.
const FAR: f32 = -999.0;
const DEFAULT_TYPE: f32 = 16.0;

#[derive(Clone, Copy)]
pub struct Style {
    pub is_block: bool,
    pub is_preformatted: bool,
    script: Script,
    font: SymbolFont,
    is_struck: bool,
    /// Nothing inside can undo this, as it can the next.
    is_removed: bool,
    is_invisible: bool,
    /// In pixels.
    size: f32,
    /// Each is None if it is not known.
    colour: Option<Rgb>,
    ground: Option<Rgb>,
    is_transparent: bool,
}

pub fn bears_on_reading(property: &str) -> bool {
    PROPERTIES.contains(&property) || SVG_ATTRIBUTES.contains(&property)
}

pub fn pixels(length: &str) -> Option<f32> {
    let (number, unit) =
        length.split_at(length.find(|c: char| c.is_ascii_alphabetic() || c == '%').unwrap_or(length.len()));
    let units = [
        ("", 1.0),
        ("px", 1.0),
        ("pt", 4.0 / 3.0),
        ("em", DEFAULT_TYPE),
        ("rem", DEFAULT_TYPE),
        ("in", 96.0),
        ("cm", 37.8),
        ("vw", 12.8),
    ];
    Some(number.trim().parse::<f32>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1)
}

impl Style {
    /// A page that has style sheets elsewhere may be in any colours.
    pub fn of_page(has_all_sheets: bool) -> Self {
        Self {
            is_block: false,
            is_preformatted: false,
            script: Script::Baseline,
            font: SymbolFont::None,
            is_struck: false,
            is_removed: false,
            is_invisible: false,
            size: DEFAULT_TYPE,
            colour: has_all_sheets.then_some(Rgb::BLACK),
            ground: has_all_sheets.then_some(Rgb::WHITE),
            is_transparent: false,
        }
    }

    pub fn is_removed(self) -> bool {
        self.is_removed
    }

    pub fn look(self) -> Look {
        let is_lost = self.colour.zip(self.ground).is_some_and(|(own, ground)| own.is_lost_on(ground));
        // Transparent text shows a picture behind it, if there is one.
        let is_unseen = is_lost || self.is_transparent && self.ground.is_some() || self.size * 0.75 < SMALLEST_TYPE;
        Look {
            script: self.script,
            font: self.font,
            is_struck: self.is_struck,
            is_hidden: self.is_removed || self.is_invisible || is_unseen,
        }
    }

    pub fn of_child(self, element: &Element, declarations: &[Declaration]) -> Self {
        let (name, mut own) = (element.name(), self);
        let is_svg = element.name.ns.ends_with("/svg");
        let value = |names: &[&str]| {
            let declared = declarations.iter().rfind(|own| names.contains(&own.name.as_str()));
            let attribute = || element.attr(names[0]).filter(|_| is_svg && SVG_ATTRIBUTES.contains(&names[0]));
            declared.map(|own| own.value.as_str()).or_else(attribute)
        };
        let length = |name: &str| pixels(value(&[name])?);

        let is_closed = element.attr("hidden").is_some() || name == "dialog" && element.attr("open").is_none();
        let display = value(&["display"]).unwrap_or(if is_closed { "none" } else { "" });
        own.is_block = display == "block" || !display.starts_with("inline") && BLOCKS.contains(&name);
        own.is_preformatted = value(&["white-space"])
            .map_or(own.is_preformatted || matches!(name, "pre" | "textarea"), |own| own.starts_with("pre"));
        let is_placed = matches!(value(&["position"]), Some("absolute" | "fixed" | "relative"));
        let is_far = |name| length(name).is_some_and(|by| by <= FAR);
        let is_flat = ["height", "max-height", "width", "max-width"]
            .into_iter()
            .any(|name| length(name).is_some_and(|size| size <= 1.0));
        let is_clipped = value(&["clip"])
            .is_some_and(|clip| clip.starts_with("rect") && !clip.contains(|c| matches!(c, '2'..='9' | 'a')));
        let is_faint = |name| {
            value(&[name])
                .and_then(|share| share.trim_end_matches('%').parse().ok())
                .is_some_and(|share: f32| share < 0.04)
        };
        let is_unfilled = matches!(value(&["fill"]), Some("none" | "transparent")) || is_faint("fill-opacity");
        own.is_removed |= display == "none"
            || is_faint("opacity")
            || is_svg
                && matches!(name, "text" | "tspan")
                && is_unfilled
                && value(&["stroke"]).is_none_or(|own| own == "none")
            || is_placed && (is_far("left") || is_far("top") || is_clipped)
            || is_far("text-indent")
            || is_far("margin-left")
            || is_flat && matches!(value(&["overflow"]), Some("hidden" | "clip"))
            || matches!(value(&["clip-path"]), Some("inset(50%)" | "inset(100%)" | "circle(0)"))
            || value(&["transform"]) == Some("scale(0)")
            || value(&["content-visibility"]) == Some("hidden");
        own.is_invisible = value(&["visibility"]).map_or(own.is_invisible, |own| matches!(own, "hidden" | "collapse"));

        let decoration = value(&["text-decoration", "text-decoration-line"]);
        own.is_struck |= decoration.map_or(matches!(name, "s" | "strike" | "del"), |own| own.contains("line-through"));
        if let Some(family) = value(&["font-family"]).or(element.attr("face")) {
            own.font = SymbolFont::named(family.split(',').next().unwrap_or_default());
        }
        let size_in = |font: &str| {
            font.split([' ', '/'])
                .find_map(|part| self.relative_size(part).filter(|&size| size == 0.0 || part.parse::<f32>().is_err()))
        };
        own.size = value(&["font-size", "font"]).map_or(own.size, |font| size_in(font).unwrap_or(DEFAULT_TYPE));
        let is_smaller = own.size < 0.92 * self.size && !own.is_block && !matches!(name, "td" | "th" | "tr");
        let lift = value(&["vertical-align"])
            .and_then(pixels)
            .or(length("top").filter(|_| value(&["position"]) == Some("relative")).map(|down| -down));
        own.script = match (name, value(&["vertical-align"])) {
            (_, Some("super")) | ("sup", _) => Script::Raised,
            (_, Some("sub")) | ("sub", _) => Script::Lowered,
            (_, Some("top" | "text-top")) if is_smaller => Script::Raised,
            _ if is_smaller && lift.is_some_and(|up| up > 1.5) => Script::Raised,
            _ if is_smaller && lift.is_some_and(|up| up < -1.5) => Script::Lowered,
            _ => own.script,
        };

        if matches!(value(&["position"]), Some("absolute" | "fixed")) {
            // It may lie over anything.
            own.ground = None;
        }
        own.set_colours(
            value(&["color"]).or(element.attr("color")).or(element.attr("text")),
            value(&["background", "background-color"]).or(element.attr("bgcolor")),
        );
        if value(&["background-image"]).or(element.attr("background")).is_some_and(|image| image != "none") {
            own.ground = None;
        }
        own
    }

    fn relative_size(self, size: &str) -> Option<f32> {
        let share = |unit: &str, whole: f32| Some(size.strip_suffix(unit)?.parse::<f32>().ok()? / whole * self.size);
        share("%", 100.0).or(share("em", 1.0)).or(pixels(size)).or((size == "smaller").then_some(0.83 * self.size))
    }

    fn set_colours(&mut self, colour: Option<&str>, ground: Option<&str>) {
        let parsed = |text: &str| csscolorparser::parse(text).ok().map(|colour| colour.to_rgba8());
        let solid = |[red, green, blue, alpha]: [u8; 4]| (alpha == 255).then_some(Rgb([red, green, blue]));
        if let Some(colour) = colour.filter(|&colour| colour != "inherit").map(parsed) {
            (self.colour, self.is_transparent) = (colour.and_then(solid), colour.is_some_and(|[.., alpha]| alpha < 10));
        }
        if let Some(ground) = ground.filter(|&ground| !matches!(ground, "none" | "transparent" | "inherit")) {
            self.ground = parsed(ground).and_then(solid);
        }
    }
}
