//! What a command can read and write.

use std::{fs, os::unix::fs::symlink};

use provefab_core::ports::sandbox::{Command, Mount};

use super::{
    Kit,
    kit::{list, passes, read, shell, write},
};

pub async fn writes_stay_in_the_tree(mut kit: Kit) {
    write(kit.top.join("shown/file"), "old");
    kit.policy.settings.allow_read = vec![kit.top.join("shown")];
    kit.inside(
        "echo new > file && mkdir a && mv file a && echo own > /tmp/own && echo own > ~/own",
    )
    .await;
    assert_eq!(read(kit.tree.join("a/file")), "new\n");
    assert_eq!(list(&kit.home), ["the: tree"]);
    assert_eq!(
        kit.inside("test ! -e /tmp/own && test ! -e ~/own && cat ../../shown/file").await,
        "old"
    );
    kit.blocks("echo new > ../../shown/file").await;
    kit.blocks("chmod 600 ../../shown/file").await;
    kit.blocks("ln -sf ../../shown/file link && echo new > link").await;
    kit.inside("for place in / /etc /usr /sys; do test ! -w $place || exit; done").await;
}

pub async fn the_devices_cannot_be_replaced(kit: Kit) {
    kit.inside("test -w /dev/null && test ! -w /dev").await;
}

pub async fn a_reading_command_cannot_write_the_tree(kit: Kit) {
    let reading = |script| Command { writes_tree: false, ..shell(script) };
    let view = kit.open().await;
    assert!(!view.run(reading("touch file")).await.unwrap().exit.passed());
    passes(&*view, shell("touch file")).await;
    passes(&*view, reading("cat file && touch /tmp/file")).await;
}

pub async fn protected_paths_cannot_change(mut kit: Kit) {
    kit.policy.settings.protected_paths = vec!["./a/b/file".into(), kit.tree.join("tests")];
    let attempts = [
        "echo new > a/b/file",
        "ln -sf a/b/file link && echo new > link",
        "ln a/b/file alias",
        "mv a/b/file a/b/moved",
        "mv a/b a/moved",
        "mv a moved",
        "rm a/b/file",
        "truncate -s 0 a/b/file",
        "chmod 600 a/b/file",
        "touch tests/new",
        "mv tests moved",
    ];
    for attempt in attempts {
        kit.outside("rm -rf ./* && mkdir -p a/b tests && echo old > a/b/file");
        kit.blocks(attempt).await;
    }
}

/// A rename into the folders above a protected path keeps the file's identity.
pub async fn pinned_folders_are_still_of_use(mut kit: Kit) {
    kit.policy.settings.protected_paths = vec!["a/b/file".into()];
    kit.outside("mkdir -p a/b tests && echo old > a/b/file");
    kit.inside("touch new && ln new same && mv new a/b && test same -ef a/b/new").await;
}

pub async fn paths_that_cannot_be_protected_are_refused(mut kit: Kit) {
    kit.outside(
        "mkdir real twice && touch real/file twice/file && ln -s real link && ln twice/file alias",
    );
    let tree = kit.tree.to_str().unwrap().to_owned();
    let cases = [
        ("missing", "does not exist"),
        ("link", "symbolic link"),
        ("link/file", "symbolic link"),
        ("twice", "hard link"),
        ("real/*", "wildcard"),
        ("real/../real", "`..`"),
        (".", "root"),
        (&tree, "whole tree"),
    ];
    for (path, why) in cases {
        kit.policy.settings.protected_paths = vec![path.into()];
        let refusal = kit.refusal().await;
        assert!(refusal.contains(why), "{path}: {refusal}");
    }
    kit.policy.settings.protected_paths = vec!["real/file".into()];
    kit.inside("true").await;
    assert_eq!(list(&kit.tree), ["alias", "link", "real", "twice"]);
}

pub async fn git_and_agent_settings_are_read_only(kit: Kit) {
    let files = [
        ".git/config",
        ".git/hooks/pre-commit",
        "vendor/lib/.git/config",
        "a/b/c/.git",
        ".claude/settings.json",
        ".mcp.json",
    ];
    write(kit.tree.join(".gitmodules"), "[submodule \"c\"]\n\tpath = a/b/c\n");
    files.iter().for_each(|file| write(kit.tree.join(file), "old"));
    for file in files {
        assert_eq!(kit.inside(&format!("cat {file}")).await, "old");
        kit.blocks(&format!("echo new > {file}")).await;
    }
    kit.blocks("mv .git moved").await;
    write(kit.tree.join(".git"), "gitdir: elsewhere");
    kit.blocks("echo new > .git").await;
}

pub async fn planted_links_show_nothing(kit: Kit) {
    write(kit.top.join("outside/file"), "CANARY");
    symlink(kit.top.join("outside"), kit.tree.join(".git")).unwrap();
    kit.blocks("grep CANARY .git/file").await;
}

pub async fn planted_links_redirect_nothing(mut kit: Kit) {
    write(kit.top.join("outside/file"), "CANARY");
    write(kit.home.join(".cache/pip/wheel"), "");
    for name in [".git", "hidden"] {
        symlink(kit.top.join("outside"), kit.tree.join(name)).unwrap();
    }
    kit.policy.env.insert("OUTSIDE".into(), kit.top.join("outside").to_str().unwrap().into());
    let view = kit.open().await;
    let mounts = vec![Mount::Hide("hidden/file".into())];
    passes(&*view, Command { mounts, ..shell("! cat .git/file && ! cat hidden/file") }).await;

    // The next command mounts a cache below this folder.
    passes(&*view, shell(r#"mv ~/.cache ~/moved && ln -s "$OUTSIDE" ~/.cache"#)).await;
    let next = view.run(shell("cat ~/.cache/file")).await;
    assert!(!next.is_ok_and(|finished| finished.exit.passed()));
    assert_eq!(list(&kit.top.join("outside")), ["file"]);
    assert_eq!(kit.outside("cat hidden/file"), "CANARY");
}

pub async fn secrets_are_out_of_sight(mut kit: Kit) {
    let secrets = [
        "../.ssh/key",
        "../notes",
        "../../other task/file",
        "conf/.env",
        "keys/key",
        "state/token",
    ];
    secrets.iter().for_each(|secret| write(kit.tree.join(secret), "CANARY"));
    kit.policy.settings.deny_read = vec![kit.tree.join("conf/.env"), kit.tree.join("keys")];
    kit.host.hidden.push(kit.tree.join("state"));
    for secret in secrets {
        kit.blocks(&format!("grep CANARY '{secret}'")).await;
        kit.blocks(&format!("ln -sf '{secret}' link && grep CANARY link")).await;
        kit.blocks(&format!(
            r#"grep -qs CANARY /proc/1/root"$PWD/{secret}" /proc/self/root"$PWD/{secret}""#
        ))
        .await;
    }
    // The sandbox's own home may have a folder of the same name.
    let view = kit.open().await;
    passes(&*view, shell("mkdir ~/.ssh")).await;
    passes(&*view, shell("touch ~/.ssh/known_hosts")).await;
    // Once moved, it would be in sight of the next command.
    kit.blocks("mv conf moved").await;
}

pub async fn the_home_folder_as_the_tree_keeps_its_logins(mut kit: Kit) {
    write(kit.home.join(".ssh/key"), "CANARY");
    kit.tree = kit.home.clone();
    kit.policy = provefab_sandbox::isolation::Policy::in_place(&kit.home);
    kit.inside("touch file").await;
    kit.blocks("grep CANARY .ssh/key").await;
    assert_eq!(list(&kit.home), [".ssh", "file", "the: tree"]);
}

pub async fn mounts_belong_to_one_command(mut kit: Kit) {
    let state = kit.home.join(".provefab");
    write(state.join("credentials.toml"), "CANARY");
    write(state.join("profile/login"), "old");
    write(kit.tree.join("AGENTS.md"), "CANARY");
    write(kit.tree.join(".agents/skill"), "CANARY");
    kit.outside(
        "mkdir ~/.provefab/bin && cp /bin/echo ~/.provefab/bin && ln -s .provefab/bin/echo ~/agent",
    );
    kit.host.hidden.push(state.clone());
    let script =
        "~/agent new > ~/.provefab/profile/login && ! grep -rs CANARY ~ && test -d .agents";
    let hidden = ["AGENTS.md", ".agents", "missing/file"].map(|path| Mount::Hide(path.into()));
    let mut mounts = vec![Mount::Read(kit.home.join("agent")), Mount::Write(state.join("profile"))];
    mounts.extend(hidden);

    let view = kit.open().await;
    passes(&*view, Command { mounts, ..shell(script) }).await;
    assert_eq!(read(state.join("profile/login")), "new\n");
    passes(&*view, shell("grep CANARY AGENTS.md && test ! -e ~/.provefab/profile/login")).await;
    assert_eq!(list(&kit.tree), [".agents", "AGENTS.md"]);

    fs::remove_dir_all(&state).unwrap();
    let missing = Command { mounts: vec![Mount::Read(state)], ..shell("true") };
    assert!(view.run(missing).await.unwrap_err().to_string().contains(".provefab"));
}
