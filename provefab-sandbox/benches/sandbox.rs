//! What a view and a command cost in the native sandbox, with this account's toolchains and caches.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use provefab_core::ports::sandbox::Command;
use provefab_sandbox::isolation::{Host, Layers, Native, Policy, Runtime};

const RUNS: usize = 200;

fn main() -> Result<(), Box<dyn Error>> {
    provefab_sandbox::init();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure())
}

async fn measure() -> Result<(), Box<dyn Error>> {
    let (base, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let began = Instant::now();
    let native = Native::new(Host::new(std::env::vars_os()));
    println!("finding toolchains: {:.1?}", began.elapsed());

    let layered = Policy::layered(Layers { lower: vec![base.path().into()], upper: None });
    let policies = [
        ("in place", Policy::in_place(base.path())),
        ("layered, scratch on disk", Policy { scratch: Some(scratch.path().into()), ..layered }),
    ];
    for (name, policy) in policies {
        let mut times: [Vec<Duration>; 4] = Default::default();
        for _ in 0..RUNS {
            let mut last = Instant::now();
            let mut lap = |step: usize| {
                times[step].push(std::mem::replace(&mut last, Instant::now()).elapsed())
            };
            assert!(std::process::Command::new("true").status()?.success());
            lap(0);
            let view = native.open(policy.clone()).await?;
            lap(1);
            assert!(view.run(Command::new(["true"], Duration::from_secs(60))).await?.exit.passed());
            lap(2);
            view.close().await?;
            lap(3);
        }
        let [bare, open, run, close] =
            times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
        println!(
            "{name}: open {open:.1?}, run `true` {run:.1?}, close {close:.1?} (bare `true` {bare:.1?})"
        );
    }
    Ok(())
}
