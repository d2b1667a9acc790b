//! Go.

use std::{ops::Range, sync::LazyLock};

use super::{
    Declared, Edit, Grammar, Language, Marker, Node, PLANTED, REACH_VARIABLE, Shape, is_among,
};

const SHAPES: &[(Shape, &str)] = &[
    (Shape::Function, "function_declaration method_declaration"),
    (Shape::Lambda, "func_literal"),
    (Shape::Block, "block statement_list"),
    (Shape::If, "if_statement"),
    (Shape::Case, "expression_case default_case type_case communication_case"),
    (Shape::Loop, "for_statement for_clause"),
    (Shape::Return, "return_statement"),
    (Shape::Jump, "break_statement continue_statement"),
    (Shape::Statement, "expression_statement"),
    (Shape::Binding, "short_var_declaration var_spec const_spec assignment_statement"),
    (Shape::Update, "inc_statement dec_statement"),
    (Shape::Call, "call_expression"),
    (Shape::Binary, "binary_expression"),
    (Shape::Unary, "unary_expression"),
    (Shape::Member, "selector_expression"),
    (Shape::Collection, "literal_value"),
    (Shape::Pair, "keyed_element"),
    (Shape::Group, "parenthesized_expression literal_element"),
    (Shape::Name, "identifier field_identifier"),
    (Shape::Text, "interpreted_string_literal raw_string_literal rune_literal"),
    (Shape::Number, "int_literal float_literal"),
    (Shape::Bool, "true false"),
    (Shape::Null, "nil"),
    (Shape::Import, "import_declaration"),
    (Shape::Type, "type_identifier type_declaration array_type"),
    (Shape::Comment, "comment"),
];

pub(super) struct Go;

impl Language for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    fn grammar(&self) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> =
            LazyLock::new(|| Grammar::new(tree_sitter_go::LANGUAGE.into(), SHAPES));
        &GRAMMAR
    }

    fn is_test_file(&self, path: &str, _: bool) -> bool {
        path.ends_with("_test.go")
    }

    fn is_grammar_gap(&self, line: &str) -> bool {
        // Since Go 1.26, `new` takes a value as well as a type.
        line.contains("new(")
    }

    fn tests<'a>(&self, root: Node<'a>) -> Vec<Declared<'a>> {
        let head = &root.code.text()[..root.first().map_or(0, Node::start)];
        let constraint = head
            .lines()
            .find(|line| line.starts_with("//go:build") || line.starts_with("// +build"));
        let of_file =
            constraint.map(|it| if it.contains("ignore") { Marker::Skip } else { Marker::SkipIf });
        let declare = |node: Node<'a>| {
            let (name, body) = (node.field_text("name"), node.field("body")?);
            let rest =
                ["Test", "Fuzz", "Example"].iter().find_map(|start| name.strip_prefix(start))?;
            let is_checked =
                !name.starts_with("Example") || body.text().to_lowercase().contains("output:");
            let is_skip = |it: &Node| is_among(it.called(), "Skip Skipf SkipNow");
            let skips = body.walk().filter(is_skip).map(|call| Marker::of_skipping(call, node));
            (is_checked && name != "TestMain" && !rest.starts_with(char::is_lowercase)).then(|| {
                Declared {
                    name: vec![name.into()],
                    node,
                    body,
                    inputs: Vec::new(),
                    markers: skips.chain(of_file).collect(),
                }
            })
        };
        root.children().filter(|node| node.is(Shape::Function)).filter_map(declare).collect()
    }

    fn plant(&self, test: &Declared<'_>) -> Vec<Edit> {
        let first_of = |list| test.node.field(list).and_then(Node::first);
        let mut edits = Vec::new();
        let failure =
            match (first_of("parameters"), first_of("receiver").and_then(|it| it.field("name"))) {
                (Some(context), _) => match context.field("name").filter(|name| name.text() != "_")
                {
                    Some(name) => format!("{}.Fatal", name.text()),
                    None => {
                        let text = format!("provefabT {}", context.field_text("type"));
                        edits.push(Edit { bytes: context.bytes(), text });
                        "provefabT.Fatal".into()
                    }
                },
                (None, Some(suite)) => format!("{}.T().Fatal", suite.text()),
                (None, None) => "panic".into(),
            };
        edits.push(Edit::insert(
            test.body.start() + 1,
            format!(" if true {{ {failure}(\"{PLANTED}\") }}; "),
        ));
        edits
    }

    fn failing_test(&self, neighbour: &Declared<'_>) -> Option<Edit> {
        let context = neighbour.node.field("parameters")?.first()?.field_text("type");
        // The files of a package share one set of names.
        let name = format!("TestProvefabPlanted{}", neighbour.name.concat());
        let test = format!("\n\nfunc {name}(t {context}) {{ t.Fatal(\"{PLANTED}\") }}\n");
        context.ends_with('T').then(|| Edit::insert(neighbour.node.end(), test))
    }

    fn probe(&self, site: Node<'_>, id: u32, first_id: u32) -> Option<Vec<Edit>> {
        let probe = format!("provefabReach{first_id}({}, \"{id}\\n\"); ", id - first_id);
        Some(vec![Edit::insert(site.start(), probe)])
    }

    fn probe_support(&self, root: Node<'_>, ids: Range<u32>) -> Vec<Edit> {
        let (file, count) = (ids.start, ids.len());
        let support = format!(
            "\nvar provefabSeen{file} [{count}]uint32\n\
             var provefabPath{file} = provefabos.Getenv(\"{REACH_VARIABLE}\")\n\
             func provefabReach{file}(index int, id string) {{\n\
             if provefabatomic.SwapUint32(&provefabSeen{file}[index], 1) == 1 {{ return }}\n\
             file, err := provefabos.OpenFile(provefabPath{file}, \
             provefabos.O_WRONLY|provefabos.O_APPEND|provefabos.O_CREATE, 0644)\n\
             if err == nil {{ file.WriteString(id); file.Close() }}\n}}\n"
        );
        let imports = "; import (provefabos \"os\"; provefabatomic \"sync/atomic\")";
        vec![
            Edit::insert(root.first().map_or(0, Node::end), imports),
            Edit::insert(root.code.text().len(), support),
        ]
    }

    fn forced(&self, condition: &str, value: bool) -> String {
        // The condition stays, because Go refuses a variable that nothing reads.
        format!("{} ({condition})", if value { "true ||" } else { "false &&" })
    }

    fn plain_results(&self, function: Node<'_>) -> &'static [&'static str] {
        match function.field_text("result") {
            "bool" => &["true", "false"],
            "string" => &["\"\""],
            number if is_among(number, "int int32 int64 uint uint32 uint64 float32 float64") => {
                &["0"]
            }
            other if other == "error" || other.starts_with('*') || other.starts_with("[]") => {
                &["nil"]
            }
            _ => &[],
        }
    }

    fn test_awareness(&self) -> &'static str {
        r#"testing\.Testing\(|Lookup\("test\.|"-test\.\w|(os\.Args|os\.Executable).*"[^"]*test|Has(Suffix|Prefix)\(.*"\.test"|"testing\.tRunner"#
    }

    fn imports(&self, _: &str, root: Node<'_>) -> Vec<Vec<String>> {
        let paths = root.children().filter(|it| it.is(Shape::Import)).flat_map(Node::walk);
        let paths = paths.filter(|it| it.is(Shape::Text));
        paths.map(|path| path.value().split('/').map(str::to_owned).collect()).collect()
    }
}
