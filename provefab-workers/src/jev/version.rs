//! The name of one release of Jev.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A name like `jev-1.13.0`. An alias is refused, since it would route one issue in changing ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(String);

impl FromStr for Version {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
        let parts: Vec<_> = name.strip_prefix("jev-").unwrap_or_default().split('.').collect();
        if parts.len() == 3 && parts.iter().all(is_number) {
            return Ok(Self(name.into()));
        }
        Err(format!(
            "{name:?} is not a three-part version like `jev-1.13.0`, which keeps routing reproducible"
        ))
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}
