//! All calls to MPI.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::environment::Universe;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::launch::{Launch, VISIBLE_GPUS};

/// MPI's own waiting spins, on a core that another rank could use.
const NAP: Duration = Duration::from_micros(200);

pub struct Link(Universe);

impl Link {
    pub fn open(Launch { tasks, variable, gpu }: &Launch) -> anyhow::Result<Self> {
        if let Some(gpu) = gpu {
            // The model takes the first visible GPU, and only a new program's environment can be changed safely.
            let error =
                Command::new(std::env::current_exe()?).args(std::env::args_os().skip(1)).env(VISIBLE_GPUS, gpu).exec();
            return Err(error).context("cannot restart with this rank's GPU");
        }
        let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).context("MPI is already started")?;
        let joined = universe.world().size() as usize;
        ensure!(
            joined == *tasks,
            "{variable} is {tasks}, but MPI joined {joined} of those tasks; use the mpirun of the MPI that this was \
             built with, or `srun --mpi=pmix`"
        );
        Ok(Self(universe))
    }

    pub fn rank(&self) -> usize {
        self.0.world().rank() as usize
    }

    pub fn host(&self) -> String {
        mpi::environment::processor_name().unwrap_or_default()
    }

    /// Every rank's bytes. It fails on all ranks or on none.
    pub fn gather(&self, own: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
        let world = self.0.world();
        let mut arrival = world.immediate_barrier();
        while let Err(pending) = arrival.test() {
            arrival = pending;
            std::thread::sleep(NAP);
        }
        let mut lengths = vec![0_u64; world.size() as usize];
        world.all_gather_into(&(own.len() as u64), &mut lengths[..]);
        let total: u64 = lengths.iter().sum();
        ensure!(i32::try_from(total).is_ok(), "the ranks have {total} bytes to exchange, and MPI takes 2 GiB");

        let counts: Vec<i32> = lengths.iter().map(|&length| length as i32).collect();
        let starts: Vec<i32> = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let mut bytes = vec![0_u8; total as usize];
        world.all_gather_varcount_into(own, &mut PartitionMut::new(&mut bytes[..], &counts[..], &starts[..]));
        Ok(starts
            .iter()
            .zip(lengths)
            .map(|(&start, length)| bytes[start as usize..][..length as usize].into())
            .collect())
    }

    pub fn add_up(&self, own: &[f32], sums: &mut [f32]) {
        self.0.world().all_reduce_into(own, sums, SystemOperation::sum());
    }
}
