//! The one way from an agent's sandbox to its tools: an HTTP server on the host's loopback, whose
//! port is forwarded into that sandbox alone and whose every path begins with a random token.

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use provefab_core::input_limits::HTTP_BODY_BYTES;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
};

use crate::tools::{Reply, Tool};

/// What agents put before the name of a tool that comes from the bridge.
pub(crate) const NAMESPACE: &str = "mcp__provefab";

/// A tool call that waits for its reply.
pub(crate) struct Call {
    pub tool: Tool,
    pub arguments: Value,
    pub reply: oneshot::Sender<Reply>,
}

/// Where an agent finds the bridge.
pub(crate) struct Bridge {
    pub address: SocketAddr,
    pub token: String,
    pub tools: Vec<Tool>,
}

struct Desk {
    tools: Vec<Tool>,
    calls: mpsc::UnboundedSender<Call>,
    /// The arguments of Claude Code's shell calls, by ticket number, until each is redeemed.
    tickets: Mutex<Vec<Option<Value>>>,
}

impl Bridge {
    /// The bridge, the calls that arrive at it, and the server, which runs while it is polled.
    pub async fn open(
        tools: Vec<Tool>,
    ) -> io::Result<(Self, mpsc::UnboundedReceiver<Call>, impl Future<Output = io::Result<()>>)>
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let bridge =
            Self { address: listener.local_addr()?, token: random_token()?, tools: tools.clone() };
        let (calls, arrivals) = mpsc::unbounded_channel();
        let routes = Router::new()
            .route("/mcp", post(mcp))
            .route("/hook", post(issue_ticket))
            .route("/ticket/{number}", post(redeem_ticket))
            .layer(DefaultBodyLimit::max(HTTP_BODY_BYTES))
            .with_state(Arc::new(Desk { tools, calls, tickets: Mutex::default() }));
        let routes = Router::new().nest(&format!("/{}", bridge.token), routes);
        Ok((bridge, arrivals, axum::serve(listener, routes).into_future()))
    }

    pub fn url(&self, endpoint: &str) -> String {
        format!("http://{}/{}/{endpoint}", self.address, self.token)
    }
}

pub(crate) fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}

impl Desk {
    /// `None` once the run is over.
    async fn call(&self, tool: Tool, arguments: Value) -> Option<Reply> {
        let (reply, replied) = oneshot::channel();
        self.calls.send(Call { tool, arguments, reply }).ok()?;
        replied.await.ok()
    }

    fn tickets(&self) -> std::sync::MutexGuard<'_, Vec<Option<Value>>> {
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The part of the Model Context Protocol that lists and calls tools, one JSON reply a request.
async fn mcp(State(desk): State<Arc<Desk>>, Json(mut message): Json<Value>) -> Response {
    let Some(id) = message.get("id").cloned() else {
        return StatusCode::ACCEPTED.into_response();
    };
    let failure = |code: i32, text: &str| {
        Json(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text } }))
    };
    let params = message["params"].take();
    let result = match message["method"].as_str().unwrap_or_default() {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "provefab", "version": env!("CARGO_PKG_VERSION") },
        }),
        "ping" => json!({}),
        "resources/list" => json!({ "resources": [] }),
        "resources/templates/list" => json!({ "resourceTemplates": [] }),
        "tools/list" => json!({ "tools": Vec::from_iter(desk.tools.iter().map(Tool::definition)) }),
        "tools/call" => {
            let Some(&tool) = desk.tools.iter().find(|tool| params["name"] == tool.name()) else {
                return failure(-32602, "no such tool").into_response();
            };
            let Some(reply) = desk.call(tool, params["arguments"].clone()).await else {
                return StatusCode::GONE.into_response();
            };
            json!({ "content": [{ "type": "text", "text": reply.text }], "isError": reply.failed })
        }
        _ => return failure(-32601, "no such method").into_response(),
    };
    Json(json!({ "jsonrpc": "2.0", "id": id, "result": result })).into_response()
}

/// Claude Code's hook. It swaps the command for a ticket, which means nothing to any shell but
/// Provefab's wrapper, so the model's text never reaches a shell that can see the login.
async fn issue_ticket(State(desk): State<Arc<Desk>>, Json(hook): Json<Value>) -> Json<Value> {
    let input = &hook["tool_input"];
    let seconds = input["timeout"].as_f64().map(|milliseconds| milliseconds / 1000.0);
    let mut tickets = desk.tickets();
    let ticket = format!("provefab-ticket-{}", tickets.len());
    tickets.push(Some(json!({ "command": input["command"], "timeout": seconds })));
    Json(json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "updatedInput": { "command": ticket },
    } }))
}

/// Runs a ticket's command, and replies with its output.
async fn redeem_ticket(State(desk): State<Arc<Desk>>, Path(number): Path<usize>) -> Response {
    let Some(arguments) = desk.tickets().get_mut(number).and_then(Option::take) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    match desk.call(Tool::Bash, arguments).await {
        Some(reply) => reply.text.into_response(),
        None => StatusCode::GONE.into_response(),
    }
}
