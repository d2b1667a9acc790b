//! What every view of one change lies on: the new tree, its dependencies and what has been built.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{OpenOptionsExt, symlink},
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use provefab_core::Fault;

use super::{change::Change, sides::Overlay};
use crate::{
    disk::{self, At},
    isolation::{Layers, Policy, Runtime, Tree, View},
    tree::{LINK, PROGRAM, Pool, Slot},
};

/// A folder for the working files of one measurement, which go when it is dropped. What a killed
/// process left goes when the folder is next taken.
pub(crate) struct Room(Slot);

impl Room {
    pub(crate) fn take(parent: &Path) -> Result<Self, Fault> {
        let room = Self(Pool(std::path::absolute(parent.join("rooms")).at(parent)?).take()?);
        disk::remove(&room.path())?;
        fs::create_dir_all(room.path()).at(parent)?;
        Ok(room)
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.0.extra()
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        let _ = disk::remove(&self.path());
    }
}

#[derive(Clone)]
pub(crate) struct Ground {
    pub(crate) runtime: Arc<dyn Runtime>,
    /// The policy of a throwaway view of the new tree.
    pub(crate) policy: Policy,
    /// Where the ground has no build of the base, the records by which Cargo would take whatever it
    /// has of first-party code for one.
    pub(crate) unbuilt: Option<Vec<PathBuf>>,
    /// The date of the base's files in the build that the engine made of them.
    pub(crate) built: Option<SystemTime>,
}

impl Ground {
    /// The same ground under the folders that a view has written.
    pub(super) fn under(mut self, files: PathBuf, caches: PathBuf) -> Self {
        if let Tree::Layered(layers) = &mut self.policy.tree {
            layers.lower.insert(0, files);
        }
        self.policy.caches.lower.insert(0, caches);
        self
    }

    /// Opens a view of `overlay`, which is written into the new `folder`. With `kept`, what the
    /// view writes to the tree and to the caches stays in those two folders.
    pub(super) async fn open(
        &self,
        change: &Change,
        overlay: &Overlay,
        folder: &Path,
        kept: Option<(PathBuf, PathBuf)>,
    ) -> Result<Arc<dyn View>, Fault> {
        let mut policy = self.policy.clone();
        self.write(change, overlay, folder)?;
        policy.removed.extend(absent(change, overlay));
        policy.removed.extend(self.unbuilt.iter().flatten().cloned());
        let (upper, caches) = kept.unzip();
        let beneath = match policy.tree {
            Tree::Layered(layers) => layers.lower,
            Tree::Folder(folder) => vec![folder],
        };
        policy.tree =
            Tree::Layered(Layers { lower: [vec![folder.into()], beneath].concat(), upper });
        policy.caches.upper = caches;
        self.runtime.open(policy).await
    }

    fn write(&self, change: &Change, overlay: &Overlay, folder: &Path) -> Result<(), Fault> {
        fs::create_dir_all(folder).at(folder)?;
        for (path, content) in &overlay.0 {
            // In a mix of two trees, one side's file or link may stand where the other has a folder.
            let mut above = Path::new(path).ancestors().skip(1).filter_map(Path::to_str);
            let is_blocked = above.any(|it| overlay.0.get(it).is_some_and(Option::is_some));
            let Some(file) = content.as_ref().filter(|_| !is_blocked) else { continue };
            let place = folder.join(path);
            disk::create_parent(&place)?;
            if file.mode == LINK {
                symlink(OsStr::from_bytes(&file.bytes), &place).at(&place)?;
                continue;
            }
            let mode = if file.mode == PROGRAM { 0o755 } else { 0o644 };
            let mut written =
                File::options().write(true).create_new(true).mode(mode).open(&place).at(&place)?;
            written.write_all(&file.bytes).at(&place)?;
            let is_old = change.edits.get(path).is_some_and(|edit| edit.old == *content);
            written
                .set_modified(self.built.filter(|_| is_old).unwrap_or_else(SystemTime::now))
                .at(&place)?;
        }
        Ok(())
    }
}

/// The files that `overlay` lacks, or the folders of which it lacks every file.
fn absent(change: &Change, overlay: &Overlay) -> BTreeSet<PathBuf> {
    let has = |path: &String| overlay.0.get(path).is_none_or(Option::is_some);
    let is_used = |folder: &str| {
        let prefix = format!("{folder}/");
        let within = |path: &&String| path.starts_with(&prefix);
        let old = change.base.paths().range(prefix.clone()..).take_while(within);
        let new = overlay.0.range(prefix.clone()..).map(|(path, _)| path).take_while(within);
        old.chain(new).any(has) || overlay.0.get(folder).is_some_and(Option::is_some)
    };
    let missing = overlay.0.keys().filter(|path| !has(path));
    let outermost = missing.filter_map(|path| {
        let places = Path::new(path).ancestors().filter_map(Path::to_str);
        places.take_while(|place| !place.is_empty() && !is_used(place)).last()
    });
    outermost.map(PathBuf::from).collect()
}
