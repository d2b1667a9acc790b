//! Jev, prices, risk, rules and the dry run, through the binary.

use std::{fs, time::Duration};

use provefab_core::testing::maintainer;
use provefab_workers::testing::{Reply, StandIn, closed_url};
use serde_json::{Value, json};

use crate::support::{GATE, Machine, TITLE, hosted::Hosted, process::Ran, text, write};

const JEV: &str = "[jev]\nmodel = 'jev-1.13.0'\n";

/// A scripted model for each tier, named after it, and one of another family that reviews.
fn catalogue(machine: &Machine) -> String {
    let own = ["fast", "standard", "frontier"].map(|tier| {
        machine.scripted_model(tier).replace("tier = 'standard'", &format!("tier = '{tier}'"))
            + "family = 'one'\n"
    });
    own.concat() + &machine.scripted_model("critic")
}

/// Jev takes an issue's title for its difficulty.
fn jev() -> StandIn {
    StandIn::jev(
        |state| json!({ "difficulty": state["title"].as_str().and_then(|it| it.parse::<f64>().ok()) }),
    )
}

fn rated(hosted: &Hosted, jev: &str, args: &[&str]) -> Ran {
    let mut command = hosted.provefab(args);
    Ran::of(command.env("TYPESAFE_BASE_URL", jev).env("TYPESAFE_API_KEY", StandIn::JEV_KEY))
}

fn routed(machine: &Machine) -> Vec<String> {
    let record = machine.run(&["log", "1", "--json"]).exits(0).json_lines();
    let routes = record.iter().filter(|it| it["kind"] == "routed");
    let mut routes = Vec::from_iter(routes.map(|it| (text(it, "stage"), text(it, "model"))));
    // A fix that no test proves goes back to its implementer once.
    routes.dedup();
    routes.into_iter().map(|(_, model)| model.into()).collect()
}

fn hosted() -> Hosted {
    let hosted = Hosted::new();
    hosted.machine.only_settings(&(catalogue(&hosted.machine) + JEV + &hosted.entry(GATE)));
    hosted
}

#[test]
fn a_dry_run_rates_and_routes_every_issue_and_writes_nothing() {
    let (hosted, jev) = (Hosted::new(), jev());
    let list = StandIn::serving(json!({ "p": { "models": {
        "odd": { "cost": { "input": "free" } },
        "dear": { "cost": { "input": 9, "output": 9 } },
        "cheap": { "cost": { "input": 1, "output": 1 } },
    } } }));
    let machine = &hosted.machine;
    let priced = ["dear", "cheap"]
        .map(|id| machine.scripted_model(id) + &format!("family = 'one'\nprice_id = 'p/{id}'\n"));
    let lists =
        format!("[routing]\nprices_url = '{}'\nlitellm_url = '{}'\n", list.url(), closed_url());
    machine.only_settings(
        &(catalogue(machine) + &priced.concat() + JEV + &lists + &hosted.entry(GATE)),
    );
    for title in ["0.5", "2", "3.5"] {
        hosted.github.open(&maintainer(), title, "", &["provefab"]);
    }
    hosted.open_issue(&[]);
    let files = || {
        Ran::of(machine.command("find").arg(&machine.root).args(["-printf", "%p %T@\n"]))
            .exits(0)
            .stdout
    };
    let before = files();

    let previews = rated(&hosted, jev.url(), &["run", "--dry-run", "--json"]).exits(0).json_lines();

    let routes = previews.iter().map(|it| {
        json!([
            it["repo"],
            it["issue"],
            it["tiers"]["implement"],
            it["models"]["plan"],
            it["models"]["review"]
        ])
    });
    let wanted = json!([
        ["acme/app", "1", "fast", "fast", "critic"],
        ["acme/app", "2", "standard", "cheap", "critic"],
        ["acme/app", "3", "frontier", "frontier", "critic"],
    ]);
    assert_eq!(Value::from_iter(routes), wanted);
    let shown = rated(&hosted, jev.url(), &["run", "--dry-run"]).exits(0).stdout;
    assert!(shown.contains("acme/app#2  2\n  plan       standard  cheap\n"), "{shown}");
    assert_eq!(files(), before);
    assert!(
        hosted
            .github
            .take_log()
            .iter()
            .all(|it| it.method == "GET" || it.path.ends_with("/graphql"))
    );
}

#[test]
fn a_jev_that_is_down_slow_oversized_or_talks_nonsense_leaves_standard_and_says_so() {
    let (hosted, jev) = (hosted(), jev());
    hosted.github.open(&maintainer(), "0.5", "", &["provefab"]);
    let check = |url: &str, words: &str| {
        let preview = rated(&hosted, url, &["run", "--dry-run", "--json"]).exits(0).json();
        assert_eq!(
            preview["tiers"],
            json!({ "plan": "standard", "implement": "standard", "review": "standard" })
        );
        let note = text(&preview, "note");
        assert!(note.contains("every stage runs on standard") && note.contains(words), "{note}");
    };
    check(&closed_url(), "gave no answer");
    jev.next([Reply::new(400, json!({ "detail": { "error_type": "max_tokens_exceeded" } }))]);
    check(jev.url(), "max_tokens_exceeded");

    jev.next([Reply::new(200, json!({ "answers": { "kind": 7 } }))]);
    rated(&hosted, jev.url(), &["run", "--once"]).exits(0);
    assert_eq!(routed(&hosted.machine), ["standard", "standard", "critic"]);
    assert!(
        hosted.run(&["log", "1"]).stdout.contains("every stage runs on standard: Jev's answer")
    );

    jev.delay(Duration::from_secs(3600));
    check(jev.url(), "did not answer in time");
    rated(&hosted, "http://jev.test", &["run", "--dry-run"]).refuses(2, "TYPESAFE_BASE_URL");
}

#[test]
fn without_a_key_it_says_so_once_and_a_stored_key_gets_issues_rated() {
    let (hosted, jev) = (hosted(), jev());
    hosted.github.open(&maintainer(), "0.5", "", &["provefab"]);
    let run = |args| Ran::of(hosted.provefab(args).env("TYPESAFE_BASE_URL", jev.url())).exits(0);
    assert_eq!(
        run(&["run", "--dry-run"]).stderr.matches("every stage runs on `standard`").count(),
        1
    );
    assert!(jev.take_exchanges().is_empty());

    let key = hosted.machine.root.join("key");
    write(&key, &format!("{}\r\n", StandIn::JEV_KEY));
    Ran::of(hosted.provefab(&["login", "jev"]).stdin(fs::File::open(key).unwrap())).exits(0);
    assert!(!run(&["run", "--once"]).stderr.contains("every stage runs"));
    assert_eq!(routed(&hosted.machine), ["fast", "fast", "critic"]);
}

#[test]
fn a_vague_issue_gets_a_question_at_the_threshold_that_is_set() {
    let (hosted, jev) = (Hosted::new(), StandIn::jev(|_| json!({ "underspecified": 0.5 })));
    hosted.settings(GATE, &format!("{JEV}underspecified_threshold = 0.4\n"));
    hosted.open_issue(&["provefab"]);
    rated(&hosted, jev.url(), &["run", "--once"]).exits(0);
    assert_eq!(hosted.run(&["status", "--json"]).json()["state"], "needs_info");
}

#[test]
fn a_migration_gets_its_check_a_frontier_reviewer_the_label_and_the_risk_section() {
    let hosted = Hosted::new();
    let machine = &hosted.machine;
    let expert = machine.scripted_model("expert").replace("'standard'", "'frontier'");
    let risk = "merge.auto = true\nrisk.categories.migrations.checks = ['grep -q TABLE migrations/1.sql']\n";
    machine.only_settings(&(catalogue(machine) + &expert + &hosted.entry(GATE) + risk));
    hosted.github.commit(
        "trunk",
        &[(".provefab/rules.md", "##\u{a0}R1: Never drop a column\r\npaths: migrations/**\r\n")],
    );
    machine.does("implement", "mkdir migrations; echo 'CREATE TABLE t (a)' > migrations/1.sql");
    machine.does("review", "echo \"$prompt\" | grep -q 'Never drop a column'");
    let issue = hosted.open_issue(&["provefab"]);

    hosted.run(&["run", "--once"]).exits(0);

    assert_eq!(routed(machine), ["standard", "standard", "expert"]);
    let record = hosted.run(&["log", "1", "--json"]).json_lines();
    let gates = record.iter().rfind(|it| it["kind"] == "gates").unwrap();
    assert_eq!(gates["results"][1]["command"], "grep -q TABLE migrations/1.sql");
    assert!(hosted.github.labels(&issue).contains(&"provefab:risk-migrations".into()));
    let body = &hosted.github.pulls()[0].body;
    assert!(body.split_once("# Risk").unwrap().1.contains("migrations/1.sql"), "{body}");
    assert!(body.contains("`[repos.merge]` asks for an automatic merge"), "{body}");
}

#[test]
fn a_secret_that_an_agent_repeats_reaches_neither_the_record_nor_the_pull_request() {
    let machine = Machine::new();
    let pi = "[[models]]\nid = 'pi'\nworker = 'pi'\nmodel = 'groq/any'\ntier = 'fast'\n";
    machine.settings(&format!("pass_env = ['MODEL_PASSWORD']\n{pi}"));
    machine.answers("plan", json!({ "kind": "bugfix", "summary": "Use invented-three." }));
    machine.answers("implement", json!({ "summary": "Used invented-one and invented-two." }));
    let mut fix = machine.provefab(&["fix", TITLE, "--gate", GATE, "--json"]);
    fix.env("MODEL_PASSWORD", "invented-one").env("TYPESAFE_API_KEY", "invented-two");
    let ran = Ran::of(fix.env("GROQ_API_KEY", "invented-three")).exits(0);
    let shown = ran.stdout + &ran.stderr + &machine.run(&["log", "1", "--json"]).stdout;
    assert!(
        shown.contains("Used [redacted] and [redacted]") && !shown.contains("invented-"),
        "{shown}"
    );
}

#[test]
fn a_model_that_no_dollar_cap_can_count_is_named() {
    let machine = Machine::new();
    machine.settings("price_id = 'openai/mistyped'\n");
    let said = machine.fix().exits(0).stderr;
    assert_eq!(said.matches("no dollar cap").count(), 1, "{said}");
    assert!(said.contains("model critic is not in the list"), "{said}");
}

#[test]
fn notes_and_rules_are_read_through_links_that_stay_in_the_repository() {
    let machine = Machine::new();
    write(&machine.clone.join("docs/rules.md"), "## R1: A linked rule\n");
    write(&machine.clone.join("docs/notes.md"), "Linked notes.\n");
    write(&machine.root.join("outside.md"), "Outside.\n");
    fs::create_dir(machine.clone.join(".provefab")).unwrap();
    for (link, target) in [
        (".provefab/rules.md", "../docs/rules.md"),
        ("AGENTS.md", "../outside.md"),
        ("CLAUDE.md", "./docs/notes.md"),
    ] {
        std::os::unix::fs::symlink(target, machine.clone.join(link)).unwrap();
    }
    machine.commit_all();
    machine.does(
        "plan",
        "for it in 'A linked rule' 'Linked notes'; do echo \"$prompt\" | grep -q \"$it\"; done",
    );
    machine.fix().exits(0);
}
