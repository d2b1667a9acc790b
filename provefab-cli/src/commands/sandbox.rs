//! `provefab sandbox run`: one command, isolated as a gate would be.

use std::{
    env,
    path::{self, Path, PathBuf},
    time::Duration,
};

use provefab_core::ports::sandbox::{Command, Exit};
use provefab_sandbox::isolation::{self, Host, Policy, SandboxSettings};

use crate::{
    args::SandboxRun,
    failure::{Failure, Result, exit},
    home::Home,
    terminal,
};

const SIGKILL: u8 = 9;
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Returns the command's own exit code. It reads no settings and starts no thread pool.
pub(super) fn run(args: SandboxRun) -> Result<u8> {
    let refused = |why: &dyn std::fmt::Display| Failure::NoSandbox(why.to_string());
    let folder = env::current_dir()
        .map_err(|error| refused(&format_args!("cannot find the current folder: {error}")))?;
    let deny_read = args.deny_read.iter().map(path::absolute).collect::<Result<_, _>>();
    let settings = SandboxSettings {
        protected_paths: args.protect,
        deny_read: deny_read.map_err(|error| refused(&format_args!("--deny-read: {error}")))?,
        ..SandboxSettings::default()
    };
    let policy = Policy {
        settings,
        read_only: git_folder_of_worktree(&folder).into_iter().collect(),
        ..Policy::in_place(folder)
    };
    let mut host = Host::new(env::vars_os());
    host.hidden.extend(Home::from_environment().map(|home| home.path().to_owned()));
    let command = Command::new(args.command, args.timeout.map_or(NO_TIMEOUT, |period| period.0));

    let sandbox = isolation::runtime(host, &policy.settings);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime
        .map_err(|error| refused(&error))?
        .block_on(async { sandbox.open(policy).await?.run_attached(command).await });
    Ok(match ended.map_err(|fault| refused(&fault))? {
        Exit::Code(code) => code as u8,
        Exit::Signal(signal) => exit::SIGNALLED.wrapping_add(signal as u8),
        Exit::TimedOut => {
            terminal::complain("the command was ended at its time-out");
            exit::TIMED_OUT
        }
        limit @ (Exit::OutOfMemory | Exit::TooManyProcesses) => {
            terminal::complain(format_args!("the command {limit}"));
            exit::SIGNALLED + SIGKILL
        }
    })
}

/// The git directory, if `folder` is a linked worktree.
fn git_folder_of_worktree(folder: &Path) -> Option<PathBuf> {
    folder.join(".git").is_file().then_some(())?;
    let repository = git2::Repository::open(folder).ok().filter(git2::Repository::is_worktree)?;
    // An earlier command may have written that file, so the repository must name this folder too.
    let worktree = git2::Worktree::open_from_repository(&repository).ok()?;
    (worktree.path().canonicalize().ok()? == folder).then(|| repository.commondir().to_owned())
}
