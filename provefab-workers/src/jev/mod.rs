//! Jev, TypeSafe's rating model, as the pipeline's [`Classifier`].

mod answers;
mod client;
mod version;

use std::sync::LazyLock;

use async_trait::async_trait;
use provefab_core::{
    Fault,
    ports::{
        classifier::{Blame, Classifier, Rated, Ratings},
        gates::GateResult,
    },
    text::{self, Untrusted},
};
use secrecy::SecretString;
use serde_json::{Value, json};

pub use self::version::Version;
use self::{answers::Answers, client::Client};

/// Where Jev is served.
pub const BASE_URL: &str = "https://api.typesafe.ai";

/// Jev takes 32,000 tokens of state with its longest question. No token is shorter than a byte,
/// so this fits in any script.
const STATE_BYTES: usize = 28_000;
/// The share of a title, a question or a summary.
const LINE_BYTES: usize = 2_000;
const MOST_CALLS: usize = 50;
const MOST_GATES: usize = 5;

static QUESTIONS: LazyLock<Value> =
    LazyLock::new(|| toml::from_str(include_str!("questions.toml")).expect("valid TOML"));

/// A connection to Jev. Its calls, however many run at once, keep within Jev's rate limits.
///
/// ```
/// use provefab_workers::jev::{BASE_URL, Jev};
///
/// let model = "jev-1.13.0".parse()?;
/// assert!(Jev::new(BASE_URL, "".into(), model).is_err(), "a key is needed");
/// # Ok::<(), String>(())
/// ```
pub struct Jev {
    client: Client,
    model: Version,
}

impl Jev {
    /// Calls `model` at `base_url`, which is the only place that `key` is ever sent to.
    pub fn new(base_url: &str, key: SecretString, model: Version) -> Result<Self, Fault> {
        Ok(Self { client: Client::new(base_url, key)?, model })
    }

    async fn ask(&self, request: &str, state: Value) -> Result<Answers, Fault> {
        let body = json!({ "model": self.model, "state": state, "questions": QUESTIONS[request] });
        Answers::read(&self.client.post(body.to_string()).await?)
    }
}

fn cut(text: &Untrusted, bytes: usize) -> String {
    text::head_and_tail(&text.for_terminal(), bytes)
}

#[async_trait]
impl Classifier for Jev {
    async fn rate(&self, title: &Untrusted, text: &Untrusted) -> Result<Ratings, Fault> {
        let state =
            json!({ "title": cut(title, LINE_BYTES), "text": cut(text, STATE_BYTES - LINE_BYTES) });
        let answers = self.ask("intake", state).await?;
        Ok(Ratings {
            kind: answers.choice("kind")?,
            scope: answers.choice("scope")?,
            difficulty: answers.score("difficulty")?,
            plan_depth: answers.score("plan_depth")?,
            review_risk: answers.score("review_risk")?,
            underspecified: answers.probability("underspecified")?,
        })
    }

    async fn suffices(
        &self,
        text: &Untrusted,
        question: &Untrusted,
        answer: &Untrusted,
    ) -> Result<f64, Fault> {
        let half = (STATE_BYTES - LINE_BYTES) / 2;
        let state = json!({
            "issue": cut(text, half),
            "question": cut(question, LINE_BYTES),
            "answer": cut(answer, half),
        });
        self.ask("answer", state).await?.probability("suffices")
    }

    async fn stuck(&self, calls: &[Untrusted]) -> Result<f64, Fault> {
        let latest = &calls[calls.len().saturating_sub(MOST_CALLS)..];
        let calls = Vec::from_iter(latest.iter().map(|call| cut(call, STATE_BYTES / latest.len())));
        self.ask("loop", json!({ "tool_calls": calls })).await?.probability("stuck")
    }

    async fn triage(
        &self,
        summary: &Untrusted,
        failed: &[GateResult],
    ) -> Result<Rated<Blame>, Fault> {
        let failed = &failed[..failed.len().min(MOST_GATES)];
        let checks = failed.iter().map(|gate| {
            let share = (STATE_BYTES - LINE_BYTES) / failed.len();
            let command = text::head(&gate.command, share / 10);
            let output = cut(&gate.run.excerpt, share - command.len());
            json!({ "command": command, "ended": gate.run.exit.to_string(), "output": output })
        });
        let state =
            json!({ "change": cut(summary, LINE_BYTES), "failed_checks": Vec::from_iter(checks) });
        self.ask("triage", state).await?.choice("blame")
    }
}
