//! Mounts an overlay, with its upper folder in memory where the disk cannot be one.

use std::{
    ffi::CString,
    fs, io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use provefab_core::Fault;
use rustix::mount::MountFlags;

use super::{
    mounts,
    spill::{self, Spilled},
};
use crate::isolation::{
    native::linux::{
        obstacle::PrivilegedStep,
        plan::{Overlay, Upper},
    },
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
    // The folder is all of that already.
    if overlay.lower.is_empty() && matches!(overlay.upper, Upper::Throwaway) && disk.is_none() {
        return Ok(None);
    }
    let mut lower = Vec::new();
    for (index, layer) in overlay.lower.iter().enumerate() {
        lower.extend(spill::translated(layer, at.with_extension(format!("marks-{index}")))?);
        lower.push(layer.clone());
    }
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
    let spilled = kept.map(|kept| Spilled::load(kept, &upper, &overlay.lower)).transpose()?;
    stack(&lower, Some((&upper, &at.with_extension("work"))), at)?;
    Ok(spilled)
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
