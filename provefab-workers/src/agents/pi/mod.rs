//! Pi: an extension replaces each of its tools with the bridge's tool of the same name and shape.

pub(super) mod providers;

use provefab_core::{
    Fault,
    ports::{sandbox::Command, worker::Usage},
};
use serde_json::{Value, json};

use super::{
    Agent, Facts, Launch, Reading, Recipe, add_arguments, add_variables, count, items,
    lenient_schema, text,
};
use crate::{failure::Failure, login, tools::Tool};

pub(super) struct Pi;

const FACTS: Facts = Facts {
    program: "pi",
    package: "@earendil-works/pi-coding-agent",
    profile_variable: "PI_CODING_AGENT_DIR",
    login_file: "auth.json",
    tools: &[Tool::Bash, Tool::Read, Tool::Edit, Tool::Write],
    probed_models: &["probe"],
};

impl Recipe for Pi {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn prepare(&self, launch: &Launch<'_>, command: &mut Command) -> Result<(), Fault> {
        let model = &launch.request.model;
        let (provider, name) = login::pi_route(model);
        match (providers::hosts(provider), launch.base_url) {
            (Some(hosts), None) => command.hosts.extend(hosts.iter().map(|&host| host.into())),
            (Some(hosts), Some(_)) => {
                command.hosts.extend(hosts[1..].iter().map(|&host| host.into()))
            }
            (None, None) if model.allow_hosts.is_empty() => {
                return Err(Fault::Permanent(format!(
                    "the hosts of model {} are not known. Set `provider`, `base_url` or \
                     `allow_hosts` in its [[models]] entry",
                    model.id
                )));
            }
            (None, _) => {}
        }
        let key = login::key(launch.host, Agent::Pi, model);
        let endpoint = launch.base_url.map(|url| {
            let url = url.as_str().trim_end_matches('/');
            let key = key.as_ref().map_or("none".into(), |(variable, _)| format!("${variable}"));
            let mut config = endpoint(provider, name, url, &key);
            if !launch.signed_in {
                config["apiKey"] = key.into();
            }
            json!({ "name": provider, "config": config })
        });
        command.secret_env.extend(key.map(|(variable, key)| (variable, key.into())));
        let tools = &launch.bridge.tools;
        let names: Vec<_> = tools.iter().map(|tool| tool.name()).chain(["submit"]).collect();
        let settings = json!({
            "url": launch.bridge.url("mcp"),
            "instructions": launch.instructions(include_str!("instructions.md")),
            "tools": Vec::from_iter(tools.iter().map(Tool::definition)),
            "answer": lenient_schema(launch.request.stage),
            "provider": endpoint,
        });
        let settings = launch.file("launch.json", &settings.to_string())?;
        let extension = launch.file("provefab.js", include_str!("extension.js"))?;
        add_arguments(command, ["-p", "--mode", "json", "--provider", provider, "--model", name]);
        add_arguments(command, ["--offline", "--no-session", "--no-context-files"]);
        match &launch.project_settings {
            // Pi looks for them in its working folder, which means nothing else to it.
            Some(settings) => {
                launch.file("project/.pi/settings.json", settings)?;
                let enter = ["sh", "-c", r#"cd "$HOME/project" && exec "$@""#, "sh"];
                command.argv.splice(..0, enter.map(String::from));
                add_arguments(command, ["--approve"]);
            }
            None => add_arguments(command, ["--no-approve"]),
        }
        add_arguments(
            command,
            ["--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"],
        );
        // Without both of these, Pi reads its prompt from files in the profile.
        add_arguments(command, ["--system-prompt", "Provefab", "--append-system-prompt", ""]);
        add_arguments(command, ["-e", &extension, "--tools", &names.join(",")]);
        let profile = launch.profile.to_string_lossy();
        add_variables(
            command,
            [(FACTS.profile_variable, &profile), ("PROVEFAB_LAUNCH", &settings)],
        );
        Ok(())
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        let message = &event["message"];
        match text(&event["type"]) {
            "message_end" if message["role"] == "assistant" => {
                let usage = &message["usage"];
                reading.usage += Usage {
                    input: count(&usage["input"]),
                    cache_read: count(&usage["cacheRead"]),
                    cache_write: count(&usage["cacheWrite"]),
                    output: count(&usage["output"]),
                };
                // Pi exits with 0 after an error, and this is the only sign of one.
                let failed = matches!(text(&message["stopReason"]), "error" | "aborted");
                reading.failure = failed.then(|| Failure::new(text(&message["errorMessage"])));
                reading.replies += u32::from(!failed);
                if !reading.submitted {
                    reading.answer =
                        items(&message["content"]).map(|part| text(&part["text"])).collect();
                }
            }
            "tool_execution_end" if event["toolName"] == "submit" && event["isError"] == false => {
                reading.answer = event["result"]["details"].to_string();
                reading.submitted = true;
            }
            "agent_settled" => reading.settled = true,
            _ => {}
        }
    }
}

/// A listed provider keeps its models and its format behind `url`. Any other speaks chat completions.
fn endpoint(provider: &str, model: &str, url: &str, key: &str) -> Value {
    match providers::hosts(provider) {
        Some(_) if provider == "anthropic" => json!({ "baseUrl": url.trim_end_matches("/v1") }),
        Some(_) => json!({ "baseUrl": url }),
        None => json!({
            "baseUrl": url,
            "apiKey": key,
            "api": "openai-completions",
            "models": [{
                "id": model, "name": model, "reasoning": false, "input": ["text"],
                "cost": { "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0 },
                "contextWindow": 128_000, "maxTokens": 16_384,
            }],
        }),
    }
}
