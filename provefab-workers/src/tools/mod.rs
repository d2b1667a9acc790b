//! The tools that agents work with. Each call runs in a sandbox of its own beside the agent's,
//! which has the tree and neither network nor login.

mod text;

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use provefab_core::{
    Fault,
    ports::sandbox::{Command, Exit, Mount, Sandbox},
    text::head_and_tail,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{program::Program, stage_files::unwritable};
use text::Replacement;

/// The most text that one call hands to the model.
const REPLY_BYTES: usize = 28_000;
/// The largest file that `read` and `edit` open.
const FILE_BYTES: usize = 8 * 1024 * 1024;
/// Codex takes a patch as one argument, and Linux allows no longer one.
const PATCH_BYTES: usize = 128 * 1024 - 1;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Tool {
    Bash,
    Read,
    Write,
    Edit,
    ApplyPatch,
}

/// A call whose arguments fit its tool.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Bash { command: String, timeout: Option<f64> },
    Read { path: String, offset: Option<usize>, limit: Option<usize> },
    Write { path: String, content: String },
    Edit { path: String, edits: Vec<Replacement> },
    ApplyPatch { patch: String },
}

/// What the model is told of a call.
#[derive(Debug)]
pub(crate) struct Reply {
    pub text: String,
    pub failed: bool,
}

impl Reply {
    pub fn failure(text: impl Into<String>) -> Self {
        Self { text: text.into(), failed: true }
    }
}

impl Tool {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::Bash | Self::Read)
    }

    /// Its entry in an MCP list of tools.
    pub fn definition(&self) -> Value {
        static ALL: LazyLock<Value> = LazyLock::new(|| {
            toml::from_str(include_str!("definitions.toml")).expect("valid definitions")
        });
        let mut definition = ALL[self.name()].clone();
        definition["name"] = self.name().into();
        definition
    }

    pub fn action(self, arguments: Value) -> serde_json::Result<Action> {
        serde_json::from_value(serde_json::json!({ self.name(): arguments }))
    }
}

/// Why a call gave no result: for the model to hear, or the end of the run.
enum Setback {
    Failed(String),
    Fault(Fault),
}

/// Carries out the calls of one run, one at a time.
pub(crate) struct Workbench {
    pub sandbox: Arc<dyn Sandbox>,
    pub writes_tree: bool,
    pub attachments: Option<Mount>,
    /// The agent's own program, which for Codex also applies patches.
    pub agent: Program,
    /// Holds the output of the call in hand.
    pub output: PathBuf,
    /// No call outlasts the stage.
    pub longest: Duration,
}

impl Workbench {
    pub async fn perform(&self, action: Action) -> Result<Reply, Fault> {
        match self.attempt(action).await {
            Ok(text) => Ok(Reply { text: head_and_tail(&text, REPLY_BYTES), failed: false }),
            Err(Setback::Failed(text)) => Ok(Reply::failure(head_and_tail(&text, REPLY_BYTES))),
            Err(Setback::Fault(fault)) => Err(fault),
        }
    }

    async fn attempt(&self, action: Action) -> Result<String, Setback> {
        match action {
            Action::Bash { command, timeout } => {
                let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                let timeout = timeout.filter(|timeout| !timeout.is_zero());
                // The command goes in on standard input, because an argument's size is limited.
                let shell = r#"command -v bash >/dev/null && exec bash -c "$0" bash; eval "$0""#;
                let argv = ["sh", "-c", shell, r#"eval "$(cat)""#];
                let run = Command::new(argv, timeout.unwrap_or(DEFAULT_TIMEOUT));
                let output = self.run(Command { stdin: command.into_bytes(), ..run }).await?;
                Ok(if output.is_empty() { "(no output)".into() } else { output })
            }
            Action::Read { path, offset, limit } => {
                let content = self.load(&path).await?;
                Ok(text::page(&String::from_utf8_lossy(&content), offset, limit, REPLY_BYTES))
            }
            Action::Write { path, content } => self.save(&path, content).await,
            Action::Edit { path, edits } => {
                let content = String::from_utf8(self.load(&path).await?)
                    .map_err(|_| Setback::Failed(format!("{path} is not UTF-8: use the shell")))?;
                self.save(&path, text::edited(content, &edits).map_err(Setback::Failed)?).await
            }
            Action::ApplyPatch { patch } if patch.len() > PATCH_BYTES => {
                Err(Setback::Failed("the patch is over 128 KB: send it in parts".into()))
            }
            Action::ApplyPatch { patch } => {
                let arguments = ["--codex-run-as-apply-patch".into(), patch];
                let argv = self.agent.argv.iter().cloned().chain(arguments);
                let mounts = self.agent.mounts().collect();
                self.run(Command { mounts, ..Command::new(argv, DEFAULT_TIMEOUT) }).await
            }
        }
    }

    /// A text file as the base commit has it, whatever the tree holds by now.
    pub async fn committed(&self, path: &str) -> Result<Option<String>, Fault> {
        let show = ["git", "cat-file", "blob", &format!("HEAD:{path}")];
        match self.run(Command::new(show, DEFAULT_TIMEOUT)).await {
            Ok(text) => Ok(Some(text)),
            Err(Setback::Failed(_)) => Ok(None),
            Err(Setback::Fault(fault)) => Err(fault),
        }
    }

    /// Through Base64, because a sandbox's output is text and an edit must keep every other byte.
    async fn load(&self, path: &str) -> Result<Vec<u8>, Setback> {
        let script = format!(
            r#"[ -f "$0" ] && [ -r "$0" ] || {{ echo "$0 is no readable file"; exit 1; }}
               head -c {} <"$0" | base64"#,
            FILE_BYTES + 1
        );
        let mut encoded =
            self.run(Command::new(["sh", "-c", &script, path], DEFAULT_TIMEOUT)).await?;
        encoded.retain(|letter| !letter.is_ascii_whitespace());
        match BASE64_STANDARD.decode(encoded) {
            Ok(content) if content.len() <= FILE_BYTES => Ok(content),
            Ok(_) => Err(Setback::Failed(format!("{path} is over 8 MB: use the shell"))),
            Err(_) => Err(Setback::Failed(format!("{path} could not be read: use the shell"))),
        }
    }

    async fn save(&self, path: &str, content: String) -> Result<String, Setback> {
        let script = r#"mkdir -p -- "$(dirname -- "$0")" && cat >"$0""#;
        let command = Command::new(["sh", "-c", script, path], DEFAULT_TIMEOUT);
        self.run(Command { stdin: content.into_bytes(), ..command }).await?;
        Ok(format!("Saved {path}"))
    }

    async fn run(&self, mut command: Command) -> Result<String, Setback> {
        if command.argv.iter().any(|word| word.contains('\0') || word.len() > PATCH_BYTES) {
            return Err(Setback::Failed("an argument is too long or holds a NUL".into()));
        }
        command.timeout = command.timeout.min(self.longest);
        command.writes_tree = self.writes_tree;
        command.mounts.extend(self.attachments.clone());
        command.log = Some(self.output.clone());
        let timeout = command.timeout;
        let lost = |error| Setback::Fault(unwritable(&self.output)(error));
        std::fs::write(&self.output, "").map_err(lost)?;
        let finished = self.sandbox.run(command).await.map_err(Setback::Fault)?;
        let output = tokio::fs::read(&self.output).await.map_err(lost)?;
        let output = String::from_utf8_lossy(&output);
        Err(Setback::Failed(match finished.exit {
            Exit::Code(0) => return Ok(output.into_owned()),
            Exit::TimedOut => format!("{output}\n[The command timed out after {timeout:?}]"),
            exit => format!("{output}\n[The command {exit}]"),
        }))
    }
}
