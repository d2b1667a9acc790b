//! Runs set-up and the baseline into a layer.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    ports::{gates::GateResult, sandbox::Command},
};

use super::{
    Repository,
    layer::{CACHES, FILES, Layer},
    prepared::Purpose,
    seal::{Record, Seal},
    view::Tree,
};
use crate::{
    disk::{self, At, blocking},
    isolation::{Network, View},
    stack::{repeat, setup},
    tree::{self, Outputs, Times},
};

/// Caches only grow, so after this long a layer starts empty again.
const SEED_LIFE: SignedDuration = SignedDuration::from_hours(14 * 24);

/// A layer in which set-up has run.
pub(super) struct SetUp {
    tree: Arc<Tree>,
    pub(super) record: Record,
    /// The tracked lock files that a repeated set-up wrote, with their new content.
    pub(super) locks: BTreeMap<PathBuf, Vec<u8>>,
}

impl Repository {
    /// Runs set-up and `gates` into the layer, unless it is built. The caller holds its build lock.
    pub(super) async fn build(
        &self,
        layer: &Arc<Layer>,
        gates: &[String],
        log_dir: &Path,
    ) -> Result<Result<Seal, GateResult>, Fault> {
        if let Some(seal) = Seal::read(&layer.folder) {
            return Ok(Ok(seal));
        }
        let newest = self.hold_newest().await?;
        let seed = newest.as_ref().map(|(folder, _)| folder.as_path()).filter(|folder| {
            Seal::read(folder).is_some_and(|Seal { record, .. }| {
                record.family == layer.recipe.family && record.since + SEED_LIFE > Timestamp::now()
            })
        });
        let mut outcome = self.set_up(layer, seed, log_dir).await?;
        if outcome.is_err() && seed.is_some() {
            // A damaged cache must not be passed on for good.
            outcome = self.set_up(layer, None, log_dir).await?;
        }
        drop(newest);
        let SetUp { mut tree, record, .. } = match outcome {
            Ok(done) => done,
            Err(failure) => return Ok(Err(failure)),
        };
        let (built, mut rewritten) = (tree.times.built, !record.rewritten.is_empty());
        if rewritten {
            drop(tree);
            tree = self.tree(layer.clone(), &layer.recipe.source, Times::now()).await?;
        }
        self.spread(&tree).await?;
        let policy = self.writing(layer, tree.slot.files(), Network::Offline);
        let view = self.prepare(&tree, policy, None, Purpose::Gates, Ok(Vec::new())).await?;
        let results = self.run_baseline(&*view, gates, log_dir).await?;
        view.close().await?;
        rewritten |= !prune(&tree).await?.is_empty();
        self.scrub(layer, self.options.gate_secrets.values()).await?;
        disk::save(&layer.results(gates), &results)?;
        Ok(Ok(seal(layer, record, (!rewritten).then_some(built)).await?))
    }

    /// Empties the layer, starts it from the caches of the layer in the folder `seed`, and runs its
    /// set-up.
    pub(super) async fn set_up(
        &self,
        layer: &Arc<Layer>,
        seed: Option<&Path>,
        log_dir: &Path,
    ) -> Result<Result<SetUp, GateResult>, Fault> {
        let recipe = &layer.recipe;
        let (mut record, built) = self.start(layer, seed).await?;
        let (network, blank) = match &recipe.parent {
            None => {
                let secret_env = self.options.setup_secrets.clone();
                (Network::Setup, Command { secret_env, ..self.shell("") })
            }
            Some(parent) => {
                record.hosts.extend(self.registries(parent, &recipe.setup).await?);
                let hosts = record.hosts.iter().chain(&self.options.setup_hosts).cloned().collect();
                (Network::Offline, Command { hosts, ..self.shell("") })
            }
        };
        let tree =
            self.tree(layer.clone(), &recipe.source, Times { built, changed: built }).await?;
        let mut locks = BTreeMap::new();
        if recipe.setup.is_empty() {
            return Ok(Ok(SetUp { tree, record, locks }));
        }
        self.spread(&tree).await?;
        let mut before = outputs(&tree).await?;
        for line in &recipe.setup {
            // A view for each, because only a closed one shows what was written and reached.
            let view = self.runtime.open(self.writing(layer, tree.slot.files(), network)).await?;
            let script = if recipe.parent.is_some() { &repeat::unfrozen(line) } else { line };
            let command = Command { argv: self.shell(script).argv, ..blank.clone() };
            let run = self.run_logged(&*view, command, log_dir, "setup").await?;
            view.close().await?;
            if !run.exit.passed() {
                return Ok(Err(GateResult { command: script.clone(), run, flaky: false }));
            }
            let after = outputs(&tree).await?;
            record.note(line, view.hosts_used(), &after, &before);
            before = after;
        }
        if recipe.parent.is_some() {
            let tree = tree.clone();
            locks = blocking(move || tree::locks(&tree.layer.files(), &tree.slot.files())).await?;
        }
        record.rewritten = prune(&tree).await?.into_iter().map(Into::into).collect();
        self.scrub(layer, self.options.setup_secrets.values()).await?;
        Ok(Ok(SetUp { tree, record, locks }))
    }

    /// Gives the layer what it holds before set-up. Returns that record, and a time for the tracked
    /// files that is later than any output of the seed and earlier than any to come.
    async fn start(
        &self,
        layer: &Arc<Layer>,
        seed: Option<&Path>,
    ) -> Result<(Record, Timestamp), Fault> {
        let recipe = &layer.recipe;
        let mut built = Timestamp::now() - SignedDuration::from_mins(1);
        let mut record = Record {
            family: recipe.family.clone(),
            provisions: recipe.setup.iter().filter(|it| setup::provides(it)).cloned().collect(),
            since: Timestamp::now(),
            ..Record::default()
        };
        let mut copy = None;
        if let Some((Seal { record: old, times, .. }, folder)) = seed.and_then(Seal::read).zip(seed)
        {
            let placed = self.runtime.places_trees();
            let private = recipe.parent.is_some() && !self.options.setup_secrets.is_empty();
            let wanted = tree::Seed {
                managers: placed && old.provisions == record.provisions,
                // What the base installed with a credential cannot be downloaded without it.
                installs: placed && private,
            };
            (record.since, record.hosts, record.online) = (old.since, old.hosts, old.online);
            built = built.max(times.changed);
            copy = Some((folder.to_owned(), wanted));
        }
        let (held, shared) = (layer.clone(), self.history.shared_objects());
        let cleared = self.history.with_objects(move |objects| {
            Seal::remove(&held.folder)?;
            disk::remove(&held.folder.join("content"))?;
            for folder in [held.files(), held.caches()] {
                fs::create_dir_all(&folder).at(&folder)?;
            }
            if let Some((folder, wanted)) = copy {
                wanted.files(&folder.join(FILES), &held.files())?;
                wanted.caches(&folder.join(CACHES), &held.caches())?;
            }
            objects.write_git_folder(&held.git().join(".git"), &held.recipe.source.base, &shared)
        });
        cleared.await?;
        self.history.fill_in(&recipe.source.base, &layer.git(), built).await?;
        Ok((record, built))
    }

    /// Where the runtime does not place trees, copies the tracked files in among the layer's own.
    async fn spread(&self, tree: &Arc<Tree>) -> Result<(), Fault> {
        if self.runtime.places_trees() {
            return Ok(());
        }
        let tree = tree.clone();
        blocking(move || {
            tree.tracked().iter().try_for_each(|it| tree::copy(it, &tree.layer.files()))
        })
        .await
    }

    /// Removes the files in which a command left one of `secrets`, since agents read the layer.
    async fn scrub(
        &self,
        layer: &Layer,
        secrets: impl Iterator<Item = &secrecy::SecretString>,
    ) -> Result<(), Fault> {
        let (secrets, folders) =
            (Vec::from_iter(secrets.cloned()), [layer.files(), layer.caches()]);
        if secrets.is_empty() {
            return Ok(());
        }
        blocking(move || folders.iter().try_for_each(|it| tree::scrub(it, &secrets))).await
    }
}

impl Record {
    /// Notes that the command `line` reached `hosts`, and turned the outputs `before` into `after`.
    fn note(
        &mut self,
        line: &str,
        hosts: impl IntoIterator<Item = String>,
        after: &Outputs,
        before: &Outputs,
    ) {
        for host in hosts {
            self.hosts.insert(host);
            self.online.insert(line.into());
        }
        let mut builds = repeat::always_builds(line);
        for (path, is_cache) in after.since(before) {
            if repeat::is_built_by(line, path, is_cache) {
                builds = true;
                // The tool that owns a cache knows what in it is out of date.
                self.outputs.extend((!is_cache).then(|| path.into()));
            }
        }
        self.builds.extend(builds.then(|| line.into()));
    }
}

/// Marks the layer as complete. `built` is the time of the files that all its output was built
/// from, unless that was other code than the base's.
pub(super) async fn seal(
    layer: &Arc<Layer>,
    record: Record,
    built: Option<Timestamp>,
) -> Result<Seal, Fault> {
    let layer = layer.clone();
    blocking(move || {
        let latest = Timestamp::now();
        let in_tree = tree::clamp_times(&layer.files(), latest)?;
        let in_caches = tree::clamp_times(&layer.caches(), latest)?;
        let changed = Timestamp::now().max(latest + SignedDuration::from_nanos(1));
        let times = match (built, in_tree || in_caches) {
            (None, _) => Times { built: changed, changed },
            (Some(built), true) => Times { built, changed },
            // With no output there is nothing to go stale, and no file needs touching.
            (Some(built), false) => Times { built, changed: built },
        };
        let seal = Seal::new(layer.recipe.source.clone(), times, record);
        seal.write(&layer.folder)?;
        Ok(seal)
    })
    .await
}

async fn prune(tree: &Arc<Tree>) -> Result<Vec<PathBuf>, Fault> {
    let tree = tree.clone();
    blocking(move || tree::prune(&tree.layer.files(), &tree.tracked())).await
}

async fn outputs(tree: &Arc<Tree>) -> Result<Outputs, Fault> {
    let tree = tree.clone();
    blocking(move || Outputs::find(&tree.layer.files(), &tree.tracked())).await
}
