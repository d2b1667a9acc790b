//! Running the binary and other programs, and watching what they leave behind.

use std::{
    fs,
    io::{Read, Seek},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Output},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

/// A program that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } =
            command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it failed with `code`, and with an error that holds `words`.
    #[track_caller]
    pub fn refuses(self, code: i32, words: &str) -> Self {
        let error = self.stderr.split_once("provefab: ").map_or("", |(_, error)| error);
        assert!(error.contains(words), "no error with {words:?} in:\n{}", self.stderr);
        self.exits(code)
    }

    /// Standard output, which must be nothing but lines of JSON.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("no JSON: {line}"));
        self.stdout.lines().map(parse).collect()
    }

    /// Standard output, which must be one JSON object.
    #[track_caller]
    pub fn json(&self) -> Value {
        let [object] = self.json_lines().try_into().unwrap();
        object
    }
}

/// A program in the background, which a failed test does not leave running.
pub struct Running {
    child: Child,
    outputs: [tempfile::NamedTempFile; 2],
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let outputs = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        command.stdout(outputs[0].reopen().unwrap()).stderr(outputs[1].reopen().unwrap());
        Self { child: command.process_group(0).spawn().unwrap(), outputs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        self.output(0)
    }

    pub fn stderr(&self) -> String {
        self.output(1)
    }

    fn output(&self, which: usize) -> String {
        let (mut file, mut text) = (self.outputs[which].as_file(), String::new());
        file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
        text
    }

    /// Waits for `condition` while the program runs.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let mut met = false;
        within_patience(|| {
            let ended = self.child.try_wait().unwrap().is_some();
            met = condition(self);
            met || ended
        });
        assert!(met, "never saw {what}:\n{}\n{}", self.stdout(), self.stderr());
    }

    /// Sends `signal` and waits for the program to end. Ctrl-C goes to its whole process group, as
    /// from a terminal; any other signal to the program alone.
    #[track_caller]
    pub fn stop(self, signal: Signal) -> Ran {
        let send = if signal == Signal::INT { kill_process_group } else { kill_process };
        send(Pid::from_child(&self.child), signal).unwrap();
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let ended = within_patience(|| self.child.try_wait().unwrap().is_some());
        assert!(ended, "it never ended:\n{}", self.stderr());
        Ran {
            code: self.child.wait().unwrap().code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Whether `condition` came to hold before a loaded machine would have got there.
fn within_patience(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > Duration::from_secs(90) {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

/// The command lines, of all processes, that hold `mark`.
pub fn processes_with(mark: &Path) -> Vec<String> {
    let lines = fs::read_dir("/proc").unwrap().filter_map(|process| {
        let line = fs::read(process.ok()?.path().join("cmdline")).ok()?;
        Some(String::from_utf8_lossy(&line).replace('\0', " "))
    });
    lines.filter(|line| line.contains(mark.to_str().unwrap())).collect()
}

#[track_caller]
pub fn assert_no_process_with(mark: &Path) {
    let gone = within_patience(|| processes_with(mark).is_empty());
    assert!(gone, "stray processes: {:#?}", processes_with(mark));
}
