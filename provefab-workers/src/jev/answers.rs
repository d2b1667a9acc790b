//! Reads Jev's answers. One that is missing, of another type or out of range is a fault.

use std::str::FromStr;

use provefab_core::{Fault, ports::classifier::Rated};
use serde::Deserialize;
use serde_json::Value;

/// Every score has five levels, counted from 0.
const TOP_LEVEL: f64 = 4.0;
/// A weighted mean of floats can pass its bound by this much.
const ROUNDING: f64 = 1e-6;

#[derive(Deserialize)]
pub(super) struct Answers {
    answers: Value,
}

impl Answers {
    pub fn read(body: &[u8]) -> Result<Self, Fault> {
        serde_json::from_slice(body)
            .map_err(|_| Fault::Permanent("Jev's answer is not JSON that holds `answers`".into()))
    }

    pub fn probability(&self, name: &str) -> Result<f64, Fault> {
        self.number(name, "noul", "noul", 1.0)
    }

    pub fn score(&self, name: &str) -> Result<Rated<f64>, Fault> {
        Ok(Rated {
            value: self.number(name, "score", "score", TOP_LEVEL)?,
            confidence: self.number(name, "score", "confidence", 1.0)?,
        })
    }

    pub fn choice<T: FromStr>(&self, name: &str) -> Result<Rated<T>, Fault> {
        let value = self.of(name, "choice")?["choice"].as_str().and_then(|it| it.parse().ok());
        Ok(Rated {
            value: value.ok_or_else(|| nonsense(name, "is none of the choices"))?,
            confidence: self.number(name, "choice", "confidence", 1.0)?,
        })
    }

    fn of(&self, name: &str, kind: &str) -> Result<&Value, Fault> {
        match &self.answers[name] {
            Value::Null => Err(nonsense(name, "is missing")),
            answer if answer["type"] != kind => Err(nonsense(name, &format!("is no {kind}"))),
            answer => Ok(answer),
        }
    }

    fn number(&self, name: &str, kind: &str, field: &str, top: f64) -> Result<f64, Fault> {
        let number = self.of(name, kind)?[field].as_f64();
        let number = number.filter(|it| (0.0..=top + ROUNDING).contains(it)).map(|it| it.min(top));
        number.ok_or_else(|| nonsense(name, &format!("has no {field} from 0 to {top}")))
    }
}

fn nonsense(name: &str, fault: &str) -> Fault {
    Fault::Permanent(format!("Jev's answer on `{name}` {fault}"))
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn a_score_is_taken_only_within_its_range(score in -2.0..6.0, confidence in -0.5..1.5) {
        let answer = serde_json::json!({ "type": "score", "score": score, "confidence": confidence });
        let read = Answers { answers: serde_json::json!({ "it": answer }) }.score("it").ok();
        let valid = (0.0..=4.0).contains(&score) && (0.0..=1.0).contains(&confidence);
        proptest::prop_assert_eq!(read, valid.then_some(Rated { value: score, confidence }));
    }
}
