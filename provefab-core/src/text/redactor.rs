//! Takes secrets out of text before it is stored, posted or shown.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use secrecy::{ExposeSecret, SecretString};

/// What stands where a secret was.
pub const REDACTED: &str = "[redacted]";
/// A shorter value would match by chance all over the place.
const SHORTEST_SECRET: usize = 6;

/// Replaces known secrets, and text shaped like a well-known service's token.
///
/// ```
/// use provefab_core::text::Redactor;
///
/// let redactor = Redactor::new(["hunter2-hunter2".into()]);
/// assert_eq!(redactor.redact("key=hunter2-hunter2"), "key=[redacted]");
/// assert_eq!(redactor.redact("https://me:a-long-password@host/"), "https://me:[redacted]@host/");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Redactor(Vec<SecretString>);

impl Redactor {
    /// A redactor that also knows these values.
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut secrets: Vec<_> = secrets.into_iter().collect();
        secrets.retain(|secret| secret.expose_secret().len() >= SHORTEST_SECRET);
        // A secret that holds another must go first, or its rest would stay.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self(secrets)
    }

    /// `text` without secrets.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        static SHAPED: LazyLock<Regex> = LazyLock::new(|| {
            let shapes = concat!(
                r"(?-u)(?<kept>://[[!-~]--[/:@]]*:)[[!-~]--[/@]]{12,}(?<after>@)",
                r"|\b(?:gh[pousr]_[\w.-]{19,}\w|github_pat_\w{20,}|glpat-[\w-]{20,}",
                r"|sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|sk-[A-Za-z0-9]{20,}|[rs]k_live_\w{20,}",
                r"|xox[abprs]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{30,}|(?:npm|hf)_[A-Za-z0-9]{30,}",
                r"|pypi-Ag[\w-]{30,}|lin_(?:api|oauth)_\w{20,}|ATATT[\w=-]{30,}",
                r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
                r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]{40,}(?:-----END [A-Z ]*PRIVATE KEY-----)?",
            );
            Regex::new(shapes).expect("a valid pattern")
        });
        let mut text = Cow::Borrowed(text);
        for secret in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(secret) {
                text = text.replace(secret, REDACTED).into();
            }
        }
        match SHAPED.replace_all(&text, format!("${{kept}}{REDACTED}${{after}}")) {
            Cow::Owned(redacted) => redacted.into(),
            Cow::Borrowed(_) => text,
        }
    }
}
