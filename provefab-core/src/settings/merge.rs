//! What a merging review policy is asked to do. The default policy never merges.

use serde::{Deserialize, Serialize};

/// The `[repos.merge]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MergeSettings {
    /// Whether a pull request may be merged without a person.
    pub auto: bool,
    /// The most changed lines in one that is.
    pub max_lines: u32,
    /// Whether it must change a test.
    pub require_test_change: bool,
    /// Patterns of the paths that it must not touch.
    pub exclude: Vec<String>,
    /// Whether this also holds in a public repository.
    pub allow_public: bool,
    /// The risk categories that it may fall into. Never `unknown`.
    pub allow_risk: Vec<String>,
}

impl Default for MergeSettings {
    fn default() -> Self {
        Self {
            auto: false,
            max_lines: 400,
            require_test_change: true,
            exclude: vec![".github/**".into()],
            allow_public: false,
            allow_risk: Vec::new(),
        }
    }
}
