//! Holds a command to its limits on memory and processes, by measuring it from outside.
//!
//! Control groups are closed to most accounts, root ignores the kernel's limit on processes, and
//! its limits on memory count address space, of which Node, Go and the JVM reserve far more than
//! they use.

use std::{
    fs,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
};

use provefab_core::{Fault, ports::sandbox::Exit};
use rustix::{
    event::Timespec,
    fs::{StatVfs, fstatvfs, statvfs},
    process::{Resource, Rlimit, getrlimit, setrlimit},
};

use super::mounts;
use crate::isolation::{
    native::linux::plan::{Limits, STAGE, TEMPORARY},
    step::Step,
};

/// The time between two measurements.
pub const PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Has the kernel refuse an ordinary account's forks well past the limit, between measurements. It
/// counts the view's other commands too.
pub fn stop_runaway_forks(limits: Limits) -> Result<(), Fault> {
    let most = 2 * u64::from(limits.processes) + 1024;
    let most = Some(getrlimit(Resource::Nproc).current.map_or(most, |now| now.min(most)));
    setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most }).step("limit its processes")
}

/// The supervisor's measure of its command. The two share their mounts, and so their root.
pub struct Meter {
    limits: Limits,
    /// The file systems in memory that take the writes to the home folder and the caches.
    beneath_overlays: [OwnedFd; 2],
}

impl Meter {
    /// `own` is the command's own folder in memory.
    pub fn new(limits: Limits, own: OwnedFd) -> Result<Self, Fault> {
        let shared = mounts::open(Path::new(STAGE)).step("measure its memory")?;
        Ok(Self { limits, beneath_overlays: [shared, own] })
    }

    /// How the command must end, if it is past a limit.
    pub fn passed_limit(&self) -> Option<Exit> {
        // The supervisor is in the host's `/proc` alone, which is here until init has moved the root.
        if Path::new("/proc/self").exists() {
            return None;
        }
        let is_commands = |name: &str| name.parse::<u32>().is_ok_and(|pid| pid > 1);
        let entries = fs::read_dir("/proc").ok()?.flatten();
        let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_commands));
        let (mut processes, mut threads, mut own, mut shared) = (Vec::new(), 0, 0, 0);
        for process in entries.map(|entry| entry.path()) {
            let [its_threads, anonymous, swapped, mapped] =
                fields(&process, "status", ["Threads", "RssAnon", "VmSwap", "RssShmem"]);
            threads += its_threads;
            if threads > u64::from(self.limits.processes) {
                return Some(Exit::TooManyProcesses);
            }
            (own, shared) = (own + anonymous + swapped, shared + mapped);
            processes.push(process);
        }
        let files = self.bytes_in_files();
        // Shared memory is mostly those same files, mapped.
        let passes = |(own, shared): (u64, u64)| {
            own * 1024 + files.max(shared * 1024) > self.limits.memory_bytes
        };
        (passes((own, shared)) && passes(counted_once(&processes))).then_some(Exit::OutOfMemory)
    }

    fn bytes_in_files(&self) -> u64 {
        let temporary = TEMPORARY.iter().chain(&["/dev/shm"]).flat_map(|&path| {
            // The tree itself may be mounted there.
            let in_memory = rustix::fs::statfs(path).is_ok_and(|it| it.f_type == libc::TMPFS_MAGIC);
            statvfs(path).ok().filter(|_| in_memory)
        });
        let used = |it: StatVfs| (it.f_blocks - it.f_bfree) * it.f_frsize;
        temporary.chain(self.beneath_overlays.iter().flat_map(fstatvfs)).map(used).sum()
    }
}

/// The kilobytes of private and of shared memory, with the pages that forks have in common counted
/// once. This walks every page, so it only confirms the quick sum.
fn counted_once(processes: &[PathBuf]) -> (u64, u64) {
    processes.iter().fold((0, 0), |(own, shared), process| {
        let mut sizes = fields(process, "smaps_rollup", ["Pss_Anon", "SwapPss", "Pss_Shmem"]);
        if sizes == [0; 3] {
            // A process can close that file to others.
            sizes = fields(process, "status", ["RssAnon", "VmSwap", "RssShmem"]);
        }
        (own + sizes[0] + sizes[1], shared + sizes[2])
    })
}

/// The numbers after `names` in a file about `process`. One that has just ended has zeroes.
fn fields<const N: usize>(process: &Path, file: &str, names: [&str; N]) -> [u64; N] {
    // A process may give itself a name that is not Unicode.
    let text = fs::read(process.join(file)).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    names.map(|name| {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or(0)
    })
}
