//! Runs a command in isolation, or refuses.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{Fault, text::Untrusted};

/// One view of a tree under one repository's policy.
///
/// Each command gets a sandbox of its own. Commands that run at the same time see the same tree,
/// and share no processes, network, mounts or variables.
#[cfg_attr(feature = "testing", mockall::automock)]
#[async_trait]
pub trait Sandbox: Send + Sync {
    /// Where commands see the tree. It is their working directory.
    fn root(&self) -> PathBuf;

    /// Runs `command` until its whole process tree has ended. A sandbox that cannot be built is a
    /// fault, never an exit code. A program that cannot be started exits with 127 or 126.
    async fn run(&self, command: Command) -> Result<Finished, Fault>;
}

/// A program to run, with what it needs beyond the policy.
#[derive(Clone, Debug)]
pub struct Command {
    /// The program, as a path or a name on the sandbox's `PATH`, and its arguments.
    pub argv: Vec<String>,
    /// Variables on top of the allow-listed ones.
    pub env: BTreeMap<String, String>,
    /// Variables whose values are redacted in all output.
    pub secret_env: BTreeMap<String, SecretString>,
    /// All of its standard input.
    pub stdin: Vec<u8>,
    /// When it is ended. Time that the machine spends asleep does not count.
    pub timeout: Duration,
    /// Whether it may write the tree.
    pub writes_tree: bool,
    /// The hosts that it may reach, each as `host` (ports 80 and 443), `*.domain` or `host:port`.
    /// A loopback `host:port` is forwarded from the same port of the sandbox's own loopback. The
    /// others go through the proxy that the usual variables name.
    pub hosts: Vec<String>,
    /// Further paths to show or hide, each at its own place.
    pub mounts: Vec<Mount>,
    /// A file for its output, of which head and tail are kept past the limit.
    pub log: Option<PathBuf>,
    /// Receives each line of standard output as it is written. The excerpt then holds standard
    /// error alone, and a line past the limit is a permanent fault.
    pub lines: Option<mpsc::Sender<String>>,
}

impl Command {
    /// A command that may write the tree, and gets nothing else.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>, timeout: Duration) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            env: BTreeMap::new(),
            secret_env: BTreeMap::new(),
            stdin: Vec::new(),
            timeout,
            writes_tree: true,
            hosts: Vec::new(),
            mounts: Vec::new(),
            log: None,
            lines: None,
        }
    }

    /// As [`new`](Self::new), for a line of shell.
    pub fn shell(script: &str, timeout: Duration) -> Self {
        Self::new(["sh", "-c", script], timeout)
    }
}

/// A path that one command sees differently from the policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    /// This absolute host path, read-only.
    Read(PathBuf),
    /// This absolute host path, writable.
    Write(PathBuf),
    /// This path, absolute or relative to the tree, looks empty if it exists. It may be the tree
    /// itself, as for an agent, which reaches the tree only through other commands.
    Hide(PathBuf),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// By itself, with this code.
    Code(i32),
    /// By this signal.
    Signal(i32),
    /// At its time-out.
    TimedOut,
    /// At the sandbox's limit on memory.
    OutOfMemory,
    /// At the sandbox's limit on processes and threads.
    TooManyProcesses,
}

impl Exit {
    /// Whether it exited with 0.
    pub fn passed(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::OutOfMemory => f.write_str("was ended at the sandbox's `max_memory`"),
            Self::TooManyProcesses => f.write_str("was ended at the sandbox's `max_processes`"),
        }
    }
}

/// A command that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    /// How it ended.
    pub exit: Exit,
    /// How long it ran.
    pub duration: Duration,
    /// Head and tail of its output, within [`EXCERPT_BYTES`](crate::input_limits::EXCERPT_BYTES).
    pub excerpt: Untrusted,
}
