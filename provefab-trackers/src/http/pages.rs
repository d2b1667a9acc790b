//! Conditional reads, of one resource or of every page of a list.

use jiff::Timestamp;
use provefab_core::Fault;
use reqwest::{Method, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use super::{Answer, Api, Request};

const MOST_PAGES: usize = 300;

/// What was read, whether it came over the wire or was confirmed as unchanged.
pub(crate) struct Page<T> {
    pub value: T,
    /// The service's time when it was current.
    pub date: Timestamp,
    pub redirected: bool,
    next: Option<Url>,
}

impl Api {
    /// The inner error is a refusal, which the caller may know the meaning of.
    pub async fn read<T: Serialize + DeserializeOwned>(
        &self,
        url: &Url,
    ) -> Result<Result<Page<T>, Answer>, Fault> {
        let (etag, cached) = self.cache.get::<(T, Option<Url>)>(url.as_str()).unzip();
        let etag = etag.as_deref();
        let request = Request { method: Method::GET, url, body: None, etag, writes: false };
        let answer = self.send(request).await?;
        let linked = answer.header("link").and_then(next_link).and_then(|next| url.join(next).ok());
        let (value, next) = match cached {
            Some((value, next)) if answer.status == StatusCode::NOT_MODIFIED => {
                (value, linked.or(next))
            }
            _ if answer.status.is_success() => {
                let fresh = (answer.json()?, linked);
                if let Some(etag) = answer.header("etag") {
                    self.cache.put(url.as_str(), etag, &fresh);
                }
                fresh
            }
            _ => return Ok(Err(answer)),
        };
        Ok(Ok(Page { value, date: answer.date(), redirected: answer.redirected, next }))
    }

    /// Every item of a list whose pages hold `size` at most, dated by its first page.
    pub async fn list<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        url: &Url,
        size: usize,
    ) -> Result<Page<Vec<T>>, Fault> {
        let mut all = self.read::<Vec<T>>(url).await??;
        let mut last_start = 0;
        for number in 2..=MOST_PAGES {
            // A full page keeps its ETag when another appears behind it, so look behind it anyway.
            let behind = (all.value.len() - last_start == size).then(|| {
                let mut behind = url.clone();
                behind.query_pairs_mut().append_pair("page", &number.to_string());
                behind
            });
            let Some(next) = all.next.take().or(behind) else { return Ok(all) };
            let page = self.read::<Vec<T>>(&next).await??;
            if page.value == all.value[last_start..] {
                return Ok(all);
            }
            (last_start, all.next) = (all.value.len(), page.next);
            all.value.extend(page.value);
        }
        Err(Fault::Permanent(format!("{} has {MOST_PAGES} pages or more", url.path())))
    }
}

/// The target of `rel="next"` in a `Link` header.
fn next_link(header: &str) -> Option<&str> {
    header.split('<').filter_map(|link| link.split_once('>')).find_map(|(target, parameters)| {
        let mut relations =
            parameters.split([';', ',']).filter_map(|p| p.trim().strip_prefix("rel="));
        relations.any(|rel| rel.trim_matches('"').split(' ').any(|r| r == "next")).then_some(target)
    })
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn the_next_link_is_found_among_others(target in "[^<>]*", other in "[^<>]*") {
        let header = format!(r#"<{other}>; rel="prev", <{target}>; rel="next", <{other}>; rel=last"#);
        proptest::prop_assert_eq!(next_link(&header), Some(target.as_str()));
        let last = format!(r#"<{target}>; rel="first""#);
        proptest::prop_assert_eq!(next_link(&last), None);
    }
}
