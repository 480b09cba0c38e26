//! A user's environment: a child process that answers each line of JSON with one. `docs/training.md` has the protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use crate::advantages::LARGEST;
use crate::recipe::Environment;

const LONGEST_LINE: usize = 16 << 20;
/// Of a line that is no reply, so that its author can recognise it.
const SHOWN_CHARACTERS: usize = 120;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request<'a> {
    Reset { task: u32 },
    Step { action: &'a str },
}

/// Other keys are the environment's own.
#[derive(Debug, Default, Deserialize)]
pub struct EnvironmentReply {
    pub observation: String,
    #[serde(default)]
    pub reward: f64,
    #[serde(default)]
    pub done: bool,
    #[serde(default)]
    pub milestone: bool,
    pub success: Option<bool>,
    /// All that may be done next.
    pub actions: Option<Vec<String>>,
}

/// One copy of the environment. It starts when it is first asked, and again after a failure.
#[derive(Default)]
pub struct Instance(Option<Process>);

struct Process {
    child: Child,
    requests: Sender<String>,
    replies: Receiver<anyhow::Result<EnvironmentReply>>,
    asked_at: Instant,
}

impl Instance {
    /// Does not wait, so that many copies work at once. Fails only if the program cannot be started.
    pub fn send(&mut self, settings: &Environment, request: &Request) -> anyhow::Result<()> {
        let process = match &mut self.0 {
            Some(process) => process,
            none => none.insert(Process::start(&settings.command)?),
        };
        process.asked_at = Instant::now();
        // If its thread is gone, `receive` says so.
        _ = process.requests.send(serde_json::to_string(request)? + "\n");
        Ok(())
    }

    /// After an error the process is gone.
    pub fn receive(&mut self, settings: &Environment) -> anyhow::Result<EnvironmentReply> {
        let process = self.0.take().context("it was not asked")?;
        let left = Duration::from_secs_f64(settings.timeout_seconds).saturating_sub(process.asked_at.elapsed());
        let silent = |_| anyhow!("it gave no reply in {} seconds", settings.timeout_seconds);
        let reply = process.replies.recv_timeout(left).map_err(silent)??;
        self.0 = Some(process);
        Ok(reply)
    }
}

impl Process {
    fn start(command: &[String]) -> anyhow::Result<Self> {
        // A group of its own, so that what it starts, such as a Java machine, can be ended with it.
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start the environment {:?}", command[0]))?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).context("the environment has no pipes")?;
        let ((requests, waiting), (answered, replies)) = (channel::<String>(), channel());
        // Writing can block as reading can, so both are done here, where nobody waits for ever.
        std::thread::spawn(move || {
            let mut output = BufReader::new(output);
            waiting.into_iter().try_for_each(|request| answered.send(exchange(&request, &mut input, &mut output)).ok())
        });
        Ok(Self { child, requests, replies, asked_at: Instant::now() })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn exchange(
    request: &str,
    input: &mut ChildStdin,
    output: &mut BufReader<ChildStdout>,
) -> anyhow::Result<EnvironmentReply> {
    let mut line = Vec::new();
    if input.write_all(request.as_bytes()).is_ok() {
        output.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut line)?;
    }
    ensure!(!line.is_empty(), "it ended without a reply");
    let reply = parse(&line)?;
    ensure!(output.buffer().is_empty(), "it wrote more than one line for a request");
    Ok(reply)
}

fn parse(line: &[u8]) -> anyhow::Result<EnvironmentReply> {
    ensure!(line.len() <= LONGEST_LINE, "its reply is longer than {} MiB", LONGEST_LINE >> 20);
    let read = || {
        ensure!(line.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
        let reply: EnvironmentReply =
            serde_path_to_error::deserialize(serde_json::from_slice::<serde_json::Value>(line)?)?;
        ensure!(reply.reward.abs() <= LARGEST, "reward: it is beyond {LARGEST:e} in size");
        Ok(reply)
    };
    read().with_context(|| {
        let start: String = String::from_utf8_lossy(line).trim_end().chars().take(SHOWN_CHARACTERS).collect();
        format!("it wrote {start:?}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(script: &str, action: &str) -> anyhow::Result<EnvironmentReply> {
        let command = ["sh", "-c", script].map(String::from).into();
        let timeout_seconds = if script.contains("sleep") { 0.2 } else { 60.0 };
        let (settings, mut instance) =
            (Environment { command, timeout_seconds, ..Environment::default() }, Instance::default());
        instance.send(&settings, &Request::Step { action })?;
        instance.receive(&settings)
    }

    #[test]
    fn an_action_stays_one_line_and_only_the_observation_is_needed() {
        let echo = r#"read -r line; printf '%s\n' "$line" | sed 's/"action"/"observation"/'"#;
        let reply = ask(echo, "a \"b\"\nc").unwrap();
        assert_eq!((reply.observation.as_str(), reply.reward, reply.done), ("a \"b\"\nc", 0.0, false));
    }

    #[test]
    fn each_failure_is_named() {
        for (script, cause) in [
            ("exit 1", "ended without a reply"),
            ("sleep 60", "no reply in 0.2 seconds"),
            ("read -r _; echo Loading", "it wrote \"Loading\": it is not a JSON object"),
            ("read -r _; echo '{}'", "missing field `observation`"),
            (r#"read -r _; echo '{"observation": "", "done": "yes"}'"#, "done: invalid type"),
            (r#"read -r _; echo '{"observation": "", "reward": 1e99}'"#, "reward: it is beyond"),
            (r#"read -r _; printf '{"observation": ""}\n{"observation": ""}\n'"#, "more than one line"),
            ("read -r _; cat /dev/zero", "longer than 16 MiB"),
        ] {
            let error = format!("{:#}", ask(script, "go").unwrap_err());
            assert!(error.contains(cause), "{script}: {error}");
        }
        // More than a pipe holds, to a process that never reads.
        assert!(ask("sleep 60", &"x".repeat(1 << 20)).unwrap_err().to_string().contains("no reply"));
    }
}
