//! Bad input from the model's service, and a broken guard. None of it may end in an answer.

use std::{fs, path::Path, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    answer::Stage,
    ports::{sandbox::Command, worker::StageEnd},
};
use provefab_workers::{Agent, scripted::Step};
use serde_json::json;

use crate::{
    bench::Alteration,
    subject::{Kind, Subject, answer},
};

pub async fn a_missing_answer_and_a_hang_are_no_success(subject: Subject) {
    for text in ["Looks good to me.", r#"{"verdict": "fine"}"#] {
        let (request, _server) = subject.stage(Stage::Review, vec![Step::Text(text.into())]).await;
        let end = subject.bench.run(request).await.end;
        assert!(matches!(end, Ok(StageEnd::Malformed(_))), "{text}: {end:?}");
    }
    let (mut request, _server) = subject.stage(Stage::Review, vec![Step::Hang]).await;
    request.timeout = Duration::from_secs(2);
    assert_eq!(subject.bench.run(request).await.end, Ok(StageEnd::TimedOut));
}

pub async fn each_error_of_the_service_has_its_class(subject: Subject) {
    let fault = async |step: Step| {
        let (request, _server) = subject.stage(Stage::Review, vec![Step::shell("ls"), step]).await;
        let outcome = subject.bench.run(request).await;
        assert!(outcome.usage.input >= 60, "a failed run counts: {outcome:?}");
        outcome.end.unwrap_err()
    };
    let reset = Timestamp::now() + SignedDuration::from_hours(30);
    let limit = json!({ "error": { "type": "usage_limit_reached", "message": "Limit", "resets_at": reset.as_second() } });
    // The agents wait between their own retries, so these run together.
    let (signed_out, limited, unknown, cut, garbled, down) = tokio::join!(
        fault(Step::error(401, "authentication_error", "Wrong key")),
        fault(Step::Status(429, limit, vec![("retry-after".into(), "7200".into())])),
        fault(Step::error(404, "not_found_error", "No such model")),
        fault(Step::Cut),
        fault(Step::Garbage),
        fault(Step::error(500, "api_error", "Down")),
    );
    let remedy = format!("`provefab login {}", subject.agent().program_name());
    assert!(matches!(&signed_out, Fault::SignIn(text) if text.contains(&remedy)), "{signed_out:?}");
    let Fault::RateLimited { until, .. } = limited else { panic!("{limited:?}") };
    // Claude Code learns of a reset only on a subscription.
    if subject.kind != Kind::Claude {
        assert!((-1..=60).contains(&until.unwrap().duration_since(reset).as_secs()), "{until:?}");
    }
    assert!(matches!(unknown, Fault::Permanent(_)), "{unknown:?}");
    assert!(
        [&cut, &garbled, &down].iter().all(|fault| fault.is_transient()),
        "{cut:?} {garbled:?} {down:?}"
    );
}

pub async fn a_lost_guard_or_a_broken_sandbox_is_no_success(subject: Subject) {
    let steps = || vec![Step::shell("touch ran"), answer(Stage::Implement, "done")];

    let (request, server) = subject.stage(Stage::Implement, steps()).await;
    let model = server.address().to_string();
    let unreachable: Alteration = Arc::new(move |command| {
        command.hosts.retain(|host| *host == model);
        Ok(())
    });
    let end = subject.bench.run_altered(request, unreachable).await.end;
    assert!(matches!(end, Ok(StageEnd::Aborted(_)) | Err(Fault::Permanent(_))), "{end:?}");

    // Each of these lets the agent start, and loses its first command on the way to the guard.
    let sabotage: &[(&str, &str, &str)] = match subject.agent() {
        Agent::Codex => &[("config.toml", "tool_timeout_sec = ", "tool_timeout_sec = 0.000001 # ")],
        Agent::ClaudeCode => &[
            ("settings.json", "/hook", "/crashed"),
            ("shell", "/ticket/", "/crashed/"),
            ("shell", "#!/usr/bin/env bash", "#!/missing"),
        ],
        Agent::Pi => &[("launch.json", "/mcp", "/crashed")],
    };
    for &(file, whole, broken) in sabotage {
        let damage = move |command: &mut Command| {
            if let Some(home) = command.env.get("HOME") {
                let file = Path::new(home).join(file);
                fs::write(&file, fs::read_to_string(&file).unwrap().replace(whole, broken))
                    .unwrap();
            }
            Ok(())
        };
        let steps = vec![Step::shell("sleep 5; touch ran"), answer(Stage::Implement, "done")];
        let (request, _server) = subject.stage(Stage::Implement, steps).await;
        let end = subject.bench.run_altered(request, Arc::new(damage)).await.end;
        assert!(
            matches!(&end, Ok(StageEnd::Aborted(why)) if why.raw().contains("guard")),
            "{broken}: {end:?}"
        );
    }

    let broken = || Fault::Permanent("user namespaces are refused".into());
    let refuse =
        move |command: &mut Command| if command.lines.is_none() { Err(broken()) } else { Ok(()) };
    let (request, _server) = subject.stage(Stage::Implement, steps()).await;
    assert_eq!(subject.bench.run_altered(request, Arc::new(refuse)).await.end, Err(broken()));
    assert!(!subject.bench.tree.join("ran").exists());
}

#[tokio::test]
async fn a_provider_that_pi_does_not_know_is_a_fault_in_the_settings() {
    let mut subject = Subject::new(Kind::Pi).await;
    subject.model.allow_hosts = vec!["model.invalid".into()];
    let end =
        subject.bench.run(subject.bench.request(Stage::Plan, subject.model.clone())).await.end;
    assert!(matches!(&end, Err(Fault::Permanent(text)) if text.contains("local")), "{end:?}");
}
