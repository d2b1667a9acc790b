//! What each released version stored opens, whole, in this one.

use crate::support::{Machine, text};

#[test]
fn a_store_of_version_0_1_0_opens_whole_and_takes_commands() {
    let machine = Machine::new();
    let store = rusqlite::Connection::open(machine.home.join("provefab.db")).unwrap();
    store.execute_batch(include_str!("stored/0.1.0.sql")).unwrap();
    drop(store);

    let tasks = machine.run(&["status", "--all", "--json"]).exits(0).json_lines();
    let states: Vec<_> = tasks.iter().map(|task| text(task, "state")).collect();
    assert_eq!(states, ["planning", "needs_info", "pr_open"]);
    let entries = |id| machine.run(&["log", id, "--json"]).exits(0).json_lines().len();
    assert_eq!(["1", "2", "3"].map(entries), [40, 9, 6]);

    machine.run(&["cancel", "3"]).exits(0);
    assert!(machine.run(&["log", "3"]).stdout.contains("cancelled by the operator"));
}
