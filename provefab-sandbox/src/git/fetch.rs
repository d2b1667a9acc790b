//! Brings the base into the store, from a remote or from the user's clone.

use std::{collections::BTreeSet, fs, path::Path};

use provefab_core::Fault;

use super::{History, LocalClone, Objects, Remote, Source};
use crate::disk::{self, At};

impl History {
    /// The base branch and its tip on `remote`. The caller holds the store's lock.
    pub(super) async fn fetch(&self, remote: &Remote) -> Result<(String, String), Fault> {
        let (branch, tip) = self.remote_tip(remote).await?;
        if self.bases().join(&tip).exists() {
            return Ok((branch, tip));
        }
        remove_debris(&self.store)?;
        if let Source::Clone { path, .. } = &self.source
            && !self.bases().exists()
        {
            self.seed(self.local_clone(path).await?).await?;
        }
        let fetch = self.git.in_store(&self.store).setting("fetch.unpackLimit", "1");
        let fetch = fetch.args(["fetch", "-q", "--force", "--update-shallow"]).remote(remote);
        let wanted = format!("refs/heads/{branch}:refs/heads/base");
        fetch.args([wanted]).text(&format!("fetch {branch} from")).await?;
        Ok((branch, Objects::open(&self.store)?.resolve("refs/heads/base")?))
    }

    /// The branch and commit that the user stands on. The caller holds the store's lock.
    pub(super) async fn head(
        &self,
        path: &Path,
        remote: Option<&Remote>,
    ) -> Result<(String, String), Fault> {
        let clone = self.local_clone(path).await?;
        let (commit, current) = tokio::try_join!(clone.commit("HEAD"), clone.branch())?;
        if !self.bases().join(&commit).exists() {
            remove_debris(&self.store)?;
            self.import(clone, &commit).await?;
        }
        let branch = match (self.branch.clone().or(current), remote) {
            (Some(branch), _) => branch,
            (None, Some(remote)) => self.remote_tip(remote).await?.0,
            (None, None) => "HEAD".into(),
        };
        Ok((branch, commit))
    }

    async fn remote_tip(&self, remote: &Remote) -> Result<(String, String), Fault> {
        let wanted =
            self.branch.as_ref().map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
        let list = self.git.in_store(&self.store).args(["ls-remote", "--symref"]).remote(remote);
        let listed = list.args([&wanted]).text("reach").await?;
        let (mut branch, mut tip) = (self.branch.as_deref(), None);
        let lines = listed.lines().filter_map(|line| line.split_once('\t'));
        for (target, _) in lines.filter(|(_, name)| *name == wanted) {
            match target.strip_prefix("ref: refs/heads/") {
                Some(name) => branch = Some(name),
                None => tip = Some(target),
            }
        }
        let found = branch.zip(tip).map(|(branch, tip)| (branch.into(), tip.into()));
        found.ok_or_else(|| {
            let missing = branch.map_or("default branch".into(), |name| format!("branch {name}"));
            Fault::Permanent(format!(
                "the remote has no {missing}. Push one, or set `base` to a branch that exists"
            ))
        })
    }

    /// Copies what the clone has, so that the fetch downloads only what it lacks.
    async fn seed(&self, clone: &LocalClone) -> Result<(), Fault> {
        if let Some(commit) = clone.resolve("HEAD").await?
            && clone.is_whole().await?
        {
            // Commits that the user has not pushed are theirs alone.
            let unpushed =
                clone.git().args(["rev-list", "--boundary", &commit, "--not", "--remotes"]);
            let unpushed = unpushed.text("read").await?;
            let start = match unpushed.lines().find_map(|line| line.strip_prefix('-')) {
                Some(boundary) => boundary,
                None if unpushed.is_empty() => &commit,
                None => return Ok(()),
            };
            self.import(clone, start).await?;
            disk::replace(&self.bases().join(start), format!("{start}\n").as_bytes())?;
        }
        Ok(())
    }

    /// Copies `commit` with its ancestors and their tags, and nothing else: no stash, no other
    /// branch.
    async fn import(&self, clone: &LocalClone, commit: &str) -> Result<(), Fault> {
        let format = "--format=update %(refname) %(objectname)";
        let tags = clone.git().args(["for-each-ref", format, "--merged", commit, "refs/tags"]);
        let tags = tags.quick("list the tags of").await?;
        let mut wanted = vec![commit.to_owned()];
        wanted.extend(tags.lines().filter_map(|line| Some(line.rsplit_once(' ')?.1.to_owned())));
        wanted.extend(self.shared_with(clone)?);
        let copy = clone.git().copy_objects(&clone.common, &self.store, &wanted);
        copy.text("copy the history of").await?;
        self.copy_shallow(clone)?;
        if !tags.is_empty() {
            let update = self.git.in_store(&self.store).args(["update-ref", "--stdin"]);
            update.input(tags + "\n").text("copy tags into").await?;
        }
        Ok(())
    }

    /// The bases that the clone has too, each as a revision to leave out.
    pub(super) fn shared_with(&self, clone: &LocalClone) -> Result<Vec<String>, Fault> {
        let known = Objects::open(&self.store)?.targets("refs/bases/*")?;
        let theirs = clone.objects()?;
        let shared = known.iter().filter(|(_, id)| theirs.exists(*id));
        Ok(shared.map(|(_, id)| format!("^{id}")).collect())
    }

    /// Notes where a shallow clone's history is cut off.
    fn copy_shallow(&self, clone: &LocalClone) -> Result<(), Fault> {
        let Ok(theirs) = fs::read_to_string(clone.common.join("shallow")) else { return Ok(()) };
        let path = self.store.join("shallow");
        let ours = fs::read_to_string(&path).unwrap_or_default();
        let cuts: BTreeSet<_> =
            theirs.split_inclusive('\n').chain(ours.split_inclusive('\n')).collect();
        disk::replace(&path, String::from_iter(cuts).as_bytes())
    }
}

/// Removes the lock files and half-written packs of a git that was killed.
pub(super) fn remove_debris(folder: &Path) -> Result<(), Fault> {
    for entry in disk::entries(folder)? {
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if name.ends_with(".lock") || (folder.ends_with("pack") && name.starts_with("tmp_")) {
            disk::remove(&path)?;
        } else if entry.file_type().at(&path)?.is_dir() && !name.ends_with(".git") {
            remove_debris(&path)?;
        }
    }
    Ok(())
}
