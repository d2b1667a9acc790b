//! `provefab fix` in a clone, with scripted agents.

use std::fs;

use serde_json::json;

use crate::support::{GATE, Machine, TITLE, process::Ran, text, write};

/// Asserts that `fix` stopped short of a pull request, and returns why.
#[track_caller]
fn stops_short(machine: &Machine, ran: Ran) -> String {
    let task = ran.exits(1).json();
    assert!(matches!(text(&task, "state"), "failed" | "needs_you"), "{task}");
    assert_eq!(machine.branches(), [""; 0]);
    assert_eq!(machine.run(&["status", "--json"]).json()["reason"], task["reason"]);
    machine.assert_no_stray_process();
    text(&task, "reason").to_owned()
}

#[test]
fn an_issue_becomes_a_branch_and_the_working_tree_is_untouched() {
    let machine = Machine::new();
    write(&machine.clone.join("greeting.txt"), "staged\n");
    machine.git(&["add", "greeting.txt"]);
    write(&machine.clone.join("greeting.txt"), "unsaved work\n");
    write(&machine.clone.join("notes/untracked.txt"), "mine\n");
    let before = machine.working_state();

    let mut fix = machine.provefab(&["fix", TITLE, "--gate", GATE, "--json"]);
    let ran = Ran::of(fix.current_dir(machine.clone.join("notes"))).exits(0);

    let task = ran.json();
    let branch = text(&task, "branch");
    assert_eq!((text(&task, "state"), text(&task, "title")), ("pr_open", TITLE));
    assert!(task["pr_url"].is_null() && task["id"] == 1, "{task}");
    assert!(text(&task, "body").contains(GATE) && text(&task, "body").contains("critic"));
    assert_eq!(machine.branches(), [branch]);
    assert_eq!(machine.git(&["rev-parse", branch]), text(&task, "commit"));
    assert_eq!(machine.git(&["diff", "--name-only", "trunk", branch]), "greeting.txt");
    assert_eq!(machine.git(&["show", &format!("{branch}:greeting.txt")]), "hello");
    assert_eq!(machine.working_state(), before);
    assert!(ran.stderr.contains("implementing") && !ran.stderr.contains('\x1b'), "{}", ran.stderr);
}

#[test]
fn it_ends_with_the_branch_and_the_text_and_then_starts_anew() {
    let machine = Machine::new();
    let shown = machine.run(&["fix", TITLE, "--gate", GATE]).exits(0).stdout;
    assert!(shown.contains(&machine.branches()[0]) && shown.contains("Corrected the spelling."));

    assert_eq!(machine.fix().exits(0).json()["id"], 2);
    assert_eq!(machine.branches().len(), 2);
}

#[test]
fn any_title_gives_a_valid_branch() {
    let machine = Machine::new();
    for title in ["🐛🔥", "挨拶に誤字がある", "../x.lock", "a\x1b[2Jb @{u} ~^:?*[\\"] {
        let ran = machine.run(&["fix", "--gate", GATE, "--json", "--", title]).exits(0);
        assert!(machine.branches().contains(&text(&ran.json(), "branch").to_owned()), "{title}");
        assert!(!ran.stderr.contains('\x1b'));
    }
    assert!(!machine.run(&["status"]).exits(0).stdout.contains('\x1b'));
    assert!(!machine.run(&["log", "4"]).exits(0).stdout.contains('\x1b'));
}

#[test]
fn a_file_reaches_the_agent_clean_however_it_was_saved() {
    let machine = Machine::new();
    let file = machine.root.join("the issue.md");
    machine.does("plan", "echo \"$prompt\" | grep -qx 'It says helo.'");
    for end in ["\r\n", "\r"] {
        write(&file, &format!("\u{feff}# Grüße fehlen{end}{end}It says helo.{end}Twice.{end}"));
        let ran = machine.run(&["fix", "--file", file.to_str().unwrap(), "--gate", GATE, "--json"]);
        assert_eq!(ran.exits(0).json()["title"], "Grüße fehlen");
    }
}

#[test]
fn what_cannot_start_is_refused_with_its_cause() {
    let machine = Machine::new();
    let with_file = |bytes: &[u8]| {
        fs::write(machine.root.join("issue"), bytes).unwrap();
        machine.run(&["fix", "--file", "../issue", "--gate", GATE])
    };
    with_file(b" \r\n").refuses(2, "empty");
    with_file(b"\xff\xfeh\0i\0").refuses(1, "UTF-8");
    with_file(&[b'x'; 300_000]).refuses(1, "256 KB");
    machine.run(&["fix", "--file", "/dev/zero"]).refuses(1, "256 KB");
    machine.run(&["fix", "--file", "missing"]).refuses(1, "cannot read missing");
    machine.run(&["fix", "greeting.txt"]).refuses(2, "--file greeting.txt");
    for pointer in ["12", "#12", "github.com/acme/app/issues/12"] {
        machine.run(&["fix", pointer]).refuses(2, "whole address");
    }
    machine.run(&["fix", TITLE]).refuses(4, "--gate");
    machine.run(&["fix", TITLE, "--gate", GATE, "--pr"]).refuses(2, "origin");
    machine.run(&["fix", "https://forge.test/a/b/issues/1"]).refuses(2, "[repos.forge]");
    Ran::of(machine.provefab(&["fix", TITLE]).current_dir(&machine.script)).refuses(1, "git");
    assert_eq!(machine.run(&["status", "--json"]).stdout, "");

    fs::remove_file(machine.home.join("provefab.toml")).unwrap();
    machine.fix().refuses(4, "provefab login codex");
}

#[test]
fn gates_and_variables_come_from_the_matching_repository() {
    let machine = Machine::new();
    machine.git(&["remote", "add", "origin", "git@forge.test:acme/app.git"]);
    machine.settings(
        "[[repos]]\nslug = 'acme/app'\nforge.url = 'https://forge.test'\nenv = { FROM = 'settings' }\n\
         gates = ['test $FROM-$CI = settings-true']\n",
    );
    let task = machine.run(&["fix", TITLE, "--json"]).exits(0).json();
    assert_eq!(task["repo"], "acme/app");
    assert!(text(&task, "body").contains("settings-true"), "{task}");
}

#[test]
fn a_garbled_or_empty_review_is_never_an_approval() {
    for review in ["", "LGTM", "{}", r#"{"verdict": "approve""#, r#"{"verdict": "yes"}"#] {
        let machine = Machine::new();
        write(&machine.script.join("review.json"), review);
        stops_short(&machine, machine.fix());
    }
}

#[test]
fn a_failing_gate_never_reaches_a_branch() {
    let machine = Machine::new();
    machine.does("implement", "echo broken > greeting.txt");
    assert!(stops_short(&machine, machine.fix()).contains(GATE));
}

#[test]
fn a_fix_that_lives_only_in_an_ignored_file_does_not_pass() {
    let machine = Machine::new();
    write(&machine.clone.join(".gitignore"), "local.txt\n");
    write(&machine.clone.join("check.sh"), "cat greeting.txt local.txt | grep -q '^hel'\n");
    machine.commit_all();
    machine.does("implement", "echo broken > greeting.txt; echo hello > local.txt");
    stops_short(&machine, machine.fix());
}

#[test]
fn a_gate_that_prints_100_mb_is_cut_and_still_judged() {
    let machine = Machine::new();
    let flood = format!("{GATE} && (grep -q helo greeting.txt || yes 0123456789 | head -c 100M)");
    let ran = machine.run(&["fix", TITLE, "--gate", &flood, "--json"]).exits(0);
    assert!(ran.stdout.len() + ran.stderr.len() < 100_000);
    // Evidence runs the command again, and the limit is on each command's output.
    let find =
        |size| Ran::of(machine.command("find").arg(&machine.home).args(["-size", size])).stdout;
    assert_eq!((find("+65M"), find("+1M").lines().count()), (String::new(), 2));
}

#[test]
fn an_agent_that_hangs_is_ended() {
    let machine = Machine::new();
    machine.settings("[limits]\nstage_timeout = '300ms'\nmax_auto_passes = 1\n");
    machine.does("plan", &machine.hang());
    assert!(stops_short(&machine, machine.fix()).contains("time"));
}

#[test]
fn a_daemon_that_an_agent_leaves_ends_with_its_stage() {
    let machine = Machine::new();
    machine.does("implement", &format!("echo hello > greeting.txt; setsid {} &", machine.hang()));
    machine.fix().exits(0);
    machine.assert_no_stray_process();
}

#[test]
fn a_change_that_holds_one_of_our_secrets_is_refused() {
    let machine = Machine::new();
    let secret = "invented-token-0123456789";
    machine.does("implement", &format!("echo hello {secret} > greeting.txt"));
    let mut fix = machine.provefab(&["fix", TITLE, "--gate", GATE, "--json"]);
    let ran = Ran::of(fix.env("GH_TOKEN", secret));
    assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret));
    assert!(stops_short(&machine, ran).contains("secret"));
}

#[test]
fn an_honest_outcome_is_shown_and_is_no_success() {
    for (outcome, state) in [("question", "needs_info"), ("no_change", "no_change")] {
        let machine = Machine::new();
        machine.answers("plan", json!({"outcome": outcome, "summary": "Which greeting is meant?"}));
        let task = machine.fix().refuses(1, "Which greeting is meant?").json();
        assert_eq!(task["state"], state);
    }
}

#[test]
fn the_demo_needs_no_settings_and_keeps_out_of_the_home() {
    let machine = Machine::bare();
    let ran = machine.run(&["demo"]).exits(0);
    assert!(ran.stderr.contains("replayed"), "{}", ran.stderr);
    assert!(ran.stderr.contains("no test proves the fix"), "{}", ran.stderr);
    assert!(ran.stdout.contains("**Proven: 1 test fails before"), "{}", ran.stdout);
    assert!(!machine.home.exists());

    let inspect = ran.stdout.lines().map(str::trim).find(|line| line.starts_with("git -C"));
    let shown = Ran::of(machine.command("sh").args(["-c", inspect.unwrap()])).exits(0);
    assert!(shown.stdout.contains("+    items.div_ceil(per_page)"), "{}", shown.stdout);
    machine.run(&["demo", "--worker", "codx"]).refuses(4, "did you mean `codex`?");
}
