//! The runtimes that other programs carry out: SRT, and Podman or Docker.
//!
//! They share all but the [`Engine`], which words one [`Job`] as that program's command line.
//!
//! ```text
//! caller ─┬─ keeper.sh         ends its process group when the caller lets go or dies
//!         └─ the engine        in that group
//!             └─ enter.sh      sets the variables, starts relay.pl, reports the status
//!                 └─ command
//! ```

mod container;
mod copy;
mod ground;
mod home;
mod process;
mod srt;
mod view;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use provefab_core::Fault;

pub use container::Container;
pub use srt::Srt;

use super::{Policy, account::Account};
use ground::Reach;

/// A program that confines commands.
trait Engine: Send + Sync + 'static {
    /// Whether commands run in a container, with its system and not the host's.
    fn is_container(&self) -> bool;

    /// The program, which must not lie where commands can write.
    fn program(&self) -> &Path;

    /// What commands get of the account's variables.
    fn environment(&self, account: &Account, policy: &Policy) -> Variables;

    fn launch(&self, job: &Job<'_>) -> Result<Launch, Fault>;
}

type Variables = BTreeMap<String, String>;

/// One command, as an engine needs to know it.
struct Job<'a> {
    account: &'a Account,
    policy: &'a Policy,
    reach: &'a Reach,
    /// A new folder for the engine's own files, which is removed afterwards.
    control: &'a Path,
    /// The host's loopback ports that the command reaches directly, its proxy first.
    host_ports: &'a [u16],
    /// What to run inside.
    argv: Vec<String>,
}

/// How to start an engine.
struct Launch {
    arguments: Vec<String>,
    env: Variables,
    /// A command line that ends what the engine leaves running outside its process group.
    clean_up: Vec<String>,
}

/// The program `name` in the absolute folders of the account's `PATH`.
fn on_path(account: &Account, name: &str) -> Option<PathBuf> {
    let folders = std::env::split_paths(account.search_path()).filter(|it| it.is_absolute());
    folders.map(|folder| folder.join(name)).find(|program| program.is_file())
}

/// What `program` prints when it is asked something, or else why it did not answer.
async fn ask(program: &Path, arguments: &[&str], env: &Variables) -> Result<String, String> {
    let mut question = tokio::process::Command::new(program);
    question.args(arguments).env_clear().envs(env).current_dir("/").kill_on_drop(true);
    let output = question.stdin(std::process::Stdio::null()).output().await;
    let output = output.map_err(|error| error.to_string())?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
