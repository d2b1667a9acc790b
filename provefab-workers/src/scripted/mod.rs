//! A model server on loopback that follows a script, so that a real agent runs at no token cost.
//!
//! It speaks the Responses, Messages and chat-completions formats, by the path that is called.

mod request;
mod wire;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use provefab_core::input_limits::HTTP_BODY_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use request::ModelRequest;
use wire::Format;

/// What the model does in answer to one request. Each reply reports 60 tokens of fresh input, 40
/// read from a cache and 10 of output.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Runs this command with whichever shell tool the agent offers.
    Shell(String),
    /// Gives this as the stage's answer, in whichever way the agent takes one.
    Answer(Value),
    /// Says this.
    Text(String),
    /// Calls a tool: Provefab's of this name if it is offered, else the agent's own.
    Tool(String, Value),
    /// Calls one of Codex's own tools whose input is text.
    Freeform(String, String),
    /// Fails with this HTTP status, JSON body and headers.
    Status(u16, Value, Vec<(String, String)>),
    /// Ends the stream halfway.
    Cut,
    /// Sends a stream that is not JSON.
    Garbage,
    /// Never answers.
    Hang,
}

impl Step {
    /// A [`Shell`](Self::Shell) step.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    /// A failure with an error object of this type, as the vendors send one.
    pub fn error(status: u16, kind: &str, message: &str) -> Self {
        let error = json!({ "type": kind, "code": kind, "message": message });
        Self::Status(status, json!({ "type": "error", "error": error }), Vec::new())
    }
}

type Script = Box<dyn FnMut(&ModelRequest) -> Step + Send>;

struct Scene {
    script: Script,
    requests: Vec<ModelRequest>,
}

#[derive(Clone)]
struct Shared {
    scene: Arc<Mutex<Scene>>,
    stopped: CancellationToken,
}

/// A running server. It stops when it is dropped.
///
/// ```
/// use provefab_workers::scripted::{ScriptedModel, Step};
///
/// # tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
/// let answer = Step::Answer(serde_json::json!({ "summary": "Added the file." }));
/// let model = ScriptedModel::start([Step::shell("touch added"), answer]).await?;
/// assert!(model.base_url().starts_with("http://127.0.0.1:"));
/// # std::io::Result::Ok(()) })?;
/// # std::io::Result::Ok(())
/// ```
pub struct ScriptedModel {
    address: SocketAddr,
    shared: Shared,
    _stop: DropGuard,
}

impl ScriptedModel {
    /// Takes one step a request. The last one repeats.
    pub async fn start(steps: impl IntoIterator<Item = Step>) -> io::Result<Self> {
        let mut steps = Vec::from_iter(steps).into_iter();
        let mut last = Step::Text(String::new());
        Self::choosing(move |_| {
            last = steps.next().unwrap_or_else(|| last.clone());
            last.clone()
        })
        .await
    }

    /// Asks `script` for the step that answers each request.
    pub async fn choosing(
        script: impl FnMut(&ModelRequest) -> Step + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let scene = Scene { script: Box::new(script), requests: Vec::new() };
        let stopped = CancellationToken::new();
        let shared = Shared { scene: Arc::new(Mutex::new(scene)), stopped: stopped.clone() };
        let routes = Router::new().fallback(serve).layer(DefaultBodyLimit::max(HTTP_BODY_BYTES));
        let server = axum::serve(listener, routes.with_state(shared.clone()));
        tokio::spawn(
            server.with_graceful_shutdown(stopped.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { address, shared, _stop: stopped.drop_guard() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What a model's `base_url` is set to, for any agent.
    pub fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The requests to the model so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.shared.scene().requests.clone()
    }
}

impl Shared {
    fn scene(&self) -> std::sync::MutexGuard<'_, Scene> {
        self.scene.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn serve(
    State(shared): State<Shared>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if headers.contains_key(header::UPGRADE) {
        return StatusCode::UPGRADE_REQUIRED.into_response();
    }
    let Some(format) = Format::of(uri.path()).filter(|_| method == Method::POST) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let Ok(body) = serde_json::from_slice(&body) else {
        return (StatusCode::BAD_REQUEST, "the request is not JSON").into_response();
    };
    let request = ModelRequest::new(&headers, body);
    let (step, number) = {
        let mut scene = shared.scene();
        scene.requests.push(request.clone());
        ((scene.script)(&request), scene.requests.len())
    };
    if step == Step::Hang {
        shared.stopped.cancelled().await;
    }
    format.reply(&request, step, number)
}
