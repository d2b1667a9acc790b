//! The host's folders beneath a view, and what each of its commands reaches of them.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Mount},
};

use super::{
    Engine,
    copy::{self, Unsaved},
    home,
};
use crate::isolation::{
    Network, Policy, Tree,
    account::{Account, Links},
    paths::{self, HOME_LAYER, existing, is_literal},
    protection,
    scratch::Scratch,
    step::Step,
};

/// What one command reaches, besides the system and its toolchains.
#[derive(Clone)]
pub struct Reach {
    /// The host's folder with the tree.
    pub tree: PathBuf,
    /// Where the command sees it.
    pub root: PathBuf,
    pub writes_tree: bool,
    /// The paths in the tree that are read-only, relative to it.
    pub sealed: Vec<PathBuf>,
    /// The host's folder that is its home.
    pub home: PathBuf,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The paths that look empty, as the command sees them. The root may be one.
    pub hidden: Vec<PathBuf>,
    /// The symbolic links by which those paths were named.
    pub links: Links,
}

impl Reach {
    /// Where the host has what the command sees at `path`.
    pub fn on_host(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.root) {
            Ok(inner) => self.tree.join(inner).components().collect(),
            Err(_) => path.to_owned(),
        }
    }

    pub fn hides_tree(&self) -> bool {
        self.hidden.contains(&self.root)
    }
}

pub struct Ground {
    pub policy: Policy,
    /// What every command reaches.
    pub shared: Reach,
    /// The protected paths, as the host has them.
    protected: Vec<PathBuf>,
    borrows: bool,
    scratch: PathBuf,
    /// What closing saves and removes.
    held: Mutex<Option<(Scratch, Option<Unsaved>)>>,
}

impl Ground {
    pub fn new(engine: &dyn Engine, account: &Account, policy: Policy) -> Result<Self, Fault> {
        paths::check(&policy)?;
        let parent = paths::scratch(&policy)?.or(account.path_in("TMPDIR"));
        let parent = Links::default().follow(&parent.unwrap_or("/tmp".into()));
        let scratch = Scratch::claim(&parent).step(format_args!("make a folder in {parent:?}"))?;
        let mut names = vec![policy.at.clone()];
        let (tree, unsaved) = match &policy.tree {
            Tree::Folder(folder) => {
                names.push(folder.clone());
                (existing(&mut Links::default(), folder)?, None)
            }
            Tree::Layered(layers) => {
                let folder = scratch.path().join("tree");
                (folder.clone(), copy::make(layers, &policy.removed, &folder)?)
            }
        };
        if Links::default().follow(engine.program()).starts_with(&tree) {
            return Err(Fault::Permanent(format!(
                "{:?} lies in the tree, where a command could replace it: install it elsewhere",
                engine.program()
            )));
        }
        let root = if engine.is_container() { policy.at.clone() } else { tree.clone() };
        names.push(tree.clone());
        let (inside, outside) =
            protection::split(&policy, &Vec::from_iter(names.iter().map(|it| &**it)))?;
        inside.iter().try_for_each(|path| protection::check(&tree, path))?;
        // An engine would follow a link on the host, and show where it leads.
        let mut sealed = protection::sealed(&policy.tree, &inside);
        sealed.retain(|path| is_literal(&tree.join(path)));

        let mut links = Links::default();
        // Settings travel between machines, and not each has every path.
        let allowed = policy.settings.allow_read.iter().filter(|path| path.exists());
        let read = allowed.chain(&policy.read_only).map(|path| existing(&mut links, path));
        let read = read.collect::<Result<_, _>>()?;

        let home = match &policy.caches.upper {
            Some(upper) => Links::default().follow(paths::absolute(upper)?).join(HOME_LAYER),
            None => scratch.path().join(HOME_LAYER),
        };
        let borrows = !engine.is_container();
        home::make(account, &policy.caches, policy.network, borrows, &home)?;
        let mut hidden = paths::hidden(account, &policy, &tree, &root);
        hidden.extend(account.configs.iter().map(|config| config.at.clone()));
        Ok(Self {
            protected: inside.iter().map(|path| tree.join(path)).chain(outside).collect(),
            shared: Reach {
                tree,
                root,
                writes_tree: true,
                sealed,
                home,
                read,
                write: Vec::new(),
                hidden,
                links,
            },
            policy,
            borrows,
            scratch: scratch.path().to_owned(),
            held: Mutex::new(Some((scratch, unsaved))),
        })
    }

    /// What `command` reaches, and the folder to keep until it ends, if it has a home of its own.
    pub fn reach(
        &self,
        account: &Account,
        command: &Command,
    ) -> Result<(Reach, Option<Scratch>), Fault> {
        let mut reach = Reach { writes_tree: command.writes_tree, ..self.shared.clone() };
        existing(&mut Links::default(), &reach.tree)?;
        for mount in &command.mounts {
            match mount {
                Mount::Read(path) => reach.read.push(existing(&mut reach.links, path)?),
                Mount::Write(path) => {
                    let path = existing(&mut reach.links, path)?;
                    protection::require_unprotected(&path, self.protected.iter().cloned())?;
                    reach.write.push(path);
                }
                Mount::Hide(path) => reach.hidden.push(paths::to_hide(&reach.root, path)?),
            }
        }
        let hidden = std::mem::take(&mut reach.hidden);
        reach.hidden = hidden.into_iter().filter(|it| is_literal(&reach.on_host(it))).collect();

        // A command that holds a login or reaches a host must not run what another one left in a
        // cache. Where the caches are being kept, every command is the maintainers' own.
        let Policy { caches, network, .. } = &self.policy;
        if caches.upper.is_some() || command.hosts.is_empty() && reach.write.is_empty() {
            return Ok((reach, None));
        }
        let own = Scratch::claim(&self.scratch.join("homes")).step("make a home folder")?;
        reach.home = own.path().join(HOME_LAYER);
        home::make(account, caches, *network, self.borrows, &reach.home)?;
        Ok((reach, Some(own)))
    }

    /// Saves the upper folders, and removes the rest. No command may be running.
    pub fn close(&self, account: &Account) -> Result<(), Fault> {
        let mut held = self.held.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let Some((_scratch, unsaved)) = held.take() else { return Ok(()) };
        unsaved.map_or(Ok(()), Unsaved::save)?;
        // The logins in the mirrors' addresses do not stay in a layer.
        home::configure(account, Network::Offline, &self.shared.home)
    }
}
