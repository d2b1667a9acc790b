//! `provefab login`: signs in, in Provefab's own profile. No form of it needs a browser here.

use std::{
    env,
    io::{self, IsTerminal, Read},
};

use provefab_trackers::github::Site;
use provefab_workers::{Agent, login};
use secrecy::SecretString;

use crate::{
    args::{Login, Service},
    assembly,
    failure::{Failure, Result},
    home::Home,
    secrets::Secrets,
    terminal,
};

const SECRET_BYTES: u64 = 16 * 1024;

pub(super) fn run(home: Home, args: Login) -> Result<()> {
    if args.site.is_some() && args.service != Service::Github {
        return Err(Failure::Usage("--site is for `provefab login github` only".into()));
    }
    if (args.import || args.provider.is_some()) && args.service != Service::Pi {
        return Err(Failure::Usage(
            "--provider and --import are for `provefab login pi` only".into(),
        ));
    }
    home.create()?;
    let secrets = Secrets::load(&home)?;
    let agent = match args.service {
        Service::Codex => Agent::Codex,
        Service::Claude => Agent::ClaudeCode,
        Service::Pi => Agent::Pi,
        Service::Jev => {
            secrets.store_jev_key(&read_secret("TypeSafe API key")?)?;
            return terminal::print(format_args!(
                "The key is stored. It is used while {} has a [jev] table, such as `model = \"jev-1.13.0\"`.",
                home.settings().display()
            ));
        }
        Service::Github => {
            let site = args.site.as_deref().map(host_of).transpose()?;
            secrets.store_github_token(site.as_deref(), &read_secret("GitHub token")?)?;
            return terminal::print(format_args!(
                "The token is stored in {}.",
                home.credentials().display()
            ));
        }
    };
    let host = assembly::worker_host(&home, &secrets)?;
    match (agent, args.provider.as_deref()) {
        _ if args.import => {
            let providers =
                login::import_pi(&host, &env::home_dir().unwrap_or_default().join(".pi/agent"))?;
            return terminal::print(format_args!(
                "Imported the logins for {}.",
                providers.join(", ")
            ));
        }
        (_, provider) if !args.api_key => {
            let mut command = login::sign_in_command(&host, agent, provider)
                .map_err(|fault| Failure::Unrecognised(fault.to_string()))?;
            let name = agent.program_name();
            let status = command
                .status()
                .map_err(|why| Failure::Failed(format!("cannot start {name}: {why}")))?;
            if !status.success() {
                return Err(Failure::Failed(format!(
                    "{name} did not sign in ({status}); try again, or give a key with --api-key"
                )));
            }
            return terminal::print(format_args!("{agent} is signed in."));
        }
        (Agent::Codex, _) => login::store_codex_key(&host, &read_secret("OpenAI API key")?)?,
        (Agent::ClaudeCode, _) => {
            secrets.store_anthropic_key(&read_secret("Anthropic API key")?)?
        }
        (Agent::Pi, Some(provider)) => {
            login::store_pi_key(&host, provider, &read_secret("API key")?)?
        }
        (Agent::Pi, None) => {
            return Err(Failure::Usage("say whose key it is, as in --provider openai".into()));
        }
    }
    terminal::print("The key is stored. A [[models]] entry uses it with `auth = \"api_key\"`.")
}

/// The host of a site that was given as a host or as an address.
fn host_of(site: &str) -> Result<String> {
    let address = if site.contains("://") { site.to_owned() } else { format!("https://{site}") };
    let site = Site::new(Some(&address), None);
    site.map(|site| site.host().to_owned()).map_err(|why| Failure::Usage(format!("--site: {why}")))
}

/// Asks for a secret without showing it, or takes it from a pipe.
fn read_secret(what: &str) -> Result<SecretString> {
    let text = match io::stdin().is_terminal() {
        true => rpassword::prompt_password(format!("{what}: ")),
        false => io::read_to_string(io::stdin().take(SECRET_BYTES)),
    };
    let text = text.map_err(|why| Failure::Failed(format!("cannot read the {what}: {why}")))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::Usage(format!(
            "that is no {what}; type it, or give it alone on standard input"
        )));
    }
    Ok(secret.into())
}
