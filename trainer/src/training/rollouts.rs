//! Samples groups of replies through the server's decoder, all in one batch, with each prompt read once.

use anyhow::ensure;
use ear_core::{Decoder, Draft, QuoteIndex, Settings, TokenId, Tokenizer};
use ear_model::training::{Choice, Sequence, TokenSet};
use ear_model::{Backend, KvCache, Segment, Transformer};
use rayon::prelude::*;

use super::Voice;
use super::curriculum::Problem;
use crate::recipe::{QuoteUnit, Quoting, Rl};

/// Prompt tokens read in one step.
const CPU_CHUNK: usize = 384;
const GPU_CHUNK: usize = 8192;

pub struct Rollout {
    pub draft: Draft,
    /// The prompt and the reply, with each choice that the model had. A forced token is none.
    pub sequence: Sequence,
    /// Each choice's log-probability, under the mask and the temperature that it was sampled with.
    pub scores: Vec<f32>,
}

struct Writer<'a, K> {
    decoder: Decoder<'a>,
    kv: KvCache<K>,
    sequence: Sequence,
    scores: Vec<f32>,
}

/// Each problem has its own seeds, one a reply, so that its replies do not depend on the others here.
pub fn sample<B: Backend>(
    model: &Transformer<B>,
    voice: &Voice,
    rl: &Rl,
    problems: &[Problem],
    seeds: &[Vec<u64>],
) -> anyhow::Result<Vec<Vec<Rollout>>> {
    let unit = if rl.quote_unit == QuoteUnit::Span { ear_core::QuoteUnit::Span } else { ear_core::QuoteUnit::Sentence };
    let index_of = |Problem { sample, reading }: &Problem| {
        (rl.quoting == Quoting::Constrained)
            .then(|| QuoteIndex::new(&sample.sources(), &reading.passages, unit, voice.tokenizer.vocabulary()))
    };
    let indices: Vec<_> = problems.par_iter().map(index_of).collect();
    let (frame, temperature) = (voice.framing.frame(rl.thinking), rl.temperature as f32);

    // A prompt's last token is left for the writers, who need its logits.
    let instructions = read(model, &model.new_kv(), &[&frame.before])?.remove(0);
    let prompts: Vec<_> = problems.iter().map(|problem| &problem.reading.prompt.tokens).collect();
    let starts = read(model, &instructions, &prompts.iter().map(|all| &all[..all.len() - 1]).collect::<Vec<_>>())?;
    let mut writers = Vec::new();
    for (((prompt, kv), index), seeds) in prompts.into_iter().zip(starts).zip(&indices).zip(seeds) {
        for &seed in seeds {
            let (max_tokens, max_evidence, thinking) = (rl.max_tokens, rl.max_evidence, frame.thinking);
            let settings = Settings { max_tokens, max_evidence, temperature, seed, thinking };
            let mut decoder = Decoder::new(&voice.tokenizer, index.as_ref(), settings);
            let sequence = Sequence { tokens: [prompt.clone(), decoder.take_tokens()].concat(), choices: Vec::new() };
            writers.push(Writer { decoder, kv: kv.clone(), sequence, scores: Vec::new() });
        }
    }

    loop {
        let mut active: Vec<_> = writers.iter_mut().filter(|writer| !writer.decoder.is_done()).collect();
        if active.is_empty() {
            break;
        }
        let mut segments: Vec<_> = active.iter_mut().map(|writer| writer.segment()).collect();
        let logits: Vec<f32> = model.forward(&mut segments)?.flatten_all()?.to_vec1()?;
        let rows = logits.par_chunks(model.config().vocabulary_size);
        active.into_par_iter().zip(rows).try_for_each(|(writer, logits)| writer.write(logits, temperature))?;
    }
    let mut rollouts = writers.into_iter().map(|Writer { decoder, sequence, scores, .. }| Rollout {
        draft: decoder.into_draft(),
        sequence,
        scores,
    });
    Ok(problems.iter().map(|_| rollouts.by_ref().take(rl.rollouts).collect()).collect())
}

/// The KV of each of `prompts`, which all begin with what `start` holds.
fn read<B: Backend>(
    model: &Transformer<B>,
    start: &KvCache<B::Kv>,
    prompts: &[&[TokenId]],
) -> anyhow::Result<Vec<KvCache<B::Kv>>> {
    let mut all = vec![start.clone(); prompts.len()];
    loop {
        let (mut room, mut segments) =
            (if model.backend().device().is_cpu() { CPU_CHUNK } else { GPU_CHUNK }, Vec::new());
        for (kv, prompt) in all.iter_mut().zip(prompts) {
            let tokens = &prompt[kv.tokens()..prompt.len().min(kv.tokens() + room)];
            room -= tokens.len();
            segments.extend((!tokens.is_empty()).then_some(Segment { tokens, kv, logits: 0 }));
        }
        if segments.is_empty() {
            return Ok(all);
        }
        model.forward(&mut segments)?;
    }
}

impl<K: ear_model::LayerKv> Writer<'_, K> {
    fn segment(&mut self) -> Segment<'_, K> {
        Segment { tokens: &self.sequence.tokens[self.kv.tokens()..], kv: &mut self.kv, logits: 1 }
    }

    fn write(&mut self, logits: &[f32], temperature: f32) -> anyhow::Result<()> {
        ensure!(logits.iter().fold(true, |all, logit| all & logit.is_finite()), "the policy's logits are not finite");
        // A move may write nothing, and the next one then has the same logits.
        while self.sequence.tokens.len() == self.kv.tokens() && !self.decoder.is_done() {
            let legal = self.decoder.legal();
            let (among, is_forced) = (legal.iter().collect::<TokenSet>(), legal.iter().nth(1).is_none());
            let token = self.decoder.choose(logits).ok_or(anyhow::anyhow!("the decoder allows no token"))?;
            if !is_forced {
                // Prose has one set throughout, which is then held once.
                let last =
                    self.sequence.choices.last().and_then(|last| last.among.clone()).filter(|last| *last == among);
                let choice = Choice { after: self.sequence.tokens.len(), token, among: last.or(Some(among)) };
                self.scores.push(choice.log_probability(logits, temperature));
                self.sequence.choices.push(choice);
            }
            self.sequence.tokens.extend(self.decoder.take_tokens());
        }
        Ok(())
    }
}
