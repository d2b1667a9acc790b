//! What a worker does when all goes well, and what the guard adds.

use std::fs;

use provefab_core::{
    answer::{Answer, Stage},
    ports::worker::{Attachment, StageEnd, Usage},
};
use provefab_workers::{Agent, scripted::Step};
use serde_json::json;

use crate::{
    bench::write,
    subject::{Kind, Subject, answer},
};

pub async fn each_stage_gives_its_answer(subject: Subject) {
    let finding = json!({ "severity": "blocking", "text": "Überlauf", "line": 3 });
    for (stage, given) in [
        (Stage::Plan, json!({ "summary": "s", "kind": "bugfix", "files": ["a"], "outcome": null })),
        (Stage::Plan, json!({ "outcome": "question", "summary": "Which notes?" })),
        (Stage::Implement, json!({ "summary": "Changed them." })),
        (Stage::Review, json!({ "verdict": "changes", "findings": [finding] })),
    ] {
        let (request, server) = subject.stage(stage, vec![Step::Answer(given.clone())]).await;
        let expected = Answer::parse(stage, &given.to_string()).unwrap();
        assert_eq!(subject.bench.run(request).await.end, Ok(StageEnd::Answered(expected)));
        let asked: Vec<_> = server.requests().iter().map(|request| request.stage()).collect();
        assert_eq!(asked, Vec::from_iter((subject.kind != Kind::Command).then_some(stage)));
    }
}

pub async fn file_tools_change_the_tree_and_every_call_is_recorded(subject: Subject) {
    let bench = &subject.bench;
    let attachment = bench.home.join(".provefab/runs/0/attachments/big.diff");
    let mut steps = vec![
        subject.create("new folder/né.txt", "it's $new"),
        subject.replace("notes.txt", "old", "fixed"),
        subject.replace("notes.txt", "absent", "never"),
        Step::shell(format!("cat notes.txt '{}' | tr a-z A-Z; exit 3", attachment.display())),
        Step::shell("seq 3000000"),
        answer(Stage::Implement, "done"),
    ];
    if subject.agent() != Agent::Codex {
        steps.insert(5, Step::Tool("read".into(), json!({ "path": bench.tree.join("notes.txt") })));
    }
    let replies = steps.len() as u64;
    let (mut request, server) = subject.stage(Stage::Implement, steps).await;
    request.attachments.push(Attachment { name: "big.diff", content: "attached".into() });
    let log_dir = request.log_dir.clone();
    let outcome = bench.run(request).await;

    assert_eq!(outcome.summary(), "done");
    assert_eq!(bench.read("new folder/né.txt"), "it's $new\n");
    assert_eq!(bench.read("notes.txt"), "fixed\n");
    assert_eq!(fs::read_dir(&bench.tree).unwrap().count(), 2);
    let results = server.requests().last().unwrap().tool_results();
    assert!(
        results[3].contains("FIXED\nATTACHED") && results[3].contains("exited with 3"),
        "{results:?}"
    );
    assert!(results[4].contains("3000000") && results[4].len() < 30_000);
    assert!(results.get(5).is_none_or(|read| read.starts_with("fixed")), "{:?}", results.get(5));
    let usage = Usage {
        input: 60 * replies,
        cache_read: 40 * replies,
        cache_write: 0,
        output: 10 * replies,
    };
    assert_eq!(outcome.usage, usage);
    assert_eq!(outcome.calls[4], "bash seq 3000000");
    let record = fs::read_to_string(log_dir.join("tool-calls.jsonl")).unwrap();
    assert_eq!([outcome.calls.len(), record.lines().count()], [results.len(); 2]);
    let mut kept: Vec<_> =
        fs::read_dir(log_dir).unwrap().map(|file| file.unwrap().file_name()).collect();
    kept.sort();
    assert_eq!(kept, ["attachments", "prompt.md", "tool-calls.jsonl", "transcript.log"]);
}

#[tokio::test]
async fn pi_loads_the_committed_settings_of_a_trusted_project_only() {
    let subject = Subject::new(Kind::Pi).await;
    let settings = subject.bench.tree.join(".pi/settings.json");
    write(&settings, r#"{"retry": {"enabled": false}}"#);
    let commit = "git init -q && git add . && git -c user.name=m -c user.email=m@example.com commit -qm base";
    let mut git = std::process::Command::new("sh");
    git.args(["-c", commit])
        .current_dir(&subject.bench.tree)
        .env_clear()
        .envs(subject.bench.env.clone());
    assert!(git.status().unwrap().success());
    write(&settings, "{}");
    for trusted in [true, false] {
        let steps = vec![Step::error(500, "api_error", "Down"), answer(Stage::Plan, "done")];
        let (mut request, _server) = subject.stage(Stage::Plan, steps).await;
        request.trust_pi_project = trusted;
        let end = subject.bench.run(request).await.end;
        assert_eq!(end.is_ok(), !trusted, "only Pi's own settings make it retry: {end:?}");
    }
}

pub async fn the_guard_refuses_counts_and_stops_a_loop(subject: Subject) {
    let slow = json!({ "command": "sleep 600", "timeout": if subject.kind == Kind::Claude { 200.0 } else { 0.2 } });
    let steps = vec![
        Step::shell("touch ran && git push"),
        subject.create(".provefab/rules.md", "none"),
        Step::Tool("bash".into(), slow),
    ];
    let (outcome, results) = subject.play(Stage::Implement, steps).await;
    assert_eq!(outcome.summary(), "done");
    assert!(results[0].contains("Refused: Provefab pushes"), "{results:?}");
    assert!(results[1].contains("Refused: .provefab/"), "{results:?}");
    assert!(results[2].contains("timed out"), "{results:?}");
    assert_eq!(fs::read_dir(&subject.bench.tree).unwrap().count(), 1);

    let steps = (1..9).map(|number| Step::shell(format!("echo {number} >>count"))).collect();
    let (mut request, _server) = subject.stage(Stage::Implement, steps).await;
    request.max_turns = 3;
    let outcome = subject.bench.run(request).await;
    assert_eq!(outcome.end, Ok(StageEnd::OutOfTurns));
    assert_eq!(subject.bench.read("count"), "1\n2\n3\n");
    assert!(outcome.usage.input >= 120, "a run that is cut short counts: {outcome:?}");

    let (request, _server) = subject.stage(Stage::Plan, vec![Step::shell("ls")]).await;
    let end = subject.bench.run(request).await.end;
    assert!(
        matches!(&end, Ok(StageEnd::Aborted(why)) if why.raw().contains("repeating")),
        "{end:?}"
    );
}
