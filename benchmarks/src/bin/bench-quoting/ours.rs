//! EAR's side, through the interface that the server uses.

use ear_core::*;

use crate::milliseconds;

pub fn index(tokenizer: &dyn Tokenizer, documents: &[Document], unit: QuoteUnit) -> QuoteIndex {
    QuoteIndex::new(documents, &Span::all_of(documents), unit, tokenizer.vocabulary())
}

/// The mean time of a decoder's whole step inside a quote: the mask, the choice and what it forces.
pub fn mask_milliseconds(tokenizer: &dyn Tokenizer, index: &QuoteIndex, quotes: &[&str]) -> f64 {
    let settings =
        Settings { max_tokens: 1 << 16, max_evidence: 8, temperature: 0.0, seed: 1, thinking: Thinking::Off };
    let end = tokenizer.vocabulary().end_tokens()[0];
    let mut logits = vec![0.0; tokenizer.vocabulary().tokens().len()];
    let mut step = |decoder: &mut Decoder, token: TokenId| {
        logits[token as usize] = 1.0;
        let time = milliseconds(|| decoder.step(&logits));
        logits[token as usize] = 0.0;
        time
    };
    let (mut total, mut steps) = (0.0, 0);
    for quote in quotes {
        let mut decoder = Decoder::new(tokenizer, Some(index), settings);
        // The first closes the analysis. The second is not legal, which leaves opening a quote.
        step(&mut decoder, end);
        step(&mut decoder, end);
        for token in tokenizer.encode(quote).into_iter().chain(std::iter::repeat(end)) {
            assert!(!decoder.is_done(), "no quote was written");
            total += step(&mut decoder, token);
            steps += 1;
            if decoder.take_events().iter().any(|event| matches!(event, Event::Quote(_))) {
                break;
            }
        }
    }
    total / f64::from(steps)
}

pub fn verify(documents: &[Document], claims: &[String]) -> Vec<QuoteCheck> {
    let verifier = Verifier::new(documents);
    claims.iter().map(|claim| verifier.verify(claim, None)).collect()
}
