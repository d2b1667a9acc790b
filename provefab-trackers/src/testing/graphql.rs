//! The answer to the one GraphQL query that the client makes: an issue's edits.

use serde_json::{Value, json};

use super::world::{Event, Stamp, World};

fn actor(stamp: &Stamp) -> Value {
    match stamp.by.strip_suffix("[bot]") {
        Some(app) => json!({ "__typename": "Bot", "login": app }),
        None if stamp.by == "ghost" => Value::Null,
        None => json!({ "__typename": "User", "login": stamp.by }),
    }
}

fn connection(world: &World, nodes: Vec<Value>, after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = nodes.len().min(start + world.options.page_size);
    let page_info = json!({ "hasNextPage": end < nodes.len(), "endCursor": end.to_string() });
    json!({ "nodes": nodes[start..end], "pageInfo": page_info })
}

pub(super) fn answer(world: &World, request: &Value) -> Value {
    let variables = &request["variables"];
    let Some(issue) = variables["number"].as_u64().and_then(|n| world.issues.get(&n)) else {
        let error = json!({ "type": "NOT_FOUND", "message": "Could not resolve to an Issue" });
        return json!({ "data": { "repository": { "issue": null } }, "errors": [error] });
    };
    let last = issue.edits.last();
    let versions = issue.edits.iter().rev().chain(last.map(|_| &issue.opened));
    let edits = versions.map(|stamp| json!({ "editedAt": stamp.at, "editor": actor(stamp) }));
    let renames = issue.events.iter().filter(|(_, event)| matches!(event, Event::Renamed { .. }));
    let renames = renames.map(|(stamp, _)| {
        json!({ "__typename": "RenamedTitleEvent", "createdAt": stamp.at, "actor": actor(stamp) })
    });
    json!({ "data": { "repository": { "issue": {
        "lastEditedAt": last.map(|stamp| stamp.at),
        "editor": last.map(actor),
        "userContentEdits": connection(world, edits.collect(), &variables["edits"]),
        "timelineItems": connection(world, renames.collect(), &variables["renames"]),
    } } } })
}
