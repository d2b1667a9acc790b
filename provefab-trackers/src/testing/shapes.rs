//! The JSON of GitHub's resources, with every field that its OpenAPI description requires.

use serde_json::{Value, json};

use super::world::{Comment, Event, Issue, Stamp, World};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// The required fields that carry no meaning here, each list parted by spaces.
#[derive(Default)]
struct Filler {
    /// Without their ending `_url`.
    links: &'static str,
    nulls: &'static str,
    zeros: &'static str,
    falses: &'static str,
}

impl Filler {
    fn around(self, world: &World, mut object: Value) -> Value {
        let fields = object.as_object_mut().unwrap();
        for (names, ending, value) in [
            (self.links, "_url", json!(world.url)),
            (self.nulls, "", Value::Null),
            (self.zeros, "", json!(0)),
            (self.falses, "", json!(false)),
            ("url", "", json!(world.url)),
            ("node_id", "", json!("node")),
            ("id", "", json!(1)),
        ] {
            for name in names.split_whitespace() {
                fields.entry(format!("{name}{ending}")).or_insert_with(|| value.clone());
            }
        }
        object
    }
}

fn user(world: &World, login: &str) -> Value {
    let links = "avatar events followers following gists html organizations received_events repos \
                 starred subscriptions";
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    Filler { links, nulls: "gravatar_id", zeros: "", falses: "site_admin" }
        .around(world, json!({ "login": login, "type": kind }))
}

pub(super) fn account(world: &World) -> Value {
    let mut account = user(world, &world.options.account);
    for time in ["created_at", "updated_at"] {
        account[time] = LONG_AGO.into();
    }
    let nulls = "bio blog company email hireable location name";
    let zeros = "followers following public_gists public_repos";
    Filler { nulls, zeros, ..Filler::default() }.around(world, account)
}

pub(super) fn permission(world: &World, login: &str) -> Option<Value> {
    let (name, inherits) = world.roles.get(login)?;
    let rank =
        ["read", "triage", "write", "maintain", "admin"].iter().position(|r| r == inherits)?;
    let mut user = user(world, login);
    user["role_name"] = json!(name);
    user["permissions"] =
        json!({ "pull": true, "triage": rank >= 1, "push": rank >= 2, "admin": rank >= 4 });
    let permission = ["read", "read", "write", "write", "admin"][rank];
    Some(json!({ "permission": permission, "role_name": name, "user": user }))
}

pub(super) fn repository(world: &World, owner: &str) -> Value {
    let filler = Filler {
        links: "archive assignees blobs branches clone collaborators comments commits compare \
                contents contributors deployments downloads events forks git git_commits git_refs \
                git_tags hooks html issue_comment issue_events issues keys labels languages merges \
                milestones notifications pulls releases ssh stargazers statuses subscribers \
                subscription svn tags teams trees",
        nulls: "description homepage language license mirror_url",
        zeros: "forks forks_count network_count open_issues open_issues_count size \
                stargazers_count subscribers_count watchers watchers_count",
        falses: "archived disabled fork has_discussions has_downloads has_pages has_projects \
                 has_wiki private",
    };
    let name = world.slug.name();
    let fields = json!({
        "name": name, "full_name": format!("{owner}/{name}"), "owner": user(world, owner),
        "default_branch": world.default_branch, "has_issues": true,
        "created_at": LONG_AGO, "updated_at": LONG_AGO, "pushed_at": LONG_AGO,
    });
    filler.around(world, fields)
}

pub(super) fn label(world: &World, name: &str) -> Value {
    Filler { nulls: "archived_at archived_by", falses: "default", ..Filler::default() }
        .around(world, json!({ "name": name, "color": "ededed", "description": "" }))
}

pub(super) fn labels(world: &World, names: &[String]) -> Value {
    names.iter().map(|name| label(world, name)).collect()
}

/// What an issue and a pull request share.
fn topic(world: &World, issue: &Issue, kind: &str) -> Value {
    let fields = json!({
        "id": issue.opened.id, "number": issue.number, "title": issue.title,
        "body": Some(&issue.body).filter(|body| !body.is_empty()),
        "state": if issue.open { "open" } else { "closed" },
        "user": user(world, &issue.opened.by), "author_association": "NONE",
        "labels": labels(world, &issue.labels), "comments": issue.comments.len(),
        "html_url": format!("{}/{kind}/{}", world.page(), issue.number),
        "created_at": issue.opened.at, "updated_at": issue.updated_at,
        "closed_at": (!issue.open).then_some(issue.updated_at),
    });
    Filler { links: "comments", nulls: "assignee milestone", zeros: "", falses: "locked" }
        .around(world, fields)
}

pub(super) fn issue(world: &World, issue: &Issue) -> Value {
    let mut fields = topic(world, issue, "issues");
    if issue.pull.is_some() {
        let links = Filler { links: "diff html patch", ..Filler::default() };
        fields["pull_request"] = links.around(world, json!({}));
    }
    Filler { links: "events labels repository", ..Filler::default() }.around(world, fields)
}

pub(super) fn pull(world: &World, issue: &Issue) -> Option<Value> {
    let pull = issue.pull.as_ref()?;
    let end = |owner: &str, branch: &str, sha: &str| {
        json!({
            "label": format!("{owner}:{branch}"), "ref": branch, "sha": sha,
            "user": user(world, owner), "repo": repository(world, owner),
        })
    };
    let owner = world.slug.owner();
    let (commit, merged_at) = pull.merged.clone().unzip();
    let links = "comments commits html issue review_comment review_comments self statuses";
    let mut fields = topic(world, issue, "pull");
    fields["head"] =
        end(if pull.fork { &issue.opened.by } else { owner }, &pull.branch, &pull.head);
    fields["base"] = end(owner, &pull.base, &world.bare.tip(&pull.base).unwrap_or_default());
    fields["draft"] = pull.draft.into();
    fields["merged"] = commit.is_some().into();
    fields["merged_at"] = json!(merged_at);
    // Until the merge, GitHub shows a test commit here.
    fields["merge_commit_sha"] = commit.unwrap_or_else(|| "e".repeat(40)).into();
    fields["mergeable_state"] = "unknown".into();
    fields["_links"] = links.split(' ').map(|name| (name, json!({ "href": world.url }))).collect();
    let filler = Filler {
        links: "commits diff issue patch review_comment review_comments statuses",
        nulls: "auto_merge mergeable merged_by",
        zeros: "additions changed_files commits deletions review_comments",
        falses: "maintainer_can_modify",
    };
    Some(filler.around(world, fields))
}

pub(super) fn comment(world: &World, number: u64, comment: &Comment) -> Value {
    let fields = json!({
        "id": comment.id, "body": comment.body, "user": user(world, &comment.by),
        "html_url": format!("{}/issues/{number}#issuecomment-{}", world.page(), comment.id),
        "created_at": comment.created_at, "updated_at": comment.updated_at,
    });
    Filler { links: "issue", ..Filler::default() }.around(world, fields)
}

pub(super) fn event(world: &World, (stamp, event): &(Stamp, Event)) -> Value {
    let (kind, field, detail) = match event {
        Event::Labeled(name) => ("labeled", "label", json!({ "name": name, "color": "ededed" })),
        Event::Unlabeled(name) => {
            ("unlabeled", "label", json!({ "name": name, "color": "ededed" }))
        }
        Event::Renamed { from, to } => ("renamed", "rename", json!({ "from": from, "to": to })),
    };
    let fields = json!({
        "id": stamp.id, "event": kind, "actor": user(world, &stamp.by), "created_at": stamp.at,
        field: detail,
    });
    Filler { nulls: "commit_id commit_url performed_via_github_app", ..Filler::default() }
        .around(world, fields)
}
