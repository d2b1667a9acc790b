//! The change under measure: its edits, parsed, and the trees on both sides of it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use git2::{TreeWalkMode, TreeWalkResult};
use provefab_core::{Fault, ports::workspace::Snapshot};

use super::language::{ChangedFile, ChangedLine, Code, Role, Roles};
use crate::git::{Content, Edit, Objects, damaged};

/// The base commit's files.
pub(crate) struct BaseTree {
    objects: Mutex<Objects>,
    commit: String,
    paths: OnceLock<BTreeSet<String>>,
}

impl BaseTree {
    pub(crate) fn open(git_folder: &Path, snapshot: &Snapshot) -> Result<Self, Fault> {
        let (objects, commit) = (Objects::open(git_folder)?.into(), snapshot.base.to_string());
        Ok(Self { objects, commit, paths: OnceLock::new() })
    }

    fn with<T>(
        &self,
        work: impl FnOnce(&Objects, &git2::Tree) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        work(&objects, &objects.root(&self.commit)?)
    }

    pub(crate) fn text(&self, path: &str) -> Option<String> {
        self.with(|objects, root| objects.text(root, path)).ok()?
    }

    pub(super) fn content(&self, path: &str) -> Option<Content> {
        self.with(|objects, root| objects.content(root, path)).ok()?
    }

    pub(super) fn paths(&self) -> &BTreeSet<String> {
        self.paths.get_or_init(|| {
            let mut paths = BTreeSet::new();
            let _ = self.with(|_, root| {
                let walk = root.walk(TreeWalkMode::PreOrder, |folder, entry| {
                    if entry.kind() != Some(git2::ObjectType::Tree) {
                        paths.insert(format!(
                            "{folder}{}",
                            String::from_utf8_lossy(entry.name_bytes())
                        ));
                    }
                    TreeWalkResult::Ok
                });
                walk.map_err(damaged)
            });
            paths
        })
    }

    /// The paths in which the stored tree of `snapshot` differs from it.
    pub(crate) fn edits(&self, snapshot: &Snapshot) -> Result<BTreeMap<String, Edit>, Fault> {
        self.with(|objects, base| {
            let (tree, mut edits) = (objects.tree(&snapshot.tree)?, BTreeMap::new());
            for delta in objects.differences(snapshot)?.deltas() {
                let path =
                    String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default());
                let (old, new) = (objects.content(base, &path)?, objects.content(&tree, &path)?);
                edits.insert(path.into_owned(), Edit { old, new });
            }
            Ok(edits)
        })
    }
}

pub(crate) struct Change {
    pub(super) snapshot: Snapshot,
    pub(super) base: BaseTree,
    pub(super) edits: BTreeMap<String, Edit>,
    /// The edits, in the same order.
    pub(super) files: Vec<ChangedFile>,
    pub(super) roles: Roles,
    /// The lines of source that changed, by the place of their file in `files`.
    pub(super) lines: BTreeMap<usize, Vec<ChangedLine>>,
    parsed: Mutex<HashMap<String, Option<Arc<Code>>>>,
}

impl Change {
    pub(crate) fn new(
        snapshot: Snapshot,
        base: BaseTree,
        edits: BTreeMap<String, Edit>,
        test_paths: &[String],
    ) -> Result<Self, Fault> {
        let mut roles = Roles::new(test_paths)
            .map_err(|error| Fault::Permanent(format!("cannot use test_paths: {error}")))?;
        for (path, edit) in &edits {
            roles.learn(path, &|other| match edits.get(other) {
                Some(other) => text_of(if edit.new.is_some() { &other.new } else { &other.old }),
                None => base.text(other),
            });
        }
        let files = edits.iter().map(|(path, Edit { old, new })| {
            ChangedFile::new(path, roles.of(path), text_of(old), text_of(new))
        });
        let files: Vec<_> = files.collect();
        let sources = files.iter().enumerate().filter(|(_, file)| file.role == Role::Source);
        let lines = sources.filter_map(|(index, file)| {
            Some((index, file.new.as_ref()?.changed_lines(file.old.as_ref())))
        });
        let lines = lines.filter(|(_, lines)| !lines.is_empty()).collect();
        Ok(Self { snapshot, base, edits, files, roles, lines, parsed: Mutex::default() })
    }

    /// The text of a file of the new tree.
    pub(super) fn text(&self, path: &str) -> Option<String> {
        self.edits.get(path).map_or_else(|| self.base.text(path), |edit| text_of(&edit.new))
    }

    /// A file of the new tree, parsed.
    pub(super) fn code(&self, path: &str) -> Option<Arc<Code>> {
        let mut parsed = self.parsed.lock().unwrap_or_else(PoisonError::into_inner);
        let parse = || Code::parse(path, self.text(path)?).map(Arc::new);
        parsed.entry(path.into()).or_insert_with(parse).clone()
    }

    /// The paths of the new tree.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let kept = self.base.paths().iter().filter(|path| !self.edits.contains_key(*path));
        let edited = self.edits.iter().filter(|(_, edit)| edit.new.is_some()).map(|(path, _)| path);
        kept.chain(edited).map(String::as_str)
    }

    /// The paths of the new tree in which tests stand, or could.
    pub(crate) fn places_for_tests(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| path.ends_with(".rs") || self.roles.of(path) == Role::Test)
    }

    /// Each changed file of source, on the new side, with its changed lines.
    pub(super) fn changed_code(
        &self,
    ) -> impl Iterator<Item = (&ChangedFile, &Code, &[ChangedLine])> {
        self.lines.iter().filter_map(|(index, lines)| {
            Some((&self.files[*index], self.files[*index].new.as_ref()?, &lines[..]))
        })
    }
}

/// The text of a file, unless it is a link or would not survive being read as text.
pub(super) fn text_of(content: &Option<Content>) -> Option<String> {
    let file = content.as_ref().filter(|file| file.mode != crate::tree::LINK)?;
    String::from_utf8(file.bytes.clone()).ok()
}
