//! One entry of the model catalogue.

use serde::{Deserialize, Serialize};

use crate::money::{Price, Usd};

/// How capable, and so how costly, a model is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Tier {
    /// For small, clear changes.
    Fast,
    /// For most work.
    Standard,
    /// For the hardest and riskiest work.
    Frontier,
}

impl Tier {
    /// The next tier up, or this one at the top.
    pub fn up(self) -> Self {
        match self {
            Self::Fast => Self::Standard,
            Self::Standard | Self::Frontier => Self::Frontier,
        }
    }
}

/// How a model is paid for.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Auth {
    /// A plan with a usage limit.
    #[default]
    Subscription,
    /// A key that is billed by the token.
    ApiKey,
}

/// A `[[models]]` entry: one model, through one worker and one sign-in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// A unique name, shown in logs and pull requests.
    pub id: String,
    /// The worker that runs it.
    pub worker: String,
    /// How capable it is.
    pub tier: Tier,
    /// The worker's own name or alias for it.
    pub model: Option<String>,
    /// Pi's provider.
    pub provider: Option<String>,
    /// The program and arguments of a `command` worker.
    #[serde(default)]
    pub command: Vec<String>,
    /// What cross-review compares. By default the model's vendor.
    pub family: Option<String>,
    /// How many stages it runs at once.
    #[serde(default = "one")]
    pub max_concurrency: u32,
    /// How it is paid for.
    #[serde(default)]
    pub auth: Auth,
    /// A self-hosted or proxied endpoint.
    pub base_url: Option<String>,
    /// Further hosts that the agent may reach, each as `host` or `host:port`.
    #[serde(default)]
    pub allow_hosts: Vec<String>,
    /// The variables handed to a `command` worker.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// Its `provider/model` in the price list. By default it is matched by name.
    pub price_id: Option<String>,
    /// Dollars for a million input tokens, in place of the list's. It needs `price_out`.
    pub price_in: Option<Usd>,
    /// Dollars for a million output tokens, in place of the list's. It needs `price_in`.
    pub price_out: Option<Usd>,
    /// Dollars for a million tokens read from a cache. By default `price_in`.
    pub price_cache_read: Option<Usd>,
    /// Dollars for a million tokens written to a cache. By default `price_in`.
    pub price_cache_write: Option<Usd>,
    /// Orders one vendor's subscription models, lightest first. By default its price over that of
    /// the vendor's cheapest listed model.
    pub quota_weight: Option<f64>,
}

fn one() -> u32 {
    1
}

/// The words in a model's name that give its vendor away.
const VENDORS: [(&str, &[&str]); 11] = [
    ("anthropic", &["anthropic", "claude", "sonnet", "opus", "haiku"]),
    ("google", &["google", "gemini", "gemma"]),
    ("deepseek", &["deepseek"]),
    ("mistral", &["mistral", "mistralai", "codestral", "devstral"]),
    ("alibaba", &["qwen"]),
    ("meta", &["llama"]),
    ("xai", &["xai", "grok"]),
    ("moonshot", &["moonshotai", "kimi"]),
    ("zai", &["zai", "glm"]),
    ("minimax", &["minimax"]),
    ("openai", &["openai", "gpt", "codex", "o"]),
];

impl Model {
    /// An entry with every other key at its default.
    pub fn new(id: impl Into<String>, worker: impl Into<String>, tier: Tier) -> Self {
        Self {
            id: id.into(),
            worker: worker.into(),
            tier,
            model: None,
            provider: None,
            command: Vec::new(),
            family: None,
            max_concurrency: one(),
            auth: Auth::default(),
            base_url: None,
            allow_hosts: Vec::new(),
            pass_env: Vec::new(),
            price_id: None,
            price_in: None,
            price_out: None,
            price_cache_read: None,
            price_cache_write: None,
            quota_weight: None,
        }
    }

    /// The family that cross-review compares. One vendor's model is one family through any worker.
    pub fn family(&self) -> String {
        match &self.family {
            Some(family) => family.to_lowercase(),
            None if self.worker == "command" => self.id.to_lowercase(),
            None => self.vendor(),
        }
    }

    /// The vendor that the model's name, or else its provider or worker, points to.
    pub fn vendor(&self) -> String {
        let route = self.provider.as_ref().unwrap_or(&self.worker);
        let known = self.model.iter().chain([route]).find_map(|name| {
            let name = name.to_lowercase();
            let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphabetic()).collect();
            VENDORS.iter().find(|(_, signs)| signs.iter().any(|sign| words.contains(sign)))
        });
        known.map_or_else(|| route.to_lowercase(), |(vendor, _)| (*vendor).to_owned())
    }

    /// How it is really paid for: Pi and `command` always count as an API key.
    pub fn paid_by(&self) -> Auth {
        if matches!(self.worker.as_str(), "pi" | "command") { Auth::ApiKey } else { self.auth }
    }

    /// Its price, if it has one.
    pub fn price(&self) -> Option<Price> {
        Some(Price::new(
            self.price_in?,
            self.price_out?,
            self.price_cache_read,
            self.price_cache_write,
        ))
    }

    /// Its price, if using it costs money and so counts towards the budgets.
    pub fn billed_price(&self) -> Option<Price> {
        self.price().filter(|price| self.paid_by() == Auth::ApiKey && price.rank() > Usd::ZERO)
    }

    /// The name of the login that it shares with other entries, and that a usage limit pauses.
    pub fn sign_in(&self) -> String {
        // Pi's provider may also be written in front of the model's name.
        let name = self.model.as_deref().filter(|_| self.worker == "pi" && self.base_url.is_none());
        let prefix = name.and_then(|name| name.split_once('/')).map(|(provider, _)| provider);
        let login = match self.provider.as_deref().or(prefix) {
            _ if self.worker == "command" => format!("command/{}", self.id),
            Some(provider) => format!("{}/{provider}", self.worker),
            None => format!("{}/{}", self.worker, self.paid_by()),
        };
        // Another endpoint has limits of its own.
        self.base_url.iter().fold(login, |login, url| format!("{login}@{url}"))
    }
}
