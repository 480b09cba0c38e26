//! Checkpoints: after a kill, a loss that is not finite, and damage.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::support::*;
use crate::tiny::Tiny;

const CHECKPOINT: &str = "checkpoint.safetensors";

#[track_caller]
fn assert_same_tensors(files: [PathBuf; 2]) {
    let [a, b] = files.each_ref().map(|file| std::fs::read(file).unwrap());
    let tensors = |bytes| safetensors::SafeTensors::deserialize(bytes).unwrap();
    assert!(tensors(&a).iter().all(|(name, tensor)| tensors(&b).tensor(name).unwrap() == tensor), "{files:?}");
}

#[test]
fn a_run_killed_again_and_again_ends_as_an_unbroken_one() {
    let settings = [
        "start_from=start",
        "sft.steps=6",
        "sft.learning_rate=1e-4",
        "rl.steps=12",
        "rl.kl=0.01",
        "judge.warm_up_learning_rate=1e-5",
    ];
    let mut unbroken = TAUGHT.run("unbroken", &settings);
    assert!(unbroken[17]["judge_updates"].as_u64() > Some(0), "{:?}", unbroken[17]);

    let metrics = TAUGHT.path("broken/metrics.jsonl");
    for steps in [2, 7, 10, 14] {
        let mut child = TAUGHT.command("broken", &settings).arg("--resume").spawn().unwrap();
        while std::fs::read_to_string(&metrics).unwrap_or_default().lines().count() < steps {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it was killed");
            std::thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert_fails(&mut TAUGHT.command("broken", &settings), "--resume");
    assert_fails(TAUGHT.command("broken", &settings).args(["--resume", "--set", "rl.kl=0.5"]), "`rl.kl` was 0.01");
    succeed(TAUGHT.command("broken", &settings).arg("--resume"));

    let mut broken = lines(&metrics);
    broken.iter_mut().chain(&mut unbroken).for_each(|step| step["seconds"] = 0.into());
    assert_eq!(broken, unbroken);
    for file in ["model/model.safetensors", "model/judge/adapter_model.safetensors"] {
        assert_same_tensors(["broken", "unbroken"].map(|run| TAUGHT.path(run).join(file)));
    }
}

#[test]
fn a_loss_that_is_not_finite_stops_the_run_and_leaves_its_checkpoint() {
    let task = Task::poisoned();
    let mut diverging = task.command("run", &["sft.steps=20", "weights=lora", "judge.warm_up_steps=0"]);
    assert_fails(&mut diverging, "the last good checkpoint is intact");
    assert!(lines(&task.path("run/metrics.jsonl")).iter().all(|step| step["loss"].is_number()));
    succeed(&mut task.trainer(&["export", "run", "--out", "kept"]));
}

#[test]
fn a_damaged_checkpoint_or_another_model_is_refused() {
    let task = Task::new(Tiny::dense());
    task.run("run", &["sft.steps=1"]);
    let other = Tiny::mixture();
    assert_fails(
        &mut task.command("next", &["sft.steps=1", "start_from=run", "weights=lora"]),
        "another `model`, `weights`",
    );
    assert_fails(&mut task.trainer(&["export", "run", "--out", "a", "--model", other.name()]), "other weights");

    let file = task.path("run").join(CHECKPOINT);
    let mut bytes = std::fs::read(&file).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    for damaged in [&bytes[..], &bytes[..middle]] {
        std::fs::write(&file, damaged).unwrap();
        assert_fails(task.command("run", &["sft.steps=1"]).arg("--resume"), "damaged");
    }
    std::fs::remove_file(file).unwrap();
    assert_fails(&mut task.command("run", &["sft.steps=1"]), "an earlier result");
}

#[test]
fn a_run_starts_from_an_exported_adapter_and_its_judge() {
    let task = Task::new(Tiny::dense());
    task.run("first", &["weights=lora", "sft.steps=3"]);
    let idle = ["weights=lora", "sft.steps=1", "sft.learning_rate=0", "judge.warm_up_steps=0"];
    task.run("second", &[&idle[..], &["start_from=first/adapter"]].concat());
    for file in ["adapter/adapter_model.safetensors", "adapter/judge/adapter_model.safetensors"] {
        assert_same_tensors(["first", "second"].map(|run| task.path(run).join(file)));
    }
    for (setting, cause) in [("lora.rank=2", "or `lora`"), ("start_from=.", "neither a run nor an adapter")] {
        let settings = [&idle[..], &["start_from=first/adapter", setting]].concat();
        assert_fails(&mut task.command("third", &settings), cause);
    }
}

#[test]
#[cfg(not(feature = "mpi"))]
fn without_mpi_one_of_several_tasks_is_refused_before_it_writes() {
    let task = Task::new(Tiny::dense());
    for variable in ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"] {
        assert_fails(task.command("run", &["sft.steps=1"]).env(variable, "2"), "--features mpi");
    }
    assert!(!task.path("run").exists());
    // As in a batch script, outside srun.
    succeed(task.command("run", &["sft.steps=1"]).env("SLURM_NTASKS", "2"));
}

#[test]
fn a_signal_saves_the_step_that_was_under_way() {
    use rustix::process::{Pid, Signal, kill_process};

    let (task, settings) = (Task::new(Tiny::dense()), ["sft.steps=100000", "checkpoint_seconds=3600"]);
    let steps = || std::fs::read_to_string(task.path("run/metrics.jsonl")).unwrap_or_default();
    for signal in [Signal::TERM, Signal::INT] {
        let before = steps();
        let child = task.command("run", &settings).arg("--resume").stderr(Stdio::piped()).spawn().unwrap();
        while steps().len() <= before.len() {
            std::thread::sleep(Duration::from_millis(1));
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ended = child.wait_with_output().unwrap();
        let told = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(ended.status.code(), Some(1), "{told}");
        assert!(told.contains(&format!("saved up to step {};", steps().lines().count())), "{told}");
        // A step that was not saved would be taken again, in another time.
        assert!(task.path("run").join(CHECKPOINT).exists() && steps().starts_with(&before));
    }
}
