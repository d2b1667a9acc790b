//! The sizes past which input is refused or cut.

const MB: usize = 1024 * 1024;

/// Bytes in an issue's text with its answers.
pub const ISSUE_BYTES: usize = 256 * 1024;
/// Files in one change.
pub const CHANGE_FILES: usize = 3_000;
/// Bytes of diff in one change.
pub const CHANGE_BYTES: usize = 20 * MB;
/// Bytes of one command's output that are kept on disk.
pub const OUTPUT_BYTES: usize = 64 * MB;
/// Bytes of one command's output that reach a prompt, a comment or the record.
pub const EXCERPT_BYTES: usize = 12 * 1024;
/// Bytes in one line of an agent's stream.
pub const STREAM_LINE_BYTES: usize = 16 * MB;
/// Bytes in one HTTP request or answer.
pub const HTTP_BODY_BYTES: usize = 32 * MB;
