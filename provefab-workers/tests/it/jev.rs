//! The Jev client against its stand-in.

use std::time::Duration;

use futures_util::future::try_join_all;
use provefab_core::{
    Fault,
    answer::ChangeKind,
    ports::classifier::{Classifier, Ratings, Scope},
    text::Untrusted,
};
use provefab_workers::{
    jev::Jev,
    testing::{Reply, StandIn, closed_url},
};
use serde_json::{Value, json};

fn client(url: &str) -> Jev {
    Jev::new(url, StandIn::JEV_KEY.into(), "jev-1.13.0".parse().unwrap()).unwrap()
}

fn server() -> StandIn {
    StandIn::jev(
        |_| json!({ "kind": "docs", "scope": "cross_module", "difficulty": 3.2, "plan_depth": 1, "review_risk": 4, "underspecified": 0.25 }),
    )
}

async fn rate(url: &str) -> Result<Ratings, Fault> {
    client(url).rate(&"Title".into(), &"Text".into()).await
}

#[tokio::test]
async fn intake_is_one_request_with_six_questions() {
    let server = server();
    let it = rate(server.url()).await.unwrap();
    assert_eq!((it.kind.value, it.scope.value), (ChangeKind::Docs, Scope::CrossModule));
    let numbers =
        [it.difficulty.value, it.plan_depth.value, it.review_risk.value, it.underspecified];
    assert_eq!(numbers, [3.2, 1.0, 4.0, 0.25]);

    let [(call, _)] = server.take_exchanges().try_into().unwrap();
    let questions = call.body["questions"].as_object().unwrap().iter().map(|(name, it)| {
        let criteria = &it["criteria"];
        let count = criteria.as_array().map(Vec::len).or(criteria.as_object().map(|it| it.len()));
        (name.clone(), json!([it["type"], count]))
    });
    let wanted = json!({
        "kind": ["choice", 6], "scope": ["choice", 4], "difficulty": ["score", 5],
        "plan_depth": ["score", 5], "review_risk": ["score", 5], "underspecified": ["noul", 2],
    });
    assert_eq!(Value::Object(questions.collect()), wanted);
    assert_eq!(call.body["model"], "jev-1.13.0");
}

#[tokio::test]
async fn a_long_text_in_any_script_keeps_its_head_and_tail() {
    let server = server();
    let jev = client(server.url());
    let long = Untrusted::from(format!("head {} tail", "語🙂é".repeat(25_000)));
    jev.rate(&long, &long).await.unwrap();
    jev.suffices(&long, &long, &long).await.unwrap();
    jev.stuck(&vec![long.excerpt(3_000); 200]).await.unwrap();
    let exchanges = server.take_exchanges();
    let text = exchanges[0].0.body["state"]["text"].as_str().unwrap();
    assert!(text.starts_with("head 語") && text.contains("bytes cut") && text.ends_with("é tail"));
}

#[tokio::test]
async fn nonsense_is_a_fault_and_never_a_rating() {
    let server = server();
    rate(server.url()).await.unwrap();
    let good: Value = serde_json::from_str(&server.take_exchanges()[0].1.body).unwrap();
    for (path, value, words) in [
        ("/difficulty/score", json!(4.5), "`difficulty` has no score from 0 to 4"),
        ("/plan_depth/score", json!("2"), "`plan_depth` has no score"),
        ("/review_risk/confidence", json!(-1), "no confidence"),
        ("/underspecified/noul", json!(7), "no noul from 0 to 1"),
        ("/kind/choice", json!("approve"), "none of the choices"),
        ("/scope/type", json!("box"), "is no choice"),
        ("/scope", json!(null), "`scope` is missing"),
        ("", json!([]), "is missing"),
    ] {
        let mut answer = good.clone();
        *answer["answers"].pointer_mut(path).unwrap() = value;
        server.next([Reply::new(200, answer)]);
        let fault = rate(server.url()).await.unwrap_err();
        assert!(fault.to_string().contains(words), "{fault}");
    }
    server.next([Reply::new(200, "<html>"), Reply::new(200, " ".repeat(33 << 20))]);
    assert!(rate(server.url()).await.unwrap_err().to_string().contains("not JSON"));
    assert!(rate(server.url()).await.unwrap_err().to_string().contains("over 32 MB"));
}

#[tokio::test]
async fn only_what_may_pass_is_retried_and_when_jev_says() {
    let server = server();
    let limited = || Reply::new(429, "").with("retry-after", 3600);
    let oversized = Reply::new(400, json!({ "detail": { "error_type": "max_tokens_exceeded" } }));
    let echo = Reply::new(401, json!({ "detail": format!("bad key {}", StandIn::JEV_KEY) }));
    for (replies, calls, words) in [
        (vec![Reply::new(529, ""), Reply::new(408, "")], 3, ""),
        (vec![Reply::new(500, ""); 3], 3, "Jev answered 500"),
        (vec![limited()], 1, "Jev answered 429"),
        (vec![oversized], 1, "Jev answered 400 max_tokens_exceeded"),
        (vec![echo], 1, "bad key [redacted]; run `provefab login jev`"),
    ] {
        server.next(replies);
        let said = rate(server.url()).await.err().map(|it| it.to_string()).unwrap_or_default();
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{said}");
        assert_eq!(server.take_exchanges().len(), calls, "{words}");
    }
    server.next([limited().with("retry-after-ms", 700)]);
    rate(server.url()).await.unwrap();
    let [(first, _), (second, _)] = server.take_exchanges().try_into().unwrap();
    assert!(second.at - first.at >= Duration::from_millis(690));
}

#[tokio::test]
async fn a_jev_that_is_down_or_silent_is_given_up() {
    assert!(rate(&closed_url()).await.unwrap_err().is_transient());
    let server = server();
    server.delay(Duration::from_secs(3600));
    assert_eq!(rate(server.url()).await.unwrap_err().to_string(), "Jev did not answer in time");
    assert!(server.take_exchanges().len() <= 2);
}

#[tokio::test]
async fn the_key_goes_to_its_own_host_only() {
    let (server, other) = (server(), server());
    server.next([Reply::new(307, "").with("location", format!("{}/v1/systemone", other.url()))]);
    assert!(rate(server.url()).await.is_err() && other.take_exchanges().is_empty());
    let plain = Jev::new("http://jev.test", "key".into(), "jev-1.13.0".parse().unwrap());
    assert!(plain.err().unwrap().to_string().contains("loopback"));
}

#[tokio::test]
async fn calls_at_once_keep_within_the_limits_on_requests_and_tokens() {
    let server = server();
    for (calls, text) in [(81, "ls".to_owned()), (5, "語".repeat(9_000))] {
        let (jev, text, start) = (client(server.url()), [text.into()], std::time::Instant::now());
        try_join_all((0..calls).map(|_| jev.stuck(&text))).await.unwrap();
        let last = server.take_exchanges().pop().unwrap().0.at;
        assert!(last - start > Duration::from_secs(1), "{calls} calls went within a second");
    }
}
