//! Resolves host paths, and remembers the symbolic links on the way so that a sandbox can have them too.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

/// The kernel's own limit on the links in one path.
const MOST_LINKS: usize = 40;

/// Symbolic links, from where each lies to what it says.
#[derive(Clone, Debug, Default)]
pub struct Links(pub BTreeMap<PathBuf, PathBuf>);

impl Links {
    /// The absolute `path` without links. It need not exist.
    pub fn follow(&mut self, path: &Path) -> PathBuf {
        self.follow_in(Path::new("/"), path)
    }

    /// As [`follow`](Self::follow), for a `path` in a `folder` that is known to be free of links.
    pub fn follow_in(&mut self, folder: &Path, path: &Path) -> PathBuf {
        self.walk(folder.to_owned(), path.strip_prefix(folder).unwrap_or(path), &mut { MOST_LINKS })
    }

    fn walk(&mut self, mut here: PathBuf, path: &Path, budget: &mut usize) -> PathBuf {
        for part in path.components() {
            match part {
                Component::ParentDir => drop(here.pop()),
                Component::CurDir => {}
                _ => here.push(part),
            }
            if *budget > 0
                && matches!(part, Component::Normal(_))
                && let Ok(target) = here.read_link()
            {
                *budget -= 1;
                if here.to_str().and(target.to_str()).is_some() {
                    self.0.insert(here.clone(), target.clone());
                }
                here.pop();
                here = self.walk(here, &target, budget);
            }
        }
        here
    }
}
