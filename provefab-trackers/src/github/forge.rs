//! A repository's pull requests.

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ids::CommitId,
    ports::{
        forge::{Forge, Proposal, Pull, PullState},
        tracker::Reply,
    },
};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Repository, comments::Comment, limits, rights::doer, wire};

/// A pull request that is no draft carries the warning in its title.
fn title(proposal: &Proposal, draft: bool) -> String {
    let title = match proposal.draft_warning.as_ref().filter(|_| !draft) {
        Some(warning) => format!("{} {}", warning.trim_end(), proposal.title),
        None => proposal.title.clone(),
    };
    limits::cut(&title, limits::TITLE)
}

impl Repository {
    fn is_from_here(&self, pull: &wire::Pull) -> bool {
        // The base has the repository's present name, which the settings may not.
        let base = pull.base.as_ref().and_then(|base| base.repo.as_ref()?.full_name.as_deref());
        let here = base.unwrap_or(self.slug.as_str());
        let is_here = |name: &String| name.eq_ignore_ascii_case(here);
        pull.head.repo.as_ref().is_some_and(|repo| repo.full_name.as_ref().is_none_or(is_here))
    }

    fn to_pull(&self, pull: wire::Pull) -> Pull {
        let state = if pull.merged_at.is_some() || pull.merged == Some(true) {
            PullState::Merged(pull.merge_commit_sha.as_ref().and_then(|sha| sha.parse().ok()))
        } else if pull.state == "open" {
            PullState::Open
        } else {
            PullState::Closed
        };
        Pull {
            number: pull.number,
            state,
            branch: self.is_from_here(&pull).then_some(pull.head.branch),
            url: pull.html_url,
            head: pull.head.sha,
            title: pull.title.into(),
            body: pull.body.unwrap_or_default().into(),
        }
    }

    /// The pull request that already stands for `proposal`, brought up to date if it is open.
    async fn existing_pull(&self, proposal: &Proposal) -> Result<Option<Pull>, Fault> {
        let head = format!("{}:{}", self.slug.owner(), proposal.branch);
        let pulls =
            self.list::<wire::Pull>(&["pulls"], &[("state", "all"), ("head", &head)]).await?;
        let found = (pulls.value.into_iter())
            .filter(|pull| pull.head.branch == proposal.branch && self.is_from_here(pull))
            .filter(|pull| pull.state == "open" || pull.head.sha == proposal.commit)
            .min_by_key(|pull| (pull.state != "open", pull.number));
        let Some(pull) = found else { return Ok(None) };
        let title = title(proposal, pull.draft == Some(true));
        let body = limits::cut(&proposal.body, limits::BODY);
        let current = wire::same_text(Some(&pull.title), &title)
            && wire::same_text(pull.body.as_deref(), &body);
        if current || pull.state != "open" {
            return Ok(Some(self.to_pull(pull)));
        }
        self.update_pull(pull.number, json!({ "title": title, "body": body })).await.map(Some)
    }

    async fn update_pull(&self, number: u64, change: Value) -> Result<Pull, Fault> {
        let url = self.url(&["pulls", &number.to_string()]);
        let answer = self.api().write(Method::PATCH, &url, Some(&change)).await?;
        Ok(self.to_pull(answer.accepted()?.json()?))
    }

    async fn create_pull(&self, proposal: &Proposal) -> Result<Pull, Fault> {
        let mut draft = proposal.draft_warning.is_some();
        loop {
            let pull = json!({
                "head": proposal.branch, "base": proposal.base, "draft": draft,
                "title": title(proposal, draft), "body": limits::cut(&proposal.body, limits::BODY),
            });
            let answer = self.api().write(Method::POST, &self.url(&["pulls"]), Some(&pull)).await?;
            // Private repositories have drafts only on some plans.
            if !(draft && answer.status.is_client_error() && answer.says("draft")) {
                return Ok(self.to_pull(answer.accepted()?.json()?));
            }
            draft = false;
        }
    }
}

#[async_trait]
impl Forge for Repository {
    async fn open_pulls(&self) -> Result<Vec<Pull>, Fault> {
        let pulls = self.list(&["pulls"], &[("state", "open")]).await?.value.into_iter();
        Ok(pulls.map(|pull| self.to_pull(pull)).filter(|p| p.state == PullState::Open).collect())
    }

    async fn ensure_pull(&self, proposal: &Proposal) -> Result<Pull, Fault> {
        if let Some(pull) = self.existing_pull(proposal).await? {
            return Ok(pull);
        }
        // This request may have got through unanswered, or an earlier one may have beaten it.
        match self.create_pull(proposal).await {
            Err(fault @ Fault::Unknown(_)) => {
                self.existing_pull(proposal).await.ok().flatten().ok_or(fault)
            }
            Err(Fault::Permanent(reason)) => {
                // If GitHub knows of one that its list does not show yet, a later look will.
                let lags = reason.contains("already exists");
                let fault = if lags { Fault::Transient(reason) } else { Fault::Permanent(reason) };
                self.existing_pull(proposal).await?.ok_or(fault)
            }
            created => created,
        }
    }

    async fn pull(&self, number: u64) -> Result<Pull, Fault> {
        let page = self.api().read(&self.url(&["pulls", &number.to_string()])).await??;
        Ok(self.to_pull(page.value))
    }

    async fn replies(&self, number: u64) -> Result<Vec<Reply>, Fault> {
        let comments = self.comments(&number.to_string()).await?;
        let mut replies: Vec<_> = comments.into_iter().map(Comment::into_reply).collect();
        let doers = replies.iter_mut().filter_map(|reply| doer(&mut reply.posted)).collect();
        self.fill_rights(number, doers).await?;
        Ok(replies)
    }

    async fn close(&self, number: u64) -> Result<(), Fault> {
        if self.pull(number).await?.state == PullState::Open {
            self.update_pull(number, json!({ "state": "closed" })).await?;
        }
        Ok(())
    }

    async fn merge(&self, number: u64, head: &CommitId) -> Result<(), Fault> {
        let url = self.url(&["pulls", &number.to_string(), "merge"]);
        let answer = self.api().write(Method::PUT, &url, Some(&json!({ "sha": head }))).await?;
        if answer.status == StatusCode::METHOD_NOT_ALLOWED {
            let pull = self.pull(number).await?;
            if matches!(pull.state, PullState::Merged(_)) && pull.head == *head {
                return Ok(());
            }
        }
        answer.accepted().map(drop)
    }
}
