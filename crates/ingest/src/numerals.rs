//! Numbers as lists and notes spell them.

/// `format` is one of WordprocessingML's. None if it is not known, or cannot spell the number.
pub fn spell(number: u32, format: &str) -> Option<String> {
    let nth = |symbols: &str| symbols.chars().nth(number.checked_sub(1)? as usize).map(String::from);
    let digits = |symbols: &str| {
        number.to_string().bytes().map(|digit| symbols.chars().nth((digit - b'0').into())).collect::<Option<String>>()
    };
    match format {
        "none" => Some(String::new()),
        "decimal" | "decimalHalfWidth" => Some(number.to_string()),
        "decimalZero" => Some(format!("{number:02}")),
        "decimalFullWidth" => digits("０１２３４５６７８９"),
        "ideographDigital" => digits("〇一二三四五六七八九"),
        "decimalEnclosedCircle" | "decimalEnclosedCircleChinese" => nth("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
        "ideographTraditional" => nth("甲乙丙丁戊己庚辛壬癸"),
        "lowerLetter" => letters(number),
        "upperLetter" => letters(number).map(|text| text.to_uppercase()),
        "lowerRoman" => roman(number),
        "upperRoman" => roman(number).map(|text| text.to_uppercase()),
        "ordinal" => {
            let ending = if number % 100 / 10 == 1 { 0 } else { number as usize % 10 };
            Some(format!("{number}{}", ["th", "st", "nd", "rd"].get(ending).unwrap_or(&"th")))
        }
        "chineseCounting"
        | "chineseCountingThousand"
        | "japaneseCounting"
        | "taiwaneseCounting"
        | "taiwaneseCountingThousand" => chinese(number, "零一二三四五六七八九", "十百千")
            .map(|text| if (10..20).contains(&number) { text.chars().skip(1).collect() } else { text }),
        "chineseLegalSimplified" => chinese(number, "零壹贰叁肆伍陆柒捌玖", "拾佰仟"),
        "ideographLegalTraditional" => chinese(number, "零壹貳參肆伍陸柒捌玖", "拾佰仟"),
        _ => None,
    }
}

/// After z come aa, bb and so on.
fn letters(number: u32) -> Option<String> {
    let index = number.checked_sub(1).filter(|&index| index < 780)?;
    Some(char::from(b'a' + (index % 26) as u8).to_string().repeat(index as usize / 26 + 1))
}

fn roman(number: u32) -> Option<String> {
    let symbols = ["m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"];
    let (mut rest, mut text) = (Some(number).filter(|number| (1..4000).contains(number))?, String::new());
    for (symbol, value) in symbols.into_iter().zip([1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]) {
        text += &symbol.repeat((rest / value) as usize);
        rest %= value;
    }
    Some(text)
}

fn chinese(number: u32, digits: &str, units: &str) -> Option<String> {
    let (zero, mut text) = (digits.chars().next()?, String::new());
    for place in (0..4).rev() {
        let digit = (number / 10u32.pow(place) % 10) as usize;
        if digit > 0 {
            text.extend(digits.chars().nth(digit));
            text.extend(place.checked_sub(1).and_then(|unit| units.chars().nth(unit as usize)));
        } else if !text.is_empty() && !text.ends_with(zero) {
            text.push(zero);
        }
    }
    (1..10_000).contains(&number).then(|| text.trim_end_matches(zero).to_owned())
}

/// For the one-letter names of HTML and OpenDocument.
pub fn format_like(sample: &str) -> &'static str {
    match sample.chars().next() {
        None => "none",
        Some('a') => "lowerLetter",
        Some('A') => "upperLetter",
        Some('i') => "lowerRoman",
        Some('I') => "upperRoman",
        Some('一') => "chineseCounting",
        Some('壹') => "chineseLegalSimplified",
        Some('甲') => "ideographTraditional",
        Some('①') => "decimalEnclosedCircle",
        _ => "decimal",
    }
}
