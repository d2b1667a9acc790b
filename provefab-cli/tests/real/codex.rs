//! The unmodified Codex CLI, talking to a scripted model on loopback.

use std::fs::File;

use provefab_core::answer::Stage;
use provefab_workers::scripted::{ScriptedModel, Step};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::{GATE, Machine, hosted::Hosted, process::Ran, text, write};

pub const KEY: &str = "sk-invented-key-that-opens-nothing";

/// A model that makes its change with `command`, and the `[[models]]` entry for Codex on it.
pub fn scripted(runtime: &Runtime, command: &'static str) -> (ScriptedModel, String) {
    let model = ScriptedModel::choosing(move |request| match request.stage() {
        Stage::Plan => Step::Answer(json!({"kind": "bugfix", "summary": "Mend it."})),
        Stage::Review => Step::Answer(json!({"verdict": "approve"})),
        _ if request.tool_results().is_empty() => Step::shell(command),
        _ => Step::Answer(json!({"summary": "Mended it."})),
    });
    let model = runtime.block_on(model).unwrap();
    let entry = format!(
        "[[models]]\nid = 'codex-gpt'\nworker = 'codex'\nmodel = 'gpt-5.5'\ntier = 'standard'\n\
         auth = 'api_key'\nbase_url = '{}'\n",
        model.base_url()
    );
    (model, entry)
}

#[test]
fn the_demo_runs_on_the_users_own_agent_and_keeps_out_of_their_record() {
    let (runtime, machine) = (Runtime::new().unwrap(), Machine::bare());
    let (_model, codex) =
        scripted(&runtime, "sed -i 's|items / per_page|items.div_ceil(per_page)|' src/lib.rs");
    machine.only_settings(&codex);
    let mut demo = machine.provefab(&["demo", "--worker", "codex", "--json"]);
    let ran = Ran::of(demo.env("OPENAI_API_KEY", KEY)).exits(0);
    assert!(text(&ran.json(), "body").contains("codex-gpt") && !ran.stderr.contains("replayed"));
    assert!(!machine.home.join("provefab.db").exists());
}

#[test]
fn an_issue_reaches_one_pull_request_and_a_second_run_changes_nothing() {
    let runtime = Runtime::new().unwrap();
    let (model, codex) = scripted(&runtime, "echo hello > greeting.txt");
    let hosted = Hosted::new();
    let (machine, issue) = (&hosted.machine, hosted.open_issue(&["provefab"]));
    // The other family is of another tier, so it can be chosen only for being another family.
    let critic = machine.scripted_model("critic").replace("'standard'", "'frontier'");
    machine.only_settings(&(codex + &critic + &hosted.entry(GATE)));
    write(&machine.root.join("key"), KEY);
    let key = File::open(machine.root.join("key")).unwrap();
    Ran::of(hosted.provefab(&["login", "codex", "--api-key"]).stdin(key)).exits(0);

    hosted.run(&["run", "--once"]).exits(0);

    hosted.assert_done(&issue);
    let record = hosted.run(&["log", "1", "--json"]).json_lines();
    let routed = record.iter().filter(|entry| entry["kind"] == "routed");
    // No test proves this fix, so it goes back to its implementer once.
    assert_eq!(
        Vec::from_iter(routed.map(|it| &it["model"])),
        ["codex-gpt", "codex-gpt", "codex-gpt", "critic"]
    );
    let requests = model.requests();
    assert!(requests[0].mentions("It says helo."));
    assert!(requests.iter().all(|request| request.credential.as_deref() == Some(KEY)));

    hosted.assert_changes_nothing(&mut hosted.provefab(&["run", "--once"]));
    assert_eq!(model.requests().len(), requests.len());
}
