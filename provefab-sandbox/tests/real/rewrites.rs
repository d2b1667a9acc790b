//! Probes and planted failures, built and run by each language's own tools.

use std::{fs, process::Command};

use provefab_sandbox::evidence::language::{Code, PLANTED, REACH_VARIABLE};

/// Whether `shell` passed on `text`, what it printed, and the ids that probes wrote.
fn run(name: &str, text: &str, shell: &str) -> (bool, String, Vec<u32>) {
    let folder = tempfile::tempdir().unwrap();
    let reach = folder.path().join("reach");
    fs::write(folder.path().join(name), text).unwrap();
    let output = Command::new("sh")
        .args(["-c", shell])
        .current_dir(&folder)
        .env(REACH_VARIABLE, &reach)
        .output()
        .unwrap();
    let ids = fs::read_to_string(reach)
        .unwrap_or_default()
        .lines()
        .map(|id| id.parse().unwrap())
        .collect();
    (
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        ids,
    )
}

/// `passed_over` are the lines of the sample that its test does not run.
fn check(name: &str, text: &str, shell: &str, passed_over: &[u32]) {
    let code = Code::parse(name, text).unwrap();
    let probed = code.with_probes(&code.changed_lines(None), 5);
    let (passed, output, ids) = run(name, &probed.text, shell);
    assert!(passed, "{output}");
    let silent = probed.probes.iter().filter(|(id, _)| !ids.contains(id));
    assert_eq!(silent.flat_map(|(_, lines)| lines.clone()).collect::<Vec<_>>(), passed_over);
    assert!(ids.len() <= probed.probes.len(), "each is written once: {ids:?}");
    for planted in [code.with_failure_in(&[&code.tests()[0]]), code.with_failing_test().unwrap().0]
    {
        let (passed, output, _) = run(name, &planted, shell);
        assert!(
            !passed
                && output.contains(PLANTED)
                && !output.contains("could not compile")
                && !output.contains("aborting"),
            "{output}"
        );
    }
}

#[test]
fn rust() {
    let text = include_str!("../it/language/samples/cart.rs.txt");
    for edition in [2015, 2024] {
        check(
            "cart.rs",
            text,
            &format!("rustc --test --edition {edition} cart.rs && ./cart"),
            &[20, 21, 22, 23, 24, 25],
        );
    }
}

#[test]
fn python() {
    let text = include_str!("../it/language/samples/cart.py.txt");
    check("cart.py", text, "python3 -m unittest cart", &[17, 20, 21, 22, 23]);
}

#[test]
fn javascript() {
    let text = include_str!("../it/language/samples/cart.js.txt");
    check("cart.js", text, "node --test cart.js", &[16, 18, 20]);
}

#[test]
fn go() {
    let text = include_str!("../it/language/samples/cart.go.txt");
    check("cart_test.go", text, "go test -count=1 cart_test.go", &[19, 21, 26, 27]);
}
