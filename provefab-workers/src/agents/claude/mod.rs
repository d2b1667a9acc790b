//! Claude Code: its own Bash tool through a wrapper, and file tools over MCP.

mod events;

use std::{fs, os::unix::fs::PermissionsExt};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Mount},
    settings::Auth,
};
use serde_json::{Value, json};

use super::{Facts, Launch, Reading, Recipe, add_arguments, add_variables, lenient_schema};
use crate::{bridge::NAMESPACE, login, stage_files::unwritable, tools::Tool};

pub(super) struct ClaudeCode;

const FACTS: Facts = Facts {
    program: "claude",
    package: "@anthropic-ai/claude-code",
    profile_variable: "CLAUDE_CONFIG_DIR",
    login_file: ".credentials.json",
    tools: &[Tool::Read, Tool::Edit, Tool::Write],
    probed_models: &["sonnet"],
};

/// What Claude Code would otherwise load, send or start by itself.
const DISABLED: [&str; 6] = [
    "ATTACHMENTS",
    "AUTO_MEMORY",
    "BACKGROUND_TASKS",
    "CLAUDE_MDS",
    "GIT_INSTRUCTIONS",
    "NONESSENTIAL_TRAFFIC",
];

impl Recipe for ClaudeCode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn prepare(&self, launch: &Launch<'_>, command: &mut Command) -> Result<(), Fault> {
        let Launch { bridge, request, .. } = launch;
        let hook =
            json!({ "matcher": "Bash", "hooks": [{ "type": "http", "url": bridge.url("hook") }] });
        let settings = json!({ "hooks": { "PreToolUse": [hook] } });
        let settings = launch.file("settings.json", &settings.to_string())?;
        let servers =
            json!({ "mcpServers": { "provefab": { "type": "http", "url": bridge.url("mcp") } } });
        let servers = launch.file("mcp.json", &servers.to_string())?;
        let instructions = launch.instructions(include_str!("instructions.md"));
        add_arguments(command, ["-p", "--output-format", "stream-json", "--verbose"]);
        add_arguments(
            command,
            ["--model", launch.model, "--no-session-persistence", "--restricted"],
        );
        add_arguments(command, ["--setting-sources", "", "--settings", &settings]);
        add_arguments(command, ["--strict-mcp-config", "--mcp-config", &servers]);
        add_arguments(
            command,
            ["--disable-slash-commands", "--append-system-prompt", &instructions],
        );
        add_arguments(command, ["--json-schema", &lenient_schema(request.stage).to_string()]);
        // Bash is not on the allowed list, so it runs only when the hook has answered.
        add_arguments(command, ["--permission-mode", "dontAsk", "--tools", "Bash"]);
        add_arguments(command, ["--allowedTools", NAMESPACE]);

        let wrapper =
            launch.file("shell", concat!("#!/usr/bin/env bash\n", include_str!("shell.sh")))?;
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o700))
            .map_err(unwritable(launch.scratch))?;
        let patience = request.timeout.as_millis().min(i32::MAX as u128).to_string();
        command
            .env
            .extend(DISABLED.map(|name| (format!("CLAUDE_CODE_DISABLE_{name}"), "1".into())));
        add_variables(
            command,
            [
                (FACTS.profile_variable, &launch.profile.to_string_lossy()),
                // Unlike CLAUDE_CODE_SHELL, this has no fallback to a plain shell.
                ("CLAUDE_CODE_SHELL_PREFIX", &wrapper),
                ("PROVEFAB_BRIDGE_PORT", &bridge.address.port().to_string()),
                ("PROVEFAB_BRIDGE_TOKEN", &bridge.token),
                ("BASH_DEFAULT_TIMEOUT_MS", &patience),
                ("BASH_MAX_TIMEOUT_MS", &patience),
                ("CLAUDE_CODE_MAX_RETRIES", "4"),
                ("ENABLE_TOOL_SEARCH", "false"),
            ],
        );
        command.mounts.push(Mount::Hide("/etc/claude-code".into()));
        connect(launch, command);
        Ok(())
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        events::read(event, reading);
    }
}

/// The model's address and the way to sign in there.
fn connect(launch: &Launch<'_>, command: &mut Command) {
    let model = &launch.request.model;
    let key = login::key(launch.host, super::Agent::ClaudeCode, model);
    match key {
        Some((name, key)) => drop(command.secret_env.insert(name, key.into())),
        None if !launch.signed_in => add_variables(command, [("ANTHROPIC_API_KEY", "none")]),
        None if model.auth == Auth::Subscription => {
            command.hosts.push("platform.claude.com".into())
        }
        None => {}
    }
    match launch.base_url.map(|url| url.as_str().trim_end_matches('/').trim_end_matches("/v1")) {
        Some(url) => add_variables(command, [("ANTHROPIC_BASE_URL", url)]),
        None => command.hosts.push("api.anthropic.com".into()),
    }
}
