//! The `[jev]` and `[routing]` tables.

use provefab_core::{ports::classifier::Thresholds, routing::Prefer, web::service_url};
use provefab_workers::{jev::Version, prices};
use serde::Deserialize;
use url::Url;

/// The `[jev]` table.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jev {
    /// The release of Jev, in three parts, like `jev-1.13.0`.
    #[schemars(with = "String", regex(pattern = r"^jev-[0-9]+\.[0-9]+\.[0-9]+$"))]
    pub model: Version,
    /// Above this probability, an issue gets a question instead of a change.
    #[serde(default = "underspecified")]
    #[schemars(range(min = 0, max = 1))]
    pub underspecified_threshold: f64,
    /// Above this probability, an agent is stopped as stuck.
    #[serde(default = "looping")]
    #[schemars(range(min = 0, max = 1))]
    pub loop_threshold: f64,
}

fn underspecified() -> f64 {
    Thresholds::default().underspecified
}

fn looping() -> f64 {
    Thresholds::default().looping
}

impl Jev {
    /// When its advice is taken.
    pub fn thresholds(&self) -> Thresholds {
        Thresholds { underspecified: self.underspecified_threshold, looping: self.loop_threshold }
    }
}

/// The `[routing]` table.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// Which sign-in comes first among models of one tier.
    pub prefer: Prefer,
    /// A mirror of the price list of models.dev.
    pub prices_url: ListUrl,
    /// A mirror of LiteLLM's price list, which is the fallback.
    pub litellm_url: ListUrl,
}

impl Default for Routing {
    fn default() -> Self {
        let [prices_url, litellm_url] = [prices::MODELS_DEV_URL, prices::LITELLM_URL]
            .map(|url| ListUrl(url.parse().expect("a valid address")));
        Self { prefer: Prefer::default(), prices_url, litellm_url }
    }
}

/// The address of a price list.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ListUrl(pub Url);

impl TryFrom<String> for ListUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        service_url(&text).map_err(|why| why.to_string())?;
        // Unlike the base of a service, the address of a file keeps its query.
        Url::parse(&text).map(Self).map_err(|why| why.to_string())
    }
}
