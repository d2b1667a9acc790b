//! An amount of storage written as `500MB` or `2GB`.

use std::{fmt, str::FromStr};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// A number of bytes that reads and prints like `500MB` or `2GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.parse::<ByteSize>().map(|size| Self(size.as_u64()));
        // A bare number would count bytes, which nobody means.
        let size = size.ok().filter(|size| size.0 == 0 || text.contains(char::is_alphabetic));
        size.ok_or_else(|| format!("{text:?} is not a size like 500MB or 2GB"))
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The largest unit that loses nothing, so that it reads back as it was.
        let units = [(bytesize::GB, "GB"), (bytesize::MB, "MB")];
        let exact = units.into_iter().find(|(unit, _)| self.0.is_multiple_of(*unit));
        let (unit, name) = exact.unwrap_or((1, "B"));
        f.pad(&format!("{}{name}", self.0 / unit))
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string()
    }
}
