//! Reads the stream of `codex exec --json`.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
};

use provefab_core::ports::worker::Usage;
use serde_json::Value;

use crate::{
    agents::{GUARD_LOST, Reading, count, text},
    failure::Failure,
};

pub(super) fn read(event: &Value, reading: &mut Reading) {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("item.completed", "agent_message") => reading.answer = text(&item["text"]).into(),
        // A tool that fails has a result. An error means that the call itself was lost.
        ("item.completed", "mcp_tool_call") if is_ours(item) && !item["error"].is_null() => {
            reading.broken = Some(format!("{GUARD_LOST}: {}", text(&item["error"]["message"])));
        }
        // What the model says between tool calls has the answer's shape too, and is not final.
        ("item.completed", "mcp_tool_call") => reading.answer.clear(),
        ("item.started" | "item.completed", "command_execution") => {
            reading.broken = Some("Codex ran a command by itself, past the guard".into());
        }
        ("turn.completed", _) => {
            reading.usage = usage(&event["usage"]);
            reading.settled = true;
        }
        ("turn.failed", _) => {
            reading.failure = Some(Failure::new(text(&event["error"]["message"])));
            reading.settled = true;
        }
        _ => {}
    }
}

fn is_ours(call: &Value) -> bool {
    super::FACTS.tools.iter().any(|tool| call["tool"] == tool.name())
}

/// Codex counts cached input as input too.
fn usage(usage: &Value) -> Usage {
    let cache_read = count(&usage["cached_input_tokens"]);
    let cache_write = count(&usage["cache_write_input_tokens"]);
    let input =
        count(&usage["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { input, cache_read, cache_write, output: count(&usage["output_tokens"]) }
}

/// The last total in the one session file under `path`. A run that fails prints none.
pub(super) fn recorded_usage(path: &Path) -> Option<Usage> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flatten().find_map(|entry| recorded_usage(&entry.path()));
    }
    let lines = BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok);
    let totals = lines.filter(|line| line.contains("total_token_usage")).filter_map(|line| {
        let entry: Value = serde_json::from_str(&line).ok()?;
        entry.pointer("/payload/info/total_token_usage").map(usage)
    });
    totals.last()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_before_the_last_tool_call_is_no_answer() {
        let mut reading = Reading::default();
        let early = json!({ "type": "agent_message", "text": r#"{"verdict": "approve"}"# });
        for item in [early, json!({ "type": "mcp_tool_call", "tool": "bash" })] {
            read(&json!({ "type": "item.completed", "item": item }), &mut reading);
        }
        read(&json!({ "type": "turn.completed" }), &mut reading);
        assert!(reading.settled && reading.answer.is_empty());
    }
}
