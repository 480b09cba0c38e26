//! What a launcher tells its tasks through their environment.

/// The variables that hold the number of tasks, and a task's number on its machine: Open MPI's, MPICH's, and srun's.
/// srun's come last because mpirun uses it to start its daemons. `SLURM_NTASKS` is set in a batch script too.
const LAUNCHERS: [[&str; 2]; 3] = [
    ["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];
pub const VISIBLE_GPUS: &str = "CUDA_VISIBLE_DEVICES";

pub struct Launch {
    pub tasks: usize,
    /// The one that gave `tasks`.
    pub variable: &'static str,
    /// What `VISIBLE_GPUS` must become, if it does not name one GPU yet.
    #[cfg_attr(not(any(feature = "mpi", test)), expect(dead_code))]
    pub gpu: Option<String>,
}

impl Launch {
    /// None unless this process is one of several tasks.
    pub fn of_several(environment: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| environment(name)?.parse::<usize>().ok();
        let (variable, tasks) = LAUNCHERS.into_iter().find_map(|[name, _]| Some((name, number(name)?)))?;
        let local_rank = LAUNCHERS.into_iter().find_map(|[_, name]| number(name)).unwrap_or(0);
        let gpu = match environment(VISIBLE_GPUS) {
            None => Some(local_rank.to_string()),
            Some(list) if list.contains(',') => list.split(',').cycle().nth(local_rank).map(String::from),
            Some(_) => None,
        };
        (tasks > 1).then_some(Self { tasks, variable, gpu })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(environment: &str) -> Option<(usize, Option<String>)> {
        let get = |name: &str| environment.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        Launch::of_several(&|name| get(name).map(String::from)).map(|launch| (launch.tasks, launch.gpu))
    }

    #[test]
    fn a_batch_script_or_a_single_task_is_no_launch_and_mpirun_counts_before_srun() {
        for alone in ["", "SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=1", "OMPI_COMM_WORLD_SIZE=1 SLURM_STEP_NUM_TASKS=2"] {
            assert_eq!(launch(alone), None, "{alone}");
        }
        let nested = "SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_LOCAL_RANK=3";
        assert_eq!(launch(nested), Some((8, Some("3".into()))));
    }

    #[test]
    fn a_rank_takes_its_own_of_the_visible_gpus() {
        for (visible, own) in [("4,5,6,7", Some("6")), ("4,5", Some("4")), ("GPU-ab12", None), ("", None)] {
            let environment = format!("SLURM_STEP_NUM_TASKS=4 SLURM_LOCALID=2 {VISIBLE_GPUS}={visible}");
            assert_eq!(launch(&environment), Some((4, own.map(String::from))));
        }
    }
}
