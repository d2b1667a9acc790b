//! `analyze`, and what `verify` does before and after its runs.

use serde_json::{Value, json};

use crate::support::{Machine, write};

fn changed(base: &[(&str, &str)], change: &[(&str, &str)]) -> Machine {
    let machine = Machine::new();
    base.iter().for_each(|(path, text)| write(&machine.clone.join(path), text));
    machine.commit_all();
    change.iter().for_each(|(path, text)| write(&machine.clone.join(path), text));
    machine
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn analyze_follows_imports_in_each_language_and_writes_nothing() {
    let machine = changed(
        &[
            ("py/shop/__init__.py", "from .price import net\n"),
            ("py/shop/price.py", "def net(a):\n    return a\n"),
            ("py/tests/test_shop.py", "import shop\ndef test_net(): assert shop.net(1)\n"),
            ("py/tests/test_other.py", "import price\ndef test_a(): pass\n"),
            ("web/src/index.ts", "export * from './cart.js'\n"),
            ("web/src/cart.ts", "export const sum = (a: number) => a\n"),
            ("web/test/cart.js", "const web = require('..')\nit('sums', () => web.sum(1))\n"),
            ("web/test/other.js", "it('sums', () => sum(1))\n"),
            ("go.mod", "module shop.test/shop\n"),
            ("tax/tax.go", "package tax\nfunc (t *Table) Rate() int { return 1 }\n"),
            ("shop.go", "package shop\nimport \"shop.test/shop/tax\"\n"),
            ("shop_test.go", "package shop\nfunc TestShop(t *testing.T) {}\n"),
            ("rs/src/lib.rs", "pub mod unit;\nmod other;\n"),
            ("rs/src/other.rs", "#[test] fn a() {}\n"),
            ("rs/src/unit.rs", "pub fn grams() -> u8 { 1 }\n"),
            ("rs/tests/it.rs", "#[test] fn weighs() { scale::unit::grams(); }\n"),
        ],
        &[
            ("py/shop/price.py", "def net(a):\n    return a + 1\n"),
            ("web/src/cart.ts", "export const sum = (a: number) => a + 1\n"),
            ("tax/tax.go", "package tax\nfunc (t *Table) Rate() int { return 2 }\n"),
            ("rs/src/unit.rs", "pub fn grams() -> u8 { 2 }\n"),
        ],
    );
    let before = machine.working_state();
    let analysis = machine.run(&["analyze", "--json"]).exits(0).json();
    let functions = &analysis["functions"];
    assert_eq!(column(functions, "name"), json!(["net", "grams", "Table.Rate", "sum"]));
    let naming: Value =
        functions.as_array().unwrap().iter().map(|it| column(&it["tests"], "name")).collect();
    assert_eq!(naming, json!([["test_net"], ["weighs"], [], ["sums"]]));
    let mut tests: Vec<_> =
        analysis["tests"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    tests.sort_unstable();
    assert_eq!(
        tests,
        ["py/tests/test_shop.py", "rs/tests/it.rs", "shop_test.go", "web/test/cart.js"]
    );
    assert_eq!(machine.run(&["analyze", "--json"]).json(), analysis, "from the cache");
    assert_eq!(machine.working_state(), before);
}

#[test]
fn analyze_judges_by_the_settings_of_the_base_or_of_the_user() {
    let policy = ".provefab/evidence.toml";
    let machine = changed(
        &[
            (policy, "test_paths = ['checks']\n"),
            ("checks/a.js", "it('\x1b[2Jadds', () => f(1))\n"),
        ],
        &[(policy, ""), ("checks/a.js", ""), ("new.py", "def f(:\n")],
    );
    let kinds = || column(&machine.run(&["analyze", "--json"]).json()["findings"], "kind");
    assert_eq!(kinds(), json!(["test_removed", "policy_changed"]));
    let text = machine.run(&["analyze"]).exits(0).stdout;
    assert!(
        text.contains("Test `adds` is gone") && text.contains("new.py:1 does not parse"),
        "{text}"
    );
    let clone = machine.clone.display();
    machine.settings(&format!(
        "[[repos]]\nslug = 'acme/app'\nlocal_path = '{clone}'\ngates = ['true']\n[repos.evidence]\ntrials = 2\n"
    ));
    assert_eq!(kinds(), json!(["policy_changed"]));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let machine = Machine::new();
    machine.run(&["analyze", "--base", "nowhere"]).refuses(1, "no commit named \"nowhere\"");
    for command in ["verify", "analyze"] {
        machine
            .run(&[command, "--repo", machine.script.to_str().unwrap()])
            .refuses(1, "git repository");
    }
    machine.run(&["verify", "--report", "a.pdf"]).refuses(2, ".md, .html or .json");
    machine
        .run(&["verify", "--mutation-report", "missing/a.json"])
        .refuses(2, "a folder that exists");
    machine.run(&["verify", "--expect", "more"]).refuses(2, "fix|any");
    machine.run(&["verify", "--policy", "missing.toml"]).refuses(1, "cannot read missing.toml");
}

#[test]
fn verify_takes_gates_variables_and_time_limit_from_the_settings() {
    let run =
        "sleep $PAUSE; echo 1..1; [ $(sh double.sh 3) = $SIX ] || printf 'not '; echo ok 1 - six\n";
    let machine = changed(
        &[("double.sh", "echo $(($1 + 2))\n"), ("tests/run.sh", run)],
        &[("double.sh", "echo $(($1 * 2))\n")],
    );
    let verify = |limit: &str, pause: u32| {
        machine.settings(&format!(
            "[limits]\ngate_timeout = '{limit}'\n[[repos]]\nslug = 'acme/app'\nlocal_path = '{}'\n\
             gates = ['sh tests/run.sh']\nenv = {{ SIX = '6', PAUSE = '{pause}' }}\n",
            machine.clone.display()
        ));
        machine.run(&["verify", "--expect", "fix", "--json"])
    };
    assert_eq!(verify("5m", 0).exits(0).json()["before_after"]["status"], "proven");
    let reasons = verify("1s", 60).exits(6).json()["reasons"].to_string();
    assert!(reasons.contains("1s") || reasons.contains("1 s"), "{reasons}");
}
