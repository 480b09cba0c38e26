//! RTF as nested groups of control words and bytes. The libraries for it read no code page but Latin-1.

use crate::{Error, ErrorKind};

const DEEPEST_GROUP: usize = 256;

pub enum Item<'a> {
    /// A control word with its number, or a control symbol.
    Word(&'a str, Option<i32>),
    /// In the encoding of the font.
    Bytes(Vec<u8>),
    Group(Group<'a>),
}

#[derive(Default)]
pub struct Group<'a>(pub Vec<Item<'a>>);

impl<'a> Group<'a> {
    /// Its first word, which says what it is.
    pub fn name(&self) -> &'a str {
        match self.0[..] {
            [Item::Word("*", _), Item::Word(name, _), ..] | [Item::Word(name, _), ..] => name,
            _ => "",
        }
    }

    /// Whether a reader that does not know its name must pass over it.
    pub fn is_optional(&self) -> bool {
        matches!(self.0.first(), Some(Item::Word("*", _)))
    }

    pub fn groups(&self) -> impl Iterator<Item = &Self> {
        self.0.iter().filter_map(|item| if let Item::Group(group) = item { Some(group) } else { None })
    }

    /// The first of that name, at any depth.
    pub fn find(&self, name: &str) -> Option<&Self> {
        self.groups().find_map(|group| if group.name() == name { Some(group) } else { group.find(name) })
    }

    pub fn number(&self, name: &str) -> Option<i32> {
        self.0
            .iter()
            .find_map(|item| if let Item::Word(own, number) = item { number.filter(|_| *own == name) } else { None })
    }
}

pub fn parse(bytes: &[u8]) -> Result<Group<'_>, Error> {
    let (mut open, mut rest) = (Vec::<Group>::new(), bytes);
    while let Some(&byte) = rest.split_off_first() {
        let item = match byte {
            b'{' if open.len() == DEEPEST_GROUP => {
                return Err(
                    ErrorKind::TooLarge.because(format!("the file's groups are nested more than {DEEPEST_GROUP} deep"))
                );
            }
            b'{' => {
                open.push(Group::default());
                continue;
            }
            b'}' => match open.pop().unwrap_or_default() {
                whole if open.is_empty() => return Ok(whole),
                group => Item::Group(group),
            },
            b'\\' => control(&mut rest),
            b'\r' | b'\n' | 0 => continue,
            _ => Item::Bytes(vec![byte]),
        };
        let Some(Group(items)) = open.last_mut() else { continue };
        match (items.last_mut(), item) {
            (Some(Item::Bytes(before)), Item::Bytes(more)) => before.extend(more),
            (_, item) => items.push(item),
        }
    }
    Err(ErrorKind::Damaged.because("the RTF file is cut: its groups are not closed"))
}

/// Takes what follows a backslash.
fn control<'a>(rest: &mut &'a [u8]) -> Item<'a> {
    let word = take(rest, rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    if word.is_empty() {
        return match take(rest, 1) {
            "'" => Item::Bytes(Vec::from_iter(u8::from_str_radix(take(rest, 2), 16))),
            symbol @ ("\\" | "{" | "}") => Item::Bytes(symbol.into()),
            "\r" | "\n" => Item::Word("par", None),
            symbol => Item::Word(symbol, None),
        };
    }
    let sign = usize::from(matches!(rest, [b'-', b'0'..=b'9', ..]));
    let number = take(rest, sign + rest[sign..].iter().take_while(|byte| byte.is_ascii_digit()).count()).parse().ok();
    take(rest, usize::from(rest.first() == Some(&b' ')));
    if word == "bin" {
        take(rest, number.unwrap_or(0i32).max(0) as usize);
    }
    Item::Word(word, number)
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> &'a str {
    std::str::from_utf8(rest.split_off(..count.min(rest.len())).unwrap_or_default()).unwrap_or_default()
}
