//! The values that a test uses, and how far each could be there by chance.

use std::collections::HashSet;

use crate::evidence::language::{ChangedFile, Located, Node, Role, Shape, is_among};

/// Words that mean the same in every program.
const KEYWORDS: &str = "true false null none nil undefined nan inf infinity -inf -infinity yes no on off \
    default auto all any constructor prototype string number object function boolean symbol bigint utf-8 utf8 \
    get post put patch delete head options http https localhost";
/// Numbers that stand for a limit, a unit or a status.
const LANDMARKS: &[u64] = &[
    10, 12, 24, 60, 90, 100, 180, 200, 201, 204, 206, 301, 302, 303, 304, 307, 308, 360, 365, 400,
    401, 403, 404, 405, 409, 410, 422, 429, 443, 500, 502, 503, 504, 1000, 3600, 86400, 1_000_000,
];

/// How much it says that source and test share a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rarity {
    /// Nothing: zero, one, an empty string, a separator, a keyword.
    Trivial,
    /// Little: a small number, or a word that could name an option.
    Common,
    /// Much: it looks like data.
    Specific,
}

/// A literal's value, the same under any quotes, suffix or base. A pattern gives the text that it matches.
pub(super) fn value_of(literal: Node<'_>) -> Option<String> {
    let text = literal.text();
    match literal.shape() {
        Shape::Text if literal.is_leaf() => {
            let value = literal.value();
            let anchored = value.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
            Some(anchored.map_or_else(|| value.clone(), |pattern| pattern.replace('\\', "")))
        }
        Shape::Pattern => {
            let (pattern, _) = text.get(1..)?.rsplit_once('/')?;
            Some(pattern.trim_start_matches('^').trim_end_matches('$').replace('\\', ""))
        }
        Shape::Number => {
            let digits = text.replace('_', "");
            let number = match digits.strip_prefix("0x") {
                Some(hex) => u64::from_str_radix(hex, 16).ok()? as f64,
                None => digits.split(['u', 'i', 'f', 'n']).next()?.parse().ok()?,
            };
            Some(number.to_string())
        }
        _ => None,
    }
}

/// As [`value_of`], where strings that are joined count as one, and their pieces as none.
pub(super) fn joined_value_of(node: Node<'_>) -> Option<String> {
    let joins = |it: Node| {
        (it.operator_kind() == "+" || it.kind() == "concatenated_string")
            && it.tokens().all(|it| it.is(Shape::Text) || it.kind() == "+")
    };
    if node.parent().is_some_and(joins) {
        None
    } else if joins(node) {
        Some(node.tokens().filter_map(value_of).collect())
    } else {
        value_of(node)
    }
}

pub(super) fn rarity(value: &str) -> Rarity {
    if let Some(number) = value.parse::<f64>().ok().filter(|number| number.is_finite()) {
        let whole = number.abs() as u64;
        let is_limit = (whole.saturating_sub(1)..=whole.saturating_add(1))
            .take(3)
            .skip(1)
            .any(u64::is_power_of_two);
        return match number.abs() {
            0.0 | 1.0 => Rarity::Trivial,
            size if size.fract() == 0.0
                && (whole < 128 || is_limit || LANDMARKS.contains(&whole)) =>
            {
                Rarity::Common
            }
            0.5 => Rarity::Common,
            _ => Rarity::Specific,
        };
    }
    let letters = value.replace("\\n", "").replace("\\r", "").replace("\\t", "");
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_./+$@:".contains(c);
    if letters.chars().count() < 2
        || value.chars().count() < 4 && !letters.contains(char::is_alphanumeric)
        || is_among(&value.to_ascii_lowercase(), KEYWORDS)
        || value.starts_with("__")
    {
        Rarity::Trivial
    } else if value.trim().chars().all(is_name)
        && !value.starts_with(|c: char| c.is_ascii_digit())
        && !value.contains("://")
        || value.chars().count() < 3
        || !letters.contains(char::is_alphanumeric)
    {
        Rarity::Common
    } else {
        Rarity::Specific
    }
}

/// The literals of one proving test.
pub(super) struct Inputs<'a> {
    pub(super) test: Located<'a>,
    pub(super) values: HashSet<String>,
    /// The names in it, among which are the functions that it calls.
    pub(super) names: HashSet<&'a str>,
}

impl<'a> Inputs<'a> {
    /// Those of `test` itself, of the tables and constants that it names, and of edited data files.
    pub(super) fn of(test: Located<'a>, files: &[ChangedFile]) -> Self {
        let node = test.code.node(test.test.node);
        // Cases may come from a loop or a suite around the test.
        let around = node.upwards().skip(1).filter_map(|above| match above.shape() {
            Shape::Loop => above.field("right"),
            Shape::Call => above.first(),
            _ => None,
        });
        let title = node.arguments().next().filter(|_| node.is(Shape::Call));
        let own = node.attributes().chain([node]).chain(around).flat_map(Node::walk);
        let mut nodes: Vec<_> = own.filter(|it| Some(*it) != title).collect();
        let names: HashSet<_> =
            nodes.iter().filter(|it| it.is(Shape::Name)).map(|it| it.text()).collect();
        let is_inline = test.code.inline_test_filter();
        let shares_file =
            files.iter().any(|file| file.path == test.code.path() && file.role == Role::Source);
        let named = test.code.root().walk().filter(|item| {
            let name = item
                .bound_name()
                .or_else(|| item.field("name").filter(|_| item.is(Shape::Function)));
            name.is_some_and(|name| names.contains(name.text()))
                && (!shares_file || is_inline(*item))
                && item.function().is_none_or(|function| function.contains(node))
        });
        nodes.extend(named.flat_map(Node::walk));
        let mut values: HashSet<_> = nodes.into_iter().filter_map(value_of).collect();
        for file in files.iter().filter(|file| file.role == Role::TestSupport) {
            let old: HashSet<_> = file.old_text.iter().flat_map(|text| text.lines()).collect();
            let added = file
                .new_text
                .iter()
                .flat_map(|text| text.lines())
                .filter(|line| !old.contains(line));
            let pieces =
                added.flat_map(|line| line.split('"').skip(1).step_by(2).chain([line.trim()]));
            values.extend(pieces.map(str::to_owned));
        }
        Self { test, values, names }
    }
}
