//! Confines a command further inside another runtime's sandbox, as init does in a native one.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use provefab_core::Fault;

use super::{
    confine::{self, Filter},
    mounts, require_init,
};
use crate::isolation::{native::linux::plan::TEMPORARY, step::Step};

/// The variable that makes `init` do this. Its value lists the writable paths.
pub const MARK: &str = "PROVEFAB_SANDBOX_WRITABLE";

/// A command line on which `this` program confines `argv`, which may write `writable`, the devices
/// and the temporary folders.
pub fn confined(this: &Path, writable: &[PathBuf], argv: &[String]) -> Result<Vec<String>, Fault> {
    require_init()?;
    let list = serde_json::to_string(writable).step("write a command's plan")?;
    // `env` would take a program with `=` in its path for a variable.
    let script = format!("export {MARK}=\"$0\"; exec \"$@\"");
    let own = ["/bin/sh".into(), "-c".into(), script, list, this.to_string_lossy().into()];
    Ok([&own, argv].concat())
}

/// Becomes the command in this process's arguments, or says why not.
pub fn enter(writable: &str) {
    let confine = || {
        let named: Vec<PathBuf> = serde_json::from_str(writable).step("read a command's plan")?;
        let usual = TEMPORARY.iter().chain(&["/dev"]).map(PathBuf::from);
        let places = named.into_iter().chain(usual).flat_map(|path| mounts::open(&path));
        confine::apply(places.collect(), &Filter::compile()?)?;
        let mut argv = std::env::args_os().skip(1);
        let program = argv.next().unwrap_or_default();
        Err::<(), _>(Command::new(program).args(argv).env_remove(MARK).exec()).step("start a shell")
    };
    if let Err(fault) = confine() {
        let _ = writeln!(io::stderr(), "{fault}");
    }
}
