//! Mounts an overlay, with its upper folder in memory where the disk cannot be one.

use std::{
    ffi::CString,
    fs::{self, File, FileTimes},
    io,
    os::{fd::AsRawFd, unix::fs::symlink},
    path::{Path, PathBuf},
};

use provefab_core::Fault;
use rustix::mount::MountFlags;

use super::mounts;
use crate::isolation::native::linux::{
    plan::{Overlay, Upper},
    step::Step,
};

/// Mounts `overlay` at the new folder `at`, which is in memory. What it must store goes in the new
/// folder `disk`, if there is one that will do, and else beside `at`.
pub fn mount(overlay: &Overlay, at: &Path, disk: Option<&Path>) -> Result<Option<Spilled>, Fault> {
    let doing = format_args!("mount an overlay of {:?}", overlay.lower);
    fs::create_dir(at).step(doing)?;
    match (layered(overlay, at, disk), &overlay.or_else) {
        // A folder with a mount inside it cannot be a layer.
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::InvalidInput => {
            let plain = mounts::open(folder).and_then(|it| mounts::copy(it, mounts::READ_ONLY));
            plain.and_then(|plain| mounts::attach(plain, mounts::open(at)?)).step(doing)?;
            Ok(None)
        }
        (Err(error), _) if error.raw_os_error() == Some(libc::ELOOP) => {
            Err(Fault::Permanent(format!(
                "the sandbox could not {doing}: one of its folders lies in another, or is named twice"
            )))
        }
        (Err(error), _) if error.raw_os_error() == Some(libc::EPERM) => {
            Err(error).privileged_step(doing)
        }
        (mounted, _) => mounted.step(doing),
    }
}

fn layered(overlay: &Overlay, at: &Path, disk: Option<&Path>) -> io::Result<Option<Spilled>> {
    let mut lower = overlay.lower.clone();
    // The kernel wants two layers at least, and the folder to be covered is an empty one.
    if lower.is_empty() || matches!(overlay.upper, Upper::ReadOnly) {
        lower.push(at.to_owned());
    }
    let kept = match &overlay.upper {
        Upper::ReadOnly => return stack(&lower, None, at).map(|()| None),
        Upper::Throwaway => None,
        Upper::Kept(folder) => Some(folder.as_path()),
    };
    if let Some(disk) = disk {
        let upper = kept.map_or_else(|| disk.join("upper"), PathBuf::from);
        match stack(&lower, Some((&upper, &disk.join("work"))), at) {
            // The disk is an overlay itself, as in a container, or is not the upper folder's.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
            mounted => return mounted.map(|()| None),
        }
    }
    let upper = at.with_extension("upper");
    if let Some(kept) = kept {
        fs::create_dir(&upper)?;
        copy_into(kept, &upper)?;
    }
    stack(&lower, Some((&upper, &at.with_extension("work"))), at)?;
    Ok(kept.map(|kept| Spilled { memory: upper, kept: kept.to_owned() }))
}

fn stack(lower: &[PathBuf], writable: Option<(&Path, &Path)>, at: &Path) -> io::Result<()> {
    // Folders are named by descriptor, because the options give commas and colons a meaning.
    let mut held = Vec::new();
    let mut name = |path: &Path| {
        let folder = mounts::open(path)?;
        let name = format!("/proc/self/fd/{}", folder.as_raw_fd());
        held.push(folder);
        io::Result::Ok(name)
    };
    let lower = lower.iter().map(|folder| name(folder)).collect::<io::Result<Vec<_>>>()?;
    let mut options = format!("userxattr,lowerdir={}", lower.join(":"));
    if let Some((upper, work)) = writable {
        fs::create_dir_all(upper)?;
        fs::create_dir_all(work)?;
        // Without `volatile`, each unmount would flush the whole disk.
        options += &format!(
            ",upperdir={},workdir={},volatile",
            name(upper)?,
            name(&work.canonicalize()?)?
        );
    }
    // The kernel would cut longer options short, and leave layers out.
    if options.len() >= 4096 {
        return Err(io::Error::other("it has too many layers"));
    }
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(rustix::mount::mount("overlay", at, "overlay", flags, &*CString::new(options)?)?)
}

/// An upper folder that lives in memory while its view is open.
pub struct Spilled {
    memory: PathBuf,
    kept: PathBuf,
}

impl Spilled {
    pub fn write_back(&self) -> Result<(), Fault> {
        let replace = || {
            for entry in fs::read_dir(&self.kept)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    fs::remove_dir_all(entry.path())?;
                } else {
                    fs::remove_file(entry.path())?;
                }
            }
            copy_into(&self.memory, &self.kept)
        };
        replace().step(format_args!("save what was written to {:?}", self.kept))
    }
}

/// Copies the contents of `from` into the empty folder `to`, with their modes and times.
fn copy_into(from: &Path, to: &Path) -> io::Result<()> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (from, to, metadata) = (entry.path(), to.join(entry.file_name()), entry.metadata()?);
        if metadata.is_dir() {
            fs::create_dir(&to)?;
            copy_into(&from, &to)?;
            fs::set_permissions(&to, metadata.permissions())?;
        } else if metadata.is_file() {
            fs::copy(&from, &to)?;
        } else {
            if metadata.is_symlink() {
                symlink(from.read_link()?, &to)?;
            } else if metadata.file_type().is_char_device() && metadata.rdev() == 0 {
                // An overlay refuses to store a whiteout, and the deleted path then comes back.
                let kind = rustix::fs::FileType::CharacterDevice;
                let _ =
                    rustix::fs::mknodat(rustix::fs::CWD, &to, kind, rustix::fs::Mode::empty(), 0);
            }
            continue;
        }
        File::open(&to)?.set_times(FileTimes::new().set_modified(metadata.modified()?))?;
    }
    Ok(())
}
