//! The loss of one sampled token.

use crate::recipe::Rl;

/// A token's log-probabilities: when it was sampled, and under the reference if there is one.
#[derive(Clone, Copy)]
pub struct Sampled {
    pub advantage: f32,
    pub then: f32,
    pub reference: Option<f32>,
}

pub struct Term {
    pub loss: f32,
    /// By the token's log-probability now.
    pub grad: f32,
    pub is_clipped: bool,
}

pub fn term(rl: &Rl, Sampled { advantage, then, reference }: Sampled, now: f32) -> Term {
    let ratio = (now - then).exp();
    let (free, bounded) =
        (ratio * advantage, ratio.clamp(1.0 - rl.clip_below as f32, 1.0 + rl.clip_above as f32) * advantage);
    let is_clipped = bounded < free;
    let (loss, grad) = if is_clipped { (-bounded, 0.0) } else { (-free, -free) };
    let (kl, gap) = (rl.kl as f32, reference.map_or(0.0, |reference| reference - now));
    Term { loss: loss + kl * (gap.exp() - gap - 1.0), grad: grad + kl * (1.0 - gap.exp()), is_clipped }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clip_is_wider_above_and_stops_only_gains() {
        let is_clipped = |advantage, ratio: f32| {
            term(&Rl::default(), Sampled { advantage, then: 0.0, reference: None }, ratio.ln()).is_clipped
        };
        assert_eq!([0.5, 1.27, 1.29].map(|ratio| is_clipped(1.0, ratio)), [false, false, true]);
        assert_eq!([0.79, 0.81, 2.0].map(|ratio| is_clipped(-1.0, ratio)), [true, false, false]);
    }

    #[test]
    fn the_grad_is_the_derivative_of_the_loss() {
        let (rl, mut random) = (Rl { kl: 0.3, ..Rl::default() }, fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let sampled =
                Sampled { advantage: random.f32() * 4.0 - 2.0, then: -random.f32(), reference: Some(-random.f32()) };
            let now = -random.f32();
            let [before, at, after] = [now - 1e-3, now, now + 1e-3].map(|now| term(&rl, sampled, now));
            assert!(
                before.is_clipped != after.is_clipped || ((after.loss - before.loss) / 2e-3 - at.grad).abs() < 5e-3
            );
        }
    }
}
