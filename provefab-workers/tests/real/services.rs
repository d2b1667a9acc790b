//! Jev's wire format against its vendor's schema, and the real price lists.

use std::{env, fs, path::Path};

use provefab_core::{
    ports::{
        classifier::{Blame, Classifier},
        gates::GateResult,
        prices::{PriceFeed, PriceTable},
        sandbox::{Exit, Finished},
    },
    settings::{Model, Tier},
    text::Untrusted,
};
use provefab_workers::{
    jev::Jev,
    prices::{PriceLists, built_in},
    testing::{StandIn, closed_url},
};
use serde_json::{Value, json};

fn installed(name: &str) -> String {
    let path = Path::new(&env::var("PROVEFAB_TEST_TOOLS").unwrap()).join("services").join(name);
    fs::read_to_string(path).expect("run `.ci/run install`")
}

#[tokio::test]
async fn every_request_to_jev_and_every_answer_of_the_stand_in_fits_the_vendors_schema() {
    let server = StandIn::jev(
        |_| json!({ "difficulty": 2.4, "blame": "flaky", "stuck": 0.9, "suffices": 0.6 }),
    );
    let jev =
        Jev::new(server.url(), StandIn::JEV_KEY.into(), "jev-1.13.0".parse().unwrap()).unwrap();
    let text = Untrusted::from("It says helo.");
    let run = Finished { exit: Exit::Code(2), duration: Default::default(), excerpt: text.clone() };
    let gate = GateResult { command: "make".into(), run, flaky: false };
    jev.rate(&text, &text).await.unwrap();
    assert_eq!(jev.suffices(&text, &text, &text).await, Ok(0.6));
    assert_eq!(jev.triage(&text, &[gate]).await.unwrap().value, Blame::Flaky);
    assert_eq!(jev.stuck(&[text]).await, Ok(0.9));

    let [request, response] = ["SystemOneRequest.json", "SystemOneResponse.json"].map(|name| {
        jsonschema::validator_for(&serde_json::from_str(&installed(name)).unwrap()).unwrap()
    });
    let exchanges: [_; 4] = server.take_exchanges().try_into().unwrap();
    for (mut call, reply) in exchanges {
        request.validate(&call.body).unwrap();
        response.validate(&serde_json::from_str::<Value>(&reply.body).unwrap()).unwrap();
        call.body["questions"]["odd"] = json!({ "type": "score", "criteria": {} });
        assert!(!request.is_valid(&call.body), "the schema refuses nothing");
    }
}

async fn table(models_dev: &str, litellm: &str) -> PriceTable {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = [models_dev, litellm].map(|url| url.parse().unwrap());
    PriceLists::new(first, second, folder.path().join("prices.json")).prices().await.unwrap()
}

/// The listing that a catalogue entry gets, with its input, output and cache-read prices.
fn found<'a>(table: &'a PriceTable, worker: &str, name: &str) -> (&'a str, [f64; 3]) {
    let model = Model { model: Some(name.into()), ..Model::new("it", worker, Tier::Standard) };
    let listing = table.find(&model).unwrap();
    (
        &listing.model,
        [listing.price.input, listing.price.output, listing.price.cache_read].map(f64::from),
    )
}

#[tokio::test]
async fn the_list_of_models_dev_is_read_in_full() {
    let table = table(StandIn::serving(installed("models-dev.json")).url(), &closed_url()).await;
    assert_eq!((&*table.source, table.listings.len()), ("models.dev", 4_803 - 236));
    assert_eq!(found(&table, "codex", "gpt-5.5"), ("gpt-5.5", [5.0, 30.0, 0.5]));
    assert_eq!(found(&table, "claude-code", "sonnet"), ("claude-sonnet-4-6", [3.0, 15.0, 0.3]));
    assert_eq!(found(&table, "claude-code", "opus").0, "claude-opus-4-7");
}

#[tokio::test]
async fn the_list_of_litellm_is_read_past_its_odd_entries_and_agrees_with_the_built_in_table() {
    let table = table(&closed_url(), StandIn::serving(installed("litellm.json")).url()).await;
    assert!(table.source == "LiteLLM" && table.listings.len() > 4_000, "{}", table.source);
    assert_eq!(found(&table, "codex", "gpt-5.5"), ("gpt-5.5", [5.0, 30.0, 0.5]));
    assert_eq!(found(&table, "claude-code", "sonnet"), ("claude-sonnet-5-5", [2.0, 10.0, 0.1]));
    assert_eq!(found(&table, "pi", "gemini-3.1-pro-preview").1, [2.0, 12.0, 0.2]);
    for listing in built_in().listings {
        assert!(table.listings.contains(&listing), "{listing:?}");
    }
}
