//! The REST endpoints, with the refusals that GitHub gives.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    Exchange, graphql, shapes,
    world::{Issue, Pull, World, same_label},
};

pub(super) type Answer = (u16, Value);
type Outcome = Result<Answer, Answer>;

pub(super) fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "message": message, "documentation_url": "https://docs.github.com/rest" }))
}

fn not_found() -> Answer {
    refusal(404, "Not Found")
}

fn invalid(field: &str, code: &str, message: &str) -> Answer {
    let (status, mut body) = refusal(422, "Validation Failed");
    body["errors"] = json!([{ "field": field, "code": code, "message": message }]);
    (status, body)
}

fn text<'a>(request: &'a Exchange, field: &str, limit: usize) -> Result<Option<&'a str>, Answer> {
    match request.request[field].as_str() {
        Some(text) if text.chars().count() > limit => Err(invalid(field, "custom", "is too long")),
        text => Ok(text),
    }
}

fn required<'a>(request: &'a Exchange, field: &str, limit: usize) -> Result<&'a str, Answer> {
    let given = text(request, field, limit)?.filter(|text| !text.trim().is_empty());
    given.ok_or_else(|| invalid(field, "missing_field", "cannot be blank"))
}

pub(super) fn route(world: &mut World, request: &Exchange) -> Outcome {
    let segments = request.path.split('/').skip(1);
    let segments: Vec<_> = segments.map(|s| percent_decode_str(s).decode_utf8_lossy()).collect();
    let segments: Vec<_> = segments.iter().map(AsRef::as_ref).collect();
    match (request.method.as_str(), segments.as_slice()) {
        ("GET", ["user"]) if world.options.account.ends_with("[bot]") => {
            Err(refusal(403, "Resource not accessible by integration"))
        }
        ("GET", ["user"]) => Ok((200, shapes::account(world))),
        ("POST", ["graphql"] | ["api", "graphql"]) if world.options.graphql => {
            Ok((200, graphql::answer(world, &request.request)))
        }
        (_, ["repos", owner, name, path @ ..])
            if format!("{owner}/{name}").eq_ignore_ascii_case(world.slug.as_str()) =>
        {
            repository(world, request, path)
        }
        _ => Err(not_found()),
    }
}

fn repository(world: &mut World, request: &Exchange, path: &[&str]) -> Outcome {
    if path.first() == Some(&"pulls") {
        world.follow_branches();
    }
    match (request.method.as_str(), path) {
        ("GET", []) => Ok((200, shapes::repository(world, world.slug.owner()))),
        ("GET", ["collaborators", login, "permission"]) => {
            Ok((200, shapes::permission(world, login).ok_or_else(not_found)?))
        }
        ("GET", ["labels"]) => Ok((200, shapes::labels(world, &world.labels))),
        ("POST", ["labels"]) => {
            let name = required(request, "name", 50)?;
            text(request, "description", 100)?;
            if world.labels.iter().any(|label| same_label(label, name)) {
                return Err(invalid("name", "already_exists", ""));
            }
            world.labels.push(name.into());
            Ok((201, shapes::label(world, name)))
        }
        ("GET", ["issues"]) => {
            let wanted = request.parameter("labels").into_iter().flat_map(|names| names.split(','));
            let has = |issue: &Issue, name| issue.labels.iter().any(|its| same_label(its, name));
            let found = listed(world, request).filter(|i| wanted.clone().all(|name| has(i, name)));
            Ok((200, found.map(|issue| shapes::issue(world, issue)).collect()))
        }
        ("GET", ["pulls"]) => {
            let is_wanted = |pull: &Value| {
                request.parameter("head").is_none_or(|head| pull["head"]["label"] == head)
            };
            let pulls = listed(world, request).filter_map(|issue| shapes::pull(world, issue));
            Ok((200, pulls.filter(is_wanted).collect()))
        }
        ("POST", ["pulls"]) => create_pull(world, request),
        (method @ ("PATCH" | "DELETE"), ["issues", "comments", id]) => {
            let body =
                (method == "PATCH").then(|| required(request, "body", 65_536)).transpose()?;
            let changed = id.parse().ok().and_then(|id| world.change_comment(id, body));
            let (number, comment) = changed.ok_or_else(not_found)?;
            Ok(body.map_or((204, Value::Null), |_| (200, shapes::comment(world, number, &comment))))
        }
        (_, [kind @ ("issues" | "pulls"), number, path @ ..]) => {
            match number.parse().ok().and_then(|number| world.issues.get(&number)).cloned() {
                Some(found) if found.deleted => Err(refusal(410, "This issue was deleted")),
                Some(found) if *kind == "issues" => issue(world, request, &found, path),
                Some(found) if found.pull.is_some() => pull(world, request, &found, path),
                _ => Err(not_found()),
            }
        }
        _ => Err(not_found()),
    }
}

/// Issues and pull requests in the state and the order that were asked for.
fn listed<'a>(world: &'a World, request: &Exchange) -> impl Iterator<Item = &'a Issue> {
    let state = request.parameter("state").unwrap_or("open");
    let in_state = |issue: &&Issue| state == "all" || issue.open == (state == "open");
    let mut found: Vec<_> = world.issues.values().filter(|i| !i.deleted).filter(in_state).collect();
    if request.parameter("direction") != Some("asc") {
        found.reverse();
    }
    found.into_iter()
}

fn issue(world: &mut World, request: &Exchange, issue: &Issue, path: &[&str]) -> Outcome {
    let (account, number) = (world.options.account.clone(), issue.number);
    match (request.method.as_str(), path) {
        ("GET", []) => return Ok((200, shapes::issue(world, issue))),
        ("GET", ["events"]) => {
            return Ok((200, issue.events.iter().map(|e| shapes::event(world, e)).collect()));
        }
        ("GET", ["comments"]) => {
            let comments = issue.comments.iter().map(|c| shapes::comment(world, number, c));
            return Ok((200, comments.collect()));
        }
        ("POST", ["comments"]) => {
            let comment = world.comment(&account, number, required(request, "body", 65_536)?);
            return Ok((201, shapes::comment(world, number, &comment)));
        }
        ("POST", ["labels"]) => {
            let names = request.request["labels"].as_array().into_iter().flatten();
            names.filter_map(Value::as_str).for_each(|name| world.label(&account, number, name));
        }
        ("DELETE", ["labels", name]) => {
            world.unlabel(&account, number, name).ok_or_else(not_found)?;
        }
        _ => return Err(not_found()),
    }
    Ok((200, shapes::labels(world, &world.issues[&number].labels)))
}

fn pull(world: &mut World, request: &Exchange, issue: &Issue, path: &[&str]) -> Outcome {
    let (account, number) = (world.options.account.clone(), issue.number);
    match (request.method.as_str(), path) {
        ("GET", []) => {}
        ("PATCH", []) => {
            let (title, body) = (text(request, "title", 256)?, text(request, "body", 65_536)?);
            let (changed, _) = world.touch(&account, number);
            changed.title = title.unwrap_or(&issue.title).into();
            changed.body = body.unwrap_or(&issue.body).into();
            changed.open &= request.request["state"] != "closed";
        }
        ("PUT", ["merge"]) => {
            let head = issue.pull.as_ref().map(|pull| pull.head.as_str());
            if issue.open && request.request["sha"].as_str().is_some_and(|sha| Some(sha) != head) {
                return Err(refusal(409, "Head branch was modified"));
            }
            let merged = world.merge(&account, number);
            let sha = merged.ok_or_else(|| refusal(405, "Pull Request is not mergeable"))?;
            return Ok((200, json!({ "sha": sha, "merged": true, "message": "Merged" })));
        }
        _ => return Err(not_found()),
    }
    Ok((200, shapes::pull(world, &world.issues[&number]).into()))
}

fn create_pull(world: &mut World, request: &Exchange) -> Outcome {
    let (title, body) = (required(request, "title", 256)?, text(request, "body", 65_536)?);
    let (branch, base) = (required(request, "head", 255)?, required(request, "base", 255)?);
    let tip = |field, name| world.bare.tip(name).ok_or_else(|| invalid(field, "invalid", ""));
    let head = tip("head", branch)?;
    let draft = request.request["draft"] == true;
    let mut open = world.issues.values().filter(|i| i.open).filter_map(|i| i.pull.as_ref());
    let objection = if head == tip("base", base)? {
        format!("No commits between {base} and {branch}")
    } else if open.any(|pull| !pull.fork && pull.branch == branch && pull.base == base) {
        format!("A pull request already exists for {}:{branch}.", world.slug.owner())
    } else if draft && !world.options.drafts {
        "Draft pull requests are not supported in this repository.".into()
    } else {
        let pull =
            Pull { branch: branch.into(), base: base.into(), head, draft, ..Pull::default() };
        let account = world.options.account.clone();
        let number = world.open(&account, title, body.unwrap_or_default(), Some(pull));
        return Ok((201, shapes::pull(world, &world.issues[&number]).into()));
    };
    Err(invalid("head", "custom", &objection))
}
