//! `ear-server ask`: one answer in the terminal. Nothing is stored.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};
use ear_ingest::{Options, Progress, Watcher};

use super::terminal::{StatusLine, harmless};
use super::{loading, logging};
use crate::cli::{AskOptions, LogFormat};
use crate::http::wire::{Answer, AnswerRequest};
use crate::limits::MAX_FILE_BYTES;
use crate::owner::Owner;
use crate::service::answering::{AnswerEvent, Listener, Prepared};
use crate::service::files::document_of;
use crate::service::loaded_document::LoadedDocument;
use crate::service::records::{AnswerRecord, AnswerStatus, LocationRecord, StepRecord, place_name};

pub fn run(options: AskOptions) -> anyhow::Result<()> {
    logging::init(LogFormat::Text);
    let request = AnswerRequest {
        question: options.question,
        answer_type: options.answer_type,
        min_support: options.min_support,
        quoting: Some(options.quoting),
        quote_unit: Some(options.quote_unit),
        reading: Some(options.reading),
        max_evidence: options.max_evidence,
        max_turns: options.max_turns,
        max_tokens: options.max_tokens,
        temperature: options.temperature,
        top_p: options.top_p,
        top_k: options.top_k,
        seed: options.seed,
        samples: options.samples,
        thinking: Some(options.thinking),
        store: Some(false),
        ..AnswerRequest::default()
    };
    let question = request.check()?;
    let (encoding, password) = (options.encoding, options.password);
    let reading = Options { encoding, password, ..options.file_settings.options(MAX_FILE_BYTES) };
    let read = |file: &std::path::PathBuf| read_document(file, &reading).with_context(|| file.display().to_string());
    let documents = options.files.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?;

    let answerer = loading::load(&options.model, None)?;
    let prepared = Prepared::new(&answerer, Owner::local(), &question, documents, Instant::now())?;
    let answer = prepared.run(&answerer, &mut StatusLine)?;
    StatusLine.show("");

    let output = if options.json {
        serde_json::to_string_pretty(&Answer::from(answer))?
    } else {
        answer.warnings.iter().for_each(|warning| eprintln!("warning: {}", indented(warning).trim_start()));
        render(&answer, &prepared.documents)?
    };
    match writeln!(io::stdout(), "{output}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn read_document(file: &Path, options: &Options) -> anyhow::Result<LoadedDocument> {
    let is_stdin = file == Path::new("-");
    let reader: Box<dyn Read> = if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "the file has more than the limit of {MAX_FILE_BYTES} bytes");
    let title = file.file_name().filter(|_| !is_stdin).map(|name| name.to_string_lossy().into_owned());
    let extracted = ear_ingest::extract_in_child(&bytes, options, &mut StatusLine)?;
    Ok(document_of(extracted, bytes, title)?)
}

fn render(answer: &AnswerRecord, documents: &[LoadedDocument]) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    for (heading, body) in [("Thinking", &answer.thinking), ("Analysis", &answer.analysis)] {
        if !body.is_empty() {
            writeln!(text, "{heading}\n{}\n", indented(body))?;
        }
    }
    if !answer.steps.is_empty() {
        let line = |step: &StepRecord| match step {
            StepRecord::Search { query, hits } => format!("Searched for \"{query}\": {} found", hits.len()),
            StepRecord::Open { passage } => format!("Opened {}", origin(passage, documents)),
            StepRecord::Quote { evidence_index } => format!("Quoted [{}]", evidence_index + 1),
        };
        writeln!(text, "Steps\n{}\n", indented(&answer.steps.iter().map(line).collect::<Vec<_>>().join("\n")))?;
    }
    if !answer.evidence.is_empty() {
        writeln!(text, "Evidence")?;
    }
    for (number, quote) in (1..).zip(&answer.evidence) {
        let origin = quote.location.as_ref().map_or("NOT FOUND in the documents".to_owned(), |location| {
            format!("{} ({})", origin(location, documents), quote.kind.name())
        });
        let lines = quote.context.iter().map(|(part, _)| part.as_str()).chain([quote.text.as_str()]);
        let shown = lines.collect::<Vec<_>>().join("\n");
        writeln!(text, "{}\n{}\n", indented(&format!("[{number}] {origin}")), indented(&shown))?;
    }
    for (heading, body) in [("Reasoning", &answer.reasoning), ("Answer", &answer.answer)] {
        if !body.is_empty() {
            writeln!(text, "{heading}\n{}\n", indented(body))?;
        }
    }
    for passage in answer.check.iter().flat_map(|check| &check.nearest) {
        let origin = passage.location.as_ref().map(|location| origin(location, documents)).unwrap_or_default();
        writeln!(text, "Nearest passage\n{}\n{}\n", indented(&origin), indented(&passage.text))?;
    }
    let support = answer.check.as_ref().and_then(|check| check.support).map(|own| format!(", support {own:.2}"));
    let attempt = answer.check.as_ref().and_then(|check| check.attempt.as_deref());
    let meaning = match answer.status {
        AnswerStatus::Unsupported if attempt == Some("") => "the model found no answer, but may have missed it",
        AnswerStatus::Unsupported => "the quotes do not bear the model's answer out",
        AnswerStatus::Answered => "every quote is in the documents",
        AnswerStatus::NoEvidence => "the model found nothing on this in what it read",
        AnswerStatus::Unverified => "a quote is not in the documents",
        _ => "the model did not finish",
    };
    write!(text, "{}: {meaning}{} ({})", answer.status.name(), support.unwrap_or_default(), answer.model)?;
    Ok(text)
}

fn origin(location: &LocationRecord, documents: &[LoadedDocument]) -> String {
    let document = &documents[location.document_index];
    let line = || format!("line {}", 1 + document.text[..location.byte_start].matches('\n').count());
    let place = place_name(location.label.as_deref(), location.page_start.zip(location.page_end)).unwrap_or_else(line);
    let by_ocr = if location.ocr.is_some() { ", read by OCR" } else { "" };
    let title = document.title.as_deref().unwrap_or("standard input");
    format!("{title}, {place}, characters {}-{}{by_ocr}", location.start, location.end)
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {}", harmless(line))).collect::<Vec<_>>().join("\n")
}

impl Watcher for StatusLine {
    fn on_progress(&mut self, Progress { pages_done, pages_total }: Progress) {
        self.show(&format!("OCR: page {} of {pages_total}", pages_done + 1));
    }
}

impl Listener for StatusLine {
    fn is_gone(&self) -> bool {
        false
    }

    fn notify(&mut self, event: AnswerEvent) {
        match event {
            AnswerEvent::Progress { tokens_read, tokens_total } => {
                self.show(&format!("reading: {tokens_read} of {tokens_total} tokens"))
            }
            AnswerEvent::Stage(stage) => self.show(&format!("writing: {stage}")),
            _ => {}
        }
    }
}
