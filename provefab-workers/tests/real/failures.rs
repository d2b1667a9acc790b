//! Bad input from the model's service, and a broken guard. None of it may end in an answer.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    answer::Stage,
    ports::{sandbox::Command, worker::StageEnd},
};
use provefab_workers::scripted::Step;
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
    assert!(matches!(end, Ok(StageEnd::Aborted(_))), "{end:?}");

    let broken = || Fault::Permanent("user namespaces are refused".into());
    let refuse =
        move |command: &mut Command| if command.lines.is_none() { Err(broken()) } else { Ok(()) };
    let (request, _server) = subject.stage(Stage::Implement, steps()).await;
    assert_eq!(subject.bench.run_altered(request, Arc::new(refuse)).await.end, Err(broken()));
    assert!(!subject.bench.tree.join("ran").exists());
}
