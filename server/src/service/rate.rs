//! Each key's requests a minute, on this replica. A minute's worth may come at once.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::error::{ApiError, Code};

/// By a key's name: the requests that it has left, and when that was so.
#[derive(Default)]
pub struct Rates(Mutex<HashMap<String, (f64, Instant)>>);

impl Rates {
    pub fn take(&self, key: &str, per_minute: u32, now: Instant) -> Result<(), ApiError> {
        let (most, mut keys) = (f64::from(per_minute), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let (left, then) = keys.entry(key.to_owned()).or_insert((most, now));
        *left = most.min(*left + now.duration_since(*then).as_secs_f64() * most / 60.0);
        *then = now.max(*then);
        if *left < 1.0 {
            let error = ApiError::new(Code::RateLimited, format!("this key may make {per_minute} requests a minute"));
            return Err(error.retry_after(((1.0 - *left) * 60.0 / most) as u32 + 1));
        }
        *left -= 1.0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn no_more_than_the_rate_gets_through_and_retry_after_is_enough() {
        for seed in 0..100 {
            let (mut random, rates, start) = (fastrand::Rng::with_seed(seed), Rates::default(), Instant::now());
            let (rate, mut now, mut taken) = (random.u32(1..100), start, 0.0);
            for _ in 0..500 {
                now += Duration::from_millis(random.u64(..200));
                if let Err(error) = rates.take("a", rate, now) {
                    now += Duration::from_secs(error.retry_after.into());
                    rates.take("a", rate, now).unwrap();
                }
                taken += 1.0;
                assert!(taken <= f64::from(rate) * (1.0 + (now - start).as_secs_f64() / 60.0) + 1e-6, "seed {seed}");
            }
            rates.take("b", rate, now).unwrap();
        }
    }
}
