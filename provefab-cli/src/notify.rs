//! Runs the `[notify]` command when a pull request opens or a person is needed.

use std::{
    io,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use provefab_core::{Progress, Summary, task::State};
use serde::Serialize;
use tokio::{io::AsyncWriteExt, process::Command, task::JoinSet};

use crate::{
    progress,
    settings::{HostCommand, Settings},
};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize)]
struct Event<'a> {
    event: &'static str,
    #[serde(flatten)]
    task: &'a Summary,
}

/// Sends notifications without holding the pipeline up. Clones share their state.
#[derive(Clone, Default)]
pub(crate) struct Notifier(Arc<Mutex<Sending>>);

#[derive(Default)]
struct Sending {
    command: Option<HostCommand>,
    running: JoinSet<()>,
}

impl Notifier {
    /// Uses the command in `settings` from now on.
    pub fn configure(&self, settings: &Settings) {
        self.sending().command = settings.notify.as_ref().map(|notify| notify.command.clone());
    }

    pub fn observe(&self, news: Progress<'_>) {
        let Progress::Alert(task) = news else { return };
        let mut sending = self.sending();
        let Some(command) = sending.command.clone() else { return };
        let event = if task.state == State::PrOpen { "pr_open" } else { "needs_person" };
        let line = format!("{}\n", serde_json::json!(Event { event, task }));
        while sending.running.try_join_next().is_some() {}
        sending.running.spawn(async move {
            let sent = tokio::time::timeout(PATIENCE, send(command, line)).await;
            if let Err(why) = sent.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
                progress::warn(format_args!("the [notify] command failed: {why}"));
            }
        });
    }

    /// Waits for the commands that still run.
    pub async fn finish(&self) {
        let running = std::mem::take(&mut self.sending().running);
        running.join_all().await;
    }

    fn sending(&self) -> MutexGuard<'_, Sending> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn send(command: HostCommand, line: String) -> io::Result<()> {
    let argv = match command {
        HostCommand::Shell(script) => vec!["sh".into(), "-c".into(), script],
        HostCommand::Argv(argv) => argv,
    };
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    // Standard output may be reserved for JSON.
    command.args(arguments).stdin(Stdio::piped()).stdout(io::stderr()).kill_on_drop(true);
    let mut child = command.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A command that only rings a bell need not read the event.
        let _ = stdin.write_all(line.as_bytes()).await;
    }
    let status = child.wait().await?;
    if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
}
