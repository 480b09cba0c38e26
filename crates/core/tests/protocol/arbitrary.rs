//! Texts, settings and models for the property tests.

use ear_core::*;
use proptest::prelude::*;
use proptest::sample::select;

use crate::toy::*;

/// Any Unicode, weighted toward what the rules are about.
pub fn text() -> impl Strategy<Value = String> {
    let pieces = [
        " ",
        " ",
        " ",
        "\n",
        "\r\n",
        "\n\n",
        ". ",
        ".",
        "。",
        "!",
        "-",
        "-\n",
        "—",
        ",",
        "'",
        "\"",
        "”",
        "a",
        "ab",
        "the",
        "The",
        "Mr",
        "1",
        "000",
        "３",
        "合",
        "合同",
        "⽅",
        "😀",
        "é",
        "e\u{301}",
        "\u{301}",
        "\u{323}",
        "ﬁ",
        "\u{AD}",
        "\u{200B}",
        "\u{200D}",
        "\u{A0}",
        "\u{4}",
        "\0",
        "\u{50000}",
        "(a) ",
        "[1]",
        "</quote>",
        "</",
        "<|im_end|>",
        "<think>",
    ];
    let piece =
        prop_oneof![6 => select(pieces.to_vec()).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat())
}

pub fn settings() -> impl Strategy<Value = Settings> {
    let thinking = select(vec![Thinking::Off, Thinking::On, Thinking::OpenedByTemplate]);
    (prop_oneof![1..120_usize, 120..900_usize], 1..12_usize, select(vec![0.0, 1.0]), any::<u64>(), thinking).prop_map(
        |(max_tokens, max_evidence, temperature, seed, thinking)| Settings {
            max_tokens,
            max_evidence,
            temperature,
            seed,
            thinking,
        },
    )
}

/// Noise with NaN and infinities in it, and a liking for `<` and for ending, so that replies get somewhere.
pub fn noise(toy: &Toy, seed: u64) -> impl FnMut(&[TokenId]) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let size = toy.vocabulary().tokens().len();
    let liked = [Some(END), toy.vocabulary().control("<quote>"), Some(toy.encode("<")[0]), Some(toy.encode("q")[0])];
    move |_| {
        let mut logits: Vec<f32> = (0..size).map(|_| random.f32() * 8.0).collect();
        for token in liked.into_iter().flatten() {
            logits[token as usize] += random.f32() * 3.0;
        }
        match random.u8(..40) {
            0 => logits.fill(f32::NAN),
            1 => logits.fill(f32::NEG_INFINITY),
            2 => logits[random.usize(..size)] = f32::INFINITY,
            _ => {}
        }
        logits
    }
}

pub fn flavour() -> impl Strategy<Value = Flavour> {
    select(vec![Flavour::Bytes, Flavour::Merged, Flavour::Tagged])
}

pub fn unit() -> impl Strategy<Value = QuoteUnit> {
    select(vec![QuoteUnit::Sentence, QuoteUnit::Span])
}
