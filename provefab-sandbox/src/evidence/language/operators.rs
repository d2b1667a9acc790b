//! The families of mutants, and what each makes of a node.

use super::{Edit, Node, Shape, is_among};

/// An operator, the family of the break, and the operator that takes its place.
const SIGNS: &[(&str, &str, &str)] = &[
    ("<", "boundary", "<="),
    ("<=", "boundary", "<"),
    (">", "boundary", ">="),
    (">=", "boundary", ">"),
    ("..=", "boundary", ".."),
    ("<", "comparison", ">="),
    ("<=", "comparison", ">"),
    (">", "comparison", "<="),
    (">=", "comparison", "<"),
    ("in", "comparison", "not in"),
    ("not in", "comparison", "in"),
    ("??", "logic", "&&"),
    ("%", "arithmetic", "*"),
    ("//", "arithmetic", "*"),
    ("**", "arithmetic", "*"),
    ("^", "arithmetic", "&"),
];
/// Operators that take each other's place.
const OPPOSITES: &[(&str, &str, &str)] = &[
    ("==", "comparison", "!="),
    ("===", "comparison", "!=="),
    ("is", "comparison", "is not"),
    ("&&", "logic", "||"),
    ("and", "logic", "or"),
    ("+", "arithmetic", "-"),
    ("*", "arithmetic", "/"),
    ("&", "arithmetic", "|"),
    ("<<", "arithmetic", ">>"),
    ("+=", "arithmetic", "-="),
    ("*=", "arithmetic", "/="),
    ("&=", "arithmetic", "|="),
    ("++", "arithmetic", "--"),
    ("true", "literal", "false"),
    ("True", "literal", "False"),
    ("break", "statement", "continue"),
];
/// Functions that take each other's place.
const OPPOSITE_CALLS: &[(&str, &str)] = &[
    ("min", "max"),
    ("Min", "Max"),
    ("any", "all"),
    ("some", "every"),
    ("floor", "ceil"),
    ("Floor", "Ceil"),
    ("startswith", "endswith"),
    ("startsWith", "endsWith"),
    ("starts_with", "ends_with"),
    ("HasPrefix", "HasSuffix"),
    ("is_some", "is_none"),
    ("is_ok", "is_err"),
    ("saturating_add", "saturating_sub"),
    ("checked_add", "checked_sub"),
    ("to_lowercase", "to_uppercase"),
];
/// Methods whose result can stand where their receiver does.
const REFINING_METHODS: &str = "trim trim_start trim_end trimStart trimEnd strip lstrip rstrip lower upper \
    casefold toLowerCase toUpperCase trim_matches trim_start_matches trim_end_matches abs filter sort reverse \
    rev slice replace replaceAll copy clamp normalize";
/// Functions whose result can stand where their first argument does.
const REFINING_FUNCTIONS: &str = "abs sorted reversed round Math.abs Math.round Math.trunc math.Abs math.Round \
    strings.TrimSpace strings.ToLower strings.ToUpper strings.Trim strings.TrimPrefix strings.TrimSuffix";

type Break = (&'static str, Edit);

/// The breaks that start at `node`, each with its family.
pub(super) fn breaks_of(node: Node<'_>) -> Vec<Break> {
    let Some(parent) = node.parent() else { return Vec::new() };
    let language = node.code.language();
    let mut breaks = Vec::new();
    let mut put =
        |family, text: &str| breaks.push((family, Edit { bytes: node.bytes(), text: text.into() }));
    if node.is(Shape::Bool) || !node.is_named() && takes_other_sign(node, parent) {
        let both_ways =
            OPPOSITES.iter().flat_map(|(a, family, b)| [(*a, *family, *b), (*b, *family, *a)]);
        let others =
            SIGNS.iter().copied().chain(both_ways).filter(|(sign, ..)| *sign == node.text());
        others.for_each(|(_, family, other)| put(family, other));
    }
    match node.shape() {
        Shape::Number => other_number(node.text()).iter().for_each(|other| put("literal", other)),
        Shape::Text => other_text(node, parent).iter().for_each(|other| put("literal", other)),
        Shape::Unary => match (node.operator_kind(), node.children().last()) {
            ("!" | "not", Some(operand)) => put("logic", operand.text()),
            ("-", Some(operand)) => put("arithmetic", operand.text()),
            _ => {}
        },
        Shape::Call => refined(node).iter().for_each(|plain| put("call", plain.text())),
        Shape::Name => other_function(node).iter().for_each(|other| put("call", other)),
        _ => {}
    }
    if is_droppable(node) {
        put("statement", language.empty_statement());
    }
    if is_condition(node) {
        // A loop that never ends shows nothing, and costs a whole time-out.
        let is_loop = node
            .upwards()
            .skip(1)
            .find(|it| !it.is(Shape::Group))
            .is_some_and(|it| it.is(Shape::Loop));
        for value in [false, true].into_iter().filter(|value| !(*value && is_loop)) {
            put("condition", &language.forced(node.text(), value));
        }
    }
    if let Some(function) = returning(node, parent).filter(|_| !node.is_literal()) {
        language.plain_results(function).iter().for_each(|plain| put("return", plain));
    }
    breaks
}

fn takes_other_sign(sign: Node<'_>, parent: Node<'_>) -> bool {
    let joins_text = || parent.children().any(|operand| operand.is(Shape::Text));
    match parent.shape() {
        Shape::Jump => parent.first().is_none() && parent.upwards().any(|it| it.is(Shape::Loop)),
        Shape::Binary | Shape::Update => match sign.kind() {
            "+" | "+=" | "%" | "*" => !joins_text(),
            "in" => parent.kind() == "comparison_operator",
            _ => true,
        },
        _ => false,
    }
}

fn other_number(number: &str) -> Option<String> {
    let digits = number.find(|c: char| !c.is_ascii_digit() && c != '_').unwrap_or(number.len());
    let (whole, rest) = number.split_at(digits);
    if let Some(hex) = rest.strip_prefix(['x', 'X']) {
        return Some(format!("{:#x}", u64::from_str_radix(&hex.replace('_', ""), 16).ok()? ^ 1));
    } else if rest.starts_with(['b', 'o', 'B', 'O']) || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    // The largest value of a type has no successor.
    let other = match whole.replace('_', "").parse::<u64>().ok()? {
        value if value == 1 || value > 100 && value & value.wrapping_add(1) == 0 => value - 1,
        value => value + 1,
    };
    Some(format!("{other}{rest}"))
}

fn other_text(text: Node<'_>, parent: Node<'_>) -> Option<String> {
    let is_character = is_among(text.kind(), "char_literal rune_literal");
    let prefix = if text.text().starts_with('b') { "b" } else { "" };
    // A macro's first string is a format, and a `typeof` or a module's name has no other value.
    let is_fixed = parent.kind() == "token_tree"
        && parent.previous().is_some_and(|it| it.kind() == "!")
        && !parent.parent().is_some_and(|call| is_among(call.called(), "vec matches"))
        || is_among(
            parent.kind(),
            "export_statement concatenated_string extern_modifier interpolation call_expression",
        )
        || text.upwards().skip(1).any(|above| above.is(Shape::Text));
    match text.value() {
        _ if is_fixed => None,
        value if is_character => {
            Some(format!("{prefix}'{}'", if value == "~" { '!' } else { '~' }))
        }
        value => Some(format!("{prefix}\"{}\"", if value.is_empty() { "mutant" } else { "" })),
    }
}

/// What a call refines, where the result could do without it.
fn refined(call: Node<'_>) -> Option<Node<'_>> {
    if is_among(call.callee(), REFINING_FUNCTIONS) {
        return call
            .arguments()
            .next()
            .filter(|it| it.is_leaf() || it.is(Shape::Call) || it.is(Shape::Member));
    }
    let method = call.first().filter(|callee| callee.is(Shape::Member))?;
    method.first().filter(|_| is_among(call.called(), REFINING_METHODS))
}

fn other_function(name: Node<'_>) -> Option<&'static str> {
    let mut both_ways = OPPOSITE_CALLS.iter().flat_map(|(a, b)| [(*a, *b), (*b, *a)]);
    let (_, other) = both_ways.find(|(known, _)| *known == name.text())?;
    let call = name.upwards().take(3).find(|it| it.is(Shape::Call))?;
    (call.first()?.end() == name.end()).then_some(other)
}

/// Whether it is a statement that is there for its effect alone.
fn is_droppable(node: Node<'_>) -> bool {
    let acts = |it: Node| {
        let is_change = it.is(Shape::Binding) && it.kind().starts_with("assignment")
            // In Python a first assignment declares, and dropping it only breaks the name.
            && (it.kind() != "assignment" || it.field("left").is_some_and(|to| !to.is(Shape::Name)));
        is_change
            || matches!(it.shape(), Shape::Call | Shape::Update | Shape::Throw)
            || is_among(
                it.kind(),
                "await await_expression try_expression defer_statement delete_statement",
            )
    };
    node.is_statement()
        && node.function().is_some()
        && !is_tail(node)
        && (acts(node) || node.is(Shape::Statement) && node.first().is_some_and(acts))
}

/// Whether it is the expression that gives a Rust block its value.
fn is_tail(node: Node<'_>) -> bool {
    node.code.language().name() == "rust"
        && node.is_statement()
        && !matches!(node.shape(), Shape::Statement | Shape::Binding)
        && node.next().is_some_and(|next| next.kind() == "}")
}

fn is_condition(node: Node<'_>) -> bool {
    let holder = node.upwards().skip(1).find(|above| !above.is(Shape::Group));
    node.is_named()
        && holder.and_then(Node::condition).is_some_and(|condition| condition.bare() == node)
        && node.constant().is_none()
        // A pattern binds names that the branch needs.
        && !is_among(node.kind(), "let_condition let_chain empty_statement")
}

/// The function whose result `node` is.
fn returning<'a>(node: Node<'a>, parent: Node<'a>) -> Option<Node<'a>> {
    let is_result = parent.is(Shape::Return) || parent.part() == "body" && is_tail(node);
    let function = node.function().filter(|_| node.is_named() && is_result)?;
    let is_plain = node.tokens().all(Node::is_literal);
    (!is_plain && (parent.is(Shape::Return) || parent.parent() == Some(function)))
        .then_some(function)
}
