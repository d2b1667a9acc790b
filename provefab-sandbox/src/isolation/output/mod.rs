//! Carries a command's output to its log, its excerpt and its line receiver, in bounded memory.

mod capture;
mod kept;
mod redact;

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use provefab_core::{
    Fault,
    input_limits::{EXCERPT_BYTES, OUTPUT_BYTES, STREAM_LINE_BYTES},
    text::Untrusted,
};

pub(super) use capture::captured;
#[cfg(target_os = "linux")]
pub(super) use capture::file_of;
use kept::Kept;
pub(super) use redact::Redactor;

/// The part of a full log that is its tail, and that waits in memory until the command ends.
const LOG_TAIL_BYTES: usize = OUTPUT_BYTES / 32;

/// Where output goes once it is redacted.
struct Output {
    log: Option<Kept<File>>,
    excerpt: Kept<Vec<u8>>,
}

impl Output {
    pub fn new(log: Option<&Path>) -> Result<Self, Fault> {
        let create = |path: &Path| {
            let file =
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path));
            file.map_err(|error| {
                Fault::Permanent(format!("cannot create the log {path:?}: {error}"))
            })
        };
        Ok(Self {
            log: log
                .map(create)
                .transpose()?
                .map(|file| Kept::new(file, OUTPUT_BYTES, LOG_TAIL_BYTES)),
            // A failure is usually reported at the end.
            excerpt: Kept::new(Vec::new(), EXCERPT_BYTES, EXCERPT_BYTES / 4 * 3),
        })
    }

    /// Adds `bytes` to the log alone.
    pub fn log(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.log.as_mut().map_or(Ok(()), |log| log.push(bytes)).map_err(unwritable)
    }

    /// Adds `bytes` to the log and the excerpt.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.excerpt.push(bytes).map_err(unwritable)?;
        self.log(bytes)
    }

    /// Completes the log, and returns the excerpt.
    pub fn finish(mut self) -> Result<Untrusted, Fault> {
        self.log.as_mut().map(Kept::finish).transpose().map_err(unwritable)?;
        let excerpt = self.excerpt.finish().map_err(unwritable)?;
        // Bytes that are not UTF-8 grow as they are replaced.
        Ok(Untrusted::from(&*String::from_utf8_lossy(excerpt)).excerpt(EXCERPT_BYTES))
    }
}

fn unwritable(error: io::Error) -> Fault {
    Fault::Transient(format!("cannot write a command's log: {error}"))
}

/// Cuts a stream into lines.
#[derive(Default)]
struct Lines {
    partial: Vec<u8>,
}

impl Lines {
    /// The lines that `chunk` completes, each with its line feed.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Vec<u8>>, Fault> {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            let complete = piece.ends_with(b"\n");
            if self.partial.len() + piece.len() - usize::from(complete) > STREAM_LINE_BYTES {
                return Err(Fault::Permanent(format!(
                    "the command printed a line of more than {} MB, and was stopped",
                    STREAM_LINE_BYTES >> 20
                )));
            }
            self.partial.extend_from_slice(piece);
            if complete {
                lines.push(std::mem::take(&mut self.partial));
            }
        }
        Ok(lines)
    }

    /// The last line, if the stream ended without a line feed.
    fn rest(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.partial)).filter(|rest| !rest.is_empty())
    }
}
