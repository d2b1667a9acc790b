//! How long and how often a task may try.

use serde::{Deserialize, Serialize};

use super::{Period, Size};
use crate::{answer::Stage, money::Usd};

/// The `[limits]` table. Counters live in the store, so a restart resets none of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The longest that one agent run may take.
    pub stage_timeout: Period,
    /// The longest that one set-up command or gate may take.
    pub gate_timeout: Period,
    /// The most tool calls in one agent run.
    pub max_turns: MaxTurns,
    /// How often blocking review findings go back to the implementer in one pass.
    pub review_rounds: u32,
    /// How many passes from the base a task makes before it needs a person.
    pub max_auto_passes: u32,
    /// The waits after each transient fault in a row. One more fault needs a person.
    pub retry_delays: Vec<Period>,
    /// The most agent runs in any 24 hours, over all repositories.
    pub max_stage_runs_per_day: u32,
    /// The most dollars of API-key spend on one task, until a person restarts it.
    pub max_usd_per_task: Usd,
    /// The most dollars of API-key spend in any 24 hours, over all repositories.
    pub max_usd_per_day: Usd,
    /// The most pull requests that Provefab keeps open or in the making in one repository.
    pub max_open_prs: u32,
    /// The most jobs that a task starts with no outside event between them.
    pub max_drive_steps: u32,
    /// With less than this free on the disk, warm layers go and new work waits.
    pub min_free_disk: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            stage_timeout: Period::minutes(30),
            gate_timeout: Period::minutes(20),
            max_turns: MaxTurns::default(),
            review_rounds: 2,
            max_auto_passes: 3,
            retry_delays: [5, 15, 45].map(Period::minutes).into(),
            max_stage_runs_per_day: 60,
            max_usd_per_task: Usd::dollars(10),
            max_usd_per_day: Usd::dollars(50),
            max_open_prs: 10,
            max_drive_steps: 200,
            min_free_disk: Size(2 * bytesize::GB),
        }
    }
}

/// The most tool calls in one run of each stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MaxTurns {
    /// For the planner.
    pub plan: u32,
    /// For the implementer.
    pub implement: u32,
    /// For the reviewer.
    pub review: u32,
}

impl MaxTurns {
    /// The limit for `stage`.
    pub fn of(self, stage: Stage) -> u32 {
        match stage {
            Stage::Plan => self.plan,
            Stage::Implement => self.implement,
            Stage::Review => self.review,
        }
    }
}

impl Default for MaxTurns {
    fn default() -> Self {
        Self { plan: 40, implement: 150, review: 40 }
    }
}
