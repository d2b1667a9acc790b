//! What models cost, and which entry of a price list is a catalogue model's.

use async_trait::async_trait;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    Fault,
    money::{Price, Usd},
    settings::Model,
};

/// A source of prices. It is asked about once an hour, and decides by itself when to fetch.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait PriceFeed: Send + Sync {
    /// The best table that it has.
    async fn prices(&self) -> Result<PriceTable, Fault>;
}

/// A dated price list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriceTable {
    /// Where it comes from.
    pub source: String,
    /// When it was fetched or written down.
    pub dated: Date,
    /// Its entries.
    pub listings: Vec<Listing>,
}

/// One model at one provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// Who sells it, such as `anthropic`.
    pub provider: String,
    /// The provider's name for it.
    pub model: String,
    /// The line that it belongs to, such as `claude-sonnet`, where the list says.
    pub family: Option<String>,
    /// When it came out, as `YYYY-MM` or `YYYY-MM-DD`, where the list says.
    pub released: Option<String>,
    /// What it costs.
    pub price: Price,
}

impl Listing {
    fn answers_to(&self, alias: &str) -> bool {
        match &self.family {
            Some(family) => family == alias || family.rsplit('-').next() == Some(alias),
            None => self.model.split('-').any(|word| word == alias),
        }
    }

    /// Orders a family by age: by release date, or else by the version in the name.
    fn age(&self) -> (Option<&String>, Vec<u32>) {
        let numbers = self.model.split(|c: char| !c.is_ascii_digit());
        // A longer number is a date, which must not outrank a minor version.
        (self.released.as_ref(), numbers.filter(|it| it.len() < 4).flat_map(str::parse).collect())
    }
}

impl PriceTable {
    /// The entry for `model`: its `price_id`, or its name at its provider or vendor, or the newest
    /// of the family that its name is an alias for.
    pub fn find(&self, model: &Model) -> Option<&Listing> {
        let exact = |provider: &str, name: &str| self.at(provider).find(|it| it.model == name);
        if let Some(id) = &model.price_id {
            return id.split_once('/').and_then(|(provider, name)| exact(provider, name));
        }
        // A suffix such as `[1m]` picks a context size, not another model.
        let name = model.model.as_ref()?.split('[').next()?;
        let (vendor, bare) = (model.vendor(), name.rsplit('/').next()?);
        let sold = model.provider.as_ref().and_then(|provider| exact(provider, name));
        sold.or_else(|| exact(&vendor, bare))
            .or_else(|| self.at(&vendor).filter(|it| it.answers_to(bare)).max_by_key(|it| it.age()))
    }

    fn at<'a, 'p>(&'a self, provider: &'p str) -> impl Iterator<Item = &'a Listing> + use<'a, 'p> {
        self.listings.iter().filter(move |listing| listing.provider == provider)
    }

    /// `model` with the prices and the quota weight that it does not set itself.
    pub fn complete(&self, model: &Model) -> Model {
        let mut model = model.clone();
        if let (None, Some(Listing { price, .. })) = (model.price(), self.find(&model)) {
            (model.price_in, model.price_out) = (Some(price.input), Some(price.output));
            model.price_cache_read.get_or_insert(price.cache_read);
            model.price_cache_write.get_or_insert(price.cache_write);
        }
        let vendor = model.vendor();
        let writers = self.at(&vendor).filter(|it| it.price.output > Usd::ZERO);
        let cheapest = writers.map(|it| f64::from(it.price.rank())).reduce(f64::min).unwrap_or(1.0);
        let weight = model.price().map(|price| f64::from(price.rank()) / cheapest);
        model.quota_weight = model.quota_weight.or(weight);
        model
    }
}
