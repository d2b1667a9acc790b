//! Nothing outlives its command, its view or its caller.

use std::{
    env, fs,
    io::Write,
    path::Path,
    process::{self, Stdio},
    thread,
    time::Duration,
};

use provefab_core::ports::sandbox::{Command, Exit, Mount};
use provefab_sandbox::isolation::{Layers, Policy};

use super::{
    Kit,
    kit::{PATIENCE, list, passes, read, shell, until},
};

/// Set when a test runs its own binary again, to play a caller that it can kill or confine.
const ROLE: &str = "PROVEFAB_TEST_CALLER_OF";

/// The arguments that run the current test alone.
fn this_test() -> [String; 4] {
    let program = env::current_exe().unwrap().to_str().unwrap().to_owned();
    [program, "--exact".into(), thread::current().name().unwrap().into(), "--nocapture".into()]
}

fn caller(folder: &Path) -> process::Command {
    let [program, arguments @ ..] = this_test();
    let mut caller = process::Command::new(program);
    caller.args(arguments).env(ROLE, folder).stdin(Stdio::piped()).stdout(Stdio::null());
    caller
}

/// A script that leaves a daemon which can be told by `mark`, and goes on once that is up.
fn daemon(mark: &Path, then: &str) -> String {
    format!(
        "rm -f up; setsid sh -c 'touch up; sleep 600; true' {mark:?} & \
         until test -e up; do sleep 0.01; done; {then}"
    )
}

fn running(mark: &Path) -> bool {
    let daemon = format!("true\0{}\0", mark.display());
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|it| {
        fs::read_to_string(it.path().join("cmdline")).is_ok_and(|argv| argv.ends_with(&daemon))
    })
}

pub async fn no_daemon_survives_its_command(kit: Kit) {
    let view = kit.open().await;
    passes(&*view, shell(&daemon(&kit.top, "true"))).await;
    assert!(!running(&kit.top));

    let waiting = daemon(&kit.top, "wait");
    let finished = view.run(Command::shell(&waiting, Duration::from_millis(200))).await.unwrap();
    assert!(finished.exit == Exit::TimedOut && !running(&kit.top));

    tokio::select! {
        finished = view.run(shell(&waiting)) => panic!("{finished:?}"),
        () = until(|| running(&kit.top)) => {}
    }
    assert!(!running(&kit.top));
}

pub async fn closing_a_view_ends_its_commands(kit: Kit) {
    let view = kit.open().await;
    let close = async {
        until(|| running(&kit.top)).await;
        view.close().await.unwrap();
        assert!(!running(&kit.top));
    };
    let (finished, ()) = tokio::join!(view.run(shell(&daemon(&kit.top, "wait"))), close);
    assert!(finished.is_err() && view.run(shell("true")).await.is_err());
}

pub async fn a_view_outlives_the_thread_that_opened_it(kit: Kit) {
    let open = || tokio::runtime::Runtime::new().unwrap().block_on(kit.open());
    let view = thread::scope(|scope| scope.spawn(open).join().unwrap());
    passes(&*view, shell("true")).await;
}

pub async fn the_callers_death_leaves_nothing(mut kit: Kit) {
    if let Some(top) = env::var_os(ROLE) {
        let top = Path::new(&top);
        let layers = Layers { lower: Vec::new(), upper: Some(top.join("upper")) };
        kit.policy = Policy { scratch: Some(top.join("scratch")), ..Policy::layered(layers) };
        kit.inside(&format!("touch written; {}", daemon(top, "wait"))).await;
        return;
    }
    // The caller's own temporary files go where this test will remove them.
    let mut caller = caller(&kit.top).env("TMPDIR", &kit.top).spawn().unwrap();
    until(|| running(&kit.top)).await;
    assert_eq!(list(&kit.top.join("scratch")).len(), 1);
    caller.kill().unwrap();
    caller.wait().unwrap();
    until(|| !running(&kit.top) && list(&kit.top.join("scratch")).is_empty()).await;
    assert!(kit.top.join("upper/written").exists());
}

pub async fn no_process_outlives_the_caller(kit: Kit) {
    if let Some(top) = env::var_os(ROLE) {
        kit.inside(&daemon(Path::new(&top), "wait")).await;
        return;
    }
    let mut caller = caller(&kit.top).env("TMPDIR", &kit.top).spawn().unwrap();
    until(|| running(&kit.top)).await;
    caller.kill().unwrap();
    caller.wait().unwrap();
    until(|| !running(&kit.top)).await;
}

pub async fn an_attached_command_has_the_callers_streams(kit: Kit) {
    if env::var_os(ROLE).is_some() {
        let exit = kit.open().await.run_attached(shell("cat > /dev/stderr; exit 3")).await;
        return assert_eq!(exit, Ok(Exit::Code(3)));
    }
    let errors = fs::File::create(kit.top.join("errors")).unwrap();
    let mut caller = caller(&kit.top).stderr(errors).spawn().unwrap();
    caller.stdin.take().unwrap().write_all(b"typed").unwrap();
    assert!(caller.wait().unwrap().success());
    assert_eq!(read(kit.top.join("errors")), "typed");
}

/// A sandbox refuses user namespaces, so it can stand for a host that does.
pub async fn without_user_namespaces_nothing_runs(kit: Kit) {
    if env::var_os(ROLE).is_some() {
        return println!("{}", kit.refusal().await);
    }
    let mut nested = Command::new(this_test(), PATIENCE);
    nested.env.insert(ROLE.into(), String::new());
    nested.mounts.push(Mount::Read(env::current_exe().unwrap()));
    let said = passes(&*kit.open().await, nested).await;
    assert!(said.contains("could not create a user namespace") && said.contains(":\n  "), "{said}");
}
