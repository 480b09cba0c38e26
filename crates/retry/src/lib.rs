//! The one policy by which requests to the hub, to a remote engine and to a remote judge are tried again.

use std::error::Error;
use std::time::{Duration, Instant, SystemTime};

const ATTEMPTS: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Whatever a server asks for.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How often a pause looks whether the request is still wanted.
const POLL: Duration = Duration::from_millis(50);

/// An attempt that failed.
pub trait Retryable {
    /// None if trying again would not help. Otherwise the cause, for the log, and the pause that was asked for.
    fn passing(&self) -> Option<(&str, Duration)>;
}

/// Counts failures in a row.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    /// Pauses before another attempt. Gives the failure back if there is to be none, as after a cancellation.
    pub fn wait_out<E: Retryable>(&mut self, failure: E, is_cancelled: &dyn Fn() -> bool) -> Result<(), E> {
        let Some((cause, asked)) = failure.passing() else { return Err(failure) };
        let Some(pause) = self.next_pause(asked) else { return Err(failure) };
        tracing::warn!(cause, pause_ms = pause.as_millis() as u64, "a request failed, and is tried again");
        let until = Instant::now() + pause;
        while Instant::now() < until {
            if is_cancelled() {
                return Err(failure);
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    fn next_pause(&mut self, asked: Duration) -> Option<Duration> {
        self.0 += 1;
        // Requests that failed together do not come back together.
        let own = || (FIRST_PAUSE * (1 << (self.0 - 1))).mul_f32(1.0 + fastrand::f32() / 2.0);
        (self.0 < ATTEMPTS).then(|| own().max(asked).min(LONGEST_PAUSE))
    }
}

/// The first success, or else the last failure. It blocks.
pub fn retrying<T, E: Retryable>(
    is_cancelled: &dyn Fn() -> bool,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    let mut backoff = Backoff::default();
    loop {
        match attempt() {
            Ok(value) => return Ok(value),
            Err(failure) => backoff.wait_out(failure, is_cancelled)?,
        }
    }
}

/// Whether an HTTP status tells of trouble that may pass by itself.
pub fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 429 | 500..)
}

/// What the header `Retry-After` asks for, in seconds or by a date; else zero.
pub fn asked_pause(retry_after: Option<impl AsRef<[u8]>>) -> Duration {
    let parse = |text: &str| match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    };
    retry_after.and_then(|value| parse(str::from_utf8(value.as_ref()).ok()?.trim())).unwrap_or_default()
}

/// An HTTP client's own message says only that a request failed.
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_follow_the_server_within_a_limit_and_end() {
        for seed in 0..200 {
            fastrand::seed(seed);
            let (asked, mut backoff) = (Duration::from_millis(fastrand::u64(..) >> (seed % 64)), Backoff::default());
            let pauses: Vec<_> = std::iter::from_fn(|| backoff.next_pause(asked)).collect();
            assert!(pauses.len() == 3 && pauses.is_sorted(), "{pauses:?}");
            let allowed = asked.clamp(FIRST_PAUSE, LONGEST_PAUSE)..=LONGEST_PAUSE;
            assert!(pauses.iter().all(|pause| allowed.contains(pause)), "{asked:?}: {pauses:?}");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let later = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(7200));
        assert!((3600..=7200).contains(&asked_pause(Some(later)).as_secs()));
        let seconds =
            ["7", "-1", "soon", "Sun, 06 Nov 1994 08:49:37 GMT"].map(|text| asked_pause(Some(text)).as_secs());
        assert_eq!(seconds, [7, 0, 0, 0]);
    }

    impl Retryable for u32 {
        fn passing(&self) -> Option<(&str, Duration)> {
            Some(("busy", Duration::MAX))
        }
    }

    #[test]
    fn a_cancellation_ends_the_attempts() {
        let mut attempts = 1_u32..;
        assert_eq!(retrying(&|| true, || Err::<(), _>(attempts.next().unwrap())), Err(1));
    }
}
