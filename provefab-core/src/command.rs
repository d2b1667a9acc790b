//! The `/provefab` commands that people write in comments.

use crate::{
    ports::tracker::Rights,
    text::{Untrusted, prose_lines},
};

/// Something that a trusted person tells a task to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Let the answers that other people have given count, as they now stand.
    Accept,
    /// Start a new pass, with this feedback.
    Retry(Untrusted),
    /// Stop.
    Cancel,
    /// Push a change that is held because it touches CI workflows.
    Push,
}

impl Command {
    /// The commands in a comment: lines that start with `/provefab`, outside code and quotations.
    /// Everything after `/provefab retry` is its feedback.
    ///
    /// ```
    /// use provefab_core::command::Command;
    ///
    /// assert_eq!(Command::find(&"/provefab cancel".into()), [Command::Cancel]);
    /// assert_eq!(Command::find(&"> /provefab cancel".into()), []);
    /// ```
    pub fn find(comment: &Untrusted) -> Vec<Self> {
        if !comment.raw().contains(PREFIX) {
            return Vec::new();
        }
        let comment = comment.visible();
        let mut commands = Vec::new();
        for start in prose_lines(comment.raw()) {
            let Some(rest) = comment.raw()[start..].strip_prefix(PREFIX) else { continue };
            if !rest.starts_with([' ', '\t']) {
                continue;
            }
            let rest = rest.trim_start_matches([' ', '\t']);
            let (name, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            match name.trim_end_matches(['.', ',', ':', '!']).to_ascii_lowercase().as_str() {
                "accept" => commands.push(Self::Accept),
                "cancel" => commands.push(Self::Cancel),
                "push" => commands.push(Self::Push),
                "retry" => {
                    commands.push(Self::Retry(rest.trim().into()));
                    break;
                }
                _ => {}
            }
        }
        commands
    }

    /// The rights that its author must have.
    pub fn needs(&self) -> Rights {
        if *self == Self::Push { Rights::Write } else { Rights::Triage }
    }

    /// The word after `/provefab`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Accept => "accept",
            Self::Retry(_) => "retry",
            Self::Cancel => "cancel",
            Self::Push => "push",
        }
    }
}

const PREFIX: &str = "/provefab";
