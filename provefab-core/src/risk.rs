//! Sorts a change's paths into categories that get extra checks and a stronger reviewer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{pattern::Patterns, ports::workspace::ChangedFile, settings::Tier, text::Untrusted};

const BUILT_IN: [(&str, &[&str]); 6] = [
    ("ci", &[".github/**", ".gitlab-ci.yml", ".circleci/**", ".gitea/**", ".forgejo/**"]),
    (
        "dependencies",
        &[
            "**/Cargo.toml",
            "**/Cargo.lock",
            "**/package.json",
            "**/*lock*.json",
            "**/pnpm-lock.yaml",
            "**/yarn.lock",
            "**/go.mod",
            "**/go.sum",
            "**/requirements*.txt",
            "**/pyproject.toml",
            "**/uv.lock",
            "**/poetry.lock",
            "**/Gemfile*",
        ],
    ),
    ("migrations", &["**/migrations/**", "**/*.sql"]),
    (
        "infrastructure",
        &["**/Dockerfile*", "**/*.tf", "k8s/**", "helm/**", "**/docker-compose*.yml"],
    ),
    ("secrets-config", &["**/.env*", "**/*.pem", "**/*.key", "**/*secret*"]),
    ("rules", &[".provefab/rules.md"]),
];

/// The category of a change that could not be sorted.
pub const UNKNOWN: &str = "unknown";

/// The `[repos.risk]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RiskSettings {
    /// The built-in categories to turn off.
    pub disable: Vec<String>,
    /// Categories of your own, and additions to the built-in ones, by name.
    pub categories: BTreeMap<String, Category>,
}

/// A `[repos.risk.categories.<name>]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Category {
    /// The patterns of its paths.
    pub paths: Vec<String>,
    /// Commands that run after the gates, as gates.
    pub checks: Vec<String>,
    /// The lowest tier of its reviewer: `frontier` or `standard`.
    pub reviewer_tier: String,
}

impl Default for Category {
    fn default() -> Self {
        Self { paths: Vec::new(), checks: Vec::new(), reviewer_tier: Tier::Frontier.to_string() }
    }
}

/// What is wrong with a `[repos.risk]` table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("[repos.risk]: {message}")]
pub struct InvalidRisk {
    /// The keys that lead from the table to the value at fault.
    pub keys: Vec<String>,
    /// What is wrong, with the name at fault.
    pub message: String,
}

/// A category that a change falls into.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Risk {
    /// The category's name.
    pub category: String,
    /// The changed paths in it.
    pub paths: Vec<Untrusted>,
    /// Its extra checks.
    pub checks: Vec<String>,
    /// The lowest tier of its reviewer.
    pub reviewer: Tier,
}

fn built_in(name: &str) -> Option<&'static [&'static str]> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, patterns)| *patterns)
}

impl Category {
    /// The key at fault, if it is not the category as a whole, and what is wrong.
    fn fault(&self, name: &str) -> Option<(Option<&str>, String)> {
        let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if matches!(name, "" | UNKNOWN | "none") || !name.bytes().all(allowed) {
            let rule = "a name is made of a-z, 0-9 and `-`, and is neither `unknown` nor `none`";
            Some((None, rule.into()))
        } else if let Err(fault) = Patterns::new(&self.paths) {
            Some((Some("paths"), fault))
        } else if self.paths.is_empty() && built_in(name).is_none() {
            Some((None, "a new category needs `paths`".into()))
        } else if self.checks.iter().any(|check| check.trim().is_empty()) {
            Some((Some("checks"), "a check is blank".into()))
        } else if !matches!(&*self.reviewer_tier, "frontier" | "standard") {
            let tier = &self.reviewer_tier;
            Some((
                Some("reviewer_tier"),
                format!("`reviewer_tier` is `frontier` or `standard`, not {tier:?}"),
            ))
        } else {
            None
        }
    }
}

impl RiskSettings {
    /// Refuses settings that could not work as written.
    pub fn validate(&self) -> Result<(), InvalidRisk> {
        for name in &self.disable {
            let message = if built_in(name).is_none() {
                let known = BUILT_IN.map(|(name, _)| name).join(", ");
                format!("{name:?} cannot be disabled, since it is not built in ({known})")
            } else if self.categories.contains_key(name) {
                format!("category {name:?} is both disabled and defined")
            } else {
                continue;
            };
            return Err(InvalidRisk { keys: vec!["disable".into()], message });
        }
        for (name, category) in &self.categories {
            if let Some((key, fault)) = category.fault(name) {
                let keys = ["categories", name].into_iter().chain(key).map(String::from).collect();
                return Err(InvalidRisk { keys, message: format!("category {name:?}: {fault}") });
            }
        }
        Ok(())
    }

    /// The names of the categories in force.
    pub fn names(&self) -> BTreeSet<&str> {
        let all = BUILT_IN
            .iter()
            .map(|(name, _)| *name)
            .chain(self.categories.keys().map(String::as_str));
        all.filter(|name| !self.disable.iter().any(|disabled| disabled == name)).collect()
    }

    /// The categories that `files` fall into. Where that cannot be told, it is [`UNKNOWN`].
    pub fn assess(&self, files: &[ChangedFile]) -> Vec<Risk> {
        let mut risks = Vec::new();
        let mut unsorted: Vec<_> = files.iter().map(|file| &file.path).collect();
        // A name that is not UTF-8 has lost bytes, so no pattern can speak for it.
        unsorted.retain(|path| path.raw().contains(char::REPLACEMENT_CHARACTER));
        for name in self.names() {
            let own = self.categories.get(name).cloned().unwrap_or_default();
            let known = built_in(name).unwrap_or_default().iter().copied();
            let Ok(patterns) = Patterns::new(known.chain(own.paths.iter().map(String::as_str)))
            else {
                unsorted = files.iter().map(|file| &file.path).collect();
                continue;
            };
            let paths = files.iter().map(|file| file.path.clone());
            let paths: Vec<_> = paths.filter(|path| patterns.matches(path.raw())).collect();
            let reviewer =
                if own.reviewer_tier == "standard" { Tier::Standard } else { Tier::Frontier };
            risks.push(Risk { category: name.into(), paths, checks: own.checks, reviewer });
        }
        let paths = unsorted.into_iter().cloned().collect();
        risks.push(Risk {
            category: UNKNOWN.into(),
            paths,
            checks: Vec::new(),
            reviewer: Tier::Frontier,
        });
        risks.retain(|risk| !risk.paths.is_empty());
        risks
    }
}
