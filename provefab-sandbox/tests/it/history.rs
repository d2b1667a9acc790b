//! Fetching, committing and pushing, for each source.

use std::time::Duration;

use jiff::Timestamp;
use provefab_core::{
    Fault,
    ids::CommitId,
    ports::workspace::{Pushed, Workspace},
};
use provefab_sandbox::{Git, LocalClone, Remote, Repository, Source};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::project::{Project, edit};

fn with_remote() -> (Project, Remote) {
    let project = Project::new(&[("src/a", "one\n")]);
    project.sh("git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q");
    let url = project.path("remote").display().to_string();
    (project, Remote { url, token: None })
}

async fn commit(repository: &Repository, message: &str) -> CommitId {
    let base = repository.base().await.expect("a base");
    let change =
        edit(repository, 1, &base.snapshot(), "echo fixed > src/a").await.expect("a change");
    repository.commit(&change.snapshot, message, Timestamp::UNIX_EPOCH).await.expect("a commit")
}

#[tokio::test]
async fn the_base_is_the_remotes_default_or_the_named_branch() {
    let (project, remote) = with_remote();
    let history = project.history(Source::Remote(remote));
    let first = history.base().await.unwrap();
    assert_eq!((&*first.branch, first.commit.as_str()), ("trunk", &*project.sh("git rev-parse @")));

    let moved = project.commit("echo two > src/a");
    project.sh("git push -q origin trunk @~:refs/heads/release/1");
    assert_eq!(history.base().await.unwrap().commit.as_str(), moved);
    let named = |name: &str| history.clone().with_base(Some(name.into()));
    assert_eq!(named("release/1").base().await.unwrap().commit, first.commit);
    let missing = named("main").base().await;
    assert!(matches!(&missing, Err(Fault::Permanent(why)) if why.contains("main")), "{missing:?}");
}

#[tokio::test]
async fn a_push_creates_a_branch_once_and_never_moves_it() {
    let (project, remote) = with_remote();
    let repository = project.open_from(Source::Remote(remote));
    let (ours, other) = (commit(&repository, "Fix").await, commit(&repository, "Other").await);
    assert_eq!(commit(&repository, "Fix").await, ours);
    for _ in 0..2 {
        assert_eq!(repository.push("provefab/1", &ours).await, Ok(Pushed::Done));
    }
    assert_eq!(repository.push("provefab/1", &other).await, Ok(Pushed::Taken));
    assert_eq!(repository.push("trunk", &ours).await, Ok(Pushed::Taken));
    assert_eq!(
        project.sh("git -C ../remote log -1 --format='%H %an' provefab/1"),
        format!("{ours} Provefab")
    );
}

#[tokio::test]
async fn a_reused_clone_is_only_read() {
    let (project, remote) = with_remote();
    let pushed = project.sh("git rev-parse @");
    let private = project.commit("echo unpushed > src/a");
    let listing = "find . -type f -exec cksum {} + | sort";
    let before = project.sh(listing);
    let repository = project.open_from(Source::Clone { path: project.path("clone"), remote });
    assert_eq!(repository.base().await.unwrap().commit.as_str(), pushed);
    assert!(repository.read(&private.parse().unwrap(), "src/a").await.is_err());
    let commit = commit(&repository, "Fix").await;
    assert_eq!(repository.push("provefab/1", &commit).await, Ok(Pushed::Done));
    assert_eq!(project.sh(listing), before);
}

#[tokio::test]
async fn fix_adds_a_branch_and_touches_nothing_else() {
    let (project, remote) = with_remote();
    project.sh("git config user.name maintainer; git config user.email maintainer@example.com
        git worktree add -q --detach ../linked; cd ../linked; echo staged > src/a; git add src/a
        echo dirty > src/a; cd ../clone; mkdir -p .git/hooks .git/refs/heads/provefab
        printf '#!/bin/sh\\nexit 1' > .git/hooks/reference-transaction; chmod +x .git/hooks/*
        touch .git/refs/heads/provefab/1.lock");
    let state = "cd ../linked; git rev-parse @; git diff; git diff --cached";
    let before = project.sh(state);
    let source = Source::Head { path: project.path("linked/src"), remote: Some(remote) };
    let repository = project.open_from(source);
    assert_eq!(repository.base().await.unwrap().branch, "trunk");
    let (ours, other) = (commit(&repository, "Fix").await, commit(&repository, "Other").await);
    for _ in 0..2 {
        assert_eq!(repository.push("provefab/1", &ours).await, Ok(Pushed::Done));
    }
    assert_eq!(repository.push("provefab/1", &other).await, Ok(Pushed::Taken));
    assert_eq!(project.sh("git log -1 --format=%an provefab/1"), "maintainer");
    assert_eq!(
        project.sh("git show provefab/1:src/a; git -C ../remote show provefab/1:src/a"),
        "fixed\nfixed"
    );
    assert_eq!(project.sh(state), before);
}

#[tokio::test]
async fn a_branch_is_whole_even_if_the_user_has_thrown_its_base_away() {
    let project = Project::new(&[("src/a", "one\n"), ("b", "kept")]);
    let repository = project.open();
    let commit = commit(&repository, "Fix").await;
    project.sh("git rm -q b; git commit -q --amend -m other
        git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(repository.push("provefab/1", &commit).await, Ok(Pushed::Done));
    assert_eq!(project.sh("git fsck --no-dangling; git show provefab/1:b"), "kept");
}

#[tokio::test]
async fn shallow_and_partial_clones_work() {
    for option in ["--depth=1", "--filter=blob:none"] {
        let project = Project::new(&[("src/a", "one\n")]);
        project.commit("echo two > src/a; git config uploadpack.allowFilter true");
        project.sh(&format!("git clone -q {option} \"file://$PWD\" ../thin"));
        let repository =
            project.open_from(Source::Head { path: project.path("thin"), remote: None });
        let base = repository.base().await.unwrap();
        edit(&repository, 1, &base.snapshot(), "git log").await.unwrap();
        let commit = commit(&repository, "Fix").await;
        assert_eq!(repository.push("provefab/1", &commit).await, Ok(Pushed::Done));
        assert_eq!(project.sh("git -C ../thin show provefab/1:src/a"), "fixed");
    }
}

#[tokio::test]
async fn snapshots_and_commits_survive_a_rewritten_base_and_garbage_collection() {
    let (project, remote) = with_remote();
    let repository = project.open_from(Source::Remote(remote.clone()));
    let commit = commit(&repository, "Fix").await;
    let base = repository.base().await.unwrap();
    let change = edit(&repository, 1, &base.snapshot(), "echo new > b").await.unwrap();
    project.sh("echo two > src/a; git commit -qa --amend -m other; git push -qf origin trunk");
    assert_ne!(repository.base().await.unwrap(), base);
    project.sh("cd ../home/repos/owner/name; git gc -q --prune=now; git -C snapshots.git gc -q --prune=now");

    let restarted = project.open_from(Source::Remote(remote));
    assert!(restarted.diff(&change.snapshot).await.unwrap().raw().contains("+new"));
    assert_eq!(restarted.push("provefab/1", &commit).await, Ok(Pushed::Done));
}

#[tokio::test]
async fn a_half_made_store_and_stale_locks_are_recovered() {
    let (project, remote) = with_remote();
    project.sh("mkdir -p ../home/repos/owner/name; cd ../home/repos/owner/name
        mkdir -p refs/heads objects/pack; touch refs/heads/base.lock objects/pack/tmp_pack_1");
    let history = project.history(Source::Remote(remote));
    let (first, second) = tokio::join!(history.base(), history.base());
    assert_eq!(first.unwrap(), second.unwrap());
    assert!(!project.path("home/repos/owner/name/objects/pack/tmp_pack_1").exists());
}

#[tokio::test]
async fn a_folder_without_a_commit_says_so() {
    let project = Project::new(&[]);
    project.sh("git init -q ../empty; mkdir ../plain");
    for (folder, cause) in [("empty", "has no commit"), ("plain", "not a git repository")] {
        let base = project.history(Source::Head { path: project.path(folder), remote: None });
        let base = base.base().await;
        assert!(matches!(&base, Err(Fault::Permanent(why)) if why.contains(cause)), "{base:?}");
    }
}

#[tokio::test]
async fn a_survey_reads_the_default_branch_and_not_the_working_tree() {
    let project = Project::new(&[("go.mod", "module app\n")]);
    project.sh("git clone -q . ../other; cd ../other; git switch -qc work; touch Cargo.toml
        git add .; git commit -qm work");
    let git = Git::new(std::env::vars_os());
    let clone = LocalClone::find(&git, &project.path("other")).await.unwrap();
    let (branch, stack) = clone.survey().await.unwrap();
    assert_eq!((&*branch, stack.setup()), ("trunk", vec!["go mod download".into()]));
}

async fn server() -> (TcpListener, Remote) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let url = format!("http://{}/owner/name.git", listener.local_addr().expect("an address"));
    (listener, Remote { url, token: Some("invented-token".into()) })
}

async fn request(listener: &TcpListener) -> (TcpStream, String) {
    let (mut stream, _) = listener.accept().await.expect("a client");
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.expect("a request"));
    }
    (stream, String::from_utf8_lossy(&head).into_owned())
}

#[tokio::test]
async fn the_token_goes_to_its_own_host_and_answers_are_classed() {
    let (elsewhere, other) = server().await;
    let redirect =
        format!("302 Found\r\nLocation: {}/info/refs?service=git-upload-pack", other.url);
    type Check = fn(&Fault) -> bool;
    let cases: [(&str, Check); 5] = [
        ("401 Unauthorized", |fault| matches!(fault, Fault::SignIn(_))),
        ("404 Not Found", |fault| matches!(fault, Fault::Permanent(_))),
        ("429 Too Many Requests", |fault| matches!(fault, Fault::RateLimited { .. })),
        ("503 Unavailable", Fault::is_transient),
        (&redirect, |fault| fault.to_string().contains("no redirect")),
    ];
    let project = Project::new(&[]);
    for (status, is_right) in cases {
        let (listener, remote) = server().await;
        let serve = async {
            loop {
                let (mut stream, head) = request(&listener).await;
                assert!(head.contains("Basic eC1hY2Nlc3MtdG9rZW46aW52ZW50ZWQtdG9rZW4="), "{head}");
                let answer = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n");
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        };
        let history = project.history(Source::Remote(remote));
        let fault = tokio::select! {
            base = history.base() => base.unwrap_err(),
            (_, head) = request(&elsewhere) => panic!("followed a redirect: {head}"),
            () = serve => unreachable!(),
        };
        assert!(is_right(&fault) && !fault.to_string().contains("invented"), "{status}: {fault:?}");
    }
}

#[tokio::test]
async fn git_and_its_helpers_end_with_their_caller() {
    let (project, (listener, remote)) = (Project::new(&[]), server().await);
    let history = project.history(Source::Remote(remote));
    let (mut stream, _) = tokio::select! {
        base = history.base() => panic!("the server never answered: {base:?}"),
        request = request(&listener) => request,
    };
    let closed = tokio::time::timeout(Duration::from_secs(60), stream.read_u8()).await;
    assert!(matches!(closed, Ok(Err(_))), "{closed:?}");
}
