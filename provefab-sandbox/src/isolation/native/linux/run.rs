//! Follows one command from the caller's side: its status, its time-out and its network.

use std::{
    os::fd::{AsFd, AsRawFd, RawFd},
    sync::Arc,
    time::Duration,
};

use provefab_core::{Fault, ports::sandbox::Exit};
use rustix::net::RecvFlags;
use tokio::{
    io::{Interest, unix::AsyncFd},
    time::sleep,
};

use super::{
    plan::CommandPlan,
    wire::{self, Channel, Message},
};
use crate::isolation::{proxy::Proxy, step::Step};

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

    /// Waits until the last process has ended, which is when the supervisor is done.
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
                Some((Message::Done, _)) | None => break,
                Some((_, listeners)) => {
                    let listeners = listeners.into_iter().map(Into::into).collect();
                    servers.push(self.proxy.serve(listeners).step("serve its network")?);
                }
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
