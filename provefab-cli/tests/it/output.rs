//! The rules that all output follows, and the commands that need no task.

use std::{fs, io, os::unix::fs::PermissionsExt, process::Command};

use clap::CommandFactory;
use provefab_cli::args::Cli;

use crate::support::{GATE, Machine, TITLE, process::Ran, write};

#[test]
fn wrong_usage_is_an_error_like_any_other() {
    let machine = Machine::bare();
    for args in [&[][..], &["fxi"], &["fix"], &["cancel", "x"], &["run", "--workers", "0"]] {
        let ran = machine.run(args).exits(2);
        assert!(ran.stderr.starts_with("provefab: ") && ran.stdout.is_empty(), "{ran:?}");
    }
    assert!(machine.run(&["--help"]).exits(0).stdout.contains("Usage: provefab"));
    assert!(machine.run(&["completions", "bash"]).exits(0).stdout.contains("--gate"));
}

#[test]
fn asking_about_a_task_that_does_not_exist_creates_nothing() {
    let machine = Machine::bare();
    machine.run(&["log", "7"]).refuses(1, "no task 7");
    machine.run(&["cancel", "7"]).refuses(1, "no task 7");
    assert!(machine.run(&["status"]).exits(0).stdout.contains("No tasks"));
    assert!(!machine.home.exists());
}

#[test]
fn a_closed_pipe_is_no_panic_and_stops_no_task() {
    let machine = Machine::new();
    let closed = || io::pipe().unwrap().1;
    let mut fix = machine.provefab(&["fix", TITLE, "--gate", GATE]);
    Ran::of(fix.stdout(closed()).stderr(closed())).exits(0);
    assert_eq!(machine.branches().len(), 1);
    for args in [&["status", "--watch"][..], &["log", "1"], &["completions", "zsh"], &["--help"]] {
        assert_eq!(Ran::of(machine.provefab(args).stdout(closed())).exits(0).stderr, "");
    }
}

#[test]
fn the_home_and_the_stored_token_are_private() {
    let machine = Machine::bare();
    write(&machine.root.join("token"), "invented-token\r\n");
    let typed = fs::File::open(machine.root.join("token")).unwrap();
    let ran = Ran::of(machine.provefab(&["login", "github"]).stdin(typed)).exits(0);
    assert!(!format!("{ran:?}").contains("invented-token"));

    let credentials = machine.home.join("credentials.toml");
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&machine.home), mode(&credentials)), (0o700, 0o600));
    assert_eq!(fs::read_to_string(&credentials).unwrap(), "github = \"invented-token\"\n");
    machine.run(&["login", "github"]).refuses(2, "standard input");
}

#[test]
fn sandbox_run_passes_on_the_exit_code_and_keeps_its_boundary() {
    let machine = Machine::new();
    let sandboxed = |options: &[&str], script: &str| {
        let mut command: Command = machine.provefab(&["sandbox", "run"]);
        Ran::of(command.args(options).args(["--", "sh", "-c", script]))
    };
    assert_eq!(sandboxed(&[], "echo $CI | tee made; exit 7").exits(7).stdout, "true\n");
    assert!(machine.clone.join("made").exists());
    sandboxed(&[], "! cat ../state/provefab.toml").exits(0);
    sandboxed(&["--protect", "greeting.txt"], "! (echo x > greeting.txt)").exits(0);
    sandboxed(&["--deny-read", "greeting.txt"], "! grep helo greeting.txt").exits(0);
    sandboxed(&["--timeout", "200ms"], &machine.hang()).exits(124);
    sandboxed(&["--protect", "missing"], "true").refuses(125, "missing");
    machine.assert_no_stray_process();
}

#[test]
fn the_reference_has_every_command_and_option() {
    let reference = include_str!("../../../docs/commands.md");
    let mut commands = vec![Cli::command()];
    while let Some(command) = commands.pop() {
        assert!(reference.contains(command.get_name()), "{command} is not described");
        for option in command.get_arguments().filter_map(|argument| argument.get_long()) {
            assert!(reference.contains(&format!("--{option}")), "--{option} is not described");
        }
        commands.extend(command.get_subcommands().cloned());
    }
}
