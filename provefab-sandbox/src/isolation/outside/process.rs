//! Starts an engine for one command, and makes sure that it ends and that its status is true.

use std::{
    fs::{self, File, Permissions},
    io::Read,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use provefab_core::{Fault, ports::sandbox::Exit};
use tempfile::TempDir;

use super::{Launch, Variables};
use crate::isolation::step::Step;

/// The variable that carries a command's own variables, as shell, past the engine. They must not
/// steer the engine, which is not confined, and a secret must not be in a command line.
pub const START: &str = "PROVEFAB_START";

/// What a shell exits with when its child was killed.
const KILLED: i32 = 128 + 9;

/// One command's folder on the host.
pub struct Control {
    folder: TempDir,
    /// Opened before the command could put something else in its place.
    report: File,
}

impl Control {
    pub fn new() -> Result<Self, Fault> {
        let make = || {
            // It holds sockets, whose paths must be short.
            let folder = tempfile::Builder::new()
                .prefix("provefab-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(Path::new("/tmp").canonicalize()?)?;
            fs::create_dir(folder.path().join("shared"))?;
            std::io::Result::Ok(Self {
                report: File::create_new(folder.path().join("shared/report"))?,
                folder,
            })
        };
        make().step("make a folder in /tmp")
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The part that the command can write.
    pub fn shared(&self) -> PathBuf {
        self.path().join("shared")
    }

    /// How the command ended, given how the engine did. SRT exits with 0 when it is interrupted,
    /// and with 1 when it fails, so its status counts only if the report agrees.
    pub fn ending(&self, engine: ExitStatus) -> Ending {
        let mut report = String::new();
        let _ = (&self.report).take(32).read_to_string(&mut report);
        match (report.trim(), engine.code()) {
            ("", _) => Ending::NeverStarted,
            ("memory", _) => Ending::Ran(Exit::OutOfMemory),
            ("processes", _) => Ending::Ran(Exit::TooManyProcesses),
            (said, Some(code)) if said.parse() == Ok(code) => Ending::Ran(Exit::Code(code)),
            (_, Some(KILLED)) => Ending::Ran(Exit::Signal(9)),
            _ => Ending::BrokeOff,
        }
    }
}

pub enum Ending {
    Ran(Exit),
    NeverStarted,
    BrokeOff,
}

/// `env` as shell that exports it.
pub fn exports(env: &Variables) -> Result<String, Fault> {
    let export = |(name, value): (&String, &String)| {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        let value = shlex::try_quote(value).ok().filter(|_| plain).ok_or_else(|| {
            Fault::Permanent(format!(
                "this sandbox runtime cannot pass on the variable {name:?}: use only letters, \
                 digits and `_` in its name, and no zero byte in its value"
            ))
        })?;
        Ok(format!("export {name}={value}\n"))
    };
    env.iter().map(export).collect()
}

/// The process that leads an engine's group. Dropping it ends the group, and waits for that.
pub struct Keeper(Child);

impl Keeper {
    /// Starts `program` as `launch` says, with `start` for its command.
    pub fn start(
        program: &Path,
        launch: &Launch,
        control: &Control,
        start: &str,
        [stdin, stdout, stderr]: [Stdio; 3],
    ) -> Result<(Self, tokio::process::Child), Fault> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", include_str!("keeper.sh"), "provefab-keeper"]).arg(control.path());
        keeper.args(&launch.clean_up).env_clear().envs(&launch.env).current_dir("/");
        keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let keeper = Self(keeper.process_group(0).spawn().step("start its keeper")?);

        let mut engine = tokio::process::Command::new(program);
        engine.args(&launch.arguments).env_clear().envs(&launch.env).env(START, start);
        // SRT leaves placeholder files in the folder that it starts in.
        engine.current_dir(control.path()).process_group(keeper.0.id().cast_signed());
        let engine = engine.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
        Ok((keeper, engine.step(format_args!("start {program:?}"))?))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}
