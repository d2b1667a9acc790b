//! Which set-up and gates a repository calls for, from the files that it has committed.

mod javascript;
mod python;
pub(crate) mod repeat;
pub(crate) mod setup;

use provefab_core::settings::Gate;

/// See [`Stack::detect`].
type Files<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The commands for all the languages that a repository has.
///
/// ```
/// use provefab_sandbox::Stack;
///
/// let stack = Stack::detect(&|path| (path == "go.mod").then(String::new));
/// assert_eq!(stack.setup(), ["go mod download"]);
/// assert_eq!(stack.gates[1].command, "go test ./...");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    /// The checks, of which linters are optional. Empty if nothing was recognised.
    pub gates: Vec<Gate>,
    installs: Vec<(Language, String)>,
    /// The npm package that provides the repository's JavaScript package manager.
    manager: Option<javascript::Manager>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Language {
    Rust,
    JavaScript,
    Python,
    Go,
}

impl Stack {
    /// Detects from `files`, which gives a file's text by its path from the root. For a path that
    /// is empty or ends in `/`, it gives the names in that folder, one a line.
    pub fn detect(files: &dyn Fn(&str) -> Option<String>) -> Self {
        let files: Files = &|path| Some(files(path)?.trim_start_matches('\u{feff}').to_owned());
        let mut stack = Self::default();
        if files("Cargo.toml").is_some() {
            if files("rust-toolchain.toml").or(files("rust-toolchain")).is_some() {
                let pinned = "cargo --version || rustup toolchain install";
                stack.install(Language::Rust, pinned);
            }
            stack.install(Language::Rust, "cargo fetch");
            stack.lint("cargo fmt --all -- --check");
            stack.lint("cargo clippy --workspace --all-targets -- -D warnings");
            stack.test("cargo test --workspace");
        }
        javascript::detect(files, &mut stack);
        python::detect(files, &mut stack);
        if files("go.mod").is_some() {
            stack.install(Language::Go, "go mod download");
            stack.lint("go vet ./...");
            stack.test("go test ./...");
        }
        stack
    }

    /// The commands that install dependencies.
    pub fn setup(&self) -> Vec<String> {
        self.installs.iter().map(|(_, command)| command.clone()).collect()
    }

    fn install(&mut self, language: Language, command: impl Into<String>) {
        self.installs.push((language, command.into()));
    }

    fn lint(&mut self, command: impl Into<String>) {
        self.gates.push(Gate { command: command.into(), optional: true });
    }

    fn test(&mut self, command: impl Into<String>) {
        self.gates.push(Gate::required(command));
    }
}

/// `words` as one line of shell.
fn shell_line(words: &[String]) -> String {
    let words: Vec<_> = words.iter().filter_map(|word| shlex::try_quote(word).ok()).collect();
    words.join(" ")
}
