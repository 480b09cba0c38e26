//! A build without MPI, in which there can be no link.

use super::launch::Launch;

pub enum Link {}

impl Link {
    pub fn open(Launch { tasks, variable, .. }: &Launch) -> anyhow::Result<Self> {
        anyhow::bail!(
            "this is one of {tasks} tasks, and this build cannot train with others; build it with `--features mpi`, \
             or unset {variable} for separate runs, each with its own --out"
        )
    }

    pub fn rank(&self) -> usize {
        match *self {}
    }

    pub fn host(&self) -> String {
        match *self {}
    }

    pub fn gather(&self, _: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
        match *self {}
    }

    pub fn add_up(&self, _: &[f32], _: &mut [f32]) {
        match *self {}
    }
}
