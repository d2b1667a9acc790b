//! What a checkout shows, and what a snapshot keeps, leaves out and refuses.

use jiff::Timestamp;
use provefab_core::ports::workspace::{Change, Refusal, Workspace};

use crate::project::{Project, edit, paths};

/// Publishes the change as the branch `result` of the clone.
async fn publish(project: &Project, change: &Change) {
    let repository = project.open();
    let commit = repository.commit(&change.snapshot, "Fix", Timestamp::UNIX_EPOCH).await;
    repository.push("result", &commit.expect("a commit")).await.expect("a branch");
}

#[tokio::test]
async fn every_kind_of_edit_gives_the_tree_that_git_would_make() {
    let project = Project::new(&[
        ("kept", "same\n"),
        ("folder/inner/a", "a\n"),
        ("to-folder", "file\n"),
        ("to-file/a", "a\n"),
        ("to-link", "file\n"),
        ("script", "true\n"),
        ("logs/tracked.log", "old\n"),
    ]);
    project.commit("printf 'logs/\\r\\n*.tmp\\n!keep.tmp\\n{a,b}\\n' > .gitignore");
    let script = r#"touch kept; mv folder moved; chmod +x script; rm -r to-folder to-file to-link
        mkdir to-folder empty; echo b > to-folder/b; echo f > to-file; ln -s /etc/passwd to-link
        ln -s .. up; echo new > logs/tracked.log; touch logs/new.log x.tmp keep.tmp a '{a,b}'
        echo x > "$(printf 'odd\n\377 "名*')"; echo x > ./-rf; mkfifo pipe
        mkdir sub; echo '/only' > sub/.gitignore; touch sub/only only; printf '\0\1' > binary"#;
    let change = project.change(script).await;
    project.commit(script);
    assert_eq!(change.snapshot.tree.as_str(), project.sh("git rev-parse @^{tree}"));
}

#[tokio::test]
async fn a_change_lists_its_lines_and_an_untouched_tree_lists_nothing() {
    let project = Project::new(&[("a", "1\n2\n"), ("old", "moved\n")]);
    assert!(project.change("touch a; cp old x; mv x old").await.files.is_empty());
    let change = project
        .change("printf '1\\n3\\n4\\n' > a; mv old new; echo '* -diff' > .gitattributes")
        .await;
    assert_eq!(paths(&change), [".gitattributes", "a", "new", "old"]);
    assert_eq!((change.files[1].added, change.files[1].removed), (2, 1));
    assert!(project.open().diff(&change.snapshot).await.unwrap().raw().contains("-2\n+3\n+4\n"));
    let next = edit(&project.open(), 1, &change.snapshot, "grep -q 3 a; mv new old").await.unwrap();
    assert_eq!(paths(&next), [".gitattributes", "a"]);
}

#[tokio::test]
async fn settings_nested_repositories_and_submodules_stay_as_in_the_base() {
    let project = Project::new(&[(".provefab/rules.md", "rules\n")]);
    project
        .sh("git update-index --add --cacheinfo 160000,$(git rev-parse @),lib; git commit -qm lib");
    let script = "echo mine > .provefab/rules.md; touch .provefab/new lib/inside
        git init -q nested; echo code > nested/a; mkdir .GIT; touch .GIT/config
        mkfifo nested/.gitignore; chmod 0 nested/a nested";
    assert_eq!(paths(&project.change(script).await), ["nested/a"]);
}

#[tokio::test]
async fn what_tools_leave_behind_stays_out_and_new_work_beside_it_does_not() {
    let setup =
        "mkdir -p env gen own; touch env/pyvenv.cfg gen/one deps.lock; echo '*' > own/.gitignore";
    let project = || {
        Project::new(&[("package.json", "{}"), ("src/a", "")])
            .with_setup(setup)
            .with_gate("echo run > src/report.xml; cat gen/two")
    };
    let script = "echo new | tee deps.lock src/report.xml package-lock.json src/b
        echo new | tee env/two own/two gen/one gen/two
        for made in src/__pycache__ app.egg-info node_modules .venv out; do
            mkdir $made; touch $made/file
        done; touch out/CACHEDIR.TAG";
    Project::both_ways(project, async |project| {
        project.baseline().await;
        let change = project.change(script).await;
        assert_eq!(paths(&change), ["gen/two", "src/b"]);
        assert_eq!(project.gates(&change.snapshot).await[0].run.excerpt.raw(), "new\n");
    })
    .await;
}

#[tokio::test]
async fn line_endings_follow_the_attributes() {
    let project = Project::new(&[("legacy.txt", "a\r\n"), ("run.bat", "a\n"), ("b.bat", "b\n")]);
    project.commit("printf '* text=auto\\n*.bat eol=crlf\\n*.raw -text\\n' > .gitattributes");
    let script = r"test $(wc -c < run.bat) = 3; touch b.bat
        printf 'b\r\n' | tee -a run.bat legacy.txt new.txt new.raw";
    let change = project.change(script).await;
    assert_eq!(paths(&change), ["legacy.txt", "new.raw", "new.txt", "run.bat"]);
    publish(&project, &change).await;
    let stored =
        project.sh("for it in legacy.txt new.raw run.bat new.txt; do git show result:$it; done");
    assert_eq!(stored, "a\r\nb\r\nb\r\na\nb\nb");
}

#[tokio::test]
async fn a_secret_is_refused_and_never_stored() {
    let mut project = Project::new(&[("a", "")]);
    project.options.secrets = vec!["invented-secret".into(), "key".into()];
    let refused =
        project.attempt("echo key=invented-secret > a; touch invented-secret; echo key > b").await;
    assert_eq!(refused, Err(Refusal::Secret(vec!["[redacted]".into(), "a".into()])));
    project.sh("cd ../home/repos/*/*/snapshots.git
        ! git cat-file --batch --batch-all-objects | grep -q invented");
}

#[tokio::test]
async fn a_change_to_a_protected_path_is_refused() {
    let mut project = Project::new(&[("tests/a", "")]);
    let change = project.change("echo weaker > tests/a; touch tests2").await;
    project.options.sandbox.protected_paths = vec!["./tests".into()];
    let refused = edit(&project.open(), 1, &change.snapshot, "true").await;
    assert_eq!(refused, Err(Refusal::Protected(vec!["tests/a".into()])));
}

#[tokio::test]
async fn a_huge_change_is_refused_unread() {
    let project = Project::new(&[("a", "")]);
    let refused = project.attempt("truncate -s 500G huge; echo x > a").await;
    let Err(Refusal::TooLarge { files: 2, largest, .. }) = refused else { panic!("{refused:?}") };
    assert_eq!(largest[0].raw(), "huge");
    let refused = project.attempt("seq 3001 | xargs touch").await;
    assert!(matches!(refused, Err(Refusal::TooLarge { files: 3001, .. })), "{refused:?}");
}

#[tokio::test]
async fn git_reads_history_and_nothing_else_of_the_clone() {
    let project = Project::new(&[("a", "one\n")]).with_gate(
        "test -z \"$(git status --porcelain)\" && git describe --dirty | grep '^v1-1-g[0-9a-f]*$' \
         && git show | grep '^+two' && git ls-files | grep b",
    );
    project.sh("git tag -am v1 v1; git remote add origin https://user:canary@example.com/a
        echo canary > a; git stash -q");
    let script = format!(
        "test $(git describe) = v1; git log | grep work; test -z \"$(git status --porcelain)\"
         echo two > a; touch b; git diff | grep '^+two'
         if git config --list | grep canary || cat '{}'; then exit 1; fi
         ! git cat-file --batch --batch-all-objects | grep -q canary",
        project.path("clone/.git/config").display(),
    );
    let results = project.gates(&project.change(&script).await.snapshot).await;
    assert!(results[0].passed(), "{results:?}");
}

#[tokio::test]
async fn a_checkout_shows_nothing_of_the_one_before() {
    let project =
        Project::new(&[("x/a", "1"), ("y/a", "2"), ("z/a", "3"), (".gitignore", "*.tmp")])
            .with_setup("echo built > z/out.tmp");
    let script =
        "mv x t; mv y x; mv t y; rm -r z; mkdir z; echo 4 > z/a; touch left.tmp; chmod 0 z";
    project.change(script).await;
    let script = "test $(cat x/a y/a z/a z/out.tmp) = 123built; test ! -e left.tmp";
    assert!(project.change(script).await.files.is_empty());
}
