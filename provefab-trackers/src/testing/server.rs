//! What every request passes through: mishaps, the token, the quota, paging and ETags.

use std::{
    net::TcpListener,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{Bytes, to_bytes},
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::{AppendHeaders, IntoResponse, Response},
    serve::ListenerExt,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;
use url::{Url, form_urlencoded};

use super::{
    Exchange, FakeGitHub, Mishap,
    mishap::Plan,
    rest::{self, refusal},
    world::World,
};
use crate::lock;

type Shared = Arc<Mutex<World>>;
type Headers = Vec<(&'static str, String)>;

pub(super) fn serve(listener: TcpListener, world: Shared, stopped: oneshot::Receiver<()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).unwrap();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::select! {
            served = axum::serve(listener, Router::new().fallback(receive).with_state(world)) => served.unwrap(),
            _ = stopped => {}
        }
    });
}

async fn receive(State(world): State<Shared>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    // A task of its own, so that the request takes effect even if its sender hangs up.
    tokio::spawn(meet_plan(world, parts, body)).await.unwrap()
}

async fn meet_plan(world: Shared, parts: Parts, body: Bytes) -> Response {
    let path = parts.uri.path();
    let mut exchange = Exchange {
        method: parts.method.to_string(),
        path: path.strip_prefix("/api/v3").unwrap_or(path).into(),
        query: form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect(),
        request: serde_json::from_slice(&body).unwrap_or_default(),
        status: 0,
        answer: Value::Null,
    };
    let plan = {
        let planned = &mut lock(&world).planned;
        let due = planned.iter().position(|p| p.matches(&exchange.method, &exchange.path));
        due.map(|index| planned.remove(index).plan)
    };
    if let Some(Plan::Stall(arrived)) = &plan {
        arrived.send_replace(true);
        arrived.closed().await;
    }
    let response = if let Some(Plan::Mishap(Mishap::Answer(status, headers, answer))) = &plan {
        respond(*status, headers.clone(), answer)
    } else if exchange.path.contains(".git/") {
        git(&world, parts, body).await
    } else {
        api(&mut lock(&world), &parts, &mut exchange)
    };
    exchange.status = response.status().as_u16();
    lock(&world).log.push(exchange);
    match plan {
        Some(Plan::Mishap(Mishap::ActThenFail(status))) => {
            respond(status, Vec::new(), &Value::Null)
        }
        Some(Plan::Mishap(Mishap::ActThenHang)) => std::future::pending().await,
        _ => response,
    }
}

fn respond(status: u16, headers: Headers, answer: &Value) -> Response {
    let head = (StatusCode::from_u16(status).unwrap(), AppendHeaders(headers));
    if answer.is_null() {
        (head.0, head.1, ()).into_response()
    } else {
        (head.0, head.1, Json(answer)).into_response()
    }
}

fn shows_token(world: &World, parts: &Parts) -> bool {
    let given = parts.headers.get("authorization").and_then(|value| value.to_str().ok());
    let shown = match given.and_then(|given| given.split_once(' ')) {
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
            let ending = format!(":{}", FakeGitHub::TOKEN);
            BASE64_STANDARD.decode(encoded).is_ok_and(|pair| pair.ends_with(ending.as_bytes()))
        }
        // GitHub's git takes no bearer token.
        Some((_, token)) => token == FakeGitHub::TOKEN && !parts.uri.path().contains(".git/"),
        None => false,
    };
    shown && !world.options.revoked
}

async fn git(world: &Shared, parts: Parts, body: Bytes) -> Response {
    if !shows_token(&lock(world), &parts) {
        let challenge = ("www-authenticate", "Basic realm=\"GitHub\"".into());
        return respond(401, vec![challenge], &Value::Null);
    }
    let bare = lock(world).bare.clone();
    tokio::task::spawn_blocking(move || bare.serve(&parts, &body)).await.unwrap()
}

fn api(world: &mut World, parts: &Parts, exchange: &mut Exchange) -> Response {
    let now = world.now();
    let mut headers =
        vec![("date", DateTimePrinter::new().timestamp_to_rfc9110_string(&now).unwrap())];
    let (mut status, mut answer) = if !shows_token(world, parts) {
        refusal(401, "Bad credentials")
    } else if !parts.headers.contains_key("user-agent") {
        refusal(403, "Please make sure your request has a User-Agent header")
    } else if world.quota_used >= world.options.quota {
        refusal(403, "API rate limit exceeded")
    } else {
        rest::route(world, exchange).unwrap_or_else(|refused| refused)
    };
    if exchange.method == "GET" && status == 200 {
        if let Value::Array(items) = &mut answer {
            headers.extend(page(world, parts, exchange, items).map(|link| ("link", link)));
        }
        let etag = format!("W/\"{}\"", hex::encode(Sha256::digest(answer.to_string())));
        if parts.headers.get("if-none-match").is_some_and(|known| known == &etag) {
            (status, answer) = (304, Value::Null);
        }
        headers.push(("etag", etag));
    }
    let quota = world.options.quota;
    headers.extend([
        ("x-ratelimit-limit", quota.to_string()),
        ("x-ratelimit-reset", (now.as_second() + 1_800).to_string()),
    ]);
    world.quota_used += u64::from(!matches!(status, 304 | 401) && world.quota_used < quota);
    headers.push(("x-ratelimit-remaining", quota.saturating_sub(world.quota_used).to_string()));
    exchange.answer = answer;
    respond(status, headers, &exchange.answer)
}

/// Leaves the page that was asked for in `items`, and gives the link to the next.
fn page(world: &World, parts: &Parts, asked: &Exchange, items: &mut Vec<Value>) -> Option<String> {
    let number = |name| asked.parameter(name).and_then(|value| value.parse::<usize>().ok());
    let size = number("per_page").unwrap_or(30).min(world.options.page_size);
    let page = number("page").unwrap_or(1).max(1);
    let more = items.len() > page * size;
    *items = items.drain(..).skip((page - 1) * size).take(size).collect();
    let mut next = Url::parse(&format!("{}{}", world.url, parts.uri.path())).unwrap();
    next.query_pairs_mut()
        .extend_pairs(asked.query.iter().filter(|(name, _)| name != "page"))
        .append_pair("page", &(page + 1).to_string());
    more.then(|| format!("<{next}>; rel=\"next\""))
}

impl Exchange {
    /// The value of one parameter in the query.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(its, _)| its == name).map(|(_, value)| value.as_str())
    }
}
