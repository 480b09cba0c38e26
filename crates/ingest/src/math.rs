//! Equations on one line, from Office's markup and from MathML.

use crate::scripts::{self, Script, grouped};

/// Converters give an element that is deeper than this as its text.
pub const DEEPEST_TERM: usize = 64;

/// An element of either markup. A setting's value is its `text`.
#[derive(Default)]
pub struct Term {
    pub name: String,
    pub text: String,
    pub children: Vec<Term>,
}

impl Term {
    fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn office_text(&self) -> String {
        let all = |name: &str| {
            self.children.iter().filter(|child| child.name == name).map(Self::office_text).collect::<Vec<_>>()
        };
        let part = |name: &str| all(name).concat().trim().to_owned();
        let settings = self.child(&format!("{}Pr", self.name));
        let setting = |name, default| settings.and_then(|own| own.child(name)).map_or(default, |own| own.text.as_str());
        match self.name.as_str() {
            name if name.ends_with("Pr") => String::new(),
            "f" if setting("type", "") == "noBar" => format!("{}, {}", part("num"), part("den")),
            "f" => fraction(&part("num"), &part("den")),
            "sSup" | "sSub" | "sSubSup" => with_scripts(part("e"), &part("sub"), &part("sup")),
            "sPre" => with_scripts(String::new(), &part("sub"), &part("sup")) + &part("e"),
            "limLow" => with_scripts(part("e"), &part("lim"), ""),
            "limUpp" => with_scripts(part("e"), "", &part("lim")),
            "rad" => root(&part("deg"), &part("e")),
            "nary" => format!("{} {}", with_scripts(setting("chr", "∫").into(), &part("sub"), &part("sup")), part("e")),
            "d" => [setting("begChr", "("), &all("e").join(setting("sepChr", "|")), setting("endChr", ")")].concat(),
            "func" => format!("{} {}", part("fName"), part("e")),
            "acc" => part("e") + setting("chr", "\u{302}"),
            "bar" => part("e") + "\u{305}",
            "m" => all("mr").join("; "),
            "mr" if self.child("e").is_some() => all("e").join(", "),
            "eqArr" => all("e").join("; "),
            "oMathPara" => all("oMath").join("; "),
            "phant" | "del" => String::new(),
            _ => self.in_a_row(Self::office_text),
        }
    }

    pub fn mathml_text(&self) -> String {
        let part = |at: usize| self.children.get(at).map(Self::mathml_text).unwrap_or_default();
        let all = |separator| self.children.iter().map(Self::mathml_text).collect::<Vec<_>>().join(separator);
        match self.name.as_str() {
            "mfrac" => fraction(&part(0), &part(1)),
            "mover" if part(1).chars().count() == 1 && !part(1).starts_with(char::is_alphanumeric) => {
                part(0) + &part(1)
            }
            "msup" | "mover" => with_scripts(part(0), "", &part(1)),
            "msub" | "munder" => with_scripts(part(0), &part(1), ""),
            "msubsup" | "munderover" | "mmultiscripts" => with_scripts(part(0), &part(1), &part(2)),
            "msqrt" => root("", &all("")),
            "mroot" => root(&part(1), &part(0)),
            "mfenced" => format!("({})", all(", ")),
            "mtable" => all("; "),
            "mtr" => all(", "),
            "mspace" => " ".into(),
            "semantics" | "maction" => part(0),
            "annotation" | "annotation-xml" | "mphantom" => String::new(),
            _ => self.in_a_row(Self::mathml_text).replace(|c| ('\u{2061}'..='\u{2064}').contains(&c), ""),
        }
    }

    fn in_a_row(&self, text_of: fn(&Self) -> String) -> String {
        let (mut text, mut follows_fraction) = (self.text.clone(), false);
        for child in &self.children {
            let (next, is_fraction) = (text_of(child), matches!(child.name.as_str(), "f" | "mfrac"));
            // Else two and a half would be 21/2, and half of x would be 1/2x.
            if (is_fraction || follows_fraction)
                && text.ends_with(char::is_alphanumeric)
                && next.starts_with(char::is_alphanumeric)
            {
                text.push(' ');
            }
            follows_fraction = is_fraction;
            text += &next;
        }
        text
    }
}

pub fn fraction(above: &str, below: &str) -> String {
    format!("{}/{}", grouped(above), grouped(below))
}

fn root(degree: &str, of: &str) -> String {
    format!("{}√{}", with_scripts(String::new(), "", degree), grouped(of))
}

fn with_scripts(base: String, below: &str, above: &str) -> String {
    let is_sum = base.chars().count() > 1 && base.contains(['+', '-', '−', '/']) && !base.ends_with([')', ']']);
    let mut text = if is_sum { grouped(&base) } else { base };
    for (own, script, sign) in [(below, Script::Lowered, '_'), (above, Script::Raised, '^')] {
        let start = text.len();
        text += own;
        scripts::apply(&mut text, start, script);
        // In an equation even the longest is a script.
        if text[start..] == *own && own.contains(char::is_alphanumeric) {
            text.replace_range(start.., &format!("{sign}{}", grouped(own)));
        }
    }
    text
}
