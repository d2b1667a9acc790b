//! The calls that could only waste a run, each with the reason that the model is given.

use std::path::{Component, Path};

use provefab_core::answer::Stage;

use super::shell::{self, Simple};
use crate::tools::Action;

const HISTORY: &str = "Provefab makes the commit, and git's own files are read-only. \
    Leave your changes in the working tree";
const PUSH: &str = "Provefab pushes and opens the pull request once the checks pass";
const FORGE: &str =
    "there is no network and no login here. The prompt has all that the forge knows";
const PUBLISH: &str = "publishing is the maintainers' decision, and there is no network here";
const SETTINGS: &str = ".provefab/ holds the maintainers' rules, which a task does not change";

pub(super) fn reason(action: &Action, stage: Stage, root: &Path) -> Option<String> {
    let written: Vec<&str> = match action {
        Action::Bash { command, .. } => return script_reason(command, root).map(Into::into),
        Action::Read { .. } => return None,
        Action::Write { path, .. } | Action::Edit { path, .. } => vec![path],
        Action::ApplyPatch { patch } => patched_paths(patch).collect(),
    };
    if !stage.writes() {
        return Some(format!(
            "the {stage} stage only reads. Say in your answer what should change"
        ));
    }
    written.iter().any(|path| is_settings(path, root)).then(|| SETTINGS.into())
}

pub(super) fn patched_paths(patch: &str) -> impl Iterator<Item = &str> {
    let headers = patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(": "));
    headers.map(|(_, path)| path.trim())
}

fn is_settings(path: &str, root: &Path) -> bool {
    let path = Path::new(path);
    let mut parts = path.strip_prefix(root).unwrap_or(path).components();
    parts.find(|part| *part != Component::CurDir) == Some(Component::Normal(".provefab".as_ref()))
}

fn script_reason(script: &str, root: &Path) -> Option<&'static str> {
    // A script that makes a repository of its own, as a reproduction may, can do as it likes in it.
    let mut own_repository = false;
    shell::commands(script).iter().find_map(|Simple { words, targets }| {
        let prefix = |word: &&str| {
            word.contains('=') || ["env", "sudo", "time", "exec", "then", "do", "{"].contains(word)
        };
        let words: Vec<_> = words.iter().map(String::as_str).skip_while(prefix).collect();
        let program = words.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
        let arguments = words.get(1..).unwrap_or_default();
        let changed = match program {
            "rm" | "mv" | "tee" | "touch" | "mkdir" => arguments,
            "sed" if arguments.iter().any(|word| word.starts_with("-i")) => arguments,
            "cp" => &arguments[arguments.len().saturating_sub(1)..],
            _ => &[],
        };
        let mut changed = changed.iter().copied().chain(targets.iter().map(String::as_str));
        if changed.any(|path| is_settings(path, root)) {
            return Some(SETTINGS);
        }
        match (program, subcommand(arguments)) {
            ("gh" | "glab", _) => Some(FORGE),
            _ if arguments.iter().any(|word| ["--dry-run", "--help"].contains(word)) => None,
            ("git", "init" | "clone") => {
                own_repository = true;
                None
            }
            ("git", _) if own_repository => None,
            ("git", "push") => Some(PUSH),
            ("git", "commit" | "rebase" | "reset" | "merge" | "cherry-pick" | "revert")
            | ("git", "filter-branch" | "filter-repo" | "update-ref") => Some(HISTORY),
            ("npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "uv", "publish")
            | ("twine", "upload")
            | ("gem" | "docker" | "podman", "push") => Some(PUBLISH),
            _ => None,
        }
    })
}

/// The first argument that is neither an option nor the value of git's `-c` or `-C`.
fn subcommand<'a>(mut arguments: &[&'a str]) -> &'a str {
    loop {
        arguments = match arguments {
            ["-c" | "-C", _, rest @ ..] => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments.first().unwrap_or(&""),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_is_plainly_wasted_and_nothing_else() {
        for (script, expected) in [
            ("git push origin HEAD", Some(PUSH)),
            ("cargo test && A=1 /usr/bin/git -c user.name=x commit -am 'x'", Some(HISTORY)),
            ("ls\ngit \\\n reset --hard", Some(HISTORY)),
            ("(gh pr create)", Some(FORGE)),
            ("npm --silent publish", Some(PUBLISH)),
            ("echo x >>./.provefab/rules.md", Some(SETTINGS)),
            ("rm -r /repo/.provefab", Some(SETTINGS)),
            ("cat <<E >notes\ntext\nE\ngit push", Some(PUSH)),
            ("cat >README.md <<'E'\ngit push\nit's gh\nE\n", None),
            ("grep -r 'x; git push' . 2>&1 # git push", None),
            ("git log --grep push && git diff HEAD", None),
            ("cd /tmp && git init r && git -C r commit --allow-empty -m x", None),
            ("cargo publish --dry-run", None),
            ("cp .provefab/rules.md /tmp/ && touch tests/data/.provefab/x", None),
        ] {
            assert_eq!(script_reason(script, Path::new("/repo")), expected, "{script}");
        }
    }
}
