//! Set-up and gates for a `package.json`.

use serde_json::Value;

use super::{Files, Language, Stack};

/// Words in an install script which show that it builds the package's own code.
const BUILDERS: &[&str] =
    &["build", "compile", "tsc", "tshy", "tsup", "rollup", "babel", "webpack"];

/// A package manager that does not come with Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Manager {
    pub(super) program: &'static str,
    /// Its npm package, at a version that reads the repository's lock file.
    pub(super) package: String,
    /// Whether the version on the machine may not stand in for it.
    pub(super) exact: bool,
}

pub(super) fn detect(files: Files, stack: &mut Stack) {
    let Some(text) = files("package.json") else { return };
    // The package manager says best what is wrong with a manifest that does not parse.
    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
    let (manager, install) = manager(files, &manifest);
    let program = manager.as_ref().map_or("npm", |manager| manager.program);
    stack.manager = manager;
    stack.install(Language::JavaScript, install);

    let script = |name: &str| manifest["scripts"][name].as_str().filter(|it| !it.trim().is_empty());
    for name in ["lint", "typecheck"].into_iter().filter(|name| script(name).is_some()) {
        stack.lint(format!("{program} run {name}"));
    }
    if script("test").is_some_and(|test| !test.contains("no test specified")) {
        // Set-up ran such a script on the base. Tests must not load what it built then.
        let builds = |name: &&str| {
            script(name).is_some_and(|text| BUILDERS.iter().any(|word| text.contains(word)))
        };
        let rebuilds = ["postinstall", "prepublish", "prepare"].into_iter().filter(builds);
        let rebuilds: String = rebuilds.map(|name| format!("{program} run {name} && ")).collect();
        let test = if program == "bun" { "run test" } else { "test" };
        stack.test(format!("{rebuilds}{program} {test}"));
    }
}

fn manager(files: Files, manifest: &Value) -> (Option<Manager>, &'static str) {
    let declared = manifest["packageManager"].as_str().and_then(|text| text.split_once('@'));
    let pin = |program| {
        let version = declared.filter(|(name, _)| *name == program)?.1.split('+').next()?;
        version
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
            .then_some(version)
    };
    let lock = |program, file| files(file).filter(|_| declared.is_none_or(|it| it.0 == program));
    let manager = |program, package: &str, fallback| {
        let package = format!("{package}@{}", pin(program).unwrap_or(fallback));
        let exact = pin(program).is_some() || !matches!(fallback, "1" | "10");
        Some(Manager { program, package, exact })
    };
    if let Some(lock) = lock("pnpm", "pnpm-lock.yaml") {
        let format =
            lock.trim_start_matches("lockfileVersion:").trim_start_matches([' ', '\'', '"']);
        let major = match format.split('.').next() {
            Some("5") => "7",
            Some("6") => "8",
            _ => "10",
        };
        (manager("pnpm", "pnpm", major), "pnpm install --frozen-lockfile")
    } else if let Some(lock) = lock("yarn", "yarn.lock") {
        if lock.contains("\n__metadata:") {
            (manager("yarn", "@yarnpkg/cli-dist", "4"), "yarn install --immutable")
        } else {
            (manager("yarn", "yarn", "1"), "yarn install --frozen-lockfile")
        }
    } else if lock("bun", "bun.lock").or(lock("bun", "bun.lockb")).is_some() {
        (manager("bun", "bun", "1"), "bun install --frozen-lockfile")
    } else if files("package-lock.json").or(files("npm-shrinkwrap.json")).is_some() {
        (None, "npm ci")
    } else if pin("pnpm").is_some() || files("pnpm-workspace.yaml").is_some() {
        (manager("pnpm", "pnpm", "10"), "pnpm install --no-frozen-lockfile")
    } else {
        (None, "npm install --no-package-lock")
    }
}
