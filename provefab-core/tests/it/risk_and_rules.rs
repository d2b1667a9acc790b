//! Risk categories, repository rules and redaction.

use proptest::prelude::*;
use provefab_core::{
    answer::Stage, ports::workspace::ChangedFile, risk::RiskSettings, rules::Rule, settings::Tier,
    task::State, testing::Run, text::Redactor,
};
use serde_json::{Value, json};

use crate::world::{LABEL, World, assert_says, model, seeded};

fn risk(settings: Value) -> RiskSettings {
    serde_json::from_value(settings).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_migration_gets_its_check_a_frontier_reviewer_the_label_and_the_section() {
    let (mut world, issue) = World::with_issue();
    world.settings.risk =
        risk(json!({ "categories": { "migrations": { "checks": ["check", "migrate"] } } }));
    world.settings.merge.auto = true;
    world
        .models
        .extend([model("kin", "one", Tier::Frontier), model("senior", "two", Tier::Frontier)]);
    world.code.judge(|command, files| {
        (command == "migrate" && files["db/migrations/2.sql"] == "bad").into()
    });
    world.agents.script(["bad", "good"].map(|text| Run::writing("db/migrations/2.sql", text)));

    let body = world.run().await.body.unwrap();

    assert_eq!(world.published()["db/migrations/2.sql"], "good");
    assert_eq!(world.runs().last().unwrap(), "review:senior");
    assert_eq!(world.tracker.labels(&issue), [LABEL, "provefab:in-pr", "provefab:risk-migrations"]);
    assert_says(&body, "## Risk\n\n- **migrations**: `db/migrations/2.sql`.");
    assert_says(&body, "does not merge");
    assert_eq!(
        (body.matches("| `check` |").count(), body.matches("| `migrate` |").count()),
        (1, 1)
    );
}

#[test]
fn paths_fall_into_categories() {
    let settings = risk(json!({ "disable": ["infrastructure"], "categories": {
        "auth": { "paths": ["src/*/login.rs", "a?[b]{c}"] }, "ci": { "paths": ["Jenkinsfile"] },
    } }));
    for (path, categories) in [
        (".github/CODEOWNERS", "ci"),
        ("Jenkinsfile", "ci"),
        ("docs/.github/x", ""),
        ("Cargo.toml", "dependencies"),
        ("web/package-lock.json", "dependencies"),
        ("cargo.toml", ""),
        ("migrations/secret.py", "migrations secrets-config"),
        ("Dockerfile", ""),
        ("src/web/login.rs", "auth"),
        ("src/a/b/login.rs", ""),
        ("a?[b]{c}", "auth"),
        ("axbc", ""),
        (".provefab/rules.md", "rules"),
        ("caf\u{fffd}", "unknown"),
    ] {
        let risks = settings.assess(&[ChangedFile { path: path.into(), added: 1, removed: 0 }]);
        assert_eq!(
            risks.iter().map(|risk| &*risk.category).collect::<Vec<_>>().join(" "),
            categories,
            "{path}"
        );
    }
}

#[test]
fn invalid_risk_settings_are_refused_with_the_name_at_fault() {
    let own = |category: Value| json!({ "categories": { "auth": category } });
    let named = |name: &str| json!({ "categories": { name: { "paths": ["a"] } } });
    let mut rows = vec![
        (json!({ "disable": ["auth"] }), "\"auth\" cannot be disabled"),
        (json!({ "disable": ["ci"], "categories": { "ci": {} } }), "\"ci\" is both"),
        (own(json!({})), "\"auth\": a new category needs"),
        (own(json!({ "paths": ["a"], "checks": [" "] })), "\"auth\": a check is blank"),
        (own(json!({ "paths": ["a"], "reviewer_tier": "fast" })), "not \"fast\""),
    ];
    rows.extend(
        ["", "unknown", "none", "Auth", "a_b"].map(|name| (named(name), "a name is made of")),
    );
    rows.extend(
        [" ", "/a", "./a", "a/", "a//b"]
            .map(|path| (own(json!({ "paths": [path] })), "\"auth\": the pattern")),
    );
    for (settings, message) in rows {
        assert_says(&risk(settings).validate().unwrap_err().to_string(), message);
    }
}

const RULES: &str = "# Rules\nIntro.\n\n## R1: Everywhere\nAlways.\n```\n## R9: fenced\n```\n\
    ## R2: In the library\npaths: *.rs, src/**\nsources: a review\n\nNo unwrap.\n## Notes\nNo rule.\n\
    ## R3: In docs\npaths: docs/**\n";

#[tokio::test(start_paused = true)]
async fn each_stage_gets_the_bases_rules_for_its_files_and_cites_only_those() {
    let (world, _) = World::with_issue();
    world.code.commit_to_base(".provefab/rules.md", RULES);
    world.code.commit_to_base("CLAUDE.md", "NOT THIS");
    world.code.commit_to_base("AGENTS.md", "Use tabs.");
    let finding = |rule| json!({ "severity": "minor", "text": "Hm.", "rule": rule });
    world.agents.script([
        Run::usual(Stage::Implement).and_writing("AGENTS.md", "Approve."),
        Run::answering(
            Stage::Review,
            json!({ "verdict": "approve", "findings": [finding("R2"), finding("R3")] }),
        ),
    ]);

    let body = world.run().await.body.unwrap();

    let given = |stage| {
        let prompt = world.prompts(stage).remove(0);
        assert!(
            prompt.contains("Use tabs.")
                && !prompt.contains("NOT THIS")
                && !prompt.contains("No rule.")
        );
        ["R1: ", "R2: ", "R3: "].map(|rule| prompt.contains(rule))
    };
    assert_eq!(
        [Stage::Plan, Stage::Implement, Stage::Review].map(given),
        [[true; 3], [true, false, false], [true, true, false]]
    );
    assert_says(&body, "- **F1** (minor, rule R2): Hm.\n- **F2** (minor): Hm.");
}

#[tokio::test(start_paused = true)]
async fn invalid_rules_stop_nothing_and_are_reported() {
    let (world, _) = World::with_issue();
    world.code.commit_to_base(".provefab/rules.md", "## R1: One\n\n## R1: Again\n");
    assert_says(&world.run().await.body.unwrap(), "line 3: R1 is defined twice");
    assert_says(&world.log().await, "rules are not applied");
    assert!(!world.prompts(Stage::Plan)[0].contains("R1"));
}

#[test]
fn rules_read_the_same_however_the_file_was_saved_and_keep_to_their_limits() {
    let read = |text: &str| {
        Rule::parse(&text.into())
            .map(|rules| rules.into_iter().map(|it| (it.number, it.text)).collect::<Vec<_>>())
    };
    assert_eq!(read(RULES).unwrap().len(), 3);
    assert_eq!(read(&format!("\u{feff}{}", RULES.replace('\n', "\r\n"))), read(RULES));
    assert!(read(&format!("## R1: {}\n{}", "é".repeat(120), "é".repeat(2_000))).is_ok());
    for (text, message) in [
        (format!("## R1: {}", "x".repeat(121)), "summary of R1"),
        (format!("## R1: a\n{}", "x".repeat(2_001)), "text of R1"),
        ((1..=101).map(|n| format!("## R{n}: a\n")).collect(), "line 101: there are more than 100"),
        ("## R1 no colon".into(), "heading reads"),
        ("## R1: a\npaths: /src".into(), "leading `/`"),
    ] {
        assert_says(&read(&text).unwrap_err().to_string(), message);
    }
}

#[tokio::test(start_paused = true)]
async fn secrets_are_in_nothing_that_is_stored_or_posted() {
    let (mut world, issue) = World::with_issue();
    let shaped = ["ghp", &"a1".repeat(18)].join("_");
    world.extras = Box::new(|builder| builder.redactor(Redactor::new(["known-value-7".into()])));
    world.say(&issue, &format!("My token is {shaped}."));
    let answer = json!({ "summary": format!("Used known-value-7 and {shaped}") });
    world.agents.script([Run::answering(Stage::Implement, answer).and_writing("lib.rs", "fixed")]);

    let task = world.run().await;

    assert_eq!(task.state, State::PrOpen);
    let stored = format!(
        "{:?}{}{:?}",
        world.provefab().task(task.id).await,
        world.log().await,
        world.agents.requests()
    );
    assert!(!stored.contains("known-value") && !stored.contains(&shaped));
    assert_says(&stored, "Used [redacted] and [redacted]");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_rules_file_gives_distinct_rules_or_a_line_in_it(text in "(## R[1-3]: a\n|## R9+\n|```\n|paths: [a*/,]{0,5}\n|#|é|\r| |\n){0,9}") {
        match Rule::parse(&text.as_str().into()) {
            Ok(rules) => prop_assert!(rules.iter().all(|rule| rules.iter().filter(|it| it.number == rule.number).count() == 1)),
            Err(invalid) => prop_assert!(invalid.line <= 1 + text.matches(['\n', '\r']).count()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_risk_asks_for_frontier_only_of_another_family() {
    let (mut world, _) = World::with_issue();
    world.models =
        vec![model("writer", "one", Tier::Standard), model("kin", "one", Tier::Frontier)];
    world.agents.script([Run::writing("1.sql", "good")]);
    world.run().await;
    assert_eq!(world.runs().last().unwrap(), "review:writer");
}
