//! What holds for any text, however broken.

use proptest::{prelude::*, test_runner::RngSeed};
use provefab_sandbox::evidence::language::{
    ChangedFile, Code, Located, Role, special_cases, syntax_findings,
};

use super::{SAMPLES, code};

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn damaged_files_cause_no_panic(
        (path, text) in prop::sample::select(SAMPLES),
        at in 0..900usize,
        length in 0..60usize,
        filler in r#"[ -~é\n\r\t"'{}()]{0,12}"#,
    ) {
        let (from, to) = (text.floor_char_boundary(at), text.floor_char_boundary(at + length));
        let damaged = format!("{}{filler}{}", &text[..from], &text[to..]);
        for role in [Role::Source, Role::Test] {
            let files = [ChangedFile::new(path, role, Some(text.into()), Some(damaged.clone()))];
            let (old, new) = (files[0].old.as_ref(), files[0].new.as_ref().unwrap());
            let tests: Vec<_> = new.tests().iter().map(|test| Located { code: new, test }).collect();
            let findings = [syntax_findings(&files), special_cases(&files, &tests)].concat();
            prop_assert!(findings.iter().all(|finding| finding.path == path));
            let lines = new.changed_lines(old);
            prop_assert!(lines.is_sorted_by_key(|it| it.line));
            for mutation in new.mutations(&lines) {
                prop_assert_ne!(new.mutated(&mutation), new.text());
                prop_assert!(new.patch(&mutation).starts_with("--- a/"));
            }
            prop_assert!(new.with_probes(&lines, 0).text.len() >= damaged.len());
            let _ = (new.with_tests_of(old), new.with_failing_test(), new.imports());
            let _ = new.with_failure_in(&new.tests().iter().collect::<Vec<_>>());
            let _ = new.without_items_at(&[(at as u32 / 30, length as u32)], role);
        }
    }

    #[test]
    fn comments_and_line_ends_change_nothing(
        (path, text) in prop::sample::select(SAMPLES),
        at in 0..20usize,
        comment in "[a-z é]{0,12}",
    ) {
        let comment = format!("{} {comment}", if path.ends_with(".py") { "#" } else { "//" });
        let mut lines: Vec<_> = text.lines().collect();
        lines.insert(at, &comment);
        let (old, new) = (code(path, text), code(path, &format!("\u{feff}{}\r\n", lines.join("\r\n"))));
        prop_assert_eq!(new.changed_lines(Some(&old)), []);
        prop_assert_eq!(new.fingerprint(), old.fingerprint());
    }
}

#[test]
fn every_mutant_parses_and_its_patch_makes_it() {
    let folder = tempfile::tempdir().unwrap();
    let repository = git2::Repository::init(folder.path()).unwrap();
    for (name, text) in SAMPLES {
        let (path, text) = (format!("é {name}"), text.trim_end().replace('\n', "\r\n"));
        let sample = code(&path, &text);
        let mutations = sample.mutations(&sample.changed_lines(None));
        assert!(mutations.len() > 15, "{path}");
        for mutation in mutations {
            let mutated = code(&path, &sample.mutated(&mutation));
            std::fs::write(folder.path().join(&path), &text).unwrap();
            std::fs::write(repository.path().join("patch"), sample.patch(&mutation)).unwrap();
            let mut git = std::process::Command::new("git");
            git.args(["-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", ".git/patch"]);
            assert!(git.current_dir(&folder).status().unwrap().success());
            assert_eq!(std::fs::read_to_string(folder.path().join(&path)).unwrap(), mutated.text());
        }
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let deep = format!("x = {}1{}", "[".repeat(50_000), "]".repeat(50_000));
    assert_eq!(Code::parse("a.js", deep).unwrap().syntax_error(), None);
}
