//! GitHub and GitHub Enterprise, as tracker and as forge.
//!
//! ```
//! use std::sync::Arc;
//!
//! use provefab_core::ports::{forge::Forge, tracker::Tracker};
//! use provefab_trackers::github::{GitHub, Site};
//!
//! let github = GitHub::new(Site::default(), "a-token".into())?;
//! let repository = Arc::new(github.repository("shop/cart".parse()?));
//! let (tracker, forge): (Arc<dyn Tracker>, Arc<dyn Forge>) = (repository.clone(), repository);
//! assert_eq!(tracker.name(), "github.com/shop/cart");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod comments;
mod edits;
mod forge;
mod issue;
mod limits;
mod rights;
mod site;
mod tracker;
mod wire;

use std::{fmt, sync::Arc, time::Duration};

use provefab_core::{Fault, ids::Slug};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::OnceCell;
use url::Url;

pub use self::site::{IssueUrl, Site};
use crate::http::{Api, Page, Service, under};

const PAGE_SIZE: usize = 100;

/// One token's connection to one GitHub. Clones share connections, cache and the pace of writes,
/// so make one for all of a site's repositories.
#[derive(Clone)]
pub struct GitHub(Arc<Connection>);

struct Connection {
    site: Site,
    api: Api,
    account: OnceCell<Option<String>>,
}

impl GitHub {
    /// Calls nothing yet. Each request may take 30 seconds.
    pub fn new(site: Site, token: SecretString) -> Result<Self, Fault> {
        Self::with_timeout(site, token, Duration::from_secs(30))
    }

    /// As [`new`](Self::new), with another time limit for each request.
    pub fn with_timeout(site: Site, token: SecretString, timeout: Duration) -> Result<Self, Fault> {
        let api = Api::new(Service {
            name: "GitHub",
            origin: site.api_url().clone(),
            scheme: "Bearer ",
            token: token.expose_secret().trim().into(),
            // Later versions drop `merge_commit_sha`.
            headers: &[
                ("accept", "application/vnd.github+json"),
                ("x-github-api-version", "2022-11-28"),
            ],
            sign_in: "renew GH_TOKEN or GITHUB_TOKEN if one is set, or run `provefab login github`",
            rate_limit: limits::reset,
            pace: limits::pace(&site),
            timeout,
        })?;
        Ok(Self(Arc::new(Connection { site, api, account: OnceCell::new() })))
    }

    /// Where it is.
    pub fn site(&self) -> &Site {
        &self.0.site
    }

    /// Checks the token and returns its account's name. An app's installation token is valid and
    /// has none.
    pub async fn account(&self) -> Result<Option<&str>, Fault> {
        let ask = || async {
            match self.0.api.read::<wire::User>(&under(self.site().api_url(), &["user"])).await? {
                Ok(user) => Ok(Some(user.value.login)),
                Err(no) if no.status == StatusCode::FORBIDDEN && no.says("not accessible") => {
                    Ok(None)
                }
                Err(refusal) => Err(Fault::from(refusal)),
            }
        };
        Ok(self.0.account.get_or_try_init(ask).await?.as_deref())
    }

    /// One of its repositories.
    pub fn repository(&self, slug: Slug) -> Repository {
        Repository { github: self.clone(), slug, rights: rights::Known::default() }
    }
}

impl fmt::Debug for GitHub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GitHub").field(&self.site().host()).finish()
    }
}

/// A repository on GitHub: a [`Tracker`](provefab_core::ports::tracker::Tracker) and a
/// [`Forge`](provefab_core::ports::forge::Forge).
#[derive(Debug)]
pub struct Repository {
    github: GitHub,
    slug: Slug,
    rights: rights::Known,
}

impl Repository {
    /// The branch that pull requests go to unless another is named.
    pub async fn default_branch(&self) -> Result<String, Fault> {
        let branch = self.about().await?.default_branch;
        branch.ok_or_else(|| {
            Fault::Permanent(format!(
                "GitHub names no default branch for {}; set `base`",
                self.slug
            ))
        })
    }

    /// Where git fetches and pushes it.
    pub fn remote(&self) -> Url {
        self.github.site().remote(&self.slug)
    }

    async fn about(&self) -> Result<wire::Repo, Fault> {
        Ok(self.api().read(&self.url(&[])).await??.value)
    }

    fn api(&self) -> &Api {
        &self.github.0.api
    }

    fn url(&self, path: &[&str]) -> Url {
        let repository = ["repos", self.slug.owner(), self.slug.name()];
        under(self.github.site().api_url(), &[&repository, path].concat())
    }

    async fn list<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Page<Vec<T>>, Fault> {
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(query).append_pair("per_page", &PAGE_SIZE.to_string());
        self.api().list(&url, PAGE_SIZE).await
    }
}
