//! Adam with a clipped gradient, on f32 master weights in main memory.

use anyhow::ensure;
use ear_model::training::Parameters;
use rayon::prelude::*;

const BETAS: [f32; 2] = [0.9, 0.99];
const EPSILON: f32 = 1e-8;
const LARGEST_NORM: f64 = 1.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Adam {
    pub steps: i32,
    /// The running mean and mean square of each array's gradient. Empty before the first step.
    pub moments: Vec<[Vec<f32>; 2]>,
}

impl Adam {
    /// Returns the gradient's norm before clipping.
    pub fn step(&mut self, parameters: &mut Parameters, gradients: &[Vec<f32>], rate: f64) -> anyhow::Result<f64> {
        // Summed in one order, so that a resumed run repeats an unbroken one.
        let squares: Vec<f64> =
            gradients.par_iter().map(|own| own.iter().map(|&g| f64::from(g).powi(2)).sum()).collect();
        let norm = squares.iter().sum::<f64>().sqrt();
        ensure!(norm.is_finite(), "the gradient's norm is {norm}");
        if self.moments.is_empty() {
            self.moments = gradients.iter().map(|own| [vec![0.0; own.len()], vec![0.0; own.len()]]).collect();
        }
        self.steps += 1;
        let clip = (LARGEST_NORM / norm).min(1.0) as f32;
        let [first_share, second_share] = BETAS.map(|beta| (1.0 - beta.powi(self.steps)).recip());
        let arrays: Vec<_> = parameters.arrays.values_mut().collect();
        arrays.into_par_iter().zip(&mut self.moments).zip(gradients).for_each(
            |((array, [means, squares]), gradient)| {
                for (((value, mean), square), gradient) in array.values.iter_mut().zip(means).zip(squares).zip(gradient)
                {
                    *mean += (1.0 - BETAS[0]) * (gradient * clip - *mean);
                    *square += (1.0 - BETAS[1]) * ((gradient * clip).powi(2) - *square);
                    *value -= rate as f32 * *mean * first_share / ((*square * second_share).sqrt() + EPSILON);
                }
            },
        );
        Ok(norm)
    }
}

/// The share of the learning rate at `step`, from 0: up over the first twentieth, then down to nothing.
pub fn schedule(step: usize, steps: usize) -> f64 {
    let rise = steps.div_ceil(20);
    ((step + 1) as f64 / rise as f64).min((steps - step) as f64 / (steps + 1 - rise) as f64)
}

#[cfg(test)]
mod tests {
    use ear_model::training::Array;

    use super::*;

    #[test]
    fn the_first_step_is_the_rate_and_later_ones_reach_a_minimum() {
        let arrays = [("x".to_owned(), Array { shape: vec![2], values: vec![3.0, -0.2] })].into();
        let (mut point, mut adam) = (Parameters { arrays, scale: 1.0, tokens: Vec::new() }, Adam::default());
        for step in 0..400 {
            let gradient = point.arrays["x"].values.clone();
            adam.step(&mut point, &[gradient], 0.05 * if step == 0 { 1.0 } else { schedule(step, 400) }).unwrap();
            let values = &point.arrays["x"].values;
            assert!(step > 0 || (values[0] - 2.95).abs() + (values[1] + 0.15).abs() < 1e-5, "{values:?}");
        }
        let before = point.clone();
        assert!(before.arrays["x"].values.iter().all(|value| value.abs() < 1e-3));
        assert!(adam.step(&mut point, &[vec![f32::NAN, 0.0]], 1.0).is_err() && point == before);
    }
}
