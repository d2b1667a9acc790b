//! What a file is for, told from its path.

use std::collections::BTreeSet;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::{is_among, language_of, split_path};

/// What a file is for, which decides the side that it is taken from in each run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Code of the product, in any programming language. Rust source may hold inline tests.
    Source,
    /// A file that runners look for tests in.
    Test,
    /// Fixtures, helpers, mocks and snapshots.
    TestSupport,
    /// Settings of a test runner, and files that it loads by itself, such as `conftest.py`.
    RunnerSettings,
    /// A file that may hold both dependencies and runner keys, such as `package.json`.
    Manifest,
    /// A dependency lock or a list of requirements.
    Lock,
    /// Prose and its pictures.
    Docs,
    /// Anything else: data, templates, CI.
    Other,
}

const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml setup.cfg setup.py go.mod go.work Pipfile \
    pnpm-workspace.yaml";
const LOCKS: &str = "Cargo.lock package-lock.json npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock \
    bun.lockb uv.lock poetry.lock pdm.lock Pipfile.lock pylock.toml go.sum go.work.sum";
const RUNNER_FILES: &str = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py \
    sitecustomize.py usercustomize.py runtests.py nextest.toml mocha.opts .taprc";
const RUNNER_STEMS: &str = "jest.config jest.setup jest-setup vitest.config vitest.setup vitest-setup \
    vitest.workspace .mocharc ava.config karma.conf setupTests setup-tests test-setup test.setup";
const TEST_FOLDERS: &str = "test tests __tests__ spec specs e2e";
/// Folders that support tests wherever they lie.
const SUPPORT_FOLDERS: &str = "testdata test-data test_data __snapshots__ __mocks__ __fixtures__ \
    tap-snapshots test-fixtures test_fixtures test-utils testutil testutils test-helpers proptest-regressions";
/// Folders whose data is what tests expect, wherever they lie. Code in them may be the product's.
const EXPECTATION_FOLDERS: &str = "expected expectations golden goldens snapshots";
/// Names that, among tests, mean support.
const SUPPORT_NAMES: &str = "fixture fixtures helper helpers support mocks snapshots common setup";
const CODE: &str = "rs py pyx js jsx mjs cjs ts tsx mts cts go c h cc cpp hpp cs java kt scala swift rb php \
    sh bash lua pl ex exs erl hs ml zig dart vue svelte sql s";
const PROSE: &str = "md markdown mdx rst adoc";
const PROSE_STEMS: &str = "README CHANGELOG CHANGES HISTORY NEWS LICENSE LICENCE COPYING NOTICE AUTHORS \
    CONTRIBUTORS CONTRIBUTING";

/// Tells each path's [`Role`].
///
/// ```
/// use provefab_sandbox::evidence::language::{Role, Roles};
///
/// let roles = Roles::new(&["checks/**".into()]).unwrap();
/// assert_eq!(roles.of("src/cart.ts"), Role::Source);
/// assert_eq!(roles.of("checks/cart.ts"), Role::Test);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Roles {
    test_paths: GlobSet,
    test_modules: BTreeSet<String>,
    /// Files that lie in a folder named as tests are, and that the product is built from.
    product_modules: BTreeSet<String>,
}

impl Roles {
    /// The conventional roles, with every path that matches one of `test_paths` on the tests' side.
    pub fn new(test_paths: &[String]) -> Result<Self, globset::Error> {
        let mut set = GlobSetBuilder::new();
        for path in
            test_paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/'))
        {
            for glob in [path, &format!("{path}/**")] {
                set.add(GlobBuilder::new(glob).literal_separator(glob.contains('/')).build()?);
            }
        }
        Ok(Self { test_paths: set.build()?, ..Self::default() })
    }

    /// Notes whether `path` is compiled only for tests, as a Rust `#[cfg(test)] mod x;` file is.
    /// `read` gives the text of other files on the same side. Call it for each changed path.
    pub fn learn(&mut self, path: &str, read: &dyn Fn(&str) -> Option<String>) {
        #[cfg(feature = "rust")]
        match super::rust::is_test_module(path, read) {
            Some(true) => drop(self.test_modules.insert(path.into())),
            Some(false) => drop(self.product_modules.insert(path.into())),
            None => {}
        }
        #[cfg(not(feature = "rust"))]
        let _ = (path, read);
    }

    /// What `path` is for.
    pub fn of(&self, path: &str) -> Role {
        let (folder, name) = split_path(path);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let within = |list| folder.split('/').any(|part| is_among(part, list));
        let listed = self.test_paths.is_match(path);
        if self.test_modules.contains(path) {
            return Role::Test;
        } else if self.product_modules.contains(path) && !listed {
            return Role::Source;
        }
        // Go compiles a folder named `spec` or `test` like any other, and products import them.
        let among_tests =
            listed || within(if extension == "go" { "test tests e2e" } else { TEST_FOLDERS });
        let is_fixture = within(SUPPORT_FOLDERS) || among_tests && within("fixture fixtures");
        let is_support = within(SUPPORT_NAMES) || is_among(stem, SUPPORT_NAMES);
        let is_test = |language: &dyn super::Language| {
            language.is_test_file(path, among_tests && !is_support) || listed && !is_support
        };
        if is_among(name, RUNNER_FILES)
            || is_among(stem, RUNNER_STEMS)
            || ["jest.config.", "vitest.config."].iter().any(|start| name.starts_with(start))
            || folder.ends_with(".cargo") && stem == "config"
        {
            Role::RunnerSettings
        } else if is_fixture && !name.ends_with("_test.go")
            || is_among(extension, "snap snapshot golden ambr expected approved")
            || within(EXPECTATION_FOLDERS) && !is_among(extension, CODE)
        {
            Role::TestSupport
        } else if is_among(name, MANIFESTS) {
            Role::Manifest
        } else if is_among(name, LOCKS) || extension == "txt" && path.contains("requirements") {
            Role::Lock
        } else if language_of(path).is_some_and(is_test) {
            Role::Test
        } else if among_tests && !is_among(stem, PROSE_STEMS) || is_test_helper(stem) {
            Role::TestSupport
        } else if is_among(extension, CODE) {
            if is_among(folder, "docs doc") && name == "conf.py" {
                Role::Docs
            } else {
                Role::Source
            }
        } else if is_among(extension, PROSE)
            || is_among(stem.split('-').next().unwrap_or(stem), PROSE_STEMS)
            || within("docs doc")
        {
            Role::Docs
        } else {
            Role::Other
        }
    }
}

fn is_test_helper(stem: &str) -> bool {
    is_among(stem, "test-utils test-helpers testUtils testHelpers") || stem.ends_with(".test-d")
}
