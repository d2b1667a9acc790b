//! The assertions in a test: how much each pins down, and whether it can fail the test at all.

use crate::evidence::language::{Node, Shape, is_among};

/// How much an assertion pins down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strength {
    /// It holds whatever the code does.
    Vacuous,
    /// Many values satisfy it.
    Loose,
    /// One value does.
    Exact,
}

/// Whether an assertion's failure fails its test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Always,
    Sometimes,
    Never,
    Swallowed,
}

/// One assertion.
#[derive(Clone)]
pub(super) struct Check<'a> {
    pub(super) node: Node<'a>,
    /// The same, with the failure that a condition leads to.
    pub(super) whole: Node<'a>,
    /// The expressions that it looks at, without any message.
    pub(super) operands: Vec<String>,
    pub(super) strength: Strength,
    pub(super) reach: Reach,
}

/// The assertions under `body`, in order.
pub(super) fn checks_in(body: Node<'_>) -> Vec<Check<'_>> {
    let mut checks = Vec::<Check>::new();
    for node in body.walk().filter(|node| is_check(*node)) {
        // In `expect(a).toBe(b)`, the inner call is part of the outer.
        if checks.last().is_some_and(|last| last.node.start() == node.start()) {
            continue;
        }
        // `if got != want { t.Error() }` asserts its condition.
        let holder = node
            .upwards()
            .take_while(|it| *it != body)
            .find(|it| it.is(Shape::If) || it.is_callable());
        let guard = holder.filter(|_| is_failure(node)).filter(|it| it.is(Shape::If));
        checks.push(match guard.and_then(|guard| Some((guard, guard.condition()?.bare()))) {
            Some((guard, condition)) => Check {
                node: condition,
                whole: guard,
                operands: operands_of(condition),
                strength: guard_strength(condition),
                reach: reach_of(guard, body),
            },
            None => {
                let operands = operands_of(node);
                Check {
                    node,
                    whole: node,
                    strength: strength_of(node, &operands),
                    operands,
                    reach: reach_of(node, body),
                }
            }
        });
    }
    checks
}

fn is_check(node: Node<'_>) -> bool {
    if !node.is(Shape::Call) {
        // Chai asserts by reading a property, as in `expect(a).to.be.true`.
        let is_read =
            node.is(Shape::Member) && node.parent().is_some_and(|it| it.is(Shape::Statement));
        return node.is(Shape::Assert)
            || is_read && (node.text().starts_with("expect(") || node.text().contains(".should."));
    }
    let (callee, name) = (node.callee(), node.called());
    let owner = callee.split(['.', '(']).next().unwrap_or(callee);
    name.trim_start_matches('_').to_ascii_lowercase().starts_with("assert")
        || name.starts_with("prop_assert")
        || is_among(owner, "assert require expect")
            && callee != "require"
            && !callee.starts_with("require(")
            && callee != "expect"
            && !is_among(
                name,
                "any anything objectContaining stringContaining stringMatching arrayContaining New",
            )
        || callee.contains(".should.")
        || is_among(
            callee,
            "pytest.raises pytest.warns raises ok equal strictEqual deepEqual deepStrictEqual throws rejects",
        )
        || is_among(owner, "t st tt s suite is c")
            && callee.len() == owner.len() + 1 + name.len()
            && is_assertion_name(name)
        || is_failure(node)
}

fn is_assertion_name(name: &str) -> bool {
    const NAMES: &str = "ok true false is not same match throws rejects error noerror nil notnil truthy falsy \
        notok doesnotthrow throwsasync snapshot";
    let name = name.to_ascii_lowercase();
    name.contains("equal") || is_among(&name, NAMES)
}

/// Whether it fails the test outright.
fn is_failure(node: Node<'_>) -> bool {
    let is_go = is_among(node.called(), "Error Errorf Fatal Fatalf Fail FailNow")
        && is_among(node.callee().split('.').next().unwrap_or(""), "t tb b f tt");
    is_go || is_among(node.callee(), "pytest.fail self.fail assert.fail t.fail panic")
}

fn operands_of(check: Node<'_>) -> Vec<String> {
    let compared = |node: Node| match node.bare() {
        node if node.is(Shape::Binary) => node.children().map(Node::compact).collect(),
        node => vec![node.compact()],
    };
    match check.shape() {
        Shape::Assert => check.first().map(compared).unwrap_or_default(),
        _ if check.kind() == "macro_invocation" => {
            let tokens: Vec<_> =
                check.children().last().into_iter().flat_map(Node::parts).collect();
            let inner = tokens.get(1..tokens.len().saturating_sub(1)).unwrap_or_default();
            let operands = inner.split(|token| matches!(token.kind(), "," | "==" | "!="));
            let count = if check.called() == "assert" && !inner.iter().any(|it| it.kind() == "==") {
                1
            } else {
                2
            };
            operands
                .take(count)
                .map(|tokens| tokens.iter().map(|it| it.compact()).collect())
                .collect()
        }
        Shape::Call | Shape::Member if is_check(check) => {
            let chain: Vec<_> = std::iter::successors(Some(check), |it| it.first()).collect();
            let calls = chain.into_iter().rev().filter(|it| it.is(Shape::Call));
            let arguments = calls.flat_map(Node::arguments).filter(|it| it.text() != "t");
            arguments.flat_map(compared).take(2).collect()
        }
        _ => compared(check),
    }
}

fn strength_of(check: Node<'_>, operands: &[String]) -> Strength {
    let asked = if check.is(Shape::Assert) { check.first() } else { check.arguments().next() };
    let name = check.called().to_ascii_lowercase();
    let is_fixed = |operand: &String| {
        is_plain(operand)
            || operand.parse::<f64>().is_ok()
            || operand.starts_with('"')
                && operand.matches('"').count() == 2
                && operand.ends_with('"')
    };
    let is_vacuous = match operands {
        _ if is_failure(check) || name.contains("snapshot") => false,
        [left, right] if left == right && !left.contains('(') => true,
        [] => false,
        _ => {
            operands.iter().all(is_fixed)
                && (check.is(Shape::Assert) || operands.len() == 2 || is_plain(&operands[0]))
        }
    };
    let text = check.compact();
    if is_vacuous
        || check.is(Shape::Assert) && asked.and_then(Node::constant) == Some(true)
        || text.contains("||true")
    {
        return Strength::Vacuous;
    }
    let has = |signs: &str| {
        check.tokens().any(|token| !token.is_named() && is_among(token.kind(), signs))
    };
    let is_equality = if check.is(Shape::Assert) {
        asked.is_some_and(|it| is_among(it.bare().operator_kind(), "== is"))
    } else if is_among(&name, "assert ok asserttrue true") {
        has("== ===") && !has("|| or")
    } else {
        let is_negated = name.contains("not") || check.callee().contains(".not.");
        let is_equal = name.contains("equal")
            && !["less", "greater", "almost"].iter().any(|it| name.contains(it));
        !is_negated
            && (is_equal || name.ends_with("_eq") || is_among(&name, "tobe is same eql assertis"))
    };
    let is_approximate = text.contains("approx(") || text.contains("expect.any");
    let names_error = is_among(&name, "raises assertraises assertraisesregex tothrow tothrowerror")
        && check
            .arguments()
            .next()
            .is_some_and(|error| !is_among(error.text(), "Exception BaseException Error"));
    let is_exact = is_equality && !is_approximate && !operands.iter().any(|it| is_plain(it));
    if is_exact || names_error { Strength::Exact } else { Strength::Loose }
}

/// Whether comparing with it says no more than an assertion of truth or absence does.
fn is_plain(operand: &str) -> bool {
    is_among(operand, "true false True False None null undefined nil [] {} \"\"")
}

/// The strength of `if condition { fail }`.
fn guard_strength(condition: Node<'_>) -> Strength {
    let is_unequal = is_among(condition.operator_kind(), "!= !==")
        && !condition.children().any(|it| is_plain(it.text()));
    let is_trivial =
        operands_of(condition).windows(2).any(|pair| pair[0] == pair[1] && !pair[0].contains('('));
    if condition.constant() == Some(false) || is_unequal && is_trivial {
        Strength::Vacuous
    } else if is_unequal || condition.text().contains("Equal(") || condition.operator_kind() == "||"
    {
        Strength::Exact
    } else {
        Strength::Loose
    }
}

fn reach_of(check: Node<'_>, body: Node<'_>) -> Reach {
    let mut reach = Reach::Always;
    for node in check.upwards().take_while(|node| *node != body) {
        let Some(parent) = node.parent() else { break };
        let is_branch = matches!(node.part(), "consequence" | "alternative" | "body");
        let here = match parent.shape() {
            Shape::If | Shape::Loop if is_branch => match parent.condition().map(Node::constant) {
                Some(Some(holds)) if holds == (node.part() == "alternative") => Reach::Never,
                Some(None) if parent.is(Shape::If) => Reach::Sometimes,
                _ if is_empty_loop(parent) => Reach::Never,
                _ => Reach::Always,
            },
            Shape::Try if is_branch && parent.children().any(swallows) => Reach::Swallowed,
            Shape::Block => node.earlier().map(exit_of).max().unwrap_or(Reach::Always),
            Shape::Function | Shape::Lambda
                if parent.contains(node)
                    && body.contains(parent)
                    && is_never_called(parent, body) =>
            {
                Reach::Never
            }
            Shape::Call if parent.called() == "catch_unwind" && is_discarded(parent) => {
                Reach::Swallowed
            }
            Shape::Call
                if parent.called() == "catch"
                    && node.is(Shape::Member)
                    && parent.arguments().all(is_silent) =>
            {
                Reach::Swallowed
            }
            _ if is_branch
                && parent.kind() == "with_statement"
                && parent.first().is_some_and(suppresses) =>
            {
                Reach::Swallowed
            }
            _ => Reach::Always,
        };
        reach = reach.max(here);
    }
    reach
}

fn is_empty_loop(node: Node<'_>) -> bool {
    let over = node.field("right").or(node.field("value"));
    over.is_some_and(|over| is_among(&over.compact(), "[] () \"\" range(0) 0..0"))
}

/// What `statement` leaves of the reach of the statements after it.
fn exit_of(statement: Node<'_>) -> Reach {
    let statement =
        statement.first().filter(|_| statement.is(Shape::Statement)).unwrap_or(statement);
    let leaves = |branch: Node| {
        branch.walk().any(|it| it.is(Shape::Return) && it.function() == statement.function())
            && !branch.walk().any(is_check)
    };
    match statement.shape() {
        Shape::Return => Reach::Never,
        Shape::If if statement.consequence().is_some_and(leaves) => {
            if statement.condition().and_then(Node::constant) == Some(true) {
                Reach::Never
            } else {
                Reach::Sometimes
            }
        }
        _ => Reach::Always,
    }
}

fn swallows(handler: Node<'_>) -> bool {
    let caught =
        handler.first().filter(|it| handler.kind() == "except_clause" && !it.is(Shape::Block));
    handler.is(Shape::Catch) && caught.is_none_or(names_failures) && is_silent(handler)
}

fn suppresses(clause: Node<'_>) -> bool {
    clause.walk().any(|it| it.called() == "suppress" && names_failures(it))
}

fn names_failures(types: Node<'_>) -> bool {
    types.tokens().any(|it| is_among(it.text(), "AssertionError Exception BaseException"))
}

/// Whether a handler neither throws, asserts nor hands its error on.
fn is_silent(handler: Node<'_>) -> bool {
    let hands_on =
        |it: Node| is_among(it.callee(), "done reject fail") && it.arguments().next().is_some();
    !handler.is(Shape::Name)
        && !handler.walk().any(|it| it.is(Shape::Throw) || is_check(it) || hands_on(it))
}

fn is_discarded(call: Node<'_>) -> bool {
    let user = call.upwards().find(|it| it.is_statement());
    user.is_some_and(|it| {
        it.field_text("pattern").starts_with('_')
            || it.is(Shape::Statement) && !it.text().contains(".unwrap")
    })
}

fn is_never_called(function: Node<'_>, body: Node<'_>) -> bool {
    let binding = function
        .upwards()
        .skip(1)
        .take(2)
        .find(|it| it.is(Shape::Binding) && it.end() <= function.end() + 1);
    let is_value =
        function.parent().is_some_and(|it| it.is(Shape::Binding) || it.kind() == "expression_list");
    let name = match function.shape() {
        Shape::Function if function.is_statement() => function.field("name"),
        _ => binding
            .filter(|it| is_value && !it.field("left").is_some_and(|to| to.is(Shape::Member)))
            .and_then(Node::bound_name),
    };
    let is_method = function.upwards().take_while(|it| *it != body).any(|it| it.is(Shape::Scope));
    !is_method
        && name.is_some_and(|name| body.tokens().filter(|it| it.hash() == name.hash()).count() == 1)
}
