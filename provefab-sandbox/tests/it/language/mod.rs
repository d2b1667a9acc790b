//! What is told from paths and syntax alone.

mod findings;
mod lines;
mod properties;
mod rewrites;
mod roles;
mod tests;

use provefab_sandbox::evidence::language::Code;

fn code(path: &str, text: &str) -> Code {
    let code = Code::parse(path, text).expect("the language is built in");
    assert_eq!(code.syntax_error(), None, "{text}");
    code
}

/// A file in each language, with source and tests.
const SAMPLES: &[(&str, &str)] = &[
    ("cart.rs", include_str!("samples/cart.rs.txt")),
    ("cart.py", include_str!("samples/cart.py.txt")),
    ("cart.js", include_str!("samples/cart.js.txt")),
    ("cart.ts", include_str!("samples/cart.js.txt")),
    ("cart_test.go", include_str!("samples/cart.go.txt")),
];
