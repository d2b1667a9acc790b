//! A kill in each stage, then a restart: one pull request, no doubled comment, no stray process.

use provefab_trackers::testing::Mishap;
use rustix::process::Signal;

use crate::support::{GATE, Machine, TITLE, hosted::Hosted, process::Running, text, write};

const ONCE: &[&str] = &["run", "--once"];

/// Makes `stage` hang, stops the service there, and lets a second one finish.
fn killed_in(stage: &str) {
    stopped_in(stage, Signal::KILL);
    stopped_in(stage, Signal::INT);
}

fn stopped_in(stage: &str, signal: Signal) {
    let hosted = Hosted::new();
    let (machine, issue) = (&hosted.machine, hosted.open_issue(&["provefab"]));
    let script = machine.script.display();
    hosted.settings(
        &format!(". {script}/gate.sh; {GATE}"),
        &format!("sandbox.allow_read = ['{script}']\n"),
    );
    let hang = machine.hang();
    machine.does("gate", "");
    match stage {
        "baseline" => machine.does("gate", &hang),
        "gates" => machine.does("gate", &format!("grep -q helo greeting.txt || {hang}")),
        "implement" => {
            machine.does(stage, &format!("echo half > greeting.txt; touch left; {hang}"))
        }
        _ => machine.does(stage, &hang),
    }
    let mut service = Running::start(&mut hosted.provefab(ONCE));
    service.until(stage, |_| machine.is_hanging());
    service.stop(signal);
    machine.assert_no_stray_process();

    for stage in ["gate", "plan", "review"] {
        machine.does(stage, "");
    }
    machine.does("implement", "echo hello > greeting.txt");
    hosted.run(ONCE).exits(0);
    hosted.assert_done(&issue);
    let record = hosted.run(&["log", "1"]).stdout;
    assert!(!record.contains("signal") && !record.contains("failed"), "{record}");
}

/// Kills the service while it waits for the answer to its `nth` such request: once before the
/// request took effect, and once after.
fn killed_at(request: &str, nth: usize, taken_effect: fn(&Hosted) -> bool) {
    for acts in [false, true] {
        let hosted = Hosted::new();
        let issue = hosted.open_issue(&["provefab"]);
        let mut earlier: Vec<_> = (1..nth).map(|_| hosted.github.stall(request)).collect();
        let stall = match acts {
            true => {
                hosted.github.mishap(request, Mishap::ActThenHang);
                None
            }
            false => Some(hosted.github.stall(request)),
        };
        let mut service = Running::start(&mut hosted.provefab(ONCE));
        service.until(request, |_| {
            earlier.retain(|stall| !stall.is_reached());
            stall.as_ref().map_or_else(|| taken_effect(&hosted), |stall| stall.is_reached())
        });
        service.stop(Signal::KILL);
        hosted.machine.assert_no_stray_process();

        hosted.run(ONCE).exits(0);
        hosted.assert_done(&issue);
    }
}

#[test]
fn a_kill_in_the_baseline() {
    killed_in("baseline");
}

#[test]
fn a_kill_in_the_plan() {
    killed_in("plan");
}

#[test]
fn a_kill_in_the_implementation() {
    killed_in("implement");
}

#[test]
fn a_kill_in_the_gates() {
    killed_in("gates");
}

#[test]
fn a_kill_in_the_review() {
    killed_in("review");
}

#[test]
fn a_kill_in_the_push() {
    killed_at("POST /git-receive-pack", 1, |it| it.github.git(&["branch"]).contains("provefab/"));
}

#[test]
fn ctrl_c_in_the_push() {
    let hosted = Hosted::new();
    let issue = hosted.open_issue(&["provefab"]);
    let stall = hosted.github.stall("POST /git-receive-pack");
    let mut service = Running::start(&mut hosted.provefab(ONCE));
    service.until("the push", |_| stall.is_reached());
    service.stop(Signal::INT).exits(1);
    hosted.run(ONCE).exits(0);
    hosted.assert_done(&issue);
}

#[test]
fn a_kill_while_the_pull_request_is_created() {
    killed_at("POST /pulls", 1, |it| !it.github.pulls().is_empty());
}

#[test]
fn a_kill_while_the_progress_comment_is_posted() {
    killed_at("POST /comments", 1, |it| it.github.comments(&1.into()).len() == 1);
}

#[test]
fn a_kill_while_the_outcome_is_posted() {
    killed_at("POST /comments", 2, |it| it.github.comments(&1.into()).len() == 2);
}

#[test]
fn the_same_fix_resumes_after_any_signal_and_never_runs_twice_at_once() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let machine = Machine::new();
        machine.does("review", &machine.hang());
        let mut fix = Running::start(&mut machine.provefab(&["fix", TITLE, "--gate", GATE]));
        fix.until("the review", |_| machine.is_hanging());
        machine.fix().refuses(1, "running already");
        let stopped = fix.stop(signal);
        if signal != Signal::KILL {
            stopped.refuses(1, "interrupted while reviewing");
            assert!(!machine.is_hanging());
        }
        machine.assert_no_stray_process();

        machine.does("review", "");
        write(&machine.script.join("implement.sh"), "exit 1");
        let task = machine.fix().exits(0).json();
        assert_eq!(task["id"], 1);
        assert_eq!(machine.branches(), [text(&task, "branch")]);
    }
}

#[test]
fn a_fix_that_is_cancelled_from_outside_ends() {
    let machine = Machine::new();
    machine.does("plan", &machine.hang());
    let mut fix = Running::start(&mut machine.provefab(&["fix", TITLE, "--gate", GATE]));
    fix.until("the plan", |_| machine.is_hanging());
    machine.run(&["cancel", "1"]).exits(0);
    fix.finish().refuses(1, "cancelled");
    machine.assert_no_stray_process();
}
