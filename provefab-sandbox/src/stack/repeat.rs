//! What it takes to run set-up again on a change.

use std::{ffi::OsStr, path::Path};

use super::{
    Language,
    setup::{installs, provides, words},
};

const MANIFESTS: &[&str] = &[
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "Cargo.toml",
    "Gemfile",
    "Pipfile",
    "composer.json",
    "go.work",
    "package.json",
    "pnpm-workspace.yaml",
    "pyproject.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "setup.cfg",
    "setup.py",
    "tox.ini",
];

/// The files that a package manager brings up to date.
const LOCKS: &[&str] = &[
    "Cargo.lock",
    "Gemfile.lock",
    "Pipfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "go.mod",
    "go.sum",
    "go.work.sum",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "pdm.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "uv.lock",
    "yarn.lock",
];

/// Options that forbid a package manager to update its lock file.
const FROZEN: &[&str] =
    &["--frozen", "--frozen-lockfile", "--immutable", "--immutable-cache", "--locked", "--deploy"];

/// For each package manager, a line that downloads one small package past any cache, and so
/// reaches every host of whichever registry it is set to use.
const PROBES: &[(&str, &str)] = &[
    (
        "cargo",
        "to=$(mktemp -d); cp \"${CARGO_HOME:-$HOME/.cargo}\"/config* \"$to\"; \
         CARGO_HOME=$to cargo info itoa@1.0.0",
    ),
    ("npm", "npm pack --dry-run --cache \"$(mktemp -d)\" ms"),
    ("pnpm", "npm pack --dry-run --cache \"$(mktemp -d)\" ms"),
    ("bun", "npm pack --dry-run --cache \"$(mktemp -d)\" ms"),
    ("yarn", "yarn info ms name --json | grep ms || yarn npm info ms"),
    ("pip", "python3 -m pip download --no-cache-dir --no-deps --dest \"$(mktemp -d)\" six"),
    ("uv", "uv pip install --no-cache --no-deps --target \"$(mktemp -d)\" six"),
    (
        "poetry",
        "cd \"$(mktemp -d)\" && poetry init --name probe && poetry add --no-cache --dry-run six \
         && python3 -m pip download --isolated --no-cache-dir --no-deps six",
    ),
    ("go", "cd \"$(mktemp -d)\" && GOMODCACHE=$PWD go mod download golang.org/x/sync@latest"),
];

fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// Whether a package manager writes the file at `path`.
pub(crate) fn is_lock(path: &Path) -> bool {
    LOCKS.contains(&name(path))
}

/// Whether the file at `path` has a say in what set-up installs.
pub(crate) fn is_manifest(path: &Path) -> bool {
    let lists = |name: &str| name.contains("requirements") || name.starts_with("constraints");
    let is_text = name(path).ends_with(".txt");
    is_lock(path)
        || MANIFESTS.contains(&name(path))
        || is_text && (lists(name(path)) || path.parent().map(name).is_some_and(lists))
}

/// The lines that show the registries of the package managers in `commands`.
pub(crate) fn probes(commands: &[String]) -> Vec<&'static str> {
    let own = commands.iter().filter(|command| !provides(command));
    let used: Vec<_> = own.flat_map(|command| words(command)).collect();
    let uses = |program: &str| match program {
        "pip" => {
            used.windows(2).any(|it| it[1] == "pip" && it[0] != "uv")
                || used.first() == Some(&"pip")
        }
        _ => used.contains(&program),
    };
    let mut probes: Vec<_> = PROBES.iter().filter(|it| uses(it.0)).map(|it| it.1).collect();
    probes.dedup();
    probes
}

/// `line`, changed so that each package manager in it updates its lock file.
pub(crate) fn unfrozen(line: &str) -> String {
    each_install(line, |step| {
        let kept: Vec<_> = step.split(' ').filter(|word| !FROZEN.contains(word)).collect();
        let step = kept.join(" ");
        match words(&step)[..] {
            ["npm", verb @ ("ci" | "clean-install"), ..] => with_verb(&step, verb, "install"),
            // These two are frozen by default where `CI` is set.
            ["pnpm", ..] if !step.contains("--no-frozen") => step + " --no-frozen-lockfile",
            ["yarn", ..] => format!("YARN_ENABLE_IMMUTABLE_INSTALLS=false {step}"),
            // Poetry 1 would upgrade everything without that option, and Poetry 2 refuses it.
            ["poetry", ..] => {
                format!("{{ poetry lock --no-update 2>/dev/null || poetry lock; }} && {step}")
            }
            ["pdm" | "pipenv", "sync", ..] => with_verb(&step, "sync", "install"),
            ["go", ..] => format!("go mod tidy && {step}"),
            _ => step,
        }
    })
}

/// The line that builds again what `line` built, with the dependencies in place, and whether it
/// does without a network.
pub(crate) fn rebuild(line: &str) -> (String, bool) {
    let script = each_install(line, |step| match words(step)[..] {
        ["npm", verb, ..] => with_verb(step, verb, "install --no-save --offline"),
        ["pnpm", ..] => format!("{step} --offline --config.optimistic-repeat-install=false"),
        // Yarn runs no script of a workspace that it takes to be up to date.
        ["yarn", ..] => format!(
            "case $(yarn --version) in 1.*) {step} --force --offline ;; *) yarn rebuild ;; esac"
        ),
        _ => step.into(),
    });
    (script, installs(line) == Some(Language::JavaScript))
}

/// Whether `line` says that it builds. Its output may then be anywhere, such as in an environment
/// or the home folder.
pub(crate) fn always_builds(line: &str) -> bool {
    let signs = ["build", "compile", "develop", "make", "setup.py", "--path"];
    let is_local_go = line.contains("go install .");
    !provides(line)
        && installs(line).is_none()
        && (is_local_go || words(line).iter().any(|word| signs.contains(word)))
}

/// Whether `path`, which `line` wrote into the tree, may have been built from the repository's code.
pub(crate) fn is_built_by(line: &str, path: &Path, is_cache: bool) -> bool {
    let ends = |endings: &[&str]| endings.iter().any(|end| name(path).ends_with(end));
    match installs(line) {
        _ if is_lock(path) || provides(line) => false,
        // Extension modules are hidden when their source changes, and the gate compiles them.
        Some(Language::Python) => !is_cache && !ends(&["version.py", ".so", ".c", ".cpp", "build"]),
        Some(Language::JavaScript) => !is_cache && !path.starts_with(".husky"),
        Some(Language::Rust | Language::Go) => false,
        None => !matches!(
            words(line)[..],
            ["bundle" | "composer", "install", ..] | ["mix", "deps.get", ..] if !line.contains(['&', ';'])
        ),
    }
}

/// `line` with `change` applied to each install command among its steps.
fn each_install(line: &str, change: impl Fn(&str) -> String) -> String {
    let step = |step: &str| match installs(step) {
        Some(_) => {
            let bare = step.trim();
            step.replacen(bare, &change(bare), 1)
        }
        None => step.into(),
    };
    let within = |text: &str, sign, inner: &dyn Fn(&str) -> String| -> String {
        text.split::<&str>(sign).map(inner).collect::<Vec<_>>().join(sign)
    };
    within(line, "\n", &|line| within(line, ";", &|list| within(list, "&&", &step)))
}

fn with_verb(step: &str, verb: &str, new: &str) -> String {
    step.replacen(&format!(" {verb}"), &format!(" {new}"), 1)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn each_install_in_a_line_is_unfrozen() {
        for (line, wanted) in [
            ("cd web && npm ci --omit=peer; ls", "cd web && npm install --omit=peer; ls"),
            ("pnpm i --frozen-lockfile", "pnpm i --no-frozen-lockfile"),
            ("yarn --immutable", "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn"),
            ("uv sync --locked --extra a\ncargo fetch --locked", "uv sync --extra a\ncargo fetch"),
            ("cargo install --locked tool", "cargo install --locked tool"),
        ] {
            assert_eq!(unfrozen(line), wanted);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_line_with_no_install_stays_as_it_is(line in "[a-c é;&\n'\"-]{0,30}") {
            prop_assert_eq!(&unfrozen(&line), &line);
            prop_assert_eq!(rebuild(&line), (line, false));
        }
    }
}
