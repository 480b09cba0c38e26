//! Training's kernels, and those of a GPU if there is one, against their twins.

use candle_core::{DType, Device, Result, Tensor};
use fastrand::Rng;

use super::Isa;
use super::tests::{assert_close, noise};
use crate::backend::{Backend, Backward, CandleBackend, Choice, CpuBackend, Differentiable, Precision};

/// A random forest, depth first.
fn branches(random: &mut Rng, length: usize) -> Vec<u32> {
    let (mut until, mut path) = (vec![length as u32; length], Vec::new());
    for token in 0..length {
        if random.u32(..60) == 0 {
            path.drain(random.usize(..=path.len())..).for_each(|left: usize| until[left] = token as u32);
        }
        path.push(token);
    }
    until
}

/// Every operation's results on seeded inputs, which bf16 holds exactly.
fn results<B: Differentiable>(backend: &B, seed: u64, size: usize, length: usize) -> Result<Vec<Tensor>> {
    let (mut random, mut shapes) = (Rng::with_seed(seed), Rng::with_seed(!seed));
    let mut draw = |shape: &[usize], spread| {
        noise(&mut random, shape, spread).to_dtype(DType::BF16)?.to_dtype(backend.dtype())?.to_device(backend.device())
    };
    let (kv_heads, group, width) = (shapes.usize(1..4), shapes.usize(1..5), shapes.usize(2..700));
    let (queries, keys) = ([length, kv_heads * group, size], [length, kv_heads, size]);
    let (q, k, v, grad) = (draw(&queries, 2.0)?, draw(&keys, 2.0)?, draw(&keys, 2.0)?, draw(&queries, 1.0)?);
    let until = branches(&mut shapes, length);
    let attended = backend.attend_tree([&q, &k, &v], &until)?;
    let mut all = backend.attend_tree_backward(&grad, [&q, &k, &v], &attended, &until)?.to_vec();
    all.extend([attended.mixed, attended.log_totals]);
    all.push(backend.rope(&q, &draw(&[length, size / 2], 1.0)?, &draw(&[length, size / 2], 1.0)?)?);

    let (x, up, grad) = (draw(&[length, width], 8.0)?, draw(&[length, width], 2.0)?, draw(&[length, width], 1.0)?);
    let weight = draw(&[width], 2.0)?;
    all.extend([backend.rms_norm(&x, &weight, 0.1)?, backend.rms_norm_backward(&grad, &x, &weight, 0.1)?]);
    all.push(backend.swiglu(&x, &up)?);
    all.extend(backend.swiglu_backward(&grad, &x, &up)?);
    all.push(backend.linear_backward(&grad, &backend.matrix(&draw(&[width, size], 1.0)?, crate::Accuracy::Plain)?)?);

    let choose = |_| {
        let (token, every) = (shapes.u32(..width as u32), shapes.usize(1..4));
        Choice { after: 1, token, among: (every > 1).then(|| (0..token).step_by(every).chain([token]).collect()) }
    };
    let choices: Vec<Choice> = (0..length).map(choose).collect();
    let (scores, of_logits) = backend.score(&x, &choices.iter().collect::<Vec<_>>(), 0.7)?;
    all.extend([Tensor::new(scores, &Device::Cpu)?, of_logits]);
    Ok(all)
}

fn assert_matches_candle<B: Differentiable>(backend: &B, seed: u64, size: usize, length: usize, tolerance: f32) {
    let expected = results(&CandleBackend::new(Device::Cpu, Precision::F32).unwrap(), seed, size, length).unwrap();
    for (number, (found, expected)) in
        results(backend, seed, size, length).unwrap().into_iter().zip(expected).enumerate()
    {
        println!("{}: seed {seed}, heads of {size}, {length} tokens: result {number}", backend.name());
        assert_close(Ok(found), Ok(expected), tolerance);
    }
}

#[test]
fn grads_match_their_twins() {
    for isa in Isa::available().into_iter().chain([Isa::EMULATED[0]]) {
        for (precision, tolerance) in [(Precision::F32, 2e-5), (Precision::Bf16, 3e-2)] {
            for (seed, (size, length)) in (0..).zip([(6, 1), (16, 129), (40, 77), (64, 300), (12, 520)]) {
                assert_matches_candle(&CpuBackend::with_isa(precision, isa), seed, size, length, tolerance);
            }
        }
    }
}

#[test]
fn the_twins_carry_their_sums_across_pieces() {
    assert_matches_candle(&CpuBackend::new(Precision::F32).unwrap(), 3, 8, 2200, 2e-5);
}

#[test]
fn in_a_tree_a_token_attends_as_in_its_own_sequence() {
    let (cpu, random) = (CpuBackend::new(Precision::F32).unwrap(), &mut Rng::with_seed(1));
    let (qkv, until) = ([4, 2, 2].map(|heads| noise(random, &[400, heads, 8], 2.0)), branches(random, 400));
    let mixed = cpu.attend_tree(qkv.each_ref(), &until).unwrap().mixed;
    for last in [0, 150, 290, 399] {
        let path = Tensor::from_iter((0..=last).filter(|&token| last < until[token as usize]), &Device::Cpu).unwrap();
        let own = qkv.each_ref().map(|all| all.index_select(&path, 0).unwrap());
        let alone = cpu.attend(own.each_ref(), &mut [(&mut cpu.new_kv(2, 8), path.elem_count())]);
        assert_close(mixed.index_select(&path, 0), alone, 1e-5);
    }
}

#[cfg(feature = "cuda")]
mod on_a_gpu {
    use super::super::tests::attend_in_steps;
    use super::*;
    use crate::backend::{CudaBackend, LayerKv};

    fn cuda(size: usize) -> CudaBackend {
        CudaBackend::new(&crate::gpu().expect("these tests need a GPU"), size).unwrap().unwrap()
    }

    fn draw(backend: &CudaBackend, random: &mut Rng, shape: &[usize]) -> Tensor {
        noise(random, shape, 2.0).to_device(backend.device()).unwrap().to_dtype(DType::BF16).unwrap()
    }

    #[test]
    fn grads_match_their_twins() {
        for size in [16, 32, 64, 128] {
            for (seed, length) in (size as u64..).zip([1, 63, 64, 130, 700]) {
                assert_matches_candle(&cuda(size), seed, size, length, 3e-2);
            }
        }
        assert_matches_candle(&CandleBackend::new(crate::gpu().unwrap(), Precision::F32).unwrap(), 1, 12, 300, 1e-4);
    }

    #[test]
    fn attention_in_steps_matches_its_twin() {
        let (candle, random) = (CandleBackend::new(Device::Cpu, Precision::F32).unwrap(), &mut Rng::with_seed(1));
        // The long ones have their keys dealt out in parts.
        for (size, length, step) in [(16, 200, 5), (32, 300, 100), (64, 1500, 40), (128, 2500, 300)] {
            let (kv_heads, group) = (random.usize(1..3), random.usize(1..5));
            let qkv = [kv_heads * group, kv_heads, kv_heads].map(|heads| noise(random, &[length, heads, size], 2.0));
            let expected = attend_in_steps(&candle, &qkv, 700, random);
            for (has_int8_kv, tolerance) in [(false, 3e-2), (true, 6e-2)] {
                let found = attend_in_steps(&cuda(size).with_int8_kv(has_int8_kv), &qkv, step, random);
                assert_close(Ok(found), Ok(expected.clone()), tolerance);
            }
        }
    }

    #[test]
    fn sequences_that_share_a_start_do_not_write_over_each_other() {
        let (backend, random) = (cuda(64), &mut Rng::with_seed(1));
        let [start, own, other, last] = [70, 3, 3, 1].map(|tokens| draw(&backend, random, &[tokens, 2, 64]));
        let run = |is_disturbed: bool| {
            let mut kv = backend.new_kv(2, 64);
            backend.attend([&start; 3], &mut [(&mut kv, 70)]).unwrap();
            let mut sibling = kv.clone();
            backend.attend([&own; 3], &mut [(&mut kv, 3)]).unwrap();
            if is_disturbed {
                backend.attend([&other; 3], &mut [(&mut sibling, 3)]).unwrap();
            }
            backend.attend([&last; 3], &mut [(&mut kv, 1)])
        };
        assert_close(run(true), run(false), 0.0);
    }

    #[test]
    fn a_kv_comes_back_from_its_file() {
        for has_int8_kv in [false, true] {
            let (backend, random) = (cuda(128).with_int8_kv(has_int8_kv), &mut Rng::with_seed(1));
            let [start, query, last] = [150, 1, 1].map(|tokens| draw(&backend, random, &[tokens, 2, 128]));
            let (mut kv, mut read, mut file) = (backend.new_kv(2, 128), backend.new_kv(2, 128), Vec::new());
            backend.attend([&start; 3], &mut [(&mut kv, 150)]).unwrap();
            kv.write(&mut file).unwrap();
            read.read(&mut &file[..], 150).unwrap();
            let [found, expected] =
                [read, kv].map(|mut kv| backend.attend([&query, &last, &last], &mut [(&mut kv, 1)]));
            assert_close(found, expected, 0.0);
        }
    }

    #[test]
    fn a_batch_in_which_some_share_a_long_start_gives_what_each_gives_alone() {
        for (size, has_int8_kv) in [(64, false), (128, false), (128, true)] {
            let (backend, random) = (cuda(size).with_int8_kv(has_int8_kv), &mut Rng::with_seed(1));
            let mut draw = |tokens| [6, 2, 2].map(|heads| draw(&backend, random, &[tokens, heads, size]));
            let mut grown = |kv: &<CudaBackend as Backend>::Kv, tokens| {
                let mut kv = kv.clone();
                backend.attend(draw(tokens).each_ref(), &mut [(&mut kv, tokens)]).unwrap();
                kv
            };
            let empty = backend.new_kv(2, size);
            let (one, other) = (grown(&empty, 2100), grown(&empty, 2560));
            let mut kvs = [grown(&empty, 90), grown(&one, 200), one.clone(), one, other.clone(), other, empty];
            let counts = [1, 1, 70, 3, 1, 6, 2];
            let parts = counts.map(draw);
            let alone = (0..counts.len())
                .map(|at| backend.attend(parts[at].each_ref(), &mut [(&mut kvs[at].clone(), counts[at])]).unwrap());
            let alone = Tensor::cat(&alone.collect::<Vec<_>>(), 0);
            let qkv = [0, 1, 2].map(|which| Tensor::cat(&parts.each_ref().map(|part| &part[which]), 0).unwrap());
            let together = backend.attend(qkv.each_ref(), &mut kvs.iter_mut().zip(counts).collect::<Vec<_>>());
            assert_close(together, alone, 1e-2);
        }
    }
}
