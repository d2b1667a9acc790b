//! The messages between the caller and the launcher: small packets that carry descriptors.

use std::{
    fs::File,
    io::{self, IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use provefab_core::{Fault, ports::sandbox::Exit};
use rustix::{
    io::retry_on_intr,
    net::{
        AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
        SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
        recvmsg, sendmsg, shutdown, socketpair,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::isolation::output::file_of;

const PACKET_BYTES: usize = 32 * 1024;
const MOST_DESCRIPTORS: usize = 5;

#[derive(Serialize, Deserialize)]
pub enum Message {
    /// To the holder, with a file that holds the view's plan.
    Open,
    /// To the holder, with a file that holds a command's plan, its channel and its three streams.
    Run,
    /// The view is open.
    Ready,
    /// With a listener inside the sandbox.
    Listening,
    Ended(Exit),
    Failed(Fault),
    /// The last message of a holder or a supervisor.
    Done,
}

/// One end of a connection.
pub struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (ours, theirs) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(ours), Self(theirs)))
    }

    pub fn send(&self, message: &Message, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let packet = serde_json::to_vec(message)?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(descriptors));
        }
        let packet = [IoSlice::new(&packet)];
        retry_on_intr(|| sendmsg(&self.0, &packet, &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Tells the other end about a failure. If nobody listens any more, nobody needs to know.
    pub fn report(&self, outcome: Result<(), Fault>) {
        if let Err(fault) = outcome {
            let _ = self.send(&Message::Failed(fault), &[]);
        }
    }

    /// The next message, or nothing once the other end has hung up.
    pub fn receive(&self, flags: RecvFlags) -> io::Result<Option<(Message, Vec<OwnedFd>)>> {
        let mut packet = vec![0; PACKET_BYTES];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = flags | RecvFlags::CMSG_CLOEXEC;
        let got = retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut packet)], &mut control, flags)
        })?;
        let mut descriptors = Vec::new();
        for part in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = part {
                descriptors.extend(rights);
            }
        }
        if got.flags.contains(ReturnFlags::CTRUNC) {
            return Err(rustix::io::Errno::MFILE.into());
        }
        let message = (got.bytes > 0).then(|| serde_json::from_slice(&packet[..got.bytes]));
        Ok(message.transpose()?.map(|message| (message, descriptors)))
    }

    /// Asks the other end to finish. Unlike closing, this works while a forked child has a copy.
    pub fn hang_up(&self) {
        let _ = shutdown(&self.0, Shutdown::Write);
    }

    /// Hangs up, waits until the other end has finished, and returns the failure that it reports.
    pub fn finish(&self) -> Result<(), Fault> {
        self.hang_up();
        let mut outcome = Ok(());
        while let Ok(Some((message, _))) = self.receive(RecvFlags::empty()) {
            match message {
                Message::Failed(fault) => outcome = Err(fault),
                Message::Done => return outcome,
                _ => {}
            }
        }
        outcome.and(Err(Fault::Transient("the sandbox's launcher broke off".into())))
    }

    /// Says that nothing runs any more, and closes. The other end need not wait for this process.
    pub fn conclude(self, outcome: Result<(), Fault>) {
        self.report(outcome);
        let _ = self.send(&Message::Done, &[]);
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn pack(plan: &impl Serialize) -> io::Result<OwnedFd> {
    file_of(&serde_json::to_vec(plan)?)
}

pub fn unpack<T: DeserializeOwned>(file: OwnedFd) -> io::Result<T> {
    let mut bytes = Vec::new();
    File::from(file).read_to_end(&mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}
