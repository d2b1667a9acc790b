//! Python.

use std::{ops::Range, sync::LazyLock};

use super::{
    Declared, Edit, Grammar, Language, Marker, Node, PLANTED, REACH_VARIABLE, Shape, is_among,
    split_path,
};

const SHAPES: &[(Shape, &str)] = &[
    (Shape::Function, "function_definition"),
    (Shape::Scope, "class_definition"),
    (Shape::Block, "block"),
    (Shape::If, "if_statement elif_clause"),
    (Shape::Choice, "conditional_expression"),
    (Shape::Case, "case_clause"),
    (Shape::Loop, "for_statement while_statement"),
    (Shape::Try, "try_statement"),
    (Shape::Catch, "except_clause"),
    (Shape::Return, "return_statement"),
    (Shape::Throw, "raise_statement"),
    (Shape::Jump, "break_statement continue_statement"),
    (Shape::Assert, "assert_statement"),
    (Shape::Statement, "expression_statement"),
    (Shape::Binding, "assignment"),
    (Shape::Update, "augmented_assignment"),
    (Shape::Call, "call"),
    (Shape::Binary, "binary_operator boolean_operator comparison_operator"),
    (Shape::Unary, "not_operator unary_operator"),
    (Shape::Member, "attribute"),
    (Shape::Collection, "list tuple set dictionary list_pattern tuple_pattern union_pattern"),
    (Shape::Pair, "pair"),
    (Shape::Group, "parenthesized_expression"),
    (Shape::Name, "identifier"),
    (Shape::Text, "string"),
    (Shape::Number, "integer float"),
    (Shape::Bool, "true false"),
    (Shape::Null, "none"),
    (Shape::Import, "import_statement import_from_statement future_import_statement"),
    (Shape::Type, "type"),
    (Shape::Attribute, "decorator"),
    (Shape::Comment, "comment line_continuation"),
];

/// Where probes keep the path of their file, under the key 0, and the ids that they have written.
const PROBE_STATE: &str = "__import__('sys').__dict__.setdefault('_provefab_reach',{})";

pub(super) struct Python;

impl Language for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn grammar(&self) -> &'static Grammar {
        static GRAMMAR: LazyLock<Grammar> =
            LazyLock::new(|| Grammar::new(tree_sitter_python::LANGUAGE.into(), SHAPES));
        &GRAMMAR
    }

    fn is_test_file(&self, path: &str, among_tests: bool) -> bool {
        let (folder, name) = split_path(path);
        name.starts_with("test_")
            || ["_test.py", "_tests.py"].iter().any(|end| name.ends_with(end))
            || name == "tests.py"
            || name == "test.py" && folder.is_empty()
            || among_tests && name.starts_with("test")
    }

    fn tests<'a>(&self, root: Node<'a>) -> Vec<Declared<'a>> {
        let is_test = |node: &Node| {
            node.is(Shape::Function)
                && node.field_text("name").starts_with("test")
                && node.function().is_none()
                && !node.attributes().any(|decorator| decorator.text().contains("fixture"))
        };
        let of_module: Vec<_> = markers_in(root).collect();
        let declare = |node: Node<'a>| {
            let scopes = || node.upwards().filter(|it| *it == node || it.is(Shape::Scope));
            let mut name: Vec<_> = scopes().map(|it| it.field_text("name").to_owned()).collect();
            name.reverse();
            let body = node.field("body")?;
            let decorated =
                scopes().flat_map(Node::attributes).filter_map(|it| marker_of(it.first()?));
            let of_classes =
                scopes().skip(1).filter_map(|class| class.field("body")).flat_map(markers_in);
            let skips =
                body.walk().filter(|it| is_skip(*it)).map(|call| Marker::of_skipping(call, node));
            let is_input = |it: &Node| it.first().and_then(marker_of).is_none();
            Some(Declared {
                name,
                node,
                body,
                inputs: node
                    .attributes()
                    .filter(is_input)
                    .chain(node.field("parameters"))
                    .collect(),
                markers: decorated
                    .chain(of_classes)
                    .chain(skips)
                    .chain(of_module.clone())
                    .collect(),
            })
        };
        root.walk().filter(is_test).filter_map(declare).collect()
    }

    fn plant(&self, test: &Declared<'_>) -> Vec<Edit> {
        let at = test.body.first().unwrap_or(test.body).start();
        let before = test.node.code.line_before(at);
        let separator = if before.trim().is_empty() { format!("\n{before}") } else { "; ".into() };
        vec![Edit::insert(at, format!("raise AssertionError('{PLANTED}'){separator}"))]
    }

    fn failing_test(&self, neighbour: &Declared<'_>) -> Option<Edit> {
        let at = neighbour.node.extent().start;
        let indent = neighbour.node.code.line_before(at).trim_start_matches('\u{feff}');
        let receiver = if neighbour.name.len() > 1 { "self" } else { "" };
        let test =
            format!("def test_provefab_planted({receiver}): raise AssertionError('{PLANTED}')");
        Some(Edit::insert(at, format!("{test}\n{indent}")))
    }

    fn empty_statement(&self) -> &'static str {
        "pass"
    }

    fn probe(&self, site: Node<'_>, id: u32, _: u32) -> Option<Vec<Edit>> {
        // It goes to `posix`, because tests replace `open` and parts of `os`. Its value is `None`.
        let probe = format!(
            "(lambda o,s:None if {id}+1 in s else (lambda p:p and (lambda f:s.update({{{id}+1:\
             (o.write(f,b'{id}\\n'),o.close(f))}}))(o.open(p,o.O_WRONLY|o.O_APPEND|o.O_CREAT,420)))\
             (o.environ.get(b'{REACH_VARIABLE}') or s.get(0)))(__import__('posix'),{PROBE_STATE})"
        );
        let mut site = site;
        while site.is(Shape::Try) {
            site = site.field("body")?.first()?;
        }
        // Nothing can share a line with the head of a compound statement, except its expression.
        let head = match site.kind() {
            "if_statement" | "while_statement" => site.condition()?,
            "for_statement" => site.field("right")?,
            "match_statement" => site.field("subject")?,
            "with_statement" => {
                let value = site.walk().find(|it| it.kind() == "with_item")?.first()?.bare();
                let value = if value.kind() == "as_pattern" { value.first()? } else { value };
                Some(value).filter(|value| value.kind() != "tuple")?
            }
            kind if kind.ends_with("_definition") => return None,
            _ => return Some(vec![Edit::insert(site.start(), format!("{probe}; "))]),
        };
        Some(Edit::around(head, format!(" ({probe} or ("), "))"))
    }

    fn probe_support(&self, root: Node<'_>, _: Range<u32>) -> Vec<Edit> {
        // Tests may empty the environment, so the path is noted at import.
        let path = format!("__import__('posix').environ.get(b'{REACH_VARIABLE}')");
        vec![Edit::insert(
            root.code.text().len(),
            format!("\n{PROBE_STATE}.setdefault(0,{path})\n"),
        )]
    }

    fn forced(&self, _: &str, value: bool) -> String {
        if value { "True" } else { "False" }.into()
    }

    fn plain_results(&self, _: Node<'_>) -> &'static [&'static str] {
        &["None"]
    }

    fn test_awareness(&self) -> &'static str {
        r#"PYTEST_(CURRENT_TEST|VERSION|XDIST)|_called_from_test|"_?(pytest|unittest|nose)[\w.]*".*(sys\.|modules)|(sys\.(modules|argv)|inspect\.|_getframe|traceback\.|co_(file)?name|\.function|\.filename).*"[^"]*test|"[^"]*test[^"]*"(not)?in.*(sys\.(modules|argv)|co_(file)?name|\.function|\.filename)|(environ|getenv).*"(TESTING|UNDER_TEST)""#
    }

    fn imports(&self, path: &str, root: Node<'_>) -> Vec<Vec<String>> {
        let mut found = Vec::new();
        for import in root.walk().filter(|node| node.is(Shape::Import)) {
            let from = import.field_text("module_name");
            let dots = from.len() - from.trim_start_matches('.').len();
            let mut start: Vec<_> = [""].into_iter().chain(path.split('/')).collect();
            start.truncate(if dots == 0 { 0 } else { start.len().saturating_sub(dots).max(1) });
            start.extend(from.split('.').filter(|part| !part.is_empty()));
            for name in import.children().filter(|it| it.part() != "module_name") {
                let name = name.field("name").unwrap_or(name).text();
                found.push(
                    start.iter().copied().chain(name.split('.')).map(str::to_owned).collect(),
                );
            }
        }
        found
    }
}

fn is_skip(node: Node<'_>) -> bool {
    is_among(node.callee(), "pytest.skip pytest.xfail self.skipTest skip")
        || node.is(Shape::Throw) && node.text().contains("SkipTest")
}

/// The marker that a decorator's expression, or a value of `pytestmark`, sets.
fn marker_of(mark: Node<'_>) -> Option<Marker> {
    let name = if mark.is(Shape::Call) { mark.called() } else { mark.text().rsplit('.').next()? };
    let first = mark.arguments().next().filter(|it| mark.is(Shape::Call) && !it.is(Shape::Text));
    let condition = first.and_then(Node::constant);
    match name {
        "skip" => Some(Marker::Skip),
        "skipif" | "skipIf" => Marker::skip_if(condition),
        "skipUnless" => Marker::skip_if(condition.map(|holds| !holds)),
        "xfail" if first.is_some_and(|it| it.kind() != "keyword_argument") => {
            Marker::skip_if(condition)
        }
        "xfail" | "expectedFailure" => Some(Marker::ExpectedFailure),
        _ => None,
    }
}

/// The markers that the statements of a module or class give to all of its tests.
fn markers_in(body: Node<'_>) -> impl Iterator<Item = Marker> {
    let statements = body.children().filter(|it| it.is(Shape::Statement)).filter_map(Node::first);
    statements.flat_map(|statement| {
        let value = statement.field("right");
        match (statement.field_text("left"), value) {
            ("pytestmark", Some(list)) if list.is(Shape::Collection) => {
                list.children().filter_map(marker_of).collect()
            }
            ("pytestmark", Some(mark)) => Vec::from_iter(marker_of(mark)),
            ("__test__", Some(value)) if value.constant() == Some(false) => vec![Marker::Skip],
            _ => Vec::from_iter(is_skip(statement).then_some(Marker::Skip)),
        }
    })
}
