//! Creates a branch, on the remote or in the user's clone, and never moves one.

use std::path::Path;

use provefab_core::{Fault, ids::CommitId, ports::workspace::Pushed};

use super::{History, LocalClone, Objects, Remote, Source};
use crate::disk;

impl History {
    /// Creates `branch` at `commit` wherever the source says that branches go.
    pub(crate) async fn push(&self, branch: &str, commit: &CommitId) -> Result<Pushed, Fault> {
        let name = format!("refs/heads/{branch}");
        if branch.contains('\0') || !git2::Reference::is_valid_name(&name) {
            return Err(Fault::Permanent(format!("{branch:?} is not a valid branch name")));
        }
        let (clone, remote) = match &self.source {
            Source::Remote(remote) | Source::Clone { remote, .. } => {
                return self.push_to(remote, &name, commit).await;
            }
            Source::Head { path, remote } => (self.local_clone(path).await?, remote),
        };
        let Some(remote) = remote else { return self.create_in(clone, &name, commit).await };
        let existing = clone.resolve(&name).await?;
        if existing.as_ref().is_some_and(|existing| existing != commit.as_str()) {
            return Ok(Pushed::Taken);
        }
        let pushed = self.push_to(remote, &name, commit).await;
        // Even if the remote failed, the user gets the work.
        if existing.is_none() && pushed != Ok(Pushed::Taken) {
            let created = self.create_in(clone, &name, commit).await?;
            return pushed.and(Ok(created));
        }
        pushed
    }

    async fn push_to(
        &self,
        remote: &Remote,
        name: &str,
        commit: &CommitId,
    ) -> Result<Pushed, Fault> {
        self.push_lfs(&self.new_lfs(commit).await?, commit, remote).await?;
        let must_be_absent = format!("--force-with-lease={name}:");
        let push = ["push", "--porcelain", "--no-follow-tags", "--no-signed", &must_be_absent];
        let push = self.git.in_store(&self.snapshots()).args(push).remote(remote);
        let ran = push.args([format!("{commit}:{name}")]).run().await?;
        if ran.succeeded() {
            return Ok(Pushed::Done);
        }
        if ran.stdout().contains("(stale info)") {
            return Ok(Pushed::Taken);
        }
        Err(match ran.fault(&format!("push {name} to")) {
            // The connection may have broken after the server took the branch.
            Fault::Transient(message) => Fault::Unknown(message),
            fault => fault,
        })
    }

    async fn create_in(
        &self,
        clone: &LocalClone,
        name: &str,
        commit: &CommitId,
    ) -> Result<Pushed, Fault> {
        let _lock = self.lock().await?;
        self.give_lfs(self.new_lfs(commit).await?, &clone.common).await?;
        let (common, id) = (clone.common.clone(), commit.clone());
        if !self.with_objects(move |objects| Ok(objects.give(&id, &common).is_ok())).await? {
            let mut wanted = self.shared_with(clone)?;
            wanted.push(commit.to_string());
            let from = self.snapshots();
            let copy = self.git.in_store(&from).copy_objects(&from, &clone.common, &wanted);
            copy.text("copy the commit from").await?;
        }
        // Only Provefab writes this branch, so a lock on it is that of a killed attempt.
        let _ = disk::remove(&clone.common.join(format!("{name}.lock")));
        let create = ["update-ref", "-m", "provefab: created", name, commit.as_str(), ""];
        let ran = clone.git().args(create).finish().await?;
        if ran.succeeded() {
            return Ok(Pushed::Done);
        }
        match clone.resolve(name).await? {
            Some(existing) if existing == commit.as_str() => Ok(Pushed::Done),
            Some(_) => Ok(Pushed::Taken),
            None => Err(ran.fault(&format!("create {name} in"))),
        }
    }
}

impl Objects {
    /// Writes what `commit` adds to its parent into the git folder `to`, with no process started.
    /// It fails if that lacks the parent, or has a format that only git itself can open.
    fn give(&self, commit: &CommitId, to: &Path) -> Result<(), git2::Error> {
        let target = git2::Repository::open_bare(to)?;
        let commit = self.repository.find_commit(commit.as_str().parse()?)?;
        let parent = commit.parent(0)?;
        target.find_commit(parent.id())?;
        let (ours, theirs) = (self.repository.odb()?, target.odb()?);
        let mut new = vec![commit.id()];
        self.list_new(&mut new, Some(&parent.tree()?), &commit.tree()?)?;
        // Each object is written after those that it names.
        new.into_iter().rev().try_for_each(|id| {
            let object = ours.read(id)?;
            theirs.write(object.kind(), object.data()).map(drop)
        })
    }
}
