//! Provefab's own secrets: from the environment, then `credentials.toml`, then the `gh` program.

use std::{
    env,
    fs::File,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use secrecy::{ExposeSecret, SecretString};
use toml::{Table, Value};

use crate::{
    failure::{Failure, Result, cannot},
    home::Home,
    settings::Settings,
};

const GITHUB_VARIABLES: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ANTHROPIC_VARIABLE: &str = "ANTHROPIC_API_KEY";
const MODEL_VARIABLES: [&str; 4] =
    ["OPENAI_API_KEY", ANTHROPIC_VARIABLE, "CLAUDE_CODE_OAUTH_TOKEN", JEV_VARIABLE];
const ANTHROPIC_KEY: &str = "anthropic";
const JEV_VARIABLE: &str = "TYPESAFE_API_KEY";
const JEV_KEY: &str = "typesafe";
const GITHUB_KEY: &str = "github";
const GITHUB_SITES_KEY: &str = "github_sites";

/// The stored secrets, and the order in which a secret is looked for.
pub struct Secrets {
    path: PathBuf,
    stored: Table,
    /// Others can read the file, so what it holds is not used.
    exposed: bool,
}

impl Secrets {
    /// Reads the home's credentials file, which need not exist.
    pub fn load(home: &Home) -> Result<Self> {
        let path = home.credentials();
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self { path, stored: Table::new(), exposed: false });
            }
            opened => opened.map_err(cannot("read", &path))?,
        };
        let mode = file.metadata().map_err(cannot("read", &path))?.permissions().mode();
        let text = io::read_to_string(file).map_err(cannot("read", &path))?;
        // The parser's own message quotes the line, which holds a secret.
        let stored = text.parse().map_err(|error: toml::de::Error| {
            let line = crate::settings::line_number(&text, error.span().unwrap_or_default().start);
            Failure::Failed(format!(
                "{}:{line}: this is not valid TOML; mend or delete the line",
                path.display()
            ))
        })?;
        Ok(Self { path, stored, exposed: mode & 0o077 != 0 })
    }

    /// The token for the GitHub at `site`.
    ///
    /// A token that was given with no site goes to one site only: the only one that the settings
    /// name, or else github.com.
    pub fn github_token(&self, site: &str, settings: &Settings) -> Result<SecretString> {
        let owns_plain_token = site == settings.main_site().host();
        let in_environment = GITHUB_VARIABLES.into_iter().find_map(variable);
        if let Some(token) = in_environment.filter(|_| owns_plain_token) {
            return Ok(token);
        }
        let for_site = self.stored.get(GITHUB_SITES_KEY).and_then(|sites| sites.get(site));
        let plain = self.stored.get(GITHUB_KEY).filter(|_| owns_plain_token);
        let token = self.usable(for_site.or(plain))?.or_else(|| token_of_gh(site));
        token.ok_or_else(|| {
            let remedy = match owns_plain_token {
                true => "run `provefab login github`, or set GH_TOKEN".into(),
                false => format!("run `provefab login github --site {site}`"),
            };
            Failure::Forge(format!("there is no token for {site}; {remedy}"))
        })
    }

    /// The stored key for Claude Code, as the variable that it reads, unless that is set already.
    pub fn anthropic_variable(&self) -> Result<Option<(&'static str, SecretString)>> {
        let stored =
            self.stored.get(ANTHROPIC_KEY).filter(|_| variable(ANTHROPIC_VARIABLE).is_none());
        Ok(self.usable(stored)?.map(|key| (ANTHROPIC_VARIABLE, key)))
    }

    /// The key for Jev, if there is one.
    pub fn jev_key(&self) -> Result<Option<SecretString>> {
        variable(JEV_VARIABLE)
            .map_or_else(|| self.usable(self.stored.get(JEV_KEY)), |key| Ok(Some(key)))
    }

    fn usable(&self, stored: Option<&Value>) -> Result<Option<SecretString>> {
        match stored.and_then(Value::as_str).and_then(non_blank) {
            Some(_) if self.exposed => Err(Failure::Failed(format!(
                "other accounts can read {0}, so its secrets are not used; run `chmod 600 {0}`",
                self.path.display()
            ))),
            secret => Ok(secret),
        }
    }

    /// Stores a GitHub token: for `site`, or else for the settings' main one.
    pub fn store_github_token(mut self, site: Option<&str>, token: &SecretString) -> Result<()> {
        let token = token.expose_secret().into();
        match site {
            None => self.stored.insert(GITHUB_KEY.into(), token),
            Some(site) => {
                let known = self.stored.get(GITHUB_SITES_KEY).and_then(Value::as_table);
                let mut sites = known.cloned().unwrap_or_default();
                sites.insert(site.into(), token);
                self.stored.insert(GITHUB_SITES_KEY.into(), sites.into())
            }
        };
        self.save()
    }

    /// Stores the API key for Claude Code.
    pub fn store_anthropic_key(mut self, key: &SecretString) -> Result<()> {
        self.stored.insert(ANTHROPIC_KEY.into(), key.expose_secret().into());
        self.save()
    }

    /// Stores the key for Jev.
    pub fn store_jev_key(mut self, key: &SecretString) -> Result<()> {
        self.stored.insert(JEV_KEY.into(), key.expose_secret().into());
        self.save()
    }

    fn save(&self) -> Result<()> {
        let replace = || {
            // A temporary file is born private, and the rename cannot leave half a file.
            let mut file = tempfile::NamedTempFile::new_in(self.path.with_file_name(""))?;
            file.write_all(self.stored.to_string().as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&self.path).map(drop).map_err(io::Error::from)
        };
        replace().map_err(cannot("write", &self.path))
    }

    /// Every secret in the environment and the file, so that a change that holds one is refused.
    pub fn all(&self) -> Vec<SecretString> {
        let mut all: Vec<_> =
            GITHUB_VARIABLES.into_iter().chain(MODEL_VARIABLES).filter_map(variable).collect();
        let mut values: Vec<&Value> = self.stored.values().collect();
        while let Some(value) = values.pop() {
            all.extend(value.as_str().and_then(non_blank));
            values.extend(value.as_table().into_iter().flat_map(Table::values));
        }
        all
    }
}

/// The value of the variable `name`, unless it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<SecretString> {
    non_blank(&env::var(name).ok()?)
}

fn non_blank(text: &str) -> Option<SecretString> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(SecretString::from)
}

fn token_of_gh(site: &str) -> Option<SecretString> {
    let mut gh = Command::new("gh");
    gh.args(["auth", "token", "--hostname", site]).stdin(Stdio::null());
    // It would answer with these whichever site they belong to.
    for name in GITHUB_VARIABLES {
        gh.env_remove(name);
    }
    let output = gh.output().ok().filter(|output| output.status.success())?;
    non_blank(&String::from_utf8_lossy(&output.stdout))
}
