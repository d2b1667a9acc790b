//! JavaScript and TypeScript, with or without JSX.

use std::{collections::BTreeSet, ops::Range, sync::LazyLock};

use super::{
    Declared, Edit, Grammar, Language, Marker, Node, PLANTED, REACH_VARIABLE, Shape, is_among,
    pattern, split_path,
};

const SHAPES: &[(Shape, &str)] = &[
    (Shape::Function, "function_declaration generator_function_declaration method_definition"),
    (Shape::Lambda, "arrow_function function_expression generator_function"),
    (Shape::Scope, "class class_declaration abstract_class_declaration"),
    (Shape::Block, "statement_block"),
    (Shape::If, "if_statement"),
    (Shape::Choice, "ternary_expression"),
    (Shape::Case, "switch_case switch_default"),
    (Shape::Loop, "for_statement for_in_statement while_statement do_statement"),
    (Shape::Try, "try_statement"),
    (Shape::Catch, "catch_clause"),
    (Shape::Return, "return_statement"),
    (Shape::Throw, "throw_statement"),
    (Shape::Jump, "break_statement continue_statement"),
    (Shape::Statement, "expression_statement"),
    (
        Shape::Binding,
        "variable_declarator assignment_expression field_definition public_field_definition",
    ),
    (Shape::Update, "augmented_assignment_expression update_expression"),
    (Shape::Call, "call_expression new_expression"),
    (Shape::Binary, "binary_expression"),
    (Shape::Unary, "unary_expression"),
    (Shape::Member, "member_expression"),
    (Shape::Collection, "array object"),
    (Shape::Pair, "pair"),
    (Shape::Group, "parenthesized_expression"),
    (Shape::Name, "identifier property_identifier shorthand_property_identifier"),
    (Shape::Text, "string template_string"),
    (Shape::Pattern, "regex"),
    (Shape::Number, "number"),
    (Shape::Bool, "true false"),
    (Shape::Null, "null undefined"),
    (Shape::Import, "import_statement"),
    (
        Shape::Type,
        "type_annotation type_arguments type_parameters type_alias_declaration interface_declaration \
         ambient_declaration literal_type function_signature",
    ),
    (Shape::Attribute, "decorator"),
    (Shape::Comment, "comment html_comment empty_statement"),
];
const TESTS: &str = "it test specify xit xtest xspecify fit tape";
const SUITES: &str = "describe suite context xdescribe xcontext fdescribe";
const MODIFIERS: &str =
    "skip only todo each for concurrent sequential serial failing fails skipIf runIf";

#[derive(Clone, Copy)]
pub(super) enum Script {
    Plain,
    #[cfg(feature = "typescript")]
    Typed,
    #[cfg(feature = "typescript")]
    TypedWithMarkup,
}

impl Language for Script {
    fn name(&self) -> &'static str {
        if matches!(self, Self::Plain) { "javascript" } else { "typescript" }
    }

    fn extensions(&self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["js", "jsx", "mjs", "cjs"],
            #[cfg(feature = "typescript")]
            Self::Typed => &["ts", "mts", "cts"],
            #[cfg(feature = "typescript")]
            Self::TypedWithMarkup => &["tsx"],
        }
    }

    fn grammar(&self) -> &'static Grammar {
        macro_rules! once {
            ($language:expr) => {{
                static GRAMMAR: LazyLock<Grammar> =
                    LazyLock::new(|| Grammar::new($language.into(), SHAPES));
                &GRAMMAR
            }};
        }
        match self {
            Self::Plain => once!(tree_sitter_javascript::LANGUAGE),
            #[cfg(feature = "typescript")]
            Self::Typed => once!(tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
            #[cfg(feature = "typescript")]
            Self::TypedWithMarkup => once!(tree_sitter_typescript::LANGUAGE_TSX),
        }
    }

    fn is_test_file(&self, path: &str, among_tests: bool) -> bool {
        let stem = split_path(path).1.rsplit_once('.').map_or("", |(stem, _)| stem);
        among_tests && !stem.ends_with(".d")
            || is_among(stem, "test tests")
            || [".test", ".spec", "_test", "-test"].iter().any(|end| stem.ends_with(end))
    }

    fn is_grammar_gap(&self, line: &str) -> bool {
        pattern!(
            r"export\s+type\s+\*|[<,]\s*(in|out|const)\s+\w|^\s*(in|out)\s+\w|\b(with|assert)\s*\{|",
            r"\b(accessor|using|satisfies|abstract|unique|infer|asserts)\s|import\(|^\s*<\w.*>\(|&\w*[ =<]",
        )
        .is_match(line)
    }

    fn tests<'a>(&self, root: Node<'a>) -> Vec<Declared<'a>> {
        let declare = |node: Node<'a>| {
            let own = Registration::of(node).filter(|it| is_among(it.word, TESTS))?;
            let around: Vec<_> = node.upwards().filter_map(Registration::of).collect();
            let body = own.runs.field("body").unwrap_or(own.runs);
            let is_skip = |it: &Node| {
                is_among(it.callee(), "this.skip t.skip t.todo ctx.skip context.skip skip")
            };
            let skips = body.walk().filter(is_skip).map(|call| Marker::of_skipping(call, node));
            Some(Declared {
                name: around.iter().rev().map(|it| it.title.clone()).collect(),
                node,
                body,
                inputs: around.iter().filter_map(|it| it.cases).collect(),
                markers: around.iter().flat_map(|it| it.markers.clone()).chain(skips).collect(),
            })
        };
        root.walk().filter_map(declare).collect()
    }

    fn plant(&self, test: &Declared<'_>) -> Vec<Edit> {
        let function = test.body.parent().filter(|parent| parent.is_callable());
        let parameters = function.and_then(|it| it.field("parameter").or(it.field("parameters")));
        let context =
            parameters.and_then(|list| list.tokens().next()).filter(|_| uses_tape(test.node));
        let failure = match context {
            Some(context) => format!("{}.fail('{PLANTED}');", context.text()),
            // Under a condition, because TypeScript checks the code after a `throw` differently.
            None => format!("if (Number(1)) throw new Error('{PLANTED}');"),
        };
        match function {
            Some(_) if test.body.is(Shape::Block) => {
                vec![Edit::insert(test.body.start() + 1, failure)]
            }
            Some(_) => Edit::around(test.body, format!("{{ {failure} return ("), "); }"),
            None => vec![Edit { bytes: test.body.bytes(), text: format!("() => {{ {failure} }}") }],
        }
    }

    fn failing_test(&self, neighbour: &Declared<'_>) -> Option<Edit> {
        let statement = neighbour.node.parent().filter(|it| it.is(Shape::Statement))?;
        let own = Registration::of(neighbour.node)?;
        let is_listed = statement.is_statement() || statement.parent()?.index == 0;
        let only =
            if own.markers.contains(&Marker::Only) && own.word != "fit" { ".only" } else { "" };
        let runs = match uses_tape(statement) {
            true => format!("function (t) {{ t.fail('{PLANTED}'); t.end(); }}"),
            false => format!("function () {{ throw new Error('{PLANTED}'); }}"),
        };
        let test = format!(";\n{}{}{only}('{PLANTED}', {runs});\n", own.owner, own.word);
        is_listed.then(|| Edit::insert(statement.end(), test))
    }

    fn empty_statement(&self) -> &'static str {
        "void 0;"
    }

    fn probe(&self, site: Node<'_>, id: u32, first_id: u32) -> Option<Vec<Edit>> {
        let probe = format!("__provefab{first_id}({id})");
        let is_directive =
            site.is(Shape::Statement) && site.first().is_some_and(|it| it.is(Shape::Text));
        match site.is_statement() {
            true if is_directive => None,
            true => Some(vec![Edit::insert(site.extent().start, format!("{probe}; "))]),
            false => Some(Edit::around(site, format!("({probe}, "), ")")),
        }
    }

    fn probe_support(&self, root: Node<'_>, ids: Range<u32>) -> Vec<Edit> {
        // A declaration is hoisted, so it can stand last. It works in both kinds of module.
        let name = format!("__provefab{}", ids.start);
        let support = format!(
            "\n// @ts-ignore\nfunction {name}(id) {{ if ({name}[id]) return; try {{ \
             var host = globalThis.process, path = host.env.{REACH_VARIABLE}; if (!path) return; {name}[id] = true; \
             (host.getBuiltinModule ? host.getBuiltinModule('fs') : require('fs')).appendFileSync(path, id + '\\n'); \
             }} catch (unwritable) {{}} }}\n"
        );
        vec![Edit::insert(root.code.text().len(), support)]
    }

    fn plain_results(&self, _: Node<'_>) -> &'static [&'static str] {
        &["undefined"]
    }

    fn test_awareness(&self) -> &'static str {
        r#"JEST_WORKER_ID|env\W+VITEST|__vitest_|NODE_TEST_CONTEXT|MOCHA_WORKER|(NODE_ENV|env\.MODE|npm_lifecycle_event).*"test|"test".*NODE_ENV|typeof(global(This)?\.)?(jest|vi|describe|it|expect)[=!]|global(This)?\.(jest|describe|it|expect)\b|"(jest|describe|it)"inglobal|(process\.(exec)?[aA]rgv|\.stack|require\.main|module\.parent).*["/][^"]*(test|spec\b|jest|mocha)|/[^/]*(test|spec\b|jest|mocha).*/\.test\(.*(process\.(exec)?[aA]rgv|\.stack)"#
    }

    fn imports(&self, path: &str, root: Node<'_>) -> Vec<Vec<String>> {
        let is_module = |text: &Node| {
            let call = text.parent().and_then(Node::parent);
            text.is(Shape::Text)
                && (text.part() == "source"
                    || call.is_some_and(|it| is_among(it.callee(), "require import")))
        };
        let resolve = |text: Node| {
            let name = text.value();
            let mut parts = Vec::new();
            if name.starts_with('.') {
                parts.extend([""].into_iter().chain(path.split('/')));
                parts.pop();
            }
            let is_script = |end: &str| is_among(end, "js jsx mjs cjs ts tsx mts cts");
            let stem = name
                .rsplit_once('.')
                .filter(|(_, end)| is_script(end))
                .map_or(&*name, |(stem, _)| stem);
            for part in stem
                .split('/')
                .filter(|part| !matches!(*part, "" | "." | "~") && !part.starts_with('@'))
            {
                if part == ".." {
                    parts.pop();
                } else {
                    parts.push(part);
                }
            }
            parts.into_iter().map(str::to_owned).collect()
        };
        root.walk().filter(is_module).map(resolve).collect()
    }
}

/// A call that registers a test or a suite.
struct Registration<'a> {
    /// `t.` in `t.test(..)`.
    owner: &'a str,
    word: &'a str,
    title: String,
    runs: Node<'a>,
    cases: Option<Node<'a>>,
    markers: BTreeSet<Marker>,
}

impl<'a> Registration<'a> {
    fn of(call: Node<'a>) -> Option<Self> {
        let mut callee = call.first().filter(|_| call.kind() == "call_expression")?;
        let (mut markers, mut cases, mut given) = (BTreeSet::new(), None, None);
        while !callee.is(Shape::Name) {
            let modifier = callee.field_text("property");
            match callee.shape() {
                Shape::Call => given = callee.field("arguments"),
                Shape::Member if is_among(modifier, "each for") => cases = given,
                Shape::Member if is_among(modifier, MODIFIERS) => {
                    markers.extend(marker_of(modifier, given.and_then(Node::first)));
                }
                _ => break,
            }
            callee = callee.first()?;
        }
        let word = callee.field("property").unwrap_or(callee).text();
        let owner = callee.text().strip_suffix(word)?;
        if !(is_among(word, TESTS) || is_among(word, SUITES)) || owner.len() > 4 {
            return None;
        }
        let title = call.arguments().next().filter(|title| !title.is_callable())?;
        let function = call.arguments().find(|it| it.is_callable());
        let by_name =
            call.arguments().skip(1).last().filter(|it| title.is(Shape::Text) && !it.is_literal());
        let options = call.arguments().filter(|it| it.kind() == "object").flat_map(Node::children);
        markers.extend(options.filter_map(|option| {
            match (option.field_text("key"), option.field("value")) {
                ("skip", value) => marker_of("skipIf", value),
                (key, value) => {
                    marker_of(key, None).filter(|_| value.and_then(Node::constant) != Some(false))
                }
            }
        }));
        let runs = match function.or(by_name) {
            Some(runs) => runs,
            // Without a function it is pending, unless it is a regular expression's `test`.
            None if owner.is_empty() && title.is(Shape::Text) => {
                markers.insert(Marker::Skip);
                title
            }
            None => return None,
        };
        markers.extend(word.starts_with('x').then_some(Marker::Skip));
        markers.extend(word.starts_with('f').then_some(Marker::Only));
        Some(Self { owner, word, title: title_of(title, cases.is_some()), runs, cases, markers })
    }
}

fn marker_of(modifier: &str, condition: Option<Node<'_>>) -> Option<Marker> {
    let holds = condition.and_then(Node::constant);
    match modifier {
        "skip" | "todo" => Some(Marker::Skip),
        "only" => Some(Marker::Only),
        "failing" | "fails" | "expectFailure" => Some(Marker::ExpectedFailure),
        "skipIf" => Marker::skip_if(holds),
        "runIf" => Marker::skip_if(holds.map(|holds| !holds)),
        _ => None,
    }
}

fn title_of(title: Node<'_>, has_cases: bool) -> String {
    let piece = |part: Node| match part.kind() {
        "string" | "template_string" if part.is_leaf() => part.value(),
        "string_fragment" => part.value(),
        _ => "*".into(),
    };
    let text = match title.shape() {
        Shape::Text | Shape::Binary if !title.is_leaf() => title.children().map(piece).collect(),
        _ => piece(title),
    };
    // A runner prints what an escape stands for, and fills in each case.
    let text = if text.contains('\\') {
        pattern!(r"\\(u\{?\w+\}?|x\w\w|.)").replace_all(&text, "*").into()
    } else {
        text
    };
    if has_cases { pattern!(r"%[a-z#$]|\$[\w.]+").replace_all(&text, "*").into() } else { text }
}

/// Whether its file is run by tape, where a thrown error ends the whole run.
fn uses_tape(node: Node<'_>) -> bool {
    ["'tape'", "\"tape\""].iter().any(|name| node.code.text().contains(name))
}
