//! `provefab fix` on changes that add a dependency, and on projects whose tests need a database.

use std::{env, path::Path};

use serde_json::json;

use crate::{
    projects::online,
    support::{Machine, process::Ran, text, write},
};

/// A machine whose clone has `files` and what the shell `lock` makes of them.
fn project(files: &[(&str, &str)], lock: &str) -> Machine {
    let machine = Machine::bare();
    machine.settings("");
    files.iter().for_each(|(path, text)| write(&machine.clone.join(path), text));
    let mut shell = machine.command("sh");
    shell.env("HOME", machine.root.join("tmp")).args(["-euc", lock]);
    Ran::of(online(&mut shell)).exits(0);
    machine.commit_all();
    machine.answers("plan", json!({"kind": "feature", "summary": "Use the library."}));
    machine
}

/// Runs `provefab`, which must end with a branch that changes exactly `changed`, and returns it.
fn fix(machine: &Machine, changed: &[&str]) -> String {
    let ran = Ran::of(online(&mut machine.provefab(&["fix", "Use the library", "--json"])));
    let branch = text(&ran.exits(0).json(), "branch").to_owned();
    let files = machine.git(&["diff", "--name-only", "trunk", &branch]);
    assert_eq!(Vec::from_iter(files.lines()), changed);
    machine.assert_no_stray_process();
    branch
}

/// The agent runs `edit`, after which the tests need `package`. The reviewer runs `usable`.
fn adds(machine: Machine, edit: &str, usable: &str, package: &str, changed: &[&str]) {
    machine.does("implement", edit);
    machine.does("review", &format!("{usable} >&2"));
    let branch = fix(&machine, changed);
    let lock = changed.iter().find(|path| path.contains("lock")).unwrap();
    assert!(machine.git(&["show", &format!("{branch}:{lock}")]).contains(package));
}

#[test]
fn cargo() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", "pub const ONE: u8 = 1;\n")];
    let edit = "echo 'either = \"1\"' >> Cargo.toml; echo 'pub use either::Left;' >> src/lib.rs";
    let machine = project(&files, "cargo generate-lockfile -q");
    let changed = ["Cargo.lock", "Cargo.toml", "src/lib.rs"];
    adds(machine, edit, "cargo tree --locked", "either", &changed);
}

fn javascript(lock: &str, changed: &[&str]) {
    let manifest = r#"{"name": "app", "version": "1.0.0", "scripts": {"test": "node index.js"}}"#;
    let machine = project(&[("package.json", manifest), ("index.js", "\n")], lock);
    let edit = r#"sed -i 's/^{/{"dependencies": {"escape-html": "1.0.3"}, /' package.json
        echo 'require("escape-html");' > index.js"#;
    adds(machine, edit, "node index.js", "escape-html", changed);
}

#[test]
fn npm() {
    let changed = ["index.js", "package-lock.json", "package.json"];
    javascript("npm install --package-lock-only", &changed);
}

#[test]
fn pnpm() {
    let changed = ["index.js", "package.json", "pnpm-lock.yaml"];
    javascript("pnpm install --lockfile-only; rm -rf node_modules", &changed);
}

#[test]
fn yarn() {
    javascript("yarn install; rm -r node_modules", &["index.js", "package.json", "yarn.lock"]);
}

fn python(lock: &str, lock_file: &str) {
    let manifest = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.10'
dependencies = []\n[tool.poetry]\npackage-mode = false\n";
    let files = [("pyproject.toml", manifest), ("test_app.py", "def test_nothing():\n    pass\n")];
    let edit = r#"sed -i "s/= \[\]/= ['toml==0.10.2']/" pyproject.toml
        echo 'import toml' >> test_app.py"#;
    let mut changed = ["pyproject.toml", "test_app.py", lock_file];
    changed.sort_unstable();
    adds(project(&files, lock), edit, "python -c 'import toml'", "0.10.2", &changed);
}

#[test]
fn uv() {
    python("uv lock -q", "uv.lock");
}

#[test]
fn poetry() {
    python("POETRY_VIRTUALENVS_CREATE=false poetry lock -q", "poetry.lock");
}

#[test]
fn a_django_project() {
    let machine = project(
        &[("requirements.txt", "Django==5.2.20\n"), (".gitignore", "__pycache__\n")],
        &format!(
            r#"admin='{}/runners/python/bin/django-admin'
            "$admin" startproject shop .; "$admin" startapp items
            echo 'INSTALLED_APPS += ["items"]' >> shop/settings.py"#,
            tools()
        ),
    );
    machine.does(
        "implement",
        "printf 'class Item(models.Model):\\n    price = models.IntegerField()\\n' >> items/models.py
         printf 'from .models import Item\\nclass Prices(TestCase):
    def test_saved(self):\\n        assert Item.objects.create(price=1).pk\\n' >> items/tests.py
         python manage.py makemigrations >&2",
    );
    let changed = ["items/migrations/0001_initial.py", "items/models.py", "items/tests.py"];
    fix(&machine, &changed);
}

fn tools() -> String {
    env::var("PROVEFAB_TEST_TOOLS").expect("the folder that .ci/run fills")
}

#[test]
fn a_pnpm_monorepo_whose_tests_use_postgresql() {
    let store = r#"{"name": "store", "main": "dist/index.js", "dependencies": {"pg": "8.13.1"},
        "scripts": {"prepare": "mkdir -p dist && cp index.js dist"}}"#;
    let app = r#"{"name": "app", "dependencies": {"store": "workspace:*"},
        "scripts": {"test": "node test.js"}}"#;
    let query = "module.exports = async () => {
        const pool = new (require('pg').Pool)({host: '127.0.0.1', user: 'app', database: 'postgres'});
        const { rows } = await pool.query('select 1 as n'); await pool.end(); return rows[0].n;\n};\n";
    let machine = project(
        &[
            ("package.json", r#"{"private": true, "scripts": {"test": "pnpm -r test"}}"#),
            ("pnpm-workspace.yaml", "packages: [packages/*]\n"),
            (".gitignore", "node_modules\ndist\n"),
            ("packages/store/package.json", store),
            ("packages/store/index.js", query),
            ("packages/app/package.json", app),
            (
                "packages/app/test.js",
                "require('store')().then(n => process.exit(n === 1 ? 0 : 1));\n",
            ),
        ],
        "pnpm install --lockfile-only",
    );
    machine.git(&["remote", "add", "origin", "https://github.com/owner/name"]);
    let prefix = Path::new(&tools()).join("checkouts-1");
    machine.settings(&format!(
        "[[repos]]\nslug = 'owner/name'\ngates = ['pnpm test']
         sandbox.allow_read = [{prefix:?}]\nenv.PG = {:?}
         [[repos.services]]
         command = '$PG/initdb -N -U app /tmp/db && $PG/postgres -F -D /tmp/db -k /tmp'
         ready = '$PG/pg_isready -h 127.0.0.1 -U app'\n",
        prefix.join("bin")
    ));
    // The test passes only on a `dist` that is built from the change.
    machine.does(
        "implement",
        "pnpm test >&2; sed -i 's/select 1/select 2/' packages/store/index.js
         sed -i 's/=== 1/=== 2/' packages/app/test.js",
    );
    fix(&machine, &["packages/app/test.js", "packages/store/index.js"]);
}
