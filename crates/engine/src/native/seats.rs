//! Who takes part in the batches, and so how many tokens each may read in one step.
//!
//! Long steps read a third faster, but every other generation gets only one token a step.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Tokens read in one step.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub long: usize,
    pub short: usize,
    /// For all background readers together, while someone waits. A step then takes little longer than without them.
    yielding: usize,
    /// From so many tokens on, all steps are short, so that none takes long.
    pub deep: usize,
}

impl Chunks {
    pub fn on(is_on_gpu: bool) -> Self {
        if is_on_gpu {
            Self { long: 4096, short: 512, yielding: 256, deep: usize::MAX }
        } else {
            Self { long: 384, short: 48, yielding: 8, deep: 16_384 }
        }
    }
}

#[derive(Default)]
pub struct Seats {
    taken: AtomicUsize,
    /// Of those, by generations that someone waits for, and by those that are reading.
    live: AtomicUsize,
    reading: AtomicUsize,
}

pub struct Seat<'a> {
    seats: &'a Seats,
    is_live: bool,
    is_reading: bool,
}

impl Seats {
    pub fn take(&self, is_live: bool) -> Seat<'_> {
        self.taken.fetch_add(1, Relaxed);
        self.live.fetch_add(is_live.into(), Relaxed);
        Seat { seats: self, is_live, is_reading: false }
    }

    pub fn taken(&self) -> usize {
        self.taken.load(Relaxed)
    }
}

impl Seat<'_> {
    /// It counts as reading until [`Self::stop_reading`]. Background readers share one chunk.
    pub fn next_chunk(&mut self, Chunks { long, short, yielding, .. }: Chunks) -> usize {
        let Seats { live, reading, .. } = self.seats;
        reading.fetch_add((!std::mem::replace(&mut self.is_reading, true)).into(), Relaxed);
        match (self.is_live, live.load(Relaxed) > self.is_live.into()) {
            (true, true) => short,
            (true, false) => long,
            (false, true) => yielding.div_ceil(reading.load(Relaxed)),
            (false, false) => (long / reading.load(Relaxed)).max(short),
        }
    }

    pub fn stop_reading(&mut self) {
        self.seats.reading.fetch_sub(std::mem::take(&mut self.is_reading).into(), Relaxed);
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.stop_reading();
        self.seats.live.fetch_sub(self.is_live.into(), Relaxed);
        self.seats.taken.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_short_only_beside_someone_who_waits() {
        let (seats, cpu) = (Seats::default(), Chunks::on(false));
        let [mut job, mut other_job] = [seats.take(false), seats.take(false)];
        assert_eq!([job.next_chunk(cpu), other_job.next_chunk(cpu), job.next_chunk(cpu)], [384, 192, 192]);
        other_job.stop_reading();
        assert_eq!(job.next_chunk(cpu), 384);

        let mut person = seats.take(true);
        assert_eq!([job.next_chunk(cpu), person.next_chunk(cpu)], [8, 384]);
        let other_person = seats.take(true);
        assert_eq!(person.next_chunk(cpu), 48);
        drop((person, other_person));
        assert_eq!((job.next_chunk(cpu), seats.taken()), (384, 2));
    }
}
