//! Reads one issue with its history, and says when it has changed.

use jiff::{SignedDuration, Timestamp};
use provefab_core::{
    Fault,
    ports::tracker::{Act, Issue},
};
use reqwest::StatusCode;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Repository, comments::Comment, rights::doer, wire};
use crate::http::Page;

/// `updated_at` counts whole seconds. After this long, no later change can share its value.
const SETTLES: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct History {
    pub events: Vec<wire::Event>,
    pub comments: Vec<Comment>,
}

pub(super) fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..12])
}

pub(super) fn is_settled(issue: &wire::Issue, read_at: Timestamp) -> bool {
    read_at.duration_since(issue.updated_at) >= SETTLES
}

/// A label taken off and set again leaves no trace on the issue but `updated_at`. So until that
/// has settled, the history is part of the revision.
pub(super) fn revision(issue: &wire::Issue, unsettled: Option<&History>) -> String {
    let mut labels: Vec<_> = issue.labels.iter().map(wire::Label::name).collect();
    labels.sort_unstable();
    let history = unsettled.map(|History { events, comments }| {
        (events, comments.iter().map(|comment| &comment.wire).collect::<Vec<_>>())
    });
    let wire::Issue { updated_at, title, body, state, comments, .. } = issue;
    digest(&(updated_at, title, body, state, comments, labels, history))
}

/// The act that set a label which the issue now has.
pub(super) fn labelling(issue: &wire::Issue, events: &[wire::Event], label: &str) -> Act {
    let about = events.iter().enumerate().filter(|(_, event)| {
        matches!(event.event.as_str(), "labeled" | "unlabeled")
            && event.label.as_ref().is_some_and(|its| its.is(label))
    });
    match about.max_by_key(|(_, event)| (event.created_at, event.id)) {
        None => wire::act("opened".into(), issue.user.as_ref(), issue.created_at),
        Some((index, event)) => {
            let id = format!("{}-{}", event.event, event.id.unwrap_or(index as u64));
            // After an `unlabeled`, the event that set it again has not been listed yet.
            let by = event.actor.as_ref().filter(|_| event.event == "labeled");
            wire::act(id, by, event.created_at)
        }
    }
}

impl Repository {
    /// The issue's own fields, or `None` once it is deleted or moved to another repository.
    pub(super) async fn fields(&self, number: &str) -> Result<Option<Page<wire::Issue>>, Fault> {
        match self.api().read::<wire::Issue>(&self.url(&["issues", number])).await? {
            Ok(page) if page.redirected => {
                // A renamed repository redirects too, and then the issue is still in it.
                let name = self.about().await?.full_name.unwrap_or_else(|| self.slug.to_string());
                let here = format!("/{name}/issues/{number}");
                let stayed = page.value.html_url.as_ref().is_some_and(|url| url.ends_with(&here));
                Ok(stayed.then_some(page))
            }
            Ok(page) => Ok(Some(page)),
            Err(refusal) if refusal.status == StatusCode::GONE => Ok(None),
            // A token that has lost the repository gets the same answer, and nothing is deleted.
            Err(no) if no.status == StatusCode::NOT_FOUND => self.about().await.map(|_| None),
            Err(refusal) => Err(refusal.into()),
        }
    }

    pub(super) async fn history(&self, number: &str) -> Result<History, Fault> {
        let events = self.list(&["issues", number, "events"], &[]).await?.value;
        Ok(History { events, comments: self.comments(number).await? })
    }

    pub(super) async fn read_issue(
        &self,
        number: &str,
        label: &str,
    ) -> Result<Option<Issue>, Fault> {
        let mut fields = self.fields(number).await?;
        for _ in 0..3 {
            let Some(page) = fields.filter(|page| page.value.pull_request.is_none()) else {
                return Ok(None);
            };
            let history = self.history(number).await?;
            let (edits, asked) = self.edits(&page.value, &history, label).await?;
            if asked {
                // A text must never be paired with a label that was set on a later one.
                fields = self.fields(number).await?;
                let text =
                    |page: &Page<wire::Issue>| digest(&(&page.value.title, &page.value.body));
                if fields.as_ref().map(text) != Some(text(&page)) {
                    continue;
                }
            }
            return self.assemble(page, history, edits, label).await.map(Some);
        }
        Err(Fault::Transient(format!("{}#{number} kept changing while it was read", self.slug)))
    }

    async fn assemble(
        &self,
        Page { value: fields, date, .. }: Page<wire::Issue>,
        history: History,
        edits: Vec<Act>,
        label: &str,
    ) -> Result<Issue, Fault> {
        let number = fields.number;
        let mut issue = Issue {
            id: number.into(),
            key: number.to_string(),
            reference: Some(format!("#{number}")),
            revision: revision(&fields, (!is_settled(&fields, date)).then_some(&history)),
            labelled: fields.label(label).map(|_| labelling(&fields, &history.events, label)),
            author: wire::person(fields.user.as_ref()),
            open: fields.state == "open",
            url: fields.html_url,
            title: fields.title.into(),
            body: fields.body.unwrap_or_default().into(),
            edits,
            replies: history.comments.into_iter().map(Comment::into_reply).collect(),
        };
        let replies = issue.replies.iter_mut().map(|reply| &mut reply.posted);
        let acts = issue.labelled.iter_mut().chain(&mut issue.edits).chain(replies);
        let author = issue.author.as_mut().map(|author| ("opened", author));
        self.fill_rights(number, acts.filter_map(doer).chain(author).collect()).await?;
        Ok(issue)
    }
}
