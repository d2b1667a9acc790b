//! The rules for settings that their types cannot state, each tied to the line that breaks it.

use provefab_core::settings::{Limits, Model, Period};
use provefab_core::{pattern::Patterns, risk, task::risk_label};
use provefab_trackers::service_url;

use super::{HostCommand, Mistake, Repo, Settings, unknown};

type Checked = Result<(), Mistake>;

/// GitHub allows 50 characters in a label.
const LABEL_CHARACTERS: usize = 50;

/// One table, by its path from the top of the file.
struct Table(String);

impl Table {
    fn refuse(&self, key: &str, message: impl Into<String>) -> Mistake {
        Mistake::at(format!("{}.{key}", self.0), message)
    }

    fn require(&self, holds: bool, key: &str, message: impl Into<String>) -> Checked {
        if holds { Ok(()) } else { Err(self.refuse(key, message)) }
    }

    fn each(&self, key: &str, list: &[String], valid: fn(&str) -> bool, wanted: &str) -> Checked {
        match list.iter().position(|item| !valid(item)) {
            Some(at) => Err(self.refuse(&format!("{key}.{at}"), format!("this is not {wanted}"))),
            None => Ok(()),
        }
    }

    fn hosts(&self, key: &str, hosts: &[String]) -> Checked {
        self.each(key, hosts, is_host, "a host; write `host`, `*.domain` or `host:port`")
    }
}

pub(super) fn settings(settings: &Settings) -> Checked {
    for (at, entry) in settings.models.iter().enumerate() {
        let table = Table(format!("models.{at}"));
        let repeated = settings.models[..at].iter().any(|other| other.id == entry.id);
        table.require(!repeated, "id", format!("two models have the id `{}`", entry.id))?;
        model(&table, entry)?;
    }
    for (at, entry) in settings.repos.iter().enumerate() {
        let table = Table(format!("repos.{at}"));
        let repeated = settings.repos[..at].iter().any(|other| other.is_called(&entry.slug));
        table.require(!repeated, "slug", format!("{} is listed twice", entry.slug))?;
        repo(&table, entry)?;
    }
    if let Some(jev) = &settings.jev {
        for (key, value) in [
            ("underspecified_threshold", jev.underspecified_threshold),
            ("loop_threshold", jev.loop_threshold),
        ] {
            Table("jev".into()).require(
                (0.0..=1.0).contains(&value),
                key,
                "this is a probability, from 0 to 1",
            )?;
        }
    }
    let notifies = match settings.notify.as_ref().map(|notify| &notify.command) {
        Some(HostCommand::Shell(line)) => is_filled(line),
        Some(HostCommand::Argv(argv)) => argv.first().is_some_and(|program| is_filled(program)),
        None => true,
    };
    Table("notify".into()).require(notifies, "command", "the command is blank")?;
    limits(&Table("limits".into()), &settings.limits)
}

fn model(table: &Table, model: &Model) -> Checked {
    let workers = crate::assembly::worker_names();
    let worker = model.worker.as_str();
    table.require(is_filled(&model.id), "id", "the id is blank")?;
    table.require(workers.contains(&worker), "worker", unknown("worker", worker, &workers))?;
    if worker == "command" {
        let has_program = model.command.first().is_some_and(|program| is_filled(program));
        let needed = "a `command` worker needs `command`: its program and arguments, as a list";
        table.require(has_program, "command", needed)?;
    } else {
        let named = model.model.as_deref().is_some_and(is_filled);
        table.require(named, "model", format!("a `{worker}` worker needs the key `model`"))?;
        let only = |key| format!("`{key}` is for `worker = \"command\"` only");
        table.require(model.command.is_empty(), "command", only("command"))?;
        table.require(model.pass_env.is_empty(), "pass_env", only("pass_env"))?;
    }
    let provided = model.provider.is_none() || worker == "pi";
    table.require(provided, "provider", "`provider` is for `worker = \"pi\"` only")?;
    table.require(
        model.family.as_deref().is_none_or(is_filled),
        "family",
        "the family is blank",
    )?;
    table.require(model.max_concurrency > 0, "max_concurrency", "this must be 1 or more")?;
    if let Some(address) = &model.base_url {
        service_url(address).map_err(|why| table.refuse("base_url", why.to_string()))?;
    }
    prices(table, model)?;
    table.hosts("allow_hosts", &model.allow_hosts)?;
    table.each("pass_env", &model.pass_env, is_variable, "the name of a variable")
}

fn repo(table: &Table, repo: &Repo) -> Checked {
    let needed = "a repository needs at least one gate, such as its test command";
    table.require(!repo.gates.is_empty(), "gates", needed)?;
    table.each("gates", &repo.gates, is_filled, "a command")?;
    table.each("setup", repo.setup.as_deref().unwrap_or_default(), is_filled, "a command")?;
    table.hosts("setup_hosts", &repo.setup_hosts)?;
    table.each("pass_env.setup", &repo.pass_env.setup, is_variable, "the name of a variable")?;
    table.each("pass_env.gates", &repo.pass_env.gates, is_variable, "the name of a variable")?;
    for (at, service) in repo.services.iter().enumerate() {
        for (key, line) in [("command", &service.command), ("ready", &service.ready)] {
            table.require(
                is_filled(line),
                &format!("services.{at}.{key}"),
                "the command is blank",
            )?;
        }
    }
    if let Some((key, why)) = repo.sandbox.conflict() {
        return Err(table.refuse(&format!("sandbox.{key}"), why));
    }
    risk_and_merge(table, repo)?;
    labels(table, repo)?;
    let is_branch = |base: &str| git2::Branch::name_is_valid(base).unwrap_or(false);
    table.require(repo.base.as_deref().is_none_or(is_branch), "base", "this is no branch name")?;
    let paced = repo.poll_interval.is_none_or(|interval| interval > Period::default());
    table.require(paced, "poll_interval", "this must be longer than 0s")?;
    let absolute = repo.clone_path().is_none_or(|path| path.is_absolute());
    table.require(absolute, "local_path", "write this path in full, starting with `/` or `~/`")?;
    let somebody = repo.allowed_users.as_ref().is_none_or(|users| !users.is_empty());
    let nobody = "an empty list trusts nobody; leave the key out to trust people by their role";
    table.require(somebody, "allowed_users", nobody)?;
    if let Some(name) = repo.env.keys().find(|name| !is_variable(name)) {
        return Err(table.refuse(&format!("env.{name}"), format!("`{name}` is no variable name")));
    }
    match repo.forge.remote.as_deref() {
        Some(remote) if remote.starts_with("http") && remote.contains("://") => service_url(remote)
            .map(drop)
            .map_err(|why| table.refuse("forge.remote", why.to_string())),
        Some(remote) if !is_filled(remote) || remote.starts_with('-') => {
            Err(table.refuse("forge.remote", "this is no address that git can fetch from"))
        }
        _ => Ok(()),
    }
}

fn prices(table: &Table, model: &Model) -> Checked {
    let alone = if model.price_in.is_some() { "price_in" } else { "price_out" };
    let paired = model.price_in.is_some() == model.price_out.is_some();
    table.require(paired, alone, "give both `price_in` and `price_out`, or neither")?;
    let is_id = |id: &str| {
        !id.contains(char::is_whitespace)
            && id
                .split_once('/')
                .is_some_and(|(provider, name)| is_filled(provider) && is_filled(name))
    };
    let form = "write this as `provider/model`, like `openai/gpt-5.5`";
    table.require(model.price_id.as_deref().is_none_or(is_id), "price_id", form)?;
    let weighs = model.quota_weight.is_none_or(|weight| weight.is_finite() && weight > 0.0);
    table.require(weighs, "quota_weight", "this must be a finite number above 0")
}

fn risk_and_merge(table: &Table, repo: &Repo) -> Checked {
    if let Err(invalid) = repo.risk.validate() {
        let message = format!("{}: {invalid}", repo.slug);
        return Err(Mistake::below(&format!("{}.risk", table.0), invalid.keys, message));
    }
    for (at, pattern) in repo.merge.exclude.iter().enumerate() {
        Patterns::new([pattern])
            .map_err(|why| table.refuse(&format!("merge.exclude.{at}"), why))?;
    }
    let wanted = "a category that can be allowed: a change of `unknown` risk is never merged";
    table.each("merge.allow_risk", &repo.merge.allow_risk, |name| name != risk::UNKNOWN, wanted)
}

/// The labels of risk categories are the longest that are made from `label`.
fn labels(table: &Table, repo: &Repo) -> Checked {
    let defaults = provefab_core::settings::RepoSettings::new(repo.slug.clone(), Vec::new());
    let label = repo.label.as_ref().unwrap_or(&defaults.label);
    let plain = is_filled(label) && label.trim() == label && !label.contains(',');
    table.require(
        plain,
        "label",
        "a label is not blank, and has no comma and no space at either end",
    )?;
    for name in repo.risk.names().into_iter().chain([risk::UNKNOWN]) {
        let made = risk_label(label, name).name;
        let message = format!(
            "the label `{made}` would pass the tracker's limit of {LABEL_CHARACTERS} characters"
        );
        let (key, message) = match repo.risk.categories.contains_key(name) {
            true => (
                format!("risk.categories.{name}"),
                format!("{}: [repos.risk]: {message}", repo.slug),
            ),
            false => ("label".into(), message),
        };
        table.require(made.chars().count() <= LABEL_CHARACTERS, &key, message)?;
    }
    Ok(())
}

fn limits(table: &Table, limits: &Limits) -> Checked {
    for (key, period) in
        [("stage_timeout", limits.stage_timeout), ("gate_timeout", limits.gate_timeout)]
    {
        table.require(period > Period::default(), key, "this must be longer than 0s")?;
    }
    for (key, count) in [
        ("max_turns.plan", limits.max_turns.plan),
        ("max_turns.implement", limits.max_turns.implement),
        ("max_turns.review", limits.max_turns.review),
        ("max_auto_passes", limits.max_auto_passes),
        ("max_drive_steps", limits.max_drive_steps),
    ] {
        table.require(count > 0, key, "this must be 1 or more")?;
    }
    Ok(())
}

fn is_filled(text: &str) -> bool {
    !text.trim().is_empty()
}

fn is_host(entry: &str) -> bool {
    let with_port =
        entry.rsplit_once(':').filter(|(_, port)| port.parse::<std::num::NonZeroU16>().is_ok());
    let host = entry.strip_prefix("*.").or(with_port.map(|(host, _)| host)).unwrap_or(entry);
    !host.contains('*') && url::Host::parse(host).is_ok()
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
