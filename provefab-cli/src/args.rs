//! The command line, as `--help` describes it.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use provefab_core::{ids::TaskId, settings::Period};

/// Turns an issue into a pull request whose checks pass, reviewed by another model family.
#[derive(Debug, Parser)]
#[command(name = "provefab", version, after_help = "New here? Run `provefab demo`.")]
pub struct Cli {
    /// What to do.
    #[command(subcommand)]
    pub command: Command,
}

/// One command.
#[derive(Debug, Subcommand)]
pub enum Command {
    /// Fix one issue in the repository you stand in, on a new branch
    Fix(Fix),
    /// Take a sample issue through the whole pipeline; needs no login
    Demo(Demo),
    /// Work on the labelled issues of every repository in the settings
    Run(Run),
    /// Start or resume work on one issue
    Add {
        /// The issue's address
        #[arg(value_name = "ISSUE-URL")]
        issue: String,
    },
    /// Stop a task
    Cancel {
        /// The task's number, as `status` shows it
        id: TaskId,
    },
    /// List tasks with their state, live ones first
    Status(Status),
    /// Show everything recorded about one task
    Log(Log),
    /// Measure what the tests of a change really show
    Verify(Verify),
    /// List a change's functions, the tests that reach them, and what its syntax shows; runs nothing
    Analyze(Change),
    /// Use the sandbox by itself
    #[command(subcommand)]
    Sandbox(Sandbox),
    /// Sign in, in Provefab's own profile
    Login(Login),
    /// Print a shell's completion script
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
}

/// The arguments of `fix`.
#[derive(Debug, Args)]
pub struct Fix {
    /// What is wrong, with the title on the first line; or the address of a GitHub issue
    #[arg(value_name = "TEXT|ISSUE-URL", required_unless_present = "file")]
    pub issue: Option<String>,
    /// Read the text from this file, or from standard input for `-`
    #[arg(long, conflicts_with = "issue")]
    pub file: Option<PathBuf>,
    /// A shell command that the change must pass, in place of the usual gates; may be repeated
    #[arg(long = "gate", value_name = "CMD", value_parser = not_blank)]
    pub gates: Vec<String>,
    /// Also push the branch and open the pull request
    #[arg(long)]
    pub pr: bool,
    /// Push even a change to CI workflows, which will run with the repository's secrets
    #[arg(long, requires = "pr")]
    pub push_workflows: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `demo`.
#[derive(Debug, Args)]
pub struct Demo {
    /// Use this signed-in agent in place of the replayed answers
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `run`.
#[derive(Debug, Args)]
pub struct Run {
    /// Poll, drive everything that can move, and exit
    #[arg(long)]
    pub once: bool,
    /// Show how each labelled issue would be rated and routed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// How many tasks run a stage at once
    #[arg(long, value_name = "N", default_value = "1")]
    pub workers: NonZeroUsize,
    /// Print each task as a line of JSON whenever its state changes
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `status`.
#[derive(Debug, Args)]
pub struct Status {
    /// List every ended task, not just the latest
    #[arg(long)]
    pub all: bool,
    /// Keep running, and show each change
    #[arg(long)]
    pub watch: bool,
    /// Print each task as a line of JSON
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `log`.
#[derive(Debug, Args)]
pub struct Log {
    /// The task's number, as `status` shows it
    pub id: TaskId,
    /// Keep printing new entries until the task comes to rest
    #[arg(long)]
    pub follow: bool,
    /// Print each entry as a line of JSON
    #[arg(long)]
    pub json: bool,
}

/// Which change `verify` and `analyze` look at.
#[derive(Debug, Args)]
pub struct Change {
    /// The change is all that differs from this revision, committed or not
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    pub base: String,
    /// Any folder of the checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

/// The arguments of `verify`.
#[derive(Debug, Args)]
pub struct Verify {
    /// Which change.
    #[command(flatten)]
    pub change: Change,
    /// `fix` asks for a test that fails before the change and passes after it
    #[arg(long, value_name = "fix|any", default_value = "any")]
    pub expect: provefab_core::evidence::Expect,
    /// The shell command that runs the tests; may be repeated
    #[arg(long, value_name = "CMD", value_parser = not_blank)]
    pub test_command: Vec<String>,
    /// Try at most this many mutants, or none for 0
    #[arg(long, value_name = "N")]
    pub max_mutants: Option<usize>,
    /// How many test runs go on at once; by default one for each processor
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Read the evidence settings from this file
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Also write the report to a .md, .html or .json file; may be repeated
    #[arg(long, value_name = "FILE")]
    pub report: Vec<PathBuf>,
    /// Also write the mutants in the mutation-testing-report-schema format
    #[arg(long, value_name = "FILE")]
    pub mutation_report: Option<PathBuf>,
}

/// The commands under `sandbox`.
#[derive(Debug, Subcommand)]
pub enum Sandbox {
    /// Run a command as a gate would run, with the current folder as the writable tree
    Run(SandboxRun),
}

/// The arguments of `sandbox run`.
#[derive(Debug, Args)]
pub struct SandboxRun {
    /// A path that the command may not change; may be repeated
    #[arg(long, value_name = "PATH")]
    pub protect: Vec<PathBuf>,
    /// A path that the command may not see; may be repeated
    #[arg(long, value_name = "PATH")]
    pub deny_read: Vec<PathBuf>,
    /// End the command after this long, like 30s or 1h30m, and exit with 124
    #[arg(long, value_name = "DUR")]
    pub timeout: Option<Period>,
    /// The program and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    pub command: Vec<String>,
}

/// The arguments of `login`.
#[derive(Debug, Args)]
pub struct Login {
    /// What to sign in to
    pub service: Service,
    /// Give an agent an API key, typed or on standard input, in place of a subscription
    #[arg(long)]
    pub api_key: bool,
    /// The GitHub host that the token is for, when the settings name several
    #[arg(long, value_name = "HOST")]
    pub site: Option<String>,
    /// The provider that Pi signs in to
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// Copy the logins of your own Pi, from ~/.pi/agent
    #[arg(long, conflicts_with_all = ["api_key", "provider"])]
    pub import: bool,
}

/// What `login` signs in to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Service {
    /// The Codex CLI
    Codex,
    /// Claude Code
    Claude,
    /// Pi, for one provider
    Pi,
    /// Jev, which rates issues, with a key that is typed or on standard input
    Jev,
    /// GitHub, with a token that is typed or on standard input
    Github,
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("a blank command checks nothing") } else { Ok(text.into()) }
}
