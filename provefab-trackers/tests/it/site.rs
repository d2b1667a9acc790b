//! Addresses: of a site, and of an issue on it.

use proptest::{prelude::*, test_runner::RngSeed};
use provefab_trackers::{
    InvalidUrl,
    github::{IssueUrl, Site},
};

#[test]
fn each_address_follows_from_the_other() {
    for (web, api) in [
        ("https://github.com/", "https://api.github.com/"),
        ("https://shop.ghe.com/", "https://api.shop.ghe.com/"),
        ("https://git.example.com:8443/", "https://git.example.com:8443/api/v3"),
        ("https://example.com/git", "https://example.com/git/api/v3"),
        ("http://[::1]:9/", "http://[::1]:9/api/v3"),
    ] {
        for (url, api_url) in [(Some(web), None), (None, Some(api))] {
            let site = Site::new(url, api_url).unwrap();
            assert_eq!((site.url().as_str(), site.api_url().as_str()), (web, api));
        }
    }
    assert_eq!(Site::new(Some("https://WWW.GitHub.com"), None), Ok(Site::default()));
}

#[test]
fn an_address_that_is_unsafe_or_no_issue_is_refused() {
    for (text, reason) in [
        ("github.com/a/b/issues/1", InvalidUrl::Malformed),
        ("ssh://github.com/a/b/issues/1", InvalidUrl::Malformed),
        ("http://github.com/a/b/issues/1", InvalidUrl::Unencrypted),
        ("http://127.0.0.1.example.com/a/b/issues/1", InvalidUrl::Unencrypted),
        ("https://token@github.com/a/b/issues/1", InvalidUrl::Credentials),
        ("https://github.com/a/b/pull/1", InvalidUrl::NotAnIssue),
        ("https://github.com/a/b/issues/0", InvalidUrl::NotAnIssue),
        ("https://github.com/a/b/issues/new", InvalidUrl::NotAnIssue),
        ("https://github.com/b/issues/1", InvalidUrl::NotAnIssue),
    ] {
        assert_eq!(text.parse::<IssueUrl>(), Err(reason), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]
    #[test]
    fn an_issue_is_found_whatever_trails_it(
        slug in "[a-zA-Z0-9-]{1,9}/[a-z_][a-z.-]{0,9}",
        number in 1_u64..,
        tail in "/?([?#].*)?",
    ) {
        let issue: IssueUrl = format!("https://github.com/{slug}/issues/{number}{tail}").parse()?;
        prop_assert_eq!((issue.site, issue.slug.as_str(), issue.number), (Site::default(), &*slug, number));
    }
}
