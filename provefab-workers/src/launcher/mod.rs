//! Runs one agent once, inside the boundary.
//!
//! The agent's sandbox has its login, its model's hosts and the bridge, and an empty folder in
//! place of the tree. Each tool call gets a sandbox that has the tree and none of the rest. So no
//! process can see both the repository's files and a secret.

mod renewal;
mod scratch;

use std::{path::Path, sync::Arc};

use provefab_core::{
    Fault,
    ports::{
        sandbox::{Command, Exit, Finished, Mount, Sandbox},
        worker::{StageEnd, StageRequest, WorkerEvent},
    },
    settings::Model,
};
use tokio::sync::mpsc;
use url::Url;

use crate::{
    Agent, Host,
    agents::{Launch, Reading},
    bridge::Bridge,
    command::judged,
    failure::MESSAGE_BYTES,
    guard::Guard,
    login,
    program::{Program, SYSTEM_FOLDERS},
    stage_files::StageFiles,
    tools::Workbench,
};
use renewal::Renewal;
use scratch::Scratch;

/// Variables that a repository's `env` may set for its tests, and that would load code into the
/// agent or change where and how it signs in.
const NOT_INHERITED: [&str; 11] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "BASH_ENV",
    "BUN_OPTIONS",
    "CODEX_API_KEY",
    "LD_PRELOAD",
    "NODE_OPTIONS",
    "NODE_PATH",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
];

pub(crate) struct Launcher<'a> {
    pub agent: Agent,
    pub program: &'a Program,
    pub host: &'a Host,
    pub sandbox: Arc<dyn Sandbox>,
    pub events: mpsc::UnboundedSender<WorkerEvent>,
}

/// Why the launcher stopped waiting.
enum Halt {
    Exited(Finished),
    Stopped(StageEnd),
}

impl Launcher<'_> {
    pub async fn run(&self, request: &StageRequest) -> Result<StageEnd, Fault> {
        let Self { agent, host, sandbox, .. } = self;
        let (model, recipe, root) = (&request.model, agent.recipe(), sandbox.root());
        let (name, base_url) = endpoint(model)?;
        let files = StageFiles::save(request)?;
        let profile = login::create_profile(host, *agent, model.auth)?;
        let mut scratch = Scratch::new(self, &files)?;
        let offered = recipe.facts().tools.iter().copied();
        let offered = offered.filter(|tool| request.stage.writes() || !tool.writes()).collect();
        let unserved = |error| Fault::Transient(format!("cannot serve {agent}'s tools: {error}"));
        let (bridge, calls, server) = Bridge::open(offered).await.map_err(unserved)?;

        let workbench = Workbench {
            sandbox: sandbox.clone(),
            writes_tree: request.stage.writes(),
            attachments: files.attachments,
            agent: self.program.clone(),
            output: scratch.folder.path().join("output"),
            longest: request.timeout,
        };
        let project_settings = match *agent == Agent::Pi && request.trust_pi_project {
            true => workbench.committed(".pi/settings.json").await?,
            false => None,
        };

        let (lines, stream) = mpsc::channel(64);
        let mut command = Command {
            stdin: files.prompt.into_bytes(),
            log: Some(files.transcript),
            lines: Some(lines),
            ..self.confined(request, &profile, &scratch.home)
        };
        // SRT on macOS opens only the first loopback port directly.
        command.hosts.insert(0, bridge.address.to_string());
        command.hosts.extend(base_url.as_ref().map(authority));
        let launch = Launch {
            host,
            request,
            bridge: &bridge,
            root: &root,
            profile: &profile,
            scratch: &scratch.home,
            base_url: base_url.as_ref(),
            model: name,
            signed_in: login::is_signed_in(host, model),
            project_settings,
        };
        recipe.prepare(&launch, &mut command)?;
        drop_inherited(&mut command);

        let mut renewal = Renewal::await_turn(recipe, agent.login_file(host, model.auth)).await?;
        let process = async {
            let finished = async { sandbox.run(command).await.map_err(Err) };
            let read = async { scratch.follow(stream, request).await.map_err(Ok) };
            match tokio::try_join!(finished, read) {
                Ok((finished, ())) => Ok(Halt::Exited(finished)),
                Err(stop) => stop.map(Halt::Stopped),
            }
        };
        // Whichever ends first, dropping the rest ends the agent and the command that it runs.
        let halt = tokio::select! {
            halt = process => halt?,
            end = Guard::new(request, self.events.clone()).watch(calls, &workbench) => Halt::Stopped(end?),
            ended = server => return Err(unserved(ended.err().unwrap_or(std::io::ErrorKind::BrokenPipe.into()))),
            never = renewal.release_when_done() => never,
        };
        match self.judge(halt, &mut scratch.reading, request) {
            Err(Fault::SignIn(_)) if renewal.changed() => Err(Fault::Transient(format!(
                "{agent}'s login was renewed while model {} was using it",
                model.id
            ))),
            outcome => outcome,
        }
    }

    /// The agent's program with what every agent gets.
    fn confined(&self, request: &StageRequest, profile: &Path, home: &Path) -> Command {
        // A toolchain's folder may hold what a command left there, so none is on the agent's PATH.
        let env = [
            ("PATH", SYSTEM_FOLDERS.join(":")),
            ("HOME", home.to_string_lossy().into()),
            ("TZ", "UTC".into()),
        ];
        let own = [
            Mount::Hide(self.sandbox.root()),
            Mount::Write(profile.into()),
            Mount::Write(home.into()),
        ];
        Command {
            env: env.map(|(name, value)| (name.into(), value)).into(),
            writes_tree: false,
            hosts: request.model.allow_hosts.clone(),
            mounts: own.into_iter().chain(self.program.mounts()).collect(),
            ..Command::new(&self.program.argv, request.timeout)
        }
    }

    /// By the final event and the answer. The exit code says nothing that can be relied on.
    fn judge(
        &self,
        halt: Halt,
        reading: &mut Reading,
        request: &StageRequest,
    ) -> Result<StageEnd, Fault> {
        let finished = match halt {
            Halt::Stopped(end) => return Ok(end),
            Halt::Exited(finished) => finished,
        };
        match reading.failure.take() {
            Some(failure) if reading.settled => failure.outcome(self.agent, &request.model),
            None if reading.settled => Ok(judged(request, unfenced(&reading.answer))),
            _ if finished.exit == Exit::TimedOut => Ok(StageEnd::TimedOut),
            _ if !reading.started && matches!(finished.exit, Exit::Code(_)) => {
                Err(Fault::Permanent(format!(
                    "{} did not start for model {} ({}). Check its [[models]] entry, then run \
                     `provefab doctor`",
                    self.agent,
                    request.model.id,
                    finished.excerpt.excerpt(MESSAGE_BYTES).one_line(),
                )))
            }
            _ => {
                let (agent, exit) = (self.agent, finished.exit);
                let reason =
                    format!("{agent} {exit} before its final event\n{}", finished.excerpt.raw());
                Ok(StageEnd::Aborted(reason.trim_end().into()))
            }
        }
    }
}

fn drop_inherited(command: &mut Command) {
    let own =
        |name: &&str| command.env.contains_key(*name) || command.secret_env.contains_key(*name);
    let names: Vec<_> = NOT_INHERITED.into_iter().filter(|name| !own(name)).collect();
    let script = format!(r#"unset {}; exec "$@""#, names.join(" "));
    command.argv.splice(..0, ["sh".into(), "-c".into(), script, "sh".into()]);
}

/// The model's name and its `base_url`.
fn endpoint(model: &Model) -> Result<(&str, Option<Url>), Fault> {
    let wrong = |key: &str| {
        Fault::Permanent(format!(
            "model {} has no valid `{key}`. Correct its [[models]] entry",
            model.id
        ))
    };
    let name = model.model.as_deref().filter(|name| !name.is_empty() && !name.starts_with('-'));
    let parse =
        |url: &str| Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = model.base_url.as_deref().map(|url| parse(url).ok_or_else(|| wrong("base_url")));
    Ok((name.ok_or_else(|| wrong("model"))?, url.transpose()?))
}

fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443))
}

/// A model whose service enforces no schema often puts its answer in a code block.
fn unfenced(answer: &str) -> &str {
    let inside = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(answer, |inside| inside.trim_start_matches("json"))
}
