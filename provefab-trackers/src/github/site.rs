//! Where a GitHub is: its pages, its two APIs and its git remotes.

use std::str::FromStr;

use provefab_core::ids::Slug;
use url::Url;

use crate::http::{InvalidUrl, service_url, under};

const ENTERPRISE_API: &str = "/api/v3";

/// The addresses of github.com, which is the default, or of one GitHub Enterprise.
///
/// ```
/// use provefab_trackers::github::Site;
///
/// let site = Site::new(Some("https://git.example.com"), None)?;
/// assert_eq!(site.api_url().as_str(), "https://git.example.com/api/v3");
/// assert_eq!(site.remote(&"shop/cart".parse()?).as_str(), "https://git.example.com/shop/cart.git");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    web: Url,
    api: Url,
}

impl Site {
    /// Either address follows from the other when it is left out. With neither, it is github.com.
    pub fn new(url: Option<&str>, api_url: Option<&str>) -> Result<Self, InvalidUrl> {
        let api = api_url.map(service_url).transpose()?;
        let mut web = match (url, &api) {
            (None, Some(api)) => web_of(api)?,
            _ => service_url(url.unwrap_or("https://github.com"))?,
        };
        if web.authority() == "www.github.com" {
            web = service_url("https://github.com")?;
        }
        let api = match api {
            Some(api) => api,
            None if is_hosted(&web) => service_url(&format!("https://api.{}", web.authority()))?,
            None => under(&web, &["api", "v3"]),
        };
        Ok(Self { web, api })
    }

    /// The root of its pages.
    pub fn url(&self) -> &Url {
        &self.web
    }

    /// The root of its REST API.
    pub fn api_url(&self) -> &Url {
        &self.api
    }

    /// Its host, with the port unless that is the usual one.
    pub fn host(&self) -> &str {
        self.web.authority()
    }

    /// Where git fetches and pushes a repository.
    pub fn remote(&self, slug: &Slug) -> Url {
        under(&self.web, &[slug.owner(), &format!("{}.git", slug.name())])
    }

    pub(super) fn graphql_url(&self) -> Url {
        let mut root = self.api.clone();
        if let Some(prefix) = self.api.path().strip_suffix(ENTERPRISE_API) {
            root.set_path(&format!("{prefix}/api"));
        }
        under(&root, &["graphql"])
    }

    /// Whether GitHub itself runs it, and so limits how fast content is created.
    pub(super) fn is_hosted(&self) -> bool {
        is_hosted(&self.api)
    }
}

impl Default for Site {
    fn default() -> Self {
        Self::new(None, None).expect("github.com is a valid address")
    }
}

fn is_hosted(url: &Url) -> bool {
    matches!(url.authority(), "github.com" | "api.github.com")
        || url.authority().ends_with(".ghe.com")
}

fn web_of(api: &Url) -> Result<Url, InvalidUrl> {
    match api.as_str().strip_suffix(ENTERPRISE_API) {
        Some(web) => service_url(web),
        None => service_url(&api.as_str().replacen("://api.", "://", 1)),
    }
}

/// The address of an issue's page, taken apart.
///
/// ```
/// use provefab_trackers::github::{IssueUrl, Site};
///
/// let issue: IssueUrl = "https://github.com/shop/cart/issues/12#issuecomment-3".parse()?;
/// assert_eq!((issue.site, issue.slug.as_str(), issue.number), (Site::default(), "shop/cart", 12));
/// # Ok::<(), provefab_trackers::InvalidUrl>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueUrl {
    /// The GitHub that it is on, with the API where such a site usually has it.
    pub site: Site,
    /// Its repository.
    pub slug: Slug,
    /// Its number.
    pub number: u64,
}

impl FromStr for IssueUrl {
    type Err = InvalidUrl;

    fn from_str(text: &str) -> Result<Self, InvalidUrl> {
        let url = service_url(text)?;
        let segments: Vec<_> = url.path().split('/').collect();
        let [root @ .., owner, name, "issues", number] = segments.as_slice() else {
            return Err(InvalidUrl::NotAnIssue);
        };
        let root = format!("{}{}", url.origin().ascii_serialization(), root.join("/"));
        Ok(Self {
            site: Site::new(Some(&root), None)?,
            slug: format!("{owner}/{name}").parse().map_err(|_| InvalidUrl::NotAnIssue)?,
            number: number.parse().ok().filter(|&n| n > 0).ok_or(InvalidUrl::NotAnIssue)?,
        })
    }
}
