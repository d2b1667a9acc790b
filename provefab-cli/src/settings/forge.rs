//! The `[repos.forge]` table.

use provefab_core::ids::Slug;
use provefab_trackers::{InvalidUrl, github::Site, service_url};
use serde::Deserialize;

/// Where a repository's pull requests live.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct Forge {
    /// Which software it runs.
    pub kind: ForgeKind,
    /// Its pages and its API.
    pub site: Site,
    /// What git fetches from and pushes to, where that does not follow from the site.
    pub remote: Option<String>,
}

impl Forge {
    /// What git fetches `slug` from and pushes it to.
    pub fn remote_of(&self, slug: &Slug) -> String {
        self.remote.clone().unwrap_or_else(|| self.site.remote(slug).into())
    }
}

/// The software of a forge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    /// github.com or GitHub Enterprise.
    #[default]
    Github,
}

#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// Which software it runs.
    kind: ForgeKind,
    /// Its front page, for GitHub Enterprise.
    url: Option<Address>,
    /// The root of its API, where that does not follow from `url`.
    api_url: Option<Address>,
    /// What git fetches from and pushes to, where that does not follow from `url`.
    remote: Option<String>,
}

impl TryFrom<Written> for Forge {
    type Error = InvalidUrl;

    fn try_from(Written { kind, url, api_url, remote }: Written) -> Result<Self, InvalidUrl> {
        let [url, api_url] = [url, api_url].map(|address| address.map(|address| address.0));
        Ok(Self { kind, site: Site::new(url.as_deref(), api_url.as_deref())?, remote })
    }
}

/// An address that a token may be sent to. It is checked by itself, so that its own line is shown.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
struct Address(String);

impl TryFrom<String> for Address {
    type Error = InvalidUrl;

    fn try_from(text: String) -> Result<Self, InvalidUrl> {
        service_url(&text).map(|_| Self(text))
    }
}
