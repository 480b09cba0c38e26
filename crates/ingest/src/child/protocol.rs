//! What a parser and its parent tell each other. A frame is a line of JSON, and then as many bytes as that says.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Extracted, Progress};

/// It comes with the file.
#[derive(Serialize, Deserialize)]
pub enum Task {
    Extract,
    Render { page: usize },
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// With a byte for each pixel. The parent replies with what OCR finds in it.
    Picture {
        width: u32,
        height: u32,
        progress: Progress,
    },
    /// With the text, and then the layout.
    Extracted {
        extracted: Extracted,
        text_bytes: usize,
    },
    /// With the PNG.
    Rendered,
    Failed(Error),
}

pub fn send(output: &mut impl Write, message: &impl Serialize, payload: &[&[u8]]) -> io::Result<()> {
    let length: usize = payload.iter().map(|part| part.len()).sum();
    output.write_all((serde_json::to_string(&(message, length))? + "\n").as_bytes())?;
    payload.iter().try_for_each(|part| output.write_all(part))?;
    output.flush()
}

pub fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<(T, Vec<u8>)> {
    let (mut line, mut payload) = (String::new(), Vec::new());
    input.read_line(&mut line)?;
    let (message, length): (T, u64) = serde_json::from_str(&line)?;
    if (input.take(length).read_to_end(&mut payload)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((message, payload))
}
