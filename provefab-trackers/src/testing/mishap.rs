//! The ways in which a test makes one request go wrong.

use serde_json::{Value, json};
use tokio::sync::watch;

use super::FakeGitHub;

/// What happens to one request.
#[derive(Clone, Debug)]
pub enum Mishap {
    /// It has no effect, and gets this status, these headers and this body.
    Answer(u16, Vec<(&'static str, String)>, Value),
    /// It takes effect, and then gets this status.
    ActThenFail(u16),
    /// It takes effect, and gets no answer.
    ActThenHang,
}

impl Mishap {
    /// No effect, and this status.
    pub fn status(status: u16) -> Self {
        Self::Answer(status, Vec::new(), json!({ "message": "Planned failure" }))
    }

    /// The secondary rate limit, with or without `Retry-After`.
    pub fn secondary_limit(seconds: Option<u64>) -> Self {
        let wait = seconds.map(|seconds| ("retry-after", seconds.to_string()));
        let message = json!({ "message": "You have exceeded a secondary rate limit." });
        Self::Answer(403, wait.into_iter().collect(), message)
    }
}

/// Holds one request back before it takes effect. Dropping this lets the request go on, even when
/// its sender has gone, as a request that was delayed on its way does.
#[derive(Debug)]
pub struct Stall(watch::Receiver<bool>);

impl Stall {
    /// Whether the request has arrived.
    pub fn is_reached(&self) -> bool {
        *self.0.borrow()
    }

    /// Waits until the request has arrived.
    pub async fn reached(&mut self) {
        self.0.wait_for(|arrived| *arrived).await.unwrap();
    }
}

pub(super) enum Plan {
    Mishap(Mishap),
    Stall(watch::Sender<bool>),
}

pub(super) struct Planned {
    method: String,
    ending: String,
    pub plan: Plan,
}

impl Planned {
    pub fn matches(&self, method: &str, path: &str) -> bool {
        self.method == method && path.ends_with(&self.ending)
    }
}

impl FakeGitHub {
    /// Plans a mishap for the next request of this method whose path has this ending, such as
    /// `"POST /pulls"` or `"POST /git-receive-pack"`. Several for one request are met in turn.
    pub fn mishap(&self, request: &str, mishap: Mishap) {
        self.plan(request, Plan::Mishap(mishap));
    }

    /// Holds back the next such request, named as for [`mishap`](Self::mishap).
    pub fn stall(&self, request: &str) -> Stall {
        let (arrived, stall) = watch::channel(false);
        self.plan(request, Plan::Stall(arrived));
        Stall(stall)
    }

    fn plan(&self, request: &str, plan: Plan) {
        let (method, ending) = request.split_once(' ').expect("a method, a space and a path");
        self.world().planned.push(Planned { method: method.into(), ending: ending.into(), plan });
    }
}
