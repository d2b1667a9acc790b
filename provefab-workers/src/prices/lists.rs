//! The formats of the price lists. Each entry is read by itself, straight from the list's bytes, so
//! an odd one is only skipped and no tree of the whole list is built.

use std::collections::BTreeMap;

use jiff::civil::Date;
use provefab_core::{
    money::{Price, Usd},
    ports::prices::{Listing, PriceTable},
};
use serde::Deserialize;
use serde_json::value::RawValue;

type Entries<'a> = BTreeMap<String, &'a RawValue>;

fn readable<'a, T: Deserialize<'a>>(entries: Entries<'a>) -> impl Iterator<Item = (String, T)> {
    entries
        .into_iter()
        .filter_map(|(name, raw)| Some((name, serde_json::from_str(raw.get()).ok()?)))
}

fn listing(provider: &str, model: &str, price: Price) -> Listing {
    Listing { provider: provider.into(), model: model.into(), family: None, released: None, price }
}

/// The list of models.dev: providers with their models, in dollars for a million tokens.
pub(super) fn models_dev(list: &[u8]) -> Vec<Listing> {
    #[derive(Deserialize)]
    struct Provider<'a> {
        #[serde(borrow)]
        models: Entries<'a>,
    }
    #[derive(Deserialize)]
    struct Entry {
        family: Option<String>,
        release_date: Option<String>,
        cost: Cost,
    }
    #[derive(Deserialize)]
    struct Cost {
        input: Usd,
        output: Usd,
        cache_read: Option<Usd>,
        cache_write: Option<Usd>,
    }
    let providers = readable::<Provider<'_>>(serde_json::from_slice(list).unwrap_or_default());
    let listings = providers.flat_map(|(provider, Provider { models })| {
        readable(models).map(move |(model, Entry { family, release_date, cost })| {
            let price = Price::new(cost.input, cost.output, cost.cache_read, cost.cache_write);
            Listing { family, released: release_date, ..listing(&provider, &model, price) }
        })
    });
    listings.collect()
}

/// LiteLLM's list: one flat map of models, in dollars for one token.
pub(super) fn litellm(list: &[u8]) -> Vec<Listing> {
    #[derive(Deserialize)]
    #[serde(try_from = "f64")]
    struct PerToken(Usd);
    impl TryFrom<f64> for PerToken {
        type Error = String;

        fn try_from(dollars: f64) -> Result<Self, String> {
            Usd::try_from(dollars * 1e6).map(Self)
        }
    }
    #[derive(Deserialize)]
    struct Entry {
        litellm_provider: String,
        mode: Option<String>,
        input_cost_per_token: PerToken,
        output_cost_per_token: PerToken,
        cache_read_input_token_cost: Option<PerToken>,
        cache_creation_input_token_cost: Option<PerToken>,
    }
    let entries = readable::<Entry>(serde_json::from_slice(list).unwrap_or_default());
    let chats =
        entries.filter(|(_, it)| matches!(it.mode.as_deref(), None | Some("chat" | "responses")));
    let listings = chats.map(|(name, it)| {
        let [read, write] = [it.cache_read_input_token_cost, it.cache_creation_input_token_cost]
            .map(|rate| rate.map(|rate| rate.0));
        let price = Price::new(it.input_cost_per_token.0, it.output_cost_per_token.0, read, write);
        let provider = it.litellm_provider.as_str();
        let model = name.strip_prefix(provider).and_then(|rest| rest.strip_prefix('/'));
        // The vendors that it knows by the name of their service.
        let provider = match provider {
            "gemini" => "google",
            "dashscope" => "alibaba",
            other => other,
        };
        listing(provider, model.unwrap_or(&name), price)
    });
    listings.collect()
}

/// The few prices that are known without a network.
pub fn built_in() -> PriceTable {
    #[derive(Deserialize)]
    struct Written {
        dated: Date,
        prices: BTreeMap<String, BTreeMap<String, [Usd; 4]>>,
    }
    let Written { dated, prices } = toml::from_str(include_str!("built_in.toml")).expect("valid");
    let listings = prices.iter().flat_map(|(provider, models)| {
        models.iter().map(|(model, &[input, output, cache_read, cache_write])| {
            listing(provider, model, Price { input, output, cache_read, cache_write })
        })
    });
    PriceTable { source: "built in".into(), dated, listings: listings.collect() }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn an_odd_entry_loses_only_itself(odd in r#"null|true|\[\]|\{\}|"[a-z]{0,5}"|-[1-9]|1e(30|999)"#) {
        let list = format!(
            r#"{{"a": {odd}, "p": {{"models": {{"b": {odd}, "c": {{"cost": {{"input": {odd}, "output": 1}}}},
               "good": {{"cost": {{"input": 2, "output": 8}}}}}}}}}}"#
        );
        let good = [listing("p", "good", Price::new(Usd::dollars(2), Usd::dollars(8), None, None))];
        proptest::prop_assert_eq!(models_dev(list.as_bytes()), good.clone());
        let entry = |input: &str| {
            format!(r#"{{"litellm_provider": "p", "input_cost_per_token": {input}, "output_cost_per_token": 8e-6}}"#)
        };
        let list = format!(r#"{{"a": {odd}, "b": {}, "p/good": {}}}"#, entry(&odd), entry("2e-6"));
        proptest::prop_assert_eq!(litellm(list.as_bytes()), good);
    }
}
