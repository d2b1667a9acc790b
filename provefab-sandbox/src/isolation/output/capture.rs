//! Gives a command its input, and reads its output while it runs.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::fd::OwnedFd,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Finished},
};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Lines, Output, Redactor};
use crate::isolation::step::Step;

const CHUNK_BYTES: usize = 64 * 1024;

/// How long past the time-out a slow receiver may take for the last lines.
const LAST_LINES: Duration = Duration::from_secs(1);

/// A file without a name that holds `bytes`, to be read from its start.
pub fn file_of(bytes: &[u8]) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    let mut file =
        File::from(rustix::fs::memfd_create("provefab", rustix::fs::MemfdFlags::CLOEXEC)?);
    #[cfg(not(target_os = "linux"))]
    let mut file: File = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// Runs the command that `start` begins on the given streams, and collects its output.
pub async fn captured<Ending: Future<Output = Result<Exit, Fault>>>(
    command: &Command,
    mut redactor: Redactor,
    start: impl FnOnce([OwnedFd; 3]) -> Result<Ending, Fault>,
) -> Result<Finished, Fault> {
    let output = Mutex::new(Output::new(command.log.as_deref())?);
    let lock = || output.lock().unwrap_or_else(PoisonError::into_inner);
    let ended = CancellationToken::new();
    let stdin = file_of(&command.stdin).step("hold a command's input")?;
    let (mut text, stderr) = Pipe::new(&ended).step("open a pipe")?;
    // One pipe for both streams keeps their order.
    let (line_pipe, stdout) = match command.lines {
        Some(_) => Pipe::new(&ended).map(|(pipe, end)| (Some(pipe), end)),
        None => stderr.try_clone().map(|end| (None, end)),
    }
    .step("open a pipe")?;

    let began = Instant::now();
    let ending = start([stdin, stdout, stderr])?;
    let status = async {
        let exit = ending.await?;
        ended.cancel();
        Ok((exit, began.elapsed()))
    };
    let mut streaming = redactor.clone();
    let text = async {
        loop {
            let chunk = text.read().await?;
            lock().push(&streaming.push(chunk))?;
            if chunk.is_empty() {
                return Ok(());
            }
        }
    };
    // Whether every line was delivered.
    let lines = async {
        let Some((mut pipe, receiver)) = line_pipe.zip(command.lines.as_ref()) else {
            return Ok(true);
        };
        let mut lines = Lines::default();
        loop {
            let chunk = pipe.read().await?;
            let mut complete = lines.push(&redactor.push(chunk))?;
            complete.extend(chunk.is_empty().then(|| lines.rest()).flatten());
            for line in complete {
                lock().log(&line)?;
                let line = String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned();
                // A receiver that has left wants no more. One that is stuck must not hang the run.
                let patience =
                    command.timeout.saturating_add(LAST_LINES).saturating_sub(began.elapsed());
                if timeout(patience, receiver.send(line)).await.is_err() {
                    return Ok(false);
                }
            }
            if chunk.is_empty() {
                return Ok(true);
            }
        }
    };
    let ((exit, duration), (), delivered) = tokio::try_join!(status, text, lines)?;
    let exit = if delivered { exit } else { Exit::TimedOut };
    let excerpt = output.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
    Ok(Finished { exit, duration, excerpt })
}

/// The reading end of a command's output.
struct Pipe {
    from: Receiver,
    buffer: Vec<u8>,
    ended: CancellationToken,
}

impl Pipe {
    fn new(ended: &CancellationToken) -> io::Result<(Self, OwnedFd)> {
        let (from, to) = io::pipe()?;
        let from = Receiver::from_owned_fd(from.into())?;
        Ok((Self { from, buffer: vec![0; CHUNK_BYTES], ended: ended.clone() }, to.into()))
    }

    /// The next chunk, which is empty at the end. Once the command has ended, only what is already
    /// there counts: it may have passed the pipe to a sibling.
    async fn read(&mut self) -> Result<&[u8], Fault> {
        let read = tokio::select! {
            biased;
            () = self.ended.cancelled() => match rustix::io::read(&self.from, &mut self.buffer[..]) {
                Err(rustix::io::Errno::AGAIN) => Ok(0),
                read => read.map_err(Into::into),
            },
            read = self.from.read(&mut self.buffer) => read,
        };
        Ok(&self.buffer[..read.step("read its command's output")?])
    }
}
