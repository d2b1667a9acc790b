//! Detection, set-up and gates with real package managers, on packages from the registries.

use crate::project::{Project, paths};

const PYPROJECT: &str = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.10'
dependencies = ['six==1.16.0']
[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
const BREAK_PYTHON: &str = "cp -p src/app/__init__.py /tmp/was
    sed s/1/2/ /tmp/was > src/app/__init__.py; touch -r /tmp/was src/app/__init__.py";

/// Gives the project its detected gates, linters aside.
async fn detected(mut project: Project) -> Project {
    let history = project.history(project.head());
    let stack =
        history.detect(&history.base().await.expect("a base").commit).await.expect("a stack");
    let required = stack.gates.into_iter().filter(|gate| !gate.optional);
    project.options.gates.extend(required.map(|gate| gate.command));
    assert!(!project.options.gates.is_empty());
    project
}

/// The gates pass on the base and in a checkout, leave nothing in the snapshot, and see `breaking`.
async fn check(project: Project, breaking: &str) {
    let project = detected(project).await;
    assert!(project.passes_after("echo note > NOTES").await);
    let script = format!("({})\necho note > NOTES", project.options.gates.join(") && ("));
    assert_eq!(paths(&project.change(&script).await), ["NOTES"]);
    let results = project.gates(&project.change(breaking).await.snapshot).await;
    assert!(results.iter().all(|result| !result.passed()), "{results:#?}");
}

fn python() -> Project {
    Project::new(&[
        ("pyproject.toml", PYPROJECT),
        ("src/app/__init__.py", "import six\nVALUE = 1\n"),
        ("tests/test_app.py", "import app\ndef test_value():\n    assert app.VALUE == 1\n"),
    ])
}

fn javascript(lock: &str) -> Project {
    let manifest = r#"{"name": "app", "scripts": {"test": "mocha"},
        "devDependencies": {"mocha": "10.8.2"}}"#;
    let test = "it('is one', () => require('assert').equal(require('..'), 1));";
    let files =
        [("package.json", manifest), ("index.js", "module.exports = 1;"), ("test/a.js", test)];
    let project = Project::new(&files).with_gate("mocha");
    project.commit(&format!("{lock}; rm -rf node_modules .pnp.* .yarn"));
    project
}

#[tokio::test]
async fn an_editable_install_imports_the_code_under_test() {
    check(python().with_gate("pytest -q").with_gate("python -m pytest"), BREAK_PYTHON).await;
}

#[tokio::test]
async fn a_plain_install_among_the_gates_does_too() {
    assert!(!python().with_gate("pip install . pytest && pytest").passes_after(BREAK_PYTHON).await);
}

#[tokio::test]
async fn bytecode_of_the_base_never_runs_for_a_rewrite_of_the_same_size() {
    let compile = "python3 -m compileall --invalidation-mode unchecked-hash .";
    let project = Project::new(&[("app.py", "VALUE = 1\n")])
        .with_setup(compile)
        .with_gate("python3 -c 'import app; assert app.VALUE == 1'");
    assert!(!project.passes_after("sed -i s/1/2/ app.py").await);
    let flips = "for value in 2 3 4 5 6 7 8 9; do echo \"VALUE = $value\" > app.py
        python3 -c \"import app; assert app.VALUE == $value\"; done";
    assert_eq!(paths(&project.change(flips).await), ["app.py"]);
}

#[tokio::test]
async fn a_c_extension_is_compiled_from_the_code_under_test() {
    let setup = "from setuptools import Extension, setup
setup(name='app', py_modules=[], ext_modules=[Extension('app', ['app.c'])])\n";
    let module = r#"#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "app", "one"};
PyMODINIT_FUNC PyInit_app(void) { return PyModule_Create(&module); }"#;
    let test = "import app\ndef test_text():\n    assert app.__doc__ == 'one'\n";
    let project = Project::new(&[("setup.py", setup), ("app.c", module), ("test_app.py", test)]);
    check(project.with_gate("pytest"), "sed -i s/one/two/ app.c").await;
}

#[tokio::test]
async fn uv() {
    let project = python();
    project.commit("uv lock -q");
    check(project.with_gate("uv run pytest"), BREAK_PYTHON).await;
}

#[tokio::test]
async fn poetry() {
    let project = python();
    project.commit("POETRY_VIRTUALENVS_CREATE=false poetry lock -q");
    check(project.with_gate("poetry run pytest"), BREAK_PYTHON).await;
}

#[tokio::test]
async fn django() {
    let manage = "import os\nfrom django.core.management import execute_from_command_line as run
os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nrun()\n";
    let settings = "SECRET_KEY = 'one'
DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3', 'NAME': 'db.sqlite3'}}\n";
    let tests = "from django.conf import settings\nfrom django.test import TestCase
class Key(TestCase):\n    def test_key(self):\n        assert settings.SECRET_KEY == 'one'\n";
    let project = Project::new(&[
        ("manage.py", manage),
        ("settings.py", settings),
        ("tests.py", tests),
        ("requirements.txt", "Django>=4.2,<5.3\n"),
    ]);
    check(project, "sed -i s/one/two/ settings.py").await;
}

#[tokio::test]
async fn a_python_package_with_its_own_suite() {
    let project = Project::new(&[]);
    project.commit(
        "python3 -m pip download -q --no-deps --no-binary cachetools -d .. cachetools==5.5.0
         tar xzf ../cachetools-*.tar.gz --strip-components=1; rm -r src/*.egg-info",
    );
    check(project, "echo 'del LRUCache.popitem' >> src/cachetools/__init__.py").await;
}

#[tokio::test]
async fn npm() {
    check(javascript("npm install --package-lock-only"), "sed -i s/1/2/ index.js").await;
}

#[tokio::test]
async fn pnpm() {
    check(javascript("pnpm install --lockfile-only"), "sed -i s/1/2/ index.js").await;
}

#[tokio::test]
async fn yarn() {
    let project = javascript("yarn install --registry \"$(npm config get registry)\"");
    check(project, "sed -i s/1/2/ index.js").await;
}

#[tokio::test]
async fn a_package_that_builds_as_it_installs_is_built_again_for_its_tests() {
    let manifest = r#"{"scripts": {"build": "cp source.js built.js", "prepare": "npm run build",
        "test": "node built.js"}}"#;
    let project = Project::new(&[("package.json", manifest), ("source.js", "process.exit(0)")]);
    check(project, "sed -i s/0/1/ source.js").await;
}

#[tokio::test]
async fn an_npm_package_with_its_own_suite() {
    let project = Project::new(&[]);
    project.commit(
        "(cd ..; npm pack -s minimist@1.2.5); tar xzf ../minimist-*.tgz --strip-components=1
         npm pkg delete devDependencies.tap devDependencies.covert
         npm pkg set scripts.test='tape test/*.js'",
    );
    check(project, "echo 'module.exports = () => ({})' > index.js").await;
}

#[tokio::test]
async fn a_crate_with_its_own_suite() {
    let manifest = "[package]\nname = 'app'\n[dependencies]\nshell-words = '=1.1.0'\nitoa = '1'\n";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/lib.rs", "")]);
    project.commit(
        "cargo vendor -q ../vendor; rm -r ./*; cp -r ../vendor/shell-words/* .
         printf '\\n[dev-dependencies]\\nitoa = \"1\"\\n' >> Cargo.toml",
    );
    check(project, "echo '#[test] fn broken() { panic!() }' >> src/lib.rs").await;
}

#[tokio::test]
async fn go() {
    let test = "package app\nimport (\"os\"; \"testing\")
func TestValue(t *testing.T) { if b, _ := os.ReadFile(\"value\"); b[0] != '1' { t.Fail() } }\n";
    let files = [("go.mod", "module app\ngo 1.21\n"), ("value", "1"), ("app_test.go", test)];
    check(Project::new(&files), "printf 2 > value").await;
}

#[tokio::test]
async fn a_workspace_package_that_builds_as_it_installs_is_built_again() {
    let root = r#"{"private": true, "workspaces": ["lib"], "dependencies": {"lib": "VERSION"},
        "scripts": {"test": "node -e 'require(\"lib\")'"}}"#;
    let lib = r#"{"name": "lib", "version": "1.0.0", "main": "dist/a.js",
        "scripts": {"prepare": "mkdir -p dist && cp a.js dist"}}"#;
    for (version, lock) in [
        ("*", "npm install --package-lock-only --ignore-scripts"),
        ("workspace:*", "echo 'packages: [lib]' > pnpm-workspace.yaml; pnpm i --lockfile-only"),
    ] {
        let root = root.replace("VERSION", version);
        let project =
            Project::new(&[("package.json", &root), ("lib/package.json", lib), ("lib/a.js", "0")]);
        project.commit(&format!("{lock}; rm -rf node_modules lib/dist"));
        check(project, "echo 'throw 1' > lib/a.js").await;
    }
}
