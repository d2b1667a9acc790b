//! The comments on an issue.

use std::sync::LazyLock;

use askama::Template;
use regex::{Captures, Regex};

use super::filled;
use crate::{
    ports::forge::Pull,
    task::{Cause, Halt, State, Step, Task},
    text::{Untrusted, code_block},
};

const BANNER: &str = "Posted by Provefab";
/// A held diff leaves room for the rest of its comment within every tracker's limit.
const HELD_DIFF_BYTES: usize = 28 * 1024;

fn inert(reason: &str) -> String {
    Untrusted::from(reason).inert_line()
}

#[derive(Template)]
#[template(path = "forge/halted.md", escape = "none")]
struct Halted<'a> {
    cause: Cause,
    reason: String,
    details: &'a str,
}

pub(crate) fn halted(halt: &Halt) -> String {
    filled(Halted { cause: halt.cause, reason: inert(&halt.reason), details: &halt.details })
}

pub(crate) fn signed_out(message: &str) -> String {
    filled(Halted { cause: Cause::SignIn, reason: inert(message), details: "" })
}

/// `text` with what a comment would drop spelled out: a carriage return can end a YAML comment,
/// and an escape sequence would take the rest of its line with it.
fn spelled_out(text: &str) -> Untrusted {
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}--\n\t]").expect("a valid pattern"));
    let escape = |found: &Captures<'_>| found[0].escape_default().to_string();
    UNSEEN.replace_all(&text.replace("\r\n", "\n"), escape).as_ref().into()
}

pub(crate) fn held_diff(diff: &Untrusted) -> String {
    let diff = spelled_out(diff.raw());
    let block = code_block(diff.excerpt(HELD_DIFF_BYTES).raw(), "diff");
    if diff.raw().len() <= HELD_DIFF_BYTES {
        return block;
    }
    format!(
        "**This diff is too long to show whole, and a push would run the part left out too.**\n\n{block}"
    )
}

pub(crate) fn proposed(pull: &Pull) -> String {
    let link = pull.url.clone().unwrap_or_else(|| format!("#{}", pull.number));
    format!("{BANNER}\n\nA pull request is open: {link}")
}

#[derive(Template)]
#[template(path = "forge/progress.md", escape = "none")]
struct Progress<'a> {
    task: &'a Task,
    state: State,
    reason: String,
    steps: [(&'static str, bool); 7],
}

pub(crate) fn progress(task: &Task) -> String {
    let past = |step: Step| task.pass.step as u8 > step as u8;
    let steps = [
        ("Baseline", past(Step::Baseline)),
        ("Plan", past(Step::Plan)),
        ("Implement", past(Step::Implement)),
        ("Gates", past(Step::Gates)),
        ("Evidence", past(Step::Prove)),
        ("Review", past(Step::Review)),
        ("Pull request", past(Step::Push)),
    ];
    let (state, reason) = task.status();
    filled(Progress { task, state, reason: inert(&reason), steps })
}
