//! Turns a step into a reply in one vendor's format.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{ModelRequest, Step};
use crate::bridge::NAMESPACE;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Responses,
    Messages,
    Chat,
}

/// What the model says, once a step has been fitted to the tools on offer.
enum Said {
    Text(String),
    Call { namespace: Option<String>, name: String, arguments: Value },
    Freeform { name: String, input: String },
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit('/').next()? {
            "responses" => Some(Self::Responses),
            "messages" => Some(Self::Messages),
            "completions" => Some(Self::Chat),
            _ => None,
        }
    }

    pub fn reply(self, request: &ModelRequest, step: Step, number: usize) -> Response {
        let cut = matches!(step, Step::Cut | Step::Hang);
        let said = match step {
            Step::Status(status, body, headers) => {
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
                return (status, AppendHeaders(headers), Json(body)).into_response();
            }
            Step::Garbage => return stream("data: {not json\n\n".into()),
            Step::Cut | Step::Hang => Said::Text("unfinished".into()),
            Step::Text(text) => Said::Text(text),
            Step::Shell(command) => call(request, "bash", json!({ "command": command })),
            Step::Tool(name, arguments) => call(request, &name, arguments),
            Step::Freeform(name, input) if name == "exec" || !writes_code(request) => {
                Said::Freeform { name, input }
            }
            Step::Freeform(name, input) => code(&name, &input.into()),
            Step::Answer(answer) => {
                let tools = request.tools();
                match tools.iter().find(|tool| ["StructuredOutput", "submit"].contains(&tool.name))
                {
                    Some(tool) => call(request, tool.name, answer),
                    None => Said::Text(answer.to_string()),
                }
            }
        };
        let model = &request.body["model"];
        let events = match self {
            Self::Responses => responses(said, number),
            Self::Messages => messages(said, number, model),
            Self::Chat => chat(said, number, model),
        };
        let sent = events.iter().take(if cut { 1 } else { events.len() });
        let mut text: String = sent
            .map(|event| match event["type"].as_str() {
                Some(name) => format!("event: {name}\ndata: {event}\n\n"),
                None => format!("data: {event}\n\n"),
            })
            .collect();
        if matches!(self, Self::Chat) && !cut {
            text += "data: [DONE]\n\n";
        }
        stream(text)
    }
}

fn stream(events: String) -> Response {
    ([(header::CONTENT_TYPE, "text/event-stream")], events).into_response()
}

/// Most of Codex's models call tools only from JavaScript.
fn writes_code(request: &ModelRequest) -> bool {
    request.tools().iter().any(|tool| tool.name == "exec")
}

fn code(tool: &str, input: &Value) -> Said {
    let ours = json!(format!("{NAMESPACE}__{tool}"));
    let pick = if input.is_string() { String::new() } else { format!("tools[{ours}] ?? ") };
    let input = format!(
        "const result = await ({pick}tools[{}])({input});\ntext(result.content?.[0].text ?? result);",
        json!(tool)
    );
    Said::Freeform { name: "exec".into(), input }
}

fn call(request: &ModelRequest, name: &str, arguments: Value) -> Said {
    if writes_code(request) {
        return code(name, &arguments);
    }
    let tools = request.tools();
    let qualified = format!("{NAMESPACE}__{name}");
    let ours = tools.iter().find(|tool| {
        tool.name == qualified || tool.namespace == Some(NAMESPACE) && tool.name == name
    });
    let tool = ours.or(tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name)));
    Said::Call {
        namespace: tool.and_then(|tool| tool.namespace).map(Into::into),
        name: tool.map_or(name, |tool| tool.name).into(),
        arguments,
    }
}

impl Said {
    /// The text, or else the name and JSON arguments of the call, for formats with one kind of tool.
    fn plain(self) -> (Option<String>, String) {
        match self {
            Self::Text(text) => (None, text),
            Self::Call { name, arguments, .. } => (Some(name), arguments.to_string()),
            Self::Freeform { name, input } => (Some(name), json!({ "input": input }).to_string()),
        }
    }
}

fn responses(said: Said, number: usize) -> Vec<Value> {
    let (id, call_id) = (format!("resp_{number}"), format!("call_{number}"));
    let item = match said {
        Said::Text(text) => json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
        Said::Call { namespace, name, arguments } => json!({
            "type": "function_call", "id": format!("fc_{number}"), "call_id": call_id,
            "namespace": namespace, "name": name, "arguments": arguments.to_string(),
        }),
        Said::Freeform { name, input } => json!({
            "type": "custom_tool_call", "id": format!("ctc_{number}"), "call_id": call_id,
            "name": name, "input": input,
        }),
    };
    let usage = json!({
        "input_tokens": 100, "input_tokens_details": { "cached_tokens": 40 },
        "output_tokens": 10, "output_tokens_details": { "reasoning_tokens": 3 }, "total_tokens": 110,
    });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "status": "completed", "usage": usage } }),
    ]
}

fn messages(said: Said, number: usize, model: &Value) -> Vec<Value> {
    let (block, delta, stop) = match said.plain() {
        (None, text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        (Some(name), arguments) => (
            json!({ "type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments }),
            "tool_use",
        ),
    };
    vec![
        json!({ "type": "message_start", "message": {
            "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model,
            "content": [], "stop_reason": null,
            "usage": { "input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1 },
        } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 10 } }),
        json!({ "type": "message_stop" }),
    ]
}

fn chat(said: Said, number: usize, model: &Value) -> Vec<Value> {
    let (delta, finish) = match said.plain() {
        (None, text) => (json!({ "role": "assistant", "content": text }), "stop"),
        (Some(name), arguments) => (
            json!({ "role": "assistant", "tool_calls": [{
                "index": 0, "id": format!("call_{number}"), "type": "function",
                "function": { "name": name, "arguments": arguments },
            }] }),
            "tool_calls",
        ),
    };
    let usage = json!({
        "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 40 }, "completion_tokens": 10,
    });
    let chunk = |choices: Value, usage: Value| {
        json!({
            "id": format!("chat_{number}"), "object": "chat.completion.chunk", "model": model,
            "choices": choices, "usage": usage,
        })
    };
    vec![
        chunk(json!([{ "index": 0, "delta": delta }]), Value::Null),
        chunk(json!([{ "index": 0, "delta": {}, "finish_reason": finish }]), Value::Null),
        chunk(json!([]), usage),
    ]
}
