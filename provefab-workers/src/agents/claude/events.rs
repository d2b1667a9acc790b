//! Reads the stream of `claude -p --output-format stream-json`.

use jiff::Timestamp;
use provefab_core::ports::worker::Usage;
use serde_json::Value;

use crate::{
    agents::{GUARD_LOST, Reading, count, items, text},
    bridge::NAMESPACE,
    failure::Failure,
};

pub(super) fn read(event: &Value, reading: &mut Reading) {
    let message = &event["message"];
    match text(&event["type"]) {
        "system" if event["subtype"] == "init" => reading.broken = unexpected_start(event),
        "assistant" if event["error"].is_null() && message["id"] != reading.reply_id => {
            reading.reply_id = text(&message["id"]).into();
            reading.replies += 1;
            reading.usage += usage(&message["usage"]);
        }
        "assistant" if event["error"] == "authentication_failed" => {
            reading.failure.get_or_insert_default().status = Some(401);
        }
        "user" if items(&message["content"]).any(missed_guard) => {
            reading.broken = Some(GUARD_LOST.into());
        }
        "rate_limit_event" if event["rate_limit_info"]["status"] == "rejected" => {
            let reset = event["rate_limit_info"]["resetsAt"].as_i64();
            reading.failure.get_or_insert_default().until =
                reset.and_then(|second| Timestamp::from_second(second).ok());
        }
        "result" => finish(event, reading),
        _ => {}
    }
}

fn finish(result: &Value, reading: &mut Reading) {
    reading.settled = true;
    reading.usage = usage(&result["usage"]);
    if items(&result["permission_denials"]).any(|denial| denial["tool_name"] == "Bash") {
        reading.broken = Some(GUARD_LOST.into());
    }
    let earlier = reading.failure.take().unwrap_or_default();
    // The subtype of an API error is "success".
    if result["is_error"] == false {
        reading.answer = match &result["structured_output"] {
            Value::Null => text(&result["result"]).into(),
            answer => answer.to_string(),
        };
    } else if !text(&result["subtype"]).contains("structured_output") {
        let status = result["api_error_status"].as_u64().and_then(|code| code.try_into().ok());
        let reason = result["result"].as_str().map_or(result["errors"].to_string(), Into::into);
        let failure = Failure::new(&reason);
        let status = earlier.status.or(status).or(failure.status);
        reading.failure = Some(Failure { status, until: earlier.until, ..failure });
    }
}

/// The recipe rests on switches that are not all documented, so each run checks what was loaded.
fn unexpected_start(init: &Value) -> Option<String> {
    let expected =
        |tool: &&str| ["Bash", "StructuredOutput"].contains(tool) || tool.starts_with(NAMESPACE);
    let tools: Vec<_> = items(&init["tools"]).map(text).collect();
    let extra = tools.iter().copied().find(|tool| !expected(tool));
    match extra.or(items(&init["skills"]).map(text).next()) {
        Some(name) => Some(format!("Claude Code loaded {name}, which Provefab did not give it")),
        None if tools.iter().any(|tool| tool.starts_with(NAMESPACE)) => None,
        None => Some(format!("Claude Code did not reach the guard: {}", init["mcp_servers"])),
    }
}

/// The wrapper exits with 0 whenever the guard has answered, whatever the command did.
fn missed_guard(result: &Value) -> bool {
    result["is_error"] == true && text(&result["content"]).starts_with("Exit code ")
}

fn usage(usage: &Value) -> Usage {
    Usage {
        input: count(&usage["input_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        output: count(&usage["output_tokens"]),
    }
}
