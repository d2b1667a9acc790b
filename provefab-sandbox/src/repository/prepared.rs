//! A view whose commands get what the repository's tests need: fresh builds, services and secrets.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::{
        gates::GateResult,
        sandbox::{Command, Exit, Finished, Sandbox},
    },
};
use tokio::sync::OnceCell;

use super::{Repository, RepositoryOptions, copy::Private, services, view::Tree};
use crate::{
    disk::At,
    isolation::{Policy, View},
    stack::setup::OFFLINE,
};

/// Whose commands a view runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The maintainers', which get the gates' secrets.
    Gates,
    /// A reproduction's or evidence's, whose results count, and may be shown unredacted.
    Measuring,
    /// An agent's, whose results do not.
    Agent,
}

/// An open view, which keeps the folders beneath it from being used again or freed.
pub(super) struct OpenView {
    // Fields drop in this order, so the view closes before its folders are let go.
    view: Arc<dyn View>,
    pub(super) tree: Arc<Tree>,
    private: Option<Private>,
    options: Arc<RepositoryOptions>,
    purpose: Purpose,
    /// The commands that run before any other, or the failure that stands for each.
    first: Result<Vec<Command>, GateResult>,
    failure: OnceCell<Option<Finished>>,
}

impl Repository {
    /// Opens `policy`. See [`OpenView::first`].
    pub(super) async fn prepare(
        &self,
        tree: &Arc<Tree>,
        policy: Policy,
        private: Option<Private>,
        purpose: Purpose,
        first: Result<Vec<Command>, GateResult>,
    ) -> Result<Arc<OpenView>, Fault> {
        let (view, options) = (self.runtime.open(policy).await?, self.options.clone());
        let (tree, failure) = (tree.clone(), OnceCell::new());
        Ok(Arc::new(OpenView { view, tree, private, options, purpose, first, failure }))
    }
}

impl OpenView {
    /// The folder that holds an agent's work once the view is closed.
    pub(super) fn written(&self) -> PathBuf {
        self.private.as_ref().map_or_else(|| self.tree.slot.files(), Private::files)
    }

    /// The run that failed, of those that come first.
    async fn failure(&self) -> Result<Option<&Finished>, Fault> {
        let failure = self.failure.get_or_try_init(async || {
            let commands = match &self.first {
                Ok(commands) => commands,
                Err(GateResult { command, run, .. }) => {
                    let said = run.excerpt.raw();
                    let excerpt = format!("The set-up command `{command}` failed:\n{said}").into();
                    return Ok::<_, Fault>(Some(Finished { excerpt, ..run.clone() }));
                }
            };
            for mut command in commands.iter().cloned() {
                if command.hosts.is_empty() {
                    self.keep_offline(&mut command);
                }
                let run = self.view.run(command).await?;
                if !run.exit.passed() {
                    return Ok(Some(run));
                }
            }
            Ok(None)
        });
        Ok(failure.await?.as_ref())
    }

    fn keep_offline(&self, command: &mut Command) {
        for &(name, value) in OFFLINE.iter().filter(|it| !self.options.env.contains_key(it.0)) {
            command.env.entry(name.into()).or_insert(value.into());
        }
    }

    fn equip(&self, mut command: Command) -> Command {
        self.keep_offline(&mut command);
        if self.purpose == Purpose::Gates {
            command.secret_env.extend(self.options.gate_secrets.clone());
        }
        let (options, needed) = (&self.options, self.purpose != Purpose::Agent);
        if !options.services.is_empty()
            && (needed || services::may_be_used(options, &command, &self.view.root()))
        {
            services::wrap(&options.services, &mut command, needed);
        }
        command
    }
}

#[async_trait]
impl Sandbox for OpenView {
    fn root(&self) -> PathBuf {
        self.view.root()
    }

    async fn run(&self, command: Command) -> Result<Finished, Fault> {
        if let Some(failure) = self.failure().await? {
            if let Some(log) = &command.log {
                fs::write(log, failure.excerpt.raw()).at(log)?;
            }
            return Ok(failure.clone());
        }
        let finished = self.view.run(self.equip(command)).await?;
        services::fault(&finished).map_or(Ok(finished), Err)
    }
}

#[async_trait]
impl View for OpenView {
    async fn run_attached(&self, command: Command) -> Result<Exit, Fault> {
        match self.failure().await? {
            Some(failure) => Ok(failure.exit),
            None => self.view.run_attached(self.equip(command)).await,
        }
    }

    fn hosts_used(&self) -> BTreeSet<String> {
        self.view.hosts_used()
    }

    async fn close(&self) -> Result<(), Fault> {
        self.view.close().await
    }
}
