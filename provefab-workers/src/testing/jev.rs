//! The stand-in for Jev.

use serde_json::{Map, Value, json};

use super::{Call, Reply, StandIn};

/// The limit on the state, with each byte taken for a token.
const STATE_TOKENS: usize = 32_000;

impl StandIn {
    /// The only key that [`jev`](Self::jev) accepts.
    pub const JEV_KEY: &str = "invented-jev-key";

    /// Answers as Jev does. `opinions` gets a request's state, and gives a number or a choice for
    /// any of the questions by name. The others get 0, or one of their choices.
    pub fn jev(opinions: impl Fn(&Value) -> Value + Send + 'static) -> Self {
        Self::start(move |Call { path, authorization, body, .. }| {
            let refusal =
                |status, kind| Reply::new(status, json!({ "detail": { "error_type": kind } }));
            let questions = body["questions"].as_object().filter(|it| !it.is_empty());
            match questions {
                _ if path != "/v1/systemone" => Reply::new(404, json!({ "detail": "Not Found" })),
                _ if *authorization != Some(format!("Bearer {}", Self::JEV_KEY)) => {
                    refusal(401, "authentication_error")
                }
                _ if body["state"].to_string().len() > STATE_TOKENS => {
                    refusal(400, "max_tokens_exceeded")
                }
                None => refusal(400, "api_usage_error"),
                Some(questions) => {
                    let opinions = opinions(&body["state"]);
                    let answers = questions
                        .iter()
                        .map(|(name, it)| (name.clone(), answer(it, &opinions[name])));
                    let usage =
                        json!({ "input_tokens": body.to_string().len() / 4, "output_tokens": 0 });
                    let answers = Map::from_iter(answers);
                    Reply::new(
                        200,
                        json!({ "model": body["model"], "usage": usage, "answers": answers }),
                    )
                }
            }
        })
    }
}

fn answer(question: &Value, opinion: &Value) -> Value {
    let number = opinion.as_f64().unwrap_or(0.0);
    match &question["criteria"] {
        Value::Array(levels) => {
            let by_level = |value: &dyn Fn(usize) -> Value| {
                Map::from_iter((0..levels.len()).map(|level| (level.to_string(), value(level))))
            };
            json!({
                "type": "score",
                "score": number,
                "confidence": 0.9,
                "legend": by_level(&|level| levels[level].clone()),
                "probabilities": by_level(&|level| (1.0 - (number - level as f64).abs()).max(0.0).into()),
            })
        }
        Value::Object(choices) if question["type"] == "choice" => {
            let choice = opinion.as_str().or(choices
                .keys()
                .map(String::as_str)
                .filter(|it| *it != "architectural")
                .min());
            let odds =
                choices.keys().map(|it| (it.clone(), f64::from(Some(&**it) == choice).into()));
            json!({ "type": "choice", "choice": choice, "confidence": 1.0, "probabilities": Map::from_iter(odds) })
        }
        _ => json!({ "type": "noul", "noul": number }),
    }
}
