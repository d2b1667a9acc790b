//! The `command` worker in the native sandbox.

use std::{fs, os::unix::fs::symlink, time::Duration};

use provefab_core::{
    Fault,
    answer::Stage,
    ports::worker::{Attachment, StageEnd, Usage},
    settings::{Model, Tier},
};

use crate::bench::{Bench, Outcome, write};

fn model(command: &[&str]) -> Model {
    let command = command.iter().map(|&word| word.into()).collect();
    Model { command, ..Model::new("script", "command", Tier::Standard) }
}

async fn implement(bench: &Bench, command: &[&str]) -> Outcome {
    bench.run(bench.request(Stage::Implement, model(command))).await
}

#[tokio::test]
async fn it_gets_the_prompt_the_stage_and_attachments_and_its_last_line_is_the_answer() {
    let bench = Bench::new();
    let script = r#"cat "$(sed -n 's/.* is at //p')" >seen; echo '{"summary": "early"}'
        printf '{"summary": "%s", "usage": {"input_tokens": 7, "output_tokens": 2}}\r\n\n' $PROVEFAB_STAGE
        echo noise >&2"#;
    let mut request = bench.request(Stage::Implement, model(&["sh", "-c", script]));
    request.attachments.push(Attachment { name: "change.diff", content: "+line\n".into() });
    let log_dir = request.log_dir.clone();
    let outcome = bench.run(request).await;
    assert_eq!(outcome.summary(), "implement");
    assert_eq!(outcome.usage, Usage { input: 7, output: 2, ..Usage::default() });
    assert_eq!(bench.read("seen"), "+line\n");
    assert!(fs::read_to_string(log_dir.join("prompt.md")).unwrap().starts_with("Fix the notes."));
    let transcript = fs::read_to_string(log_dir.join("transcript.log")).unwrap();
    assert!(transcript.contains("early") && transcript.contains("noise"), "{transcript}");
}

#[tokio::test]
async fn its_program_and_file_arguments_are_shown_read_only_and_their_neighbours_are_not() {
    let bench = Bench::new();
    let script = r#"#!/usr/bin/env sh
        cat "$1" "${2#*=}" "$3/private.txt" >seen; echo changed >"$1"; echo '{"summary": "ok"}'"#;
    let link = bench.home.join("agent");
    symlink(write(bench.home.join("scripts/agent.sh"), script), &link).unwrap();
    let first = write(bench.home.join("first.txt"), "1");
    let second = format!("--data={}", write(bench.home.join(".provefab/second.txt"), "2"));
    let command = [link.to_str().unwrap(), &first, &second, bench.home.to_str().unwrap()];
    assert_eq!(implement(&bench, &command).await.summary(), "ok");
    assert_eq!(bench.read("seen"), "12");
    assert_eq!(fs::read_to_string(first).unwrap(), "1");
}

#[tokio::test]
async fn launchers_from_version_managers_and_pnpm_lead_to_the_real_program() {
    let mut bench = Bench::new();
    let answers = |name: &str| format!("#!/bin/sh\necho '{{\"summary\": \"{name}\"}}'");
    let real = write(bench.home.join("installs/one"), &answers("one"));
    write(bench.home.join(".asdf/shims/one"), "#!/bin/sh\nexit 1");
    write(
        bench.home.join("bin/asdf"),
        &format!("#!/bin/sh\n[ \"$*\" = 'which one' ] && echo '{real}'"),
    );
    write(bench.home.join("bin/global/node_modules/two/cli"), &answers("two"));
    write(
        bench.home.join("bin/two"),
        "#!/bin/sh\nexec \"$basedir/global/node_modules/two/cli\" \"$@\"\n",
    );
    bench.set("PATH", &format!("{0}/.asdf/shims:{0}/bin:/usr/bin:/bin", bench.home.display()));
    for name in ["one", "two"] {
        assert_eq!(implement(&bench, &[name]).await.summary(), name);
    }
}

#[tokio::test]
async fn it_sees_only_the_variables_and_hosts_that_its_entry_names() {
    let mut bench = Bench::new();
    bench.set("PASSED", "a-passed-secret");
    bench.set("OTHER", "another-secret");
    let script = r#"echo "$PASSED/$OTHER" >seen; echo "{\"summary\": \"$PASSED\"}""#;
    let mut entry = model(&["sh", "-c", script]);
    entry.pass_env = vec!["PASSED".into(), "UNSET".into()];
    entry.allow_hosts = vec!["model.example".into()];
    let outcome = bench.run(bench.request(Stage::Implement, entry)).await;
    assert!(!outcome.summary().contains("a-passed-secret"));
    assert_eq!(bench.read("seen"), "a-passed-secret/\n");
    assert_eq!(*bench.outside_hosts.lock().unwrap(), ["model.example"]);
    assert!(outcome.calls.is_empty());
}

#[tokio::test]
async fn nothing_but_a_valid_answer_with_exit_0_is_an_answer() {
    let bench = Bench::new();
    let failing =
        r#"echo '{"summary": "done", "usage": {"output_tokens": 3}}'; echo broke >&2; exit 3"#;
    let outcome = implement(&bench, &["sh", "-c", failing]).await;
    assert_eq!(outcome.end, Ok(StageEnd::Aborted("the command exited with 3\nbroke".into())));
    assert_eq!(outcome.usage.output, 3);
    for script in ["true", "echo done", r#"echo '{"summary": "x"}'; echo bye"#, "echo '{}'"] {
        let end = implement(&bench, &["sh", "-c", script]).await.end;
        assert!(matches!(end, Ok(StageEnd::Malformed(_))), "{script}: {end:?}");
    }
    let mut hanging = bench.request(Stage::Plan, model(&["sleep", "600"]));
    hanging.timeout = Duration::from_millis(100);
    assert_eq!(bench.run(hanging).await.end, Ok(StageEnd::TimedOut));
}

#[tokio::test]
async fn a_program_that_is_missing_is_a_fault_in_the_settings() {
    let bench = Bench::new();
    for command in [&[][..], &["/no/such/agent"], &["no-such-agent"]] {
        let end = implement(&bench, command).await.end;
        assert!(
            matches!(&end, Err(Fault::Permanent(text)) if text.contains("[[models]]")),
            "{end:?}"
        );
    }
}
