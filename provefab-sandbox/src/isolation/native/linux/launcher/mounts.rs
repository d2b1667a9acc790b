//! Makes mounts that are not attached anywhere yet, and attaches them, all by descriptor.

use std::{
    fs, io,
    os::fd::{AsFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{CWD, Mode, OFlags},
    mount::{
        FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags,
        fsconfig_create, fsconfig_set_string, fsmount, fsopen, move_mount, open_tree, unmount,
    },
};

use super::sys::restrict_mount;

/// A mount on which nothing is a device or raises privileges.
pub const WRITABLE: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
pub const READ_ONLY: MountAttrFlags = WRITABLE.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

/// A new file system of the given kind.
pub fn fresh(kind: &str, options: &[(&str, &str)], flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        fsconfig_set_string(&context, *key, *value)?;
    }
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

/// An empty folder in memory.
pub fn memory(mode: &str) -> io::Result<OwnedFd> {
    fresh("tmpfs", &[("mode", mode)], WRITABLE)
}

/// Mounts an empty folder in memory at a path of the launcher's own.
pub fn memory_at(path: &Path) -> io::Result<OwnedFd> {
    fs::create_dir_all(path)?;
    let mount = memory("755")?;
    attach(&mount, open(path)?)?;
    Ok(mount)
}

/// A second mount of `source` and of all that is mounted below it.
pub fn copy(source: impl AsFd, flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let mount = open_tree(source, "", how)?;
    restrict_mount(mount.as_fd(), flags, true)?;
    Ok(mount)
}

pub fn attach(mount: impl AsFd, place: impl AsFd) -> io::Result<()> {
    let by_descriptor =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(mount, "", place, "", by_descriptor)?)
}

/// Unmounts `path`. What this misses goes with the namespace.
pub fn detach(path: &Path) {
    let _ = unmount(path, UnmountFlags::DETACH);
}

/// Opens a host path that the caller has resolved. A link in it was put there since.
pub fn open(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), rustix::fs::ResolveFlags::NO_SYMLINKS)?)
}
