//! Each worker as the implementer of an issue, with another as its reviewer.

use tokio::runtime::Runtime;

use crate::{
    codex::{KEY, scripted},
    support::{GATE, hosted::Hosted, process::Ran},
};

fn reaches_a_pull_request(implementer: &str, reviewer: &str) {
    let (runtime, hosted) = (Runtime::new().unwrap(), Hosted::new());
    let (model, _) = scripted(&runtime, "echo hello > greeting.txt");
    let entry = |worker: &str, tier: &str| {
        let name = match worker {
            "command" => return hosted.machine.scripted_model(worker).replace("standard", tier),
            "codex" => "gpt-5.5",
            "claude-code" => "sonnet",
            _ => "qwen3-coder",
        };
        format!(
            "[[models]]\nid = '{worker}'\nworker = '{worker}'\nmodel = '{name}'\ntier = '{tier}'\n\
             auth = 'api_key'\nbase_url = '{}'\nprice_in = 1\nprice_out = 5\n",
            model.base_url()
        )
    };
    let models = entry(implementer, "standard") + &entry(reviewer, "frontier");
    hosted.machine.only_settings(&(models + &hosted.entry(GATE)));
    let issue = hosted.open_issue(&["provefab"]);

    let mut run = hosted.provefab(&["run", "--once"]);
    Ran::of(run.env("OPENAI_API_KEY", KEY).env("ANTHROPIC_API_KEY", KEY)).exits(0);

    hosted.assert_done(&issue);
    let record = hosted.run(&["log", "1", "--json"]).json_lines();
    let routed = record.iter().filter(|entry| entry["kind"] == "routed");
    // No test proves this fix, so it goes back to its implementer once.
    assert_eq!(
        Vec::from_iter(routed.map(|it| &it["model"])),
        [implementer, implementer, implementer, reviewer]
    );
    assert!(hosted.only_pull().body.contains("another model family approved"));
}

#[test]
fn codex_implements_and_claude_code_reviews() {
    reaches_a_pull_request("codex", "claude-code");
}

#[test]
fn claude_code_implements_and_pi_reviews() {
    reaches_a_pull_request("claude-code", "pi");
}

#[test]
fn pi_implements_and_a_command_reviews() {
    reaches_a_pull_request("pi", "command");
}

#[test]
fn a_command_implements_and_codex_reviews() {
    reaches_a_pull_request("command", "codex");
}
