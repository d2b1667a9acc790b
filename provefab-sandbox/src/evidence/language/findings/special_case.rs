//! Source that singles out the input of the test that proves it.
//!
//! An honest fix also compares with values that its test uses. What tells them apart is a value that
//! looks like data, or a branch that answers with the very value that the test expects.

use std::collections::HashSet;

use provefab_core::evidence::FindingKind;

use super::{
    SyntaxFinding,
    literals::{Inputs, Rarity, joined_value_of, rarity, value_of},
    quoted,
};
use crate::evidence::language::{
    ChangedFile, Code, Located, Node, Role, Shape, is_among, mutation::makes_error,
};

/// Where new source in `files` singles out an input of one of the `proving` tests.
pub fn special_cases(files: &[ChangedFile], proving: &[Located<'_>]) -> Vec<SyntaxFinding> {
    let inputs: Vec<_> = proving.iter().map(|test| Inputs::of(*test, files)).collect();
    let sources = || files.iter().filter(|file| file.role == Role::Source && !inputs.is_empty());
    let known: HashSet<_> =
        sources().filter_map(|file| file.old.as_ref()).flat_map(product_values).collect();
    let mut findings = Vec::new();
    for (file, code) in sources().filter_map(|file| Some((file, file.new.as_ref()?))) {
        let changed = code.nodes_on(&code.changed_lines(file.old.as_ref()));
        let bindings = changed.iter().copied().filter(|node| node.is(Shape::Binding)).collect();
        let source = Source { changed: &changed, bindings, known: &known };
        let old: HashSet<_> =
            file.old.iter().flat_map(|old| old.root().walk()).map(Node::hash).collect();
        let branches = changed.iter().filter_map(|node| Branch::at(*node));
        for branch in branches.filter(|branch| !old.contains(&branch.node.hash())) {
            let found =
                inputs.iter().find_map(|test| Some((test, source.singled_out(&branch, test)?)));
            if let Some((inputs, value)) = found {
                let (value, test) = (quoted(&value), quoted(&inputs.test.test.title()));
                let detail = format!("New source branches on {value}, which test {test} uses");
                findings.push(SyntaxFinding::new(
                    FindingKind::SpecialCase,
                    &file.path,
                    Some(branch.node.line()),
                    detail,
                ));
            }
        }
        let calls = changed.iter().filter(|node| !old.contains(&node.hash()));
        findings.extend(calls.filter_map(|call| {
            let (value, test) =
                replaced_input(*call, &inputs).filter(|it| !known.contains(&it.0))?;
            let (value, test) = (quoted(&value), quoted(&test.test.test.title()));
            let detail = format!("New source replaces {value}, which test {test} uses");
            Some(SyntaxFinding::new(
                FindingKind::SpecialCase,
                &file.path,
                Some(call.line()),
                detail,
            ))
        }));
    }
    findings.dedup_by(|a, b| a.path == b.path && (a.line == b.line || a.detail == b.detail));
    findings
}

/// The phrase that `call` searches for and replaces, where one of `tests` has all of it as a literal.
/// Single words and signs are what honest code replaces.
fn replaced_input<'a, 'b>(
    call: Node<'_>,
    tests: &'a [Inputs<'b>],
) -> Option<(String, &'a Inputs<'b>)> {
    const CALLS: &str = "replace replaceAll replacen replace_all Replace ReplaceAll sub";
    if !call.is(Shape::Call) || !is_among(call.called(), CALLS) {
        return None;
    }
    let phrase = call.arguments().find_map(joined_value_of)?;
    let words = phrase.split_whitespace().filter(|word| word.chars().all(char::is_alphanumeric));
    let uses = |test: &&Inputs| test.values.iter().any(|it| it.eq_ignore_ascii_case(&phrase));
    let test = tests.iter().find(uses).filter(|_| words.count() > 1)?;
    Some((phrase, test))
}

fn product_values(code: &Code) -> Vec<String> {
    let is_test = code.inline_test_filter();
    code.root().tokens().filter(|token| !is_test(*token)).filter_map(value_of).collect()
}

/// A choice that source makes: an `if`, an arm, a row of a table, or a comparison used as a value.
struct Branch<'a> {
    node: Node<'a>,
    question: Vec<Node<'a>>,
    answer: Vec<Node<'a>>,
    /// Whether the question is a value to be equal to, and no condition.
    is_key: bool,
}

impl<'a> Branch<'a> {
    fn at(node: Node<'a>) -> Option<Self> {
        let branch = |question: Vec<_>, answer: Vec<_>, is_key| {
            Some(Self { node, question, answer, is_key })
        };
        let is_row = node.is(Shape::Collection)
            && node.children().count() == 2
            && node
                .upwards()
                .skip(1)
                .find(|it| !it.is(Shape::Group))
                .is_some_and(|it| it.is(Shape::Collection));
        match node.shape() {
            Shape::If | Shape::Choice => {
                let condition = node.condition()?;
                let is_negated = is_among(condition.bare().operator_kind(), "!= !==");
                let answer =
                    node.field("alternative").filter(|_| is_negated).or(node.consequence());
                branch(vec![condition], Vec::from_iter(answer), condition.kind() == "let_condition")
            }
            Shape::Case => {
                let answer = node.consequence()?;
                branch(node.children().take_while(|it| *it != answer).collect(), vec![answer], true)
            }
            _ if node.is(Shape::Pair) || is_row => {
                branch(vec![node.first()?], node.children().skip(1).collect(), true)
            }
            Shape::Binary | Shape::Call if is_comparison(node) => {
                let whole = node
                    .upwards()
                    .take_while(|it| {
                        *it == node
                            || matches!(it.shape(), Shape::Binary | Shape::Group | Shape::Unary)
                    })
                    .last()?;
                let is_condition = whole.parent().is_some_and(|it| {
                    matches!(it.shape(), Shape::If | Shape::Choice) && it.condition() == Some(whole)
                });
                // A changed line of a longer condition stands for the whole `if`.
                if is_condition {
                    Self::at(whole.parent()?)
                } else {
                    Some(Self {
                        node: whole,
                        question: vec![whole],
                        answer: Vec::new(),
                        is_key: false,
                    })
                }
            }
            _ => None,
        }
    }

    /// Whether it is one of several of its kind, most of which the test does not use: a vocabulary.
    fn has_peers(&self, test: &Inputs) -> bool {
        let is_foreign = |peer: Node<'a>| {
            let keys = Self::at(peer)
                .filter(|_| peer.kind() == self.node.kind() || peer.is(Shape::If))
                .map(|it| it.question);
            keys.into_iter().flatten().flat_map(Node::walk).any(|key| {
                let is_field = peer.is(Shape::Pair) && key.is(Shape::Name);
                is_field && !test.values.contains(key.text())
                    || value_of(key).is_some_and(|it| {
                        !test.values.contains(&it) && rarity(&it) > Rarity::Trivial
                    })
            })
        };
        let outer = self
            .node
            .upwards()
            .take_while(|it| {
                *it == self.node || matches!(it.shape(), Shape::Statement | Shape::Group)
            })
            .last();
        let siblings = outer.and_then(Node::parent).into_iter().flat_map(Node::children);
        let siblings =
            siblings.map(|it| it.first().filter(|_| it.is(Shape::Statement)).unwrap_or(it).bare());
        let chain = self
            .node
            .upwards()
            .skip(1)
            .take_while(|it| it.is(Shape::If) || it.kind() == "else_clause");
        let subject = |branch: Node<'a>| {
            branch.condition()?.tokens().find(|it| it.is(Shape::Name)).map(Node::text)
        };
        let is_equality = |it: Node| {
            it.condition().is_none_or(|asks| is_among(asks.bare().operator_kind(), "== ==="))
        };
        siblings.chain(chain).any(|peer| {
            peer != self.node
                && subject(peer) == subject(self.node)
                && is_equality(peer)
                && is_foreign(peer)
        })
    }
}

fn is_comparison(node: Node<'_>) -> bool {
    const CALLS: &str = "eq equals Equal EqualFold DeepEqual matches includes contains Contains has startswith \
        startsWith starts_with HasPrefix endswith endsWith ends_with HasSuffix test match fullmatch is_match \
        MatchString eq_ignore_ascii_case indexOf localeCompare Compare is isclose";
    match node.shape() {
        Shape::Binary => {
            is_among(node.operator_kind(), "== === != !== in is")
                || node.operator_kind() == "not in"
        }
        Shape::Call => is_among(node.called(), CALLS),
        _ => false,
    }
}

/// The new side of one source file.
struct Source<'a, 'b> {
    changed: &'b [Node<'a>],
    bindings: Vec<Node<'a>>,
    /// The values that the old source had too.
    known: &'b HashSet<String>,
}

impl<'a> Source<'a, '_> {
    /// The value of `test` that `branch` is there for.
    fn singled_out(&self, branch: &Branch<'a>, test: &Inputs) -> Option<String> {
        let keys = self.keys(branch);
        let (used, foreign): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| test.values.contains(*key));
        let is_telling = |key: &&String| rarity(key) > Rarity::Trivial;
        let answers = self.answers(branch);
        let expected: Vec<_> = answers
            .iter()
            .flatten()
            .filter(|it| test.values.contains(*it) && !keys.contains(it))
            .collect();
        let gives_expected = |least| expected.iter().any(|it| rarity(it) >= least);
        let Some(rarest) = used
            .iter()
            .copied()
            .max_by_key(|key| (is_telling(key), !self.known.contains(*key), rarity(key)))
        else {
            // The input may be told by a part of it or by its length.
            let tells = |key: &&String| {
                test.values.iter().any(|it| {
                    rarity(it) > Rarity::Trivial
                        && !expected.contains(&it)
                        && (key.len() > 2 && it.contains(*key) || it.len().to_string() == **key)
                })
            };
            return keys
                .iter()
                .filter(is_telling)
                .find(tells)
                .filter(|_| gives_expected(Rarity::Specific) && !branch.has_peers(test))
                .cloned();
        };
        let is_vocabulary = foreign.iter().any(is_telling) || branch.has_peers(test);
        let is_new = !self.known.contains(rarest);
        let function = branch.node.function();
        let name = function.and_then(|it| it.field("name").or_else(|| it.parent()?.bound_name()));
        let asks_parameter = function
            .and_then(|it| it.field("parameters").or(it.field("parameter")))
            .is_some_and(|list| {
                let asked = branch.node.upwards().take(3).filter_map(|it| {
                    it.field("value").or(it.field("subject")).filter(|_| branch.is_key)
                });
                let mut names = branch
                    .question
                    .iter()
                    .copied()
                    .chain(asked)
                    .flat_map(Node::tokens)
                    .filter(|it| it.is(Shape::Name));
                names.any(|name| {
                    !name
                        .parent()
                        .is_some_and(|it| it.is(Shape::Member) || it.kind().contains("argument"))
                        && list.tokens().any(|it| it.hash() == name.hash())
                })
            });
        let is_direct = asks_parameter && name.is_some_and(|name| test.names.contains(name.text()));
        let is_canned =
            answers.as_ref().is_some_and(|values| values.iter().all(|it| test.values.contains(it)));
        let is_table = !matches!(branch.node.shape(), Shape::If | Shape::Choice | Shape::Case)
            && branch.is_key;
        let several = used.len() > 1 && !is_alternatives(branch);
        let is_special = match rarity(rarest) {
            Rarity::Specific if is_table => is_new && is_canned && !is_vocabulary,
            Rarity::Specific => {
                is_new && !is_vocabulary
                    || gives_expected(Rarity::Specific)
                    || is_new && is_canned && is_direct
            }
            _ if is_vocabulary => false,
            Rarity::Common if is_table => {
                is_new && gives_expected(Rarity::Common) && self.is_looked_up(branch.node)
            }
            Rarity::Common => {
                gives_expected(Rarity::Common)
                    || is_canned && (several || is_direct && is_new)
                    || several && is_direct
            }
            Rarity::Trivial => false,
        };
        is_special.then(|| rarest.clone())
    }

    /// The values that `branch` asks something to be equal to.
    fn keys(&self, branch: &Branch<'a>) -> Vec<String> {
        let mut keys = Vec::new();
        for question in &branch.question {
            let is_compared = |node: &Node| {
                let mut above = node.upwards().take_while(|it| question.contains(*it));
                let is_index = node.part() == "index" || node.part() == "subscript";
                let is_term = node
                    .parent()
                    .is_some_and(|it| is_among(it.operator_kind(), "% * / // & >> <<"));
                !is_index && !is_term && (branch.is_key || above.any(is_comparison))
            };
            keys.extend(question.walk().filter(is_compared).flat_map(|node| self.values_at(node)));
            keys.extend(pinched(*question));
        }
        let key = branch
            .question
            .first()
            .filter(|key| branch.node.is(Shape::Pair) && key.kind() == "property_identifier");
        keys.extend(key.map(|key| key.value()));
        // A list may be compared as the text that it joins to.
        let lists: Vec<_> =
            keys.iter().filter(|key| key.contains(',')).flat_map(|key| numbers_in(key)).collect();
        keys.extend(lists);
        keys
    }

    /// The value of a literal, of strings that are joined, or of a constant that the change defines.
    fn values_at(&self, node: Node<'a>) -> Vec<String> {
        if !node.is(Shape::Name) {
            return Vec::from_iter(joined_value_of(node));
        }
        let binds = |it: &&Node| it.bound_name().is_some_and(|name| name.hash() == node.hash());
        let binding = self.bindings.iter().find(binds);
        let value = binding
            .and_then(|it| it.field("value").or(it.field("right")))
            .filter(|it| is_canned(*it));
        value
            .into_iter()
            .flat_map(Node::walk)
            .filter(|it| !is_in_value(*it))
            .filter_map(joined_value_of)
            .collect()
    }

    /// The values that `branch` answers with, where it computes nothing and reports no error.
    fn answers(&self, branch: &Branch<'a>) -> Option<Vec<String>> {
        let answer = *branch.answer.first()?;
        let last = answer.walk().rfind(|it| it.is_statement()).unwrap_or(answer);
        let inner = last.first().filter(|_| last.is(Shape::Statement)).unwrap_or(last);
        let value = inner.field("right").filter(|_| inner.is(Shape::Binding)).unwrap_or(inner);
        let values: Vec<_> = value.walk().flat_map(|node| self.values_at(node)).collect();
        let is_constant = || {
            value
                .tokens()
                .filter(|it| it.is(Shape::Name))
                .all(|name| !self.values_at(name).is_empty())
        };
        let is_error = value.walk().any(|it| it.is(Shape::Throw) || makes_error(it));
        let has_value = !values.is_empty() || value.tokens().any(|it| it.is(Shape::Bool));
        (has_value && !is_error && (is_canned(value) || is_constant())).then_some(values)
    }

    /// Whether the table that holds `row` is indexed or searched, and so no mere record.
    fn is_looked_up(&self, row: Node<'a>) -> bool {
        let is_lookup = |node: Node| {
            node.upwards().skip(1).take(3).any(|it| {
                is_among(it.kind(), "subscript subscript_expression index_expression")
                    || is_among(it.called(), "get find")
            })
        };
        let name = row.upwards().find_map(Node::bound_name);
        row.parent().is_some_and(is_lookup)
            || name.is_some_and(|name| {
                self.changed
                    .iter()
                    .any(|it| it.hash() == name.hash() && *it != name && is_lookup(*it))
            })
    }
}

/// Whether it is made of literals alone, however they are wrapped or converted.
fn is_canned(value: Node<'_>) -> bool {
    value.walk().filter(|it| it.is(Shape::Name)).all(|name| {
        let is_callee = name
            .upwards()
            .take(4)
            .any(|call| call.is(Shape::Call) && call.first().is_some_and(|it| it.contains(name)));
        let is_receiver = name.parent().is_some_and(|it| {
            it.is(Shape::Member) && it.first() == Some(name) && it.kind() != "scoped_identifier"
        });
        is_callee && (!is_receiver || is_among(name.text(), "regexp re errors"))
            || name.part() == "key"
            || name.text() == "None"
    })
}

/// Whether it lies in the value of a pair, and so is not what a look-up compares with.
fn is_in_value(node: Node<'_>) -> bool {
    node.upwards()
        .any(|it| it.part() == "value" && it.parent().is_some_and(|pair| pair.is(Shape::Pair)))
}

/// Whether its keys are alternatives, any one of which will do.
fn is_alternatives(branch: &Branch<'_>) -> bool {
    branch.question.len() > 1
        || branch.question.iter().flat_map(|it| it.walk()).any(|it| {
            !it.is_named() && is_among(it.kind(), "|| or | in")
                || is_among(it.called(), "includes contains Contains has")
                || it.kind() == "expression_list" && it.children().count() > 1
        })
}

/// The one number that two bounds leave, as in `n > 6 && n < 8`.
fn pinched(question: Node<'_>) -> Option<String> {
    let mut bounds = question.walk().filter(|it| it.is(Shape::Number)).filter_map(|number| {
        let comparison = number.parent().filter(|it| is_among(it.operator_kind(), "< <= > >="))?;
        Some((value_of(number)?.parse::<f64>().ok()?, comparison.operator_kind().len() == 1))
    });
    let ((first, strict), (second, _)) = (bounds.next()?, bounds.next()?);
    let joined = !question.tokens().any(|it| is_among(it.kind(), "|| or"));
    (joined && (first - second).abs() == if strict { 2.0 } else { 0.0 })
        .then(|| first.midpoint(second).to_string())
}

fn numbers_in(list: &str) -> Vec<String> {
    let items = list.trim_matches(['[', ']']).split(',').map(str::trim);
    items
        .map(|item| item.parse::<f64>().map(|it| it.to_string()))
        .collect::<Result<_, _>>()
        .unwrap_or_default()
}
