//! The bare repository behind the stand-in, and git's smart HTTP in front of it.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    thread,
};

use axum::{body::Body, http::request::Parts, response::Response};

const IDENTITY: [&str; 4] = ["-c", "user.name=maintainer", "-c", "user.email=m@example.invalid"];

#[derive(Clone)]
pub(super) struct Bare {
    root: PathBuf,
    path: PathBuf,
}

/// Git, deaf to the settings of whoever runs the tests.
fn git() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    git.env("GIT_CONFIG_NOSYSTEM", "1").args(IDENTITY);
    git
}

fn output(command: &mut Command, input: &[u8]) -> Output {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("git is on PATH");
    let mut stdin = child.stdin.take().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

impl Bare {
    pub fn init(root: &Path, slug: &str, branch: &str) -> Self {
        let bare = Self { root: root.into(), path: root.join(format!("{slug}.git")) };
        fs::create_dir_all(&bare.path).unwrap();
        bare.run(&["init", "--bare", "--template=", "--initial-branch", branch], "").unwrap();
        bare
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let ran = output(git().env("GIT_DIR", &self.path).args(arguments), input.as_bytes());
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if ran.status.success() { Ok(text(&ran.stdout)) } else { Err(text(&ran.stderr)) }
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        // Most branches are loose files, and reading one keeps a process out of benchmarks.
        let reference = format!("refs/heads/{branch}");
        let loose = fs::read_to_string(self.path.join(&reference)).map(|id| id.trim().to_owned());
        loose.or_else(|_| self.run(&["rev-parse", "--verify", &reference], "")).ok()
    }

    pub fn commit(&self, branch: &str, base: &str, files: &[(&str, &str)]) -> String {
        let mut stream = format!(
            "commit refs/heads/{branch}\ncommitter maintainer <m@example.invalid> now\ndata 6\nChange\n"
        );
        if let Some(parent) = self.tip(branch).or_else(|| self.tip(base)) {
            stream += &format!("from {parent}\n");
        }
        for (path, content) in files {
            let mode = if content.starts_with("#!") { "100755" } else { "100644" };
            stream += &format!("M {mode} inline {path}\ndata {}\n{content}\n", content.len());
        }
        self.run(&["fast-import", "--quiet", "--date-format=now"], &stream).unwrap();
        self.tip(branch).unwrap()
    }

    /// The merge commit, or `None` on a conflict.
    pub fn merge(&self, head: &str, base: &str) -> Option<String> {
        let tip = self.tip(base)?;
        let tree = self.run(&["merge-tree", "--write-tree", &tip, head], "").ok()?;
        let commit = self.run(&["commit-tree", &tree, "-p", &tip, "-p", head], "Merge").unwrap();
        self.run(&["update-ref", &format!("refs/heads/{base}"), &commit, &tip], "").ok()?;
        Some(commit)
    }

    /// Hands a request that has shown the token to `git http-backend`.
    pub fn serve(&self, request: &Parts, body: &[u8]) -> Response {
        let mut backend = git();
        backend.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "token"),
            ("REQUEST_METHOD", request.method.as_str()),
            ("PATH_INFO", request.uri.path()),
            ("QUERY_STRING", request.uri.query().unwrap_or_default()),
            ("CONTENT_LENGTH", &body.len().to_string()),
        ]);
        for (header, variable) in [
            ("content-type", "CONTENT_TYPE"),
            ("content-encoding", "HTTP_CONTENT_ENCODING"),
            ("git-protocol", "GIT_PROTOCOL"),
        ] {
            backend.envs(request.headers.get(header).map(|v| (variable, v.to_str().unwrap())));
        }
        let mut head = output(&mut backend, body).stdout;
        let end = head.windows(4).position(|bytes| bytes == b"\r\n\r\n").expect("a CGI answer");
        let body = head.split_off(end + 4);
        let mut response = Response::builder();
        for (name, value) in
            String::from_utf8_lossy(&head).lines().filter_map(|l| l.split_once(": "))
        {
            response = match name {
                "Status" => response.status(&value[..3]),
                _ => response.header(name, value),
            };
        }
        response.body(Body::from(body)).unwrap()
    }
}
