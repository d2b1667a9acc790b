//! The agent CLIs: for each, how to start it inside the boundary and how to read its stream.

mod claude;
mod codex;
mod pi;

use std::{
    fs,
    path::{Path, PathBuf},
};

use provefab_core::{
    Fault,
    answer::{Answer, Stage},
    ports::{
        sandbox::Command,
        worker::{StageRequest, Usage},
    },
    settings::Auth,
};
use serde_json::Value;
use url::Url;

pub(crate) use pi::providers::key_variable;

use crate::{
    Host, bridge::Bridge, failure::Failure, program::Program, stage_files::unwritable, tools::Tool,
};

/// A coding agent's command-line program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Agent {
    /// OpenAI's Codex.
    Codex,
    /// Anthropic's Claude Code.
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    /// The Pi coding agent.
    Pi,
}

impl Agent {
    /// Every agent.
    pub const ALL: [Self; 3] = [Self::ClaudeCode, Self::Codex, Self::Pi];

    /// The agent that a model's `worker` key names.
    pub fn of_worker(worker: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.worker() == worker)
    }

    /// Its name in a model's `worker` key.
    pub fn worker(self) -> &'static str {
        if self == Self::ClaudeCode { "claude-code" } else { self.program_name() }
    }

    /// Its name on `PATH`, and after `provefab login`.
    pub fn program_name(self) -> &'static str {
        self.recipe().facts().program
    }

    /// Whether it is on the host's `PATH`.
    pub fn is_installed(self, host: &Host) -> bool {
        self.program(host).is_ok()
    }

    /// The folder under Provefab's home that holds its login.
    pub fn profile(self, host: &Host, auth: Auth) -> PathBuf {
        let suffix = if auth == Auth::ApiKey && self != Self::Pi { "-api" } else { "" };
        host.home().join(format!("{}{suffix}", self.program_name()))
    }

    pub(crate) fn login_file(self, host: &Host, auth: Auth) -> PathBuf {
        self.profile(host, auth).join(self.recipe().facts().login_file)
    }

    pub(crate) fn program(self, host: &Host) -> Result<Program, Fault> {
        let Facts { program, package, .. } = self.recipe().facts();
        Program::find(host, program).ok_or_else(|| {
            Fault::Permanent(format!(
                "{self} is not installed: there is no `{program}` on PATH. Run `npm install -g {package}`"
            ))
        })
    }

    pub(crate) fn recipe(self) -> &'static dyn Recipe {
        match self {
            Self::Codex => &codex::Codex,
            Self::ClaudeCode => &claude::ClaudeCode,
            Self::Pi => &pi::Pi,
        }
    }
}

/// What never changes about an agent.
pub(crate) struct Facts {
    pub program: &'static str,
    pub package: &'static str,
    /// The variable that moves its profile.
    pub profile_variable: &'static str,
    /// The file in its profile that it keeps a login in.
    pub login_file: &'static str,
    /// The bridge's tools that it gets.
    pub tools: &'static [Tool],
    /// A model for each way in which it offers tools.
    pub probed_models: &'static [&'static str],
}

/// One launch of an agent.
pub(crate) struct Launch<'a> {
    pub host: &'a Host,
    pub request: &'a StageRequest,
    pub bridge: &'a Bridge,
    /// Where the tools see the tree.
    pub root: &'a Path,
    pub profile: &'a Path,
    /// The agent's home folder, which is deleted after the run.
    pub scratch: &'a Path,
    pub base_url: Option<&'a Url>,
    /// The model's name.
    pub model: &'a str,
    /// Whether there is a login or a key. A self-hosted model may need none.
    pub signed_in: bool,
    /// The base commit's settings for this agent, if it has any and they are trusted.
    pub project_settings: Option<String>,
}

impl Launch<'_> {
    /// Writes a file for this run alone, and gives its path.
    fn file(&self, name: &str, content: &str) -> Result<String, Fault> {
        let path = self.scratch.join(name);
        let folder = fs::create_dir_all(path.parent().unwrap_or(self.scratch));
        folder.and_then(|()| fs::write(&path, content)).map_err(unwritable(&path))?;
        Ok(path.display().to_string())
    }

    /// What the model must know of its surroundings, before `more` for one agent.
    fn instructions(&self, more: &str) -> String {
        let access = if self.request.stage.writes() { "writable" } else { "read-only" };
        let root = self.root.display().to_string();
        include_str!("instructions.md").replace("{root}", &root).replace("{access}", access) + more
    }
}

pub(crate) trait Recipe: Sync {
    fn facts(&self) -> &'static Facts;

    /// Adds the agent's own arguments, variables, hosts and files to `command`.
    fn prepare(&self, launch: &Launch<'_>, command: &mut Command) -> Result<(), Fault>;

    /// Takes in one event of its stream.
    fn read(&self, event: &Value, reading: &mut Reading);

    /// What it left on disk about the tokens of a run that was cut short.
    fn salvage_usage(&self, _scratch: &Path) -> Option<Usage> {
        None
    }

    /// Whether it is about to renew this login with no lock against its other runs.
    fn renews_unguarded(&self, _login: &Value) -> bool {
        false
    }
}

/// What an agent's stream has said so far.
#[derive(Default)]
pub(crate) struct Reading {
    /// Whether there has been any event.
    pub started: bool,
    /// The tokens of the whole run.
    pub usage: Usage,
    /// The model's replies.
    pub replies: u32,
    /// The id of the latest reply, where one reply makes several events.
    pub reply_id: String,
    /// The answer, if the run ends here.
    pub answer: String,
    /// Whether the answer came through a tool, so that later text does not replace it.
    pub submitted: bool,
    /// Why the latest request to the model failed.
    pub failure: Option<Failure>,
    /// Whether the final event has come.
    pub settled: bool,
    /// Why nothing that the agent goes on to say can be believed.
    pub broken: Option<String>,
}

const GUARD_LOST: &str = "a tool call did not reach the guard";

/// The answer's schema for an agent that validates it itself: only the main field is required.
fn lenient_schema(stage: Stage) -> Value {
    let mut schema = Answer::schema(stage);
    schema["required"] = [if stage == Stage::Review { "verdict" } else { "summary" }].into();
    if let Some(required) = schema.pointer_mut("/properties/findings/items/required") {
        *required = ["severity", "text"].into();
    }
    schema
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn add_arguments<const N: usize>(command: &mut Command, arguments: [&str; N]) {
    command.argv.extend(arguments.map(String::from));
}

fn add_variables<const N: usize>(command: &mut Command, variables: [(&str, &str); N]) {
    command.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
}
