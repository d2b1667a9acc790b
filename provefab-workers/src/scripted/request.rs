//! One request to the scripted model, read the same way in all three formats.

use axum::http::{HeaderMap, header};
use provefab_core::answer::Stage;
use serde_json::Value;

/// What an agent sent to the model.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    /// The key or token that came with it.
    pub credential: Option<String>,
    /// Its JSON body.
    pub body: Value,
}

/// A tool that a request offers to the model.
pub(crate) struct Offered<'a> {
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    pub parameters: &'a Value,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A string, or the text of a list of parts.
fn text_of(content: &Value) -> String {
    let parts = items(content).filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).collect()
}

impl ModelRequest {
    pub(super) fn new(headers: &HeaderMap, body: Value) -> Self {
        let credential = headers.get("x-api-key").or(headers.get(header::AUTHORIZATION));
        let credential = credential.and_then(|value| value.to_str().ok());
        Self { credential: credential.map(|text| text.trim_start_matches("Bearer ").into()), body }
    }

    /// Whether `text`, which needs no escaping in JSON, is anywhere in the body.
    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    /// The stage whose answer the agent asks for.
    pub fn stage(&self) -> Stage {
        let schemas = self.tools().into_iter().map(|tool| tool.parameters);
        let schemas: Vec<_> = schemas.chain([&self.body["text"]["format"]["schema"]]).collect();
        let asks = |field| schemas.iter().any(|schema| schema["properties"].get(field).is_some());
        match (asks("verdict"), asks("fixes_baseline")) {
            (true, _) => Stage::Review,
            (_, true) => Stage::Plan,
            _ => Stage::Implement,
        }
    }

    /// What each tool call of this run has returned, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let entries = items(&self.body["input"]).chain(items(&self.body["messages"]));
        entries
            .flat_map(|entry| [entry].into_iter().chain(items(&entry["content"])))
            .filter_map(|part| match part["type"].as_str().or(part["role"].as_str())? {
                "function_call_output" | "custom_tool_call_output" => Some(&part["output"]),
                "tool_result" | "tool" => Some(&part["content"]),
                _ => None,
            })
            .map(text_of)
            .collect()
    }

    pub(crate) fn tools(&self) -> Vec<Offered<'_>> {
        let added = items(&self.body["input"]).flat_map(|entry| items(&entry["tools"]));
        let mut offered = Vec::new();
        for entry in items(&self.body["tools"]).chain(added) {
            let members = items(&entry["tools"]).map(|tool| (entry["name"].as_str(), tool));
            let single =
                (entry["type"] != "namespace").then(|| entry.get("function").unwrap_or(entry));
            for (namespace, tool) in members.chain(single.map(|tool| (None, tool))) {
                let parameters = tool.get("input_schema").unwrap_or(&tool["parameters"]);
                let name = tool["name"].as_str().unwrap_or_default();
                offered.push(Offered { namespace, name, parameters });
            }
        }
        offered
    }
}
