//! The agents' logins, each in a profile under Provefab's home and apart from the user's own.

use std::{
    fs::{self, DirBuilder},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    process::Command,
};

use provefab_core::{
    Fault,
    settings::{Auth, Model, Tier},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value, json};

use crate::{Agent, Host, agents::key_variable, stage_files::unwritable};

/// The agent's own sign-in, aimed at Provefab's profile, for the caller to run on its terminal.
/// None needs a browser on this machine. Pi signs in to one `provider`; the others ignore it.
pub fn sign_in_command(
    host: &Host,
    agent: Agent,
    provider: Option<&str>,
) -> Result<Command, Fault> {
    let arguments = match (agent, provider) {
        (Agent::Codex, _) => vec!["login", "--device-auth"],
        (Agent::ClaudeCode, _) => vec!["auth", "login", "--claudeai"],
        (Agent::Pi, Some(provider)) => vec!["auth", "login", provider, "--no-browser"],
        (Agent::Pi, None) => {
            let advice = "Pi signs in to one provider. Run `provefab login pi --provider NAME`";
            return Err(Fault::Permanent(advice.into()));
        }
    };
    let program = agent.program(host)?.argv;
    let profile = create_profile(host, agent, Auth::Subscription)?;
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).args(arguments).current_dir(&profile);
    command.env(agent.recipe().facts().profile_variable, &profile);
    Ok(command)
}

/// Keeps an API key in Codex's `codex-api` profile. `OPENAI_API_KEY` takes precedence over it.
pub fn store_codex_key(host: &Host, key: &SecretString) -> Result<(), Fault> {
    let login = json!({ "auth_mode": "apikey", "OPENAI_API_KEY": checked(key)? });
    save(host, Agent::Codex, &login)
}

/// Keeps an API key for `provider` in Pi's profile, beside its other logins.
pub fn store_pi_key(host: &Host, provider: &str, key: &SecretString) -> Result<(), Fault> {
    let login = json!({ "type": "api_key", "key": checked(key)? });
    add_to_pi(host, Map::from_iter([(provider.into(), login)]))
}

/// Copies the logins in the Pi folder `from`, usually `~/.pi/agent`, and names their providers.
/// A provider that rotates its tokens stays signed in only where they are renewed first.
pub fn import_pi(host: &Host, from: &Path) -> Result<Vec<String>, Fault> {
    let file = from.join(Agent::Pi.recipe().facts().login_file);
    match read(&file) {
        Value::Object(logins) if !logins.is_empty() => {
            let providers = logins.keys().cloned().collect();
            add_to_pi(host, logins).map(|()| providers)
        }
        _ => Err(Fault::SignIn(format!(
            "{} holds no login to import. Run `provefab login pi --provider NAME`",
            file.display()
        ))),
    }
}

/// The usual entries for Claude Code and Codex, paid for by subscription.
pub fn default_models(agent: Agent) -> Vec<Model> {
    let entries: &[_] = match agent {
        Agent::ClaudeCode => {
            &[("claude-sonnet", "sonnet", Tier::Standard), ("claude-opus", "opus", Tier::Frontier)]
        }
        Agent::Codex => &[("codex-gpt", "gpt-6.2-sol", Tier::Standard)],
        Agent::Pi => &[],
    };
    let entry = |&(id, name, tier): &(&str, &str, _)| Model {
        model: Some(name.into()),
        ..Model::new(id, agent.worker(), tier)
    };
    entries.iter().map(entry).collect()
}

/// The [`default_models`] of each agent that is installed and signed in, by subscription if it has
/// one and else by API key. Claude Code's key is the host's `ANTHROPIC_API_KEY`.
pub fn signed_in_models(host: &Host) -> Vec<Model> {
    let installed = Agent::ALL.into_iter().filter(|agent| agent.is_installed(host));
    let signed_in = |model: Model| {
        let choices =
            [Auth::Subscription, Auth::ApiKey].map(|auth| Model { auth, ..model.clone() });
        choices.into_iter().find(|model| is_signed_in(host, model))
    };
    installed.flat_map(default_models).filter_map(signed_in).collect()
}

/// Whether there is a login or a key for `model`. Only a run shows whether it is still valid.
pub fn is_signed_in(host: &Host, model: &Model) -> bool {
    let Some(agent) = Agent::of_worker(&model.worker) else { return true };
    let login = read(&agent.login_file(host, model.auth));
    let field = match (agent, model.auth) {
        (Agent::Codex, Auth::Subscription) => "tokens",
        (Agent::Codex, Auth::ApiKey) => "OPENAI_API_KEY",
        (Agent::ClaudeCode, _) => "claudeAiOauth",
        (Agent::Pi, _) => pi_route(model).0,
    };
    !login[field].is_null() || key(host, agent, model).is_some()
}

/// The variable that signs `model` in, with its value, if the host has it.
pub(crate) fn key<'a>(host: &'a Host, agent: Agent, model: &Model) -> Option<(String, &'a str)> {
    let name = variable(agent, model)?;
    host.var(&name).map(|key| (name, key))
}

/// The variable that holds `model`'s key, if its agent reads one.
pub fn key_name(model: &Model) -> Option<String> {
    variable(Agent::ALL.into_iter().find(|agent| agent.worker() == model.worker)?, model)
}

fn variable(agent: Agent, model: &Model) -> Option<String> {
    match (agent, model.auth) {
        (Agent::Codex, Auth::Subscription) => None,
        (Agent::Codex, Auth::ApiKey) => Some("OPENAI_API_KEY".into()),
        (Agent::ClaudeCode, Auth::Subscription) => Some("CLAUDE_CODE_OAUTH_TOKEN".into()),
        (Agent::ClaudeCode, Auth::ApiKey) => Some("ANTHROPIC_API_KEY".into()),
        (Agent::Pi, _) => Some(key_variable(pi_route(model).0)).filter(|name| !name.is_empty()),
    }
}

/// Pi's provider and its name for the model, which may be given together as `provider/name`.
pub(crate) fn pi_route(model: &Model) -> (&str, &str) {
    let name = model.model.as_deref().unwrap_or_default();
    match &model.provider {
        Some(provider) => (provider, name),
        None if model.base_url.is_some() => ("self-hosted", name),
        None => name.split_once('/').unwrap_or(("self-hosted", name)),
    }
}

/// What a person does about a missing or refused login.
pub(crate) fn remedy(agent: Agent, model: &Model) -> String {
    let name = agent.program_name();
    match variable(agent, model).filter(|_| model.paid_by() == Auth::ApiKey) {
        Some(variable) if agent == Agent::Pi => {
            format!("Run `provefab login pi --provider {}`, or set {variable}", pi_route(model).0)
        }
        Some(variable) => format!("Run `provefab login {name} --api-key`, or set {variable}"),
        None if agent == Agent::Pi => {
            format!("Run `provefab login pi --provider {}`", pi_route(model).0)
        }
        None => format!("Run `provefab login {name}`"),
    }
}

pub(crate) fn create_profile(host: &Host, agent: Agent, auth: Auth) -> Result<PathBuf, Fault> {
    let profile = agent.profile(host, auth);
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&profile);
    created.and_then(|()| profile.canonicalize()).map_err(unwritable(&profile))
}

/// A login file, or null if it is missing or no JSON.
pub(crate) fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default()
}

fn checked(key: &SecretString) -> Result<&str, Fault> {
    let key = key.expose_secret().trim_start_matches('\u{feff}').trim();
    // Pi would run a key that starts with `!` as a command.
    match !key.is_empty()
        && !key.starts_with('!')
        && key.bytes().all(|byte| byte.is_ascii_graphic())
    {
        true => Ok(key),
        false => {
            Err(Fault::Permanent("that is no API key: give the key alone, on one line".into()))
        }
    }
}

fn add_to_pi(host: &Host, more: Map<String, Value>) -> Result<(), Fault> {
    let mut logins =
        read(&Agent::Pi.login_file(host, Auth::ApiKey)).as_object().cloned().unwrap_or_default();
    logins.extend(more);
    save(host, Agent::Pi, &logins.into())
}

/// Replaces the login of an API-key profile in one step, with a file that only its owner can read.
fn save(host: &Host, agent: Agent, login: &Value) -> Result<(), Fault> {
    let profile = create_profile(host, agent, Auth::ApiKey)?;
    let path = agent.login_file(host, Auth::ApiKey);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(profile)?;
        file.write_all(login.to_string().as_bytes())?;
        file.persist(&path).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(unwritable(&path))
}
