//! Which repository a clone is of, and so which settings apply to it.

use std::path::Path;

use provefab_core::ids::Slug;
use provefab_trackers::github::Site;
use url::Url;

use crate::settings::{Forge, Repo, Settings};

/// What a git remote's address points to.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Origin {
    /// Without a port, since SSH and HTTP use different ones.
    host: String,
    slug: Slug,
}

impl Origin {
    /// Reads `https://`, `ssh://` and `git@host:owner/name`.
    fn parse(remote: &str) -> Option<Self> {
        let url = match remote.split_once(':').filter(|_| !remote.contains("://")) {
            Some((host, path)) => Url::parse(&format!("ssh://{host}/{path}")),
            None => Url::parse(remote),
        };
        let url = url.ok()?;
        let mut parts = url.path_segments()?.filter(|part| !part.is_empty()).rev();
        let (name, owner) = (parts.next()?, parts.next()?);
        Some(Self {
            host: url.host_str()?.to_lowercase(),
            slug: format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name)).parse().ok()?,
        })
    }

    fn is_on(&self, site: &Site) -> bool {
        site.url().host_str() == Some(&self.host)
    }
}

/// The entry for the clone at `root`, whose remote `origin` is `remote`: a written one, or else a
/// default one if the forge is known.
pub(crate) fn repo_of(settings: &Settings, root: &Path, remote: Option<&str>) -> Option<Repo> {
    let origin = remote.and_then(Origin::parse);
    let by_path = |repo: &&Repo| {
        repo.clone_path().is_some_and(|path| path.canonicalize().is_ok_and(|path| path == root))
    };
    let by_remote = |repo: &&Repo| {
        remote.is_some() && repo.forge.remote.as_deref() == remote
            || origin
                .as_ref()
                .is_some_and(|it| it.is_on(&repo.forge.site) && repo.is_called(&it.slug))
    };
    let written = settings.repos.iter().find(by_path).or(settings.repos.iter().find(by_remote));
    written.cloned().or_else(|| {
        let origin = origin?;
        Some(default_repo(settings.sites().find(|site| origin.is_on(site))?, origin.slug))
    })
}

/// An entry for a repository that the settings do not list.
pub(crate) fn default_repo(site: Site, slug: Slug) -> Repo {
    Repo { forge: Forge { site, ..Forge::default() }, ..Repo::new(slug) }
}

/// A name for a clone that is on no known forge.
pub(crate) fn local_slug(root: &Path) -> Slug {
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    let name = folder.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
    let slug = format!("local/{}", name.trim_matches('-')).parse();
    slug.or_else(|_| "local/repository".parse()).expect("the second name is valid")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_path_is_on_no_forge() {
        assert_eq!(Origin::parse("/srv/acme/app.git"), None);
        assert_eq!(Origin::parse("file:///srv/acme/app.git"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_spelling_of_a_remote_names_one_repository(
            host in "[a-w]{1,8}\\.test",
            slug in "[A-Za-z0-9][A-Za-z0-9_-]{0,9}/[A-Za-z0-9][A-Za-z0-9_-]{0,9}",
        ) {
            for remote in [
                format!("https://{host}/{slug}"),
                format!("http://maintainer@{host}:81/{slug}.git/"),
                format!("git@{}:{slug}.git", host.to_uppercase()),
                format!("ssh://git@{host}:22/{slug}.git"),
            ] {
                let origin = Origin { host: host.clone(), slug: slug.parse().unwrap() };
                prop_assert_eq!(Origin::parse(&remote), Some(origin));
            }
        }

        #[test]
        fn any_folder_gives_a_name(folder in "\\PC{0,12}") {
            let slug = local_slug(&Path::new("/").join(folder));
            prop_assert_eq!(slug.owner(), "local");
        }
    }
}
