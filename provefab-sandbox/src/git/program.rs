//! The one place that starts the `git` program.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
    process::{Output, Stdio},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use provefab_core::{Fault, text};
use secrecy::ExposeSecret;
use tokio::{io::AsyncWriteExt, process::Command};
use url::Url;

use super::Remote;

const TIME_LIMIT: Duration = Duration::from_secs(3600);

const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("credential.interactive", "false"),
    ("gc.autoDetach", "false"),
    ("maintenance.autoDetach", "false"),
    ("protocol.ext.allow", "never"),
    ("protocol.version", "2"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
];

/// Of git's own variables, those that say how to connect or who the user is. The others would
/// point it at another repository, or print the token.
const KEPT: &[&str] = &[
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_CEILING_DIRECTORIES",
    "GIT_CONFIG_",
    "GIT_EXEC_PATH",
    "GIT_PROXY_",
    "GIT_SSH",
    "GIT_SSL_",
];

/// The `git` program, run on the host with hooks, file monitors and prompts off.
#[derive(Clone)]
pub struct Git {
    env: Arc<[(OsString, OsString)]>,
}

impl Git {
    /// Runs git with the user's environment, from which it learns its settings, proxies and keys.
    pub fn new(env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let env = env.into_iter().map(|(name, value)| (name.into(), value.into()));
        let kept = |(name, _): &(OsString, OsString)| {
            let name = name.to_string_lossy();
            !name.starts_with("GIT_") || KEPT.iter().any(|start| name.starts_with(start))
        };
        Self { env: env.filter(kept).collect() }
    }

    /// The user's `PATH`.
    pub(crate) fn search_path(&self) -> Option<&str> {
        self.env.iter().find(|(name, _)| name == "PATH")?.1.to_str()
    }

    /// A call in the user's clone, which git finds from `folder`.
    pub(super) fn in_clone(&self, folder: &Path) -> Call {
        let mut call = self.call(format!("{folder:?}"));
        call.command.arg("-C").arg(folder);
        call
    }

    /// A call in a bare repository, which git does not search for.
    pub(super) fn in_store(&self, store: &Path) -> Call {
        let mut call = self.call(format!("{store:?}"));
        call.command.arg("--git-dir").arg(store).current_dir(store);
        call
    }

    fn call(&self, subject: String) -> Call {
        let mut command = Command::new("git");
        command.env_clear().envs(self.env.iter().cloned()).envs([
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("SSH_ASKPASS", "false"),
            ("SSH_ASKPASS_REQUIRE", "force"),
            ("LC_ALL", "C"),
        ]);
        let inherited = self.env.iter().find(|(name, _)| name == "GIT_CONFIG_COUNT");
        let settings = inherited.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
        let call = Call { command, subject, settings, input: None };
        SETTINGS.iter().fold(call, |call, (key, value)| call.setting(key, value))
    }
}

/// One run of git.
pub(super) struct Call {
    command: Command,
    subject: String,
    settings: usize,
    input: Option<String>,
}

impl Call {
    pub(super) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(super) fn input(self, input: String) -> Self {
        Self { input: Some(input), ..self }
    }

    /// Copies the objects that `revisions` name between two git folders. Writing the pack in place
    /// spares the processes, and the second pass over it, that a fetch needs.
    pub(super) fn copy_objects(mut self, from: &Path, to: &Path, revisions: &[String]) -> Self {
        // git drafts the pack in its object folder, which must be on the target's file system.
        self.command.env("GIT_OBJECT_DIRECTORY", to.join("objects"));
        self.borrowing(from)
            .args(["pack-objects", "-q", "--revs", "--delta-base-offset", "--non-empty"])
            .args(["--window=0", "--compression=1", "--missing=allow-promisor"])
            .args([to.join("objects/pack/pack")])
            .input(revisions.join("\n") + "\n")
    }

    /// Lets git read the objects of the git folder `from` as well.
    pub(super) fn borrowing(mut self, from: &Path) -> Self {
        let source = from.join("objects").to_string_lossy().into_owned();
        let quoted = format!("\"{}\"", source.replace('\\', "\\\\").replace('"', "\\\""));
        self.command.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted);
        self
    }

    /// Settings travel in the environment, which other accounts cannot read.
    pub(super) fn setting(mut self, key: &str, value: &str) -> Self {
        self.command.env(format!("GIT_CONFIG_KEY_{}", self.settings), key);
        self.command.env(format!("GIT_CONFIG_VALUE_{}", self.settings), value);
        self.settings += 1;
        self.command.env("GIT_CONFIG_COUNT", self.settings.to_string());
        self
    }

    /// Adds the remote's address as the next argument, and its token.
    pub(super) fn remote(self, remote: &Remote) -> Self {
        let (call, url) = self.signed_in(remote);
        call.args(["--", &url])
    }

    /// Adds the remote's token, and returns its address without a password.
    pub(super) fn signed_in(mut self, remote: &Remote) -> (Self, String) {
        let web = Url::parse(&remote.url).ok().filter(|url| url.scheme().starts_with("http"));
        let Some(mut url) = web else {
            self.subject.clone_from(&remote.url);
            return (self, remote.url.clone());
        };
        let decoded = |part| percent_encoding::percent_decode_str(part).decode_utf8_lossy();
        let login = match (&remote.token, url.password()) {
            (Some(token), _) => Some(format!("x-access-token:{}", token.expose_secret())),
            (None, Some(word)) => Some(format!("{}:{}", decoded(url.username()), decoded(word))),
            (None, None) => None,
        };
        if let Some(login) = login {
            let _ = (url.set_username(""), url.set_password(None));
            let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode(login));
            self = self.setting("credential.helper", "");
            // LFS adds `.git` to an address that lacks it.
            let plain = url.as_str().trim_end_matches('/').trim_end_matches(".git");
            for url in [plain, &format!("{plain}.git")] {
                // After a redirect git would send the header to the new host, so it follows none.
                self = self
                    .setting(&format!("http.{url}.followRedirects"), "false")
                    .setting(&format!("http.{url}.extraHeader"), "")
                    .setting(&format!("http.{url}.extraHeader"), &header);
            }
        }
        let address = url.to_string();
        let _ = url.set_username("");
        (Self { subject: url.into(), ..self }, address)
    }

    /// What git printed, or the fault in its attempt to do `what`.
    pub(super) async fn text(self, what: &str) -> Result<String, Fault> {
        self.run().await?.text(what)
    }

    /// As [`text`](Self::text), for a local call so quick that it needs no watchdog.
    pub(super) async fn quick(self, what: &str) -> Result<String, Fault> {
        self.finish().await?.text(what)
    }

    /// What a quick local query printed, or `None` if it found nothing.
    pub(super) async fn lookup(self) -> Result<Option<String>, Fault> {
        let ran = self.finish().await?;
        Ok(ran.succeeded().then(|| ran.stdout()))
    }

    pub(super) async fn run(mut self) -> Result<Ran, Fault> {
        // git and its helpers join the group of a shell that waits on a pipe from this process.
        // However the pipe closes, by `kill -9` or by a dropped future, the shell ends the group.
        let mut watchdog = Command::new("/bin/sh")
            .args(["-c", "read -r line; kill -s TERM 0"])
            .env_clear()
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(unstarted)?;
        let _lifeline = watchdog.stdin.take();
        self.command.process_group(watchdog.id().unwrap_or(0).cast_signed());
        let ran = self.finish().await?;
        let _ = watchdog.kill().await;
        Ok(ran)
    }

    pub(super) async fn finish(mut self) -> Result<Ran, Fault> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = self.command.spawn().map_err(unstarted)?;
        let stdin = git.stdin.take();
        let feed = async {
            if let (Some(mut stdin), Some(input)) = (stdin, self.input) {
                // If git stops reading, its exit says why.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
        };
        let finished = async { tokio::join!(feed, git.wait_with_output()).1 };
        let subject = self.subject;
        let output = tokio::time::timeout(TIME_LIMIT, finished)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| {
                Fault::Unknown(format!("git did not finish with {subject}: {error}"))
            })?;
        Ok(Ran { output, subject })
    }
}

fn unstarted(error: std::io::Error) -> Fault {
    let message = format!("cannot start git: {error}");
    match error.kind() {
        std::io::ErrorKind::NotFound => Fault::Permanent(message + ". Install git 2.31 or later"),
        _ => Fault::Transient(message),
    }
}

/// A run of git that has ended.
pub(super) struct Ran {
    output: Output,
    subject: String,
}

impl Ran {
    pub(super) fn succeeded(&self) -> bool {
        self.output.status.success()
    }

    pub(super) fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.output.stdout).trim_end_matches('\n').to_owned()
    }

    fn text(&self, what: &str) -> Result<String, Fault> {
        if self.succeeded() { Ok(self.stdout()) } else { Err(self.fault(what)) }
    }

    /// The failure, classed by what git said.
    pub(super) fn fault(&self, what: &str) -> Fault {
        let said = format!("{}\n{}", String::from_utf8_lossy(&self.output.stderr), self.stdout());
        let shown = text::head_and_tail(text::for_terminal(&said).trim(), 1500);
        classify(&said, format!("cannot {what} {}: {shown}", self.subject))
    }
}

fn classify(said: &str, message: String) -> Fault {
    let said = said.to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    if says(&["error: 429", "http 429", "rate limit"]) {
        Fault::RateLimited { until: None, message }
    } else if says(&[
        "authentication failed",
        "could not read username",
        "could not read password",
        "unable to get password",
        "error: 401",
        "permission denied (",
    ]) {
        Fault::SignIn(format!("{message}\nSign in to the forge again with `provefab login`."))
    } else if says(&["'lfs' is not a git command"]) {
        Fault::Permanent(format!("{message}\nThis repository uses Git LFS. Install git-lfs."))
    } else if says(&["returned error: 30"]) {
        let fix = "A token follows no redirect. Put the repository's new address in the settings.";
        Fault::Permanent(format!("{message}\n{fix}"))
    } else if says(&[
        "returned error: 5",
        "returned error: 408",
        "could not resolve",
        "failed to connect",
        "couldn't connect",
        "connection ",
        "timed out",
        "too slow",
        "empty reply",
        "unreachable",
        "hung up",
        "early eof",
        "rpc failed",
        "unexpected disconnect",
        "recv error",
        "handshake",
        "internal server error",
        "no space left",
        ".lock'",
    ]) || said.trim().is_empty()
    {
        Fault::Transient(message)
    } else {
        Fault::Permanent(message)
    }
}
