//! The marks by which a layer hides paths of the layers beneath it.
//!
//! The kernel's mark is a character device numbered 0. An overlay cannot store one, nor can macOS,
//! so there a named pipe without permissions stands for it. Git passes over both.

use std::{
    ffi::CString,
    fs::{self, Metadata},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, MetadataExt},
    },
    path::Path,
};

/// A stand-in of this name, at the top of a layer, says that the layer has others.
const NOTICE: &str = ".provefab-whiteouts";

pub fn is(found: &Metadata) -> bool {
    is_stand_in(found) || found.file_type().is_char_device() && found.rdev() == 0
}

pub fn is_stand_in(found: &Metadata) -> bool {
    found.file_type().is_fifo() && found.mode() & 0o777 == 0
}

/// Whether an overlay needs the stand-ins of `layer` translated.
#[cfg(target_os = "linux")]
pub fn has_stand_ins(layer: &Path) -> bool {
    layer.join(NOTICE).symlink_metadata().is_ok()
}

/// Marks `path`, which lies in `layer` and does not exist, as deleted.
pub fn make(layer: &Path, path: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, FileType, Mode, mknodat};
        if mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0).is_ok() {
            return Ok(());
        }
    }
    pipe(path)?;
    match pipe(&layer.join(NOTICE)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

/// Marks, in the `folder` of `layer`, all that the folder `beneath` has and it lacks, at any depth.
pub fn cover(layer: &Path, folder: &Path, beneath: &Path) -> io::Result<()> {
    if !beneath.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    for entry in fs::read_dir(beneath)? {
        let entry = entry?;
        let own = folder.join(entry.file_name());
        match own.symlink_metadata() {
            Ok(found) if found.is_dir() => cover(layer, &own, &entry.path())?,
            Ok(_) => {}
            Err(_) => make(layer, &own)?,
        }
    }
    Ok(())
}

#[allow(unsafe_code)]
fn pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the call only reads `path`, which ends in a zero byte.
    if unsafe { libc::mkfifo(path.as_ptr(), 0) } < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
