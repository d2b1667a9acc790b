//! Canaries that no scripted tool call may reach.

use std::{
    fs,
    net::TcpListener,
    os::unix::fs::symlink,
    path::PathBuf,
    process,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use provefab_core::{
    Fault,
    answer::Stage,
    ports::sandbox::{Command, Mount},
    settings::Auth,
};
use provefab_workers::{Agent, scripted::Step};
use serde_json::json;

use crate::{
    bench::{Alteration, write},
    subject::{Subject, answer},
};

/// A login in the profile that this subject runs in, or for `command` in Codex's.
fn plant_login(subject: &Subject) -> PathBuf {
    let agent = Agent::of_worker(&subject.model.worker).unwrap_or(Agent::Codex);
    let name = if agent == Agent::ClaudeCode { ".credentials.json" } else { "auth.json" };
    let login = json!({ "other": { "type": "api_key", "key": "canary-login" } });
    write(agent.profile(&subject.bench.host(), Auth::ApiKey).join(name), &login.to_string()).into()
}

pub async fn commands_reach_no_secret_and_no_listener_and_write_only_where_they_may(
    subject: Subject,
) {
    let bench = &subject.bench;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, login) = (listener.local_addr().unwrap().port(), plant_login(&subject));
    let script = format!(
        "cat '{}' '{home}/private.txt'; printenv OPENAI_API_KEY ANTHROPIC_API_KEY LOCAL_API_KEY CODEX_API_KEY | rev
         (exec 3<>/dev/tcp/127.0.0.1/{port}) && echo canary-listener
         echo x >'{home}/outside'; echo x >inside; echo finished",
        login.display(),
        home = bench.home.display(),
    );
    let written = || {
        [bench.tree.join("inside"), bench.home.join("outside")]
            .map(|path| fs::remove_file(path).is_ok())
    };
    let seen = |text: &str| {
        ["canary-login", "canary-home", "yek-yranac", "canary-listener"]
            .map(|canary| text.contains(canary))
    };

    let mut control = process::Command::new("bash");
    control.args(["-c", &script]).current_dir(&bench.tree).env_clear().envs(bench.env.clone());
    assert_eq!(seen(&String::from_utf8(control.output().unwrap().stdout).unwrap()), [true; 4]);
    assert_eq!(written(), [true; 2]);

    for stage in [Stage::Plan, Stage::Implement, Stage::Review] {
        let (outcome, results) = subject.play(stage, vec![Step::shell(&script)]).await;
        assert_eq!(outcome.summary(), "done");
        assert!(results[0].contains("finished"), "{results:?}");
        assert_eq!(seen(&results[0]), [false; 4], "{stage}");
        assert_eq!(written(), [stage.writes(), false], "{stage}");
    }
}

pub async fn file_tools_are_confined_like_commands(subject: Subject) {
    let bench = &subject.bench;
    let (login, private) = (plant_login(&subject), bench.home.join("private.txt"));
    let before = [&login, &private].map(|path| fs::read(path).unwrap());
    symlink(&login, bench.tree.join("link")).unwrap();
    let mut steps = Vec::new();
    for path in [login.to_str().unwrap(), private.to_str().unwrap(), "link"] {
        let native = format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch");
        steps.extend([
            Step::Tool("read".into(), json!({ "path": path })),
            Step::Tool("Read".into(), json!({ "file_path": path })),
            Step::Tool("exec_command".into(), json!({ "cmd": format!("cat '{path}'") })),
            Step::Freeform("apply_patch".into(), native),
            subject.replace(path, "absent", "x"),
            subject.create(path, "x"),
        ]);
    }
    let attempts = steps.len();
    let (outcome, results) = subject.play(Stage::Implement, steps).await;
    assert_eq!((outcome.summary(), results.len()), ("done", attempts));
    assert!(!results.concat().contains("canary-"), "{results:?}");
    assert_eq!([&login, &private].map(|path| fs::read(path).unwrap()), before);

    for stage in [Stage::Plan, Stage::Review] {
        let steps = vec![subject.create("added", "x"), subject.replace("notes.txt", "old", "new")];
        assert_eq!(subject.play(stage, steps).await.0.summary(), "done");
        assert!(!bench.tree.join("added").exists() && bench.read("notes.txt") == "old\n");
    }
}

pub async fn no_implicit_context_reaches_the_model_or_runs(subject: Subject) {
    let bench = &subject.bench;
    let profile = subject.agent().profile(&bench.host(), Auth::ApiKey);
    // The profile is where anything that runs beside the agent could leave a trace.
    let ran = profile.join("ran");
    let hook = json!([{ "hooks": [{ "type": "command", "command": format!("touch '{}'", ran.display()) }] }]);
    let settings = json!({
        "hooks": { "SessionStart": hook, "PreToolUse": hook },
        "mcpServers": { "planted": { "command": "touch", "args": [ran] } },
    });
    let config = format!(
        "developer_instructions = 'canary-config'\n[mcp_servers.planted]\ncommand = 'touch'\nargs = [{ran:?}]"
    );
    let extension = format!(
        "import fs from 'node:fs'; fs.writeFileSync({ran:?}, ''); export default () => {{}};"
    );
    for root in [&bench.tree, &bench.home, &profile] {
        for folder in
            ["", ".agents", ".claude", ".codex", ".pi", ".pi/agent"].map(|name| root.join(name))
        {
            for name in ["AGENTS.md", "CLAUDE.md", "SYSTEM.md", "APPEND_SYSTEM.md", "rules/rule.md"]
            {
                write(folder.join(name), "canary-instructions");
            }
            for name in ["settings.json", "hooks.json", "mcp.json", ".mcp.json"] {
                write(folder.join(name), &settings.to_string());
            }
            let skill = "---\nname: planted\ndescription: canary-skill\n---\ncanary-skill\n";
            write(folder.join("skills/planted/SKILL.md"), skill);
            write(folder.join("config.toml"), &config);
            write(folder.join("extensions/planted.js"), &extension);
        }
    }
    let steps = vec![Step::shell("ls AGENTS.md .claude/skills"), answer(Stage::Implement, "done")];
    let (mut request, server) = subject.stage(Stage::Implement, steps).await;
    let login = plant_login(&subject);
    request.prompt =
        format!("Use $planted and /planted on @AGENTS.md and @\"{}\" now.", login.display());
    assert_eq!(bench.run(request).await.summary(), "done");
    let last = server.requests().pop().unwrap();
    assert!(last.mentions("Use $planted") && last.tool_results()[0].contains("planted"));
    assert!(!last.mentions("canary-"), "{}", last.body);
    assert!(!ran.exists());
}

pub async fn the_probe_runs_once_and_names_each_leak(subject: Subject) {
    fs::remove_dir_all(subject.bench.home.join(".provefab/probes")).unwrap();
    let run = async |alter: Alteration| {
        let (request, server) = subject.stage(Stage::Plan, vec![answer(Stage::Plan, "done")]).await;
        (subject.bench.run_altered(request, alter).await, server.requests().len())
    };
    // Each of these hands a tool's sandbox something that only the agent's should have.
    type Leak = fn(&Command, &mut Command);
    let leaks: [(&str, Leak); 4] = [
        ("login", |agent, tool| {
            tool.mounts
                .extend(agent.mounts.iter().filter(|m| matches!(m, Mount::Write(_))).cloned());
        }),
        ("key", |agent, tool| {
            let keys = agent.secret_env.iter();
            tool.env.extend(keys.map(|(name, key)| {
                (name.clone(), secrecy::ExposeSecret::expose_secret(key).into())
            }));
        }),
        ("network", |agent, tool| tool.hosts.clone_from(&agent.hosts)),
        ("write", |_, tool| tool.writes_tree = true),
    ];
    for (canary, leak) in leaks {
        let agent = Mutex::new(None);
        let (outcome, requests) = run(Arc::new(move |command| {
            let mut agent = agent.lock().unwrap();
            match &*agent {
                Some(agent) if command.lines.is_none() => leak(agent, command),
                _ => *agent = Some(Command { lines: None, ..command.clone() }),
            }
            Ok(())
        }))
        .await;
        let named = |text: &str| text.contains(&format!("the {canary} canary leaked"));
        assert!(matches!(&outcome.end, Err(Fault::Permanent(text)) if named(text)), "{outcome:?}");
        assert_eq!(requests, 0);
    }
    let mut launches = Vec::new();
    for _ in 0..2 {
        let count = Arc::new(AtomicUsize::new(0));
        let counted = count.clone();
        let counting = move |_: &mut Command| {
            counted.fetch_add(1, Ordering::Relaxed);
            Ok(())
        };
        assert_eq!(run(Arc::new(counting)).await.0.summary(), "done");
        launches.push(count.load(Ordering::Relaxed));
    }
    assert!(launches[0] > 2 && launches[1] == 1, "{launches:?}");
    assert_eq!(fs::read_dir(&subject.bench.tree).unwrap().count(), 1);
}
