//! The set-up and gates that each kind of repository gets.

use proptest::{prelude::*, test_runner::RngSeed};
use provefab_sandbox::Stack;

use crate::project::Project;

/// `wanted` has set-up commands after `+`, optional gates after `?` and other gates after `!`.
async fn check(files: &[(&str, &str)], wanted: &[&str]) {
    let project = Project::new(files);
    let history = project.history(project.head());
    let stack =
        history.detect(&history.base().await.expect("a base").commit).await.expect("a stack");
    let mut found: Vec<_> = stack.setup().iter().map(|command| format!("+{command}")).collect();
    let sign = |optional| if optional { '?' } else { '!' };
    found.extend(stack.gates.iter().map(|gate| format!("{}{}", sign(gate.optional), gate.command)));
    assert_eq!(found, wanted);
}

#[tokio::test]
async fn several_stacks_get_them_all_and_none_gets_nothing() {
    check(&[("README", ""), ("requirements.txt", "")], &[]).await;
    let wanted = [
        "+cargo fetch",
        "+go mod download",
        "?cargo fmt --all -- --check",
        "?cargo clippy --workspace --all-targets -- -D warnings",
        "!cargo test --workspace",
        "?go vet ./...",
        "!go test ./...",
    ];
    let tool = ("pyproject.toml", "[tool.codespell]");
    check(&[("Cargo.toml", ""), ("go.mod", ""), tool, ("tests/a.rs", "")], &wanted).await;
}

#[tokio::test]
async fn javascript_follows_its_lock_file_and_scripts() {
    let scripts = ("package.json", "\u{feff}{\"scripts\": {\"lint\": \"a\", \"test\": \"b\"}}");
    for (lock, text, install, manager) in [
        ("package-lock.json", "", "+npm ci", "npm"),
        ("README", "", "+npm install --no-package-lock", "npm"),
        ("pnpm-lock.yaml", "", "+pnpm install --frozen-lockfile", "pnpm"),
        ("yarn.lock", "", "+yarn install --frozen-lockfile", "yarn"),
        ("yarn.lock", "#\n__metadata:\n", "+yarn install --immutable", "yarn"),
    ] {
        let wanted = [install, &format!("?{manager} run lint"), &format!("!{manager} test")];
        check(&[scripts, (lock, text)], &wanted).await;
    }
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    check(&[("package.json", placeholder)], &["+npm install --no-package-lock"]).await;
}

#[tokio::test]
async fn python_gets_its_test_dependencies() {
    let pyproject = (
        "pyproject.toml",
        "[build-system]\n[tool.ruff]\n[project.optional-dependencies]\ntest = []\ndev = []
         [dependency-groups]\ntests = ['a>1', {include-group = 'b'}]\nb = ['b', {include-group = 'b'}]",
    );
    let venv = "+python3 -m venv .venv";
    let pip = "+python -m pip install -e '.[test]' 'a>1' b pytest ruff";
    check(&[pyproject], &[venv, pip, "?ruff check .", "!pytest"]).await;
    let wanted = [
        "+uv sync --frozen --extra test --group tests",
        "+python -m pytest --version || uv pip install pytest",
        "+python -m ruff --version || uv pip install ruff",
        "?ruff check .",
        "!pytest",
    ];
    check(&[pyproject, ("uv.lock", "")], &wanted).await;
    let pip = "+python -m pip install -r requirements.txt -r requirements-dev.txt pytest";
    let files = [("requirements.txt", ""), ("requirements-dev.txt", ""), ("app/test_a.py", "")];
    check(&files, &[venv, pip, "!python -m pytest"]).await;
    let pip = "+python -m pip install -r requirements.txt django";
    check(&[("manage.py", ""), files[0]], &[venv, pip, "!python manage.py test"]).await;
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_requirement_stays_one_word(requirement in "[^\\x00]{1,20}") {
        let pyproject = format!("[dependency-groups]\ntest = [{}]", toml::Value::from(&*requirement));
        let stack = Stack::detect(&|path| (path == "pyproject.toml").then(|| pyproject.clone()));
        let words = shlex::split(&stack.setup()[1]).unwrap();
        prop_assert_eq!(&words[4..], [&*requirement, "pytest"]);
    }

    #[test]
    fn garbled_manifests_still_get_set_up(text in "(\\[testenv\\]\n|deps|extras|[=\n ]|.){0,30}") {
        prop_assert!(Stack::detect(&|_| Some(text.clone())).setup().len() >= 4);
    }
}
