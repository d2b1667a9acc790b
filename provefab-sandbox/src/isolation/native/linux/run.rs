//! Follows one command from the caller's side: its status, its time-out, its network and its output.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, OwnedFd, RawFd},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Finished},
};
use rustix::net::RecvFlags;
use tokio::{
    io::{AsyncReadExt, Interest, unix::AsyncFd},
    net::unix::pipe::Receiver,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    plan::CommandPlan,
    step::Step,
    wire::{self, Channel, Message},
};
use crate::isolation::{
    output::{Lines, Output, Redactor},
    proxy::Proxy,
};

const CHUNK_BYTES: usize = 64 * 1024;

/// How long past the time-out a slow receiver may take for the last lines.
const LAST_LINES: Duration = Duration::from_secs(1);

/// A command that has been handed to the holder. Dropping it ends its processes and waits for them.
pub struct Running {
    channel: AsyncFd<Channel>,
    proxy: Arc<Proxy>,
    timeout: Duration,
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Running {
    pub fn start(
        holder: &Channel,
        plan: &CommandPlan,
        [stdin, stdout, stderr]: [impl AsFd; 3],
        proxy: Proxy,
        timeout: Duration,
    ) -> Result<Self, Fault> {
        let plan = wire::pack(plan).step("write a command's plan")?;
        let (ours, theirs) = Channel::pair().step("open a socket")?;
        // SAFETY: a channel owns its descriptor, and nothing takes it out of this one.
        let channel = unsafe { AsyncFd::register_with_interest(ours, Interest::READABLE) };
        let channel = channel.step("watch a socket")?;
        let parts = [plan.as_fd(), theirs.as_fd(), stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        holder.send(&Message::Run, &parts).map_err(|error| {
            Fault::Transient(format!("the sandbox is closed, and starts no command: {error}"))
        })?;
        Ok(Self { channel, proxy: Arc::new(proxy), timeout })
    }

    /// Waits until the last process has ended, which is when the supervisor closes the channel.
    pub async fn wait(self) -> Result<Exit, Fault> {
        let mut deadline = std::pin::pin!(sleep(self.timeout));
        let (mut outcome, mut servers) = (None, Vec::new());
        loop {
            let next =
                self.channel.async_io(Interest::READABLE, |it| it.receive(RecvFlags::DONTWAIT));
            let message = tokio::select! {
                biased;
                message = next => message.step("follow its command")?,
                () = &mut deadline, if outcome.is_none() => {
                    self.channel.get_ref().hang_up();
                    Some((Message::Ended(Exit::TimedOut), Vec::new()))
                }
            };
            match message {
                Some((Message::Ended(exit), _)) => outcome = outcome.or(Some(Ok(exit))),
                Some((Message::Failed(fault), _)) => outcome = outcome.or(Some(Err(fault))),
                Some((_, listeners)) => {
                    let listeners = listeners.into_iter().map(Into::into).collect();
                    servers.push(self.proxy.serve(listeners).step("serve its network")?);
                }
                None => break,
            }
        }
        outcome.unwrap_or_else(|| {
            Err(Fault::Transient("the sandbox ended before its command did".into()))
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.channel.get_ref().finish();
    }
}

/// Runs the command that `start` begins on the given streams, and collects its output.
pub async fn captured(
    command: &Command,
    redactor: Redactor,
    start: impl FnOnce([OwnedFd; 3]) -> Result<Running, Fault>,
) -> Result<Finished, Fault> {
    let output = Mutex::new(Output::new(command.log.as_deref())?);
    let lock = || output.lock().unwrap_or_else(PoisonError::into_inner);
    let ended = CancellationToken::new();
    let stdin = wire::file_of(&command.stdin).step("hold a command's input")?;
    let (mut text, stderr) = Pipe::new(&ended).step("open a pipe")?;
    // One pipe for both streams keeps their order.
    let (line_pipe, stdout) = match command.lines {
        Some(_) => Pipe::new(&ended).map(|(pipe, end)| (Some(pipe), end)),
        None => stderr.try_clone().map(|end| (None, end)),
    }
    .step("open a pipe")?;

    let began = Instant::now();
    let running = start([stdin, stdout, stderr])?;
    let status = async {
        let exit = running.wait().await?;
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
            for line in lines.push(chunk)? {
                let line = redactor.whole(&line);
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
