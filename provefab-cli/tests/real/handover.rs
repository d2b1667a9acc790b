//! A subscription at its limit, with the unmodified Claude Code and a scripted model on loopback.

use std::{
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use jiff::Timestamp;
use provefab_core::answer::Stage;
use provefab_workers::scripted::{ScriptedModel, Step};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::support::{GATE, hosted::Hosted, process::Ran, text, write};

const TOKEN: &str = "invented-subscription-token";
const LIMIT_SECONDS: i64 = 20;

fn limit(reset: i64) -> Step {
    let headers = [
        ("status", "rejected".into()),
        ("reset", reset.to_string()),
        ("representative-claim", "five_hour".into()),
    ];
    let headers =
        headers.map(|(name, value)| (format!("anthropic-ratelimit-unified-{name}"), value));
    Step::Status(429, json!({ "error": { "type": "rate_limit_error" } }), headers.into())
}

#[test]
fn the_api_key_takes_over_mid_task_and_hands_back_after_the_reset() {
    let (runtime, hosted) = (Runtime::new().unwrap(), Hosted::new());
    let reset = Arc::new(OnceLock::new());
    let resets = reset.clone();
    let model = ScriptedModel::choosing(move |request| {
        let now = Timestamp::now().as_second();
        if request.stage() == Stage::Plan {
            return Step::Answer(json!({"kind": "chore", "summary": "Mend it."}));
        }
        let reset = *resets.get_or_init(|| now + LIMIT_SECONDS);
        match request.credential.as_deref() {
            Some(TOKEN) if now < reset => limit(reset),
            _ if request.tool_results().is_empty() => Step::shell("echo hello > greeting.txt"),
            _ => Step::Answer(json!({"summary": "Mended it."})),
        }
    });
    let (model, machine) = (runtime.block_on(model).unwrap(), &hosted.machine);
    let entries = ["api_key", "subscription"].map(|auth| {
        format!(
            "[[models]]\nid = '{auth}'\nworker = 'claude-code'\nmodel = 'sonnet'\ntier = 'standard'\n\
             auth = '{auth}'\nbase_url = '{}'\n",
            model.base_url()
        )
    });
    let critic = machine.scripted_model("critic").replace("'standard'", "'frontier'");
    machine.only_settings(&(entries.concat() + &critic + &hosted.entry(GATE)));
    let expiry = Timestamp::now().as_millisecond() + 7_200_000;
    let login = json!({ "claudeAiOauth": {
        "accessToken": TOKEN, "refreshToken": "invented", "expiresAt": expiry, "scopes": ["user:inference"],
    } });
    write(&machine.home.join("claude/.credentials.json"), &login.to_string());
    let models_of = |task| {
        hosted.open_issue(&["provefab"]);
        Ran::of(hosted.provefab(&["run", "--once"]).env("ANTHROPIC_API_KEY", "invented-key"))
            .exits(0);
        let record = hosted.run(&["log", task, "--json"]).json_lines();
        let routed = record.iter().filter(|entry| entry["kind"] == "routed");
        routed
            .map(|entry| format!("{}: {}", text(entry, "model"), text(entry, "why")))
            .collect::<Vec<_>>()
    };
    let ids = |routes: &[String]| {
        Vec::from_iter(routes.iter().map(|it| it.split_once(':').unwrap().0.to_owned()))
    };

    let first = models_of("1");
    assert_eq!(ids(&first), ["subscription", "subscription", "api_key", "critic"]);
    assert!(
        first[2].contains("subscription is paused") && !first[2].contains("retry"),
        "{first:#?}"
    );
    assert!(
        hosted.only_pull().body.contains('$'),
        "the key's run is priced from the built-in table"
    );

    let wait = reset.get().unwrap() + 1 - Timestamp::now().as_second();
    thread::sleep(Duration::from_secs(wait.try_into().unwrap_or(0)));
    assert_eq!(ids(&models_of("2")), ["subscription", "subscription", "critic"]);
}
