//! llama.cpp and mistralrs, on the workload of `workloads::read_and_write`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::workloads::{PROMPT_TOKENS, WRITTEN_TOKENS};

/// Tokens a second read and written, and megabytes at the peak. It gets its better setting of flash attention.
pub fn llama_cpp(program: &Path, model: &Path, threads: usize) -> anyhow::Result<[f64; 3]> {
    let run = |workload: String| {
        let mut command = Command::new(program);
        command
            .arg("-m")
            .arg(model)
            .args(format!("-t {threads} -r 1 -fa 0,1 -o json --no-warmup {workload}").split(' '));
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().context("cannot start llama-bench")?;
        let mut peak = 0.0;
        while child.try_wait()?.is_none() {
            peak = peak_megabytes(child.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(200));
        }
        let output = child.wait_with_output()?;
        ensure!(output.status.success(), "llama-bench failed: {}", output.status);
        let results: Vec<Value> = serde_json::from_slice(&output.stdout)?;
        let best = results.iter().filter_map(|result| result["avg_ts"].as_f64()).max_by(f64::total_cmp);
        Ok((best.context("llama-bench gave no rate")?, peak))
    };
    let (reading, writing) =
        (run(format!("-p {PROMPT_TOKENS} -n 0"))?, run(format!("-p 0 -n {WRITTEN_TOKENS} -d {PROMPT_TOKENS}"))?);
    // Its reading run holds no saved copy of the KV, and so is the smaller.
    Ok([reading.0, writing.0, reading.1])
}

/// The most that a process has held in memory, mapped files included. Linux only.
pub fn peak_megabytes(process: u32) -> anyhow::Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(line.context("no VmHWM")?.trim().parse::<f64>()? * 1024.0 / 1e6)
}

#[cfg(feature = "mistralrs")]
pub fn mistralrs(files: &ear_model::ModelFiles, threads: usize) -> anyhow::Result<[f64; 2]> {
    use ear_core::Tokenizer;

    let found = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let found = found.unwrap_or(usize::from(std::thread::available_parallelism()?));
    ensure!(found == threads, "mistralrs would take {found} threads; set RAYON_NUM_THREADS={threads}");
    let tokenizer = ear_model::ModelTokenizer::read(&files.folder)?;
    let engine = ear_engine::MistralEngine::load(files, tokenizer.vocabulary(), None)?;
    Ok(crate::workloads::read_and_write(&engine)?)
}
