//! `provefab.toml`: its tables, and loading it so that every mistake is shown with its line.
//!
//! A new table is a field here or in [`Repo`]. What its type cannot check goes into `check`.

mod check;
mod forge;
mod mistake;
mod repo;
mod routing;

use std::{fs, io, path::Path};

use provefab_core::{
    ids::Slug,
    settings::{Limits, Model},
};
use provefab_trackers::github::Site;
use serde::Deserialize;

pub use forge::{Forge, ForgeKind};
use mistake::Mistake;
pub(crate) use mistake::{line_number, unknown};
pub use repo::{Repo, Tracker, TrackerKind};
pub use routing::{Jev, ListUrl, Routing};

use crate::failure::{Failure, Result, cannot};

/// The whole settings file.
///
/// ```
/// use provefab_cli::settings::Settings;
///
/// let refused = Settings::parse("[limits]\nreview_round = 3\n", "provefab.toml".as_ref());
/// assert!(refused.unwrap_err().to_string().contains("did you mean `review_rounds`?"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The classifier that rates issues. Without it, every stage runs on `standard`.
    pub jev: Option<Jev>,
    /// Which sign-in comes first, and where prices come from.
    pub routing: Routing,
    /// The model catalogue.
    pub models: Vec<Model>,
    /// The repositories that `run` works on.
    pub repos: Vec<Repo>,
    /// How long and how often a task may try.
    pub limits: Limits,
    /// Who is told when a pull request opens or a person is needed.
    pub notify: Option<Notify>,
}

/// The `[notify]` table.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notify {
    /// Runs on the host, with one JSON event on its standard input.
    pub command: HostCommand,
}

/// A command that runs outside the sandbox.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "expected a line of shell, or a list of a program and its arguments")]
pub enum HostCommand {
    /// A line for `sh -c`.
    Shell(String),
    /// A program and its arguments.
    Argv(Vec<String>),
}

impl Settings {
    /// The settings in the file at `path`, or `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            text => Self::parse(&text.map_err(cannot("read", path))?, path).map(Some),
        }
    }

    /// As [`load`](Self::load), for a command that cannot do without the file.
    pub fn require(path: &Path) -> Result<Self> {
        Self::load(path)?.ok_or_else(|| {
            Failure::Usage(format!(
                "there is no settings file yet; create {} like this:\n\n{}",
                path.display(),
                include_str!("starter.toml").trim_end()
            ))
        })
    }

    /// The settings that `text` holds. Messages call it `path`.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let checked = toml::from_str(text)
            .map_err(Mistake::from)
            .and_then(|settings| check::settings(&settings).map(|()| settings));
        checked.map_err(|mistake| Failure::Failed(mistake.show(path, text)))
    }

    /// The entry for `slug` on the forge at `site`.
    pub fn repo(&self, site: &Site, slug: &Slug) -> Option<&Repo> {
        self.repos.iter().find(|repo| repo.forge.site.host() == site.host() && repo.is_called(slug))
    }

    /// Every forge that may be called: those of the repositories, and github.com.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        self.repos.iter().map(|repo| repo.forge.site.clone()).chain([Site::default()])
    }

    /// The forge that all repositories are on, or else github.com.
    pub fn main_site(&self) -> Site {
        let mut sites = self.repos.iter().map(|repo| &repo.forge.site);
        let first = sites.next().filter(|first| sites.all(|other| other.host() == first.host()));
        first.cloned().unwrap_or_default()
    }
}
