//! Brings in what a commit names but does not hold: its submodules and LFS files.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use jiff::Timestamp;
use provefab_core::{Fault, ids::CommitId};
use url::Url;

use super::{History, Objects, Remote, Source, fetch::remove_debris, history::create_bare};
use crate::{
    disk::{Lock, blocking},
    tree::{self, SUBMODULE},
};

/// A repository whose commit is being filled in.
struct Module {
    /// The git folder that has, or is to get, the commit.
    git: PathBuf,
    commit: String,
    /// Its path in the outermost tree.
    path: PathBuf,
    /// The user's own git folder for it.
    near: Option<PathBuf>,
    remote: Option<Remote>,
}

impl History {
    /// Fetches the LFS files of `commit`, and writes its submodules into `folder`, dated `time`.
    pub(crate) async fn fill_in(
        &self,
        commit: &CommitId,
        folder: &Path,
        time: Timestamp,
    ) -> Result<(), Fault> {
        let near = match &self.source {
            Source::Clone { path, .. } | Source::Head { path, .. } => {
                Some(self.local_clone(path).await?.common.clone())
            }
            Source::Remote(_) => None,
        };
        let (git, commit) = (self.snapshots(), commit.to_string());
        self.fetch_lfs(&git, &commit, near.as_deref(), self.origin()).await?;
        let outermost = Module { git, commit, path: PathBuf::new(), near, remote: None };
        let mut open = self.submodules(&outermost, self.origin()).await?;
        while let Some(module) = open.pop() {
            match self.fetch_module(&module).await {
                // Many repositories name one that only some of their users may read.
                Err(fault @ (Fault::Permanent(_) | Fault::SignIn(_))) => {
                    tracing::warn!(%fault, "the submodule {:?} stays empty", module.path);
                    continue;
                }
                fetched => fetched?,
            }
            let remote = async || Ok(module.remote.clone());
            self.fetch_lfs(&module.git, &module.commit, module.near.as_deref(), remote()).await?;
            let (git, commit) = (module.git.clone(), module.commit.clone());
            let place = folder.join(&module.path);
            blocking(move || {
                let objects = Objects::open(&git)?;
                tree::write(&objects, &objects.root(&commit)?, &place, time)
            })
            .await?;
            open.extend(self.submodules(&module, remote()).await?);
        }
        Ok(())
    }

    /// The server that the source comes from.
    async fn origin(&self) -> Result<Option<Remote>, Fault> {
        Ok(match &self.source {
            Source::Remote(remote)
            | Source::Clone { remote, .. }
            | Source::Head { remote: Some(remote), .. } => Some(remote.clone()),
            Source::Head { path, .. } => {
                let url = self.local_clone(path).await?.origin().await?;
                url.map(|url| Remote { url, token: None })
            }
        })
    }

    async fn submodules(
        &self,
        parent: &Module,
        remote: impl Future<Output = Result<Option<Remote>, Fault>>,
    ) -> Result<Vec<Module>, Fault> {
        let entry = |path: &str| -> Result<_, Fault> {
            let objects = Objects::open(&parent.git)?;
            let entry = objects.root(&parent.commit)?.get_path(Path::new(path)).ok();
            Ok(entry.map(|entry| (entry.id().to_string(), entry.filemode())))
        };
        let Some((blob, _)) = entry(".gitmodules")? else { return Ok(Vec::new()) };
        let list = self.git.in_store(&parent.git).args(["config", "-z", "--list", "--blob", &blob]);
        let listed = list.lookup().await?.unwrap_or_default();
        let settings: BTreeMap<_, _> =
            listed.split('\0').flat_map(|it| it.split_once('\n')).collect();
        let (remote, mut modules) = (remote.await?, Vec::new());
        for (key, path) in &settings {
            let name = key.strip_prefix("submodule.").and_then(|key| key.strip_suffix(".path"));
            let Some(name) = name.filter(|name| is_plain(name) && is_plain(path)) else { continue };
            let setting = |key: &str| settings.get(&*format!("submodule.{name}.{key}")).copied();
            if let Some((commit, SUBMODULE)) = entry(path)?
                && setting("update") != Some("none")
            {
                let near = parent.near.as_ref().map(|git| git.join("modules").join(name));
                modules.push(Module {
                    git: self.store.join("modules.git"),
                    commit,
                    path: parent.path.join(path),
                    near: near.filter(|git| git.exists()),
                    remote: setting("url").and_then(|url| locate(url, remote.as_ref())),
                });
            }
        }
        Ok(modules)
    }

    async fn fetch_module(&self, module: &Module) -> Result<(), Fault> {
        let Module { git, commit, .. } = module;
        let _lock = Lock::exclusive(&git.join("in-use")).await?;
        create_bare(git)?;
        let kept = format!("refs/kept/{commit}");
        if Objects::open(git)?.resolve(&kept).is_ok() {
            return Ok(());
        }
        remove_debris(git)?;
        let near = module.near.iter().map(|it| it.to_string_lossy().into());
        let sources = near.map(|url| Remote { url, token: None }).chain(module.remote.clone());
        let mut outcome = Err(Fault::Permanent("it has no address that may be fetched".into()));
        for source in sources {
            let fetch = self.git.in_store(git).args(["fetch", "-q", "--no-tags", "--depth=1"]);
            let fetch = fetch.remote(&source).args([format!("{commit}:{kept}")]);
            outcome = fetch.text("fetch a submodule from").await.map(drop);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

/// Whether `path` leads down from a folder, and not into a `.git`.
fn is_plain(path: &str) -> bool {
    let plain =
        |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    !path.is_empty() && Path::new(path).components().all(plain)
}

/// The submodule at `address` of the repository at `parent`, whose token it gets on the same server
/// alone. A repository from a server cannot name a folder of this machine.
fn locate(address: &str, parent: Option<&Remote>) -> Option<Remote> {
    let mut url = address.to_owned();
    if address.starts_with("./") || address.starts_with("../") {
        url = parent?.url.trim_end_matches('/').into();
        for part in address.split('/').filter(|part| !matches!(*part, "." | "")) {
            match part {
                ".." => url.truncate(url.rfind('/').or(url.rfind(':').map(|colon| colon + 1))?),
                _ if url.ends_with(':') => url += part,
                _ => url = format!("{url}/{part}"),
            }
        }
    }
    let is_local = |url: &str| {
        url.starts_with("file:") || url.split('/').next().is_none_or(|it| !it.contains(':'))
    };
    if is_local(&url) && !parent.is_some_and(|parent| is_local(&parent.url)) {
        return None;
    }
    let own = parent.and_then(|it| Some((Url::parse(&it.url).ok()?, it.token.as_ref()?)));
    let Some((server, token)) = own else { return Some(Remote { url, token: None }) };
    // A service that signs in with a token has no SSH key.
    if let Some(path) = url.strip_prefix(&format!("git@{}:", server.host_str()?)) {
        url = format!("{}/{path}", server.origin().ascii_serialization());
    }
    let is_same = Url::parse(&url).is_ok_and(|url| url.origin() == server.origin());
    Some(Remote { url, token: is_same.then(|| token.clone()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_resolved_and_gets_the_token_on_its_own_server_alone() {
        let parent =
            Remote { url: "https://forge.example/owner/app.git".into(), token: Some("t".into()) };
        for (address, wanted) in [
            ("../lib.git", Some(("https://forge.example/owner/lib.git", true))),
            ("git@forge.example:other/lib", Some(("https://forge.example/other/lib", true))),
            ("../../../elsewhere.example/a", Some(("https://elsewhere.example/a", false))),
            ("http://forge.example/owner/lib", Some(("http://forge.example/owner/lib", false))),
            ("https://forge.example:8/lib", Some(("https://forge.example:8/lib", false))),
            ("/srv/private", None),
            ("file:///srv/private", None),
        ] {
            let found = locate(address, Some(&parent));
            let found = found.as_ref().map(|it| (it.url.as_str(), it.token.is_some()));
            assert_eq!(found, wanted, "{address}");
        }
    }
}
