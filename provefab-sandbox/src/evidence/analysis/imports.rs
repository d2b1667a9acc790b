//! What each file of a repository imports, kept between runs so that only changed files are parsed.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use git2::{Oid, Tree, TreeWalkMode, TreeWalkResult};

use crate::{
    disk,
    evidence::language::{ChangedFile, Code, language_of},
    git::Objects,
    tree::{FILE, PROGRAM},
};

/// A larger file is taken to be generated, and to import nothing.
const LARGEST_FILE: usize = 1024 * 1024;

/// A file in a language built in.
pub(super) struct Module {
    pub(super) path: String,
    pub(super) has_tests: bool,
    /// Its imports, each after a tab, with `/` between the parts of one.
    pub(super) imports: String,
}

impl Module {
    fn of(path: String, code: Option<&Code>) -> Self {
        let imports =
            code.map(Code::imports).unwrap_or_default().into_iter().map(|parts| parts.join("/"));
        Self {
            path,
            has_tests: code.is_some_and(|code| !code.tests().is_empty()),
            imports: imports
                .filter(|it| !it.contains(['\t', '\n']))
                .map(|it| format!("\t{it}"))
                .collect(),
        }
    }
}

fn hash_of(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), value).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The file in `folder` for the checkout at `root`.
pub(super) fn cache_file(folder: &Path, root: &Path) -> PathBuf {
    folder.join(hash_of(root))
}

/// The modules of `base` with `changed` in place. A deleted one stays, since others may still import it.
pub(super) fn modules(
    objects: &Objects,
    base: &Tree,
    changed: &[ChangedFile],
    cache: &Path,
) -> Vec<Module> {
    // A line is a hash of path and blob, `+` for a file with tests or else `-`, and the imports.
    let stored = std::fs::read_to_string(cache).unwrap_or_default();
    let known: HashMap<_, _> =
        stored.lines().filter_map(|line| line.split_at_checked(16)).collect();
    let replaced: HashSet<_> = changed.iter().map(|file| file.path.as_str()).collect();
    let (mut modules, mut to_store, mut is_stale) = (Vec::new(), String::new(), false);
    for (path, blob) in
        listed(base).into_iter().filter(|(path, _)| !replaced.contains(path.as_str()))
    {
        let key = hash_of((&path, blob));
        let module = match known.get(key.as_str()).and_then(|rest| rest.split_at_checked(1)) {
            Some((mark, imports)) => {
                Module { path, has_tests: mark == "+", imports: imports.into() }
            }
            // A partial clone lacks the files outside its checkout.
            None => match objects.blob(blob) {
                Ok(blob) => {
                    let text = Some(blob.content()).filter(|bytes| bytes.len() <= LARGEST_FILE);
                    let code =
                        text.and_then(|text| Code::parse(&path, String::from_utf8_lossy(text)));
                    is_stale = true;
                    Module::of(path, code.as_ref())
                }
                Err(_) => continue,
            },
        };
        let _ = writeln!(
            to_store,
            "{key}{}{}",
            if module.has_tests { '+' } else { '-' },
            module.imports
        );
        modules.push(module);
    }
    if is_stale && let Err(fault) = disk::replace(cache, to_store.as_bytes()) {
        tracing::debug!(%fault, "the imports will be read again next time");
    }
    let changed = changed.iter().filter(|file| language_of(&file.path).is_some());
    modules.extend(changed.map(|file| Module::of(file.path.clone(), file.new.as_ref())));
    modules
}

fn listed(tree: &Tree) -> Vec<(String, Oid)> {
    let mut files = Vec::new();
    let _ = tree.walk(TreeWalkMode::PreOrder, |folder, entry| match entry.name() {
        Err(_) | Ok("node_modules" | "vendor") => TreeWalkResult::Skip,
        Ok(name) => {
            if matches!(entry.filemode(), FILE | PROGRAM) && language_of(name).is_some() {
                files.push(([folder, name].concat(), entry.id()));
            }
            TreeWalkResult::Ok
        }
    });
    files
}
