//! The state machine: one synchronous function from a task and an event to the next task.
//!
//! It reads no clock and touches nothing. Each phase has a file of its own.

mod agent;
mod authorize;
mod baseline;
mod budget;
mod claims;
mod commands;
mod engage;
mod evidence;
mod faults;
mod gates;
mod implement;
mod intake;
mod outbox;
mod plan;
mod publish;
mod restart;
mod review;
mod schedule;
mod tend;
mod turn;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use authorize::is_authorized;
pub(crate) use budget::SPEND;
pub(crate) use claims::RUNS;
pub(crate) use intake::unrated;
pub use publish::Publishable;
pub(crate) use publish::touches_workflows;
use turn::Turn;

use crate::{
    Fault,
    command::Command,
    ports::{
        classifier::Thresholds,
        forge::Pull,
        review_policy::ReviewPolicy,
        store::{Claim, ClaimId, Held},
        tracker::{Issue, Reply},
        worker::Usage,
    },
    record::Entry,
    routing::Prefer,
    settings::{Limits, Model, RepoSettings},
    task::{Job, Outcome, Receipt, Task},
};

/// Something that happened to a task.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Time has passed.
    Tick,
    /// What the task waits for may have come early.
    Recheck,
    /// The process that ran its job is gone or going.
    Interrupted,
    /// The issue was read; `None` if it no longer exists.
    IssueSeen(Option<Box<Issue>>),
    /// The operator asked for work on the issue as it stands.
    Added(Box<Issue>),
    /// The operator gave a command.
    Commanded(Command),
    /// Its pull request was read, with the comments on it.
    PullSeen(Box<Pull>, Vec<Reply>),
    /// The job with this number used more tokens.
    Used(u32, Usage),
    /// The job with this number ended.
    Finished(u32, Result<Box<Outcome>, Fault>),
    /// The effect with this number was tried.
    Sent(u32, Result<Receipt, Fault>),
}

/// Everything besides the task and the event that a step depends on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The time.
    pub now: Timestamp,
    /// Random bits, for the keys of new comments.
    pub entropy: u128,
    /// The repository's settings.
    pub repo: &'a RepoSettings,
    /// The limits.
    pub limits: &'a Limits,
    /// The model catalogue, with prices.
    pub models: &'a [Model],
    /// Which sign-in comes first.
    pub prefer: Prefer,
    /// When the classifier's advice is taken.
    pub thresholds: Thresholds,
    /// The review policy.
    pub policy: &'a dyn ReviewPolicy,
    /// What all tasks hold at `now`.
    pub held: &'a BTreeMap<String, Held>,
    /// Whether the caller will run a job if the step starts one.
    pub may_start: bool,
}

/// The result of a step, to be stored in one transaction before anything is done about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    /// The task after the step, with its job, its unsent effects and its wake-up time.
    pub task: Task,
    /// What to append to the record.
    pub entries: Vec<Entry>,
    /// The claims to give up.
    pub releases: Vec<ClaimId>,
    /// The claims to take.
    pub claims: Vec<Claim>,
    /// Whether a person should hear of it: a pull request opened, or somebody is needed.
    pub alert: bool,
}

/// Applies `event` to `task`.
pub fn step(task: Task, event: Event, context: Context<'_>) -> Transition {
    let mut turn = Turn::new(task, context);
    let early = event == Event::Recheck;
    match event {
        Event::Tick => turn.renew_job(),
        Event::Recheck => turn.retry_outbox_early(),
        Event::Interrupted => turn.interrupted(),
        Event::IssueSeen(issue) => turn.issue_seen(issue.as_deref()),
        Event::Added(issue) => turn.added(&issue),
        Event::Commanded(command) => turn.obey(command, "the operator"),
        Event::PullSeen(pull, replies) => turn.pull_seen(&pull, &replies),
        Event::Used(number, usage) => turn.used(number, usage),
        Event::Finished(number, result) => finished(&mut turn, number, result),
        Event::Sent(number, result) => turn.sent(number, result),
    }
    turn.start_next_job(early);
    turn.finish()
}

fn finished(turn: &mut Turn<'_>, number: u32, result: Result<Box<Outcome>, Fault>) {
    if turn.task.job.as_ref().is_none_or(|running| running.number != number) {
        return;
    }
    let result = result.map(|outcome| *outcome);
    if matches!(result, Err(_) | Ok(Outcome::Agent { end: Err(_), .. })) {
        turn.refund_unused_run();
    } else {
        turn.task.counts.faults = 0;
    }
    let Some(running) = turn.end_job() else { return };
    // A dead login is tried for days on end, and the pull request lists the task's runs.
    if matches!(result, Ok(Outcome::Agent { end: Err(Fault::SignIn(_)), .. })) {
        turn.task.runs.pop_if(|run| run.usage == Usage::default());
    }
    match (running.job, result) {
        (_, Err(fault)) => turn.faulted(&fault),
        (Job::Intake, Ok(Outcome::Intake { pulls, ratings, answered })) => {
            turn.taken_in(&pulls, ratings, answered)
        }
        (Job::Baseline, Ok(Outcome::Baseline(base, baseline, invalid_rules))) => {
            turn.note_rules(invalid_rules);
            turn.baselined(base, baseline);
        }
        (Job::Agent { stage, model, snapshot }, Ok(Outcome::Agent { end, left, rules })) => {
            let run = agent::Ended {
                stage,
                model: &model,
                snapshot: &snapshot,
                rules: &rules,
                capped: running.capped,
            };
            turn.agent_ended(run, end, left);
        }
        (Job::Reproduce(..), Ok(Outcome::Reproduced(run))) => turn.reproduced(run),
        (Job::Gates(snapshot), Ok(Outcome::Gates(results, blame))) => {
            turn.gated(snapshot.tree, results, blame)
        }
        (Job::Prove(snapshot, _), Ok(Outcome::Proved(report))) => {
            turn.proved(snapshot.tree, report)
        }
        (Job::Seal(_), Ok(Outcome::Sealed { issue, commit, diff })) => {
            turn.sealed(issue.as_deref(), commit, diff);
        }
        _ => turn.faulted(&Fault::Permanent("a job gave another job's result".into())),
    }
}
