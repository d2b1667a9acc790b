//! `provefab fix` on projects from the registries, with their own dependencies and suites.

use std::{env, process::Command};

use serde_json::json;

use crate::support::{Machine, process::Ran, text};

/// A project, and a change to one of its files that an agent gets wrong before it gets it right.
struct Project {
    /// Shell that puts the project's files into the current folder.
    download: &'static str,
    file: &'static str,
    /// A `sed` command that leaves the file valid, and breaks one of the project's own tests.
    mistake: &'static str,
    /// What that failure prints, and so what the second attempt must be told.
    failure: &'static str,
    /// The `sed` command that undoes the mistake.
    undo: &'static str,
    /// What the second attempt adds to the file.
    addition: &'static str,
    test_gate: &'static str,
}

/// `command` with the variables that lead package managers to their mirrors.
pub fn online(command: &mut Command) -> &mut Command {
    let starts =
        ["PIP_", "NPM_CONFIG_", "SSL_CERT_", "NODE_EXTRA_CA_", "CARGO_HTTP_", "REQUESTS_CA_"];
    command.envs(env::vars().filter(|(name, _)| {
        let name = name.to_uppercase();
        starts.iter().any(|start| name.starts_with(start)) || name.ends_with("_PROXY")
    }))
}

fn check(project: Project) {
    let Project { download, file, mistake, failure, undo, addition, test_gate } = project;
    let machine = Machine::bare();
    machine.settings("");
    let mut shell = machine.command("sh");
    // A home of its own, so that set-up finds none of the dependencies downloaded already.
    shell.env("HOME", machine.root.join("tmp")).args(["-euc", download]);
    Ran::of(online(&mut shell)).exits(0);
    machine.commit_all();
    machine.answers("plan", json!({"kind": "feature", "summary": "Add the constant."}));
    machine.does(
        "implement",
        &format!(
            "case $prompt in\n\
             *'The tests do not show enough yet'*) ;;\n\
             *'{failure}'*) sed -i '{undo}' {file}; printf '{addition}' >> {file} ;;\n\
             *) sed -i '{mistake}' {file} ;;\n\
             esac"
        ),
    );
    let before = machine.working_state();

    let ran = Ran::of(online(&mut machine.provefab(&["fix", "Export the answer", "--json"])));

    let task = ran.exits(0).json();
    assert!(text(&task, "body").contains(test_gate), "{task}");
    let change = machine.git(&["diff", "--numstat", "trunk", text(&task, "branch")]);
    assert_eq!(change, format!("{}\t0\t{file}", addition.lines().count()));
    assert_eq!(machine.working_state(), before);
    machine.assert_no_stray_process();
}

#[test]
fn a_rust_crate() {
    check(Project {
        download: "cargo info --quiet pretty_assertions@1.4.1
            cp -r \"$HOME\"/.cargo/registry/src/*/pretty_assertions-1.4.1/. .
            rm .cargo-ok",
        file: "src/printer.rs",
        mistake: "s/Diff\"/Dfif\"/",
        failure: "test result: FAILED",
        undo: "s/Dfif/Diff/",
        addition: "\n// The answer is 42.\n",
        test_gate: "cargo test --workspace",
    });
}

#[test]
fn a_python_package() {
    check(Project {
        download: "python3 -m pip download --quiet --no-deps --no-binary itsdangerous \
                --dest \"$HOME\" itsdangerous==2.2.0
            tar -xzf \"$HOME\"/itsdangerous-2.2.0.tar.gz --strip-components=1 --no-same-owner",
        file: "src/itsdangerous/encoding.py",
        mistake: "s/base64.urlsafe_b64encode/base64.b85encode/",
        failure: "FAILED tests/",
        undo: "s/base64.b85encode/base64.urlsafe_b64encode/",
        addition: "\nANSWER = 42\n",
        test_gate: "pytest",
    });
}

#[test]
fn a_javascript_package() {
    check(Project {
        download: "npm pack --silent --pack-destination \"$HOME\" shell-quote@1.7.3
            tar -xzf \"$HOME\"/shell-quote-1.7.3.tgz --strip-components=1 --no-same-owner",
        file: "index.js",
        mistake: "s/exports.quote =/exports.qoute =/",
        failure: "quote is not a function",
        undo: "s/exports.qoute/exports.quote/",
        addition: "\nexports.answer = 42;\n",
        test_gate: "npm",
    });
}
