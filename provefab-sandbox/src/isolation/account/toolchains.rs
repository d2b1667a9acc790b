//! Finds the toolchains on `PATH` and the package caches, and nothing else of the folders around them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use super::{Account, Links, environment::CERTIFICATES};

/// The host folders that every sandbox shows, read-only.
pub const SYSTEM: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/opt",
    "/sbin",
    "/snap",
    "/usr",
    "/var/cache/fontconfig",
];

/// Folders that tools write as they work: the variable that moves each, and its usual place.
pub(super) const CACHES: &[(Option<&str>, &str)] = &[
    (Some("CARGO_HOME"), ".cargo"),
    (Some("RUSTUP_HOME"), ".rustup"),
    (Some("PIP_CACHE_DIR"), "$cache/pip"),
    (Some("UV_CACHE_DIR"), "$cache/uv"),
    (Some("UV_PYTHON_INSTALL_DIR"), "$data/uv/python"),
    (Some("POETRY_CACHE_DIR"), "$cache/pypoetry"),
    (None, ".npm/_cacache"),
    (Some("YARN_CACHE_FOLDER"), "$cache/yarn"),
    (None, ".yarn/berry"),
    (Some("PNPM_HOME"), "$data/pnpm"),
    (Some("COREPACK_HOME"), "$cache/node/corepack"),
    (None, "$cache/node-gyp"),
    (Some("VOLTA_HOME"), ".volta"),
    (Some("MISE_DATA_DIR"), "$data/mise"),
    (Some("GOCACHE"), "$cache/go-build"),
    (Some("GOMODCACHE"), "go/pkg/mod"),
];

/// Folders from which a version manager picks a program, likewise.
pub(super) const INSTALLS: &[(Option<&str>, &str)] = &[
    (Some("PYENV_ROOT"), ".pyenv"),
    (Some("NVM_DIR"), ".nvm"),
    (Some("FNM_DIR"), "$data/fnm"),
    (Some("ASDF_DATA_DIR"), ".asdf"),
    (Some("PLAYWRIGHT_BROWSERS_PATH"), "$cache/ms-playwright"),
];

/// Variables that name an installation which has no usual place.
pub(super) const ROOTS: &[&str] = &["ASDF_DIR", "CONDA_PREFIX", "GOROOT", "JAVA_HOME"];

/// What marks a folder as one installation and nothing else: a virtual environment, conda, Go, a
/// JDK or a version manager.
const WHOLE: &[&str] = &["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules", "shims"];

/// What programs need of any other prefix, which may be a project or `~/.local`.
const PARTS: &[&str] = &["lib", "lib64", "libexec", "include"];

/// Homebrew's further parts. Its `var` holds the user's databases.
const HOMEBREW: &[&str] = &["Cellar", "Homebrew", "etc", "opt", "share"];

/// Whether `path` is a folder in which everybody keeps things, or lies above one.
pub(super) fn is_shared(path: &Path) -> bool {
    ["/tmp", "/var/tmp", "/run/user", "/home", "/usr/local", "/dev/shm", "/proc", "/sys"]
        .iter()
        .any(|shared| Path::new(shared).starts_with(path))
}

impl Account {
    pub(super) fn find_toolchains(&mut self) {
        let mut caches: Vec<_> = CACHES.iter().map(|place| self.place(place)).collect();
        let go = self.host.env.get("GOPATH").and_then(|paths| std::env::split_paths(paths).next());
        caches.extend(go.filter(|path| path.is_absolute()).map(|path| path.join("pkg/mod")));
        let mounts = mount_points();
        caches.iter().for_each(|cache| self.add_cache(cache, &mounts));

        let mut named: Vec<_> = INSTALLS.iter().map(|place| self.place(place)).collect();
        named.extend(ROOTS.iter().chain(CERTIFICATES).filter_map(|name| self.path_in(name)));
        named.extend(self.local_mirrors());
        named.iter().for_each(|path| self.show(path));

        let path = self.search_path().to_owned();
        let entries: BTreeSet<_> = std::env::split_paths(&path).collect();
        entries.iter().filter(|entry| entry.is_absolute()).for_each(|entry| self.show_entry(entry));

        self.toolchains.sort();
        self.toolchains.dedup_by(|inner, outer| inner.starts_with(outer));
        self.prefixes.sort();
        self.prefixes.dedup();
        // A link in a folder that is shown comes with it.
        let mut links = std::mem::take(&mut self.links);
        links.0.retain(|at, _| !at.parent().is_some_and(|folder| self.is_shown(folder)));
        self.links = links;
    }

    /// The host's downloads that tools can use read-only, each with its usual place in a home folder.
    pub fn downloads(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        let places = [
            (".cargo/registry", self.expand("$cargo/registry")),
            (".cargo/git", self.expand("$cargo/git")),
            ("go/pkg/mod", self.place(&(Some("GOMODCACHE"), "go/pkg/mod"))),
            (".cache/node/corepack", self.place(&(Some("COREPACK_HOME"), "$cache/node/corepack"))),
        ];
        places.into_iter().filter_map(|(usual, folder)| Some((usual, folder.canonicalize().ok()?)))
    }

    /// Whether every sandbox shows `path` anyway.
    pub fn is_system(&self, path: &Path) -> bool {
        !path.starts_with(&self.home) && SYSTEM.iter().any(|system| path.starts_with(system))
    }

    fn is_shown(&self, path: &Path) -> bool {
        self.is_system(path)
            || self.toolchains.iter().chain(&self.caches).any(|up| path.starts_with(up))
    }

    pub(super) fn place(&self, (variable, usual): &(Option<&str>, &str)) -> PathBuf {
        variable.and_then(|name| self.path_in(name)).unwrap_or_else(|| self.expand(usual))
    }

    fn may_show(&self, path: &Path) -> bool {
        let too_wide = self.home.starts_with(path) || path == self.home.join(".local");
        let hidden = self.hidden.iter().any(|hidden| path.starts_with(hidden));
        !too_wide && !hidden && !is_shared(path) && path.to_str().is_some()
    }

    fn add_cache(&mut self, cache: &Path, mounts: &[PathBuf]) {
        let cache = self.links.follow_in(&self.home, cache);
        if !self.may_show(&cache) || self.caches.contains(&cache) {
            return;
        }
        if !mounts.iter().any(|mount| mount.starts_with(&cache) && *mount != cache) {
            return self.caches.push(cache);
        }
        // A folder with a mount in it, such as a container's volume, is layered part by part.
        for part in fs::read_dir(&cache).into_iter().flatten().flatten() {
            if part.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.add_cache(&part.path(), mounts);
            } else if part.file_name() == "settings.toml" {
                self.show(&part.path());
            }
        }
        self.prefixes.push(cache);
    }

    fn show(&mut self, path: &Path) {
        if path.exists() {
            let path = self.links.follow_in(&self.home, path);
            self.show_resolved(path);
        }
    }

    fn show_resolved(&mut self, path: PathBuf) {
        if self.may_show(&path) && !self.is_shown(&path) {
            self.prefixes.extend(path.is_dir().then(|| path.clone()));
            self.toolchains.push(path);
        }
    }

    /// Shows a folder of `PATH`, and the installations that its links lead to.
    fn show_entry(&mut self, entry: &Path) {
        let Ok(programs) = fs::read_dir(entry) else { return };
        let folder = self.links.follow(entry);
        // The distribution's own folders are large, and lead nowhere else.
        if ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|own| folder == Path::new(own)) {
            return;
        }
        self.show(&folder);
        self.show_installation(&folder);

        let prefix = folder.parent().unwrap_or(&folder).to_owned();
        let mut seen = BTreeSet::from([folder.clone()]);
        let links =
            programs.flatten().filter(|item| item.file_type().is_ok_and(|t| t.is_symlink()));
        for link in links {
            let mut way = Links::default();
            let program = way.follow_in(&folder, link.file_name().as_ref());
            if !program.is_file() {
                continue;
            }
            self.links.0.append(&mut way.0);
            // Homebrew has thousands of links, all into its own prefix.
            if program.starts_with(prefix.join("Cellar")) {
                continue;
            }
            self.show_resolved(program.clone());
            if let Some(folder) = program.parent().filter(|&folder| seen.insert(folder.into())) {
                self.show_installation(folder);
            }
        }
    }

    /// Shows what the programs in `folder` load when they run.
    fn show_installation(&mut self, folder: &Path) {
        if let Some(modules) = folder.ancestors().filter(|up| up.ends_with("node_modules")).last() {
            return self.show(modules);
        }
        let holds_programs =
            ["bin", "sbin", "shims", "condabin"].iter().any(|n| folder.ends_with(n));
        let Some(prefix) = folder.parent().filter(|_| holds_programs) else { return };
        if prefix == self.home || is_shared(prefix) && !self.is_system(prefix) {
            return;
        }
        self.prefixes.push(prefix.to_owned());
        self.show(folder);
        if WHOLE.iter().any(|mark| prefix.join(mark).exists()) {
            self.show(prefix);
        }
        let homebrew = HOMEBREW.iter().filter(|_| prefix.join("Cellar").is_dir());
        PARTS.iter().chain(homebrew).for_each(|part| self.show(&prefix.join(part)));

        if let Some(base) = base_interpreter(prefix).filter(|base| base.exists()) {
            let base = self.links.follow(&base);
            if !base.parent().is_some_and(|prefix| self.prefixes.iter().any(|seen| seen == prefix))
            {
                self.show_installation(&base);
            }
        }
    }
}

fn mount_points() -> Vec<PathBuf> {
    let table = fs::read_to_string("/proc/self/mounts").unwrap_or_default();
    let points = table.lines().filter_map(|line| line.split(' ').nth(1));
    points.map(|point| point.replace("\\040", " ").into()).collect()
}

/// The folder of the Python that the virtual environment at `prefix` was made from.
fn base_interpreter(prefix: &Path) -> Option<PathBuf> {
    let config = fs::read_to_string(prefix.join("pyvenv.cfg")).ok()?;
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == "home").map(|(_, folder)| folder.trim().into())
}
