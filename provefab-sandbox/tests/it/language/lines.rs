//! Changed lines and their mutants.

use super::code;

#[test]
fn changed_lines_are_those_whose_meaning_changed() {
    for (path, old, new, lines) in [
        (
            "a.py",
            "def f(a):\n  return g(a, 'x')\n",
            "def f(a):\r\n  '''Doc.'''\r\n  return (g(\r\n a, \"x\",\r\n))\r\n",
            "",
        ),
        (
            "a.py",
            "def f(a):\n  if a:\n    g()\n    h()\n",
            "def f(a):\n  if a:\n    g()\n  h()\n",
            "3Call 4Call",
        ),
        ("a.py", "def f(a):\n  g()\n", "def f(a):\n  g()\n  h()\n", "3Call"),
        ("a.py", "__version__ = '1'\nA = 1\n", "__version__ = '2'\nA = 2\n", "1Version 2Load"),
        (
            "a.js",
            "function f() {\n  return a + b * c\n}",
            "function f() {\n  return (a + b) * c;\n}",
            "2Call",
        ),
        ("a.js", "function f() {\n  g()\n  h()\n}", "function f() {\n  h()\n}", "2Call"),
        ("a.rs", "fn f() {}\n", "fn f() {}\n#[cfg(test)]\nmod t { fn g() { h() } }\n", ""),
        (
            "a.rs",
            "fn f() {\n  a();\n}\n",
            "fn e() {\n  b();\n}\nfn f() {\n  a();\n}\n",
            "1Call 2Call 3Call",
        ),
        (
            "a.go",
            "package a\nfunc f() {\n\tg(1)\n}\n",
            "package a\n\n// F.\nfunc f() {\n\tg(2)\n}\n",
            "5Call",
        ),
    ] {
        let changed = code(path, new).changed_lines(Some(&code(path, old)));
        let changed: Vec<_> =
            changed.iter().map(|it| format!("{}{:?}", it.line, it.effect)).collect();
        assert_eq!(changed.join(" "), lines, "{new}");
    }
}

fn mutants(path: &str, text: &str) -> String {
    let code = code(path, text);
    let mutations = code.mutations(&code.changed_lines(None));
    let shown =
        mutations.iter().map(|it| format!("{} → {}", &text[it.bytes.clone()], it.replacement));
    shown.collect::<Vec<_>>().join(" | ")
}

#[test]
fn each_family_has_its_mutants() {
    for (path, text, expected) in [
        ("a.rs", "fn f() -> bool { a < b }", "a < b → false | a < b → true | < → <= | < → >="),
        (
            "a.rs",
            "fn f() { if let A = b { c.d(); } n += 255u8; }",
            "c.d(); →  | n += 255u8; →  | += → -= | 255u8 → 254u8",
        ),
        (
            "a.py",
            "def f():\n  return a.strip() or not b\n",
            "a.strip() → a | a.strip() or not b → None | or → and | not b → b",
        ),
        (
            "a.py",
            "x = 'a' if b not in c else True\n",
            "'a' → \"\" | b not in c → False | b not in c → True | not in → in | True → False",
        ),
        (
            "a.ts",
            "function f(a: 1) { while (a) { i++; break } }",
            "a → false | i++; → void 0; | ++ → -- | break → continue",
        ),
        ("a.js", "x = Math.min(a * 2, '')", "min → max | * → / | 2 → 3 | '' → \"mutant\""),
        (
            "a.go",
            "package a\nfunc f() error {\n\tif a {\n\t\treturn g()\n\t}\n}\n",
            "a → false && (a) | a → true || (a) | g() → nil",
        ),
    ] {
        assert_eq!(mutants(path, text), expected, "{text}");
    }
}

#[test]
fn arid_and_excluded_code_is_left_alone() {
    for (path, text) in [
        (
            "a.py",
            "import a\ndef f(x: A[1]):\n  if x > 1:\n    self.logger.info('a', x + 1)\n  y = 2  # pragma: no mutate\n",
        ),
        (
            "a.py",
            "VERSION = '1.0'\nE = ValueError('wording')\nif __name__ == '__main__':\n  f(1)\n",
        ),
        (
            "a.js",
            "const a = require('a')\nconsole.log(1)\n// Stryker disable next-line all\nb = 1\n",
        ),
        (
            "a.rs",
            "#[mutants::skip]\nfn f() -> u8 { 1 + 1 }\nfn g() { debug!(\"{}\", 1); }\n#[test]\nfn t() { h(1); }",
        ),
        ("a.go", "package a\nimport \"log\"\nfunc f() {\n\tlog.Printf(\"a\", 1)\n}\n"),
    ] {
        assert_eq!(mutants(path, text), "", "{text}");
    }
}
