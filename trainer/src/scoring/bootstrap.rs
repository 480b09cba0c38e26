//! How far a mean could move on another draw of questions.

const RESAMPLES: usize = 2000;

/// The 95% percentile bootstrap interval of the mean; the same for the same values. Zeros for no values.
pub fn interval(values: &[f64]) -> [f64; 2] {
    interval_of_means(&[values])
}

/// The same of the mean of several sets' means, each set being drawn anew on its own.
pub fn interval_of_means(sets: &[impl AsRef<[f64]>]) -> [f64; 2] {
    if sets.iter().any(|values| values.as_ref().is_empty()) {
        return [0.0; 2];
    }
    let mut random = fastrand::Rng::with_seed(0);
    let mut resampled =
        |values: &[f64]| values.iter().map(|_| values[random.usize(..values.len())]).sum::<f64>() / values.len() as f64;
    let mean = |_| sets.iter().map(|values| resampled(values.as_ref())).sum::<f64>() / sets.len() as f64;
    let mut means: Vec<f64> = (0..RESAMPLES).map(mean).collect();
    means.sort_by(f64::total_cmp);
    let tail = RESAMPLES / 40;
    [means[tail], means[RESAMPLES - 1 - tail]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_normal_approximation() {
        let coin: Vec<f64> = (0..400).map(|toss| f64::from(toss % 2)).collect();
        let [low, high] = interval(&coin);
        assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} to {high}");
        assert_eq!(interval(&[3.0; 5]), [3.0; 2]);
        // A small set counts as much as a large one.
        let [low, high] = interval_of_means(&[coin, vec![1.0; 3]]);
        assert!((low - 0.7255).abs() < 0.004 && (high - 0.7745).abs() < 0.004, "{low} to {high}");
    }
}
