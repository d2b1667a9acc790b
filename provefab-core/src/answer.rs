//! The stages that a model runs, and the answers that it may give.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::text::Untrusted;

/// A step of the pipeline that an agent carries out.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    /// Reads the code and says what to change.
    Plan,
    /// Changes the code.
    Implement,
    /// Reads the change and approves it or not.
    Review,
}

impl Stage {
    /// Whether the agent may write the tree.
    pub fn writes(self) -> bool {
        self == Self::Implement
    }
}

/// What sort of change an issue asks for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// Corrects behaviour that is wrong.
    Bugfix,
    /// Adds behaviour.
    Feature,
    /// Keeps behaviour as it is.
    Refactor,
    /// Changes documentation alone.
    Docs,
    /// Changes tests alone.
    Test,
    /// Anything else.
    Chore,
}

/// The planner's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The cause and the intended change.
    pub summary: Untrusted,
    /// What sort of change it is.
    pub kind: ChangeKind,
    /// The files that it expects to change.
    #[serde(default)]
    pub files: Vec<Untrusted>,
    /// A shell command that fails while the bug exists.
    #[serde(default)]
    pub reproduction: Option<Untrusted>,
    /// Whether the issue is the very failure that the base's gates show.
    #[serde(default)]
    pub fixes_baseline: bool,
}

/// The implementer's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Implementation {
    /// What changed and why.
    pub summary: Untrusted,
}

/// A reviewer's decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewVerdict {
    /// The change can be merged.
    Approve,
    /// It must change first.
    Changes,
}

/// Whether a review finding stops the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewSeverity {
    /// It goes back to the implementer.
    Blocking,
    /// It is listed in the pull request.
    Minor,
}

/// One thing that a reviewer objects to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewFinding {
    /// Whether it stops the change.
    pub severity: ReviewSeverity,
    /// What is wrong.
    pub text: Untrusted,
    /// The file that it is in.
    #[serde(default)]
    pub path: Option<Untrusted>,
    /// The line that it is on.
    #[serde(default)]
    pub line: Option<u32>,
    /// The repository rule that it cites.
    #[serde(default)]
    pub rule: Option<Untrusted>,
}

/// The reviewer's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// The decision.
    pub verdict: ReviewVerdict,
    /// The reasons for it.
    #[serde(default)]
    pub summary: Untrusted,
    /// What it objects to.
    #[serde(default)]
    pub findings: Vec<ReviewFinding>,
    /// The ids of the evidence findings that the issue justifies.
    #[serde(default)]
    pub accepted: Vec<Untrusted>,
}

/// An honest reason for making no change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Declination {
    /// A person must answer something first.
    Question,
    /// The code already does what the issue asks.
    NoChange,
    /// It cannot be done here.
    Cannot,
}

/// What a planner or an implementer may say instead of its answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declined {
    /// Why there is no change.
    pub outcome: Declination,
    /// The question or the reason.
    pub summary: Untrusted,
}

/// A stage's answer, checked against that stage's shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// From the planner.
    Plan(Plan),
    /// From the implementer.
    Implementation(Implementation),
    /// From the reviewer.
    Review(Review),
    /// From the planner or the implementer.
    Declined(Declined),
}

/// Why a text is not an answer to its stage.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MalformedAnswer(pub String);

/// An answer is stored, prompted with and posted, so it has a size limit of its own.
const ANSWER_BYTES: usize = 128 * 1024;

impl Answer {
    /// Reads the JSON object in `text` as an answer to `stage`. A null field counts as left out.
    ///
    /// ```
    /// use provefab_core::answer::{Answer, Stage};
    ///
    /// assert!(Answer::parse(Stage::Review, r#"{"verdict": "approve"}"#).is_ok());
    /// assert!(Answer::parse(Stage::Review, "LGTM").is_err());
    /// ```
    pub fn parse(stage: Stage, text: &str) -> Result<Self, MalformedAnswer> {
        if text.len() > ANSWER_BYTES {
            return Err(MalformedAnswer(format!("the answer is over {ANSWER_BYTES} bytes long")));
        }
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(text)
            .map_err(|error| MalformedAnswer(format!("the answer is no JSON object: {error}")))?;
        fields.retain(|_, value| !value.is_null());
        let declines = fields.contains_key("outcome");
        let value = Value::Object(fields);
        let answer = match stage {
            Stage::Review => Self::Review(shaped(value)?),
            _ if declines => Self::Declined(shaped(value)?),
            Stage::Plan => Self::Plan(shaped(value)?),
            Stage::Implement => Self::Implementation(shaped(value)?),
        };
        if stage != Stage::Review && answer.summary().is_blank() {
            return Err(MalformedAnswer("the answer's `summary` is empty".into()));
        }
        Ok(answer)
    }

    /// The model's own words on what it did.
    pub fn summary(&self) -> &Untrusted {
        match self {
            Self::Plan(Plan { summary, .. })
            | Self::Implementation(Implementation { summary })
            | Self::Review(Review { summary, .. })
            | Self::Declined(Declined { summary, .. }) => summary,
        }
    }

    /// The JSON Schema of an answer to `stage`, in the strict form that model services enforce:
    /// every field is required, and one that may be left out may be null.
    pub fn schema(stage: Stage) -> Value {
        let text = json!({ "type": "string" });
        let maybe_text = json!({ "type": ["string", "null"] });
        let texts = json!({ "type": "array", "items": text });
        let outcome = json!({ "type": ["string", "null"], "enum": ["question", "no_change", "cannot", null] });
        match stage {
            Stage::Plan => strict(json!({
                "outcome": outcome,
                "summary": text,
                "kind": { "type": "string", "enum": <ChangeKind as strum::VariantNames>::VARIANTS },
                "files": texts,
                "reproduction": maybe_text,
                "fixes_baseline": { "type": "boolean" },
            })),
            Stage::Implement => strict(json!({ "outcome": outcome, "summary": text })),
            Stage::Review => strict(json!({
                "verdict": { "type": "string", "enum": ["approve", "changes"] },
                "summary": text,
                "findings": { "type": "array", "items": strict(json!({
                    "severity": { "type": "string", "enum": ["blocking", "minor"] },
                    "text": text,
                    "path": maybe_text,
                    "line": { "type": ["integer", "null"] },
                    "rule": maybe_text,
                })) },
                "accepted": texts,
            })),
        }
    }
}

fn shaped<T: DeserializeOwned>(value: Value) -> Result<T, MalformedAnswer> {
    serde_json::from_value(value)
        .map_err(|error| MalformedAnswer(format!("the answer has the wrong shape: {error}")))
}

fn strict(properties: Value) -> Value {
    let names: Vec<_> = properties.as_object().into_iter().flat_map(|map| map.keys()).collect();
    json!({ "type": "object", "required": names, "additionalProperties": false, "properties": properties })
}
