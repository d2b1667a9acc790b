//! Builds a command's root from nothing, and moves into it.
//!
//! The tree and the home folder are hostile input, so no step follows a symbolic link.

use std::{
    fs, io,
    os::fd::{AsFd, OwnedFd},
    path::{Component, Path, PathBuf},
};

use provefab_core::Fault;
use rustix::{
    fs::{
        FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, mknodat, openat, openat2, symlinkat,
    },
    io::Errno,
    mount::{MountAttrFlags, UnmountFlags, unmount},
    process::{fchdir, pivot_root},
};

use super::{
    mounts::{self, READ_ONLY, WRITABLE},
    overlay,
    sys::restrict_mount,
};
use crate::isolation::{
    native::linux::{
        obstacle::PrivilegedStep,
        plan::{Content, STAGE},
    },
    step::Step,
};

const OWN: &str = "own";
const DEVICES: &[&str] = &["full", "null", "random", "tty", "urandom", "zero"];
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("fd", "/proc/self/fd"),
    ("ptmx", "pts/ptmx"),
    ("stderr", "/proc/self/fd/2"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
];

struct Root {
    top: OwnedFd,
    /// A folder in memory for the files and overlays that are this command's alone.
    own: PathBuf,
    owned: usize,
    /// The mounts that become read-only once everything is mounted in them.
    frames: Vec<OwnedFd>,
    writable: Vec<OwnedFd>,
}

/// Mounts the folder in memory for the files and overlays that are one command's alone.
pub fn own_folder() -> Result<OwnedFd, Fault> {
    mounts::memory_at(&Path::new(STAGE).join(OWN)).step("make its root")
}

/// Needs [`own_folder`]. Returns the places that the command may write.
pub fn enter(places: &[(PathBuf, Content)]) -> Result<Vec<OwnedFd>, Fault> {
    let own = Path::new(STAGE).join(OWN);
    let top = mounts::memory_at(&own.join("root")).step("make its root")?;
    let mut root = Root { top, own, owned: 0, frames: Vec::new(), writable: Vec::new() };
    for (at, content) in places {
        match content {
            Content::Processes => root.place(at, content).privileged_step("mount its own /proc")?,
            _ => root.place(at, content).step(format_args!("mount {at:?}"))?,
        }
    }
    for frame in root.frames.iter().chain([&root.top]) {
        restrict_mount(frame.as_fd(), READ_ONLY, false).step("make its root read-only")?;
    }
    fchdir(&root.top)
        .and_then(|()| pivot_root(".", "."))
        .and_then(|()| unmount(".", UnmountFlags::DETACH))
        .privileged_step("leave the host's root")?;
    Ok(root.writable)
}

impl Root {
    fn place(&mut self, at: &Path, content: &Content) -> io::Result<()> {
        match content {
            Content::Read(from) => {
                let mount = self.bind(from, at, READ_ONLY)?;
                // A socket is shown in order to be connected to.
                self.writable.extend((kind(&mount)? == FileType::Socket).then_some(mount));
            }
            Content::Write(from) => self.bind_writable(from, at)?,
            Content::Tree { from, writable, sealed, pinned } => {
                self.tree(from, at, *writable, sealed, pinned)?
            }
            Content::Private(layers) => {
                let from = self.new_own();
                overlay::mount(layers, &from, None).map_err(io::Error::other)?;
                self.bind_writable(&from, at)?;
            }
            Content::Temporary => {
                let mount = self.attach(mounts::memory("1777")?, at)?;
                self.writable.push(mount);
            }
            Content::Text(text) => {
                let file = self.file(text)?;
                self.attach(file, at)?;
            }
            Content::Link(target) => self.link(at, target)?,
            Content::Hidden => self.hide(at)?,
            Content::Devices => self.devices(at)?,
            Content::Processes => drop(self.attach(mounts::fresh("proc", &[], READ_ONLY)?, at)?),
            // Some containers refuse it, and few programs miss it.
            Content::Hardware => {
                drop(mounts::fresh("sysfs", &[], READ_ONLY).and_then(|it| self.attach(it, at)))
            }
        }
        Ok(())
    }

    fn tree(
        &mut self,
        from: &Path,
        at: &Path,
        writable: bool,
        sealed: &[PathBuf],
        pinned: &[PathBuf],
    ) -> io::Result<()> {
        if !writable {
            return self.bind(from, at, READ_ONLY).map(drop);
        }
        // A folder that is a mount point anywhere cannot be renamed. With the pins under a second
        // mount of the tree, files can still be renamed into and out of those folders.
        if !pinned.is_empty() {
            self.bind(from, at, READ_ONLY)?;
            pinned.iter().try_for_each(|folder| self.seal(&at.join(folder)))?;
        }
        self.bind_writable(from, at)?;
        sealed.iter().try_for_each(|path| self.seal(&at.join(path)))
    }

    /// Makes `path` read-only, if it exists.
    fn seal(&self, path: &Path) -> io::Result<()> {
        let Some(found) = self.find(path)? else { return Ok(()) };
        mounts::attach(mounts::copy(&found, READ_ONLY)?, &found)
    }

    fn hide(&mut self, at: &Path) -> io::Result<()> {
        let Some(found) = self.find(at)? else { return Ok(()) };
        if kind(&found)? != FileType::Directory {
            return mounts::attach(self.file("")?, found);
        }
        let empty = mounts::memory("755")?;
        mounts::attach(&empty, found)?;
        self.frames.push(empty);
        Ok(())
    }

    fn devices(&mut self, at: &Path) -> io::Result<()> {
        let folder = self.attach(mounts::memory("755")?, at)?;
        // A device on a read-only mount can be written, but its mode cannot be changed.
        let usable = READ_ONLY - MountAttrFlags::MOUNT_ATTR_NODEV;
        for device in DEVICES.iter().map(|name| at.join(name)).filter(|device| device.exists()) {
            self.bind(&device, &device, usable)?;
        }
        for (name, target) in DEVICE_LINKS {
            symlinkat(*target, &folder, *name)?;
        }
        let terminals =
            mounts::fresh("devpts", &[("ptmxmode", "666")], MountAttrFlags::MOUNT_ATTR_NOSUID)?;
        self.attach(terminals, &at.join("pts"))?;
        self.attach(mounts::memory("1777")?, &at.join("shm"))?;
        self.writable.push(folder.try_clone()?);
        self.frames.push(folder);
        Ok(())
    }

    /// Makes a link, unless its folder is shown from the host and so has it already.
    fn link(&self, at: &Path, target: &Path) -> io::Result<()> {
        let (Some(folder), Some(name)) = (at.parent(), at.file_name()) else { return Ok(()) };
        let made = self
            .make(folder, FileType::Directory)
            .and_then(|folder| symlinkat(target, folder, name));
        match made {
            Err(Errno::EXIST | Errno::ROFS) => Ok(()),
            made => Ok(made?),
        }
    }

    fn bind(&self, from: &Path, at: &Path, flags: MountAttrFlags) -> io::Result<OwnedFd> {
        self.attach(mounts::copy(mounts::open(from)?, flags)?, at)
    }

    fn bind_writable(&mut self, from: &Path, at: &Path) -> io::Result<()> {
        let mount = self.bind(from, at, WRITABLE)?;
        self.writable.push(mount);
        Ok(())
    }

    fn attach(&self, mount: OwnedFd, at: &Path) -> io::Result<OwnedFd> {
        mounts::attach(&mount, self.make(at, kind(&mount)?)?)?;
        Ok(mount)
    }

    /// A read-only mount of a file with `text`.
    fn file(&mut self, text: &str) -> io::Result<OwnedFd> {
        let path = self.new_own();
        fs::write(&path, text)?;
        mounts::copy(mounts::open(&path)?, READ_ONLY)
    }

    fn new_own(&mut self) -> PathBuf {
        self.owned += 1;
        self.own.join(self.owned.to_string())
    }

    /// Opens `path` in one call, if it exists and has no link in it.
    fn existing(&self, path: &Path) -> rustix::io::Result<OwnedFd> {
        let literally = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        openat2(&self.top, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), literally)
    }

    /// Opens `path` or, where a link is on the way to it, that link.
    fn find(&self, path: &Path) -> io::Result<Option<OwnedFd>> {
        if let Ok(found) = self.existing(path) {
            return Ok(Some(found));
        }
        let mut here = self.top.try_clone()?;
        for name in names(path) {
            here = match child(&here, name) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => return Ok(None),
                found => found?,
            };
            if kind(&here)? == FileType::Symlink {
                break;
            }
        }
        Ok(Some(here))
    }

    /// Opens `path`, and creates what is missing of it: folders, and a file if that is `wanted`.
    fn make(&self, path: &Path, wanted: FileType) -> rustix::io::Result<OwnedFd> {
        let parent = path.parent().and_then(|up| Some((self.existing(up).ok()?, up)));
        let (mut here, done) = match parent {
            Some((folder, up)) => (folder, names(up).count()),
            None => (rustix::io::fcntl_dupfd_cloexec(&self.top, 3)?, 0),
        };
        let mut names = names(path).skip(done).peekable();
        while let Some(name) = names.next() {
            here = child(&here, name).or_else(|_| {
                let made = if names.peek().is_some() || wanted == FileType::Directory {
                    mkdirat(&here, name, Mode::from(0o755))
                } else {
                    mknodat(&here, name, FileType::RegularFile, Mode::from(0o644), 0)
                };
                // A sibling may have made it meanwhile.
                child(&here, name).map_err(|error| made.err().unwrap_or(error))
            })?;
        }
        Ok(here)
    }
}

fn names(path: &Path) -> impl Iterator<Item = &std::ffi::OsStr> {
    path.components().filter(|part| matches!(part, Component::Normal(_))).map(Component::as_os_str)
}

/// Opens `name` itself, even if it is a link.
fn child(folder: &OwnedFd, name: &std::ffi::OsStr) -> rustix::io::Result<OwnedFd> {
    openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn kind(file: &OwnedFd) -> io::Result<FileType> {
    Ok(FileType::from_raw_mode(fstat(file)?.st_mode))
}
