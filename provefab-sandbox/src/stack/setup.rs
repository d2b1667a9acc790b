//! Turns settings and detection into the commands that set a tree up, and the variables with which
//! later commands find what those installed.

use std::{collections::BTreeMap, path::Path};

use super::{Language, Stack};

/// Where, in the tree, package managers that the machine lacks are installed.
pub(crate) const TOOLS: &str = ".provefab-tools";

/// The words of `command`, each without its folder or version: `.venv/bin/pip3` is `pip`.
pub(super) fn words(command: &str) -> Vec<&str> {
    let name = |word| str::rsplit(word, '/').next().unwrap_or(word);
    let unversioned = |word| str::trim_end_matches(word, |c: char| c.is_ascii_digit() || c == '.');
    command.split_whitespace().map(name).map(unversioned).collect()
}

/// The language whose dependencies `command` installs, if it does nothing else.
pub(super) fn installs(command: &str) -> Option<Language> {
    if command.contains([';', '|', '&', '\n']) {
        return None;
    }
    match words(command)[..] {
        ["cargo", "fetch", ..] => Some(Language::Rust),
        ["go", "mod", "download", ..] => Some(Language::Go),
        ["npm" | "pnpm" | "yarn" | "bun", "ci" | "i" | "install" | "clean-install", ..]
        | ["yarn"]
        | ["yarn", "--frozen-lockfile" | "--immutable"] => Some(Language::JavaScript),
        ["pip" | "poetry" | "pdm" | "pipenv" | "uv", "install" | "sync", ..]
        | ["python", "-m", "pip", "install", ..]
        | ["python", "-m", "venv", ..]
        | ["uv", "pip", "install" | "sync", ..]
        | ["uv", "venv", ..] => Some(Language::Python),
        _ => None,
    }
}

/// Whether `command` installs a package manager for the repository.
pub(crate) fn provides(command: &str) -> bool {
    command.contains(TOOLS)
}

/// The install commands that a gate starts with, and the rest of it, which may be empty.
pub(crate) fn split_gate(gate: &str) -> (Vec<&str>, &str) {
    let (mut found, mut rest) = (Vec::new(), gate);
    loop {
        let (first, after) = rest.split_once("&&").unwrap_or((rest, ""));
        if installs(first).is_none() {
            return (found, rest.trim());
        }
        found.push(first.trim());
        rest = after;
    }
}

/// The commands that set up one commit, in order.
pub(crate) fn commands(given: Option<&[String]>, gates: &[String], stack: &Stack) -> Vec<String> {
    let listed: Vec<_> = gates.iter().flat_map(|gate| split_gate(gate).0).collect();
    let is_listed = |language| listed.iter().any(|command| installs(command) == Some(language));
    let mut commands = given.map(Vec::from).unwrap_or_else(|| {
        let detected = stack.installs.iter().filter(|(language, _)| !is_listed(*language));
        detected.map(|(_, command)| command.clone()).collect()
    });
    for command in listed {
        if !commands.iter().any(|known| known == command) {
            commands.push(command.into());
        }
    }
    // Submodules and LFS files are filled in already, and `.git` is read-only.
    commands.retain(|it| {
        it.contains([';', '&', '\n']) || !matches!(words(it)[..], ["git", "submodule" | "lfs", ..])
    });
    let mut all = provisions(&commands, stack);
    all.extend(commands.iter().map(|command| editable(command)));
    all
}

/// What `commands` take for granted: their package managers, and an environment that pip can write.
fn provisions(commands: &[String], stack: &Stack) -> Vec<String> {
    let script = commands.join("\n");
    let uses = |program: &str| words(&script).contains(&program);
    let hide = format!("mkdir -p {TOOLS}/bin && echo '*' > {TOOLS}/.gitignore");
    let mut provisions = Vec::new();
    if let Some(manager) = stack.manager.as_ref().filter(|manager| uses(manager.program)) {
        let install =
            format!("{hide} && npm install --global --prefix {TOOLS} {}", manager.package);
        provisions.push(if manager.exact {
            install
        } else {
            format!("command -v {} || {{ {install}; }}", manager.program)
        });
    }
    for tool in ["uv", "poetry", "pdm", "pipenv"].into_iter().filter(|tool| uses(tool)) {
        let env = format!("{TOOLS}/{tool}");
        provisions.push(format!(
            "command -v {tool} || {{ {hide} && python3 -m venv {env} && {env}/bin/pip install {tool} \
             && ln -s ../{tool}/bin/{tool} {TOOLS}/bin; }}"
        ));
    }
    let makes_one = uses("venv") || uses("virtualenv") || script.contains("uv sync");
    if !makes_one && ["pip", "poetry", "pdm", "pipenv"].into_iter().any(uses) {
        provisions.push("python3 -m venv .venv".into());
    }
    provisions
}

/// The options of `pip install` that a path follows.
const TAKE_A_PATH: &[&str] = &[
    "-c",
    "-e",
    "-f",
    "-r",
    "-t",
    "--cache-dir",
    "--constraint",
    "--editable",
    "--find-links",
    "--prefix",
    "--requirement",
    "--root",
    "--src",
    "--target",
];

/// `pip install .` would copy the base's code into the environment, and tests would import that
/// copy instead of the change.
fn editable(command: &str) -> String {
    let (mut installing, mut previous) = (false, "");
    let parts = command.split(' ').map(|word| {
        installing = installing && !matches!(word, "&&" | "||" | "|") && !previous.ends_with(';')
            || word == "install" && words(previous) == ["pip"];
        let bare = word.trim_matches(['"', '\'', ';']);
        let is_folder = bare.starts_with("./") && !bare[2..].contains('.');
        let project = bare == "." || is_folder || bare.starts_with(".[");
        let takes_value = TAKE_A_PATH.contains(&previous);
        previous = word;
        if installing && project && !takes_value { format!("-e {word}") } else { word.into() }
    });
    parts.collect::<Vec<_>>().join(" ")
}

/// The variables for every command on the tree at `root` that `commands` set up. `path` is the user's `PATH`.
pub(crate) fn variables(commands: &[String], root: &Path, path: &str) -> BTreeMap<String, String> {
    let root = root.display();
    let folders = [".venv/bin", "venv/bin", &format!("{TOOLS}/bin"), "node_modules/.bin"];
    let ours: String = folders.iter().map(|folder| format!("{root}/{folder}:")).collect();
    let path = ours + path;
    let venv = format!("{root}/.venv");
    let mut variables = vec![
        ("PATH", path.as_str()),
        // Python takes bytecode as fresh when size and second match, which an edit can leave alone.
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("UV_COMPILE_BYTECODE", "1"),
        ("UV_LINK_MODE", "copy"),
        ("POETRY_NO_INTERACTION", "1"),
        ("HUSKY", "0"),
        ("npm_config_audit", "false"),
        ("npm_config_fund", "false"),
        ("npm_config_update_notifier", "false"),
    ];
    if commands.iter().any(|command| command.contains("venv .venv") || command.contains("uv sync"))
    {
        variables.push(("VIRTUAL_ENV", &venv));
    }
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// Variables that keep package managers from waiting for a network which only set-up has.
pub(crate) const OFFLINE: &[(&str, &str)] =
    &[("CARGO_NET_OFFLINE", "true"), ("GOPROXY", "off"), ("UV_OFFLINE", "1"), ("UV_NO_SYNC", "1")];
