//! Runs one agent once, inside the boundary.
//!
//! The agent's sandbox has its login, its model's hosts and the bridge, and an empty folder in
//! place of the tree. Each tool call gets a sandbox that has the tree and none of the rest. So no
//! process can see both the repository's files and a secret.

use std::{path::Path, sync::Arc};

use provefab_core::{
    Fault,
    ports::{
        sandbox::{Command, Exit, Finished, Mount, Sandbox},
        worker::{StageEnd, StageRequest, Usage, WorkerEvent},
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
    guard::Guard,
    login,
    program::{Program, SYSTEM_FOLDERS},
    renewal::Renewal,
    stage_files::{StageFiles, unwritable},
    tools::Workbench,
};

/// The replies that an agent gets beyond its tool calls, to give and correct its answer.
const SPARE_REPLIES: u32 = 5;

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
        let scratch = Scratch::new(self, &files)?;
        let offered = recipe.facts().tools.iter().copied();
        let offered = offered.filter(|tool| request.stage.writes() || !tool.writes()).collect();
        let unserved = |error| Fault::Transient(format!("cannot serve {agent}'s tools: {error}"));
        let (bridge, calls, server) = Bridge::open(offered).await.map_err(unserved)?;

        let (lines, stream) = mpsc::channel(64);
        let mut command = Command {
            stdin: files.prompt.into_bytes(),
            log: Some(files.transcript),
            lines: Some(lines),
            ..self.confined(request, &profile, &scratch.home)
        };
        command.hosts.push(bridge.address.to_string());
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
        };
        recipe.prepare(&launch, &mut command)?;
        let workbench = Workbench {
            sandbox: sandbox.clone(),
            writes_tree: request.stage.writes(),
            attachments: files.attachments,
            agent: self.program.clone(),
            output: scratch.folder.path().join("output"),
            longest: request.timeout,
        };

        let mut renewal = Renewal::await_turn(recipe, agent.login_file(host, model.auth)).await?;
        let mut scratch = scratch;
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

    /// The agent's program with what every agent gets, and with nothing that a repository's `env`
    /// could use to load code into it.
    fn confined(&self, request: &StageRequest, profile: &Path, home: &Path) -> Command {
        let cleared = ["NODE_OPTIONS", "NODE_PATH", "BUN_OPTIONS", "BASH_ENV", "LD_PRELOAD"];
        // Commands can write to their copies of toolchain folders, so none is on the agent's PATH.
        let set = [
            ("PATH", SYSTEM_FOLDERS.join(":")),
            ("HOME", home.to_string_lossy().into()),
            ("TZ", "UTC".into()),
        ];
        let env = cleared.map(|name| (name, String::new())).into_iter().chain(set);
        let own = [
            Mount::Hide(self.sandbox.root()),
            Mount::Write(profile.into()),
            Mount::Write(home.into()),
        ];
        Command {
            env: env.map(|(name, value)| (name.into(), value)).collect(),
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
            _ => {
                let (agent, exit) = (self.agent, finished.exit);
                let reason =
                    format!("{agent} {exit} before its final event\n{}", finished.excerpt.raw());
                Ok(StageEnd::Aborted(reason.trim_end().into()))
            }
        }
    }
}

/// What lasts for one run: the agent's home, and what its stream has said. However the run ends,
/// even by being cancelled, its tokens are reported.
struct Scratch {
    agent: Agent,
    events: mpsc::UnboundedSender<WorkerEvent>,
    folder: tempfile::TempDir,
    home: std::path::PathBuf,
    reading: Reading,
    reported: Usage,
}

impl Scratch {
    fn new(launcher: &Launcher<'_>, files: &StageFiles) -> Result<Self, Fault> {
        let folder = tempfile::tempdir_in(&files.folder).map_err(unwritable(&files.folder))?;
        let home = folder.path().join("home");
        std::fs::create_dir(&home).map_err(unwritable(&home))?;
        let (agent, events) = (launcher.agent, launcher.events.clone());
        Ok(Self {
            agent,
            events,
            folder,
            home,
            reading: Reading::default(),
            reported: Usage::default(),
        })
    }

    /// Reads the stream to its end, or gives the reason to stop the agent.
    async fn follow(
        &mut self,
        mut stream: mpsc::Receiver<String>,
        request: &StageRequest,
    ) -> Result<(), StageEnd> {
        while let Some(line) = stream.recv().await {
            let Ok(event) = serde_json::from_str(&line) else { continue };
            self.agent.recipe().read(&event, &mut self.reading);
            self.report(self.reading.usage);
            if let Some(reason) = self.reading.broken.take() {
                return Err(StageEnd::Aborted(reason.into()));
            }
            // A call to a tool that does not exist never gets as far as the guard.
            if self.reading.replies > request.max_turns.saturating_add(SPARE_REPLIES) {
                return Err(StageEnd::OutOfTurns);
            }
        }
        Ok(())
    }

    fn report(&mut self, total: Usage) {
        let more = Usage {
            input: total.input.saturating_sub(self.reported.input),
            cache_read: total.cache_read.saturating_sub(self.reported.cache_read),
            cache_write: total.cache_write.saturating_sub(self.reported.cache_write),
            output: total.output.saturating_sub(self.reported.output),
        };
        if more != Usage::default() {
            self.reported += more;
            self.events.send(WorkerEvent::Used(more)).ok();
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.reported == Usage::default()
            && let Some(total) = self.agent.recipe().salvage_usage(&self.home)
        {
            self.report(total);
        }
    }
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
