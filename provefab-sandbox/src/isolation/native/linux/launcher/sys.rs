//! The system calls that have no safe wrapper.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
    panic::{AssertUnwindSafe, catch_unwind},
};

use rustix::{
    mount::MountAttrFlags,
    net::{AddressFamily, SocketType, socket},
    process::Pid,
    thread::UnshareFlags,
};

fn checked(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Does `work`, then ends the process without running what the embedding program registered.
pub fn exit_after(work: impl FnOnce()) -> ! {
    let failed = catch_unwind(AssertUnwindSafe(work)).is_err();
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(failed.into()) }
}

/// Returns the child's id in the parent, and nothing in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the launcher has one thread, so the child inherits no lock that is held.
    let pid = unsafe { libc::fork() };
    checked(pid).map(|()| Pid::from_raw(pid))
}

pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: the danger is a descriptor table that other threads do not share, and there are none.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// Has the kernel reap this process's children, or leaves them to be waited for.
pub fn reap_children(by_kernel: bool) {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(libc::SIGCHLD, if by_kernel { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Closes what the caller left open across `exec`. It must come before anything is opened.
pub fn close_inherited() -> io::Result<()> {
    // SAFETY: nothing in this process owns a descriptor above the standard three yet.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) })
}

/// Standard input, as a descriptor to keep.
pub fn own_stdin() -> OwnedFd {
    // SAFETY: the launcher calls this once, and never reads standard input in another way.
    unsafe { rustix::stdio::take_stdin() }
}

/// Sets `flags` on `mount`, and on the mounts below it if `recursive`.
pub fn restrict_mount(
    mount: BorrowedFd<'_>,
    flags: MountAttrFlags,
    recursive: bool,
) -> io::Result<()> {
    // The fields of `struct mount_attr`: to set, to clear, propagation, user namespace.
    let attributes: [u64; 4] = [flags.bits().into(), 0, 0, 0];
    let at = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the kernel only reads the empty string, and `size` bytes of `attributes`.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), at, &attributes, size)
    })
}

pub fn bring_up_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}

/// Closes a forked child's copy of a descriptor that a value in its parent's frames owns.
pub fn close_in_child(file: &impl AsRawFd) {
    // SAFETY: the child ends in `exit_after`, so it never uses or drops that value.
    unsafe { rustix::io::close(file.as_raw_fd()) }
}
