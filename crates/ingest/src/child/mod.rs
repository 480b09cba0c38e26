//! Runs the parsers in a second copy of this program, so that no file can crash, stall or fill the first,
//! or reach what it may. The child cannot start Tesseract, so it sends its pictures here to be read.

mod protocol;
mod serving;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError, mpsc};

use image::GrayImage;

pub use serving::run_if_child;

use crate::ocr::{Recognizer, Tesseract};
use crate::watcher::wait_for;
use crate::{Error, ErrorKind, Extracted, Format, Layout, Options, Watcher, extract};
use protocol::{Report, Task, receive, send};

/// A child is started with this alone. It reads a line of JSON options, and then the frames of `protocol`.
pub const CHILD_ARGUMENT: &str = "--read-document";

/// As [`extract`], under all of the limits. The program's `main` must begin with [`run_if_child`].
pub fn extract_in_child(bytes: &[u8], options: &Options, watcher: &mut dyn Watcher) -> Result<Extracted, Error> {
    if Format::is_plain_text(bytes) {
        return extract(bytes, options);
    }
    let (Report::Extracted { extracted, text_bytes }, mut payload) = supervise(Task::Extract, bytes, options, watcher)?
    else {
        return Err(garbled());
    };
    let layout = payload.get(text_bytes..).and_then(Layout::from_bytes).ok_or_else(garbled)?;
    payload.truncate(text_bytes);
    payload.shrink_to_fit();
    Ok(Extracted { text: String::from_utf8(payload).map_err(|_| garbled())?, layout, ..extracted })
}

/// A page of a PDF or an image, from 1, as PNG.
pub fn render_in_child(
    bytes: &[u8],
    page: usize,
    options: &Options,
    watcher: &mut dyn Watcher,
) -> Result<Vec<u8>, Error> {
    supervise(Task::Render { page }, bytes, options, watcher).map(|(_, png)| png)
}

fn supervise(
    task: Task,
    bytes: &[u8],
    options: &Options,
    watcher: &mut dyn Watcher,
) -> Result<(Report, Vec<u8>), Error> {
    let cannot_run = |error: io::Error| ErrorKind::Internal.because(format!("cannot run the file's parser: {error}"));
    let mut child = take_spare().map_err(cannot_run)?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(garbled)?;
    let last = std::thread::scope(|scope| {
        let ((to_child, replies), (reports, from_child)) = (mpsc::channel(), mpsc::sync_channel(0));
        // A child that stops reading or writing has died, and its status says why.
        scope.spawn(move || -> io::Result<()> {
            writeln!(input, "{}", serde_json::to_string(options)?)?;
            send(&mut input, &task, &[bytes])?;
            replies.into_iter().try_for_each(|reply| send(&mut input, &reply, &[]))
        });
        scope.spawn(move || {
            let mut output = io::BufReader::new(output);
            while receive::<Report>(&mut output).is_ok_and(|report| reports.send(report).is_ok()) {}
        });
        let mut tesseract = Tesseract::new(options, watcher);
        let mut converse = || loop {
            match wait_for(&from_child, &options.limits, tesseract.watcher)? {
                Some((Report::Picture { width, height, progress }, pixels)) => {
                    let picture = GrayImage::from_raw(width, height, pixels).ok_or_else(garbled)?;
                    match tesseract.recognize(&picture, progress) {
                        Err(error) if error.kind != ErrorKind::Unsupported => return Err(error),
                        recognized => _ = to_child.send(recognized),
                    }
                }
                Some((Report::Failed(error), _)) => return Err(error),
                last => return Ok(last),
            }
        };
        let last = converse();
        // One that has died already keeps its status.
        _ = child.kill();
        last
    });
    let ended = child.wait_with_output().map_err(cannot_run)?;
    last?.ok_or_else(|| {
        if String::from_utf8_lossy(&ended.stderr).contains("memory") {
            let limit = options.limits.memory_bytes >> 20;
            ErrorKind::TooLarge.because(format!("reading the file takes more than the limit of {limit} MiB of memory"))
        } else {
            ErrorKind::Damaged.because(format!("the file is damaged: its parser crashed ({})", ended.status))
        }
    })
}

/// Starting this program takes longer than reading most files does, so from the first file on, the next child waits ready.
fn take_spare() -> io::Result<Child> {
    static SPARES: LazyLock<Mutex<mpsc::Receiver<io::Result<Child>>>> = LazyLock::new(|| {
        let (sender, receiver) = mpsc::sync_channel(0);
        // A child is killed when the thread that started it ends, which this one never does.
        std::thread::spawn(move || while sender.send(start()).is_ok() {});
        Mutex::new(receiver)
    });
    let spare = SPARES.lock().unwrap_or_else(PoisonError::into_inner).recv().ok().and_then(Result::ok);
    // It may have failed to start long ago, or been killed while it waited.
    spare.and_then(|mut child| matches!(child.try_wait(), Ok(None)).then_some(child)).map_or_else(start, Ok)
}

fn start() -> io::Result<Child> {
    // The link outlives an upgrade that replaces the program's file.
    let program = if cfg!(target_os = "linux") { PathBuf::from("/proc/self/exe") } else { std::env::current_exe()? };
    // mimalloc would take a gibibyte at once, before the limit is set.
    apart(Command::new(program).arg(CHILD_ARGUMENT), &[]).env("MIMALLOC_ARENA_RESERVE", "32MiB").spawn()
}

/// Has `command` talk through pipes, and see only the `variables` and the path to its libraries: it has no use for keys.
pub(crate) fn apart<'a>(command: &'a mut Command, variables: &[&str]) -> &'a mut Command {
    let is_passed = |name: &str| name.ends_with("LD_LIBRARY_PATH") || variables.contains(&name);
    command
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())))
        // Ctrl-C is for the server, which lets running requests finish.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
}

fn garbled() -> Error {
    ErrorKind::Internal.because("the file's parser gave a reply that cannot be read")
}
