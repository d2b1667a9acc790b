//! Classes the error that ended an agent's run. Agents report most errors as text alone.

use std::sync::LazyLock;

use jiff::{
    SignedDuration, Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};
use provefab_core::{Fault, ports::worker::StageEnd, settings::Model, text::Untrusted};
use regex::Regex;

use crate::{Agent, login};

/// How much of an agent's own words a fault quotes.
pub(crate) const MESSAGE_BYTES: usize = 600;

/// A request to the model that failed for good.
#[derive(Debug, Default)]
pub(crate) struct Failure {
    pub message: String,
    pub status: Option<u16>,
    /// When a usage limit resets.
    pub until: Option<Timestamp>,
}

/// The first group of `$pattern` in `$text`.
macro_rules! capture {
    ($pattern:literal, $text:expr) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("valid"));
        PATTERN.captures($text).and_then(|found| found.get(1)).map(|group| group.as_str())
    }};
}

impl Failure {
    pub fn new(message: &str) -> Self {
        let status = capture!(r"(?:^|status:? |[Ee]rror:? \(?)([45][0-9][0-9])\b", message);
        Self {
            message: Untrusted::from(message).excerpt(MESSAGE_BYTES).one_line(),
            status: status.and_then(|status| status.parse().ok()),
            until: reset_time(message, Timestamp::now()),
        }
    }

    /// A fault if the model could not be asked, which is nearly always so.
    pub fn outcome(self, agent: Agent, model: &Model) -> Result<StageEnd, Fault> {
        let Self { message, status, until } = self;
        let lower = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let id = &model.id;
        if says(&["context window", "context_length", "context length", "prompt is too long"]) {
            return Ok(StageEnd::Aborted(message.into()));
        }
        let spent = says(&["usage limit", "usage_limit", "quota", "rate limit", "credit balance"]);
        let signed_out = says(&["sign in again", "log in again", "refresh token", "invalid_grant"])
            || says(&["no api key", "invalid_api_key", "authentication_error"]);
        Err(match status {
            _ if status == Some(401) || signed_out => Fault::SignIn(format!(
                "{agent}'s login for model {id} was refused ({message}). {}",
                login::remedy(agent, model)
            )),
            _ if spent || matches!(status, Some(402 | 429)) => Fault::RateLimited {
                until,
                message: format!("model {id} is at its limit: {message}"),
            },
            _ if matches!(status, Some(400..=407 | 410..=498))
                || says(&["invalid_request_error"]) =>
            {
                Fault::Permanent(format!(
                    "the request to model {id} was refused ({message}). Check its [[models]] entry"
                ))
            }
            _ => Fault::Transient(format!("{agent} got no answer from model {id}: {message}")),
        })
    }
}

/// The time that a limit's message names. Agents run with `TZ=UTC`.
fn reset_time(message: &str, now: Timestamp) -> Option<Timestamp> {
    if let Some(second) = capture!(r#""resets_at": ?([0-9]+)"#, message) {
        return Timestamp::from_second(second.parse().ok()?).ok();
    }
    if let Some(minutes) = capture!(r"(?i)try again in ~?([0-9]{1,6}) min", message) {
        return now.checked_add(SignedDuration::from_mins(minutes.parse().ok()?)).ok();
    }
    let named = capture!(r"(?i)try again at ([^.]*? [AP]M)", message)?;
    let minute = match Time::strptime("%I:%M %p", named) {
        Ok(time) => TimeZone::UTC.to_datetime(now).date().to_datetime(time),
        Err(_) => {
            let (day, rest) = named.split_once(',')?;
            let named = format!("{}{rest}", day.trim_end_matches(char::is_alphabetic));
            DateTime::strptime("%b %d %Y %I:%M %p", named).ok()?
        }
    };
    // The seconds are left out, so only the end of that minute is sure to be past the reset.
    TimeZone::UTC.to_timestamp(minute).ok()?.checked_add(SignedDuration::from_mins(1)).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_798_884_000, 0);

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reset_time_is_read_to_the_end_of_its_minute(wait in 0..1_000_000_i64) {
            let reset = NOW + SignedDuration::from_secs(wait);
            let format = if wait < 3600 { "%-I:%M %p" } else { "%b %-dth, %Y %-I:%M %p" };
            let message = format!("Upgrade or try again at {}.", reset.strftime(format));
            let late = reset_time(&message, NOW).unwrap().duration_since(reset).as_secs();
            prop_assert!((1..=60).contains(&late));
        }

        #[test]
        fn no_message_is_a_success(message in r#"(try again (at|in) |"resets_at":|status )?[ -~é]{0,30}"#) {
            let model = Model::new("m", "codex", provefab_core::settings::Tier::Fast);
            prop_assert!(Failure::new(&message).outcome(Agent::Codex, &model).is_err());
        }
    }
}
