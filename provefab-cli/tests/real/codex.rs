//! The unmodified Codex CLI, talking to a scripted model on loopback.

use std::fs::File;

use provefab_core::answer::Stage;
use provefab_workers::scripted::{ScriptedModel, Step};
use serde_json::json;

use crate::support::{GATE, hosted::Hosted, process::Ran, write};

const KEY: &str = "sk-invented-key-that-opens-nothing";

#[test]
fn an_issue_reaches_one_pull_request_and_a_second_run_changes_nothing() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let model = ScriptedModel::choosing(|request| match request.stage() {
        Stage::Plan => Step::Answer(json!({"kind": "bugfix", "summary": "Correct the spelling."})),
        _ if request.tool_results().is_empty() => Step::shell("echo hello > greeting.txt"),
        _ => Step::Answer(json!({"summary": "Corrected the spelling."})),
    });
    let model = runtime.block_on(model).unwrap();
    let hosted = Hosted::new();
    let (machine, issue) = (&hosted.machine, hosted.open_issue(&["provefab"]));
    let codex = format!(
        "[[models]]\nid = 'codex-gpt'\nworker = 'codex'\nmodel = 'gpt-5.5'\ntier = 'standard'\n\
         auth = 'api_key'\nbase_url = '{}'\n",
        model.base_url()
    );
    // The other family is of another tier, so it can be chosen only for being another family.
    let critic = machine.scripted_model("critic").replace("'standard'", "'frontier'");
    write(&machine.home.join("provefab.toml"), &(codex + &critic + &hosted.entry(GATE)));
    write(&machine.root.join("key"), KEY);
    let key = File::open(machine.root.join("key")).unwrap();
    Ran::of(hosted.provefab(&["login", "codex", "--api-key"]).stdin(key)).exits(0);

    hosted.run(&["run", "--once"]).exits(0);

    hosted.assert_done(&issue);
    let record = hosted.run(&["log", "1", "--json"]).json_lines();
    let routed = record.iter().filter(|entry| entry["kind"] == "routed");
    assert_eq!(Vec::from_iter(routed.map(|it| &it["model"])), ["codex-gpt", "codex-gpt", "critic"]);
    let requests = model.requests();
    assert!(requests[0].mentions("It says helo."));
    assert!(requests.iter().all(|request| request.credential.as_deref() == Some(KEY)));

    hosted.assert_changes_nothing(&mut hosted.provefab(&["run", "--once"]));
    assert_eq!(model.requests().len(), requests.len());
}
