//! Runs one test command with the adapters in place, and reads what its runners reported.

use std::{
    collections::BTreeSet,
    fs::{self, File, Permissions},
    io::Read,
    os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use provefab_core::{
    Fault,
    input_limits::OUTPUT_BYTES,
    ports::sandbox::{Command, Exit, Mount, Sandbox},
};

use super::{Place, RUNNERS, Results, Runner, TestId, named, tap::Tap};
use crate::{
    disk::{self, At},
    evidence::language::REACH_VARIABLE,
};

macro_rules! files {
    ($($folder:literal $name:literal),* $(,)?) => {
        &[$((concat!($folder, $name), include_str!(concat!("adapters/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "" "run.sh",
    "" "variables.sh",
    "" "intercept.sh",
    "" "cargo.sh",
    "" "go.sh",
    "" "hook.cjs",
    "" "report.cjs",
    "" "jest-files.cjs",
    "" "mocha.cjs",
    "" "node-test.cjs",
    "" "tape.cjs",
    "python/" "sitecustomize.py",
    "python/" "provefab_report.py",
    "python/" "provefab_pytest.py",
    "python/" "provefab_unittest.py",
    "python/" "provefab_detected.py",
];

/// The programs that `intercept.sh` stands in for: runners, and then linters.
const INTERCEPTED: &str = "cargo go node python python3 pytest ruff golangci-lint staticcheck";

/// The folder that holds the adapters.
pub(crate) struct Adapters {
    folder: PathBuf,
    /// Folders of the tree in which Python looks before its installed packages.
    packages: Vec<PathBuf>,
    /// The `junit` setting.
    junit: Vec<String>,
}

/// One run of one command.
pub(crate) struct Launch<'a> {
    pub(crate) script: &'a str,
    /// Its place among the test commands.
    pub(crate) command: usize,
    /// The tests to run, or none for all.
    pub(crate) only: &'a [&'a TestId],
    /// Whether it may stop at the first failure.
    pub(crate) bail: bool,
    /// Whether checks of types and style are passed over, since the code is not as anyone wrote it.
    pub(crate) lenient: bool,
    pub(crate) timeout: Duration,
    /// A new folder for its reports.
    pub(crate) folder: PathBuf,
    pub(crate) log: PathBuf,
}

/// A command that has ended.
pub(crate) struct Ended {
    pub(crate) results: Results,
    pub(crate) exit: Exit,
    /// The probes that fired.
    pub(crate) reached: BTreeSet<u32>,
}

impl Adapters {
    pub(crate) fn install(
        folder: PathBuf,
        packages: Vec<PathBuf>,
        junit: Vec<String>,
    ) -> Result<Self, Fault> {
        for below in ["bin", "python"] {
            fs::create_dir_all(folder.join(below)).at(&folder)?;
        }
        for (name, text) in FILES {
            fs::write(folder.join(name), text).at(&folder)?;
        }
        fs::set_permissions(folder.join("intercept.sh"), Permissions::from_mode(0o755))
            .at(&folder)?;
        for program in INTERCEPTED.split(' ') {
            symlink("../intercept.sh", folder.join("bin").join(program)).at(&folder)?;
        }
        Ok(Self { folder, packages, junit })
    }

    /// Runs `launch` in `view`, whose files `read` gives.
    pub(crate) async fn run(
        &self,
        view: &dyn Sandbox,
        launch: Launch<'_>,
        read: &(dyn Fn(&str) -> Option<String> + Sync),
    ) -> Result<Ended, Fault> {
        let (root, folder) = (view.root(), &launch.folder);
        fs::create_dir_all(folder).at(folder)?;
        fs::write(folder.join("started"), "").at(folder)?;
        for runner in RUNNERS {
            let tests = launch.only.iter().copied().filter(|test| test.runner == runner.name());
            let tests: Vec<_> = tests.collect();
            if !tests.is_empty() {
                let file = folder.join(format!("{}.select", runner.name()));
                fs::write(file, runner.select(&tests, &root)).at(folder)?;
            }
        }
        let finished = view.run(self.command(&launch, &root)).await?;

        let place = Place { root: &root, command: launch.command, read };
        let mut results = self.reports(&launch, &place)?;
        if finished.exit == Exit::TimedOut {
            results.time_out(launch.script, launch.timeout);
        } else if !finished.exit.passed() && !results.has_failure() {
            results.unexplained = Some(format!("`{}` {}", launch.script, finished.exit));
        }
        if results.output.is_empty() {
            results.output = finished.excerpt.raw().into();
        }
        let reached = text_of(&folder.join("reach")).lines().flat_map(str::parse).collect();
        disk::remove(folder)?;
        Ok(Ended { results, exit: finished.exit, reached })
    }

    fn command(&self, launch: &Launch, root: &Path) -> Command {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let ours = |name: &str| text(self.folder.join(name));
        // A command that sets the variable would otherwise drop the adapters.
        let script =
            launch.script.replace("PYTHONPATH=", "PYTHONPATH=\"$PROVEFAB_ADAPTERS/python\":");
        let outside = self.junit.iter().filter(|path| path.starts_with('/')).cloned();
        let argv = ["sh".into(), ours("run.sh"), script].into_iter().chain(outside);
        let node = format!(
            "--require={:?} --test-reporter={:?} --test-reporter-destination=stdout",
            ours("hook.cjs"),
            ours("node-test.cjs")
        );
        let packages = self.packages.iter().map(|folder| format!(":{}", text(root.join(folder))));
        let mut env = vec![
            ("PROVEFAB_RUN", text(launch.folder.clone())),
            ("PROVEFAB_NODE_OPTIONS", node),
            ("PROVEFAB_PACKAGES", packages.collect()),
            (REACH_VARIABLE, text(launch.folder.join("reach"))),
            ("npm_config_offline", "true".into()),
        ];
        env.extend(launch.bail.then(|| ("PROVEFAB_BAIL", "true".into())));
        if launch.lenient {
            env.extend(
                ["PROVEFAB_LENIENT", "TS_NODE_TRANSPILE_ONLY"].map(|it| (it, "true".into())),
            );
        }
        Command {
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            mounts: vec![Mount::Read(self.folder.clone()), Mount::Write(launch.folder.clone())],
            log: Some(launch.log.clone()),
            ..Command::new(argv, launch.timeout)
        }
    }

    fn reports(&self, launch: &Launch, place: &Place) -> Result<Results, Fault> {
        let mut files: Vec<_> =
            disk::entries(&launch.folder)?.iter().map(fs::DirEntry::path).collect();
        files.sort();
        let (mut results, mut any) = (Results::default(), false);
        for file in files.iter().filter(|file| file.extension().is_some_and(|it| it == "report")) {
            let name = file.with_extension("");
            let Some(runner) = name.extension().and_then(|name| named(name.to_str()?)) else {
                continue;
            };
            let report = text_of(file);
            if runner.name() != "junit"
                || self.is_listed(&place.relative(report.lines().next().unwrap_or("")))
            {
                any |= runner.name() != "junit";
                runner.read(&report, place, &mut results);
            }
        }
        if !any && results.tests.is_empty() {
            Tap.read(&text_of(&launch.log), place, &mut results);
        }
        if !any
            && results.tests.is_empty()
            && results.broken.is_empty()
            && results.problems.is_empty()
        {
            results.problems.push(format!(
                "`{}` gave no result for any single test. Name a command that runs a known runner \
                 in test_command, or its JUnit XML in junit",
                launch.script
            ));
        }
        Ok(results)
    }

    /// Without the `junit` setting, any XML file that the command wrote counts.
    fn is_listed(&self, path: &str) -> bool {
        self.junit.is_empty()
            || provefab_core::evidence::path_set(&self.junit).is_ok_and(|set| set.is_match(path))
    }
}

/// The text of a file that a command may have written. A link or a pipe counts as empty.
fn text_of(path: &Path) -> String {
    let file =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    let mut bytes = Vec::new();
    let _ = file.and_then(|file| file.take(OUTPUT_BYTES as u64).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into()
}
