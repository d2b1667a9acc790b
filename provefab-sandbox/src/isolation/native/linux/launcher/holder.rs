//! The holder: it mounts a view's overlays once, and forks a supervisor for each command.

use std::{
    fs,
    io::{self, PipeReader, PipeWriter},
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use provefab_core::Fault;
use rustix::{
    io::Errno,
    mount::{MountPropagationFlags, mount_change},
    net::RecvFlags,
    process::{WaitOptions, getegid, geteuid, wait},
    thread::UnshareFlags,
};

use super::{confine::Filter, mounts, overlay, spill::Spilled, supervisor, sys};
use crate::isolation::{
    native::linux::{
        obstacle::PrivilegedStep,
        plan::{STAGE, Upper, ViewPlan, staged},
        wire::{self, Channel, Message},
    },
    paths::is_literal,
    protection,
    scratch::Scratch,
    step::Step,
};

/// Who a root caller's commands take themselves to be.
const NOBODY: u32 = 65534;

/// Serves the caller, whose socket is standard input, until it hangs up.
pub fn serve() {
    let closed = sys::close_inherited();
    // A supervisor replaces its standard input, and so lets go of this socket.
    let control = Channel(sys::own_stdin());
    let _ = rustix::thread::set_name(c"provefab-view");
    // The caller works out the plan meanwhile, and must get the answer after it has sent it.
    let supervisors = closed
        .privileged_step("close inherited descriptors")
        .and_then(|()| enter_namespaces())
        .and_then(|()| Supervisors::new())
        // A network namespace is slow to make, so the first is made while the overlays are mounted.
        .and_then(|supervisors| Ok((supervisors.start()?, supervisors)));
    let outcome = match receive_plan(&control) {
        Ok(Some(plan)) => {
            supervisors.and_then(|(first, rest)| hold(&plan, || rest.serve(&control, first)))
        }
        refused_or_failed => refused_or_failed.map(drop),
    };
    control.conclude(outcome);
}

/// There is none if the caller has refused its policy.
fn receive_plan(control: &Channel) -> Result<Option<ViewPlan>, Fault> {
    let received = control.receive(RecvFlags::empty()).step("read its plan")?;
    let file = received.and_then(|(_, mut files)| files.pop());
    file.map(wire::unpack).transpose().step("read its plan")
}

fn hold(plan: &ViewPlan, run_commands: impl FnOnce() -> Result<(), Fault>) -> Result<(), Fault> {
    let scratch = plan
        .scratch
        .as_deref()
        .map(|folder| Scratch::claim(folder).step(format_args!("make a folder in {folder:?}")));
    let scratch = scratch.transpose()?;
    // Little is written to a warm cache, and folders on disk are most of a view's cost.
    let on_disk = |index: usize| {
        matches!(plan.overlays[index].upper, Upper::Kept(_)) || staged(index) == plan.tree
    };
    let mut spilled = Vec::new();
    for (index, overlay) in plan.overlays.iter().enumerate() {
        let disk = scratch.as_ref().map(|scratch| scratch.path().join(index.to_string()));
        let disk = disk.filter(|_| on_disk(index));
        spilled.extend(overlay::mount(overlay, &staged(index), disk.as_deref())?);
    }
    for path in &plan.removed {
        remove(&plan.tree, path).step(format_args!("remove {path:?} from its tree"))?;
    }
    plan.protected.iter().try_for_each(|path| protection::check(&plan.tree, path))?;

    let served = run_commands();
    // Each unmount waits for every processor, so the overlays that touch no disk are left to go
    // with the namespace.
    (0..plan.overlays.len()).filter(|&it| on_disk(it)).for_each(|it| mounts::detach(&staged(it)));
    spilled.iter().try_for_each(Spilled::write_back).and(served)
}

fn enter_namespaces() -> Result<(), Fault> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Root has no capabilities inside, and servers such as PostgreSQL refuse its number all the same.
    let mapped = |id| format!("{} {id} 1", if user == 0 { NOBODY } else { id });
    sys::unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)
        .privileged_step("create a user namespace")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", mapped(user)))
        .and_then(|()| fs::write("/proc/self/gid_map", mapped(group)))
        .privileged_step("map the user into its namespace")?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .privileged_step("part its mounts from the host's")?;
    mounts::memory_at(Path::new(STAGE)).map(drop).privileged_step("mount a file system in memory")
}

/// Deletes `path` from `tree`. What lies behind a link is not in the tree.
fn remove(tree: &Path, path: &Path) -> io::Result<()> {
    let path = tree.join(path);
    let literal = path.parent().is_some_and(is_literal);
    match path.symlink_metadata() {
        Ok(found) if literal && found.is_dir() => fs::remove_dir_all(path),
        Ok(_) if literal => fs::remove_file(path),
        _ => Ok(()),
    }
}

/// Starts the supervisors of a view's commands.
struct Supervisors {
    filter: Filter,
    /// Supervisors watch this pipe, which closes when the view does or this process dies.
    lifeline: (PipeReader, PipeWriter),
}

impl Supervisors {
    fn new() -> Result<Self, Fault> {
        sys::reap_children(true);
        Ok(Self { filter: Filter::compile()?, lifeline: io::pipe().step("open a pipe")? })
    }

    /// A supervisor that makes its network now, and waits on this channel for a command.
    fn start(&self) -> Result<Channel, Fault> {
        let (ours, theirs) = Channel::pair().step("open a socket")?;
        if sys::fork().step("start a process")?.is_none() {
            sys::exit_after(|| {
                drop(ours);
                sys::close_in_child(&self.lifeline.1);
                supervisor::serve(theirs, &self.lifeline.0, &self.filter);
            });
        }
        Ok(ours)
    }

    /// Returns once the caller has hung up and every command has ended.
    fn serve(self, control: &Channel, first: Channel) -> Result<(), Fault> {
        control.send(&Message::Ready, &[]).step("answer its caller")?;
        let mut first = Some(first);
        while let Ok(Some((_, parts))) = control.receive(RecvFlags::empty()) {
            let Ok(parts) = <[OwnedFd; 5]>::try_from(parts) else { continue };
            let handed = first.take().map_or_else(|| self.start(), Ok).and_then(|supervisor| {
                let parts = parts.each_ref().map(AsFd::as_fd);
                supervisor.send(&Message::Run, &parts).step("hand a command on")
            });
            let [_, channel, ..] = parts;
            Channel(channel).report(handed);
        }
        drop((first, self));
        while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
        Ok(())
    }
}
