//! Keeps an upper folder in memory where the disk cannot be one, and saves it with its deletions.

use std::{
    fs::{self, File, FileTimes, Metadata},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use provefab_core::Fault;

use crate::{
    disk,
    isolation::{paths::is_literal, step::Step, whiteout},
};

/// An upper folder that lives in memory while its view is open.
pub struct Spilled {
    memory: PathBuf,
    kept: PathBuf,
    lower: Vec<PathBuf>,
}

impl Spilled {
    /// Copies `kept`, which lies over `lower`, to the new folder `memory`.
    pub fn load(kept: &Path, memory: &Path, lower: &[PathBuf]) -> io::Result<Self> {
        let spilled = Self { memory: memory.into(), kept: kept.into(), lower: lower.into() };
        fs::create_dir(memory)?;
        spilled.copy(kept, memory, Path::new(""))?;
        Ok(spilled)
    }

    pub fn write_back(&self) -> Result<(), Fault> {
        disk::entries(&self.kept)?.iter().try_for_each(|entry| disk::remove(&entry.path()))?;
        self.copy(&self.memory, &self.kept, Path::new(""))
            .step(format_args!("save what was written to {:?}", self.kept))
    }

    /// Copies what `folder` holds from the layer `source` to the layer `target`, with modes and times.
    fn copy(&self, source: &Path, target: &Path, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(source.join(folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            let (from, to, found) = (entry.path(), target.join(&path), entry.metadata()?);
            if found.is_dir() {
                fs::create_dir(&to)?;
                self.copy(source, target, &path)?;
                // The attribute that says so might not be stored either.
                if replaces_lower_folders(&from) {
                    let beneath = self.lower.iter().map(|layer| layer.join(&path));
                    beneath
                        .filter(|it| is_literal(it))
                        .try_for_each(|it| whiteout::cover(target, &to, &it))?;
                }
                restore(&to, &found)?;
            } else if found.is_file() {
                fs::copy(&from, &to)?;
                restore(&to, &found)?;
            } else if found.is_symlink() {
                symlink(from.read_link()?, &to)?;
            } else if whiteout::is(&found) && to.symlink_metadata().is_err() {
                whiteout::make(target, &to)?;
            }
        }
        Ok(())
    }
}

/// Whether `folder` was deleted and made anew.
fn replaces_lower_folders(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}

fn restore(path: &Path, like: &Metadata) -> io::Result<()> {
    File::open(path)?.set_times(FileTimes::new().set_modified(like.modified()?))?;
    fs::set_permissions(path, like.permissions())
}

/// If `layer` has stand-ins for whiteouts, a layer at `marks` to go above it, with real ones.
pub fn translated(layer: &Path, marks: PathBuf) -> io::Result<Option<PathBuf>> {
    if !whiteout::has_stand_ins(layer) {
        return Ok(None);
    }
    translate(layer, &marks, &marks)?;
    Ok(Some(marks))
}

fn translate(from: &Path, to: &Path, marks: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, mark) = (entry.file_type()?, || to.join(entry.file_name()));
        if kind.is_dir() {
            translate(&entry.path(), &mark(), marks)?;
        } else if !kind.is_file() && whiteout::is_stand_in(&entry.metadata()?) {
            fs::create_dir_all(to)?;
            whiteout::make(marks, &mark())?;
        }
    }
    if to.exists() { restore(to, &from.metadata()?) } else { Ok(()) }
}
