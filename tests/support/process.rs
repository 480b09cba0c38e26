//! Starts and stops the binary.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;

use super::{Tiny, eventually};

/// The binary, free of the developer's own `EAR_*` settings. It searches by words alone, unless flags say otherwise.
pub fn ear_server() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ear-server"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("EAR_")) {
        command.env_remove(name);
    }
    command.env("EAR_EMBEDDER", "none").env("EAR_PICKER", "none").env("EAR_CHECKER", "none").stdin(Stdio::null());
    command
}

/// The one line with which `command` fails, log lines aside.
#[track_caller]
pub fn failure_of(command: &mut Command) -> String {
    let mut process = Process::spawn(command.env("EAR_LOG_FORMAT", "json"));
    let status = eventually("the failure", || {
        assert!(process.logged("ready").is_none(), "it started");
        process.exit_status()
    });
    let log = process.log();
    let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with('{')).collect();
    assert!(status.code() == Some(1) && lines.len() == 1, "{status}: {log}");
    lines[0].to_owned()
}

struct Process {
    child: Child,
    log: Arc<Mutex<String>>,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let (lines, sink) = (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        std::thread::spawn(move || lines.for_each(|line| *sink.lock().unwrap() += &(line.unwrap() + "\n")));
        Self { child, log }
    }

    fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    fn logged(&self, message: &str) -> Option<Value> {
        let log = self.log();
        log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).find(|line| line["message"] == message)
    }

    /// Known once the process has ended and its log has been read to the end.
    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap().filter(|_| Arc::strong_count(&self.log) == 1)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Server {
    pub url: String,
    /// What requests are sent with, unless it is empty.
    pub(super) key: Mutex<String>,
    process: Process,
    _data: TempDir,
}

impl Server {
    /// With the tiny dense model.
    pub fn tiny(flags: &[&str]) -> Self {
        Self::start(Tiny::dense().name(), flags)
    }

    pub fn start(model: &str, flags: &[&str]) -> Self {
        Self::of(ear_server().args(["--model", model]).args(flags))
    }

    /// Returns once the server is ready.
    pub fn of(command: &mut Command) -> Self {
        let data = TempDir::new().unwrap();
        let mut process = Process::spawn(command.env("EAR_PORT", "0").env("EAR_DATA_DIR", data.path()));
        eventually("the server", || {
            assert!(process.exit_status().is_none(), "{}", process.log());
            process.logged("ready")
        });
        let url = process.logged("listening").unwrap()["url"].as_str().unwrap().to_owned();
        Self { url, key: Mutex::default(), process, _data: data }
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Waits for the first log line with this message.
    pub fn logged(&self, message: &str) -> Value {
        eventually(message, || self.process.logged(message))
    }

    /// In bytes.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap();
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        kibibytes.unwrap().trim().parse::<usize>().unwrap() << 10
    }

    pub fn id(&self) -> u32 {
        self.process.child.id()
    }

    pub fn terminate(&self) {
        self.signal("TERM");
    }

    pub fn signal(&self, name: &str) {
        let signal = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the exit", || self.process.exit_status())
    }
}
