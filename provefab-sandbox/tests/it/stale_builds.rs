//! Each way in which a layer's build can be taken for the code under test.

use provefab_core::{ids::TaskId, ports::workspace::Workspace};

use crate::project::Project;

const BREAK: &str = "sed -i s/1/2/ src/value.rs";

/// A program that succeeds while `value` gives 1, with a library that it depends on.
fn program() -> Project {
    let package = |name| format!("[package]\nname = '{name}'\nedition = '2021'\n");
    Project::new(&[
        ("Cargo.toml", &(package("app") + "[dependencies]\nlib.path = 'lib'\n")),
        ("lib/Cargo.toml", &package("lib")),
        ("lib/src/lib.rs", ""),
        ("src/main.rs", "mod value;\nfn main() { assert!(value::VALUE == 1) }\n"),
        ("src/value.rs", "pub const VALUE: u8 = 1;\n"),
        ("src/other.rs", "pub const VALUE: u8 = 2;\n"),
        ("README", ""),
    ])
    .with_gate("cargo run")
}

#[tokio::test]
async fn only_what_changed_is_compiled_again() {
    let project = program();
    assert!(project.baseline().await[0].run.excerpt.raw().contains("Compiling lib"));
    let compiled = async |script| {
        let results = project.gates(&project.change(script).await.snapshot).await;
        assert!(results[0].passed(), "{results:?}");
        ["Compiling app", "Compiling lib"].map(|line| results[0].run.excerpt.raw().contains(line))
    };
    assert_eq!(
        compiled("echo text > README; ! cargo build 2>&1 | grep Compiling").await,
        [false; 2]
    );
    assert_eq!(compiled("echo >> src/value.rs").await, [true, false]);
}

/// Asserts that the gates pass on the base and fail after `script`, with overlays and with copies.
async fn is_caught(project: impl Fn() -> Project, script: &str) {
    Project::both_ways(project, async |it| assert!(!it.passes_after(script).await)).await;
}

#[tokio::test]
async fn an_edit_that_keeps_its_time() {
    let script = "cp -p src/value.rs /tmp/was; sed s/1/2/ /tmp/was > src/value.rs
        touch -r /tmp/was src/value.rs";
    is_caught(program, script).await;
}

#[tokio::test]
async fn an_edit_with_an_old_time() {
    is_caught(program, &format!("{BREAK}; touch -t 200101010000 src/value.rs")).await;
}

#[tokio::test]
async fn an_edit_older_than_a_rebuilt_layer() {
    Project::both_ways(program, async |project| {
        let change = project.change(BREAK).await;
        project.open().release(TaskId(1)).await.unwrap();
        assert_eq!(project.sh("ls ../home/checkouts/*/*/layers"), "");
        assert!(!project.gates(&change.snapshot).await[0].passed());
    })
    .await;
}

#[tokio::test]
async fn a_layer_from_the_future() {
    let project = || program().with_gate("find target -exec touch -t 206801010000 {} +");
    is_caught(project, &format!("{BREAK}; ! cargo run")).await;
}

#[tokio::test]
async fn a_file_that_becomes_a_link() {
    is_caught(program, "ln -sf other.rs src/value.rs").await;
}

#[tokio::test]
async fn a_link_that_is_pointed_elsewhere() {
    let project = || {
        let project = program();
        project.commit("mv src/value.rs src/good.rs; ln -s good.rs src/value.rs");
        project
    };
    is_caught(project, "ln -sf other.rs src/value.rs").await;
}

#[tokio::test]
async fn a_second_file_for_one_module() {
    is_caught(program, "mkdir src/value; cp src/other.rs src/value/mod.rs").await;
}

#[tokio::test]
async fn a_layer_built_from_a_file_that_set_up_rewrote() {
    let project = || program().with_setup("sed -i s/2/1/ src/value.rs; cargo build");
    Project::both_ways(project, async |project| {
        project.commit(BREAK);
        assert!(!project.baseline().await[0].passed());
        let change = project.change("echo text > README").await;
        assert!(!project.gates(&change.snapshot).await[0].passed());
    })
    .await;
}

#[tokio::test]
async fn a_layer_seeded_from_the_last_base() {
    Project::both_ways(program, async |project| {
        assert!(project.baseline().await[0].passed());
        project.commit(BREAK);
        assert!(!project.baseline().await[0].passed());
    })
    .await;
}

#[tokio::test]
async fn a_program_that_only_set_up_compiles() {
    let project = || {
        let mut project = program().with_setup("cargo fetch").with_setup("./bootstrap");
        project.commit("echo 'cargo b' > bootstrap; chmod +x bootstrap");
        project.options.gates = vec!["target/debug/app".into()];
        project
    };
    is_caught(project, BREAK).await;
}

#[tokio::test]
async fn what_set_up_builds_is_built_again_from_the_change() {
    let project = || {
        Project::new(&[("src/a.sh", "true\n"), ("src/b.sh", "true\n")])
            .with_setup("test -e dist || cp -r src dist")
            .with_gate("sh dist/a.sh && sh dist/b.sh")
    };
    Project::both_ways(project, async |project| {
        assert!(project.passes_after("echo : >> src/a.sh").await);
        for script in ["echo false > src/a.sh", "rm src/b.sh"] {
            assert!(!project.passes_after(script).await, "{script}");
        }
        let results = project.gates(&project.change("rm -r src").await.snapshot).await;
        assert!(results[0].run.excerpt.raw().contains("failed as it built this code again"));
    })
    .await;
}

#[tokio::test]
async fn a_build_that_set_up_installs_outside_the_tree() {
    let project = || {
        Project::new(&[("app", "true\n"), ("build", "cp app ~/app\n")])
            .with_setup("sh build")
            .with_gate("sh ~/app")
    };
    is_caught(project, "echo false > app").await;
}
