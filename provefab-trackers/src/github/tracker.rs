//! A repository's issues and labels.

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ids::{CommentKey, IssueId},
    ports::tracker::{Issue, Label, Listed, Tracker},
};
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::{Repository, issue, limits, wire};

#[async_trait]
impl Tracker for Repository {
    fn name(&self) -> String {
        format!("{}/{}", self.github.site().host(), self.slug).to_lowercase()
    }

    async fn labelled(&self, label: &str) -> Result<Vec<Listed>, Fault> {
        let mut query = vec![("state", "open"), ("sort", "created"), ("direction", "asc")];
        // GitHub would read a name with a comma as two names.
        query.extend((!label.contains(',')).then_some(("labels", label)));
        let mut list = self.list::<wire::Issue>(&["issues"], &query).await?;
        list.value.retain(|issue| {
            issue.pull_request.is_none() && issue.state == "open" && issue.label(label).is_some()
        });
        list.value.sort_by_key(|issue| issue.number);
        list.value.dedup_by_key(|issue| issue.number);
        let mut listed = Vec::with_capacity(list.value.len());
        for fields in &list.value {
            let id = IssueId::from(fields.number);
            let history = if issue::is_settled(fields, list.date) {
                None
            } else {
                match self.history(id.as_str()).await {
                    Ok(history) => Some(history),
                    // One issue's trouble must not hide the others. Reading it will report that.
                    Err(Fault::Permanent(_)) => None,
                    Err(fault) => return Err(fault),
                }
            };
            listed.push(Listed { id, revision: issue::revision(fields, history.as_ref()) });
        }
        Ok(listed)
    }

    async fn issue(&self, id: &IssueId, label: &str) -> Result<Option<Issue>, Fault> {
        self.read_issue(id.as_str(), label).await
    }

    async fn ensure_comment(
        &self,
        id: &IssueId,
        key: &CommentKey,
        body: &str,
    ) -> Result<(), Fault> {
        self.keep_comment(id.as_str(), key, body).await
    }

    async fn ensure_labels(
        &self,
        id: &IssueId,
        add: &[String],
        remove: &[String],
    ) -> Result<(), Fault> {
        let gone = || Fault::Permanent(format!("{}#{id} is deleted or has moved", self.slug));
        let issue = self.fields(id.as_str()).await?.ok_or_else(gone)?.value;
        let missing: Vec<_> = add.iter().filter(|name| issue.label(name).is_none()).collect();
        if !missing.is_empty() {
            let url = self.url(&["issues", id.as_str(), "labels"]);
            let body = json!({ "labels": missing });
            self.api().write(Method::POST, &url, Some(&body)).await?.accepted()?;
        }
        for label in remove.iter().filter_map(|name| issue.label(name)) {
            let url = self.url(&["issues", id.as_str(), "labels", label.name()]);
            let answer = self.api().write(Method::DELETE, &url, None).await?;
            if answer.status != StatusCode::NOT_FOUND {
                answer.accepted()?;
            }
        }
        Ok(())
    }

    async fn define_labels(&self, labels: &[Label]) -> Result<(), Fault> {
        // The list only saves writes: creating a label that exists does no harm.
        let defined = match self.list::<wire::Label>(&["labels"], &[]).await {
            Err(Fault::Permanent(_)) => Vec::new(),
            list => list?.value,
        };
        for label in labels.iter().filter(|new| !defined.iter().any(|old| old.is(&new.name))) {
            let description = limits::cut(&label.description, limits::LABEL_DESCRIPTION);
            let body =
                json!({ "name": label.name, "color": label.colour, "description": description });
            let answer =
                self.api().write(Method::POST, &self.url(&["labels"]), Some(&body)).await?;
            if !answer.says("already") {
                answer.accepted()?;
            }
        }
        Ok(())
    }
}
