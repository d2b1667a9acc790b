//! Times `run --dry-run` on 200 issues against rating them one at a time, with a stand-in for Jev
//! that takes 200 ms to answer. Run it with `cargo bench -p provefab-cli --bench dry_run`.
#![allow(clippy::unwrap_used, reason = "a benchmark that cannot be set up should fail")]

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use provefab_core::{ports::classifier::Classifier, testing::maintainer, text::Untrusted};
use provefab_workers::{jev::Jev, testing::StandIn};
use support::{GATE, TITLE, hosted::Hosted, process::Ran};

const ISSUES: usize = 200;
const MODEL: &str = "jev-1.13.0";

fn main() {
    let (hosted, jev) = (Hosted::new(), StandIn::jev(|_| serde_json::json!({})));
    jev.delay(Duration::from_millis(200));
    hosted.settings(GATE, &format!("[jev]\nmodel = '{MODEL}'\n"));
    let text = Untrusted::from("It says helo, and it should say hello. ".repeat(25));
    for _ in 0..ISSUES {
        hosted.github.open(&maintainer(), TITLE, text.raw(), &["provefab"]);
    }

    let mut command = hosted.provefab(&["run", "--dry-run", "--json"]);
    command.env("TYPESAFE_BASE_URL", jev.url()).env("TYPESAFE_API_KEY", StandIn::JEV_KEY);
    let start = Instant::now();
    let previews = Ran::of(&mut command).exits(0).json_lines();
    let together = start.elapsed();
    assert_eq!(previews.iter().filter(|it| it["ratings"].is_object()).count(), ISSUES);
    let times = Vec::from_iter(jev.take_exchanges().into_iter().map(|(call, _)| call.at));
    let second_from = |start: &Instant| {
        times.iter().filter(|at| (*start..*start + Duration::from_secs(1)).contains(at)).count()
    };
    let peak = times.iter().map(second_from).max().unwrap();

    // This side leaves out the time that the tracker takes.
    let client = Jev::new(jev.url(), StandIn::JEV_KEY.into(), MODEL.parse().unwrap()).unwrap();
    let (runtime, start) = (tokio::runtime::Runtime::new().unwrap(), Instant::now());
    for _ in 0..ISSUES {
        runtime.block_on(client.rate(&TITLE.into(), &text)).unwrap();
    }
    let apart = start.elapsed();
    println!("run --dry-run  {together:.1?}, at most {peak} requests in a second");
    println!("one at a time  {apart:.1?}");
    println!("speed-up       {:.1}x", apart.div_duration_f64(together));
}
