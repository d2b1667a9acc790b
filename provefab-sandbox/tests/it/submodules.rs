//! Submodules and LFS files are filled in, from the user's clone or from where they live.

use jiff::Timestamp;
use provefab_core::ports::{gates::GateRunner, workspace::Workspace};
use provefab_sandbox::{Remote, Source};

use crate::project::{Project, paths};

/// The submodule `vendor/lib`, which has one of its own.
fn nested() -> Project {
    let project = Project::new(&[("a", "")]);
    project.commit(
        "add() { git -c protocol.file.allow=always submodule -q \"$@\"; }
         for name in inner lib; do (
             git init -q ../$name; cd ../$name; echo $name > file
             [ $name = inner ] || add add ../inner deep
             git add -A; git commit -qm start
         ); done
         add add ../lib vendor/lib; add update --init --recursive",
    );
    project
        .with_setup("git submodule update --init")
        .with_setup("test -s vendor/lib/deep/file")
        .with_gate("cat vendor/lib/file vendor/lib/deep/file && git status --porcelain")
}

#[tokio::test]
async fn submodules_come_from_the_clone_for_set_up_agents_and_gates() {
    Project::both_ways(nested, async |project| {
        project.sh("rm -rf ../lib ../inner");
        let change =
            project.change("grep lib vendor/lib/file; echo 1 | tee a vendor/lib/file").await;
        assert_eq!(paths(&change), ["a"]);
        assert_eq!(project.gates(&change.snapshot).await[0].run.excerpt.raw(), "lib\ninner\n");
        assert!(!project.passes_after("rm -r vendor/lib").await);
    })
    .await;
}

#[tokio::test]
async fn submodules_come_from_beside_the_remote() {
    let project = nested();
    let url = project.path("clone").to_string_lossy().into();
    let repository = project.open_from(Source::Remote(Remote { url, token: None }));
    let base = repository.base().await.unwrap().snapshot();
    let results = repository.run(&base, &project.options.gates, &project.path("logs")).await;
    assert_eq!(results.unwrap()[0].run.excerpt.raw(), "lib\ninner\n");
}

/// Shell that prints the pointer to a file with the line `$1`, and names its place `$place`.
const POINTER: &str = r#"pointer() {
    id=$(echo $1 | sha256sum | cut -c-64)
    place=.git/lfs/objects/$(echo $id | cut -c1-2)/$(echo $id | cut -c3-4)/$id
    printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n' $id
}"#;

#[tokio::test]
async fn lfs_files_are_filled_in_and_committed_as_pointers() {
    let project = || {
        let project = Project::new(&[(".gitattributes", "*.bin filter=lfs -text\n")]);
        project.commit(&format!(
            "{POINTER}; pointer one > a.bin; cp a.bin same.bin; mkdir -p $(dirname $place)
             echo one > $place"
        ));
        project.with_gate("cat a.bin same.bin new.dat && git status --porcelain")
    };
    Project::both_ways(project, async |project| {
        let script = "grep one a.bin; touch same.bin; echo two | tee a.bin new.dat
            echo '*.dat filter=lfs' >> .gitattributes";
        let change = project.change(script).await;
        assert_eq!(paths(&change), [".gitattributes", "a.bin", "new.dat"]);
        assert_eq!(project.gates(&change.snapshot).await[0].run.excerpt.raw(), "two\none\ntwo\n");

        let repository = project.open();
        let commit = repository.commit(&change.snapshot, "Fix", Timestamp::UNIX_EPOCH).await;
        repository.push("result", &commit.unwrap()).await.unwrap();
        project.sh(&format!(
            "{POINTER}; pointer two > ../wanted; grep two $place
             for it in a.bin new.dat; do git show result:$it | cmp - ../wanted; done"
        ));
    })
    .await;
}
