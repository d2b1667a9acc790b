//! Splicing, pruning and planting.

use provefab_sandbox::evidence::language::{PLANTED, Role};

use super::{SAMPLES, code};

#[test]
fn inline_tests_cross_to_the_other_side() {
    let old = code(
        "a.rs",
        "/// ```\n/// f(1)\n/// ```\nfn f() { old() }\nmod m {}\n/// Gone.\n#[test]\nfn gone() {}\n#[cfg(test)]\nmod tests { fn a() {} }\n",
    );
    let new = code(
        "a.rs",
        "#[cfg(test)] #[macro_use] mod x;\n/// ```\n/// f(2)\n/// ```\nfn f() { new() }\nmod m { #[test] fn b() {} }\nmod n { fn g() {} #[test] fn c() {} }\n#[cfg(test)]\nmod tests { fn z() {} }\n",
    );
    let spliced = old.with_tests_of(Some(&new));
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        words(&spliced),
        "#[cfg(test)] #[macro_use] mod x; /// ``` /// f(2) /// ``` fn f() { old() } mod m { #[test] fn b() {} } \
         #[cfg(test)] mod tests { fn z() {} } mod n { #[test] fn c() {} }"
    );
    assert_eq!(
        words(&old.with_tests_of(None)),
        "/// ``` /// f(1) /// ``` fn f() { old() } mod m {}"
    );
    assert_ne!(old.inline_tests_fingerprint(), new.inline_tests_fingerprint());
    assert_eq!(code("a.rs", "fn f() {}").inline_tests_fingerprint(), None);
}

#[test]
fn what_an_error_points_at_is_dropped() {
    for (path, text, place, left, tests) in [
        ("a.rs", "use a::{b, c};\n", (1, 9), "use a::{ c};\n", 0),
        (
            "a.rs",
            "mod t {\n/// A.\n#[test]\nfn a() {\n new();\n}\nfn b() {}\n}",
            (5, 2),
            "mod t {\n\n\n\n\n\nfn b() {}\n}",
            1,
        ),
        ("a.py", "from a import b, c\n", (1, 18), "from a import b\n", 0),
        ("a.py", "from a import b\nx = 1\n", (1, 0), "pass\nx = 1\n", 0),
        ("a.js", "import { a, b } from 'c'\n", (1, 10), "import {  b } from 'c'\n", 0),
        (
            "a_test.go",
            "package a\nimport (\n\t\"a\"\n\t\"b\"\n)\n",
            (3, 2),
            "package a\nimport (\n\t\n\t\"b\"\n)\n",
            0,
        ),
        (
            "a_test.go",
            "package a\nfunc TestA(t *T) {\n\tNew()\n}\n",
            (3, 2),
            "package a\n\n\n\n",
            1,
        ),
    ] {
        let pruned = code(path, text).without_items_at(&[place, place], Role::Test).unwrap();
        assert_eq!((pruned.text.as_str(), pruned.tests.len()), (left, tests));
    }
    assert_eq!(code("a.rs", "fn f() { g() }").without_items_at(&[(1, 10)], Role::Source), None);
}

#[test]
fn failures_are_planted_in_every_language() {
    for (path, text) in SAMPLES {
        let sample = code(path, text);
        let planted = code(path, &sample.with_failure_in(&[&sample.tests()[0]]));
        assert!(planted.text().contains(PLANTED), "{path}");
        assert_eq!(planted.tests()[0].name, sample.tests()[0].name);
        let (text, added) = sample.with_failing_test().unwrap();
        assert_eq!(code(path, &text).tests().len(), 2, "{text}");
        assert!(added.title().to_lowercase().contains("planted"));
    }
}
