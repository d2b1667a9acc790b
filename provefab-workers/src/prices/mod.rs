//! Prices from models.dev, or else LiteLLM's list, the cache, or a small built-in table.

mod cache;
mod lists;

use std::{path::PathBuf, time::Duration};

use async_trait::async_trait;
use jiff::{Timestamp, tz::TimeZone};
use provefab_core::{
    Fault,
    ports::prices::{Listing, PriceFeed, PriceTable},
    web,
};
use reqwest::redirect;
use url::Url;

use self::cache::Cache;
pub use self::lists::built_in;
use crate::http;

/// Where models.dev serves its list.
pub const MODELS_DEV_URL: &str = "https://models.dev/api.json";
/// Where LiteLLM keeps its list.
pub const LITELLM_URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// A source that is silent for this long is given up.
const SILENCE: Duration = Duration::from_secs(2);
/// How long a caller waits. A download that is still flowing goes on, and fills the cache.
const PATIENCE: Duration = Duration::from_secs(4);
const DOWNLOAD: Duration = Duration::from_secs(120);
const REDIRECTS: usize = 5;

type Format = fn(&[u8]) -> Vec<Listing>;

/// The public price lists as a [`PriceFeed`]. It fetches at most once a day, tries again an hour
/// after a failure, and keeps both times in its cache. It always has a table to give.
#[derive(Clone, Debug)]
pub struct PriceLists {
    sources: [Url; 2],
    cache: PathBuf,
    writes: bool,
}

impl PriceLists {
    /// Reads the lists at these addresses, and keeps the latest in the file `cache`.
    pub fn new(models_dev: Url, litellm: Url, cache: impl Into<PathBuf>) -> Self {
        Self { sources: [models_dev, litellm], cache: cache.into(), writes: true }
    }

    /// Reads the cache and never writes it, for a dry run.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { writes: false, ..self }
    }

    fn keep(&self, cache: &Cache) {
        if self.writes
            && let Err(error) = cache.write(&self.cache)
        {
            tracing::warn!("cannot write {}: {error}", self.cache.display());
        }
    }

    async fn fetch(self) -> Option<PriceTable> {
        let formats: [(&str, Format); 2] =
            [("models.dev", lists::models_dev), ("LiteLLM", lists::litellm)];
        for (url, (name, format)) in self.sources.iter().zip(formats) {
            match download(url, format).await {
                Ok(listings) => {
                    let now = Timestamp::now();
                    let dated = TimeZone::UTC.to_datetime(now).date();
                    let cache = Cache {
                        sources: self.sources.to_vec(),
                        tried_at: Some(now),
                        fetched_at: Some(now),
                        table: Some(PriceTable { source: name.into(), dated, listings }),
                    };
                    self.keep(&cache);
                    return cache.table;
                }
                Err(fault) => tracing::warn!("no prices from {name}: {fault}"),
            }
        }
        None
    }
}

async fn download(url: &Url, format: Format) -> Result<Vec<Listing>, Fault> {
    let scheme = url.scheme().to_owned();
    let redirects = redirect::Policy::custom(move |next| {
        let safe = next.url().scheme() == scheme && web::service_url(next.url().as_str()).is_ok();
        if safe && next.previous().len() <= REDIRECTS { next.follow() } else { next.stop() }
    });
    let builder = reqwest::Client::builder().redirect(redirects).timeout(DOWNLOAD);
    let client = http::client(builder.connect_timeout(SILENCE).read_timeout(SILENCE), url)?;
    let host = url.authority();
    let answer = http::send(client.get(url.clone()), host).await?;
    if !answer.status.is_success() {
        return Err(Fault::Transient(format!("{host} answered {}", answer.status)));
    }
    let listings = Some(format(&answer.body)).filter(|listings| !listings.is_empty());
    listings.ok_or_else(|| Fault::Transient(format!("{host} gave no list of prices")))
}

#[async_trait]
impl PriceFeed for PriceLists {
    async fn prices(&self) -> Result<PriceTable, Fault> {
        let (mut cache, now) = (Cache::read(&self.cache), Timestamp::now());
        if cache.is_due(&self.sources, now) {
            // Noted first, so that a process that keeps dying does not keep fetching.
            (cache.sources, cache.tried_at, cache.fetched_at) =
                (self.sources.to_vec(), Some(now), None);
            self.keep(&cache);
            let fetch = tokio::time::timeout(PATIENCE, tokio::spawn(self.clone().fetch()));
            if let Ok(Ok(Some(table))) = fetch.await {
                return Ok(table);
            }
        }
        Ok(cache.table.unwrap_or_else(built_in))
    }
}
