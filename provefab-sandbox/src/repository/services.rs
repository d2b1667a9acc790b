//! The servers that tests need, started inside the sandbox of each command that may use them.

use std::{
    hash::{BuildHasher, RandomState},
    path::Path,
    sync::LazyLock,
};

use provefab_core::{
    Fault,
    ports::sandbox::{Command, Finished, Mount},
    text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RepositoryOptions;

/// The longest that services may take to get ready, in seconds.
const LONGEST_WAIT: u64 = 120;

/// Programs by which an agent may run tests, besides those that the gates name.
const RUNNERS: &[&str] = &[
    "bun",
    "cargo",
    "go",
    "jest",
    "make",
    "mocha",
    "node",
    "npm",
    "npx",
    "pnpm",
    "poetry",
    "psql",
    "mysql",
    "redis-cli",
    "pytest",
    "python",
    "python3",
    "tox",
    "tsx",
    "uv",
    "vitest",
    "yarn",
];

/// Starts the report of a service that is not ready. No test can know it, to pose as one.
static MARK: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}", RandomState::new().hash_one("services")));

/// A `[[repos.services]]` entry: a database or other server that the tests need.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The line of shell that starts it. It may stay in the foreground.
    pub command: String,
    /// A line of shell that succeeds once it is up.
    pub ready: String,
}

/// Makes `command` start `services` first. Unless they are `needed`, it runs without one that fails.
pub(super) fn wrap(services: &[Service], command: &mut Command, needed: bool) {
    // The wait must end first, or it would look like a test that timed out.
    let wait = (command.timeout.as_secs() / 2).clamp(1, LONGEST_WAIT).to_string();
    let mark = if needed { MARK.as_str() } else { "" };
    let start = ["sh", "-c", include_str!("services.sh"), "sh", mark, &wait];
    let listed = services.iter().flat_map(|it| [it.command.as_str(), &it.ready]);
    command.argv.splice(..0, start.into_iter().chain(listed).chain(["--"]).map(String::from));
}

/// The fault, if `finished` never ran for want of a service.
pub(super) fn fault(finished: &Finished) -> Option<Fault> {
    let failed = Some(finished.excerpt.raw()).filter(|_| !finished.exit.passed());
    let (_, report) = failed?.split_once(&format!("{}: ", *MARK))?;
    Some(Fault::Permanent(format!(
        "{}\nCorrect it under [[repos.services]].",
        text::head_and_tail(text::for_terminal(report).trim(), 2500)
    )))
}

/// Whether an agent's `command` may run tests. Reading and editing files should not wait for a
/// database, and neither should the agent's own program, which cannot see the tree.
pub(super) fn may_be_used(options: &RepositoryOptions, command: &Command, root: &Path) -> bool {
    if command.mounts.contains(&Mount::Hide(root.into())) {
        return false;
    }
    if command.env.contains_key("PROVEFAB_STAGE") {
        return true;
    }
    let steps = options.gates.iter().flat_map(|line| line.split(['&', '|', ';', '\n']));
    // What a shell is given to run says more than the shell's own name.
    let telling = |word: &&str| !word.contains('=') && !["sh", "bash", "-c", "cd"].contains(word);
    let named: Vec<_> = steps.filter_map(|step| words(step).find(telling)).collect();
    let input = String::from_utf8_lossy(&command.stdin);
    let texts = command.argv.iter().map(String::as_str).chain([&*input]);
    texts.flat_map(words).any(|word| RUNNERS.contains(&word) || named.contains(&word))
}

/// The words of a line of shell, each without its folder.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|it: char| it.is_whitespace() || "&|;()`\"'".contains(it));
    words.filter_map(|word| word.rsplit('/').next()).filter(|word| !word.is_empty())
}
