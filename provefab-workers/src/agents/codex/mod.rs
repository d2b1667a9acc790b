//! Codex: a home of its own for each run, linked to one shared login, and tools over MCP.

mod events;

use std::{os::unix::fs::symlink, path::Path};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    answer::Answer,
    ports::{
        sandbox::{Command, Mount},
        worker::Usage,
    },
    settings::Auth,
};
use serde_json::{Value, json};

use super::{Facts, Launch, Reading, Recipe, add_arguments, add_variables, text};
use crate::{stage_files::unwritable, tools::Tool};

pub(super) struct Codex;

const FACTS: Facts = Facts {
    program: "codex",
    package: "@openai/codex",
    profile_variable: "CODEX_HOME",
    login_file: "auth.json",
    tools: &[Tool::Bash, Tool::ApplyPatch],
    probed_models: &["gpt-5.5", "gpt-6.1-sol"],
};

impl Recipe for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn prepare(&self, launch: &Launch<'_>, command: &mut Command) -> Result<(), Fault> {
        let auth = launch.request.model.auth;
        launch.file("config.toml", &config(launch)?)?;
        let schema =
            launch.file("answer.json", &Answer::schema(launch.request.stage).to_string())?;
        // Codex writes a renewed token through the link, so the next run has it too.
        let link = launch.scratch.join(FACTS.login_file);
        symlink(launch.profile.join(FACTS.login_file), &link).map_err(unwritable(&link))?;
        add_arguments(command, ["exec", "--json", "--ignore-rules", "--skip-git-repo-check"]);
        add_arguments(command, ["--output-schema", &schema, "-"]);
        // With no execution environment, Codex has neither a shell nor a way to open a file.
        let home = launch.scratch.to_string_lossy();
        add_variables(command, [("CODEX_HOME", &home), ("CODEX_EXEC_SERVER_URL", "none")]);
        if let Some(key) = launch.host.var("OPENAI_API_KEY").filter(|_| auth == Auth::ApiKey) {
            command.secret_env.insert("CODEX_API_KEY".into(), key.into());
        }
        let hosts: &[&str] = match (auth, launch.base_url) {
            (Auth::ApiKey, None) => &["api.openai.com"],
            // A workspace may be routed to a host of its region.
            (Auth::Subscription, None) => &["chatgpt.com", "*.chatgpt.com", "auth.openai.com"],
            (Auth::Subscription, Some(_)) if launch.signed_in => &["auth.openai.com"],
            (_, Some(_)) => &[],
        };
        command.hosts.extend(hosts.iter().map(|&host| host.into()));
        command.mounts.push(Mount::Hide("/etc/codex".into()));
        Ok(())
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        events::read(event, reading);
    }

    fn salvage_usage(&self, scratch: &Path) -> Option<Usage> {
        events::recorded_usage(&scratch.join("sessions"))
    }

    /// Codex renews a token in its last five minutes or, if it names no expiry, after eight days.
    fn renews_unguarded(&self, login: &Value) -> bool {
        let expiry = || {
            let claims = text(&login["tokens"]["access_token"]).split('.').nth(1)?;
            let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
            Timestamp::from_second(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?)
                .ok()
        };
        let aged = || {
            let renewed: Timestamp = text(&login["last_refresh"]).parse().ok()?;
            renewed.checked_add(SignedDuration::from_hours(8 * 24)).ok()
        };
        expiry()
            .or_else(aged)
            .is_some_and(|due| due < Timestamp::now() + SignedDuration::from_mins(5))
    }
}

fn config(launch: &Launch<'_>) -> Result<String, Fault> {
    let mut config: Value = toml::from_str(include_str!("config.toml")).expect("a valid template");
    config["model"] = launch.model.into();
    config["developer_instructions"] = launch.instructions(include_str!("instructions.md")).into();
    config["projects"] = json!({ launch.root.to_string_lossy(): { "trust_level": "untrusted" } });
    let tools = &mut config["mcp_servers"]["provefab"];
    tools["url"] = launch.bridge.url("mcp").into();
    tools["tool_timeout_sec"] = (launch.request.timeout.as_secs_f64() + 60.0).into();
    if let Some(url) = launch.base_url {
        config["model_provider"] = "provefab".into();
        config["model_providers"] = json!({ "provefab": {
            "name": "provefab",
            "base_url": url.as_str().trim_end_matches('/'),
            "wire_api": "responses",
            "requires_openai_auth": launch.signed_in,
            "request_max_retries": 1,
            "stream_max_retries": 3,
        } });
    }
    toml::to_string(&config)
        .map_err(|error| Fault::Permanent(format!("cannot write Codex's settings: {error}")))
}
