//! Comments on issues and pull requests, and the keys that mark ours.

use std::collections::{HashMap, HashSet};

use provefab_core::{Fault, ids::CommentKey, ports::tracker::Reply};
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::{Repository, limits, wire};

const KEY_OPENS: &str = "<!-- provefab:key ";
const KEY_CLOSES: &str = " -->";

fn with_key(body: &str, key: &CommentKey) -> String {
    let mark = format!("\n\n{KEY_OPENS}{key}{KEY_CLOSES}");
    limits::cut(body, limits::BODY - mark.len()) + &mark
}

/// Only a whole last line is a key, so a quotation of our comment has none.
fn split_key(body: &str) -> Option<(&str, CommentKey)> {
    let (text, last) = body.trim_end().rsplit_once('\n').unwrap_or(("", body.trim_end()));
    let key = last.strip_prefix(KEY_OPENS)?.strip_suffix(KEY_CLOSES)?.parse().ok()?;
    Some((text.trim_end(), key))
}

/// A comment, with its key if it is ours.
pub(super) struct Comment {
    pub wire: wire::Comment,
    pub key: Option<CommentKey>,
}

impl Comment {
    pub fn into_reply(self) -> Reply {
        let wire::Comment { id, user, body, created_at, updated_at } = self.wire;
        let body = body.unwrap_or_default();
        let ours = split_key(&body).filter(|_| self.key.is_some());
        Reply {
            posted: wire::act(format!("comment-{id}"), user.as_ref(), created_at),
            edited_at: updated_at.filter(|&at| at > created_at),
            body: ours.map_or(body.as_str(), |(text, _)| text).into(),
            key: self.key,
        }
    }
}

impl Repository {
    /// The conversation of an issue or a pull request, oldest first.
    pub(super) async fn comments(&self, number: &str) -> Result<Vec<Comment>, Fault> {
        let mut listed: Vec<wire::Comment> =
            self.list(&["issues", number, "comments"], &[]).await?.value;
        // A list that shifts between two pages shows a comment twice, which is no double.
        listed.sort_by_key(|comment| comment.id);
        listed.dedup_by_key(|comment| comment.id);
        let mut first_app = HashMap::new();
        let mut comments = Vec::with_capacity(listed.len());
        for wire in listed {
            let mut key = None;
            if let (Some(user), Some((_, found))) =
                (&wire.user, wire.body.as_deref().and_then(split_key))
            {
                let ours = match self.github.account().await? {
                    Some(account) => user.login.eq_ignore_ascii_case(account),
                    // An app is not told its name. But nobody knows a key until we post it, so the
                    // first app to carry one is us.
                    None if user.is_bot() => {
                        *first_app.entry(found.clone()).or_insert_with(|| user.login.clone())
                            == user.login
                    }
                    None => false,
                };
                key = ours.then_some(found);
            }
            comments.push(Comment { wire, key });
        }
        Ok(comments)
    }

    pub(super) async fn keep_comment(
        &self,
        number: &str,
        key: &CommentKey,
        body: &str,
    ) -> Result<(), Fault> {
        let body = with_key(body, key);
        if self.settle_comment(number, key, &body).await? {
            return Ok(());
        }
        let url = self.url(&["issues", number, "comments"]);
        match self.api().write(Method::POST, &url, Some(&json!({ "body": body }))).await {
            Ok(answer) => {
                answer.accepted()?;
                // An earlier, stalled post may have landed meanwhile. Ours is there in any case.
                if let Err(fault) = self.settle_comment(number, key, &body).await {
                    tracing::warn!(%fault, "could not look for a doubled comment");
                }
                Ok(())
            }
            Err(Fault::Unknown(_)) if self.settle_comment(number, key, &body).await == Ok(true) => {
                Ok(())
            }
            Err(fault) => Err(fault),
        }
    }

    /// Brings the comment with `key` up to date and says whether there is one. It deletes the
    /// doubles of every key, since most keys are ensured only once.
    async fn settle_comment(
        &self,
        number: &str,
        key: &CommentKey,
        body: &str,
    ) -> Result<bool, Fault> {
        let (mut seen, mut found) = (HashSet::new(), false);
        for comment in self.comments(number).await? {
            let Some(its_key) = comment.key else { continue };
            let url = self.url(&["issues", "comments", &comment.wire.id.to_string()]);
            let wanted = its_key == *key;
            let answer = if !seen.insert(its_key) {
                self.api().write(Method::DELETE, &url, None).await?
            } else if wanted && !wire::same_text(comment.wire.body.as_deref(), body) {
                let edit = json!({ "body": body });
                let answer = self.api().write(Method::PATCH, &url, Some(&edit)).await?;
                found = answer.status.is_success();
                answer
            } else {
                found |= wanted;
                continue;
            };
            // Somebody may have deleted it since we looked.
            if answer.status != StatusCode::NOT_FOUND {
                answer.accepted()?;
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn a_key_survives_any_body_and_no_quotation(body in "(?s).{0,40}", bits: u128, inner: u128) {
        let (key, body) = (CommentKey::from(bits), with_key(&body, &inner.into()));
        let posted = with_key(&body, &key);
        proptest::prop_assert_eq!(split_key(&posted), Some((body.as_str(), key)));
        let quoted = format!("> {}", posted.replace('\n', "\n> "));
        proptest::prop_assert_eq!(split_key(&quoted), None);
    }
}
