//! Stand-ins for Jev and the price lists, on loopback.

mod jev;

use std::{
    collections::VecDeque,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{AppendHeaders, IntoResponse, Response},
};
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio_util::sync::{CancellationToken, DropGuard};

/// An address that refuses every connection. Its port is held, so that no server can take it.
pub fn closed_url() -> String {
    static HELD: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
        socket
    });
    format!("http://{}", HELD.local_addr().expect("a bound socket"))
}

/// What a stand-in answers.
#[derive(Clone, Debug)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: Vec<(&'static str, String)>,
    /// Its body.
    pub body: String,
}

impl Reply {
    /// A reply with no header.
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), body: body.to_string() }
    }

    /// Adds a header.
    #[must_use]
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

/// A request that a stand-in got.
#[derive(Clone, Debug)]
pub struct Call {
    /// When it came.
    pub at: Instant,
    /// Its path.
    pub path: String,
    /// Its `Authorization` header.
    pub authorization: Option<String>,
    /// Its body, or null if that is not JSON.
    pub body: Value,
}

struct Scene {
    usual: Box<dyn Fn(&Call) -> Reply + Send>,
    coming: VecDeque<Reply>,
    latency: Duration,
    exchanges: Vec<(Call, Reply)>,
}

fn lock(scene: &Mutex<Scene>) -> MutexGuard<'_, Scene> {
    scene.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A server on a thread of its own. It stops when it is dropped.
pub struct StandIn {
    url: String,
    scene: Arc<Mutex<Scene>>,
    _stop: DropGuard,
}

impl StandIn {
    /// Answers each call as `usual` says.
    pub fn start(usual: impl Fn(&Call) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        listener.set_nonblocking(true).expect("a socket");
        let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
        let (coming, exchanges, latency) = Default::default();
        let scene =
            Arc::new(Mutex::new(Scene { usual: Box::new(usual), coming, latency, exchanges }));
        let routes = Router::new().fallback(serve).with_state(scene.clone());
        let stop = CancellationToken::new();
        let serving = stop.clone().run_until_cancelled_owned(async move {
            axum::serve(tokio::net::TcpListener::from_std(listener).expect("a socket"), routes)
                .await
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        thread::spawn(move || runtime.expect("a runtime").block_on(serving));
        Self { url, scene, _stop: stop.drop_guard() }
    }

    /// Answers each call with `file`.
    pub fn serving(file: impl ToString) -> Self {
        let reply = Reply::new(200, file);
        Self::start(move |_| reply.clone())
    }

    /// Its address.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Gives these replies, in order, before it answers as usual again.
    pub fn next(&self, replies: impl IntoIterator<Item = Reply>) {
        lock(&self.scene).coming.extend(replies);
    }

    /// Waits this long before each reply.
    pub fn delay(&self, latency: Duration) {
        lock(&self.scene).latency = latency;
    }

    /// The calls since the last time that this was asked, each with its reply.
    pub fn take_exchanges(&self) -> Vec<(Call, Reply)> {
        std::mem::take(&mut lock(&self.scene).exchanges)
    }
}

async fn serve(
    State(scene): State<Arc<Mutex<Scene>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = Call {
        at: Instant::now(),
        path: uri.path().into(),
        authorization: headers.get("authorization").and_then(|it| it.to_str().ok()).map(Into::into),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let (reply, latency) = {
        let mut scene = lock(&scene);
        let reply = scene.coming.pop_front().unwrap_or_else(|| (scene.usual)(&call));
        scene.exchanges.push((call, reply.clone()));
        (reply, scene.latency)
    };
    tokio::time::sleep(latency).await;
    let status = StatusCode::from_u16(reply.status).expect("a valid status");
    (status, AppendHeaders(reply.headers), reply.body).into_response()
}
