//! Deals a recipe's data out as prompts.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use anyhow::{Context, ensure};
use ear_core::{Span, need, sentences};
use fastrand::Rng;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::prompted_sample::{LeftOut, PromptedSample, Prompter, Purpose, can_teach};
use super::{Progress, PromptFormat};
use crate::data::{self, Pool};
use crate::recipe::{DataSource, Mix, Recipe};
use crate::sample::Sample;

/// How many documents of a stage's mix tell its languages.
const LANGUAGE_SAMPLES: f64 = 200.0;

pub struct Curriculum<'a> {
    recipe: &'a Recipe,
    prompter: Prompter<'a>,
    datasets: BTreeMap<&'a str, Dataset<'a>>,
}

struct Dataset<'a> {
    source: &'a DataSource,
    samples: Vec<Sample>,
    /// Samples that are drawn together, because they have the same single document.
    bundles: Vec<Vec<usize>>,
    pool: Option<Pool>,
}

impl<'a> Curriculum<'a> {
    pub fn new(recipe: &'a Recipe, prompt_format: &'a PromptFormat, is_quiet: bool) -> anyhow::Result<Self> {
        let used = |mix: &'a Mix, steps| {
            mix.iter().filter(move |&(_, &weight)| weight > 0.0 && steps > 0).map(|(name, _)| name)
        };
        let taught: Vec<_> = used(&recipe.sft.mix, recipe.sft.steps).collect();
        let (mut datasets, mut files) = (BTreeMap::new(), HashMap::new());
        for name in taught.iter().copied().chain(used(&recipe.rl.mix, recipe.rl.steps)).chain(&recipe.validation.data) {
            if !datasets.contains_key(name.as_str()) {
                let source = &recipe.data[name];
                let samples = samples_of(recipe, source, &mut files).with_context(|| format!("data.{name}"))?;
                let dataset = Dataset::new(source, samples, prompt_format);
                let unmarked = dataset.samples.iter().filter(|sample| !can_teach(sample)).count();
                ensure!(!dataset.samples.is_empty(), "data.{name} has no questions");
                let unmarked = if taught.contains(&name) { unmarked } else { 0 };
                ensure!(unmarked < dataset.samples.len(), "data.{name} has no evidence, which `sft` needs");
                if !is_quiet {
                    eprintln!("data.{name}: {} questions", dataset.samples.len());
                    if unmarked > 0 {
                        eprintln!("warning: data.{name}: `sft` leaves out {unmarked} questions that have no evidence");
                    }
                }
                datasets.insert(name.as_str(), dataset);
            }
        }
        Ok(Self { recipe, prompter: Prompter::new(recipe, prompt_format), datasets })
    }

    /// Of every question, with its documents and its labels.
    pub fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for Sample { question, documents, answers, evidence, analysis, reasoning, .. } in
            self.datasets.values().flat_map(|dataset| &dataset.samples)
        {
            (question, answers, reasoning).hash(&mut hasher);
            analysis.iter().for_each(|analysis| analysis.hash(&mut hasher));
            documents.iter().for_each(|passage| (&passage.title, &passage.text).hash(&mut hasher));
            evidence.iter().for_each(|cursor| (cursor.document, cursor.start, cursor.end).hash(&mut hasher));
        }
        hasher.finalize()
    }

    /// Each source is gone through in a new order in each epoch. A supervised draw has several questions on one
    /// document; for other purposes there is one. Also returns how many questions were left out.
    pub fn draw(
        &self,
        purpose: Purpose,
        count: usize,
        progress: &mut Progress,
    ) -> anyhow::Result<(Vec<Vec<PromptedSample>>, usize)> {
        let mix = if purpose == Purpose::Rollout { &self.recipe.rl.mix } else { &self.recipe.sft.mix };
        let (mut drawn, mut left_out, mut cause) = (Vec::new(), 0, None);
        while drawn.len() < count {
            let mut picks = Vec::new();
            for _ in drawn.len()..count {
                let mut random = progress.fork_random();
                let name = weighted(mix, &mut random);
                let cursor = progress.cursors.entry(format!("{} {name}", purpose.stored_name())).or_default();
                picks.push((&self.datasets[name], *cursor, random));
                *cursor += 1;
            }
            let shape = |(dataset, cursor, mut random): (&Dataset<'a>, usize, Rng)| {
                let mut samples =
                    dataset.shaped(dataset.bundle_at(cursor, self.recipe.seed + purpose as u64), &mut random);
                if purpose != Purpose::Supervised {
                    samples.retain(|sample| purpose == Purpose::Rollout || sample.is_answerable());
                    samples = random.choice(samples).into_iter().collect();
                }
                samples.into_iter().map(|sample| (sample, dataset.source)).collect::<Vec<_>>()
            };
            let bundles: Vec<_> = picks.into_par_iter().map(shape).collect();
            let sizes: Vec<_> = bundles.iter().map(Vec::len).collect();
            let mut results = self.prompter.prompt_all(bundles.into_iter().flatten().collect(), purpose)?.into_iter();
            for size in sizes {
                let (own, wanted) = (results.by_ref().take(size), size.max(1));
                let batch: Vec<_> = own.filter_map(|one| one.map_err(|LeftOut(why)| cause = Some(why)).ok()).collect();
                left_out += wanted - batch.len();
                drawn.extend((!batch.is_empty()).then_some(batch));
            }
            if left_out > 200 * count {
                return Err(cause
                    .unwrap_or(anyhow::anyhow!("none has an answer"))
                    .context("too few of the questions can be used"));
            }
        }
        Ok((drawn, left_out))
    }

    /// Up to `count` questions with evidence, for rollouts: those for validation, or with none those of `rl.mix`.
    pub fn held_out(&self, count: usize) -> anyhow::Result<Vec<PromptedSample>> {
        let (recipe, mut prompted) = (self.recipe, Vec::new());
        let names: Vec<_> = match recipe.validation.data.is_empty() {
            true => recipe.rl.mix.iter().filter(|&(_, &weight)| weight > 0.0).map(|(name, _)| name).collect(),
            false => recipe.validation.data.iter().collect(),
        };
        let with_source = |name: &String| {
            let source = &recipe.data[name];
            let marked = self.in_fixed_order(name).filter(|sample| !sample.evidence.is_empty());
            marked.take(count).map(|sample| (sample, source)).collect::<Vec<_>>()
        };
        let mut samples: Vec<_> = names.into_iter().flat_map(with_source).collect();
        Rng::with_seed(0).shuffle(&mut samples);
        while prompted.len() < count && !samples.is_empty() {
            let next = samples.drain(..samples.len().min(count - prompted.len()));
            prompted.extend(self.prompter.prompt_all(next.collect(), Purpose::Rollout)?.into_iter().flatten());
        }
        Ok(prompted)
    }

    /// Those that a fair share of the documents trained on are in.
    pub fn languages(&self) -> Vec<String> {
        let texts = self.recipe.trained_sources().flat_map(|(name, _, share)| {
            let (samples, count) = (&self.datasets[name].samples, (share * LANGUAGE_SAMPLES).round() as usize);
            (0..count).map(move |number| &*samples[number * samples.len() / count].documents[0].text)
        });
        ear_pipeline::languages_of(texts)
    }

    /// The same for every run of a recipe, whatever its seed.
    pub fn validation(&self) -> Vec<Sample> {
        let of_dataset = |name: &String| {
            let named = |sample: Sample| Sample { id: format!("{name}/{}", sample.id), ..sample };
            self.in_fixed_order(name).take(self.recipe.validation.questions).map(named).collect::<Vec<_>>()
        };
        self.recipe.validation.data.iter().flat_map(of_dataset).collect()
    }

    fn in_fixed_order(&self, name: &str) -> impl Iterator<Item = Sample> {
        let (dataset, mut random) = (&self.datasets[name], Rng::with_seed(0));
        (0..dataset.bundles.len()).flat_map(move |cursor| dataset.shaped(dataset.bundle_at(cursor, 0), &mut random))
    }
}

impl<'a> Dataset<'a> {
    fn new(source: &'a DataSource, mut samples: Vec<Sample>, prompt_format: &PromptFormat) -> Self {
        for sample in samples.iter_mut().filter(|sample| !can_teach(sample)) {
            sample.evidence = sentence_with_answer(sample).into_iter().collect();
        }
        let (mut bundles, mut open) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (index, sample) in samples.iter().enumerate() {
            let key =
                sample.documents.first().filter(|_| sample.documents.len() == 1).map(|own| (&own.title, &own.text));
            match open.get(&key).filter(|&&bundle: &&usize| key.is_some() && bundles[bundle].len() < source.questions) {
                Some(&bundle) => bundles[bundle].push(index),
                None => {
                    open.insert(key, bundles.len());
                    bundles.push(vec![index]);
                }
            }
        }
        let pool = source.tokens.map(|_| Pool::new(&samples, &|text| prompt_format.planner.tokenizer.count(text)));
        Self { source, samples, bundles, pool }
    }

    fn bundle_at(&self, cursor: usize, seed: u64) -> &[usize] {
        let mut order: Vec<usize> = (0..self.bundles.len()).collect();
        Rng::with_seed(seed.rotate_left(32) ^ (cursor / order.len()) as u64).shuffle(&mut order);
        &self.bundles[order[cursor % order.len()]]
    }

    /// A bundle's samples and perhaps some unrelated ones, all on the same documents.
    fn shaped(&self, bundle: &[usize], random: &mut Rng) -> Vec<Sample> {
        let mut samples: Vec<Sample> = bundle.iter().map(|&index| self.samples[index].clone()).collect();
        if let Some((pool, [least, most])) = self.pool.as_ref().zip(self.source.tokens) {
            let leader = samples.iter().position(Sample::is_answerable).unwrap_or(0);
            let fitted = pool.fit(&samples[leader], random.usize(least..=most), random);
            for sample in &mut samples {
                let number = fitted.documents.iter().position(|passage| *passage == sample.documents[0]).unwrap_or(0);
                *sample = sample.on_documents(fitted.documents.clone(), |span| Span { document: number, ..span });
            }
            samples[leader] = fitted;
        }
        for _ in 0..bundle.len() {
            let (other, documents) = (&self.samples[random.usize(..self.samples.len())], &samples[0].documents);
            let could_answer = |text: &str| {
                other.documents.iter().any(|own| *own.text == *text)
                    || other.answers.iter().any(|answer| text.contains(answer))
            };
            // Some sets put the same questions to every document.
            let is_answered = |own: &Sample| {
                own.is_answerable()
                    && own.question == other.question
                    && own.documents.iter().all(|own| documents.contains(own))
            };
            if random.f64() < self.source.unrelated
                && !documents.iter().any(|passage| could_answer(&passage.text))
                && !self.samples.iter().any(is_answered)
            {
                let (id, question) = (format!("{} on {}", other.id, samples[0].id), other.question.clone());
                let (documents, analysis) =
                    (documents.clone(), other.analysis.as_deref().and_then(need).map(String::from));
                samples.push(Sample { id, question, documents, analysis, ..Sample::default() });
            }
        }
        if random.f64() < self.source.joined { samples.iter().map(data::joined).collect() } else { samples }
    }
}

fn samples_of(
    recipe: &Recipe,
    source: &DataSource,
    files: &mut HashMap<String, Vec<Sample>>,
) -> anyhow::Result<Vec<Sample>> {
    // Not the recipe's seed: a part must mean the same questions in every run.
    let random = &mut Rng::with_seed(0);
    let mut samples = match source.source.as_str() {
        "records" => data::records(source.count, random),
        "tables" => data::tables(source.count, random),
        "cloze" => {
            let texts = source.from.iter().map(|name| samples_of(recipe, &recipe.data[name], files));
            data::cloze(&texts.collect::<anyhow::Result<Vec<_>>>()?.concat(), source.count, random)
        }
        name => match files.get(name) {
            Some(samples) => samples.clone(),
            None => {
                files.entry(name.into()).or_insert(data::read_in(recipe.data_dir.as_deref(), name)?.samples).clone()
            }
        },
    };
    samples.retain(|sample| {
        let key = if let [only] = &sample.documents[..] { &*only.text } else { &sample.question };
        (source.part[0]..source.part[1]).contains(&hash_fraction(key))
            && (sample.is_answerable() || hash_fraction(&sample.id) < source.unanswerable)
    });
    Ok(samples)
}

/// From 0 up to 1, and fixed by the text.
fn hash_fraction(text: &str) -> f64 {
    let digest = Sha256::digest(text);
    f64::from(u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])) / 2_f64.powi(32)
}

fn weighted<'a>(mix: &'a Mix, random: &mut Rng) -> &'a str {
    let (mut left, mut chosen) = (random.f64() * mix.values().sum::<f64>(), "");
    for (name, weight) in mix.iter().filter(|&(_, &weight)| weight > 0.0) {
        chosen = if left >= 0.0 { name } else { chosen };
        left -= weight;
    }
    chosen
}

/// Stands in for evidence that is not marked, if only one sentence holds the answer.
fn sentence_with_answer(sample: &Sample) -> Option<Span> {
    let mut holders = sample.documents.iter().enumerate().flat_map(|(document, passage)| {
        let holders =
            sentences(&passage.text).into_iter().filter(|at| passage.text[at.clone()].contains(&sample.answers[0]));
        holders.map(move |at| Span { document, start: at.start, end: at.end })
    });
    holders.next().filter(|_| holders.next().is_none())
}
