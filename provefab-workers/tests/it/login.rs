//! Profiles and logins, with scripts in place of the agents.

use std::{fs, os::unix::fs::PermissionsExt};

use provefab_core::{Fault, answer::Stage, settings::Auth};
use provefab_workers::{Agent, login};
use serde_json::{Value, json};

use crate::bench::{Bench, write};

fn with_agents(names: &[&str]) -> Bench {
    let mut bench = Bench::new();
    for name in names {
        let script = "#!/bin/sh\necho \"$* in $CODEX_HOME$CLAUDE_CONFIG_DIR$PI_CODING_AGENT_DIR\"";
        write(bench.home.join("bin").join(name), script);
    }
    bench.set("PATH", &bench.home.join("bin").display().to_string());
    bench
}

fn signed_in(bench: &Bench) -> Vec<String> {
    let models = login::signed_in_models(&bench.host());
    models.iter().map(|model| format!("{} {}", model.id, model.auth)).collect()
}

#[test]
fn the_default_models_are_those_of_agents_both_installed_and_signed_in() {
    let mut bench = with_agents(&["codex"]);
    bench.set("ANTHROPIC_API_KEY", "invented");
    write(bench.home.join(".codex/auth.json"), r#"{"tokens": {}}"#);
    assert!(signed_in(&bench).is_empty());
    login::store_codex_key(&bench.host(), &"invented\r\n".into()).unwrap();
    assert_eq!(signed_in(&bench), ["codex-gpt api_key"]);
    write(bench.home.join(".provefab/codex/auth.json"), r#"{"tokens": {}}"#);
    write(bench.home.join("bin/claude"), "#!/bin/sh\n");
    assert_eq!(
        signed_in(&bench),
        ["claude-sonnet api_key", "claude-opus api_key", "codex-gpt subscription"]
    );
}

#[test]
fn a_sign_in_goes_to_provefabs_own_profile_and_needs_no_browser() {
    let bench = with_agents(&["codex", "claude", "pi"]);
    for (agent, arguments) in [
        (Agent::Codex, "login --device-auth"),
        (Agent::ClaudeCode, "auth login --claudeai"),
        (Agent::Pi, "auth login openai --no-browser"),
    ] {
        let mut command = login::sign_in_command(&bench.host(), agent, Some("openai")).unwrap();
        let said = String::from_utf8(command.output().unwrap().stdout).unwrap();
        let profile = agent.profile(&bench.host(), Auth::Subscription);
        assert!(said.starts_with(&format!("{arguments} in ")), "{said}");
        assert!(said.contains(profile.to_str().unwrap()), "{said}");
        assert_eq!(profile.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn pis_logins_are_private_and_add_up() {
    let bench = Bench::new();
    let (host, own) = (bench.host(), bench.home.join(".pi/agent"));
    assert!(matches!(login::import_pi(&host, &own), Err(Fault::SignIn(_))));
    write(own.join("auth.json"), r#"{"xai": {"type": "oauth"}}"#);
    login::store_pi_key(&host, "groq", &" invented\n".into()).unwrap();
    assert_eq!(login::import_pi(&host, &own).unwrap(), ["xai"]);
    for wrong in ["", "two words", "!true"] {
        assert!(login::store_pi_key(&host, "groq", &wrong.into()).is_err());
    }
    let file = bench.home.join(".provefab/pi/auth.json");
    let saved: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    assert_eq!(
        saved,
        json!({ "groq": { "type": "api_key", "key": "invented" }, "xai": { "type": "oauth" } })
    );
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn an_agent_that_is_missing_or_signed_out_is_named_with_its_fix() {
    let bench = with_agents(&["codex"]);
    let end = async |agent| {
        let model = login::default_models(agent).remove(0);
        bench.run(bench.request(Stage::Plan, model)).await.end
    };
    let signed_out = end(Agent::Codex).await;
    assert!(
        matches!(signed_out, Err(Fault::SignIn(text)) if text.ends_with("`provefab login codex`"))
    );
    let missing = end(Agent::ClaudeCode).await;
    assert!(
        matches!(missing, Err(Fault::Permanent(text)) if text.contains("npm install -g @anthropic-ai/claude-code"))
    );
}

#[tokio::test]
async fn a_program_that_only_claims_success_does_not_pass_the_probe() {
    let mut bench = with_agents(&[]);
    bench.set("OPENAI_API_KEY", "invented-key");
    let answer = json!({ "type": "item.completed", "item": { "type": "agent_message", "text": r#"{"verdict": "approve"}"# } });
    let script =
        format!("#!/bin/sh\ncat <<'E'\n{answer}\n{}\nE", json!({ "type": "turn.completed" }));
    write(bench.home.join("bin/codex"), &script);
    let model = login::signed_in_models(&bench.host()).remove(0);
    let end = bench.run(bench.request(Stage::Review, model)).await.end;
    assert!(
        matches!(&end, Err(Fault::Permanent(text)) if text.contains("its commands did not run")),
        "{end:?}"
    );
}
