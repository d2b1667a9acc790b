//! What a change touches and what its syntax shows. None of the repository's code is run.

mod graph;
mod imports;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use provefab_core::{
    Fault,
    evidence::{EvidenceSettings, Finding, POLICY_FILE},
    ids::{CommitId, TreeId},
    text::Untrusted,
};
use serde::Serialize;

use super::{
    language::{ChangedFile, Code, Role, Roles, pair_tests, special_cases, syntax_findings},
    read_policy,
};
use crate::{
    LocalClone,
    disk::blocking,
    git::{Content, Differences, Objects},
};

/// How many of the nearest test files are searched for the names of changed functions.
const SEARCHED_FILES: usize = 50;

/// What can be told of a change without a run. It serializes to what `analyze --json` prints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Analysis {
    /// The base commit.
    pub base: CommitId,
    /// The tree with the change.
    pub tree: TreeId,
    /// The files that differ.
    pub files: Vec<TouchedFile>,
    /// The functions of the product that differ in more than formatting and comments.
    pub functions: Vec<ChangedFunction>,
    /// The test files that reach changed source through imports, nearest first.
    pub tests: Vec<Untrusted>,
    /// What syntax shows. Every new or edited test counts as a proving test.
    pub findings: Vec<Finding>,
}

/// A file that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TouchedFile {
    /// Its path.
    pub path: Untrusted,
    /// What it is for.
    pub role: Role,
    /// The first line of its new side that does not parse.
    pub syntax_error: Option<u32>,
}

/// A function that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChangedFunction {
    /// Which one.
    #[serde(flatten)]
    pub place: Definition,
    /// The tests that name it, in the nearest test files that reach its own.
    pub tests: Vec<Definition>,
}

/// A function or a test, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Definition {
    /// Its file.
    pub path: Untrusted,
    /// Its first line.
    pub line: u32,
    /// Its name, after those of its scopes.
    pub name: Untrusted,
}

/// Analyzes all that differs from the revision `base` in `clone`, which is only read.
///
/// `policy` stands in for the base commit's settings. The imports of unchanged files are kept in
/// `cache`, a folder outside the checkout, where that can be written.
pub async fn analyze(
    clone: &LocalClone,
    base: &str,
    policy: Option<EvidenceSettings>,
    cache: &Path,
) -> Result<Analysis, Fault> {
    let differences = clone.differences(base).await?;
    let (git_folder, cache) =
        (clone.git_folder().to_owned(), imports::cache_file(cache, clone.root()));
    blocking(move || examine(&Objects::open(&git_folder)?, &differences, policy, cache)).await
}

fn examine(
    objects: &Objects,
    Differences { snapshot, edits, .. }: &Differences,
    policy: Option<EvidenceSettings>,
    cache: PathBuf,
) -> Result<Analysis, Fault> {
    let base = objects.root(snapshot.base.as_str())?;
    let policy = match (policy, objects.text(&base, POLICY_FILE)?) {
        (None, Some(text)) => read_policy(&text, POLICY_FILE.as_ref())?,
        (policy, _) => policy.unwrap_or_default(),
    };
    let read_old = |path: &str| objects.text(&base, path).ok().flatten();
    let read =
        |path: &str| edits.get(path).map_or_else(|| read_old(path), |edit| text_of(&edit.new));
    let mut roles =
        Roles::new(&policy.test_paths).map_err(|error| Fault::Permanent(error.to_string()))?;
    let mut files = Vec::new();
    for (path, edit) in edits {
        roles.learn(path, if edit.new.is_some() { &read } else { &read_old });
        files.push(ChangedFile::new(path, roles.of(path), text_of(&edit.old), text_of(&edit.new)));
    }

    let changed = changed_functions(&files);
    let modules = if changed.is_empty() {
        Vec::new()
    } else {
        imports::modules(objects, &base, &files, &cache)
    };
    let graph = graph::Graph::of(&modules, &read);
    let tests_of = |paths: &[&str]| {
        let reaching = graph.reaching(paths).into_iter().filter(|module| module.has_tests);
        let is_run = |path: &&str| path.ends_with(".rs") || roles.of(path) == Role::Test;
        reaching.map(|module| module.path.as_str()).filter(is_run)
    };
    let (mut functions, mut texts, mut parsed) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for (path, names) in &changed {
        let nearest: Vec<_> = tests_of(&[path]).take(SEARCHED_FILES).collect();
        for (line, name) in names {
            let (own, mut tests) = (name.last().map_or("", String::as_str), Vec::new());
            for file in &nearest {
                let text = texts.entry(*file).or_insert_with(|| read(file).unwrap_or_default());
                if text.contains(own)
                    && let Some(code) =
                        parsed.entry(*file).or_insert_with(|| Code::parse(file, &**text))
                {
                    let naming = code.tests().iter().filter(|test| code.mentions(test, own));
                    tests.extend(
                        naming.map(|test| definition(file, *test.lines.start(), test.title())),
                    );
                }
            }
            functions
                .push(ChangedFunction { place: definition(path, *line, name.join(".")), tests });
        }
    }
    let touched = files.iter().map(|file| TouchedFile {
        path: file.path.as_str().into(),
        role: file.role,
        syntax_error: file
            .new
            .as_ref()
            .filter(|_| file.role != Role::TestSupport)
            .and_then(Code::syntax_error),
    });
    Ok(Analysis {
        base: snapshot.base.clone(),
        tree: snapshot.tree.clone(),
        files: touched.collect(),
        functions,
        tests: tests_of(&changed.keys().copied().collect::<Vec<_>>())
            .map(Untrusted::from)
            .collect(),
        findings: findings(&files),
    })
}

fn definition(path: &str, line: u32, name: String) -> Definition {
    Definition { path: path.into(), line, name: name.into() }
}

fn text_of(content: &Option<Content>) -> Option<String> {
    let content =
        content.as_ref().filter(|it| it.mode != crate::tree::LINK && !it.bytes.contains(&0))?;
    Some(String::from_utf8_lossy(&content.bytes).into())
}

/// Each source file whose meaning changed, with the first line and name of each changed function.
fn changed_functions(files: &[ChangedFile]) -> BTreeMap<&str, BTreeSet<(u32, Vec<String>)>> {
    let mut changed = BTreeMap::new();
    for file in files.iter().filter(|file| file.role == Role::Source) {
        let Some(code) = &file.new else {
            changed.extend(file.old.is_some().then(|| (file.path.as_str(), BTreeSet::new())));
            continue;
        };
        let lines = code.changed_lines(file.old.as_ref());
        let functions = lines.iter().filter_map(|it| code.function_at(it.line));
        let functions = functions.map(|(name, line)| (line, name)).collect();
        changed.extend((!lines.is_empty()).then_some((file.path.as_str(), functions)));
    }
    changed
}

fn findings(files: &[ChangedFile]) -> Vec<Finding> {
    let edited = pair_tests(files).into_iter().filter_map(|pair| {
        pair.new
            .filter(|new| pair.old.is_none_or(|old| old.test.fingerprint != new.test.fingerprint))
    });
    let mut found =
        [syntax_findings(files), special_cases(files, &edited.collect::<Vec<_>>())].concat();
    found.sort_by_key(|finding| finding.kind);
    let numbered = (1..).zip(found).map(|(number, found)| Finding {
        id: format!("E{number}"),
        kind: found.kind,
        severity: found.kind.severity(),
        path: Some(found.path.into()),
        line: found.line,
        detail: found.detail.into(),
        excerpt: None,
    });
    numbered.collect()
}
