//! The text of an issue that the user typed or saved.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use provefab_core::input_limits::ISSUE_BYTES;

use crate::failure::{Failure, Result, cannot};

/// Reads the file at `path`, or standard input for `-`. It stops reading at the limit.
pub(crate) fn read(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(io::stdin()),
        _ => Box::new(File::open(path).map_err(cannot("read", path))?),
    };
    let mut bytes = Vec::new();
    source.take(ISSUE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(cannot("read", path))?;
    if bytes.len() > ISSUE_BYTES {
        return Err(Failure::Failed(format!(
            "{} is over the limit of {} KB for an issue; shorten it, and commit long logs as files",
            path.display(),
            ISSUE_BYTES / 1024
        )));
    }
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
        Failure::Failed(format!("{} is not UTF-8 text; save it as UTF-8", path.display()))
    })
}

/// Takes the text from the command line, unless it is one word that only points to an issue. No
/// model should be paid to work on that.
pub(crate) fn typed(text: &str) -> Result<String> {
    let word = text.trim();
    let numbered = word.rsplit(['#', '/']).next().is_some_and(|end| end.parse::<u64>().is_ok());
    let advice = match word {
        _ if word.contains(char::is_whitespace) || is_address(word) => return Ok(word.into()),
        _ if Path::new(word).is_file() => format!("to read it, run `provefab fix --file {word}`"),
        _ if numbered => {
            "give its whole address, like https://github.com/owner/name/issues/12".into()
        }
        _ => return Ok(word.into()),
    };
    Err(Failure::Usage(format!("`{word}` does not say what is wrong; {advice}")))
}

/// Whether `text` is one web address, and so names an issue instead of describing one.
pub(crate) fn is_address(text: &str) -> bool {
    ["https://", "http://"].iter().any(|scheme| text.starts_with(scheme))
        && !text.trim_end().contains(char::is_whitespace)
}
