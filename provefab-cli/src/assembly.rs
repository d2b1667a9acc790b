//! Builds the pipeline's parts from the home folder, the settings and the environment.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    sync::Arc,
};

use provefab_core::{
    Builder, Project, Provefab,
    ports::{forge::Forge, store::Store, tracker::Tracker},
    settings::{Gate, Model, RepoSettings},
    text::Redactor,
};
use provefab_sandbox::{Git, History, Remote, Repository, RepositoryOptions, Source, isolation};
use provefab_trackers::{
    InvalidUrl, SqliteStore,
    github::{GitHub, IssueUrl, Site},
};
use provefab_workers::{
    Agent,
    jev::{self, Jev},
    login,
    prices::PriceLists,
};
use secrecy::{ExposeSecret, SecretString};

use crate::{
    failure::{Failure, Result},
    home::Home,
    secrets::{self, Secrets},
    settings::{Repo, Routing, Settings},
};

/// The values that a model's `worker` key may have.
pub(crate) fn worker_names() -> Vec<&'static str> {
    Agent::ALL.map(Agent::worker).into_iter().chain(["command"]).collect()
}

/// The user's environment, without the variables that are not Unicode.
fn environment() -> impl Iterator<Item = (String, String)> {
    env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
}

/// The variables with these `names`, of those that are set.
fn passed(names: &[String]) -> BTreeMap<String, SecretString> {
    let value = |name: &String| {
        let unset = |_: &_| tracing::warn!("{name} is named in `pass_env`, and is not set");
        Some((name.clone(), env::var(name).inspect_err(unset).ok()?.into()))
    };
    names.iter().filter_map(value).collect()
}

/// What the workers may know: the environment, and the logins in `home`.
pub(crate) fn worker_host(home: &Home, secrets: &Secrets) -> Result<provefab_workers::Host> {
    let stored = secrets.anthropic_variable()?;
    let stored = stored.map(|(name, key)| (name.to_owned(), key.expose_secret().to_owned()));
    Ok(provefab_workers::Host::new(home.path(), environment().chain(stored)))
}

/// Opens the home's store, creating both if need be.
pub fn open_store(home: &Home) -> Result<Arc<dyn Store>> {
    home.create()?;
    Ok(Arc::new(SqliteStore::open(home.database())?))
}

/// Everything that the projects of one pipeline share.
pub struct Assembly {
    /// The settings that it builds from.
    pub settings: Settings,
    home: Home,
    secrets: Secrets,
    workers: provefab_workers::Host,
    account: isolation::Host,
    connections: HashMap<Site, (GitHub, SecretString)>,
}

impl Assembly {
    /// Parts that keep their state in `home`, and use its logins.
    pub fn new(home: &Home, settings: Settings) -> Result<Self> {
        Self::with_logins_of(home, home, settings)
    }

    /// Parts that keep their state in `home`, and use the logins of another.
    pub fn with_logins_of(logins: &Home, home: &Home, settings: Settings) -> Result<Self> {
        let secrets = Secrets::load(logins)?;
        let mut account = isolation::Host::new(env::vars_os()).hiding(home.path());
        account.hidden.extend(Home::from_environment().map(|real| real.path().to_owned()));
        account.hidden.dedup();
        Ok(Self {
            settings,
            home: home.clone(),
            workers: worker_host(logins, &secrets)?,
            secrets,
            account,
            connections: HashMap::new(),
        })
    }

    /// The settings' models, or else those of the agents that are signed in.
    pub fn models(&self) -> Result<Vec<Model>> {
        let written = Some(self.settings.models.clone()).filter(|models| !models.is_empty());
        let models = written.unwrap_or_else(|| self.signed_in_models());
        if models.is_empty() {
            return Err(Failure::Unrecognised(format!(
                "no coding agent is installed and signed in; run `provefab login codex` or \
                 `provefab login claude`, or add [[models]] to {}",
                self.home.settings().display()
            )));
        }
        Ok(models)
    }

    pub(crate) fn signed_in_models(&self) -> Vec<Model> {
        login::signed_in_models(&self.workers)
    }

    /// A builder with the workers, the models, their prices, the limits and Jev, and no project yet.
    pub fn builder(&self, store: Arc<dyn Store>) -> Result<Builder> {
        let mut builder = Provefab::builder(store)
            .models(self.models()?)
            .limits(self.settings.limits.clone())
            .prefer(self.settings.routing.prefer)
            .price_feed(Arc::new(self.price_lists()))
            .redactor(self.redactor())
            .log_dir(self.home.logs());
        if let Some(table) = &self.settings.jev
            && let Some(key) = self.secrets.jev_key()?
        {
            let address = secrets::variable("TYPESAFE_BASE_URL");
            let address = address.as_ref().map_or(jev::BASE_URL, ExposeSecret::expose_secret);
            provefab_trackers::service_url(address)
                .map_err(|why| Failure::Usage(format!("TYPESAFE_BASE_URL: {why}")))?;
            let jev = Jev::new(address, key, table.model.clone())?;
            builder = builder.classifier(Arc::new(jev), table.thresholds());
        }
        let workers = provefab_workers::built_in(&self.workers).into_iter();
        Ok(workers.fold(builder, |builder, (name, worker)| builder.worker(name, worker)))
    }

    /// What to tell the user if issues will not be rated.
    pub(crate) fn unrated(&self) -> Option<&'static str> {
        match (&self.settings.jev, self.secrets.jev_key()) {
            (None, _) => Some("Jev is not set up, so every stage runs on `standard`"),
            (_, Ok(Some(_))) => None,
            _ => Some(
                "there is no key for Jev, so every stage runs on `standard`; `provefab login jev` stores one",
            ),
        }
    }

    /// The price lists that the settings name, cached in the home.
    pub fn price_lists(&self) -> PriceLists {
        let Routing { prices_url, litellm_url, .. } = self.settings.routing.clone();
        PriceLists::new(prices_url.0, litellm_url.0, self.home.prices())
    }

    /// Provefab's own secrets so far: the stored ones, the forges' tokens and the models' keys.
    fn own_secrets(&self) -> Vec<SecretString> {
        let tokens = self.connections.values().map(|(_, token)| token.clone());
        let names = self.settings.models.iter().filter_map(login::key_name);
        let keys = names.filter_map(|name| secrets::variable(&name));
        self.secrets.all().into_iter().chain(tokens).chain(keys).collect()
    }

    /// Knows every secret so far. A token from `gh` is known once its forge is connected.
    pub fn redactor(&self) -> Redactor {
        let names = self.settings.models.iter().flat_map(|model| &model.pass_env);
        let of_repos = self.settings.repos.iter().map(|repo| &repo.pass_env);
        let names = names.chain(of_repos.flat_map(|names| names.setup.iter().chain(&names.gates)));
        let passed = names.filter_map(|name| secrets::variable(name));
        Redactor::new(self.own_secrets().into_iter().chain(passed))
    }

    /// The issue at `address`, which must be on a forge that a token may be sent to.
    pub(crate) fn locate(&self, address: &str) -> Result<IssueUrl> {
        let issue: IssueUrl = address.trim().parse().map_err(|why| {
            let why = if why == InvalidUrl::Malformed { InvalidUrl::NotAnIssue } else { why };
            Failure::Usage(why.to_string())
        })?;
        let host = issue.site.host();
        let site = self.settings.sites().find(|site| site.host() == host).ok_or_else(|| {
            Failure::Usage(format!(
                "{host} is no forge that the settings name; give it as `url` under [repos.forge] \
                 in {}",
                self.home.settings().display()
            ))
        })?;
        Ok(IssueUrl { site, ..issue })
    }

    /// The one connection to `site`, with its token.
    pub fn github(&mut self, site: &Site) -> Result<&(GitHub, SecretString)> {
        if !self.connections.contains_key(site) {
            let token = self.secrets.github_token(site.host(), &self.settings)?;
            let github = GitHub::new(site.clone(), token.clone())?;
            self.connections.insert(site.clone(), (github, token));
        }
        Ok(&self.connections[site])
    }

    /// The repository on its forge, and where git finds it.
    pub fn forge(
        &mut self,
        repo: &Repo,
    ) -> Result<(Arc<provefab_trackers::github::Repository>, Remote)> {
        let (github, token) = self.github(&repo.forge.site)?;
        let url = repo.forge.remote_of(&repo.slug);
        let hosts = [github.site().url(), github.site().api_url()].map(|url| url.host_str());
        let owns_token = url::Url::parse(&url).is_ok_and(|url| hosts.contains(&url.host_str()));
        let remote = Remote { url, token: owns_token.then(|| token.clone()) };
        Ok((Arc::new(github.repository(repo.slug.clone())), remote))
    }

    /// The history of `repo`, from `source`.
    pub fn history(&self, repo: &Repo, source: Source) -> History {
        History::new(git(), self.home.path(), &repo.slug, source).with_base(repo.base.clone())
    }

    /// A repository of the settings as the service works on it.
    pub fn served_project(&mut self, repo: &Repo) -> Result<Project> {
        let (github, remote) = self.forge(repo)?;
        let source = match repo.clone_path() {
            Some(path) => Source::Clone { path, remote },
            None => Source::Remote(remote),
        };
        let gates = repo.gates.iter().map(Gate::required).collect();
        Ok(self.project(repo, gates, self.history(repo, source), github.clone(), github))
    }

    /// A project that is named as its tracker.
    pub fn project(
        &self,
        repo: &Repo,
        gates: Vec<Gate>,
        history: History,
        tracker: Arc<dyn Tracker>,
        forge: Arc<dyn Forge>,
    ) -> Project {
        let options = RepositoryOptions {
            setup: repo.setup.clone(),
            gates: gates.iter().map(|gate| gate.command.clone()).collect(),
            env: repo.env.clone(),
            setup_secrets: passed(&repo.pass_env.setup),
            gate_secrets: passed(&repo.pass_env.gates),
            setup_hosts: repo.setup_hosts.clone(),
            services: repo.services.clone(),
            min_free_disk: self.settings.limits.min_free_disk.0,
            sandbox: repo.sandbox.clone(),
            gate_timeout: self.settings.limits.gate_timeout.0,
            secrets: self.own_secrets(),
            evidence: repo.evidence.clone(),
        };
        let account = isolation::Host { secrets: options.secrets.clone(), ..self.account.clone() };
        let runtime = isolation::runtime(account, &repo.sandbox);
        let code = Arc::new(Repository::new(history, runtime, options));
        let defaults = RepoSettings::new(repo.slug.clone(), gates);
        let settings = RepoSettings {
            label: repo.label.clone().unwrap_or(defaults.label),
            poll_interval: repo.poll_interval.unwrap_or(defaults.poll_interval),
            allowed_users: repo.allowed_users.clone(),
            trust_pi_project: repo.trust_pi_project,
            risk: repo.risk.clone(),
            merge: repo.merge.clone(),
            ..defaults
        };
        let name = tracker.name();
        Project {
            name,
            settings,
            tracker,
            forge,
            workspace: code.clone(),
            gates: code.clone(),
            prover: Some(code),
        }
    }
}

/// The `git` program, with the user's environment.
pub(crate) fn git() -> Git {
    Git::new(env::vars_os())
}
