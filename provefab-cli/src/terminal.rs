//! Everything that is printed. Colour reaches a terminal only, and obeys `NO_COLOR`.

use std::{
    fmt::Display,
    io::{self, Write},
};

use anstyle::{AnsiColor, Style};
use provefab_core::text::for_terminal;

use crate::failure::{Failure, Result};

pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const QUIET: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const ATTENTION: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const BUSY: Style = AnsiColor::Cyan.on_default();

/// Text in which the only control sequences are Provefab's own colours.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Text(String);

impl Text {
    /// Adds `text`, without any control sequence that it holds.
    pub fn plain(self, text: impl Display) -> Self {
        self.styled(Style::new(), text)
    }

    /// As [`plain`](Self::plain), in `style`.
    pub fn styled(mut self, style: Style, text: impl Display) -> Self {
        self.0 += &format!("{style}{}{style:#}", for_terminal(&text.to_string()));
        self
    }
}

impl<T: Display> From<T> for Text {
    fn from(text: T) -> Self {
        Self::default().plain(text)
    }
}

/// Prints a line of a command's result, on standard output.
pub(crate) fn print(line: impl Into<Text>) -> Result<()> {
    written(writeln!(anstream::stdout().lock(), "{}", line.into().0))
}

/// Prints `value` as one line of JSON, on standard output.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(Failure::failed)?;
    // JSON lets DEL and the C1 controls stand unescaped, and a terminal would obey them.
    let mut line = String::with_capacity(json.len() + 1);
    for letter in json.chars() {
        match letter.is_control() {
            true => line += &format!("\\u{:04x}", u32::from(letter)),
            false => line.push(letter),
        }
    }
    line.push('\n');
    print_bytes(line.as_bytes())
}

/// Prints what Provefab itself generated, unchanged, on standard output.
pub(crate) fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// Prints a line of progress, on standard error. Work goes on when nobody reads it.
pub(crate) fn note(line: impl Into<Text>) {
    let _ = writeln!(anstream::stderr().lock(), "{}", line.into().0);
}

/// Prints an error or a warning, on standard error.
pub(crate) fn complain(message: impl Display) {
    note(Text::default().styled(BAD.bold(), "provefab:").plain(format_args!(" {message}")));
}

/// Whether standard output is a terminal that may be drawn on, and not only written to.
pub(crate) fn stdout_redraws() -> bool {
    redraws(&io::stdout())
}

/// As [`stdout_redraws`], for standard error.
pub(crate) fn stderr_redraws() -> bool {
    redraws(&io::stderr())
}

fn redraws(stream: &(impl anstream::stream::RawStream + io::IsTerminal)) -> bool {
    io::IsTerminal::is_terminal(stream)
        && anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

/// How a write to standard output went.
pub(crate) fn written(result: io::Result<()>) -> Result<()> {
    result.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Failed(format!("cannot write to standard output: {error}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_brings_no_control_sequence() {
        let text = Text::from("a\x1b]0;title\x07b\x1b[2Jc").styled(GOOD, "\x1b[31md");
        assert_eq!(text.0, "abc\x1b[32md\x1b[0m");
    }
}
