//! Several processes under a real `mpirun`.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use safetensors::SafeTensors;
use serde_json::Value;

use crate::support::*;
use crate::tiny::Tiny;

/// Every part of a run, with batches that two ranks cannot split evenly.
const EVERYTHING: [&str; 6] = [
    "start_from=start",
    "data.any.questions=1",
    "sft={steps=2, batch=3, learning_rate=1e-5, mix={any=1}}",
    "rl={steps=4, batch=3, mini_batch=2, kl=0.01, learning_rate=1e-5, quoting='constrained', max_tokens=400, mix={one=1}}",
    "judge={warm_up_steps=2, warm_up_learning_rate=1e-3, batch=2, every=2}",
    "validation={data=['any'], judge_groups=3}",
];
/// Nothing leaves this machine.
const LOCAL: [(&str, &str); 4] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_btl_vader_single_copy_mechanism", "none"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
];

/// A rank for each of `commands`, in its own folder. Its pid goes into `OUT.RANK` there.
fn mpirun(commands: &[Command]) -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.envs(LOCAL).env_remove("CUDA_VISIBLE_DEVICES").env_remove("RAYON_NUM_THREADS");
    // The time-out makes a hang a failure.
    mpirun.args(["--oversubscribe", "--bind-to", "none", "--timeout", "300"]);
    mpirun.args((std::fs::metadata("/proc/self").unwrap().uid() == 0).then_some("--allow-run-as-root"));
    for (rank, command) in commands.iter().enumerate() {
        mpirun.args((rank > 0).then_some(":")).args(["-n", "1", "--wdir"]).arg(command.get_current_dir().unwrap());
        mpirun.args(["sh", "-c", r#"echo $$ > "$4.$OMPI_COMM_WORLD_RANK"; exec "$0" "$@" --resume"#]);
        mpirun.arg(command.get_program()).args(command.get_args());
    }
    mpirun
}

fn on_ranks(count: usize, task: &Task, out: &str, settings: &[&str]) -> Command {
    mpirun(&(0..count).map(|_| task.command(out, settings)).collect::<Vec<_>>())
}

/// The tensors of a run's checkpoint whose names begin so, in a row.
fn values(run: &str, prefix: &str) -> Vec<f64> {
    let bytes = std::fs::read(TAUGHT.path(run).join("checkpoint.safetensors")).unwrap();
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.retain(|(name, _)| name.starts_with(prefix));
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let words = tensors.iter().flat_map(|(_, tensor)| tensor.data().as_chunks().0);
    words.map(|&word| f32::from_le_bytes(word).into()).collect()
}

/// Both runs wrote the same replies and figures.
fn assert_same_steps(a: &str, b: &str) {
    let file = |name: &str| [a, b].map(|run| lines(&TAUGHT.path(run).join(name)));
    let ([steps, other_steps], [groups, other_groups]) = (file("metrics.jsonl"), file("rollouts.jsonl"));
    assert_eq!((groups, steps.len()), (other_groups, other_steps.len()));
    for (step, other) in steps.iter().zip(&other_steps) {
        for (key, value) in step.as_object().unwrap().iter().filter(|(key, _)| *key != "seconds") {
            let gap = value.as_f64().zip(other[key].as_f64()).map(|(a, b)| (a - b).abs() / a.abs().max(1.0));
            assert!(gap.map_or(*value == other[key], |gap| gap < 1e-3), "{key}: {step} {other}");
        }
    }
}

/// They also moved the weights alike from `start`.
fn assert_same_run(a: &str, b: &str) {
    assert_same_steps(a, b);
    let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
    for role in ["policy/weight", "judge/weight"] {
        let [start, a, b] = ["start", a, b].map(|run| values(run, role));
        let (moved, apart) = (distance(&start, &a), distance(&a, &b));
        println!("{role}: moved {moved:e}, apart {apart:e}");
        assert!(apart < 0.01 * moved, "{role}: moved {moved}, apart {apart}");
    }
}

#[test]
fn two_ranks_and_more_ranks_than_prompts_divide_the_work_and_give_the_update_of_one() {
    let steps = TAUGHT.run("ranks-1", &EVERYTHING);
    assert!(steps[2]["held_out_groups"].as_u64() > Some(1) && steps[5]["judge_groups"].as_u64() > Some(1), "{steps:?}");
    let [two, four] = [2, 4].map(|count| {
        let out = &format!("ranks-{count}");
        let printed = succeed(&mut on_ranks(count, &TAUGHT, out, &EVERYTHING));
        assert_eq!(printed, format!("ear-server --model {out}/model\n"));
        assert_same_run("ranks-1", out);
        let tokens = |step: &Value| serde_json::from_value::<Vec<u64>>(step["rank_tokens"].clone()).unwrap();
        lines(&TAUGHT.path(out).join("metrics.jsonl")).iter().map(tokens).collect::<Vec<_>>()
    });
    for (two, four) in two.iter().zip(&four) {
        // Work that every rank repeated would grow with their number.
        assert!(two.iter().sum::<u64>() == four.iter().sum::<u64>() && !two.contains(&0), "{two:?} {four:?}");
        assert_eq!(four[3], 0);
    }
}

#[test]
fn two_ranks_play_an_environment_as_one_does() {
    TAUGHT.write("corridor.sh", include_str!("corridor.sh"));
    let own = ["start_from=start", "rl.algorithm=beacon", "beacon.random_milestones=true", "rl.steps=3", "rl.batch=3"];
    let settings = [&crate::turns::CORRIDOR[..], &own, &["rl.max_turns=8", "rl.learning_rate=1e-5"]].concat();
    let steps = TAUGHT.run("playing-1", &settings);
    assert!(mean(&steps, "gradient_norm") > 0.0);
    succeed(&mut on_ranks(2, &TAUGHT, "playing-2", &settings));
    assert_same_steps("playing-1", "playing-2");
}

#[test]
fn a_signal_to_one_rank_stops_all_and_the_run_resumes_on_other_numbers_of_ranks() {
    let settings = [&EVERYTHING[..], &["rl.steps=12"]].concat();
    TAUGHT.run("ranks-unbroken", &settings);
    let read = |path: &std::path::Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    for (count, steps, victim, signal, told) in [(2, 1, 1, "9", "signal 9"), (3, 4, 0, "15", "is saved up to step")] {
        let done = || read(&TAUGHT.path("ranks-broken/metrics.jsonl")).lines().count();
        // One step more, so that a checkpoint holds these.
        let goal = done() + steps + 1;
        let mut child = on_ranks(count, &TAUGHT, "ranks-broken", &settings).stderr(Stdio::piped()).spawn().unwrap();
        while done() < goal {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it was killed");
            std::thread::sleep(Duration::from_millis(1));
        }
        let pid = |rank| read(&TAUGHT.path(&format!("ranks-broken.{rank}"))).trim().to_owned();
        let of_process = |rank, file| read(format!("/proc/{}/{file}", pid(rank)).as_ref());
        assert!((0..count).all(|rank| of_process(rank, "environ").contains(&format!("CUDA_VISIBLE_DEVICES={rank}\0"))));
        succeed(Command::new("sh").args(["-c", &format!("kill -{signal} {}", pid(victim))]));

        let output = child.wait_with_output().unwrap();
        let (message, cores) = (String::from_utf8_lossy(&output.stderr), std::thread::available_parallelism().unwrap());
        assert!(!output.status.success() && message.contains(told), "{message}");
        assert!(message.contains(&format!("threads: {:?}", vec![(cores.get() / count).max(1); count])), "{message}");
        assert!((0..count).all(|rank| of_process(rank, "environ").is_empty()), "a rank lives on");
    }
    succeed(TAUGHT.command("ranks-broken", &settings).arg("--resume"));
    assert_same_run("ranks-unbroken", "ranks-broken");
}

#[test]
fn a_loss_that_is_not_finite_on_one_rank_stops_all_and_leaves_the_checkpoint() {
    let task = Task::poisoned();
    let settings = ["sft.steps=10", "sft.batch=2", "weights=lora", "judge.warm_up_steps=0"];
    let message = assert_fails(&mut on_ranks(2, &task, "run", &settings), "checkpoint is intact: the loss is NaN");
    assert!(message.contains("error: rank ") && message.matches("error: ").count() == 1, "{message}");
    succeed(&mut task.trainer(&["export", "run", "--out", "kept"]));
}

#[test]
fn an_error_on_either_rank_or_a_difference_between_them_stops_all_with_its_cause() {
    let (task, step) = (Task::new(Tiny::dense()), "sft.steps=2");
    let with_second =
        |other: &Task, setting| mpirun(&[task.command("run", &[step]), other.command("run", &[step, setting])]);
    assert_fails(&mut with_second(&task, "data.any.source=absent.jsonl"), "rank 1: data.any: ");
    assert_fails(&mut with_second(&task, "seed=2"), "error: ranks 0 and 1 differ in their recipes");

    // Another folder stands for a machine with files of its own.
    let (elsewhere, same_model) = (Task::new(Tiny::dense()), format!("model={}", task.model.name()));
    task.run("run", &[step]);
    assert_fails(&mut with_second(&elsewhere, &same_model), "all must see the run's folder");
    elsewhere.write("any.jsonl", &std::fs::read_to_string(task.path("one.jsonl")).unwrap());
    assert_fails(&mut with_second(&elsewhere, &same_model), "differ in their data");

    std::fs::create_dir_all(task.path("blocked/checkpoint.safetensors.partial")).unwrap();
    assert_fails(&mut on_ranks(2, &task, "blocked", &[step]), "rank 0: the run stopped at step 1");
}

#[test]
fn tasks_that_mpi_has_not_joined_are_refused() {
    let task = Task::new(Tiny::dense());
    let mut alone = task.command("run", &["sft.steps=1"]);
    assert_fails(alone.envs(LOCAL).env("SLURM_STEP_NUM_TASKS", "2"), "MPI joined 1 of those tasks");
    assert!(!task.path("run").exists());
}
