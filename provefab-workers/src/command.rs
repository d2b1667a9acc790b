//! The `command` worker: any program that reads a prompt and prints an answer.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use provefab_core::{
    Fault,
    answer::Answer,
    ports::{
        sandbox::{Command, Exit, Mount, Sandbox},
        worker::{StageEnd, StageRequest, Usage, Worker, WorkerEvent},
    },
    settings::Model,
};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{Host, program::Program, stage_files::StageFiles};

/// Runs a model's `command` in the sandbox, with the prompt on its standard input, and reads the
/// last line of its standard output as the answer.
#[derive(Clone, Debug)]
pub struct CommandWorker {
    host: Host,
}

impl CommandWorker {
    /// A worker that finds programs, and the values of `pass_env`, on `host`.
    pub fn new(host: Host) -> Self {
        Self { host }
    }

    /// The model's command line, with every host file that it names.
    fn program(&self, model: &Model) -> Result<Program, Fault> {
        let (name, arguments) =
            model.command.split_first().ok_or_else(|| unstartable(model, "it is empty"))?;
        let in_tree = name.contains('/') && Path::new(name).is_relative();
        let mut program = match Program::find(&self.host, name) {
            Some(program) if !in_tree => program,
            None if Path::new(name).is_absolute() => {
                return Err(unstartable(model, &format!("{name} is no executable file")));
            }
            _ => Program { argv: vec![name.clone()], paths: Vec::new() },
        };
        for argument in arguments {
            let option = argument.find('=').filter(|_| argument.starts_with('-'));
            let (option, value) = argument.split_at(option.map_or(0, |sign| sign + 1));
            let path = self.showable(Path::new(value));
            let value = path.as_deref().and_then(Path::to_str).unwrap_or(value);
            program.argv.push(format!("{option}{value}"));
            program.paths.extend(path);
        }
        Ok(program)
    }

    /// Where an argument really is, unless showing it would uncover a home folder or the system's
    /// own view of devices and processes.
    fn showable(&self, argument: &Path) -> Option<PathBuf> {
        let special = |path: &Path| ["/dev", "/proc", "/sys"].iter().any(|d| path.starts_with(d));
        if argument.is_relative() || special(argument) {
            return None;
        }
        let path = argument.canonicalize().ok()?;
        let private = [self.host.home(), Path::new("/tmp")].into_iter();
        let uncovers = private
            .chain(self.host.var("HOME").map(Path::new))
            .any(|dir| dir.canonicalize().is_ok_and(|dir| dir.starts_with(&path)));
        (path.is_file() || path.is_dir() && !uncovers).then_some(path)
    }
}

#[async_trait]
impl Worker for CommandWorker {
    async fn run(
        &self,
        request: StageRequest,
        sandbox: Arc<dyn Sandbox>,
        events: mpsc::UnboundedSender<WorkerEvent>,
    ) -> Result<StageEnd, Fault> {
        let model = &request.model;
        let program = self.program(model)?;
        let files = StageFiles::save(&request)?;
        let (lines, mut output) = mpsc::channel(64);
        let root = sandbox.root();
        let outside = program.paths.into_iter().filter(|path| !path.starts_with(&root));
        let passed = |name: &String| Some((name.clone(), self.host.var(name)?.into()));
        let command = Command {
            env: [("PROVEFAB_STAGE".into(), request.stage.to_string())].into(),
            secret_env: model.pass_env.iter().filter_map(passed).collect(),
            stdin: files.prompt.into_bytes(),
            writes_tree: request.stage.writes(),
            hosts: model.allow_hosts.clone(),
            mounts: outside.map(Mount::Read).chain(files.attachments).collect(),
            log: Some(files.transcript),
            lines: Some(lines),
            ..Command::new(program.argv, request.timeout)
        };
        let last_line = async {
            let mut last = String::new();
            while let Some(line) = output.recv().await {
                if !line.trim().is_empty() {
                    last = line;
                }
            }
            last
        };
        let (finished, last_line) = tokio::join!(sandbox.run(command), last_line);
        let answer = last_line.trim_start_matches('\u{feff}');
        if let Some(usage) = usage(answer) {
            events.send(WorkerEvent::Used(usage)).ok();
        }
        let finished = finished?;
        Ok(match finished.exit {
            Exit::Code(0) => judged(&request, answer),
            Exit::TimedOut => StageEnd::TimedOut,
            Exit::Code(126 | 127) => return Err(unstartable(model, &finished.excerpt.one_line())),
            exit => StageEnd::Aborted(
                format!("the command {exit}\n{}", finished.excerpt.raw()).trim_end().into(),
            ),
        })
    }
}

/// The end of a run whose last word was `answer`.
pub(crate) fn judged(request: &StageRequest, answer: &str) -> StageEnd {
    match Answer::parse(request.stage, answer) {
        Ok(answer) => StageEnd::Answered(answer),
        Err(_) if answer.trim().is_empty() => StageEnd::Malformed("there was no answer".into()),
        Err(malformed) => StageEnd::Malformed(malformed.0.into()),
    }
}

fn usage(answer: &str) -> Option<Usage> {
    let answer: Value = serde_json::from_str(answer).ok()?;
    let usage = answer.get("usage").filter(|usage| usage.is_object())?;
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Some(Usage { input: count("input_tokens"), output: count("output_tokens"), ..Usage::default() })
}

fn unstartable(model: &Model, reason: &str) -> Fault {
    Fault::Permanent(format!(
        "the command of model {} cannot start: {reason}. Correct `command` in its [[models]] entry",
        model.id
    ))
}
