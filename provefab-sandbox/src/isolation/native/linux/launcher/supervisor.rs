//! The two processes above a command: the supervisor outside its PID namespace, and init inside.

use std::{
    io::{self, PipeReader, Write},
    net::TcpListener,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    process::Command,
};

use provefab_core::{Fault, ports::sandbox::Exit};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::{Errno, retry_on_intr},
    net::RecvFlags,
    process::{
        DumpableBehavior, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitOptions, getpid,
        getrlimit, kill_process, pidfd_open, set_dumpable_behavior,
        set_parent_process_death_signal, setrlimit, setsid, wait, waitpid,
    },
    stdio::{dup2_stderr, dup2_stdin, dup2_stdout},
    thread::UnshareFlags,
};

use super::{
    confine::{self, Filter},
    limits::{self, Meter},
    root, sys,
};
use crate::isolation::{
    native::linux::{
        obstacle::PrivilegedStep,
        plan::CommandPlan,
        wire::{self, Channel, Message},
    },
    step::{Step, is_shortage},
};

/// Runs the one command that arrives on `orders`. It is done only after the last of its processes
/// has ended.
pub fn serve(orders: Channel, holder: &PipeReader, filter: &Filter) {
    let apart = sys::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWIPC);
    let Ok(Some((_, parts))) = orders.receive(RecvFlags::empty()) else { return };
    let Ok([plan, channel, streams @ ..]) = <[OwnedFd; 5]>::try_from(parts) else { return };
    let channel = Channel(channel);
    let outcome = apart
        .privileged_step("create a command's namespaces")
        .and_then(|()| supervise(plan, &channel, streams, holder, filter));
    channel.conclude(outcome);
}

fn supervise(
    plan: OwnedFd,
    channel: &Channel,
    [stdin, stdout, stderr]: [OwnedFd; 3],
    holder: &PipeReader,
    filter: &Filter,
) -> Result<(), Fault> {
    sys::reap_children(false);
    dup2_stdin(stdin)
        .and(dup2_stdout(stdout))
        .and(dup2_stderr(stderr))
        .step("connect its streams")?;
    let plan: CommandPlan = wire::unpack(plan).step("read a command's plan")?;
    sys::unshare(UnshareFlags::NEWNS | UnshareFlags::NEWPID)
        .privileged_step("create a command's namespaces")?;
    open_network(&plan, channel)?;

    let meter = Meter::new(plan.limits, root::own_folder()?)?;
    let this = pidfd_open(getpid(), PidfdFlags::empty()).step("watch a process")?;
    let Some(init) = sys::fork().step("start a process")? else {
        sys::exit_after(|| channel.report(be_init(&plan, channel, &this, filter)))
    };
    let watched = pidfd_open(init, PidfdFlags::empty()).and_then(|init| {
        while !any_ready([init.as_fd(), channel.as_fd(), holder.as_fd()], Some(&limits::PERIOD))? {
            if let Some(exit) = meter.passed_limit() {
                // Sent before the processes are ended, so it comes before any status of theirs.
                let _ = channel.send(&Message::Ended(exit), &[]);
                break;
            }
        }
        Ok(())
    });
    // The kernel ends every process of the namespace before it lets its init be waited for.
    let _ = kill_process(init, Signal::KILL);
    retry_on_intr(|| waitpid(Some(init), WaitOptions::empty())).and(watched).step("watch a process")
}

fn any_ready<const N: usize>(
    files: [BorrowedFd<'_>; N],
    within: Option<&Timespec>,
) -> rustix::io::Result<bool> {
    let mut files = files.map(|file| PollFd::from_borrowed_fd(file, PollFlags::IN));
    retry_on_intr(|| poll(&mut files, within)).map(|ready| ready > 0)
}

fn open_network(plan: &CommandPlan, channel: &Channel) -> Result<(), Fault> {
    if plan.loopback {
        sys::bring_up_loopback().privileged_step("bring up its loopback")?;
    }
    for address in &plan.listen {
        match TcpListener::bind(address) {
            // `localhost` on a machine without IPv6.
            Err(_) if address.is_ipv6() => {}
            listener => listener
                .and_then(|listener| channel.send(&Message::Listening, &[listener.as_fd()]))
                .step(format_args!("listen on {address}"))?,
        }
    }
    Ok(())
}

fn be_init(
    plan: &CommandPlan,
    channel: &Channel,
    supervisor: &OwnedFd,
    filter: &Filter,
) -> Result<(), Fault> {
    set_parent_process_death_signal(Some(Signal::KILL)).step("tie itself to its supervisor")?;
    if any_ready([supervisor.as_fd()], Some(&Timespec::default())).step("watch a process")? {
        return Ok(());
    }
    setsid().step("leave the caller's terminal")?;
    let writable = root::enter(&plan.places)?;
    std::env::set_current_dir(&plan.folder).step("enter its tree")?;
    // The command must not reach this process's memory, or the channel that carries its status.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("shield its init")?;
    // A core file would land in the tree, and be taken for part of the change.
    let no_core = Rlimit { current: Some(0), ..getrlimit(Resource::Core) };
    setrlimit(Resource::Core, no_core).step("turn core files off")?;
    limits::stop_runaway_forks(plan.limits)?;
    confine::apply(writable, filter)?;
    channel.send(&Message::Ended(run(plan)?), &[]).step("report a command's status")
}

fn run(plan: &CommandPlan) -> Result<Exit, Fault> {
    let Some((program, arguments)) = plan.argv.split_first() else {
        return Err(Fault::Permanent("the sandbox was given an empty command".into()));
    };
    let command = match Command::new(program).args(arguments).env_clear().envs(&plan.env).spawn() {
        Ok(child) => Pid::from_child(&child),
        Err(error) if is_shortage(&error) || error.raw_os_error().is_none() => {
            return Err(error).step(format_args!("start {program:?}"));
        }
        Err(error) => {
            let _ =
                writeln!(io::stderr(), "provefab: cannot run {program:?} in the sandbox: {error}");
            return Ok(Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    // Orphans become this process's children, and are reaped on the way.
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => {
                let exit = status.exit_status().map(Exit::Code);
                if let Some(exit) = exit.or(status.terminating_signal().map(Exit::Signal)) {
                    return Ok(exit);
                }
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error).step("wait for its command"),
        }
    }
}
