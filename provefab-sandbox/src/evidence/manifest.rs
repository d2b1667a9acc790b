//! A manifest whose dependencies come from one side and whose runner keys come from the other.

use std::collections::BTreeSet;

use serde_json::Value;

/// What of a manifest follows the tests: keys that are taken whole, and tables to which
/// entries are only added.
fn keys(name: &str) -> (&'static str, &'static str) {
    match name {
        "package.json" => ("/scripts /jest /mocha /ava /tap /vitest /nyc /c8", ""),
        "pyproject.toml" => ("/tool/pytest /tool/tox /tool/coverage /tool/nose2", ""),
        "Cargo.toml" => (
            "/test /lib/test /lib/doctest /lib/harness /package/autotests /profile/test",
            "/dev-dependencies /workspace/dependencies /features",
        ),
        _ => ("", ""),
    }
}

/// The manifest called `name` for a run with the source of one side and the tests of the other, or
/// `None` where the source's own will do.
pub(super) fn merged(name: &str, source: &str, tests: &str) -> Option<String> {
    let [source, tests] = [source, tests].map(|text| text.trim_start_matches('\u{feff}'));
    match name {
        "package.json" => {
            let read = |text| serde_json::from_str(text).ok();
            serde_json::to_string_pretty(&merge(name, read(source)?, &read(tests)?)?).ok()
        }
        "pyproject.toml" | "Cargo.toml" => {
            let read = |text| toml::from_str(text).ok();
            toml::to_string(&merge(name, read(source)?, &read(tests)?)?).ok()
        }
        "setup.cfg" => {
            let [(ours, rest), (theirs, _)] =
                [source, tests].map(|it| section(it, "[tool:pytest]"));
            (ours != theirs).then(|| format!("{rest}\n{theirs}"))
        }
        "go.mod" => {
            let known: BTreeSet<_> = requirements(source).map(|(module, _)| module).collect();
            let missing = requirements(tests).filter(|(module, _)| !known.contains(module));
            let missing: String =
                missing.map(|(name, version)| format!("require {name} {version}\n")).collect();
            (!missing.is_empty()).then(|| format!("{source}\n{missing}"))
        }
        "go.sum" => {
            let mut sums: BTreeSet<_> = source.lines().collect();
            let known = sums.len();
            sums.extend(tests.lines());
            (sums.len() > known).then(|| Vec::from_iter(sums).join("\n") + "\n")
        }
        _ => None,
    }
}

fn merge(name: &str, source: Value, tests: &Value) -> Option<Value> {
    let ((whole, tables), mut merged) = (keys(name), source.clone());
    for key in whole.split_whitespace() {
        set(&mut merged, key, tests.pointer(key).cloned());
    }
    let entries = |side: &Value, key: &str| {
        let table = side.pointer(key).and_then(Value::as_object).cloned().unwrap_or_default();
        let place = |entry: &str| format!("{key}/{}", entry.replace('~', "~0").replace('/', "~1"));
        table.into_iter().map(|(entry, value)| (place(&entry), value)).collect::<Vec<_>>()
    };
    for (place, value) in tables.split_whitespace().flat_map(|key| entries(tests, key)) {
        // A feature may turn on a dependency that the source's side does not have.
        let value = if place.starts_with("/features") { Value::Array(Vec::new()) } else { value };
        if merged.pointer(&place).is_none() || place.starts_with("/dev-") {
            set(&mut merged, &place, Some(value));
        }
    }
    for (place, script) in entries(&source, "/scripts") {
        // How the source is built follows the source.
        if place.starts_with("/scripts/build")
            || !place.ends_with("test") && merged.pointer(&place).is_none()
        {
            set(&mut merged, &place, Some(script));
        }
    }
    (merged != source).then_some(merged)
}

/// Sets or removes the value at a JSON pointer, making the tables on the way.
fn set(root: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, key)) = pointer.rsplit_once('/') else { return };
    if value.is_some() && root.pointer(parent).is_none() {
        set(root, parent, Some(Value::Object(Default::default())));
    }
    let Some(table) = root.pointer_mut(parent).and_then(Value::as_object_mut) else { return };
    let key = key.replace("~1", "/").replace("~0", "~");
    match value {
        Some(value) => table.insert(key, value),
        None => table.remove(&key),
    };
}

/// One section of an INI file, and the rest of the file.
fn section(text: &str, header: &str) -> (String, String) {
    let (mut inside, mut parts) = (false, [String::new(), String::new()]);
    for line in text.lines() {
        inside = if line.starts_with('[') { line.trim() == header } else { inside };
        parts[usize::from(!inside)] += &format!("{line}\n");
    }
    parts.into()
}

fn requirements(go_mod: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut listing = false;
    go_mod.lines().filter_map(move |line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["require", "(", ..] => listing = true,
            [")", ..] => listing = false,
            ["require", module, version, ..] => return Some((module, version)),
            [module, version, ..] if listing && module != "//" => return Some((module, version)),
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_follow_the_source_and_runner_keys_the_tests() {
        for (name, source, tests, wanted, unwanted) in [
            (
                "package.json",
                r#"{"dependencies":{"a":"1"},"scripts":{"test":"jest -t x","build":"b1"},"jest":{}}"#,
                r#"{"dependencies":{"a":"2"},"scripts":{"test":"jest","build":"b2"}}"#,
                &[r#""a": "1""#, r#""test": "jest""#, "b1"][..],
                r#""jest": {"#,
            ),
            (
                "Cargo.toml",
                "[dependencies]\na = '1'\n[lib]\ntest = false\n",
                "[dependencies]\na = '2'\n[dev-dependencies]\nb = '3'\n",
                &["a = \"1\"", "b = \"3\""],
                "test = false",
            ),
            (
                "setup.cfg",
                "[tool:pytest]\nx = 1\n[a]\nb = 1\n",
                "[a]\nb = 2\n",
                &["b = 1"],
                "x = 1",
            ),
            ("go.mod", "require a v1\n", "require (\n\ta v2\n\tb v3\n)\n", &["a v1", "b v3"], "v2"),
        ] {
            let merged = merged(name, source, tests).unwrap();
            assert!(
                wanted.iter().all(|it| merged.contains(it)) && !merged.contains(unwanted),
                "{merged}"
            );
        }
    }

    #[test]
    fn a_manifest_with_the_same_runner_keys_is_left_as_it_is() {
        assert_eq!(
            merged("pyproject.toml", "[project]\nversion = '1'", "[project]\nversion = '2'"),
            None
        );
    }
}
