//! Set-up and gates for a Python project.

use toml::{Table, Value};

use super::{Files, Language, Stack, shell_line};

/// Names of the extras, groups and files that hold what tests need.
const TEST_NAMES: &[&str] = &["test", "tests", "testing"];
/// Names that hold the same among much else, used when there is none of the former.
const DEV_NAMES: &[&str] = &["dev", "develop", "development"];

struct Project<'a> {
    files: Files<'a>,
    pyproject: Value,
}

pub(super) fn detect(files: Files, stack: &mut Stack) {
    let pyproject = files("pyproject.toml").and_then(|text| text.parse::<Table>().ok());
    let project = Project { files, pyproject: pyproject.unwrap_or_default().into() };
    let names = |folder: &str| project.text(folder).lines().map(String::from).collect::<Vec<_>>();
    let has_tests = |folder: &str| names(folder).iter().any(|name| is_test(name));
    let tested = has_tests("")
        || names("").iter().any(|name| has_tests(&format!("{name}/")))
        || names("src/").iter().any(|name| has_tests(&format!("src/{name}/")));
    let declared = project.has(&["setup.py", "setup.cfg", "requirements.txt"]);
    if !(project.has(&["pyproject.toml", "manage.py"]) || declared && tested) {
        return;
    }
    // In another language's repository, Python's files may only serve a tool.
    let is_project = project.is_package() || project.get(&["project"]).is_some();
    let python_tests = ["", "tests/", "test/"].into_iter().flat_map(names);
    let python_tests = python_tests.filter(|name| name.ends_with(".py")).any(|name| is_test(&name));
    let beside_another = !stack.installs.is_empty() || project.has(&["go.mod"]);
    if beside_another && !(is_project || python_tests || project.has(&["manage.py"])) {
        return;
    }
    let django = project.has(&["manage.py"]) && !project.mentions("pytest");
    let ruff =
        project.has(&["ruff.toml", ".ruff.toml"]) || project.get(&["tool", "ruff"]).is_some();
    let mut tools = vec![if django { "django" } else { "pytest" }];
    tools.extend(ruff.then_some("ruff"));

    // The gate compiles extension modules itself, and so needs the tools that pip keeps to itself.
    let compiled = project.text("setup.py").contains("ext_modules");
    let builders = strings(project.get(&["build-system", "requires"])).chain(["setuptools".into()]);
    let builders: Vec<_> = builders.filter(|_| compiled).collect();

    let mut install = |command| stack.install(Language::Python, command);
    match project.locked_install() {
        Some(locked) => {
            let pip = if locked.starts_with("uv ") { "uv pip" } else { "python -m pip" };
            install(locked);
            if compiled {
                install(format!("{pip} install {}", shell_line(&builders)));
            }
            for tool in tools {
                install(format!("python -m {tool} --version || {pip} install {tool}"));
            }
        }
        None => {
            let mut words = project.requirements();
            words.extend(tools.into_iter().map(String::from));
            words.extend(builders);
            install("python3 -m venv .venv".into());
            install(format!("python -m pip install {}", shell_line(&words)));
        }
    }
    if ruff {
        stack.lint("ruff check .");
    }
    stack.test(match (django, project.is_package()) {
        (true, _) => "python manage.py test",
        (false, true) if compiled => "python setup.py build_ext --inplace --force && pytest",
        (false, true) => "pytest",
        // Nothing installs its modules, and this form finds them in the root.
        (false, false) => "python -m pytest",
    });
}

fn is_test(name: &str) -> bool {
    ["tests", "test", "testing", "conftest.py", "pytest.ini"].contains(&name)
        || name.ends_with("_test.py")
        || name.starts_with("test") && name.ends_with(".py")
}

impl Project<'_> {
    fn has(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| (self.files)(path).is_some())
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.pyproject, |value, key| value.get(key))
    }

    fn text(&self, path: &str) -> String {
        (self.files)(path).unwrap_or_default()
    }

    fn mentions(&self, tool: &str) -> bool {
        let mut paths = self.requirement_files();
        paths.extend(["pyproject.toml", "setup.cfg", "tox.ini", "Pipfile"].map(String::from));
        self.has(&[&format!("{tool}.ini")]) || paths.iter().any(|it| self.text(it).contains(tool))
    }

    fn is_package(&self) -> bool {
        let described = self.get(&["project"]).is_some();
        self.has(&["setup.py"])
            || self.get(&["build-system"]).is_some() && (described || self.has(&["setup.cfg"]))
            || self.get(&["tool", "poetry"]).is_some()
            || described && self.has(&["src"])
    }

    /// The entries for tests in the table at `keys`.
    fn names_in(&self, keys: &[&str]) -> Vec<String> {
        for_tests(|name| self.get(keys)?.get(name).map(|_| name.to_owned()))
    }

    fn extras(&self) -> Vec<String> {
        let legacy = self.text("setup.py") + &self.text("setup.cfg");
        let legacy = legacy.to_lowercase();
        let legacy = legacy.split_once("extras").map_or("", |(_, rest)| rest);
        let legacy = legacy.replace(['"', '\'', ' '], "");
        for_tests(|name| {
            let listed = self.get(&["project", "optional-dependencies", name]).is_some()
                || self.get(&["tool", "poetry", "extras", name]).is_some()
                || [":", "="].iter().any(|sign| legacy.contains(&format!("{name}{sign}")));
            listed.then(|| name.to_owned())
        })
    }

    fn locked_install(&self) -> Option<String> {
        let flags = |flag: &str, names: Vec<String>| -> String {
            names.iter().map(|name| format!(" {flag} {name}")).collect()
        };
        let groups = self.names_in(&["dependency-groups"]);
        if self.has(&["uv.lock"]) {
            let (extras, groups) = (flags("--extra", self.extras()), flags("--group", groups));
            Some(format!("uv sync --frozen{extras}{groups}"))
        } else if self.has(&["poetry.lock"])
            || self.get(&["tool", "poetry", "dependencies"]).is_some()
        {
            let groups = flags("--with", self.names_in(&["tool", "poetry", "group"]));
            Some(format!("poetry install{}{groups}", flags("--extras", self.extras())))
        } else if self.has(&["pdm.lock"]) {
            Some("pdm sync".into())
        } else {
            self.has(&["Pipfile.lock"]).then(|| "pipenv sync --dev".into())
        }
    }

    fn requirement_files(&self) -> Vec<String> {
        let present = |paths: &[String]| paths.iter().find(|path| self.has(&[path])).cloned();
        let main = ["requirements.txt", "requirements/base.txt"].map(String::from);
        let for_tests = for_tests(|name| {
            present(&[
                format!("requirements-{name}.txt"),
                format!("requirements_{name}.txt"),
                format!("{name}-requirements.txt"),
                format!("{name}_requirements.txt"),
                format!("requirements/{name}.txt"),
                format!("{name}/requirements.txt"),
            ])
        });
        present(&main).into_iter().chain(for_tests).collect()
    }

    /// The arguments of `pip install` for the project and its tests.
    fn requirements(&self) -> Vec<String> {
        let (mut words, extras) = (Vec::new(), self.extras());
        if self.is_package() {
            let extras =
                if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
            words.extend(["-e".into(), format!(".{extras}")]);
        } else {
            words.extend(strings(self.get(&["project", "dependencies"])));
            for name in &extras {
                words.extend(strings(self.get(&["project", "optional-dependencies", name])));
            }
        }
        let (files, groups) = (self.requirement_files(), self.names_in(&["dependency-groups"]));
        if extras.is_empty() && groups.is_empty() && !files.iter().any(|it| it.contains("test")) {
            words.extend(tox_dependencies(&self.text("tox.ini")));
            for hatch in ["default", "test", "hatch-test"] {
                words.extend(strings(self.get(&["tool", "hatch", "envs", hatch, "dependencies"])));
            }
        }
        words.extend(files.into_iter().flat_map(|file| ["-r".into(), file]));
        words.extend(self.groups(groups));
        words
    }

    /// The requirements in these dependency groups and those that they include. Only a recent pip
    /// reads groups by itself.
    fn groups(&self, mut names: Vec<String>) -> Vec<String> {
        let (mut requirements, mut next) = (Vec::new(), 0);
        while let Some(name) = names.get(next) {
            let group = self.get(&["dependency-groups", name]);
            requirements.extend(strings(group));
            for entry in group.and_then(Value::as_array).into_iter().flatten() {
                let included = entry.get("include-group").and_then(Value::as_str);
                names.extend(
                    included.filter(|it| !names.iter().any(|name| name == it)).map(String::from),
                );
            }
            next += 1;
        }
        requirements
    }
}

/// What `find` gives for the names of test dependencies, or else for those of development ones.
fn for_tests(find: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let all = |names: &[&str]| names.iter().filter_map(|name| find(name)).collect::<Vec<_>>();
    Some(all(TEST_NAMES)).filter(|found| !found.is_empty()).unwrap_or_else(|| all(DEV_NAMES))
}

fn strings(list: Option<&Value>) -> impl Iterator<Item = String> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).map(String::from)
}

/// The unconditional `deps` of tox's default environment.
fn tox_dependencies(ini: &str) -> Vec<String> {
    let section = ini.lines().skip_while(|line| line.trim() != "[testenv]").skip(1);
    let section = section.take_while(|line| !line.starts_with('['));
    let mut lines = section.skip_while(|line| !line.starts_with("deps"));
    let first = lines.next().and_then(|line| Some(line.split_once('=')?.1));
    let listed = first.into_iter().chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    listed
        .filter_map(|line| Some(line.split('#').next()?.trim()))
        .filter(|line| line.starts_with(char::is_alphabetic) && !line.contains([':', '{']))
        .map(String::from)
        .collect()
}
