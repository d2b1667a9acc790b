//! The `[repos.evidence]` table, which is also the form of `--policy` and `.provefab/evidence.toml`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::settings::Period;

/// Where a repository keeps its own evidence settings. They are read at the base commit.
pub const POLICY_FILE: &str = ".provefab/evidence.toml";

/// The most runs of one test on one side.
const MOST_TRIALS: u32 = 100;

/// How a change is measured.
///
/// ```
/// use provefab_core::evidence::EvidenceSettings;
///
/// let settings: EvidenceSettings = serde_json::from_str(r#"{"test_command": "pytest -q"}"#)?;
/// assert_eq!((settings.test_command, settings.trials), (vec!["pytest -q".into()], 3));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceSettings {
    /// Whether the pipeline measures evidence at all.
    pub enabled: bool,
    /// The command that runs the tests, or one for each package. By default the repository's test
    /// gate, or else a detected command.
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "Lines")]
    pub test_command: Vec<String>,
    /// Commands that install dependencies, for `verify` on a fresh clone. They get the network.
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "Lines")]
    pub setup: Vec<String>,
    /// Commands that run in each view before its tests.
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "Lines")]
    pub build: Vec<String>,
    /// The longest that one command may take. By default `gate_timeout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command_timeout: Option<Period>,
    /// The JUnit XML files that the test command writes, as paths or globs from the root.
    #[serde(deserialize_with = "globs")]
    #[schemars(with = "Lines")]
    pub junit: Vec<String>,
    /// Further folders, files or globs that belong to the tests rather than to the source.
    #[serde(deserialize_with = "globs")]
    #[schemars(with = "Lines")]
    pub test_paths: Vec<String>,
    /// Tests that must run and pass, each by its id, its own name, its file or a glob of its id.
    #[serde(deserialize_with = "lines")]
    #[schemars(with = "Lines")]
    pub required_tests: Vec<String>,
    /// How many changes a day Jev is asked about.
    pub jev_reviews_per_day: u32,
    /// How often new and changed tests, and those behind a blocking finding, run on each side.
    #[serde(deserialize_with = "trials")]
    #[schemars(range(min = 1, max = MOST_TRIALS))]
    pub trials: u32,
    /// The most mutants that are tried. 0 turns mutation off.
    pub max_mutants: usize,
    /// The time for all mutants together.
    pub mutation_timeout: Period,
    /// The share of mutants that the tests must catch: a fraction up to 1, or a percentage above 1.
    #[serde(deserialize_with = "score", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 100))]
    pub min_mutation_score: Option<f64>,
}

impl Default for EvidenceSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            test_command: Vec::new(),
            setup: Vec::new(),
            build: Vec::new(),
            command_timeout: None,
            junit: Vec::new(),
            test_paths: Vec::new(),
            required_tests: Vec::new(),
            jev_reviews_per_day: 0,
            trials: 3,
            max_mutants: 200,
            mutation_timeout: Period::minutes(5),
            min_mutation_score: None,
        }
    }
}

impl EvidenceSettings {
    /// `min_mutation_score` as a fraction.
    pub fn minimum_share(&self) -> Option<f64> {
        self.min_mutation_score.map(|score| if score > 1.0 { score / 100.0 } else { score })
    }
}

/// What a list of paths and globs in these settings matches. A folder matches everything in it.
pub fn path_set(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        for pattern in [pattern.to_owned(), format!("{pattern}/**")] {
            set.add(GlobBuilder::new(&pattern).literal_separator(pattern.contains('/')).build()?);
        }
    }
    set.build()
}

/// One text, or a list of them.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text in quotes, or a list of them")]
enum Lines {
    One(String),
    Many(Vec<String>),
}

fn lines<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let lines = match Lines::deserialize(from)? {
        Lines::One(line) => vec![line],
        Lines::Many(lines) => lines,
    };
    if lines.iter().any(|line| line.trim().is_empty()) {
        return Err(D::Error::custom("this is empty: fill it in, or remove it"));
    }
    Ok(lines)
}

fn globs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let patterns = lines(from)?;
    path_set(&patterns).map_err(D::Error::custom)?;
    Ok(patterns)
}

fn trials<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    match u32::deserialize(from)? {
        count @ 1..=MOST_TRIALS => Ok(count),
        count => Err(D::Error::custom(format!("{count} is not between 1 and {MOST_TRIALS}"))),
    }
}

fn score<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(from)? {
        Some(score) if !(0.0..=100.0).contains(&score) => {
            Err(D::Error::custom(format!("{score} is not a share such as 0.8, or 80")))
        }
        score => Ok(score),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(value: serde_json::Value) -> Result<EvidenceSettings, String> {
        serde_json::from_value(value).map_err(|error| error.to_string())
    }

    #[test]
    fn wrong_settings_are_refused_with_their_cause() {
        for (value, cause) in [
            (json!({"trails": 3}), "unknown field `trails`"),
            (json!({"trials": 0}), "between 1 and 100"),
            (json!({"test_command": 3}), "a list of them"),
            (json!({"build": [" "]}), "empty"),
            (json!({"test_paths": "a/[b"}), "unclosed"),
            (json!({"min_mutation_score": 101}), "not a share"),
        ] {
            assert!(read(value).unwrap_err().contains(cause), "{cause}");
        }
    }

    #[test]
    fn a_score_is_a_fraction_or_a_percentage() {
        for (given, share) in [(0.8, 0.8), (80.0, 0.8), (1.0, 1.0)] {
            let settings = read(json!({"min_mutation_score": given})).unwrap();
            assert_eq!(settings.minimum_share(), Some(share));
        }
    }

    #[test]
    fn a_test_path_covers_its_folder() {
        let set = path_set(&["./qa/".into(), "*.check.js".into()]).unwrap();
        assert!(set.is_match("qa/deep/a.py") && set.is_match("src/a.check.js"));
        assert!(!set.is_match("qa.py"));
    }
}
