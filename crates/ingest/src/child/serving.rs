//! The child's side.

use std::io::{self, BufRead, StdinLock, StdoutLock};

use image::GrayImage;
use rlimit::Resource;

use super::CHILD_ARGUMENT;
use super::protocol::{Report, Task, receive, send};
use crate::ocr::{Recognition, Recognizer};
#[cfg(target_os = "linux")]
use crate::sandbox::enter as confine;
use crate::{Error, ErrorKind, Limits, Options, Progress, extract_with, picture};

/// Returns only if this process is not a child of [`super::extract_in_child`].
pub fn run_if_child() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == CHILD_ARGUMENT) {
        std::process::exit(serve().inspect_err(|error| eprintln!("{error}")).is_err().into());
    }
}

struct Parent {
    input: StdinLock<'static>,
    output: StdoutLock<'static>,
}

impl Recognizer for Parent {
    fn recognize(&mut self, picture: &GrayImage, progress: Progress) -> Result<Recognition, Error> {
        let request = Report::Picture { width: picture.width(), height: picture.height(), progress };
        let reply = send(&mut self.output, &request, &[picture]).and_then(|()| receive(&mut self.input));
        reply.map_err(|error| ErrorKind::Cancelled.because(error.to_string()))?.0
    }
}

fn serve() -> io::Result<()> {
    // A panic on each of many pages would fill the pipe, which nobody reads until the end.
    std::panic::set_hook(Box::new(|_| {}));
    let (mut parent, mut line) = (Parent { input: io::stdin().lock(), output: io::stdout().lock() }, String::new());
    parent.input.read_line(&mut line)?;
    let options: Options = serde_json::from_str(&line)?;
    set_limits(&options.limits);
    let confined =
        confine().map_err(|error| ErrorKind::Internal.because(format!("cannot confine the parser: {error}")));
    let (task, bytes) = receive(&mut parent.input)?;
    let done = confined.and_then(|()| match task {
        Task::Render { page } => Ok((Report::Rendered, [picture::render(&bytes, page, &options)?, Vec::new()])),
        Task::Extract => {
            let mut extracted = extract_with(&bytes, &options, &mut parent)?;
            let payload = [std::mem::take(&mut extracted.text).into_bytes(), extracted.layout.to_bytes()];
            Ok((Report::Extracted { extracted, text_bytes: payload[0].len() }, payload))
        }
    });
    let (report, [first, second]) = done.unwrap_or_else(|error| (Report::Failed(error), Default::default()));
    send(&mut parent.output, &report, &[&first, &second])
}

/// The parent watches the clock. The limit on time here ends a child whose parent is gone, and Linux does so at once.
fn set_limits(limits: &Limits) {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let seconds = (limits.seconds + 1).saturating_mul(limits.ocr_pages as u64 + 1);
    for (resource, limit) in [(Resource::DATA, limits.memory_bytes), (Resource::CPU, seconds), (Resource::CORE, 0)] {
        // This fails where a tighter limit is set already.
        _ = resource.set(limit, limit);
    }
}

#[cfg(not(target_os = "linux"))]
fn confine() -> io::Result<()> {
    Ok(())
}
