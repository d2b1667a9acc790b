//! Rust.

mod modules;

use std::sync::LazyLock;

pub(super) use modules::is_test_module;

use super::{
    Declared, Edit, Grammar, Language, Marker, Node, PLANTED, REACH_VARIABLE, Shape, is_among,
    split_path,
};

const SHAPES: &[(Shape, &str)] = &[
    (Shape::Function, "function_item"),
    (Shape::Lambda, "closure_expression"),
    (Shape::Scope, "mod_item impl_item trait_item"),
    (Shape::Block, "block"),
    (Shape::If, "if_expression"),
    (Shape::Case, "match_arm"),
    (Shape::Loop, "for_expression while_expression loop_expression"),
    (Shape::Return, "return_expression"),
    (Shape::Jump, "break_expression continue_expression"),
    (Shape::Statement, "expression_statement"),
    (Shape::Binding, "let_declaration const_item static_item assignment_expression"),
    (Shape::Update, "compound_assignment_expr"),
    (Shape::Call, "call_expression macro_invocation"),
    (Shape::Binary, "binary_expression range_expression"),
    (Shape::Unary, "unary_expression negative_literal"),
    (Shape::Member, "field_expression scoped_identifier"),
    (Shape::Collection, "array_expression tuple_expression tuple_pattern slice_pattern or_pattern"),
    (Shape::Group, "parenthesized_expression"),
    (Shape::Name, "identifier field_identifier"),
    (Shape::Text, "string_literal raw_string_literal char_literal"),
    (Shape::Number, "integer_literal float_literal"),
    (Shape::Bool, "boolean_literal"),
    (Shape::Import, "use_declaration extern_crate_declaration"),
    (Shape::Type, "type_arguments type_parameters array_type"),
    (Shape::Attribute, "attribute_item inner_attribute_item"),
    (Shape::Comment, "line_comment block_comment"),
];

pub(super) struct Rust;

impl Language for Rust {
    fn name(&self) -> &'static str {
        "rust"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn grammar(&self) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> =
            LazyLock::new(|| Grammar::new(tree_sitter_rust::LANGUAGE.into(), SHAPES));
        &GRAMMAR
    }

    fn is_test_file(&self, path: &str, among_tests: bool) -> bool {
        among_tests || split_path(path).1 == "tests.rs"
    }

    fn is_grammar_gap(&self, line: &str) -> bool {
        // Macros take any tokens, and the grammar does not.
        ["$", "~", "unsafe extern", "safe fn", "safe static", "&raw", "#["]
            .iter()
            .any(|gap| line.contains(gap))
    }

    fn tests<'a>(&self, root: Node<'a>) -> Vec<Declared<'a>> {
        let functions =
            root.walk().filter(|node| node.is(Shape::Function) && has_test_attribute(*node));
        let declare = |node: Node<'a>| {
            let scopes = || node.upwards().filter(|it| *it == node || it.kind() == "mod_item");
            let mut name: Vec<_> = scopes().map(|it| it.field_text("name").to_owned()).collect();
            name.reverse();
            let is_input = |it: &Node| is_among(attribute_name(*it), "should_panic case test_case");
            Some(Declared {
                name,
                node,
                body: node.field("body")?,
                inputs: node.attributes().filter(is_input).collect(),
                markers: scopes().flat_map(Node::attributes).filter_map(marker_of).collect(),
            })
        };
        functions.filter_map(declare).collect()
    }

    fn inline_tests<'a>(&self, root: Node<'a>) -> Vec<Node<'a>> {
        let (mut items, mut lists) = (Vec::new(), vec![root]);
        while let Some(list) = lists.pop() {
            for item in list.children().filter(|item| !item.is(Shape::Attribute)) {
                let makes_tests = || {
                    item.kind() != "macro_definition"
                        && item.walk().take(2).any(|it| it.kind() == "macro_invocation")
                        && item.text().contains("#[test]")
                };
                if is_for_tests(item) || has_test_attribute(item) || makes_tests() {
                    items.push(item);
                } else if item.is(Shape::Scope) {
                    lists.extend(item.field("body"));
                }
            }
        }
        items.sort_by_key(|item| item.index);
        items
    }

    fn plant(&self, test: &Declared<'_>) -> Vec<Edit> {
        let must_panic = test.node.attributes().any(|it| attribute_name(it) == "should_panic");
        let failure = if must_panic { "return".into() } else { format!("panic!(\"{PLANTED}\")") };
        let inner =
            test.body.children().take_while(|it| it.kind() == "inner_attribute_item").last();
        let at = inner.map_or(test.body.start() + 1, Node::end);
        vec![Edit::insert(at, format!(" if true {{ {failure}; }}"))]
    }

    fn failing_test(&self, neighbour: &Declared<'_>) -> Option<Edit> {
        let test = format!("\n#[test]\nfn provefab_planted() {{ panic!(\"{PLANTED}\"); }}\n");
        Some(Edit::insert(neighbour.node.end(), test))
    }

    fn probe(&self, site: Node<'_>, id: u32, _: u32) -> Option<Vec<Edit>> {
        let is_constant = |node: Node| {
            is_among(node.kind(), "const_item static_item const_block array_type type_arguments")
                || node
                    .children()
                    .any(|it| it.kind() == "function_modifiers" && it.text().contains("const"))
        };
        let function =
            site.upwards().skip(1).find(|node| node.is(Shape::Function) || is_constant(*node));
        if !site.is_statement() || function.is_some_and(is_constant) {
            return None;
        }
        // It names `std` itself, for crates that go without it.
        let probe = format!(
            "#[allow(warnings, unused_extern_crates, unused_qualifications, unused_results)] {{ \
             extern crate std as provefab; \
             static SEEN: provefab::sync::atomic::AtomicBool = provefab::sync::atomic::AtomicBool::new(false); \
             if !SEEN.swap(true, provefab::sync::atomic::Ordering::Relaxed) {{ \
             provefab::env::var_os(\"{REACH_VARIABLE}\").map(|path| \
             provefab::fs::OpenOptions::new().append(true).create(true).open(path).map(|mut file| \
             provefab::io::Write::write_all(&mut file, b\"{id}\\n\"))); }} }} "
        );
        Some(vec![Edit::insert(site.code.documentation_start(site.extent().start), probe)])
    }

    fn plain_results(&self, function: Node<'_>) -> &'static [&'static str] {
        let result = function.field("return_type").map(Node::compact).unwrap_or_default();
        let (outer, inner) = result.split_once('<').unwrap_or((&result, ""));
        match outer.rsplit("::").next().unwrap_or(outer) {
            "bool" => &["true", "false"],
            "Option" => &["None"],
            "String" => &["String::new()"],
            "Vec" => &["Vec::new()"],
            "&str" | "&'staticstr" => &["\"\""],
            "f32" | "f64" => &["0.0"],
            "Result" if inner.starts_with("()") => &["Ok(())"],
            number if is_among(number, "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize") => {
                &["0"]
            }
            _ => &[],
        }
    }

    fn test_awareness(&self) -> &'static str {
        r#"cfg!\(.*\btest\b|#\[cfg\((test|not\(test\))\)\]|(current_exe|thread::current|env::args|Backtrace).*"[^"]*(test|deps)|"(RUST_TEST_|NEXTEST)"#
    }

    fn imports(&self, path: &str, root: Node<'_>) -> Vec<Vec<String>> {
        modules::imports(path, root)
    }
}

/// The last part of an attribute's path.
fn attribute_name(attribute: Node<'_>) -> &str {
    let path = attribute.first().and_then(Node::first).map_or("", Node::text);
    path.rsplit("::").next().unwrap_or(path)
}

fn has_test_attribute(item: Node<'_>) -> bool {
    const NAMES: &str = "test rstest test_case quickcheck proptest";
    item.attributes().any(|attribute| is_among(attribute_name(attribute), NAMES))
}

/// Whether `item` is compiled only under `cfg(test)`.
fn is_for_tests(item: Node<'_>) -> bool {
    let inner = item
        .field("body")
        .filter(|_| item.kind() == "mod_item")
        .into_iter()
        .flat_map(Node::children);
    item.attributes()
        .chain(inner.take_while(|it| it.kind() == "inner_attribute_item"))
        .any(needs_test)
}

fn needs_test(attribute: Node<'_>) -> bool {
    attribute_name(attribute) == "cfg"
        && attribute.tokens().filter(|token| is_among(token.text(), "test doctest")).any(|token| {
            let lists = token.upwards().filter(|it| it.kind() == "token_tree");
            lists.filter_map(Node::previous).all(|name| is_among(name.text(), "cfg all"))
        })
}

fn marker_of(attribute: Node<'_>) -> Option<Marker> {
    let text = attribute.compact();
    match attribute_name(attribute) {
        "ignore" => Some(Marker::Skip),
        "cfg_attr" if text.contains(",ignore") => Some(Marker::SkipIf),
        "cfg"
            if ["any()", "(false)", "not(test)", "not(all())"]
                .iter()
                .any(|it| text.contains(it)) =>
        {
            Some(Marker::Skip)
        }
        "cfg" if text != "#[cfg(test)]" => Some(Marker::SkipIf),
        _ => None,
    }
}
