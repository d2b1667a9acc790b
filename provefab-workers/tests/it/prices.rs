//! Which source the prices come from, and how often it is asked.

use std::{fs, path::PathBuf, time::Duration};

use jiff::{SignedDuration, Timestamp};
use provefab_core::ports::prices::PriceFeed;
use provefab_workers::{
    prices::PriceLists,
    testing::{Reply, StandIn},
};
use serde_json::{Value, json};

struct Sources {
    servers: [StandIn; 2],
    cache: PathBuf,
    _folder: tempfile::TempDir,
}

impl Sources {
    fn new() -> Self {
        let first = json!({ "p": { "models": { "m": { "cost": { "input": 1, "output": 2 } } } } });
        let second = json!({ "m": { "litellm_provider": "p", "input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6 } });
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("prices.json");
        Self { servers: [first, second].map(StandIn::serving), cache, _folder: folder }
    }

    fn feed(&self) -> PriceLists {
        let [first, second] = self.servers.each_ref().map(|it| it.url().parse().unwrap());
        PriceLists::new(first, second, &self.cache)
    }

    /// Asserts whose table a new process gets, and how many calls each source gets for it.
    async fn gives(&self, source: &str, calls: [usize; 2]) {
        let table = self.feed().prices().await.unwrap();
        let made = self.servers.each_ref().map(|it| it.take_exchanges().len());
        assert_eq!((&*table.source, made), (source, calls));
    }

    fn fail_once(&self) {
        self.servers[0].next([Reply::new(503, "")]);
        self.servers[1].next([Reply::new(200, "<html>")]);
    }

    fn minutes_pass(&self, minutes: i64) {
        let mut cache: Value = serde_json::from_slice(&fs::read(&self.cache).unwrap()).unwrap();
        for key in ["tried_at", "fetched_at"] {
            let at = cache[key].as_str().map(|at| at.parse::<Timestamp>().unwrap());
            cache[key] = json!(at.map(|at| at - SignedDuration::from_mins(minutes)));
        }
        fs::write(&self.cache, cache.to_string()).unwrap();
    }
}

#[tokio::test]
async fn a_list_is_fetched_daily_and_a_failure_retried_hourly_across_restarts() {
    let sources = Sources::new();
    sources.fail_once();
    sources.gives("built in", [1, 1]).await;
    sources.minutes_pass(55);
    sources.gives("built in", [0, 0]).await;
    sources.minutes_pass(5);
    sources.gives("models.dev", [1, 0]).await;
    sources.minutes_pass(23 * 60);
    sources.gives("models.dev", [0, 0]).await;

    sources.minutes_pass(60);
    sources.fail_once();
    sources.gives("models.dev", [1, 1]).await;
    sources.gives("models.dev", [0, 0]).await;
    sources.minutes_pass(60);
    sources.servers[0].next([Reply::new(200, "{}")]);
    sources.gives("LiteLLM", [1, 1]).await;
}

#[tokio::test]
async fn a_silent_source_gives_way_to_the_next() {
    let sources = Sources::new();
    sources.servers[0].delay(Duration::from_secs(3600));
    sources.gives("LiteLLM", [1, 1]).await;
}

#[tokio::test]
async fn a_damaged_cache_or_a_new_mirror_is_fetched_anew() {
    let mut sources = Sources::new();
    fs::write(&sources.cache, "{\"table\":").unwrap();
    sources.gives("models.dev", [1, 0]).await;
    sources.servers[0] = StandIn::serving("[]");
    sources.gives("LiteLLM", [1, 1]).await;
}

#[tokio::test]
async fn a_dry_run_writes_no_cache() {
    let sources = Sources::new();
    assert_eq!(sources.feed().read_only().prices().await.unwrap().source, "models.dev");
    assert!(!sources.cache.exists());
}
