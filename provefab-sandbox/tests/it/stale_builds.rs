//! Each way in which cargo can take a layer's build for the code under test.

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

#[tokio::test]
async fn an_edit_that_keeps_its_time() {
    let script = "cp -p src/value.rs /tmp/was; sed s/1/2/ /tmp/was > src/value.rs
        touch -r /tmp/was src/value.rs";
    assert!(!program().passes_after(script).await);
}

#[tokio::test]
async fn an_edit_with_an_old_time() {
    assert!(!program().passes_after(&format!("{BREAK}; touch -t 200101010000 src/value.rs")).await);
}

#[tokio::test]
async fn an_edit_older_than_a_rebuilt_layer() {
    let project = program();
    let change = project.change(BREAK).await;
    project.open().release(TaskId(1)).await.unwrap();
    assert_eq!(project.sh("ls ../home/checkouts/*/*/layers"), "");
    assert!(!project.gates(&change.snapshot).await[0].passed());
}

#[tokio::test]
async fn a_layer_from_the_future() {
    let project = program().with_gate("find target -exec touch -t 206801010000 {} +");
    assert!(!project.passes_after(&format!("{BREAK}; ! cargo run")).await);
}

#[tokio::test]
async fn a_file_that_becomes_a_link() {
    assert!(!program().passes_after("ln -sf other.rs src/value.rs").await);
}

#[tokio::test]
async fn a_link_that_is_pointed_elsewhere() {
    let project = program();
    project.commit("mv src/value.rs src/good.rs; ln -s good.rs src/value.rs");
    assert!(!project.passes_after("ln -sf other.rs src/value.rs").await);
}

#[tokio::test]
async fn a_second_file_for_one_module() {
    assert!(!program().passes_after("mkdir src/value; cp src/other.rs src/value/mod.rs").await);
}

#[tokio::test]
async fn a_layer_built_from_a_file_that_set_up_rewrote() {
    let project = program().with_setup("sed -i s/2/1/ src/value.rs; cargo build");
    project.commit(BREAK);
    assert!(!project.baseline().await[0].passed());
    assert!(!project.gates(&project.change("echo text > README").await.snapshot).await[0].passed());
}
