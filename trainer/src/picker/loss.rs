//! A group's loss: a softmax over its texts, and a pointwise term that gives a logit a meaning of its own.

use super::recipe::Loss;

impl Loss {
    /// The loss, and its derivative by each logit. The first `positives` texts are right.
    pub fn of(self, logits: &[f32], positives: usize) -> (f64, Vec<f64>) {
        let scaled: Vec<f64> = logits.iter().map(|&logit| f64::from(logit) / self.temperature).collect();
        let (of_all, of_right) = (log_sum_exp(&scaled), log_sum_exp(&scaled[..positives]));
        let of_wrong = log_sum_exp(&scaled[positives..]);
        // Some right text should pass zero, and no wrong one should.
        let pointwise = (log_sum_exp(&[0.0, -of_right]) + log_sum_exp(&[0.0, of_wrong])) / 2.0;
        let grad = |(number, scaled): (usize, &f64)| {
            let of_side = match number < positives {
                true => -(1.0 + self.pointwise / 2.0 * sigmoid(-of_right)) * (scaled - of_right).exp(),
                false => self.pointwise / 2.0 * sigmoid(of_wrong) * (scaled - of_wrong).exp(),
            };
            ((scaled - of_all).exp() + of_side) / self.temperature
        };
        (of_all - of_right + self.pointwise * pointwise, scaled.iter().enumerate().map(grad).collect())
    }
}

fn log_sum_exp(values: &[f64]) -> f64 {
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    top + values.iter().map(|value| (value - top).exp()).sum::<f64>().ln()
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_derivatives_are_those_of_the_loss() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let loss = Loss { temperature: 0.5 + 3.0 * random.f64(), pointwise: random.f64() };
            let logits: Vec<f32> = (0..random.usize(3..9)).map(|_| random.i16(-99..99) as f32 / 8.0).collect();
            let positives = random.usize(1..3);
            for (number, grad) in loss.of(&logits, positives).1.into_iter().enumerate() {
                let moved = |by: f32| {
                    let mut logits = logits.clone();
                    logits[number] += by / 256.0;
                    loss.of(&logits, positives).0
                };
                assert!(((moved(1.0) - moved(-1.0)) * 128.0 - grad).abs() < 1e-4, "seed {seed}");
            }
        }
    }
}
