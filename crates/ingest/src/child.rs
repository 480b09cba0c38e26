//! Runs the parsers in a second copy of this program, so that no file can crash, stall or fill the first,
//! or reach what it may.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rlimit::Resource;

#[cfg(target_os = "linux")]
use crate::sandbox::enter as confine;
use crate::{Error, ErrorKind, Extracted, Format, Options, extract, sniff};

/// A child is started with this alone. It reads a line of JSON options and then the file, and writes JSON.
pub const CHILD_ARGUMENT: &str = "--read-document";

/// As [`extract`], under all of the limits. The program's `main` must begin with [`run_if_child`].
pub fn extract_in_child(bytes: &[u8], options: &Options) -> Result<Extracted, Error> {
    if sniff::format(bytes)? == Format::Text {
        return extract(bytes, options);
    }
    supervise(bytes, options)
        .unwrap_or_else(|error| Err(ErrorKind::Internal.because(format!("cannot run the file's parser: {error}"))))
}

/// Returns only if this process is not a child of [`extract_in_child`].
pub fn run_if_child() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == CHILD_ARGUMENT) {
        std::process::exit(serve().inspect_err(|error| eprintln!("{error}")).is_err().into());
    }
}

fn supervise(bytes: &[u8], options: &Options) -> io::Result<Result<Extracted, Error>> {
    // The link outlives an upgrade that replaces the program's file.
    let program = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    let mut child = Command::new(program)
        .arg(CHILD_ARGUMENT)
        // A parser has no use for keys.
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().ends_with("LD_LIBRARY_PATH")))
        // mimalloc would take a gibibyte at once, before the limit is set.
        .env("MIMALLOC_ARENA_RESERVE", "32MiB")
        // Ctrl-C is for the server, which lets running requests finish.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (Some(mut input), Some(mut output)) = (child.stdin.take(), child.stdout.take()) else {
        return Err(io::ErrorKind::BrokenPipe.into());
    };
    let request = serde_json::to_string(options)? + "\n";
    let limits = options.limits;
    let reply = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || {
            // A child that stops reading has died, and its status says why.
            _ = input.write_all(request.as_bytes()).and_then(|()| input.write_all(bytes));
            drop(input);
            let mut reply = Vec::new();
            _ = sender.send(output.read_to_end(&mut reply).map(|_| reply));
        });
        receiver.recv_timeout(Duration::from_secs(limits.seconds)).inspect_err(|_| _ = child.kill())
    });
    let ended = child.wait_with_output()?;
    let too_large =
        |limit: String| Err(ErrorKind::TooLarge.because(format!("reading the file takes more than {limit}")));
    let Ok(reply) = reply else { return Ok(too_large(format!("the limit of {} seconds", limits.seconds))) };
    Ok(if ended.status.success() {
        serde_json::from_slice(&reply?)?
    } else if String::from_utf8_lossy(&ended.stderr).contains("memory") {
        too_large(format!("the limit of {} MiB of memory", limits.memory_bytes >> 20))
    } else {
        Err(ErrorKind::Damaged.because(format!("the file is damaged: its parser crashed ({})", ended.status)))
    })
}

fn serve() -> io::Result<()> {
    // A panic on each of many pages would fill the pipe, which nobody reads until the end.
    std::panic::set_hook(Box::new(|_| {}));
    let (mut input, mut request, mut bytes) = (io::stdin().lock(), String::new(), Vec::new());
    input.read_line(&mut request)?;
    let options: Options = serde_json::from_str(&request)?;
    let limits = [
        (Resource::DATA, options.limits.memory_bytes),
        // Ends a child whose parent is gone.
        (Resource::CPU, options.limits.seconds + 1),
        (Resource::CORE, 0),
    ];
    for (resource, limit) in limits {
        // This fails where a tighter limit is set already.
        _ = resource.set(limit, limit);
    }
    let confined =
        confine().map_err(|error| ErrorKind::Internal.because(format!("cannot confine the parser: {error}")));
    input.read_to_end(&mut bytes)?;
    let mut output = io::stdout().lock();
    output.write_all(&serde_json::to_vec(&confined.and_then(|()| extract(&bytes, &options)))?)?;
    output.flush()
}

#[cfg(not(target_os = "linux"))]
fn confine() -> io::Result<()> {
    Ok(())
}
