//! Finds a program on the host, and the paths that a sandbox must show for it to start.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use provefab_core::ports::sandbox::Mount;

use crate::Host;

/// The folders of programs that every sandbox shows.
pub(crate) const SYSTEM_FOLDERS: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

/// A program, ready to be started in a sandbox.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// Its interpreter, if it is a script, and then itself. No word depends on `PATH`.
    pub argv: Vec<String>,
    /// What it needs to read.
    pub paths: Vec<PathBuf>,
}

impl Program {
    /// The executable that `name` means: an absolute path, or a name on the host's `PATH`.
    pub fn find(host: &Host, name: &str) -> Option<Self> {
        let mut program = Self { argv: Vec::new(), paths: Vec::new() };
        let file = locate(host, name)?;
        if let Some((interpreter, options)) = interpreter(host, &file) {
            program.push(&interpreter)?;
            program.argv.extend(options);
        }
        program.push(&file)?;
        Some(program)
    }

    pub fn mounts(&self) -> impl Iterator<Item = Mount> {
        self.paths.iter().cloned().map(Mount::Read)
    }

    fn push(&mut self, file: &Path) -> Option<()> {
        let real = file.canonicalize().ok()?;
        self.paths.extend(installation(&real));
        // Python finds its virtual environment, and a multi-call program its role, by the name
        // that started it. Elsewhere the link itself need not be in sight.
        let environment = prefix(file).filter(|prefix| prefix.join("pyvenv.cfg").is_file());
        let by_name = environment.is_some() || is_system(file) && is_system(&real);
        self.paths.extend(environment.map(Path::to_owned));
        self.argv.push(if by_name { file } else { &real }.to_str()?.to_owned());
        Some(())
    }
}

fn locate(host: &Host, name: &str) -> Option<PathBuf> {
    let executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let file = match Path::new(name).is_absolute() {
        true => Some(PathBuf::from(name)).filter(executable),
        false => host.path().map(|dir| dir.join(name)).find(executable),
    }?;
    Some(managed(host, &file).or_else(|| launched(&file)).filter(executable).unwrap_or(file))
}

/// What a version manager's shim would start. A shim needs the manager's settings, which a sandbox
/// does not show, so the manager is asked here.
fn managed(host: &Host, shim: &Path) -> Option<PathBuf> {
    let real = shim.canonicalize().ok()?;
    let manager = match real.file_name()?.to_str()? {
        "volta-shim" => real.with_file_name("volta"),
        "mise" if !shim.ends_with("mise") => real,
        _ if shim.parent()?.ends_with("shims") => {
            let folder = shim.parent()?.parent()?.file_name()?.to_str()?;
            let name = folder.trim_start_matches('.');
            host.path().map(|dir| dir.join(name)).find(|manager| manager.is_file())?
        }
        _ => return None,
    };
    let mut which = Command::new(manager);
    which.arg("which").arg(shim.file_name()?).current_dir("/").env_clear().envs(host.vars());
    Some(String::from_utf8(which.output().ok()?.stdout).ok()?.trim().into())
}

/// The package's own program behind the shell script that pnpm installs in place of a link.
fn launched(script: &Path) -> Option<PathBuf> {
    let mut text = String::new();
    File::open(script).ok()?.take(8192).read_to_string(&mut text).ok()?;
    let (launch, _) = text.rsplit_once(r#"" "$@""#)?;
    let (_, target) = launch.rsplit_once(r#""$basedir/"#)?;
    Some(script.parent()?.join(target))
}

/// The interpreter that a script's first line names, with its options.
fn interpreter(host: &Host, script: &Path) -> Option<(PathBuf, Vec<String>)> {
    let mut line = String::new();
    BufReader::new(File::open(script).ok()?.take(512)).read_line(&mut line).ok()?;
    let mut words = line.strip_prefix("#!")?.split_whitespace();
    let file = match words.next()? {
        env if env.ends_with("/env") => {
            let name = words.find(|word| *word != "-S")?;
            // nvm and conda keep a script beside the interpreter that it was installed for.
            let beside = script.with_file_name(name);
            beside.to_str().and_then(|path| locate(host, path)).or_else(|| locate(host, name))?
        }
        path => locate(host, path)?,
    };
    Some((file, words.map(str::to_owned).collect()))
}

fn is_system(file: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|dir| file.starts_with(dir))
}

/// The folder above the `bin` that holds `file`.
fn prefix(file: &Path) -> Option<&Path> {
    file.parent().filter(|dir| dir.ends_with("bin"))?.parent()
}

/// `file` with the code that it loads: its npm packages, or an interpreter's own libraries.
fn installation(file: &Path) -> Vec<PathBuf> {
    if is_system(file) {
        return Vec::new();
    }
    if let Some(packages) = file.ancestors().filter(|dir| dir.ends_with("node_modules")).last() {
        return vec![packages.to_owned()];
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let interprets = ["node", "python", "ruby", "perl"].iter().any(|stem| name.starts_with(stem));
    let libraries = prefix(file).map(|prefix| prefix.join("lib"));
    libraries.filter(|lib| interprets && lib.is_dir()).into_iter().chain([file.into()]).collect()
}
