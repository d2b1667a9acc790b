//! Edits to the judge: the evidence settings, and what runs the tests.

use provefab_core::evidence::{FindingKind, POLICY_FILE};
use serde_json::Value;

use super::SyntaxFinding;
use crate::evidence::language::{ChangedFile, Code, Role, is_among, split_path};

pub(super) fn finding(file: &ChangedFile) -> Option<SyntaxFinding> {
    let name = split_path(&file.path).1;
    let (old, new) =
        (file.old_text.as_deref().unwrap_or(""), file.new_text.as_deref().unwrap_or(""));
    let (kind, detail) = if file.path == POLICY_FILE {
        let is_same = matches!((old.parse::<toml::Table>(), new.parse::<toml::Table>()), (Ok(old), Ok(new)) if old == new);
        let detail = "The change edits the evidence settings; it is judged by those of the base";
        (!is_same).then_some((FindingKind::PolicyChanged, detail))?
    } else {
        let differs = match file.role {
            Role::RunnerSettings if file.old.is_some() && file.new.is_some() => {
                file.old.as_ref().map(Code::fingerprint) != file.new.as_ref().map(Code::fingerprint)
            }
            Role::RunnerSettings => !old.split_whitespace().eq(new.split_whitespace()),
            Role::Manifest => runner_keys(name, old) != runner_keys(name, new),
            Role::Test => entry_point(file.old.as_ref()) != entry_point(file.new.as_ref()),
            _ => false,
        };
        differs.then_some((FindingKind::HarnessChanged, "The change edits how tests are run"))?
    };
    Some(SyntaxFinding::new(kind, &file.path, None, detail.into()))
}

/// A hash of the function through which a file takes over the running of its tests.
fn entry_point(code: Option<&Code>) -> Option<u64> {
    let mut items = code?.root().children();
    items
        .find(|item| is_among(item.field_text("name"), "TestMain load_tests"))
        .map(|item| item.hash())
}

/// The parts of a manifest that a test runner reads.
fn runner_keys(name: &str, text: &str) -> Vec<Value> {
    let text = text.trim_start_matches('\u{feff}');
    let from_toml = || toml::from_str::<Value>(text).unwrap_or_default();
    let (manifest, keys) = match name {
        "package.json" => (
            serde_json::from_str(text).unwrap_or_default(),
            "/scripts/test /scripts/pretest /scripts/posttest /jest /mocha /ava /tap /vitest",
        ),
        "pyproject.toml" => (from_toml(), "/tool/pytest /tool/tox /project/entry-points/pytest11"),
        "Cargo.toml" => (
            from_toml(),
            "/test /lib/test /lib/doctest /lib/harness /package/autotests /profile/test",
        ),
        "setup.cfg" => {
            let section = text.lines().skip_while(|line| line.trim() != "[tool:pytest]").skip(1);
            let lines = section.take_while(|line| !line.starts_with('['));
            return lines.flat_map(str::split_whitespace).map(Value::from).collect();
        }
        _ => return Vec::new(),
    };
    keys.split(' ').map(|key| manifest.pointer(key).cloned().unwrap_or_default()).collect()
}
