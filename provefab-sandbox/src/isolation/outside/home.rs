//! A sandbox's home folder without overlays: a copy of its layers, with the user's mirrors in it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use provefab_core::Fault;

use super::copy;
use crate::{
    disk::{self, At},
    isolation::{
        Layers, Network,
        account::Account,
        paths::{self, HOME_LAYER},
    },
};

/// Makes the home `folder` from `caches`, unless an earlier view has, and configures it.
///
/// With `borrow`, a view without layers finds the host's own downloads in it, read-only.
pub fn make(
    account: &Account,
    caches: &Layers,
    network: Network,
    borrow: bool,
    folder: &Path,
) -> Result<(), Fault> {
    let layers = paths::lower_folders(caches)?;
    if !folder.exists() {
        fs::create_dir_all(folder).at(folder)?;
        let homes = layers.iter().rev().map(|layer| layer.join(HOME_LAYER));
        homes.filter(|home| home.is_dir()).try_for_each(|home| copy::lay(&home, folder))?;
    }
    if borrow && *caches == Layers::default() {
        for (usual, on_host) in account.downloads() {
            symlink(on_host, vacate(folder, Path::new(usual))?).at(folder)?;
        }
    }
    configure(account, network, folder)
}

/// Writes the package managers' configuration. No command may be running.
pub fn configure(account: &Account, network: Network, folder: &Path) -> Result<(), Fault> {
    // Of two files for one place, the user's own comes first, and so is written last.
    account.configs.iter().rev().try_for_each(|config| {
        let path = vacate(folder, &config.usual)?;
        fs::write(&path, config.text(network)).at(&path)
    })
}

/// Makes room for `path` in `home`, where a command may have left links that lead out of it.
fn vacate(home: &Path, path: &Path) -> Result<PathBuf, Fault> {
    let mut here = home.to_owned();
    for name in path.parent().into_iter().flatten() {
        here.push(name);
        if !here.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            disk::remove(&here)?;
            fs::create_dir(&here).at(&here)?;
        }
    }
    let path = home.join(path);
    disk::remove(&path).map(|()| path)
}
