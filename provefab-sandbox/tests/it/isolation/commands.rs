//! How a command's input, output and status are carried.

use std::time::Duration;

use provefab_core::{
    Fault,
    input_limits::{EXCERPT_BYTES, OUTPUT_BYTES, STREAM_LINE_BYTES},
    ports::sandbox::{Command, Exit},
};
use tokio::sync::mpsc;

use super::{
    Kit,
    kit::{PATIENCE, list, passes, read, shell, write},
};

pub async fn the_status_is_the_commands_own(kit: Kit) {
    write(kit.tree.join("text"), "");
    let view = kit.open().await;
    let cases = [
        (shell("exit 0"), Exit::Code(0)),
        (shell("exit 125"), Exit::Code(125)),
        (shell("kill -TERM $$"), Exit::Signal(15)),
        (shell("kill -PIPE $$"), Exit::Signal(13)),
        (shell("(sh -c 'exit 0' &); kill -KILL 1; exit 7"), Exit::Code(7)),
        (Command::new(["no-such-program"], PATIENCE), Exit::Code(127)),
        (Command::new(["./text"], PATIENCE), Exit::Code(126)),
        (
            Command::shell("trap 'exit 0' TERM; sleep 600", Duration::from_millis(50)),
            Exit::TimedOut,
        ),
        (Command::shell("yes", Duration::from_millis(50)), Exit::TimedOut),
        (Command::shell("true", Duration::MAX), Exit::Code(0)),
    ];
    for (command, exit) in cases {
        let argv = command.argv.clone();
        assert_eq!(view.run(command).await.unwrap().exit, exit, "{argv:?}");
    }
}

pub async fn a_broken_sandbox_is_a_fault(kit: Kit) {
    let view = kit.open().await;
    assert!(matches!(view.run(Command::new([""; 0], PATIENCE)).await, Err(Fault::Permanent(_))));
    assert!(matches!(view.run(shell("echo \0")).await, Err(Fault::Permanent(_))));
    passes(&*view, shell("true")).await;
    std::fs::remove_dir(&kit.tree).unwrap();
    assert!(view.run(shell("true")).await.is_err());
    assert!(kit.refusal().await.contains("the: tree"));
}

pub async fn input_and_output_arrive_whole(kit: Kit) {
    let script = "wc -c; echo error >&2; echo again > /dev/stdout; printf '\\377'";
    let finished = kit.run(Command { stdin: vec![b'x'; 1 << 20], ..shell(script) }).await;
    assert_eq!(finished.excerpt.raw(), "1048576\nerror\nagain\n\u{fffd}");
}

pub async fn a_flood_keeps_its_head_and_tail(kit: Kit) {
    let log = kit.top.join("logs/flood");
    let script = "echo first; head -c 100000000 /dev/zero; echo last";
    let finished = kit.run(Command { log: Some(log.clone()), ..shell(script) }).await;
    for (text, limit) in [(&*read(log), OUTPUT_BYTES), (finished.excerpt.raw(), EXCERPT_BYTES)] {
        assert!(
            text.starts_with("first\n") && text.ends_with("last\n") && text.contains(" bytes cut ")
        );
        assert!((limit - 100..=limit).contains(&text.len()));
    }
}

pub async fn lines_arrive_while_it_runs(kit: Kit) {
    let (lines, mut received) = mpsc::channel(1);
    let script = "echo one; echo error >&2; until test -e go; do sleep 0.01; done; printf 'two\\r\\n\\nthree'";
    let listen = async {
        let mut all = Vec::new();
        while let Some(line) = received.recv().await {
            write(kit.tree.join("go"), "");
            all.push(line);
        }
        all
    };
    let (finished, all) =
        tokio::join!(kit.run(Command { lines: Some(lines), ..shell(script) }), listen);
    assert_eq!(all, ["one", "two", "", "three"]);
    assert_eq!(finished.excerpt.raw(), "error\n");
}

pub async fn a_line_past_the_limit_is_a_fault(kit: Kit) {
    let view = kit.open().await;
    for (bytes, fits) in [(STREAM_LINE_BYTES, true), (STREAM_LINE_BYTES + 1, false)] {
        let (lines, _received) = mpsc::channel(1);
        let command =
            Command { lines: Some(lines), ..shell(&format!("head -c {bytes} /dev/zero; echo")) };
        assert_eq!(!matches!(view.run(command).await, Err(Fault::Permanent(_))), fits);
    }
}

pub async fn lines_that_nobody_takes_are_a_time_out(kit: Kit) {
    let (lines, _unread) = mpsc::channel(1);
    let command = Command::shell("echo one; echo two", Duration::from_millis(50));
    assert_eq!(kit.run(Command { lines: Some(lines), ..command }).await.exit, Exit::TimedOut);
}

pub async fn secrets_are_redacted_everywhere(kit: Kit) {
    let (lines, mut received) = mpsc::channel(9);
    let log = kit.top.join("log");
    let script = r#"test "$KEY" = CANARY && echo "a $KEY" && printf CAN >&2 && sleep 0.02 && printf ARY >&2"#;
    let secret_env = [("KEY".into(), "CANARY".into())].into();
    let command =
        Command { secret_env, lines: Some(lines), log: Some(log.clone()), ..shell(script) };
    assert_eq!(passes(&*kit.open().await, command).await, "[redacted]");
    assert_eq!(received.recv().await.unwrap(), "a [redacted]");
    assert_eq!(read(log), "a [redacted]\n[redacted]");
}

pub async fn tokens_and_the_callers_secrets_are_redacted(mut kit: Kit) {
    kit.host.secrets.push("CANARY".into());
    let (lines, mut received) = mpsc::channel(9);
    let log = kit.top.join("log");
    let print = "{ printf 'CANARY ghp_'; sleep 0.02; printf '%036d\\n' 0; }";
    assert_eq!(kit.outside(print), format!("CANARY ghp_{:036}\n", 0));
    let script = shell(&format!("{print}; {print} >&2"));
    let command = Command { lines: Some(lines), log: Some(log.clone()), ..script };
    assert_eq!(passes(&*kit.open().await, command).await, "[redacted] [redacted]\n");
    assert_eq!(received.recv().await.unwrap(), "[redacted] [redacted]");
    assert_eq!(read(log), "[redacted] [redacted]\n".repeat(2));
}

/// For runtimes that tell a signal only as a shell does.
pub async fn a_shell_reports_the_status(kit: Kit) {
    let view = kit.open().await;
    let cases = [
        (shell("exit 1"), Exit::Code(1)),
        (shell("exit 125"), Exit::Code(125)),
        (shell("kill -TERM $$"), Exit::Code(128 + 15)),
        (Command::new(["no-such-program"], PATIENCE), Exit::Code(127)),
        (Command::shell("trap 'exit 0' TERM; sleep 600", Duration::from_secs(2)), Exit::TimedOut),
    ];
    for (command, exit) in cases {
        let argv = command.argv.clone();
        assert_eq!(view.run(command).await.unwrap().exit, exit, "{argv:?}");
    }
    assert_eq!(list(&kit.tree), [""; 0]);
}
