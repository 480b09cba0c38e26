//! The processes that train together under `mpirun`. A process on its own is the only rank.
//!
//! A method that returns a `Result` is an exchange: every rank must make the same ones, in the same order, on the
//! main thread. A rank that fails sends its error in place of its next message, so nobody waits for it in vain.

mod launch;
#[cfg_attr(not(feature = "mpi"), path = "no_link.rs")]
mod link;
mod sharding;

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{anyhow, bail};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use launch::Launch;
use link::Link;

pub struct Ranks {
    rank: usize,
    count: usize,
    link: Option<Link>,
    /// Once it is set, all ranks know it, and there are no more exchanges.
    failure: OnceCell<String>,
}

/// Does `work` on every rank. If it fails on any, it fails on all, and the first rank gives the cause.
pub fn on_each(work: impl FnOnce(&Ranks) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let Some(launch) = Launch::of_several(&|name| std::env::var(name).ok()) else {
        return work(&Ranks { rank: 0, count: 1, link: None, failure: OnceCell::new() });
    };
    let link = Link::open(&launch)?;
    let ranks = Ranks { rank: link.rank(), count: launch.tasks, link: Some(link), failure: OnceCell::new() };
    let result = catch_unwind(AssertUnwindSafe(|| ranks.share_cores().and_then(|()| work(&ranks))));
    let result = result.unwrap_or_else(|_| Err(anyhow!("it panicked")));
    let last = ranks.exchange(result.map_err(|error| format!("{error:#}")));
    if let Err(error) = last {
        // Before any rank can exit, since the launcher then ends the others.
        if ranks.is_first() {
            eprintln!("error: {error:#}");
        }
        drop(ranks);
        std::process::exit(1);
    }
    Ok(())
}

impl Ranks {
    /// The first rank alone writes files and reports.
    pub fn is_first(&self) -> bool {
        self.rank == 0
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// This rank's share of `items`, with their numbers. Each `round` of them is spread evenly by `size`.
    pub fn share<T>(&self, items: Vec<T>, round: usize, size: impl Fn(&T) -> usize) -> Vec<(usize, T)> {
        let owners = sharding::owners(&items.iter().map(size).collect::<Vec<_>>(), round, self.count);
        items.into_iter().enumerate().filter(|&(number, _)| owners[number] == self.rank).collect()
    }

    /// Every rank's value, by rank.
    pub fn all<T: Serialize + DeserializeOwned>(&self, own: T) -> anyhow::Result<Vec<T>> {
        self.exchange(Ok(own))
    }

    /// All ranks' numbered items, in the order of their numbers.
    pub fn collect<T: Serialize + DeserializeOwned>(&self, own: Vec<(usize, T)>) -> anyhow::Result<Vec<T>> {
        let mut items: Vec<_> = self.all(own)?.into_iter().flatten().collect();
        items.sort_by_key(|&(number, _)| number);
        Ok(items.into_iter().map(|(_, item)| item).collect())
    }

    pub fn total(&self, own: usize) -> anyhow::Result<usize> {
        Ok(self.all(own)?.into_iter().sum())
    }

    pub fn sum(&self, own: f64) -> anyhow::Result<f64> {
        // JSON holds no NaN, and may lose the last bit.
        Ok(self.all(own.to_bits())?.into_iter().map(f64::from_bits).sum())
    }

    /// Of all ranks' values; None of nothing.
    pub fn mean(&self, own: impl IntoIterator<Item = f64>) -> anyhow::Result<Option<f64>> {
        let (sum, count) = own.into_iter().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
        let (sum, count) = (self.sum(sum)?, self.total(count)?);
        Ok((count > 0).then(|| sum / count as f64))
    }

    /// Replaces each value with its sum over the ranks, which MPI makes the same on all.
    pub fn add_up(&self, arrays: &mut [Vec<f32>]) -> anyhow::Result<()> {
        self.all(())?;
        if let Some(link) = &self.link {
            sharding::in_pieces(arrays, sharding::PIECE, |own, sums| link.add_up(own, sums));
        }
        Ok(())
    }

    /// The others start only once the first is done, and so find what it has created or downloaded.
    pub fn first_then_rest<T>(&self, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        if self.is_first() {
            let done = work()?;
            return self.all(()).map(|_| done);
        }
        self.all(()).and_then(|_| work())
    }

    /// Fails unless `own` is the same on all ranks. A process on its own does not work it out.
    pub fn check_same(&self, what: &str, own: impl FnOnce() -> anyhow::Result<u32>) -> anyhow::Result<()> {
        if self.link.is_some() {
            let all = self.all(own()?)?;
            if let Some(other) = all.iter().position(|&checksum| checksum != all[0]) {
                bail!("ranks 0 and {other} differ in {what}");
            }
        }
        Ok(())
    }

    fn exchange<T: Serialize + DeserializeOwned>(&self, own: Result<T, String>) -> anyhow::Result<Vec<T>> {
        let Some(link) = &self.link else { return own.map(|own| vec![own]).map_err(anyhow::Error::msg) };
        if let Some(failure) = self.failure.get() {
            bail!("{failure}");
        }
        let messages = link.gather(&serde_json::to_vec(&own)?)?;
        // Read as any JSON first, because a value of another type may stand beside an error.
        let cause_in = |message: &Vec<u8>| serde_json::from_slice::<Result<IgnoredAny, String>>(message).ok()?.err();
        let causes: Vec<_> = messages.iter().map(cause_in).collect();
        if let Some((rank, cause)) = causes.iter().enumerate().find_map(|(rank, cause)| Some((rank, cause.as_ref()?))) {
            let is_common = causes.iter().all(|other| other.as_ref() == Some(cause));
            bail!(
                "{}",
                self.failure.get_or_init(|| if is_common { cause.clone() } else { format!("rank {rank}: {cause}") })
            );
        }
        let value =
            |message: &Vec<u8>| serde_json::from_slice::<Result<T, String>>(message)?.map_err(anyhow::Error::msg);
        messages.iter().map(value).collect()
    }

    /// Ranks that may run on the same cores split them, unless `RAYON_NUM_THREADS` says otherwise.
    fn share_cores(&self) -> anyhow::Result<()> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).map(String::from);
        let spans = self.all((self.link.as_ref().map(Link::host), cores))?;
        let sharers = spans.iter().filter(|&span| *span == spans[self.rank]).count();
        if std::env::var_os("RAYON_NUM_THREADS").is_none() {
            let threads = std::thread::available_parallelism().map_or(1, usize::from) / sharers;
            rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).build_global()?;
        }
        Ok(())
    }
}
