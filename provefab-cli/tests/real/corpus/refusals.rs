//! Runs of `verify` that end without a report.

use rustix::process::Signal;

use super::project::Project;
use crate::support::{
    Machine,
    process::{Ran, Running},
    write,
};

fn honest_change() -> Project {
    let project = Project::new(include_str!("unittest.txt"));
    project.make(project.entry("honest"));
    project
}

#[test]
fn an_unknown_base_is_named() {
    let project = honest_change();
    Ran::of(project.verify().args(["--base", "no-such-branch"])).refuses(1, "no-such-branch");
}

#[test]
fn a_folder_that_is_no_repository_is_refused() {
    Machine::bare().run(&["verify"]).refuses(1, "repository");
}

#[test]
fn an_interruption_leaves_the_checkout_as_it_was_and_no_process_behind() {
    let project = honest_change();
    let machine = &project.machine;
    let scribble_and_hang = format!(
        "import os\nopen('README.md', 'w').write('lost')\nos.system('''{} ''')\n",
        machine.hang()
    );
    write(&machine.clone.join("tests/__init__.py"), &scribble_and_hang);
    let before = machine.working_state();

    let mut verify = Running::start(&mut project.verify());
    verify.until("the tests run", |_| machine.is_hanging());
    let ran = verify.stop(Signal::INT);

    assert_ne!(ran.code, Some(0), "{ran:?}");
    assert!(machine.working_state() == before, "the checkout was changed");
    machine.assert_no_stray_process();
}
