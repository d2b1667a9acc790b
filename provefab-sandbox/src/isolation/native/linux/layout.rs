//! Works out what a command finds at each path, from the account, the policy and the command.

use std::path::{Path, PathBuf};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Mount},
};
use sha2::{Digest, Sha256};

use super::plan::{Content, Overlay, TEMPORARY, Upper, ViewPlan, staged};
use crate::isolation::{
    Layers, Policy, Tree,
    account::{Account, Links, SYSTEM},
    paths::{self, HOME_LAYER, absolute, existing, lower_folders},
    protection,
};

/// The part of the root that is the same for each command of a view.
#[derive(Default)]
pub struct Layout {
    /// Where commands see the tree.
    pub root: PathBuf,
    pub view: ViewPlan,
    /// Of two contents at one place, the later is seen.
    places: Vec<(PathBuf, Content)>,
    /// The places of the home folder and the caches, each with its overlay.
    caches: Vec<(PathBuf, usize)>,
    hidden: Vec<PathBuf>,
    sealed: Vec<PathBuf>,
    protected_outside: Vec<PathBuf>,
    links: Links,
}

impl Layout {
    pub fn new(account: &Account, policy: &Policy) -> Result<Self, Fault> {
        paths::check(policy)?;
        let mut layout = Self { links: account.links.clone(), ..Self::default() };
        layout.root = layout.links.follow(absolute(&policy.at)?);
        layout.add_tree(policy)?;
        layout.add_system();

        let denied = policy.settings.deny_read.iter().map(|path| Links::default().follow(path));
        let denied: Vec<_> = denied.collect();
        layout.add_account(account, policy, &denied)?;
        for path in &policy.settings.allow_read {
            // Settings travel between machines, and not each has every path.
            if path.exists() {
                let path = layout.links.follow(path);
                layout.show(account, path);
            }
        }
        for path in &policy.read_only {
            let path = existing(&mut layout.links, path)?;
            layout.places.push((path.clone(), Content::Read(path)));
        }

        layout.hidden.extend(paths::hidden(account, policy, &layout.view.tree, &layout.root));
        Ok(layout)
    }

    /// Everything that `command` finds, outer places first.
    pub fn places(&self, command: &Command) -> Result<Vec<(PathBuf, Content)>, Fault> {
        let (mut links, mut own, mut own_hidden) = (self.links.clone(), Vec::new(), Vec::new());
        for mount in &command.mounts {
            match mount {
                Mount::Read(path) => {
                    let path = existing(&mut links, path)?;
                    own.push((path.clone(), Content::Read(path)));
                }
                Mount::Write(path) => {
                    let path = existing(&mut links, path)?;
                    let inside = self.view.protected.iter().map(|it| self.root.join(it));
                    protection::require_unprotected(
                        &path,
                        inside.chain(self.protected_outside.clone()),
                    )?;
                    own.push((path.clone(), Content::Write(path)));
                }
                Mount::Hide(path) => own_hidden.push(paths::to_hide(&self.root, path)?),
            }
        }
        // A command that holds a login or reaches a host must not run what another one left in a
        // cache. Where the caches are being kept, every command is the maintainers' own.
        let apart =
            !command.hosts.is_empty() || own.iter().any(|(_, it)| matches!(it, Content::Write(_)));
        let caches = self.caches.iter().map(|(at, index)| match &self.view.overlays[*index] {
            overlay @ Overlay { upper: Upper::Throwaway, .. } if apart => {
                (at.clone(), Content::Private(overlay.clone()))
            }
            _ => (at.clone(), Content::Write(staged(*index))),
        });

        // Elsewhere the host's file is out of sight already, and a command may make its own.
        let read = self.places.iter().filter(|(_, it)| matches!(it, Content::Read(_)));
        let copied = self.caches.iter().filter(|(_, it)| self.view.overlays[*it].or_else.is_some());
        let of_host = read.chain(&own).map(|(at, _)| at).chain(copied.map(|(at, _)| at));
        let of_host: Vec<_> = of_host.chain([&self.root]).collect();
        let hidden =
            self.hidden.iter().filter(|path| of_host.iter().any(|at| path.starts_with(at)));
        let hidden: Vec<_> = hidden.map(|path| (path.clone(), Content::Hidden)).collect();

        let fixed = hidden.iter().map(|(path, _)| path).chain(&own_hidden);
        let fixed = fixed.filter_map(|path| path.strip_prefix(&self.root).ok());
        let fixed = fixed.chain(self.sealed.iter().map(PathBuf::as_path));
        let tree = Content::Tree {
            from: self.view.tree.clone(),
            writable: command.writes_tree,
            sealed: self.sealed.clone(),
            pinned: protection::pinned(fixed),
        };
        let links = links.0.into_iter().filter(|(at, _)| !self.is_the_trees(at));

        let mut places: Vec<_> = (self.places.iter().cloned())
            .chain(caches)
            .chain(links.map(|(at, target)| (at, Content::Link(target))))
            .chain([(self.root.clone(), tree)])
            .chain(hidden)
            .chain(own)
            .chain(own_hidden.into_iter().map(|path| (path, Content::Hidden)))
            .collect();
        places.sort_by_cached_key(|(at, _)| at.components().count());
        Ok(places)
    }

    /// Whether the tree decides what is at `path`, and so nothing may be created there.
    fn is_the_trees(&self, path: &Path) -> bool {
        let covers =
            |(home, _): &(PathBuf, usize)| home.starts_with(&self.root) && path.starts_with(home);
        path.starts_with(&self.root) && !self.caches.first().is_some_and(covers)
    }

    fn add_tree(&mut self, policy: &Policy) -> Result<(), Fault> {
        let mut names = vec![policy.at.as_path()];
        self.view.tree = match &policy.tree {
            Tree::Folder(folder) => {
                names.push(folder);
                existing(&mut Links::default(), folder)?
            }
            Tree::Layered(layers) => staged(self.overlay(Overlay {
                lower: lower_folders(layers)?,
                upper: upper(layers, "")?,
                or_else: None,
            })),
        };
        self.view.removed = policy.removed.clone();

        names.extend([self.root.as_path(), &self.view.tree]);
        (self.view.protected, self.protected_outside) = protection::split(policy, &names)?;
        self.sealed = protection::sealed(&policy.tree, &self.view.protected);
        self.view.scratch = paths::scratch(policy)?;
        Ok(())
    }

    fn add_system(&mut self) {
        for path in SYSTEM.iter().map(Path::new).filter(|path| path.exists()) {
            let real = self.links.follow(path);
            if real == path || !SYSTEM.iter().any(|system| real.starts_with(system)) {
                self.places.push((real.clone(), Content::Read(real)));
            }
        }
        let own = [
            ("/dev", Content::Devices),
            ("/proc", Content::Processes),
            ("/sys", Content::Hardware),
        ];
        let temporary = TEMPORARY.iter().map(|&path| (path, Content::Temporary));
        self.places.extend(temporary.chain(own).map(|(at, content)| (at.into(), content)));
        self.links.0.insert("/var/run".into(), "/run".into());
    }

    fn add_account(
        &mut self,
        account: &Account,
        policy: &Policy,
        denied: &[PathBuf],
    ) -> Result<(), Fault> {
        let layers = lower_folders(&policy.caches)?;
        if account.home != self.root {
            let homes = layers.iter().map(|layer| layer.join(HOME_LAYER));
            let lower = homes.filter(|home| home.is_dir()).collect();
            let upper = upper(&policy.caches, HOME_LAYER)?;
            let home = self.overlay(Overlay { lower, upper, or_else: None });
            self.caches.push((account.home.clone(), home));
        }
        let wanted = |layout: &Self, path: &Path| {
            !layout.is_the_trees(path) && !denied.iter().any(|denied| path.starts_with(denied))
        };
        for cache in &account.caches {
            if wanted(self, cache) {
                self.add_cache(account, cache, &layers, &policy.caches)?;
            }
        }
        for toolchain in &account.toolchains {
            if wanted(self, toolchain) && toolchain.exists() {
                self.show(account, toolchain.clone());
            }
        }
        for config in &account.configs {
            let text = Content::Text(config.text(policy.network));
            if self.is_the_trees(&config.at) {
                self.hidden.push(config.at.clone());
            } else if wanted(self, &config.at) {
                self.places.push((config.at.clone(), text));
            }
        }
        Ok(())
    }

    fn add_cache(
        &mut self,
        account: &Account,
        cache: &Path,
        layers: &[PathBuf],
        policy: &Layers,
    ) -> Result<(), Fault> {
        let name = hex::encode(&Sha256::digest(cache.as_os_str().as_encoded_bytes())[..8]);
        let in_home = cache.strip_prefix(&account.home).ok();
        let on_host = cache.is_dir().then(|| cache.to_owned());
        let own_layer = layers.iter().any(|layer| layer.join(&name).is_dir());
        // A cache that nobody has yet is an ordinary folder of the sandbox's home.
        if on_host.is_none() && !own_layer && (in_home.is_some() || account.is_system(cache)) {
            return Ok(());
        }
        // So a layer that is older than the host's cache has its part there, where a command
        // could have left a link instead.
        let part = |layer: &PathBuf| {
            let older = in_home.map(|path| layer.join(HOME_LAYER).join(path));
            let mut parts = [layer.join(&name)].into_iter().chain(older);
            parts.find(|part| part.is_dir() && paths::is_literal(part))
        };
        let lower = layers.iter().filter_map(part).chain(on_host.clone()).collect();
        let index = self.overlay(Overlay { lower, upper: upper(policy, &name)?, or_else: on_host });
        self.caches.push((cache.to_owned(), index));
        Ok(())
    }

    /// Shows a host path read-only. Landlock cannot take back below a writable folder what it
    /// grants there, so such a folder is shown through an overlay, which cuts off sockets and pipes.
    fn show(&mut self, account: &Account, path: PathBuf) {
        let below_writable =
            path.starts_with(&account.home) || TEMPORARY.iter().any(|up| path.starts_with(up));
        let from = if below_writable && path.is_dir() {
            let (lower, or_else) = (vec![path.clone()], Some(path.clone()));
            staged(self.overlay(Overlay { lower, upper: Upper::ReadOnly, or_else }))
        } else {
            path.clone()
        };
        self.places.push((path, Content::Read(from)));
    }

    fn overlay(&mut self, overlay: Overlay) -> usize {
        self.view.overlays.push(overlay);
        self.view.overlays.len() - 1
    }
}

fn upper(layers: &Layers, part: &str) -> Result<Upper, Fault> {
    let Some(folder) = &layers.upper else { return Ok(Upper::Throwaway) };
    Ok(Upper::Kept(Links::default().follow(&absolute(folder)?.join(part))))
}
