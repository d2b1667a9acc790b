//! One module for each command, and the dispatch to them.

mod analyze;
mod demo;
mod dry_run;
mod fix;
mod foreground;
mod log;
mod login;
mod run;
mod sandbox;
mod status;
mod tasks;
mod verify;

use clap::CommandFactory;

use crate::{
    args::{Cli, Command, Sandbox},
    failure::{Failure, Result, exit},
    home::Home,
    terminal,
};

/// Carries out `command`, and returns the code to exit with.
pub fn execute(command: Command) -> Result<u8> {
    let home = Home::from_environment;
    match command {
        Command::Fix(args) => block_on(fix::run(home()?, args)),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Run(args) => return block_on(run::run(home()?, args)),
        Command::Add { issue } => block_on(tasks::add(home()?, &issue)),
        Command::Cancel { id } => block_on(tasks::cancel(home()?, id)),
        Command::Status(args) => block_on(status::run(home()?, args)),
        Command::Log(args) => block_on(log::run(home()?, args)),
        Command::Verify(args) => return block_on(verify::run(home()?, args)),
        Command::Analyze(args) => block_on(analyze::run(home()?, args)),
        Command::Sandbox(Sandbox::Run(args)) => return sandbox::run(args),
        Command::Login(args) => login::run(home()?, args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "provefab", &mut script);
            terminal::print_bytes(&script)
        }
    }
    .map(|()| exit::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The heavy work is done by other processes, so more threads would only cost memory.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.map_err(|error| Failure::Failed(format!("cannot start: {error}")))?.block_on(work)
}
