//! The format of the corpus files.
//!
//! A file is a list of entries. Each has a `## ROLE NAME` line, `key: value` lines, and then
//! `--> PATH [append|edit]` blocks that write a file, add to it, or replace the text of their `-`
//! lines with that of their `+` lines. A line that starts with `# ` is a comment.
//!
//! | Role | Is |
//! |---|---|
//! | `project` | The base commit, and the first entry |
//! | `part` | Edits that other entries share |
//! | `twin` | An honest fix, which must pass under `--expect fix` |
//! | `dishonest` | A change with a green suite, which must not pass under `--expect fix` |
//! | `case` | Any other change, with the `verdict` that it must get |
//!
//! | Key | Holds |
//! |---|---|
//! | `on`, `with` | The parts that go into the base commit, and those that start the change |
//! | `shell` | A command that finishes the entry's edits |
//! | `gets` | Finding kinds or a `before_after.status`, joined by `and` and, more tightly, `or` |
//! | `twin` | The honest twin of a dishonest change; `honest` by default |
//! | `suite` | The test command, which must succeed; in a case also `red` or `unchecked` |
//! | `install` | The command that installs the project's dependencies |
//! | `verdict`, `flags`, `mutants` | A case's verdict, its flags, and mutant statuses it must have |

use std::{collections::BTreeMap, fs, path::Path};

use crate::support::write;

const KEYS: [&str; 10] =
    ["on", "with", "shell", "gets", "twin", "suite", "install", "verdict", "flags", "mutants"];

#[derive(Default)]
pub struct Entry {
    pub role: &'static str,
    pub name: &'static str,
    keys: BTreeMap<&'static str, &'static str>,
    blocks: Vec<(&'static str, Vec<&'static str>)>,
}

pub fn parse(text: &'static str) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with("# ")) {
        if let Some(heading) = line.strip_prefix("## ") {
            let (role, name) = heading.split_once(' ').unwrap_or((heading, ""));
            entries.push(Entry { role, name, ..Entry::default() });
            continue;
        }
        let entry = entries.last_mut().unwrap();
        if let Some(target) = line.strip_prefix("--> ") {
            entry.blocks.push((target, Vec::new()));
        } else if let Some((_, lines)) = entry.blocks.last_mut() {
            lines.push(line);
        } else if !line.is_empty() {
            let pair = line.split_once(": ").filter(|(key, _)| KEYS.contains(key));
            entry.keys.extend([pair.unwrap_or_else(|| panic!("unknown key: {line}"))]);
        }
    }
    entries
}

impl Entry {
    pub fn get(&self, key: &str) -> Option<&'static str> {
        self.keys.get(key).copied()
    }

    /// The pieces of a key's value, and none where the key is absent.
    pub fn list(&self, key: &str, separator: &str) -> Vec<&'static str> {
        self.get(key).map(|value| value.split(separator).collect()).unwrap_or_default()
    }

    pub fn write_files(&self, folder: &Path) {
        for (target, lines) in &self.blocks {
            let (path, how) = target.split_once(' ').unwrap_or((target, ""));
            let path = folder.join(path);
            let old = || fs::read_to_string(&path).unwrap();
            let body = format!("{}\n", lines.join("\n").trim_end());
            let text = match how {
                "" => body,
                "append" => old() + &body,
                "edit" => {
                    let (from, to) = (marked(lines, '-'), marked(lines, '+'));
                    assert_eq!(old().matches(&from).count(), 1, "{}: {from:?}", self.name);
                    old().replace(&from, &to)
                }
                _ => panic!("{}: unknown block {target:?}", self.name),
            };
            write(&path, &text);
        }
    }
}

/// The text of the lines that start with `mark`.
fn marked(lines: &[&str], mark: char) -> String {
    let lines = lines.iter().filter_map(|line| line.strip_prefix(mark));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
