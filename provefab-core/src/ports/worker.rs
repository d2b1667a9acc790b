//! Runs one stage through one coding agent.

use std::{ops::AddAssign, path::PathBuf, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::sandbox::Sandbox;
use crate::{
    Fault,
    answer::{Answer, Stage},
    settings::Model,
    text::Untrusted,
};

/// A coding agent. It works on the sandbox's tree and never commits.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Worker: Send + Sync {
    /// Runs the stage once. A fault means that the model could not be asked, and costs the task no
    /// attempt. Usage goes to `events` as soon as it is known, so a run that is cut short counts.
    async fn run(
        &self,
        request: StageRequest,
        sandbox: Arc<dyn Sandbox>,
        events: mpsc::UnboundedSender<WorkerEvent>,
    ) -> Result<StageEnd, Fault>;
}

/// What an agent is asked to do.
#[derive(Clone, Debug)]
pub struct StageRequest {
    /// Which stage. It decides the answer's shape, and whether the tree is writable.
    pub stage: Stage,
    /// Which model.
    pub model: Model,
    /// The whole prompt, with outside text already fenced.
    pub prompt: String,
    /// Text too large for the prompt. The worker makes each a file that the agent's tools can
    /// read, and adds its path to the prompt.
    pub attachments: Vec<Attachment>,
    /// The most tool calls.
    pub max_turns: u32,
    /// The longest it may take.
    pub timeout: Duration,
    /// A folder, not yet created, for this run's prompt and transcript.
    pub log_dir: PathBuf,
    /// Whether Pi may load the base commit's Pi settings.
    pub trust_pi_project: bool,
}

/// A file that goes with a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// The file's name, which the prompt uses.
    pub name: &'static str,
    /// What it holds.
    pub content: Untrusted,
}

/// How an agent's run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StageEnd {
    /// With a valid answer.
    Answered(Answer),
    /// With no answer or an invalid one, for this reason. The caller asks once more.
    Malformed(Untrusted),
    /// At its time-out.
    TimedOut,
    /// At its limit on tool calls.
    OutOfTurns,
    /// It crashed or was stopped, for this reason.
    Aborted(Untrusted),
}

/// Something that an agent did while it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkerEvent {
    /// It called a tool.
    ToolCall {
        /// The tool's name.
        tool: String,
        /// The command or the path.
        detail: Untrusted,
    },
    /// It used these tokens since its last such event.
    Used(Usage),
}

/// Tokens, in four parts that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that no cache served or stored.
    pub input: u64,
    /// Input read from a cache.
    pub cache_read: u64,
    /// Input written to a cache.
    pub cache_write: u64,
    /// Output, reasoning included.
    pub output: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.output = self.output.saturating_add(more.output);
    }
}
