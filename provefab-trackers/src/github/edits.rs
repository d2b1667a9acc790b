//! Who changed an issue's title or text, and when. Only GraphQL knows about the text.

use std::collections::HashMap;

use jiff::Timestamp;
use provefab_core::{Fault, ports::tracker::Act};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Repository,
    issue::{History, digest, labelling},
    wire::{self, User},
};

const QUERY: &str = include_str!("edits.graphql");
const MOST_PAGES: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answered {
    last_edited_at: Option<Timestamp>,
    editor: Option<User>,
    user_content_edits: Option<Connection>,
    timeline_items: Option<Connection>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection {
    nodes: Option<Vec<Option<Node>>>,
    page_info: Option<PageInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    #[serde(rename = "__typename")]
    kind: Option<String>,
    edited_at: Option<Timestamp>,
    created_at: Option<Timestamp>,
    editor: Option<User>,
    actor: Option<User>,
}

/// One of the query's two lists, as far as it has been read. The acts get their ids at the end.
#[derive(Default)]
struct Changes {
    acts: Vec<Act>,
    cursor: Option<String>,
    done: bool,
}

impl Changes {
    fn extend(&mut self, page: Option<Connection>, kind: &str) {
        let Some(page) = page.filter(|_| !self.done) else { return self.done = true };
        let nodes = page.nodes.into_iter().flatten().flatten();
        for node in nodes.filter(|node| node.kind.as_deref().is_none_or(|its| its == kind)) {
            let by = node.editor.or(node.actor);
            self.acts.extend(node.edited_at.or(node.created_at).map(|at| change(by.as_ref(), at)));
        }
        self.cursor = page.page_info.filter(|info| info.has_next_page).and_then(|i| i.end_cursor);
        self.done = self.cursor.is_none();
    }

    fn include(&mut self, act: Act) {
        if !self.acts.contains(&act) {
            self.acts.push(act);
        }
    }

    fn numbered(mut self, kind: &str) -> impl Iterator<Item = Act> {
        self.acts.sort_by_key(|act| act.at);
        // Counted within each second, so that ids outlast GitHub's dropping of old edits.
        let mut counts = HashMap::new();
        self.acts.into_iter().map(move |act| {
            let nth = counts.entry(act.at).and_modify(|count| *count += 1).or_insert(1);
            Act { id: format!("{kind}-{}-{nth}", act.at.as_second()), ..act }
        })
    }
}

fn change(by: Option<&User>, at: Timestamp) -> Act {
    wire::act(String::new(), by, at)
}

/// What an earlier read of the issue found.
#[derive(Serialize, Deserialize)]
struct Seen {
    body: String,
    of_body: Vec<Act>,
    of_title: Vec<Act>,
}

impl Repository {
    /// The edits, oldest first, and whether GitHub had to be asked for them.
    pub(super) async fn edits(
        &self,
        issue: &wire::Issue,
        history: &History,
        label: &str,
    ) -> Result<(Vec<Act>, bool), Fault> {
        let key = format!("edits of {}#{}", self.slug, issue.number);
        let tag = digest(&(issue.updated_at, &issue.title, &issue.body));
        let (seen, asked) = match self.api().cache.get::<Seen>(&key) {
            Some((known, seen)) if known == tag => (seen, false),
            earlier => {
                let body = digest(&issue.body);
                let (of_body, of_title) = match self.query_edits(issue).await {
                    Err(Fault::Permanent(reason)) => {
                        tracing::warn!(%reason, "GitHub does not say who edited an issue");
                        let earlier = earlier.map(|(_, seen)| seen);
                        (possible_edits(issue, history, label, earlier, &body), Vec::new())
                    }
                    answer => answer?,
                };
                let seen = Seen { body, of_body, of_title };
                self.api().cache.put(&key, &tag, &seen);
                (seen, true)
            }
        };
        let [of_body, mut of_title] =
            [seen.of_body, seen.of_title].map(|acts| Changes { acts, ..Changes::default() });
        for event in history.events.iter().filter(|event| event.event == "renamed") {
            of_title.include(change(event.actor.as_ref(), event.created_at));
        }
        let mut edits: Vec<_> =
            of_body.numbered("edit").chain(of_title.numbered("rename")).collect();
        edits.sort_by_key(|act| act.at);
        Ok((edits, asked))
    }

    /// The changes to the text and those to the title.
    async fn query_edits(&self, issue: &wire::Issue) -> Result<(Vec<Act>, Vec<Act>), Fault> {
        let (mut of_body, mut of_title) = (Changes::default(), Changes::default());
        for _ in 0..MOST_PAGES {
            let page = self.query_page(issue.number, &of_body, &of_title).await?;
            of_body.extend(page.user_content_edits, "UserContentEdit");
            of_title.extend(page.timeline_items, "RenamedTitleEvent");
            if of_body.done && of_title.done {
                // The list is newest first, and from the first edit on it holds the text as filed.
                of_body.acts.reverse();
                let author = wire::person(issue.user.as_ref());
                let filed = |act: &Act| act.at <= issue.created_at && act.by == author;
                if let Some(index) = of_body.acts.iter().position(filed) {
                    of_body.acts.remove(index);
                }
                if let Some(at) = page.last_edited_at {
                    of_body.include(change(page.editor.as_ref(), at));
                }
                return Ok((of_body.acts, of_title.acts));
            }
        }
        Err(Fault::Permanent(format!("issue {} has too many edits to read", issue.number)))
    }

    async fn query_page(
        &self,
        number: u64,
        of_body: &Changes,
        of_title: &Changes,
    ) -> Result<Answered, Fault> {
        let variables = json!({
            "owner": self.slug.owner(), "name": self.slug.name(), "number": number,
            "edits": of_body.cursor, "renames": of_title.cursor,
        });
        let query = json!({ "query": QUERY, "variables": variables });
        let answer =
            self.api().query(&self.github.site().graphql_url(), &query).await?.accepted()?;
        if answer.says("something went wrong") || answer.says("timeout") {
            return Err(Fault::Transient(answer.complaint()));
        }
        // Part of a history is no history: the missing part may be the edit that matters.
        let json = answer.json::<Value>().unwrap_or_default();
        let whole = json["errors"].as_array().is_none_or(Vec::is_empty);
        let issue = Answered::deserialize(&json["data"]["repository"]["issue"]);
        issue.ok().filter(|_| whole).ok_or_else(|| Fault::Permanent(answer.complaint()))
    }
}

/// Without GraphQL: an edit by nobody known, whenever one cannot be ruled out.
fn possible_edits(
    issue: &wire::Issue,
    history: &History,
    label: &str,
    earlier: Option<Seen>,
    body: &str,
) -> Vec<Act> {
    let (mut edits, changed) = match earlier {
        Some(seen) => (seen.of_body, seen.body != body),
        None => {
            let labelled = labelling(issue, &history.events, label).at;
            // If we have written since, core has seen the labelled text and notices a change itself.
            let ours = history.comments.iter().filter(|comment| comment.key.is_some());
            let mut written = ours.map(|it| it.wire.updated_at.unwrap_or(it.wire.created_at));
            (Vec::new(), issue.updated_at > labelled && written.all(|at| at <= labelled))
        }
    };
    edits.extend(changed.then(|| change(None, issue.updated_at)));
    edits
}
