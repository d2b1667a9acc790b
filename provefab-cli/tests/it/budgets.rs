//! The day's budgets, with four workers and across `kill -9`.

use rustix::process::Signal;

use crate::support::{GATE, hosted::Hosted, process::Running};

const ISSUES: usize = 5;

/// Asserts that `limit` lets three planners start and no more, though all three are lost in a kill.
/// A planner reserves $0.60.
fn three_runs_fit(limit: &str, left: &str) {
    let hosted = Hosted::new();
    let machine = &hosted.machine;
    let model =
        machine.scripted_model("author") + "max_concurrency = 8\nprice_in = 10\nprice_out = 0\n";
    machine.only_settings(&format!("{model}{}[limits]\n{limit}\n", hosted.entry(GATE)));
    machine.does("plan", &machine.hang());
    for _ in 0..ISSUES {
        hosted.open_issue(&["provefab"]);
    }
    let waiting = || {
        let tasks = hosted.run(&["status", "--json"]).json_lines();
        tasks.iter().filter(|task| task["state"] == "waiting").count()
    };
    let runs = || {
        let records = (1..=ISSUES)
            .flat_map(|id| hosted.run(&["log", &id.to_string(), "--json"]).json_lines());
        records.filter(|entry| entry["kind"] == "routed").count()
    };

    let mut service = Running::start(&mut hosted.provefab(&["run", "--workers", "4"]));
    service.until("the budget run out", |_| machine.is_hanging() && waiting() == ISSUES - 3);
    service.stop(Signal::KILL);
    machine.assert_no_stray_process();
    assert_eq!(runs(), 3);

    machine.does("plan", "");
    hosted.run(&["run", "--once", "--workers", "4"]).exits(0);
    let status = hosted.run(&["status"]).stdout;
    assert!((runs(), waiting()) == (3, ISSUES) && status.contains(left), "{status}");
}

#[test]
fn the_days_dollars_hold() {
    three_runs_fit("max_usd_per_day = 1.8", "$0.00 of $1.80");
}

#[test]
fn the_days_runs_hold() {
    three_runs_fit("max_stage_runs_per_day = 3", "0 of 3");
}
