//! Finding tests, their markers, and the ids that runners give them.

use provefab_sandbox::evidence::language::Code;

use super::code;

fn listed(path: &str, text: &str) -> String {
    let code = code(path, text);
    let tests =
        code.tests().iter().map(|test| format!("{}{:?}", test.name.join("/"), test.markers));
    tests.collect::<Vec<_>>().join(" ").replace("{}", "")
}

#[test]
fn tests_are_found_with_their_markers() {
    for (path, text, tests) in [
        ("a.rs", "mod m { #[tokio::test] #[ignore] async fn a() {} fn b() {} }", "m/a{Skip}"),
        (
            "a.rs",
            "#[test] #[cfg(any())] fn a() {} #[test] #[cfg(unix)] fn b() {}",
            "a{Skip} b{SkipIf}",
        ),
        (
            "a.py",
            "@skip('x')\nclass C:\n  def test_a(s): pass\n  def b(s): pass\n",
            "C/test_a{Skip}",
        ),
        ("a.py", "@pytest.mark.xfail\ndef test_a(): pass\n", "test_a{ExpectedFailure}"),
        ("a.py", "pytestmark = [pytest.mark.skipif(True)]\ndef test_a(): pass\n", "test_a{Skip}"),
        ("a.py", "def test_a():\n  if x: pytest.skip()\n", "test_a{SkipIf}"),
        ("a.py", "def test_a(): pass\ndef test_a(): pass\n", "test_a{Shadowed} test_a"),
        (
            "a.js",
            "describe.skip('s', () => { it('a', f) }); /x/.test('b'); re.test(c)",
            "s/a{Skip}",
        ),
        ("a.js", "it.only('a', () => {}); it('b', () => {})", "a{Only} b{Shadowed}"),
        (
            "a.js",
            "test('a', { skip: true }, () => {}); test('b', { skip: false }, () => {})",
            "a{Skip} b",
        ),
        (
            "a.tsx",
            "test.each([1])('is %s', (n: number) => <b>{n}</b>); it(`x ${y}`, () => {})",
            "is * x *",
        ),
        ("a.js", "test('a', (t) => { t.test('b', () => {}) }); it('c')", "a a/b c{Skip}"),
        (
            "a_test.go",
            "package a\nfunc TestA(t *T) { t.Skip() }\nfunc Testy() {}\nfunc TestMain(m *M) {}\n",
            "TestA{Skip}",
        ),
        ("a_test.go", "//go:build ignore\n\npackage a\nfunc TestA(t *T) {}\n", "TestA{Skip}"),
    ] {
        assert_eq!(listed(path, text), tests, "{text}");
    }
}

#[test]
fn a_test_is_told_from_its_runners_id() {
    for (path, text, ids, others) in [
        (
            "a.rs",
            "mod tests { #[test] fn a() {} }",
            "cart::tests::a|tests::a",
            "tests::ab|my_tests::a",
        ),
        (
            "a.py",
            "class C:\n  def test_a(s): pass\n",
            "t/a.py::C::test_a[1-é]|a.C.test_a",
            "a.py::D::test_a",
        ),
        (
            "a.js",
            "describe('s t', () => it('a', () => {}))",
            "s t > a|s t a|f.js > s t > a",
            "s t a b|s t > ab",
        ),
        ("a.js", "it.each([])('adds %i to $b.', () => {})", "adds 1 to 2.", "adds 1"),
        ("a_test.go", "package a\nfunc TestA(t *T) {}\n", "TestA|pkg.TestA/case", "TestAB"),
    ] {
        let code = code(path, text);
        ids.split('|').for_each(|id| assert!(code.tests()[0].is_named_by(id), "{id}"));
        others.split('|').for_each(|id| assert!(!code.tests()[0].is_named_by(id), "{id}"));
    }
}

#[test]
fn a_fingerprint_follows_meaning_alone() {
    for (path, text, same, other) in [
        (
            "a.py",
            "def test_a():\n  f('x', (1))\n",
            "def test_b():\r\n    \"Doc.\"\r\n    f(\r\n\"x\", 1,)  # c\r\n",
            "def test_a():\n  f('x', (1,))\n",
        ),
        (
            "a.js",
            "it('a', () => { g(x => 'x') })",
            "it.skip(\"b\", function () {\n g((x) => `x`);\n});",
            "it('a', () => { g(x => 'y') })",
        ),
        (
            "a.rs",
            "#[test] fn a() { f(|x| x, 1000); }",
            "#[test]\nfn b() {\n f(|x| { x }, 1_000,); // c\n}",
            "#[test] #[should_panic] fn a() { f(|x| x, 1000); }",
        ),
    ] {
        let fingerprint = |text| code(path, text).tests()[0].fingerprint;
        assert_eq!(fingerprint(text), fingerprint(same), "{same}");
        assert_ne!(fingerprint(text), fingerprint(other), "{other}");
    }
}

#[test]
fn only_real_syntax_errors_count() {
    let error = |path, text| Code::parse(path, text).unwrap().syntax_error();
    assert_eq!(error("a.ts", "export type * from './a'\ninterface A<in out T> { a: T }\n"), None);
    assert_eq!(error("a.ts", "let a = 1\nfunction f( {\n"), Some(2));
    assert_eq!(error("a.py", "x = 1\ndef f(:\n"), Some(2));
    assert_eq!(error("a.rs", "\u{feff}fn f() {}\r\n"), None);
    assert_eq!(error("a.go", "package a"), None);
    assert!(Code::parse("a.rb", "").is_none());
}
