//! Live progress on standard error: a story for one task, a log for the service.

use std::{fmt::Display, time::Duration};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};
use provefab_core::{
    Progress,
    record::{Detail, Entry},
    task::State,
};

use crate::terminal::{self, ATTENTION, BAD, BUSY, GOOD, QUIET, Text};

/// The width of the longest state's name.
pub(crate) const STATE_WIDTH: usize = 12;

/// The colour in which a state is shown.
pub(crate) fn style_of(state: State) -> Style {
    match state {
        State::PrOpen | State::Merged => GOOD,
        State::NeedsInfo | State::NeedsYou | State::Waiting => ATTENTION,
        State::Failed => BAD,
        State::NoChange | State::Cancelled => QUIET,
        _ => BUSY,
    }
}

/// `at` on the user's clock.
pub(crate) fn local_time(at: Timestamp) -> impl Display {
    at.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// The progress of one task in the foreground. On a terminal, a last line shows what runs now.
#[derive(Clone)]
pub(crate) struct Story(ProgressBar);

impl Story {
    pub fn begin() -> Self {
        if !terminal::stderr_redraws() {
            return Self(ProgressBar::hidden());
        }
        let style =
            ProgressStyle::with_template("{elapsed:>10.dim} {spinner:.cyan} {wide_msg:.dim}");
        let spinner = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
        spinner.enable_steady_tick(Duration::from_millis(100));
        Self(spinner)
    }

    pub fn observe(&self, news: Progress<'_>) {
        match news {
            Progress::Recorded(_, entry) => self.recorded(entry),
            Progress::ToolCall(_, tool, detail) => {
                let call = provefab_core::text::Untrusted::from(format!("{tool} {}", detail.raw()));
                self.0.set_message(call.one_line());
            }
            Progress::Trouble(..) => self.0.suspend(|| log(news)),
            _ => {}
        }
    }

    fn recorded(&self, entry: &Entry) {
        let detail = |style, text: String| {
            Text::default().styled(style, format_args!("{:STATE_WIDTH$} {text}", ""))
        };
        let line = match &entry.detail {
            Detail::Transition { state, reason } => {
                self.0.reset_elapsed();
                self.0.set_message("");
                let name = format!("{:>STATE_WIDTH$}", state.to_string());
                Text::default()
                    .styled(style_of(*state).bold(), name)
                    .plain(format_args!(" {reason}"))
            }
            Detail::Acted { .. } | Detail::Published { .. } => return,
            // The reason for the choice is left to `log`.
            Detail::Routed { model, tier, .. } => detail(QUIET, format!("on {model} ({tier})")),
            Detail::Evidence { .. } | Detail::Decided { .. } => {
                detail(Style::new(), entry.headline())
            }
            Detail::Trouble { .. } => detail(ATTENTION, entry.headline()),
            _ => detail(QUIET, entry.headline()),
        };
        self.0.suspend(|| terminal::note(line));
    }

    /// Shows what runs now.
    pub fn step(&self, phrase: &str) {
        self.0.set_message(provefab_core::text::Untrusted::from(phrase).one_line());
    }

    pub fn end(&self) {
        self.0.finish_and_clear();
    }
}

/// Writes a piece of the service's news to its log, and shows what a person would want to see.
pub(crate) fn log(news: Progress<'_>) {
    match news {
        Progress::Recorded(id, entry) => {
            tracing::info!("task {id}: {}", entry.headline());
            let style = match entry.detail {
                Detail::Transition { state, .. } => style_of(state),
                Detail::Trouble { .. } => ATTENTION,
                Detail::Published { .. } => GOOD,
                _ => return,
            };
            let lead = Text::default().styled(QUIET, local_time(entry.at));
            terminal::note(lead.plain(format_args!(" task {id} ")).styled(style, entry.headline()));
        }
        Progress::Ignored(project, issue) => inform(format_args!(
            "{project}: issue {issue} is left alone, because no trusted person set its label"
        )),
        Progress::Trouble(project, fault) => warn(format_args!("{project}: {fault}")),
        _ => {}
    }
}

/// Shows and logs something that the service did.
pub(crate) fn inform(message: impl Display) {
    tracing::info!("{}", provefab_core::text::for_terminal(&message.to_string()));
    let lead = Text::default().styled(QUIET, local_time(Timestamp::now()));
    terminal::note(lead.plain(format_args!(" {message}")));
}

/// Shows and logs something that went wrong and ends nothing.
pub(crate) fn warn(message: impl Display) {
    tracing::warn!("{}", provefab_core::text::for_terminal(&message.to_string()));
    terminal::complain(message);
}
