//! Path patterns, as risk categories and repository rules use them.

use globset::{GlobBuilder, GlobSet};

/// Globs over a whole path, with case respected and two wildcards only: `*`, which does not cross
/// `/`, and `**`, for zero or more folders.
///
/// ```
/// use provefab_core::pattern::Patterns;
///
/// let patterns = Patterns::new(["**/migrations/**", "app/[id].tsx"]).unwrap();
/// assert!(patterns.matches("migrations/1.py") && patterns.matches("app/[id].tsx"));
/// assert!(!patterns.matches("app/i.tsx"));
/// ```
#[derive(Clone, Debug)]
pub struct Patterns(GlobSet);

impl Patterns {
    /// The error names the pattern at fault, and what is wrong with it.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            let pattern = pattern.as_ref();
            Self::check(pattern)?;
            let literal: Vec<_> = pattern.split('*').map(globset::escape).collect();
            let glob = GlobBuilder::new(&literal.join("*"))
                .literal_separator(true)
                .backslash_escape(false)
                .build();
            set.add(glob.map_err(|error| {
                format!("the pattern {pattern:?} is not valid: {}", error.kind())
            })?);
        }
        set.build().map(Self).map_err(|error| error.to_string())
    }

    /// Refuses a pattern that could never match a path in a repository.
    pub fn check(pattern: &str) -> Result<(), String> {
        let fault = if pattern.trim().is_empty() {
            "is blank"
        } else if pattern.starts_with('/') || pattern.starts_with("./") {
            "has a leading `/` or `./`: write it from the repository's root without one"
        } else if pattern.ends_with('/') {
            "has a trailing `/`: end it with `/**` for a whole folder"
        } else if pattern.contains("//") {
            "has an empty segment"
        } else {
            return Ok(());
        };
        Err(format!("the pattern {pattern:?} {fault}"))
    }

    /// Whether one of them matches `path`.
    pub fn matches(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}
